//! The sections on time that the terminal summary and the page share.

use itertools::{Itertools, chain};
use tlsprof_dissect::{Key, Transport, Vantage};

use super::{MOST_ROWS, SEVERAL, few};
use crate::render::document::{Document, Table};
use crate::render::palette::Styled;
use crate::render::text::{capitalized, elide, joined, known, list, out_of, time, when, whole};
use crate::stats::{Count, Group, Summary, ratio};
use crate::views::common::phrases::place;
use crate::views::common::tables;
use crate::views::handshake::describe::largest_cause;

pub(super) fn latency(document: &mut Document, summary: &Summary) {
    let phases = &summary.phases_us;
    let rows = known([
        ("Handshake", summary.latency_us),
        ("  TCP set-up", phases.tcp),
        ("    preamble before TLS", phases.preamble),
        ("  TLS", phases.tls),
        ("From the intended start", summary.intended_latency_us),
        ("To the response's first byte", phases.first_byte),
        ("To the response's last byte", phases.last_byte),
        ("Round trip (RTT)", summary.rtt_us),
    ]);
    let mut table = match summary.complete {
        1 => Table::new(["", "Time"]),
        _ => Table::new(["", "p50", "p95", "p99", "Max", "Mean"]),
    };
    for &(name, d) in &rows {
        let times = [d.p50, d.p95, d.p99, d.max, d.mean].map(time);
        table.row(chain([name.to_owned()], times));
    }
    table.rows[0].is_total = true;
    document.heading("Latency").table(table);
    let partial = rows.iter().map(|(name, d)| {
        Some(format!(
            "{} ({})",
            name.trim(),
            few(d.count, summary.complete)?
        ))
    });
    if let Some(partial) = joined(partial, "; ") {
        document.note(format!("Known for only some handshakes: {partial}."));
    }
}

/// The versions, algorithms and place of capture, in one line.
pub(super) fn in_brief(document: &mut Document, summary: &Summary) {
    let seen = &summary.seen;
    let named = |counts: &[Count], noun: &str| {
        let mut names = match counts.len() {
            0 => return None,
            1 | 2 => list(counts.iter().map(|count| &count.name)),
            several => format!("{several} {noun}"),
        };
        let known = counts.iter().map(|count| count.handshakes).sum();
        names.extend(few(known, summary.handshakes).map(|few| format!(" (seen in {few})")));
        Some(names)
    };
    let transports = match seen.transports.as_slice() {
        [] => None,
        [only] if only.name == "tcp" => None,
        all => {
            let used = Transport::ALL.iter().map(|transport| transport.name());
            let used = used.filter(|name| all.iter().any(|count| count.name == *name));
            Some(format!("over {}", list(used.map(str::to_uppercase))))
        }
    };
    let parts = [
        named(&seen.versions, "TLS versions"),
        transports,
        named(&seen.groups, "key exchanges"),
        named(&seen.signatures, "signature schemes"),
        commonest_place(summary).map(|place| format!("captured {place}")),
    ];
    if let Some(brief) = joined(parts, ", ") {
        document.note(brief + ".");
    }
}

pub(super) fn commonest_place(summary: &Summary) -> Option<String> {
    let vantages = &summary.seen.vantages;
    let commonest = place(Vantage::named(&vantages.first()?.name)?);
    Some(when(vantages.len() > 1, "mostly ").to_owned() + commonest)
}

pub(super) fn causes(document: &mut Document, summary: &Summary) {
    let Some(mean) = &summary.mean else { return };
    let header = if summary.complete > 1 { "Mean" } else { "Time" };
    let bands = [
        ("Typical", summary.typical),
        ("Slowest 5%", summary.slowest),
    ];
    let bands = when(summary.complete >= SEVERAL, known(bands));
    document.heading("Where the time went");
    document.table(tables::causes(mean, header, &bands));
}

pub(super) fn hosts(document: &mut Document, summary: &Summary) {
    let Some(mean) = summary.mean.as_ref().filter(|mean| mean.has_spans()) else {
        return;
    };
    document.heading("Inside the hosts");
    document.table(tables::hosts(mean));
    if let Some(oqs) = summary.oqs_us.filter(|oqs| oqs.total() > 0.0) {
        let [keypair, encaps, decaps, sign, verify] =
            [oqs.keypair, oqs.encaps, oqs.decaps, oqs.sign, oqs.verify].map(time);
        document.note(format!(
            "All {}, on the critical path or not, took {} per handshake: \
             keypair {keypair}, encaps {encaps}, decaps {decaps}, sign {sign}, verify {verify}.",
            summary.oqs_name(),
            time(oqs.total()),
        ));
    }
    if let Some(sampling_us) = mean.sampling_us() {
        tables::add_sampling(document, sampling_us);
    }
    if let Some(origin) = &summary.oqs_origin {
        tables::add_host_caveats(document, origin);
    }
}

pub(super) fn operations(summary: &Summary) -> Table {
    let mut table = Table::of(summary.operations.iter().take(MOST_ROWS))
        .text("Operation", |operation| elide(&operation.name, 80))
        .text("Side", |operation| operation.side)
        .text("Counted as", |operation| operation.kind.label())
        .number("Calls", |operation| whole(operation.count))
        .number("Mean of a call", |o| time(ratio(o.total_us, o.count)))
        .table;
    table.folded_as = Some("Each operation's calls and time");
    table
}

pub(super) fn groups(document: &mut Document, summary: &Summary, noun: &str, most: usize) {
    let median = |group: &Group| group.latency_us.map_or(-1.0, |d| d.p50);
    let slowest_first = (summary.groups.iter()).sorted_by(|a, b| median(b).total_cmp(&median(a)));
    let largest = |group: &Group| group.mean.as_ref().map(largest_cause).unwrap_or_default();
    let table = Table::of(slowest_first.take(most))
        .text(&capitalized(noun), |group| elide(&group.key, 120))
        .number("Complete", |group| out_of(group.complete, group.handshakes))
        .number("p50", |group| time(group.latency_us.map(|d| d.p50)))
        .number("p95", |group| time(group.latency_us.map(|d| d.p95)))
        .text("Largest cause", largest);
    document.heading(format!("By {noun}")).table(table);
    if summary.groups.len() > most {
        let count = whole(summary.groups.len());
        document.note(format!("These are the {most} slowest of {count} groups, by their median. --format json has them all."));
    }
}
