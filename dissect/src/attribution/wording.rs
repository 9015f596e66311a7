//! The finding that tells of each kind of stall.

use super::flight::Flight;
use super::release::Hold;
use super::stall::{Kind, Stall};
use crate::time::{MILLI, format_nanos, micros};
use crate::timeline::{NOISE, Timeline};
use crate::units::{format_count, format_rate};
use crate::{Code, Finding, Side, Transport};

impl Stall {
    pub(super) fn finding(&self, timeline: &Timeline, flight: &Flight) -> Option<Finding> {
        if self.kind != Kind::Drop && self.cost < Self::least_cost(timeline) {
            return None;
        }
        let mut frames: Vec<_> = self
            .passages
            .iter()
            .map(|&at| timeline.passages[at].frame)
            .collect();
        frames.retain(|&frame| frame > 0);
        frames.sort_unstable();
        frames.dedup();
        if frames.is_empty() {
            frames.push(timeline.passages[timeline.last].frame);
        }
        let (code, what) = self.describe(timeline, flight, &name_frames(&frames));
        let message = match self.cost {
            0 => format!("At no cost: {what}."),
            cost => format!("{}: {what}.", format_nanos(cost)),
        };
        Some(Finding::new(code, message, frames).costing(self.kind.cause(), micros(self.cost)))
    }

    fn describe(&self, timeline: &Timeline, flight: &Flight, frames: &str) -> (Code, String) {
        let (sender, receiver) = (flight.from, flight.from.other());
        let undecided = |what: String, decider: Side| {
            (
                Code::Ambiguous,
                format!("{what} ({frames}); a capture at the {decider} would decide it"),
            )
        };
        match self.kind {
            Kind::Held {
                hold,
                in_flight,
                over,
            } => held(timeline, sender, hold, in_flight, over, frames),
            Kind::Pacing => (
                Code::Pacing,
                format!("the {sender} spaced its packets out, as BBR and QUIC do ({frames})"),
            ),
            Kind::SlowLink => {
                let byte_time = timeline.byte_time[sender].max(f64::MIN_POSITIVE);
                let (bytes, rate) = (
                    format_count((flight.end - flight.start).into()),
                    format_rate(8e9 / byte_time),
                );
                (
                    Code::SlowLink,
                    format!(
                        "the {sender}'s {bytes} bytes went through a link of about {rate} ({frames})"
                    ),
                )
            }
            Kind::Queueing => (
                Code::Queueing,
                format!("packets took longer than the path's least delay ({frames})"),
            ),
            Kind::Reordering => (
                Code::Reordering,
                format!("a packet of the {sender}'s was held up and overtaken ({frames})"),
            ),
            Kind::Drop => self.dropped(timeline, flight, frames),
            Kind::ShrunkWindow => (
                Code::LossShrankWindow,
                format!(
                    "a drop shrank the {sender}'s congestion window, so its flight needed more round trips ({frames})"
                ),
            ),
            Kind::HostOrTimer => undecided(
                format!(
                    "either the {sender} was slow, or a packet was dropped and a timer sent it again"
                ),
                sender,
            ),
            Kind::WindowOrDrop => undecided(
                format!(
                    "either the {sender}'s window held back the packet that was then dropped, or this is part of the drop's cost"
                ),
                sender,
            ),
            Kind::QueueOrHost => undecided(
                format!(
                    "either the network held a packet, or the {receiver} was slow to answer it"
                ),
                receiver,
            ),
            Kind::QueueOrCapture => (
                Code::Ambiguous,
                format!(
                    "either packets queued, or the fault in the capture makes it look so ({frames}); a clean capture would decide it"
                ),
            ),
            Kind::Unexplained => (
                Code::Ambiguous,
                format!(
                    "the {sender} paused inside its flight, for an ACK that the capture lacks or for its own work ({frames}); spans, or a capture without gaps at the {sender}, would decide it"
                ),
            ),
        }
    }

