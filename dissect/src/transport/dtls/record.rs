//! The records in a datagram, and the handshake fragments in a record.

use crate::base::reader::Reader;

pub(super) const CHANGE_CIPHER_SPEC: u8 = 20;
pub(super) const ALERT: u8 = 21;
pub(super) const HANDSHAKE: u8 = 22;
/// Its real type is encrypted (RFC 9146 §4).
pub(super) const WITH_CONNECTION_ID: u8 = 25;
pub(super) const ACK: u8 = 26;

/// DTLS 1.3's epochs of the handshake's keys and of the first application keys (RFC 9147 §6.1).
pub(super) const HANDSHAKE_EPOCH: u16 = 2;
pub(super) const APPLICATION_EPOCH: u16 = 3;

pub(super) const FRAGMENT_HEADER_BYTES: u32 = 12;
/// The headers of a record and of a fragment, around the most that a datagram holds of a message.
pub(super) const FRAMING_BYTES: u32 = 13 + FRAGMENT_HEADER_BYTES;

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) form: Form,
    /// Of a unified header's epoch, only the low two bits.
    pub(super) epoch: u16,
    pub(super) header: &'a [u8],
    /// What was captured of its `length`.
    pub(super) body: &'a [u8],
    pub(super) length: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// RFC 6347 §4.1.
    Full { kind: u8, number: u64 },
    /// RFC 9147 §4. Its masked sequence number has this place and width in the header.
    Unified { number_at: usize, width: usize },
}

/// A part of a handshake message (RFC 6347 §4.2.2).
#[derive(Clone, Copy)]
pub(super) struct Fragment<'a> {
    pub(super) kind: u8,
    pub(super) message_bytes: u32,
    pub(super) sequence: u16,
    pub(super) offset: u32,
    pub(super) length: u32,
    /// What was captured of its `length`.
    pub(super) bytes: &'a [u8],
}

/// `wire_bytes` is the datagram's length before the snap length cut it.
pub(super) fn records(
    datagram: &[u8],
    wire_bytes: u32,
    id_bytes: usize,
) -> impl Iterator<Item = Record<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let left = (wire_bytes as usize).checked_sub(at)?;
        let record = Record::parse(datagram.get(at..)?, left, id_bytes)?;
        at += record.header.len() + record.length as usize;
        Some(record)
    })
}

impl<'a> Record<'a> {
    fn parse(bytes: &'a [u8], wire_bytes: usize, id_bytes: usize) -> Option<Self> {
        let mut reader = Reader(bytes);
        let (form, epoch, has_length) = match reader.u8()? {
            kind @ CHANGE_CIPHER_SPEC..=ACK => {
                reader.u16().filter(|version| version >> 8 == 0xfe)?;
                let (epoch, high, low) = (reader.u16()?, reader.u16()?, reader.number(4)?);
                reader.take(id_bytes * usize::from(kind == WITH_CONNECTION_ID))?;
                let number = u64::from(high) << 32 | low as u64;
                (Form::Full { kind, number }, epoch, true)
            }
            flags @ 0x20..=0x3f => {
                let is_set = |bit: u8| flags & bit != 0;
                let number_at = 1 + id_bytes * usize::from(is_set(0x10));
                let width = 1 + usize::from(is_set(0x08));
                reader.take(number_at - 1 + width)?;
                (
                    Form::Unified { number_at, width },
                    u16::from(flags & 3),
                    is_set(0x04),
                )
            }
            _ => return None,
        };
        let stated = if has_length {
            Some(reader.u16()?)
        } else {
            None
        };
        let (header, rest) = bytes.split_at(bytes.len() - reader.0.len());
        let room = wire_bytes.checked_sub(header.len())?;
        let length = Some(stated.map_or(room, usize::from)).filter(|&length| length <= room)?;
        Some(Self {
            form,
            epoch,
            header,
            body: &rest[..length.min(rest.len())],
            length: length as u32,
        })
    }

    pub(super) fn is_unified(&self) -> bool {
        matches!(self.form, Form::Unified { .. })
    }

    /// Its type and its number, if it is not encrypted.
    pub(super) fn plain(&self) -> Option<(u8, u64)> {
        match self.form {
            Form::Full { kind, number } if self.epoch == 0 => Some((kind, number)),
            _ => None,
        }
    }
}

pub(super) fn fragments(body: &[u8]) -> impl Iterator<Item = Fragment<'_>> {
    let mut reader = Reader(body);
    std::iter::from_fn(move || {
        let (kind, message_bytes) = (reader.u8()?, reader.number(3)? as u32);
        let (sequence, offset) = (reader.u16()?, reader.number(3)? as u32);
        let length = reader.number(3)?;
        Some(Fragment {
            kind,
            message_bytes,
            sequence,
            offset,
            length: length as u32,
            bytes: reader.take(length.min(reader.0.len()))?,
        })
        .filter(|own| own.offset + own.length <= message_bytes)
    })
}
