//! Lists of signed certificate timestamps (RFC 6962 §3.2 and §3.3).

use crate::model::Certificate;
use crate::pki::algorithms::Signature;
use crate::pki::x509::der::{Element, split_vector};
use crate::pki::x509::fields::{Fields, SCT_LIST};

/// The fewest that browsers accept in a public leaf.
pub(crate) const USUAL_SCTS: u32 = 2;
/// The SCT's length, version, log id, time, empty extensions, algorithm and signature's length.
const FRAMING_BYTES: u32 = 2 + 1 + 32 + 8 + 2 + 2 + 2;
/// Today's logs sign with P-256.
const USUAL_SIGNATURE_BYTES: u32 = 71;
const LIST_LENGTH_BYTES: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Timestamps {
    pub(crate) count: u32,
    /// Of all together.
    signature_bytes: u32,
    extension_bytes: u32,
}

impl Timestamps {
    pub(crate) fn usual(count: u32) -> Self {
        Self {
            count,
            signature_bytes: count * USUAL_SIGNATURE_BYTES,
            extension_bytes: 0,
        }
    }

    /// The usual SCTs that come closest to a list of this size.
    pub(crate) fn sized(bytes: u32) -> Self {
        let each = FRAMING_BYTES + USUAL_SIGNATURE_BYTES;
        Self::usual((bytes + each / 2) / each)
    }

    pub(crate) fn embedded(leaf: &Certificate) -> Self {
        Self::read(&leaf.der).unwrap_or_else(|| Self::sized(leaf.sct_bytes.unwrap_or(0)))
    }

    fn read(der: &[u8]) -> Option<Self> {
        const ID_AND_TIME: usize = 1 + 32 + 8;
        const ALGORITHM: usize = 2;
        let value = Element::first(Fields::of(der)?.extension(SCT_LIST)?)?;
        let (mut list, _) = split_vector(value.content, 2)?;
        let mut found = Self::default();
        while !list.is_empty() {
            let (sct, later) = split_vector(list, 2)?;
            let (extensions, rest) = split_vector(sct.get(ID_AND_TIME..)?, 2)?;
            let (signature, _) = split_vector(rest.get(ALGORITHM..)?, 2)?;
            found.count += 1;
            found.signature_bytes += signature.len() as u32;
            found.extension_bytes += extensions.len() as u32;
            list = later;
        }
        Some(found)
    }

    pub(in crate::predict) fn with(
        self,
        count: Option<u32>,
        algorithm: Option<&Signature>,
    ) -> Self {
        /// Far more than a list's 16-bit length allows of any real algorithm.
        const MOST: u32 = 2_000;
        let count = count.unwrap_or(self.count).min(MOST);
        let mut new = if count == self.count {
            self
        } else {
            Self::usual(count)
        };
        if let Some(algorithm) = algorithm {
            new.signature_bytes = count * algorithm.signature_bytes;
        }
        new
    }

    /// The whole list, which is not sent when empty.
    pub(crate) fn bytes(self) -> u32 {
        match self.count {
            0 => 0,
            count => {
                LIST_LENGTH_BYTES
                    + count * FRAMING_BYTES
                    + self.signature_bytes
                    + self.extension_bytes
            }
        }
    }
}
