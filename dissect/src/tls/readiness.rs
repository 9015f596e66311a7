//! Whether a key exchange was post-quantum and, if not, which side held it back.

use super::hello::is_tls13;
use super::shares::{Renamed, meaning};
use super::{KeyShares, Reading};
use crate::model::{Offered, PostQuantum};
use crate::pki::algorithms::Group;

impl Reading {
    /// None where the answer is missing, or would rest on a code point that we do not know.
    pub(crate) fn post_quantum(&self, renamed: &Renamed) -> Option<PostQuantum> {
        verdict(self.offered.as_ref(), self.version, &self.shares, renamed)
    }
}

fn verdict(
    offered: Option<&Offered>,
    version: Option<u16>,
    shares: &KeyShares,
    renamed: &Renamed,
) -> Option<PostQuantum> {
    let chosen = match shares.chosen {
        Some(share) => is_post_quantum(share.group, shares.group(renamed)),
        // Below TLS 1.3, RSA, plain Diffie-Hellman and resumption name no group.
        None => version.filter(|&v| !is_tls13(v)).map(|_| false),
    };
    if chosen == Some(true) {
        return Some(PostQuantum::Negotiated);
    }
    match offers_post_quantum(offered?, renamed)? {
        true => chosen.map(|_| PostQuantum::ServerDeclined),
        false => Some(PostQuantum::NotOffered),
    }
}

fn offers_post_quantum(offered: &Offered, renamed: &Renamed) -> Option<bool> {
    // Those groups exist only in TLS 1.3, so without it the server had no choice.
    if !offered.versions.iter().any(|&version| is_tls13(version)) {
        return Some(false);
    }
    let mut answer = Some(false);
    for &code in &offered.groups {
        match is_post_quantum(code, meaning(code, None, renamed)) {
            Some(true) => return Some(true),
            Some(false) => {}
            None => answer = None,
        }
    }
    answer
}

fn is_post_quantum(code: u16, group: Option<&Group>) -> Option<bool> {
    // Curves, finite fields (RFC 7919 §2), and RFC 4492's two kinds of explicit curve.
    let is_classical = matches!(code, 0..=0x01ff | 0xff01 | 0xff02);
    let known = group.map(Group::is_post_quantum);
    known.or(is_classical.then_some(false))
}

#[cfg(test)]
mod tests {
    use super::super::hello::Offer;
    use super::*;
    use crate::model::PostQuantum::*;
    use crate::pki::algorithms::group_named;

    const HYBRID: u16 = 0x11ec;
    const X25519: u16 = 29;
    const SECT283K1: u16 = 9;
    const UNKNOWN: u16 = 0x7777;
    const TLS12: u16 = 0x0303;
    const TLS13: u16 = 0x0304;

    fn offer(version: u16, groups: &[u16]) -> Option<Offered> {
        Some(Offered {
            versions: vec![version],
            groups: groups.to_vec(),
            ..Offered::default()
        })
    }

    fn choice(group: Option<u16>) -> KeyShares {
        KeyShares {
            chosen: group.map(|group| Offer { group, bytes: 0 }),
            ..KeyShares::default()
        }
    }

    #[test]
    fn a_side_is_named_only_on_evidence() {
        let both = || offer(TLS13, &[UNKNOWN, X25519, HYBRID]);
        let unclear = || offer(TLS13, &[UNKNOWN, X25519]);
        let (old, new) = (Some(TLS12), Some(TLS13));
        for (offered, version, group, expected) in [
            (both(), new, Some(HYBRID), Some(Negotiated)),
            (None, new, Some(HYBRID), Some(Negotiated)),
            (both(), new, Some(X25519), Some(ServerDeclined)),
            (both(), old, None, Some(ServerDeclined)),
            (offer(TLS13, &[SECT283K1]), None, None, Some(NotOffered)),
            (offer(TLS12, &[HYBRID]), old, None, Some(NotOffered)),
            (both(), None, None, None),
            // Resumption without any key exchange.
            (both(), new, None, None),
            (both(), new, Some(UNKNOWN), None),
            (unclear(), new, Some(X25519), None),
            (None, new, Some(X25519), None),
        ] {
            let found = verdict(offered.as_ref(), version, &choice(group), &[]);
            assert_eq!(found, expected, "{offered:?}, {version:?}, {group:?}");
        }
        let renamed = [(UNKNOWN, group_named("hqc128").unwrap())];
        let found = verdict(unclear().as_ref(), new, &choice(Some(X25519)), &renamed);
        assert_eq!(found, Some(ServerDeclined));
    }
}
