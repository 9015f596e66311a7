//! All that is known of one handshake: `analyze --handshake N`.

use tlsprof_dissect::{Cause, Handshake, Key, Provenance, Side, algorithms};

use super::{KEY, Kind, describe, facts, is_an_aside, lines, wireshark_filter};
use crate::analysis::{answer, tables};
use crate::chart::{Bars, Ladder, MOST_FLIGHTS, Quantity};
use crate::stats::{Makeup, MeanBytes, server_name};
use crate::text::{elide, plural, time, whole};
use crate::{Chart, Document, Table};

const MOST_TEXT_LINES: usize = 1_000;
const MOST_CHART_LINES: usize = 50;

/// Handshake `number` with its waterfall, causes, findings, messages and bytes.
pub fn document(number: u64, handshake: &Handshake, provenance: &Provenance) -> Document {
    let name = elide(&server_name(handshake), 80);
    let mut document = Document::new(format!("Handshake {number}, with {name}"));
    let makeup = Makeup::of(handshake);
    match &makeup {
        Some(makeup) => {
            document.answer(format!(
                "Handshake {number} took {}: {}.",
                time(makeup.latency_us),
                answer::main_causes(makeup)
            ));
        }
        None => add_diagnosis(&mut document, number, handshake),
    }
    document.facts(facts(handshake));
    document
        .heading("Waterfall")
        .table(waterfall_table(handshake));
    document.note(KEY);
    document.charts(charts(
        "handshake",
        &format!("Handshake {number}"),
        handshake,
    ));
    if let Some(makeup) = &makeup {
        document
            .heading("Where the time went")
            .table(tables::causes(makeup, "Time", &[]));
        if makeup.has_spans() {
            document
                .heading("Inside the hosts")
                .table(tables::hosts(makeup));
        }
    }
    if !handshake.findings.is_empty() {
        document.heading("Findings");
    }
    for finding in &handshake.findings {
        let [head, message, remedy] = describe(finding, handshake);
        match is_an_aside(
            finding.code,
            handshake.findings.iter().map(|other| other.code),
        ) {
            true => document.item(
                format!("{head}: {}", tlsprof_dissect::what_happened(finding)),
                &[],
            ),
            false => document.item(head, &[&message, &remedy]),
        };
    }
    add_sizes(&mut document, handshake);
    document.heading("Wireshark filter");
    document.paragraph(wireshark_filter(handshake, provenance.captures.len() == 1));
    document
}

/// Where its time went, or why it did not complete, in a sentence.
pub(crate) fn explanation(handshake: &Handshake) -> String {
    match Makeup::of(handshake) {
        Some(makeup) => answer::main_causes(&makeup) + ".",
        None => format!("It did not complete{}.", why_not(handshake)),
    }
}

fn add_diagnosis(document: &mut Document, number: u64, handshake: &Handshake) {
    document.trouble(format!(
        "Handshake {number} did not complete{}.",
        why_not(handshake)
    ));
    let mut findings = handshake.findings.iter();
    if let Some(finding) = findings.find(|finding| finding.cost_us.is_none()) {
        document.trouble(format!(
            "{} Remedy: {}",
            tlsprof_dissect::what_happened(finding),
            finding.remedy
        ));
    }
}

pub(super) fn why_not(handshake: &Handshake) -> String {
    let failure = handshake.failure.as_ref();
    failure.map_or_else(String::new, |failure| format!(": {}", failure.reason))
}

fn waterfall_table(handshake: &Handshake) -> Table {
    let mut table = Table::new([
        "Start",
        "Flight, or cause of the wait",
        "Size/time",
        "Frames",
    ])
    .text_columns([1]);
    for line in lines(handshake, MOST_TEXT_LINES) {
        let mut cells = line.cells();
        if line.kind.is_wait() {
            cells[1].insert_str(0, "  ");
        }
        table.row(cells).bar(line.bar);
    }
    table
}

