//! Why each packet of a flight left when it did, and no sooner.

use super::flight::USUAL_WINDOW;
use crate::time::{MICRO, Nanos};
use crate::timeline::{NOISE, Passage, Timeline};
use crate::{Side, Transport};

/// Packets closer than this are one burst.
pub(super) const BURST: Nanos = 100 * MICRO;
/// Linux paces nothing of a connection's first ten segments.
const UNPACED_SEGMENTS: usize = 10;
/// The fewest datagrams that RFC 9002's initial window of about 12,000 bytes holds.
const QUIC_WINDOW: u32 = 8;

/// What a packet waited for after the one before it, or after the flight was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Release {
    /// Its sender's application.
    Host,
    Pacing,
    /// The passage `ack`, with `in_flight` packets unacknowledged before it.
    Ack {
        ack: usize,
        hold: Hold,
        in_flight: u32,
    },
    /// Its sender's application, or a timer that repaired an unseen drop.
    HostOrTimer,
    /// Something in the transport that the capture does not show.
    Unexplained,
}

/// Why a packet needed an ACK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Congestion,
    Receiver,
    /// QUIC's limit of three times what was received, which came to `allowed` bytes.
    Amplification {
        allowed: u32,
    },
    Nagle,
    NagleOrCongestion,
    CongestionOrHost,
    /// In QUIC without keys, a repair looks like any other packet.
    CongestionOrRepair,
    /// A window of one, which a SYN that was dropped out of sight would also leave.
    SingleSegment,
}

/// The sender's state as one packet was due.
struct Sender<'a> {
    timeline: &'a Timeline,
    packet: &'a Passage,
    /// The packet before it in the flight.
    before: Option<&'a Passage>,
    /// When that one left, or the flight was asked for.
    since: Nanos,
    /// The initial window, once a stall has shown it.
    window: Option<u32>,
    flight_start: u32,
}

/// What was unacknowledged at some moment.
struct Outstanding {
    acked: u32,
    /// The offset up to which the receive window reached.
    edge: u32,
    packets: u32,
    /// The end of the latest short segment, if Nagle's algorithm may be waiting for its ACK.
    short: Option<u32>,
}

/// Explains the first copies of a flight's packets, given in stream order.
pub(super) fn explain(
    timeline: &Timeline,
    asked: Nanos,
    firsts: impl Iterator<Item = usize>,
) -> Vec<(usize, Release)> {
    let mut packets = Vec::with_capacity(firsts.size_hint().0);
    let (mut before, mut window, mut flight_start) = (None::<&Passage>, None, None);
    for index in firsts {
        let packet = &timeline.passages[index];
        let since = before.map_or(asked, |before| before.sent.max(asked));
        let flight_start = *flight_start.get_or_insert(packet.start);
        let release = Sender {
            timeline,
            packet,
            before,
            since,
            window,
            flight_start,
        }
        .release();
        if let Release::Ack {
            hold: Hold::Congestion | Hold::SingleSegment,
            in_flight,
            ..
        } = release
        {
            window.get_or_insert(in_flight);
        }
        packets.push((index, release));
        before = Some(packet);
    }
    // One short gap is a busy host; pacing spaces the whole flight.
    let mut paced = packets
        .iter()
        .enumerate()
        .filter(|(_, (_, release))| *release == Release::Pacing);
    if let (Some((at, &(index, _))), None) = (paced.next(), paced.next())
        && timeline.passages[index].sent - timeline.passages[packets[at - 1].0].sent < 2 * NOISE
    {
        packets[at].1 = Release::Host;
    }
    packets
}

