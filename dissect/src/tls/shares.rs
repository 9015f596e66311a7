//! Key shares: those offered, and which of them were used.

use super::hello::Offer;
use crate::algorithms::{self, Group, Share};
use crate::{Bytes, Handshake, PerSide, Purpose, Side};

/// The key shares of one handshake.
#[derive(Debug, Default)]
pub(crate) struct KeyShares {
    /// Those of the latest ClientHello, or the ClientKeyExchange.
    pub(super) offered: Vec<Offer>,
    /// Bytes of the shares in a ClientHello that was answered by a HelloRetryRequest.
    pub(super) refused: u32,
    pub(super) chosen: Option<Offer>,
}

impl KeyShares {
    /// The size of the share that each side used.
    pub(crate) fn used(&self) -> PerSide<u32> {
        let Some(chosen) = self.chosen else {
            return PerSide::default();
        };
        let offer = self
            .offered
            .iter()
            .find(|offer| offer.group == chosen.group);
        PerSide {
            client: offer.map_or(0, |offer| offer.bytes),
            server: chosen.bytes,
        }
    }

    /// Names the group, and moves the shares' bytes from `other` to their own purposes.
    /// `renamed` holds the user's meanings for code points.
    pub(crate) fn describe(&self, handshake: &mut Handshake, renamed: &[(u16, &'static Group)]) {
        let Some(chosen) = self.chosen else {
            return;
        };
        let size = (chosen.bytes > 0).then_some(chosen.bytes as usize);
        let group = (renamed.iter().find(|(code, _)| *code == chosen.group))
            .map(|&(_, group)| group)
            .or_else(|| algorithms::group(chosen.group, size));
        handshake.group = Some(chosen.group);
        handshake.group_name = Some(match group {
            Some(group) => group.name.into(),
            None => algorithms::group_name(chosen.group, size),
        });

        let used = self.used();
        let offered: u32 = self.offered.iter().map(|offer| offer.bytes).sum();
        let bytes = &mut handshake.bytes;
        reassign(
            bytes,
            Purpose::KeyShareUnused,
            self.refused + offered - used.client,
        );
        let Some(group) = group else {
            return;
        };
        for (side, expected) in [(Side::Client, group.client), (Side::Server, group.server)] {
            if let Some(share) = halves(expected, used[side]) {
                reassign(bytes, Purpose::KeyShareClassical, share.classical);
                reassign(bytes, Purpose::KeySharePostQuantum, share.post_quantum);
            }
        }
    }
}

/// How a share of this size divides. A hybrid of an unexpected size cannot be divided.
fn halves(expected: Share, size: u32) -> Option<Share> {
    match expected {
        Share {
            post_quantum: 0, ..
        } => Some(Share {
            classical: size,
            ..expected
        }),
        Share { classical: 0, .. } => Some(Share {
            post_quantum: size,
            ..expected
        }),
        _ => (expected.bytes() == size).then_some(expected),
    }
}

pub(super) fn reassign(bytes: &mut Bytes, purpose: Purpose, count: u32) {
    let count = bytes[Purpose::Other].min(count.into());
    bytes[Purpose::Other] -= count;
    bytes[purpose] += count;
}
