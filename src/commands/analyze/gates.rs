//! The flags that turn `analyze` into a check.

use tlsprof_dissect::Code;
use tlsprof_dissect::units::parse_share;
use tlsprof_reports::{Gate, LatencyLimit};

use crate::commands::algorithms::one_of;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Gates (exit 1 on a breach, or with nothing to judge)")]
pub(super) struct Gates {
    /// Limit a percentile of latency, as in p95=200ms or max=1s
    #[arg(long, value_name = "pN=TIME", value_delimiter = ',')]
    max_latency: Vec<LatencyLimit>,

    /// Limit the extra round trips of any one handshake
    #[arg(long, value_name = "N")]
    max_extra_round_trips: Option<u32>,

    /// The least share of handshakes that must complete, such as 99%
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    min_complete: Option<f64>,

    /// The least share of handshakes with a post-quantum key exchange
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    min_post_quantum: Option<f64>,

    /// Fail if any handshake has this finding, such as window-stall
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    #[arg(value_parser = one_of(Code::is_of_handshake), hide_possible_values = true)]
    fail_on: Vec<Code>,
}

impl Gates {
    pub(super) fn list(&self) -> Vec<Gate> {
        let latencies = self.max_latency.iter().copied().map(Gate::Latency);
        let findings = self.fail_on.iter().copied().map(Gate::Finding);
        latencies
            .chain(self.max_extra_round_trips.map(Gate::ExtraRoundTrips))
            .chain(self.min_complete.map(Gate::Complete))
            .chain(self.min_post_quantum.map(Gate::PostQuantum))
            .chain(findings)
            .collect()
    }
}
