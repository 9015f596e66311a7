//! What `whatif` needs beyond the change: the path's loss, and the algorithms' computing times.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use serde::Deserialize;
use tlsprof_capture::{Input, text};
use tlsprof_dissect::whatif::{
    AssumedLoss, Change, ComputingTimes, DropCount, PathLoss, Predictor,
};
use tlsprof_dissect::{Explained, Loss, PerSide};

use crate::input::{Inputs, Opened};

/// All algorithms together take some 30 kB.
const LARGEST_TIMES_FILE: u64 = 16 << 20;
/// An hour.
const LONGEST_OPERATION_US: f64 = 3.6e9;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Assumptions")]
pub(super) struct PredictorArgs {
    /// The algorithms' computing times, from `tlsprof primitives --format json` [default: built in]
    #[arg(long, value_name = "FILE")]
    pub(super) primitives: Option<PathBuf>,
}

impl PredictorArgs {
    /// Without a `given` loss, flights that change their length meet the capture's own rate.
    pub(super) fn predictor(
        &self,
        change: &Change,
        given: Option<PathLoss>,
        opened: &Opened,
    ) -> anyhow::Result<Predictor> {
        let mut predictor = Predictor::default();
        if let Some(path) = &self.primitives {
            let times =
                read_times(path).with_context(|| format!("--primitives {}", path.display()))?;
            if let Some(name) = times.lacks(change) {
                bail!(
                    "{} has no times for {name}; run `tlsprof primitives` with it",
                    path.display()
                );
            }
            predictor.computing = times;
        }
        let needs_rate = given.is_none() && change.resizes_flights() && !change.no_loss;
        let path = match opened.for_a_quiet_pass().filter(|_| needs_rate) {
            Some(inputs) => measured_loss(&inputs)?,
            None => given,
        };
        predictor.loss = path.map(|path| AssumedLoss {
            path,
            is_measured: given.is_none(),
        });
        Ok(predictor)
    }
}

/// A pass of its own, since each prediction needs the rate of the whole capture.
fn measured_loss(inputs: &Inputs) -> anyhow::Result<Option<PathLoss>> {
    let mut all = DropCount::default();
    let drops = |explained: Explained| explained.replay.map(|replay| replay.drops);
    inputs.open()?.map(drops, |count| {
        all += count.unwrap_or_default();
        Ok(())
    })?;
    let both_ways = |rate| PathLoss::new(PerSide::from_fn(|_| Loss::Random(rate)));
    Ok(all.rate().map(both_ways))
}

#[derive(Deserialize)]
struct Operation {
    kind: String,
    algorithm: String,
    operation: String,
    median_us: f64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Document { primitives: Vec<Operation> },
    Line(Operation),
}

fn read_times(path: &Path) -> anyhow::Result<ComputingTimes> {
    let mut bytes = Vec::new();
    let file = Input::open(path)?.into_bytes()?;
    file.take(LARGEST_TIMES_FILE).read_to_end(&mut bytes)?;
    let text = text::decode(&bytes);
    let mut times = ComputingTimes::default();
    for stored in serde_json::Deserializer::from_str(&text).into_iter() {
        let operations = match stored {
            Ok(Stored::Document { primitives }) => primitives,
            Ok(Stored::Line(operation)) => vec![operation],
            Err(_) => {
                bail!("this is not what `tlsprof primitives` writes with --format json or jsonl")
            }
        };
        for row in operations {
            if !(0.0..=LONGEST_OPERATION_US).contains(&row.median_us) {
                bail!(
                    "{} µs is not a plausible time for an operation",
                    row.median_us
                );
            }
            let is_signature = row.kind == "signature";
            times.add(is_signature, &row.algorithm, &row.operation, row.median_us);
        }
    }
    Ok(times)
}
