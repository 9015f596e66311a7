//! What one server's waits show. Every threshold here is a judgement.
//!
//! In a queue, a wait is in proportion to the place in the queue, and responses leave at the server's
//! own pace. Handshakes also pile up at a server that is only slow for a while. So the wait must
//! follow the place from one arrival to the next as well.

use std::net::SocketAddr;

use serde::Serialize;
use tlsprof_dissect::Remedy;

use super::server::{Class, Server};
use crate::stats::ratio;

const LEAST_HANDSHAKES: u64 = 30;
/// Fewer waits of one kind, alone or behind others, say nothing of that kind.
const LEAST_OF_A_KIND: u64 = 8;
const MOST_SKIPPED_SHARE: f64 = 0.05;
/// Of the logarithms: 1 in a queue for one worker, and 0 under a fixed delay.
const LEAST_SLOPE: f64 = 0.3;
/// Standard errors by which a slope must stand clear. Successive waits are not independent, so it
/// is more than the usual two.
const CLEAR: f64 = 4.0;
/// The same for a slope that only confirms another.
const CONFIRMED: f64 = 3.0;
/// A slope from arrival to arrival that needs no other, and its standard errors.
const IN_STEP_SLOPE: f64 = 0.5;
const IN_STEP: f64 = 8.0;
/// If the upper quartile of the lone waits is this many times the lower, they were not alone.
const MOST_SCATTER: f64 = 4.0;
/// Answers that come this many times as fast as a lone handshake takes need several workers.
const SEVERAL_WORKERS: f64 = 1.5;
/// Answers this many lone handshakes apart are not held up by the handshakes' own work.
const HELD: f64 = 4.0;
/// From here on the pace may be a limit's, and is not given as the service time.
const MAYBE_HELD: f64 = 2.0;
const ABOUT_AS_LONG: f64 = 1.25;
const MOSTLY: f64 = 0.5;

/// One of `server_load` in the JSON output.
#[derive(Debug, Serialize)]
pub(crate) struct ServerLoad {
    pub(crate) server: SocketAddr,
    pub(crate) handshakes: u64,
    pub(crate) mean_wait_us: f64,
    pub(crate) most_ahead: usize,
    pub(crate) may_miss_load: bool,
    pub(crate) estimated_verdict: Option<Verdict>,
    pub(crate) cannot_tell: Option<Obstacle>,
    pub(crate) estimated_service_us: Option<f64>,
    pub(crate) estimated_queue_share: Option<f64>,
    pub(crate) estimated_saturation_per_second: Option<f64>,
    pub(crate) by_ahead: Vec<Point>,
    pub(crate) by_rate: Vec<Point>,
    #[serde(skip)]
    pub(crate) server_us: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    /// There is a queue at times, but most of the time is service.
    Work,
    Queue,
    /// A queue that moves far more slowly than the server answers.
    Held,
}

/// Why the capture cannot tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Obstacle {
    TooFew,
    OutOfOrder,
    NoOverlap,
    IndependentOfLoad,
    UnseenLoad,
    Unclear,
}

#[derive(Debug, Serialize)]
pub(crate) struct Point {
    pub(crate) load: f64,
    pub(crate) handshakes: u64,
    pub(crate) mean_wait_us: f64,
}

struct Queue {
    verdict: Verdict,
    service_us: Option<f64>,
    share: f64,
    /// The time between answers while every worker is taken.
    pace_us: f64,
}

impl ServerLoad {
    pub(super) fn of(address: SocketAddr, mut server: Server) -> Self {
        server.answer_until(f64::INFINITY);
        let all = Class::total(server.by_ahead.values());
        let found = evidence_of_a_queue(&server, &all).and_then(|()| measure(&server, &all));
        let queue = found.as_ref().ok();
        Self {
            server: address,
            handshakes: all.count,
            mean_wait_us: all.mean_us(),
            most_ahead: server.most_ahead,
            may_miss_load: server.is_seen_from_afar,
            estimated_verdict: queue.map(|queue| queue.verdict),
            cannot_tell: found.as_ref().err().copied(),
            estimated_service_us: queue.and_then(|queue| queue.service_us),
            estimated_queue_share: queue.map(|queue| queue.share),
            estimated_saturation_per_second: queue.map(|queue| 1e6 / queue.pace_us),
            by_ahead: server.by_ahead.values().map(Point::of).collect(),
            by_rate: server.by_rate.values().map(Point::of).collect(),
            server_us: server.server_us,
        }
    }

    /// What to do in place of profiling the server, if most of its time was spent in a queue.
    pub(crate) fn remedy(&self) -> Option<Remedy> {
        match self.estimated_verdict? {
            Verdict::Queue => Some(Remedy::ServeMoreAtOnce),
            Verdict::Held if self.estimated_queue_share? >= MOSTLY => Some(Remedy::FindServerLimit),
            Verdict::Held | Verdict::Work => None,
        }
    }

