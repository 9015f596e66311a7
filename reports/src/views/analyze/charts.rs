//! The charts on time. Each is left out where the data would not fill it.

use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, Causes, Handshake, HostCause, Key, Side};

use super::{SEVERAL, trouble};
use crate::render::chart::{Bars, Chart, Curves, MOST_BARS, MOST_CURVES, Quantity, Stacks, Stroke};
use crate::render::palette::Styled;
use crate::render::text::{LEAST_US, known, percent, plural, round_duration, time, when, whole};
use crate::stats::{Example, Group, Statistics, Summary};
use crate::views::handshake;

pub(super) fn causes(summary: &Summary) -> Vec<Chart> {
    let is_single = summary.complete == 1;
    let first = if is_single { "Handshake" } else { "Mean" };
    let mut rows = known([
        (first.into(), summary.mean),
        ("Typical (middle tenth)".into(), summary.typical),
        ("Slowest 5%".into(), summary.slowest),
    ]);
    rows.truncate(if summary.complete >= SEVERAL { 3 } else { 1 });
    let count = plural(summary.complete, "complete handshake");
    let subtitle = format!("The critical path of {count}.");
    Stacks(&rows).charts("latency-by-cause", "Handshake latency by cause", &subtitle)
}

pub(super) fn groups(noun: &str, statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let row = |group: &Group| {
        (
            format!("{} ({})", group.key, whole(group.complete)),
            group.mean,
        )
    };
    let mut rows = known(summary.groups.iter().map(row));
    if rows.len() < 2 {
        return Vec::new();
    }
    let subtitle = "The mean of each group's complete handshakes, whose number is in brackets.";
    let subtitle = subtitle.to_owned()
        + &when(
            rows.len() > MOST_BARS,
            format!(
                " These are the {MOST_BARS} slowest of {} groups.",
                rows.len()
            ),
        );
    rows.sort_by(|a, b| b.1.latency_us.total_cmp(&a.1.latency_us));
    rows.truncate(MOST_BARS);
    let title = format!("Latency by cause and {noun}");
    let mut charts = Stacks(&rows).charts("latency-by-group", &title, &subtitle);

    let mut large = statistics.groups.latencies().collect_vec();
    large.retain(|(_, latency)| latency.count() >= SEVERAL);
    if large.len() > 1 {
        let which = when(
            large.len() > MOST_CURVES,
            format!(
                " These {MOST_CURVES} of {} groups took the most time in total.",
                large.len()
            ),
        );
        let about = format!("Groups of at least {SEVERAL} complete handshakes.{which}");
        let curves = large.iter().map(|(key, all)| (key, all.cumulative()));
        let curves = Curves::cumulative("Latency", curves.take(MOST_CURVES));
        let title = format!("Distribution of latency by {noun}");
        charts.push(Chart::new("latency-cdf-by-group", &title, &about, curves));
    }
    charts
}

pub(super) fn hosts(summary: &Summary) -> Option<Chart> {
    let mean = summary.mean?;
    let sides = Side::BOTH.map(|side| mean.host_time(side).unwrap_or_default());
    let quantity = Quantity::new("Mean time on the critical path", "ms");
    let mut bars = Bars::of(quantity, &Side::BOTH.map(Cause::host));
    for &cause in HostCause::ALL {
        let both = sides[0][cause] + sides[1][cause];
        if both >= LEAST_US {
            let share = percent(mean.host_share(cause));
            let note = format!("{}, {share} of latency", time(both));
            bars.row(cause.label(), sides.map(|side| side[cause] / 1e3), &note);
        }
    }
    let title = "What the hosts' time went to";
    let subtitle = "Measured by spans in the client and the server.";
    Some(Chart::new("host-time", title, subtitle, bars))
}

pub(super) fn distribution(statistics: &Statistics) -> [Chart; 3] {
    let latencies = &statistics.latencies.histogram;
    let subtitle = format!("{}.", plural(latencies.count(), "complete handshake"));
    let first = when(statistics.intended.count() > 0, "from the first packet");
    let curves = [
        (first, latencies.cumulative()),
        ("from the intended start", statistics.intended.cumulative()),
    ];
    let curves = Curves::cumulative("Latency", curves);
    let title = "Distribution of handshake latency";
    let cdf = Chart::new("latency-cdf", title, &subtitle, curves);
    [cdf, by_percentile(statistics), over_time(statistics)]
}

fn by_percentile(statistics: &Statistics) -> Chart {
    let latencies = &statistics.latencies.histogram;
    let edges: &[f64] = match latencies.count() {
        0..20 => &[0.0, 25.0, 50.0, 75.0, 100.0],
        20..100 => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 100.0],
        100..1000 => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0, 100.0],
        _ => &[0.0, 10.0, 25.0, 50.0, 75.0, 90.0, 95.0, 99.0, 99.9, 100.0],
    };
    let bands = known(edges.iter().tuple_windows().map(|(from, to)| {
        let mean = latencies.band(from / 100.0..to / 100.0);
        (format!("p{from}–p{to}"), mean)
    }));
    let (name, title) = ("causes-by-percentile", "Causes by percentile of latency");
    let subtitle = "The mean of each band, from the fastest handshakes to the slowest.";
    Chart::new(name, title, subtitle, Stacks(&bands).times())
}

