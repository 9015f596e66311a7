//! The rustls configuration of each side.

use std::sync::Arc;

use rustls::client::{KeyShareSelection, KeyShareSelector, Resumption};
use rustls::compress::{self, CertCompressor, CertDecompressor, DecompressionFailed};
use rustls::crypto::SupportedKxGroup;
use rustls::server::{
    ClientHello, NoServerSessionStorage, ResolvesServerCert, ServerSessionMemoryCache,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{CertificateCompressionAlgorithm, ClientConfig, ServerConfig};
use tlsprof_dissect::{Side, Transport};

use super::provider::provider;
use super::tickets::Tickets;
use super::trace::{self, KeyLog, Op, forward, timed};
use super::{Compression, Credentials, Error, KeyExchange, Settings, http};

pub(super) fn client(
    settings: &Settings,
    credentials: &Credentials,
) -> Result<Arc<ClientConfig>, Error> {
    let mut groups = Vec::from_iter(refused_group(settings));
    groups.push(settings.kx);
    if settings.other_groups {
        let others = KeyExchange::classical().filter(|kx| !groups.contains(kx));
        groups.extend(Vec::from_iter(others));
    }
    let versions: &[_] = match settings.other_groups || settings.kx.kem.is_none() {
        true => &[&TLS13, &TLS12],
        false => &[&TLS13],
    };
    let builder = ClientConfig::builder_with_provider(provider(&groups))
        .with_protocol_versions(versions)?
        .dangerous()
        .with_custom_certificate_verifier(credentials.server_verifier());
    let mut config = match credentials.certified_key(Side::Client)? {
        Some(key) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = match settings.transport {
        Transport::Quic => vec![http::OWN_PROTOCOL.into(), b"h3".into()],
        // Servers of other protocols may refuse an offer of HTTP.
        _ if settings.requests == 0 => Vec::new(),
        _ => http_protocols(),
    };
    config.resumption = match settings.resumes() {
        true => Resumption::store(Arc::new(Tickets::default())),
        false => Resumption::disabled(),
    };
    // Browsers send a classical key share beside the post-quantum one, so that a classical server
    // needs no HelloRetryRequest.
    let is_like_a_browser =
        settings.other_groups && settings.kx.kem.is_some() && !settings.hello_retry;
    config.kx_selector = match is_like_a_browser {
        true => &FirstGroups(2),
        false => &FirstGroups(1),
    };
    config.enable_early_data = settings.early_data;
    (config.cert_compressors, config.cert_decompressors) = compression(settings.compression);
    config.key_log = Arc::new(KeyLog);
    Ok(Arc::new(config))
}

/// `on_client_hello` is the application's work. It runs after a ClientHello is read, and before the
/// ServerHello is sent.
pub(super) fn server(
    settings: &Settings,
    credentials: &Credentials,
    on_client_hello: impl Fn() + Send + Sync + 'static,
) -> Result<Arc<ServerConfig>, Error> {
    let mut groups = match settings.other_groups {
        true => KeyExchange::ALL.to_vec(),
        false => vec![settings.kx],
    };
    groups.retain(|kx| Some(*kx) != refused_group(settings));
    let builder = ServerConfig::builder_with_provider(provider(&groups));
    let builder = builder.with_protocol_versions(&[&TLS13])?;
    let builder = match settings.mtls {
        true => builder.with_client_cert_verifier(credentials.client_verifier()?),
        false => builder.with_no_client_auth(),
    };
    let key = credentials.certified_key(Side::Server)?;
    let key = Arc::new(key.ok_or_else(|| Error::Tls("the server has no certificate".into()))?);
    let mut config = builder.with_cert_resolver(Arc::new(CertificateResolver {
        key,
        on_client_hello,
    }));
    config.alpn_protocols = http_protocols();
    if settings.resumes() {
        config.session_storage = ServerSessionMemoryCache::new(2 * Tickets::CAPACITY);
    } else {
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
    }
    if settings.early_data {
        config.send_half_rtt_data = true;
        config.max_early_data_size = match settings.transport {
            Transport::Quic => u32::MAX, // RFC 9001 §4.6.1
            _ => 16_384,
        };
    }
    (config.cert_compressors, config.cert_decompressors) = compression(settings.compression);
    config.key_log = Arc::new(KeyLog);
    Ok(Arc::new(config))
}

/// The classical group that provokes a HelloRetryRequest.
fn refused_group(settings: &Settings) -> Option<KeyExchange> {
    KeyExchange::classical().find(|kx| settings.hello_retry && *kx != settings.kx)
}

fn http_protocols() -> Vec<Vec<u8>> {
    vec![http::OWN_PROTOCOL.into(), b"http/1.1".into()]
}

/// Sends a key share for this many of the first groups. By default, rustls sends a post-quantum
/// and a classical one.
#[derive(Debug)]
pub(super) struct FirstGroups(pub(super) usize);

impl KeyShareSelector for FirstGroups {
    fn select_key_shares(
        &self,
        _hint: Option<usize>,
        _groups: &[&'static dyn SupportedKxGroup],
    ) -> KeyShareSelection {
        (0..self.0).fold(KeyShareSelection::new(), KeyShareSelection::with)
    }
}

/// Choosing a certificate is where rustls calls the application, over TCP and QUIC alike.
#[derive(derive_more::Debug)]
struct CertificateResolver<F> {
    key: Arc<CertifiedKey>,
    #[debug(skip)]
    on_client_hello: F,
}

impl<F: Fn() + Send + Sync> ResolvesServerCert for CertificateResolver<F> {
    fn resolve(&self, _hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        if trace::is_first_client_hello() {
            (self.on_client_hello)();
        }
        Some(self.key.clone())
    }
}

/// rustls compresses a chain once and keeps the result, so only decompression is timed.
fn compression(
    choice: Compression,
) -> (
    Vec<&'static dyn CertCompressor>,
    Vec<&'static dyn CertDecompressor>,
) {
    const ZLIB: &dyn CertDecompressor = &Timed(compress::ZLIB_DECOMPRESSOR);
    const BROTLI: &dyn CertDecompressor = &Timed(compress::BROTLI_DECOMPRESSOR);
    match choice {
        Compression::None => Default::default(),
        Compression::Zlib => (vec![compress::ZLIB_COMPRESSOR], vec![ZLIB]),
        Compression::Brotli => (vec![compress::BROTLI_COMPRESSOR], vec![BROTLI]),
    }
}

#[derive(Debug)]
struct Timed(&'static dyn CertDecompressor);

impl CertDecompressor for Timed {
    forward! {
        fn decompress(&self, input: &[u8], output: &mut [u8]) -> Result<(), DecompressionFailed>
            => timed(Op::Decompress);
        fn algorithm(&self) -> CertificateCompressionAlgorithm;
    }
}
