//! The three ClientHellos of a probe.

use std::sync::Arc;

use rustls::client::Resumption;
use rustls::crypto::{ActiveKeyExchange, SharedSecret, SupportedKxGroup};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, NamedGroup, PeerMisbehaved, ProtocolVersion};

use super::Shape;
use crate::endpoint::config::FirstGroups;
use crate::endpoint::provider::{group, provider};
use crate::endpoint::{Credentials, Error, KeyExchange, Settings};

/// A group that no server supports, and that every server must ignore (RFC 8701 §3.2).
const GREASE: u16 = 0x4a4a;

pub(super) struct Hellos {
    name: ServerName<'static>,
    classical: Arc<ClientConfig>,
    hybrid: Arc<ClientConfig>,
    padded: Arc<ClientConfig>,
}

impl Hellos {
    pub(super) fn new(name: &str, kx: KeyExchange) -> Result<Self, Error> {
        if kx.kem.is_none() {
            let why = format!("{kx} is classical, and a probe needs a post-quantum group");
            return Err(Error::Tls(why));
        }
        let credentials = Credentials::for_client(&Settings::default(), name, false)?;
        // rustls needs its groups to be `'static`.
        let padding = Box::leak(Box::new(Padding(kx)));
        Ok(Self {
            name: credentials.server_name()?,
            classical: config(&credentials, None)?,
            hybrid: config(&credentials, Some(group(kx)))?,
            padded: config(&credentials, Some(padding))?,
        })
    }

    /// A connection that regards its ClientHello as sent, and the bytes of that ClientHello.
    pub(super) fn begin(&self, shape: Shape) -> Result<(ClientConnection, Vec<u8>), Error> {
        let config = match shape {
            Shape::Classical | Shape::Split | Shape::ClassicalClamped => &self.classical,
            Shape::Hybrid | Shape::HybridClamped => &self.hybrid,
            Shape::Padded | Shape::PaddedClamped => &self.padded,
        };
        let mut tls = ClientConnection::new(config.clone(), self.name.clone())?;
        let mut hello = Vec::new();
        tls.write_tls(&mut hello)
            .map_err(Error::system("write a ClientHello"))?;
        Ok((tls, hello))
    }
}

/// Offers the classical groups, with a key share for the first. `large` goes before them, with its
/// own key share.
fn config(
    credentials: &Credentials,
    large: Option<&'static dyn SupportedKxGroup>,
) -> Result<Arc<ClientConfig>, Error> {
    let classical = Vec::from_iter(KeyExchange::classical());
    let mut provider = Arc::unwrap_or_clone(provider(&classical));
    provider.kx_groups.splice(0..0, large);
    let mut config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(credentials.server_verifier())
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    config.kx_selector = match large {
        Some(_) => &FirstGroups(2),
        None => &FirstGroups(1),
    };
    Ok(Arc::new(config))
}

/// A post-quantum key share under a [`GREASE`] name. The padded hello then has the hybrid's size
/// and layout, and differs only in naming no post-quantum group.
#[derive(Debug)]
struct Padding(KeyExchange);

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
    use super::*;
    use crate::endpoint::probe::SMALL_MSS;

    #[test]
    fn only_the_large_hellos_outgrow_a_segment_and_by_the_same_amount() {
        // An IP address gives the shortest ClientHello, because no SNI is sent.
        let hellos = Hellos::new("192.0.2.1", KeyExchange::ALL[0]).unwrap();
        let bytes = |shape| hellos.begin(shape).unwrap().1.len();
        assert!(bytes(Shape::Classical) < SMALL_MSS as usize - 200);
        assert!(bytes(Shape::Hybrid) > 1460, "{}", bytes(Shape::Hybrid));
        assert_eq!(bytes(Shape::Padded), bytes(Shape::Hybrid));
    }
}
