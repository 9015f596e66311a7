//! Resets: who really sent one, and what provoked it.

use super::Case;
use crate::base::offset::Offset;
use crate::base::thresholds::{SCHEDULING, SOONEST_FEEDBACK, TELLING_RTT};
use crate::model::{Evidence, Forgery, Ignored, Side};
use crate::observed::trace::CapturedPacket;
use crate::transport::Clue;

impl Case<'_> {
    /// Rule: a reset is forged if it differs from its supposed sender's packets in its TTL, comes
    /// before they could, or is contradicted by that side's later packets or by its own capture.
    pub(super) fn forged(&self, reset: &CapturedPacket) -> Option<Clue> {
        let name = reset.from;
        let genuine = || self.scene.sent_by(name).filter(|packet| !packet.is_reset());
        let usual = genuine().next().filter(|_| reset.is_reset())?;
        let carries_on = genuine().find(|later| {
            later.at.since(reset.at) > SCHEDULING
                && (later.ack > reset.ack && reset.acknowledges()
                    || name == Side::Server && later.has_data())
        });
        let (sign, witness) = if genuine().all(|packet| packet.ttl != reset.ttl) {
            (
                Forgery::Ttl {
                    ttl: reset.ttl,
                    usual: usual.ttl,
                },
                usual,
            )
        } else if let Some(provoking) = self.answered_too_soon(reset) {
            (
                Forgery::TooSoon {
                    after_us: reset.at.since(provoking.at).as_micros(),
                },
                provoking,
            )
        } else if self.is_absent_from_its_own_capture(reset) {
            (Forgery::NotInPeer, reset)
        } else {
            (Forgery::CarriesOn, carries_on?)
        };
        Some((
            Evidence::ForgedReset {
                in_name_of: name,
                sign,
            },
            self.scene.frames([witness.frame, reset.frame]),
        ))
    }

    fn answered_too_soon(&self, reset: &CapturedPacket) -> Option<&CapturedPacket> {
        let round_trip = self.scene.timeline.geometry.distance[reset.from] * 2;
        let provoking = self
            .scene
            .sent_by(reset.from.other())
            .find(|packet| packet.has_data() && packet.carries(reset.ack.previous()))?;
        (round_trip >= TELLING_RTT && reset.at.since(provoking.at) < round_trip * SOONEST_FEEDBACK)
            .then_some(provoking)
    }

    /// That capture must go on past the time at which the reset would have left.
    fn is_absent_from_its_own_capture(&self, reset: &CapturedPacket) -> bool {
        let geometry = &self.scene.timeline.geometry;
        let Some((peer, (_, offset))) = self
            .peer
            .zip(geometry.peer_clock.filter(|&(side, _)| side == reset.from))
        else {
            return false;
        };
        let packets = &peer.trace.packets;
        let until = peer
            .related_traffic
            .watched_until
            .max(packets[packets.len() - 1].at);
        until > reset.at.after(offset - geometry.one_way + SCHEDULING)
            && !packets
                .iter()
                .any(|packet| packet.from == reset.from && packet.is_reset())
    }

    /// Rule: the server's host ignored what it received. See `place::segments` for the retransmissions.
    pub(super) fn listen_queue(&self) -> Option<Clue> {
        let mut ignored = self
            .scene
            .timeline
            .packets
            .iter()
            .filter(|packet| packet.marks.ignored)
            .peekable();
        let what = if ignored.peek()?.is_syn() {
            Ignored::Syn
        } else {
            Ignored::Hello
        };
        Some((
            Evidence::ListenQueue { ignored: what },
            self.scene.frames(ignored.map(|packet| packet.frame)),
        ))
    }

    /// Rule: under a SYN cookie, a full queue ignores the ACK and a hello's first segment, and the
    /// second no longer fits the cookie. Evidence: nothing was acknowledged, and one reset without
    /// an ACK answers the second. A closed socket would have reset all three.
    pub(super) fn fits_syn_cookie(&self, reset: &CapturedPacket) -> bool {
        let answers = || {
            self.scene
                .sent_by(Side::Server)
                .filter(|packet| !packet.is_syn())
        };
        let earlier = self
            .scene
            .sent_by(Side::Client)
            .filter(|packet| packet.has_data() && packet.frame < reset.frame);
        let later_segments = self
            .scene
            .sent_by(Side::Client)
            .filter(|packet| packet.has_data() && packet.start > Offset::FIRST)
            .count();
        reset.from == Side::Server
            && answers().all(|packet| packet.is_reset() && !packet.acknowledges())
            && earlier.count() >= 2
            && answers().count() <= later_segments
    }
}
