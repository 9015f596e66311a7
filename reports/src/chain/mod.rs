//! The results of `tlsprof chain`, for people and for spreadsheets.

mod detail;
mod plan;
mod row;

use std::cmp::Reverse;

use tlsprof_dissect::chain::{Assessment, Forecast};
use tlsprof_dissect::units::format_count;
use tlsprof_dissect::{Side, Transport};

use crate::text::plural;
use crate::{Chart, Document, FlightBar, Table};
pub use plan::{plan_document, plan_rows};
pub use row::csv_rows;

/// Of many chains, the costliest are shown in full, and more in the overview.
const MOST_IN_FULL: usize = 10;
const MOST_IN_OVERVIEW: usize = 100;

/// The answer, then each chain in full. `remarks` are sentences on the inputs as a whole.
pub fn document(chains: &[Assessment], remarks: &[String]) -> Document {
    let mut ranked: Vec<_> = chains.iter().collect();
    ranked.sort_by_key(|c| Reverse((worst(c), c.chain_bytes, c.flight_bytes)));
    let mut document = Document::new("Certificate chains");
    document.answer(answer(&ranked));
    if ranked.len() > 1 {
        document.table(overview(&ranked));
    }
    if ranked.len() > MOST_IN_FULL {
        document.note(format!(
            "The {MOST_IN_FULL} costliest follow in full. --server picks others, and --format json has all."
        ));
    }
    for remark in remarks {
        document.note(remark);
    }
    let bars: Vec<_> = ranked.iter().copied().filter_map(bar).collect();
    if !bars.is_empty() {
        let limits = "Each limit is what leaves before the server must wait, under the conditions given with its chain.";
        document.chart(Chart::flights_against_window(&bars, limits));
    }
    for chain in ranked.iter().take(MOST_IN_FULL) {
        detail::describe(&mut document, chain);
    }
    document
}

fn answer(ranked: &[&Assessment]) -> String {
    let servers: Vec<_> = ranked
        .iter()
        .filter(|chain| chain.side == Side::Server)
        .collect();
    let count = |test: fn(&Assessment) -> bool| servers.iter().filter(|c| test(c)).count() as u64;
    match servers[..] {
        [] => "No server sent a certificate chain.".to_owned(),
        [only] => verdict(only),
        _ => {
            let mut text = format!(
                "{}: {} with extra round trips, {} without.",
                plural(servers.len() as u64, "server chain"),
                format_count(count(|chain| as_asked(chain) > Some(0))),
                format_count(count(|chain| as_asked(chain) == Some(0))),
            );
            if let more @ 1.. = count(|chain| worst(chain) > as_asked(chain)) {
                text += &format!(
                    " {} would cost more once SCTs and the staple follow the issuers.",
                    format_count(more)
                );
            }
            if let unreadable @ 1.. = count(|chain| chain.chain_bytes.is_none()) {
                text += &format!(" {} could not be read.", format_count(unreadable));
            }
            text
        }
    }
}

/// The extra round trips as captured or on a usual path, whichever are more.
fn as_asked(chain: &Assessment) -> Option<u32> {
    chain
        .extra_round_trips
        .max(chain.usual_path_extra_round_trips)
}

/// The same, or those after SCTs and the staple have followed new issuers.
fn worst(chain: &Assessment) -> Option<u32> {
    let reissue = chain.reissue.as_ref();
    as_asked(chain).max(reissue.and_then(|new| new.extra_round_trips_if_all_change))
}

