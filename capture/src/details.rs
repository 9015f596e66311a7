//! What a pcapng file says of a frame beside its bytes and its time. Only a copy needs it.

use std::sync::Arc;

/// A pcapng option: its code, and its value in little-endian order.
pub(crate) type PcapngOption = (u16, Vec<u8>);

pub(crate) const COMMENT: u16 = 1;
pub(crate) const IF_NAME: u16 = 2;
const IF_DESCRIPTION: u16 = 3;
const IF_FCSLEN: u16 = 13;
const EPB_FLAGS: u16 = 2;
const EPB_HASH: u16 = 3;
const EPB_DROPCOUNT: u16 = 4;
const EPB_PACKETID: u16 = 5;
const EPB_QUEUE: u16 = 6;

/// A file may describe 65,536 interfaces, and all are held.
const LONGEST_NAME: usize = 128;

/// A pcap file's frames have the default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Details {
    pub(crate) interface: InterfaceLabel,
    pub(crate) options: Vec<PcapngOption>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct InterfaceLabel {
    /// Its place in its section, which tells unnamed ones apart.
    number: usize,
    pub(crate) options: Arc<[PcapngOption]>,
}

impl InterfaceLabel {
    pub(crate) fn new(number: usize, options: &[u8], big_endian: bool) -> Self {
        let kept = each_option(options, big_endian).filter(|&(code, value)| match code {
            IF_NAME | IF_DESCRIPTION => value.len() <= LONGEST_NAME,
            _ => code == IF_FCSLEN && value.len() == 1,
        });
        let options = kept.take(3).map(|(code, value)| (code, value.to_vec()));
        Self {
            number,
            options: options.collect(),
        }
    }
}

/// The standard options of a packet. A vendor's own could hold anything, so they stay behind.
pub(crate) fn packet_options(options: &[u8], big_endian: bool) -> Vec<PcapngOption> {
    let keep = |(code, value): (u16, &[u8])| match (code, value.len()) {
        (COMMENT, _) | (EPB_HASH, 1..) => Some((code, value.to_vec())),
        (EPB_FLAGS | EPB_QUEUE, 4) | (EPB_DROPCOUNT | EPB_PACKETID, 8) => match big_endian {
            true => Some((code, value.iter().rev().copied().collect())),
            false => Some((code, value.to_vec())),
        },
        _ => None,
    };
    each_option(options, big_endian).filter_map(keep).collect()
}

/// Stops at the first that is not whole.
fn each_option(mut bytes: &[u8], big_endian: bool) -> impl Iterator<Item = (u16, &[u8])> {
    let number = match big_endian {
        true => u16::from_be_bytes,
        false => u16::from_le_bytes,
    };
    std::iter::from_fn(move || {
        let (&[a, b, c, d], rest) = bytes.split_first_chunk()?;
        let (code, length) = (number([a, b]), usize::from(number([c, d])));
        let value = rest.get(..length).filter(|_| code != 0)?;
        bytes = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((code, value))
    })
}
