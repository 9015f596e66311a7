//! The figures of each point, read from its repeats' stored handshakes.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;
use tlsprof_dissect::{Cause, Handshake, HostCause, Key, SCHEMA_VERSION, Side};

use super::document::LATE_MARK;
use super::estimate::Estimate;
use super::{Point, Repeat, Sweep};
use crate::export::{self, StoredError};
use crate::stats::{Distribution, Fine, Makeup};

/// A sweep with the figures of each point. It serializes as the sweep's `--format json`.
#[derive(Debug)]
pub struct Results<'a> {
    pub(super) sweep: &'a Sweep,
    /// The sweep's folder as the page sees it, if it is to link to the points' reports.
    pub(super) links: Option<PathBuf>,
    pub(super) points: Vec<PointRow<'a>>,
}

/// One point's figures. It serializes as a flat object: a row of JSON Lines.
#[derive(Debug)]
pub struct PointRow<'a> {
    pub(super) point: &'a Point,
    pub(super) handshakes: u64,
    pub(super) complete: u64,
    /// Over all repeats together.
    pub(super) mean: Option<Makeup>,
    pub(super) cumulative: Vec<(f64, f64)>,
    /// The folders of the repeats in which the emulator did not keep time.
    pub(super) late: Vec<PathBuf>,
    repeats: Vec<[Option<Distribution>; 3]>,
}

/// A repeat whose handshakes cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}", path.display())]
pub struct SweepError {
    path: PathBuf,
    source: StoredError,
}

/// The times of which a sweep gives percentiles.
#[derive(Clone, Copy, Debug)]
pub(super) enum Timing {
    Latency,
    Intended,
    LastByte,
}

impl<'a> Results<'a> {
    /// Reads the points of the sweep in `folder`.
    pub fn read(folder: &Path, sweep: &'a Sweep) -> Result<Self, SweepError> {
        Self::read_or_analyze(folder, sweep, |_, _| Ok(()))
    }

    /// The same, where `analyze` gives the handshakes of a run's folder that lacks `handshakes.jsonl`.
    pub fn read_or_analyze<E: From<SweepError>>(
        folder: &Path,
        sweep: &'a Sweep,
        analyze: impl Fn(&Path, &mut dyn FnMut(Handshake)) -> Result<(), E>,
    ) -> Result<Self, E> {
        let points = sweep
            .points
            .iter()
            .map(|point| PointRow::read(folder, point, &analyze));
        Ok(Self {
            sweep,
            links: None,
            points: points.collect::<Result<_, _>>()?,
        })
    }

    /// Makes the page link to each repeat's own report, for a page in the sweep's own folder.
    pub fn with_links(self) -> Self {
        self.with_links_into(PathBuf::new())
    }

    /// The same for a page elsewhere, from whose folder `sweep` leads to the sweep's.
    pub fn with_links_into(self, sweep: PathBuf) -> Self {
        Self {
            links: Some(sweep),
            ..self
        }
    }

    /// A row for each point.
    pub fn rows(&self) -> &[PointRow<'a>] {
        &self.points
    }

    /// The rows as CSV, under a header.
    pub fn csv(&self) -> Vec<u8> {
        let header = self
            .points
            .first()
            .map(|row| export::csv_line(row.fields().into_iter().map(|(name, _)| name)));
        let cell = |(_, value)| match value {
            Value::Null => String::new(),
            Value::String(text) => text,
            number => number.to_string(),
        };
        let rows = self
            .points
            .iter()
            .map(|row| export::csv_line(row.fields().into_iter().map(cell)));
        header.into_iter().chain(rows).flatten().collect()
    }
}

