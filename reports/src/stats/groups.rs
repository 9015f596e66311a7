//! Handshakes grouped by server, name or algorithm.

use std::fmt::Write;

use serde::Serialize;
use tlsprof_dissect::{Handshake, Key};

use super::capped::Capped;
use super::{Blend, Coarse, Distribution, Makeup};

/// What handshakes can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupBy {
    /// The server's address and port.
    Server,
    /// The server name, or without one the server's address and port.
    Name,
    /// The key exchange.
    Group,
    Signature,
    /// The client's address, without its port.
    Client,
    Version,
    Transport,
}

impl Key for GroupBy {
    const ALL: &'static [Self] = &[
        Self::Server,
        Self::Name,
        Self::Group,
        Self::Signature,
        Self::Client,
        Self::Version,
        Self::Transport,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Server => "server",
            Self::Name => "name",
            Self::Group => "group",
            Self::Signature => "signature",
            Self::Client => "client",
            Self::Version => "version",
            Self::Transport => "transport",
        }
    }

    fn index(self) -> usize {
        self as usize
    }
}

impl GroupBy {
    /// The key in the words of a heading.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Name => "server name",
            Self::Group => "key exchange",
            _ => self.name(),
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

#[derive(Debug, Default)]
pub(crate) struct Groups {
    pub(crate) by: Vec<GroupBy>,
    known: Capped<String, Tally>,
    /// Handshakes of the groups that came after the limit.
    others: Tally,
    key: String,
}

#[derive(Debug, Default)]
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
    pub(super) fn new(by: &[GroupBy]) -> Self {
        Self {
            by: by.to_vec(),
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, handshake: &Handshake, makeup: Option<&Makeup>) {
        self.key.clear();
        for (index, by) in self.by.iter().enumerate() {
            self.key += if index == 0 { "" } else { ", " };
            by.write(handshake, &mut self.key)
                .expect("a String takes any text");
        }
        let tally = self
            .known
            .entry(self.key.as_str(), Tally::default)
            .unwrap_or(&mut self.others);
        tally.handshakes += 1;
        if let Some(makeup) = makeup {
            tally.latency.add(makeup.latency_us);
            tally.sums.blend(makeup, 1.0);
        }
    }

    pub(super) fn figures(&self) -> Vec<Group> {
        let figures = self.ranked().map(|(key, tally)| {
            let complete = tally.latency.count();
            let mean = (complete > 0).then(|| {
                let mut mean = Makeup::default();
                mean.blend(&tally.sums, 1.0 / complete as f64);
                mean
            });
            Group {
                key: key.to_owned(),
                handshakes: tally.handshakes,
                complete,
                latency_us: tally.latency.distribution(),
                mean,
            }
        });
        figures.collect()
    }

    pub(crate) fn latencies(&self) -> impl Iterator<Item = (&str, &Coarse)> {
        self.ranked().map(|(key, tally)| (key, &tally.latency))
    }

    /// The groups that took most time in all come first.
    fn ranked(&self) -> impl Iterator<Item = (&str, &Tally)> {
        let known = self
            .known
            .ranked(|tally| tally.sums.latency_us as u64)
            .into_iter();
        let others = (self.others.handshakes > 0).then_some(("(others)", &self.others));
        known
            .map(|(key, tally)| (key.as_str(), tally))
            .chain(others)
    }
}
