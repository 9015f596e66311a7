//! The pcapng format (draft-ietf-opsawg-pcapng).

use pcap_parser::{
    Block, DSB_MAGIC, EPB_MAGIC, IDB_MAGIC, ISB_MAGIC, InterfaceDescriptionBlock, OptionCode,
    PcapNGOption, SHB_MAGIC, SPB_MAGIC, SecretsType, parse_block_be, parse_block_le,
};
use tlsprof_dissect::{LinkType, Timestamp};

use super::{MAX_BLOCK_BYTES, Step, word};
use crate::batch::Record;
use crate::details::{Details, InterfaceLabel, packet_options};

/// The Packet Block, which the Enhanced Packet Block replaced.
pub(super) const OBSOLETE_PACKET: u32 = 2;
/// Type, length, and the length again at the end.
pub(super) const FRAMING_BYTES: usize = 12;
/// Type, length, kind of secrets and their length.
pub(super) const SECRETS_HEADER_BYTES: usize = 16;
const PACKET_HEADER_BYTES: usize = 28;
const INTERFACE_HEADER_BYTES: usize = 16;
const MAX_INTERFACES: usize = 65_536;
/// Options other than packets' are parsed into a list, which this keeps short.
const MAX_DESCRIPTION_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Pcapng {
    big_endian: bool,
    interfaces: Vec<Interface>,
    /// What is left of a secrets block. These outgrow any buffer, so they pass in pieces.
    secrets: Option<SecretsLeft>,
    last_time: Timestamp,
    dropped_in_earlier_sections: u64,
    /// Packets in Simple Packet Blocks, which have no time.
    pub(super) untimed: u64,
    /// Packets of an interface that the file does not describe.
    pub(super) orphans: u64,
    /// No packet has followed the last secrets block.
    pub(super) ends_with_secrets: bool,
}

struct Interface {
    link: LinkType,
    snap_length: u32,
    resolution: Resolution,
    offset_nanos: i64,
    dropped: u64,
    label: InterfaceLabel,
}

#[derive(Clone, Copy)]
enum Resolution {
    NanosPerTick(u64),
    TicksPerSecond(u128),
}

#[derive(Clone, Copy)]
struct SecretsLeft {
    text: usize,
    /// Padding, options and the closing length.
    rest: usize,
}

impl Pcapng {
    /// Parses the block at `start`. After damage (`lost`), only a convincing one is accepted.
    #[inline(always)]
    pub(super) fn step(
        &mut self,
        buffer: &[u8],
        start: usize,
        lost: bool,
        records: &mut Vec<Record>,
        secrets: &mut Vec<u8>,
    ) -> Step {
        let bytes = &buffer[start..];
        if let Some(left) = self.secrets {
            return self.continue_secrets(left, bytes, secrets);
        }
        if bytes.len() < FRAMING_BYTES {
            return Step::Needs(FRAMING_BYTES);
        }
        let kind = word(bytes, 0, self.big_endian);
        let big_endian = match (kind, &bytes[8..12]) {
            (SHB_MAGIC, b"\x1a\x2b\x3c\x4d") => true,
            (SHB_MAGIC, b"\x4d\x3c\x2b\x1a") => false,
            (SHB_MAGIC, _) => return Step::Damaged,
            _ => self.big_endian,
        };
        let length = word(bytes, 4, big_endian) as usize;
        let convincing = matches!(kind, SHB_MAGIC | IDB_MAGIC | EPB_MAGIC) && length < 1 << 17;
        if length < FRAMING_BYTES || !length.is_multiple_of(4) || (lost && !convincing) {
            return Step::Damaged;
        }
        if kind == DSB_MAGIC {
            return self.start_secrets(bytes, length);
        }
        if length > MAX_BLOCK_BYTES {
            return Step::Damaged;
        }
        let Some(block) = bytes.get(..length) else {
            return Step::Needs(length);
        };
        if word(block, length - 4, big_endian) as usize != length {
            return Step::Damaged;
        }
        let understood = match kind {
            EPB_MAGIC | OBSOLETE_PACKET => self.packet(kind, block, start, records),
            SPB_MAGIC => self.simple_packet(block, start, records),
            SHB_MAGIC => {
                self.dropped_in_earlier_sections = self.dropped();
                self.interfaces.clear();
                self.big_endian = big_endian;
                Some(())
            }
            IDB_MAGIC | ISB_MAGIC => self.description(block),
            _ => Some(()),
        };
        understood.map_or(Step::Damaged, |()| Step::Took(length))
    }

