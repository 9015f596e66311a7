//! The handshake as a sequence of messages, whatever carried them.

use std::sync::Arc;

use tls_parser::{ECParametersContent, TlsCipherKx, TlsCipherSuite};

use super::certificates::{Chain, ChainCache, Layout, Unread, staple_length};
use super::hello::{self, ClientHello, Offer, QuicParameters, ServerHello};
use super::message::*;
use super::shares::KeyShares;
use crate::base::limits::HANDSHAKE_PACKETS;
use crate::base::offset::Offset;
use crate::base::reader::Reader;
use crate::base::secrets::ClientRandom;
use crate::model::{Bytes, Limit, Message, PerSide, Purpose, Side};
use crate::pki::algorithms::message_name;

/// Room for this many spares most handshakes a second allocation.
pub(super) const USUAL_MESSAGES: usize = 12;

/// One message, or as much of its start as was captured.
pub(super) struct Received<'a> {
    pub(super) kind: u8,
    pub(super) length: usize,
    pub(super) body: &'a [u8],
    /// The offset in its sender's stream at which it became readable.
    pub(super) end: Offset,
}

/// What the messages have said so far.
#[derive(Debug, Default)]
pub(crate) struct Dialogue {
    pub(super) messages: Vec<Message>,
    /// For each message, the offset in its sender's stream at which it became readable.
    pub(super) message_ends: Vec<Offset>,
    /// The bytes of whole messages by purpose, with key shares still under `other`.
    pub(super) bytes: Bytes,
    pub(super) random: Option<ClientRandom>,
    /// The random of the hello inside an accepted Encrypted Client Hello.
    pub(super) inner_random: Option<ClientRandom>,
    pub(super) has_sought_inner_random: bool,
    /// The first one.
    pub(super) client_hello: Option<ClientHello>,
    /// The latest one, which may be a HelloRetryRequest.
    pub(super) server_hello: Option<ServerHello>,
    /// Where a HelloRetryRequest ended, and where the real ServerHello did.
    pub(super) retry_end: Option<Offset>,
    pub(super) server_hello_end: Option<Offset>,
    pub(super) has_ended_early_data: bool,
    pub(super) shares: KeyShares,
    pub(super) chains: PerSide<Option<Arc<Chain>>>,
    sent_chain: PerSide<bool>,
    /// The memory of chains that this handshake was the first to bring. It may outlive the cache.
    pub(super) new_chain_bytes: usize,
    pub(super) alpn: Option<String>,
    pub(super) signature_scheme: Option<u16>,
    pub(super) staple_bytes: Option<u32>,
    is_over_quic: bool,
    pub(crate) quic_parameters: PerSide<Option<QuicParameters>>,
    /// Where each side's Finished ended.
    pub(crate) finished: PerSide<Option<Offset>>,
    /// The first thing that broke the protocol, and where.
    pub(super) malformed: Option<(Side, Offset, String)>,
    /// The first limit that it passed, and where.
    pub(crate) limit: Option<(Side, Offset, Limit)>,
}

impl Dialogue {
    pub(crate) fn over_quic() -> Self {
        Self {
            is_over_quic: true,
            ..Self::default()
        }
    }

    pub(super) fn receive(&mut self, from: Side, message: Received, chains: &mut ChainCache) {
        let Received {
            kind,
            length,
            body,
            end,
        } = message;
        if self.finished[from].is_some() {
            return;
        } else if self.messages.len() >= HANDSHAKE_PACKETS {
            return self.note_limit(from, end, Limit::Messages);
        }
        let bytes = (HEADER_BYTES + length) as u32;
        if self.messages.is_empty() {
            self.messages.reserve(USUAL_MESSAGES);
            self.message_ends.reserve(USUAL_MESSAGES);
        }
        self.messages.push(Message { from, kind, bytes });
        self.message_ends.push(end);
        match (from, kind) {
            (Side::Client, CLIENT_HELLO) => self.random = self.random.or(hello::random(body)),
            (Side::Server, SERVER_HELLO) if !hello::is_retry(body) => {
                self.server_hello_end = Some(end)
            }
            (Side::Server, SERVER_HELLO | DRAFT_HELLO_RETRY) => self.retry_end = Some(end),
            (Side::Client, END_OF_EARLY_DATA) => self.has_ended_early_data = true,
            (_, FINISHED) => self.finished[from] = Some(end),
            _ => {}
        }
        if body.len() < length {
            return;
        }
        self.bytes[Purpose::Other] += u64::from(bytes);
        if self.is_over_quic {
            self.note_quic_parameters(from, kind, body);
        }
        match self.interpret(from, kind, body, chains) {
            Ok(()) => {}
            Err(Unread::Limit(limit)) => self.note_limit(from, end, limit),
            Err(Unread::Malformed(reason)) => {
                let name = message_name(kind);
                self.note_malformed(from, end, format!("its {name} cannot be read: {reason}"));
            }
        }
    }

