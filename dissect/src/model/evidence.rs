//! What a finding rests on. `wording` turns it into words, and `docs/schema/` lists its fields.

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Cause, Causes, Code, Key, Remedy, Side, Stage, Transport};
use crate::base::time::Timestamp;

/// A finding as data. Its JSON is stable; in Rust, kinds and fields come and go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Evidence {
    /// The counts are unknown where the stall was only modelled, in a flight that met a drop.
    WindowFull {
        sender: Side,
        transport: Transport,
        segments_sent: Option<u32>,
        bytes_over: Option<u32>,
        /// How much of the wait a slow link was busy anyway.
        link_busy_us: Option<f64>,
    },
    ReceiveWindowFull {
        sender: Side,
        segments_sent: Option<u32>,
        bytes_over: Option<u32>,
    },
    AmplificationLimit {
        segments_sent: Option<u32>,
        allowed_bytes: u32,
        bytes_over: Option<u32>,
    },
    Pacing {
        sender: Side,
    },
    Nagle {
        sender: Side,
    },
    HelloRetry {
        group_name: Option<Cow<'static, str>>,
    },
    QuicRetry,
    CookieExchange,
    /// The ClientHello left before one side's first ICE check had succeeded.
    HelloBeforePath,
    /// A ClientHello of so many datagrams was sent `copies` times to a server that is alive.
    FragmentsUnanswered {
        segments: u32,
        copies: u32,
    },
    VersionNegotiation,
    /// The server listed its QUIC versions, and the client did not start again in one of them.
    NoSharedVersion {
        version: u32,
        server_versions: Vec<u32>,
    },
    /// No datagram of the `sender`'s had any effect, while the client sent so many `copies` of its hello.
    UdpBlocked {
        sender: Side,
        copies: u32,
    },
    SlowLink {
        sender: Side,
        bytes: u32,
        bits_per_second: f64,
    },
    Queueing,
    Reordering {
        sender: Side,
    },
    Duplication {
        packets: u32,
    },
    Drop {
        sender: Side,
        repair: Repair,
        /// Until the copy that arrived was sent.
        wait_us: f64,
        #[serde(default)]
        lost_retransmissions: u32,
        /// It was the SYN or the whole hello, and no capture shows that the server lacked it.
        may_be_listen_queue: bool,
    },
    WindowShrunk {
        sender: Side,
    },
    NeedlessRepeat {
        sender: Side,
        wait_us: f64,
    },
    FastOpenRefused,
    SlowHost {
        side: Side,
        longest_us: f64,
    },
    HeldBack,
    Undecided {
        between: Doubt,
        sender: Side,
        segments_sent: Option<u32>,
    },
    Preamble {
        protocol: Cow<'static, str>,
        bytes: u32,
        duration_us: f64,
    },
    /// `by` is nobody where the reset was forged.
    Ended {
        by: Option<Side>,
        reached: Stage,
        reason: String,
        alert: Option<u8>,
        waited_us: f64,
    },
    Hung {
        reached: Stage,
        hung_us: f64,
    },
    Unreachable {
        side: Side,
        is_prohibited: bool,
    },
    SplitHello {
        segments: u32,
        may_be_listen_queue: bool,
    },
    /// ICMP's word.
    TooBig {
        sender: Side,
        transport: Transport,
        bytes: u32,
        mtu: u16,
    },
    /// `copies` were seen to leave, or else the receiver saw only the hole.
    LargePacketsDropped {
        sender: Side,
        bytes: u32,
        copies: Option<u32>,
        culprit: Culprit,
    },
    /// QUIC's form of that. `bytes` and `copies` are known where they were seen to leave.
    DatagramsDropped {
        sender: Side,
        bytes: Option<u32>,
        copies: Option<u32>,
        culprit: Culprit,
    },
    ForgedReset {
        in_name_of: Side,
        sign: Forgery,
    },
    ListenQueue {
        ignored: Ignored,
    },
    SideLookup {
        side: Side,
        lookup: LookupKind,
        peer: SocketAddr,
        answered: bool,
        waited_us: f64,
    },
    RequestHeld {
        held_us: f64,
    },
    /// There is one such finding for each of the `differences`, and its code is of `dimension`.
    Refused {
        dimension: Dimension,
        differences: Vec<Difference>,
        /// No handshake shows how the server signs, so that may differ too.
        signature_is_unread: bool,
    },
    /// The counts are of one client's hellos to one server: with this name, and with the others.
    NameBlocked {
        name: String,
        stopped: u32,
        passed: u32,
    },
    ServerSilent {
        waited_us: f64,
        /// No later packet shows that the server had not sent an answer.
        may_be_lost: bool,
    },
    NoHello {
        port: u16,
        waited_us: f64,
        /// No later packet shows that the client had not sent a hello.
        may_be_lost: bool,
    },
    PlainGreeting {
        protocol: Cow<'static, str>,
    },
    /// `bytes` is without the header.
    MessageTooLarge {
        sender: Side,
        message_type: u8,
        bytes: u32,
        is_estimate: bool,
    },
    /// `bytes` is the whole CertificateRequest.
    LongCaList {
        bytes: u32,
        flight_bytes: u32,
    },
    LeafOnly {
        issuer: String,
        sign: IssuerSign,
    },
    /// `names` are the first few that the leaf covers.
    NameMismatch {
        name: String,
        names: Vec<String>,
    },
    CertificateExpired {
        sender: Side,
        not_before: Timestamp,
        not_after: Timestamp,
        time: Timestamp,
    },
    NoClientCertificate,
    ResumptionRefused,
    EarlyDataRefused {
        obstacle: EarlyDataObstacle,
    },
    /// `peer` and `transport` are those of the attempt that got no answer.
    SlowFallback {
        peer: SocketAddr,
        transport: Transport,
        waited_us: f64,
    },
    /// The preamble asked the peer to connect onwards.
    Proxy {
        protocol: Cow<'static, str>,
    },
    /// A slow side that is a relay, whose other leg is not in the capture.
    WaitAtRelay {
        side: Side,
    },
    /// That side is a relay, and the capture holds its leg from `client` to `server`.
    OtherLeg {
        side: Side,
        client: SocketAddr,
        server: SocketAddr,
        /// What that leg waited for, while this one waited for the relay.
        causes_us: Option<Box<Causes>>,
        /// Why that leg is not complete.
        failure: Option<String>,
    },
    Malformed {
        sender: Side,
        reason: String,
    },
    CapturedTwice {
        packets: u32,
    },
    MissedData {
        sender: Side,
    },
    MissedSynAck,
    EchAccepted,
    CutShort {
        packets: u32,
    },
    Offload {
        merged: u32,
        captured: u32,
        on_the_wire: u32,
    },
    NoSyn,
    /// The server's only answer to Finished may be a refusal, and there are no keys to read it.
    UnreadEnding,
    NothingMore {
        reached: Stage,
    },
    OneWay {
        silent: Side,
    },
    ClockBackwards {
        back_us: f64,
        sorted: bool,
    },
    Relay {
        sign: RelaySign,
        hides_path: bool,
    },
    PeerMissing,
    Keys {
        sender: Side,
        transport: Transport,
        problem: KeyProblem,
    },
    Limit {
        limit: Limit,
    },
}

