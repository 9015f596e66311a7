//! One handshake of a probe: its shape, its last stage and its ending.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::Serialize;
use tlsprof_dissect::algorithms::{group, group_name};

use crate::endpoint::KeyExchange;

/// The default MSS, which every IPv4 path must carry (RFC 9293 §3.7.1). The SYN advertises this
/// MSS, so the server uses it too.
pub const SMALL_MSS: u32 = 536;

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub shape: Shape,
    /// Over TCP, with the record's header.
    pub hello_bytes: usize,
    /// Over QUIC, how many datagrams carried the first ClientHello.
    pub hello_datagrams: Option<u64>,
    pub stage: Stage,
    pub ending: Ending,
    /// The version that the server chose, if a ServerHello or a HelloRetryRequest arrived.
    pub version: Option<u16>,
    /// Likewise the group.
    pub group: Option<u16>,
    pub chain: Option<Chain>,
    /// From the first packet to the ending.
    pub time: Duration,
    /// The part of `time` that came before the ClientHello, where STARTTLS was used.
    pub starttls_time: Duration,
    /// From the first ClientHello to a HelloRetryRequest.
    pub hello_retry: Option<Duration>,
    /// From the first datagram to a QUIC Retry.
    pub quic_retry: Option<Duration>,
    /// Whether the server stopped at QUIC's amplification limit. Only the shapes that withhold
    /// their ACKs can tell.
    pub amplification_stall: Option<bool>,
}

/// What a server sent to prove who it is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Chain {
    /// In DER, leaf first.
    pub certificates: Vec<Vec<u8>>,
    pub staple_bytes: usize,
}

/// What the ClientHello holds, and how it is segmented.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    Classical,
    /// A post-quantum key share beside the classical one, as browsers send.
    Hybrid,
    /// A classical hello of the hybrid's size.
    Padded,
    /// The classical hello in two segments.
    Split,
    /// With [`SMALL_MSS`] in both directions, like the next two. Over QUIC, the
    /// server is asked for the smallest datagrams.
    ClassicalClamped,
    HybridClamped,
    PaddedClamped,

    // The rest are follow-ups, on which no verdict rests.
    /// Offers the post-quantum group first, with a key share for a classical group alone.
    WithoutShare,
    /// Offers only post-quantum groups, and no key share. A HelloRetryRequest then names a group
    /// that the server accepts (RFC 8446 §4.2.8).
    GroupQuery,
    /// The same with classical groups, which shows that the server answers such a hello at all.
    ClassicalGroupQuery,
    /// The classical hello without a server name.
    NoName,
    /// The classical hello with a name that no server has.
    OtherName,
    /// The classical hello, with cipher suites that servers without TLS 1.3 may need.
    OldCiphers,
    /// Over QUIC, with the ACKs withheld until the server stops sending.
    ClassicalUnacknowledged,
    HybridUnacknowledged,
}

/// The last thing that is known to have happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Syn,
    /// The connection is open, and the plain-text exchange before TLS has begun.
    Starttls,
    HelloSent,
    HelloAcknowledged,
    /// Or a HelloRetryRequest.
    ServerHello,
    Finished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Complete,
    /// The server answered as it should, and the probe went no further.
    Answered,
    TimedOut,
    Refused,
    Unreachable,
    /// This host could not even send a packet to the address.
    NoRoute,
    /// The server's reply, where it would not start TLS.
    Declined(String),
    Reset,
    Closed,
    /// The description of the alert that came.
    Alert(u8),
    NotTls,
    /// Anything else, in the words of rustls or the system.
    Error(String),
}

impl Attempt {
    /// An attempt in which nothing has happened yet.
    pub(super) fn new(shape: Shape) -> Self {
        Self {
            shape,
            hello_bytes: 0,
            hello_datagrams: None,
            stage: Stage::Syn,
            ending: Ending::TimedOut,
            version: None,
            group: None,
            chain: None,
            time: Duration::ZERO,
            starttls_time: Duration::ZERO,
            hello_retry: None,
            quic_retry: None,
            amplification_stall: None,
        }
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.ending, Ending::Complete | Ending::Answered)
    }

    /// Whether the attempt got as far as a ClientHello that could reach a server.
    pub fn sent_hello(&self) -> bool {
        self.stage >= Stage::HelloSent && !matches!(self.ending, Ending::Refused | Ending::NoRoute)
    }

    pub fn is_post_quantum(&self) -> bool {
        let known = self.group.and_then(|code| group(code, None));
        known.is_some_and(|group| group.is_post_quantum())
    }

    pub fn group_name(&self) -> Option<String> {
        self.group.map(name_of_group)
    }
}

/// As `--kx` names the group, if `--kx` has it.
pub fn name_of_group(code: u16) -> String {
    let own = KeyExchange::ALL.iter().find(|kx| kx.code == code);
    own.map_or_else(|| group_name(code, None).into_owned(), ToString::to_string)
}

impl Shape {
    pub(super) fn is_clamped(self) -> bool {
        matches!(
            self,
            Self::ClassicalClamped | Self::HybridClamped | Self::PaddedClamped
        )
    }

    /// Whether the server's first reply is all that the probe wants.
    pub(super) fn ends_at_server_hello(self) -> bool {
        matches!(
            self,
            Self::GroupQuery | Self::ClassicalGroupQuery | Self::OldCiphers
        )
    }
}

impl Ending {
    /// For the failure of a call that opens or connects a socket, and waits for nothing.
    pub(super) fn of_opening(error: &io::Error) -> Self {
        match error.raw_os_error() {
            Some(libc::ENETUNREACH | libc::EADDRNOTAVAIL | libc::EAFNOSUPPORT) => Self::NoRoute,
            _ => Self::of(error, Stage::Syn),
        }
    }

    pub(super) fn of(error: &io::Error, stage: Stage) -> Self {
        let from_tls = error.get_ref().and_then(|inner| inner.downcast_ref());
        match (from_tls, error.kind()) {
            (Some(rustls::Error::AlertReceived(alert)), _) => Self::Alert((*alert).into()),
            (Some(rustls::Error::InvalidMessage(_)), _) if stage < Stage::ServerHello => {
                Self::NotTls
            }
            (_, ErrorKind::TimedOut | ErrorKind::WouldBlock) => Self::TimedOut,
            (_, ErrorKind::ConnectionRefused) => Self::Refused,
            (_, ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => Self::Unreachable,
            (_, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe) => Self::Reset,
            (_, ErrorKind::UnexpectedEof) => Self::Closed,
            _ => Self::Error(error.to_string()),
        }
    }
}
