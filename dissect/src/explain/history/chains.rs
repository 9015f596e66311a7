//! Which issuers are intermediates, and how clients took the leaves that came without theirs.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use smallvec::SmallVec;

use super::hash_name;
use crate::base::limits::{CHOICES, HISTORY_ENTRIES};
use crate::base::recent::Recent;
use crate::model::Certificate;
use crate::pki::x509::leaf::absent_issuer;

/// What a client did once it had the server's chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reception {
    /// It sent an alert that may be about the issuer.
    Alert,
    /// It closed at once, in place of its Finished.
    Closed,
    /// It sent Finished, and closed without a request. A monitor does so too.
    HungUp,
    /// It sent a request.
    Used,
    /// Something else ended the handshake, or the capture does not tell.
    Unknown,
}

/// One handshake's chain, as hashes.
#[derive(Clone, Debug)]
pub(crate) struct ChainUse {
    intermediates: SmallVec<[u64; 2]>,
    /// Only for a leaf without its issuer.
    lone_leaf: Option<(u64, Reception)>,
}

#[derive(Debug, Default)]
pub(crate) struct Chains {
    intermediates: Recent<u64, (), { HISTORY_ENTRIES / 2 }>,
    lone_leaves: Recent<u64, Receptions, { HISTORY_ENTRIES / 2 }>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Receptions {
    alert: bool,
    closed: bool,
    used: bool,
}

impl ChainUse {
    pub(crate) fn of(chain: &[Certificate], reception: Reception) -> Self {
        let issuers = chain
            .iter()
            .skip(1)
            .take(CHOICES)
            .filter(|issuer| issuer.subject != issuer.issuer);
        Self {
            intermediates: issuers
                .filter_map(|issuer| issuer.subject.as_deref())
                .map(hash_name)
                .collect(),
            lone_leaf: absent_issuer(chain).map(|_| (hash_leaf(&chain[0]), reception)),
        }
    }

    /// How the client took a leaf that came without its issuer.
    pub(crate) fn lone_leaf(&self) -> Option<Reception> {
        self.lone_leaf.map(|(_, reception)| reception)
    }
}

impl Chains {
    pub(super) fn add(&mut self, chain: ChainUse) {
        for name in chain.intermediates {
            self.intermediates.insert(name, ());
        }
        if let Some((leaf, reception)) = chain.lone_leaf {
            let mut seen = self.lone_leaves.get(&leaf).copied().unwrap_or_default();
            seen.alert |= reception == Reception::Alert;
            seen.closed |= reception == Reception::Closed;
            seen.used |= reception == Reception::Used;
            self.lone_leaves.insert(leaf, seen);
        }
    }

    pub(crate) fn is_intermediate(&self, name: &str) -> bool {
        self.intermediates.get(&hash_name(name)).is_some()
    }

    /// A close without an alert counts only if no client uses the leaf, since a scanner closes too.
    pub(crate) fn is_rejected(&self, leaf: &Certificate) -> bool {
        let seen = self.lone_leaves.get(&hash_leaf(leaf));
        seen.is_some_and(|seen| seen.alert || seen.closed && !seen.used)
    }
}

fn hash_leaf(leaf: &Certificate) -> u64 {
    FixedState::default().hash_one(&leaf.der)
}
