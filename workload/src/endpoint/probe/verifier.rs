//! Accepts any certificate without reading it, and keeps the chain.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use rustls::client::ResolvesClientCert;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, Error, SignatureScheme};

use super::attempt::Chain;
use crate::endpoint::provider::ALGORITHMS;

/// Ed448, RSA-PSS keys (RFC 8446 §4.2.3) and Brainpool (RFC 8734), which only a client that
/// verifies nothing can offer beside its own schemes.
const UNVERIFIABLE_SCHEMES: [u16; 7] = [0x0808, 0x0809, 0x080a, 0x080b, 0x081a, 0x081b, 0x081c];

/// Not even the handshake's signature is checked, because that needs a certificate that webpki can
/// parse. Nothing is entrusted to the connection, so nothing depends on who the peer is.
#[derive(Debug, Default)]
pub(super) struct Witness {
    chain: OnceLock<Chain>,
    was_asked_for_certificate: AtomicBool,
}

impl Witness {
    pub(super) fn chain(&self) -> Option<Chain> {
        self.chain.get().cloned()
    }

    pub(super) fn was_asked_for_certificate(&self) -> bool {
        self.was_asked_for_certificate.load(Ordering::Relaxed)
    }
}

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        ocsp_response: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificates = [leaf].into_iter().chain(others);
        self.chain.get_or_init(|| Chain {
            certificates: certificates.map(|der| der.to_vec()).collect(),
            staple_bytes: ocsp_response.len(),
        });
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _message: &[u8],
        _leaf: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _message: &[u8],
        _leaf: &CertificateDer<'_>,
        _signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        let mut schemes = ALGORITHMS.supported_schemes();
        schemes.extend(UNVERIFIABLE_SCHEMES.map(SignatureScheme::from));
        schemes
    }
}

impl ResolvesClientCert for Witness {
    fn resolve(&self, _roots: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked_for_certificate
            .store(true, Ordering::Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}
