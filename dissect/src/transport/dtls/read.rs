//! Reads a handshake's kept datagrams: first what is in the clear, and then what that gives keys for.

use std::ops::Range;

use super::association::Kept;
use super::fragments::{Messages, Piece};
use super::protection::Keys;
use super::record::{self, *};
use crate::base::reader::Reader;
use crate::base::secrets::SecretLabel;
use crate::model::{KeyProblem, PerSide, Side};
use crate::observed::trace::{Ack, Datagram};
use crate::tls::{Dialogue, Framer, Resources, Suite, handshake_label, why_no_key};
use crate::transport::Abort;

/// The spaces of a datagram's parts: records in the clear, those of the handshake under its keys,
/// and those after it.
pub(super) const CLEAR: u8 = 0;
pub(super) const PROTECTED: u8 = 1;
pub(super) const AFTERWARDS: u8 = 2;

const FATAL: u8 = 2;
const CLOSE_NOTIFY: u8 = 0;

/// What one datagram turned out to hold.
#[derive(Default)]
pub(super) struct Read {
    /// Without its pieces, whose offsets follow only from the lengths of all messages.
    pub(super) contents: Datagram,
    pub(super) pieces: Vec<(u8, Piece)>,
    /// The sizes of the content of the handshake's records that could not be decrypted.
    pub(super) unread: Vec<u32>,
}

pub(super) struct Reading<'a> {
    pub(super) log: &'a [Kept],
    pub(super) read: Vec<Read>,
    pub(super) messages: PerSide<Messages>,
    pub(super) dialogue: Dialogue,
    /// The first alert, with its datagram.
    pub(super) alert: Option<(Abort, usize)>,
    pub(super) key_problem: PerSide<Option<KeyProblem>>,
}

impl<'a> Reading<'a> {
    pub(super) fn of(log: &'a [Kept], resources: &mut Resources) -> Self {
        let mut reading = Self {
            log,
            read: log.iter().map(|_| Read::default()).collect(),
            messages: PerSide::default(),
            dialogue: Dialogue::default(),
            alert: None,
            key_problem: PerSide::default(),
        };
        for (index, kept) in log.iter().enumerate() {
            reading.read_clear(index);
            reading.deliver(kept.captured.from, true, resources);
        }
        let keys = PerSide::from_fn(|side| reading.keys(side, resources));
        for (index, kept) in log.iter().enumerate() {
            let from = kept.captured.from;
            reading.read_protected(index, &keys[from]);
            reading.deliver(from, true, resources);
        }
        reading
    }

    /// Both sides number their messages alike, so a capture that begins with the second ClientHello
    /// lacks nothing before it.
    pub(super) fn first_number(&self) -> u32 {
        self.messages.client.first_number().unwrap_or(0)
    }

