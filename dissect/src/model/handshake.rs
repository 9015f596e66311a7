//! One handshake: the row of every export. `docs/schema/handshake.schema.json` lists each field.

use std::borrow::Cow;
use std::net::{Ipv4Addr, SocketAddr};

use serde::{Deserialize, Serialize};

use super::{
    Bytes, Cause, Causes, Certificates, ChainEstimate, Code, Compression, Finding, Flight,
    HostCause, HostTime, Operation, OqsTime, PerSide, Remedy, Saving, Side, Stage, Step, Transport,
    named_enum,
};
use crate::base::secrets::ClientRandom;
use crate::base::time::Timestamp;

/// The version of the results format.
pub const SCHEMA_VERSION: u32 = 1;

/// Everything known about one connection's handshake. What was not measured is `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Handshake {
    pub schema_version: u32,
    pub transport: Transport,
    pub client: SocketAddr,
    pub server: SocketAddr,
    /// The first SYN or, without one, the first packet.
    pub start_time: Timestamp,
    /// None only where the capture holds the server's direction alone.
    pub client_hello_time: Option<Timestamp>,
    pub client_random: Option<ClientRandom>,
    pub first_frame: u64,
    /// The frame that ended the handshake, or the last one seen of it.
    pub last_frame: u64,

    pub outcome: Outcome,
    /// How far it got.
    pub reached: Stage,
    /// Why it is not complete.
    pub failure: Option<Failure>,
    /// For one that failed or hung: from its last progress until its end, or its last packet.
    #[serde(default)]
    pub hung_us: Option<f64>,

    pub sni: Option<String>,
    /// None where the first ClientHello is unreadable.
    #[serde(default)]
    pub offered: Option<Offered>,
    /// Of the key exchange. None where the handshake does not tell.
    #[serde(default)]
    pub post_quantum: Option<PostQuantum>,
    pub alpn: Option<String>,
    pub version: Option<u16>,
    pub version_name: Option<Cow<'static, str>>,
    pub cipher_suite: Option<u16>,
    pub cipher_suite_name: Option<Cow<'static, str>>,
    pub group: Option<u16>,
    pub group_name: Option<Cow<'static, str>>,
    /// The scheme with which the server signed the handshake.
    pub signature_scheme: Option<u16>,
    pub signature_scheme_name: Option<Cow<'static, str>>,
    pub quic_version: Option<u32>,
    pub hello_retry: bool,
    pub resumed: Option<bool>,
    /// Whether the client offered 0-RTT data.
    pub early_data: bool,
    /// Whether the ClientHello has the ECH extension, real or GREASE.
    pub ech_offered: bool,

    pub messages: Vec<Message>,
    pub records: Vec<Record>,
    pub server_certificates: Option<Certificates>,
    pub client_certificates: Option<Certificates>,
    /// Of the server's chain.
    pub certificate_compression: Option<Compression>,
    pub ocsp_staple_bytes: Option<u32>,
    /// Timestamps delivered in the handshake, not those inside a certificate.
    pub sct_bytes: Option<u32>,
    /// Transport payload from the ServerHello to the end of the server's first flight.
    pub server_flight_bytes: Option<u32>,
    /// The encrypted part of that flight.
    pub encrypted_flight_bytes: Option<u32>,
    /// Present only where the server's chain is encrypted and unreadable.
    pub chain_estimate: Option<ChainEstimate>,

    pub wire_bytes: u64,
    pub bytes: Bytes,

    pub vantage: Option<Vantage>,
    pub rtt_us: Option<f64>,
    pub path: PathFacts,
    pub wifi: Option<Wifi>,
    /// The peer capture's clock minus the first capture's, at this handshake.
    pub peer_clock_offset_us: Option<f64>,
    pub retransmissions: PerSide<u32>,
    /// None where the capture cannot tell how many there were.
    pub extra_round_trips: Option<u32>,

    /// Present for a complete handshake, as `causes_us` is.
    pub latency_us: Option<f64>,
    /// Before `start_time`, the client waited so long on another address or transport of the server.
    #[serde(default)]
    pub waited_before_us: Option<f64>,
    pub phases_us: Phases,
    pub preamble: Option<Preamble>,
    pub causes_us: Option<Causes>,
    /// A side is `None` when only the other has spans.
    pub hosts_us: Option<PerSide<Option<HostTime>>>,
    pub oqs_us: Option<OqsTime>,
    /// Present where a library other than liboqs made those calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oqs_origin: Option<super::Origin>,
    /// Present where the server was watched from outside: the mean time between its samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server_sampling_us: Option<f64>,
    pub operations: Option<Vec<Operation>>,
    /// With an open-loop client's spans: `latency_us`, plus how late the connection began.
    pub intended_latency_us: Option<f64>,

    /// The costliest first.
    pub findings: Vec<Finding>,
    /// What the remedies that can be predicted would save, where that is anything.
    #[serde(default)]
    pub savings: Option<Vec<Saving>>,
    pub flights: Vec<Flight>,
    /// Captured frames with a packet that never arrived.
    #[serde(default)]
    pub dropped_frames: Vec<u64>,
    pub critical_path: Vec<Step>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_latency_us: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_causes_us: Option<Causes>,
    /// The least and the most of an estimate: set only where the chain had to be guessed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_range_us: Option<[f64; 2]>,
    /// From the first SYN to the response's last byte.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predicted_last_byte_us: Option<f64>,
}

