//! Why a handshake failed or hung, and what held up one that did complete.
//! `docs/hangs.md` explains the rules.

mod ending;

mod large_packets;
mod refusals;
mod resets;
mod waits;

use crate::base::time::Nanos;
use crate::explain::attribution::Attribution;
use crate::explain::history::{History, ServerHistory};
use crate::model::{Cause, Failure, Finding, Outcome, Side};
use crate::transport::{Observation, Scene};

/// What the rules go by.
pub(crate) struct Case<'a> {
    pub(crate) scene: Scene<'a>,
    pub(crate) peer: Option<&'a Observation>,

    /// Present if the handshake is complete.
    pub(crate) attribution: Option<&'a Attribution<'a>>,
    pub(crate) history: &'a History,
}

pub(crate) struct Diagnosis {
    pub(crate) outcome: Outcome,
    pub(crate) failure: Option<Failure>,
    /// From the last progress until it ended, or was last watched.
    pub(crate) hung: Option<Nanos>,
    pub(crate) findings: Vec<Finding>,
    /// The side whose drops the findings explain.
    pub(crate) explains_drops_of: Option<Side>,
}

impl Case<'_> {
    pub(crate) fn diagnose(&self) -> Diagnosis {
        let (large, ignored) = (self.large_packets_dropped(), self.listen_queue());
        let Some(attribution) = self.attribution else {
            return self.unfinished(large, ignored);
        };
        let explains_drops_of = large.as_ref().map(|&(sender, _)| sender);
        let large = large.map(|(sender, (evidence, frames))| {
            Finding::charged(evidence, frames, Cause::Loss, attribution.loss_of(sender))
        });
        let ignored = ignored.map(|(evidence, frames)| {
            Finding::charged(evidence, frames, Cause::Server, attribution.ignored())
        });
        let waits = self
            .side_lookup(attribution)
            .into_iter()
            .chain(self.request_held());
        Diagnosis {
            outcome: Outcome::Complete,
            failure: None,
            hung: None,
            findings: large
                .into_iter()
                .chain(ignored)
                .chain(waits.map(|(evidence, frames)| Finding::of(evidence, frames)))
                .collect(),
            explains_drops_of,
        }
    }

    fn server_history(&self) -> Option<&ServerHistory> {
        self.history
            .of_server(self.scene.own.envelope.ends.server.socket())
    }
}
