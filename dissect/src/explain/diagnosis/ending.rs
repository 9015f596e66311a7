//! How a handshake that is not complete ended: who acted first, or what never came.

use super::{Case, Diagnosis};
use crate::base::offset::Offset;
use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, HANG};
use crate::base::time::Nanos;
use crate::decode::packet::Icmp;
use crate::model::{Evidence, Failure, Finding, Ignored, Outcome, PerSide, Side, Stage};
use crate::observed::notes::BlindSpot;
use crate::observed::trace::CapturedPacket;
use crate::pki::algorithms;
use crate::transport::{Abort, Clue, rules_of};

const LISTEN_QUEUE_FULL: &str = "listen queue full";

/// The packet that ended a handshake.
#[derive(Clone, Copy)]
struct Act<'a> {
    packet: &'a CapturedPacket,
    how: Abort,
}

/// A failure in few words, the side that caused it, and what to tell of it.
struct Verdict {
    reason: String,
    by: Option<Side>,
    clues: Vec<Clue>,
}

impl Case<'_> {
    pub(super) fn unfinished(
        &self,
        large: Option<(Side, Clue)>,
        ignored: Option<Clue>,
    ) -> Diagnosis {
        let (act, progress) = (self.first_act(), self.last_progress());
        if let Some(last) = act.filter(|act| act.how == Abort::MayBeClose) {
            return Diagnosis {
                outcome: Outcome::Incomplete,
                failure: Some(Failure {
                    reason: self.reason(last.how),
                    by: None,
                    alert: None,
                }),
                hung: None,
                findings: vec![Finding::of(Evidence::UnreadEnding, vec![last.packet.frame])],
                explains_drops_of: None,
            };
        }
        // Silence after the last packet counts only if a fault explains it, since a capture filter
        // may have left the rest out.
        let until = match (act, self.scene.packets().next_back()) {
            (Some(act), _) => act.packet.at,
            (None, Some(last)) if large.is_none() && ignored.is_none() => last.at,
            _ => self.scene.watched_until(),
        };
        let hung = until.since(progress.at).or_zero();
        let stuck = (
            Evidence::Hung {
                reached: self.reached_before(act),
                hung_us: hung.as_micros(),
            },
            vec![progress.frame],
        );
        let verdict = |reason: &str, by, clues| Verdict {
            reason: reason.to_owned(),
            by,
            clues,
        };
        let blocked = rules_of(self.scene.timeline.transport).blocked(&self.scene);
        let broken = (large
            .clone()
            .map(|(_, clue)| ("large packets dropped", clue)))
        .or(blocked.map(|clue| ("UDP blocked", clue)));
        // Whoever gives up on a path that is broken only reacts.
        let verdict = match (broken, ignored, act) {
            (
                Some((reason, clue)),
                _,
                None
                | Some(Act {
                    how: Abort::Close | Abort::Reset,
                    ..
                }),
            ) => verdict(reason, None, vec![clue, stuck]),
            (
                _,
                Some(ignored),
                None
                | Some(Act {
                    how: Abort::Close | Abort::Reset,
                    ..
                }),
            ) => verdict(LISTEN_QUEUE_FULL, Some(Side::Server), vec![ignored, stuck]),
            (None, None, Some(act)) if hung >= HANG && self.gave_up_unheard(act, hung) => {
                verdict("no answer", None, vec![stuck])
            }
            (_, ignored, Some(act)) => {
                let mut verdict = self.ended_by(act, hung);
                verdict
                    .clues
                    .extend(large.map(|(_, clue)| clue).into_iter().chain(ignored));
                verdict
            }
            (None, None, None) => self
                .unreachable()
                .unwrap_or_else(|| self.fell_silent(progress, hung, stuck)),
        };
        let alert = act.and_then(|act| {
            if let Abort::Alert(alert) = act.how {
                alert
            } else {
                None
            }
        });
        let is_stuck = |(evidence, _): &Clue| matches!(evidence, Evidence::Hung { .. });
        let has_ending = act.is_some() || verdict.clues.iter().any(is_stuck);
        Diagnosis {
            outcome: if act.is_some() {
                Outcome::Failed
            } else {
                Outcome::Incomplete
            },
            failure: Some(Failure {
                reason: verdict.reason,
                by: verdict.by,
                alert,
            }),
            hung: (has_ending && !self.scene.own.notes.blind_spots.hide_packets()).then_some(hung),
            findings: verdict
                .clues
                .into_iter()
                .map(|(evidence, frames)| Finding::of(evidence, frames))
                .collect(),
            explains_drops_of: None,
        }
    }

    /// Rule: of the alerts, closes and resets, the one that left its sender first is the cause, and
    /// the others react. Where packets are unseen, a close may have followed a whole handshake.
    fn first_act(&self) -> Option<Act<'_>> {
        let (abort_signal, blind) = (
            self.scene.own.abort_signal,
            self.scene.own.notes.blind_spots,
        );
        let objecting = abort_signal.map(|abort_signal| {
            let packet = self
                .scene
                .packets()
                .find(|packet| packet.frame == abort_signal.frame);
            Act {
                packet: packet
                    .or(self.scene.sent_by(abort_signal.by).next_back())
                    .unwrap_or(&self.scene.own.trace.packets[0]),
                how: abort_signal.how,
            }
        });
        let is_certain = !blind.hide_packets()
            && !blind.has(BlindSpot::Limit)
            && self.scene.own.reading.reached != Stage::Finished;
        let closes = self
            .scene
            .packets()
            .filter(|packet| packet.closes.is_some() && is_certain);
        let left = |act: &Act| {
            act.packet
                .at
                .after(-self.scene.timeline.geometry.distance[act.packet.from])
        };
        let closing = closes
            .map(|packet| Act {
                packet,
                how: if packet.is_reset() {
                    Abort::Reset
                } else {
                    Abort::Close
                },
            })
            .min_by_key(left);
        match (objecting, closing) {
            (Some(said), Some(closed))
                if said.packet.from != closed.packet.from && left(&closed) < left(&said) =>
            {
                closing
            }
            _ => objecting.or(closing),
        }
    }

    /// Rule: a side that closes only reacts, if for most of the `waited` time data was repeated in
    /// vain, or its own probes drew nothing.
    fn gave_up_unheard(&self, Act { packet, how }: Act, waited: Nanos) -> bool {
        let before = |side| {
            let own = self.scene.timeline.sent_by(side).map(|(_, own)| own);
            own.filter(|own| (1..packet.frame).contains(&own.frame))
        };
        let is_recent = |answer: &CapturedPacket| packet.at.since(answer.at) < waited / 2;
        let retransmits_in_vain = |side: Side| {
            let copy = before(side).rfind(|own| own.has_data() && !own.is_first_copy());
            copy.is_some_and(|copy| {
                let answer = self
                    .scene
                    .sent_by(side.other())
                    .find(|answer| answer.ack > copy.start);
                !copy.marks.acknowledged && answer.is_none_or(is_recent)
            })
        };
        let last_heard = before(packet.from.other())
            .next_back()
            .map(|heard| heard.at);
        let mut probes = before(packet.from).filter(|own| Some(own.at) > last_heard);
        matches!(how, Abort::Close | Abort::Reset)
            && (Side::BOTH.into_iter().any(retransmits_in_vain)
                || probes.any(|probe| is_recent(probe) && !probe.has_data()))
    }

    /// What the server sends after the end is no progress.
    fn reached_before(&self, end: Option<Act>) -> Stage {
        let mut answers = self
            .scene
            .sent_by(Side::Server)
            .filter(|packet| packet.has_data());
        match end.zip(answers.next()) {
            Some((end, first)) if end.packet.frame < first.frame => Stage::ClientHello,
            _ => self.scene.own.reading.reached,
        }
    }

    /// The last packet before the end that brought anything new.
    fn last_progress(&self) -> &CapturedPacket {
        let (trace, abort) = (&self.scene.own.trace, self.scene.own.abort_signal);
        let is_end = |packet: &CapturedPacket| {
            packet.closes.is_some() || abort.is_some_and(|abort| abort.frame == packet.frame)
        };
        let count = trace
            .packets
            .iter()
            .position(is_end)
            .unwrap_or(trace.packets.len());
        let last = trace.last_needed(count, PerSide::from_fn(|_| Offset::MAX));
        &trace.packets[last.unwrap_or(0)]
    }

    fn ended_by(&self, act @ Act { packet, how }: Act, waited: Nanos) -> Verdict {
        let (by, reached) = (packet.from, self.reached_before(Some(act)));
        let ended = |by, reason: &str| {
            let alert = if let Abort::Alert(alert) = how {
                alert
            } else {
                None
            };
            (
                Evidence::Ended {
                    by,
                    reached,
                    reason: reason.to_owned(),
                    alert,
                    waited_us: waited.as_micros(),
                },
                vec![packet.frame],
            )
        };
        let split = rules_of(self.scene.timeline.transport).split_hello(&self.scene, packet, how);
        let fits_cookie = how == Abort::Reset && self.fits_syn_cookie(packet);
        let (reason, by, clues) = if let Some(forged) = self.forged(packet) {
            (
                "forged reset".to_owned(),
                None,
                [forged].into_iter().chain(split).collect(),
            )
        } else if fits_cookie && self.reads_split_hellos() {
            let hello = self
                .scene
                .sent_by(Side::Client)
                .filter(|packet| packet.has_data())
                .map(|packet| packet.frame);
            let clue = (
                Evidence::ListenQueue {
                    ignored: Ignored::UnderCookie,
                },
                self.scene.frames(hello.chain([packet.frame])),
            );
            (LISTEN_QUEUE_FULL.to_owned(), Some(by), vec![clue])
        } else {
            let mut split = split.filter(|_| by == Side::Server);
            if let Some((
                Evidence::SplitHello {
                    may_be_listen_queue,
                    ..
                },
                _,
            )) = &mut split
            {
                *may_be_listen_queue = fits_cookie;
            }
            (self.reason(how), Some(by), Vec::from_iter(split))
        };
        let refusal = match (by, how) {
            (Some(by), Abort::Alert(Some(alert))) => self.no_shared_group(by, alert),
            _ => None,
        };
        Verdict {
            clues: (refusal.into_iter().chain(clues))
                .chain([ended(by, &reason)])
                .collect(),
            reason,
            by,
        }
    }

    /// Rule: a reset that fits both a SYN cookie and a hello read in part is the former if the
    /// server's own capture shows it, or the same server has read a split hello whole.
    fn reads_split_hellos(&self) -> bool {
        self.scene.timeline.geometry.captured_at.server
            || self
                .scene
                .delivered_before
                .is_some_and(|earlier| earlier.split_hello)
    }

    fn has_retransmissions(&self) -> bool {
        self.scene
            .timeline
            .packets
            .iter()
            .any(|packet| !packet.is_first_copy())
    }

    fn reason(&self, how: Abort) -> String {
        match how {
            Abort::Alert(Some(alert)) => format!("alert {}", algorithms::alert_name(alert)),
            Abort::Alert(None) => "encrypted alert".to_owned(),
            Abort::Reset | Abort::Close
                if self.scene.own.notes.blind_spots.has(BlindSpot::Malformed) =>
            {
                "not valid TLS".to_owned()
            }
            Abort::Reset => "connection reset".to_owned(),
            Abort::Close => "connection closed".to_owned(),
            Abort::QuicUnread => "encrypted close".to_owned(),
            Abort::MayBeClose => "its last packet cannot be read".to_owned(),
            Abort::QuicRefusal => "connection refused".to_owned(),
            Abort::QuicVersion => "QUIC version not supported".to_owned(),
            Abort::QuicError(code) => format!("QUIC error {code:#x}"),
        }
    }

    /// Rule: ICMP says that a packet could not be delivered, and nothing came from there afterwards.
    fn unreachable(&self) -> Option<Verdict> {
        self.scene
            .own
            .related_traffic
            .reports
            .iter()
            .find_map(|report| {
                let (Icmp::Unreachable { is_prohibited }, side) =
                    (report.icmp, report.sender.other())
                else {
                    return None;
                };
                let clue = (
                    Evidence::Unreachable {
                        side,
                        is_prohibited,
                    },
                    vec![report.frame],
                );
                let is_final = self
                    .scene
                    .sent_by(side)
                    .all(|packet| packet.frame < report.frame);
                is_final.then(|| Verdict {
                    reason: format!("{side} unreachable"),
                    by: None,
                    clues: vec![clue],
                })
            })
    }

    /// Rule: a handshake hangs only if a side keeps trying, with retransmissions or probes. A hello
    /// that is neither answered nor sent again was answered out of the capture's sight.
    fn fell_silent(&self, progress: &CapturedPacket, tried: Nanos, stuck: Clue) -> Verdict {
        let (blind, reached) = (
            self.scene.own.notes.blind_spots,
            self.scene.own.reading.reached,
        );
        let is_overdue = self.scene.watched_until().since(progress.at) >= HANG;
        let is_one_way = self.scene.sent_by(Side::Server).next().is_none();
        let (reason, clue) = match () {
            () if blind.has(BlindSpot::OneWay) => ("only one direction was captured", None),
            () if blind.has(BlindSpot::Malformed) => ("not valid TLS", None),
            () if blind.has(BlindSpot::Limit) => ("given up at a limit", None),
            () if blind.hide_packets() => ("its end is not in the capture", None),
            () if is_overdue && tried >= FIRST_TIMEOUT * EARLIEST_TIMER => {
                ("no answer", Some(stuck))
            }
            () if is_overdue && is_one_way && !self.has_retransmissions() => {
                let silent = Side::Server;
                let clue = (Evidence::OneWay { silent }, vec![progress.frame]);
                ("only one direction was captured", Some(clue))
            }
            () => (
                "no more packets",
                Some((
                    Evidence::NothingMore { reached },
                    vec![self.scene.own.trace.last_frame()],
                )),
            ),
        };
        Verdict {
            reason: reason.to_owned(),
            by: None,
            clues: Vec::from_iter(clue),
        }
    }
}
