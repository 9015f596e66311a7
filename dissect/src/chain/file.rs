//! Certificate files: PEM, DER and PKCS#7.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::order::Links;
use crate::Certificate;
use crate::x509::der::{CONTEXT, Element, INTEGER, SEQUENCE};
use crate::x509::describe;
use crate::x509::fields::Fields;

const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";
const CERTIFICATE_LABELS: [&str; 5] = [
    "CERTIFICATE",
    "X509 CERTIFICATE",
    "TRUSTED CERTIFICATE",
    "PKCS7",
    "CMS",
];

/// The certificates of one file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CertificateFile {
    /// In the file's order, and never empty.
    pub certificates: Vec<Certificate>,
    /// Whether the file also holds a private key, which was not decoded.
    pub has_private_key: bool,
}

/// Why a file gives no chain. No message quotes the file, which may hold a private key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    #[error("it is empty")]
    Empty,
    #[error(
        "it holds no certificate. Name a PEM, DER or PKCS#7 file or a capture; a key log goes after --keylog"
    )]
    NoCertificate,
    #[error("it holds a private key and no certificate. Name the file with the chain")]
    OnlyKey,
    #[error(
        "it is PKCS#12, which is encrypted. Convert it with `openssl pkcs12 -nokeys -in IN -out OUT`"
    )]
    Pkcs12,
    #[error("the certificate that begins on line {0} has no END line. Export the chain again")]
    CutShort(usize),
    #[error("the certificate that begins on line {0} is damaged. Export the chain again")]
    Damaged(usize),
    #[error("what follows its first {0} bytes is not a certificate. Export the chain again")]
    Trailing(usize),
}

impl CertificateFile {
    /// Whether a file that starts so is for [`Self::parse`]. No capture is text or ASN.1.
    pub fn recognises(start: &[u8]) -> bool {
        const ESCAPE: u8 = 0x1b;
        let is_binary =
            |b: &u8| b.is_ascii_control() && !b.is_ascii_whitespace() && ![0, ESCAPE].contains(b);
        start.first() == Some(&SEQUENCE) || !start.iter().take(512).any(is_binary)
    }

    /// Reads PEM with any text around it, DER, bare Base64 or PKCS#7.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        if bytes.trim_ascii().is_empty() {
            return Err(FileError::Empty);
        }
        if let Some(found) = from_der(bytes) {
            return Self::of(found, false);
        }
        // Without NULs and a byte-order mark, UTF-16 is ASCII. JSON writes a line break as `\n`.
        let ascii = bytes.iter().filter(|byte| (1..0x80).contains(*byte));
        let text: String = ascii.map(|&byte| char::from(byte)).collect();
        let text = text.replace("\\n", " ").replace("\\r", " ");
        match decode(&text).as_deref().and_then(from_der) {
            Some(found) => Self::of(found, false),
            None => Self::of(from_pem(&text), text.contains("PRIVATE KEY-----")),
        }
    }

    fn of(
        found: Result<Vec<Certificate>, FileError>,
        has_private_key: bool,
    ) -> Result<Self, FileError> {
        match found? {
            none if none.is_empty() && has_private_key => Err(FileError::OnlyKey),
            none if none.is_empty() => Err(FileError::NoCertificate),
            certificates => Ok(Self {
                certificates,
                has_private_key,
            }),
        }
    }
}

fn from_pem(text: &str) -> Result<Vec<Certificate>, FileError> {
    let mut certificates = Vec::new();
    let mut next_line = 1;
    for (index, block) in text.split("-----BEGIN ").enumerate() {
        let line = next_line;
        next_line += block.matches('\n').count();
        let (label, rest) = block.split_once("-----").unwrap_or((block, ""));
        if index == 0 || !CERTIFICATE_LABELS.contains(&label) {
            continue;
        }
        let (body, _) = rest
            .split_once("-----END ")
            .ok_or(FileError::CutShort(line))?;
        let der = decode(body).ok_or(FileError::Damaged(line))?;
        let der = match label {
            // OpenSSL's trust settings follow the certificate, and are not sent.
            "TRUSTED CERTIFICATE" => Element::first(&der).map_or(&der[..], |first| first.whole),
            _ => &der,
        };
        let found = from_der(der).and_then(Result::ok);
        certificates.extend(found.ok_or(FileError::Damaged(line))?);
    }
    Ok(certificates)
}

fn decode(base64: &str) -> Option<Vec<u8>> {
    STANDARD
        .decode(base64.split_ascii_whitespace().collect::<String>())
        .ok()
}

/// None when the bytes are not ASN.1 of a kind that we know.
fn from_der(bytes: &[u8]) -> Option<Result<Vec<Certificate>, FileError>> {
    if Fields::of(bytes).is_some() {
        return Some(concatenated(bytes));
    }
    let mut parts = Element::first(bytes)?.tagged(SEQUENCE)?.children();
    let first = parts.next()?;
    match (first.tag, first.content) {
        (INTEGER, [3]) => Some(Err(FileError::Pkcs12)),
        (INTEGER, [0 | 1]) => Some(Err(FileError::OnlyKey)),
        _ if first.oid()? == SIGNED_DATA => signed_data(parts.next()?.children().next()?).map(Ok),
        _ => None,
    }
}

fn concatenated(bytes: &[u8]) -> Result<Vec<Certificate>, FileError> {
    let mut certificates = Vec::new();
    let mut rest = bytes;
    while !rest.trim_ascii().is_empty() {
        let is_whole = |e: &Element<'_>| Fields::of(e.whole).is_some_and(|f| f.signature.is_some());
        let next = Element::first(rest).filter(is_whole);
        let der = next
            .ok_or(FileError::Trailing(bytes.len() - rest.len()))?
            .whole;
        certificates.push(describe(der));
        rest = &rest[der.len()..];
    }
    Ok(certificates)
}

/// RFC 5652 §5.1. The certificates are a set, so a server that loads them must order them.
fn signed_data(content: Element<'_>) -> Option<Vec<Certificate>> {
    let Some(set) = content.children().find(|part| part.tag == CONTEXT) else {
        return Some(Vec::new());
    };
    let certificates = concatenated(set.content).ok()?;
    let order = Links::of(&certificates).right_order();
    Some(order.map(|index| certificates[index].clone()).collect())
}
