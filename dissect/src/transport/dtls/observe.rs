//! Sums up a handshake's datagrams as its observation.

use super::association::{Association, Kept};
use super::flights::{cookie_exchanges, describe, link_answers, turns};
use super::fragments::UNREAD;
use super::read::{CLEAR, Read, Reading};
use super::record::FRAMING_BYTES;
use super::unread::Guess;
use crate::base::offset::Offset;
use crate::model::{Bytes, Evidence, PerSide, Purpose, Side, Transport};
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::{CPU_SKEW, Datagram, Trace, correct_clock};
use crate::place::datagrams;
use crate::tls::message::{SERVER_HELLO, SERVER_HELLO_DONE};
use crate::tls::{Dialogue, FlightSize, Milestones, Resources};
use crate::transport::{Abort, AbortSignal, Envelope, Observation, ResponseTimes};

/// What stacks take a path to carry, unless their datagrams show more. A judgement.
const USUAL_DATAGRAM_BYTES: u32 = 1200;

impl Association {
    pub(super) fn observe(mut self, resources: &mut Resources) -> Option<Observation> {
        let (first, mut notes) = (self.log.first()?.captured, Notes::default());
        let captured = self.log.iter_mut().map(|kept| &mut kept.captured);
        notes.extend(correct_clock(captured, CPU_SKEW));
        let mut reading = Reading::of(&self.log, resources);
        let guesses = PerSide::from_fn(|side| reading.guess_flight(side));
        let milestones = reading.milestones(&guesses, resources);
        let mut trace = Trace {
            transport: Transport::Dtls,
            packets: self.log.iter().map(|kept| kept.captured).collect(),
            datagrams: reading.datagrams(),
            last: 0,
            turns: turns(&reading.dialogue, &milestones),
            hello_start: PerSide::from_fn(|_| Offset::FIRST),
            segment: PerSide::from_fn(|side| {
                self.capacity(side, &reading.dialogue) - FRAMING_BYTES
            }),
            header_bytes: first.size - self.log[0].payload_bytes,
            syn_ack_id_is_foreign: false,
            turnaround: self.turnaround,
        };
        let fresh = describe(&mut trace, &reading.dialogue);
        let finished = milestones
            .complete()
            .and_then(|ends| trace.last_needed(self.log.len(), ends));
        let ending = reading
            .alert
            .filter(|&(how, index)| self.objects(how, index, finished, &reading));
        trace.last = ending
            .map(|(_, index)| index)
            .or(finished)
            .unwrap_or(self.log.len() - 1);
        link_answers(&mut trace, &reading.dialogue);
        self.note_ice(&mut trace);
        if ending.is_some() {
            trace.turns.clear();
        } else if finished.is_some()
            && trace.packets[trace.last + 1..]
                .iter()
                .any(|own| own.has_data())
        {
            // With one capture, a timeline has the trace's packets at their own indices.
            trace.last = datagrams::timeline(&trace, None).last;
        }
        self.note_capture(&trace, &mut reading, &guesses, &mut notes);
        let Reading { dialogue, .. } = reading;
        Some(Observation {
            envelope: Envelope {
                ends: self.ends,
                quic_version: None,
                opening: None,
                client_hello_time: Some(first.at),
                connecting: None,
                preamble: None,
                greeting: None,
                wifi: self.faults.wifi(),
                wire_packets: None,
                initials: None,
            },
            records: Vec::new(),
            server_flight: server_flight(&trace, &fresh, &dialogue, &milestones, &guesses.server),
            bytes: on_the_wire(
                *dialogue.message_bytes(),
                &self.log[..=trace.last],
                &trace,
                &fresh,
            ),
            abort_signal: ending.map(|(how, index)| AbortSignal {
                by: trace.packets[index].from,
                how,
                frame: trace.packets[index].frame,
            }),
            restarts: cookie_exchanges(&trace, &dialogue).collect(),
            trace,
            related_traffic: std::mem::take(&mut self.related_traffic),
            response: ResponseTimes::default(),
            notes,
            reading: dialogue.into_reading(&milestones),
        })
    }

