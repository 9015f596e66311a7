//! IP fragment reassembly, in any order and in bounded memory.

use std::collections::VecDeque;
use std::net::IpAddr;

use etherparse::defrag::IpDefragBuf;
use etherparse::{IpFragOffset, IpNumber};

use super::{Cursor, Skip, Walk};
use crate::base::time::{Nanos, Timestamp};

/// Datagrams awaiting fragments, of at most 64 KiB each.
const MAX_PENDING: usize = 256;
/// Enough for the largest datagram over the smallest usual MTU, 576.
const MAX_FRAGMENTS: u32 = 256;
/// Frames that are remembered for one datagram, in which a mirror port may repeat each fragment.
const MAX_FRAMES: usize = 4 * MAX_FRAGMENTS as usize;
/// As Linux's `ipfrag_time`.
const TIMEOUT: Nanos = Nanos::seconds(30);

/// What an IP header says of the fragment behind it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fragment {
    pub(super) id: u32,
    pub(super) protocol: IpNumber,
    pub(super) offset: IpFragOffset,
    pub(super) more: bool,
}

/// What a frame that held an IP fragment led to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reassembly {
    /// Its packet awaits other fragments.
    Pending,
    /// It completed a packet, which these frames carried.
    Complete(Vec<u64>),
}

#[derive(Default)]
pub(super) struct Reassembler {
    /// Oldest first.
    pending: VecDeque<Datagram>,
    dropped: u64,
    /// The number of the last frame that held a fragment, and what it led to.
    latest: Option<(u64, Reassembly)>,
}

type Key = (u32, IpNumber, IpAddr, IpAddr);

pub(super) struct Datagram {
    key: Key,
    started: Timestamp,
    buffer: IpDefragBuf,
    /// The first byte that the snap length cut from any fragment.
    captured: usize,
    fragments: u32,
    /// The numbers of the frames that carried it, repeats included.
    frames: Vec<u64>,
    /// Of all its fragments' frames.
    pub(super) wire_bytes: u32,
    /// Of all its fragments' IP headers.
    pub(super) header_bytes: u32,
}

impl Reassembler {
    /// The datagram that this fragment completes, or else `Skip::Other`.
    #[cold]
    pub(super) fn add(
        &mut self,
        fragment: Fragment,
        payload: Cursor<'_>,
        walk: &Walk<'_>,
    ) -> Result<Datagram, Skip> {
        match fragment.protocol {
            IpNumber::ICMP | IpNumber::IPV6_ICMP => return Err(Skip::Other),
            IpNumber::ENCAPSULATING_SECURITY_PAYLOAD => return Err(Skip::EncryptedTunnel),
            _ => {}
        }
        let network = &walk.network;
        let key = (
            fragment.id,
            fragment.protocol,
            network.source.ip(),
            network.destination.ip(),
        );
        let index = self.find(key, walk.frame.at);
        let number = walk.frame.number;
        // A fragment inside a tunnel may itself have come in fragments.
        let carriers = match self.take_outcome(number) {
            Some(Reassembly::Complete(outer)) => outer,
            _ => vec![number],
        };
        let datagram = &mut self.pending[index];
        datagram.add(fragment, payload, walk)?;
        if datagram.frames.len() < MAX_FRAMES {
            datagram.frames.extend(carriers);
        }
        if !datagram.buffer.is_complete() {
            self.latest = Some((number, Reassembly::Pending));
            return Err(Skip::Other);
        }
        let frames = std::mem::take(&mut datagram.frames);
        self.latest = Some((number, Reassembly::Complete(frames)));
        self.pending.remove(index).ok_or(Skip::Other)
    }

    pub(super) fn take_outcome(&mut self, frame: u64) -> Option<Reassembly> {
        let (_, outcome) = self.latest.take_if(|(number, _)| *number == frame)?;
        Some(outcome)
    }

    pub(super) fn warning(&self) -> Option<String> {
        let pending = self
            .pending
            .iter()
            .map(|datagram| u64::from(datagram.fragments));
        let count = self.dropped + pending.sum::<u64>();
        (count > 0).then(|| {
            format!(
                "skipped {count} IP fragment(s) that made no whole packet. A capture filter on \
                 ports passes only first fragments: filter on hosts"
            )
        })
    }

    /// The place of the datagram with this key, which is added if it is new.
    fn find(&mut self, key: Key, now: Timestamp) -> usize {
        if let Some(index) = self
            .pending
            .iter()
            .rposition(|datagram| datagram.key == key)
        {
            if now.since(self.pending[index].started).abs() <= TIMEOUT {
                return index;
            }
            self.give_up(index);
        }
        if self.pending.len() == MAX_PENDING {
            self.give_up(0);
        }
        self.pending.push_back(Datagram {
            key,
            started: now,
            buffer: IpDefragBuf::new(key.1, Vec::new(), Vec::new()),
            captured: usize::MAX,
            fragments: 0,
            frames: Vec::new(),
            wire_bytes: 0,
            header_bytes: 0,
        });
        self.pending.len() - 1
    }

    fn give_up(&mut self, index: usize) {
        let datagram = self.pending.remove(index);
        self.dropped += datagram.map_or(0, |datagram| u64::from(datagram.fragments));
    }
}

impl Datagram {
    pub(super) fn protocol(&self) -> IpNumber {
        self.buffer.ip_number()
    }

    pub(super) fn cursor(&self) -> Cursor<'_> {
        let bytes = self.buffer.data();
        Cursor::new(&bytes[..self.captured.min(bytes.len())], bytes.len())
    }

    fn add(
        &mut self,
        fragment: Fragment,
        payload: Cursor<'_>,
        walk: &Walk<'_>,
    ) -> Result<(), Skip> {
        let start = usize::from(fragment.offset.byte_offset());
        let end = start + payload.wire_len();
        let is_repeat =
            self.buffer.sections().iter().any(|section| {
                usize::from(section.start) <= start && end <= usize::from(section.end)
            });
        if is_repeat && (fragment.more || self.buffer.end().is_some()) {
            return Ok(());
        }
        if self.fragments == MAX_FRAGMENTS || end > usize::from(u16::MAX) {
            return Err(Skip::Damaged);
        }
        let mut bytes = payload.bytes().to_vec();
        bytes.resize(payload.wire_len(), 0);
        let added = self.buffer.add(fragment.offset, fragment.more, &bytes);
        added.map_err(|_| Skip::Damaged)?;
        if payload.bytes().len() < bytes.len() {
            self.captured = self.captured.min(start + payload.bytes().len());
        }
        self.fragments += 1;
        self.wire_bytes = self.wire_bytes.saturating_add(walk.wire_bytes);
        self.header_bytes = self.header_bytes.saturating_add(walk.network.header_bytes);
        Ok(())
    }
}
