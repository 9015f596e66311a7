//! What separates the handshakes that did not complete from those that did.

use itertools::Itertools;
use serde::Serialize;
use tlsprof_dissect::algorithms::group_name;
use tlsprof_dissect::{Code, Flight, Handshake, Message, Outcome, Side, Timestamp};

use super::capped::Capped;
use super::chance::{SIGNIFICANCE, ln_fisher_tail};

/// A trait must be in this much larger a share of the failures than of the successes.
const LEAST_GAP: f64 = 0.5;
const MINUTE: i64 = 60_000_000_000;

/// In the order in which they are preferred, where they separate equally well.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trait {
    SplitHello,
    Group(u16),
    LacksGroup(u16),
    Name(String),
    Server(std::net::SocketAddr),
    Client(std::net::IpAddr),
    /// Counted from the first handshake.
    Minute(i64),
}

/// Failures and successes.
type Counts = [u64; 2];

/// Each kind of trait has its own table, so that many clients cannot crowd out the others.
#[derive(Default)]
pub(super) struct Contrasts {
    with: [Capped<Trait, Counts>; 6],
    /// The handshakes of which each kind is known.
    known: [Counts; 6],
    first: Option<Timestamp>,
}

/// A trait, and how many of the failures and successes of which it is known have it.
#[derive(Debug, Serialize)]
pub(crate) struct Contrast {
    /// It completes "All 5 that did not complete…".
    pub(crate) what: String,
    pub(crate) failures: u64,
    pub(crate) failures_with: u64,
    pub(crate) successes: u64,
    pub(crate) successes_with: u64,
}

impl Contrasts {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        let succeeded = usize::from(handshake.outcome == Outcome::Complete);
        let first = *self.first.get_or_insert(handshake.start_time);
        let minute = (handshake.start_time - first).max(0) / MINUTE;
        let mut count = |kind: usize, traits: &mut dyn Iterator<Item = Trait>| {
            self.known[kind][succeeded] += 1;
            for own in traits {
                if let Some(counts) = self.with[kind].entry(&own, Counts::default) {
                    counts[succeeded] += 1;
                }
            }
        };
        if let Some(is_split) = has_split_hello(handshake) {
            count(0, &mut is_split.then_some(Trait::SplitHello).into_iter());
        }
        if let Some(offered) = &handshake.offered {
            let groups = offered.groups.iter().copied().sorted().dedup();
            count(1, &mut groups.map(Trait::Group));
            count(2, &mut handshake.sni.clone().map(Trait::Name).into_iter());
        }
        count(3, &mut [Trait::Server(handshake.server)].into_iter());
        count(4, &mut [Trait::Client(handshake.client.ip())].into_iter());
        count(5, &mut [Trait::Minute(minute)].into_iter());
    }

    /// The trait that is least likely to be chance, by Fisher's exact test.
    pub(super) fn best(&self) -> Option<Contrast> {
        let mut tried = Vec::new();
        let tables = self.with.iter().zip(self.known);
        for (table, all) in tables.filter(|(_, all)| !all.contains(&0)) {
            for (own, &with) in table.iter() {
                tried.push((own.clone(), with, all));
                if let &Trait::Group(group) = own {
                    let without = [all[0] - with[0], all[1] - with[1]];
                    tried.push((Trait::LacksGroup(group), without, all));
                }
            }
        }
        let limit = (SIGNIFICANCE / tried.len() as f64).ln();
        let share = |with: Counts, all: Counts, at: usize| with[at] as f64 / all[at] as f64;
        let wide = tried
            .into_iter()
            .filter(|&(_, with, all)| share(with, all, 0) - share(with, all, 1) >= LEAST_GAP);
        let scored = wide.map(|(own, with, all)| (ln_fisher_tail(with, all), own, with, all));
        let (_, own, with, all) = scored
            .filter(|scored| scored.0 <= limit)
            .min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        Some(Contrast {
            what: own.words(),
            failures: all[0],
            failures_with: with[0],
            successes: all[1],
            successes_with: with[1],
        })
    }
}

fn has_split_hello(handshake: &Handshake) -> Option<bool> {
    let is_hello = |f: &&Flight| f.from == Side::Client && f.label.contains("ClientHello");
    let flight = handshake.flights.iter().find(is_hello);
    let message = (handshake.messages.first()).filter(|message| message.from == Side::Client);
    if let Some((flight, &Message { bytes, .. })) = flight.zip(message) {
        return Some(flight.packets > 1 && flight.bytes / flight.packets < bytes && bytes > 500);
    }
    // Where the ClientHello never arrived whole, its diagnosis tells.
    let mut codes = handshake.findings.iter().map(|finding| finding.code);
    codes
        .any(|code| matches!(code, Code::LargePacketsDropped | Code::SplitHello))
        .then_some(true)
}

impl Trait {
    fn words(&self) -> String {
        match self {
            Self::SplitHello => "had a ClientHello of more than one packet".into(),
            Self::Group(group) => format!("offered {}", group_name(*group, None)),
            Self::LacksGroup(group) => format!("did not offer {}", group_name(*group, None)),
            Self::Name(name) => format!("asked for {name:.255}"),
            Self::Server(server) => format!("went to {server}"),
            Self::Client(client) => format!("came from {client}"),
            Self::Minute(minute) => format!("began in minute {} of the capture", minute + 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(handshakes: impl Iterator<Item = (u8, bool)>) -> Option<Contrast> {
        let mut contrasts = Contrasts::default();
        for (host, is_complete) in handshakes {
            let mut handshake = Handshake::default();
            handshake.client = ([10, 0, 0, host], 1).into();
            handshake.outcome = if is_complete {
                Outcome::Complete
            } else {
                Outcome::Failed
            };
            contrasts.add(&handshake);
        }
        contrasts.best()
    }

    #[test]
    fn one_failing_client_is_named_and_chance_is_not() {
        let named = best((0..40).map(|number| (number % 4, number % 4 > 0))).unwrap();
        assert_eq!(
            (&*named.what, named.failures_with, named.successes_with),
            ("came from 10.0.0.0", 10, 0)
        );
        assert!(best((0..40).map(|host| (host, host > 0))).is_none());
        assert!(best((0..200).map(|number| (number % 4, number % 5 > 0))).is_none());
    }
}
