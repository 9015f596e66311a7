//! Where the flights end when the messages that end them cannot be read.
//!
//! The evidence is record sizes, and how much of the other side's stream a host had
//! acknowledged when it sent a record.

use super::estimate::separate_messages;
use super::keys::Suite;
use super::message::{CLIENT_HELLO, SERVER_HELLO_DONE};
use super::padding::{JAVA_PADDING, padding_block};
use super::record::{APPLICATION_DATA, FULL_BYTES, HANDSHAKE, Placed};
use super::{Alert, Milestones, Session};
use crate::base::offset::Offset;
use crate::model::{PerSide, Side};

/// For a byte of one side's stream: the offset of the other's that its packet acknowledged.
pub(crate) trait AckedWhenSent: Fn(Side, Offset) -> Option<Offset> {}
impl<F: Fn(Side, Offset) -> Option<Offset>> AckedWhenSent for F {}

const ALERT_BYTES: u32 = 2;
const LEAST_EXTENSIONS_BYTES: u32 = 6;
const END_OF_EARLY_DATA_BYTES: u32 = 4;
/// EncryptedExtensions alone is smaller, and a flight with a certificate in it is larger.
const PACKED_FLIGHT_BYTES: u32 = 500;

/// A self-signed Ed25519 certificate without extensions is larger.
const SMALLEST_CERTIFICATE_BYTES: u32 = 200;

/// The start of the response to the client's first request.
#[derive(Clone, Copy)]
pub(crate) struct ResponseStart {
    pub(crate) offset: Offset,
    /// Without keys, session tickets that leave with the response look like its start.
    pub(crate) may_be_ticket: bool,
}

impl Session {
    /// How far the handshake has come, as read or else as inferred.
    pub(crate) fn milestones(&self, acked: &impl AckedWhenSent) -> Milestones {
        let mut milestones = Milestones {
            finished: self.dialogue.finished,
            first_hello: self
                .records_of(Side::Server)
                .next()
                .and_then(|first| acked(Side::Server, first.start)),
            server_flight: self
                .dialogue
                .ends_of(Side::Server, SERVER_HELLO_DONE)
                .next(),
            alert: self.alert,
        };
        if milestones.is_complete() && milestones.server_flight.is_some() {
            return milestones;
        }
        if self.looks_like_tls13() {
            self.infer_tls13(&mut milestones, acked);
            milestones.server_flight = milestones.finished.server;
        } else {
            self.infer_legacy(&mut milestones, acked);
        }
        milestones
    }

    /// With no readable ServerHello: below TLS 1.3, application data comes only after Finished.
    fn looks_like_tls13(&self) -> bool {
        let data_first = |record: &Placed| record.kind == Some(APPLICATION_DATA) && record.opaque;
        self.dialogue.is_tls13()
            || (self.dialogue.server_hello.is_none()
                && self.dialogue.finished == PerSide::default()
                && self
                    .second_client_record()
                    .is_none_or(|r| r.kind != Some(HANDSHAKE))
                && self.records.iter().any(data_first))
    }

    fn infer_tls13(&self, milestones: &mut Milestones, acked: &impl AckedWhenSent) {
        if milestones.is_complete() {
            return;
        }
        let first_reply = self
            .records_of(Side::Server)
            .next()
            .map(|record| record.start + 1);
        let Some(hello_end) = self.dialogue.server_hello_end.or(first_reply) else {
            return;
        };
        // Early data is what the client sent before it had heard the ServerHello.
        let answers_hello = |record: &&Placed| acked(Side::Client, record.start) >= Some(hello_end);
        let early = self.dialogue.offered_early_data();
        let answer: Vec<_> = (self.records_of(Side::Client))
            .filter(|record| record.opaque || self.dialogue.finished.client == Some(record.end))
            .filter(answers_hello)
            .filter(|record| !(early && self.holds(record, |_| END_OF_EARLY_DATA_BYTES)))
            .collect();

        let mut had = None;
        match answer.first() {
            Some(first) if first.opaque && self.may_be_alert(first) => {
                milestones.alert.get_or_insert(unread_alert(first));
            }
            Some(first) => {
                had = acked(Side::Client, first.start);
                milestones.finished.client = milestones
                    .finished
                    .client
                    .or(self.client_finished(&answer, acked));
            }
            None => {}
        }
        milestones.finished.server = milestones.finished.server.or(self.server_finished(had));
        if let Some(alert) = self
            .records_of(Side::Server)
            .find(|r| r.opaque && self.may_be_alert(r))
            && !milestones.is_complete()
        {
            milestones.alert.get_or_insert(unread_alert(alert));
        }
    }

