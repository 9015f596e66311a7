//! The record layer: one connection's two streams, read record by record.

use super::dialogue::{Received, USUAL_MESSAGES};
use super::keys::{Opened, RecordKey, Suite, handshake_label, why_no_key};
use super::message::CLIENT_HELLO;
use super::record::{
    self, ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, HEADER_BYTES, Placed,
};
use super::{Dialogue, Framer, Resources};
use crate::base::limits::HANDSHAKE_PACKETS;
use crate::base::offset::Offset;
use crate::base::secrets::SecretLabel;
use crate::base::stream::Stream;
use crate::model::{KeyProblem, Limit, PerSide, Side};

/// How many records may hide in a stretch that the capture lacks.
const HIDDEN_RECORDS: u64 = 8;

/// TLS over one TCP connection.
#[derive(Default)]
pub(crate) struct Session {
    pub(crate) dialogue: Dialogue,
    pub(super) lanes: PerSide<Lane>,
    pub(super) records: Vec<Placed>,
    pub(super) alert: Option<Alert>,
    /// The first that could be read after the server's Finished.
    pub(super) late_alert: Option<Alert>,
}

/// An alert that ended the handshake.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alert {
    pub(crate) from: Side,
    /// None when it was encrypted.
    pub(crate) description: Option<u8>,
    pub(crate) end: Offset,
}

/// The state of one direction.
#[derive(Default)]
pub(super) struct Lane {
    pub(super) framer: Framer,
    key: Option<RecordKey>,
    pub(super) key_problem: Option<KeyProblem>,
    /// Encrypted records so far, read or not.
    sealed: u64,
    /// Sequence numbers that may have passed unseen.
    skipped: u64,
    pub(super) changed_cipher: bool,
    /// The capture lacks a record header, so the next one has to be searched for.
    adrift: bool,
    /// Nothing more in this direction is of interest.
    done: bool,
}

impl Session {
    /// Reads the whole records that `stream` holds.
    pub(crate) fn read(&mut self, from: Side, stream: &mut Stream, resources: &mut Resources) {
        while let Some((kind, length)) = self.next_record(from, stream) {
            let start = stream.start();
            let mut placed = Placed {
                from,
                kind: Some(kind),
                start,
                end: start + length as u32,
                overhead: HEADER_BYTES as u32,
                padding: 0,
                other: 0,
                opaque: false,
            };
            if self.dialogue.finished[from].is_some() {
                self.after_finished(&mut placed, stream, resources);
            } else if kind == APPLICATION_DATA {
                self.encrypted(&mut placed, stream, resources);
            } else {
                self.plain(&mut placed, stream, resources);
            }
            if self.records.is_empty() {
                self.records.reserve(USUAL_MESSAGES);
            }
            self.records.push(placed);
            stream.consume(length);
            if self.dialogue.finished[from] == Some(placed.end) {
                let lane = &mut self.lanes[from];
                (lane.framer, lane.key, lane.sealed) = (Framer::default(), None, 0);
            }
        }
    }

    /// Takes what follows a side's Finished for the application's data, whether records or not.
    pub(crate) fn pass_over_data(&mut self, from: Side, stream: &mut Stream) {
        let length = stream.bytes().len();
        if from == Side::Server && self.records.len() < HANDSHAKE_PACKETS {
            self.records.push(Placed {
                from,
                kind: Some(APPLICATION_DATA),
                start: stream.start(),
                end: stream.end(),
                overhead: 0,
                padding: 0,
                other: length as u32,
                opaque: false,
            });
        }
        stream.consume(length);
    }

    /// The type and length of the record at the head of the stream, once all of it is there.
    fn next_record(&mut self, from: Side, stream: &mut Stream) -> Option<(u8, usize)> {
        let wanted = from == Side::Server || self.dialogue.finished.client.is_none();
        if !wanted || self.lanes[from].done || self.records.len() >= HANDSHAKE_PACKETS {
            let is_over = self
                .dialogue
                .finished
                .client
                .and(self.dialogue.finished.server)
                .is_some();
            if wanted && !self.lanes[from].done && !is_over && !stream.bytes().is_empty() {
                self.dialogue
                    .note_limit(from, stream.start() + 1, Limit::Records);
            }
            stream.consume(stream.bytes().len());
            return None;
        }
        if stream.bytes().len() < HEADER_BYTES {
            return None;
        }
        if self.lanes[from].adrift || !stream.is_known(0..HEADER_BYTES) {
            self.skip_to_header(from, stream)?;
        }
        let (kind, length) = match record::header(stream.bytes()) {
            Some(header) => header,
            None if self.records.is_empty() => (
                HANDSHAKE,
                crate::decode::recognize::sslv2_hello(stream.bytes())?,
            ),
            None => {
                let what = match stream.bytes() {
                    [b'H', b'T', b'T', b'P', b'/', ..] => "plain HTTP",
                    [b'S', b'S', b'H', b'-', ..] => "an SSH greeting",
                    _ => "bytes that are not a TLS record",
                };
                let reason = format!("it sent {what}");
                self.dialogue
                    .note_malformed(from, stream.start() + 1, reason);
                self.lanes[from].done = true;
                return None;
            }
        };
        stream.expect(length);
        (stream.bytes().len() >= length).then_some((kind, length))
    }