/// A respect in which a ClientHello may not suit a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Dimension {
    Version,
    Group,
    SignatureScheme,
    CipherSuite,
    Alpn,
    /// The hello has a server name that the server is not seen to serve.
    Name,
    /// The hello has no server name.
    NoName,
}

/// What a refused hello offered in one dimension, and what the server chose in other handshakes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    pub dimension: Dimension,
    pub offered: Vec<String>,
    /// Empty for names, and where only the alert names the dimension.
    pub chosen: Vec<String>,
}

/// What shows that a leaf needs its issuer beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IssuerSign {
    /// Another chain holds the issuer, which is no root.
    Intermediate,
    Rejected,
    /// The leaf says where to fetch its issuer (RFC 5280 §4.2.2.1).
    CaIssuers,
}

/// Why a server did not take 0-RTT data (RFC 8446 §4.2.10).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EarlyDataObstacle {
    Ticket,
    HelloRetry,
    /// The server resumed the session, and declined only the data.
    Declined,
}

/// What sent a dropped packet again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Repair {
    Syn,
    /// From the client alone, a dropped SYN-ACK looks the same.
    SynOrAnswer,
    SynAck,
    /// Later ACKs showed the hole.
    Acks,
    TailProbe,
    Timeout,
    /// QUIC's.
    ProbeTimer,
}

