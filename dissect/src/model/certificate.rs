//! Certificates as they were sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A chain, leaf first. Handshakes that send the same chain share one.
pub type Certificates = Arc<[Certificate]>;

/// One certificate's size, split by purpose. What did not parse is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    pub der_bytes: u32,
    /// The BIT STRING's content, without its unused-bits byte; so is `signature_bytes`.
    pub public_key_bytes: Option<u32>,
    /// The part of the public key that is post-quantum. None for an unknown algorithm.
    pub post_quantum_key_bytes: Option<u32>,
    pub signature_bytes: Option<u32>,
    /// Subject, issuer and alternative names.
    pub name_bytes: Option<u32>,
    /// Embedded signed certificate timestamps.
    pub sct_bytes: Option<u32>,
    pub subject: Option<String>,
    pub issuer: Option<String>,
    pub key_algorithm: Option<String>,
    pub signature_algorithm: Option<String>,
    /// The encoding itself. Stored results do not keep it, so there it is empty.
    #[serde(skip)]
    pub der: Vec<u8>,
}

/// A compressed Certificate message (RFC 8879).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compression {
    pub algorithm: String,
    pub compressed_bytes: u32,
    pub uncompressed_bytes: u32,
}

/// The size of a chain that could not be read, judged from the encrypted flight around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChainEstimate {
    pub estimated_bytes: u32,
    pub min_bytes: u32,
    pub max_bytes: u32,
}
