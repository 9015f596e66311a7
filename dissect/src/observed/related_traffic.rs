//! What other traffic in the capture says of a connection.

use crate::base::limits::LOOKUPS_EACH;
use crate::base::time::Timestamp;
use crate::decode::packet::{Fallback, Icmp, Lookup, Packet};
use crate::model::Side;

#[derive(Debug, Default)]
pub(crate) struct RelatedTraffic {
    /// The first of each kind.
    pub(crate) reports: Vec<Report>,
    /// Each with the side that began it, and the frame with which that side went on.
    pub(crate) lookups: Vec<(Side, Lookup, u64)>,
    /// What the client waited for before this connection.
    pub(crate) fallback: Option<Box<Fallback>>,
    /// Another connection has the same ClientHello.
    pub(crate) is_relayed: bool,
    /// The capture is known to go on until then.
    pub(crate) watched_until: Timestamp,
}

/// An ICMP error about one of a side's packets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Report {
    pub(crate) sender: Side,
    pub(crate) icmp: Icmp,
    pub(crate) frame: u64,
    /// The size of that packet.
    pub(crate) bytes: u32,
}

impl RelatedTraffic {
    /// Returns whether the packet is only such news, and none of the connection's own.
    pub(crate) fn take_from(&mut self, sender: Side, packet: &Packet) -> bool {
        self.is_relayed |= packet.is_relayed;
        if packet.fallback.is_some() {
            self.fallback.clone_from(&packet.fallback);
        }
        for lookup in packet.lookups.iter().flatten() {
            let is_new = self
                .lookups
                .iter()
                .all(|(_, known, _)| known.frame != lookup.frame);
            if is_new && self.lookups.len() < 2 * LOOKUPS_EACH {
                self.lookups.push((sender, *lookup, packet.frame));
            }
        }
        let Some(icmp) = packet.icmp else {
            return false;
        };
        if self
            .reports
            .iter()
            .all(|known| std::mem::discriminant(&known.icmp) != std::mem::discriminant(&icmp))
        {
            self.reports.push(Report {
                sender,
                icmp,
                frame: packet.frame,
                bytes: packet.ip_bytes + packet.payload_bytes,
            });
        }
        true
    }
}
