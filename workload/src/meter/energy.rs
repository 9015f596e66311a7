//! Energy over a run, from whichever meter the host has. None is ever modelled.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::{Duration, SystemTime};
use std::{fmt, thread};

use serde::{Deserialize, Serialize};

use super::power_log::PowerLog;
use super::sensor::{Reading, Sensor};

/// How often, and how long each time, to wait for a logger to write the run's last moments.
const LOGGER_WAITS: (u32, Duration) = (12, Duration::from_millis(250));

/// Where energy is to be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnergySource {
    /// The first of RAPL, the PMIC and a board's power monitor that can be read.
    Auto,
    Off,
    Rapl,
    /// The Raspberry Pi 5's power management chip.
    Pmic,
    /// The hwmon chip of this name, or else a board's power monitor.
    Hwmon(Option<String>),
    /// A file to which another program logs power during the run.
    Csv(PathBuf),
}

impl FromStr for EnergySource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "off" | "none" => Self::Off,
            "rapl" => Self::Rapl,
            "pmic" => Self::Pmic,
            "hwmon" => Self::Hwmon(None),
            file if file.ends_with(".csv") => Self::Csv(text.into()),
            _ => match text.strip_prefix("hwmon:") {
                Some(chip) => Self::Hwmon(Some(chip.to_owned())),
                None => {
                    return Err(format!(
                        "{text:?} is no meter; choose auto, off, rapl, pmic, hwmon:CHIP or FILE.csv"
                    ));
                }
            },
        })
    }
}

impl fmt::Display for EnergySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Off => f.write_str("off"),
            Self::Rapl => f.write_str("rapl"),
            Self::Pmic => f.write_str("pmic"),
            Self::Hwmon(None) => f.write_str("hwmon"),
            Self::Hwmon(Some(chip)) => write!(f, "hwmon:{chip}"),
            Self::Csv(path) => path.display().fmt(f),
        }
    }
}

/// Why energy could not be measured.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EnergyError(pub(super) String);

/// All that the meter covers used while the handshakes ran: both sides, the lab and idle power.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Energy {
    pub meter: String,
    pub joules: f64,
    pub joules_per_handshake: Option<f64>,
    pub mean_watts: f64,
}

/// A meter that is ready to be sampled, or the lack of one.
#[derive(Debug)]
pub struct EnergyMeter {
    name: String,
    source: Source,
    /// When the first sample was taken, by the wall clock and as it was passed in.
    began: Option<(SystemTime, Duration)>,
    elapsed: Duration,
}

#[derive(Debug)]
enum Source {
    Absent,
    Sensor {
        sensor: Sensor,
        last: Option<Reading>,
        joules: f64,
    },
    Log(PathBuf),
    Failed(EnergyError),
}

impl EnergyMeter {
    /// Finds the meter. One that was asked for by name must be there.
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
            EnergySource::Hwmon(chip) => Some(Sensor::hwmon(sys, chip.as_deref())?),
            EnergySource::Csv(path) => {
                PowerLog::read(path, false)?;
                return Ok(Self::new(wanted.to_string(), Source::Log(path.clone())));
            }
        };
        let Some((name, sensor)) = found else {
            return Ok(Self::new(String::new(), Source::Absent));
        };
        let (last, joules) = (None, 0.0);
        Ok(Self::new(
            name,
            Source::Sensor {
                sensor,
                last,
                joules,
            },
        ))
    }

    fn new(name: String, source: Source) -> Self {
        Self {
            name,
            source,
            began: None,
            elapsed: Duration::ZERO,
        }
    }

    pub(super) fn sample(&mut self, at: Duration) {
        let (_, first) = *self.began.get_or_insert((SystemTime::now(), at));
        let step = at - first - self.elapsed;
        self.elapsed += step;
        if let Source::Sensor {
            sensor,
            last,
            joules,
        } = &mut self.source
        {
            match sensor.read() {
                Ok(now) => {
                    *joules += last
                        .take()
                        .map_or(0.0, |last| now.joules_since(&last, step));
                    *last = Some(now);
                }
                Err(error) => self.source = Source::Failed(error),
            }
        }
    }

    pub(super) fn finish(self, handshakes: u64) -> Result<Option<Energy>, EnergyError> {
        let joules = match (self.source, self.began) {
            (Source::Absent, _) | (_, None) => return Ok(None),
            (Source::Failed(error), _) => return Err(error),
            (Source::Sensor { joules, .. }, _) => joules,
            (Source::Log(path), Some((start, _))) => logged(&path, start, start + self.elapsed)?,
        };
        if joules <= 0.0 {
            // Virtual machines offer counters that never move.
            return Err(EnergyError(format!("{} registered nothing", self.name)));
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
