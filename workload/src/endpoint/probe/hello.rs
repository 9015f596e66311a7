//! The ClientHello of each shape.

use std::sync::{Arc, LazyLock};

use rustls::client::{KeyShareSelection, KeyShareSelector, Resumption};
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::pki_types::ServerName;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, NamedGroup, PeerMisbehaved, ProtocolVersion};
use tlsprof_dissect::Transport;

use super::attempt::Shape::{self, *};
use super::target::{Target, server_name};
use super::verifier::Witness;
use crate::endpoint::config::FirstGroups;
use crate::endpoint::http::OWN_PROTOCOL;
use crate::endpoint::provider::{group, provider};
use crate::endpoint::{Error, KeyExchange};

/// A group that no server supports, and that every server must ignore (RFC 8701 §3.2).
const GREASE: u16 = 0x4a4a;
/// No host has a name under `.invalid` (RFC 6761 §6.4).
const OTHER_NAME: &str = "tlsprof.invalid";
/// The post-quantum groups that a query names, though the probe has no key share for them: the
/// rest of IANA's registry, and oqs-provider's two other hybrids of ML-KEM.
const GROUPS_BY_NAME_ONLY: [u16; 7] = [0x11e9, 0x11ea, 0x11ee, 0x6399, 0x639a, 0x2fb6, 0x2fb7];
/// ECDHE with CBC, then DHE, then RSA key transport.
const OLD_CIPHER_SUITES: [u16; 24] = [
    0xc009, 0xc00a, 0xc013, 0xc014, 0xc023, 0xc024, 0xc027, 0xc028, 0x0033, 0x0039, 0x0067, 0x006b,
    0x009e, 0x009f, 0xccaa, 0x0016, 0x002f, 0x0035, 0x003c, 0x003d, 0x009c, 0x009d, 0x000a, 0x0005,
];

/// What one handshake starts from.
pub(super) struct Hello {
    pub(super) shape: Shape,
    pub(super) name: ServerName<'static>,
    pub(super) config: Arc<ClientConfig>,
    pub(super) witness: Arc<Witness>,
}

impl Hello {
    /// `queried` has the groups of a [`GroupQuery`].
    pub(super) fn new(
        target: &Target,
        kx: KeyExchange,
        shape: Shape,
        queried: &[u16],
    ) -> Result<Self, Error> {
        let mut provider =
            Arc::unwrap_or_clone(provider(&Vec::from_iter(KeyExchange::classical())));
        let groups = &mut provider.kx_groups;
        let shares: &dyn KeyShareSelector = match shape {
            Classical
            | Split
            | ClassicalClamped
            | ClassicalUnacknowledged
            | NoName
            | OtherName
            | OldCiphers => &FirstGroups(1),
            Hybrid | HybridClamped | HybridUnacknowledged => {
                groups.insert(0, group(kx));
                &FirstGroups(2)
            }
            Padded | PaddedClamped => {
                groups.insert(0, Padding::like(kx));
                &FirstGroups(2)
            }
            WithoutShare => {
                groups.insert(0, group(kx));
                &SecondGroup
            }
            GroupQuery => {
                let named = NAMED_GROUPS
                    .iter()
                    .filter(|named| queried.contains(&named.0));
                *groups = named.map(|named| named as _).collect();
                &FirstGroups(0)
            }
            ClassicalGroupQuery => &FirstGroups(0),
        };
        let versions: &[_] = match shape {
            GroupQuery | ClassicalGroupQuery => &[&TLS13],
            _ => &[&TLS13, &TLS12],
        };
        let witness = Arc::<Witness>::default();
        let mut config = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(witness.clone())
            .with_client_cert_resolver(witness.clone());
        config.resumption = Resumption::disabled();
        config.kx_selector = shares;
        config.enable_sni = shape != NoName;
        if target.transport == Transport::Quic {
            config.alpn_protocols = vec![b"h3".into(), OWN_PROTOCOL.into()];
        }
        Ok(Self {
            shape,
            name: server_name(match shape {
                OtherName => OTHER_NAME,
                _ => &target.name,
            })?,
            config: Arc::new(config),
            witness,
        })
    }
}

/// Every group that a [`GroupQuery`] can name.
pub(super) fn post_quantum_groups() -> impl Iterator<Item = u16> {
    let own = KeyExchange::ALL.iter().filter(|kx| kx.kem.is_some());
    own.map(|kx| kx.code).chain(GROUPS_BY_NAME_ONLY)
}

