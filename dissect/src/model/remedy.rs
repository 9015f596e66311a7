//! The one list of remedies. Findings, summaries, `whatif` and `chain` all name theirs from it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Code, HostCause, HostTime, Side};

/// Something to do about a finding. Of two that save the same, the earlier is the better.
///
/// Only its JSON names are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Remedy {
    ClampMss,
    ClampMssOrUpdate,
    UpdateMiddlebox,
    ReadWholeHello,
    RaiseBacklog,
    RaiseConnectionLimit,
    RaiseCpuLimit,
    ShareGroup,
    NoNagle,
    NoHelloRetry,
    EndLoss,
    DropNeedlessCertificates,
    #[serde(rename = "initcwnd-20")]
    Initcwnd20,
    #[serde(rename = "initcwnd-40")]
    Initcwnd40,
    /// To whatever the flight needs.
    RaiseInitcwnd,
    Compress,
    DropIntermediate,
    Resume,
    ShortenChain,
    ReceiveBuffer,
    AddressToken,
    RetryUnderLoad,
    KnownVersion,
    FindQueue,
    FindReordering,
    FindDuplication,
    FindDelay,
    EnableFastOpen,
    SkipPreamble,
    ReadInnerName,
    /// With spans, for what that host was doing.
    Host(Side, Option<HostCause>),
    ReadLog,
    SpareLookup,
    FindStop,
    OpenPath,
    AllowUdp,
    CaptureAtServer,
    CheckProtocol,
    PreferPostQuantum,
    AcceptHybridHello,
    CheckServerName,
    WaitLonger,
    CaptureBothEnds,
    CaptureOnce,
    CaptureBuffer,
    CaptureWhole,
    CaptureWithoutOffload,
    CaptureEarlier,
    CaptureLonger,
    CaptureBothWays,
    SteadyClock,
    CaptureBeyondRelay,
    CheckPeer,
    LogKeys,
    MatchKeys,
    NarrowCapture,
    ShrinkDatagrams,
    ShrinkDatagramsOrUpdate,
    ServeMoreAtOnce,
    FindServerLimit,
    CaptureWithKeys,
    DeployExpectedChain,
    ReorderChain,
    CheckIssuingSoftware,
    CheckAlgorithmSizes,
    NameServerChain,
    CheckChainFile,
}

/// What a remedy would save one handshake.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Saving {
    pub remedy: Remedy,
    pub saving_us: f64,
}

impl Remedy {
    /// What usually fixes a finding.
    pub fn of(code: Code) -> Self {
        use Code::*;
        match code {
            WindowStall | Pacing | OverInitialWindow => Self::RaiseInitcwnd,
            ReceiveWindowStall => Self::ReceiveBuffer,
            AmplificationStall | OverAmplificationLimit => Self::AddressToken,
            NagleStall | RequestHeld => Self::NoNagle,
            SplitHello => Self::ReadWholeHello,
            LargePacketsDropped => Self::ClampMss,
            UdpBlocked => Self::AllowUdp,
            ForgedReset => Self::UpdateMiddlebox,
            HeldBack => Self::RaiseConnectionLimit,
            ListenQueue => Self::RaiseBacklog,
            SideLookup => Self::SpareLookup,
            NoSharedGroup => Self::ShareGroup,
            HelloRetry => Self::NoHelloRetry,
            QuicRetry => Self::RetryUnderLoad,
            VersionNegotiation => Self::KnownVersion,
            SlowLink => Self::ShortenChain,
            Queueing => Self::FindQueue,
            Reordering => Self::FindReordering,
            Duplication => Self::FindDuplication,
            SynLoss
            | SynAckLoss
            | FastRetransmit
            | TailLoss
            | RetransmissionTimeout
            | ProbeTimeout
            | LossShrankWindow => Self::EndLoss,
            SpuriousRetransmission => Self::FindDelay,
            FastOpenRefused => Self::EnableFastOpen,
            ServerDelay => Self::Host(Side::Server, None),
            ClientDelay => Self::Host(Side::Client, None),
            Ambiguous => Self::CaptureBothEnds,
            Preamble => Self::SkipPreamble,
            EchAccepted => Self::ReadInnerName,
            HandshakeFailed => Self::ReadLog,
            Malformed => Self::CheckProtocol,
            CaptureDuplicates => Self::CaptureOnce,
            CaptureGap => Self::CaptureBuffer,
            CaptureTruncated => Self::CaptureWhole,
            CaptureOffload => Self::CaptureWithoutOffload,
            CaptureStartsLate => Self::CaptureEarlier,
            CaptureEndsEarly => Self::CaptureLonger,
            CaptureOneWay => Self::CaptureBothWays,
            ClockBackwards => Self::SteadyClock,
            Relay => Self::CaptureBeyondRelay,
            PeerMissing => Self::CheckPeer,
            KeysMissing => Self::LogKeys,
            KeysWrong => Self::MatchKeys,
            LimitReached => Self::NarrowCapture,
            ChainUnreadable => Self::CaptureWithKeys,
            ChainUnexpected => Self::DeployExpectedChain,
            WrongOrder => Self::ReorderChain,
            RootSent | DuplicateCertificate | UnrelatedCertificate => {
                Self::DropNeedlessCertificates
            }
            KeySizeMismatch | SignatureSizeMismatch => Self::CheckIssuingSoftware,
            UnknownAlgorithm => Self::CheckAlgorithmSizes,
            MalformedCertificate => Self::CheckChainFile,
            ChainTooLong => Self::NameServerChain,
        }
    }