    fn skip_to_header(&mut self, from: Side, stream: &mut Stream) -> Option<()> {
        let found = record::find_next(stream);
        // A header may straddle the end of what has come.
        let count = found.unwrap_or(stream.bytes().len() - (HEADER_BYTES - 1));
        let lane = &mut self.lanes[from];
        let (start, end) = (stream.start(), stream.start() + count as u32);
        match self.records.iter_mut().rfind(|record| record.from == from) {
            Some(last) if last.kind.is_none() => last.end = end,
            _ => self.records.push(Placed {
                from,
                kind: None,
                start,
                end,
                overhead: 0,
                padding: 0,
                other: 0,
                opaque: true,
            }),
        }
        lane.framer.lose_place();
        (lane.adrift, lane.skipped) = (found.is_none(), HIDDEN_RECORDS);
        stream.consume(count);
        found.map(drop)
    }

    fn plain(&mut self, placed: &mut Placed, stream: &Stream, resources: &mut Resources) {
        let (from, length) = (placed.from, placed.bytes() as usize);
        let record = &stream.bytes()[..length];
        if record[0] >= 0x80 {
            return self.sslv2_hello(placed, resources);
        }
        let content = &record[HEADER_BYTES..];
        // TLS 1.3 sends ChangeCipherSpec only for show.
        let lane = &mut self.lanes[from];
        let sealed = lane.changed_cipher && !self.dialogue.is_tls13();
        if placed.kind == Some(HANDSHAKE) && !sealed {
            let unknown = stream.unknown(HEADER_BYTES..length);
            let unknown = unknown.map(|range| range.start - HEADER_BYTES..range.end - HEADER_BYTES);
            return lane.framer.feed(
                (content, unknown),
                from,
                placed.end,
                &mut self.dialogue,
                resources.chains,
            );
        }
        placed.other = content.len() as u32;
        match placed.kind {
            Some(HANDSHAKE) => self.dialogue.finished[from] = Some(placed.end),
            Some(CHANGE_CIPHER_SPEC) => lane.changed_cipher = true,
            Some(ALERT) if sealed || !stream.is_known(0..length) => self.note_alert(placed, &[]),
            Some(ALERT) => self.note_alert(placed, content),
            _ => {}
        }
    }

    /// Lists it as a ClientHello of the same size, with no content to read.
    fn sslv2_hello(&mut self, placed: &mut Placed, resources: &mut Resources) {
        (placed.overhead, placed.other) = (2, placed.bytes() - 2);
        let hello = Received {
            kind: CLIENT_HELLO,
            length: placed.other as usize - super::message::HEADER_BYTES,
            body: &[],
            end: placed.end,
        };
        self.dialogue.receive(placed.from, hello, resources.chains);
    }

    fn note_alert(&mut self, placed: &Placed, content: &[u8]) {
        const WARNING: u8 = 1;
        const CLOSE_NOTIFY: u8 = 0;
        let description = match *content {
            [WARNING, description] if description != CLOSE_NOTIFY => return,
            [_, description] => Some(description),
            _ => None,
        };
        let (from, end) = (placed.from, placed.end);
        self.alert.get_or_insert(Alert {
            from,
            description,
            end,
        });
    }

