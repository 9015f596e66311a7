//! The one definition of each flag and scenario key.

use tlsprof_dissect::whatif::MOST_HELLO_DATAGRAMS;
use tlsprof_dissect::{Side, Transport};

use super::setup::Setup;
use super::values::*;
use crate::choice::choose;
use crate::endpoint::{Arrivals, Compression, MAX_RESPONSE_BYTES, ServerLog, ServerModel};
use crate::lab::{Distribution, Middlebox};
use crate::meter::EnergySource;

/// One setting, as a user names and writes it. No value contains a comma.
#[derive(Debug)]
pub struct Parameter {
    /// The flag without its dashes.
    pub name: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    /// The endpoints that the setting configures. A setting of the lab has none.
    pub sides: &'static [Side],
    pub(super) set: fn(&mut Setup, &str) -> Result<(), String>,
    /// The value in the form that `set` reads, unless the setting is unset.
    pub get: fn(&Setup) -> Option<String>,
}

impl Parameter {
    pub fn named(name: &str) -> Option<&'static Self> {
        PARAMETERS.iter().find(|parameter| parameter.name == name)
    }

    /// Whether the flag alone means `on`.
    pub fn is_switch(&self) -> bool {
        self.value_name == SWITCH
    }
}

const BOTH: &[Side] = &Side::BOTH;
const CLIENT: &[Side] = &[Side::Client];
const SERVER: &[Side] = &[Side::Server];
const LAB: &[Side] = &[];
const SWITCH: &str = "on|off";

macro_rules! parameter {
    ($name:literal, $value:expr, $sides:expr, $($field:ident).+, $parse:expr, $help:literal) => {
        Parameter {
            name: $name,
            value_name: $value,
            help: $help,

            sides: $sides,
            set: |settings, text| {
                let parse: fn(&str) -> Result<_, String> = $parse;
                settings.$($field).+ = parse(text.trim())?;
                Ok(())
            },
            get: |settings| settings.$($field).+.show(),
        }
    };
}

