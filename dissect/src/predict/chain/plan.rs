//! The ways to make one chain post-quantum, side by side.

use serde::Serialize;

use super::forecast::FirstFlight;
use super::subject::Subject;
use super::{Conditions, Forecast, MerkleForm, Path, Reissue, Tail};
use crate::model::{Certificate, SCHEMA_VERSION, Transport, named_enum};
use crate::pki::algorithms::signature_named;
use crate::pki::message::{Effort, compressions};
use crate::predict::certificates::order::Links;
use crate::predict::certificates::reissue::{Timestamps, USUAL_SCTS, usual_algorithm};

/// The options for one chain.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    pub schema_version: u32,
    /// As [`Assessment::name`](super::Assessment::name) gives it.
    pub name: String,
    /// The leaf's new algorithm.
    pub algorithm: &'static str,
    /// Those that the chain has today.
    pub scts: u32,
    pub conditions: Conditions,
    pub options: Vec<Costed>,
}

named_enum! {
    /// What could be deployed.
    #[non_exhaustive]
    Deployment {
        Today = "today",
        LeafOnly = "leaf-only",
        WholeChain = "whole-chain",
        WithScts = "with-scts",
        FalconIssuers = "falcon-issuers",
        NoIntermediate = "no-intermediate",
        Compressed = "compressed",
        MerkleStandalone = "mtc-standalone",
        MerkleLandmark = "mtc-landmark",
    }
}

/// One option, and what it costs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Costed {
    pub option: Deployment,
    /// The certificates, or the message that holds them compressed.
    pub chain_bytes: u32,
    pub tcp: Cost,
    pub quic: Cost,
    pub assumptions: Vec<String>,
    #[serde(skip)]
    pub certificates: Vec<Certificate>,
}

/// An option over one transport.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Cost {
    #[serde(flatten)]
    pub forecast: Forecast,
    /// The smallest that costs no extra round trip. None where QUIC's amplification limit does.
    pub initcwnd_needed: Option<u32>,
    /// Set where a lossy path was given.
    pub under_loss: Option<Tail>,
}

impl Plan {
    /// `wanted` names algorithms for some roles. None where the chain's flight is unknown.
    pub(super) fn of(
        name: String,
        subject: &Subject<'_>,
        wanted: &Reissue,
        path: Option<&Path>,
    ) -> Option<Self> {
        let leaf = Links::of(subject.chain).leaf()?;
        let embedded = Timestamps::embedded(leaf).count;
        let scts = embedded + Timestamps::sized(subject.stapled().sct_bytes).count;
        let algorithm = wanted.leaf.unwrap_or_else(usual_algorithm);
        let mut whole = Reissue {
            leaf: Some(algorithm),
            ..wanted.clone()
        };
        let issuer = whole.key_at(1).unwrap_or(algorithm);
        whole.scts = whole.scts.or(Some(issuer));
        whole.staple = whole.staple.or(Some(issuer));
        let cost = |&option: &Deployment| {
            let reissue = option.reissue(&whole, scts > 0);
            Costed::of(option, subject, leaf, &reissue, path)
        };
        let all = <Deployment as crate::model::Key>::ALL.iter();
        let applies = |option: &&Deployment| {
            **option != Deployment::NoIntermediate || subject.chain.len() > 1
        };
        Some(Self {
            schema_version: SCHEMA_VERSION,
            name,
            algorithm: algorithm.name,
            scts,
            conditions: subject.flight(Transport::Tcp)?.conditions,
            options: all.filter(applies).filter_map(cost).collect(),
        })
    }
}

impl Deployment {
    /// `whole` has an algorithm for every role.
    fn reissue(self, whole: &Reissue, has_scts: bool) -> Reissue {
        let mut reissue = whole.clone();
        match self {
            Self::Today => reissue = Reissue::default(),
            Self::LeafOnly => {
                (reissue.issuers, reissue.scts, reissue.staple) = (vec![None], None, None);
            }
            Self::WholeChain => (reissue.scts, reissue.staple) = (None, None),
            Self::WithScts if !has_scts => {
                reissue.sct_count = whole.sct_count.or(Some(USUAL_SCTS));
            }
            Self::FalconIssuers => {
                let falcon = signature_named("falcon512");
                (reissue.issuers, reissue.scts, reissue.staple) = (vec![falcon], falcon, falcon);
            }
            Self::MerkleStandalone => reissue.merkle = Some(MerkleForm::Standalone),
            Self::MerkleLandmark => reissue.merkle = Some(MerkleForm::Landmark),
            Self::WithScts | Self::NoIntermediate | Self::Compressed => {}
        }
        reissue
    }
}

impl Costed {
    fn of(
        option: Deployment,
        subject: &Subject<'_>,
        leaf: &Certificate,
        reissue: &Reissue,
        path: Option<&Path>,
    ) -> Option<Self> {
        let sent = match option {
            Deployment::NoIntermediate => std::slice::from_ref(leaf),
            _ => subject.chain,
        };
        let new = reissue.apply(sent, subject.stapled())?;
        let mut flight = subject.reissued_flight(&new, reissue, Transport::Tcp)?;
        let mut chain_bytes = new.certificates.iter().map(|c| c.der_bytes).sum();
        if option == Deployment::Compressed {
            let sizes = compressions(&new.certificates, Effort::Best);
            chain_bytes = sizes.into_iter().map(|(_, bytes)| bytes).min()?;
            flight = flight.with_certificate(chain_bytes + new.stapled.bytes());
        }
        let [tcp, quic] = [Transport::Tcp, Transport::Quic].map(|transport| {
            let flight = FirstFlight {
                transport,
                ..flight
            };
            Cost {
                forecast: flight.forecast(),
                initcwnd_needed: flight.window_needed(0),
                under_loss: path.and_then(|path| path.tail(&flight)),
            }
        });
        Some(Self {
            option,
            chain_bytes,
            tcp,
            quic,
            assumptions: reissue.assumptions(Some((leaf, subject.stapled()))),
            certificates: new.certificates,
        })
    }
}
