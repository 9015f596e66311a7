//! Keys and signatures against the sizes that their algorithms prescribe.

use crate::model::{Certificate, Code, Finding};
use std::ops::RangeInclusive;

use super::order::Links;
use crate::base::units::format_count;
use crate::pki::algorithms::{Family, signature_named};

pub(in crate::predict) fn check(chain: &[Certificate], links: &Links<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, certificate) in chain.iter().enumerate() {
        let mut note = |code, predicate: Option<String>| {
            findings.extend(
                predicate.map(|predicate| Finding::of_certificate(index, code, &predicate)),
            );
        };
        let is_whole = certificate
            .public_key_bytes
            .and(certificate.signature_bytes)
            .is_some();
        note(
            Code::MalformedCertificate,
            (!is_whole).then(|| "is not a whole X.509 certificate".into()),
        );
        note(Code::KeySizeMismatch, wrong_key(certificate));
        note(
            Code::SignatureSizeMismatch,
            wrong_signature(certificate, links.issuers(index)),
        );
        note(Code::UnknownAlgorithm, unknown_algorithm(certificate));
    }
    findings
}

/// The sizes of the signatures that this certificate's key makes.
pub(in crate::predict) fn signatures_by(certificate: &Certificate) -> Option<RangeInclusive<u32>> {
    let name = certificate.key_algorithm.as_deref()?;
    if let Some(bits) = name
        .strip_prefix("rsa")
        .and_then(|bits| bits.parse::<u32>().ok())
    {
        return Some(bits.div_ceil(8)..=bits.div_ceil(8));
    }
    signatures_of(name)
}

/// The sizes of the signatures with which this chain's leaf signs a handshake.
pub(crate) fn leaf_signatures(chain: &[Certificate]) -> Option<RangeInclusive<u32>> {
    signatures_by(Links::of(chain).leaf()?)
}

fn signatures_of(algorithm: &str) -> Option<RangeInclusive<u32>> {
    signature_named(algorithm).map(|known| known.min_signature_bytes..=known.max_signature_bytes)
}

fn wrong_key(certificate: &Certificate) -> Option<String> {
    let known = signature_named(certificate.key_algorithm.as_deref()?)?;
    let bytes = certificate.public_key_bytes?;
    let is_right = match known.family {
        // Its name comes from its size.
        Family::Rsa => true,
        // A point may be compressed (RFC 5480 §2.2).
        Family::Ecdsa => [known.key_bytes, known.key_bytes.div_ceil(2)].contains(&bytes),
        Family::SingleOid => bytes == known.key_bytes,
    };
    let prescribed = known.key_bytes..=known.key_bytes;
    (!is_right).then(|| mismatch("public key", bytes, known.name, &prescribed))
}

/// RSA and ECDSA signatures take their size from the issuer's key, so they need the issuer.
fn wrong_signature<'a>(
    certificate: &Certificate,
    issuers: impl Iterator<Item = &'a Certificate>,
) -> Option<String> {
    let (name, bytes) = (
        certificate.signature_algorithm.as_deref()?,
        certificate.signature_bytes?,
    );
    let allowed: Vec<_> = match signatures_of(name) {
        Some(sizes) => vec![(name, sizes)],
        None if name.starts_with("rsa_") || name.starts_with("ecdsa_") => {
            let by = |issuer: &'a Certificate| {
                issuer.key_algorithm.as_deref().zip(signatures_by(issuer))
            };
            issuers.filter_map(by).collect()
        }
        None => return None,
    };
    let (name, sizes) = allowed.first()?;
    let is_right = allowed.iter().any(|(_, sizes)| sizes.contains(&bytes));
    (!is_right).then(|| mismatch("signature", bytes, name, sizes))
}

fn mismatch(part: &str, bytes: u32, algorithm: &str, sizes: &RangeInclusive<u32>) -> String {
    let [bytes, min, max] = [bytes, *sizes.start(), *sizes.end()].map(|n| format_count(n.into()));
    let prescribed = if min == max {
        min
    } else {
        format!("{min} to {max}")
    };
    format!("has a {part} of {bytes} bytes, and {algorithm} prescribes {prescribed}")
}

fn unknown_algorithm(certificate: &Certificate) -> Option<String> {
    let names = [&certificate.key_algorithm, &certificate.signature_algorithm];
    let oid = names
        .into_iter()
        .flatten()
        .find(|name| name.contains('.'))?;
    Some(format!(
        "uses an unknown algorithm, {oid}, whose sizes were not checked"
    ))
}
