//! Waits beside a complete handshake: for a lookup during it, and for an ACK after it.

use super::Case;
use crate::base::thresholds::{KERNEL_REACTION, SCHEDULING};
use crate::base::time::{Nanos, Ratio};
use crate::explain::attribution::Attribution;
use crate::model::{Evidence, Side};
use crate::place::PlacedPacket;
use crate::transport::Clue;

/// A server may begin its lookup as it accepts, before the hello has come. A judgement.
const HEAD_START: Nanos = Nanos::millis(50);
/// A lookup fills this share of the pause that it explains, and more if it is never answered,
/// since then only its start ties it to the pause. Judgements.
const FILLS: (Ratio, Ratio) = (Ratio(1, 2), Ratio(9, 10));
/// A shorter wait may be the application's own. A judgement.
const SHORTEST_HOLD: Nanos = Nanos::millis(5);
/// A busy client's wait for a CPU too often ends with the ACK by chance, so a held request waits
/// longer than a few time slices: in the client's capture, and in any other. Judgements.
const SHORTEST_REQUEST_HOLD: (Nanos, Nanos) = (Nanos::millis(15), Nanos::millis(25));

impl Case<'_> {
    /// Rule: a host waited for a lookup that began with its pause, and ended with it or never.
    pub(super) fn side_lookup(&self, attribution: &Attribution) -> Option<Clue> {
        let awaited =
            self.scene
                .own
                .related_traffic
                .lookups
                .iter()
                .filter_map(|&(side, lookup, went_on)| {
                    let (pause, _) = attribution
                        .pauses(side)
                        .find(|(_, frame)| *frame >= went_on)?;
                    let (began, length) = (
                        lookup.began.since(self.scene.timeline.origin),
                        pause.end - pause.start,
                    );
                    let earliest = pause.start
                        - if side == Side::Server {
                            HEAD_START
                        } else {
                            SCHEDULING
                        };
                    let (waited, share) = (
                        pause.end - began.max(pause.start),
                        if lookup.answered.is_some() {
                            FILLS.0
                        } else {
                            FILLS.1
                        },
                    );
                    let fits = began >= earliest.or_zero()
                        && waited >= (length * share).max(SHORTEST_HOLD);
                    fits.then_some((waited, side, lookup, went_on))
                });
        let (waited, side, lookup, went_on) = awaited.max_by_key(|&(waited, ..)| waited)?;
        let evidence = Evidence::SideLookup {
            side,
            lookup: lookup.kind,
            peer: lookup.peer.socket(),
            answered: lookup.answered.is_some(),
            waited_us: waited.as_micros(),
        };
        Some((evidence, vec![lookup.frame, went_on]))
    }

    /// Rule: Nagle's algorithm held the first request. Evidence: it is short, follows a short
    /// Finished, and leaves as the pure ACK for that arrives, with no data to wait for.
    /// After a drop, a window of one would hold it just so.
    pub(super) fn request_held(&self) -> Option<Clue> {
        let timeline = self.scene.timeline;
        let finished = Some(&timeline.packets[timeline.last])
            .filter(|last| last.from == Side::Client && !last.full)?;
        let (_, request) = timeline
            .sent_by(Side::Client)
            .find(|(_, packet)| packet.start == finished.end && packet.has_data())?;
        let (_, ack) = timeline
            .sent_by(Side::Server)
            .find(|(_, packet)| packet.ack >= finished.end)?;
        let (held, lag) = (request.sent - finished.sent, request.sent - ack.arrived()?);
        let is_window_whole = !timeline.packets.iter().any(PlacedPacket::is_dropped);
        let left_with_ack = match timeline.geometry.captured_at.client {
            true => {
                (Nanos::ZERO..=KERNEL_REACTION).contains(&lag) && held >= SHORTEST_REQUEST_HOLD.0
            }
            false => lag.abs() <= SCHEDULING && held >= SHORTEST_REQUEST_HOLD.1,
        };
        let fits = is_window_whole
            && !request.full
            && request.closes.is_none()
            && request.ack == finished.ack
            && ack.is_empty()
            && left_with_ack;
        fits.then(|| {
            (
                Evidence::RequestHeld {
                    held_us: held.as_micros(),
                },
                self.scene
                    .frames([finished.frame, ack.frame, request.frame]),
            )
        })
    }
}
