//! Why a handshake failed or hung, and what held up one that did complete.
//! `docs/failures.md` explains the rules.

mod certificates;
mod ending;
mod large_packets;
mod resets;
mod resumption;
mod silence;
mod sizes;
mod waits;

pub(crate) use sizes::long_ca_list;

use crate::base::time::Nanos;
use crate::explain::attribution::Attribution;
use crate::explain::history::Reception;
use crate::model::{Cause, Failure, Finding, Outcome, Side};
use crate::transport::{Abort, AbortSignal, Observation, Scene};

/// What the rules go by.
pub(crate) struct Case<'a> {
    pub(crate) scene: Scene<'a>,
    pub(crate) peer: Option<&'a Observation>,

    /// Present if the handshake is complete.
    pub(crate) attribution: Option<&'a Attribution<'a>>,
}

pub(crate) struct Diagnosis {
    pub(crate) outcome: Outcome,
    pub(crate) failure: Option<Failure>,
    /// From the last progress until it ended, or was last watched.
    pub(crate) hung: Option<Nanos>,
    pub(crate) findings: Vec<Finding>,
    /// The side whose drops the findings explain.
    pub(crate) explains_drops_of: Option<Side>,
    /// How the client took the server's chain.
    pub(crate) reception: Reception,
}

impl Case<'_> {
    pub(crate) fn diagnose(&self) -> Diagnosis {
        let mut diagnosis = self.by_packets();
        let (faults, reception) = self.refusal_of_certificates(&diagnosis);
        diagnosis.reception = reception;
        let finding = |(evidence, frames)| Finding::of(evidence, frames);
        diagnosis
            .findings
            .splice(..0, faults.into_iter().map(finding));
        let delays = [
            self.slow_fallback(),
            self.resumption_refused(),
            self.early_data_refused(),
        ];
        diagnosis
            .findings
            .extend(delays.into_iter().flatten().map(finding));
        diagnosis
    }

    fn by_packets(&self) -> Diagnosis {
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
            reception: Reception::Unknown,
        }
    }

    /// The first frame with the end of one side's message of such a type, or else the last frame.
    fn frames_of_message(&self, from: Side, kinds: &[u8]) -> Vec<u64> {
        let own = self.scene.own;
        let message = own
            .reading
            .sent_by(from)
            .find(|(message, _)| kinds.contains(&message.kind));
        self.scene.frames(
            message
                .into_iter()
                .flat_map(|(_, end)| own.trace.frames_of(from, end.previous())),
        )
    }

    /// The description of the alert that ended the handshake, if that side sent a readable one.
    fn alert_from(&self, side: Side) -> Option<u8> {
        match self.scene.own.abort_signal? {
            AbortSignal {
                by,
                how: Abort::Alert(alert),
                ..
            } if by == side => alert,
            _ => None,
        }
    }
}
