//! Certificate files: PEM, DER, PKCS#7 and Kubernetes secrets. A file gives all of its chain or an error, never a part.

mod kubernetes;
mod pem;
mod s_client;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::order::Links;
use crate::model::Certificate;
use crate::pki::x509::der::{CONTEXT, Element, INTEGER, OID, SEQUENCE};
use crate::pki::x509::describe;
use crate::pki::x509::fields::Fields;

const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";

/// The certificates of one file.
#[derive(Clone, Debug, Default)]
pub struct CertificateFile {
    /// In the file's order, and never empty.
    pub certificates: Vec<Certificate>,
    /// Whether the file also holds a private key, which was not decoded.
    pub has_private_key: bool,
}

/// Why a file gives no chain. No message quotes the file, which may hold a private key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FileError {
    #[error(
        "it is UTF-16 without a byte-order mark, or mixes UTF-16 with other text. Save it as UTF-8"
    )]
    MixedEncodings,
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
    #[error(
        "what follows its first {0} bytes is cut short, or is not in the same format. Export the whole chain as PEM"
    )]
    Trailing(usize),
    #[error(
        "the certificate at line {0} is not between a `-----BEGIN CERTIFICATE-----` line and an END line. \
         Restore those lines with five plain dashes on each side, or export the chain again"
    )]
    Unmarked(usize),
    #[error(
        "a DER certificate begins after its first {0} bytes, and is cut short or mixed with other content. \
         Convert each certificate with `openssl x509 -inform der`, and join the PEM files"
    )]
    StrayDer(usize),
    #[error(
        "`openssl s_client` listed {listed} certificate(s) in it and printed {printed}. Run it again with -showcerts"
    )]
    NotAllPrinted { listed: usize, printed: usize },
    #[error("it holds `openssl s_client`'s output for different chains. Give each its own file")]
    SeveralChains,
    #[error("it holds several Kubernetes secrets with different chains. Give each its own file")]
    SeveralSecrets,
    #[error("in its tls.crt, {0}")]
    InSecret(Box<FileError>),
}

impl CertificateFile {
    /// Whether a file that starts so is for [`Self::parse`]. No capture is text or ASN.1.
    pub fn recognises(start: &[u8]) -> bool {
        const ESCAPE: u8 = 0x1b;
        let is_binary =
            |b: &u8| b.is_ascii_control() && !b.is_ascii_whitespace() && ![0, ESCAPE].contains(b);
        start.first() == Some(&SEQUENCE) || !start.iter().take(512).any(is_binary)
    }

    /// Reads PEM with any text around it, DER, PKCS#7, Base64 of these, or a Kubernetes secret. `text` is the same file,
    /// decoded by the caller.
    pub fn parse(bytes: &[u8], text: &str) -> Result<Self, FileError> {
        // A shell on Windows keeps the quotes of kubectl's `jsonpath='…'`.
        if let Some(decoded) = decode(text.trim_ascii().trim_matches(['\'', '"']))
            && let Ok(inner) = str::from_utf8(&decoded)
            && !inner.is_empty()
        {
            // Each decoding is shorter by a quarter, so this ends.
            return Self::parse(&decoded, inner);
        }
        let Some(secret) = kubernetes::secret(text).transpose()? else {
            return Self::parse_plain(bytes, text);
        };
        let decoded = decode(&secret.chain).unwrap_or(secret.chain.into_bytes());
        let file = Self::parse_plain(&decoded, &String::from_utf8_lossy(&decoded));
        let mut file = file.map_err(|error| FileError::InSecret(error.into()))?;
        file.has_private_key |= secret.has_private_key;
        Ok(file)
    }

    fn parse_plain(bytes: &[u8], text: &str) -> Result<Self, FileError> {
        if bytes.trim_ascii().is_empty() {
            return Err(FileError::Empty);
        }
        if let Some(found) = from_der(bytes) {
            return Self::of(found, false);
        }
        if let Some(at) = (0..bytes.len()).find(|&at| begins_certificate(&bytes[at..])) {
            return Err(FileError::StrayDer(at));
        }
        // Either half of such a file would pass for stray text, and its certificates would be lost.
        let has_wide_pem = |bytes: &[u8]| bytes.windows(2).any(|pair| matches!(pair, [0, b'-']));
        let has_plain_pem = bytes.windows(5).any(|dashes| dashes == b"-----");
        if has_wide_pem(text.as_bytes()) || has_wide_pem(bytes) && has_plain_pem {
            return Err(FileError::MixedEncodings);
        }
        // PEM is printable ASCII (RFC 7468 §3), and JSON writes a line break as `\n`.
        let text = text.replace(|c| !matches!(c, '\x01'..='\x7f'), "");
        let text = text.replace("\\n", "\r").replace("\\r", "\r");
        let text = text.replace("\\/", "/");
        match decode(&text).as_deref().and_then(from_der) {
            Some(found) => Self::of(found, false),
            None => {
                let chain = s_client::chain(&text, pem::certificates(&text)?);
                Self::of(chain, text.contains("PRIVATE KEY-----"))
            }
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

/// Whether these bytes begin as a certificate or PKCS#7 does, whole or not.
fn begins_certificate(bytes: &[u8]) -> bool {
    let [SEQUENCE, length @ 0x80..=0x83, rest @ ..] = bytes else {
        return false;
    };
    matches!(
        rest.get(usize::from(length & 3)..),
        Some([SEQUENCE, 0x81..=0x83, ..] | [OID, 9, 0x2a, 0x86, 0x48, 0x86, ..])
    )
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
    let outer = Element::first(bytes)?.tagged(SEQUENCE)?;
    let has_more = !bytes[outer.whole.len()..].trim_ascii().is_empty();
    let mut parts = outer.children();
    let first = parts.next()?;
    match (first.tag, first.content) {
        (INTEGER, [3]) => Some(Err(FileError::Pkcs12)),
        (INTEGER, [0 | 1]) => Some(Err(FileError::OnlyKey)),
        _ if first.oid()? != SIGNED_DATA => None,
        _ if has_more => Some(Err(FileError::Trailing(outer.whole.len()))),
        _ => signed_data(parts.next()?.children().next()?).map(Ok),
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
