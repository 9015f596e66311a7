//! One target, with each of its handshakes.

use std::io;
use std::net::SocketAddr;

use serde::Serialize;
use tlsprof_dissect::algorithms::version_name;
use tlsprof_dissect::{SCHEMA_VERSION, Transport};

use super::endpoint::{Attempt, Endpoint, Facts, Groups};
use super::fleet::add_groups;
use crate::export;
use crate::render::document::{Document, Table};
use crate::render::text::{known, plural, time, when, whole};
use crate::views::common::View;

#[derive(Serialize)]
pub struct Single<'a> {
    schema_version: u32,
    server: Option<SocketAddr>,
    #[serde(flatten)]
    first: &'a Endpoint,
    other_addresses: &'a [Endpoint],
}

/// The fields of an endpoint that each of its attempts repeats.
#[derive(Serialize)]
struct Origin {
    target: String,
    address: Option<SocketAddr>,
    transport: Transport,
    reason: Option<String>,
    ready: Option<bool>,
    remedy: Option<&'static str>,
    version: Option<u16>,
    post_quantum_groups: Option<Groups>,
    chain_bytes: Option<u32>,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    attempt: &'a Attempt,
    #[serde(flatten)]
    origin: Origin,
}

impl<'a> Single<'a> {
    pub fn new(first: &'a Endpoint, other_addresses: &'a [Endpoint]) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            server: first.facts.address,
            first,
            other_addresses,
        }
    }

    fn attempts(&self) -> impl Iterator<Item = (&Attempt, &Facts)> {
        let endpoints = [self.first].into_iter().chain(self.other_addresses);
        endpoints.flat_map(|endpoint| endpoint.attempts.iter().map(|a| (a, &endpoint.facts)))
    }
}

impl View for Single<'_> {
    fn text(&self) -> Document {
        let Endpoint { facts, words, .. } = self.first;
        let mut document = Document::new(format!("Probe of {}", facts.target));
        let address = facts.address.map(|a| a.to_string()).unwrap_or_default();
        let has_others = !self.other_addresses.is_empty();
        let place = when(has_others, format!("At {address}: "));
        document.answer(place + &facts.explanation);
        if let Some(remedy) = facts.remedy {
            document.paragraph(format!("Remedy: {remedy}"));
        }
        let others = self.other_addresses.iter();
        let differing = others.filter(|other| other.words.result != words.result);
        if let count @ 1.. = differing.count() {
            document.trouble(format!(
                "The result differs at {count} of this name's {} addresses; see below.",
                self.other_addresses.len() + 1
            ));
        }
        let found = known([
            ("Version", facts.version.map(|v| version_name(v).into())),
            ("Post-quantum groups", words.group_names.clone()),
            ("Chain", facts.chain_bytes.map(|n| plural(n, "byte"))),
            (
                "With ML-DSA-44",
                predicted(facts.predicted_mldsa44_extra_round_trips),
            ),
            (
                "With ML-DSA-65",
                predicted(facts.predicted_mldsa65_extra_round_trips),
            ),
        ]);
        if !found.is_empty() {
            document.facts(found);
        }
        document.items(&words.extra_round_trips);

        let attempts = self.first.attempts.iter().chain(&self.first.follow_ups);
        let table = Table::of(attempts)
            .text("Shape", |a| a.words.shape)
            .number("Bytes", |a| whole(a.hello_bytes))
            .text("Last step", |a| a.words.reached)
            .text("Result", |a| &a.words.result)
            .number("Time", |a| time(a.time_us));
        document.heading(format!("Handshakes with {address}"));
        document.table(table).note(&words.legend);
        add_groups(&mut document, self.other_addresses, false);
        document
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.attempts().map(|(attempt, facts)| Row {
            attempt,
            origin: Origin::of(facts.clone()),
        })
    }

    /// The CSV writer flattens tuples, and not fields.
    fn csv(&self) -> io::Result<Vec<u8>> {
        export::csv(
            (self.attempts()).map(|(attempt, facts)| (attempt, Origin::of(facts.for_csv()))),
        )
    }
}

impl Origin {
    fn of(facts: Facts) -> Self {
        Self {
            target: facts.target,
            address: facts.address,
            transport: facts.transport,
            reason: facts.reason,
            ready: facts.ready,
            remedy: facts.remedy,
            version: facts.version,
            post_quantum_groups: facts.post_quantum_groups,
            chain_bytes: facts.chain_bytes,
        }
    }
}

fn predicted(round_trips: Option<u32>) -> Option<String> {
    Some(format!(
        "{} (predicted)",
        plural(round_trips?, "extra round trip")
    ))
}