/// Two explanations that the evidence cannot tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Doubt {
    HostOrTimer,
    HostOrUnseenAck,
    HostOrClock,
    NagleOrWindow,
    NagleOrHost,
    WindowOrHost,
    PacingOrHost,
    WindowOrRepair,
    WindowOrDrop,
    /// The sender was held back, perhaps while a slow link was still busy with its datagrams.
    WindowOrLink,
    /// A flight's last datagram waited for a small window, or the network delayed it.
    WindowOrQueue,
    WindowOfOneOrLostSyn,
    /// Either the path lost a SYN or a whole hello, or a full listen queue ignored it.
    DropOrListenQueue,
    /// The network held a packet, or its receiver was slow to answer.
    QueueOrHost,
    /// The network held a packet, or its sender was slow to send it.
    QueueOrSender,
    /// Packets were dropped, or arrived before the ServerHello and were thrown away.
    DropOrReordering,
    QueueOrCapture,
    PathOrHosts,
    /// Only large datagrams measure the round trip, and a slow link may have added to their time.
    PathOrLink,
    /// A flight needed this time on a slow link anyway, or retransmissions added it.
    LinkOrDrop,
    /// The packets that would tell are not in the capture.
    Unseen,
}

impl Doubt {
    /// The causes that the time may belong to.
    pub fn candidates(self, sender: Side) -> Vec<Cause> {
        use Cause::*;
        let (own, other) = (Cause::host(sender), Cause::host(sender.other()));
        match self {
            Self::HostOrTimer => vec![own, Loss],
            Self::HostOrUnseenAck => vec![own, Window, Nagle],
            Self::HostOrClock => vec![own],
            Self::NagleOrWindow => vec![Nagle, Window],
            Self::NagleOrHost => vec![Nagle, own],
            Self::WindowOrHost | Self::PacingOrHost => vec![Window, own],
            Self::WindowOrRepair | Self::WindowOrDrop | Self::WindowOfOneOrLostSyn => {
                vec![Window, Loss]
            }
            Self::DropOrListenQueue => vec![Loss, Server],
            Self::QueueOrHost => vec![NetworkQueue, other],
            Self::QueueOrSender => vec![NetworkQueue, own],
            Self::DropOrReordering => vec![Loss, NetworkQueue],
            Self::QueueOrCapture => vec![NetworkQueue],
            Self::PathOrHosts => vec![Propagation, Client, Server],
            Self::WindowOrLink => vec![Window, Transmission],
            Self::WindowOrQueue => vec![Window, NetworkQueue],
            Self::PathOrLink => vec![Propagation, Transmission],
            Self::LinkOrDrop => vec![Transmission, Loss],
            Self::Unseen => Cause::ALL.to_vec(),
        }
    }
}

/// What drops large packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Culprit {
    Mtu,
    Middlebox,
    Either,
}

/// What gives a forged reset away.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Forgery {
    Ttl { ttl: u8, usual: u8 },
    TooSoon { after_us: f64 },
    NotInPeer,
    CarriesOn,
}

/// What shows that the SYN-ACK and the later packets are not from one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RelaySign {
    QuickAck,
    Ttl { syn_ack: u8, data: u8 },
    IpId,
}

/// What a server's host received, and did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ignored {
    Syn,
    Hello,
    /// A hello's first segment, after which the second drew a reset.
    UnderCookie,
}

/// What a host began beside its handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LookupKind {
    Dns,
    ReverseDns,
    Connection,
}

/// Why encrypted handshake messages could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum KeyProblem {
    NoKeyLog,
    NoEntry,
    OnlyMaster,
    NoLabel,
    Wrong,
}

