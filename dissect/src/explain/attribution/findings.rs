//! The evidence for each stall that is worth telling of.

use super::Attribution;
use super::charges::least_cost;
use super::stall::Stall;
use crate::base::thresholds::SCHEDULING;
use crate::base::time::{Nanos, Ratio};
use crate::model::{Cause, Evidence, Finding, PerSide, Side};
use crate::place::Timeline;
use crate::sender::{Backlog, Hold, Reason, SenderReplay};

/// A host is named when it took this share of the handshake, and longer than any usual
/// cryptography does. Judgements.
const SLOW_HOST: (Ratio, Nanos) = (Ratio(1, 10), Nanos::millis(10));
/// Nearly every real path queues a little. It is named from this share of the handshake, and this
/// much time. Judgements.
const NOTABLE_QUEUE: (Ratio, Nanos) = (Ratio(1, 10), Nanos::millis(3));

impl Attribution<'_> {
    /// Leaves out the drops of `explained`, for which a diagnosis has a finding. `held_back` is for
    /// how long spans show the server to have been idle.
    pub(crate) fn findings<'a>(
        &'a self,
        timeline: &'a Timeline,
        explained: Option<Side>,
        held_back: Nanos,
    ) -> impl Iterator<Item = Finding> + 'a {
        let stalls = self
            .stalls
            .iter()
            .filter(move |stall| explained.is_none_or(|side| !stall.is_loss_of(side)));
        let stalls = stalls.filter_map(|stall| stall.finding(timeline, &*self.senders));
        let held_back = Some(held_back).filter(|&time| is_notable(time, timeline));
        let held_back = held_back.and_then(|time| {
            let (_, frame) = self
                .pauses(Side::Server)
                .max_by_key(|(pause, _)| pause.end - pause.start)?;
            Some((
                time,
                Finding::charged(Evidence::HeldBack, vec![frame], Cause::Server, time),
            ))
        });
        let explained = PerSide {
            client: Nanos::ZERO,
            server: self.ignored() + held_back.as_ref().map_or(Nanos::ZERO, |&(time, _)| time),
        };
        let hosts = Side::BOTH
            .into_iter()
            .filter_map(move |side| self.slow_host(timeline, side, explained[side]));
        stalls
            .chain(held_back.map(|(_, finding)| finding))
            .chain(hosts)
    }

    /// What the drops of one side's packets cost.
    pub(crate) fn loss_of(&self, side: Side) -> Nanos {
        self.stalls
            .iter()
            .filter(|stall| stall.is_loss_of(side))
            .map(|stall| stall.cost)
            .sum()
    }

    /// What it cost that the server's host ignored packets.
    pub(crate) fn ignored(&self) -> Nanos {
        self.stalls
            .iter()
            .filter(|stall| stall.reason == Reason::Ignored)
            .map(|stall| stall.cost)
            .sum()
    }

    /// When a host paused on the critical path, with the frame that ended each pause.
    pub(crate) fn pauses(
        &self,
        side: Side,
    ) -> impl Iterator<Item = (std::ops::Range<Nanos>, u64)> + '_ {
        let own = self
            .path
            .iter()
            .filter(move |stretch| stretch.cause == Cause::host(side));
        own.map(|stretch| (stretch.start..stretch.end, stretch.frame))
    }

    /// Other findings have the `explained` part of its time.
    fn slow_host(&self, timeline: &Timeline, side: Side, explained: Nanos) -> Option<Finding> {
        let own = || {
            self.path
                .iter()
                .filter(|stretch| stretch.cause == Cause::host(side))
        };
        let cost = own().map(|stretch| stretch.length()).sum::<Nanos>() - explained;
        let longest = own().max_by_key(|stretch| stretch.length());
        let longest = longest.filter(|_| is_notable(cost, timeline))?;
        let evidence = Evidence::SlowHost {
            side,
            longest_us: longest.length().min(cost).as_micros(),
        };
        let frames = Vec::from_iter(Some(longest.frame).filter(|&frame| frame > 0));
        Some(Finding::charged(evidence, frames, Cause::host(side), cost))
    }
}