    /// Whether the bytes so far end inside a block.
    pub(super) fn is_inside_block(&self) -> bool {
        self.secrets.is_some()
    }

    /// Packets that the capturing program says it lost.
    pub(super) fn dropped(&self) -> u64 {
        let counts = self.interfaces.iter().map(|interface| interface.dropped);
        counts.fold(self.dropped_in_earlier_sections, u64::saturating_add)
    }

    /// Read by hand: pcap-parser allocates for each packet that has an option.
    #[inline(always)]
    fn packet(
        &mut self,
        kind: u32,
        block: &[u8],
        start: usize,
        records: &mut Vec<Record>,
    ) -> Option<()> {
        let room = block.len().checked_sub(PACKET_HEADER_BYTES + 4)?;
        let field = |offset| word(block, offset, self.big_endian);
        let (high, low, length, wire_len) = (field(12), field(16), field(20), field(24));
        if length as usize > room {
            return None;
        }
        let Some(interface) = self.interfaces.get(self.interface_id(kind, block)) else {
            self.orphans += 1;
            return Some(());
        };
        self.last_time = interface.time(u64::from(high) << 32 | u64::from(low));
        self.ends_with_secrets = false;
        records.push(Record {
            at: self.last_time,
            start: (start + PACKET_HEADER_BYTES) as u32,
            length,
            wire_len: wire_len.min(MAX_BLOCK_BYTES as u32).max(length),
            link: interface.link,
        });
        Some(())
    }

    #[inline]
    fn interface_id(&self, kind: u32, block: &[u8]) -> usize {
        let id = word(block, 8, self.big_endian) as usize;
        match kind {
            OBSOLETE_PACKET if self.big_endian => id >> 16,
            OBSOLETE_PACKET => id & 0xffff,
            SPB_MAGIC => 0,
            _ => id,
        }
    }

    /// Of the block that has just yielded a frame.
    pub(super) fn details(&self, block: &[u8]) -> Details {
        let kind = word(block, 0, self.big_endian);
        let options = (kind != SPB_MAGIC).then(|| {
            let bytes = word(block, 20, self.big_endian) as usize;
            let start = PACKET_HEADER_BYTES + bytes.next_multiple_of(4);
            packet_options(&block[start..block.len() - 4], self.big_endian)
        });
        Details {
            interface: self.interfaces[self.interface_id(kind, block)]
                .label
                .clone(),
            options: options.unwrap_or_default(),
        }
    }

    fn simple_packet(&mut self, block: &[u8], start: usize, out: &mut Vec<Record>) -> Option<()> {
        let room = block.len().checked_sub(FRAMING_BYTES + 4)? as u32;
        let interface = self.interfaces.first()?;
        let wire_len = word(block, 8, self.big_endian).min(MAX_BLOCK_BYTES as u32);
        self.untimed += 1;
        self.ends_with_secrets = false;
        out.push(Record {
            at: self.last_time,
            start: start as u32 + 12,
            length: wire_len.min(room).min(interface.snap_length),
            wire_len,
            link: interface.link,
        });
        Some(())
    }

    fn description(&mut self, block: &[u8]) -> Option<()> {
        if block.len() > MAX_DESCRIPTION_BYTES {
            return None;
        }
        let parse = if self.big_endian {
            parse_block_be
        } else {
            parse_block_le
        };
        match parse(block).ok()?.1 {
            Block::InterfaceDescription(parsed) if self.interfaces.len() < MAX_INTERFACES => {
                let options = block.get(INTERFACE_HEADER_BYTES..block.len() - 4)?;
                let label = InterfaceLabel::new(self.interfaces.len(), options, self.big_endian);
                self.interfaces
                    .push(Interface::new(&parsed, label, self.big_endian));
            }
            Block::InterfaceStatistics(block) => {
                let count = |code| long_option(&block.options, code, self.big_endian).unwrap_or(0);
                let dropped =
                    count(OptionCode::IsbIfDrop).saturating_add(count(OptionCode::IsbOsDrop));
                self.interfaces.get_mut(block.if_id as usize)?.dropped = dropped;
            }
            _ => {}
        }
        Some(())
    }

