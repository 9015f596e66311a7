//! The key exchange, sender and path under which a chain is judged.

use serde::Serialize;

use crate::base::thresholds::USUAL_INITCWND;
use crate::model::{Handshake, Side, Transport, named_enum};
use crate::pki::algorithms::{Group, group, group_named};
use crate::transport::rules_of;

const USUAL_MSS: u32 = 1460;
const TIMESTAMP_OPTION_BYTES: u32 = 12;

/// What the user chose. The rest is what a capture shows, or else what is usual.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub transport: Option<Transport>,
    pub group: Option<&'static Group>,
    pub initial_window: Option<u32>,
    /// As the SYN announces it, before TCP timestamps take their 12 bytes.
    pub mss: Option<u32>,
    pub stack: Option<Stack>,
    /// An OCSP response and timestamps that go with the chain.
    pub staple_bytes: Option<u32>,
}

/// The conditions of a [`Forecast`](super::Forecast).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Conditions {
    /// None where a capture's group is unknown; the size of its share is not.
    pub group_name: Option<&'static str>,
    /// In segments or datagrams.
    pub initial_window: u32,
    pub initial_window_source: WindowSource,
    /// The payload of a full TCP segment.
    pub segment_bytes: u32,
    pub stack: Stack,
    pub staple_bytes: u32,
}

named_enum! {
    /// How a server hands its flight to TCP. Each write may end in a short segment.
    Stack {
        /// A record for each message, through a buffer of 4,096 bytes.
        Openssl = "openssl",
        /// The messages packed into records, in one write.
        Rustls = "rustls",
    }
}

named_enum! {
    /// Where the size of the initial window comes from.
    WindowSource {
        Given = "given",
        Assumed = "assumed",
        /// A stall in the capture showed it.
        Observed = "observed",
        /// The smallest that explains the capture, in which the flight did not stall.
        AtLeast = "at_least",
    }
}

impl Conditions {
    pub(super) fn resolve(options: &Options, seen: Option<&Handshake>) -> Self {
        let tcp = seen.filter(|handshake| handshake.transport == Transport::Tcp);
        let (initial_window, initial_window_source) = match (
            options.initial_window,
            seen.and_then(|h| Some(window_for(h.path.initial_window?, h.transport))),
        ) {
            (Some(given), _) => (given, WindowSource::Given),
            (None, Some(observed)) => (observed, WindowSource::Observed),
            (None, None) => (USUAL_INITCWND, WindowSource::Assumed),
        };
        let given_segment = options
            .mss
            .map(|mss| mss.saturating_sub(TIMESTAMP_OPTION_BYTES));
        // Loopback's segments and jumbo frames do not reach a client across the Internet.
        let seen_segment = tcp.and_then(|h| h.path.segment_bytes);
        let segment_bytes = given_segment.or(seen_segment.filter(|&bytes| bytes <= USUAL_MSS));
        let seen_staple = seen.map(|h| h.ocsp_staple_bytes.unwrap_or(0) + h.sct_bytes.unwrap_or(0));
        Self {
            group_name: options.group_for(seen).map(|group| group.name),
            initial_window: initial_window.max(1),
            initial_window_source,
            segment_bytes: segment_bytes
                .unwrap_or(USUAL_MSS - TIMESTAMP_OPTION_BYTES)
                .max(1),
            stack: options
                .stack
                .or(tcp.map(Stack::of))
                .unwrap_or(Stack::Openssl),
            staple_bytes: options.staple_bytes.or(seen_staple).unwrap_or(0),
        }
    }
}

/// The initial window that lets a burst of so many segments leave.
pub(super) fn window_for(burst: u32, transport: Transport) -> u32 {
    burst + u32::from(rules_of(transport).first_burst(burst) < burst)
}

impl Options {
    pub(super) fn transport_for(&self, seen: Option<&Handshake>) -> Transport {
        let captured = seen.map(|handshake| handshake.transport);
        self.transport.or(captured).unwrap_or(Transport::Tcp)
    }

    pub(super) fn group_for(&self, seen: Option<&Handshake>) -> Option<&'static Group> {
        self.group.or_else(|| match seen {
            Some(handshake) => {
                let named = handshake.group_name.as_deref().and_then(group_named);
                named.or_else(|| group(handshake.group?, None))
            }
            None => group_named("X25519MLKEM768"),
        })
    }
}

impl Stack {
    /// Any stack with a record for each message is taken for OpenSSL, which wastes the most.
    fn of(handshake: &Handshake) -> Self {
        const CHANGE_CIPHER_SPEC: u8 = 20;
        let records = handshake.records.iter();
        let records = records.filter(|r| r.from == Side::Server && r.kind != CHANGE_CIPHER_SPEC);
        let messages = handshake.messages.iter().filter(|m| m.from == Side::Server);
        match records.count() < messages.count() {
            true => Self::Rustls,
            false => Self::Openssl,
        }
    }
}