fn is_notable(host_time: Nanos, timeline: &Timeline) -> bool {
    host_time >= (timeline.end * SLOW_HOST.0).max(SLOW_HOST.1)
}

impl Stall {
    fn is_loss_of(&self, side: Side) -> bool {
        self.reason.cause() == Cause::Loss && self.sender == side
    }

    fn finding(&self, timeline: &Timeline, senders: &dyn SenderReplay) -> Option<Finding> {
        let least = match self.reason {
            Reason::Drop => Nanos::ZERO,
            Reason::Queueing => (timeline.end * NOTABLE_QUEUE.0).max(NOTABLE_QUEUE.1),
            _ => least_cost(timeline),
        };
        if self.cost < least {
            return None;
        }
        let mut frames = timeline.frames(&self.packets);
        if frames.is_empty() {
            frames.push(timeline.packets[timeline.last].frame);
        }
        let evidence = self.evidence(timeline, senders)?;
        Some(Finding::charged(
            evidence,
            frames,
            self.reason.cause(),
            self.cost,
        ))
    }

    fn evidence(&self, timeline: &Timeline, senders: &dyn SenderReplay) -> Option<Evidence> {
        let (transfer, sender) = (senders.transfers().get(self.transfer)?, self.sender);
        Some(match self.reason {
            Reason::Propagation | Reason::Host(_) | Reason::Ignored => return None,
            Reason::Held(hold, backlog) => held(timeline, sender, hold, backlog),
            Reason::Pacing => Evidence::Pacing { sender },
            Reason::SlowLink => {
                // It may be the ACKs that went through a slow link.
                let rate = |side: Side| timeline.byte_time[side].bits_per_second();
                let bits_per_second = rate(sender).or(rate(sender.other()))?;
                Evidence::SlowLink {
                    sender,
                    bytes: transfer.bytes(),
                    bits_per_second,
                }
            }
            Reason::NoPath => Evidence::HelloBeforePath,
            Reason::Queueing => Evidence::Queueing,
            Reason::Reordering if was_reordered(timeline, sender) => {
                Evidence::Reordering { sender }
            }
            Reason::Reordering => Evidence::Queueing,
            Reason::Drop => senders.recovery(self.packets[0], self.packets[1]),
            Reason::ShrunkWindow => Evidence::WindowShrunk { sender },
            Reason::Undecided(between) => Evidence::Undecided {
                between,
                sender,
                segments_sent: None,
            },
        })
    }
}

fn held(timeline: &Timeline, sender: Side, hold: Hold, backlog: Option<Backlog>) -> Evidence {
    let segments_sent = backlog.map(|backlog| backlog.in_flight);
    let bytes_over = backlog.map(|backlog| backlog.bytes_unsent);
    match hold {
        Hold::CongestionWindow => {
            let ahead = segments_sent
                .unwrap_or(0)
                .saturating_sub(1)
                .saturating_mul(timeline.segment[sender]);
            let busy = timeline.byte_time[sender].of(ahead).min(timeline.rtt());
            Evidence::WindowFull {
                sender,
                transport: timeline.transport,
                segments_sent,
                bytes_over,
                link_busy_us: (busy >= SCHEDULING).then(|| busy.as_micros()),
            }
        }
        Hold::ReceiveWindow => Evidence::ReceiveWindowFull {
            sender,
            segments_sent,
            bytes_over,
        },
        Hold::Amplification { allowed } => Evidence::AmplificationLimit {
            segments_sent,
            allowed_bytes: allowed,
            bytes_over,
        },
        Hold::Nagle => Evidence::Nagle { sender },
        Hold::Undecided(between) => Evidence::Undecided {
            between,
            sender,
            segments_sent,
        },
    }
}

/// A late ACK sets off a spurious retransmission as well, so the claim needs a packet that was overtaken:
/// by later data, or by its own retransmission.
fn was_reordered(timeline: &Timeline, sender: Side) -> bool {
    timeline.sent_by(sender).any(|(_, packet)| {
        let original = packet
            .original
            .and_then(|first| timeline.packets[first].arrived());
        packet.marks.overtaken
            || original
                .zip(packet.arrived())
                .is_some_and(|(first, copy)| copy < first)
    })
}
