//! What `chain` says, for people and for spreadsheets.

mod detail;
mod loss;
mod plan;
mod row;

use std::cmp::Reverse;
use std::io;

use itertools::Itertools;
pub use plan::Plans;
use serde::Serialize;
use tlsprof_dissect::chain::{Assessment, Forecast, Path};
use tlsprof_dissect::{Code, Key, Side, Transport};

use super::common::View;
use crate::export;
use crate::render::chart::FlightBar;
use crate::render::document::{Document, Table};
use crate::render::text::{first_of, list, plural, time, when, whole};

/// Of many chains, the costliest are shown in full, and more in the overview.
const MOST_IN_FULL: usize = 10;
const MOST_IN_OVERVIEW: usize = 100;

#[derive(Serialize)]
pub struct Chains {
    pub schema_version: u32,
    pub chains: Vec<Assessment>,
    pub handshakes_without_chain: u64,
    pub gate_failures: Vec<String>,
    #[serde(serialize_with = "loss::serialize")]
    pub lossy_path: Option<Path>,
    #[serde(skip)]
    pub has_gates: bool,
}

impl View for Chains {
    /// The answer, then each chain in full.
    fn text(&self) -> Document {
        let mut ranked = self.chains.iter().collect_vec();
        ranked.sort_by_key(|c| Reverse((worst(c), c.chain_bytes, c.flight_bytes)));
        let mut document = Document::new("Certificate chains");
        document.answer(answer(&ranked) + &self.tail_in_words().unwrap_or_default());
        for (code, fault) in [
            (
                Code::LeafOnly,
                "lacks its leaf's issuer, which many clients do not fetch",
            ),
            (
                Code::MessageTooLarge,
                "comes with a message that Java refuses for its size",
            ),
        ] {
            let faulty = ranked.iter().filter(|chain| has_finding(chain, code));
            let names = faulty.map(|chain| chain.name()).collect_vec();
            if !names.is_empty() {
                document.trouble(format!("The chain of {} {fault}.", first_of(&names, 3)));
            }
        }
        if ranked.len() > 1 {
            document.table(overview(&ranked));
        }
        if ranked.len() > MOST_IN_FULL {
            document.note(format!(
                "The {MOST_IN_FULL} costliest follow in full. --server picks others, and --format json has all."
            ));
        }
        if let count @ 1.. = self.handshakes_without_chain {
            document.note(
                plural(count, "handshake")
                    + " had no chain: resumed, or ended before one was sent.",
            );
        }
        if self.has_gates && self.gate_failures.is_empty() {
            document.note(plural(ranked.len(), "chain") + " checked: every gate passed.");
        }
        let bars = ranked.iter().copied().filter_map(bar).collect_vec();
        let limits = "Each limit is what the server can send before it must wait, under the conditions given with its chain.";
        document.charts(FlightBar::chart(&bars, limits));
        for chain in ranked.iter().take(MOST_IN_FULL) {
            detail::describe(&mut document, chain);
        }
        if let Some(path) = &self.lossy_path {
            self.add_tails(&mut document, &ranked, path);
        }
        document
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        self.chains.iter()
    }

    fn csv(&self) -> io::Result<Vec<u8>> {
        export::csv(self.chains.iter().map(row::row))
    }
}

impl Chains {
    /// For a lone server chain.
    fn tail_in_words(&self) -> Option<String> {
        let servers = self
            .chains
            .iter()
            .filter(|chain| chain.side == Side::Server);
        let chain = servers.exactly_one().ok()?;
        let latency = chain.tail(chain.transport)?.latency_us;
        Some(format!(
            " Under {}, a handshake over {} would take {} at the median and {} at p95.",
            self.lossy_path?.describe(),
            chain.transport.name().to_uppercase(),
            time(latency.p50),
            time(latency.p95)
        ))
    }