    /// A record of Finished's size ends the flight. Stacks that pack their flight end it with
    /// the first record that is not full, which is known once the server has gone on.
    fn client_finished(&self, answer: &[&Placed], acked: &impl AckedWhenSent) -> Option<Offset> {
        if let Some(finished) = answer
            .iter()
            .take(8)
            .find(|record| self.is_finished(record))
        {
            return Some(finished.end);
        }
        if let Some(finished) = self.padded_finished(answer, acked) {
            return Some(finished.end);
        }
        let shortest = Suite::of(&self.dialogue)
            .map_or(0, |suite| sealed_bytes(suite, 4 + suite.hash_bytes()));
        let last = answer.iter().find(|record| {
            (shortest..FULL_BYTES).contains(&record.bytes()) || record.kind.is_none()
        })?;
        let went_on = (self.records_of(Side::Server))
            .any(|record| acked(Side::Server, record.start) >= Some(last.end));
        // The flight of a client without a certificate is this short, padding or not.
        (went_on || last.bytes() < PACKED_FLIGHT_BYTES).then_some(last.end)
    }

    /// Rule: a client that pads its records to a block gives each message records of its own. If it
    /// sends a certificate, Finished is the second record after that message. Evidence of a
    /// certificate: the first record is longer than a padded Finished, or the server's flight has
    /// a message to spare, which is its CertificateRequest.
    fn padded_finished<'a>(
        &self,
        answer: &[&'a Placed],
        acked: &impl AckedWhenSent,
    ) -> Option<&'a Placed> {
        let content = |record: &Placed| record.bytes().saturating_sub(record.overhead);
        let contents: Vec<_> = answer
            .iter()
            .take(3)
            .map(|record| content(record))
            .collect();
        // Two sizes too often share a factor by chance.
        let is_telling =
            matches!(contents[..], [_, _, _]) || matches!(contents[..], [a, b] if a == b);
        let block = padding_block(&contents).filter(|_| is_telling)?;
        let finished = (4 + Suite::of(&self.dialogue)?.hash_bytes() + 1).next_multiple_of(block);
        let had = acked(Side::Client, answer[0].start);
        let flight = self
            .records_of(Side::Server)
            .filter(|record| record.opaque && Some(record.start) < had);
        let flight: Vec<_> = flight.map(content).collect();
        let messages = flight.split_inclusive(|&piece| piece < FULL_BYTES).count();
        let was_asked = messages == 5
            && separate_messages(&flight).is_some_and(|[chain, ..]| chain >= flight[1]);
        let records = match contents[0] < finished {
            _ if self.dialogue.is_resumed() => 1,
            true if !was_asked => 1,
            // An empty Certificate message has no CertificateVerify behind it.
            true if finished < SMALLEST_CERTIFICATE_BYTES => 2,
            _ => {
                3 + answer
                    .iter()
                    .position(|record| content(record) < FULL_BYTES)?
            }
        };
        let has_heard_no_more = |record: &&&Placed| acked(Side::Client, record.start) == had;
        answer
            .iter()
            .take(records)
            .take_while(has_heard_no_more)
            .last()
            .copied()
    }

    /// `had` is how much of the server's stream the client held when it answered.
    fn server_finished(&self, had: Option<Offset>) -> Option<Offset> {
        let flight = || {
            (self.records_of(Side::Server))
                .filter(|record| record.opaque && had.is_none_or(|had| record.start < had))
        };
        if let Some(finished) = flight().skip(1).find(|record| self.is_finished(record)) {
            return Some(finished.end);
        }
        let had = had?;
        let end = match flight().all(|record| record.kind.is_some()) {
            true if self.dialogue.is_resumed() => self.resumed_flight_end(flight()),
            true => packed_flight_end(flight()),
            false => None,
        };
        Some(end.map_or(had, |end| end.min(had)))
    }

    /// Rule: a resumed flight is EncryptedExtensions and Finished, and what follows answers early
    /// data. They share a record unless the first is too short for both, or the second is a
    /// Finished that is padded like it.
    fn resumed_flight_end<'a>(
        &self,
        mut flight: impl Iterator<Item = &'a Placed>,
    ) -> Option<Offset> {
        let (suite, first) = (Suite::of(&self.dialogue)?, flight.next()?);
        let (finished, content) = (4 + suite.hash_bytes(), |record: &Placed| {
            record.bytes() - record.overhead
        });
        let second = flight.next().filter(|second| {
            let block = padding_block(&[content(first), content(second)]);
            content(first) < finished + LEAST_EXTENSIONS_BYTES
                || block.is_some_and(|block| {
                    content(second) + 1 == (finished + 1).next_multiple_of(block)
                })
        });
        Some(second.unwrap_or(first).end)
    }

    /// Where the capture lacks record headers, each flight ends where the other side's answer
    /// acknowledges it.
    fn infer_legacy(&self, milestones: &mut Milestones, acked: &impl AckedWhenSent) {
        let Some(answer) = self.second_client_record() else {
            milestones.server_flight = milestones.server_flight.or(milestones.finished.server);
            return;
        };
        // A FIN has an offset of its own, and is no flight.
        let had = acked(Side::Client, answer.start).filter(|&had| had > Offset::FIRST + 1);
        let resumed = answer.kind != Some(HANDSHAKE);
        let known = milestones.finished.server.filter(|_| resumed);
        milestones.server_flight = milestones.server_flight.or(known).or(had);
        if milestones.alert.is_some() || self.records.iter().all(|record| record.kind.is_some()) {
            return;
        }
        if resumed {
            milestones.finished.server = milestones.server_flight;
            return;
        }
        let client_end = (milestones.server_flight).and_then(|end| acked(Side::Server, end));
        milestones.finished.client = milestones.finished.client.or(client_end);
        let server_end = milestones
            .finished
            .client
            .and_then(|end| acked(Side::Client, end));
        let server_end = server_end.filter(|&end| Some(end) > milestones.server_flight);
        milestones.finished.server = milestones.finished.server.or(server_end);
    }

    /// Where the response begins, once a record shows it. `ends` are those of the two Finished.
    pub(crate) fn response_start(
        &self,
        ends: PerSide<Offset>,
        acked: &impl AckedWhenSent,
    ) -> Option<ResponseStart> {
        let early = self.dialogue.has_ended_early_data;
        let after = || {
            self.records_of(Side::Server)
                .filter(|record| record.start >= ends.server)
        };
        let response = after().find(|record| {
            let is_data = record.other > 0 || (record.opaque && !self.may_be_alert(record));
            is_data && (early || acked(Side::Server, record.start) > Some(ends.client))
        })?;
        Some(ResponseStart {
            offset: response.start,
            may_be_ticket: response.opaque && after().all(|record| record.start >= response.start),
        })
    }

    /// An alert with which the server answers the client's Finished, before any data of its own.
    /// Unread, it counts only after a client's flight that has a Certificate message in it.
    pub(crate) fn refusal(&self, finished: PerSide<Offset>) -> Option<Alert> {
        const CLOSE_NOTIFY: Option<u8> = Some(0);
        const USER_CANCELED: Option<u8> = Some(90);
        let mut later = self
            .records_of(Side::Server)
            .filter(|record| record.start >= finished.server);
        if let Some(alert) = self.late_alert {
            let is_first = later.all(|record| record.other == 0 || record.start >= alert.end);
            return Some(alert).filter(|_| {
                is_first && ![CLOSE_NOTIFY, USER_CANCELED].contains(&alert.description)
            });
        }
        let only = later
            .next()
            .filter(|first| first.opaque && self.may_be_alert(first) && later.next().is_none())?;
        let flight = self.records_of(Side::Client).filter(|record| {
            record.kind == Some(APPLICATION_DATA) && record.end <= finished.client
        });
        let longest_finished = sealed_bytes(
            Suite::of(&self.dialogue)?,
            4 + Suite::of(&self.dialogue)?.hash_bytes(),
        );
        let is_bare = [longest_finished, longest_finished + JAVA_PADDING]
            .contains(&flight.map(Placed::bytes).sum());
        (!is_bare && !self.dialogue.offered_early_data()).then(|| unread_alert(only))
    }

    pub(crate) fn is_alert_sized(&self, bytes: u32) -> bool {
        let fits = |suite| {
            [0, JAVA_PADDING]
                .into_iter()
                .any(|padding| bytes == sealed_bytes(suite, ALERT_BYTES + padding))
        };
        Suite::of(&self.dialogue).map_or_else(|| Suite::ALL.into_iter().any(fits), fits)
    }

    fn may_be_alert(&self, record: &Placed) -> bool {
        record.kind.is_some() && self.is_alert_sized(record.bytes())
    }

    fn second_client_record(&self) -> Option<&Placed> {
        let hello_end = self.dialogue.ends_of(Side::Client, CLIENT_HELLO).last()?;
        self.records_of(Side::Client)
            .find(|record| record.start >= hello_end)
    }

    pub(super) fn records_of(&self, from: Side) -> impl Iterator<Item = &Placed> {
        self.records
            .iter()
            .filter(move |record| record.from == from)
    }

    fn is_finished(&self, record: &Placed) -> bool {
        self.holds(record, |suite| 4 + suite.hash_bytes())
    }

    /// Whether an unpadded record is the size for this content, in the suite or in any.
    fn holds(&self, record: &Placed, content: impl Fn(Suite) -> u32) -> bool {
        let fits = |suite: Suite| record.bytes() == sealed_bytes(suite, content(suite));
        record.kind.is_some()
            && Suite::of(&self.dialogue).map_or_else(|| Suite::ALL.into_iter().any(fits), fits)
    }
}

/// Rule: a stack that packs its flight ends it with the first record that is not full. Tickets
/// may follow, and are smaller; a padded EncryptedExtensions is followed by a record as large.
fn packed_flight_end<'a>(mut flight: impl Iterator<Item = &'a Placed>) -> Option<Offset> {
    let mut bytes = 0;
    let last = flight.find(|record| {
        bytes += record.bytes();
        record.bytes() - record.overhead < FULL_BYTES
    })?;
    (bytes >= PACKED_FLIGHT_BYTES && flight.all(|later| later.bytes() < bytes)).then_some(last.end)
}

fn unread_alert(record: &Placed) -> Alert {
    Alert {
        from: record.from,
        description: None,
        end: record.end,
    }
}

/// The header, the content and its type, and the tag.
fn sealed_bytes(suite: Suite, content: u32) -> u32 {
    5 + content + 1 + suite.tag_bytes()
}
