//! The figures that a study published, and the points that each of them belongs to.

use std::time::Duration;

use super::layer::{Assignment, Layer};
use super::mistake::Origin;
use super::parameters::Parameter;
use super::setup::Setup;
use super::values::{Show, fold, positive_time};

/// These keys say how much is measured and how, and leave what is measured as it is.
const METHOD: [&str; 15] = [
    "handshakes",
    "duration",
    "repeats",
    "seed",
    "clients",
    "arrival-rate",
    "arrivals",
    "warm-up",
    "timeout",
    "spans",
    "capture",
    "embed-keys",
    "energy",
    "client-cpus",
    "server-cpus",
];
const PERCENTILES: [u8; 5] = [50, 75, 90, 95, 99];
const MEASURES: [(&str, Measure); 3] = [
    ("latency", Measure::Latency),
    ("tls", Measure::Tls),
    ("last-byte", Measure::LastByte),
];

/// What a figure times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Latency,
    /// From the ClientHello to the handshake's end.
    Tls,
    LastByte,
}

/// One published number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub measure: Measure,
    pub percentile: u8,
    pub time: Duration,
}

/// Figures that hold for the points of one case, or of all, whose settings are among `conditions`.
#[derive(Clone, Debug, Default)]
pub(super) struct Published {
    pub(super) case: Option<String>,
    pub(super) conditions: Layer,
    pub(super) figures: Vec<Figure>,
}

/// Whether a key only says how a point is measured.
pub fn is_of_method(key: &str) -> bool {
    METHOD.contains(&key)
}

impl Figure {
    /// None unless the key names a figure, such as `latency-p95`.
    pub(super) fn read(key: &str, value: &str) -> Option<Result<Self, String>> {
        let key = fold(key);
        let (name, percentile) = key.rsplit_once("-p")?;
        let &(_, measure) = MEASURES.iter().find(|own| own.0 == name)?;
        let Some(percentile) = percentile
            .parse()
            .ok()
            .filter(|own| PERCENTILES.contains(own))
        else {
            return Some(Err(
                "a figure's percentile is 50, 75, 90, 95 or 99".to_owned()
            ));
        };
        Some(positive_time(value).map(|time| Self {
            measure,
            percentile,
            time,
        }))
    }

    /// Its key and its value.
    pub(super) fn entry(&self) -> (String, String) {
        let name = MEASURES
            .iter()
            .find(|own| own.1 == self.measure)
            .map_or("", |own| own.0);
        (
            format!("{name}-p{}", self.percentile),
            self.time.show().unwrap_or_default(),
        )
    }
}

impl Published {
    pub(super) fn holds_for(&self, case: Option<&str>, setup: &Setup) -> bool {
        let is_met = |Assignment { key, values, .. }: &Assignment| {
            values.iter().any(|value| {
                let mut other = setup.clone();
                other.set(key, value).is_ok() && other == *setup
            })
        };
        (self.case.as_deref()).is_none_or(|own| Some(own) == case)
            && self.conditions.0.iter().all(is_met)
    }

    /// Before `flags` override `settings`, notes the values that the figures were published for.
    /// Returns false if a flag sets what the study left unset, so that no point can have them.
    pub(super) fn keep_apart_from(&mut self, flags: &Layer, settings: &Layer) -> bool {
        for &Assignment { key, .. } in &flags.0 {
            if is_of_method(key) || self.conditions.get(key).is_some() {
                continue;
            }
            let default = || {
                let value = (Parameter::named(key)?.get)(&Setup::default())?;
                Assignment::new(key, vec![value], Origin::Flag).ok()
            };
            match settings.get(key).cloned().or_else(default) {
                Some(condition) => self.conditions.0.push(condition),
                None => return false,
            }
        }
        true
    }
}