    fn add_tails(&self, document: &mut Document, ranked: &[&Assessment], path: &Path) {
        let shown = ranked.iter().filter(|chain| chain.under_loss.is_some());
        let named = |chain: &&Assessment| {
            let name = when(ranked.len() > 1, chain.name() + ", ");
            let tails = loss::Tails::of(chain).0.into_iter();
            tails.map(move |(transport, tail)| (name.clone() + &transport, tail))
        };
        let tails = loss::Tails(shown.take(MOST_IN_FULL).flat_map(named).collect());
        document.heading(format!("Latency under {}", path.describe()));
        if tails.0.is_empty() {
            document.note(
                "It is unknown: no server's chain is readable and short enough to be played.",
            );
            return;
        }
        tails.add_to(document, "over");
        let is_used = |over: &Transport| ranked.iter().any(|chain| chain.tail(*over).is_some());
        let transports = Transport::ALL.iter().copied().filter(is_used);
        document.note(loss::assumptions(path, transports));
        document.charts(tails.chart("under-loss", path));
    }
}

fn answer(ranked: &[&Assessment]) -> String {
    let servers = Vec::from_iter(ranked.iter().filter(|chain| chain.side == Side::Server));
    let count = |test: fn(&Assessment) -> bool| servers.iter().filter(|c| test(c)).count();
    match servers[..] {
        [] => return "No server sent a certificate chain.".to_owned(),
        [only] => return verdict(only),
        _ => {}
    }
    let transports = servers.iter().map(|chain| chain.transport).unique();
    let mut text = format!(
        "{} over {}: {} with extra round trips, {} without.",
        plural(servers.len(), "server chain"),
        list(transports.map(|transport| transport.name().to_uppercase())),
        whole(count(|chain| as_asked(chain) > Some(0))),
        whole(count(|chain| as_asked(chain) == Some(0))),
    );
    let waits_over_quic =
        |chain: &Assessment| chain.quic.is_some_and(|quic| quic.extra_round_trips > 0);
    let only_over_quic = servers
        .iter()
        .filter(|c| as_asked(c) == Some(0) && waits_over_quic(c));
    let names = only_over_quic.map(|chain| chain.name()).collect_vec();
    if !names.is_empty() {
        text += &format!(
            " Over QUIC, {} would have extra round trips too.",
            first_of(&names, 3)
        );
    }
    if let more @ 1.. = count(|chain| worst(chain) > as_asked(chain)) {
        let more = whole(more);
        text += &format!(
            " {more} would cost more if the SCTs and the OCSP staple used the issuers' algorithm too."
        );
    }
    if let unreadable @ 1.. = count(|chain| chain.chain_bytes.is_none()) {
        text += &format!(" {} could not be read.", whole(unreadable));
    }
    text
}

/// The extra round trips as captured or on a usual path, whichever are more.
fn as_asked(chain: &Assessment) -> Option<u32> {
    (chain.extra_round_trips).max(chain.usual_path_extra_round_trips)
}

/// The extra round trips if the SCTs and the staple change along with the issuers.
fn if_all_change(chain: &Assessment) -> Option<u32> {
    chain.reissue.as_ref()?.extra_round_trips_if_all_change
}

fn worst(chain: &Assessment) -> Option<u32> {
    as_asked(chain).max(if_all_change(chain))
}

fn has_finding(chain: &Assessment, code: Code) -> bool {
    chain.findings.iter().any(|finding| finding.code == code)
}

