//! What went wrong or cost time, with its evidence and its remedy.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Cause, named_enum};

/// One thing that a reader of the handshake should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub code: Code,
    /// What happened. It may quote a capture, so reports escape it.
    pub message: String,
    /// The frames of the first capture that show it.
    pub frames: Vec<u64>,
    /// The cause that its cost is charged to.
    pub cause: Option<Cause>,
    pub cost_us: Option<f64>,
    pub remedy: Cow<'static, str>,
}

impl Finding {
    /// A finding with its code's usual remedy, and as yet no cost.
    pub fn new(code: Code, message: impl Into<String>, frames: Vec<u64>) -> Self {
        Self {
            code,
            message: message.into(),
            frames,
            cause: None,
            cost_us: None,
            remedy: code.remedy().into(),
        }
    }

    /// Says what the finding cost, and which cause that is charged to.
    pub fn costing(mut self, cause: Cause, cost_us: f64) -> Self {
        (self.cause, self.cost_us) = (Some(cause), Some(cost_us));
        self
    }
}

named_enum! {
    /// The kinds of finding.
    #[non_exhaustive]
    Code {
        WindowStall = "window-stall",
        ReceiveWindowStall = "receive-window-stall",
        AmplificationStall = "amplification-stall",
        Pacing = "pacing",
        NagleStall = "nagle-stall",
        HelloRetry = "hello-retry",
        QuicRetry = "quic-retry",
        VersionNegotiation = "version-negotiation",
        SlowLink = "slow-link",
        Queueing = "queueing",
        Reordering = "reordering",
        Duplication = "duplication",
        SynLoss = "syn-loss",
        SynAckLoss = "syn-ack-loss",
        FastRetransmit = "fast-retransmit",
        TailLoss = "tail-loss",
        RetransmissionTimeout = "retransmission-timeout",
        ProbeTimeout = "probe-timeout",
        LossShrankWindow = "loss-shrank-window",
        SpuriousRetransmission = "spurious-retransmission",
        FastOpenRefused = "fast-open-refused",
        ServerDelay = "server-delay",
        ClientDelay = "client-delay",
        Ambiguous = "ambiguous",
        Preamble = "preamble",
        HandshakeFailed = "handshake-failed",
        Malformed = "malformed",
        CaptureDuplicates = "capture-duplicates",
        CaptureGap = "capture-gap",
        CaptureTruncated = "capture-truncated",
        CaptureOffload = "capture-offload",
        CaptureStartsLate = "capture-starts-late",
        CaptureEndsEarly = "capture-ends-early",
        CaptureOneWay = "capture-one-way",
        ClockBackwards = "clock-backwards",
        Relay = "relay",
        PeerMissing = "peer-missing",
        KeysMissing = "keys-missing",
        KeysWrong = "keys-wrong",
        LimitReached = "limit-reached",
    }
}

impl Code {
    /// What usually fixes it, in a sentence.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::WindowStall => "Raise the sender's initcwnd, or shorten the chain.",
            Self::ReceiveWindowStall => "Give the receiver a larger buffer (SO_RCVBUF, initrwnd).",
            Self::AmplificationStall => {
                "Shorten or compress the chain, or give returning clients an address token."
            }
            Self::Pacing => "Raise initcwnd, which raises the pacing rate, or shorten the chain.",
            Self::NagleStall => "Set TCP_NODELAY, or write the whole flight at once.",
            Self::HelloRetry => "Have the client send a key share for the group the server picks.",
            Self::QuicRetry => "Send Retry only under load, or give returning clients a token.",
            Self::VersionNegotiation => "Have the client start with a version the server has.",
            Self::SlowLink => "Send fewer bytes: a shorter or compressed chain, or resumption.",
            Self::Queueing => "Look for a full queue or an unsteady link on the path.",
            Self::Reordering => "Look for load balancing by packet, or link-layer retries.",
            Self::Duplication => "Look for a loop or a bonding fault on the path.",
            Self::SynLoss => "Check the server's listen backlog, firewalls, and loss on the path.",
            Self::SynAckLoss => "Look for loss on the path from the server to the client.",
            Self::FastRetransmit
            | Self::TailLoss
            | Self::RetransmissionTimeout
            | Self::ProbeTimeout
            | Self::LossShrankWindow => {
                "Find where the path drops packets; a shorter flight is hit less often."
            }
            Self::SpuriousRetransmission => "Look for reordering, delay spikes or lost ACKs.",
            Self::FastOpenRefused => "Enable TCP Fast Open on the server, with a stable key.",
            Self::ServerDelay => "Profile the server; spans split this time further.",
            Self::ClientDelay => "Profile the client; spans split this time further.",
            Self::Ambiguous => "Capture both ends from before the connection, and pass --peer.",
            Self::Preamble => "Start with TLS directly, where the protocol allows it.",
            Self::HandshakeFailed => "See the log of the side that ended it.",
            Self::Malformed => "Check that both ends speak TLS on this port.",
            Self::CaptureDuplicates => "Capture on one interface, or mirror one port only.",
            Self::CaptureGap => "Capture with a larger buffer (tcpdump -B) or a narrower filter.",
            Self::CaptureTruncated => "Capture whole packets (tcpdump -s 0).",
            Self::CaptureOffload => "Capture with offloads off (ethtool -K IF tso off gro off).",
            Self::CaptureStartsLate => "Start the capture before the connection opens.",
            Self::CaptureEndsEarly => "Let the capture run until the handshake ends.",
            Self::CaptureOneWay => "Check the filter, the mirror and the return route.",
            Self::ClockBackwards => "Capture on one interface, with a clock that is not stepped.",
            Self::Relay => "Capture outside the virtual machine, or beyond the proxy.",
            Self::PeerMissing => "Check that --peer covers the same traffic and time.",
            Self::KeysMissing => "Set SSLKEYLOGFILE at either end, and pass it with --keylog.",
            Self::KeysWrong => "Use the key log that was written during this capture.",
            Self::LimitReached => "Narrow the capture with a filter, or split it by host.",
        }
    }
}
