//! Reads the value of a flag or a scenario key, and writes that value back.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tlsprof_dissect::units::{parse_bytes, parse_duration, parse_rate};
use tlsprof_dissect::{Loss, Transport};

use crate::endpoint::{
    Arrivals, Compression, KeyExchange, ServerLog, ServerModel, SignatureAlgorithm,
};
use crate::lab::{Distribution, Fault, Middlebox};
use crate::meter::EnergySource;

/// The form in which words are compared: case is ignored, and `_` stands for `-`.
pub(super) fn fold(word: &str) -> String {
    word.trim().to_lowercase().replace('_', "-")
}

pub(super) fn number<T>(text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + Display,
{
    let value = text.replace('_', "").parse().ok();
    value.filter(|v| range.contains(v)).ok_or_else(|| {
        let (least, most) = (range.start(), range.end());
        format!("{text:?} is not a number from {least} to {most}")
    })
}

/// With `none`, a sweep can include a run without the setting.
pub(super) fn or_none<T>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    (!text.eq_ignore_ascii_case("none"))
        .then(|| parse(text))
        .transpose()
}

pub(super) fn size(text: &str, most: usize) -> Result<usize, String> {
    let bytes = parse_bytes(text).map_err(|e| e.to_string())?;
    let bytes = usize::try_from(bytes).ok().filter(|bytes| *bytes <= most);
    bytes.ok_or_else(|| format!("{text} is over the limit of {} MiB", most >> 20))
}

/// The padding is one extension, whose length has 16 bits.
pub(super) fn hello_size(text: &str) -> Result<usize, String> {
    match size(text, 1 << 30)? {
        bytes @ ..=60_000 => Ok(bytes),
        _ => Err(format!("{text} is over the limit of 60kB")),
    }
}

pub(super) fn time(text: &str) -> Result<Duration, String> {
    parse_duration(text).map_err(|e| e.to_string())
}

pub(super) fn positive_time(text: &str) -> Result<Duration, String> {
    let time = Some(time(text)?).filter(|time| !time.is_zero());
    time.ok_or_else(|| "the time must be above zero".to_owned())
}

pub(super) fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "on" | "true" | "yes" => Ok(true),
        "off" | "false" | "no" => Ok(false),
        _ => Err(format!("{text:?} is neither on nor off")),
    }
}

pub(super) fn cpus(text: &str) -> Result<Vec<usize>, String> {
    let mut cpus = Vec::new();
    for part in text.split('+').filter(|_| text != "all") {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first = number(first, 0..=1023)?;
        cpus.extend(first..=number(last, first..=1023)?);
    }
    Ok(cpus)
}

pub(super) fn delay(text: &str) -> Result<Duration, String> {
    let delay = Some(time(text)?).filter(|delay| delay.as_secs_f64() <= 60.0);
    delay.ok_or_else(|| format!("{text} is over the limit of 60s"))
}

pub(super) fn rate(text: &str) -> Result<Option<u64>, String> {
    if ["unlimited", "none"].contains(&fold(text).as_str()) {
        return Ok(None);
    }
    match parse_rate(text).map_err(|error| error.to_string())? {
        0..1000 => Err(format!(
            "{text} is under 1kbit; for no limit, write unlimited"
        )),
        bits => Ok(Some(bits)),
    }
}

pub(super) fn show_rate(bits: u64) -> String {
    let units = [(1_000_000_000, "Gbit"), (1_000_000, "Mbit"), (1000, "kbit")];
    let whole = units.into_iter().find(|unit| bits.is_multiple_of(unit.0));
    let (scale, unit) = whole.unwrap_or((1, "bit"));
    format!("{}{unit}", bits / scale)
}

pub(super) fn receive_window(text: &str) -> Result<Option<u32>, String> {
    match size(text, 1 << 30)? {
        0..1024 => Err(format!("{text} is under 1KiB")),
        bytes => Ok(Some(bytes as u32)),
    }
}

pub(super) fn faults(text: &str, timed: bool) -> Result<Vec<Fault>, String> {
    let items = text.split('+').filter(|_| fold(text) != "none");
    let faults = items.map(str::parse).collect::<Result<Vec<Fault>, _>>()?;
    match faults.iter().find(|fault| fault.delay.is_some() != timed) {
        Some(fault) if timed => Err(format!(
            "say how long to hold the packet, as in {fault}@20ms"
        )),
        Some(_) => Err("only hold takes a time".to_owned()),
        None => Ok(faults),
    }
}

/// A setting's value, in the form that its parameter reads.
pub(super) trait Show {
    fn show(&self) -> Option<String>;
}

macro_rules! show_by_display {
    ($($kind:ty),+) => {$(
        impl Show for $kind {
            fn show(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )+};
}

show_by_display!(usize, u32, u64, f64, String, Loss, Transport);
show_by_display!(KeyExchange, SignatureAlgorithm, Compression, EnergySource);
show_by_display!(Arrivals, Distribution, Middlebox, ServerLog, ServerModel);

impl Show for bool {
    fn show(&self) -> Option<String> {
        Some(if *self { "on" } else { "off" }.to_owned())
    }
}

impl Show for Duration {
    fn show(&self) -> Option<String> {
        Some(match self.subsec_nanos() {
            0 => format!("{}s", self.as_secs()),
            _ => format!("{}ms", self.as_nanos() as f64 / 1e6),
        })
    }
}

impl Show for PathBuf {
    fn show(&self) -> Option<String> {
        Some(self.display().to_string())
    }
}

impl<T: Show> Show for Option<T> {
    fn show(&self) -> Option<String> {
        self.as_ref()?.show()
    }
}

impl Show for Vec<usize> {
    fn show(&self) -> Option<String> {
        joined(self, "+")
    }
}

impl Show for Vec<SignatureAlgorithm> {
    fn show(&self) -> Option<String> {
        joined(self, "/")
    }
}

impl Show for Vec<Fault> {
    fn show(&self) -> Option<String> {
        joined(self, "+")
    }
}

fn joined<T: Display>(items: &[T], separator: &str) -> Option<String> {
    let names: Vec<_> = items.iter().map(T::to_string).collect();
    (!names.is_empty()).then(|| names.join(separator))
}
