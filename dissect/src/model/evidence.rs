//! What a finding rests on. `wording` turns it into words, and `docs/schema/` lists its fields.

use std::borrow::Cow;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::{Cause, Code, Key, Remedy, Side, Stage, Transport};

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
    NoSharedGroup {
        server_groups: Vec<u16>,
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
            Self::Hung { .. } => Remedy::FindStop,
            Self::Unreachable { .. } => Remedy::OpenPath,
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
            Self::SplitHello { .. } => Code::SplitHello,
            Self::TooBig { .. }
            | Self::LargePacketsDropped { .. }
            | Self::DatagramsDropped { .. } => Code::LargePacketsDropped,
            Self::ForgedReset { .. } => Code::ForgedReset,
            Self::ListenQueue { .. } => Code::ListenQueue,
            Self::SideLookup { .. } => Code::SideLookup,
            Self::RequestHeld { .. } => Code::RequestHeld,
            Self::NoSharedGroup { .. } => Code::NoSharedGroup,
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