impl Default for Handshake {
    fn default() -> Self {
        let nowhere = SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0));
        Self {
            schema_version: SCHEMA_VERSION,
            transport: Transport::Tcp,
            client: nowhere,
            server: nowhere,
            start_time: Timestamp::default(),
            client_hello_time: None,
            client_random: None,
            first_frame: 0,
            last_frame: 0,
            outcome: Outcome::Incomplete,
            reached: Stage::ClientHello,
            failure: None,
            hung_us: None,
            offered: None,
            post_quantum: None,
            dropped_frames: Vec::new(),

            sni: None,
            alpn: None,
            version: None,
            version_name: None,
            cipher_suite: None,
            cipher_suite_name: None,
            group: None,
            group_name: None,
            signature_scheme: None,
            signature_scheme_name: None,
            quic_version: None,
            hello_retry: false,
            resumed: None,
            early_data: false,
            ech_offered: false,
            messages: Vec::new(),
            records: Vec::new(),
            server_certificates: None,
            client_certificates: None,
            certificate_compression: None,
            ocsp_staple_bytes: None,
            sct_bytes: None,
            server_flight_bytes: None,
            encrypted_flight_bytes: None,
            chain_estimate: None,
            wire_bytes: 0,
            bytes: Bytes::default(),
            vantage: None,
            rtt_us: None,
            path: PathFacts::default(),
            wifi: None,
            peer_clock_offset_us: None,
            retransmissions: PerSide::default(),
            extra_round_trips: None,
            latency_us: None,
            waited_before_us: None,
            phases_us: Phases::default(),
            preamble: None,
            causes_us: None,
            hosts_us: None,
            oqs_us: None,
            oqs_origin: None,
            server_sampling_us: None,
            operations: None,
            intended_latency_us: None,
            findings: Vec::new(),
            savings: None,

            flights: Vec::new(),
            critical_path: Vec::new(),
            predicted_latency_us: None,
            predicted_causes_us: None,
            predicted_range_us: None,
            predicted_last_byte_us: None,
        }
    }
}

named_enum! {
    /// How the handshake ended.
    Outcome {
        /// Both sides sent Finished, and neither refused the other's.
        Complete = "complete",
        /// An alert, a reset or a close ended it.
        Failed = "failed",
        Incomplete = "incomplete",
    }
}

named_enum! {
    /// Whether the key exchange was post-quantum and, if not, which side held it back.
    PostQuantum {
        Negotiated = "negotiated",
        /// The client's groups had one, and the server chose a classical key exchange.
        ServerDeclined = "server-declined",
        NotOffered = "not-offered",
    }
}

named_enum! {
    /// Where on the path the first capture was taken.
    Vantage {
        Client = "client",
        Server = "server",
        Between = "between",
        /// Both ends are so near that the capture is at either, as on loopback.
        Local = "local",
    }
}

/// Why a handshake failed or is incomplete.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// A short phrase that is the same for handshakes that ended alike: `alert unknown_ca`.
    pub reason: String,
    pub by: Option<Side>,
    /// The alert's description, where one was readable.
    pub alert: Option<u8>,
}

/// What a ClientHello offers: code points in its order, without GREASE.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Offered {
    pub versions: Vec<u16>,
    pub groups: Vec<u16>,
    pub key_shares: Vec<u16>,
    pub signature_schemes: Vec<u16>,
}

/// A readable handshake message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub from: Side,
    #[serde(rename = "type")]
    pub kind: u8,
    /// With the 4-byte header.
    pub bytes: u32,
}

/// A TLS record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub from: Side,
    /// The content type on the wire, which is 23 for all that TLS 1.3 encrypts.
    #[serde(rename = "type")]
    pub kind: u8,
    /// With the 5-byte header.
    pub bytes: u32,
}

/// Microseconds. `tcp` and `tls` add up to the latency; the others run from the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Phases {
    /// Until the ClientHello. None for QUIC, or where the SYN was not captured.
    pub tcp: Option<f64>,
    pub tls: Option<f64>,
    pub first_byte: Option<f64>,
    pub last_byte: Option<f64>,
}

/// The plain-text exchange before TLS began. Its time is part of the `tcp` phase.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preamble {
    pub protocol: Cow<'static, str>,
    pub bytes: u32,
    pub duration_us: f64,
}

impl Preamble {
    pub(crate) const CONNECT: &str = "HTTP CONNECT";
    pub(crate) const SOCKS: &str = "SOCKS";
    pub(crate) const PROXY_PROTOCOL: &str = "PROXY protocol";

