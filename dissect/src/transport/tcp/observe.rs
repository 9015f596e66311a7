//! Sums up a connection's log as the observation of its handshake.

use super::connection::{Connection, Tls};
use super::trace::{Wire, order_by_time, unsend_refused_fast_open};
use super::{Response, bytes};
use crate::base::limits::HANDSHAKE_PACKETS;
use crate::base::offset::Offset;
use crate::model::{Evidence, Limit, PerSide, Preamble, Purpose, Side};
use crate::observed::notes::{BlindSpot, Notes};
use crate::observed::trace::{CapturedPacket, last_needed};
use crate::tls::{Alert, Milestones, Resources};
use crate::transport::{Abort, AbortSignal, Envelope, Observation, ResponseTimes};

/// The network made the duplicates if the receiver reported one in so many. A judgement.
const REPORTED_DUPLICATES: u32 = 8;

impl Connection {
    /// None if it held no TLS.
    pub(crate) fn observe(mut self, resources: &mut Resources) -> Option<Response> {
        self.skip_holes(resources);
        let (tls, mut notes) = (
            *self.tls.take().or_else(|| self.presumed_tls())?,
            Notes::default(),
        );
        let client_hello_time = self.hello_packet(&tls).map(|hello| hello.at);
        notes.extend(order_by_time(&mut self.log.entries));
        let (milestones, response) = {
            let acked = self.log.acked_when_sent();
            let milestones = tls.session.milestones(&acked);
            (
                milestones,
                milestones
                    .complete()
                    .and_then(|ends| tls.session.response_start(ends, &acked)),
            )
        };
        let or_end = |offsets: PerSide<Option<Offset>>| {
            PerSide::from_fn(|side| offsets[side].unwrap_or(self.streams[side].end()))
        };
        let (hello_start, covered) = (or_end(tls.start), or_end(milestones.finished));
        let alert = milestones
            .complete()
            .map_or(milestones.alert, |ends| self.refusal(&tls, ends));
        let last = self.last_entry(&milestones, alert);
        let preamble = self.preamble(&tls, hello_start, &mut notes);
        self.note_capture(&tls, covered, last, &milestones, &mut notes);

        let (records, mut tls_bytes) = tls.session.records(covered);
        tls_bytes += tls.session.dialogue.message_bytes();
        tls_bytes[Purpose::RecordOverhead] += tls
            .tds
            .as_ref()
            .map_or(0, |tds| u64::from(tds.header_bytes));
        let bytes = bytes::on_the_wire(
            tls_bytes,
            &self.log.entries[..=last],
            hello_start,
            covered,
            milestones.is_complete(),
        );
        let first = self.log.entries[0].captured;
        let connecting = self
            .hello_packet(&tls)
            .filter(|_| first.is_syn())
            .map(|hello| hello.at.since(first.at));
        notes.extend(unsend_refused_fast_open(&mut self.log));
        let Wire {
            trace,
            packets,
            offload,
        } = self.wire(&tls.session, &milestones, hello_start, last);
        notes.extend(offload);
        tls.session.note_keys(covered, &trace, &mut notes);
        tls.session.dialogue.note_faults(&trace, &mut notes);

        let observation = Observation {
            envelope: Envelope {
                ends: self.ends,
                quic_version: None,
                opening: self
                    .log
                    .directions
                    .client
                    .syn
                    .and(self.log.directions.client.base),
                client_hello_time,
                connecting,
                preamble,
                wifi: self.faults.wifi(),
                wire_packets: packets,
                initials: None,
            },
            records,
            server_flight: tls.session.server_flight(&milestones),
            reading: tls.session.dialogue.into_reading(&milestones),
            bytes,
            trace,
            abort_signal: alert.map(|alert| self.abort_signal(alert)),
            related_traffic: std::mem::take(&mut self.related_traffic),
            restarts: Vec::new(),
            response: ResponseTimes::default(),
            notes,
        };
        let base = PerSide::from_fn(|side| self.log.directions[side].base.unwrap_or(0));
        Some(match response {
            Some(start) => Response::new(observation, base, start.offset, start.may_be_ticket),
            None => Response::new(observation, base, self.log.directions.server.highest, false),
        })
    }

    /// The entry that brought the last byte of the handshake, or that ended it.
    fn last_entry(&self, milestones: &Milestones, alert: Option<Alert>) -> usize {
        let until_alert = || {
            let alert = alert?;
            Some(PerSide::from_fn(|side| {
                if side == alert.from {
                    alert.end
                } else {
                    Offset::ZERO
                }
            }))
        };
        let ends = until_alert().or(milestones.complete());
        ends.and_then(|ends| {
            let pieces = self.log.packets().enumerate();
            last_needed(
                pieces.map(|(index, own)| (index, own.from, own.offsets())),
                ends,
            )
        })
        .unwrap_or(self.log.entries.len() - 1)
    }