    fn records(&self, index: usize) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let kept = &self.log[index];
        let id_bytes = self
            .dialogue
            .connection_id_bytes(kept.captured.from.other());
        record::records(&kept.payload, kept.payload_bytes, id_bytes)
    }

    fn read_clear(&mut self, index: usize) {
        for record in self.records(index) {
            if let Some((kind, number)) = record.plain() {
                self.read_content(index, CLEAR, (kind, number), record.body);
            }
        }
    }

    fn read_content(&mut self, index: usize, space: u8, (kind, number): (u8, u64), content: &[u8]) {
        let (from, read) = (self.log[index].captured.from, &mut self.read[index]);
        read.contents.note_packet(space, number).elicits_ack |= kind == HANDSHAKE;
        match (kind, content) {
            (HANDSHAKE, _) if space != AFTERWARDS => {
                let pieces = fragments(content).filter_map(|own| self.messages[from].add(&own));
                read.pieces.extend(pieces.map(|piece| (space, piece)));
            }
            (ALERT, &[_, CLOSE_NOTIFY]) => self.note_alert(Abort::Close, index),
            (ALERT, &[FATAL, description]) => {
                self.note_alert(Abort::Alert(Some(description)), index)
            }
            (ACK, _) => {
                if let Some(ack) = acknowledged(content) {
                    let part = read.contents.note_part(PROTECTED);
                    part.elicits_ack &= part.numbers.is_some();
                    part.ack = Some(ack);
                }
            }
            _ => {}
        }
    }

    pub(super) fn note_alert(&mut self, how: Abort, index: usize) {
        if self.alert.is_none_or(|(_, earlier)| index < earlier) {
            self.alert = Some((how, index));
        }
    }

    /// Those of the handshake's epoch, and of the first after it.
    fn keys(&mut self, side: Side, resources: &Resources) -> [Option<Keys>; 2] {
        let application = match side {
            Side::Client => SecretLabel::ClientTraffic,
            Side::Server => SecretLabel::ServerTraffic,
        };
        let keys = [handshake_label(side), application].map(|label| {
            let secret = resources
                .secrets
                .secret(label, self.dialogue.logged_random()?)?;
            Keys::new(Suite::of(&self.dialogue)?, &secret)
        });
        self.key_problem[side] = match keys[0] {
            Some(_) => Some(KeyProblem::Wrong),
            None => why_no_key(&self.dialogue, resources.secrets),
        };
        keys
    }

    fn read_protected(&mut self, index: usize, keys: &[Option<Keys>; 2]) {
        let (from, mut has_changed) = (self.log[index].captured.from, false);
        for record in self.records(index) {
            match record.form {
                Form::Full { kind, .. } if record.epoch == 0 => {
                    has_changed |= kind == CHANGE_CIPHER_SPEC
                }
                Form::Full { kind, number } => {
                    let is_first = kind == WITH_CONNECTION_ID && (number == 0 || has_changed);
                    has_changed = false;
                    if record.epoch == 1 && (kind == HANDSHAKE || is_first) {
                        let piece = self.messages[from].add_encrypted_finished();
                        self.read[index]
                            .contents
                            .note_packet(PROTECTED, number)
                            .elicits_ack = true;
                        self.read[index]
                            .pieces
                            .extend(piece.map(|piece| (PROTECTED, piece)));
                    } else if kind == ALERT {
                        self.note_alert(Abort::Alert(None), index);
                    } else {
                        self.read[index].contents.note_part(AFTERWARDS);
                    }
                }
                Form::Unified { .. } => self.read_unified(index, &record, keys),
            }
        }
    }

    fn read_unified(&mut self, index: usize, record: &Record, keys: &[Option<Keys>; 2]) {
        let (space, keys) = match record.epoch {
            HANDSHAKE_EPOCH => (PROTECTED, &keys[0]),
            APPLICATION_EPOCH => (AFTERWARDS, &keys[1]),
            _ => return,
        };
        if let Some(opened) = keys.as_ref().and_then(|keys| keys.open(record)) {
            return self.read_content(index, space, (opened.kind, opened.number), &opened.content);
        }
        let read = &mut self.read[index];

        // The tag and the content's type.
        let overhead = Suite::of(&self.dialogue).map_or(16, Suite::tag_bytes) + 1;
        let bytes = record.length.saturating_sub(overhead);
        let is_first = read.contents.part(space).is_none();
        let part = read.contents.note_part(space);
        part.elicits_ack = !is_as_long_as_an_ack(bytes) && (is_first || part.elicits_ack);
        read.unread.extend((space == PROTECTED).then_some(bytes));
    }

    /// Hands TLS the side's messages that are whole.
    pub(super) fn deliver(&mut self, from: Side, in_order: bool, resources: &mut Resources) {
        let (first, messages) = (self.first_number(), &mut self.messages[from]);
        while let Some((number, _)) = messages.next_whole(first, in_order) {
            let start = messages.start_of(number, first);
            let Some((_, message)) = messages.next_whole(first, in_order) else {
                return;
            };
            message.is_read = true;
            let (bytes, end) = (
                (&message.bytes[..], message.unknown()),
                start + message.length,
            );
            Framer::default().feed(bytes, from, end, &mut self.dialogue, resources.chains);
        }
    }
}

/// An ACK is a length and a list of records. One that would list more than a few is taken for data.
pub(super) fn is_as_long_as_an_ack(bytes: u32) -> bool {
    const EACH_BYTES: u32 = 16;
    const FEW_RECORDS: u32 = 8;
    bytes % EACH_BYTES == 2 && bytes / EACH_BYTES <= FEW_RECORDS
}

/// The records of the handshake's epoch that an ACK lists (RFC 9147 §7).
fn acknowledged(content: &[u8]) -> Option<Ack> {
    let (listed, _) = Reader(content).prefixed(2)?.as_chunks::<16>();
    let listed = listed.iter().map(|&own| u128::from_be_bytes(own));
    let own = listed.filter(|own| own >> 64 == u128::from(HANDSHAKE_EPOCH));
    let mut numbers: Vec<_> = own.map(|own| u64::from(own as u32)).collect();
    numbers.sort_unstable_by(|a, b| b.cmp(a));
    let runs = numbers.chunk_by(|high, low| high - low <= 1);
    let run = |run: &[u64]| -> Range<u64> { run[run.len() - 1]..run[0] + 1 };
    (!numbers.is_empty()).then(|| Ack {
        ranges: runs.map(run).collect(),
        ..Ack::default()
    })
}
