//! The most data that one of a side's segments holds on the wire, whatever offload shows.

use super::log::{Entry, Log};
use crate::model::Side;

/// No path's segments are smaller than IPv4's default MSS less its options (RFC 9293 §3.7.1).
const SMALLEST_PATH_SEGMENT: u32 = 500;
/// A damaged MSS must not cut data any finer. A judgement.
const SMALLEST_SEGMENT: u32 = 64;
const ETHERNET_MTU: u32 = 1500;

impl Log {
    /// Rule: a sender pushes every segment that is short of full, so those that it did not push
    /// show the size. Without any, it is the lesser MSS. A sender's own MSS limits only what it
    /// receives, so its segments may be as large as its receiver's, if they fit Ethernet.
    pub(super) fn segment_bytes(&self, side: Side, loopback: bool) -> u32 {
        let data = || {
            let own = self
                .entries
                .iter()
                .filter(|entry| entry.captured.from == side);
            own.filter(|entry| entry.captured.has_data())
        };
        let header = |entry: &Entry| entry.captured.size - entry.payload_bytes;
        let (headers, ip) = data()
            .next()
            .map_or((40, 20), |first| (header(first), first.ip_bytes));
        let (options, on_ethernet) = (
            (headers - ip).saturating_sub(20),
            ETHERNET_MTU.saturating_sub(headers),
        );
        let announced =
            |side: Side| Some(u32::from(self.directions[side].syn?.0?).saturating_sub(options));
        let usual = match Side::BOTH.into_iter().filter_map(announced).min() {
            Some(bytes) => bytes,
            None if loopback => u32::from(u16::MAX),
            None => on_ethernet,
        };
        let most = announced(side.other())
            .unwrap_or(0)
            .min(on_ethernet)
            .max(usual)
            .max(1);

        let full = data()
            .map(|entry| &entry.captured)
            .filter(|own| !own.pushed && own.closes.is_none() && !own.is_syn());
        let shown = full.filter_map(|own| {
            let (bytes, merged) = (own.data_bytes(), own.data_bytes().div_ceil(most));
            let is_whole = merged == 1
                || bytes.is_multiple_of(merged)
                    && !bytes.is_multiple_of(usual)
                    && bytes / merged > usual;
            Some(bytes / merged).filter(|&size| is_whole && size >= SMALLEST_PATH_SEGMENT)
        });
        let largest = || {
            data()
                .map(|entry| entry.captured.data_bytes())
                .max()
                .filter(|bytes| (usual..=most).contains(bytes))
        };
        shown
            .max()
            .or_else(largest)
            .unwrap_or(usual)
            .max(SMALLEST_SEGMENT)
    }
}
