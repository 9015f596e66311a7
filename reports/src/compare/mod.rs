//! Two sets of handshakes side by side, cause by cause.

mod bootstrap;
mod changes;
mod differences;
mod explain;
mod present;

pub use changes::Change;

pub(crate) use changes::Changes;
pub(crate) use present::Pair;

use serde::Serialize;
use tlsprof_dissect::{Code, Provenance, SCHEMA_VERSION};

use crate::analysis::{inputs, source_name};
use crate::stats::{Latencies, Outline, Statistics, Summary, ratio};
use crate::text::{percent, plural, time, whole};
use crate::{Analysis, Digest, Document};
use bootstrap::Scatter;
use changes::Scope;

/// The difference between two analyses. It serializes as `compare --format json`.
#[derive(Debug, Serialize)]
pub struct Comparison<'a> {
    schema_version: u32,
    explanation: String,
    changes: Changes,
    before: Summary,
    after: Summary,
    #[serde(skip)]
    latencies: [&'a Latencies; 2],
    #[serde(skip)]
    outlines: [Outline; 2],
    #[serde(skip)]
    after_statistics: &'a Statistics,
}

/// One side has nothing to compare.
#[derive(Debug, thiserror::Error)]
#[error(
    "{name} has no complete handshake to compare ({handshakes} found); `tlsprof analyze` shows why"
)]
pub struct NothingToCompare {
    name: String,
    handshakes: u64,
}

/// Such a fall in the share that completes comes before anything about latency.
const NOTABLE_FALL: f64 = 0.02;

/// Says so if the share that completes fell by more than `limit` of itself.
fn fewer_complete(before: &Summary, after: &Summary, limit: f64) -> Option<String> {
    let [was, is] = [before, after].map(|side| ratio(side.complete as f64, side.handshakes as f64));
    (was - is > was * limit).then(|| {
        format!(
            "the share of handshakes that complete fell from {} to {}",
            percent(was),
            percent(is)
        )
    })
}

