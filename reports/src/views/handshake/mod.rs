//! All that is known of one handshake: `analyze --handshake N`.

use tlsprof_dissect::{Handshake, Provenance, Reasoning, Side, what_happened};
mod charts;
mod comments;
pub(crate) mod describe;

pub(crate) use charts::charts;
pub use comments::comments;
pub use describe::one_line;
use itertools::Itertools;
use tlsprof_dissect::algorithms::message_name;

use super::common::{phrases, tables};
use crate::render::document::{Document, Table};
use crate::render::palette::short_name;
use crate::render::text::{elide, plural, time, when, whole};
use crate::render::waterfall::{KEY, lines};
use crate::stats::{Makeup, MeanBytes, server_name};

const MOST_LINES: usize = 1_000;

/// Handshake `number` with its waterfall, causes, findings, messages and bytes, and with the steps
/// of its `reasoning` if there are any.
pub fn document(
    number: u64,
    handshake: &Handshake,
    reasoning: &[Reasoning],
    provenance: &Provenance,
) -> Document {
    let which = format!("Handshake {number}");
    let name = elide(&server_name(handshake), 80);
    let mut document = Document::new(format!("{which}, with {name}"));
    let makeup = Makeup::of(handshake);
    if let Some(makeup) = &makeup {
        let (latency, causes) = (time(makeup.latency_us), phrases::main_causes(makeup));
        document.answer(format!("{which} took {latency}: {causes}."));
    } else {
        let why = describe::why_not(handshake);
        document.trouble(format!("{which} did not complete{why}."));
        if let Some(diagnosis) = handshake.findings.iter().find(|f| f.cost_us.is_none()) {
            document.trouble(phrases::message_with_remedy(diagnosis));
        }
    }
    document.facts(describe::facts(handshake));
    document.heading("Waterfall").table(waterfall(handshake));
    document.note(KEY);
    document.charts(charts("handshake", &which, handshake));
    if let Some(makeup) = &makeup {
        document.heading("Where the time went");
        document.table(tables::causes(makeup, "Time", &[]));
        if makeup.has_spans() {
            document.heading("Inside the hosts");
            document.table(tables::hosts(makeup));
        }
    }
    add_reasoning(&mut document, reasoning);
    add_findings(&mut document, handshake);
    add_sizes(&mut document, handshake);
    let filter = describe::wireshark_filter(handshake, provenance);
    document.heading("Wireshark filter").paragraph(filter);
    document
}

fn waterfall(handshake: &Handshake) -> Table {
    Table::of(&lines(handshake, MOST_LINES))
        .number("Start", |line| time(line.start_us))
        .text("Flight, or cause of the wait", |line| {
            format!("{}{}", when(line.kind.is_wait(), "  "), line.what)
        })
        .number("Size/time", |line| &line.amount)
        .number("Frames", |line| &line.frames)
        .each(|row, line| row.bar = Some(line.bar(handshake)))
        .table
}

fn add_reasoning(document: &mut Document, reasoning: &[Reasoning]) {
    if !reasoning.is_empty() {
        document.heading("Reasoning");
    }
    for step in reasoning {
        let (start, cost) = (time(step.start_us), time(step.end_us - step.start_us));
        let plural = when(step.frames.len() > 1, "s");
        let frames = format!(", frame{plural} {}", step.frames.iter().join(", "));
        let frames = when(!step.frames.is_empty(), frames);
        let head = format!("At {start}: {cost} of {}{frames}", short_name(step.cause));
        document.item(head, &[step.rule]);
    }
}

fn add_findings(document: &mut Document, handshake: &Handshake) {
    if !handshake.findings.is_empty() {
        document.heading("Findings");
    }
    for finding in &handshake.findings {
        let [head, message, remedy] = describe::finding(finding, handshake);
        if phrases::is_an_aside(finding.code, handshake.findings.iter().map(|f| f.code)) {
            document.item(format!("{head}: {}", what_happened(finding)), &[]);
        } else {
            document.item(head, &[&message, &remedy]);
        }
    }
}

fn add_sizes(document: &mut Document, handshake: &Handshake) {
    let mut facts = Vec::new();
    for side in Side::BOTH {
        let sent = handshake.messages.iter().filter(|m| m.from == side);
        let mut sizes = sent.map(|m| format!("{} {} B", message_name(m.kind), whole(m.bytes)));
        facts.push((format!("From the {side}"), sizes.join(", ")));
    }
    facts.retain(|(_, messages)| !messages.is_empty());
    for (side, chain) in [
        (Side::Server, &handshake.server_certificates),
        (Side::Client, &handshake.client_certificates),
    ] {
        let Some(chain) = chain else { continue };
        let bytes = whole(chain.iter().map(|c| u64::from(c.der_bytes)).sum::<u64>());
        let size = format!("{bytes} B in {}", plural(chain.len(), "certificate"));
        facts.push((format!("The {side}'s chain"), size));
    }
    if let Some(estimate) = &handshake.chain_estimate {
        facts.push(("The server's chain".into(), phrases::estimate(estimate)));
    }
    let bytes = MeanBytes::from_fn(|purpose| handshake.bytes[purpose] as f64);
    document.heading("Messages and bytes").facts(facts);
    document.table(tables::bytes(&bytes));
}
