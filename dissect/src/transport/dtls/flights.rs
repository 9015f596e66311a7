//! A handshake's flights: which datagrams carry each, and which flight each one answers.

use super::read::AFTERWARDS;
use super::sender::SHORTEST_FLIGHT_TIMER;
use crate::base::coverage::Coverage;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::model::{Evidence, PerSide, Side};
use crate::observed::trace::{CapturedPacket, Datagram, Prompt, Trace, Turn};
use crate::tls::message::{CLIENT_HELLO, HELLO_VERIFY_REQUEST, SERVER_HELLO};
use crate::tls::{Dialogue, Milestones};
use crate::transport::Clue;

/// The flights that each wait for the one before. Empty unless the handshake is complete.
pub(super) fn turns(dialogue: &Dialogue, milestones: &Milestones) -> Vec<Turn> {
    let (Some(finished), Some(flight)) = (milestones.complete(), milestones.server_flight) else {
        return Vec::new();
    };
    let hellos = dialogue.ends_of(Side::Client, CLIENT_HELLO);
    let mut answers: Vec<_> = [HELLO_VERIFY_REQUEST, SERVER_HELLO]
        .into_iter()
        .flat_map(|kind| dialogue.ends_of(Side::Server, kind))
        .collect();
    answers.pop();
    let exchanges = hellos.zip(answers.into_iter().chain([flight]));
    let exchanges =
        exchanges.flat_map(|(hello, answer)| [(Side::Client, hello), (Side::Server, answer)]);
    let last = (finished.server > flight).then_some((Side::Server, finished.server));
    let all = exchanges
        .chain([(Side::Client, finished.client)])
        .chain(last);
    all.map(|(from, end)| Turn { from, end }).collect()
}

/// Says of each datagram where it lies in its side's messages, and whether it belongs to a flight's
/// retransmission. Returns how many bytes of each were new.
pub(super) fn describe(trace: &mut Trace, dialogue: &Dialogue) -> Vec<u32> {
    let message_ends = PerSide::from_fn(|side| Vec::from_iter(dialogue.ends_from(side)));
    let (mut seen, mut last_copy) = (
        PerSide::<Coverage>::default(),
        PerSide::<Option<_>>::default(),
    );
    let describe = |(packet, contents): (&mut CapturedPacket, &mut Datagram)| {
        let from = packet.from;
        packet.start = contents
            .pieces()
            .map(|own| own.start)
            .min()
            .unwrap_or_default();
        packet.end = contents
            .pieces()
            .map(|own| own.end)
            .max()
            .unwrap_or_default();
        let is_mid_message = message_ends[from].binary_search(&packet.end).is_err();
        packet.mid_record = (packet.has_data() && !contents.is_guessed()).then_some(is_mid_message);
        packet.full = packet.mid_record == Some(true);
        let bytes: u32 = contents.pieces().map(|own| own.end - own.start).sum();
        let fresh: u32 = contents.pieces().map(|own| seen[from].add(own)).sum();
        let follows_copy = last_copy[from].is_some_and(|(at, end)| {
            packet.at.since(at) < SHORTEST_FLIGHT_TIMER / 5
                && packet.start >= end
                && packet.has_data()
        });
        contents.is_of_retransmitted_flight = fresh < bytes || follows_copy;
        if contents.is_of_retransmitted_flight {
            last_copy[from] = Some((packet.at, packet.start));
        } else if fresh > 0 {
            last_copy = PerSide::default();
        }
        fresh
    };
    trace
        .packets
        .iter_mut()
        .zip(&mut trace.datagrams)
        .map(describe)
        .collect()
}

/// Notes which flight each datagram needed, and which answers take a host no time to speak of.
pub(super) fn link_answers(trace: &mut Trace, dialogue: &Dialogue) {
    let cookies = dialogue.ends_of(Side::Server, HELLO_VERIFY_REQUEST).count();
    for (number, pair) in trace.turns.clone().windows(2).enumerate() {
        let (question, turn) = (pair[0], pair[1]);
        let start = number
            .checked_sub(1)
            .map_or(Offset::FIRST, |before| trace.turns[before].end);
        let is_own = |index: &usize| {
            let packet = &trace.packets[*index];
            packet.from == turn.from && packet.overlaps(start..turn.end)
        };
        let own: Vec<_> = (0..trace.packets.len()).filter(is_own).collect();
        for &index in &own {
            trace.datagrams[index].has_received = question.end;
        }
        if let Some(&first) = own.first() {
            link(trace, first, question, number < 2 * cookies);
        }
    }
    let Some(&last) = trace.turns.last() else {
        return;
    };
    let later = (trace.last + 1..trace.packets.len()).filter_map(|index| {
        let part = trace.datagrams[index].part(AFTERWARDS)?;
        let may_be_ack = part.numbers.is_none() && !part.elicits_ack;
        (trace.packets[index].from != last.from).then_some((index, may_be_ack))
    });
    // Below DTLS 1.3, data follows only the last flight. In 1.3 an ACK confirms that flight, but one that
    // cannot be read may also be an earlier flight's.
    for (index, may_be_ack) in later.take(NEARBY).collect::<Vec<_>>() {
        if !dialogue.is_tls13() {
            trace.datagrams[index].has_received = last.end;
        } else if may_be_ack {
            link(trace, index, last, true);
        }
    }
}

/// The datagram at `index` answers the first that made the `question` whole.
fn link(trace: &mut Trace, index: usize, question: Turn, is_prompt: bool) {
    let mut ends = PerSide::<Offset>::default();
    ends[question.from] = question.end;
    if let Some(asked) = trace.last_needed(index, ends) {
        let fingerprint = trace.packets[asked].fingerprint;
        trace.datagrams[index].answers = Some(Prompt {
            fingerprint,
            is_certain: !is_prompt,
        });
    }
}

pub(super) fn cookie_exchanges<'a>(
    trace: &'a Trace,
    dialogue: &'a Dialogue,
) -> impl Iterator<Item = Clue> + 'a {
    let requests = dialogue.ends_of(Side::Server, HELLO_VERIFY_REQUEST);
    let obeyed = requests.zip(dialogue.ends_of(Side::Client, CLIENT_HELLO).skip(1));
    obeyed.map(|(request, hello)| {
        let frames = [(Side::Server, request), (Side::Client, hello)];
        let frames = frames
            .into_iter()
            .flat_map(|(side, end)| trace.frames_of(side, end.previous()));
        (Evidence::CookieExchange, frames.collect())
    })
}