fn verdict(chain: &Assessment) -> String {
    let Some(bytes) = chain.chain_bytes.map(whole) else {
        return "The chain could not be read, so its size is unknown.".to_owned();
    };
    let subject = match &chain.reissue {
        Some(reissue) => format!(
            "With {}, the chain of {bytes} bytes (now {})",
            reissue.changes.join(" and "),
            whole(reissue.chain_bytes_before)
        ),
        None => format!("The chain of {bytes} bytes"),
    };
    let over = chain.transport.name().to_uppercase();
    let waits = chain.forecast().is_some_and(|f| f.extra_round_trips > 0);
    let cost = round_trips(chain.extra_round_trips.unwrap_or(0));
    let mut text = match (chain.extra_round_trips, chain.headroom_bytes.map(whole)) {
        (None, _) => format!("{subject} costs an unknown number of round trips."),
        (_, None) => format!("{subject} took {cost} over {over} here."),
        (Some(0), Some(spare)) => {
            format!("{subject} fits: {cost} over {over}, with {spare} bytes to spare.")
        }
        _ if has_finding(chain, Code::LongCaList) => format!(
            "{subject} shares its flight with a long list of acceptable CAs, which does not fit: {cost} over {over}."
        ),
        _ if waits => format!("{subject} does not fit: {cost} over {over}."),
        _ => format!(
            "{subject} fits the initial congestion window, but a handshake took {cost}. `tlsprof analyze` says why."
        ),
    };
    let usual = chain.usual_path_extra_round_trips;
    if let Some(cost) = when(usual > chain.extra_round_trips, usual).map(round_trips) {
        text += &format!(" On a usual path it would cost {cost}.");
    }
    if let Some(cost) = when(worst(chain) > as_asked(chain), worst(chain)).map(round_trips) {
        text += &format!(
            " That leaves the SCTs or the OCSP staple classical. If they change too, the chain costs {cost}."
        );
    }
    if let Some(rounds @ 1..) = when(!waits, chain.quic).map(|quic| quic.extra_round_trips) {
        text += &format!(" Over QUIC it would cost {}.", round_trips(rounds));
    }
    text.extend(chain.remedies.first().map(|r| format!(" {}.", r.change)));
    text
}

fn overview(ranked: &[&Assessment]) -> Table {
    let mut table = Table::of(ranked.iter().take(MOST_IN_OVERVIEW))
        .text("chain", |chain| chain.name())
        .number("bytes", |chain| number(chain.chain_bytes))
        .number("flight", |chain| number(chain.flight_bytes))
        .number("extra RTTs", |c| match (c.extra_round_trips, worst(c)) {
            (Some(least), Some(most)) if most > least => format!("{least} to {most}"),
            (rounds, _) => number(rounds),
        })
        .number("margin", |c| known_forecast(c).map_or(number(None), margin))
        .number("findings", |chain| chain.findings.len())
        .table;
    if let more @ 1.. = ranked.len().saturating_sub(MOST_IN_OVERVIEW) {
        table.row([format!("and {} more", whole(more))]);
    }
    table
}

fn bar(chain: &Assessment) -> Option<FlightBar> {
    let flight = chain.flight_bytes?;
    let splits = chain.certificates.iter().flatten();
    let certificates = splits.map(|split| split.certificate.clone()).collect_vec();
    Some(FlightBar {
        label: chain.name(),
        details: vec![
            first_of(&chain.servers.iter().collect_vec(), 1),
            chain.transport.name().to_uppercase(),
        ],
        chain: FlightBar::split(&certificates).filter(|_| chain.certificate_compression.is_none()),
        flight_bytes: flight.into(),
        limit_bytes: known_forecast(chain).map(|forecast| limit(flight, forecast).into()),
    })
}

/// None where the server showed that its limits are not the model's.
fn known_forecast(chain: &Assessment) -> Option<&Forecast> {
    chain.forecast().filter(|_| chain.headroom_bytes.is_some())
}

/// The most bytes that can be sent without waiting.
fn limit(flight_bytes: u32, forecast: &Forecast) -> u32 {
    match forecast.extra_round_trips {
        0 => flight_bytes + forecast.headroom_bytes,
        _ => forecast.first_round_bytes,
    }
}

/// How far a flight is from that limit, and on which side.
fn margin(forecast: &Forecast) -> String {
    let flight = forecast.flight_bytes;
    let fits = forecast.extra_round_trips == 0;
    whole(flight.abs_diff(limit(flight, forecast))) + if fits { " spare" } else { " over" }
}

fn number(value: Option<u32>) -> String {
    value.map_or("-".into(), whole)
}

fn round_trips(count: u32) -> String {
    match count {
        0 => "no extra round trip".to_owned(),
        _ => plural(count, "extra round trip"),
    }
}
