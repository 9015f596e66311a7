//! All that is known of one chain. `docs/chain.md` documents each field.

mod judge;

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::Serialize;

use super::expect::fingerprint;
use super::{Conditions, Forecast, MerkleProof, Tail};
use crate::model::{
    Certificate, ChainEstimate, Code, Compression, Finding, Remedy, Side, Transport, named_enum,
};
use crate::pki::x509::merkle::MERKLE_PROOF;

/// One distinct chain. What is not known is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    pub schema_version: u32,
    /// Who sends it. The flight and round trips are a server's, so a client's chain has none.
    pub side: Side,
    pub files: Vec<String>,
    /// The first few.
    pub servers: Vec<SocketAddr>,
    pub server_names: Vec<String>,
    pub handshakes: u64,
    /// Those that took an extra round trip.
    pub delayed_handshakes: u64,
    /// Where the handshake that was measured begins: the costliest with this chain.
    pub first_frame: Option<u64>,

    pub certificates: Option<Vec<SplitCertificate>>,
    pub chain_bytes: Option<u32>,
    /// For a chain that could not be read.
    pub chain_estimate: Option<ChainEstimate>,

    /// What the next three fields rest on.
    pub basis: Basis,
    pub transport: Transport,
    pub flight_bytes: Option<u32>,
    pub extra_round_trips: Option<u32>,
    pub headroom_bytes: Option<u32>,
    /// The most that the model gives any of the chain's senders on a long, fast path. Gates judge
    /// it too, because a short path hides the cost and some captures cannot measure it.
    pub usual_path_extra_round_trips: Option<u32>,

    pub conditions: Option<Conditions>,
    pub tcp: Option<Forecast>,
    pub quic: Option<Forecast>,
    /// The plain Certificate message, without a staple.
    pub message_bytes: Option<u32>,
    pub compression: Vec<CompressedSize>,
    /// How the measured handshake compressed it.
    pub certificate_compression: Option<Compression>,
    /// The changes that would save a round trip, those that save most first.
    pub remedies: Vec<Improvement>,
    #[serde(serialize_with = "without_packets")]
    pub findings: Vec<Finding>,
    /// Set where all the above is of the chain as it would be issued again.
    pub reissue: Option<Reissuance>,
    /// Set where a lossy path was given.
    pub under_loss: Option<UnderLoss>,
}

/// A chain's handshake on a lossy path, over each transport.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct UnderLoss {
    pub tcp: Option<Tail>,
    pub quic: Option<Tail>,
    /// Only where that is the chain's transport.
    pub dtls: Option<Tail>,
}

/// How a chain was taken to be issued again.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Reissuance {
    /// Each completes "With …".
    pub changes: Vec<String>,
    pub assumptions: Vec<String>,
    pub chain_bytes_before: u32,
    /// If the SCTs and the staple that were left as they are followed the issuers too.
    pub extra_round_trips_if_all_change: Option<u32>,
}

named_enum! {
    /// Whether figures come from a capture or from the model.
    Basis {
        Measured = "measured",
        Predicted = "predicted",
    }
}

/// A certificate, with the parts that make its split add up to its size.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SplitCertificate {
    #[serde(flatten)]
    pub certificate: Certificate,
    /// The key less its post-quantum part, so with any length prefix of a hybrid.
    pub classical_key_bytes: Option<u32>,
    /// All but the key, signature, names and SCTs.
    pub other_bytes: u32,
    /// After a reissue, that of the certificate that this one replaces.
    pub sha256: String,
    /// What a Merkle Tree Certificate has for a signature.
    pub merkle_proof: Option<MerkleProof>,
}

/// The chain under one compression algorithm.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CompressedSize {
    pub algorithm: Cow<'static, str>,
    /// The whole CompressedCertificate message.
    pub message_bytes: u32,
    pub extra_round_trips: Option<u32>,
}

/// A change, and the extra round trips that would remain after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Improvement {
    pub remedy: Remedy,
    pub change: String,
    pub extra_round_trips: u32,
}

impl Assessment {
    /// The forecast for [`Self::transport`]. DTLS has none, since no window limits its flights.
    pub fn forecast(&self) -> Option<&Forecast> {
        match self.transport {
            Transport::Tcp => self.tcp.as_ref(),
            Transport::Quic => self.quic.as_ref(),
            Transport::Dtls => None,
        }
    }

    /// The tail under loss over one transport.
    pub fn tail(&self, transport: Transport) -> Option<Tail> {
        let all = self.under_loss?;
        match transport {
            Transport::Tcp => all.tcp,
            Transport::Quic => all.quic,
            Transport::Dtls => all.dtls,
        }
    }

    /// What people know the chain by: its file, its server's name or address, or its subject.
    pub fn name(&self) -> String {
        let subject = || {
            self.certificates
                .as_ref()?
                .first()?
                .certificate
                .subject
                .clone()
        };
        let server = || {
            let name = self.files.first().or(self.server_names.first()).cloned();
            name.or_else(|| Some(self.servers.first()?.to_string()))
        };
        match self.side {
            Side::Server => server().unwrap_or_default(),
            Side::Client => match subject() {
                Some(subject) => format!("client {subject}"),
                None => format!("a client of {}", server().unwrap_or_default()),
            },
        }
    }
}

/// A chain's findings have no frames and no cost.
fn without_packets<S: serde::Serializer>(findings: &[Finding], out: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Brief<'a> {
        code: Code,
        message: &'a str,
        certificate: Option<usize>,
        remedy: &'a str,
    }
    out.collect_seq(findings.iter().map(|finding| Brief {
        code: finding.code,
        message: &finding.message,
        certificate: finding.certificate,
        remedy: &finding.remedy,
    }))
}

impl SplitCertificate {
    fn of(certificate: &Certificate) -> Self {
        let c = certificate;
        let parts = [
            c.public_key_bytes,
            c.signature_bytes,
            c.name_bytes,
            c.sct_bytes,
        ];
        let halves = c.public_key_bytes.zip(c.post_quantum_key_bytes);
        Self {
            certificate: c.clone(),
            classical_key_bytes: halves.map(|(key, post_quantum)| key - post_quantum),
            other_bytes: c
                .der_bytes
                .saturating_sub(parts.into_iter().flatten().sum()),
            sha256: fingerprint(c),
            merkle_proof: (c.signature_algorithm.as_deref() == Some(MERKLE_PROOF))
                .then(|| MerkleProof::in_certificate(&c.der))
                .flatten(),
        }
    }
}