fn add_sizes(document: &mut Document, handshake: &Handshake) {
    let messages = Side::BOTH.into_iter().filter_map(|side| {
        let sent = handshake
            .messages
            .iter()
            .filter(|message| message.from == side);
        let sent: Vec<_> = sent
            .map(|m| {
                format!(
                    "{} {} B",
                    algorithms::message_name(m.kind),
                    whole(m.bytes.into())
                )
            })
            .collect();
        (!sent.is_empty()).then(|| (format!("From the {side}"), sent.join(", ")))
    });
    let chains = [
        (Side::Server, &handshake.server_certificates),
        (Side::Client, &handshake.client_certificates),
    ];
    let chains = chains.into_iter().filter_map(|(side, chain)| {
        let chain = chain.as_deref()?;
        let bytes: f64 = chain
            .iter()
            .map(|certificate| f64::from(certificate.der_bytes))
            .sum();
        Some((
            format!("The {side}'s chain"),
            format!(
                "{} B in {}",
                whole(bytes),
                plural(chain.len() as u64, "certificate")
            ),
        ))
    });
    let estimate = handshake
        .chain_estimate
        .map(|e| ("The server's chain".into(), tables::estimate(&e)));
    document
        .heading("Messages and bytes")
        .facts(messages.chain(chains).chain(estimate));
    document.table(tables::bytes(&MeanBytes::from_fn(|purpose| {
        handshake.bytes[purpose] as f64
    })));
}

/// The waterfall and the ladder. `name` starts their files' names, and `which` their titles.
pub(crate) fn charts(name: &str, which: &str, handshake: &Handshake) -> Vec<Chart> {
    if handshake.flights.is_empty() {
        return Vec::new();
    }
    let kinds: Vec<_> = [Kind::Flight, Kind::Dropped, Kind::Hang]
        .into_iter()
        .chain(Cause::ALL.iter().copied().map(Kind::Wait))
        .collect();
    let series = kinds.iter().map(|kind| kind.style());
    let mut bars = Bars::new(Quantity::new("Time since the first packet", "ms"), series);
    let shown = lines(handshake, MOST_CHART_LINES);
    for line in &shown {
        let note = match (line.frames.as_str(), line.amount.as_str()) {
            ("", amount) => amount.to_owned(),
            (frames, "") => format!("frame {frames}"),
            (frames, amount) => format!(
                "{amount}, frame{} {frames}",
                if frames.contains('–') { "s" } else { "" }
            ),
        };
        // A lone packet takes no time, and still needs its mark.
        let length_ms = ((line.end_us - line.start_us) / 1e3).max(1e-9);
        bars.single(
            &line.what,
            kinds
                .iter()
                .position(|&kind| kind == line.kind)
                .unwrap_or(0),
            length_ms,
            &note,
        )
        .start = line.start_us / 1e3;
    }
    let about = match handshake.latency_us {
        Some(us) => format!("{} with {}.", time(us), elide(&server_name(handshake), 80)),
        None => format!(
            "Not completed, with {}{}.",
            elide(&server_name(handshake), 80),
            why_not(handshake)
        ),
    };
    let cut = |is_cut: bool, text| if is_cut { text } else { "" };
    let waterfall = format!(
        "{about}{} {KEY}{}",
        cut(
            handshake.latency_us.is_some(),
            " The coloured bars are the critical path."
        ),
        cut(
            shown.len() == MOST_CHART_LINES,
            " The shortest waits, and flights in the middle, may be left out."
        ),
    );
    let ladder = Ladder::new(handshake);
    let about_ladder = format!(
        "{about} Times at the far end are inferred.{}{}{}{}",
        cut(
            ladder.is_broken(),
            " The axis is broken where nothing happens for long."
        ),
        cut(
            !handshake.dropped_frames.is_empty(),
            " A cross is a packet that was dropped."
        ),
        cut(
            handshake.flights.iter().any(|flight| flight.retransmitted),
            " Coloured arrows were sent again."
        ),
        cut(
            handshake.flights.len() > MOST_FLIGHTS,
            " Only the first flights are drawn."
        ),
    );
    vec![
        Chart::new(
            &format!("{name}-waterfall"),
            &format!("{which}: what each wait was for"),
            &waterfall,
            bars,
        ),
        Chart::new(
            &format!("{name}-ladder"),
            &format!("{which}: flights between client and server"),
            &about_ladder,
            ladder,
        ),
    ]
}