/// Adds suites that rustls lacks to the record of its ClientHello (RFC 8446 §4.1.2). The handshake
/// can then go no further than the ServerHello.
pub(super) fn add_old_cipher_suites(record: &mut Vec<u8>) {
    const RECORD_LENGTH_AT: usize = 3;
    /// The last two of its three bytes.
    const MESSAGE_LENGTH_AT: usize = 7;
    const SESSION_ID_AT: usize = 43;
    let suites_length_at = SESSION_ID_AT + 1 + usize::from(record[SESSION_ID_AT]);
    let suites = OLD_CIPHER_SUITES.map(u16::to_be_bytes).concat();
    for at in [RECORD_LENGTH_AT, MESSAGE_LENGTH_AT, suites_length_at] {
        let length = u16::from_be_bytes([record[at], record[at + 1]]) + suites.len() as u16;
        record[at..at + 2].copy_from_slice(&length.to_be_bytes());
    }
    let first_suite_at = suites_length_at + 2;
    record.splice(first_suite_at..first_suite_at, suites);
}

#[derive(Debug)]
struct SecondGroup;

impl KeyShareSelector for SecondGroup {
    fn select_key_shares(
        &self,
        _hint: Option<usize>,
        _groups: &[&'static dyn SupportedKxGroup],
    ) -> KeyShareSelection {
        KeyShareSelection::new().with(1)
    }
}

/// rustls needs its groups to be `'static`.
static NAMED_GROUPS: LazyLock<Vec<NameOnly>> =
    LazyLock::new(|| post_quantum_groups().map(NameOnly).collect());

/// A group that is offered, and never used.
#[derive(Debug)]
struct NameOnly(u16);

impl SupportedKxGroup for NameOnly {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        Err(rustls::Error::General("the probe has its answer".into()))
    }

    fn name(&self) -> NamedGroup {
        self.0.into()
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

/// A post-quantum key share under a [`GREASE`] name. The padded hello then has the hybrid's size
/// and layout, and differs only in naming no post-quantum group.
#[derive(Debug)]
struct Padding(KeyExchange);

impl Padding {
    fn like(kx: KeyExchange) -> &'static dyn SupportedKxGroup {
        static ALL: LazyLock<Vec<Padding>> =
            LazyLock::new(|| KeyExchange::ALL.iter().copied().map(Padding).collect());
        let padding = ALL.iter().find(|padding| padding.0 == kx);
        padding.expect("every KeyExchange comes from the table")
    }
}

impl SupportedKxGroup for Padding {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        Ok(Box::new(PaddingShare(group(self.0).start()?)))
    }

    fn name(&self) -> NamedGroup {
        GREASE.into()
    }

    fn usable_for_version(&self, version: ProtocolVersion) -> bool {
        version == ProtocolVersion::TLSv1_3
    }
}

struct PaddingShare(Box<dyn ActiveKeyExchange>);

impl ActiveKeyExchange for PaddingShare {
    fn complete(self: Box<Self>, _share: &[u8]) -> Result<SharedSecret, rustls::Error> {
        Err(PeerMisbehaved::WrongGroupForKeyShare.into())
    }

    fn pub_key(&self) -> &[u8] {
        self.0.pub_key()
    }

    fn group(&self) -> NamedGroup {
        GREASE.into()
    }
}

#[cfg(test)]
mod tests {
    use rustls::ClientConnection;

    use super::*;
    use crate::endpoint::probe::SMALL_MSS;

    #[test]
    fn only_the_large_hellos_outgrow_a_segment_and_by_the_same_amount() {
        let target = Target {
            address: "192.0.2.1:443".parse().unwrap(),
            // An IP address gives the shortest ClientHello, because no SNI is sent.
            name: "192.0.2.1".into(),
            transport: Transport::Tcp,
            starttls: None,
            proxy_header: None,
        };
        let bytes = |shape| {
            let all = Vec::from_iter(post_quantum_groups());
            let hello = Hello::new(&target, KeyExchange::ALL[0], shape, &all).unwrap();
            let mut tls = ClientConnection::new(hello.config, hello.name).unwrap();
            tls.write_tls(&mut Vec::new()).unwrap()
        };
        for shape in [Classical, WithoutShare, GroupQuery] {
            assert!(bytes(shape) < SMALL_MSS as usize - 180, "{}", bytes(shape));
        }
        assert!(bytes(Hybrid) > 1460, "{}", bytes(Hybrid));
        assert_eq!(bytes(Padded), bytes(Hybrid));
    }

    #[test]
    fn every_queried_group_is_known_to_be_post_quantum() {
        for code in post_quantum_groups() {
            let known = tlsprof_dissect::algorithms::group(code, None);
            assert!(known.is_some_and(|g| g.is_post_quantum()), "{code:#x}");
        }
    }
}
