//! The sizes of the handshake messages in a server's first flight.

use crate::model::{Handshake, Side, Transport};
use crate::pki::algorithms::Group;
use crate::predict::whatif::Growth;

/// Without a key share: OpenSSL's usual ClientHello, and a ServerHello that echoes a session id.
const CLIENT_HELLO_BYTES: u32 = 260;
const SERVER_HELLO_BYTES: u32 = 90;
const EMPTY_EXTENSIONS_BYTES: u32 = 6;
const VERIFY_HEADER_BYTES: u32 = 8;
/// With SHA-384.
const FINISHED_BYTES: u32 = 52;
/// Typical transport parameters and ALPN, which QUIC adds on each side.
const QUIC_EXTENSIONS_BYTES: u32 = 100;

/// Each with its 4-byte header; 0 for one that is not sent.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::predict::chain) struct Messages {
    pub(super) client_hello: u32,
    pub(super) server_hello: u32,
    /// EncryptedExtensions, and the other small messages.
    pub(super) extensions: u32,
    pub(in crate::predict::chain) certificate: u32,
    pub(super) verify: u32,
    pub(super) finished: u32,
    /// What QUIC would add to `client_hello` and to `extensions`.
    pub(super) quic_extensions: u32,
}

impl Messages {
    pub(in crate::predict::chain) fn assumed(
        group: &Group,
        certificate: u32,
        signature: u32,
    ) -> Self {
        Self {
            client_hello: CLIENT_HELLO_BYTES + group.client.bytes(),
            server_hello: SERVER_HELLO_BYTES + group.server.bytes(),
            extensions: EMPTY_EXTENSIONS_BYTES,
            certificate,
            verify: VERIFY_HEADER_BYTES + signature,
            finished: FINISHED_BYTES,
            quic_extensions: QUIC_EXTENSIONS_BYTES,
        }
    }

    /// None unless the server's flight was read to its end.
    pub(in crate::predict::chain) fn seen(handshake: &Handshake) -> Option<Self> {
        let mut sizes = Self::default();
        if handshake.transport == Transport::Tcp {
            sizes.quic_extensions = QUIC_EXTENSIONS_BYTES;
        }
        for message in &handshake.messages {
            // After a HelloRetryRequest, the second hellos replace the first.
            match (message.from, message.kind) {
                (Side::Client, 1) => sizes.client_hello = message.bytes,
                (Side::Client, _) => {}
                (Side::Server, 2) => sizes.server_hello = message.bytes,
                (Side::Server, 11 | 22 | 25) => sizes.certificate += message.bytes,
                (Side::Server, 12 | 15) => sizes.verify = message.bytes,
                // ServerHelloDone ends the flight below TLS 1.3, as Finished does in it.
                (Side::Server, 14) => {
                    return Some(Self {
                        extensions: sizes.extensions + message.bytes,
                        ..sizes
                    });
                }
                (Side::Server, 20) => {
                    return Some(Self {
                        finished: message.bytes,
                        ..sizes
                    });
                }
                (Side::Server, _) => sizes.extensions += message.bytes,
            }
        }
        None
    }

    /// With the shares of `new` in place of those of `old`.
    pub(in crate::predict::chain) fn regrouped(self, old: Option<&Group>, new: &Group) -> Self {
        let Some(old) = old.filter(|_| self.is_encrypted()) else {
            return Self {
                client_hello: CLIENT_HELLO_BYTES + new.client.bytes(),
                server_hello: SERVER_HELLO_BYTES + new.server.bytes(),
                ..self
            };
        };
        Self {
            client_hello: self.client_hello.saturating_sub(old.client.bytes()) + new.client.bytes(),
            server_hello: self.server_hello.saturating_sub(old.server.bytes()) + new.server.bytes(),
            ..self
        }
    }

    pub(in crate::predict::chain) fn with_certificate(self, certificate: u32) -> Self {
        Self {
            certificate,
            ..self
        }
    }

    /// Below TLS 1.3 the signature shares a message with the key exchange, which stays.
    pub(in crate::predict::chain) fn resigned(
        self,
        old_signature: u32,
        new_signature: u32,
    ) -> Self {
        let kept = match self.is_encrypted() {
            true => VERIFY_HEADER_BYTES,
            false => self.verify.saturating_sub(old_signature),
        };
        Self {
            verify: kept + new_signature,
            ..self
        }
    }

    pub(super) fn growth_since(&self, old: &Self) -> Growth {
        let more = |size: fn(&Self) -> u32| i64::from(size(self)) - i64::from(size(old));
        Growth {
            hello: more(|sizes| sizes.client_hello),
            server_hello: more(|sizes| sizes.server_hello),
            chain: more(|sizes| sizes.certificate),
            proof: more(|sizes| sizes.verify),
            ..Growth::default()
        }
    }

    /// Whether this is TLS 1.3, which encrypts all that follows the ServerHello.
    pub(super) fn is_encrypted(&self) -> bool {
        self.finished > 0
    }

    pub(super) fn after_hello(&self) -> [u32; 4] {
        [
            self.extensions,
            self.certificate,
            self.verify,
            self.finished,
        ]
    }
}
