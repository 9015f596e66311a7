//! The parts of a certificate, found by position alone (RFC 5280 §4.1).
//!
//! A validating parser refuses a certificate for an odd date or string, and we want its sizes anyway.

use super::der::{CONTEXT, Element, OCTET_STRING, SEQUENCE};

/// The content of the extensions' OIDs.
pub(crate) const SUBJECT_KEY_ID: &[u8] = &[0x55, 0x1d, 14];
pub(crate) const SUBJECT_ALT_NAME: &[u8] = &[0x55, 0x1d, 17];
pub(crate) const ISSUER_ALT_NAME: &[u8] = &[0x55, 0x1d, 18];
pub(crate) const AUTHORITY_KEY_ID: &[u8] = &[0x55, 0x1d, 35];
pub(crate) const AUTHORITY_INFO_ACCESS: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 1, 1];
pub(crate) const SCT_LIST: &[u8] = &[0x2b, 6, 1, 4, 1, 0xd6, 0x79, 2, 4, 2];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fields<'a> {
    pub(crate) signed: Element<'a>,
    /// The copy of `signature_algorithm` inside `signed`.
    pub(crate) signed_algorithm: Element<'a>,
    pub(crate) issuer: Element<'a>,
    pub(crate) validity: Element<'a>,
    pub(crate) subject: Element<'a>,
    pub(crate) key_info: Element<'a>,
    pub(crate) extensions: Option<Element<'a>>,
    pub(crate) signature_algorithm: Element<'a>,
    pub(crate) signature: Option<&'a [u8]>,
}

impl<'a> Fields<'a> {
    pub(crate) fn of(der: &'a [u8]) -> Option<Self> {
        let mut outer = Element::first(der)?.tagged(SEQUENCE)?.children();
        let signed = outer.next()?.tagged(SEQUENCE)?;
        // Version 1 leaves the version out. The serial number follows it.
        let mut inner = signed.children().skip_while(|e| e.tag == CONTEXT).skip(1);
        let mut sequence = || inner.next()?.tagged(SEQUENCE);
        let (signed_algorithm, issuer, validity) = (sequence()?, sequence()?, sequence()?);
        let (subject, key_info) = (sequence()?, sequence()?);
        let extensions = inner.find(|element| element.tag == CONTEXT + 3);
        Some(Self {
            signed,
            signed_algorithm,
            issuer,
            validity,
            subject,
            key_info,
            extensions: extensions.and_then(|wrapper| wrapper.children().next()),
            signature_algorithm: outer.next()?,
            signature: outer.next().and_then(Element::bits),
        })
    }

    pub(crate) fn key_algorithm(&self) -> Option<Element<'a>> {
        self.key_info.children().next()
    }

    pub(crate) fn key(&self) -> Option<&'a [u8]> {
        self.key_info.children().nth(1)?.bits()
    }

    /// The value of the extension with this OID.
    pub(crate) fn extension(&self, oid: &[u8]) -> Option<&'a [u8]> {
        let extension = self.whole_extension(oid)?;
        Some(extension.children().last()?.tagged(OCTET_STRING)?.content)
    }

    pub(crate) fn whole_extension(&self, oid: &[u8]) -> Option<Element<'a>> {
        let is_it = |e: &Element<'_>| e.children().next().is_some_and(|id| id.content == oid);
        self.extensions?.children().find(is_it)
    }
}
