//! Stepping through ASN.1 elements while keeping their sizes.

use x509_parser::asn1_rs::{Any, FromBer, Oid};

pub(crate) const INTEGER: u8 = 0x02;
pub(crate) const BIT_STRING: u8 = 0x03;
pub(crate) const OCTET_STRING: u8 = 0x04;
pub(crate) const OID: u8 = 0x06;
pub(crate) const SEQUENCE: u8 = 0x30;
/// The first constructed, context-specific tag: `[0]`.
pub(crate) const CONTEXT: u8 = 0xa0;

/// One element. BER is accepted, as old certificates and PKCS#7 files use it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element<'a> {
    pub(crate) tag: u8,
    /// With its header.
    pub(crate) whole: &'a [u8],
    pub(crate) content: &'a [u8],
}

impl<'a> Element<'a> {
    /// The element that `bytes` starts with.
    pub(crate) fn first(bytes: &'a [u8]) -> Option<Self> {
        let (rest, any) = Any::from_ber(bytes).ok()?;
        Some(Self {
            tag: *bytes.first()?,
            whole: &bytes[..bytes.len() - rest.len()],
            content: any.data,
        })
    }

    /// The elements inside, up to the first damaged one.
    pub(crate) fn children(self) -> impl Iterator<Item = Element<'a>> {
        let mut rest = self.content;
        std::iter::from_fn(move || {
            let child = Self::first(rest)?;
            rest = &rest[child.whole.len()..];
            Some(child)
        })
    }

    pub(crate) fn tagged(self, tag: u8) -> Option<Self> {
        (self.tag == tag).then_some(self)
    }

    /// A BIT STRING's content, without the unused-bits byte.
    pub(crate) fn bits(self) -> Option<&'a [u8]> {
        self.tagged(BIT_STRING)?.content.get(1..)
    }

    /// An OBJECT IDENTIFIER in dotted form.
    pub(crate) fn oid(self) -> Option<String> {
        let content = self.tagged(OID)?.content;
        let plausible = (1..=64).contains(&content.len());
        plausible.then(|| Oid::new(content.into()).to_id_string())
    }
}

/// The size of a DER element with this much content.
pub(crate) fn encoded_len(content: u32) -> u32 {
    match content {
        0..0x80 => 2 + content,
        _ => 2 + (content.ilog2() / 8 + 1) + content,
    }
}

/// The content of a TLS vector, as proofs and SCTs hold them inside ASN.1, and what follows it.
pub(crate) fn split_vector(bytes: &[u8], length_bytes: usize) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_at_checked(length_bytes)?;
    rest.split_at_checked(length.iter().fold(0, |sum, &b| sum << 8 | usize::from(b)))
}