impl<'a> PointRow<'a> {
    fn read<E: From<SweepError>>(
        folder: &Path,
        point: &'a Point,
        analyze: &impl Fn(&Path, &mut dyn FnMut(Handshake)) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut handshakes, mut all, mut repeats) = (0, Fine::<Makeup>::default(), Vec::new());
        for repeat in &point.repeats {
            let run = folder.join(&repeat.folder);
            let path = run.join("handshakes.jsonl");
            let mut timings = <[Fine; 3]>::default();
            let mut each = |handshake| {
                handshakes += 1;
                if let Some(makeup) = Makeup::of(&handshake) {
                    all.add_with(makeup.latency_us, &makeup);
                    timings[Timing::Latency as usize].add(handshake.latency_us);
                    timings[Timing::Intended as usize].add(handshake.intended_latency_us);
                    timings[Timing::LastByte as usize].add(handshake.phases_us.last_byte);
                }
            };
            if path.exists() {
                let mut each = |handshake| {
                    each(handshake);
                    true
                };
                let read = File::open(&path)
                    .map_err(StoredError::from)
                    .and_then(|file| export::read_stored(BufReader::new(file), &mut each));
                read.map_err(|source| SweepError { path, source })?;
            } else {
                analyze(&run, &mut each)?;
            }
            repeats.push(timings.each_ref().map(Fine::distribution));
        }
        let folders = point.repeats.iter().map(|repeat| repeat.folder.clone());
        Ok(Self {
            point,
            late: folders.filter(|run| ran_late(&folder.join(run))).collect(),
            handshakes,
            complete: all.count(),
            mean: all.band(0.0..1.0),
            cumulative: all.cumulative(),
            repeats,
        })
    }

    pub(super) fn mark(&self) -> &'static str {
        if self.late.is_empty() { "" } else { LATE_MARK }
    }

    pub(super) fn timing(
        &self,
        timing: Timing,
        figure: fn(&Distribution) -> f64,
    ) -> Option<Estimate> {
        Estimate::of(
            self.repeats
                .iter()
                .filter_map(|repeat| repeat[timing as usize].as_ref().map(figure)),
        )
    }

    pub(super) fn median(&self) -> Option<Estimate> {
        self.timing(Timing::Latency, |d| d.p50)
    }

    pub(super) fn measured(&self, figure: impl Fn(&Repeat) -> Option<f64>) -> Option<Estimate> {
        Estimate::of(self.point.repeats.iter().filter_map(figure))
    }

    pub(super) fn oqs_share(&self) -> Option<f64> {
        self.mean
            .filter(Makeup::has_spans)
            .map(|mean| mean.host_share(HostCause::Oqs))
    }

    fn fields(&self) -> Vec<(String, Value)> {
        let parameters = self
            .point
            .parameters
            .iter()
            .map(|p| (p.name.clone(), p.text.clone().into()));
        let counts = [
            ("repeats", self.point.repeats.len() as u64),
            ("handshakes_seen", self.handshakes),
            ("complete", self.complete),
        ];
        let mut fields: Vec<(String, Value)> = parameters
            .chain(counts.map(|(name, count)| (name.into(), count.into())))
            .collect();
        for (name, estimate) in self.estimates() {
            let [low, high] = [0, 1].map(|end| Some(estimate?.interval()?[end]));
            let parts = [
                ("", estimate.map(|e| e.value)),
                ("_low", low),
                ("_high", high),
            ];
            fields.extend(parts.map(|(suffix, value)| (format!("{name}{suffix}"), value.into())));
        }
        fields.push(("oqs_share".into(), self.oqs_share().into()));
        fields.push((
            "wire_bytes".into(),
            self.mean.map(|mean| mean.wire_bytes).into(),
        ));
        fields.extend(Cause::ALL.iter().map(|&cause| {
            (
                format!("{cause}_us"),
                self.mean.map(|mean| mean.causes_us[cause]).into(),
            )
        }));
        for side in Side::BOTH {
            let time = self.mean.and_then(|mean| mean.host_time(side));
            fields.extend(HostCause::ALL.iter().map(|&cause| {
                (
                    format!("{side}_{cause}_us"),
                    time.map(|time| time[cause]).into(),
                )
            }));
        }
        fields.push(("late_repeats".into(), self.late.len().into()));
        fields
    }

    fn estimates(&self) -> Vec<(String, Option<Estimate>)> {
        type Figure = fn(&Distribution) -> f64;
        let figures: [(&str, Figure); 6] = [
            ("mean", |d| d.mean),
            ("p50", |d| d.p50),
            ("p75", |d| d.p75),
            ("p90", |d| d.p90),
            ("p95", |d| d.p95),
            ("p99", |d| d.p99),
        ];
        let timings = [
            ("latency", Timing::Latency),
            ("intended_latency", Timing::Intended),
            ("last_byte", Timing::LastByte),
        ];
        let mut estimates = Vec::new();
        for (name, timing) in timings {
            estimates.extend(figures.map(|(statistic, figure)| {
                (
                    format!("{name}_{statistic}_us"),
                    self.timing(timing, figure),
                )
            }));
        }
        estimates.push((
            "own_median_latency_us".into(),
            self.measured(|r| r.own_median_latency_us),
        ));
        estimates.push((
            "handshakes_per_second".into(),
            self.measured(|r| r.handshakes_per_second),
        ));
        estimates.push((
            "joules_per_handshake".into(),
            self.measured(|r| r.joules_per_handshake),
        ));
        for side in Side::BOTH {
            estimates.push((
                format!("{side}_cpu_us"),
                self.measured(|r| r.cpu_us_per_handshake[side]),
            ));
            estimates.push((
                format!("{side}_peak_memory_bytes"),
                self.measured(|r| Some(r.peak_memory_bytes[side]? as f64)),
            ));
        }
        estimates
    }
}

fn ran_late(run: &Path) -> bool {
    let record = File::open(run.join("run.json")).ok().map(BufReader::new);
    let record = record.and_then(|file| serde_json::from_reader::<_, Value>(file).ok());
    record.is_some_and(|record| record["link"]["kept_time"] == false)
}

impl Serialize for PointRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields())
    }
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("schema_version", &SCHEMA_VERSION)?;
        object.serialize_entry("title", &self.sweep.title)?;
        object.serialize_entry("explanation", &self.explanation())?;
        object.serialize_entry("points", &self.points)?;
        object.serialize_entry("missing_runs", &self.sweep.missing_runs)?;
        object.end()
    }
}
