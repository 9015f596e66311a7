//! Many endpoints, grouped by what to change on them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use itertools::Itertools;
use serde::Serialize;
use tlsprof_dissect::SCHEMA_VERSION;
use tlsprof_dissect::algorithms::version_name;

use super::endpoint::Endpoint;
use crate::export;
use crate::render::document::{Document, Table};
use crate::render::text::{plural, whole};
use crate::views::common::View;

const UNKNOWN: &str = "-";

#[derive(Serialize)]
pub struct Fleet<'a> {
    schema_version: u32,
    summary: Summary,
    endpoints: &'a [Endpoint],
    /// The name of the post-quantum algorithm.
    #[serde(skip)]
    kem: &'a str,
}

#[derive(Serialize)]
struct Summary {
    endpoints: usize,
    post_quantum: usize,
    classical: usize,
    not_ready: usize,
    unknown: usize,
    unfinished: usize,
}

impl<'a> Fleet<'a> {
    /// `unfinished` counts the endpoints that an interruption left out.
    pub fn new(endpoints: &'a [Endpoint], unfinished: usize, kem: &'a str) -> Self {
        let with = |ready| endpoints.iter().filter(|e| e.facts.ready == ready).count();
        let post_quantum = endpoints.iter().filter(|e| e.words.is_post_quantum).count();
        Self {
            schema_version: SCHEMA_VERSION,
            summary: Summary {
                endpoints: endpoints.len(),
                post_quantum,
                classical: with(Some(true)) - post_quantum,
                not_ready: with(Some(false)),
                unknown: with(None),
                unfinished,
            },
            endpoints,
            kem,
        }
    }

    fn document(&self, is_page: bool) -> Document {
        let summary = &self.summary;
        let mut document = Document::new(format!("Readiness for {}", self.kem));
        document.answer(format!(
            "{} of {} negotiate {}.",
            whole(summary.post_quantum),
            whole(summary.endpoints),
            self.kem
        ));
        let counts = [
            ("Ready, and post-quantum", summary.post_quantum),
            ("Ready, but classical", summary.classical),
            ("Fail with a post-quantum ClientHello", summary.not_ready),
            ("Not reached, or no verdict", summary.unknown),
            ("Left out by the interruption", summary.unfinished),
        ];
        let counts = counts.into_iter().filter(|(_, count)| *count > 0);
        document.facts(counts.map(|(label, count)| (label, plural(count, "endpoint"))));
        add_groups(&mut document, self.endpoints, is_page);
        document
    }
}

impl View for Fleet<'_> {
    fn text(&self) -> Document {
        self.document(false)
    }

    fn report(&self) -> Document {
        self.document(true)
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.endpoints.iter()
    }

    fn csv(&self) -> io::Result<Vec<u8>> {
        export::csv(self.endpoints.iter().map(|e| e.facts.for_csv()))
    }
}

/// A section for each remedy. Endpoints that break clients come first, and those that need nothing
/// come last.
pub(super) fn add_groups(document: &mut Document, endpoints: &[Endpoint], is_page: bool) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for endpoint in endpoints {
        groups
            .entry(endpoint.words.remedy)
            .or_default()
            .push(endpoint);
    }
    let groups = groups.into_iter().sorted_by_key(|(remedy, group)| {
        let breaks_clients = group.iter().any(|e| e.facts.ready == Some(false));
        (
            remedy.is_none(),
            !breaks_clients,
            Reverse(group.len()),
            *remedy,
        )
    });
    for (remedy, group) in groups {
        let label = remedy.map_or("Nothing to change".into(), |remedy| remedy.label());
        document.heading(format!("{label} ({})", plural(group.len(), "endpoint")));
        if let Some(remedy) = remedy {
            document.paragraph(remedy.advice());
        }
        document.table(table(&group, is_page));
        if is_page {
            document.table(evidence(&group));
        }
    }
    if endpoints.iter().any(|e| e.facts.chain_bytes.is_some()) {
        document.end_sections().note(
            "Chain is the size of the certificates in bytes. +RTT is the number of extra round trips \
             that is predicted for the chain with ML-DSA-44, and with ML-DSA-65.",
        );
    }
}

fn table(group: &[&Endpoint], is_page: bool) -> Table {
    let or_unknown = |text: Option<String>| text.unwrap_or_else(|| UNKNOWN.to_owned());
    // In one column, a long name and its address wrap between the two, and not inside the name.
    let mut columns = Table::of(group)
        .text("Endpoint", |e| e.facts.name())
        .text("Result", |e| &e.words.result);
    if is_page && group.iter().any(|e| e.facts.version.is_some()) {
        let version = |e: &Endpoint| Some(version_name(e.facts.version?).into_owned());
        columns = columns
            .text("Version", |e| or_unknown(version(e)))
            .text("Post-quantum groups", |e| {
                or_unknown(e.words.group_names.clone())
            });
    }
    if group.iter().any(|e| e.facts.chain_bytes.is_some()) {
        let round_trips = |e: &Endpoint| {
            let small = e.facts.predicted_mldsa44_extra_round_trips?;
            Some(format!(
                "{small}, {}",
                e.facts.predicted_mldsa65_extra_round_trips?
            ))
        };
        columns = columns
            .number("Chain", |e| or_unknown(e.facts.chain_bytes.map(whole)))
            .number("+RTT", |e| or_unknown(round_trips(e)));
    }
    columns.table
}

fn evidence(group: &[&Endpoint]) -> Table {
    let sentences = |e: &Endpoint| {
        let explanation = [&e.facts.explanation].into_iter();
        explanation.chain(&e.words.extra_round_trips).join(" ")
    };
    let mut table = Table::of(group)
        .text("Endpoint", |e| e.facts.name())
        .text("Evidence", |e| sentences(e))
        .table;
    table.folded_as = Some("The evidence for each endpoint");
    table
}