impl<'a> Comparison<'a> {
    /// Takes the side before, and the side after.
    pub fn new(sides: [&'a (Analysis, Provenance); 2]) -> Result<Self, NothingToCompare> {
        let outline = |(analysis, provenance): &(Analysis, Provenance)| {
            let nothing = || NothingToCompare {
                name: source_name(provenance),
                handshakes: analysis.statistics.handshakes(),
            };
            analysis.statistics.latencies.outline().ok_or_else(nothing)
        };
        let outlines = [outline(sides[0])?, outline(sides[1])?];
        let latencies = sides.map(|(analysis, _)| &analysis.statistics.latencies);
        let scatter = [Scatter::new(latencies[0], 1), Scatter::new(latencies[1], 2)];
        let mut changes = Changes::new(outlines.each_ref(), Some(&scatter));
        changes.add_hosts(&outlines[0].mean, &outlines[1].mean);
        let [before, after] = sides.map(|(analysis, provenance)| analysis.summary(provenance));
        if let (Some(before), Some(after)) = (&before.bytes, &after.bytes) {
            changes.add_purposes(before, after);
        }
        let explanation = changes.explanation(
            before.complete.max(after.complete),
            ["rose", "fell", "shows no clear change"],
        );
        let explanation = match fewer_complete(&before, &after, NOTABLE_FALL) {
            Some(fall) => format!(
                "{}. Of those that did: {explanation}",
                crate::text::capitalized(&fall)
            ),
            None => explanation,
        };
        let explanation = [vec![explanation], differences::between(&before, &after)]
            .concat()
            .join(" ");
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            explanation,
            changes,
            before,
            after,
            latencies,
            outlines,
            after_statistics: &sides[1].0.statistics,
        })
    }

    /// Every figure with its change.
    pub fn changes(&self) -> &[Change] {
        &self.changes.0
    }

    /// Why the median or p95 counts as slower by more than `limit`, a share of its value before.
    /// So does a fall by that much in the share that completes. A rise whose confidence interval includes zero does not count.
    pub fn regressions(&self, limit: f64) -> Vec<String> {
        let is_single = self.before.complete.max(self.after.complete) == 1;
        let judged = [(Scope::P50, "median", 0.5), (Scope::P95, "p95", 0.95)]
            .into_iter()
            .take(if is_single { 1 } else { 2 });
        let regression = |(scope, name, quantile)| {
            let change = self.changes.latency(scope);
            if change.change <= change.before * limit {
                let why = self.after_statistics.unseen_latency()?;
                let worst = self.after_statistics.worst_latency(quantile);
                return (worst.is_none_or(|worst| worst > change.before * (1.0 + limit))).then(
                    || {
                        format!(
                            "{name} latency may have risen by more than {}: {why}",
                            percent(limit)
                        )
                    },
                );
            }
            (!change.may_be_chance()).then(|| {
                let (rise, from, to) = (
                    percent(ratio(change.change, change.before)),
                    time(change.before),
                    time(change.after),
                );
                format!(
                    "{name} latency rose by {rise}, from {from} to {to}, and the limit is {}",
                    percent(limit)
                )
            })
        };
        let unchecked = [&self.before, &self.after].map(crate::gate::unchecked);
        let regressions =
            judged
                .filter_map(regression)
                .chain(fewer_complete(&self.before, &self.after, limit));
        regressions.chain(unchecked.into_iter().flatten()).collect()
    }

    /// The comparison for the terminal and the page.
    pub fn document(&self) -> Document {
        let sides = [("Before", &self.before), ("After", &self.after)];
        let [before, after] = sides.map(|(_, summary)| source_name(&summary.provenance));
        let mut document = Document::new(format!("Before and after: {before} against {after}"));
        document.answer(&self.explanation);
        for (label, summary) in sides {
            if let Some(error) = &summary.lab_error {
                document.trouble(format!("{label}, {}", error.warning));
            }
        }
        document.facts(sides.map(|(label, summary)| {
            let read = inputs(&summary.provenance)
                .into_iter()
                .next()
                .map(|(_, files)| files + ": ");
            let (complete, all) = (
                whole(summary.complete as f64),
                whole(summary.handshakes as f64),
            );
            (
                label,
                format!("{}{complete} of {all} complete", read.unwrap_or_default()),
            )
        }));
        for caution in self.cautions() {
            document.item(caution, &[]);
        }
        let (latencies, outlines) = (self.latencies, self.outlines.each_ref());
        Pair {
            names: ["Before", "After"],
            latencies,
            outlines,
            changes: &self.changes,
        }
        .add_to(&mut document);
        document
    }

    /// What could make the difference mislead.
    fn cautions(&self) -> Vec<String> {
        let (before, after) = (&self.before, &self.after);
        let mut cautions = Vec::new();
        let [was, is] =
            [before, after].map(|side| 1.0 - ratio(side.complete as f64, side.handshakes as f64));
        if (is - was).abs() > 0.01 {
            cautions.push(format!(
                "The share that did not complete went from {} to {}. Latency leaves those out.",
                percent(was),
                percent(is)
            ));
        }
        if let [Some(was), Some(is)] =
            [before, after].map(|side| side.seen.vantages.first().map(|count| &count.name))
            && was != is
        {
            cautions.push(format!(
                "The captures were taken at different places ({was}, then {is}), \
                 which by itself changes latency."
            ));
        }
        for (name, summary) in [("Before", before), ("After", after)] {
            let mut findings = summary.findings.iter();
            let late = findings.find(|total| total.code == Code::CaptureStartsLate);
            cautions.extend(late.filter(|total| total.complete > 0).map(|total| {
                format!(
                    "{name}: the capture lacks the SYN of {}, whose latency is too short by a round trip or more.",
                    plural(total.complete, "handshake")
                )
            }));
        }
        let least = Scope::P50.least_handshakes();
        if before.complete.min(after.complete) < least {
            cautions.push(format!(
                "A confidence interval needs {least} complete handshakes on each side, \
                 so the change may be chance."
            ));
        }
        cautions
    }
}
