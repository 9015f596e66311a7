//! The Certificate message that carries a chain, plain and compressed.

use crate::{Certificate, compression};

/// The handshake header, the algorithm, and the two lengths of a CompressedCertificate.
const COMPRESSED_HEADER_BYTES: u32 = 4 + 2 + 3 + 3;

/// The smallest CompressedCertificate message for this chain, with its 4-byte header. It may be
/// larger than the plain message. None without the certificates' encodings.
pub(crate) fn compressed_bytes(chain: &[Certificate]) -> Option<u32> {
    compressions(chain).map(|(_, bytes)| bytes).min()
}

/// The plain Certificate message, with its 4-byte header.
pub(super) fn plain_bytes<'a>(chain: impl IntoIterator<Item = &'a Certificate>) -> u32 {
    4 + 1 + 3 + chain.into_iter().map(|c| 3 + c.der_bytes + 2).sum::<u32>()
}

/// Each algorithm, with the size of the CompressedCertificate message that it makes.
pub(super) fn compressions(chain: &[Certificate]) -> impl Iterator<Item = (u16, u32)> {
    let body = body(chain);
    compression::ALGORITHMS
        .into_iter()
        .filter_map(move |algorithm| {
            let packed = compression::compress(algorithm, body.as_ref()?)?;
            Some((algorithm, COMPRESSED_HEADER_BYTES + packed.len() as u32))
        })
}

/// RFC 8446 §4.4.2, with no request context and no extensions.
fn body(chain: &[Certificate]) -> Option<Vec<u8>> {
    let u24 = |length: usize| (length as u32).to_be_bytes().into_iter().skip(1);
    let mut body = vec![0];
    body.extend(u24(chain.iter().map(|c| 3 + c.der.len() + 2).sum()));
    for certificate in chain {
        if certificate.der.is_empty() {
            return None;
        }
        body.extend(u24(certificate.der.len()));
        body.extend_from_slice(&certificate.der);
        body.extend([0, 0]);
    }
    Some(body)
}
