//! Servers' first flights against what may be sent without waiting.

use itertools::Itertools;
use tlsprof_dissect::Certificate;

use super::{Bars, Chart, MOST_BARS, Quantity};
use crate::render::palette::{PALE, SERIES};
use crate::render::text::{when, whole};
use crate::stats::sum_of;

/// One server's first flight.
pub(crate) struct FlightBar {
    pub(crate) label: String,
    /// What tells it from another bar with that label, the most telling first.
    pub(crate) details: Vec<String>,
    /// The bytes of the chain's keys, of its signatures, and of all of it. None if it is unreadable.
    pub(crate) chain: Option<[u64; 3]>,
    pub(crate) flight_bytes: u64,
    /// The initial congestion window, or QUIC's amplification limit.
    pub(crate) limit_bytes: Option<u64>,
}

impl FlightBar {
    pub(crate) fn split(chain: &[Certificate]) -> Option<[u64; 3]> {
        let keys = sum_of(chain, |c| c.public_key_bytes).unwrap_or(0);
        let signatures = sum_of(chain, |c| c.signature_bytes).unwrap_or(0);
        let all = sum_of(chain, |c| Some(c.der_bytes))?;
        (!chain.is_empty()).then_some([keys, signatures, all])
    }

    /// Each flight, split by purpose, with a line where the sender must stop and wait.
    /// `assumptions` says in a sentence where the limits come from.
    pub(crate) fn chart(flights: &[Self], assumptions: &str) -> Option<Chart> {
        let series = [
            ("certificate keys", SERIES[0]),
            ("certificate signatures", SERIES[5]),
            ("rest of the chain", SERIES[2]),
            ("rest of the flight", SERIES[1]),
            ("flight, chain encrypted or compressed", PALE),
        ];
        let mut bars = Bars::new(Quantity::new("Server's first flight", "bytes"), series);
        bars.rule = Some("limit without waiting");
        for (flight, label) in flights
            .iter()
            .zip(distinct_labels(&flights[..flights.len().min(MOST_BARS)]))
        {
            let parts = flight.parts().map(|bytes| bytes as f64);
            let row = bars.row(&label, parts, &flight.note());
            row.rule = flight.limit_bytes.map(|bytes| bytes as f64);
        }
        let which = format!("The first {MOST_BARS} of {} chains. ", flights.len());
        let subtitle = when(flights.len() > MOST_BARS, which) + assumptions;
        let title = "Each chain's flight against the initial window";
        (!flights.is_empty()).then(|| Chart::new("chain-against-window", title, &subtitle, bars))
    }

    fn parts(&self) -> [u64; 5] {
        match self.chain {
            Some([keys, signatures, chain]) if chain <= self.flight_bytes => {
                let rest = chain.saturating_sub(keys + signatures);
                [keys, signatures, rest, self.flight_bytes - chain, 0]
            }
            _ => [0, 0, 0, 0, self.flight_bytes],
        }
    }

    fn note(&self) -> String {
        let over = (self.flight_bytes).saturating_sub(self.limit_bytes.unwrap_or(u64::MAX));
        let over = when(over > 0, format!(", {} over", whole(over)));
        format!("{} B{over}", whole(self.flight_bytes))
    }
}

/// A label that several bars have gains the details in which they differ, or else a number.
fn distinct_labels(flights: &[FlightBar]) -> Vec<String> {
    let detailed = |flight: &FlightBar| {
        let alike = flights.iter().filter(|other| other.label == flight.label);
        let differs = |at: usize| {
            alike
                .clone()
                .any(|other| other.details.get(at) != flight.details.get(at))
        };
        let details = (0..)
            .zip(&flight.details)
            .filter(|&(at, detail)| differs(at) && !detail.is_empty());
        let details = details.map(|(_, detail)| detail).join(", ");
        flight.label.clone() + &when(!details.is_empty(), format!(" ({details})"))
    };
    let labels = flights.iter().map(detailed).collect_vec();
    let numbered = |(at, label): (usize, &String)| {
        let count = |among: &[String]| among.iter().filter(|&other| other == label).count();
        label.clone()
            + &when(
                count(&labels) > 1,
                format!(", chain {}", count(&labels[..=at])),
            )
    };
    labels.iter().enumerate().map(numbered).collect()
}
