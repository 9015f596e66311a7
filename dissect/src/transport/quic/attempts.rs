//! A connection's attempts, and the server's requests to start another.

use super::header::Kind;

/// A request to start again.
pub(super) struct Offer {
    pub(super) kind: Kind,
    /// The connection id that a Retry gives.
    pub(super) id: Box<[u8]>,
    pub(super) index: usize,
}

#[derive(Default)]
pub(super) struct Restarts {
    /// The client obeys the first that it receives, which need not be the first that was sent.
    pub(super) offers: Vec<Offer>,
    /// Each kind that was asked for, with the frame of the request that counted.
    pub(super) requested: Vec<(Kind, u64)>,
    /// What the latest Version Negotiation packet lists, without the reserved versions.
    pub(super) server_versions: Vec<u32>,
    pub(super) obeyed: Vec<Kind>,
    /// The ids that abandoned attempts were sent to.
    pub(super) abandoned_ids: Vec<Box<[u8]>>,
}

impl Restarts {
    pub(super) fn attempt(&self) -> u8 {
        self.obeyed.len() as u8
    }

    pub(super) fn has_obeyed(&self, kind: Kind) -> bool {
        self.obeyed.contains(&kind)
    }

    /// Whether a client's packet to this id may be of an attempt before or after the present one.
    pub(super) fn owns(&self, id: &[u8]) -> bool {
        let is_offered = |offer: &Offer| offer.kind == Kind::VersionNegotiation || *offer.id == *id;
        self.offers.iter().any(is_offered) || self.abandoned_ids.iter().any(|own| **own == *id)
    }
}
