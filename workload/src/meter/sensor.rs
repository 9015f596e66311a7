//! The power sensors that a host may have, as the kernel's sysfs ABI describes them.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::EnergyError;

/// Name prefixes of the hwmon chips that meter a whole board. Others meter a GPU or a battery.
const BOARD_MONITORS: [&str; 2] = ["ina", "power_meter"];

/// What boards call the rail that feeds all others.
const BOARD_INPUTS: [&str; 5] = ["VIN", "VDD_IN", "5V_IN", "POM_5V_IN", "VIN_PWR"];
/// The rails that feed a Jetson AGX Orin and an AGX Xavier side by side. The Orin's
/// `VDDQ_VDD2_1V8AO` is not among them, since it is drawn from `VIN_SYS_5V0`.
const MODULE_RAILS: [&str; 9] = [
    "VDD_GPU_SOC",
    "VDD_CPU_CV",
    "VIN_SYS_5V0",
    "GPU",
    "CPU",
    "SOC",
    "CV",
    "VDDRQ",
    "SYS5V",
];

#[derive(Debug)]
pub(super) enum Sensor {
    /// Files of microjoules, each with the value at which it wraps.
    Counters(Vec<(PathBuf, Option<f64>)>),
    /// For each rail, files whose product is microwatts: one of power, or millivolts and milliamperes.
    Gauge(Vec<Vec<PathBuf>>),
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

    /// A chip's input rail or, on a board that meters none, the sum of its rails.
    pub(super) fn hwmon(sys: &Path, chip: Option<&str>) -> Found {
        let chips: Vec<_> = devices(&sys.join("class/hwmon"))
            .map(|(folder, name)| (name, rails(&folder)))
            .filter(|(_, rails)| !rails.is_empty())
            .collect();
        let wanted: Vec<_> = (chips.iter())
            .filter(|(name, _)| match chip {
                Some(chip) => name == chip,
                None => BOARD_MONITORS.iter().any(|start| name.starts_with(start)),
            })
            .flat_map(|(name, rails)| rails.iter().map(move |rail| (name, rail)))
            .collect();
        let Some(&(first_chip, first)) = wanted.first() else {
            let names: Vec<_> = chips.iter().map(|c| format!("hwmon:{}", c.0)).collect();
            return Err(EnergyError(match names[..] {
                [] => "this host has no hwmon chip that measures power".into(),
                _ => format!("name one of this host's meters: {}", names.join(", ")),
            }));
        };
        let labelled = |labels: &[&str]| {
            let all = wanted.iter().copied();
            Vec::from_iter(all.filter(|(_, rail)| labels.contains(&rail.label.as_str())))
        };
        let chosen = match (&labelled(&BOARD_INPUTS)[..], &labelled(&MODULE_RAILS)[..]) {
            ([input, ..], _) => vec![*input],
            (_, rails @ [_, _, ..]) => rails.to_vec(),
            _ => vec![(first_chip, first)],
        };
        // The name says what was measured, wherever that may be less than the whole.
        let labels = chosen.iter().map(|(_, rail)| rail.label.as_str());
        let name = match labels.collect::<Vec<_>>().join("+") {
            labels if labels.is_empty() => format!("hwmon:{}", chosen[0].0),
            labels => format!("hwmon:{} ({labels})", chosen[0].0),
        };
        let sensor = match (&chosen[0].1.energy, chosen.len()) {
            (Some(counter), 1) => Self::Counters(vec![(counter.clone(), None)]),
            _ => Self::Gauge(chosen.iter().map(|(_, rail)| rail.power.clone()).collect()),
        };
        sensor.answering(name)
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
            Self::Gauge(rails) => {
                let power = |files: &Vec<PathBuf>| -> Result<f64, _> {
                    files.iter().map(|path| number(path)).product()
                };
                let microwatts: Result<f64, _> = rails.iter().map(power).sum();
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
                    let range = wrap.unwrap_or(then);
                    now - then + if now < then { range } else { 0.0 }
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

/// One channel of a hwmon chip.
struct Rail {
    /// Empty if the channel has no label.
    label: String,
    energy: Option<PathBuf>,
    power: Vec<PathBuf>,
}

fn rails(chip: &Path) -> Vec<Rail> {
    /// An INA3221 has three, and beyond them sums and shunt voltages that are no rails.
    const CHANNELS: u32 = 3;
    let rail = |channel| {
        let file = |kind: &str, item: &str| attribute(chip, &format!("{kind}{channel}_{item}"));
        let energy = file("energy", "input");
        let power = file("power", "input").or_else(|| file("power", "average"));
        let product = || Some(vec![file("in", "input")?, file("curr", "input")?]);
        let power = power.map(|path| vec![path]).or_else(product);
        let label = ["energy", "power", "in", "curr"]
            .iter()
            .find_map(|kind| file(kind, "label"));
        let label = label.and_then(|path| fs::read_to_string(path).ok());
        (energy.is_some() || power.is_some()).then(|| Rail {
            label: label.unwrap_or_default().trim().to_owned(),
            energy,
            power: power.unwrap_or_default(),
        })
    };
    (1..=CHANNELS).filter_map(rail).collect()
}

/// Older drivers, the ACPI power meter's among them, keep their files with the device.
fn attribute(folder: &Path, name: &str) -> Option<PathBuf> {
    let places = [folder.join(name), folder.join("device").join(name)];
    places.into_iter().find(|path| path.exists())
}

/// The folders of a sysfs class in order, each with the content of its `name` file.
fn devices(class: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
    let entries = fs::read_dir(class).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    folders.into_iter().filter_map(|folder| {
        let name = fs::read_to_string(attribute(&folder, "name")?).ok()?;
        Some((folder, name.trim().to_owned()))
    })
}

fn number(path: &Path) -> Result<f64, EnergyError> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string());
    let value = text.and_then(|text| {
        text.trim()
            .parse()
            .map_err(|_| "the file holds no number".into())
    });
    value.map_err(|why| EnergyError(format!("cannot read {}: {why}", path.display())))
}
