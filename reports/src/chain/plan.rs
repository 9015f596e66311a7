//! The results of `tlsprof chain --plan`.

use serde::Serialize;
use tlsprof_dissect::chain::{Cost, Costed, Deployment, Plan};

use super::detail::assumptions;
use super::number;
use crate::text::plural;
use crate::{Chart, Document, FlightBar, Table};

/// A table and a chart for each plan.
pub fn plan_document(plans: &[Plan]) -> Document {
    let mut document = Document::new("What post-quantum certificates would cost");
    for (index, plan) in plans.iter().enumerate() {
        if plans.len() > 1 {
            document.heading(&plan.name);
        }
        document.answer(answer(plan)).table(table(plan));
        let conditions = assumptions(&plan.conditions);
        document.note(format!(
            "Sizes are bytes. +RTT is extra round trips, and initcwnd the least that leaves none; \
             \"none\" means that QUIC's amplification limit costs one whatever the window. {conditions}"
        ));
        document.chart(chart(plan, index));
        let options = plan.options.iter();
        document.facts(options.filter_map(|c| Some((label(c.option), meaning(c.option, plan)?))));
        let whole = plan
            .options
            .iter()
            .find(|c| c.option == Deployment::WithScts);
        if let Some(whole) = whole {
            let sentences = whole.assumptions.join(" ");
            document.note(format!("\"{}\" assumes: {sentences}", label(whole.option)));
        }
    }
    document
}

fn answer(plan: &Plan) -> String {
    let find = |option| plan.options.iter().find(|c| c.option == option);
    let (whole, what) = match plan.scts {
        0 => (find(Deployment::WholeChain), "the whole chain"),
        _ => (find(Deployment::WithScts), "the whole chain and its SCTs"),
    };
    let mut text = format!("With {} for {what}, ", plan.algorithm);
    text += &match whole.map(|c| (c.tcp.forecast.extra_round_trips, c.tcp.initcwnd_needed)) {
        None => "TLS cannot carry the certificates.".to_owned(),
        Some((0, _)) => "the flight fits TCP's first round.".to_owned(),
        Some((rounds, window)) => format!(
            "TCP takes {}, or none with initcwnd {}.",
            plural(rounds.into(), "extra round trip"),
            number(window)
        ),
    };
    let new = || {
        plan.options
            .iter()
            .filter(|c| c.option != Deployment::Today)
    };
    let fitting = |cost: fn(&Costed) -> &Cost| {
        new()
            .filter(|c| cost(c).forecast.extra_round_trips == 0)
            .count()
    };
    format!(
        "{text} Options with no extra round trip: {} of {} over TCP, and {} over QUIC.",
        fitting(|c| &c.tcp),
        new().count(),
        fitting(|c| &c.quic)
    )
}

fn table(plan: &Plan) -> Table {
    let mut table = Table::new([
        "option",
        "chain",
        "flight",
        "TCP +RTT",
        "initcwnd",
        "QUIC +RTT",
        "initcwnd",
    ]);
    let rounds = |cost: &Cost| cost.forecast.extra_round_trips.to_string();
    let window = |cost: &Cost| {
        cost.initcwnd_needed
            .map_or("none".into(), |n| n.to_string())
    };
    for costed in &plan.options {
        table.row([
            label(costed.option).to_owned(),
            number(Some(costed.chain_bytes)),
            number(Some(costed.tcp.forecast.flight_bytes)),
            rounds(&costed.tcp),
            window(&costed.tcp),
            rounds(&costed.quic),
            window(&costed.quic),
        ]);
    }
    table.text_columns([0])
}

fn chart(plan: &Plan, index: usize) -> Chart {
    let bars = |costed: &Costed| {
        let split = match costed.option {
            Deployment::Compressed => &[][..],
            _ => &costed.certificates,
        };
        [("TCP", costed.tcp), ("QUIC", costed.quic)].map(|(transport, Cost { forecast, .. })| {
            FlightBar::new(
                &format!("{}, {transport}", label(costed.option)),
                split,
                forecast.flight_bytes.into(),
                Some(super::limit(&forecast).into()),
            )
        })
    };
    let bars: Vec<_> = plan.options.iter().flat_map(bars).collect();
    let name = match index {
        0 => "plan".to_owned(),
        _ => format!("plan-{}", index + 1),
    };
    let title = format!(
        "Each way to deploy {}, against the first round",
        plan.algorithm
    );
    Chart::flights(&name, &title, &bars, &assumptions(&plan.conditions))
}

fn label(option: Deployment) -> &'static str {
    match option {
        Deployment::Today => "Today",
        Deployment::LeafOnly => "Leaf only",
        Deployment::WholeChain => "Whole chain",
        Deployment::WithScts => "With SCTs",
        Deployment::FalconIssuers => "Falcon issuers",
        Deployment::NoIntermediate => "No intermediate",
        Deployment::Compressed => "Compressed",
        Deployment::MerkleStandalone => "Merkle, standalone",
        Deployment::MerkleLandmark => "Merkle, landmark",
        _ => tlsprof_dissect::Key::name(option),
    }
}

/// What an option is, and its catch.
fn meaning(option: Deployment, plan: &Plan) -> Option<&'static str> {
    Some(match option {
        Deployment::LeafOnly => {
            "Issuers stay as they are. If they are classical, a quantum computer can still forge the chain."
        }
        Deployment::WholeChain => "Leaf and issuers. Any SCTs and staple stay classical.",
        Deployment::WithScts if plan.scts == 0 => {
            "This leaf has no SCTs, so this row adds those of a public CA. The rows below have them only with --scts."
        }
        Deployment::WithScts => "SCTs and any staple change too, here and in the rows below.",
        Deployment::FalconIssuers => "falcon512 makes every signature but the handshake's.",
        Deployment::NoIntermediate => {
            "Only the leaf is sent. Clients that lack the intermediate will fail."
        }
        Deployment::Compressed => {
            "The best of zlib, Brotli and zstd, for clients that offer it. Keys and signatures do not shrink."
        }
        Deployment::MerkleStandalone => {
            "A draft: 12 hashes and two cosignatures replace the issuers and SCTs."
        }
        Deployment::MerkleLandmark => {
            "A draft: 23 hashes replace them, only for clients with a recent landmark."
        }
        _ => return None,
    })
}

/// One option of one chain: a line of JSON Lines or CSV.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    algorithm: &'a str,
    option: Deployment,
    chain_bytes: u32,
    tcp_flight_bytes: u32,
    tcp_extra_round_trips: u32,
    tcp_initcwnd_needed: Option<u32>,
    quic_flight_bytes: u32,
    quic_extra_round_trips: u32,
    quic_initcwnd_needed: Option<u32>,
    note: Option<&'a str>,
}

/// A flat row for each option of each plan.
pub fn plan_rows(plans: &[Plan]) -> impl Iterator<Item = impl Serialize> {
    plans.iter().flat_map(|plan| {
        plan.options.iter().map(move |costed| Row {
            name: &plan.name,
            algorithm: plan.algorithm,
            option: costed.option,
            chain_bytes: costed.chain_bytes,
            tcp_flight_bytes: costed.tcp.forecast.flight_bytes,
            tcp_extra_round_trips: costed.tcp.forecast.extra_round_trips,
            tcp_initcwnd_needed: costed.tcp.initcwnd_needed,
            quic_flight_bytes: costed.quic.forecast.flight_bytes,
            quic_extra_round_trips: costed.quic.forecast.extra_round_trips,
            quic_initcwnd_needed: costed.quic.initcwnd_needed,
            note: meaning(costed.option, plan),
        })
    })
}
