//! TLS: handshake messages from ordered bytes, and the record layer that carries them over TCP.

mod certificates;
mod dialogue;
mod ech;
mod estimate;
mod flights_without_keys;
mod framer;
mod hello;
mod keys;
mod layout;
mod milestones;
mod padding;
mod readiness;
mod reading;
mod record;
mod session;
mod shares;

pub(crate) use certificates::{Chain, ChainCache};
pub(crate) use dialogue::Dialogue;
pub(crate) use ech::InnerRandoms;
pub(crate) use estimate::{FlightSize, separate_messages};
pub(crate) use flights_without_keys::AckedWhenSent;
pub(crate) use framer::Framer;
pub(crate) use hello::{FurtherOffers, is_tls13};
pub(crate) use keys::{Opener, Secret, Suite, handshake_label, why_no_key};
pub(crate) use milestones::Milestones;
pub(crate) use padding::JAVA_PADDING;
pub(crate) use reading::Reading;
pub(crate) use record::find_server_reply;
pub(crate) use session::{Alert, Session};
pub(crate) use shares::KeyShares;

use crate::base::secrets::Secrets;

/// Handshake message types (RFC 8446 §4, RFC 5246 §7.4).
pub(crate) mod message {
    pub(crate) const CLIENT_HELLO: u8 = 1;
    pub(crate) const SERVER_HELLO: u8 = 2;
    pub(crate) const HELLO_VERIFY_REQUEST: u8 = 3;
    pub(crate) const END_OF_EARLY_DATA: u8 = 5;
    pub(crate) const DRAFT_HELLO_RETRY: u8 = 6;
    pub(crate) const ENCRYPTED_EXTENSIONS: u8 = 8;
    pub(crate) const CERTIFICATE: u8 = 11;
    pub(crate) const SERVER_KEY_EXCHANGE: u8 = 12;
    pub(crate) const CERTIFICATE_REQUEST: u8 = 13;
    pub(crate) const SERVER_HELLO_DONE: u8 = 14;
    pub(crate) const CERTIFICATE_VERIFY: u8 = 15;
    pub(crate) const CLIENT_KEY_EXCHANGE: u8 = 16;
    pub(crate) const FINISHED: u8 = 20;
    pub(crate) const CERTIFICATE_STATUS: u8 = 22;
    pub(crate) const COMPRESSED_CERTIFICATE: u8 = 25;
    pub(crate) const HEADER_BYTES: usize = 4;
}

/// What one analyzer keeps from one handshake for the next.
#[derive(Default)]
pub(crate) struct Caches {
    chains: ChainCache,
    inner_randoms: InnerRandoms,
}

impl Caches {
    pub(crate) fn with<'a>(&'a mut self, secrets: &'a Secrets) -> Resources<'a> {
        Resources {
            secrets,
            chains: &mut self.chains,
            inner_randoms: &mut self.inner_randoms,
        }
    }
}

/// What reading a handshake draws on, beyond its own bytes.
pub(crate) struct Resources<'a> {
    pub(crate) secrets: &'a Secrets,
    pub(crate) chains: &'a mut ChainCache,
    pub(crate) inner_randoms: &'a mut InnerRandoms,
}