/// A bound of `docs/limits.md` that a handshake passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Limit {
    MessageBytes,
    UnpackedBytes,
    Certificates,
    Packets,
    Records,
    Messages,
    Reordering,
    /// The connection was given up in its handshake.
    Memory,
    ConnectionsOnPath,
    /// It was given up before its hello: for memory, for its plain text, or for its silence.
    EarlyForMemory,
    Preamble,
    Silence,
}

impl Evidence {
    /// That of its code, unless it tells more.
    pub(crate) fn remedy(&self) -> Remedy {
        match self {
            Self::LargePacketsDropped {
                culprit: Culprit::Middlebox,
                ..
            }
            | Self::DatagramsDropped {
                culprit: Culprit::Middlebox,
                ..
            }
            | Self::Ended { by: None, .. } => Remedy::UpdateMiddlebox,
            Self::DatagramsDropped {
                culprit: Culprit::Either,
                ..
            } => Remedy::ShrinkDatagramsOrUpdate,
            Self::DatagramsDropped { .. }
            | Self::TooBig {
                transport: Transport::Quic,
                ..
            } => Remedy::ShrinkDatagrams,
            Self::LargePacketsDropped {
                culprit: Culprit::Either,
                ..
            } => Remedy::ClampMssOrUpdate,
            Self::SplitHello {
                may_be_listen_queue: true,
                ..
            }
            | Self::Drop {
                may_be_listen_queue: true,
                ..
            }
            | Self::Undecided {
                between: Doubt::DropOrListenQueue,
                ..
            } => Remedy::CaptureAtServer,
            Self::FragmentsUnanswered { .. } => Remedy::ReassembleHello,
            Self::Hung { .. } => Remedy::FindStop,
            Self::Unreachable { .. } => Remedy::OpenPath,
            Self::Refused { differences, .. } if differences.len() > 1 => Remedy::NarrowRefusal,
            Self::Refused {
                dimension: Dimension::Name,
                ..
            } => Remedy::ServeName,
            Self::ServerSilent {
                may_be_lost: true, ..
            } => Remedy::FindStop,
            Self::EarlyDataRefused {
                obstacle: EarlyDataObstacle::Ticket,
            } => Remedy::ShareTicketKeys,
            Self::EarlyDataRefused {
                obstacle: EarlyDataObstacle::HelloRetry,
            } => Remedy::NoHelloRetry,
            Self::SlowFallback {
                transport: Transport::Quic,
                ..
            } => Remedy::OpenUdpOrRace,
            Self::WaitAtRelay { .. } => Remedy::CaptureBeyondRelay,
            Self::OtherLeg { .. } => Remedy::SeeOtherLeg,
            _ => Remedy::of(self.code()),
        }
    }

