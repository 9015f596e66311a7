//! Sums up a connection's datagrams as the observation of its handshake.

use std::ops::Range;

use super::connection::Connection;
use super::header::{self};
use super::logged::Logged;
use crate::base::offset::Offset;
use crate::base::thresholds::FIRST_TIMEOUT;
use crate::base::time::Timestamp;
use crate::model::{Bytes, Evidence, PerSide, Purpose, Side, Transport};
use crate::observed::faults::Tally;
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::{CPU_SKEW, Trace, correct_clock, last_needed};
use crate::place::datagrams;
use crate::tls::{FlightSize, Milestones, Reading};
use crate::transport::{Abort, AbortSignal, Envelope, Observation, ResponseTimes};

/// Error codes from here carry a TLS alert (RFC 9001 §4.8).
const CRYPTO_ERRORS: std::ops::Range<u64> = 0x100..0x200;

impl Connection {
    /// The capture is known to go on until `watched`.
    pub(super) fn observe(mut self, watched: Timestamp) -> Option<Observation> {
        if header::is_reserved(self.version) {
            return None;
        }
        let (first, mut notes) = (self.log.first()?.captured, Notes::default());
        notes.extend(correct_clock(
            self.log.iter_mut().map(|datagram| &mut datagram.captured),
            CPU_SKEW,
        ));
        let (milestones, unread) = self.place_pieces();
        let is_current = |(_, own): &(_, &Logged)| own.contents.attempt == self.restarts.attempt();
        let pieces = self
            .log
            .iter()
            .enumerate()
            .filter(is_current)
            .flat_map(|(index, own)| {
                own.contents
                    .pieces()
                    .map(move |piece| (index, own.captured.from, piece))
            });
        let finished = milestones
            .complete()
            .and_then(|ends| last_needed(pieces, ends));
        let ending = self.ending(finished, watched);
        let abort_signal = ending.map(|(how, by, index)| AbortSignal {
            by,
            how,
            frame: self.log[index.min(self.log.len() - 1)].captured.frame,
        });
        let last = ending
            .map(|(.., index)| index)
            .or(finished)
            .unwrap_or(usize::MAX)
            .min(self.log.len() - 1);
        let turns = self.dialogue.turns(&milestones);
        self.link_answers(&turns, finished);
        let mut trace = Trace {
            transport: Transport::Quic,
            // They move there from the log when nothing else needs them.
            datagrams: Vec::new(),
            packets: self.log.iter().map(|datagram| datagram.captured).collect(),
            last,
            turns: if ending.is_none() { turns } else { Vec::new() },
            hello_start: PerSide::from_fn(|_| Offset::FIRST),
            segment: PerSide::from_fn(|side| self.datagram_capacity(side)),
            header_bytes: first.size - self.log[0].payload_bytes,
            syn_ack_id_is_foreign: false,
            turnaround: PerSide::default(),
        };
        if has_later_copy(&trace) {
            trace.datagrams = self.log.iter().map(|own| own.contents.clone()).collect();
            // With one capture, a timeline has the trace's packets at their own indices.
            trace.last = datagrams::timeline(&trace, None).last;
        }
        let last = trace.last;
        self.note_capture(last, &mut notes);
        let wire_packets = self.note_offload(last, &mut notes);
        let (restarts, initials) = (self.restart_clues(), self.initials());
        let server_flight = self.server_flight(unread.server, &milestones, last);
        let bytes = on_the_wire(*self.dialogue.message_bytes(), &self.log[..=last]);
        trace.datagrams = self.log.drain(..).map(|own| own.contents).collect();
        self.dialogue.note_faults(&trace, &mut notes);
        Some(Observation {
            envelope: Envelope {
                ends: self.ends,
                quic_version: Some(self.version),
                opening: None,
                client_hello_time: Some(first.at),
                connecting: None,
                preamble: None,
                greeting: None,
                wifi: self.faults.wifi(),
                wire_packets,
                initials,
            },
            records: Vec::new(),
            server_flight,
            bytes,
            trace,
            abort_signal,
            related_traffic: std::mem::take(&mut self.related_traffic),
            restarts,
            response: ResponseTimes {
                first_byte: self.response.first_byte,
                last_byte: self.response.last_byte.filter(|_| self.response.is_whole()),
                bytes: self.response.bytes,
            },
            notes,
            reading: {
                let reading = self.dialogue.into_reading(&milestones);
                Reading {
                    early_data: reading.early_data || self.offered_early_data,
                    ..reading
                }
            },
        })
    }

    /// After both Finished, only an alert in place of HANDSHAKE_DONE objects to the handshake.
    /// Returns how, by whom, and in which datagram.
    fn ending(&self, finished: Option<usize>, watched: Timestamp) -> Option<(Abort, Side, usize)> {
        if self.dialogue.limit.is_some() {
            return None;
        }
        // A client that knows one of the listed versions starts again at once.
        let is_final = |&index: &usize| watched.since(self.log[index].captured.at) >= FIRST_TIMEOUT;
        if let Some(index) = self.version_refusal().filter(is_final) {
            return Some((Abort::QuicVersion, Side::Server, index));
        }
        let Some((by, code, index)) = self.close else {
            let (how, index) = self.unread_refusal(finished?, watched)?;
            return Some((how, Side::Server, index));
        };
        let how = match code {
            _ if CRYPTO_ERRORS.contains(&code) && self.confirmed_by.is_none() => {
                Abort::Alert(Some(code as u8))
            }
            _ if finished.is_some() => return None,
            0x00 | 0x0c => Abort::Close,
            0x02 => Abort::QuicRefusal,
            _ => Abort::QuicError(code),
        };
        Some((how, by, index))
    }

