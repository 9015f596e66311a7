//! Certificates, keys, and whom each side trusts.

mod hierarchy;
mod issue;
mod pem;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use hierarchy::Hierarchy;
use issue::Role;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::ServerName;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};
use tlsprof_dissect::{PerSide, Side};
use verifier::Trust;

use super::provider::load_key;
use super::{Error, Settings};

/// The name that every generated server certificate has.
const LAB_NAME: &str = "tlsprof.test";

/// The endpoints' certificates, keys and trusted roots. The type holds private keys. It can be
/// serialized, so that each side can run in its own process.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Credentials {
    identities: PerSide<Option<Identity>>,
    server_name: String,
    trusted_servers: Trust,
    client_roots: Vec<Vec<u8>>,
    generated_root: Option<Vec<u8>>,
}

/// All in DER.
#[derive(Clone, Serialize, Deserialize)]
struct Identity {
    chain: Vec<Vec<u8>>,
    key: Vec<u8>,
}

impl Credentials {
    /// Accepts the clients of the roots in this file, in place of the generated client.
    pub(super) fn trust_clients_of(&mut self, roots: &Path) -> Result<(), Error> {
        (self.client_roots, self.identities.client) = (pem::read_certificates(roots)?, None);
        Ok(())
    }

    /// For a client on its own. With `verify`, the client trusts `ca`, or else the system's roots.
    pub fn for_client(settings: &Settings, server_name: &str, verify: bool) -> Result<Self, Error> {
        settings.check()?;
        let trusted_servers = match &settings.ca {
            _ if !verify => Trust::Anyone,
            Some(path) => Trust::named(pem::read_certificates(path)?),
            None => {
                let roots = rustls_native_certs::load_native_certs().certs;
                Trust::named(roots.iter().map(|der| der.to_vec()).collect())
            }
        };
        let mut credentials = Self {
            server_name: server_name.to_owned(),
            trusted_servers,
            ..Self::default()
        };
        credentials.identities.client = Identity::read(settings)?;
        Ok(credentials)
    }

    pub(super) fn for_both(settings: &Settings, names: &[String]) -> Result<Self, Error> {
        settings.check()?;
        let own = Identity::read(settings)?;
        let mut credentials = Self {
            trusted_servers: own.as_ref().map_or(Trust::Anyone, Identity::own_trust),
            server_name: LAB_NAME.to_owned(),
            ..Self::default()
        };
        credentials.identities.server = own;
        let generated = credentials.generate_missing(settings, names);
        generated.map_err(|error| Error::Issue(error.to_string()))?;
        if let Some(path) = &settings.ca {
            credentials.trusted_servers = Trust::Roots {
                roots: pem::read_certificates(path)?,
                check_name: false,
            };
        }
        let bytes = credentials.chain_bytes();
        if let Some(wanted) = settings.chain_bytes.filter(|wanted| bytes > *wanted) {
            return Err(Error::ChainTooLarge { bytes, wanted });
        }
        Ok(credentials)
    }

    fn generate_missing(&mut self, settings: &Settings, names: &[String]) -> issue::Fallible<()> {
        let names = [&[LAB_NAME.to_owned()], names].concat();
        let role = Role::Server(&names);
        if settings.self_signed {
            self.identities.server = Some(hierarchy::self_signed(settings, role)?);
        }
        if self.identities.server.is_some() && !settings.mtls {
            return Ok(());
        }
        let hierarchy = Hierarchy::generate(settings)?;
        if self.identities.server.is_none() {
            let server = hierarchy.identity(LAB_NAME, role, settings.chain_bytes);
            self.identities.server = Some(server?);
            self.trusted_servers = Trust::named(vec![hierarchy.root.clone()]);
            self.generated_root = Some(hierarchy.root.clone());
        }
        if settings.mtls {
            self.identities.client =
                Some(hierarchy.identity("tlsprof client", Role::Client, None)?);
            self.client_roots = vec![hierarchy.root];
        }
        Ok(())
    }

    /// The certificates that the server sends.
    pub fn chain_pem(&self) -> String {
        pem::encode_certificates(self.server_chain())
    }

    /// The DER size of the certificates that the server sends.
    fn chain_bytes(&self) -> usize {
        self.server_chain().iter().map(Vec::len).sum()
    }

    /// The root of the server's chain, if that was generated.
    pub fn root_pem(&self) -> Option<String> {
        Some(pem::encode("CERTIFICATE", self.generated_root.as_ref()?))
    }

    /// The client's chain, and then its private key.
    pub fn client_pem(&self) -> Option<String> {
        let Identity { chain, key } = self.identities.client.as_ref()?;
        Some(pem::encode_certificates(chain) + &pem::encode("PRIVATE KEY", key))
    }

    fn server_chain(&self) -> &[Vec<u8>] {
        let server = self.identities.server.as_ref();
        server.map_or(&[], |server| &server.chain)
    }

    pub(super) fn server_name(&self) -> Result<ServerName<'static>, Error> {
        let name = ServerName::try_from(self.server_name.clone());
        name.map_err(|_| Error::ServerName(self.server_name.clone()))
    }

    pub(super) fn certified_key(&self, side: Side) -> Result<Option<CertifiedKey>, Error> {
        let Some(Identity { chain, key }) = &self.identities[side] else {
            return Ok(None);
        };
        let chain = chain.iter().cloned().map(Into::into).collect();
        Ok(Some(CertifiedKey::new(chain, load_key(key)?)))
    }

    pub(super) fn server_verifier(&self) -> Arc<dyn ServerCertVerifier> {
        self.trusted_servers.verifier()
    }

    pub(super) fn client_verifier(&self) -> Result<Arc<dyn ClientCertVerifier>, Error> {
        verifier::client_verifier(&self.client_roots)
    }
}

impl Identity {
    fn read(settings: &Settings) -> Result<Option<Self>, Error> {
        let Some(cert) = &settings.cert else {
            return Ok(None);
        };
        Ok(Some(Self {
            chain: pem::read_certificates(cert)?,
            key: pem::read_key(settings.key.as_ref().unwrap_or(cert))?,
        }))
    }

    /// Without its root, a user's chain can be verified up to its last certificate.
    fn own_trust(&self) -> Trust {
        match &self.chain[..] {
            [_, .., last] => Trust::Roots {
                roots: vec![last.clone()],
                check_name: false,
            },
            _ => Trust::Anyone,
        }
    }
}

#[cfg(test)]
mod tests;