    /// After both Finished, only a server's readable alert before anything else objects to the handshake.
    fn objects(
        &self,
        how: Abort,
        index: usize,
        finished: Option<usize>,
        reading: &Reading,
    ) -> bool {
        let Some(finished) = finished else {
            return true;
        };
        let is_server = |at: &usize| self.log[*at].captured.from == Side::Server;
        matches!(how, Abort::Alert(Some(_)))
            && reading.dialogue.is_tls13()
            && (finished..self.log.len()).find(is_server) == Some(index)
    }

    /// The UDP payload of a full datagram. A message that did not fit one shows it.
    fn capacity(&self, side: Side, dialogue: &Dialogue) -> u32 {
        let own = self.log.iter().filter(|kept| kept.captured.from == side);
        let largest = own.map(|kept| kept.payload_bytes).max().unwrap_or(0);
        let shown = if dialogue.longest_message(side) > largest {
            0
        } else {
            USUAL_DATAGRAM_BYTES
        };
        largest.max(shown).max(2 * FRAMING_BYTES)
    }

    /// Rule: a ClientHello came before ICE had a path if a side's first check succeeded only between that
    /// hello and the server's answer.
    fn note_ice(&self, trace: &mut Trace) {
        let answer = self
            .log
            .iter()
            .position(|kept| kept.captured.from == Side::Server);
        for (index, hello) in self.log[..answer.unwrap_or(0)].iter().enumerate() {
            trace.datagrams[index].had_no_path =
                answer.is_some_and(|at| self.log[at].paths > hello.paths);
        }
    }

    /// What the capture or the key log does not show.
    fn note_capture(
        &self,
        trace: &Trace,
        reading: &mut Reading,
        guesses: &PerSide<Option<Guess>>,
        notes: &mut Notes,
    ) {
        self.faults.note(trace.last_frame(), false, notes);
        let unread = [Side::Server, Side::Client].into_iter().find_map(|sender| {
            guesses[sender].as_ref()?;
            let start = reading.messages[sender].start_of(UNREAD, reading.first_number());
            Some((
                sender,
                reading.key_problem[sender]?,
                trace.frames_of(sender, start),
            ))
        });
        if let Some((sender, problem, frames)) = unread {
            let evidence = Evidence::Keys {
                sender,
                transport: Transport::Dtls,
                problem,
            };
            notes.add_blind_spot(BlindSpot::Keys, evidence, frames);
        }
        let has_answered = |own: &Datagram| own.parts.iter().any(|part| part.space != CLEAR);
        if trace.packets.iter().all(|own| own.from == Side::Client)
            && (trace.datagrams.iter().any(has_answered)
                || reading.dialogue.ends_from(Side::Client).count() > 1)
        {
            let evidence = Evidence::OneWay {
                silent: Side::Server,
            };
            notes.add_blind_spot(BlindSpot::OneWay, evidence, vec![trace.packets[0].frame]);
        }
        let limit = Side::BOTH
            .into_iter()
            .find_map(|side| reading.messages[side].limit);
        if let Some(limit) = limit.or(self.limit()).filter(|_| trace.turns.is_empty()) {
            notes.add_blind_spot(
                BlindSpot::Limit,
                Evidence::Limit { limit },
                vec![trace.last_frame()],
            );
        }
        reading.dialogue.note_faults(trace, notes);
    }
}