    fn hello_packet(&self, tls: &Tls) -> Option<&CapturedPacket> {
        let start = tls.start.client.unwrap_or(Offset::FIRST);
        self.log
            .packets()
            .find(|packet| packet.from == Side::Client && packet.has_data() && packet.end > start)
    }

    fn preamble(
        &self,
        tls: &Tls,
        hello_start: PerSide<Offset>,
        notes: &mut Notes,
    ) -> Option<Preamble> {
        let (protocol, hello) = (tls.preamble?, self.hello_packet(tls)?);
        let opened = self
            .log
            .packets()
            .find(|packet| !packet.is_syn())
            .unwrap_or(hello);
        let bytes = (hello_start.client - Offset::FIRST) + (hello_start.server - Offset::FIRST);
        let duration_us = hello.at.since(opened.at).or_zero().as_micros();
        notes.add(
            Evidence::Preamble {
                protocol: protocol.into(),
                bytes,
                duration_us,
            },
            vec![opened.frame, hello.frame],
        );
        Some(Preamble {
            protocol: protocol.into(),
            bytes,
            duration_us,
        })
    }

    /// What the capture lacks, or holds twice.
    fn note_capture(
        &self,
        tls: &Tls,
        covered: PerSide<Offset>,
        last: usize,
        milestones: &Milestones,
        notes: &mut Notes,
    ) {
        let (entries, directions) = (&self.log.entries, &self.log.directions);
        let first = &entries[0].captured;
        // Copies that reach the receiver draw duplicate SACKs; those of a mirror port do not.
        let reported = self
            .log
            .packets()
            .filter(|ack| ack.duplicate_sack().is_some())
            .count() as u32;
        let delivered =
            reported > 0 && reported * REPORTED_DUPLICATES >= self.faults.duplicates.count;
        self.faults
            .note(entries[last].captured.frame, delivered, notes);

        if let Some(silent) = Side::BOTH
            .into_iter()
            .find(|&side| directions[side].packets == 0)
        {
            // Silence alone may be the server's; an ACK proves packets that the capture lacks.
            if directions[silent.other()].acked > Offset::ZERO && entries.len() > 1 {
                notes.add_blind_spot(
                    BlindSpot::OneWay,
                    Evidence::OneWay { silent },
                    vec![first.frame],
                );
            }
        } else if let Some((sender, offset)) =
            tls.gap.filter(|&(side, offset)| offset < covered[side])
        {
            let ack = self
                .log
                .packets()
                .find(|ack| ack.from != sender && ack.ack > offset);
            notes.add_blind_spot(
                BlindSpot::Gap,
                Evidence::MissedData { sender },
                vec![ack.unwrap_or(first).frame],
            );
        }
        let lacks_syn_ack = directions.client.syn.is_some() && directions.server.syn.is_none();
        if lacks_syn_ack && !first.acknowledges() && directions.server.highest > Offset::FIRST {
            notes.add_blind_spot(BlindSpot::Gap, Evidence::MissedSynAck, vec![first.frame]);
        }
        if let Some(limit) = self.lost_start {
            notes.add(Evidence::Limit { limit }, vec![first.frame]);
        } else if (!first.is_syn() || first.acknowledges()) && directions.client.packets > 0 {
            notes.add(Evidence::NoSyn, vec![first.frame]);
        }
        if entries.len() >= HANDSHAKE_PACKETS && !milestones.is_complete() {
            let frames = vec![entries[entries.len() - 1].captured.frame];
            notes.add_blind_spot(
                BlindSpot::Limit,
                Evidence::Limit {
                    limit: Limit::Packets,
                },
                frames,
            );
        }
    }

    /// Rule: the server refused the client's Finished if its next record is an alert. Without keys,
    /// the evidence is that record's size, and that the server then closes before the client.
    fn refusal(&self, tls: &Tls, finished: PerSide<Offset>) -> Option<Alert> {
        let alert = tls.session.refusal(finished)?;
        let closer = self.log.packets().find(|packet| packet.closes.is_some());
        let mut later = self
            .log
            .packets()
            .filter(|packet| packet.from == Side::Client && packet.start >= finished.client);
        let said_goodbye = later.any(|packet| {
            tls.session.is_alert_sized(packet.data_bytes()) && packet.ack < alert.end
        });
        let closes_first =
            closer.is_some_and(|closer| closer.from == Side::Server || closer.ack >= alert.end);
        (alert.description.is_some() || closes_first && !said_goodbye).then_some(alert)
    }

    fn abort_signal(&self, alert: Alert) -> AbortSignal {
        let mut packets = self.log.packets();
        let carrier = packets
            .find(|packet| packet.from == alert.from && packet.carries(alert.end.previous()));
        AbortSignal {
            by: alert.from,
            how: Abort::Alert(alert.description),
            frame: carrier.map_or(0, |packet| packet.frame),
        }
    }
}
