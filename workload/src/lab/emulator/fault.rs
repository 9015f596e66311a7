//! Scripted faults: which packets of each connection are dropped, held back or copied.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use tlsprof_dissect::Side;
use tlsprof_dissect::units::parse_duration;

use super::header::Kind;

const TARGETS: [(&str, Side, Kind); 6] = [
    ("syn", Side::Client, Kind::Syn),
    ("syn-ack", Side::Server, Kind::Syn),
    ("client", Side::Client, Kind::Data),
    ("server", Side::Server, Kind::Data),
    ("client-ack", Side::Client, Kind::Ack),
    ("server-ack", Side::Server, Kind::Ack),
];

/// Some packets of a connection, and for a hold, how long: `syn`, `server:3-5`, `client:2@20ms`.
///
/// Packets are counted from 1 as they reach the link, retransmissions included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    target: (&'static str, Side, Kind),
    ordinals: RangeInclusive<u32>,
    pub(crate) delay: Option<Duration>,
}

impl Fault {
    pub(super) fn hits(&self, from: Side, kind: Kind, ordinal: u32) -> bool {
        (self.target.1, self.target.2) == (from, kind) && self.ordinals.contains(&ordinal)
    }

    /// Whether the fault names a packet that QUIC does not have.
    pub(crate) fn needs_tcp(&self) -> bool {
        self.target.2 != Kind::Data
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (packets, delay) = match text.split_once('@') {
            Some((packets, time)) => (packets, Some(parse_duration(time))),
            None => (text, None),
        };
        let delay = delay.transpose().map_err(|error| error.to_string())?;
        let (name, ordinals) = packets.split_once(':').unwrap_or((packets, "1"));
        let name = name.trim().to_lowercase().replace(['-', '_'], "");
        let target = TARGETS.into_iter().find(|t| t.0.replace('-', "") == name);
        let (first, last) = ordinals.split_once('-').unwrap_or((ordinals, ordinals));
        match (target, first.trim().parse(), last.trim().parse()) {
            (Some(target), Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self {
                target,
                ordinals: first..=last,
                delay,
            }),
            _ => Err(format!(
                "{text:?} does not name a packet; write syn, syn-ack, client:N, server:N, \
                 client-ack:N or server-ack:N, where N counts from 1 and may be a range such as \
                 3-5"
            )),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = (self.ordinals.start(), self.ordinals.end());
        write!(f, "{}:{first}", self.target.0)?;
        if last > first {
            write!(f, "-{last}")?;
        }
        match self.delay {
            Some(delay) => write!(f, "@{}ms", delay.as_nanos() as f64 / 1e6),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_each_form() {
        for (typed, printed) in [
            ("SYNACK", "syn-ack:1"),
            ("server:3-5", "server:3-5"),
            ("client_ack:2@0.5s", "client-ack:2@500ms"),
        ] {
            assert_eq!(typed.parse::<Fault>().unwrap().to_string(), printed);
        }
        for wrong in [
            "",
            "fin",
            "server:0",
            "server:5-3",
            "server:x",
            "server:1@20",
        ] {
            assert!(wrong.parse::<Fault>().is_err(), "{wrong}");
        }
    }
}