impl Reading<'_> {
    fn milestones(
        &mut self,
        guesses: &PerSide<Option<Guess>>,
        resources: &mut Resources,
    ) -> Milestones {
        let has_gone_on = self.has_gone_on();
        // If the handshake went on, a message that is not whole was missed by the capture.
        if has_gone_on
            && (self.dialogue.is_tls13() || self.messages.server.has_encrypted_finished())
        {
            Side::BOTH
                .into_iter()
                .for_each(|side| self.deliver(side, false, resources));
        }
        let has_client_finished = has_gone_on
            || guesses
                .client
                .as_ref()
                .is_some_and(|own| own.ends_like_finished);
        let finished = PerSide::from_fn(|side| {
            let guess = guesses[side]
                .as_ref()
                .filter(|own| has_client_finished || own.ends_like_finished);
            let start = self.messages[side].start_of(UNREAD, self.first_number());
            self.dialogue.finished[side].or(guess.map(|guess| start + guess.bytes))
        });
        let hello_done = self
            .dialogue
            .ends_of(Side::Server, SERVER_HELLO_DONE)
            .next();
        Milestones {
            finished,
            server_flight: hello_done.or(finished.server),
            ..Milestones::default()
        }
    }

    /// Each datagram's contents, with its pieces as offsets in its sender's messages.
    fn datagrams(&mut self) -> Vec<Datagram> {
        let first = self.first_number();
        let place = |(read, kept): (&mut Read, &Kept)| {
            let mut contents = std::mem::take(&mut read.contents);
            for (space, piece) in &read.pieces {
                let start = self.messages[kept.captured.from].start_of(piece.message, first);
                contents.note_piece(*space, start + piece.range.start..start + piece.range.end);
            }
            contents
        };
        self.read.iter_mut().zip(self.log).map(place).collect()
    }
}

fn server_flight(
    trace: &Trace,
    fresh: &[u32],
    dialogue: &Dialogue,
    milestones: &Milestones,
    guess: &Option<Guess>,
) -> FlightSize {
    let Some(end) = milestones.server_flight else {
        return FlightSize::default();
    };
    let hello_end = dialogue.ends_of(Side::Server, SERVER_HELLO).last();
    let start = dialogue
        .ends_from(Side::Server)
        .take_while(|&own| Some(own) < hello_end)
        .last();
    let flight = trace.packets.iter().zip(fresh).filter(|&(packet, &fresh)| {
        fresh > 0 && packet.from == Side::Server && packet.overlaps(start.unwrap_or_default()..end)
    });
    FlightSize {
        bytes: Some(
            flight
                .map(|(packet, _)| packet.size.saturating_sub(trace.header_bytes))
                .sum(),
        ),
        encrypted_bytes: hello_end
            .filter(|_| dialogue.is_tls13())
            .map(|hello| end - hello),
        proof_bytes: None,
        chain_estimate: guess
            .as_ref()
            .and_then(|guess| dialogue.estimate_chain(&[guess.bytes])),
    }
}

/// Adds all but the messages that TLS has accounted for in `bytes`.
fn on_the_wire(mut bytes: Bytes, log: &[Kept], trace: &Trace, fresh: &[u32]) -> Bytes {
    let all_fresh: u64 = fresh[..log.len()].iter().map(|&own| u64::from(own)).sum();
    bytes[Purpose::Unreadable] = all_fresh.saturating_sub(bytes.total());
    for ((kept, contents), &fresh) in log.iter().zip(&trace.datagrams).zip(fresh) {
        let mut add = |purpose, count: u32| bytes[purpose] += u64::from(count);
        let sent: u32 = contents.pieces().map(|own| own.end - own.start).sum();
        if fresh == 0 && sent > 0 {
            add(Purpose::Retransmitted, kept.link_bytes + kept.captured.size);
            continue;
        }
        add(Purpose::LinkHeaders, kept.link_bytes);
        add(Purpose::IpHeaders, kept.ip_bytes);
        add(
            Purpose::TransportHeaders,
            kept.captured.size - kept.ip_bytes - kept.payload_bytes,
        );
        add(Purpose::Retransmitted, sent - fresh);
        let rest = if sent > 0 {
            Purpose::RecordOverhead
        } else {
            Purpose::Other
        };
        add(rest, kept.payload_bytes.saturating_sub(sent));
    }
    bytes
}