    fn note_quic_parameters(&mut self, from: Side, kind: u8, body: &[u8]) {
        self.quic_parameters[from] = match (from, kind) {
            (Side::Client, CLIENT_HELLO) => QuicParameters::in_client_hello(body),
            (Side::Server, ENCRYPTED_EXTENSIONS) => QuicParameters::in_extensions(body),
            _ => return,
        };
    }

    fn interpret(
        &mut self,
        from: Side,
        kind: u8,
        body: &[u8],
        chains: &mut ChainCache,
    ) -> Result<(), Unread> {
        let read = match (from, kind) {
            (Side::Client, CLIENT_HELLO) => ClientHello::parse(body).map(|h| self.client_hello(h)),
            (Side::Server, SERVER_HELLO) => ServerHello::parse(body).map(|h| self.server_hello(h)),
            (Side::Server, SERVER_KEY_EXCHANGE) => self.server_key_exchange(body),
            (_, CERTIFICATE | COMPRESSED_CERTIFICATE) => {
                return self.certificate(from, kind, body, chains);
            }
            _ => {
                self.plain_message(from, kind, body);
                Some(())
            }
        };
        read.ok_or_else(Unread::lengths)
    }

    /// The messages whose reading cannot fail.
    fn plain_message(&mut self, from: Side, kind: u8, body: &[u8]) {
        match (from, kind) {
            (Side::Server, ENCRYPTED_EXTENSIONS) => self.alpn = hello::encrypted_alpn(body),
            (Side::Server, CERTIFICATE_STATUS) => self.staple_bytes = Some(staple_length(body)),
            (Side::Client, CLIENT_KEY_EXCHANGE) => match self.shares.chosen {
                Some(Offer { group, .. }) => {
                    let bytes = body.len().saturating_sub(1) as u32;
                    self.shares.offered.push(Offer { group, bytes });
                }
                None => self.assign(Purpose::KeyShareClassical, body.len()),
            },
            (_, CERTIFICATE_VERIFY) => {
                self.assign(Purpose::CertificateVerify, HEADER_BYTES + body.len());
                if from == Side::Server {
                    self.signature_scheme = Reader(body).u16();
                }
            }
            _ => {}
        }
    }

    fn client_hello(&mut self, mut hello: ClientHello) {
        self.assign(Purpose::Padding, hello.padding as usize);
        self.refuse_offers();
        self.shares.offered = std::mem::take(&mut hello.shares);
        self.client_hello.get_or_insert(hello);
    }

    fn server_hello(&mut self, mut hello: ServerHello) {
        if hello.share.is_none() {
            self.refuse_offers();
        }
        self.shares.chosen = hello.share;
        self.alpn = hello.alpn.take();
        self.server_hello = Some(hello);
    }

    fn refuse_offers(&mut self) {
        let bytes: u32 = self.shares.offered.drain(..).map(|offer| offer.bytes).sum();
        self.shares.refused = self.shares.refused.saturating_add(bytes).min(u32::MAX / 2);
    }

    fn certificate(
        &mut self,
        from: Side,
        kind: u8,
        body: &[u8],
        chains: &mut ChainCache,
    ) -> Result<(), Unread> {
        let layout = match (kind, self.is_tls13()) {
            (COMPRESSED_CERTIFICATE, _) => Layout::Compressed,
            (_, true) => Layout::Tls13,
            (_, false) => Layout::Tls12,
        };
        // Which of two chains its peer took is unknown.
        if std::mem::replace(&mut self.sent_chain[from], true) {
            self.chains[from] = None;
            return Err(Unread::Malformed("it was sent twice".to_owned()));
        }
        let (chain, new_bytes) = chains.parse(layout, body)?;
        self.new_chain_bytes = self.new_chain_bytes.saturating_add(new_bytes);
        let mut rest = HEADER_BYTES + body.len();
        for certificate in chain
            .certificates
            .iter()
            .filter(|_| layout != Layout::Compressed)
        {
            let key = certificate.public_key_bytes.unwrap_or(0) as usize;
            let signature = certificate.signature_bytes.unwrap_or(0) as usize;
            self.assign(Purpose::CertificateKeys, key);
            self.assign(Purpose::CertificateSignatures, signature);
            rest = rest.saturating_sub(key + signature);
        }
        self.assign(Purpose::CertificateOther, rest);
        self.chains[from] = Some(chain);
        Ok(())
    }

