//! The page's table of handshakes: its data, and the script that sorts, filters and opens it.
//!
//! All wording and formatting is done here. The script only places text.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use serde::Serialize;
use tlsprof_dissect::{Cause, Handshake, Key};

use crate::chart::palette::{Styled, css};
use crate::stats::{Example, ratio, server_name};
use crate::text::{elide, printable, time, whole};
use crate::waterfall::{self, Line};

const MARKUP: &str = include_str!("listing.html");
const SCRIPT: &str = include_str!("listing.js");
/// With the charts and the rest, a page stays well under 10 MB.
const BUDGET_BYTES: usize = 5_000_000;
const MOST_LINES: usize = 120;
const MOST_FINDINGS: usize = 20;

#[derive(Debug)]
pub(crate) struct Listing {
    /// Each handshake's number, and its JSON.
    rows: BTreeMap<u64, String>,
}

#[derive(Serialize)]
struct Row {
    number: u64,
    /// Text for each column after the number, and what it sorts by if not by that text.
    cells: [(String, Option<f64>); 8],
    /// Each cause's share of the latency, in percent.
    shares: Vec<f32>,
    /// What the filter looks at beside the cells. A row shows those that match.
    keywords: Vec<String>,
    explanation: String,
    facts: Vec<(&'static str, String)>,
    filter: String,
    lines: Vec<(Vec<String>, f32, f32, String)>,
    findings: Vec<[String; 3]>,
}

impl Listing {
    /// Takes handshakes until the budget is spent. `one_file` says that frame numbers are
    /// Wireshark's.
    pub(crate) fn new<'a>(examples: impl Iterator<Item = &'a Example>, one_file: bool) -> Self {
        let (mut rows, mut spent) = (BTreeMap::new(), 0);
        for example in examples {
            let Ok(row) = serde_json::to_string(&Row::new(example, one_file)) else {
                continue;
            };
            // No `<` may stand in a script element, or a name could close it.
            let row = row.replace('<', "\\u003c");
            spent += row.len();
            if spent > BUDGET_BYTES {
                break;
            }
            rows.insert(example.number, row);
        }
        Self { rows }
    }

    pub(super) fn holds(&self, number: u64) -> bool {
        self.rows.contains_key(&number)
    }

    pub(crate) fn len(&self) -> u64 {
        self.rows.len() as u64
    }

    pub(super) fn write(&self, out: &mut String) -> fmt::Result {
        let causes: Vec<_> = Cause::ALL
            .iter()
            .map(|cause| (cause.label(), css(cause.colour())))
            .collect();
        let causes = serde_json::to_string(&causes).map_err(|_| fmt::Error)?;
        let markup = MARKUP.replace("{key}", waterfall::KEY);
        writeln!(
            out,
            "{markup}<script type=\"application/json\" id=\"listing-data\">\
             {{\"causes\":{causes},\"rows\":[\n{}]}}</script>\n<script>\n{SCRIPT}</script>",
            Vec::from_iter(self.rows.values().map(String::as_str)).join(",\n"),
        )
    }
}

impl Row {
    fn new(example: &Example, one_file: bool) -> Self {
        let handshake = &example.handshake;
        let rounded = |share: f64| (share * 1e4).round() as f32 / 100.0;
        let line = |line: Line| {
            let cells = line.cells().iter().map(|cell| clean(cell)).collect();
            (
                cells,
                rounded(line.bar.start),
                rounded(line.bar.end - line.bar.start),
                css(line.bar.colour),
            )
        };
        let shares = handshake.causes_us.iter().flat_map(|causes| {
            causes
                .iter()
                .map(|(_, us)| rounded(ratio(us, causes.total())))
        });
        let findings = handshake.findings.iter().take(MOST_FINDINGS);
        Self {
            number: example.number,
            cells: cells(example),
            shares: shares.collect(),
            keywords: keywords(handshake),
            explanation: clean(&waterfall::explanation(handshake)),
            facts: waterfall::facts(handshake)
                .into_iter()
                .map(|(label, value)| (label, clean(&value)))
                .collect(),
            filter: waterfall::wireshark_filter(handshake, one_file),
            lines: waterfall::lines(handshake, MOST_LINES)
                .into_iter()
                .map(line)
                .collect(),
            findings: findings
                .map(|finding| waterfall::describe(finding, handshake).map(|text| clean(&text)))
                .collect(),
        }
    }
}

fn cells(example: &Example) -> [(String, Option<f64>); 8] {
    let handshake: &Handshake = &example.handshake;
    let text = |text: &str| (clean(text), None);
    let chain = match (example.chain_bytes, handshake.chain_estimate) {
        (Some(bytes), _) => (whole(bytes as f64), Some(bytes as f64)),
        (_, Some(estimate)) => (
            format!("≈ {}", whole(estimate.estimated_bytes.into())),
            Some(estimate.estimated_bytes.into()),
        ),
        _ => text("–"),
    };
    let mut codes: Vec<_> = handshake
        .findings
        .iter()
        .map(|finding| finding.code.name())
        .collect();
    codes.dedup();
    [
        text(&server_name(handshake)),
        text(handshake.outcome.name()),
        (time(handshake.latency_us), handshake.latency_us),
        text(waterfall::largest_cause(handshake).map_or("", |(cause, _)| cause.name())),
        (time(handshake.rtt_us), handshake.rtt_us),
        chain,
        text(handshake.post_quantum.map_or("unknown", Key::name)),
        text(&codes.join(", ")),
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
    let known = waterfall::algorithm_names(h)
        .into_iter()
        .chain(others)
        .flatten();
    ends.into_iter().chain(known.map(clean)).collect()
}

fn clean(text: &str) -> String {
    elide(&printable(text), 600)
}
