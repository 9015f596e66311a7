//! Verifies the peer's chain with webpki, timed.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::endpoint::provider::{ALGORITHMS, provider};
use crate::endpoint::trace::{Op, forward, timed};

/// Which servers a client accepts. The client always verifies CertificateVerify.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
pub(super) enum Trust {
    /// The default has no roots, and so accepts no server.
    #[default]
    Roots {
        roots: Vec<Vec<u8>>,
        check_name: bool,
    },
    Anyone,
}

impl Trust {
    /// Servers under these roots that have the name which the client asked for.
    pub(super) fn named(roots: Vec<Vec<u8>>) -> Self {
        Self::Roots {
            roots,
            check_name: true,
        }
    }

    pub(super) fn verifier(&self) -> Arc<dyn ServerCertVerifier> {
        Arc::new(match self {
            Self::Roots { roots, check_name } => Servers(Some((store(roots), *check_name))),
            Self::Anyone => Servers(None),
        })
    }
}

pub(super) fn client_verifier(
    roots: &[Vec<u8>],
) -> Result<Arc<dyn ClientCertVerifier>, crate::Error> {
    let builder = WebPkiClientVerifier::builder_with_provider(store(roots).into(), provider(&[]));
    let verifier = builder
        .build()
        .map_err(|e| crate::Error::Tls(e.to_string()))?;
    Ok(Arc::new(Clients(verifier)))
}

fn store(roots: &[Vec<u8>]) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots.iter().map(|der| der.as_slice().into()));
    store
}

/// The part that rustls's two verifier traits have in common.
macro_rules! verify_handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let verify = || crypto::verify_tls12_signature(message, leaf, signature, &ALGORITHMS);
            timed(Op::ParseLeaf, verify)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            leaf: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let verify = || crypto::verify_tls13_signature(message, leaf, signature, &ALGORITHMS);
            timed(Op::ParseLeaf, verify)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            ALGORITHMS.supported_schemes()
        }
    };
}

/// The roots, and whether the name must match.
#[derive(Debug)]
struct Servers(Option<(RootCertStore, bool)>);

impl ServerCertVerifier for Servers {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        timed(Op::BuildPath, || {
            if let Some((roots, check_name)) = &self.0 {
                let leaf = ParsedCertificate::try_from(leaf)?;
                let algorithms = ALGORITHMS.all;
                verify_server_cert_signed_by_trust_anchor(&leaf, roots, others, now, algorithms)?;
                if *check_name {
                    verify_server_name(&leaf, name)?;
                }
            }
            Ok(ServerCertVerified::assertion())
        })
    }

    verify_handshake_signatures!();
}

#[derive(Debug)]
struct Clients(Arc<dyn ClientCertVerifier>);

impl ClientCertVerifier for Clients {
    forward! {
        fn root_hint_subjects(&self) -> &[DistinguishedName];
        fn verify_client_cert(
            &self, leaf: &CertificateDer<'_>, others: &[CertificateDer<'_>], now: UnixTime
        ) -> Result<ClientCertVerified, Error> => timed(Op::BuildPath);
    }

    verify_handshake_signatures!();
}
