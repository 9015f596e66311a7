//! quinn's TLS session, with a record of what passes through it.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use quinn_proto::crypto::rustls::QuicClientConfig;
use quinn_proto::crypto::{
    ClientConfig, ExportKeyingMaterialError, HeaderKey, KeyPair, Keys, PacketKey, Session,
};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, ConnectionId, Side, TransportError};

use crate::endpoint::probe::server_hello::ServerHellos;
use crate::endpoint::trace::forward;

#[derive(Default)]
pub(super) struct Seen {
    /// The size of the first ClientHello.
    pub(super) hello_bytes: usize,
    pub(super) hellos: ServerHellos,
    /// When a valid Retry arrived.
    pub(super) retry_at: Option<Instant>,
}

#[derive(Clone, Default)]
pub(super) struct Record(Arc<Mutex<Seen>>);

impl Record {
    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Wraps a configuration, or the session that it starts.
pub(super) struct Recorded<T>(pub(super) T, pub(super) Record);

impl ClientConfig for Recorded<Arc<QuicClientConfig>> {
    fn start_session(
        self: Arc<Self>,
        version: u32,
        server_name: &str,
        params: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        let session = self.0.clone().start_session(version, server_name, params)?;
        Ok(Box::new(Recorded(session, self.1.clone())))
    }
}

impl Session for Recorded<Box<dyn Session>> {
    fn read_handshake(&mut self, bytes: &[u8]) -> Result<bool, TransportError> {
        self.1.seen().hellos.read_messages(bytes);
        self.0.read_handshake(bytes)
    }

    fn write_handshake(&mut self, bytes: &mut Vec<u8>) -> Option<Keys> {
        let keys = self.0.write_handshake(bytes);
        let mut seen = self.1.seen();
        if seen.hello_bytes == 0 {
            seen.hello_bytes = bytes.len();
        }
        keys
    }

    fn is_valid_retry(&self, first_id: &ConnectionId, header: &[u8], payload: &[u8]) -> bool {
        let is_valid = self.0.is_valid_retry(first_id, header, payload);
        if is_valid {
            self.1.seen().retry_at.get_or_insert_with(Instant::now);
        }
        is_valid
    }

    fn next_1rtt_keys(&mut self) -> Option<KeyPair<Box<dyn PacketKey>>> {
        self.0.next_1rtt_keys()
    }

    forward! {
        fn initial_keys(&self, id: &ConnectionId, side: Side) -> Keys;
        fn handshake_data(&self) -> Option<Box<dyn Any>>;
        fn peer_identity(&self) -> Option<Box<dyn Any>>;
        fn early_crypto(&self) -> Option<(Box<dyn HeaderKey>, Box<dyn PacketKey>)>;
        fn early_data_accepted(&self) -> Option<bool>;
        fn is_handshaking(&self) -> bool;
        fn transport_parameters(&self) -> Result<Option<TransportParameters>, TransportError>;
        fn export_keying_material(&self, output: &mut [u8], label: &[u8], context: &[u8])
            -> Result<(), ExportKeyingMaterialError>;
    }
}
