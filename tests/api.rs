//! The public Rust API: what the README, `examples/` and the crate's documentation show, and every
//! type that their fields reach. This file stops compiling if one of them is removed or changed.

use std::borrow::Cow;
use std::net::SocketAddr;
use std::path::Path;

use tlsprof::*;

/// Requires each field to be public, and to have exactly this type.
macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty,)+ })+) => {
        $($(const _: fn($owner) -> $type = |owner| owner.$field;)+)+
    };
}

/// Requires each variant to exist, and its enum to be printable and comparable.
macro_rules! variants {
    ($($owner:ident: $($variant:ident),+;)+) => {
        $(const _: fn() = || is_key([$($owner::$variant),+]);)+
    };
}

fn is_key<K: Key + Ord + std::hash::Hash + std::fmt::Display, const N: usize>(_: [K; N]) {}

fields! {
    Certificate {
        der_bytes: u32,
        public_key_bytes: Option<u32>,
        post_quantum_key_bytes: Option<u32>,
        signature_bytes: Option<u32>,
        name_bytes: Option<u32>,
        sct_bytes: Option<u32>,
        subject: Option<String>,
        issuer: Option<String>,
        key_algorithm: Option<String>,
        signature_algorithm: Option<String>,
        der: Vec<u8>,
    }
    Compression {
        algorithm: String,
        compressed_bytes: u32,
        uncompressed_bytes: u32,
    }
    ChainEstimate {
        estimated_bytes: u32,
        min_bytes: u32,
        max_bytes: u32,
    }
    Finding {
        code: Code,
        message: String,
        frames: Vec<u64>,
        cause: Option<Cause>,
        cost_us: Option<f64>,
        remedy: Cow<'static, str>,
        evidence: Option<Evidence>,
    }
    Handshake {
        schema_version: u32,
        transport: Transport,
        client: SocketAddr,
        server: SocketAddr,
        start_time: Timestamp,
        client_hello_time: Option<Timestamp>,
        client_random: Option<ClientRandom>,
        first_frame: u64,
        last_frame: u64,
        outcome: Outcome,
        reached: Stage,
        failure: Option<Failure>,
        hung_us: Option<f64>,
        sni: Option<String>,
        offered: Option<Offered>,
        post_quantum: Option<PostQuantum>,
        alpn: Option<String>,
        version: Option<u16>,
        version_name: Option<Cow<'static, str>>,
        cipher_suite: Option<u16>,
        cipher_suite_name: Option<Cow<'static, str>>,
        group: Option<u16>,
        group_name: Option<Cow<'static, str>>,
        signature_scheme: Option<u16>,
        signature_scheme_name: Option<Cow<'static, str>>,
        quic_version: Option<u32>,
        hello_retry: bool,
        resumed: Option<bool>,
        early_data: bool,
        ech_offered: bool,
        messages: Vec<Message>,
        records: Vec<Record>,
        server_certificates: Option<Certificates>,
        client_certificates: Option<Certificates>,
        certificate_compression: Option<Compression>,
        ocsp_staple_bytes: Option<u32>,
        sct_bytes: Option<u32>,
        server_flight_bytes: Option<u32>,
        encrypted_flight_bytes: Option<u32>,
        chain_estimate: Option<ChainEstimate>,
        wire_bytes: u64,
        bytes: Bytes,
        vantage: Option<Vantage>,
        rtt_us: Option<f64>,
        path: PathFacts,
        wifi: Option<Wifi>,
        peer_clock_offset_us: Option<f64>,
        retransmissions: PerSide<u32>,
        extra_round_trips: Option<u32>,
        latency_us: Option<f64>,
        phases_us: Phases,
        preamble: Option<Preamble>,
        causes_us: Option<Causes>,
        hosts_us: Option<PerSide<Option<HostTime>>>,
        oqs_us: Option<OqsTime>,
        oqs_origin: Option<Origin>,
        server_sampling_us: Option<f64>,
        operations: Option<Vec<Operation>>,
        intended_latency_us: Option<f64>,
        findings: Vec<Finding>,
        savings: Option<Vec<Saving>>,
        flights: Vec<Flight>,
        dropped_frames: Vec<u64>,
        critical_path: Vec<Step>,
        predicted_latency_us: Option<f64>,
        predicted_causes_us: Option<Causes>,
        predicted_range_us: Option<[f64; 2]>,
        predicted_last_byte_us: Option<f64>,
    }
    Failure {
        reason: String,
        by: Option<Side>,
        alert: Option<u8>,
    }
    Offered {
        versions: Vec<u16>,
        groups: Vec<u16>,
        key_shares: Vec<u16>,
        signature_schemes: Vec<u16>,
    }
    Message {
        from: Side,
        kind: u8,
        bytes: u32,
    }
    Record {
        from: Side,
        kind: u8,
        bytes: u32,
    }
    Phases {
        tcp: Option<f64>,
        tls: Option<f64>,
        first_byte: Option<f64>,
        last_byte: Option<f64>,
    }
    Preamble {
        protocol: Cow<'static, str>,
        bytes: u32,
        duration_us: f64,
    }
    PathFacts {
        segment_bytes: Option<u32>,
        initial_window: Option<u32>,
        estimated_bits_per_second: Option<f64>,
        estimated_wire_packets: Option<u32>,
    }
    Wifi {
        mean_signal_dbm: Option<f64>,
        mean_rate_mbps: Option<f64>,
        retries: u32,
    }
    OqsTime {
        keypair: f64,
        encaps: f64,
        decaps: f64,
        sign: f64,
        verify: f64,
    }
    Operation {
        side: Side,
        kind: HostCause,
        name: String,
        count: u32,
        total_us: f64,
    }
    Provenance {
        captures: Vec<String>,
        peer_captures: Vec<String>,
        key_logs: Vec<String>,
        embedded_secrets: bool,
        span_files: Vec<String>,
        frames: u64,
        duration_us: Option<f64>,
        evicted_connections: u64,
        unanswered_syns: u64,
        refused_syns: u64,
        peer_clock: Option<PeerClock>,
        warnings: Vec<String>,
    }
    PeerClock {
        offset_us: f64,
        drift_ppm: Option<f64>,
    }
    Saving {
        remedy: Remedy,
        saving_us: f64,
    }
    PerSide<u32> {
        client: u32,
        server: u32,
    }
    Flight {
        from: Side,
        start_us: f64,
        end_us: f64,
        first_frame: u64,
        last_frame: u64,
        packets: u32,
        bytes: u32,
        retransmitted: bool,
        label: String,
    }
    Step {
        cause: Cause,
        start_us: f64,
        end_us: f64,
        frame: u64,
    }
    Origin {
        library: String,
        oqs_includes_classical: bool,
    }
}

