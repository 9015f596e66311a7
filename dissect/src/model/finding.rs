//! What went wrong or cost time, with its evidence and its remedy.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Cause, Evidence, Remedy, named_enum};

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
    /// What the message says, as data. Results of the first release have none.
    #[serde(default)]
    pub evidence: Option<Evidence>,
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
            evidence: None,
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
        SplitHello = "split-hello",
        LargePacketsDropped = "large-packets-dropped",
        ForgedReset = "forged-reset",
        ListenQueue = "listen-queue",
        SideLookup = "side-lookup",
        RequestHeld = "request-held",
        NoSharedGroup = "no-shared-group",
        EchAccepted = "ech-accepted",
        HeldBack = "held-back",
    }
}

impl Code {
    /// The cause to which such a finding's cost is charged, if it has one.
    pub fn cause(self) -> Option<Cause> {
        use Code::*;
        Some(match self {
            WindowStall | ReceiveWindowStall | AmplificationStall | Pacing => Cause::Window,
            NagleStall => Cause::Nagle,
            HelloRetry | QuicRetry | VersionNegotiation => Cause::Propagation,
            SlowLink => Cause::Transmission,
            Queueing | Reordering => Cause::NetworkQueue,
            SynLoss
            | SynAckLoss
            | FastRetransmit
            | TailLoss
            | RetransmissionTimeout
            | ProbeTimeout
            | LossShrankWindow
            | LargePacketsDropped => Cause::Loss,
            ServerDelay | ListenQueue | HeldBack => Cause::Server,
            ClientDelay => Cause::Client,
            _ => return None,
        })
    }
    /// What usually fixes it, in a sentence.
    pub fn remedy(self) -> &'static str {
        Remedy::of(self).advice()
    }
}
