//! The one definition of each flag and scenario key that configures the endpoints.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use tlsprof_dissect::units::{parse_bytes, parse_duration};
use tlsprof_dissect::{Key, Side, Transport};

pub(crate) use super::algorithm::choose;
use super::http::MAX_RESPONSE_BYTES;
use super::{Arrivals, Compression, ServerLog, ServerModel, Settings};

/// One setting, as a user names and writes it. No value contains a comma.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parameter<S = Settings> {
    /// The flag without its dashes.
    pub name: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
    /// Whether the flag alone means `on`.
    pub switch: bool,
    /// The endpoints that it configures.
    pub sides: &'static [Side],
    pub set: fn(&mut S, &str) -> Result<(), String>,
    /// The value as `set` reads it, unless it is unset.
    pub get: fn(&S) -> Option<String>,
}

const BOTH: &[Side] = &Side::BOTH;
const CLIENT: &[Side] = &[Side::Client];
const SERVER: &[Side] = &[Side::Server];
pub(crate) const SWITCH: &str = "on|off";

macro_rules! parameter {
    ($name:literal, $value:expr, $sides:expr, $($field:ident).+, $parse:expr, $help:literal) => {
        Parameter {
            name: $name,
            value_name: $value,
            help: $help,
            switch: matches!($value.as_bytes(), b"on|off"),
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
pub(crate) use parameter;

/// Every parameter, in the order that `--help` lists them.
#[rustfmt::skip]
pub const PARAMETERS: &[Parameter] = &[
    parameter!("transport", "tcp|quic", BOTH, transport, |t| choose(t, "transport", Transport::ALL),
        "What carries the handshake"),
    parameter!("kx", "NAME", BOTH, kx, |t| t.parse(),
        "Key exchange, such as X25519MLKEM768, p256_mlkem512, mlkem768, hqc128 or x25519"),
    parameter!("sig", "NAME", SERVER, sig, |t| t.parse(),
        "Signature algorithm, such as mldsa65, p256_mldsa44, falcon512, slhdsa_sha2_128s, p256 or rsa2048"),
    parameter!("issuer-sig", "NAME/NAME", SERVER, issuer_sig, |t| t.split('/').map(str::parse).collect(),
        "Other algorithms for the issuers' keys, from the leaf's issuer to the root; the last fills the rest"),
    parameter!("chain-depth", "N", SERVER, chain_depth, |t| number(t, 1..=7),
        "Certificates sent; the root is not among them"),
    parameter!("chain-bytes", "SIZE", SERVER, chain_bytes, |t| size(t, 1 << 24).map(Some),
        "Pad the chain to this size"),
    parameter!("self-signed", SWITCH, SERVER, self_signed, switch,
        "With a chain depth of 1: the certificate signs itself, and the lab's client does not verify it"),
    parameter!("cert", "FILE", BOTH, cert, |t| Ok(Some(t.into())),
        "Your own chain (PEM, leaf first), in place of a generated one"),
    parameter!("key", "FILE", BOTH, key, |t| Ok(Some(t.into())),
        "Its private key (PEM), unless that is in the same file"),
    parameter!("ca", "FILE", BOTH, ca, |t| Ok(Some(t.into())),
        "Verify the peer's chain against these roots (PEM)"),
    parameter!("compression", "none|zlib|brotli", BOTH, compression, |t| choose(t, "compression", Compression::ALL),
        "Certificate compression"),
    parameter!("mtls", SWITCH, SERVER, mtls, switch,
        "Mutual TLS: the server demands a client certificate"),
    parameter!("resume", SWITCH, BOTH, resume, switch,
        "Resume sessions with tickets"),
    parameter!("early-data", SWITCH, BOTH, early_data, switch,
        "Resume, and send the first request as 0-RTT data"),
    parameter!("hello-retry", SWITCH, BOTH, hello_retry, switch,
        "Provoke a HelloRetryRequest: the client's first key share is one that the server refuses"),
    parameter!("nagle", SWITCH, BOTH, nagle, switch,
        "Nagle's algorithm; off sets TCP_NODELAY"),
    parameter!("congestion", "NAME", BOTH, congestion, |t| Ok(t.to_lowercase()),
        "Congestion control, such as cubic, reno or bbr"),
    parameter!("server-model", "thread|pool|event", SERVER, server_model, |t| choose(t, "server model", ServerModel::ALL),
        "A thread for each connection, a pool of threads, or event loops"),
    parameter!("workers", "N", SERVER, workers, |t| number(t, 1..=4096).map(Some),
        "Threads of the pool (default: four for each CPU) or event loops (default: one)"),
    parameter!("backlog", "N", SERVER, backlog, |t| or_none(t, |t| number(t, 0..=65_535)),
        "The listen queue's length. The server then takes one connection at a time, or one for each worker"),
    parameter!("server-log", "none|buffered|flush", SERVER, server_log, |t| choose(t, "kind of log", ServerLog::ALL),
        "Log each ClientHello and request: not at all, to a buffer, or flushed under a lock"),
    parameter!("log-delay", "TIME", SERVER, log_delay, time,
        "Make each write to the log's file this much slower"),
    parameter!("server-delay", "TIME", SERVER, server_delay, time,
        "Application time before the server answers the ClientHello"),
    parameter!("server-cpus", "CPUS", SERVER, server_cpus, cpus,
        "Pin the server to these CPUs, such as 0, 0-3 or 0+2"),
    parameter!("client-cpus", "CPUS", CLIENT, client_cpus, cpus,
        "Pin the clients to these CPUs"),
    parameter!("clients", "N", CLIENT, clients, |t| number(t, 1..=10_000),
        "Closed loop: concurrent clients, each a thread that opens one connection after another"),
    parameter!("handshakes", "N", CLIENT, handshakes, |t| number(t, 1..=1_000_000_000).map(Some),
        "Handshakes in total (default: 200, unless a duration is set)"),
    parameter!("duration", "TIME", CLIENT, duration, |t| positive_time(t).map(Some),
        "Start no connection after this time"),
    parameter!("arrival-rate", "N", CLIENT, arrival_rate, |t| number(t.trim_end_matches("/s"), 0.001..=1e6).map(Some),
        "Open loop: connections a second, started whether or not earlier ones have ended"),
    parameter!("arrivals", "poisson|even", CLIENT, arrivals, |t| choose(t, "kind of arrivals", Arrivals::ALL),
        "The spacing of an open loop's connections"),
    parameter!("requests", "N", CLIENT, requests, |t| number(t, 0..=1_000_000),
        "HTTP requests on each connection"),
    parameter!("response-bytes", "SIZE", CLIENT, response_bytes, |t| size(t, MAX_RESPONSE_BYTES).map(Some),
        "The size of each response's body (default: the 100-byte request, echoed)"),
    parameter!("warm-up", "N", CLIENT, warm_up, |t| number(t, 0..=1_000_000),
        "Handshakes before the measured ones"),
    parameter!("timeout", "TIME", BOTH, timeout, positive_time,
        "Give up on a peer that takes this long over a handshake, or is silent this long after it"),
    parameter!("seed", "N", CLIENT, seed, |t| number(t, 0..=u64::MAX),
        "Makes random arrivals and the emulated link repeatable"),
    parameter!("spans", SWITCH, BOTH, spans, switch,
        "Record where each host spends its time"),
];

pub(crate) fn number<T>(text: &str, range: RangeInclusive<T>) -> Result<T, String>
where
    T: FromStr + PartialOrd + Display,
{
    let value = text.replace('_', "").parse().ok();
    value.filter(|v| range.contains(v)).ok_or_else(|| {
        let (least, most) = (range.start(), range.end());
        format!("{text:?} is not a number from {least} to {most}")
    })
}

/// `none` lets a sweep hold the run without the setting.
pub(crate) fn or_none<T>(
    text: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    (!text.eq_ignore_ascii_case("none"))
        .then(|| parse(text))
        .transpose()
}

pub(crate) fn size(text: &str, most: usize) -> Result<usize, String> {
    let bytes = parse_bytes(text).map_err(|e| e.to_string())?;
    let bytes = usize::try_from(bytes).ok().filter(|bytes| *bytes <= most);
    bytes.ok_or_else(|| format!("{text} is over the limit of {} MiB", most >> 20))
}

pub(crate) fn time(text: &str) -> Result<Duration, String> {
    parse_duration(text).map_err(|e| e.to_string())
}

fn positive_time(text: &str) -> Result<Duration, String> {
    let time = Some(time(text)?).filter(|time| !time.is_zero());
    time.ok_or_else(|| "the time must be above zero".to_owned())
}

pub(crate) fn switch(text: &str) -> Result<bool, String> {
    match text.to_lowercase().as_str() {
        "on" | "true" | "yes" => Ok(true),
        "off" | "false" | "no" => Ok(false),
        _ => Err(format!("{text:?} is neither on nor off")),
    }
}

fn cpus(text: &str) -> Result<Vec<usize>, String> {
    let mut cpus = Vec::new();
    for part in text.split('+').filter(|_| text != "all") {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let first = number(first, 0..=1023)?;
        cpus.extend(first..=number(last, first..=1023)?);
    }
    Ok(cpus)
}

/// A setting's value, in the form that its parameter reads.
pub(crate) trait Show {
    fn show(&self) -> Option<String>;
}

macro_rules! show_by_display {
    ($($kind:ty),+) => {$(
        impl Show for $kind {
            fn show(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )+};
}
pub(crate) use show_by_display;

show_by_display!(usize, u64, f64, String, Transport);
show_by_display!(super::KeyExchange, super::SignatureAlgorithm);
show_by_display!(Arrivals, Compression, ServerLog, ServerModel);

impl Show for bool {
    fn show(&self) -> Option<String> {
        Some(if *self { "on" } else { "off" }.to_owned())
    }
}

impl Show for Duration {
    fn show(&self) -> Option<String> {
        Some(match self.subsec_nanos() {
            0 => format!("{}s", self.as_secs()),
            _ => format!("{}ms", self.as_nanos() as f64 / 1e6),
        })
    }
}

impl Show for PathBuf {
    fn show(&self) -> Option<String> {
        Some(self.display().to_string())
    }
}

impl<T: Show> Show for Option<T> {
    fn show(&self) -> Option<String> {
        self.as_ref()?.show()
    }
}

impl Show for Vec<usize> {
    fn show(&self) -> Option<String> {
        joined(self, "+")
    }
}

impl Show for Vec<super::SignatureAlgorithm> {
    fn show(&self) -> Option<String> {
        joined(self, "/")
    }
}

fn joined<T: Display>(items: &[T], separator: &str) -> Option<String> {
    let names: Vec<_> = items.iter().map(T::to_string).collect();
    (!names.is_empty()).then(|| names.join(separator))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(settings: &mut Settings, name: &str, text: &str) -> Result<(), String> {
        let parameter = PARAMETERS.iter().find(|p| p.name == name).unwrap();
        (parameter.set)(settings, text)
    }

    #[test]
    fn what_is_shown_reads_back() {
        let mut settings = Settings::default();
        set(&mut settings, "issuer-sig", "ML-DSA-87/rsa2048").unwrap();
        set(&mut settings, "server-cpus", "0-1+4").unwrap();
        set(&mut settings, "server-delay", "1500us").unwrap();
        set(&mut settings, "response-bytes", "200KiB").unwrap();
        set(&mut settings, "arrival-rate", "2.5/s").unwrap();
        assert_eq!(settings.server_cpus, [0, 1, 4]);

        let mut copy = Settings::default();
        for parameter in PARAMETERS {
            if let Some(text) = (parameter.get)(&settings) {
                (parameter.set)(&mut copy, &text).unwrap();
            }
        }
        assert_eq!(copy, settings);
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
            assert!(set(&mut Settings::default(), name, text).is_err(), "{name}");
        }
    }
}
