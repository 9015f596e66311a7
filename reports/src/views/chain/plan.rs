//! The results of `tlsprof chain --plan`.

use itertools::Itertools;
use serde::Serialize;
use tlsprof_dissect::Transport;
use tlsprof_dissect::chain::{Cost, Costed, Deployment, Path, Plan};

use super::detail::assumptions;
use super::loss::{self, Tails};
use super::{limit, number};
use crate::render::chart::{Chart, FlightBar};
use crate::render::document::{Document, Table};
use crate::render::text::{known, list, plural, when, whole};
use crate::views::common::View;

#[derive(Serialize)]
pub struct Plans {
    pub schema_version: u32,
    pub plans: Vec<Plan>,
    #[serde(serialize_with = "loss::serialize")]
    pub lossy_path: Option<Path>,
}

impl View for Plans {
    /// A table and a chart for each plan.
    fn text(&self) -> Document {
        let mut document = Document::new("What post-quantum certificates would cost");
        for (index, plan) in self.plans.iter().enumerate() {
            if self.plans.len() > 1 {
                document.heading(&plan.name);
            }
            document.answer(answer(plan)).table(table(plan));
            let conditions = assumptions(&plan.conditions);
            document.note(format!(
                "Sizes are in bytes. +RTT is the number of extra round trips, and initcwnd is the smallest \
                 initial window that avoids them. \"no help\" means that no window does, because of QUIC's \
                 amplification limit. {conditions}"
        ));
            document.charts(chart(plan, index));
            let options = plan.options.iter().map(|costed| costed.option);
            document.facts(known(options.map(|o| (label(o), meaning(o, plan)))));
            if let Some(all) = find(plan, Deployment::WithScts) {
                let sentences = all.assumptions.join(" ");
                document.note(format!("\"{}\" assumes: {sentences}", label(all.option)));
            }
            if let Some(path) = &self.lossy_path {
                add_tails(&mut document, plan, index, path);
            }
        }
        document
    }

    fn rows(&self) -> impl Iterator<Item: Serialize> {
        (self.plans.iter()).flat_map(|plan| plan.options.iter().map(|costed| row(plan, costed)))
    }
}

fn add_tails(document: &mut Document, plan: &Plan, index: usize, path: &Path) {
    type Over = fn(&Costed) -> Cost;
    let costs: [(&str, Over); 2] = [("TCP", |own| own.tcp), ("QUIC", |own| own.quic)];
    let number = when(index > 0, format!("-{}", index + 1));
    for (transport, cost) in costs {
        let tail = |own: &Costed| (label(own.option).to_owned(), cost(own).under_loss);
        let tails = Tails(known(plan.options.iter().map(tail)));
        document.heading(format!(
            "Latency over {transport} under {}",
            path.describe()
        ));
        tails.add_to(document, "option");
        let name = format!("plan{number}-{}-under-loss", transport.to_lowercase());
        document.charts(tails.chart(&name, path).map(|mut chart| {
            chart.title += &format!(", over {transport}");
            chart
        }));
    }
    document.note(loss::assumptions(path, [Transport::Tcp, Transport::Quic]));
}

fn find(plan: &Plan, option: Deployment) -> Option<&Costed> {
    plan.options.iter().find(|costed| costed.option == option)
}

