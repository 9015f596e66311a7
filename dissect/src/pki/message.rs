//! The Certificate message that carries a chain, plain and compressed.

use crate::model::Certificate;
use crate::pki::compression;

/// The handshake header, the algorithm, and the two lengths of a CompressedCertificate.
const COMPRESSED_HEADER_BYTES: u32 = 4 + 2 + 3 + 3;

/// Java refuses a handshake message whose body is longer, by the default of
/// `jdk.tls.maxHandshakeMessageSize`. No common stack has a lower limit.
pub(crate) const JAVA_MESSAGE_BYTES: u32 = 32_768;

/// How hard to compress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Quick,
    Best,
}

/// Whether a CertificateRequest is why a flight is `bytes_over` the window: it names many CAs, and
/// the flight would fit without it, or it is most of the flight.
pub(crate) fn is_long_ca_list(request_bytes: u32, flight_bytes: u32, bytes_over: u32) -> bool {
    /// About a dozen names. A judgement.
    const LONG_BYTES: u32 = 1500;
    request_bytes >= LONG_BYTES && request_bytes >= bytes_over.min(flight_bytes / 2)
}

/// What quick compression takes off the Certificate message.
pub(crate) fn compression_saving(chain: &[Certificate]) -> u32 {
    let packed = compressions(chain, Effort::Quick).pop();
    packed.map_or(0, |(_, bytes)| plain_bytes(chain).saturating_sub(bytes))
}

/// The plain Certificate message, with its 4-byte header.
pub(crate) fn plain_bytes<'a>(chain: impl IntoIterator<Item = &'a Certificate>) -> u32 {
    4 + 1 + 3 + chain.into_iter().map(|c| 3 + c.der_bytes + 2).sum::<u32>()
}

/// Each algorithm, with the size of the CompressedCertificate message that it makes. None without
/// the certificates' encodings. What a reissue added to those is keys and signatures, which do
/// not compress.
pub(crate) fn compressions(chain: &[Certificate], effort: Effort) -> Vec<(u16, u32)> {
    let Some(body) = body(chain) else {
        return Vec::new();
    };
    let (plain, encoded) = (plain_bytes(chain), 4 + body.len() as u32);
    let size = |(algorithm, packed): (u16, Vec<u8>)| {
        let bytes = COMPRESSED_HEADER_BYTES + packed.len() as u32;
        (algorithm, (bytes + plain).saturating_sub(encoded))
    };
    let best = |algorithm| Some((algorithm, compression::compress(algorithm, &body)?));
    match effort {
        Effort::Quick => compression::compress_quickly(&body)
            .map(size)
            .into_iter()
            .collect(),
        Effort::Best => compression::ALGORITHMS
            .into_iter()
            .filter_map(best)
            .map(size)
            .collect(),
    }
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
