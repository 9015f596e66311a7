//! The power sensors that a host may have, as the kernel's sysfs ABI describes them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::EnergyError;

/// Name prefixes of the hwmon chips that meter a whole board. Others meter a GPU or a battery.
const BOARD_MONITORS: [&str; 2] = ["ina", "power_meter"];

#[derive(Debug)]
pub(super) enum Sensor {
    /// Files of microjoules, each with the value at which it wraps.
    Counters(Vec<(PathBuf, Option<f64>)>),
    /// Files whose product is microwatts: one of power, or millivolts and milliamperes.
    Gauge(Vec<PathBuf>),
    Pmic,
}

#[derive(Debug)]
pub(super) enum Reading {
    Counters(Vec<(f64, Option<f64>)>),
    Watts(f64),
}

/// A sensor that answers, and its name.
type Found = Result<(String, Sensor), EnergyError>;

impl Sensor {
    /// The CPU packages. Their subzones, `psys` and the `mmio` zones would count twice.
    pub(super) fn rapl(sys: &Path) -> Found {
        let zones = devices(&sys.join("class/powercap")).filter(|(zone, name)| {
            let id = zone.file_name().unwrap_or_default().to_string_lossy();
            id.starts_with("intel-rapl:") && name.starts_with("package")
        });
        let counter = |(zone, _): (PathBuf, _)| {
            let range = number(&zone.join("max_energy_range_uj")).ok();
            (zone.join("energy_uj"), range)
        };
        let counters: Vec<_> = zones.map(counter).collect();
        if counters.is_empty() {
            return Err(EnergyError("this host has no RAPL counters".into()));
        }
        let found = Self::Counters(counters).answering("rapl".into());
        found.map_err(|why| EnergyError(format!("{why}; by default only root may read RAPL")))
    }

    /// The first channel of a chip, which on a Jetson is the board's input.
    pub(super) fn hwmon(sys: &Path, chip: Option<&str>) -> Found {
        let sensor = |(folder, name): (PathBuf, String)| {
            let file = |name| Some(folder.join(name)).filter(|path| path.exists());
            let counter = file("energy1_input").map(|path| Self::Counters(vec![(path, None)]));
            let power = file("power1_input").or(file("power1_average"));
            let product = || Some(vec![file("in1_input")?, file("curr1_input")?]);
            let gauge = power.map(|path| vec![path]).or_else(product);
            Some((name, counter.or(gauge.map(Self::Gauge))?))
        };
        let mut chips: Vec<_> = devices(&sys.join("class/hwmon"))
            .filter_map(sensor)
            .collect();
        let wanted = chips.iter().position(|(name, _)| match chip {
            Some(chip) => name == chip,
            None => BOARD_MONITORS.iter().any(|start| name.starts_with(start)),
        });
        let Some(index) = wanted else {
            let names: Vec<_> = chips.iter().map(|c| format!("hwmon:{}", c.0)).collect();
            return Err(EnergyError(match names[..] {
                [] => "this host has no hwmon chip that measures power".into(),
                _ => format!("name one of this host's meters: {}", names.join(", ")),
            }));
        };
        let (name, sensor) = chips.swap_remove(index);
        sensor.answering(format!("hwmon:{name}"))
    }

    pub(super) fn pmic(sys: &Path) -> Found {
        let model = fs::read_to_string(sys.join("firmware/devicetree/base/model"));
        let is_pi_5 = |model: String| model.contains("Pi 5") || model.contains("Compute Module 5");
        if !model.is_ok_and(is_pi_5) {
            return Err(EnergyError("this host is not a Raspberry Pi 5".into()));
        }
        Self::Pmic.answering("pmic".into())
    }

    fn answering(self, name: String) -> Found {
        self.read().map(|_| (name, self))
    }

    pub(super) fn read(&self) -> Result<Reading, EnergyError> {
        match self {
            Self::Counters(files) => {
                let values = files.iter().map(|(path, wrap)| Ok((number(path)?, *wrap)));
                values.collect::<Result<_, _>>().map(Reading::Counters)
            }
            Self::Gauge(files) => {
                let microwatts: Result<f64, _> = files.iter().map(|path| number(path)).product();
                Ok(Reading::Watts(microwatts? / 1e6))
            }
            Self::Pmic => {
                let failed = |why: String| EnergyError(format!("`vcgencmd pmic_read_adc` {why}"));
                let output = Command::new("vcgencmd").arg("pmic_read_adc").output();
                let output = output.map_err(|error| failed(format!("cannot run: {error}")))?;
                let watts = pmic_watts(&String::from_utf8_lossy(&output.stdout));
                let why = "lists no rails; is this user in the video group?";
                watts.map(Reading::Watts).ok_or_else(|| failed(why.into()))
            }
        }
    }
}

impl Reading {
    pub(super) fn joules_since(&self, earlier: &Self, elapsed: Duration) -> f64 {
        match (self, earlier) {
            (Self::Watts(now), Self::Watts(then)) => (now + then) / 2.0 * elapsed.as_secs_f64(),
            (Self::Counters(now), Self::Counters(then)) => {
                let steps = now.iter().zip(then).map(|(&(now, wrap), &(then, _))| {
                    // A counter with no known range can only have been reset.
                    now - then
                        + if now < then {
                            wrap.unwrap_or(then)
                        } else {
                            0.0
                        }
                });
                steps.sum::<f64>() / 1e6
            }
            _ => unreachable!("a sensor gives one kind of reading"),
        }
    }
}

/// The sum over the rails that have both a line such as `VDD_CORE_A current(7)=1.9A` and one
/// such as `VDD_CORE_V volt(15)=0.87V`.
pub(super) fn pmic_watts(listing: &str) -> Option<f64> {
    let values: HashMap<&str, f64> = listing
        .lines()
        .filter_map(|line| {
            let value = line.split_once('=')?.1.trim().trim_end_matches(['A', 'V']);
            Some((line.split_whitespace().next()?, value.parse().ok()?))
        })
        .collect();
    let rails = values.iter().filter_map(|(name, amperes)| {
        Some(amperes * values.get(format!("{}_V", name.strip_suffix("_A")?).as_str())?)
    });
    rails.reduce(|sum, watts| sum + watts)
}

/// The folders of a sysfs class in order, each with the content of its `name` file.
fn devices(class: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let entries = fs::read_dir(class).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().filter_map(|folder| {
        let name = fs::read_to_string(folder.join("name")).ok()?;
        Some((folder, name.trim().to_owned()))
    })
}

fn number(path: &Path) -> Result<f64, EnergyError> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string());
    let value = text.and_then(|text| text.trim().parse().map_err(|_| "it holds no number".into()));
    value.map_err(|why| EnergyError(format!("cannot read {}: {why}", path.display())))
}
