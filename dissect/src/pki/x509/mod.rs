//! X.509 certificates, measured rather than validated.

mod algorithm;
pub(crate) mod der;
pub(crate) mod fields;
pub(crate) mod leaf;
pub(crate) mod merkle;

use algorithm::KeyAlgorithm;
use der::Element;
use fields::{Fields, ISSUER_ALT_NAME, SCT_LIST, SUBJECT_ALT_NAME};
use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::{FromDer, X509Name};

use crate::model::Certificate;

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
        format!("{label}={}", text(value.tag(), value.data))
    });
    Some(attributes.collect::<Vec<_>>().join(", "))
}

/// Decodes a DirectoryString (RFC 5280 §4.1.2.4) as its tag says.
fn text(tag: Tag, bytes: &[u8]) -> String {
    let width = match tag {
        // Certificates use TeletexString for Latin-1, and OpenSSL reads it so.
        Tag::TeletexString => 1,
        Tag::BmpString => 2,
        Tag::UniversalString => 4,
        // UTF8String, and the types that hold only ASCII.
        _ => return String::from_utf8_lossy(bytes).into_owned(),
    };
    let code_point = |unit: &[u8]| unit.iter().fold(0, |code, &b| code << 8 | u32::from(b));
    let chars = bytes.chunks(width).map(code_point).map(char::from_u32);
    chars
        .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_never_panics_or_makes_the_parts_exceed_the_whole() {
        let pem = include_bytes!("../../../../fixtures/chains/classical.pem");
        let blocks = x509_parser::pem::Pem::iter_from_buffer(pem);
        let chain: Vec<_> = blocks.map(|block| block.unwrap().contents).collect();
        let mut random = fastrand::Rng::with_seed(509);
        let mut readable = 0;
        for original in chain.iter().cycle().take(3000) {
            let mut der = original.clone();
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
    fn names_are_decoded_by_their_tag() {
        assert_eq!(text(Tag::Utf8String, "Zü".as_bytes()), "Zü");
        assert_eq!(text(Tag::Utf8String, b"Z\xfc"), "Z\u{fffd}");
        assert_eq!(text(Tag::TeletexString, b"Z\xfc"), "Zü");
        assert_eq!(text(Tag::BmpString, b"\0Z\0\xfc"), "Zü");
        assert_eq!(text(Tag::UniversalString, b"\0\0\0Z\0\0\0\xfc"), "Zü");
    }
}
