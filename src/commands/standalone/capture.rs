//! The folder and the capture of `serve` or `load`.

use std::path::{Path, PathBuf};

use crate::lab::record::dropped_packets;
use crate::output;
use tlsprof_capture::{LiveCapture, LiveError, LiveOptions, Recorder};
use tlsprof_dissect::Side;

/// Where a half's records go.
#[derive(Debug, clap::Args)]
pub(crate) struct RecordArgs {
    /// The folder for the capture, keys and spans [default: a new tlsprof-run-N]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,

    /// The interface to capture on [default: the one that carries the traffic]
    #[arg(long, short, value_name = "NAME")]
    interface: Option<String>,

    /// Capture no packets
    #[arg(long, conflicts_with = "interface")]
    no_capture: bool,
}

impl RecordArgs {
    /// Without permission to capture, this only warns, unless the user named an interface.
    pub(crate) fn capture(
        &self,
        side: Side,
        folder: &Path,
        usual: String,
        filter: String,
    ) -> anyhow::Result<Capture> {
        if self.no_capture {
            return Ok(Capture(side, None));
        }
        let mut options = LiveOptions::new(self.interface.clone().unwrap_or(usual));
        options.filter = Some(filter);
        match LiveCapture::open(&options) {
            Err(error @ LiveError::Permission { .. }) if self.interface.is_none() => {
                output::warn(format_args!("{error}. Continuing without a capture."));
                Ok(Capture(side, None))
            }
            opened => {
                let path = folder.join(format!("{side}.pcapng"));
                Ok(Capture(side, Some(Recorder::start(opened?, &path)?)))
            }
        }
    }
}

pub(crate) struct Capture(Side, Option<Recorder>);

impl Capture {
    /// [`Self::finish`] then gives the reason.
    pub(crate) fn has_failed(&self) -> bool {
        self.1.as_ref().is_some_and(Recorder::has_failed)
    }

    /// Tells whether there is a capture.
    pub(crate) fn finish(self) -> anyhow::Result<bool> {
        let counts = self.1.map(|recorder| recorder.finish(None)).transpose()?;
        if let Some(warning) = counts.and_then(|counts| dropped_packets(self.0, counts)) {
            output::warn(warning);
        }
        Ok(counts.is_some())
    }
}