/// Every parameter, in the order that `--help` lists them.
#[rustfmt::skip]
pub const PARAMETERS: &[Parameter] = &[
    parameter!("transport", "tcp|quic", BOTH, endpoints.transport, |t| choose(t, "transport", &[Transport::Tcp, Transport::Quic]),
        "The transport protocol"),
    parameter!("kx", "NAME", BOTH, endpoints.kx, |t| t.parse(),
        "Key exchange, such as X25519MLKEM768, p256_mlkem512, mlkem768, hqc128 or x25519"),
    parameter!("sig", "NAME", SERVER, endpoints.sig, |t| t.parse(),
        "Signature algorithm, such as mldsa65, p256_mldsa44, falcon512, slhdsa_sha2_128s, p256 or rsa2048"),
    parameter!("issuer-sig", "NAME/NAME", SERVER, endpoints.issuer_sig, |t| t.split('/').map(str::parse).collect(),
        "Other algorithms for the issuers' keys, from the leaf's issuer to the root; the last name applies to any further issuers"),
    parameter!("chain-depth", "N", SERVER, endpoints.chain_depth, |t| number(t, 1..=7),
        "The number of certificates that the server sends, which excludes the root"),
    parameter!("chain-bytes", "SIZE", SERVER, endpoints.chain_bytes, |t| size(t, 1 << 24).map(Some),
        "Pad the chain to this size"),
    parameter!("self-signed", SWITCH, SERVER, endpoints.self_signed, switch,
        "With a chain depth of 1: use a self-signed certificate, which the lab's client does not verify"),
    parameter!("cert", "FILE", BOTH, endpoints.cert, |t| Ok(Some(t.into())),
        "Your own chain (PEM, leaf first), in place of a generated one"),
    parameter!("key", "FILE", BOTH, endpoints.key, |t| Ok(Some(t.into())),
        "The private key (PEM) for --cert, unless the key is in the same file"),
    parameter!("ca", "FILE", BOTH, endpoints.ca, |t| Ok(Some(t.into())),
        "Verify the peer's chain against these roots (PEM)"),
    parameter!("compression", "none|zlib|brotli", BOTH, endpoints.compression, |t| choose(t, "compression", Compression::ALL),
        "Certificate compression"),
    parameter!("mtls", SWITCH, SERVER, endpoints.mtls, switch,
        "Mutual TLS: the server requires a client certificate"),
    parameter!("resume", SWITCH, BOTH, endpoints.resume, switch,
        "Resume sessions with tickets"),
    parameter!("early-data", SWITCH, BOTH, endpoints.early_data, switch,
        "Resume, and send the first request as 0-RTT data"),
    parameter!("hello-retry", SWITCH, BOTH, endpoints.hello_retry, switch,
        "Cause a HelloRetryRequest: the client's first key share is for a group that the server does not accept"),
    parameter!("hello-datagrams", "N", CLIENT, endpoints.hello_datagrams, |t| or_none(t, |t| number(t, 1..=MOST_HELLO_DATAGRAMS as usize)),
        "Pad QUIC's ClientHello to this many datagrams of 1,200 bytes, which raises the server's amplification limit"),
    parameter!("hello-bytes", "SIZE", CLIENT, endpoints.hello_bytes, |t| or_none(t, hello_size),
        "Pad the ClientHello to about this size, which stands in for a larger key share"),
    parameter!("quic-retry", SWITCH, SERVER, endpoints.quic_retry, switch,
        "QUIC's server validates each client's address with a Retry packet, which lifts the amplification limit"),
    parameter!("nagle", SWITCH, BOTH, endpoints.nagle, switch,
        "Nagle's algorithm; off sets TCP_NODELAY"),
    parameter!("congestion", "NAME", BOTH, endpoints.congestion, |t| Ok(t.to_lowercase()),
        "Congestion control, such as cubic, reno or bbr"),
    parameter!("server-model", "thread|pool|event", SERVER, endpoints.server_model, |t| choose(t, "server model", ServerModel::ALL),
        "A thread for each connection, a pool of threads, or event loops"),
    parameter!("workers", "N", SERVER, endpoints.workers, |t| number(t, 1..=4096).map(Some),
        "Threads of the pool (default: four for each CPU) or event loops (default: one)"),
    parameter!("backlog", "N", SERVER, endpoints.backlog, |t| or_none(t, |t| number(t, 0..=65_535)),
        "The listen queue's length. If this is set, the server accepts only one connection at a time, or one for each worker"),
    parameter!("server-log", "none|buffered|flush", SERVER, endpoints.server_log, |t| choose(t, "kind of log", ServerLog::ALL),
        "Log each ClientHello and request: not at all, to a buffer, or flushed under a lock"),
    parameter!("log-delay", "TIME", SERVER, endpoints.log_delay, time,
        "Make each write to the log's file this much slower"),
    parameter!("server-delay", "TIME", SERVER, endpoints.server_delay, time,
        "Application time before the server answers the ClientHello"),
    parameter!("server-cpus", "CPUS", SERVER, endpoints.server_cpus, cpus,
        "Pin the server to these CPUs, such as 0, 0-3 or 0+2"),
    parameter!("client-cpus", "CPUS", CLIENT, endpoints.client_cpus, cpus,
        "Pin the clients to these CPUs"),
    parameter!("clients", "N", CLIENT, endpoints.clients, |t| number(t, 1..=10_000),
        "Closed loop: concurrent clients, each a thread that opens one connection after another"),
    parameter!("handshakes", "N", CLIENT, endpoints.handshakes, |t| number(t, 1..=1_000_000_000).map(Some),
        "The total number of handshakes (default: 200, unless a duration is set)"),
    parameter!("duration", "TIME", CLIENT, endpoints.duration, |t| positive_time(t).map(Some),
        "Start no connection after this time"),
    parameter!("arrival-rate", "N", CLIENT, endpoints.arrival_rate, |t| number(t.trim_end_matches("/s"), 0.001..=1e6).map(Some),
        "Open loop: new connections per second, whether or not earlier connections have ended"),
    parameter!("arrivals", "poisson|even", CLIENT, endpoints.arrivals, |t| choose(t, "kind of arrivals", Arrivals::ALL),
        "The spacing of an open loop's connections"),
    parameter!("requests", "N", CLIENT, endpoints.requests, |t| number(t, 0..=1_000_000),
        "HTTP requests on each connection"),
    parameter!("response-bytes", "SIZE", CLIENT, endpoints.response_bytes, |t| size(t, MAX_RESPONSE_BYTES).map(Some),
        "The size of each response's body (default: the 100-byte request, echoed)"),
    parameter!("warm-up", "N", CLIENT, endpoints.warm_up, |t| number(t, 0..=1_000_000),
        "Handshakes before the measured ones"),
    parameter!("timeout", "TIME", BOTH, endpoints.timeout, positive_time,
        "Fail a connection if its handshake takes this long, or if the peer is then silent for this long"),
    parameter!("seed", "N", CLIENT, endpoints.seed, |t| number(t, 0..=u64::MAX),
        "Makes random arrivals and the emulated link repeatable"),
    parameter!("spans", SWITCH, BOTH, endpoints.spans, switch,
        "Record where each host spends its time"),
    parameter!("rtt", "TIME", LAB, path.impairments.rtt, delay,
        "The link's round-trip time (RTT)"),
    parameter!("jitter", "TIME", LAB, path.impairments.jitter, delay,
        "The standard deviation of the RTT"),
    parameter!("jitter-distribution", "normal|pareto-normal", LAB, path.impairments.distribution,
        |t| choose(t, "distribution", Distribution::ALL), "The distribution of the jitter"),
    parameter!("reorder", SWITCH, LAB, path.impairments.reorder, switch,
        "Let jitter reorder packets"),
    Parameter {
        get: |setup| setup.path.impairments.bits_per_second.map(show_rate),
        ..parameter!("bandwidth", "RATE", LAB, path.impairments.bits_per_second, rate,
            "The link's rate in each direction, such as 1mbit or 1Gbps (default: unlimited)")
    },
    parameter!("queue", "N", LAB, path.impairments.queue, |t| number(t, 1..=1_000_000),
        "The queue length, in packets, of a link with limited bandwidth; further packets are dropped"),
    parameter!("shared-link", SWITCH, LAB, path.impairments.is_shared, switch,
        "All connections share the link's rate and queue; off gives each connection a link of its own"),
    parameter!("loss", "LOSS", LAB, path.impairments.loss, |t| t.parse(),
        "Packets lost in each direction, as netem spells it: at random, such as 3%, or in bursts, such as \"gemodel 1% 30%\""),
    parameter!("client-loss", "LOSS", LAB, path.impairments.loss_from.client, |t| t.parse().map(Some),
        "A different loss for the packets that the client sends"),
    parameter!("server-loss", "LOSS", LAB, path.impairments.loss_from.server, |t| t.parse().map(Some),
        "A different loss for the packets that the server sends"),
    parameter!("drop", "PACKETS", LAB, path.impairments.drop, |t| faults(t, false),
        "Drop these packets of each connection: syn, syn-ack, client:N or server:N for a side's Nth data packet, or several, as in syn+server:3-4"),
    parameter!("hold", "PACKETS@TIME", LAB, path.impairments.hold, |t| faults(t, true),
        "Delay these packets while later packets overtake them, as in server:3@20ms"),
    parameter!("duplicate", "PACKETS", LAB, path.impairments.duplicate, |t| faults(t, false),
        "Deliver these packets twice"),
    parameter!("black-hole", "BYTES", LAB, path.impairments.black_hole, |t| or_none(t, |t| number(t, 100..=65_000)),
        "Silently drop IP packets over this size, with no ICMP message"),
    parameter!("middlebox", "drop|reset", LAB, path.impairments.middlebox, |t| or_none(t, |t| choose(t, "middlebox", Middlebox::ALL)),
        "Add a middlebox that drops or resets a ClientHello that does not fit in one segment"),
    parameter!("fault-every", "N", LAB, path.impairments.fault_every, |t| number(t, 1..=u64::MAX),
        "Apply drop, hold, duplicate, black-hole and middlebox to only one connection in this many"),
    parameter!("initcwnd", "N", LAB, path.initcwnd, |t| number(t, 1..=10_000),
        "The initial congestion window of both hosts, in segments"),
    parameter!("client-initcwnd", "N", LAB, path.client_initcwnd, |t| number(t, 1..=10_000).map(Some),
        "A different initial congestion window for the client's TCP"),
    parameter!("receive-window", "SIZE", LAB, path.receive_window, receive_window,
        "The largest receive window that the client's TCP advertises"),
    parameter!("mtu", "N", LAB, path.mtu, |t| number(t, 576..=65_000),
        "The largest IP packet"),
    parameter!("offload", SWITCH, LAB, path.offload, switch,
        "Leave TCP segmentation offload on, so that the link delays or drops several segments as one packet, as netem does by default"),
    parameter!("capture", SWITCH, LAB, capture, switch,
        "Capture packets at both ends; without a capture there is no breakdown, only the client's own timing"),
    parameter!("embed-keys", SWITCH, LAB, embed_keys, switch,
        "Put the secrets into the captures too, so that Wireshark needs no key log"),
    parameter!("energy", "METER", LAB, energy, |t| t.parse(),
        "The energy meter: auto, off, rapl, pmic, hwmon:CHIP, or a .csv file of power samples"),
    parameter!("repeats", "N", LAB, repeats, |t| number(t, 1..=1000),
        "Run each point this many times, in shuffled order, each time with the next seed"),
];

