//! Key shares: those offered, and which of them were used.

use super::hello::Offer;
use crate::pki::algorithms::{self, Group, Share};
use std::borrow::Cow;

use crate::model::{Bytes, PerSide, Purpose};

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

    pub(crate) fn group_code(&self) -> Option<u16> {
        self.chosen.map(|share| share.group)
    }

    /// The group's code point and name. `renamed` holds the user's meanings for code points.
    pub(crate) fn named_group(&self, renamed: &Renamed) -> Option<(u16, Cow<'static, str>)> {
        let code = self.chosen?.group;
        let name = self.group(renamed).map(|group| group.name.into());
        Some((
            code,
            name.unwrap_or_else(|| algorithms::group_name(code, self.chosen_bytes())),
        ))
    }

    /// `bytes`, with those of the shares moved from `other` to their own purposes.
    pub(crate) fn split(&self, mut bytes: Bytes, renamed: &Renamed) -> Bytes {
        if self.chosen.is_none() {
            return bytes;
        }
        let used = self.used();
        let offered: u32 = self.offered.iter().map(|offer| offer.bytes).sum();
        reassign(
            &mut bytes,
            Purpose::KeyShareUnused,
            self.refused + offered - used.client,
        );
        let expected = self
            .group(renamed)
            .into_iter()
            .flat_map(|group| [(group.client, used.client), (group.server, used.server)]);
        for share in expected.filter_map(|(expected, size)| halves(expected, size)) {
            reassign(&mut bytes, Purpose::KeyShareClassical, share.classical);
            reassign(&mut bytes, Purpose::KeySharePostQuantum, share.post_quantum);
        }
        bytes
    }

    pub(super) fn group(&self, renamed: &Renamed) -> Option<&'static Group> {
        meaning(self.chosen?.group, self.chosen_bytes(), renamed)
    }

    fn chosen_bytes(&self) -> Option<usize> {
        Some(self.chosen?.bytes as usize).filter(|&bytes| bytes > 0)
    }
}

pub(super) type Renamed = [(u16, &'static Group)];

/// What a code point stands for, by the user's word or else by our table.
pub(super) fn meaning(
    code: u16,
    share_bytes: Option<usize>,
    renamed: &Renamed,
) -> Option<&'static Group> {
    let own = renamed.iter().find(|&&(own, _)| own == code);
    own.map(|&(_, group)| group)
        .or_else(|| algorithms::group(code, share_bytes))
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