    /// Whether it took most of all servers' time, so that advice on "the server" is about it.
    pub(crate) fn dominates(&self, all_servers_us: f64) -> bool {
        ratio(self.server_us, all_servers_us) > MOSTLY
    }
}

impl Point {
    fn of(class: &Class) -> Self {
        Self {
            load: class.mean_load(),
            handshakes: class.count,
            mean_wait_us: class.mean_us(),
        }
    }
}

fn evidence_of_a_queue(server: &Server, all: &Class) -> Result<(), Obstacle> {
    if ratio(server.skipped as f64, all.count as f64) > MOST_SKIPPED_SHARE {
        return Err(Obstacle::OutOfOrder);
    }
    if all.count < LEAST_HANDSHAKES {
        return Err(Obstacle::TooFew);
    }
    // The first handshake always finds nobody ahead.
    if Class::total(server.by_ahead.values().skip(1)).count < LEAST_OF_A_KIND {
        return Err(Obstacle::NoOverlap);
    }
    let is_in_step = server.growth_by_arrival.rises(IN_STEP_SLOPE, IN_STEP);
    if is_in_step || server.opening.formed_a_lasting_line(all.mean_us()) {
        return Ok(());
    }
    let follows = server.growth_by_arrival.rises(LEAST_SLOPE, CONFIRMED);
    if !follows && server.growth.stays_below(LEAST_SLOPE, 2.0) {
        return Err(Obstacle::IndependentOfLoad);
    }
    // One quick handshake at the start must not make the slope alone.
    let is_founded = server.alone.count() >= LEAST_OF_A_KIND
        || server.growth_behind_others.rises(LEAST_SLOPE, CLEAR);
    let grows = server.growth.rises(LEAST_SLOPE, CLEAR) && follows;
    (is_founded && grows).then_some(()).ok_or(Obstacle::Unclear)
}

fn measure(server: &Server, all: &Class) -> Result<Queue, Obstacle> {
    let (alone_us, is_scattered) = time_alone(server).ok_or(Obstacle::Unclear)?;
    let pace_us = pace(server, alone_us).ok_or(Obstacle::Unclear)?;
    let is_held = pace_us >= alone_us * HELD;
    // Behind a limit, the first in line waits too. From afar, so does one behind unseen clients.
    if is_scattered && (!is_held || server.is_seen_from_afar) {
        return Err(Obstacle::UnseenLoad);
    }
    let service_us = if is_held {
        Some(alone_us)
    } else if pace_us > alone_us * MAYBE_HELD {
        None
    } else if alone_us < pace_us * SEVERAL_WORKERS {
        // One worker's pace includes what a connection costs it after its answer.
        Some(pace_us)
    } else {
        // Where all came at once, even the quickest may have stood in line.
        let workers = (alone_us / pace_us).round();
        let classes = server.by_ahead.values();
        let unqueued = Class::total(classes.filter(|class| class.mean_load() < workers));
        (unqueued.mean_us() <= alone_us * ABOUT_AS_LONG).then_some(alone_us)
    };
    let own_us = service_us.map_or(alone_us, |us| us.min(alone_us));
    let share = (1.0 - own_us / all.mean_us()).max(0.0);
    let verdict = if is_held {
        Verdict::Held
    } else if share >= MOSTLY {
        Verdict::Queue
    } else if server.alone.count() >= LEAST_OF_A_KIND {
        Verdict::Work
    } else {
        return Err(Obstacle::Unclear);
    };
    Ok(Queue {
        verdict,
        service_us,
        share,
        pace_us,
    })
}

/// What a handshake takes when it need not wait, and whether many with none ahead did wait.
fn time_alone(server: &Server) -> Option<(f64, bool)> {
    if server.alone.count() < LEAST_OF_A_KIND {
        return Some((server.quickest_us?, false));
    }
    let [low, median, high] =
        [0.25, 0.5, 0.75].map(|share| server.alone.quantile(share).unwrap_or_default());
    let is_scattered = high > low * MOST_SCATTER;
    Some((if is_scattered { low } else { median }, is_scattered))
}

/// The mean time between answers, in crowds so large that every worker was taken.
fn pace(server: &Server, alone_us: f64) -> Option<f64> {
    let mut smallest_crowd = 2.0;
    // Each pass leaves out the crowds that the workers of the last one could have served at once.
    loop {
        let crowds = server.gaps.values();
        let gaps = Class::total(crowds.filter(|class| class.mean_load() >= smallest_crowd));
        if gaps.count < LEAST_OF_A_KIND || gaps.us_sum <= 0.0 {
            return None;
        }
        let workers = (alone_us / gaps.mean_us()).round();
        if workers < smallest_crowd {
            return Some(gaps.mean_us());
        }
        smallest_crowd = workers + 1.0;
    }
}