    /// Below TLS 1.3 this message holds the server's share, and its signature over the handshake.
    fn server_key_exchange(&mut self, body: &[u8]) -> Option<()> {
        let Some(hello) = &self.server_hello else {
            return Some(());
        };
        let (version, suite) = (hello.version, TlsCipherSuite::from_id(hello.cipher_suite));
        let mut reader = Reader(body);
        if suite.is_some_and(|suite| suite.name.contains("_PSK_")) {
            reader.prefixed(2)?;
        }
        let signature = match suite.map(|suite| suite.kx) {
            Some(TlsCipherKx::Dh | TlsCipherKx::Dhe) => {
                let (rest, parameters) = tls_parser::parse_dh_params(reader.0).ok()?;
                self.assign(Purpose::KeyShareClassical, parameters.dh_ys.len());
                rest
            }
            Some(TlsCipherKx::Rsa | TlsCipherKx::Srp | TlsCipherKx::Psk) => return Some(()),
            _ => {
                let Ok((rest, parameters)) = tls_parser::parse_ecdh_params(reader.0) else {
                    return Some(());
                };
                if let ECParametersContent::NamedGroup(group) =
                    parameters.curve_params.params_content
                {
                    let bytes = parameters.public.point.len() as u32;
                    self.shares.chosen = Some(Offer {
                        group: group.0,
                        bytes,
                    });
                }
                rest
            }
        };
        self.assign(Purpose::CertificateVerify, signature.len());
        self.signature_scheme = Reader(signature).u16().filter(|_| version == 0x0303);
        Some(())
    }

    /// Moves bytes of the message at hand from `other` to their purpose.
    fn assign(&mut self, purpose: Purpose, count: usize) {
        super::shares::reassign(&mut self.bytes, purpose, count as u32);
    }

    pub(super) fn note_malformed(&mut self, from: Side, offset: Offset, reason: String) {
        self.malformed.get_or_insert((from, offset, reason));
    }

    pub(crate) fn note_limit(&mut self, from: Side, offset: Offset, limit: Limit) {
        self.limit.get_or_insert((from, offset, limit));
    }

    pub(crate) fn is_tls13(&self) -> bool {
        let version = self.server_hello.as_ref().map(|hello| hello.version);
        self.retry_end.is_some() || version.is_some_and(hello::is_tls13)
    }

    pub(crate) fn has_server_hello(&self) -> bool {
        self.server_hello_end.is_some()
    }

    pub(crate) fn message_bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The random under which a key log has this handshake's secrets.
    pub(crate) fn logged_random(&self) -> Option<&ClientRandom> {
        self.inner_random.as_ref().or(self.random.as_ref())
    }

    /// Where each of one side's messages ended.
    pub(crate) fn ends_from(&self, from: Side) -> impl Iterator<Item = Offset> + '_ {
        let all = self.messages.iter().zip(&self.message_ends);
        all.filter(move |(message, _)| message.from == from)
            .map(|(_, &end)| end)
    }

    pub(super) fn offered_early_data(&self) -> bool {
        self.client_hello
            .as_ref()
            .is_some_and(|hello| hello.early_data)
    }

    /// Where each of one side's messages of this type ended.
    pub(crate) fn ends_of(&self, from: Side, kind: u8) -> impl Iterator<Item = Offset> + '_ {
        (self.messages.iter().zip(&self.message_ends))
            .filter(move |(message, _)| (message.from, message.kind) == (from, kind))
            .map(|(_, &end)| end)
    }

    pub(crate) fn memory(&self) -> usize {
        self.new_chain_bytes
            + size_of_val(&self.messages[..])
            + size_of_val(&self.shares.offered[..])
    }
}