    fn dropped(&self, timeline: &Timeline, flight: &Flight, frames: &str) -> (Code, String) {
        let [dropped, repair] = [0, 1].map(|at| &timeline.passages[self.passages[at]]);
        let (sender, wait) = (flight.from, repair.sent - dropped.sent);
        let again = format!("and sent again after {} ({frames})", format_nanos(wait));
        if dropped.is_syn() {
            return match (dropped.ack, timeline.peer_offset) {
                (0, Some(_)) => (Code::SynLoss, format!("the SYN was dropped, {again}")),
                (0, None) => (
                    Code::SynLoss,
                    format!("the SYN or its answer was dropped, {again}"),
                ),
                _ => (
                    Code::SynAckLoss,
                    format!("the SYN-ACK was dropped, {again}"),
                ),
            };
        }
        let rtt = timeline.rtt();
        let followed = (timeline.sent_by(sender)).any(|(_, p)| {
            p.start >= dropped.end
                && !p.is_empty()
                && p.repeats.is_none()
                && p.arrived.is_some_and(|at| at < repair.sent)
        });
        const BY_ACKS: &str = "later ACKs showed the hole";
        let (code, how) = match timeline.transport {
            _ if followed && wait < 2 * rtt + 2 * NOISE => (Code::FastRetransmit, BY_ACKS),
            Transport::Quic => (Code::ProbeTimeout, "only the probe timer could notice"),
            // No timeout is shorter than 200 ms.
            Transport::Tcp if followed && wait < 190 * MILLI => (Code::FastRetransmit, BY_ACKS),
            Transport::Tcp if !followed && wait < 4 * rtt + 300 * MILLI => (
                Code::TailLoss,
                "it was the last, so only the tail probe's timer could notice",
            ),
            Transport::Tcp => (
                Code::RetransmissionTimeout,
                "the retransmission timer had to run out",
            ),
        };
        (
            code,
            format!("a packet of the {sender}'s was dropped, {again}; {how}"),
        )
    }
}

fn held(
    timeline: &Timeline,
    sender: Side,
    hold: Hold,
    in_flight: u32,
    over: u32,
    frames: &str,
) -> (Code, String) {
    let over = format_count(over.into());
    let unit = match (timeline.transport, in_flight) {
        (Transport::Tcp, 1) => "segment",
        (Transport::Tcp, _) => "segments",
        (Transport::Quic, 1) => "datagram",
        (Transport::Quic, _) => "datagrams",
    };
    let stopped = format!("the {sender} stopped after {in_flight} {unit} ({frames})");
    let overlap = timeline
        .transmission(
            sender,
            in_flight.saturating_sub(1) * timeline.segment[sender],
        )
        .min(timeline.rtt());
    match hold {
        Hold::Congestion if in_flight == 0 => (
            Code::WindowStall,
            format!(
                "the {sender}'s flight exceeds an initial window of ten segments, drop or no drop ({frames})"
            ),
        ),
        Hold::Congestion if overlap >= NOISE => (
            Code::WindowStall,
            format!(
                "{stopped}, and its flight is {over} bytes over the initial window; the link was busy for {} of the wait, which a larger window would not save",
                format_nanos(overlap)
            ),
        ),
        Hold::Congestion => (
            Code::WindowStall,
            format!("{stopped}, and its flight is {over} bytes over the initial window"),
        ),
        Hold::Receiver => (
            Code::ReceiveWindowStall,
            format!(
                "{stopped}, and its flight is {over} bytes over the {}'s receive window",
                sender.other()
            ),
        ),
        Hold::Amplification { allowed } => (
            Code::AmplificationStall,
            format!(
                "{stopped}: until it knows the client's address it may send {} bytes, three times what it received, and {over} bytes of its handshake data were still to go",
                format_count(allowed.into())
            ),
        ),
        Hold::Nagle => (
            Code::NagleStall,
            format!(
                "the {sender} held a short segment until an earlier one was acknowledged ({frames})"
            ),
        ),
        Hold::NagleOrCongestion => (
            Code::Ambiguous,
            format!(
                "{stopped}, for Nagle's algorithm or for an initial window of four; its TCP_NODELAY setting would decide it"
            ),
        ),
        Hold::CongestionOrHost => (
            Code::Ambiguous,
            format!(
                "{stopped}, for a small congestion window or for its own work; its initcwnd, or spans, would decide it"
            ),
        ),
        Hold::CongestionOrRepair => (
            Code::Ambiguous,
            format!(
                "{stopped}, and then either its window opened or it repaired a drop; the key log would decide it"
            ),
        ),
        Hold::SingleSegment => (
            Code::Ambiguous,
            format!(
                "{stopped}, for an initial window of one or because its SYN had been dropped; a capture at the {sender} would decide it"
            ),
        ),
    }
}

pub(super) fn name_frames(frames: &[u64]) -> String {
    match frames {
        [] => "no frame".to_owned(),
        [only] => format!("frame {only}"),
        [first, .., last] => format!("frames {first} to {last}"),
    }
}
