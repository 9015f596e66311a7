//! A half's folder, and its capture.

use std::path::{Path, PathBuf};

use tlsprof_capture::{LiveCapture, LiveError, LiveOptions, Recorder};
use tlsprof_dissect::Side;
use tlsprof_reports::text::plural;

use crate::lab::folder::{Folder, Plan};
use crate::output::{self, Claims};

/// Where a half's records go.
#[derive(Debug, clap::Args)]
pub(crate) struct RecordArgs {
    /// The folder for the capture, keys and spans [default: a new tlsprof-run-N]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// The interface to capture on [default: the one that carries the traffic]
    #[arg(long, short, value_name = "NAME")]
    interface: Option<String>,

    /// Capture no packets
    #[arg(long, conflicts_with = "interface")]
    no_capture: bool,
}

impl RecordArgs {
    pub(crate) fn claim(
        &self,
        force: bool,
        plan: &Plan,
        claims: &mut Claims,
    ) -> anyhow::Result<Folder> {
        Folder::claim(self.out.as_deref(), force, plan, claims)
    }

    /// Without permission it goes on with a warning, unless the user named an interface.
    pub(crate) fn capture(
        &self,
        side: Side,
        folder: &Path,
        usual: String,
        filter: String,
    ) -> anyhow::Result<Capture> {
        if self.no_capture {
            return Ok(Capture(None));
        }
        let mut options = LiveOptions::new(self.interface.clone().unwrap_or(usual));
        options.filter = Some(filter);
        match LiveCapture::open(&options) {
            Err(error @ LiveError::Permission { .. }) if self.interface.is_none() => {
                output::warn(format_args!("{error}. Going on without a capture."));
                Ok(Capture(None))
            }
            opened => {
                let path = folder.join(format!("{side}.pcapng"));
                Ok(Capture(Some(Recorder::start(opened?, &path)?)))
            }
        }
    }
}

pub(crate) struct Capture(Option<Recorder>);

impl Capture {
    /// [`Self::finish`] then gives the reason.
    pub(crate) fn has_failed(&self) -> bool {
        self.0.as_ref().is_some_and(Recorder::has_failed)
    }

    /// Tells whether there is a capture.
    pub(crate) fn finish(self) -> anyhow::Result<bool> {
        let counts = self.0.map(|recorder| recorder.finish(None)).transpose()?;
        if let Some(counts) = counts.filter(|counts| counts.dropped > 0) {
            output::warn(format_args!(
                "the capture dropped {}, so some handshakes have gaps. Lower the load, or put \
                 --out on a faster disk.",
                plural(counts.dropped, "packet")
            ));
        }
        Ok(counts.is_some())
    }
}