    /// Those whose saving the sender model gives. For the others, only the time that they address
    /// is known, which is the most that they can save.
    pub const PREDICTED: [Self; 8] = [
        Self::Initcwnd20,
        Self::Initcwnd40,
        Self::NoNagle,
        Self::EndLoss,
        Self::NoHelloRetry,
        Self::Compress,
        Self::DropIntermediate,
        Self::Resume,
    ];

    /// The remedy for the largest part of a host's time, of which a CPU limit took `throttled_us`.
    pub fn of_host(side: Side, time: &HostTime, throttled_us: f64) -> Self {
        let largest = time.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        match largest {
            Some((HostCause::RunQueue, us)) if side == Side::Server && throttled_us > us / 2.0 => {
                Self::RaiseCpuLimit
            }
            _ => Self::Host(side, largest.map(|(cause, _)| cause)),
        }
    }

    pub fn is_predicted(self) -> bool {
        Self::PREDICTED.contains(&self)
    }

    /// An instruction for a ranking, without a full stop.
    pub fn label(self) -> Cow<'static, str> {
        match self {
            Self::Host(side, Some(cause)) => host_label(side, cause).into(),
            _ => self.fixed_label().into(),
        }
    }

    pub(crate) fn fixed_label(self) -> &'static str {
        self.words().0
    }

    /// A sentence for a finding.
    pub fn advice(self) -> &'static str {
        self.words().1
    }

    #[rustfmt::skip]
    fn words(self) -> (&'static str, &'static str) {
        const RAISE: &str = "Raise the sender's initcwnd, or shorten the chain.";
        const FEWER_BYTES: &str = "Send fewer bytes: a shorter or compressed chain, or resumption.";
        match self {
            Self::ClampMss => ("Clamp the MSS, or let ICMP through", "Clamp the MSS to the path MTU, and let ICMP \"packet too big\" messages reach the sender."),
            Self::ClampMssOrUpdate => ("Clamp the MSS, or update the firewall", "Clamp the MSS, and let ICMP \"packet too big\" messages through. If the handshake still hangs, update the firewall."),
            Self::ShrinkDatagrams => ("Send smaller datagrams, or raise the MTU", "Have the sender start with datagrams of 1,200 bytes. If it does so already, raise the path MTU to 1,280."),
            Self::ShrinkDatagramsOrUpdate => ("Send smaller datagrams, or update the firewall", "Have the sender start with datagrams of 1,200 bytes, and check that the path MTU is 1,280 or more. If the handshake still hangs, update the firewall or its rules."),
            Self::UpdateMiddlebox => ("Update the firewall", "Update the firewall or proxy on the path, or exempt this traffic from its TLS inspection."),
            Self::ReadWholeHello => ("Update the server or middlebox that reads the ClientHello", "Update the server, proxy or firewall to read a ClientHello that spans segments."),
            Self::RaiseBacklog => ("Raise the listen backlog", "Raise the listen backlog and net.core.somaxconn, and accept connections sooner."),
            Self::RaiseConnectionLimit => ("Raise the server's connection limit", "Let the server hold more connections at once: maxconn, worker_connections, or more workers."),
            Self::RaiseCpuLimit => ("Raise the CPU limit of the server's cgroup", "Raise the CPU limit of the server's container or service: cpu.max, CPUQuota or limits.cpu."),
            Self::ShareGroup => ("Give the server a group that the client has", "Enable a group that this client offers on the server, or update the client."),
            Self::SpareLookup => ("Remove or cache the lookup", "Turn the lookup off, or cache its result. For a revocation check, staple the OCSP response."),
            Self::FindStop => ("Find where the packets stop", "Capture both ends and pass --peer, to see where the packets stop."),
            Self::AllowUdp => ("Let UDP through", "Allow UDP to and from this port in the firewalls on the path, and check that the server listens for QUIC."),
            Self::OpenPath => ("Open the path", "Check the route, the firewall's rules, and that something listens on this port."),
            Self::CaptureAtServer => ("Capture at the server", "Capture at the server too. That shows whether the path or a full listen queue is at fault."),
            Self::NoNagle => ("Set TCP_NODELAY", "Set TCP_NODELAY, or write the whole flight at once."),
            Self::NoHelloRetry => ("Avoid the HelloRetryRequest", "Have the client send a key share for the group the server picks."),
            Self::EndLoss => ("End the packet loss", "Find where the path drops packets. A shorter flight also loses a packet less often."),
            Self::DropNeedlessCertificates => ("Remove the needless certificates", "Remove this certificate from the chain."),
            Self::Initcwnd20 => ("Raise initcwnd to 20", RAISE),
            Self::Initcwnd40 => ("Raise initcwnd to 40", RAISE),
            Self::RaiseInitcwnd => ("Raise initcwnd", RAISE),
            Self::Compress => ("Compress the chain", FEWER_BYTES),
            Self::DropIntermediate => ("Drop an intermediate (clients that lack it will fail)", "Leave an intermediate out only if every client holds it: those that lack it will fail."),
            Self::Resume => ("Resume sessions", FEWER_BYTES),
            Self::ShortenChain => ("Shorten the chain", FEWER_BYTES),
            Self::ReceiveBuffer => ("Enlarge the receive buffer", "Give the receiver a larger buffer (SO_RCVBUF, initrwnd)."),
            Self::AddressToken => ("Give clients an address token", "Shorten or compress the chain, or give returning clients an address token."),
            Self::RetryUnderLoad => ("Send Retry only under load", "Send Retry only under load, or give returning clients a token."),
            Self::KnownVersion => ("Start with the server's QUIC version", "Have the client start with a QUIC version that the server supports."),
            Self::FindQueue => ("Find the queue on the path", "Look for a full queue or an unsteady link on the path."),
            Self::FindReordering => ("End the reordering", "Look for per-packet load balancing, or link-layer retransmissions."),
            Self::FindDuplication => ("End the duplication", "Look for a loop or a bonding fault on the path."),
            Self::FindDelay => ("Find what delays ACKs", "Look for reordering, delay spikes or lost ACKs."),
            Self::EnableFastOpen => ("Enable TCP Fast Open", "Enable TCP Fast Open on the server, with a stable key."),
            Self::ReadInnerName => ("See the certificate", "Nothing needs fixing. The certificate names the real server."),
            Self::SkipPreamble => ("Start with TLS directly", "Start with TLS directly, where the protocol allows it."),
            Self::Host(Side::Server, _) => ("Profile the server", "Run the server under `tlsprof profile`, which splits this time further."),
            Self::Host(Side::Client, _) => ("Profile the client", "Run the client under `tlsprof profile`, which splits this time further."),
            Self::ServeMoreAtOnce => ("Shorten the server's queue, with more cores, more workers or a higher connection limit", "Handshakes queue at the server. If its CPU is full, add cores or resume sessions; if not, add workers or raise its connection limit."),
            Self::FindServerLimit => ("Check the server's limit on connections, and its other work", "Handshakes queue at a server that can answer quickly. Raise its limit on connections or workers; if it is busy, see what else it does."),
            Self::ReadLog => ("Read the log", "Read the log of the side that ended the handshake."),
            Self::CheckProtocol => ("Check the protocol", "Check that both ends speak TLS on this port."),
            Self::PreferPostQuantum => ("Have the server prefer a post-quantum group", "Enable the post-quantum group on the server and put it first; OpenSSL has ML-KEM from 3.5."),
            Self::AcceptHybridHello => ("Update the server or middlebox that rejects the hybrid ClientHello", "Probe from the server's own host. If that fails too, update the server. If it succeeds, update the firewall or proxy."),
            Self::CheckServerName => ("Check the server's name", "Check --server-name, and see the server's log: it may want a client certificate or ALPN."),
            Self::WaitLonger => ("Wait for longer", "Raise --timeout. If the handshake still hangs, capture at the server."),
            Self::CaptureBothEnds => ("Capture both ends", "Capture both ends from before the connection, and pass --peer."),
            Self::CaptureOnce => ("Capture on one interface", "Capture on one interface, or mirror one port only."),
            Self::CaptureBuffer => ("Capture with a larger buffer", "Capture with a larger buffer (tcpdump -B) or a narrower filter."),
            Self::CaptureWhole => ("Capture whole packets", "Capture whole packets (tcpdump -s 0)."),
            Self::CaptureWithoutOffload => ("Capture with offloads off", "Capture with offloads off (ethtool -K IF tso off gro off)."),
            Self::CaptureEarlier => ("Capture earlier", "Start the capture before the connection opens."),
            Self::CaptureLonger => ("Capture for longer", "Let the capture run until the handshake ends."),
            Self::CaptureBothWays => ("Capture both directions", "Check the filter, the mirror and the return route."),
            Self::SteadyClock => ("Capture with a steady clock", "Capture on one interface, with a clock that is not stepped."),
            Self::CaptureBeyondRelay => ("Capture beyond the NAT or proxy", "Capture outside the virtual machine, or beyond the proxy."),
            Self::CheckPeer => ("Check the peer capture", "Check that --peer covers the same traffic and time."),
            Self::LogKeys => ("Log the keys", "Set SSLKEYLOGFILE at either end, and pass it with --keylog."),
            Self::MatchKeys => ("Use the right key log", "Use the key log that was written during this capture."),
            Self::NarrowCapture => ("Narrow the capture", "Narrow the capture with a filter, or split it by host."),
            Self::CaptureWithKeys => ("Capture with keys", "Capture whole handshakes in both directions, and pass --keylog."),
            Self::DeployExpectedChain => ("Deploy the expected chain", "Deploy the expected file, and reload every server."),
            Self::ReorderChain => ("Put the chain in order", "Put the leaf first, and each issuer after the certificate that it issued."),
            Self::CheckIssuingSoftware => ("Check the issuing software", "Check that the issuing software follows the version of the algorithm that it names."),
            Self::CheckAlgorithmSizes => ("Check the algorithm's sizes", "Check the sizes of the key and the signature against the algorithm's specification."),
            Self::NameServerChain => ("Name a shorter chain", "Name a server's chain and not a bundle of roots, or choose smaller algorithms."),
            Self::CheckChainFile => ("Check the chain's file", "Check the file from which the sender loads its chain."),
        }
    }
}

