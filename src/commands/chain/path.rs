//! The flags that ask for a chain's latency on a lossy path.

use std::time::Duration;

use anyhow::bail;
use tlsprof_dissect::chain::Path;
use tlsprof_dissect::units::{parse_duration, parse_rate};
use tlsprof_dissect::whatif::Change;

use crate::commands::loss::LossArgs;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Latency on a lossy path")]
pub(super) struct PathArgs {
    #[command(flatten)]
    loss: LossArgs,

    /// That path's round-trip time
    #[arg(long, value_name = "TIME", value_parser = parse_duration, default_value = "100ms", requires = "any_loss")]
    rtt: Duration,

    /// That path's rate in both directions, such as 10mbit [default: fast]
    #[arg(long, value_name = "RATE", value_parser = parse_rate, requires = "any_loss")]
    bandwidth: Option<u64>,
}

impl PathArgs {
    /// None unless a loss is given.
    pub(super) fn path(&self) -> anyhow::Result<Option<Path>> {
        let link = Change {
            rtt: Some(self.rtt),
            bits_per_second: self.bandwidth,
            ..Change::default()
        };
        if let Some(why) = link.beyond_model() {
            bail!("{why}");
        }
        Ok(self.loss.loss().map(|loss| Path {
            bits_per_second: self.bandwidth,
            ..Path::new(loss, self.rtt)
        }))
    }
}
