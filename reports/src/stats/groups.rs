//! Handshakes grouped by server, name or algorithm.

use std::fmt::Write;

use serde::Serialize;
use tlsprof_dissect::{Handshake, Key};

use super::capped::Capped;
use super::{Blend, Coarse, Distribution, Makeup};

/// What handshakes can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GroupBy {
    Server,
    Name,
    Group,
    Signature,
    Client,
    Version,
    Transport,
}

impl GroupBy {
    /// The key in the words of a heading.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Name => "server name",
            Self::Group => "key exchange",
            Self::Server => "server",
            Self::Signature => "signature",
            Self::Client => "client",
            Self::Version => "version",
            Self::Transport => "transport",
        }
    }

    fn write(self, handshake: &Handshake, key: &mut String) -> std::fmt::Result {
        let known = match self {
            Self::Name if handshake.sni.is_some() => handshake.sni.as_deref(),
            Self::Server | Self::Name => return write!(key, "{}", handshake.server),
            Self::Client => return write!(key, "{}", handshake.client.ip()),
            Self::Group => handshake.group_name.as_deref(),
            Self::Signature => handshake.signature_scheme_name.as_deref(),
            Self::Version => handshake.version_name.as_deref(),
            Self::Transport => Some(handshake.transport.name()),
        };
        // DNS allows no longer name, and a ClientHello may carry 65,535 bytes of one.
        write!(key, "{:.255}", known.unwrap_or("(unknown)"))
    }
}

#[derive(Default)]
pub(crate) struct Groups {
    pub(crate) by: Vec<GroupBy>,
    known: Capped<String, Tally>,
    /// Handshakes of the groups that came after the limit.
    others: Tally,
    key: String,
}

#[derive(Default)]
struct Tally {
    handshakes: u64,
    latency: Coarse,
    sums: Makeup,
}

/// One group's figures.
#[derive(Debug, Serialize)]
pub(crate) struct Group {
    pub(crate) key: String,
    pub(crate) handshakes: u64,
    pub(crate) complete: u64,
    pub(crate) latency_us: Option<Distribution>,
    pub(crate) mean: Option<Makeup>,
}

impl Groups {
    pub(super) fn add(&mut self, handshake: &Handshake, makeup: Option<&Makeup>) {
        self.key.clear();
        for (index, by) in self.by.iter().enumerate() {
            self.key += if index == 0 { "" } else { ", " };
            by.write(handshake, &mut self.key)
                .expect("a String takes any text");
        }
        let known = self.known.entry(self.key.as_str(), Tally::default);
        let tally = known.unwrap_or(&mut self.others);
        tally.handshakes += 1;
        if let Some(makeup) = makeup {
            tally.latency.add(makeup.latency_us);
            tally.sums.blend(makeup, 1.0);
        }
    }

    pub(super) fn figures(&self) -> Vec<Group> {
        let figures = self.ranked().map(|(key, tally)| {
            let complete = tally.latency.count();
            let mut mean = Makeup::default();
            mean.blend(&tally.sums, 1.0 / complete as f64);
            Group {
                key: key.to_owned(),
                handshakes: tally.handshakes,
                complete,
                latency_us: tally.latency.distribution(),
                mean: (complete > 0).then_some(mean),
            }
        });
        figures.collect()
    }

    pub(crate) fn latencies(&self) -> impl Iterator<Item = (&str, &Coarse)> {
        self.ranked().map(|(key, tally)| (key, &tally.latency))
    }

    /// The groups that took most time in all come first.
    fn ranked(&self) -> impl Iterator<Item = (&str, &Tally)> {
        let known = self.known.ranked(|tally| tally.sums.latency_us as u64);
        let known = known.map(|(key, tally)| (key.as_str(), tally));
        let others = (self.others.handshakes > 0).then_some(("(others)", &self.others));
        known.chain(others)
    }
}
