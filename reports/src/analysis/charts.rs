//! The charts of an analysis. Each is left out where the data would not fill it.

use tlsprof_dissect::{Cause, HostCause, Key, Side};

use super::tables::{LEAST_US, ranked_purposes};
use super::trouble;
use crate::chart::palette::{Family, Styled};
use crate::chart::{Bars, Curves, FlightBar, MOST_BARS, MOST_CURVES, Quantity, Stacks, Stroke};
use crate::stats::{RECORD_CLASSES, SMALLEST_RECORD_CLASS, Statistics, Summary, ratio};
use crate::text::{duration, percent, plural, time, whole};
use crate::{Chart, waterfall};

/// Fewer handshakes have no distribution to speak of.
pub(super) const SEVERAL: u64 = 5;

pub(super) fn causes(summary: &Summary) -> Vec<Chart> {
    let first = if summary.complete == 1 {
        "Handshake"
    } else {
        "Mean"
    };
    let rows = [
        (first, summary.mean),
        ("Typical (middle tenth)", summary.typical),
        ("Slowest 5%", summary.slowest),
    ];
    let rows = rows
        .into_iter()
        .take(if summary.complete >= SEVERAL { 3 } else { 1 });
    let rows: Vec<_> = rows
        .filter_map(|(name, makeup)| Some((name.to_owned(), makeup?)))
        .collect();
    let subtitle = format!(
        "The critical path of {}.",
        plural(summary.complete, "complete handshake")
    );
    Stacks(&rows).charts("latency-by-cause", "Handshake latency by cause", &subtitle)
}

pub(super) fn groups(noun: &str, statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let rows = summary.groups.iter().filter_map(|group| {
        Some((
            format!("{} ({})", group.key, whole(group.complete as f64)),
            group.mean?,
        ))
    });
    let mut rows: Vec<_> = rows.collect();
    let which = |most: usize, count: usize| match count > most {
        true => format!(" The {most} groups of {count} that took most time in all."),
        false => String::new(),
    };
    if rows.len() < 2 {
        return Vec::new();
    }
    let subtitle = format!(
        "The mean of each group's complete handshakes, whose number is in brackets.{}",
        which(MOST_BARS, rows.len())
    );
    rows.truncate(MOST_BARS);
    rows.sort_by(|a, b| b.1.latency_us.total_cmp(&a.1.latency_us));
    let mut charts = Stacks(&rows).charts(
        "latency-by-group",
        &format!("Latency by cause and {noun}"),
        &subtitle,
    );
    let curves = statistics
        .groups
        .latencies()
        .filter(|(_, latency)| latency.count() >= SEVERAL);
    let curves: Vec<_> = curves
        .map(|(key, latency)| (key, latency.cumulative()))
        .collect();
    if curves.len() > 1 {
        let subtitle = format!(
            "Groups of at least {SEVERAL} complete handshakes.{}",
            which(MOST_CURVES, curves.len())
        );
        let curves = Curves::cumulative("Latency", curves.into_iter().take(MOST_CURVES));
        charts.push(Chart::new(
            "latency-cdf-by-group",
            &format!("Distribution of latency by {noun}"),
            &subtitle,
            curves,
        ));
    }
    charts
}

pub(super) fn hosts(summary: &Summary) -> Option<Chart> {
    let mean = summary.mean?;
    let sides = Side::BOTH.map(|side| mean.host_time(side).unwrap_or_default());
    let both = |cause| sides[0][cause] + sides[1][cause];
    let mut bars = Bars::of(
        Quantity::new("Mean time on the critical path", "ms"),
        &Side::BOTH.map(Cause::host),
    );
    for &cause in HostCause::ALL
        .iter()
        .filter(|&&cause| both(cause) >= LEAST_US)
    {
        let note = format!(
            "{}, {} of latency",
            time(both(cause)),
            percent(mean.host_share(cause))
        );
        bars.row(cause.label(), sides.map(|side| side[cause] / 1e3), &note);
    }
    Some(Chart::new(
        "host-time",
        "What the hosts' time went to",
        "Measured by spans in the client and the server.",
        bars,
    ))
}

pub(super) fn distribution(statistics: &Statistics) -> Vec<Chart> {
    let latencies = &statistics.latencies.histogram;
    let subtitle = format!("{}.", plural(latencies.count(), "complete handshake"));
    let curves = match statistics.intended.count() {
        0 => vec![("", latencies.cumulative())],
        _ => vec![
            ("from the first packet", latencies.cumulative()),
            ("from the intended start", statistics.intended.cumulative()),
        ],
    };
    let cdf = Chart::new(
        "latency-cdf",
        "Distribution of handshake latency",
        &subtitle,
        Curves::cumulative("Latency", curves),
    );
    vec![cdf, by_percentile(statistics), over_time(statistics)]
}

fn by_percentile(statistics: &Statistics) -> Chart {
    let latencies = &statistics.latencies.histogram;
    let edges: &[f64] = match latencies.count() {
        0..20 => &[0.0, 25.0, 50.0, 75.0, 100.0],
        20..100 => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 100.0],
        100..1000 => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0, 100.0],
        _ => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0, 99.9, 100.0],
    };
    let bands = edges.windows(2).filter_map(|band| {
        Some((
            format!("p{}–p{}", band[0], band[1]),
            latencies.band(band[0] / 100.0..band[1] / 100.0)?,
        ))
    });
    let bars = Stacks(&bands.collect::<Vec<_>>()).times();
    Chart::new(
        "causes-by-percentile",
        "Causes by percentile of latency",
        "The mean of each band, from the fastest handshakes to the slowest.",
        bars,
    )
}