fn verdict(chain: &Assessment) -> String {
    let Some(bytes) = chain.chain_bytes else {
        return "The chain could not be read, so its size is unknown.".to_owned();
    };
    let bytes = format_count(bytes.into());
    let subject = match &chain.reissue {
        Some(reissue) => format!(
            "With {}, the chain of {bytes} bytes (now {})",
            reissue.changes.join(" and "),
            number(Some(reissue.chain_bytes_before))
        ),
        None => format!("The chain of {bytes} bytes"),
    };
    let over = transport_name(chain.transport);
    let waits = chain
        .forecast()
        .is_some_and(|forecast| forecast.extra_round_trips > 0);
    let mut text = match (chain.extra_round_trips, chain.headroom_bytes) {
        (None, _) => format!("{subject} costs an unknown number of round trips."),
        (Some(rounds), None) => {
            format!("{subject} took {} over {over} here.", round_trips(rounds))
        }
        (Some(0), Some(spare)) => format!(
            "{subject} fits: no extra round trip over {over}, with {} bytes to spare.",
            format_count(spare.into())
        ),
        (Some(rounds), Some(_)) if waits => format!(
            "{subject} does not fit: {} over {over}.",
            round_trips(rounds)
        ),
        (Some(rounds), _) => format!(
            "{subject} fits the initial window, yet a handshake took {}; `tlsprof analyze` says why.",
            round_trips(rounds)
        ),
    };
    if let Some(rounds) = chain
        .usual_path_extra_round_trips
        .filter(|&rounds| Some(rounds) > chain.extra_round_trips)
    {
        text += &format!(" On a usual path it would cost {}.", round_trips(rounds));
    }
    let if_all_change = chain
        .reissue
        .as_ref()
        .and_then(|r| r.extra_round_trips_if_all_change);
    if let Some(rounds) = if_all_change.filter(|&rounds| Some(rounds) > as_asked(chain)) {
        text += &format!(
            " That leaves SCTs or the staple classical: once they follow, it costs {}.",
            round_trips(rounds)
        );
    }
    let only_quic_waits = chain
        .quic
        .filter(|quic| !waits && quic.extra_round_trips > 0);
    if let Some(quic) = only_quic_waits {
        text += &format!(
            " Over QUIC it would cost {}.",
            round_trips(quic.extra_round_trips)
        );
    }
    if let Some(remedy) = chain.remedies.first() {
        text += &format!(" {}.", remedy.change);
    }
    text
}

fn overview(ranked: &[&Assessment]) -> Table {
    let headers = [
        "chain",
        "bytes",
        "flight",
        "extra RTTs",
        "margin",
        "findings",
    ];
    let mut table = Table::new(headers);
    for chain in ranked.iter().take(MOST_IN_OVERVIEW) {
        table.row([
            chain.name(),
            number(chain.chain_bytes),
            number(chain.flight_bytes),
            match (chain.extra_round_trips, worst(chain)) {
                (Some(least), Some(most)) if most > least => format!("{least} to {most}"),
                (rounds, _) => number(rounds),
            },
            known_forecast(chain).map_or_else(|| number(None), margin),
            chain.findings.len().to_string(),
        ]);
    }
    if let more @ 1.. = ranked.len().saturating_sub(MOST_IN_OVERVIEW) {
        table.row([format!("and {} more", format_count(more as u64))]);
    }
    table.text_columns([0])
}

fn bar(chain: &Assessment) -> Option<FlightBar> {
    let flight = chain.flight_bytes?;
    let limit = known_forecast(chain).map(|forecast| match forecast.extra_round_trips {
        0 => flight + forecast.headroom_bytes,
        _ => limit(forecast),
    });
    let splits = chain
        .certificates
        .iter()
        .flatten()
        .filter(|_| chain.certificate_compression.is_none());
    let certificates: Vec<_> = splits.map(|split| split.certificate.clone()).collect();
    Some(FlightBar::new(
        &chain.name(),
        &certificates,
        flight.into(),
        limit.map(u64::from),
    ))
}

/// None where the server showed that its limits are not the model's.
fn known_forecast(chain: &Assessment) -> Option<&Forecast> {
    chain.forecast().filter(|_| chain.headroom_bytes.is_some())
}

/// The most that leaves without waiting.
fn limit(forecast: &Forecast) -> u32 {
    match forecast.extra_round_trips {
        0 => forecast.flight_bytes + forecast.headroom_bytes,
        _ => forecast.first_round_bytes,
    }
}

/// How far a flight is from that limit, and on which side.
fn margin(forecast: &Forecast) -> String {
    let bytes = number(Some(forecast.flight_bytes.abs_diff(limit(forecast))));
    match forecast.extra_round_trips {
        0 => format!("{bytes} spare"),
        _ => format!("{bytes} over"),
    }
}

fn number(value: Option<u32>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| format_count(value.into()))
}

fn round_trips(count: u32) -> String {
    match count {
        0 => "no extra round trip".to_owned(),
        _ => plural(count.into(), "extra round trip"),
    }
}

fn transport_name(transport: Transport) -> &'static str {
    match transport {
        Transport::Tcp => "TCP",
        Transport::Quic => "QUIC",
    }
}
