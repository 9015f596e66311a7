//! Certificate messages, each parsed once however often it is sent.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::hello::{SIGNED_TIMESTAMPS, STATUS_REQUEST, extensions};
use crate::base::limits::{CERTIFICATES, CHAIN_CACHE_BYTES};
use crate::base::reader::Reader;
use crate::model::{Certificates, Compression, Limit};
use crate::pki::compression::DecompressError;
use crate::pki::message::compression_saving;
use crate::pki::{compression, x509};

/// How a Certificate message is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Layout {
    Tls12,
    Tls13,
    /// RFC 8879.
    Compressed,
}

/// The content of a Certificate message.
#[derive(Debug)]
pub(crate) struct Chain {
    pub(crate) certificates: Certificates,
    pub(crate) compression: Option<Compression>,
    pub(crate) staple_bytes: Option<u32>,
    pub(super) sct_bytes: Option<u32>,
    compression_saving: OnceLock<u32>,
}

/// Why a message was not read.
pub(super) enum Unread {
    Malformed(String),
    Limit(Limit),
}

impl Unread {
    pub(super) fn lengths() -> Self {
        Self::Malformed("its lengths do not add up".to_owned())
    }
}

impl From<DecompressError> for Unread {
    fn from(error: DecompressError) -> Self {
        match error {
            DecompressError::TooLarge(_) => Self::Limit(Limit::UnpackedBytes),
            _ => Self::Malformed(error.to_string()),
        }
    }
}

impl Chain {
    fn parse(layout: Layout, body: &[u8]) -> Result<Self, Unread> {
        if layout != Layout::Compressed {
            let chain = Self::parse_list(layout, body).ok_or_else(Unread::lengths)?;
            return match chain.certificates.len() {
                ..=CERTIFICATES => Ok(chain),
                _ => Err(Unread::Limit(Limit::Certificates)),
            };
        }
        let mut reader = Reader(body);
        let mut fields = || Some((reader.u16()?, reader.number(3)?, reader.prefixed(3)?));
        let (algorithm, length, packed) = fields()
            .filter(|_| reader.is_empty())
            .ok_or_else(Unread::lengths)?;
        let plain = compression::decompress(algorithm, packed, length)?;
        Ok(Self {
            compression: Some(Compression {
                algorithm: compression::name(algorithm).into_owned(),
                compressed_bytes: packed.len() as u32,
                uncompressed_bytes: plain.len() as u32,
            }),
            ..Self::parse(Layout::Tls13, &plain)?
        })
    }

    /// It stops at the first certificate past the limit.
    fn parse_list(layout: Layout, body: &[u8]) -> Option<Self> {
        let mut reader = Reader(body);
        if layout == Layout::Tls13 {
            reader.prefixed(1)?;
        }
        let mut list = Reader(reader.prefixed(3).filter(|_| reader.is_empty())?);
        let (mut certificates, mut staple_bytes, mut sct_bytes) = (Vec::new(), None, None);
        while !list.is_empty() && certificates.len() <= CERTIFICATES {
            certificates.push(x509::describe(list.prefixed(3)?));
            if layout == Layout::Tls12 {
                continue;
            }
            for (kind, data) in extensions(list.prefixed(2)?) {
                match kind {
                    STATUS_REQUEST => *staple_bytes.get_or_insert(0) += staple_length(data),
                    SIGNED_TIMESTAMPS => *sct_bytes.get_or_insert(0) += data.len() as u32,
                    _ => {}
                }
            }
        }
        Some(Self {
            certificates: certificates.into(),
            compression: None,
            staple_bytes,
            sct_bytes,
            compression_saving: OnceLock::new(),
        })
    }

    pub(crate) fn compression_saving(&self) -> u32 {
        *self
            .compression_saving
            .get_or_init(|| compression_saving(&self.certificates))
    }

    fn memory(&self) -> usize {
        let der: usize = self.certificates.iter().map(|c| c.der.len()).sum();
        der + size_of_val(&self.certificates[..])
    }
}

/// The OCSP response inside a CertificateStatus structure.
pub(super) fn staple_length(status: &[u8]) -> u32 {
    let parsed = tls_parser::parse_tls_handshake_certificatestatus(status);
    parsed.map_or(0, |(_, status)| status.blob.len() as u32)
}

/// A message, and what it was found to hold.
type Parsed = (Layout, Box<[u8]>, Arc<Chain>);

/// Recently parsed Certificate messages.
#[derive(Default)]
pub(crate) struct ChainCache {
    by_fingerprint: HashMap<u64, Parsed>,
    bytes: usize,
}

impl ChainCache {
    /// Returns the chain, and the memory that it newly takes.
    pub(super) fn parse(
        &mut self,
        layout: Layout,
        body: &[u8],
    ) -> Result<(Arc<Chain>, usize), Unread> {
        // The leaf's serial number lies near the start; the comparison below makes it exact.
        let sample = (body.len(), &body[..body.len().min(96)]);
        let fingerprint = self.by_fingerprint.hasher().hash_one(sample);
        if let Some((known_layout, known, chain)) = self.by_fingerprint.get(&fingerprint)
            && (*known_layout, &**known) == (layout, body)
        {
            return Ok((chain.clone(), 0));
        }
        let chain = Arc::new(Chain::parse(layout, body)?);
        let memory = chain.memory();
        let bytes = body.len() + memory;
        if self.bytes + bytes > CHAIN_CACHE_BYTES {
            self.by_fingerprint.clear();
            self.bytes = 0;
        }
        if bytes <= CHAIN_CACHE_BYTES {
            self.bytes += bytes;
            let entry = (layout, body.into(), chain.clone());
            self.by_fingerprint.insert(fingerprint, entry);
        }
        Ok((chain, memory))
    }
}
