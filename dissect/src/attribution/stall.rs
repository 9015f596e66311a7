//! The waits that the walk met, and the findings that tell of them.

use std::mem::discriminant;

use super::Spent;
use super::flight::Flight;
use super::release::{Hold, Release};
use crate::time::{MILLI, Nanos, format_nanos, micros};
use crate::timeline::{NOISE, Passage, Timeline};
use crate::units::{format_count, format_rate};
use crate::{Cause, Code, Finding, Side, Transport};

/// All the waits of one kind in one flight.
#[derive(Debug)]
pub(super) struct Stall {
    pub(super) flight: usize,
    pub(super) kind: Kind,
    pub(super) cost: Nanos,
    pub(super) passages: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A wait for an ACK, with `over` bytes of the flight still to send.
    Held {
        hold: Hold,
        in_flight: u32,
        over: u32,
    },
    Pacing,
    SlowLink,
    Queueing,
    Reordering,
    /// Its passages are the dropped packet and, where known, its repair.
    Drop,
    ShrunkWindow,
    HostOrTimer,
    QueueOrHost,
    QueueOrCapture,
    Unexplained,
}

impl Kind {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Held { hold: a, .. }, Self::Held { hold: b, .. }) => {
                discriminant(a) == discriminant(b)
            }
            _ => self == other,
        }
    }

    pub(super) fn cause(self) -> Cause {
        match self {
            Self::Held {
                hold: Hold::Congestion | Hold::Receiver | Hold::Amplification { .. },
                ..
            }
            | Self::Pacing => Cause::Window,
            Self::Held {
                hold: Hold::Nagle, ..
            } => Cause::Nagle,
            Self::SlowLink => Cause::Transmission,
            Self::Queueing | Self::Reordering => Cause::NetworkQueue,
            Self::Drop | Self::ShrunkWindow => Cause::Loss,
            Self::Held { .. }
            | Self::HostOrTimer
            | Self::QueueOrHost
            | Self::QueueOrCapture
            | Self::Unexplained => Cause::Unattributed,
        }
    }
}

impl Stall {
    /// The kind, cost and passages of each stall in a replayed flight. Without its drop it would
    /// have arrived at `due`.
    pub(super) fn of_replay(
        timeline: &Timeline,
        flight: &Flight,
        drop: Option<usize>,
        spent: &Spent,
        due: Nanos,
    ) -> Vec<(Kind, Nanos, Vec<usize>)> {
        let whole = vec![flight.packets[0].0, flight.completed_by];
        let observed = |cause: Cause| {
            flight.packets.windows(2).find_map(|pair| {
                let [(before, _), (index, release)] = [pair[0], pair[1]];
                let (kind, ack) = match release {
                    Release::Ack {
                        ack,
                        hold,
                        in_flight,
                    } => {
                        let over = flight.end.saturating_sub(timeline.passages[index].start);
                        (
                            Kind::Held {
                                hold,
                                in_flight,
                                over,
                            },
                            ack,
                        )
                    }
                    Release::Pacing => (Kind::Pacing, index),
                    Release::Unexplained => (Kind::Unexplained, index),
                    Release::Host | Release::HostOrTimer => return None,
                };
                (kind.cause() == cause).then(|| (kind, vec![before, ack, index]))
            })
        };
        let assumed = Kind::Held {
            hold: Hold::Congestion,
            in_flight: 0,
            over: 0,
        };
        let usual = [
            (Cause::Window, assumed),
            (
                Cause::Nagle,
                Kind::Held {
                    hold: Hold::Nagle,
                    in_flight: 0,
                    over: 0,
                },
            ),
            (Cause::Transmission, Kind::SlowLink),
            (Cause::NetworkQueue, Kind::Queueing),
            (Cause::Unattributed, Kind::HostOrTimer),
        ];
        let shrunk = flight.began_shrunk(timeline);
        let mut stalls: Vec<_> = (usual.into_iter().filter(|&(cause, _)| spent[cause] > 0))
            .map(|(cause, kind)| {
                let (kind, passages) = observed(cause)
                    .filter(|_| !shrunk)
                    .unwrap_or((kind, whole.clone()));
                (kind, spent[cause], passages)
            })
            .collect();

        let mut repair_cost = 0;
        if let Some(drop) = drop {
            let in_flight = |p: &Passage| p.repeats.is_some() && flight.holds(p);
            let repairs = || timeline.sent_by(flight.from).filter(|(_, p)| in_flight(p));
            let repaired = repairs()
                .filter_map(|(_, p)| p.arrived.filter(|&at| at <= flight.completed))
                .max();
            let then_stalled = repaired.is_some_and(|at| {
                flight.completed - at > timeline.rtt() / 2 && !busy(timeline, flight)
            });
            repair_cost = match repaired {
                Some(at) if then_stalled => (at - due).clamp(0, spent[Cause::Loss]),
                _ => spent[Cause::Loss],
            };
            let repair = repairs()
                .find(|(_, p)| p.overlaps(&timeline.passages[drop]) && p.arrived.is_some());
            stalls.push((
                Kind::Drop,
                repair_cost,
                vec![drop, repair.map_or(flight.completed_by, |(at, _)| at)],
            ));
        }
        if spent[Cause::Loss] > repair_cost {
            stalls.push((Kind::ShrunkWindow, spent[Cause::Loss] - repair_cost, whole));
        }
        stalls
    }

    /// Anything less is not worth a reader's time.
    pub(super) fn least_cost(timeline: &Timeline) -> Nanos {
        (timeline.end / 200).clamp(NOISE / 2, NOISE)
    }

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

fn busy(timeline: &Timeline, flight: &Flight) -> bool {
    timeline.transmission(flight.from, flight.end - flight.start) > timeline.rtt()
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