variants! {
    Cause: Propagation, Transmission, Window, Loss, Nagle, NetworkQueue, Server, Client,
        Unattributed;
    HostCause: Oqs, Classical, Symmetric, Certificates, Tls, Syscalls, RunQueue, WorkerQueue,
        Logging, Application, Computing, Blocked, Other;
    Purpose: LinkHeaders, IpHeaders, TransportHeaders, Acks, Retransmitted, RecordOverhead, Padding,
        KeyShareClassical, KeySharePostQuantum, KeyShareUnused, CertificateKeys,
        CertificateSignatures, CertificateOther, CertificateVerify, Unreadable, Preamble, Other;
    Code: WindowStall, ReceiveWindowStall, AmplificationStall, Pacing, NagleStall, HelloRetry,
        QuicRetry, VersionNegotiation, SlowLink, Queueing, Reordering, Duplication, SynLoss,
        SynAckLoss, FastRetransmit, TailLoss, RetransmissionTimeout, ProbeTimeout, LossShrankWindow,
        SpuriousRetransmission, FastOpenRefused, ServerDelay, ClientDelay, Ambiguous, Preamble,
        HandshakeFailed, Malformed, CaptureDuplicates, CaptureGap, CaptureTruncated, CaptureOffload,
        CaptureStartsLate, CaptureEndsEarly, CaptureOneWay, ClockBackwards, Relay, PeerMissing,
        KeysMissing, KeysWrong, LimitReached, SplitHello, LargePacketsDropped, ForgedReset,
        ListenQueue, SideLookup, RequestHeld, NoSharedGroup, EchAccepted, HeldBack;
    Transport: Tcp, Quic;
    Outcome: Complete, Failed, Incomplete;
    PostQuantum: Negotiated, ServerDeclined, NotOffered;
    Stage: ClientHello, HelloRetry, ServerHello, ServerFlight, Finished;
    Vantage: Client, Server, Between, Local;
    Side: Client, Server;
}

/// The types of the fields of `Evidence`.
const _: fn(Culprit, Doubt, Forgery, Ignored, KeyProblem) = |_, _, _, _, _| {};
const _: fn(Limit, LookupKind, RelaySign, Repair) = |_, _, _, _| {};

const _: fn(Causes) -> f64 = |causes| causes[Cause::Server] + causes.total();
const _: fn(HostTime) -> Vec<(HostCause, f64)> = |time| time.iter().collect();
const _: fn(Bytes) -> u64 = |bytes| bytes[Purpose::Padding];
const _: fn(PerSide<u32>) -> u32 = |each| each[Side::Client.other()];
const _: fn(Certificates) -> Option<Certificate> = |chain| chain.first().cloned();
const _: fn(Timestamp) -> i64 = Timestamp::nanos;
const _: fn(Error) -> Box<dyn std::error::Error + Send + Sync> = Box::from;

const _: fn(&Path) -> Capture = |path| Capture::new(path).key_log(path).peer(path).spans(path);
const _: fn(&Capture) -> Result<Vec<Handshake>, Error> = Capture::handshakes;
const _: fn(&Capture) -> Result<Provenance, Error> = |capture| capture.for_each(|_: Handshake| {});

#[cfg(all(feature = "lab", target_os = "linux"))]
const _: fn() -> Result<Capture, Error> = || Lab::enter()?.run(&[("rtt", "60ms")], "folder");
