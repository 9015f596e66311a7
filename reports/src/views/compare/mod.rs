//! Two sets of handshakes side by side, cause by cause.

mod bootstrap;
mod changes;
mod differences;
mod explain;
mod present;

use bootstrap::Scatter;
pub(crate) use changes::Changes;
use changes::Scope;
use itertools::chain;
pub(crate) use present::Pair;
use serde::Serialize;
use tlsprof_dissect::{Code, Provenance, SCHEMA_VERSION};

use super::analyze::Analysis;
use super::common::View;
use super::common::sources::{files, source_name};
use super::gate;
use crate::render::document::Document;
use crate::render::text::{capitalized, percent, plural, time, whole};
use crate::stats::{Outline, Summary, ratio};

const NAMES: [&str; 2] = ["Before", "After"];
/// Such a fall in the share that completes comes before anything about latency.
const NOTABLE_FALL: f64 = 0.02;

/// The difference between two analyses.
#[derive(Serialize)]
pub struct Comparison<'a> {
    schema_version: u32,
    explanation: String,
    changes: Changes,
    before: Summary,
    after: Summary,
    #[serde(skip)]
    analyses: [&'a Analysis; 2],
    #[serde(skip)]
    outlines: [Outline; 2],
}

impl<'a> Comparison<'a> {
    /// Takes the side before, and the side after. The error says which has no complete handshake.
    pub fn new(sides: [&'a (Analysis, Provenance); 2]) -> Result<Self, String> {
        let [before, after] = sides.map(|(analysis, provenance)| analysis.figures(provenance));
        let analyses = sides.map(|(analysis, _)| analysis);
        let [was, is] = analyses.map(|analysis| &analysis.statistics.latencies);
        let nothing = |side: &Summary| {
            let (name, count) = (source_name(&side.provenance), side.handshakes);
            format!(
                "{name} has no complete handshake to compare ({count} found); `tlsprof analyze` shows why"
            )
        };
        let outlines = [
            was.outline().ok_or_else(|| nothing(&before))?,
            is.outline().ok_or_else(|| nothing(&after))?,
        ];
        let scatter = [Scatter::new(was, 1), Scatter::new(is, 2)];
        let mut changes = Changes::new(outlines.each_ref(), Some(&scatter));
        changes.add_hosts(&outlines[0].mean, &outlines[1].mean);
        if let (Some(before), Some(after)) = (&before.bytes, &after.bytes) {
            changes.add_purposes(before, after);
        }
        let tense = ["rose", "fell", "shows no clear change"];
        let mut explanation = changes.explanation(before.complete.max(after.complete), tense);
        if let Some(fall) = fewer_complete(&before, &after, NOTABLE_FALL) {
            explanation = format!("{fall}. Among those that completed, {explanation}");
        }
        let explanation = capitalized(&explanation)
            + &differences::settings(analyses.map(|side| &side.settings))
            + &differences::between(&before, &after);
        Ok(Self {
            schema_version: SCHEMA_VERSION,
            explanation,
            changes,
            before,
            after,
            analyses,
            outlines,
        })
    }

    /// Each way in which the side after is worse by more than `limit`, a share of the value before:
    /// in the median, in p95, or in the share that completes.
    pub fn regressions(&self, limit: f64) -> impl Iterator<Item = String> {
        let has_tail = self.before.complete.max(self.after.complete) > 1;
        chain!(
            self.regression(Scope::P50, "median", 0.5, limit),
            (self.regression(Scope::P95, "p95", 0.95, limit)).filter(|_| has_tail),
            fewer_complete(&self.before, &self.after, limit),
            gate::unchecked(&self.before),
            gate::unchecked(&self.after)
        )
    }

    /// A rise whose confidence interval includes zero does not count.
    fn regression(&self, scope: Scope, name: &str, quantile: f64, limit: f64) -> Option<String> {
        let (change, allowed) = (self.changes.latency(scope), percent(limit));
        if change.change <= change.before * limit {
            let after = &self.analyses[1].statistics;
            let why = gate::may_exceed(after, quantile, change.before * (1.0 + limit))?;
            return Some(format!(
                "{name} latency may have risen by more than {allowed}: {why}"
            ));
        }
        let rise = percent(ratio(change.change, change.before));
        let [from, to] = [change.before, change.after].map(time);
        (!change.may_be_chance()).then(|| {
            format!(
                "{name} latency rose by {rise}, from {from} to {to}, and the limit is {allowed}"
            )
        })
    }

    /// What could make the difference misleading.
    fn cautions(&self) -> Vec<String> {
        let sides = [&self.before, &self.after];
        let mut cautions = Vec::new();
        let [was, is] = sides.map(|side| 1.0 - ratio(side.complete, side.handshakes));
        if (is - was).abs() > 0.01 {
            let [was, is] = [was, is].map(percent);
            cautions.push(format!("The share that did not complete went from {was} to {is}. Latency leaves those handshakes out."));
        }
        if let [Some(was), Some(is)] = sides.map(|s| Some(&s.seen.vantages.first()?.name))
            && was != is
        {
            cautions.push(format!(
                "The captures were taken at different places ({was}, then {is}), \
                 which by itself changes latency."
            ));
        }
        for (name, side) in NAMES.into_iter().zip(sides) {
            if let Some(late @ 1..) = side.finding(Code::CaptureStartsLate).map(|t| t.complete) {
                let count = plural(late, "handshake");
                cautions.push(format!("{name}: the capture lacks the SYN of {count}, whose latency is too short by a round trip or more."));
            }
        }
        let least = Scope::P50.least_handshakes();
        if self.before.complete.min(self.after.complete) < least {
            cautions.push(format!(
                "A confidence interval needs {least} complete handshakes on each side, \
                 so the change may be due to chance."
            ));
        }
        cautions
    }
}

impl View for Comparison<'_> {
    fn text(&self) -> Document {
        let sides = [&self.before, &self.after];
        let [before, after] = sides.map(|side| source_name(&side.provenance));
        let mut document = Document::new(format!("Before and after: {before} against {after}"));
        document.answer(&self.explanation);
        for (name, analysis) in NAMES.into_iter().zip(self.analyses) {
            if let Some(error) = &analysis.lab_error {
                document.trouble(format!("{name}, {}", error.warning));
            }
        }
        let counts = sides.map(|side| {
            let read = files(&side.provenance.captures).map(|files| files + ": ");
            let [complete, all] = [side.complete, side.handshakes].map(whole);
            format!("{}{complete} of {all} complete", read.unwrap_or_default())
        });
        document.facts(NAMES.into_iter().zip(counts));
        let pair = Pair {
            names: NAMES,
            latencies: self.analyses.map(|side| &side.statistics.latencies),
            outlines: self.outlines.each_ref(),
            changes: &self.changes,
        };
        pair.add_to(document.items(self.cautions()));
        document
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.changes.0.iter()
    }
}

/// Says so if the share that completes fell by more than `limit` of itself.
fn fewer_complete(before: &Summary, after: &Summary, limit: f64) -> Option<String> {
    let [was, is] = [before, after].map(|side| ratio(side.complete, side.handshakes));
    let [from, to] = [was, is].map(percent);
    (was - is > was * limit)
        .then(|| format!("the share of handshakes that complete fell from {from} to {to}"))
}
