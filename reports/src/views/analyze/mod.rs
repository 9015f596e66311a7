//! What `analyze`, `run` and `capture` say of a stream of handshakes.

mod answer;
mod charts;
mod findings;
mod incident;
mod limits;
mod listing;
mod load;
mod readiness;
mod sections;
mod sizes;
mod trouble;

use std::collections::BTreeMap;
use std::path::PathBuf;

use incident::Incident;
use serde::Serialize;
use tlsprof_dissect::{Handshake, Provenance, Side};

use super::common::sources::source_name;
use super::common::{Digest, LabError};
use crate::render::document::Document;
use crate::render::text::{list, out_of, when};
use crate::stats::{GroupBy, Statistics, Summary};

/// Fewer handshakes have no distribution to speak of.
const SEVERAL: u64 = 5;
/// The longest table on the page.
const MOST_ROWS: usize = 40;

/// The statistics of a stream of handshakes, with the slowest and a sample kept whole.
pub struct Analysis {
    pub(crate) statistics: Statistics,
    /// Groups that were asked for are shown even if there is only one.
    groups_wanted: bool,
    /// Labels and values that say how a run was made, for the page.
    pub facts: Vec<(String, String)>,
    /// The flags with which a run was made, with None for one that was unset.
    pub settings: BTreeMap<String, Option<String>>,
    pub lab_error: Option<LabError>,
    /// The page of the sweep that this run is a point of, relative to this run's page.
    pub sweep_page: Option<PathBuf>,
}

impl Analysis {
    /// Groups by all of `group_by` together, or if it is empty, by server name.
    pub fn new(group_by: &[GroupBy]) -> Self {
        let mut statistics = Statistics::default();
        statistics.groups.by = match group_by {
            [] => vec![GroupBy::Name],
            keys => keys.to_vec(),
        };
        Self {
            statistics,
            groups_wanted: !group_by.is_empty(),
            facts: Vec::new(),
            settings: BTreeMap::new(),
            lab_error: None,
            sweep_page: None,
        }
    }

    pub(crate) fn figures(&self, provenance: &Provenance) -> Summary {
        let mut summary = self.statistics.summary(provenance);
        if let Some(error) = &self.lab_error {
            summary.remedies.retain(|r| !error.misleads(r.remedy));
        }
        summary
    }

    /// What the groups are by, if they are to be shown.
    fn group_noun(&self, summary: &Summary) -> Option<String> {
        let nouns = summary.group_by.iter().map(|by| by.noun());
        (summary.groups.len() > usize::from(!self.groups_wanted)).then(|| list(nouns))
    }
}

impl Default for Analysis {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Digest for Analysis {
    fn add(&mut self, number: u64, handshake: &Handshake) {
        self.statistics.add(number, handshake);
    }

    fn summary<'a>(&'a self, provenance: &'a Provenance) -> impl Serialize {
        self.figures(provenance)
    }

    fn text(&self, provenance: &Provenance) -> Document {
        let (summary, lab_error) = (&self.figures(provenance), self.lab_error.as_ref());
        let mut text = Document::new("");
        let incident = Incident::of(&self.statistics);
        answer::section(&mut text, summary, incident.as_ref(), lab_error);
        if summary.complete > 0 {
            sections::latency(&mut text, summary);
            sections::in_brief(&mut text, summary);
        }
        sections::causes(&mut text, summary);
        sections::hosts(&mut text, summary);
        load::section(&mut text, summary);
        sizes::section(&mut text, summary);
        readiness::section(&mut text, summary, 5);
        if let Some(noun) = self.group_noun(summary) {
            let most = if self.groups_wanted { MOST_ROWS } else { 5 };
            sections::groups(&mut text, summary, &noun, most);
        }
        trouble::section(&mut text, summary, 8);
        findings::section(&mut text, summary, lab_error, true);
        if let Some(first) = self.statistics.examples.all().next() {
            let (number, which) = (
                first.number,
                when(summary.complete > 1, " slowest handshake's"),
            );
            let hint = format!("`analyze --handshake {number}` shows the{which} waterfall.");
            text.end_sections().paragraph(hint);
        }
        text
    }

    fn report(&self, provenance: &Provenance) -> Document {
        let (summary, lab_error) = (&self.figures(provenance), self.lab_error.as_ref());
        let statistics = &self.statistics;
        let mut page = Document::new(format!("TLS handshakes in {}", source_name(provenance)));
        if let Some(sweep) = &self.sweep_page {
            page.link("← All points of the sweep", sweep.clone());
        }
        let incident = Incident::of(statistics);
        answer::section(&mut page, summary, incident.as_ref(), lab_error);
        page.figures(answer::figures(summary));
        sections::in_brief(&mut page, summary);
        if let Some(incident) = &incident {
            incident.section(&mut page);
        }
        let failures_lead = trouble::leading(summary).is_some();
        if !failures_lead {
            findings::section(&mut page, summary, lab_error, false);
        }
        trouble::section(&mut page, summary, MOST_ROWS);
        page.charts(charts::failures_over_time(statistics));
        page.charts(charts::failed_example(statistics, summary).unwrap_or_default());
        if failures_lead {
            findings::section(&mut page, summary, lab_error, false);
        }
        readiness::section(&mut page, summary, MOST_ROWS);
        if summary.complete > 0 {
            sections::causes(&mut page, summary);
            page.charts(charts::causes(summary));
            if summary.mean.is_some_and(|mean| mean.has_spans()) {
                sections::hosts(&mut page, summary);
                page.charts(charts::hosts(summary));
                page.table(sections::operations(summary));
            }
            load::section(&mut page, summary);
            page.charts(load::charts(summary));
            sections::latency(&mut page, summary);
        }
        if summary.complete >= SEVERAL {
            page.charts(charts::distribution(statistics));
        }
        if let Some(noun) = self.group_noun(summary) {
            sections::groups(&mut page, summary, &noun, MOST_ROWS);
            page.charts(charts::groups(&noun, statistics, summary));
        }
        if summary.complete > 0 {
            page.heading("Flight by flight");
            page.charts(charts::examples(statistics, summary));
        }
        if summary.handshakes > 0 {
            sizes::section(&mut page, summary);
            page.charts(sizes::charts(statistics, summary));
            listing::section(&mut page, statistics, summary, incident.as_ref());
        }
        limits::sections(&mut page, summary, &self.facts);
        page
    }
}

/// `5 of 86`, for a figure that too few handshakes show for it to stand for all.
fn few(known: u64, all: u64) -> Option<String> {
    /// A judgement.
    const NEARLY_ALL: f64 = 0.9;
    ((known as f64) < NEARLY_ALL * all as f64).then(|| out_of(known, all))
}

/// The same for the complete handshakes with spans, by the side that has more.
fn few_with_spans(summary: &Summary) -> Option<String> {
    let mean = summary.mean.as_ref()?;
    let coverage = mean.coverage(Side::Client).max(mean.coverage(Side::Server));
    let known = (coverage * summary.complete as f64).round();
    few(known as u64, summary.complete)
}
