//! A sweep: the same scenario at several values of its parameters, each perhaps repeated.

mod charts;
mod document;
mod effects;
mod estimate;
mod published;
mod results;
mod steps;

use std::path::PathBuf;

use itertools::Itertools;
pub use results::Results;
use tlsprof_dissect::PerSide;

use crate::render::text::when;

/// Follows the name of a point at which the emulator ran late.
const LATE_MARK: &str = " †";

/// The finished points of a sweep, in the scenario's order.
#[derive(Clone, Debug, Default)]
pub struct Sweep {
    pub title: String,
    /// Who published the figures of [`Point::published`].
    pub source: Option<String>,
    /// Labels and values that say what all points share.
    pub facts: Vec<(String, String)>,
    pub points: Vec<Point>,
    /// A sentence for each run of the scenario that is not among them, with the reason.
    pub missing_runs: Vec<String>,
}

/// One combination of values.
#[derive(Clone, Debug, Default)]
pub struct Point {
    /// The swept parameters, with the same names in the same order at every point.
    pub parameters: Vec<Parameter>,
    pub repeats: Vec<Repeat>,
    pub published: Vec<Published>,
}

/// A figure that a study published for a point.
#[derive(Clone, Copy, Debug)]
pub struct Published {
    pub measure: Measure,
    pub percentile: u8,
    pub published_us: f64,
    /// What the sender model gives for the point's settings.
    pub predicted_us: Option<f64>,
}

/// What a published figure times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    Latency,
    /// From the ClientHello to the handshake's end.
    Tls,
    LastByte,
}

/// A swept parameter's value at one point.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The scenario's key, such as `clients`.
    pub name: String,
    /// The value as people write it, such as `35ms`.
    pub text: String,
    /// The value in any one unit, which places it on an axis. `None` for names and flags.
    pub number: Option<f64>,
}

/// One run of a point, with what the lab measured beside the handshakes.
#[derive(Clone, Debug, Default)]
pub struct Repeat {
    /// Relative to the sweep's folder. It holds `handshakes.jsonl`, unless nothing was captured.
    pub folder: PathBuf,
    /// The run's `report.html` is gone, so nothing may link to it.
    pub lacks_page: bool,
    /// The link emulator did not keep time.
    pub ran_late: bool,
    /// By the client's own clock, which needs no capture.
    pub own_median_latency_us: Option<f64>,
    pub handshakes_per_second: Option<f64>,
    pub cpu_us_per_handshake: PerSide<Option<f64>>,
    pub peak_memory_bytes: PerSide<Option<u64>>,
    pub joules_per_handshake: Option<f64>,
}

impl Point {
    fn name(&self) -> String {
        let label = label(&self.parameters);
        if label.is_empty() {
            "all".into()
        } else {
            label
        }
    }

    fn mark(&self) -> &'static str {
        when(self.repeats.iter().any(|run| run.ran_late), LATE_MARK)
    }
}

impl Parameter {
    /// A name speaks for itself; a number or a flag needs its key.
    fn label(&self) -> String {
        let is_flag = matches!(&*self.text, "true" | "false" | "on" | "off" | "none");
        let key = self.name.replace('_', " ") + " ";
        when(self.number.is_some() || is_flag, key) + &self.text
    }
}

/// `p256_mlkem512, clients 5`
fn label<'a>(parameters: impl IntoIterator<Item = &'a Parameter>) -> String {
    let labels = parameters.into_iter().map(Parameter::label);
    labels.dedup().join(", ")
}
