//! The kinds of finding.

use super::{Cause, named_enum};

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
        UdpBlocked = "udp-blocked",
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
}