impl Setup {
    /// Sets one key, as a flag or a scenario file would.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        (Parameter::named(key).ok_or("unknown key")?.set)(self, text)?;
        self.endpoints.quic_initial_window = self.path.initcwnd;
        Ok(())
    }

    /// Every key, with its value in the form that [`Self::set`] reads, unless the key is unset.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        PARAMETERS.iter().map(|p| (p.name, (p.get)(self)))
    }
}

pub(super) fn known_key(typed: &str) -> Result<&'static str, String> {
    let typed = fold(typed);
    let names = PARAMETERS.iter().map(|p| p.name);
    let scored = names.map(|name| (strsim::jaro_winkler(name, &typed), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, name)) if name == typed => Ok(name),
        Some((0.8.., name)) => Err(format!("unknown key; did you mean {name}?")),
        _ => Err("unknown key; `tlsprof run --help` lists the keys".to_owned()),
    }
}

/// Whether this value is a path. A path may hold commas, and is relative to where it was written.
pub(super) fn names_file(key: &str, value: &str) -> bool {
    match fold(key).as_str() {
        "energy" => matches!(value.parse(), Ok(EnergySource::Csv(_))),
        key => Parameter::named(key).is_some_and(|p| p.value_name == "FILE"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_reads_back() {
        let mut setup = Setup::default();
        setup.set("issuer-sig", "ML-DSA-87/rsa2048").unwrap();
        setup.set("server-cpus", "0-1+4").unwrap();
        setup.set("server-delay", "1500us").unwrap();
        setup.set("response-bytes", "200KiB").unwrap();
        setup.set("arrival-rate", "2.5/s").unwrap();
        assert_eq!(setup.endpoints.server_cpus, [0, 1, 4]);

        let mut copy = Setup::default();
        for (name, text) in setup.values() {
            text.iter().for_each(|text| copy.set(name, text).unwrap());
        }
        assert_eq!(copy, setup);
    }

    #[test]
    fn values_out_of_range_are_refused() {
        let bad = [
            ("clients", "0"),
            ("arrival-rate", "nan"),
            ("server-cpus", "3-1"),
            ("duration", "0"),
            ("response-bytes", "2GiB"),
        ];
        for (name, text) in bad {
            assert!(Setup::default().set(name, text).is_err(), "{name}");
        }
    }
}
