//! Packets that reached the server's host and got no answer, as when its listen queue is full.

use super::Case;
use crate::base::offset::Offset;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::place::segments::packet::EstimatedPacket;

/// Longer than any host delays an ACK in practice (Linux and Windows: 200 ms).
const SILENCE: Nanos = Nanos::millis(250);

impl Case<'_> {
    /// Rule: a kernel answers a SYN, and acknowledges the first data, unless it has no room for the
    /// connection. Evidence: the server's own capture holds them, their retransmissions, and no answer.
    pub(super) fn ignored(&self) -> Vec<usize> {
        let has_retransmissions = || {
            self.captured()
                .iter()
                .any(|packet| packet.original.is_some())
        };
        if !self.geometry.captured_at.server || !has_retransmissions() {
            return Vec::new();
        }
        let syns = self.unanswered(|packet| packet.is_syn(), Offset::ZERO);
        let data = self.unanswered(
            |packet| packet.has_data() && !packet.is_syn(),
            Offset::FIRST,
        );
        [syns, data].concat()
    }

    /// The client's packets of one kind from before anything past `acked` was acknowledged, but for
    /// the last, which drew that answer.
    fn unanswered(
        &self,
        is_of_kind: impl Fn(&EstimatedPacket) -> bool,
        acked: Offset,
    ) -> Vec<usize> {
        let is_answer = |packet: &EstimatedPacket| {
            packet.from == Side::Server
                && (packet.ack > acked || packet.sack.is_some() || packet.closes.is_some())
        };
        let answer = self.captured().iter().position(is_answer);
        let before = self.captured()[..answer.unwrap_or(self.captured().len())]
            .iter()
            .enumerate();
        let own: Vec<_> = before
            .filter(|(_, packet)| packet.from == Side::Client && is_of_kind(packet))
            .collect();
        let (Some((_, first)), Some((_, last))) = (own.first(), own.last()) else {
            return Vec::new();
        };
        // An answer that the capture missed shows in what the client does next.
        let was_heard = answer.is_none()
            && self
                .captured()
                .iter()
                .any(|packet| packet.from == Side::Client && packet.ack > acked);
        let is_ignored =
            last.passed - first.passed >= SILENCE && last.original.is_some() && !was_heard;
        let count = if is_ignored {
            own.len() - usize::from(answer.is_some())
        } else {
            0
        };
        own[..count].iter().map(|&(index, _)| index).collect()
    }
}
