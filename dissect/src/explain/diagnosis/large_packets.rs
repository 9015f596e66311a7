//! Full-size packets that never arrive while short ones do.

use super::Case;
use crate::decode::packet::Icmp;
use crate::model::{Evidence, Side};
use crate::transport::{Clue, Observation, rules_of};

impl Case<'_> {
    pub(super) fn large_packets_dropped(&self) -> Option<(Side, Clue)> {
        let rules = rules_of(self.scene.timeline.transport);
        let in_peer = || self.too_big(self.peer?, false);
        (self.too_big(self.scene.own, true).or_else(in_peer))
            .or_else(|| rules.large_packets_dropped(&self.scene))
    }

    /// Rule: ICMP says so. QUIC probes for a larger size after its handshake, which is no fault.
    fn too_big(&self, observation: &Observation, is_first: bool) -> Option<(Side, Clue)> {
        let mut reports = observation.related_traffic.reports.iter();
        let (report, mtu) = reports.find_map(|report| match report.icmp {
            Icmp::TooBig(mtu) => Some((report, mtu)),
            _ => None,
        })?;
        let (sender, trace) = (report.sender, &observation.trace);
        let too_large = trace.packets[..=trace.last]
            .iter()
            .find(|own| own.from == sender && own.has_data() && own.size >= report.bytes)?;
        let evidence = Evidence::TooBig {
            sender,
            transport: trace.transport,
            bytes: report.bytes,
            mtu,
        };
        let frames = [too_large.frame, report.frame]
            .into_iter()
            .filter(|_| is_first);
        Some((sender, (evidence, self.scene.frames(frames))))
    }
}