    fn encrypted(&mut self, placed: &mut Placed, stream: &mut Stream, resources: &mut Resources) {
        let from = placed.from;
        if let Some(suite) = Suite::of(&self.dialogue) {
            placed.overhead = placed.bytes().min(placed.overhead + 1 + suite.tag_bytes());
        }
        let opened = self.open(placed, stream, resources);
        let lane = &mut self.lanes[from];
        lane.sealed += 1;
        let Some(Opened {
            content_type,
            length,
            padding,
        }) = opened
        else {
            placed.opaque = true;
            return;
        };
        placed.padding = padding;
        let content = &stream.bytes()[HEADER_BYTES..][..length];
        if content_type == HANDSHAKE {
            let whole = (content, std::iter::empty());
            return lane.framer.feed(
                whole,
                from,
                placed.end,
                &mut self.dialogue,
                resources.chains,
            );
        }
        placed.other = length as u32;
        if content_type == ALERT {
            self.note_alert(placed, content);
        }
    }

    /// Decrypts a record of the handshake where it lies.
    fn open(
        &mut self,
        placed: &Placed,
        stream: &mut Stream,
        resources: &mut Resources,
    ) -> Option<Opened> {
        let (from, length) = (placed.from, placed.bytes() as usize);
        let (dialogue, secrets) = (&mut self.dialogue, resources.secrets);
        let lane = &mut self.lanes[from];
        if dialogue.server_hello_end.is_none() || !dialogue.is_tls13() {
            return None;
        }
        if !stream.is_known(0..length) {
            lane.skipped = HIDDEN_RECORDS;
            lane.framer.lose_place();
            return None;
        }
        let record = &mut stream.bytes_mut()[..length];
        if from == Side::Server {
            dialogue.find_inner_random(resources, length, |dialogue, secret| {
                let key = RecordKey::of_secret(dialogue, secret);
                key.is_some_and(|mut key| key.open(&mut record.to_vec(), 0).is_some())
            });
        }
        let early =
            from == Side::Client && dialogue.offered_early_data() && !dialogue.has_ended_early_data;
        if early && let Some(mut key) = RecordKey::new(dialogue, SecretLabel::ClientEarly, secrets)
        {
            key.sequence = lane.sealed;
            if let Some(opened) = key.try_open(record) {
                return Some(opened);
            }
        }
        if lane.key.is_none() {
            lane.key = RecordKey::new(dialogue, handshake_label(from), secrets);
        }
        let Some(key) = &mut lane.key else {
            lane.key_problem = why_no_key(dialogue, secrets);
            return None;
        };
        let opened = key.open(record, lane.skipped);
        match opened {
            Some(_) => (lane.skipped, lane.key_problem) = (0, None),
            None if key.sequence == 0 && lane.skipped == 0 => {
                lane.key_problem = Some(KeyProblem::Wrong)
            }
            None => {
                lane.skipped = HIDDEN_RECORDS;
                lane.framer.lose_place();
            }
        }
        opened
    }

    /// Marks the server's application data as `other`, and leaves tickets and alerts unmarked.
    fn after_finished(&mut self, placed: &mut Placed, stream: &mut Stream, resources: &Resources) {
        if placed.kind != Some(APPLICATION_DATA) {
            return;
        }
        if !self.dialogue.is_tls13() {
            placed.other = placed.bytes();
            return;
        }
        let lane = &mut self.lanes[placed.from];
        if lane.key.is_none() {
            lane.key = RecordKey::new(
                &self.dialogue,
                SecretLabel::ServerTraffic,
                resources.secrets,
            );
        }
        let record = &mut stream.bytes_mut()[..placed.bytes() as usize];
        let opened = lane.key.as_mut().and_then(|key| key.open(record, 0));
        match opened {
            Some(opened) if opened.content_type == ALERT => {
                self.late_alert.get_or_insert(Alert {
                    from: placed.from,
                    description: record[HEADER_BYTES..][..opened.length].get(1).copied(),
                    end: placed.end,
                });
            }
            Some(opened) if opened.content_type == APPLICATION_DATA => {
                placed.other = placed.bytes()
            }
            Some(_) => {}
            None => placed.opaque = true,
        }
    }

    /// False until the client has answered the server, which spares inferring an ending too soon.
    pub(crate) fn may_be_complete(&self) -> bool {
        self.dialogue.finished.client.is_some()
            || self.records_of(Side::Client).any(|record| record.opaque)
    }

    pub(crate) fn has_alert(&self) -> bool {
        self.alert.is_some()
    }

    pub(crate) fn record_count(&self) -> usize {
        self.records.len()
    }

    pub(crate) fn memory(&self) -> usize {
        let framers = self.lanes.client.framer.memory() + self.lanes.server.framer.memory();
        size_of::<Self>() + framers + size_of_val(&self.records[..]) + self.dialogue.memory()
    }
}