    pub(crate) fn code(&self) -> Code {
        match self {
            Self::WindowFull { .. } => Code::WindowStall,
            Self::ReceiveWindowFull { .. } => Code::ReceiveWindowStall,
            Self::AmplificationLimit { .. } => Code::AmplificationStall,
            Self::Pacing { .. } => Code::Pacing,
            Self::Nagle { .. } => Code::NagleStall,
            Self::HelloRetry { .. } => Code::HelloRetry,
            Self::QuicRetry => Code::QuicRetry,
            Self::CookieExchange => Code::CookieExchange,
            Self::HelloBeforePath => Code::HelloBeforePath,
            Self::VersionNegotiation | Self::NoSharedVersion { .. } => Code::VersionNegotiation,
            Self::UdpBlocked { .. } => Code::UdpBlocked,
            Self::SlowLink { .. } => Code::SlowLink,
            Self::Queueing => Code::Queueing,
            Self::Reordering { .. } => Code::Reordering,
            Self::Duplication { .. } => Code::Duplication,
            Self::Drop { repair, .. } => match repair {
                Repair::Syn | Repair::SynOrAnswer => Code::SynLoss,
                Repair::SynAck => Code::SynAckLoss,
                Repair::Acks => Code::FastRetransmit,
                Repair::TailProbe => Code::TailLoss,
                Repair::Timeout => Code::RetransmissionTimeout,
                Repair::ProbeTimer => Code::ProbeTimeout,
            },
            Self::WindowShrunk { .. } => Code::LossShrankWindow,
            Self::NeedlessRepeat { .. } => Code::SpuriousRetransmission,
            Self::FastOpenRefused => Code::FastOpenRefused,
            Self::SlowHost {
                side: Side::Client, ..
            } => Code::ClientDelay,
            Self::SlowHost {
                side: Side::Server, ..
            } => Code::ServerDelay,
            Self::HeldBack => Code::HeldBack,
            Self::Undecided { .. } => Code::Ambiguous,
            Self::Preamble { .. } => Code::Preamble,
            Self::Ended { .. } | Self::Hung { .. } | Self::Unreachable { .. } => {
                Code::HandshakeFailed
            }
            Self::SplitHello { .. } | Self::FragmentsUnanswered { .. } => Code::SplitHello,
            Self::TooBig { .. }
            | Self::LargePacketsDropped { .. }
            | Self::DatagramsDropped { .. } => Code::LargePacketsDropped,
            Self::ForgedReset { .. } => Code::ForgedReset,
            Self::ListenQueue { .. } => Code::ListenQueue,
            Self::SideLookup { .. } => Code::SideLookup,
            Self::RequestHeld { .. } => Code::RequestHeld,
            Self::Refused { dimension, .. } => match dimension {
                Dimension::Version => Code::NoSharedVersion,
                Dimension::Group => Code::NoSharedGroup,
                Dimension::SignatureScheme => Code::NoSharedSignature,
                Dimension::CipherSuite => Code::NoSharedCipher,
                Dimension::Alpn => Code::NoSharedAlpn,
                Dimension::Name => Code::NameBlocked,
                Dimension::NoName => Code::NoServerName,
            },
            Self::NameBlocked { .. } => Code::NameBlocked,
            Self::ServerSilent { .. } => Code::ServerSilent,
            Self::NoHello { .. } => Code::NoHello,
            Self::PlainGreeting { .. } => Code::StarttlsExpected,
            Self::MessageTooLarge { .. } => Code::MessageTooLarge,
            Self::LongCaList { .. } => Code::LongCaList,
            Self::LeafOnly { .. } => Code::LeafOnly,
            Self::NameMismatch { .. } => Code::NameMismatch,
            Self::CertificateExpired { .. } => Code::CertificateExpired,
            Self::NoClientCertificate => Code::NoClientCertificate,
            Self::ResumptionRefused => Code::ResumptionRefused,
            Self::EarlyDataRefused { .. } => Code::EarlyDataRefused,
            Self::SlowFallback { .. } => Code::SlowFallback,
            Self::Proxy { .. }
            | Self::OtherLeg {
                side: Side::Server, ..
            } => Code::Relay,
            Self::WaitAtRelay { side: Side::Server } => Code::ServerDelay,
            Self::WaitAtRelay { .. } | Self::OtherLeg { .. } => Code::ClientDelay,
            Self::Malformed { .. } => Code::Malformed,
            Self::CapturedTwice { .. } => Code::CaptureDuplicates,
            Self::MissedData { .. } | Self::MissedSynAck => Code::CaptureGap,
            Self::CutShort { .. } => Code::CaptureTruncated,
            Self::Offload { .. } => Code::CaptureOffload,
            Self::EchAccepted => Code::EchAccepted,
            Self::UnreadEnding => Code::KeysMissing,
            Self::NoSyn => Code::CaptureStartsLate,
            Self::NothingMore { .. } => Code::CaptureEndsEarly,
            Self::OneWay { .. } => Code::CaptureOneWay,
            Self::ClockBackwards { .. } => Code::ClockBackwards,
            Self::Relay { .. } => Code::Relay,
            Self::PeerMissing => Code::PeerMissing,
            Self::Keys {
                problem: KeyProblem::Wrong,
                ..
            } => Code::KeysWrong,
            Self::Keys { .. } => Code::KeysMissing,
            Self::Limit { .. } => Code::LimitReached,
        }
    }
}
