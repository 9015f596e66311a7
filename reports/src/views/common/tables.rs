//! Tables of time by cause, and of bytes by purpose.

use itertools::chain;
use tlsprof_dissect::{HostCause, Key, Origin, Purpose, Side};

use crate::render::document::{Document, Table};
use crate::render::palette::{Bar, Styled};
use crate::render::text::{LEAST_US, percent, time, whole};
use crate::stats::{Makeup, MeanBytes, largest_first, ratio};

fn share_bar(key: impl Styled, end: f64) -> Option<Bar> {
    let (start, colour) = (0.0, key.colour());
    Some(Bar { start, end, colour })
}

/// Each cause's time and share, and its time in any `others`.
pub(crate) fn causes(makeup: &Makeup, header: &str, others: &[(&str, Makeup)]) -> Table {
    let mut causes = largest_first(makeup.causes_us.iter());
    causes.retain(|&(cause, us)| us >= 1.0 || makeup.share(cause) >= 0.001);
    let mut columns = Table::of(causes)
        .text("Cause", |(cause, _)| cause.label())
        .number(header, |(_, us)| time(us))
        .number("Share", |(cause, _)| percent(makeup.share(cause)))
        .each(|row, (cause, _)| row.bar = share_bar(cause, makeup.share(cause)));
    for (header, other) in others {
        columns = columns.number(header, |(cause, _)| time(other.causes_us[cause]));
    }
    let own = ["total".into(), time(makeup.latency_us), String::new()];
    let others = others.iter().map(|(_, other)| time(other.latency_us));
    columns.table.total(chain(own, others));
    columns.table
}

pub(crate) fn hosts(makeup: &Makeup) -> Table {
    let sides = Side::BOTH.map(|side| makeup.host_time(side));
    let mut causes = largest_first(HostCause::ALL.iter().map(|&c| (c, makeup.host_share(c))));
    let all: f64 = causes.iter().map(|(_, share)| share).sum();
    causes.retain(|&(cause, _)| {
        cause == HostCause::Oqs && makeup.oqs_share().is_some()
            || sides.iter().flatten().any(|side| side[cause] >= LEAST_US)
    });
    let mut table = Table::of(causes)
        .text("On the critical path", |(cause, _)| cause.label())
        .number("Client", |(cause, _)| time(sides[0].map(|us| us[cause])))
        .number("Server", |(cause, _)| time(sides[1].map(|us| us[cause])))
        .number("Of latency", |(_, share)| percent(share))
        .each(|row, (cause, share)| row.bar = share_bar(cause, ratio(share, all)))
        .table;
    let [client, server] = sides.map(|side| time(side.map(|side| side.total())));
    table.total(["total".into(), client, server, percent(all)]);
    table
}

/// How fine the view of a server from outside was.
pub(crate) fn add_sampling(document: &mut Document, sampling_us: f64) {
    document.note(format!(
        "The server was watched from outside, with a sample every {} on average. Other host time is \
         what the samples could not resolve, or what did not hold for every thread that may have \
         served the connection. The server's post-quantum calls cannot be seen from outside.",
        time(sampling_us)
    ));
}

/// What the profiled library did not let the spans tell apart.
pub(crate) fn add_host_caveats(document: &mut Document, origin: &Origin) {
    if origin.oqs_includes_classical {
        document.note("In this library, a hybrid algorithm's halves cannot be told apart, so the post-quantum calls include the classical half.");
    }
    if origin.certificates_include_signatures {
        document.note("No signature check was seen inside the chain's verification. The post-quantum part of certificate handling is therefore unknown.");
    }
}

/// The purposes that have any bytes, the largest first.
pub(crate) fn ranked_purposes(bytes: &MeanBytes) -> Vec<(Purpose, f64)> {
    largest_first(bytes.iter().filter(|&(_, bytes)| bytes >= 0.5))
}

pub(crate) fn bytes(all: &MeanBytes) -> Table {
    let mut table = Table::of(ranked_purposes(all))
        .text("Purpose", |(purpose, _)| purpose.label())
        .number("Bytes", |(_, bytes)| whole(bytes))
        .number("Share", |(_, bytes)| percent(ratio(bytes, all.total())))
        .each(|row, (purpose, bytes)| row.bar = share_bar(purpose, ratio(bytes, all.total())))
        .table;
    table.total(["on the wire".into(), whole(all.total())]);
    table
}