fn answer(plan: &Plan) -> String {
    let (option, what) = match plan.scts {
        0 => (Deployment::WholeChain, "the whole chain"),
        _ => (Deployment::WithScts, "the whole chain and its SCTs"),
    };
    let outcome = match find(plan, option).map(|costed| costed.tcp) {
        None => "TLS cannot carry the certificates".to_owned(),
        Some(tcp) if tcp.forecast.extra_round_trips == 0 => {
            "the flight fits TCP's initial window".to_owned()
        }
        Some(tcp) => format!(
            "TCP takes {}, or none with initcwnd {}",
            plural(tcp.forecast.extra_round_trips, "extra round trip"),
            number(tcp.initcwnd_needed)
        ),
    };
    let new = (plan.options.iter()).filter(|costed| costed.option != Deployment::Today);
    let fitting = |cost: fn(&Costed) -> Cost| {
        let fits = new
            .clone()
            .filter(|costed| cost(costed).forecast.extra_round_trips == 0);
        match fits
            .map(|costed| format!("\"{}\"", label(costed.option)))
            .collect_vec()
        {
            names if names.is_empty() => "every option has an extra round trip".to_owned(),
            names if names.len() == new.clone().count() => {
                "no option has an extra round trip".to_owned()
            }
            names if names.len() == 1 => format!("only {} has no extra round trip", names[0]),
            names => format!("{} have no extra round trip", list(names)),
        }
    };
    format!(
        "With {} for {what}, {outcome}. Over TCP, {}. Over QUIC, {}.",
        plan.algorithm,
        fitting(|costed| costed.tcp),
        fitting(|costed| costed.quic)
    )
}

fn table(plan: &Plan) -> Table {
    let window = |cost: Cost| (cost.initcwnd_needed).map_or("no help".into(), |n| n.to_string());
    Table::of(&plan.options)
        .text("option", |costed| label(costed.option))
        .number("chain", |costed| whole(costed.chain_bytes))
        .number("flight", |costed| whole(costed.tcp.forecast.flight_bytes))
        .number("TCP +RTT", |costed| costed.tcp.forecast.extra_round_trips)
        .number("initcwnd", |costed| window(costed.tcp))
        .number("QUIC +RTT", |costed| costed.quic.forecast.extra_round_trips)
        .number("initcwnd", |costed| window(costed.quic))
        .table
}

fn chart(plan: &Plan, index: usize) -> Option<Chart> {
    let bars = |costed: &Costed| {
        let is_plain = costed.option != Deployment::Compressed;
        [("TCP", costed.tcp), ("QUIC", costed.quic)].map(|(transport, cost)| FlightBar {
            label: format!("{}, {transport}", label(costed.option)),
            details: Vec::new(),
            chain: when(is_plain, FlightBar::split(&costed.certificates)),
            flight_bytes: cost.forecast.flight_bytes.into(),
            limit_bytes: Some(limit(cost.forecast.flight_bytes, &cost.forecast).into()),
        })
    };
    let bars = plan.options.iter().flat_map(bars).collect_vec();
    let mut chart = FlightBar::chart(&bars, &assumptions(&plan.conditions))?;
    chart.name = format!("plan{}", when(index > 0, format!("-{}", index + 1)));
    let algorithm = plan.algorithm;
    chart.title = format!("Each way to deploy {algorithm}, against the initial window");
    Some(chart)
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
        Deployment::WholeChain => {
            "The leaf and its issuers change. Any SCTs and staple stay classical."
        }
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
            "An IETF draft: 12 hashes and two cosignatures replace the issuers and SCTs."
        }
        Deployment::MerkleLandmark => {
            "An IETF draft: 23 hashes replace the issuers and SCTs, but only for clients with a recent landmark."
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
    tcp_under_loss_p50_us: Option<f64>,
    tcp_under_loss_p95_us: Option<f64>,
    quic_under_loss_p50_us: Option<f64>,
    quic_under_loss_p95_us: Option<f64>,
}

fn row<'a>(plan: &'a Plan, costed: &Costed) -> Row<'a> {
    Row {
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
        tcp_under_loss_p50_us: costed.tcp.under_loss.map(|tail| tail.latency_us.p50),
        tcp_under_loss_p95_us: costed.tcp.under_loss.map(|tail| tail.latency_us.p95),
        quic_under_loss_p50_us: costed.quic.under_loss.map(|tail| tail.latency_us.p50),
        quic_under_loss_p95_us: costed.quic.under_loss.map(|tail| tail.latency_us.p95),
    }
}