    /// The side that this preamble shows to be a relay.
    pub(crate) fn relay(&self) -> Option<Side> {
        match &*self.protocol {
            Self::CONNECT | Self::SOCKS => Some(Side::Server),
            Self::PROXY_PROTOCOL => Some(Side::Client),
            _ => None,
        }
    }
}

/// What the handshake showed of the path and the server's sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathFacts {
    /// The most handshake data that fits one of the server's segments or datagrams.
    pub segment_bytes: Option<u32>,
    /// The server's initial congestion window in segments. Only a stall reveals it.
    pub initial_window: Option<u32>,
    /// The bottleneck's rate, where packet spacing reveals it.
    pub estimated_bits_per_second: Option<f64>,
    /// Packets on the wire, where offload made the capture show fewer.
    pub estimated_wire_packets: Option<u32>,
}

/// The radio link during the handshake, from radiotap headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wifi {
    pub mean_signal_dbm: Option<f64>,
    pub mean_rate_mbps: Option<f64>,
    /// Frames that the link layer sent again.
    pub retries: u32,
}

impl Handshake {
    /// The remedies that have no prediction, each with the time that it addresses and its cause.
    /// A remedy may come more than once.
    pub fn addressed(&self) -> impl Iterator<Item = (Remedy, Cause, f64)> + '_ {
        let is_predicted = |remedy: Remedy| {
            let by_size_or_window = matches!(remedy, Remedy::RaiseInitcwnd | Remedy::ShortenChain);
            self.savings.is_some() && (remedy.is_predicted() || by_size_or_window)
        };
        let by_findings = self.findings.iter().filter_map(move |finding| {
            let (remedy, cause) = (Remedy::of(finding.code), finding.cause?);
            // A host is taken whole below, and a better capture saves no time.
            let is_apart = matches!(remedy, Remedy::Host(..) | Remedy::CaptureBeyondRelay)
                || cause == Cause::Unattributed;
            (!is_apart && !is_predicted(remedy)).then_some((remedy, cause, finding.cost_us?))
        });
        // These are the server's time too, and have remedies of their own.
        let cost_of = |code| {
            let findings = self
                .findings
                .iter()
                .filter(move |finding| finding.code == code);
            findings.filter_map(|finding| finding.cost_us).sum::<f64>()
        };
        let (queued, held_back) = (cost_of(Code::ListenQueue), cost_of(Code::HeldBack));
        let throttled = self.throttled_us();
        let by_limit = (Remedy::RaiseCpuLimit, Cause::Server, throttled);
        let by_hosts = Side::BOTH.into_iter().flat_map(move |side| {
            let (cause, split) = (
                Cause::host(side),
                self.hosts_us
                    .as_ref()
                    .and_then(|hosts| hosts[side].as_ref()),
            );
            // A relay's time is spent elsewhere, and its other leg has the remedies.
            let findings = self
                .findings
                .iter()
                .filter(|finding| finding.cause == Some(cause) && finding.is_beyond_relay());
            let relayed: f64 = findings.filter_map(|finding| finding.cost_us).sum();
            let whole = self.causes_us.filter(|_| split.is_none()).map(|causes| {
                (
                    None,
                    causes[cause] - relayed - if side == Side::Server { queued } else { 0.0 },
                )
            });
            let parts = split
                .into_iter()
                .flat_map(|time| time.iter())
                .map(move |(part, us)| match part {
                    HostCause::Tls | HostCause::Syscalls => (Some(HostCause::Other), us),
                    HostCause::RunQueue if side == Side::Server => (Some(part), us - throttled),
                    HostCause::WorkerQueue if side == Side::Server => {
                        (Some(part), us - held_back - queued)
                    }
                    part => (Some(part), us),
                });
            parts
                .chain(whole)
                .map(move |(part, us)| (Remedy::Host(side, part), cause, us))
        });
        let all = by_findings.chain(by_hosts).chain([by_limit]);
        all.filter(|&(.., us)| us > 0.0)
    }

    /// Where spans show what a slow host was doing, a finding's remedy is for that.
    pub(crate) fn with_host_remedies(mut self) -> Self {
        let throttled_us = self.throttled_us();
        for finding in &mut self.findings {
            if let Remedy::Host(side, _) = Remedy::of(finding.code)
                && let Some(time) = self.hosts_us.and_then(|hosts| hosts[side])
            {
                let remedy = Remedy::of_host(side, &time, throttled_us);
                finding.remedy = format!("{}.", remedy.label()).into();
            }
        }
        self
    }

    /// The part of the server's `run_queue` that was due to a CPU limit.
    pub fn throttled_us(&self) -> f64 {
        let mut operations = self.operations.iter().flatten();
        let all = operations.find(|o| o.side == Side::Server && o.name == super::THROTTLED);
        let server = self.hosts_us.and_then(|hosts| hosts.server);
        (all.zip(server)).map_or(0.0, |(all, on_path)| {
            all.total_us.min(on_path[HostCause::RunQueue])
        })
    }
}