    fn server_flight(
        &self,
        unread: Option<Range<Offset>>,
        milestones: &Milestones,
        last: usize,
    ) -> FlightSize {
        if milestones.server_flight.is_none() {
            return FlightSize::default();
        }
        let is_new = |own: &&Logged| {
            let has_pieces = own.contents.has_pieces();
            own.captured.from == Side::Server && has_pieces && own.fresh + own.unread > 0
        };
        let flight = self.log[..=last].iter().filter(is_new);
        let unread = unread.map(|range| range.end - range.start);
        FlightSize {
            bytes: Some(
                flight
                    .map(|d| d.payload_bytes.saturating_sub(d.application))
                    .sum(),
            ),
            encrypted_bytes: Some(unread.unwrap_or(self.spaces[1].server.highest)),
            proof_bytes: None,
            chain_estimate: unread.and_then(|bytes| self.dialogue.estimate_chain(&[bytes])),
        }
    }

    /// What the capture or the key log does not show.
    fn note_capture(&self, last: usize, notes: &mut Notes) {
        let (first_frame, last_frame) = (self.log[0].captured.frame, self.log[last].captured.frame);
        self.faults.note(last_frame, false, notes);
        let unread = [Side::Server, Side::Client].into_iter().find_map(|sender| {
            let first = self
                .log
                .iter()
                .find(|datagram| datagram.captured.from == sender && datagram.unread > 0)?;
            Some((sender, self.key_problem[sender]?, first.captured.frame))
        });
        if let Some((sender, problem, frame)) = unread {
            notes.add_blind_spot(
                BlindSpot::Keys,
                Evidence::Keys {
                    sender,
                    transport: Transport::Quic,
                    problem,
                },
                vec![frame],
            );
        }
        let has_keys = self
            .sent_by(Side::Client)
            .any(|own| own.has(header::Level::Handshake));
        if (self.client_has_acknowledged || has_keys) && self.sent_by(Side::Server).next().is_none()
        {
            notes.add_blind_spot(
                BlindSpot::OneWay,
                Evidence::OneWay {
                    silent: Side::Server,
                },
                vec![first_frame],
            );
        }
        if let Some(limit) = self.stopped_at.filter(|_| !self.is_complete()) {
            notes.add_blind_spot(
                BlindSpot::Limit,
                Evidence::Limit { limit },
                vec![last_frame],
            );
        }
    }

    /// Returns how many datagrams the handshake had, if the capture shows fewer.
    fn note_offload(&self, last: usize, notes: &mut Notes) -> Option<u32> {
        let (mut merged, mut captured, mut on_the_wire) = (Tally::default(), 0, 0);
        for frame in self.log[..=last].chunk_by(|a, b| a.captured.frame == b.captured.frame) {
            let datagrams = frame.len() as u32;
            (captured, on_the_wire) = (captured + 1, on_the_wire + datagrams);
            if datagrams > 1 {
                merged.add(frame[0].captured.frame);
            }
        }
        let evidence = Evidence::Offload {
            merged: merged.count,
            captured,
            on_the_wire,
        };
        notes.add(evidence, merged.frames_by(u64::MAX)?);
        Some(on_the_wire)
    }

    /// The most handshake data in one of a side's datagrams.
    fn datagram_capacity(&self, side: Side) -> u32 {
        const HEADERS_AND_TAG: u32 = 55;
        let full = self
            .log
            .iter()
            .filter(|d| d.captured.from == side && d.captured.full);
        let held = full.map(|d| {
            d.contents
                .pieces()
                .map(|piece| piece.end - piece.start)
                .sum()
        });
        held.fold(self.largest_payload(side) - HEADERS_AND_TAG, u32::max)
    }
}

/// Whether the last flight was sent again. Only a timeline then shows which copy completed it.
fn has_later_copy(trace: &Trace) -> bool {
    let mut later = trace.packets[trace.last + 1..].iter();
    (trace.turns.last())
        .is_some_and(|turn| later.any(|own| own.from == turn.from && own.has_data()))
}

/// Adds all but the CRYPTO data that TLS has accounted for in `bytes`.
fn on_the_wire(mut bytes: Bytes, datagrams: &[Logged]) -> Bytes {
    let fresh: u64 = datagrams
        .iter()
        .map(|datagram| u64::from(datagram.fresh))
        .sum();
    bytes[Purpose::Unreadable] = fresh.saturating_sub(bytes.total());
    for datagram in datagrams {
        let &Logged {
            link_bytes,
            ip_bytes,
            payload_bytes,
            fresh,
            repeated,
            padding,
            application,
            ..
        } = datagram;
        let unread = if datagram.captured.is_empty() {
            0
        } else {
            datagram.unread
        };
        let overhead =
            payload_bytes.saturating_sub(fresh + repeated + padding + application + unread);
        let udp_bytes = datagram.captured.size - ip_bytes - payload_bytes;
        let [link_bytes, ip_bytes, udp_bytes] = if datagram.is_merged {
            [0; 3]
        } else {
            [link_bytes, ip_bytes, udp_bytes]
        };
        let mut add = |purpose, count: u32| bytes[purpose] += u64::from(count);
        add(Purpose::Padding, padding);
        add(Purpose::Other, application);
        add(Purpose::Retransmitted, repeated);
        add(Purpose::Unreadable, unread);
        if fresh + unread + application == 0 && datagram.contents.restart.is_none() {
            let purpose = if repeated > 0 {
                Purpose::Retransmitted
            } else {
                Purpose::Acks
            };
            add(purpose, link_bytes + ip_bytes + udp_bytes + overhead);
            continue;
        }
        add(Purpose::LinkHeaders, link_bytes);
        add(Purpose::IpHeaders, ip_bytes);
        add(Purpose::TransportHeaders, udp_bytes);
        add(Purpose::RecordOverhead, overhead);
    }
    bytes
}
