//! What the two hellos and their extensions say.

use tls_parser::{TlsExtension, TlsMessageHandshake};

use crate::base::reader::Reader;
use crate::base::secrets::ClientRandom;
use crate::model::Offered;

pub(super) const STATUS_REQUEST: u16 = 5;
pub(super) const SIGNED_TIMESTAMPS: u16 = 18;
const SERVER_NAME: u16 = 0;
const SUPPORTED_GROUPS: u16 = 10;
const SIGNATURE_ALGORITHMS: u16 = 13;
const ALPN: u16 = 16;
const PADDING: u16 = 21;
const SESSION_TICKET: u16 = 35;
const DRAFT_KEY_SHARE: u16 = 40;
const PRE_SHARED_KEY: u16 = 41;
const EARLY_DATA: u16 = 42;
const SUPPORTED_VERSIONS: u16 = 43;
const KEY_SHARE: u16 = 51;
const CONNECTION_ID: u16 = 54;
const ENCRYPTED_HELLO: u16 = 0xfe0d;

/// The first byte of DTLS's versions.
const DTLS_MAJOR: u8 = 0xfe;

/// The start of the ServerHello random that marks a HelloRetryRequest (RFC 8446 §4.1.3).
const RETRY_RANDOM: [u8; 8] = [0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11];

/// A key share's group and size.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer {
    pub(super) group: u16,
    pub(super) bytes: u32,
}

/// What a ClientHello offers beside [`Offered`], which only diagnoses need.
#[derive(Clone, Debug, Default)]
pub(crate) struct FurtherOffers {
    pub(crate) cipher_suites: Vec<u16>,
    /// The content of the ALPN extension.
    alpn: Vec<u8>,
    /// Without `supported_versions`, the hello names its highest version, and takes lower ones too.
    pub(crate) lists_versions: bool,
    /// To resume in TLS 1.3, and below it (RFC 5077).
    pub(crate) pre_shared_key: bool,
    pub(crate) ticket: bool,
}

impl FurtherOffers {
    pub(crate) fn protocols(&self) -> Vec<String> {
        protocols(&self.alpn).collect()
    }

    pub(crate) fn memory(&self) -> usize {
        size_of_val(&self.cipher_suites[..]) + self.alpn.len()
    }
}

#[derive(Debug, Default)]
pub(super) struct ClientHello {
    pub(super) further: FurtherOffers,
    pub(super) server_name: Option<String>,
    pub(super) shares: Vec<Offer>,
    pub(super) offered: Option<Offered>,
    pub(super) padding: u32,
    pub(super) early_data: bool,
    pub(super) encrypted_hello: bool,
    pub(super) connection_id_bytes: u8,
}

