//! Reads a transfer's size and limits off the replay, for the sender model.

use super::flight::{Gap, LEAST_INITIAL_WINDOW};
use super::{Senders, USELESS_CREDIT};
use crate::base::coverage::Coverage;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK, USUAL_INITCWND};
use crate::base::time::Nanos;
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::Cause;
use crate::place::datagrams::PROMPT;
use crate::sender::{Constraints, FlightModel, Hold, InitialWindow, Transfer, Write};
use crate::transport::quic::first_burst;

impl Senders<'_> {
    /// The UDP payload of a full datagram.
    pub(super) fn full_payload(&self, transfer: &Transfer) -> u32 {
        let sizes = transfer.firsts.iter().map(|&own| self.payload(own));
        sizes.fold(LEAST_DATAGRAM_BYTES, u32::max)
    }

    /// Where the flight was held back, and by what.
    pub(super) fn holds<'a>(
        &'a self,
        transfer: &'a Transfer,
    ) -> impl Iterator<Item = (Gap<'a>, Hold)> {
        let gaps = Gap::all(transfer);
        gaps.filter_map(|gap| Some((gap, self.blocked(gap)?.hold)))
    }

    /// A shorter wait is for the next ACK of the same round.
    pub(super) fn is_a_round(&self, gap: Gap) -> bool {
        self.sent(gap.next) - self.sent(gap.before) >= self.timeline.geometry.one_way / 2
    }

    /// Credit may come in parts, each of which ends a wait.
    pub(super) fn round_trips<'a>(&self, gaps: impl Iterator<Item = Gap<'a>>) -> u32 {
        let rtt = self.timeline.rtt().max(Nanos(1));
        let time: Nanos = gaps
            .map(|gap| (self.sent(gap.next) - self.sent(gap.before)).min(rtt))
            .sum();
        ((time + rtt * SOONEST_FEEDBACK).0 / rtt.0) as u32
    }

    /// When the sender can first have learnt that a datagram of the transfer was lost or late.
    pub(super) fn loss_felt(&self, transfer: &Transfer) -> Nanos {
        let troubled = self.first_troubled(transfer);
        troubled.map_or(Nanos::MAX, |own| {
            self.sent(own) + self.timeline.rtt() * SOONEST_FEEDBACK
        })
    }

    pub(super) fn first_troubled(&self, transfer: &Transfer) -> Option<usize> {
        let timeline = self.timeline;
        let is_lost = |&own: &usize| timeline.datagrams[own].has_lost_data();
        let is_late = |&own: &usize| {
            let packet = &timeline.packets[own];
            let delay = packet
                .arrived()
                .map(|at| at - packet.sent - timeline.geometry.one_way);
            packet.marks.overtaken && delay > Some(SCHEDULING)
        };
        let mut firsts = transfer.firsts.iter().copied();
        firsts
            .clone()
            .find(is_lost)
            .or_else(|| firsts.find(is_late))
    }

    /// Rule: the window is what was in flight at its first stall, unless the sender had reacted to a
    /// loss by then. It is at least the most that was in flight before that.
    ///
    /// Returns the fewest datagrams that it may hold, and the most if a stall shows that.
    pub(super) fn window_bounds(&self, transfer: &Transfer) -> (u32, Option<u32>) {
        let (timeline, full) = (self.timeline, self.full_payload(transfer));
        let datagrams = |own: usize| (self.departure(own).bytes_in_flight + full / 2) / full;
        let felt = self.loss_felt(transfer);
        let copies = timeline.sent_by(transfer.from).map(|(_, own)| own);
        let copies = copies.filter(|own| transfer.holds(own) && !own.is_first_copy());
        let retransmitted = copies.map(|own| own.sent).min().unwrap_or(Nanos::MAX);
        let is_unaware = |own: usize| {
            let is_read = !timeline.datagrams[own].is_guessed();
            self.sent(own) < felt
                || is_read && self.sent(own) < retransmitted && !self.departure(own).has_lost
        };
        let is_stall = |&gap: &Gap| match self.blocked(gap).map(|blocked| blocked.hold) {
            Some(Hold::CongestionWindow) if self.is_a_round(gap) => true,
            _ => {
                let is_mid_message = timeline.packets[gap.before].mid_record == Some(true);
                felt < Nanos::MAX && is_mid_message && self.stopped_unhindered(gap)
            }
        };
        let mut gaps = Gap::all(transfer);
        if let Some(gap) = gaps.find(is_stall).filter(|gap| is_unaware(gap.before)) {
            // Datagrams that no capture holds may have left on either side of the stall.
            let later = transfer.firsts[gap.position..].iter();
            let unseen = later.take_while(|&&own| timeline.packets[own].marks.unseen);
            let least = datagrams(gap.before).max(1);
            return (least, Some(least + unseen.count() as u32));
        }
        let early = transfer.firsts.iter().filter(|&&own| is_unaware(own));
        (early.map(|&own| datagrams(own)).max().unwrap_or(1), None)
    }

    /// Whether the sender stopped with more to send and credit left. After a loss, something other than
    /// an ACK may be what lets it go on.
    pub(super) fn stopped_unhindered(&self, gap: Gap) -> bool {
        let (before, state) = (
            &self.timeline.packets[gap.before],
            self.departure(gap.before),
        );
        let limit = self.history(gap.before).limit_at(before.sent);
        // Only a probe passes a full window, so it was a pacer that stopped the sender.
        let after = self.departure(gap.next);
        let had_room = after.bytes_in_flight > state.bytes_in_flight && !after.is_on_timer;
        let is_long = self.is_a_round(gap)
            || self.sent(gap.next) - before.sent > PROMPT
                && state.bytes_in_flight >= LEAST_INITIAL_WINDOW
                && !had_room;
        // The size of a datagram that no capture holds is an estimate.
        let mut earlier = gap.transfer.firsts[..gap.position].iter();
        let is_estimate = earlier.any(|&own| self.timeline.packets[own].marks.unseen);
        let limit =
            limit.map(|limit| limit.saturating_add(USELESS_CREDIT * u32::from(is_estimate)));
        is_long
            && before.has_more()
            && !self.timeline.follows_on_link(gap.before, gap.next)
            && !self.ends_first_pacing(gap)
            && limit.is_none_or(|limit| state.bytes_sent + self.payload(gap.next) <= limit)
    }

    pub(super) fn window_of(&self, transfer: &Transfer) -> InitialWindow {
        match self.window_bounds(transfer) {
            (least, Some(most)) if least == most => InitialWindow::Exactly(least),
            (least, _) => InitialWindow::AtLeast(least),
        }
    }

    /// Its writes count UDP payload, so that the model sends as many datagrams as the sender did.
    pub(super) fn model_within(
        &self,
        transfer: &Transfer,
        bounds: (u32, Option<u32>),
    ) -> FlightModel {
        let (timeline, from) = (self.timeline, transfer.from);
        let segment = self.full_payload(transfer);
        let window = match bounds {
            (least, Some(_)) => least,
            (least, None) => least.max(first_burst(USUAL_INITCWND)),
        };
        FlightModel {
            writes: self.writes(transfer, segment),
            constraints: Constraints {
                segment,
                header: timeline.header_bytes,
                framing: segment.saturating_sub(timeline.segment[from]),
                window,
                amplification: self.first_round(transfer, segment),
                one_way: timeline.geometry.one_way,
                byte_time: timeline.byte_time[from],
                return_byte_time: timeline.byte_time[from.other()],
                ..Constraints::default()
            },
        }
    }

    /// The datagrams that the amplification limit lets leave, if there is one.
    fn first_round(&self, transfer: &Transfer, segment: u32) -> Option<u32> {
        let first = transfer.firsts[0];
        let allowed = self
            .history(first)
            .limit_at(self.sent(first) + self.lead(first))?;
        let spent = self.departure(first).bytes_sent - self.payload(first);
        let credit = allowed.saturating_sub(spent);
        let stall = self
            .holds(transfer)
            .next()
            .filter(|(_, hold)| matches!(hold, Hold::Amplification { .. }));
        let used = stall.map(|(gap, _)| self.departure(gap.before).bytes_sent - spent);
        // A stall shows whether this server sends a whole datagram on its last credit.
        let used = used.filter(|used| used.abs_diff(credit) < segment);
        Some(
            used.map_or(credit.div_ceil(segment), |used| {
                (used + segment / 2) / segment
            })
            .max(1),
        )
    }

    /// Rule: a write ends where the host paused between two messages.
    fn writes(&self, transfer: &Transfer, segment: u32) -> Vec<Write> {
        let (timeline, mut writes) = (self.timeline, Vec::<Write>::new());
        let mut written = Coverage::default();
        for (position, &index) in transfer.firsts.iter().enumerate() {
            let before = position
                .checked_sub(1)
                .map(|at| &timeline.packets[transfer.firsts[at]]);
            let pause =
                (self.sent(index) - before.map_or(transfer.asked, |own| own.sent)).or_zero();
            let is_last = position + 1 == transfer.firsts.len();
            let filler = if is_last {
                timeline.datagrams[index].filler
            } else {
                0
            };
            // A datagram may share its room with a retransmission.
            let pieces = timeline.datagrams[index].pieces();
            let repeated: u32 = pieces
                .map(|own| own.end - own.start - written.add(own))
                .sum();
            let bytes = self
                .payload(index)
                .saturating_sub(filler + repeated)
                .clamp(1, segment);
            let own_pause = || {
                let cause = self
                    .release_of_first(transfer, position)
                    .wait?
                    .reason
                    .cause();
                let is_own = before.is_none()
                    || cause.side().is_some()
                        && self.blocked(Gap::at(transfer, position)).is_none();
                is_own.then_some(cause)
            };
            let may_be_new = before.is_none_or(|before| !before.has_more() && pause >= SCHEDULING);
            match (may_be_new.then(own_pause).flatten(), writes.last_mut()) {
                (None, Some(last)) => last.bytes += bytes,
                (cause, _) => writes.push(Write {
                    bytes,
                    pause,
                    cause: cause.unwrap_or(Cause::Unattributed),
                    blocked: false,
                }),
            }
        }
        writes
    }
}
