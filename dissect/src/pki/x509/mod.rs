//! X.509 certificates, measured rather than validated.

mod algorithm;
pub(crate) mod der;
pub(crate) mod fields;
pub(crate) mod merkle;

use x509_parser::prelude::{FromDer, X509Name};

use crate::model::Certificate;
use algorithm::KeyAlgorithm;
use der::Element;
use fields::{Fields, ISSUER_ALT_NAME, SCT_LIST, SUBJECT_ALT_NAME};

/// Splits a certificate by purpose. Bytes that are no certificate still have a size.
pub(crate) fn describe(der: &[u8]) -> Certificate {
    let sized = Certificate {
        der_bytes: der.len() as u32,
        der: der.to_vec(),
        ..Certificate::default()
    };
    let Some(fields) = Fields::of(der) else {
        return sized;
    };
    let length = |bytes: &[u8]| bytes.len() as u32;
    let extension = |oid| fields.extension(oid).map_or(0, length);
    let names = length(fields.subject.whole) + length(fields.issuer.whole);
    let key = KeyAlgorithm::of(&fields);
    Certificate {
        public_key_bytes: fields.key().map(length),
        post_quantum_key_bytes: key.as_ref().and_then(|key| key.post_quantum_bytes),
        signature_bytes: fields.signature.map(length),
        name_bytes: Some(names + extension(SUBJECT_ALT_NAME) + extension(ISSUER_ALT_NAME)),
        sct_bytes: Some(extension(SCT_LIST)),
        subject: name(fields.subject),
        issuer: name(fields.issuer),
        key_algorithm: key.map(|key| key.name),
        signature_algorithm: algorithm::signature_name(&fields),
        ..sized
    }
}

/// A distinguished name as `C=US, O=Example, CN=www`.
fn name(element: Element<'_>) -> Option<String> {
    let (_, name) = X509Name::from_der(element.whole).ok()?;
    let attributes = name.iter_attributes().map(|attribute| {
        let oid = attribute.attr_type();
        let registry = x509_parser::objects::oid_registry();
        let label = x509_parser::objects::oid2abbrev(oid, registry);
        let label = label.map_or_else(|_| oid.to_id_string(), str::to_owned);
        let value = attribute.attr_value();
        format!("{label}={}", text(value.tag().0, value.data))
    });
    Some(attributes.collect::<Vec<_>>().join(", "))
}

/// Any of ASN.1's string types. What is not UTF-8 is in practice Latin-1.
fn text(tag: u32, bytes: &[u8]) -> String {
    const BMP_STRING: u32 = 30;
    if tag == BMP_STRING {
        let units = bytes
            .chunks_exact(2)
            .map(|b| u16::from_be_bytes([b[0], b[1]]));
        return String::from_utf16_lossy(&units.collect::<Vec<_>>());
    }
    match std::str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::predict::chain::CertificateFile;

    #[test]
    fn damage_never_panics_or_makes_the_parts_exceed_the_whole() {
        let file =
            CertificateFile::parse(include_bytes!("../../../../fixtures/chains/classical.pem"));
        let mut random = fastrand::Rng::with_seed(509);
        let mut readable = 0;
        for original in file.unwrap().certificates.iter().cycle().take(3000) {
            let mut der = original.der.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..der.len());
                der[at] = random
                    .choice([0, 0x80, 0xff, random.clone().u8(..)])
                    .unwrap();
            }
            let c = describe(&der);
            let parts = [
                c.public_key_bytes,
                c.signature_bytes,
                c.name_bytes,
                c.sct_bytes,
            ];
            assert!(parts.into_iter().flatten().sum::<u32>() <= c.der_bytes);
            assert!(c.post_quantum_key_bytes.unwrap_or(0) <= c.public_key_bytes.unwrap_or(0));
            readable += usize::from(c.public_key_bytes.is_some());
        }
        assert!(
            readable > 2500,
            "most damage spares the sizes, but {readable} have them"
        );
    }

    #[test]
    fn names_are_decoded_from_old_string_types() {
        assert_eq!(text(30, &[0, b'Z', 0, 0xfc]), "Zü");
        assert_eq!(text(20, &[b'Z', 0xfc]), "Zü");
    }
}