impl Sender<'_> {
    fn release(&self) -> Release {
        let gap = self.packet.sent - self.since;
        if gap < BURST || self.packet.data_bytes() == 0 {
            return Release::Host;
        }
        if self.packet.may_be_repair {
            return Release::HostOrTimer;
        }
        if self.timeline.relayed && self.packet.from == Side::Server {
            // What the real server was waiting for lies behind the relay.
            let stalled = self.before.is_some() && gap > self.timeline.one_way;
            return if stalled {
                Release::Unexplained
            } else {
                Release::Host
            };
        }
        let outstanding = self.outstanding(self.since);
        if let Some(release) = self.awaited_ack(&outstanding) {
            return release;
        }
        let rtt = self.timeline.rtt();
        // Without keys, QUIC's repairs look like new data.
        let unread = self.timeline.transport == Transport::Quic && self.packet.unfinished.is_none();
        if unread && self.before.is_some() && gap > (rtt * 9 / 10).max(5 * NOISE) {
            return Release::HostOrTimer;
        }
        let paces = self.earlier().count() >= UNPACED_SEGMENTS;
        match self.has_more() {
            true if paces && ((rtt / 100).max(3 * BURST)..=rtt / 2).contains(&gap) => {
                Release::Pacing
            }
            // Under Nagle's algorithm, a write's short tail stays behind while the host works on.
            true if gap > self.tolerance()
                && outstanding.short.is_none()
                && rtt > NOISE
                && !self.is_quic_host() =>
            {
                Release::Unexplained
            }
            _ if gap > rtt / 2 && gap > self.tolerance() && self.echoes_missed_packet() => {
                Release::Unexplained
            }
            _ => Release::Host,
        }
    }

    /// Whether it echoes a timestamp that no captured packet has: it may have awaited that one.
    fn echoes_missed_packet(&self) -> bool {
        let Some((_, echo)) = self.packet.stamps.filter(|&(_, echo)| echo != 0) else {
            return false;
        };
        let mut others = self.timeline.sent_by(self.packet.from.other());
        self.before.is_some()
            && !others.any(|(_, other)| other.stamps.is_some_and(|(value, _)| value == echo))
    }

    /// QUIC is sent by the application, so at its capture a pause with no ACK in sight is its own.
    fn is_quic_host(&self) -> bool {
        self.timeline.transport == Transport::Quic && self.timeline.witnessed[self.packet.from]
    }

    fn has_more(&self) -> bool {
        self.before
            .is_some_and(|before| before.has_more() && before.sent == self.since)
    }

    /// How exactly the sender's times are known.
    fn tolerance(&self) -> Nanos {
        match self.timeline.witnessed[self.packet.from] {
            true => NOISE,
            false => 2 * NOISE + 2 * self.timeline.jitter,
        }
    }

    /// First copies of the sender's data before this packet.
    fn earlier(&self) -> impl Iterator<Item = &Passage> {
        (self
            .timeline
            .sent_by(self.packet.from)
            .map(|(_, passage)| passage))
        .filter(|p| p.data_bytes() > 0 && p.repeats.is_none() && p.end <= self.packet.start)
    }

    /// What reached the sender, with when.
    fn heard(&self) -> impl Iterator<Item = (usize, &Passage, Nanos)> + Clone {
        (self.timeline.sent_by(self.packet.from.other()))
            .filter_map(|(index, passage)| Some((index, passage, passage.arrived?)))
    }

    fn acked_at(&self, moment: Nanos) -> (u32, u32) {
        let heard = self.heard().filter(|&(_, _, arrived)| arrived <= moment);
        let (acked, edge) = heard.fold((0, None), |(acked, edge), (_, ack, _)| {
            (
                ack.ack.max(acked),
                edge.max(Some(ack.ack.saturating_add(ack.window))),
            )
        });
        (acked, edge.unwrap_or(u32::MAX))
    }

    fn outstanding(&self, moment: Nanos) -> Outstanding {
        let (acked, edge) = self.acked_at(moment);
        let unacked = || self.earlier().filter(move |passage| passage.end > acked);
        let shorts = || unacked().filter(|passage| !passage.full);
        // Nagle's algorithm never has two short segments in flight.
        let nagle = self.timeline.transport == Transport::Tcp && shorts().count() == 1;
        Outstanding {
            acked,
            edge,
            packets: unacked().count() as u32,
            short: shorts().next().map(|short| short.end).filter(|_| nagle),
        }
    }

    /// The release by an ACK, if the packet left as one arrived and had a reason to wait for it.
    fn awaited_ack(&self, outstanding: &Outstanding) -> Option<Release> {
        let (timeline, packet) = (self.timeline, self.packet);
        let near = timeline.witnessed[packet.from];
        // At the sender, the capture may have missed the very ACK, and have the one just after it.
        let early = match near {
            true if timeline.rtt() > 4 * NOISE => NOISE / 4,
            true => 0,
            false => self.tolerance(),
        };
        let acks = self.heard().filter(|&(_, _, arrived)| {
            arrived > self.since + BURST && arrived <= packet.sent + early
        });
        let first = |wanted: &dyn Fn(&Passage) -> bool| {
            (acks.clone().filter(|(_, ack, _)| wanted(ack))).min_by_key(|&(_, _, arrived)| arrived)
        };
        let advances = |ack: &Passage| ack.ack > outstanding.acked || ack.sack.is_some();
        let window_full = self.window_is_full(outstanding);

        let (hold, (ack, _, arrived)) = if let Some(allowed) = self.amplification_limit() {
            (Hold::Amplification { allowed }, first(&|_| true)?)
        } else if packet.end > outstanding.edge {
            (
                Hold::Receiver,
                first(&|ack| ack.ack.saturating_add(ack.window) >= packet.end)?,
            )
        } else if let Some(short) = outstanding.short.filter(|_| !packet.full && !window_full)
            && let Some(covering) = first(&|ack| ack.ack >= short)
        {
            // A window of four would have let it go with the first ACK; Nagle waits for this one.
            let waited_longer =
                timeline.witnessed[packet.from] && first(&advances)?.0 != covering.0;
            let unsure = outstanding.packets == 4 && self.window.is_none() && !waited_longer;
            (
                if unsure {
                    Hold::NagleOrCongestion
                } else {
                    Hold::Nagle
                },
                covering,
            )
        } else {
            let earliest = first(&advances)?;
            let latest = acks
                .clone()
                .filter(|&(_, ack, arrived)| advances(ack) && arrived <= packet.sent);
            let ack = match packet.sent - earliest.2 <= self.tolerance() {
                true => earliest,
                false => latest.max_by_key(|&(_, _, arrived)| arrived)?,
            };
            (self.congestion(outstanding, window_full)?, ack)
        };

        // Seen from afar, the ACK may have been held up on its way to a sender that was surely waiting.
        let surely_waiting = hold != Hold::Nagle && (window_full || self.has_more());
        let long_wait = arrived - self.since > timeline.rtt() / 4;
        let slack = if !near && surely_waiting && long_wait {
            timeline.rtt() / 4
        } else {
            0
        };
        // On a quick path a loaded host often wakes at the same tick as the delayed-ACK timer. The
        // kernel lets a held segment go as it handles the ACK, so a later one was written later.
        if hold == Hold::Nagle && timeline.rtt() < NOISE && packet.sent - arrived > BURST {
            return None;
        }
        let in_flight = outstanding.packets;
        (packet.sent - arrived <= self.tolerance().max(slack)).then_some(Release::Ack {
            ack,
            hold,
            in_flight,
        })
    }

    /// Slow start adds a segment to the window for each one acknowledged.
    fn window_is_full(&self, outstanding: &Outstanding) -> bool {
        let in_flight = outstanding.packets;
        let acked = self
            .earlier()
            .filter(|p| p.start >= self.flight_start && p.end <= outstanding.acked);
        match self.window {
            Some(window) => in_flight >= window + acked.count() as u32,
            None => in_flight > 0 && in_flight.is_multiple_of(USUAL_WINDOW),
        }
    }

    /// Whether a congestion window can have stopped the sender where it stopped.
    fn congestion(&self, outstanding: &Outstanding, window_full: bool) -> Option<Hold> {
        let before = self.before?;
        let inside_write = before.unfinished != Some(false);
        let unseen_syns = self.packet.from == Side::Client && !self.timeline.witnessed.client;
        let quic = self.timeline.transport == Transport::Quic;
        match outstanding.packets {
            0 => None,
            // RFC 9002 §7.2: no window is below two datagrams.
            1 if quic => None,
            // On a path as quick as the hosts, some ACK arrives at any moment.
            _ if !window_full && self.timeline.rtt() < NOISE => None,
            ..QUIC_WINDOW if quic && self.packet.sent - self.since < self.timeline.one_way => None,
            ..QUIC_WINDOW if quic && before.unfinished.is_none() => Some(Hold::CongestionOrRepair),
            ..QUIC_WINDOW if quic => before.has_more().then_some(Hold::Congestion),
            1 if before.full && unseen_syns && self.window.is_none() => Some(Hold::SingleSegment),
            _ if window_full || before.full => Some(Hold::Congestion),
            1 => None,
            _ if self.timeline.rtt() < 4 * NOISE => None,
            count if inside_write || count >= USUAL_WINDOW => Some(Hold::Congestion),
            _ => Some(Hold::CongestionOrHost),
        }
    }

    /// The bytes that a QUIC server was allowed, if this packet exceeds them (RFC 9000 §8.1).
    fn amplification_limit(&self) -> Option<u32> {
        let timeline = self.timeline;
        if timeline.transport != Transport::Quic || self.packet.from != Side::Server {
            return None;
        }
        let received = || {
            self.heard()
                .filter(|&(_, _, arrived)| arrived <= self.since + BURST)
        };
        if received().any(|(_, passage, _)| passage.validates) {
            return None;
        }
        let payload = |passage: &Passage| passage.size.saturating_sub(timeline.header_bytes);
        let allowed = 3 * received()
            .map(|(_, passage, _)| payload(passage))
            .sum::<u32>();
        let sent = timeline
            .sent_by(Side::Server)
            .filter(|(_, passage)| passage.sent <= self.since);
        let sent: u32 = sent.map(|(_, passage)| payload(passage)).sum();
        (sent + payload(self.packet) > allowed).then_some(allowed)
    }
}