impl ClientHello {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let uncookied = without_cookie(body);
        let body = uncookied.as_deref().unwrap_or(body);
        let (_, parsed) = tls_parser::parse_tls_handshake_client_hello(body).ok()?;
        let (mut hello, mut offered) = (Self::default(), Offered::default());
        for (kind, data) in extensions(parsed.ext.unwrap_or_default()) {
            match kind {
                SERVER_NAME => hello.server_name = server_name(data),
                KEY_SHARE | DRAFT_KEY_SHARE => {
                    let mut list = Reader(Reader(data).prefixed(2).unwrap_or_default());
                    hello.shares = std::iter::from_fn(|| offer(&mut list)).collect();
                }
                SUPPORTED_VERSIONS => offered.versions = code_points(data, 1),
                SUPPORTED_GROUPS => offered.groups = code_points(data, 2),
                SIGNATURE_ALGORITHMS => offered.signature_schemes = code_points(data, 2),
                PADDING => hello.padding += data.len() as u32,
                EARLY_DATA => hello.early_data = true,
                ALPN => hello.further.alpn = data.to_vec(),
                PRE_SHARED_KEY => hello.further.pre_shared_key = true,
                SESSION_TICKET => hello.further.ticket = !data.is_empty(),
                CONNECTION_ID => hello.connection_id_bytes = Reader(data).u8().unwrap_or(0),
                ENCRYPTED_HELLO => hello.encrypted_hello = true,
                _ => {}
            }
        }
        offered.key_shares = hello
            .shares
            .iter()
            .map(|share| share.group)
            .filter(|&group| !is_grease(group))
            .collect();
        let suites = parsed.ciphers.iter().map(|suite| suite.0);
        hello.further.cipher_suites = suites.filter(|&suite| !is_grease(suite)).collect();
        hello.further.lists_versions = !offered.versions.is_empty();
        if offered.versions.is_empty() {
            offered.versions.push(parsed.version.0);
        }
        Some(Self {
            offered: Some(offered),
            ..hello
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct ServerHello {
    pub(super) version: u16,
    pub(super) cipher_suite: u16,
    /// A HelloRetryRequest names a group, with no bytes.
    pub(super) share: Option<Offer>,
    pub(super) pre_shared_key: bool,
    pub(super) alpn: Option<String>,
    pub(super) sct_bytes: Option<u32>,
    pub(super) connection_id_bytes: u8,
}

impl ServerHello {
    pub(super) fn parse(body: &[u8]) -> Option<Self> {
        let (version, cipher_suite, list) = Self::fixed_fields(body)?;
        let mut hello = Self {
            version,
            cipher_suite,
            ..Self::default()
        };
        for (kind, data) in extensions(list) {
            match kind {
                SUPPORTED_VERSIONS => hello.version = Reader(data).u16()?,
                KEY_SHARE | DRAFT_KEY_SHARE => {
                    let named = Reader(data).u16().map(|group| Offer { group, bytes: 0 });
                    hello.share = offer(&mut Reader(data)).or(named);
                }
                PRE_SHARED_KEY => hello.pre_shared_key = true,
                CONNECTION_ID => hello.connection_id_bytes = Reader(data).u8().unwrap_or(0),
                ALPN => hello.alpn = protocols(data).next(),
                SIGNED_TIMESTAMPS => hello.sct_bytes = Some(data.len() as u32),
                _ => {}
            }
        }
        Some(hello)
    }

    fn fixed_fields(body: &[u8]) -> Option<(u16, u16, &[u8])> {
        match tls_parser::parse_tls_handshake_msg_server_hello(body) {
            Ok((_, TlsMessageHandshake::ServerHello(hello))) => Some((
                hello.version.0,
                hello.cipher.0,
                hello.ext.unwrap_or_default(),
            )),
            _ if body.first() == Some(&DTLS_MAJOR) => {
                let mut reader = Reader(body);
                let version = reader.u16()?;
                reader.take(32)?;
                reader.prefixed(1)?;
                let (suite, _) = (reader.u16()?, reader.u8()?);
                Some((version, suite, reader.prefixed(2).unwrap_or_default()))
            }
            // Until draft 22 of TLS 1.3 there was no session id and no compression method.
            _ => {
                let mut reader = Reader(body);
                let version = reader
                    .u16()
                    .filter(|&v| draft(v).is_some() || v == 0x0304)?;
                reader.take(32)?;
                Some((version, reader.u16()?, reader.prefixed(2)?))
            }
        }
    }
}

/// DTLS puts a cookie after the session id (RFC 6347 §4.2.1), and is otherwise alike.
fn without_cookie(body: &[u8]) -> Option<Vec<u8>> {
    let mut reader = Reader(body);
    reader.take(34).filter(|start| start[0] == DTLS_MAJOR)?;
    reader.prefixed(1)?;
    let before = &body[..body.len() - reader.0.len()];
    reader.prefixed(1)?;
    Some([before, reader.0].concat())
}

/// The random of a hello, of which only the start need have been captured.
pub(super) fn random(body: &[u8]) -> Option<ClientRandom> {
    Some(ClientRandom(body.get(2..34)?.try_into().ok()?))
}

pub(super) fn is_retry(body: &[u8]) -> bool {
    body.get(2..10) == Some(&RETRY_RANDOM)
}

/// The draft of TLS 1.3 that a version stands for; 0xfb marks Facebook's.
pub(super) fn draft(version: u16) -> Option<u8> {
    let [family, number] = version.to_be_bytes();
    matches!(family, 0x7f | 0xfb).then_some(number)
}

pub(crate) fn is_tls13(version: u16) -> bool {
    matches!(version, 0x0304 | 0xfefc) || draft(version).is_some()
}

/// The protocol that an EncryptedExtensions message selects.
pub(super) fn encrypted_alpn(body: &[u8]) -> Option<String> {
    let (_, data) = extensions(Reader(body).prefixed(2)?).find(|&(kind, _)| kind == ALPN)?;
    protocols(data).next()
}

/// Whether an EncryptedExtensions message accepts 0-RTT data.
pub(super) fn accepts_early_data(body: &[u8]) -> Option<bool> {
    Some(extensions(Reader(body).prefixed(2)?).any(|(kind, _)| kind == EARLY_DATA))
}

/// What is used of one side's QUIC transport parameters (RFC 9000 §18.2).
#[derive(Clone, Copy, Debug)]
pub(crate) struct QuicParameters {
    pub(crate) ack_delay_exponent: u8,
}

impl Default for QuicParameters {
    fn default() -> Self {
        Self {
            ack_delay_exponent: 3,
        }
    }
}

impl QuicParameters {
    /// The extension's type, and that of the drafts.
    const EXTENSIONS: [u16; 2] = [0x39, 0xffa5];
    const ACK_DELAY_EXPONENT: u64 = 0x0a;
    const LARGEST_EXPONENT: u64 = 20;

    pub(super) fn in_client_hello(body: &[u8]) -> Option<Self> {
        let mut reader = Reader(body);
        // The version and random, the session id, the suites and the compression methods.
        reader.take(34)?;
        for width in [1, 2, 1] {
            reader.prefixed(width)?;
        }
        Self::in_extensions(reader.0)
    }

    /// `block` begins with its length.
    pub(super) fn in_extensions(block: &[u8]) -> Option<Self> {
        let (_, data) = extensions(Reader(block).prefixed(2)?)
            .find(|(kind, _)| Self::EXTENSIONS.contains(kind))?;
        let (mut reader, mut parameters) = (Reader(data), Self::default());
        while let Some(id) = reader.varint() {
            let value = reader.varint_prefixed()?;
            if id == Self::ACK_DELAY_EXPONENT {
                let exponent = Reader(value).varint();
                parameters.ack_delay_exponent =
                    exponent.filter(|&n| n <= Self::LARGEST_EXPONENT)? as u8;
            }
        }
        Some(parameters)
    }
}

/// Each extension's type and content, so that a malformed one does not hide those after it.
pub(super) fn extensions(mut list: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(
        move || match tls_parser::parse_tls_extension_unknown(list) {
            Ok((rest, TlsExtension::Unknown(kind, data))) => {
                list = rest;
                Some((kind.0, data))
            }
            _ => None,
        },
    )
}

/// A list behind a length of `width` bytes.
fn code_points(data: &[u8], width: usize) -> Vec<u16> {
    let pairs = Reader(data)
        .prefixed(width)
        .unwrap_or_default()
        .as_chunks()
        .0;
    let mut list: Vec<_> = pairs.iter().map(|&pair| u16::from_be_bytes(pair)).collect();
    list.retain(|&code| !is_grease(code));
    list
}

/// RFC 8701 §2.
fn is_grease(code: u16) -> bool {
    code & 0x0f0f == 0x0a0a && code >> 8 == code & 0xff
}

fn offer(reader: &mut Reader) -> Option<Offer> {
    Some(Offer {
        group: reader.u16()?,
        bytes: reader.prefixed(2)?.len() as u32,
    })
}

fn server_name(data: &[u8]) -> Option<String> {
    let (_, (_, name)) = tls_parser::parse_tls_extension_sni_hostname(data.get(2..)?).ok()?;
    Some(String::from_utf8_lossy(name).into_owned())
}

/// The names in an ALPN extension.
fn protocols(data: &[u8]) -> impl Iterator<Item = String> {
    let mut list = Reader(Reader(data).prefixed(2).unwrap_or_default());
    std::iter::from_fn(move || list.prefixed(1))
        .map(|name| String::from_utf8_lossy(name).into_owned())
}
