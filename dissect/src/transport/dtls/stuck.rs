//! DTLS flights that do not get through. Their fragments are numbered in the clear, so no rule needs keys.

use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::thresholds::{HANG, VANISHED_COPIES};
use crate::decode::recognize::LEAST_DATAGRAM_BYTES;
use crate::model::{Culprit, Evidence, Side, Stage};
use crate::observed::trace::CapturedPacket;
use crate::transport::{Abort, Clue, Scene};

/// What a reader says of a hello that it has only in part: `unexpected_message`, `record_overflow`,
/// `illegal_parameter`, `decode_error` and `internal_error`.
const CANNOT_READ: [u8; 5] = [10, 22, 47, 50, 80];

pub(super) fn large_datagrams_dropped(scene: &Scene) -> Option<(Side, Clue)> {
    if scene.own.is_complete() || scene.own.notes.blind_spots.hide_messages() {
        return None;
    }
    [Side::Server, Side::Client].into_iter().find_map(|sender| {
        let clue = only_short_ones_come(scene, sender)
            .or_else(|| only_short_ones_are_heard(scene, sender));
        Some((sender, clue?))
    })
}

fn copies_of<'a>(scene: &Scene<'a>, side: Side, offset: Offset) -> Vec<&'a CapturedPacket> {
    let trace = &scene.own.trace;
    let carries = |index: usize| trace.pieces(index).any(|own| own.contains(&offset));
    let own = trace
        .packets
        .iter()
        .enumerate()
        .filter(|&(index, own)| own.from == side && carries(index));
    own.map(|(_, own)| own).collect()
}

/// Rule: at the receiver, a flight's short datagrams come again and again, around a hole that is longer
/// than any of them.
fn only_short_ones_come(scene: &Scene, sender: Side) -> Option<Clue> {
    let (trace, mut received) = (&scene.own.trace, Coverage::default());
    let own = (0..trace.packets.len()).filter(|&index| trace.packets[index].from == sender);
    own.flat_map(|index| trace.pieces(index))
        .for_each(|piece| _ = received.add(piece));
    let end = scene.sent_by(sender).map(|own| own.end).max()?;
    let hole = received
        .holes(Offset::FIRST..end)
        .max_by_key(|hole| hole.end - hole.start)?;
    let largest = scene.sent_by(sender).map(|own| own.size).max()?;
    let tails = copies_of(scene, sender, end.previous());
    let evidence = Evidence::DatagramsDropped {
        sender,
        bytes: None,
        copies: None,
        culprit: Culprit::Mtu,
    };
    let fits =
        tails.len() >= VANISHED_COPIES && hole.end - hole.start + trace.header_bytes > largest;
    fits.then(|| (evidence, scene.frames(tails.iter().map(|own| own.frame))))
}

/// Rule: a side sends a flight again and again, and its peer still repeats the flight before. Evidence
/// that size is the reason: the peer's capture has the short datagrams and none of the large ones, or
/// the peer answered an earlier, shorter flight.
fn only_short_ones_are_heard(scene: &Scene, sender: Side) -> Option<Clue> {
    let timeline = scene.timeline;
    let own = || {
        timeline
            .sent_by(sender)
            .map(|(_, own)| own)
            .filter(|own| own.has_data() && !own.marks.unseen)
    };
    let first = own().rev().max_by_key(|own| own.size)?;
    let large = || own().filter(|own| own.size * 10 >= first.size * 9);
    let copies = || large().filter(|own| own.overlaps(first.offsets()));
    let asks = timeline.sent_by(sender.other()).map(|(_, ask)| ask);
    let mut asks = asks.filter(|ask| ask.has_data() && ask.sent > first.sent + timeline.rtt());
    let is_shown = if timeline.geometry.peer_clock.is_some() {
        large().all(|own| own.is_dropped()) && own().any(|own| !own.is_dropped())
    } else {
        let is_answered = |ask: &CapturedPacket| ask.start > Offset::FIRST;
        let has_short_flight =
            own().next()?.size * 2 <= first.size && scene.sent_by(sender.other()).any(is_answered);
        let was_asked = asks.clone().count() >= VANISHED_COPIES - 1;
        has_short_flight
            && was_asked
            && asks.all(|ask| !ask.is_first_copy())
            && !timeline.geometry.captured_at[sender.other()]
            && first.size >= LEAST_DATAGRAM_BYTES
    };
    let evidence = Evidence::DatagramsDropped {
        sender,
        bytes: Some(first.size),
        copies: Some(copies().count() as u32),
        culprit: Culprit::Mtu,
    };
    (is_shown && copies().count() >= VANISHED_COPIES)
        .then(|| (evidence, scene.frames(copies().map(|own| own.frame))))
}

/// The first copy of each datagram of the latest ClientHello, if that took several and drew no ServerHello.
fn hello_fragments<'a>(scene: &Scene<'a>) -> Option<Vec<&'a CapturedPacket>> {
    let reading = &scene.own.reading;
    let (hello, end) = reading.sent_by(Side::Client).last()?;
    let mut reached = end - hello.bytes;
    let is_new = |own: &&CapturedPacket| {
        let before = reached;
        reached = reached.max(own.end);
        own.end > before
    };
    let fragments: Vec<_> = scene.sent_by(Side::Client).filter(is_new).collect();
    let is_unanswered = matches!(reading.reached, Stage::ClientHello | Stage::HelloRetry)
        && !scene.own.notes.blind_spots.hide_messages()
        && scene.sent_by(Side::Server).all(|own| {
            !own.has_data()
                || Some(own.end) <= reading.sent_by(Side::Server).last().map(|(_, end)| end)
        });
    (is_unanswered && fragments.len() > 1).then_some(fragments)
}

/// Rule: the ClientHello took several datagrams, and the server refused it as one that cannot read it.
pub(super) fn fragments_refused(
    scene: &Scene,
    closer: &CapturedPacket,
    how: Abort,
) -> Option<Clue> {
    let fragments = hello_fragments(scene)?;
    let cannot_read = match how {
        Abort::Alert(Some(alert)) => CANNOT_READ.contains(&alert),
        how => how == Abort::Close,
    };
    let evidence = Evidence::SplitHello {
        segments: fragments.len() as u32,
        may_be_listen_queue: false,
    };
    (closer.from == Side::Server && cannot_read)
        .then(|| (evidence, scene.frames([fragments[0].frame, closer.frame])))
}

/// Rule: a ClientHello of several datagrams is sent again and again, and never answered. Evidence that
/// the server is alive: it answers ICE's checks, has answered a shorter hello, or has served this client.
pub(super) fn fragments_unanswered(scene: &Scene) -> Option<Clue> {
    let fragments = hello_fragments(scene)?;
    let copies = copies_of(scene, Side::Client, fragments[0].start);
    let is_alive = scene.own.trace.turnaround.server.is_some()
        || scene
            .sent_by(Side::Server)
            .any(|own| own.frame < fragments[0].frame)
        || scene
            .delivered_before
            .is_some_and(|earlier| earlier.datagrams);
    let has_hung = copies.len() > 1 && scene.watched_until().since(fragments[0].at) >= HANG;
    let evidence = Evidence::FragmentsUnanswered {
        segments: fragments.len() as u32,
        copies: copies.len() as u32,
    };
    let fits = is_alive && has_hung && scene.own.related_traffic.reports.is_empty();
    fits.then(|| {
        (
            evidence,
            scene.frames(fragments.iter().map(|own| own.frame)),
        )
    })
}
