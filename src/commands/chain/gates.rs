//! The limits that make `tlsprof chain` exit 1.

use std::path::PathBuf;

use tlsprof_dissect::chain::Assessment;
use tlsprof_dissect::units::{format_count, parse_bytes};
use tlsprof_dissect::{Code, Side};
use tlsprof_reports::text::plural;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Gates (exit 1)")]
pub(super) struct Gates {
    /// The most that a chain's certificates may add up to, such as 8kB
    #[arg(long, value_name = "N", value_parser = parse_bytes)]
    max_chain_bytes: Option<u64>,

    /// The most extra round trips that a chain may cost, as captured or on a usual path
    #[arg(long, value_name = "N")]
    max_extra_round_trips: Option<u32>,

    /// The chain that every server must send; repeat it to allow several
    #[arg(long, value_name = "FILE")]
    pub(super) expect: Vec<PathBuf>,
}

impl Gates {
    pub(super) fn are_set(&self) -> bool {
        self.max_chain_bytes.is_some()
            || self.max_extra_round_trips.is_some()
            || !self.expect.is_empty()
    }

    /// A sentence for each failure. What could not be checked fails.
    pub(super) fn failures(&self, chains: &[Assessment], left_out: u64) -> Vec<String> {
        if !self.are_set() {
            return Vec::new();
        }
        let mut failures = Vec::new();
        if !chains.iter().any(|chain| chain.side == Side::Server) {
            failures.push("no server sent a chain, so there was nothing to check".to_owned());
        }
        if left_out > 0 {
            failures.push("there were too many distinct chains to check them all".to_owned());
        }
        for chain in chains {
            let named = |fault| format!("{}: {fault}", chain.name());
            failures.extend(self.faults(chain).into_iter().map(named));
        }
        failures
    }

    fn faults(&self, chain: &Assessment) -> Vec<String> {
        use Code::{ChainTooLong, ChainUnexpected, ChainUnreadable, MalformedCertificate};
        let mut faults: Vec<_> = (chain.findings.iter())
            .filter(|finding| {
                matches!(
                    finding.code,
                    ChainUnreadable | MalformedCertificate | ChainUnexpected | ChainTooLong
                )
            })
            .map(|finding| format!("{} {}", finding.message, finding.remedy))
            .collect();
        let Some(bytes) = chain.chain_bytes.map(u64::from) else {
            return faults;
        };
        if let Some(limit) = self.max_chain_bytes.filter(|&limit| bytes > limit) {
            let [bytes, over, limit] = [bytes, bytes - limit, limit].map(format_count);
            faults.push(format!(
                "the chain is {bytes} bytes, {over} over --max-chain-bytes {limit}"
            ));
        }
        let limit = self
            .max_extra_round_trips
            .filter(|_| chain.side == Side::Server);
        faults.extend(limit.and_then(|limit| excess_round_trips(chain, limit)));
        faults
    }
}

/// Judges the worst of the outcomes, and says which that is unless it is the chain's own figure.
fn excess_round_trips(chain: &Assessment, limit: u32) -> Option<String> {
    let Some((own, on_usual_path)) =
        (chain.extra_round_trips).zip(chain.usual_path_extra_round_trips)
    else {
        return Some("the number of extra round trips is unknown".to_owned());
    };
    let if_all_change =
        (chain.reissue.as_ref()).and_then(|new| new.extra_round_trips_if_all_change);
    let (rounds, when, advice) = match if_all_change {
        Some(rounds) if rounds > own.max(on_usual_path) => (
            rounds,
            " if the SCTs and the OCSP staple use the issuers' algorithm too",
            ". If they will not change, name their algorithms with --sct-sig and --ocsp-sig",
        ),
        _ if on_usual_path > own => (
            on_usual_path,
            " on a usual path",
            ". The capture does not show that cost. If the server's initial window or the path's MSS \
             is larger than usual, give it with --initcwnd or --mss",
        ),
        _ => (own, "", ""),
    };
    (rounds > limit).then(|| {
        format!(
            "{}{when}, {} over --max-extra-round-trips {limit}{advice}",
            plural(rounds, "extra round trip"),
            rounds - limit
        )
    })
}