/// None without failures, or if all handshakes began at about one moment.
pub(super) fn failures_over_time(statistics: &Statistics) -> Option<Chart> {
    const LEAST_BINS: usize = 10;
    let (width, counts) = statistics
        .failures_over_time
        .counts_beside(&statistics.timeline)?;
    if counts.len() < LEAST_BINS || counts.iter().all(|&count| count == 0) {
        return None;
    }
    let mut curves = Curves::new(
        Quantity::new("Time since the first handshake", "s"),
        Quantity::new("Not completed", "handshakes"),
        Stroke::Counts,
    );
    let point = |(bin, &count): (usize, &u64)| (bin as f64 * width, count as f64);
    curves.add("", counts.iter().enumerate().map(point));
    let subtitle = format!("By their start, in bins of {}.", duration(width));
    Some(Chart::new(
        "failures-over-time",
        "Handshakes that failed or hung, over time",
        &subtitle,
        curves,
    ))
}

/// One of those that ended in the commonest way.
pub(super) fn failed_example(statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let Some(commonest) = trouble::leading(summary).or(summary.failures.first()) else {
        return Vec::new();
    };
    let alike = statistics.examples.all().filter(|example| {
        let failure = example.handshake.failure.as_ref();
        example.handshake.outcome == commonest.outcome
            && failure.map(|failure| &failure.reason) == commonest.reason.as_ref()
    });
    let Some(example) = alike.min_by_key(|example| example.number) else {
        return Vec::new();
    };
    // The only handshake that is drawn has the plain name.
    let name = if summary.complete == 0 {
        "handshake"
    } else {
        "failed"
    };
    waterfall::charts(
        name,
        &format!("Handshake {}", example.number),
        &example.handshake,
    )
}

fn over_time(statistics: &Statistics) -> Chart {
    let timeline = &statistics.timeline;
    let is_sparse = timeline.bins().all(|(_, bin)| bin.count() == 1);
    // A line would invent latencies for the pauses.
    let span = timeline
        .bins()
        .last()
        .map_or(0.0, |(at, _)| at / timeline.bin_seconds());
    let has_pauses = timeline.bins().count() as f64 <= span * 0.95;
    let stroke = if is_sparse || has_pauses {
        Stroke::Points
    } else {
        Stroke::Line
    };
    let mut curves = Curves::new(
        Quantity::new("Time since the first handshake", "s"),
        Quantity::new("Latency", "ms"),
        stroke,
    );
    let lines: &[_] = if is_sparse {
        &[("", 0.5)]
    } else {
        &[("median", 0.5), ("slowest", 1.0)]
    };
    for &(name, share) in lines {
        curves.add(
            name,
            timeline
                .bins()
                .filter_map(|(at, bin)| Some((at, bin.quantile(share)? / 1e3))),
        );
    }
    let subtitle = match is_sparse {
        true => "Each point is one handshake, at its start.".into(),
        false => format!(
            "Handshakes by their start, in bins of {}.",
            duration(timeline.bin_seconds())
        ),
    };
    Chart::new("latency-over-time", "Latency over time", &subtitle, curves)
}

/// The slowest handshake, and where there are several, a typical one.
pub(super) fn examples(statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let examples = &statistics.examples;
    let Some(first) = examples.all().next() else {
        return Vec::new();
    };
    if summary.complete <= 1 {
        return waterfall::charts(
            "handshake",
            &format!("Handshake {}", first.number),
            &first.handshake,
        );
    }
    let typical = summary
        .latency_us
        .filter(|_| summary.complete >= SEVERAL)
        .and_then(|d| examples.nearest(d.p50));
    let chosen = typical
        .map(|example| ("typical", "A typical", example))
        .into_iter()
        .chain([("slowest", "The slowest", first)]);
    let charts = chosen.flat_map(|(name, which, example)| {
        waterfall::charts(
            name,
            &format!("{which} handshake (no. {})", example.number),
            &example.handshake,
        )
    });
    charts.collect()
}

pub(super) fn sizes(statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let flights: Vec<_> = summary.chains.iter().filter_map(FlightBar::of).collect();
    let assumptions = "The limit is what the server sent before it stalled, or else 10 full \
        segments. For QUIC it is at most three times what the client had sent.";
    let chains =
        (!flights.is_empty()).then(|| Chart::flights_against_window(&flights, assumptions));
    [bytes(summary), chains, records(statistics)]
        .into_iter()
        .flatten()
        .collect()
}

fn bytes(summary: &Summary) -> Option<Chart> {
    let bytes = summary.bytes.as_ref()?;
    let mut bars = Bars::of(
        Quantity::new("Mean size in a handshake", "bytes"),
        &Family::ALL,
    );
    for purpose in ranked_purposes(bytes) {
        let note = format!(
            "{} B, {}",
            whole(bytes[purpose]),
            percent(ratio(bytes[purpose], bytes.total()))
        );
        bars.single(
            purpose.label(),
            Family::of(purpose) as usize,
            bytes[purpose],
            &note,
        );
    }
    let subtitle = format!(
        "{} B on the wire in a complete handshake, both ways together.",
        whole(bytes.total())
    );
    Some(Chart::new(
        "bytes-by-purpose",
        "Bytes by purpose",
        &subtitle,
        bars,
    ))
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
        let limit = (SMALLEST_RECORD_CLASS << class) as f64;
        let label = match class {
            0 => format!("under {limit} B"),
            _ if class == RECORD_CLASSES - 1 => format!("{} B and over", whole(limit / 2.0)),
            _ => format!("{}–{} B", whole(limit / 2.0), whole(limit - 1.0)),
        };
        bars.row(&label, counts(class), &whole(counts(class).iter().sum()));
    }
    Some(Chart::new(
        "record-sizes",
        "TLS record sizes",
        "Every record up to each side's Finished, with its header.",
        bars,
    ))
}
