//! The waits that the walk met.

use std::mem::discriminant;

use super::Spent;
use super::flight::Flight;
use super::release::{Hold, Release};
use crate::Cause;
use crate::time::Nanos;
use crate::timeline::{NOISE, Passage, Timeline};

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
    WindowOrDrop,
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
            | Self::WindowOrDrop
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
}

fn busy(timeline: &Timeline, flight: &Flight) -> bool {
    timeline.transmission(flight.from, flight.end - flight.start) > timeline.rtt()
}
