//! The critical path: from the packet that ended the handshake back to the first one,
//! with every step charged to a cause. `docs/attribution.md` explains the rules.

mod charges;
mod findings;
mod stall;
mod turns;
mod walk;

use std::cell::OnceCell;
use std::cmp::Reverse;

use stall::Stall;

use crate::base::time::Nanos;
use crate::explain::history::ServerHistory;
use crate::explain::spans::HostInterval;
use crate::model::{Cause, Doubt, Reasoning, Side, Step};
use crate::place::Timeline;
use crate::sender::{InitialWindow, PathReasons, SenderReplay, Spent};
use crate::transport::rules_of;

/// The critical path of a complete handshake.
pub(crate) struct Attribution<'a> {
    pub(crate) senders: Box<dyn SenderReplay + 'a>,
    /// In order of time, with no gap from 0 to the timeline's end.
    path: Vec<Stretch>,
    stalls: Vec<Stall>,
    /// In order of time, if it was asked for.
    pub(crate) reasoning: Vec<Reasoning>,
    /// Round trips spent waiting for a window. None if a pause may have been one more.
    pub(crate) window_rounds: Option<u32>,
    server_window: OnceCell<Option<InitialWindow>>,
}

/// A stretch of the critical path, in the timeline's time.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    cause: Cause,
    start: Nanos,
    end: Nanos,
    frame: u64,
}

impl<'a> Attribution<'a> {
    /// `server` is what earlier handshakes showed of it, where this one needs that.
    pub(crate) fn new(
        timeline: &'a Timeline,
        server: Option<&ServerHistory>,
        keeps_reasoning: bool,
    ) -> Self {
        // Clients that start together meet the listen queue a round trip later.
        let met_queue = timeline.origin.after(timeline.rtt());
        let may_be_ignored = server.is_some_and(|server| server.may_have_ignored(met_queue))
            && timeline.lost_only_its_opening();
        let reasons = PathReasons::new(timeline, may_be_ignored);
        let window = server.and_then(|server| server.window);
        let senders = rules_of(timeline.transport).senders(timeline, reasons, window);
        let (charges, window_rounds) = walk::back_through(timeline, &*senders, reasons);
        let stalls = Stall::all(&charges);
        let is_in_doubt = (stalls.iter()).any(|stall| stall.may_be_a_window_round(timeline));

        let (mut path, mut reasoning) = (Vec::<Stretch>::with_capacity(charges.len()), Vec::new());
        for charge in charges
            .iter()
            .rev()
            .filter(|charge| charge.time.is_positive())
        {
            let start = path.last().map_or(Nanos::ZERO, |last| last.end);
            let (cause, end, packets) = (charge.cause(), start + charge.time, &charge.wait.packets);
            reasoning.extend(keeps_reasoning.then(|| Reasoning {
                start_us: start.as_micros(),
                end_us: end.as_micros(),
                cause,
                frames: timeline.frames(packets),
                rule: charge.wait.rule,
            }));
            let earlier = path.pop_if(|last| last.cause == cause);
            path.push(Stretch {
                cause,
                start: earlier.map_or(start, |earlier| earlier.start),
                end,
                frame: packets
                    .last()
                    .map_or(0, |&last| timeline.packets[last].frame),
            });
        }
        Self {
            senders,
            path,
            stalls,
            reasoning,
            window_rounds: (!is_in_doubt).then_some(window_rounds),
            server_window: OnceCell::new(),
        }
    }

    /// Whether the capture shows enough of the round trips to predict a change.
    pub(crate) fn can_be_replayed(&self, timeline: &Timeline) -> bool {
        let is_unseen = |stall: &Stall| {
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

    /// The critical path on the first capture's clock.
    pub(crate) fn intervals(
        &self,
        timeline: &Timeline,
    ) -> impl Iterator<Item = (Cause, std::ops::Range<crate::base::time::Timestamp>)> {
        let origin = timeline.origin;
        self.path.iter().map(move |stretch| {
            (
                stretch.cause,
                origin.after(stretch.start)..origin.after(stretch.end),
            )
        })
    }

    /// The server's initial window. Only a stall reveals it exactly.
    pub(crate) fn server_window(&self) -> Option<InitialWindow> {
        *self.server_window.get_or_init(|| self.find_server_window())
    }

    fn find_server_window(&self) -> Option<InitialWindow> {
        let has_stalled = self.window_rounds.is_some_and(|rounds| rounds > 0);
        let transfers = self.senders.transfers().iter().enumerate();
        let own = transfers.filter(|(_, transfer)| transfer.from == Side::Server);
        let shown = own.filter_map(|(number, _)| self.senders.window(number, has_stalled));
        shown.min_by_key(|window| match *window {
            InitialWindow::Exactly(_) => None,
            InitialWindow::AtLeast(segments) => Some(Reverse(segments)),
        })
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
