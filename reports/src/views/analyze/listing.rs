//! The rows of the page's table of handshakes. All wording is done here, and the script only places text.

use itertools::{Itertools, chain};
use serde::Serialize;
use tlsprof_dissect::algorithms::{group_name, signature_scheme_name};
use tlsprof_dissect::{Handshake, Key, Provenance};

use super::incident::{Incident, places_of, reason_key};
use crate::render::document::{Document, Listing};
use crate::render::palette::{css, short_name};
use crate::render::text::{elide, printable, time, whole};
use crate::render::waterfall::{self, Line};
use crate::stats::{
    Example, Makeup, Scale, Statistics, Summary, failure_reason, is_post_quantum, ratio,
    server_name,
};
use crate::views::common::phrases::main_causes;
use crate::views::handshake::describe;

const MOST_LINES: usize = 120;
const MOST_FINDINGS: usize = 20;

#[derive(Serialize)]
struct Row {
    number: u64,
    /// Text for each column after the number, and what it sorts by if not by that text.
    cells: [(String, Option<f64>); 9],
    /// What the links of "Where and when" choose by.
    places: Vec<String>,
    bin: i64,
    reason: Option<String>,
    /// Each cause's share of the latency, in percent.
    shares: Vec<f32>,
    /// What the filter looks at beside the cells. A row shows those that match.
    keywords: Vec<String>,
    explanation: String,
    facts: Vec<(&'static str, String)>,
    filter: String,
    lines: Vec<([String; 4], f32, f32, String)>,
    findings: Vec<[String; 3]>,
}

pub(super) fn section(
    document: &mut Document,
    statistics: &Statistics,
    summary: &Summary,
    incident: Option<&Incident>,
) {
    let row = |example: &Example| {
        (
            example.number,
            Row::new(example, &statistics.places.scale, &summary.provenance),
        )
    };
    let listing = Listing::new(
        statistics
            .listed(incident.map(Incident::examples).unwrap_or_default())
            .map(row),
    );
    let scope = match [summary.handshakes, listing.len()].map(whole) {
        [all, held] if all == held => "The table holds every handshake.".into(),
        [all, held] => format!(
            "The statistics cover all {all} handshakes. The table holds {held} of them: \
             the slowest, those that this page names, and a random sample of the others."
        ),
    };
    let hint = " Choose one to see its waterfall, its frames and a Wireshark filter.";
    document.heading("Handshakes").paragraph(scope + hint);
    document.listing(listing);
}

impl Row {
    fn new(example: &Example, scale: &Scale, provenance: &Provenance) -> Self {
        let handshake = &example.handshake;
        let rounded = |share: f64| (share * 1e4).round() as f32 / 100.0;
        let line = |line: &Line| {
            let (cells, bar) = (line.cells().map(clean), line.bar(handshake));
            let (start, width) = (rounded(bar.start), rounded(bar.end - bar.start));
            (cells, start, width, css(bar.colour))
        };
        let causes = handshake.causes_us.iter();
        let shares = causes.flat_map(|all| all.iter().map(|(_, us)| ratio(us, all.total())));
        let facts = describe::facts(handshake).into_iter();
        let lines = waterfall::lines(handshake, MOST_LINES);
        let findings = handshake.findings.iter().take(MOST_FINDINGS);
        let findings = findings.map(|finding| describe::finding(finding, handshake).map(clean));
        let explanation = match Makeup::of(handshake) {
            Some(makeup) => main_causes(&makeup),
            None => "The handshake did not complete".to_owned() + &describe::why_not(handshake),
        };
        Self {
            number: example.number,
            cells: cells(example),
            places: places_of(handshake),
            bin: scale.bin_of(handshake.start_time),
            reason: failure_reason(handshake).map(reason_key),
            shares: shares.map(rounded).collect(),
            keywords: keywords(handshake),
            explanation: clean(explanation + "."),
            facts: facts.map(|(label, value)| (label, clean(value))).collect(),
            filter: describe::wireshark_filter(handshake, provenance),
            lines: lines.iter().map(line).collect(),
            findings: findings.collect(),
        }
    }
}

fn cells(example: &Example) -> [(String, Option<f64>); 9] {
    let handshake = &example.handshake;
    let text = |text: &str| (clean(text), None);
    let estimate = handshake.chain_estimate.map(|e| e.estimated_bytes);
    let chain = match (example.chain_bytes, estimate) {
        (Some(bytes), _) => (whole(bytes), Some(bytes as f64)),
        (_, Some(bytes)) => (format!("≈ {}", whole(bytes)), Some(bytes.into())),
        _ => text("–"),
    };
    [
        text(&server_name(handshake)),
        text(&handshake.client.ip().to_string()),
        text(handshake.outcome.name()),
        (time(handshake.latency_us), handshake.latency_us),
        text(Makeup::of(handshake).map_or("", |makeup| short_name(makeup.largest_cause()))),
        (time(handshake.rtt_us), handshake.rtt_us),
        chain,
        text(handshake.post_quantum.map_or("unknown", Key::name)),
        text(&handshake.findings.iter().map(|f| f.code).dedup().join(", ")),
    ]
}

fn keywords(h: &Handshake) -> Vec<String> {
    let ends = [h.client, h.server].map(|end| end.to_string());
    let others = [
        Some(h.transport.name()),
        h.failure.as_ref().map(|failure| failure.reason.as_str()),
        (h.resumed == Some(true)).then_some("resumed"),
        h.early_data.then_some("0-RTT"),
    ];
    let known = chain(describe::algorithm_names(h), others).flatten();
    chain!(ends, known.map(clean), offers(h)).collect()
}

/// The post-quantum groups and the ML-DSA schemes that the client offered, whatever came of them.
fn offers(handshake: &Handshake) -> Option<String> {
    const MOST_NAMED: usize = 8;
    let offered = handshake.offered.as_ref()?;
    let groups = offered.groups.iter().filter(|&&code| is_post_quantum(code));
    let groups = groups.map(|&code| group_name(code, None));
    let schemes = offered
        .signature_schemes
        .iter()
        .map(|&code| signature_scheme_name(code));
    let schemes = schemes.filter(|name| name.contains("mldsa"));
    let names = chain(groups.take(MOST_NAMED), schemes.take(MOST_NAMED)).join(", ");
    (!names.is_empty()).then(|| format!("offered {names}"))
}

fn clean(text: impl AsRef<str>) -> String {
    elide(&printable(text.as_ref()), 600)
}
