//! The tables of an analysis.

use tlsprof_dissect::{Cause, ChainEstimate, HostCause, Key, Operation, Purpose, Side};

use super::milestone;
use crate::Table;
use crate::render::palette::{Colour, Styled};
use crate::render::document::Bar;
use crate::stats::{Distribution, FailureTotal, Group, Makeup, MeanBytes, Summary, ratio};
use crate::render::text::{elide, percent, time, whole};

/// Less than this rounds to nothing in a table.
pub(crate) const LEAST_US: f64 = 0.05;

fn share_bar(share: f64, colour: Colour) -> Bar {
    Bar {
        start: 0.0,
        end: share,
        colour,
    }
}

/// The latency and its phases, as far as they were measured. A part's name is indented.
pub(super) fn latency_rows(
    summary: &Summary,
) -> impl Iterator<Item = (&'static str, Distribution)> {
    let phases = &summary.phases_us;
    let rows = [
        ("Handshake", summary.latency_us),
        ("  TCP set-up", phases.tcp),
        ("    preamble before TLS", phases.preamble),
        ("  TLS", phases.tls),
        ("From the intended start", summary.intended_latency_us),
        ("To the response's first byte", phases.first_byte),
        ("To the response's last byte", phases.last_byte),
        ("Round trip (RTT)", summary.rtt_us),
    ];
    rows.into_iter().filter_map(|(name, d)| Some((name, d?)))
}

pub(super) fn latencies(summary: &Summary) -> Table {
    let columns = if summary.complete == 1 {
        &["", "Time"][..]
    } else {
        &["", "p50", "p95", "p99", "Max", "Mean"]
    };
    let mut table = Table::new(columns);
    for (index, (name, d)) in latency_rows(summary).enumerate() {
        let cells = [name.to_owned()]
            .into_iter()
            .chain([d.p50, d.p95, d.p99, d.max, d.mean].map(time));
        if index == 0 {
            table.total(cells)
        } else {
            table.row(cells)
        };
    }
    table
}

/// Each cause's time and share, and its time in any `others`.
pub(crate) fn causes(makeup: &Makeup, header: &str, others: &[(&str, &Makeup)]) -> Table {
    let mut table = Table::new(
        ["Cause", header, "Share"]
            .into_iter()
            .chain(others.iter().map(|other| other.0)),
    );
    let mut causes = Cause::ALL.to_vec();
    causes.retain(|&cause| makeup.causes_us[cause] >= 1.0 || makeup.share(cause) >= 0.001);
    causes.sort_by(|&a, &b| makeup.share(b).total_cmp(&makeup.share(a)));
    for cause in causes {
        let cells = [
            cause.label().into(),
            time(makeup.causes_us[cause]),
            percent(makeup.share(cause)),
        ];
        table.row(
            cells
                .into_iter()
                .chain(others.iter().map(|(_, other)| time(other.causes_us[cause]))),
        );
        table.bar(share_bar(makeup.share(cause), cause.colour()));
    }
    let cells = ["total".into(), time(makeup.latency_us), String::new()];
    table.total(
        cells
            .into_iter()
            .chain(others.iter().map(|(_, other)| time(other.latency_us))),
    );
    table
}

pub(crate) fn hosts(makeup: &Makeup) -> Table {
    let mut table = Table::new(["On the critical path", "Client", "Server", "Of latency"]);
    let sides = Side::BOTH.map(|side| makeup.host_time(side));
    let mut causes = HostCause::ALL.to_vec();
    causes.retain(|&cause| {
        cause == HostCause::Oqs || sides.iter().flatten().any(|side| side[cause] >= LEAST_US)
    });
    causes.sort_by(|&a, &b| makeup.host_share(b).total_cmp(&makeup.host_share(a)));
    let whole_share: f64 = HostCause::ALL
        .iter()
        .map(|&cause| makeup.host_share(cause))
        .sum();
    for cause in causes {
        let [client, server] = sides.map(|side| time(side.map(|side| side[cause])));
        table.row([
            cause.label().into(),
            client,
            server,
            percent(makeup.host_share(cause)),
        ]);
        table.bar(share_bar(
            ratio(makeup.host_share(cause), whole_share),
            cause.colour(),
        ));
    }
    let [client, server] = sides.map(|side| time(side.map(|side| side.total())));
    table.total(["total".into(), client, server, percent(whole_share)]);
    table
}

