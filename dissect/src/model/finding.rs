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
    /// In a finding about a chain: the certificate at fault, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate: Option<usize>,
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
            certificate: None,
            evidence: None,
        }
    }

    /// A finding about a whole chain.
    pub(crate) fn of_chain(code: Code, message: String) -> Self {
        Self::new(code, message, Vec::new())
    }

    /// `predicate` continues a sentence that starts with the certificate at `index`.
    pub(crate) fn of_certificate(index: usize, code: Code, predicate: &str) -> Self {
        Self {
            certificate: Some(index + 1),
            ..Self::of_chain(code, format!("Certificate {} {predicate}.", index + 1))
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
        // Only `chain` gives these.
        ChainUnreadable = "chain-unreadable",
        ChainUnexpected = "chain-unexpected",
        OverInitialWindow = "over-initial-window",
        OverAmplificationLimit = "over-amplification-limit",
        WrongOrder = "wrong-order",
        RootSent = "root-sent",
        DuplicateCertificate = "duplicate-certificate",
        UnrelatedCertificate = "unrelated-certificate",
        KeySizeMismatch = "key-size-mismatch",
        SignatureSizeMismatch = "signature-size-mismatch",
        UnknownAlgorithm = "unknown-algorithm",
        MalformedCertificate = "malformed-certificate",
        ChainTooLong = "chain-too-long",
    }
}

impl Code {
    /// Whether a handshake can have such a finding, and not only a chain.
    pub fn is_of_handshake(self) -> bool {
        self < Self::ChainUnreadable
    }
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
