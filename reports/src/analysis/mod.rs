//! What `analyze`, `run` and `capture` say of a stream of handshakes.

pub(crate) mod answer;
mod charts;
mod few;
mod lab_error;
mod load;
mod origin;
mod readiness;
mod sections;
pub(crate) mod tables;
mod trouble;

pub use lab_error::LabError;

pub(crate) use origin::{inputs, place};

use std::path::{Path, PathBuf};

use tlsprof_dissect::{Handshake, Provenance, Stage};

use crate::document::Listing;
use crate::stats::{GroupBy, Statistics, Summary};
use crate::text::{elide, list, percent, time, whole};
use crate::{Digest, Document};

/// The statistics of a stream of handshakes, with the slowest and a sample kept whole.
#[derive(Debug)]
pub struct Analysis {
    pub(crate) statistics: Statistics,
    /// Groups that were asked for are shown even if there is only one.
    groups_wanted: bool,
    facts: Vec<(String, String)>,
    lab_error: Option<LabError>,
    sweep_page: Option<PathBuf>,
}

impl Analysis {
    /// Groups by all of `group_by` together, or if it is empty, by server name.
    pub fn new(group_by: &[GroupBy]) -> Self {
        Self {
            statistics: Statistics::grouped(if group_by.is_empty() {
                &[GroupBy::Name]
            } else {
                group_by
            }),
            groups_wanted: !group_by.is_empty(),
            facts: Vec::new(),
            lab_error: None,
            sweep_page: None,
        }
    }

    /// Adds labels and values that say how a run was made, for the page.
    pub fn with_facts(self, facts: Vec<(String, String)>) -> Self {
        Self { facts, ..self }
    }

    pub fn with_lab_error(self, lab_error: Option<LabError>) -> Self {
        Self { lab_error, ..self }
    }

    /// Makes the page link back to the sweep that it is a point of. The path is relative to it.
    pub fn with_sweep_page(self, sweep_page: Option<PathBuf>) -> Self {
        Self { sweep_page, ..self }
    }

    /// What the groups are by, if they are to be shown.
    fn group_noun(&self, summary: &Summary) -> Option<String> {
        let nouns: Vec<_> = self
            .statistics
            .groups
            .by
            .iter()
            .map(|by| by.noun().to_owned())
            .collect();
        (summary.groups.len() > usize::from(!self.groups_wanted)).then(|| list(&nouns))
    }

    fn add_failures(&self, document: &mut Document, summary: &Summary) {
        sections::failures(document, summary, 40);
        document
            .charts(charts::failures_over_time(&self.statistics))
            .charts(charts::failed_example(&self.statistics, summary));
    }

    fn add_listing(&self, document: &mut Document, summary: &Summary) {
        let listing = Listing::new(
            self.statistics.listed(),
            summary.provenance.captures.len() == 1,
        );
        document.heading("Handshakes");
        let scope = match listing.len() == summary.handshakes {
            true => "The table holds every handshake.".into(),
            false => format!(
                "The statistics cover all {} handshakes. The table holds {} of them: \
                 the slowest, and a random sample of the others, with those that this page names.",
                whole(summary.handshakes as f64),
                whole(listing.len() as f64),
            ),
        };
        document.paragraph(
            scope + " Choose one to see its waterfall, its frames and a Wireshark filter.",
        );
        document.listing(listing);
    }
}

impl Default for Analysis {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Digest for Analysis {
    type Summary = Summary;

    fn add(&mut self, number: u64, handshake: &Handshake) {
        self.statistics.add(number, handshake);
    }

    fn summary(&self, provenance: &Provenance) -> Summary {
        let mut summary = self.statistics.summary(provenance);
        if let Some(error) = &self.lab_error {
            error.correct(&mut summary);
        }
        summary
    }

    fn text(&self, provenance: &Provenance) -> Document {
        let summary = self.summary(provenance);
        let mut document = Document::new("");
        sections::answer(&mut document, &summary);
        if summary.complete > 0 {
            sections::latency(&mut document, &summary);
            sections::in_brief(&mut document, &summary);
        }
        sections::causes(&mut document, &summary);
        sections::hosts(&mut document, &summary);
        load::section(&mut document, &summary);
        sections::sizes(&mut document, &summary);
        readiness::section(&mut document, &summary, 5);
        if let Some(noun) = self.group_noun(&summary) {
            sections::groups(
                &mut document,
                &summary,
                &noun,
                if self.groups_wanted { 40 } else { 5 },
            );
        }
        sections::failures(&mut document, &summary, 8);
        sections::findings(&mut document, &summary, true);
        if let Some(first) = self.statistics.examples.all().next() {
            let which = if summary.complete > 1 {
                "the slowest handshake's"
            } else {
                "the"
            };
            let hint = format!(
                "`analyze --handshake {}` shows {which} waterfall.",
                first.number
            );
            document.end_sections().paragraph(hint);
        }
        document
    }