    fn start_secrets(&mut self, bytes: &[u8], length: usize) -> Step {
        if bytes.len() < SECRETS_HEADER_BYTES {
            return Step::Needs(SECRETS_HEADER_BYTES);
        }
        let Some(text) = key_log_bytes(bytes, length, self.big_endian) else {
            return Step::Damaged;
        };
        let rest = length - SECRETS_HEADER_BYTES - text;
        self.secrets = Some(SecretsLeft { text, rest });
        self.ends_with_secrets |= text > 0;
        Step::Took(SECRETS_HEADER_BYTES)
    }

    fn continue_secrets(&mut self, mut left: SecretsLeft, bytes: &[u8], out: &mut Vec<u8>) -> Step {
        let taken = if left.text > 0 {
            let taken = take_lines(bytes, left.text, out);
            left.text -= taken;
            taken
        } else {
            let taken = left.rest.min(bytes.len());
            left.rest -= taken;
            taken
        };
        self.secrets = (left.rest > 0).then_some(left);
        match taken {
            0 => Step::Needs(bytes.len() + 1),
            _ => Step::Took(taken),
        }
    }
}

/// How much key log text a secrets block of `length` bytes holds, given its header: 0 when the
/// secrets are another protocol's, and None when the lengths disagree.
pub(super) fn key_log_bytes(header: &[u8], length: usize, big_endian: bool) -> Option<usize> {
    let room = length.checked_sub(SECRETS_HEADER_BYTES + 4)?;
    let text = word(header, 12, big_endian) as usize;
    let is_tls = SecretsType(word(header, 8, big_endian)) == SecretsType::TlsKeyLog;
    let options = room.checked_sub(text)?;
    (options <= MAX_DESCRIPTION_BYTES).then_some(if is_tls { text } else { 0 })
}

/// Copies the whole lines among the first `left` bytes of text, and returns how many that took.
pub(super) fn take_lines(bytes: &[u8], left: usize, out: &mut Vec<u8>) -> usize {
    let taken = match memchr::memrchr2(b'\n', b'\r', bytes) {
        _ if bytes.len() >= left => left,
        Some(last) => last + 1,
        None if bytes.len() > crate::keylog::MAX_LINE_BYTES => bytes.len(),
        None => return 0,
    };
    out.extend_from_slice(&bytes[..taken]);
    if taken == left {
        out.push(b'\n');
    }
    taken
}

impl Interface {
    fn new(block: &InterfaceDescriptionBlock<'_>, label: InterfaceLabel, big_endian: bool) -> Self {
        // pcap-parser's own `if_tsoffset` is little-endian in every file.
        let offset = long_option(&block.options, OptionCode::IfTsoffset, big_endian);
        let exponent = u32::from(block.if_tsresol & 0x7f);
        Self {
            link: LinkType(block.linktype.0 as u16),
            snap_length: if block.snaplen == 0 {
                u32::MAX
            } else {
                block.snaplen
            },
            resolution: match block.if_tsresol {
                0..=9 => Resolution::NanosPerTick(10u64.pow(9 - exponent)),
                10..=0x7f => Resolution::TicksPerSecond(10u128.saturating_pow(exponent)),
                _ => Resolution::TicksPerSecond(1 << exponent),
            },
            offset_nanos: (offset.unwrap_or(0) as i64).saturating_mul(1_000_000_000),
            dropped: 0,
            label,
        }
    }

    #[inline]
    fn time(&self, ticks: u64) -> Timestamp {
        let nanos = match self.resolution {
            Resolution::NanosPerTick(nanos) => ticks.saturating_mul(nanos).into(),
            Resolution::TicksPerSecond(rate) => u128::from(ticks) * 1_000_000_000 / rate,
        };
        let nanos = i64::try_from(nanos).unwrap_or(i64::MAX);
        Timestamp::from_nanos(nanos.saturating_add(self.offset_nanos))
    }
}

fn long_option(options: &[PcapNGOption<'_>], code: OptionCode, big_endian: bool) -> Option<u64> {
    let option = options.iter().find(|option| option.code == code)?;
    let value = option.as_u64_le().ok()?;
    Some(if big_endian {
        value.swap_bytes()
    } else {
        value
    })
}
