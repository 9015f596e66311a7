//! A side that never says its first word of TLS, although packets get through.

use super::{Case, Diagnosis};
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, HANG};
use crate::base::time::{Nanos, Timestamp};
use crate::explain::history::Reception;
use crate::model::{Evidence, Failure, Finding, Outcome, Side, Stage, Transport};
use crate::observed::trace::CapturedPacket;
use crate::transport::{Clue, Observation};

/// A client that gives up within so many round trips did not wait for an answer. A judgement.
const PATIENT_ROUND_TRIPS: i64 = 3;

impl Case<'_> {
    /// `ending` is the packet that ended the handshake.
    pub(super) fn silence(&self, ending: Option<&CapturedPacket>) -> Option<Diagnosis> {
        match self.scene.own.reading.reached {
            Stage::Connected => self.no_hello(ending),
            _ => self.server_silent(ending),
        }
    }

    /// Rule: the server greeted in plain text, and the client only reacts to that.
    pub(super) fn plain_greeting(&self, ending: Option<&CapturedPacket>) -> Option<Diagnosis> {
        let greeting = self.scene.own.envelope.greeting?;
        let evidence = Evidence::PlainGreeting {
            protocol: greeting.into(),
        };
        let first = self
            .scene
            .sent_by(Side::Server)
            .find(|packet| packet.has_data())?;
        let clue = (evidence, vec![first.frame]);
        let hello = self
            .scene
            .sent_by(Side::Client)
            .find(|packet| packet.has_data())?;
        let hung = self.until(ending).since(first.at.max(hello.at)).or_zero();
        Some(self.stopped(
            ending,
            ("plain-text greeting", Some(Side::Server)),
            hung,
            clue,
        ))
    }

    /// The transport has found that the connection was silent for long.
    fn no_hello(&self, ending: Option<&CapturedPacket>) -> Option<Diagnosis> {
        let opened = self
            .scene
            .sent_by(Side::Client)
            .find(|packet| !packet.is_syn())?;
        let waited = self.until(ending).since(opened.at).or_zero();
        let evidence = Evidence::NoHello {
            port: self.scene.own.envelope.ends.server.port(),
            waited_us: waited.as_micros(),
            may_be_lost: !self.is_known_silent(Side::Client, opened.at.after(waited / 2)),
        };
        let frames = self.scene.frames(
            [opened.frame]
                .into_iter()
                .chain(ending.map(|packet| packet.frame)),
        );
        Some(self.stopped(ending, ("no ClientHello", None), waited, (evidence, frames)))
    }

    /// Rule: the server's host acknowledged the whole hello, and the server had sent nothing by the
    /// time that the client gave up. An answer that was lost shows in the server's sequence numbers.
    fn server_silent(&self, ending: Option<&CapturedPacket>) -> Option<Diagnosis> {
        let (own, timeline) = (self.scene.own, self.scene.timeline);
        let (_, hello_end) = own.reading.sent_by(Side::Client).next()?;
        let ack = self
            .scene
            .sent_by(Side::Server)
            .find(|packet| packet.ack >= hello_end && !packet.is_reset())?;
        let until = self.until(ending);
        let waited = until.since(ack.at);
        let least = if ending.is_some() {
            FIRST_TIMEOUT * EARLIEST_TIMER
        } else {
            HANG
        };
        let is_client_leaving =
            |packet: &CapturedPacket| packet.from == Side::Client && self.forged(packet).is_none();
        let fits = timeline.transport == Transport::Tcp
            && waited >= least.max(timeline.rtt() * PATIENT_ROUND_TRIPS)
            && ending.is_none_or(is_client_leaving)
            && !own.notes.blind_spots.hide_messages()
            && !has_answered_by(own, until)
            && self.peer.is_none_or(|peer| {
                !has_answered_by(
                    peer,
                    peer.start_time()
                        .after(ack.at.since(own.start_time()) + waited / 2),
                )
            });
        let is_sure = self.is_known_silent(Side::Server, ack.at.after(waited / 2));
        // Without an ending or a later packet, a capture filter may have left the rest out.
        if !fits || ending.is_none() && !is_sure {
            return None;
        }
        let evidence = Evidence::ServerSilent {
            waited_us: waited.as_micros(),
            may_be_lost: !is_sure,
        };
        let frames = self.scene.frames(
            [ack.frame]
                .into_iter()
                .chain(ending.map(|packet| packet.frame)),
        );
        let failure = if is_sure {
            ("no answer to the ClientHello", Some(Side::Server))
        } else {
            ("no answer", None)
        };
        Some(self.stopped(ending, failure, waited, (evidence, frames)))
    }

    /// Whether data from that side would show: a capture was taken there, or the side sent a packet
    /// after `since`, whose sequence number counts all that it had sent.
    fn is_known_silent(&self, side: Side, since: Timestamp) -> bool {
        let mut later = self.scene.sent_by(side).filter(|packet| packet.at >= since);
        self.scene.timeline.geometry.captured_at[side]
            || later.any(|packet| !packet.is_reset() && !packet.is_syn())
    }

    /// The diagnosis that `clue` gives, with the finding that every failure has.
    fn stopped(
        &self,
        ending: Option<&CapturedPacket>,
        (reason, by): (&str, Option<Side>),
        hung: Nanos,
        clue: Clue,
    ) -> Diagnosis {
        let evidence = Evidence::Hung {
            reached: self.scene.own.reading.reached,
            hung_us: hung.as_micros(),
        };
        let clues = [clue, (evidence, vec![self.last_progress().frame])];
        Diagnosis {
            outcome: if ending.is_some() {
                Outcome::Failed
            } else {
                Outcome::Incomplete
            },
            failure: Some(Failure {
                reason: reason.to_owned(),
                by,
                alert: None,
            }),
            hung: Some(hung),
            findings: clues
                .map(|(evidence, frames)| Finding::of(evidence, frames))
                .into(),
            explains_drops_of: None,
            reception: Reception::Unknown,
        }
    }

    fn until(&self, ending: Option<&CapturedPacket>) -> Timestamp {
        ending.map_or_else(|| self.scene.watched_until(), |packet| packet.at)
    }
}

/// Whether the server's TLS had begun by then, or its sequence numbers show data that is not captured.
fn has_answered_by(observation: &Observation, time: Timestamp) -> bool {
    let trace = &observation.trace;
    let start = trace.hello_start.server;
    let mut own = trace
        .packets
        .iter()
        .filter(|packet| packet.from == Side::Server);
    // A FIN takes one sequence number.
    let first =
        own.find(|packet| packet.has_data() && packet.end > start || packet.start > start + 1);
    let is_acknowledged = trace
        .packets
        .iter()
        .any(|packet| packet.from == Side::Client && packet.at <= time && packet.ack > start + 1);
    is_acknowledged || first.is_some_and(|first| first.at <= time || first.start > start)
}
