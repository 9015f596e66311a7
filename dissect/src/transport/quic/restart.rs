//! Retry and Version Negotiation packets, which make a client start again.

use super::attempts::Offer;
use super::connection::Connection;
use super::header::{Kind, Long, is_reserved};
use crate::model::{Evidence, Side};
use crate::observed::trace::Restart;
use crate::tls::Dialogue;
use crate::transport::Clue;

/// Each datagram of a ClientHello may draw one, and so may each of its retransmissions.
const MOST_OFFERS: usize = 32;
/// So many of the versions that a server lists are kept.
const MOST_VERSIONS: usize = 8;

impl Connection {
    /// A client obeys one of each kind, and only before the server's first Initial packet.
    pub(super) fn note_restart(&mut self, from: Side, long: &Long, packet: &[u8], index: usize) {
        let (restarts, datagram) = (&mut self.restarts, &mut self.log[index]);
        if from != Side::Server {
            return;
        }
        datagram.contents.restart = Some(Restart::Ignored);
        if let Some(attempt) = restarts.obeyed.iter().position(|&kind| kind == long.kind) {
            return datagram.contents.attempt = attempt as u8;
        }
        if self.ids.server.is_some() || restarts.offers.len() >= MOST_OFFERS {
            return;
        }
        if restarts
            .requested
            .iter()
            .all(|&(kind, _)| kind != long.kind)
        {
            restarts
                .requested
                .push((long.kind, datagram.captured.frame));
        }
        if long.kind == Kind::VersionNegotiation {
            let (listed, _) = packet.get(long.number_at..).unwrap_or_default().as_chunks();
            let listed = listed.iter().map(|&version| u32::from_be_bytes(version));
            let usable = listed.filter(|&version| !is_reserved(version));
            restarts.server_versions = usable.take(MOST_VERSIONS).collect();
        }
        restarts.offers.push(Offer {
            kind: long.kind,
            id: long.source.into(),
            index,
        });
    }

    /// Rule: the server refused the client's version if it listed only others, and sent nothing else.
    /// Returns the datagram with that list.
    pub(super) fn version_refusal(&self) -> Option<usize> {
        let mut offers = self.restarts.offers.iter();
        let offer = offers.find(|offer| offer.kind == Kind::VersionNegotiation)?;
        let is_supported = self.restarts.server_versions.contains(&self.version);
        (self.ids.server.is_none() && !is_supported).then_some(offer.index)
    }

    /// A request that the client ignored cost nothing, if the server then went on without it.
    pub(super) fn restart_clues(&self) -> Vec<Clue> {
        let restarts = &self.restarts;
        let clue = |&(kind, frame): &(Kind, u64)| {
            let evidence = match kind {
                _ if !restarts.has_obeyed(kind) && self.ids.server.is_some() => return None,
                Kind::Retry => Evidence::QuicRetry,
                _ if restarts.has_obeyed(kind) => Evidence::VersionNegotiation,
                _ => self.version_refusal().map(|_| Evidence::NoSharedVersion {
                    version: self.version,
                    server_versions: restarts.server_versions.clone(),
                })?,
            };
            Some((evidence, vec![self.log[0].captured.frame, frame]))
        };
        restarts.requested.iter().filter_map(clue).collect()
    }

    pub(super) fn obey_restart(&mut self, long: &Long) {
        let is_obeyed = |offer: &&Offer| match offer.kind {
            Kind::Retry => *offer.id == *long.destination,
            _ => long.version != self.version,
        };
        let Some(first) = self.restarts.offers.iter().find(is_obeyed) else {
            return;
        };
        let (kind, frame) = (first.kind, self.log[first.index].captured.frame);
        for offer in self.restarts.offers.iter().filter(is_obeyed) {
            self.log[offer.index].contents.restart = Some(Restart::Obeyed);
        }
        let restarts = &mut self.restarts;
        restarts.offers.clear();
        restarts.obeyed.push(kind);
        restarts.requested.retain(|&(own, _)| own != kind);
        restarts.requested.push((kind, frame));
        let abandoned = std::mem::replace(&mut self.initial_id, long.destination.into());
        restarts.abandoned_ids.push(abandoned);
        self.ids.client = Some(long.source.into());
        self.spaces[0].client.keys = None;
        if kind == Kind::VersionNegotiation {
            (self.spaces, self.dialogue) = (Default::default(), Dialogue::over_quic());
            for datagram in &mut self.log {
                datagram.repeated += std::mem::take(&mut datagram.fresh);
            }
        }
    }
}
