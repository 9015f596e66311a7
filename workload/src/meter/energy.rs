//! Energy over a run, from whichever meter the host has. Energy is never estimated from a model.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::thread;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::EnergyError;
use super::power_log::PowerLog;
use super::sensor::{Reading, Sensor};

/// How often, and how long each time, to wait for a logger to write the run's last moments.
const LOGGER_WAITS: (u32, Duration) = (12, Duration::from_millis(250));

/// Where energy is to be read.
#[derive(Clone, Debug, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "lowercase")]
pub enum EnergySource {
    /// The first of RAPL, the PMIC and a board's power monitor that can be read.
    Auto,
    Off,
    Rapl,
    /// The Raspberry Pi 5's power management chip.
    Pmic,
    /// A board's power monitor.
    Hwmon,
    /// The hwmon chip of this name.
    #[display("hwmon:{_0}")]
    Chip(String),
    /// A file to which another program logs power during the run.
    #[display("{}", _0.display())]
    Csv(PathBuf),
}

impl FromStr for EnergySource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let choices = "auto, off, rapl, pmic, hwmon:CHIP or FILE.csv";
        let unknown = || format!("{text:?} is not an energy meter; choose {choices}");
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "off" | "none" => Self::Off,
            "rapl" => Self::Rapl,
            "pmic" => Self::Pmic,
            "hwmon" => Self::Hwmon,
            file if file.ends_with(".csv") => Self::Csv(text.into()),
            _ => Self::Chip(text.strip_prefix("hwmon:").ok_or_else(unknown)?.to_owned()),
        })
    }
}

/// The energy that the meter measured during the handshakes. This includes both sides, the lab and
/// idle power.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    pub meter: String,
    pub joules: f64,
    pub joules_per_handshake: Option<f64>,
    pub mean_watts: f64,
}

/// A meter that is ready to be sampled, or the lack of one.
#[derive(Debug, Default)]
pub struct EnergyMeter {
    name: String,
    source: Source,
    /// When the first sample was taken, by the wall clock and by the caller's clock.
    began: Option<(SystemTime, Duration)>,
    elapsed: Duration,
    /// A sensor's last reading, and the energy up to that reading.
    last: Option<Reading>,
    joules: f64,
}

#[derive(Debug, Default)]
enum Source {
    #[default]
    Absent,
    Sensor(Sensor),
    Log(PathBuf),
    Failed(EnergyError),
}

impl EnergyMeter {
    /// Finds the meter. A meter that the user named must exist.
    pub fn open(wanted: &EnergySource) -> Result<Self, EnergyError> {
        Self::open_under(Path::new("/sys"), wanted)
    }

    fn open_under(sys: &Path, wanted: &EnergySource) -> Result<Self, EnergyError> {
        let found = match wanted {
            EnergySource::Off => None,
            EnergySource::Auto => Sensor::rapl(sys)
                .or_else(|_| Sensor::pmic(sys))
                .or_else(|_| Sensor::hwmon(sys, None))
                .ok(),
            EnergySource::Rapl => Some(Sensor::rapl(sys)?),
            EnergySource::Pmic => Some(Sensor::pmic(sys)?),
            EnergySource::Hwmon => Some(Sensor::hwmon(sys, None)?),
            EnergySource::Chip(chip) => Some(Sensor::hwmon(sys, Some(chip))?),
            EnergySource::Csv(path) => {
                PowerLog::read(path, false)?;
                return Ok(Self::new(wanted.to_string(), Source::Log(path.clone())));
            }
        };
        let meter = found.map(|(name, sensor)| Self::new(name, Source::Sensor(sensor)));
        Ok(meter.unwrap_or_default())
    }

    fn new(name: String, source: Source) -> Self {
        Self {
            name,
            source,
            ..Self::default()
        }
    }

    pub(super) fn sample(&mut self, at: Duration) {
        let (_, first) = *self.began.get_or_insert((SystemTime::now(), at));
        let step = at - first - self.elapsed;
        self.elapsed += step;
        let Source::Sensor(sensor) = &self.source else {
            return;
        };
        match (sensor.read(), &self.last) {
            (Ok(now), Some(last)) => {
                self.joules += now.joules_since(last, step);
                self.last = Some(now);
            }
            (Ok(first), None) => self.last = Some(first),
            (Err(error), _) => self.source = Source::Failed(error),
        }
    }

    pub(super) fn finish(self, handshakes: u64) -> Result<Option<Energy>, EnergyError> {
        let joules = match (self.source, self.began) {
            (Source::Absent, _) | (_, None) => return Ok(None),
            (Source::Failed(error), _) => return Err(error),
            (Source::Sensor(_), _) => self.joules,
            (Source::Log(path), Some((start, _))) => logged(&path, start, start + self.elapsed)?,
        };
        if joules <= 0.0 {
            // Virtual machines offer counters that never move.
            return Err(EnergyError(format!(
                "the meter {} measured no energy",
                self.name
            )));
        }
        Ok(Some(Energy {
            meter: self.name,
            joules,
            joules_per_handshake: super::per_handshake(joules, handshakes),
            mean_watts: joules / self.elapsed.as_secs_f64(),
        }))
    }
}

fn logged(path: &Path, start: SystemTime, end: SystemTime) -> Result<f64, EnergyError> {
    for _ in 0..LOGGER_WAITS.0 {
        let log = PowerLog::read(path, false)?;
        if log.reaches(end) {
            return log.joules(start, end);
        }
        thread::sleep(LOGGER_WAITS.1);
    }
    let log = PowerLog::read(path, true).or_else(|_| PowerLog::read(path, false))?;
    log.joules(start, end)
}

#[cfg(test)]
mod tests;
