//! The section on bytes, chains and records, and its charts.

use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, Key, Side};

use super::few;
use crate::render::chart::{Bars, Chart, FlightBar, Quantity};
use crate::render::document::Document;
use crate::render::palette::{Family, Styled};
use crate::render::text::{joined, known, percent, plural, when, whole};
use crate::stats::{
    ChainTotal, MeanBytes, RECORD_CLASSES, SMALLEST_RECORD_CLASS, Statistics, Summary, ratio,
};
use crate::views::common::phrases::estimate;
use crate::views::common::tables::ranked_purposes;

pub(super) fn section(document: &mut Document, summary: &Summary) {
    let (server, client) = (
        summary.retransmissions.server,
        summary.retransmissions.client,
    );
    let retransmitted = format!(
        "{} by the server, {} by the client",
        plural(server, "packet"),
        whole(client)
    );
    let facts = known([
        ("On the wire", summary.bytes.as_ref().map(on_the_wire)),
        ("Server's chain", chains(summary)),
        (
            "Retransmitted",
            when(server + client > 0, Some(retransmitted)),
        ),
    ]);
    if !facts.is_empty() {
        document.heading("Bytes").facts(facts);
    }
}

fn on_the_wire(all: &MeanBytes) -> String {
    let mut parts = Family::ALL.into_iter().filter_map(|family| {
        let members = all.iter().filter(|&(p, _)| Family::of(p) == family);
        let bytes: f64 = members.map(|(_, bytes)| bytes).sum();
        let share = percent(ratio(bytes, all.total()));
        (bytes >= 0.5).then(|| format!("{} {share}", family.label()))
    });
    let total = whole(all.total());
    format!("{total} B per handshake: {}", parts.join("; "))
}

fn chains(summary: &Summary) -> Option<String> {
    if let [only] = &summary.chains[..] {
        let seen = few(only.handshakes, summary.handshakes);
        let seen = seen.map(|few| format!("; seen in {few} handshakes"));
        return Some(one_chain(only) + &seen.unwrap_or_default());
    }
    let between = |ends: [f64; 2]| ends.into_iter().dedup().map(whole).join(" to ") + " B";
    let read = summary.chain_bytes.map(|sizes| {
        let count = plural(sizes.count, "handshake");
        format!("{} in {count}", between([sizes.min, sizes.max]))
    });
    let encrypted = summary.chains.iter().filter(|c| c.chain_estimate.is_some());
    let count: u64 = encrypted.clone().map(|total| total.handshakes).sum();
    let sizes = encrypted.filter_map(|total| Some(total.chain_estimate?.estimated_bytes));
    let estimated = sizes.minmax().into_option().map(|(least, most)| {
        let (count, range) = (
            plural(count, "handshake"),
            between([least.into(), most.into()]),
        );
        format!("encrypted in {count}, and there estimated at {range}")
    });
    joined([read, estimated], "; ").or((summary.complete > 0).then(|| "none was seen".into()))
}

fn one_chain(total: &ChainTotal) -> String {
    let count = plural(total.certificates.unwrap_or(0), "certificate");
    let mut text = match (total.chain_bytes, &total.chain_estimate) {
        (Some(size), _) => format!("{} B in {count}", whole(size)),
        (_, Some(size)) => estimate(size),
        _ => "unknown".into(),
    };
    if let Some((keys, signatures)) = total.public_key_bytes.zip(total.signature_bytes) {
        text += &format!(
            " (keys {} B, signatures {} B)",
            whole(keys),
            whole(signatures)
        );
    }
    text.extend((total.flight_bytes).map(|bytes| format!(", in a flight of {} B", whole(bytes))));
    text
}

pub(super) fn charts(statistics: &Statistics, summary: &Summary) -> impl Iterator<Item = Chart> {
    let flights = summary.chains.iter().filter_map(|total| {
        let keys = total.public_key_bytes.unwrap_or(0);
        let signatures = total.signature_bytes.unwrap_or(0);
        Some(FlightBar {
            label: total.name.clone(),
            details: vec![
                total.server.to_string(),
                total.transport.name().to_uppercase(),
            ],
            chain: total.chain_bytes.map(|chain| [keys, signatures, chain]),
            flight_bytes: total.flight_bytes?.into(),
            limit_bytes: total.estimated_limit_bytes,
        })
    });
    let assumptions = "The limit is what the server sent before it stalled, or else 10 full \
        segments. For QUIC the limit is at most three times what the client had sent.";
    let flights = FlightBar::chart(&flights.collect_vec(), assumptions);
    let purposes = summary.bytes.as_ref().map(by_purpose);
    chain!(purposes, flights, records(statistics))
}

fn by_purpose(all: &MeanBytes) -> Chart {
    let quantity = Quantity::new("Mean size in a handshake", "bytes");
    let mut bars = Bars::of(quantity, &Family::ALL);
    for (purpose, bytes) in ranked_purposes(all) {
        let note = format!("{} B, {}", whole(bytes), percent(ratio(bytes, all.total())));
        let values = Family::ALL.map(|family| when(family == Family::of(purpose), bytes));
        bars.row(purpose.label(), values, &note);
    }
    let subtitle =
        whole(all.total()) + " B on the wire in a complete handshake, in both directions together.";
    Chart::new("bytes-by-purpose", "Bytes by purpose", &subtitle, bars)
}

fn records(statistics: &Statistics) -> Option<Chart> {
    let records = &statistics.sizes.records;
    let counts = |class: usize| Side::BOTH.map(|side| records[side][class] as f64);
    let largest = (0..RECORD_CLASSES).rfind(|&class| counts(class) != [0.0; 2])?;
    let series = [
        ("from the client", Cause::Client.colour()),
        ("from the server", Cause::Server.colour()),
    ];
    let mut bars = Bars::new(Quantity::new("Number of records", ""), series);
    for class in 0..=largest {
        let limit = SMALLEST_RECORD_CLASS << class;
        let label = match class {
            0 => format!("under {limit} B"),
            _ if class == RECORD_CLASSES - 1 => format!("{} B and over", whole(limit / 2)),
            _ => format!("{}–{} B", whole(limit / 2), whole(limit - 1)),
        };
        let counts = counts(class);
        bars.row(&label, counts, &whole(counts[0] + counts[1]));
    }
    let about = "Every record up to each side's Finished, with its header.";
    Some(Chart::new("record-sizes", "TLS record sizes", about, bars))
}