pub(super) fn operations(operations: &[Operation]) -> Table {
    let mut table = Table::new(["Operation", "Side", "Counted as", "Calls", "Mean of a call"])
        .text_columns(0..3)
        .folded("Each operation's calls and time");
    for operation in operations.iter().take(40) {
        let mean = ratio(operation.total_us, operation.count.into());
        let (side, kind) = (operation.side.name(), operation.kind.label());
        table.row([
            &elide(&operation.name, 80),
            side,
            kind,
            &whole(operation.count.into()),
            &time(mean),
        ]);
    }
    table
}

/// The purposes that have any bytes, the largest first.
pub(super) fn ranked_purposes(bytes: &MeanBytes) -> Vec<Purpose> {
    let mut purposes = Purpose::ALL.to_vec();
    purposes.retain(|&purpose| bytes[purpose] >= 0.5);
    purposes.sort_by(|&a, &b| bytes[b].total_cmp(&bytes[a]));
    purposes
}

pub(crate) fn bytes(bytes: &MeanBytes) -> Table {
    let mut table = Table::new(["Purpose", "Bytes", "Share"]);
    for purpose in ranked_purposes(bytes) {
        let share = ratio(bytes[purpose], bytes.total());
        table
            .row([
                purpose.label().into(),
                whole(bytes[purpose]),
                percent(share),
            ])
            .bar(share_bar(share, purpose.colour()));
    }
    table.total(["on the wire".into(), whole(bytes.total())]);
    table
}

pub(crate) fn estimate(estimate: &ChainEstimate) -> String {
    let [likely, least, most] = [
        estimate.estimated_bytes,
        estimate.min_bytes,
        estimate.max_bytes,
    ]
    .map(|b| whole(b.into()));
    format!("encrypted; estimated at {likely} B (between {least} and {most})")
}

/// `20`, or `18 of 20`.
pub(crate) fn out_of(part: u64, all: u64) -> String {
    match part == all {
        true => whole(all as f64),
        false => format!("{} of {}", whole(part as f64), whole(all as f64)),
    }
}

pub(super) fn groups(noun: &str, groups: &[Group]) -> Table {
    let mut table =
        Table::new([noun, "Complete", "p50", "p95", "Largest cause"]).text_columns([0, 4]);
    for group in groups {
        let largest = group.mean.map(|mean| {
            format!(
                "{} {}",
                mean.largest_cause(),
                percent(mean.share(mean.largest_cause()))
            )
        });
        let [p50, p95] = [
            group.latency_us.map(|d| d.p50),
            group.latency_us.map(|d| d.p95),
        ]
        .map(time);
        table.row([
            elide(&group.key, 120),
            out_of(group.complete, group.handshakes),
            p50,
            p95,
            largest.unwrap_or_default(),
        ]);
    }
    table
}

pub(super) fn failures(failures: &[FailureTotal]) -> Table {
    let mut table =
        Table::new(["Count", "Outcome", "Reason", "Got as far as", "Example"]).text_columns(1..4);
    for failure in failures {
        let by = failure
            .by
            .map(|side| format!(", by the {side}"))
            .unwrap_or_default();
        table.row([
            whole(failure.handshakes as f64),
            failure.outcome.to_string(),
            format!("{}{by}", failure.reason.as_deref().unwrap_or("unknown")),
            milestone(failure.reached).into(),
            format!("no. {}", failure.example_handshake),
        ]);
    }
    table
}
