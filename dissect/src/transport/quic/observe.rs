//! Sums up a connection's datagrams as the observation of its handshake.

use super::connection::Connection;
use super::datagram::{Datagram, Origin};
use super::header::{self, Kind};
use super::layout::Layout;
use crate::base::offset::Offset;
use crate::base::time::Timestamp;
use crate::model::{Bytes, Evidence, PerSide, Purpose, Side, Transport};
use crate::observed::faults::Tally;
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::{CPU_SKEW, Trace, correct_clock, last_needed};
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
        let layout = self.lay_out();
        self.dialogue.shift(PerSide::from_fn(|side| {
            layout.hello_start[side] - Offset::FIRST
        }));
        let milestones = self.milestones(&layout);
        let packets = self.log.iter().map(|datagram| &datagram.captured);
        let finished = milestones
            .complete()
            .and_then(|ends| last_needed(packets, ends));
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
        self.note_capture(&layout, last, &mut notes);
        let wire_packets = self.note_offload(last, &mut notes);
        self.annotate(finished);

        let mut turns = self.dialogue.turns(&milestones);
        if !turns.is_empty() {
            turns.splice(..0, layout.turns.iter().copied());
        }
        let trace = Trace {
            rules: &super::Rules,
            packets: self.log.iter().map(|datagram| datagram.captured).collect(),
            last,
            turns,
            hello_start: layout.hello_start,
            segment: PerSide::from_fn(|side| self.datagram_capacity(side)),
            header_bytes: first.size - self.log[0].payload_bytes,
            syn_ack_id_is_foreign: false,
        };
        self.dialogue.note_faults(&trace, &mut notes);
        let restart = |&(kind, frame)| {
            let evidence = if kind == Kind::Retry {
                Evidence::QuicRetry
            } else {
                Evidence::VersionNegotiation
            };
            (evidence, vec![first.frame, frame])
        };
        Some(Observation {
            envelope: Envelope {
                ends: self.ends,
                quic_version: Some(self.version),
                opening: None,
                client_hello_time: Some(first.at),
                connecting: None,
                preamble: None,
                wifi: self.faults.wifi(),
                wire_packets,
                initials: self.initials(),
            },
            records: Vec::new(),
            server_flight: self.server_flight(&layout, &milestones, last),
            bytes: on_the_wire(*self.dialogue.message_bytes(), &self.log[..=last]),
            trace,
            abort_signal,
            related_traffic: std::mem::take(&mut self.related_traffic),
            restarts: self.restarts.iter().map(restart).collect(),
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
        let Some((by, code, index)) = self.close else {
            let index = self.unread_refusal(finished?, watched)?;
            return Some((Abort::QuicUnread, Side::Server, index));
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

    fn server_flight(&self, layout: &Layout, milestones: &Milestones, last: usize) -> FlightSize {
        if milestones.server_flight.is_none() {
            return FlightSize::default();
        }
        let is_new = |d: &&Datagram| {
            d.captured.from == Side::Server
                && !d.restarts
                && !d.captured.is_empty()
                && d.fresh + d.opaque > 0
        };
        let flight = self.log[..=last].iter().filter(is_new);
        let opaque = layout
            .opaque
            .server
            .as_ref()
            .map(|range| range.end - range.start);
        FlightSize {
            bytes: Some(
                flight
                    .map(|d| d.payload_bytes.saturating_sub(d.application))
                    .sum(),
            ),
            encrypted_bytes: Some(opaque.unwrap_or(self.spaces[1].server.highest)),
            chain_estimate: opaque.and_then(|bytes| self.dialogue.estimate_chain(&[bytes])),
        }
    }

    /// What the capture or the key log does not show.
    fn note_capture(&self, layout: &Layout, last: usize, notes: &mut Notes) {
        let (first_frame, last_frame) = (self.log[0].captured.frame, self.log[last].captured.frame);
        self.faults.note(last_frame, false, notes);
        let unread = [Side::Server, Side::Client].into_iter().find_map(|sender| {
            let first = self
                .log
                .iter()
                .find(|datagram| datagram.captured.from == sender && datagram.opaque > 0)?;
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
        let mut packets = self.log.iter().map(|datagram| &datagram.captured);
        let was_answered = self.client_has_acknowledged
            || packets.clone().any(|packet| packet.validates_address) && layout.turns.is_empty();
        if was_answered && packets.all(|packet| packet.from == Side::Client) {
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
            let datagrams = frame.iter().filter(|d| d.origin != Origin::Run).count() as u32;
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
        let held = full.map(|d| d.captured.data_bytes().min(d.payload_bytes));
        held.fold(self.largest_payload(side) - HEADERS_AND_TAG, u32::max)
    }
}

/// Adds all but the CRYPTO data that TLS has accounted for in `bytes`.
fn on_the_wire(mut bytes: Bytes, datagrams: &[Datagram]) -> Bytes {
    let fresh: u64 = datagrams
        .iter()
        .map(|datagram| u64::from(datagram.fresh))
        .sum();
    bytes[Purpose::Unreadable] = fresh.saturating_sub(bytes.total());
    for datagram in datagrams.iter().filter(|d| d.origin != Origin::Run) {
        let &Datagram {
            link_bytes,
            ip_bytes,
            payload_bytes,
            fresh,
            repeated,
            padding,
            application,
            ..
        } = datagram;
        let opaque = if datagram.captured.is_empty() {
            0
        } else {
            datagram.opaque
        };
        let overhead =
            payload_bytes.saturating_sub(fresh + repeated + padding + application + opaque);
        let udp_bytes = datagram.captured.size - ip_bytes - payload_bytes;
        let [link_bytes, ip_bytes, udp_bytes] = match datagram.origin {
            Origin::Frame => [link_bytes, ip_bytes, udp_bytes],
            _ => [0; 3],
        };
        let mut add = |purpose, count: u32| bytes[purpose] += u64::from(count);
        add(Purpose::Padding, padding);
        add(Purpose::Other, application);
        add(Purpose::Retransmitted, repeated);
        add(Purpose::Unreadable, opaque);
        if fresh + opaque + application == 0 && !datagram.restarts {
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