fn host_label(side: Side, cause: HostCause) -> String {
    match cause {
        HostCause::Oqs => {
            format!("Reduce the {side}'s post-quantum work, with resumption or cheaper algorithms")
        }
        HostCause::Classical => format!(
            "Reduce the {side}'s classical public-key work, with resumption or a faster curve"
        ),
        HostCause::Symmetric => {
            format!("Use a cipher suite that the {side}'s processor accelerates")
        }
        HostCause::Certificates => format!("Send the {side} a shorter chain to check"),
        HostCause::RunQueue => {
            format!("Give the {side} more CPU cores, or fewer handshakes at once")
        }
        HostCause::WorkerQueue => {
            format!("Give the {side} more workers, and the cores to run them")
        }
        HostCause::Logging => format!("Buffer the {side}'s log, or write it from another thread"),
        HostCause::Application => {
            format!("Shorten what the {side}'s application does during the handshake")
        }
        HostCause::Computing => format!(
            "Reduce the {side}'s computing in a handshake, with resumption or a cheaper key"
        ),
        HostCause::Blocked => format!(
            "Remove or cache the call that blocks the {side} during a handshake, such as a lookup or a lock"
        ),
        HostCause::Tls | HostCause::Syscalls | HostCause::Other => {
            format!("Find the rest of the {side}'s time with a stack profiler, such as perf")
        }
    }
}

impl Code {
    /// What usually fixes it, in a sentence.
    pub fn remedy(self) -> &'static str {
        Remedy::of(self).advice()
    }
}
