//! Why a handshake failed or hung, and what held up one that did complete.
//! `docs/hangs.md` explains the rules.

mod ending;
mod initials;
mod large_packets;
mod refusals;
mod resets;
mod waits;

use crate::base::time::{Nanos, Timestamp};
use crate::explain::attribution::Attribution;
use crate::explain::history::{Delivered, History, ServerHistory};
use crate::model::{Cause, Evidence, Failure, Finding, Outcome, Side};
use crate::observed::trace::CapturedPacket;
use crate::place::Timeline;
use crate::transport::Observation;

/// What the rules go by.
pub(crate) struct Case<'a> {
    pub(crate) own: &'a Observation,
    pub(crate) peer: Option<&'a Observation>,
    pub(crate) timeline: &'a Timeline,
    /// Present if the handshake is complete.
    pub(crate) attribution: Option<&'a Attribution>,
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

/// What a rule found, with the frames that show it.
type Clue = (Evidence, Vec<u64>);

impl Case<'_> {
    pub(crate) fn diagnose(&self) -> Diagnosis {
        let (large, ignored) = (self.large_packets_dropped(), self.listen_queue());
        let Some(attribution) = self.attribution else {
            return self.unfinished(large.or_else(|| self.datagrams_dropped()), ignored);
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
            .of_server(self.own.envelope.ends.server.socket())
    }

    /// What reached this server's host from this client in earlier handshakes.
    fn delivered_before(&self) -> Option<Delivered> {
        let ends = self.own.envelope.ends;
        self.history.delivered(ends.client.ip(), ends.server.ip())
    }

    /// Until when the first capture would have shown more.
    fn watched_until(&self) -> Timestamp {
        let last = self.packets().next_back().map(|packet| packet.at);
        self.own
            .related_traffic
            .watched_until
            .max(last.unwrap_or_default())
    }

    /// The first capture's packets.
    fn packets(&self) -> impl DoubleEndedIterator<Item = &CapturedPacket> + Clone {
        self.own.trace.packets.iter()
    }

    fn sent_by(&self, side: Side) -> impl DoubleEndedIterator<Item = &CapturedPacket> + Clone {
        self.packets().filter(move |packet| packet.from == side)
    }

    /// The first few of these that the first capture holds, or else its last frame.
    fn frames(&self, frames: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut frames: Vec<_> = frames
            .into_iter()
            .filter(|&frame| frame > 0)
            .take(8)
            .collect();
        frames.sort_unstable();
        frames.dedup();
        frames.extend(frames.is_empty().then(|| self.own.trace.last_frame()));
        frames
    }
}
