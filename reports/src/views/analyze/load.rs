//! What packets alone say of a server's time: the words and the charts.

use tlsprof_dissect::Side;

use super::SEVERAL;
use crate::render::chart::{Chart, Curves, Quantity, Stroke};
use crate::render::document::Document;
use crate::render::text::{percent, plural, time, whole};
use crate::stats::{Obstacle, Point, ServerLoad, Summary, Verdict, ratio};

/// A server with less than this share of all latency is not worth the words. A judgement.
const NOTABLE_SHARE: f64 = 0.1;
const MOST_SERVERS: usize = 3;

pub(super) fn section(document: &mut Document, summary: &Summary) {
    for (rank, load) in notable(summary).enumerate() {
        if rank == 0 {
            document.heading("Work or a queue, estimated from packets");
        }
        let head = format!(
            "{}: {} waited {} on average, behind at most {}",
            load.server,
            plural(load.handshakes, "handshake"),
            time(load.mean_wait_us),
            plural(load.most_ahead, "other"),
        );
        let obstacle = load.cannot_tell.map(reason);
        let words = obstacle
            .map(|why| format!("The capture cannot tell work from queueing: {why}"))
            .or_else(|| estimates(load));
        document.item(head, &[&words.unwrap_or_default()]);
    }
}

fn notable(summary: &Summary) -> impl Iterator<Item = &ServerLoad> {
    // Where spans show the queue, there is no need to say that packets do not.
    let has_spans = summary.mean.is_some_and(|m| m.coverage(Side::Server) > 0.0);
    let is_notable = move |load: &&ServerLoad| {
        load.handshakes >= SEVERAL
            && ratio(load.server_us, summary.total_latency_us()) >= NOTABLE_SHARE
            && !(has_spans && load.cannot_tell.is_some())
    };
    let loads = summary.server_load.iter();
    loads.filter(is_notable).take(MOST_SERVERS)
}

fn estimates(load: &ServerLoad) -> Option<String> {
    let share = percent(load.estimated_queue_share?);
    let queued = format!("an estimated {share} of the wait was queueing");
    let rate = per_second(load.estimated_saturation_per_second?);
    let service = time(load.estimated_service_us);
    let capacity = match load.estimated_service_us {
        Some(_) => format!(
            "Serving one handshake takes about {service}, computing or blocked, and the server \
             saturates at about {rate} per second."
        ),
        None => format!(
            "That share may be higher, because the service time is unknown. The server saturates \
             at about {rate} handshakes per second."
        ),
    };
    let mut text = match load.estimated_verdict? {
        Verdict::Work => format!("Mostly work: {queued}. {capacity}"),
        Verdict::Queue => format!("Mostly a queue: {queued}. {capacity}"),
        Verdict::Held => format!(
            "A queue that the handshakes' own work does not explain: {queued}. The server can answer \
             in about {service}, but served only about {rate} handshakes per second. It may be idle \
             behind a limit on connections, or busy with other work."
        ),
    };
    if load.may_miss_load {
        text += " The capture was not taken at the server, so this holds only if it saw all of the server's load.";
    }
    Some(text)
}

fn per_second(rate: f64) -> String {
    match rate < 10.0 {
        true => format!("{rate:.1}"),
        false => whole(rate),
    }
}

fn reason(obstacle: Obstacle) -> &'static str {
    match obstacle {
        Obstacle::TooFew => "there are too few handshakes.",
        Obstacle::OutOfOrder => "too many handshakes were out of order, or waiting at once.",
        Obstacle::NoOverlap => "the handshakes hardly ever overlapped at the server.",
        Obstacle::IndependentOfLoad => {
            "the wait hardly grew with the number of handshakes ahead. That fits a fixed delay, \
             many workers, load that the capture does not see, or threads that share a CPU under steady load."
        }
        Obstacle::UnseenLoad => {
            "even handshakes with none ahead of them took very different times. The server may \
             have load that the capture does not see."
        }
        Obstacle::Unclear => "the wait did not follow the queue's length closely enough.",
    }
}

/// For the server that took most time.
pub(super) fn charts(summary: &Summary) -> Vec<Chart> {
    let Some(load) = notable(summary).next().filter(|load| load.most_ahead > 0) else {
        return Vec::new();
    };
    let chart = |name, title, x, points: &[Point]| {
        let y = Quantity::new("Wait for the server", "ms");
        let mut curves = Curves::new(x, y, Stroke::Points);
        let readings = points.iter().map(|p| (p.load, p.mean_wait_us / 1e3));
        curves.add("", readings);
        let subtitle = load.server.to_string()
            + ". Each point is the mean of the handshakes at about that load.";
        (points.len() > 1).then(|| Chart::new(name, title, &subtitle, curves))
    };
    let by_ahead = chart(
        "server-wait-by-queue",
        "The server's time against how many were waiting",
        Quantity::new("Already waiting", "handshakes"),
        &load.by_ahead,
    );
    let by_rate = chart(
        "server-wait-by-rate",
        "The server's time against its rate",
        Quantity::new("Arrivals", "handshakes per second"),
        &load.by_rate,
    );
    by_ahead.into_iter().chain(by_rate).collect()
}
