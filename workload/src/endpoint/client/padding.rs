//! A longer ClientHello. rustls has no padding extension, so the filler is ALPN names that no
//! server knows.

use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

use crate::endpoint::Error;

const FILLER: [u8; 63] = [b'0'; 63];

/// Adds up to `bytes` to each ClientHello, in steps of one name.
pub(super) fn lengthen_hello(tls: &mut ClientConfig, bytes: usize) {
    let names = bytes / (FILLER.len() + 1);
    tls.alpn_protocols.extend(vec![FILLER.to_vec(); names]);
}

/// Lengthens a ClientHello over TCP until its records have about `bytes`.
pub(super) fn pad_hello_to(
    tls: &mut Arc<ClientConfig>,
    name: &ServerName<'static>,
    bytes: usize,
) -> Result<(), Error> {
    let mut trial = ClientConnection::new(tls.clone(), name.clone())?;
    let unpadded = trial.process_new_packets()?.tls_bytes_to_write();
    lengthen_hello(Arc::make_mut(tls), bytes.saturating_sub(unpadded));
    Ok(())
}
