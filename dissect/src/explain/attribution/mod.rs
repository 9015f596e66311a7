//! The critical path: from the packet that ended the handshake back to the first one,
//! with every step charged to a cause. `docs/attribution.md` explains the rules.

mod feedback;
mod findings;
mod fit;
mod loss_cost;
mod release;
mod stall;
mod transfer;
mod walk;

pub(crate) use transfer::Transfer;

use crate::base::time::Nanos;
use crate::explain::history::{InitialWindow, ServerHistory};
use crate::explain::spans::HostInterval;
use crate::model::{Cause, Doubt, Reasoning, Side, Step};
use crate::place::Timeline;
use crate::sender::Spent;

/// The critical path of a complete handshake.
pub(crate) struct Attribution {
    pub(crate) transfers: Vec<Transfer>,
    /// In order of time, with no gap from 0 to the timeline's end.
    path: Vec<Stretch>,
    stalls: Vec<stall::Stall>,
    /// In order of time, if it was asked for.
    pub(crate) reasoning: Vec<Reasoning>,
    /// Round trips spent waiting for a window. None if a pause may have been one more.
    pub(crate) window_rounds: Option<u32>,
}

/// A stretch of the critical path, in the timeline's time.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    cause: Cause,
    start: Nanos,
    end: Nanos,
    frame: u64,
}

impl Attribution {
    /// `server` is what earlier handshakes showed of it, where this one needs that.
    pub(crate) fn new(
        timeline: &Timeline,
        server: Option<&ServerHistory>,
        keeps_reasoning: bool,
    ) -> Self {
        let transfers = Transfer::all(timeline, server.and_then(|server| server.window));
        // Clients that start together meet the listen queue a round trip later.
        let met_queue = timeline.origin.after(timeline.rtt());
        let may_be_ignored = server.is_some_and(|server| server.may_have_ignored(met_queue))
            && timeline.lost_only_its_opening();
        walk::back_through(
            timeline,
            transfers,
            stall::PathReasons::new(timeline, may_be_ignored),
            keeps_reasoning,
        )
    }

    /// Whether the capture shows enough of the round trips to predict a change.
    pub(crate) fn can_be_replayed(&self, timeline: &Timeline) -> bool {
        let is_unseen = |stall: &stall::Stall| {
            stall.reason.doubt() == Some(Doubt::HostOrUnseenAck)
                && stall.lasts_a_round_trip(timeline)
        };
        timeline.geometry.is_timed && !self.stalls.iter().any(is_unseen)
    }

    pub(crate) fn spent(&self) -> Spent {
        let mut spent = Spent::default();
        for stretch in &self.path {
            spent[stretch.cause] += stretch.length();
        }
        spent
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        let step = |stretch: &Stretch| Step {
            cause: stretch.cause,
            start_us: stretch.start.as_micros(),
            end_us: stretch.end.as_micros(),
            frame: stretch.frame,
        };
        self.path.iter().map(step).collect()
    }

    /// The server's initial window. Only a stall reveals it exactly.
    pub(crate) fn server_window(&self, timeline: &Timeline) -> Option<InitialWindow> {
        let own = self
            .transfers
            .iter()
            .filter(|transfer| transfer.from == Side::Server);
        let untouched = own.filter(|transfer| !transfer.began_shrunk(timeline));
        let has_stalled = self.window_rounds.is_some_and(|rounds| rounds > 0);
        let mut stalled = untouched.clone().filter(|_| has_stalled);
        match stalled.find_map(|transfer| transfer.window(timeline)) {
            Some(segments) => Some(InitialWindow::Exactly(segments)),
            None => untouched
                .map(|transfer| transfer.first_burst(timeline))
                .max()
                .map(InitialWindow::AtLeast),
        }
    }

    /// The hosts' stretches, each on its own host's clock.
    pub(crate) fn host_intervals(&self, timeline: &Timeline) -> Vec<HostInterval> {
        let interval = |stretch: &Stretch| {
            let side = stretch.cause.side()?;
            let origin = timeline.origin.after(timeline.geometry.clock_offset(side));
            Some(HostInterval {
                side,
                start: origin.after(stretch.start),
                end: origin.after(stretch.end),
            })
        };
        self.path.iter().filter_map(interval).collect()
    }
}

impl Stretch {
    fn length(&self) -> Nanos {
        self.end - self.start
    }
}