    fn report(&self, provenance: &Provenance) -> Document {
        let (statistics, summary) = (&self.statistics, self.summary(provenance));
        let mut document = Document::new(format!("TLS handshakes in {}", source_name(provenance)));
        if let Some(page) = &self.sweep_page {
            document.link("← All points of the sweep", page.clone());
        }
        sections::answer(&mut document, &summary);
        document.figures(figures(&summary));
        sections::in_brief(&mut document, &summary);
        if trouble::leading(&summary).is_some() {
            self.add_failures(&mut document, &summary);
            sections::findings(&mut document, &summary, false);
        } else {
            sections::findings(&mut document, &summary, false);
            self.add_failures(&mut document, &summary);
        }
        readiness::section(&mut document, &summary, 40);
        if summary.complete > 0 {
            sections::causes(&mut document, &summary);
            document.charts(charts::causes(&summary));
            if summary.oqs_share.is_some() {
                sections::hosts(&mut document, &summary);
                document
                    .charts(charts::hosts(&summary))
                    .table(tables::operations(&summary.operations));
            }
            load::section(&mut document, &summary);
            document.charts(load::charts(&summary));
            sections::latency(&mut document, &summary);
        }
        if summary.complete >= charts::SEVERAL {
            document.charts(charts::distribution(statistics));
        }
        if let Some(noun) = self.group_noun(&summary) {
            sections::groups(&mut document, &summary, &noun, 40);
            document.charts(charts::groups(&noun, statistics, &summary));
        }
        if summary.complete > 0 {
            document
                .heading("Flight by flight")
                .charts(charts::examples(statistics, &summary));
        }
        if summary.handshakes > 0 {
            sections::sizes(&mut document, &summary);
            document.charts(charts::sizes(statistics, &summary));
            self.add_listing(&mut document, &summary);
        }
        origin::add_capture(&mut document, &summary, &self.facts);
        document
    }
}

fn figures(summary: &Summary) -> Vec<(&'static str, String)> {
    let several = summary.latency_us.filter(|latency| latency.count > 1);
    let within = |few: Option<String>| few.map(|few| format!(" in {few}")).unwrap_or_default();
    let known_in = |count| within(few::of(count, summary.handshakes));
    let with_spans = within(few::with_spans(summary));
    let figures = [
        ("Handshakes", Some(whole(summary.handshakes as f64))),
        (
            "Latency",
            summary
                .latency_us
                .filter(|_| several.is_none())
                .map(|latency| time(latency.p50)),
        ),
        ("Median", several.map(|latency| time(latency.p50))),
        ("p95", several.map(|latency| time(latency.p95))),
        ("p99", several.map(|latency| time(latency.p99))),
        (
            "RTT",
            summary
                .rtt_us
                .map(|rtt| time(rtt.p50) + &known_in(rtt.count)),
        ),
        ("PQ key exchange", summary.post_quantum.share.map(percent)),
        (
            if summary.oqs_origin.is_some() {
                "Post-quantum"
            } else {
                "liboqs"
            },
            summary.oqs_share.map(|share| percent(share) + &with_spans),
        ),
        (
            "Chain",
            summary
                .chain_bytes
                .map(|chain| format!("{} B{}", whole(chain.p50), known_in(chain.count))),
        ),
    ];
    figures
        .into_iter()
        .filter_map(|(label, value)| Some((label, value?)))
        .collect()
}

/// A short name for what was read: a file's, or a run folder's.
pub(crate) fn source_name(provenance: &Provenance) -> String {
    let Some(path) = provenance.captures.first().map(Path::new) else {
        return "the results".into();
    };
    let in_run = path.ends_with("client.pcapng") || path.ends_with("handshakes.jsonl");
    let name = path
        .parent()
        .filter(|_| in_run)
        .and_then(Path::file_name)
        .or(path.file_name());
    let more = if provenance.captures.len() > 1 {
        " and other files"
    } else {
        ""
    };
    format!(
        "{}{more}",
        elide(&name.unwrap_or_default().to_string_lossy(), 80)
    )
}

pub(crate) fn milestone(stage: Stage) -> &'static str {
    match stage {
        Stage::ClientHello => "ClientHello",
        Stage::HelloRetry => "HelloRetryRequest",
        Stage::ServerHello => "ServerHello",
        Stage::ServerFlight => "the server's flight",
        Stage::ClientFlight => "the client's Finished",
        Stage::Finished => "Finished",
    }
}
