//! A study's published figures for one point, each with what the model predicts there.

use std::path::Path;

use tlsprof_dissect::algorithms::group_named;
use tlsprof_dissect::chain::{self, Options, Percentiles, Stack, Survey, Tail};
use tlsprof_dissect::whatif::PathLoss;
use tlsprof_reports::sweep::{self as report, Published};
use tlsprof_workload::scenario::{Figure, Measure, Setup, is_of_method};

use crate::input::certificates;

/// The keys whose effect the prediction includes, be it through the chain that they make.
const MODELLED: [&str; 20] = [
    "transport",
    "kx",
    "sig",
    "issuer-sig",
    "chain-depth",
    "chain-bytes",
    "self-signed",
    "hello-bytes",
    "hello-datagrams",
    "quic-retry",
    "requests",
    "response-bytes",
    "rtt",
    "bandwidth",
    "shared-link",
    "loss",
    "client-loss",
    "server-loss",
    "initcwnd",
    "server-model",
];

/// `run` is the folder of one of the point's runs.
pub(super) fn beside_prediction(figures: &[Figure], setup: &Setup, run: &Path) -> Vec<Published> {
    let has_download = figures.iter().any(|own| own.measure == Measure::LastByte);
    let tail = figures
        .first()
        .and_then(|_| predict(setup, run, has_download));
    let published = |figure: &Figure| {
        let (measure, predicted) = match figure.measure {
            Measure::Latency => (report::Measure::Latency, tail.map(|tail| tail.latency_us)),
            Measure::Tls => (report::Measure::Tls, tail.map(|tail| tail.tls_us)),
            Measure::LastByte => (
                report::Measure::LastByte,
                tail.and_then(|tail| tail.last_byte_us),
            ),
        };
        Published {
            measure,
            percentile: figure.percentile,
            published_us: figure.time.as_nanos() as f64 / 1e3,
            predicted_us: predicted.and_then(|all| at(&all, figure.percentile)),
        }
    };
    figures.iter().map(published).collect()
}

fn at(all: &Percentiles, percentile: u8) -> Option<f64> {
    match percentile {
        50 => Some(all.p50),
        75 => Some(all.p75),
        90 => Some(all.p90),
        95 => Some(all.p95),
        99 => Some(all.p99),
        _ => None,
    }
}

/// From the run's certificates and its settings, and from none of its packets.
fn predict(setup: &Setup, run: &Path, has_download: bool) -> Option<Tail> {
    let defaults = Setup::default();
    let mut changed = (setup.values().zip(defaults.values())).filter(|(own, usual)| own != usual);
    if !changed.all(|((key, _), _)| MODELLED.contains(&key) || is_of_method(key)) {
        return None;
    }
    let (hosts, link) = (&setup.endpoints, &setup.path.impairments);
    let count = |number: Option<usize>| number.and_then(|number| u32::try_from(number).ok());
    let mut survey = Survey::default();
    survey.add_file(
        "",
        certificates::named_by("the run's chain", &run.join("chain.pem")).ok()?,
    );
    survey.path = Some(chain::Path {
        bits_per_second: link.bits_per_second,
        response_bytes: count(hosts.response_bytes.or(Some(0))).filter(|_| has_download),
        hello_bytes: count(hosts.hello_bytes),
        hello_datagrams: count(hosts.hello_datagrams),
        retry: hosts.quic_retry,
        ..chain::Path::new(PathLoss::new(link.losses()), link.rtt)
    });
    survey.tail(&Options {
        transport: Some(hosts.transport),
        group: Some(group_named(&hosts.kx.to_string())?),
        initial_window: Some(setup.path.initcwnd),
        stack: Some(Stack::Rustls),
        ..Options::default()
    })
}