fn against_time(y: Quantity, stroke: Stroke) -> Curves {
    let x = Quantity::new("Time since the first handshake", "s");
    Curves::new(x, y, stroke)
}

fn over_time(statistics: &Statistics) -> Chart {
    let bins = statistics.timeline.latencies().collect_vec();
    let width = statistics.timeline.scale.bin_seconds();
    let is_sparse = bins.iter().all(|(_, bin)| bin.count() == 1);
    // A line would invent latencies for the pauses.
    let has_pauses = bins.len() as f64 <= bins.last().map_or(0.0, |(at, _)| at / width) * 0.95;
    let stroke = if is_sparse || has_pauses {
        Stroke::Points
    } else {
        Stroke::Line
    };
    let mut curves = against_time(Quantity::new("Latency", "ms"), stroke);
    let line =
        |share| (bins.iter()).filter_map(move |(at, bin)| Some((*at, bin.quantile(share)? / 1e3)));
    let subtitle = if is_sparse {
        curves.add("", line(0.5));
        "Each point is one handshake, near its start.".into()
    } else {
        // The medians are drawn last, and so on top.
        let slowest = line(1.0).zip(line(0.5));
        let slowest = slowest.filter(|(slowest, median)| !has_pauses || slowest != median);
        curves.add("slowest", slowest.map(|(slowest, _)| slowest));
        curves.add("median", line(0.5));
        format!(
            "Handshakes by their start, in bins of {}.",
            round_duration(width)
        )
    };
    Chart::new("latency-over-time", "Latency over time", &subtitle, curves)
}

/// None without failures, or if all handshakes began at about one moment.
pub(super) fn failures_over_time(statistics: &Statistics) -> Option<Chart> {
    const LEAST_BINS: usize = 10;
    let counts = statistics.timeline.failures().collect_vec();
    let width = statistics.timeline.scale.bin_seconds();
    if counts.len() < LEAST_BINS || counts.iter().all(|&(_, count)| count == 0.0) {
        return None;
    }
    let mut curves = against_time(Quantity::new("Not completed", "handshakes"), Stroke::Counts);
    curves.add("", counts);
    let title = "Handshakes that failed or hung, over time";
    let subtitle = format!("By their start, in bins of {}.", round_duration(width));
    Some(Chart::new("failures-over-time", title, &subtitle, curves))
}

/// One of the handshakes that ended in the commonest way.
pub(super) fn failed_example(statistics: &Statistics, summary: &Summary) -> Option<Vec<Chart>> {
    let commonest = trouble::leading(summary).or(summary.failures.first())?;
    let alike = statistics.examples.all().filter(|example| {
        let failure = example.handshake.failure.as_ref();
        example.handshake.outcome == commonest.outcome
            && failure.map(|failure| &failure.reason) == commonest.reason.as_ref()
    });
    let example = alike.min_by_key(|example| example.number)?;
    // The only handshake that is drawn has the plain name.
    let is_alone = summary.complete == 0;
    let name = if is_alone { "handshake" } else { "failed" };
    Some(numbered(name, example))
}

/// The slowest handshake, and where there are several, a typical one.
pub(super) fn examples(statistics: &Statistics, summary: &Summary) -> Vec<Chart> {
    let Some(first) = statistics.examples.all().next() else {
        return Vec::new();
    };
    if summary.complete <= 1 {
        return numbered("handshake", first);
    }
    let latency = when(summary.complete >= SEVERAL, summary.latency_us);
    let typical = latency.and_then(|d| statistics.examples.nearest(d.p50));
    let typical = typical.filter(|typical| !look_alike(&typical.handshake, &first.handshake));
    let typical = typical.map(|example| ("typical", "A typical", example));
    let charts =
        chain(typical, [("slowest", "The slowest", first)]).map(|(name, which, example)| {
            let which = format!("{which} handshake (no. {})", example.number);
            handshake::charts(name, &which, &example.handshake)
        });
    charts.flatten().collect()
}

/// Whether two handshakes would give the same picture: the same flights, and every cause within 2%
/// of the latency.
fn look_alike(a: &Handshake, b: &Handshake) -> bool {
    let flights = |h: &Handshake| {
        Vec::from_iter(
            h.flights
                .iter()
                .map(|f| (f.from, f.packets, f.label.clone())),
        )
    };
    let is_near = |(a, b): (Causes, Causes)| {
        a.iter()
            .all(|(cause, us)| (us - b[cause]).abs() <= a.total() * 0.02)
    };
    flights(a) == flights(b) && a.causes_us.zip(b.causes_us).is_some_and(is_near)
}

fn numbered(name: &str, example: &Example) -> Vec<Chart> {
    let which = format!("Handshake {}", example.number);
    handshake::charts(name, &which, &example.handshake)
}
