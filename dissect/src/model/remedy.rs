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
    ShareVersion,
    ShareSignature,
    ShareCipher,
    ShareAlpn,
    NarrowRefusal,
    SendServerName,
    ServeName,
    UnblockName,
    WakeServer,
    StartWithTls,
    UseStarttls,
    ShrinkMessage,
    SendIntermediate,
    CoverName,
    RenewCertificate,
    SendClientCertificate,
    ShareTicketKeys,
    EnableEarlyData,
    FixAddressOrRace,
    OpenUdpOrRace,
    SeeOtherLeg,
    ShortenCaList,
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
    /// To four datagrams.
    PadHello,
    DropIntermediate,
    Resume,
    ShortenChain,
    ReceiveBuffer,
    AddressToken,
    RetryUnderLoad,
    CookieUnderLoad,
    WaitForIce,
    ReassembleHello,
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
    EnableTls13,
    EnablePostQuantum,
    EnableProbedGroup,
    RankPostQuantumFirst,
    ReadAllInitials,
    OpenUdp,
    FindNameFilter,
    AcceptName,
    ChooseStarttls,
    EnableStarttls,
    AwaitGreeting,
    ProbeFromElsewhere,
    CheckDns,
    CorrectTarget,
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
            NoSharedVersion => Self::ShareVersion,
            NoSharedSignature => Self::ShareSignature,
            NoSharedCipher => Self::ShareCipher,
            NoSharedAlpn => Self::ShareAlpn,
            NoServerName => Self::SendServerName,
            NameBlocked => Self::UnblockName,
            ServerSilent => Self::WakeServer,
            NoHello => Self::StartWithTls,
            StarttlsExpected => Self::UseStarttls,
            MessageTooLarge => Self::ShrinkMessage,
            LongCaList => Self::ShortenCaList,
            LeafOnly => Self::SendIntermediate,
            NameMismatch => Self::CoverName,
            CertificateExpired => Self::RenewCertificate,
            NoClientCertificate => Self::SendClientCertificate,
            ResumptionRefused => Self::ShareTicketKeys,
            EarlyDataRefused => Self::EnableEarlyData,
            SlowFallback => Self::FixAddressOrRace,
            HelloRetry => Self::NoHelloRetry,
            QuicRetry => Self::RetryUnderLoad,
            CookieExchange => Self::CookieUnderLoad,
            HelloBeforePath => Self::WaitForIce,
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
    pub const PREDICTED: [Self; 9] = [
        Self::Initcwnd20,
        Self::Initcwnd40,
        Self::NoNagle,
        Self::EndLoss,
        Self::NoHelloRetry,
        Self::Compress,
        Self::PadHello,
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
        const MORE_CREDIT: &str = "Shorten or compress the chain, have clients pad the ClientHello, or give returning clients an address token.";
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
            Self::ShareVersion => ("Give the server and the client a TLS version in common", "Update the client, or enable a TLS version that it offers on the server."),
            Self::ShareSignature => ("Give the server a certificate that the client can verify", "Give the server a second certificate, with a key whose signatures this client can verify, or update the client."),
            Self::ShareCipher => ("Give the server a cipher suite that the client has", "Enable a cipher suite on the client that suits the server's key, or enable one of the client's suites on the server."),
            Self::ShareAlpn => ("Give the server an ALPN protocol that the client offers", "Have the client offer one of the server's ALPN protocols, or enable one of the client's on the server."),
            Self::NarrowRefusal => ("Find which difference the server refuses", "Read the server's log, or change one of these in the client at a time and capture again."),
            Self::SendServerName => ("Send a server name", "Have the client connect by name and send it (SNI), or give the server a default certificate."),
            Self::ServeName => ("Configure the name on the server", "Check the name that the client asks for, and that the server has a certificate and a route for it."),
            Self::UnblockName => ("Find what blocks the name", "Look for a firewall or proxy that filters by server name, and for a balancer that has no working backend for this name."),
            Self::WakeServer => ("Find why the server does not answer", "Check that the server accepts connections and has a free worker, that a balancer's backend is up, and that this port speaks TLS."),
            Self::StartWithTls => ("Have the client start with TLS", "Set the client to implicit TLS (often called SSL), or use the port that takes STARTTLS."),
            Self::UseStarttls => ("Use STARTTLS on this port", "Set the client to STARTTLS, or use the port that starts with TLS, such as 465 or 993."),
            Self::ShrinkMessage => ("Send a smaller message, or raise the limit", "Shorten the chain or the list of acceptable CAs, or raise the receiver's limit: in Java, jdk.tls.maxHandshakeMessageSize."),
            Self::ShortenCaList => ("Shorten the list of acceptable CAs", "Have the server name only the CAs that issue its clients' certificates, and not a whole trust store."),
            Self::SendIntermediate => ("Send the intermediate", "Add the issuer's certificate to the server's chain, as in fullchain.pem. If the issuer is a root, the client must hold it."),
            Self::CoverName => ("Serve a certificate for this name", "Give the server a certificate for this name, and check that it selects that one and not its default. Or correct the name in the client."),
            Self::RenewCertificate => ("Renew the certificate", "Renew the certificate and reload its sender. If the certificate should be valid, check the clocks."),
            Self::SendClientCertificate => ("Give the client a certificate", "Give the client a certificate from a CA that the server names, or make the certificate optional on the server."),
            Self::ShareTicketKeys => ("Share the ticket keys", "Give all servers behind this address the same ticket keys, and keep the keys for the tickets' lifetime."),
            Self::EnableEarlyData => ("Accept 0-RTT data", "Enable early data on every server behind this address, and check their clocks and their replay protection."),
            Self::FixAddressOrRace => ("Fix the dead address, or race the addresses", "Fix the path to that address or take it out of DNS, or have the client race the addresses (Happy Eyeballs, RFC 8305)."),
            Self::OpenUdpOrRace => ("Let UDP through, or race QUIC against TCP", "Let UDP through to that port or stop advertising HTTP/3, or have the client race QUIC against TCP."),
            Self::SeeOtherLeg => ("See the relay's other leg", "See the findings of the relay's other leg, which has its own row."),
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
            Self::AddressToken => ("Give clients an address token", MORE_CREDIT),
            Self::PadHello => ("Have QUIC clients pad the ClientHello to 4 datagrams", MORE_CREDIT),
            Self::CookieUnderLoad => ("Ask for a cookie only under load", "Ask for a cookie only under load, and not where ICE has already checked the client's address."),
            Self::WaitForIce => ("Start DTLS when ICE has a path", "Have the server keep a ClientHello that comes early, and check the path at once. Or have the client retransmit its ClientHello as soon as the server's check arrives."),
            Self::ReassembleHello => ("Update the server's DTLS library", "Update the server's DTLS library to one that reassembles a fragmented ClientHello. Until then, turn the post-quantum key share off in the client."),
            Self::RetryUnderLoad => ("Send Retry only under load", "Send Retry only under load, or give returning clients a token."),
            Self::KnownVersion => ("Start with the server's QUIC version", "Have the client start with a QUIC version that the server supports."),
            Self::FindQueue => ("Find the queue on the path", "Look for a full queue or an unsteady link on the path."),
            Self::FindReordering => ("End the reordering", "Look for per-packet load balancing, or link-layer retransmissions."),
            Self::FindDuplication => ("End the duplication", "Look for a loop or a bonding fault on the path."),
            Self::FindDelay => ("Find what delays ACKs", "Look for reordering, delay spikes or lost ACKs."),
            Self::EnableFastOpen => ("Enable TCP Fast Open", "Enable TCP Fast Open on the server, with a stable key."),
            Self::ReadInnerName => ("See the certificate", "Nothing needs fixing. The certificate names the real server."),
            Self::SkipPreamble => ("Start with TLS directly", "Start with TLS directly, where the protocol allows it."),
            Self::Host(Side::Server, _) => ("Profile the server", "Run the server under `tlsprof profile`, which splits this time further. If it is a proxy or a balancer, capture there."),
            Self::Host(Side::Client, _) => ("Profile the client", "Run the client under `tlsprof profile`, which splits this time further."),
            Self::ServeMoreAtOnce => ("Shorten the server's queue, with more cores, more workers or a higher connection limit", "Handshakes queue at the server. If its CPU is full, add cores or resume sessions; if not, add workers or raise its connection limit."),
            Self::FindServerLimit => ("Check the server's limit on connections, and its other work", "Handshakes queue at a server that can answer quickly. Raise its limit on connections or workers; if it is busy, see what else it does."),
            Self::ReadLog => ("Read the log", "Read the log of the side that ended the handshake."),
            Self::CheckProtocol => ("Check the protocol", "Check that both ends speak TLS on this port."),
            Self::PreferPostQuantum => ("Have the server prefer a post-quantum group", "Enable the post-quantum group on the server and put it first; OpenSSL has ML-KEM from 3.5."),
            Self::EnableTls13 => ("Enable TLS 1.3", "Enable TLS 1.3 on the server. No earlier version has post-quantum key exchange."),
            Self::EnablePostQuantum => ("Enable a post-quantum group", "Add X25519MLKEM768 to the server's groups, in first place. That may need a newer TLS library, such as OpenSSL 3.5 or Go 1.24."),
            Self::EnableProbedGroup => ("Enable the group that clients offer", "Add the probed group to the server's other post-quantum groups, in first place. Browsers offer X25519MLKEM768."),
            Self::RankPostQuantumFirst => ("Put the post-quantum group first", "Move the post-quantum group ahead of the classical groups in the server's order of preference."),
            Self::ReadAllInitials => ("Update the server or middlebox that reads QUIC's first datagram", "Update the server, load balancer or firewall to read a ClientHello that spans datagrams."),
            Self::OpenUdp => ("Enable HTTP/3, and open its UDP port", "Check that the server has HTTP/3 enabled, and that the firewall lets UDP through to this port."),
            Self::FindNameFilter => ("Find what filters the server name", "Allow this server name in the firewall or proxy that filters by SNI, or check the backend to which a proxy routes the name."),
            Self::AcceptName => ("Have the server accept the name", "Configure this name and its certificate on the server, and compare its TLS settings with those of the default name. To send another name, pass --server-name."),
            Self::ChooseStarttls => ("Check the port, or choose STARTTLS", "Check that the port serves TLS. If its protocol begins in plain text, name the protocol with --starttls."),
            Self::EnableStarttls => ("Enable STARTTLS", "Enable TLS in the server's configuration. If it is enabled, check that --starttls names the server's protocol, and see the server's log."),
            Self::AwaitGreeting => ("Check the protocol before TLS", "Check that --starttls names the server's protocol; for TLS from the first byte, pass --starttls none. If the server delays its greeting, raise --timeout."),
            Self::ProbeFromElsewhere => ("Probe from a host that has a route", "Probe from a host that has a route to this address. To leave out one IP version, pass --ipv4 or --ipv6."),
            Self::CheckDns => ("Check the name in DNS", "Check the spelling of the name, and its DNS records."),
            Self::CorrectTarget => ("Correct the target", "Write the target as HOST, HOST:PORT, [IPV6]:PORT or a URL, one on each line."),
            Self::AcceptHybridHello => ("Update the server or middlebox that rejects the hybrid ClientHello", "Probe from the server's own host. If that fails too, update the server. If it succeeds, update the firewall or proxy."),
            Self::CheckServerName => ("Check the server's name", "Check --server-name, and see the server's log: the server may want ALPN, or a PROXY header (--proxy-protocol)."),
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
