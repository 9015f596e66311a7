//! A sweep's runs: each point as often as it asks, in shuffled order, each with its own folder.

use tlsprof_workload::scenario::{Point, Setup};

/// One repeat of one point.
pub(crate) struct Run<'a> {
    pub(crate) index: usize,
    pub(crate) point: &'a Point,
    repeat: u64,
}

/// The names of the folders of a sweep's runs.
pub(crate) fn run_names(points: &[Point]) -> Vec<String> {
    shuffled(points).iter().map(Run::name).collect()
}

/// `sig mldsa65, rtt 60ms`
pub(crate) fn describe(point: &Point) -> String {
    if point.labels.is_empty() {
        return "the only point".to_owned();
    }
    let labels = point
        .labels
        .iter()
        .map(|(key, value)| format!("{key} {value}"));
    Vec::from_iter(labels).join(", ")
}

pub(super) fn all_runs(points: &[Point]) -> Vec<Run<'_>> {
    let runs = points.iter().enumerate().flat_map(|(index, point)| {
        (0..point.setup.repeats).map(move |repeat| Run {
            index,
            point,
            repeat,
        })
    });
    runs.collect()
}

/// Every point once, then every point again, each round in an order of its own. A machine that
/// warms up or gets busy then widens the intervals, and favours no point.
pub(crate) fn shuffled(points: &[Point]) -> Vec<Run<'_>> {
    let mut runs = all_runs(points);
    let seed = points.first().map_or(0, |point| point.setup.endpoints.seed);
    fastrand::Rng::with_seed(seed).shuffle(&mut runs);
    runs.sort_by_key(|run| run.repeat);
    runs
}

impl Run<'_> {
    /// `03-sig-mldsa65-rtt-60ms`, and `.2` for the second of several repeats.
    pub(crate) fn name(&self) -> String {
        let mut name = format!("{:02}", self.index + 1);
        for (key, value) in &self.point.labels {
            let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c);
            if *key != "case" {
                name += &format!("-{key}");
            }
            name += &format!("-{}", value.replace(is_unsafe, "-").trim_matches('-'));
        }
        name.truncate(120);
        match self.point.setup.repeats {
            1 => name,
            _ => format!("{name}.{}", self.repeat + 1),
        }
    }

    pub(crate) fn setup(&self) -> Setup {
        let mut setup = self.point.setup.clone();
        setup.endpoints.seed = setup.endpoints.seed.wrapping_add(self.repeat);
        setup.repeats = 1;
        setup
    }
}
