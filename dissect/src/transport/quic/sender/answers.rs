//! What released an ACK or a probe.

use super::history::Arrival;
use super::{Senders, undecided};
use crate::base::limits::NEARBY;
use crate::base::thresholds::{SCHEDULING, USUAL_COMPUTING};
use crate::base::time::Nanos;
use crate::model::Doubt;
use crate::place::datagrams::{PROMPT, shortest_timer};
use crate::sender::{Event, Release, Transfer, Wait};
use crate::transport::quic::header::Level;

/// A datagram that follows within this left for the same reason. A judgement.
const COMPANY: Nanos = Nanos::millis(5);
/// A queue or a radio link often delays a single datagram by up to this. A judgement.
pub(super) const USUAL_JITTER: Nanos = Nanos::millis(15);
/// A chain of answers and probes that is longer than this is not followed.
const LONGEST_CHAIN: usize = 16;

impl Senders<'_> {
    /// Rule: a handshake's packets are acknowledged at once (RFC 9000 §13.2.1). So a datagram answers
    /// the one that has just arrived, or else the first that its sender had left unanswered. Without
    /// either, it follows its sender's last, or a timer sent it.
    pub(super) fn release_of_answer(&self, index: usize) -> Option<Release> {
        let (history, contents) = (self.history(index), &self.timeline.datagrams[index]);
        let (sent, before) = (
            self.sent(index),
            self.departures_until(index).iter().nth_back(1),
        );
        let since = before.map_or(Nanos::MIN, |before| before.at);
        let arrivals = history.arrivals_between(since, sent + self.lead(index));
        let owed = || {
            arrivals
                .iter()
                .filter(|arrival| self.is_owed_an_answer(arrival, index))
        };
        let prompt = owed().rfind(|arrival| sent - arrival.at <= PROMPT);
        // A probe may repeat the ACK that was dropped, and is still the timer's.
        let follows_lost_ack = before.is_some_and(|before| {
            let own = &self.timeline.packets[before.index];
            own.marks.unseen && own.is_dropped() && !own.has_data()
        });
        if prompt.is_none() && follows_lost_ack && contents.elicits_ack() {
            return self.release_by_timer(index);
        }
        let may_acknowledge = contents
            .parts
            .iter()
            .any(|part| part.ack.is_some() || part.numbers.is_none())
            || self.timeline.packets[index].marks.unseen;
        if let Some(asked) = prompt.or(owed().next().filter(|_| may_acknowledge)) {
            let after = Event::Arrival {
                packet: asked.index,
                journey: None,
            };
            return Some(Release::new(
                after,
                self.reaction(asked.index, asked.at, index),
            ));
        }
        let before = before?;
        if sent - before.at <= PROMPT || !contents.elicits_ack() {
            let wait = self.reaction(before.index, before.at, index);
            return Some(Release::new(Event::Departure(before.index), wait));
        }
        self.release_by_timer(index)
    }

    /// How much later than a datagram's departure the arrival that released it may seem.
    pub(super) fn lead(&self, index: usize) -> Nanos {
        if self.is_near(index) {
            Nanos::ZERO
        } else {
            self.history(index).tolerance
        }
    }

    /// A Handshake packet cannot be answered before the ServerHello is whole.
    fn is_owed_an_answer(&self, arrival: &Arrival, answer: usize) -> bool {
        let (asked, answer) = (
            &self.timeline.datagrams[arrival.index],
            &self.timeline.datagrams[answer],
        );
        let is_covered = |part: &crate::observed::trace::Part| {
            let ack = answer.part(part.space).and_then(|own| own.ack.as_ref());
            ack.zip(part.number())
                .is_none_or(|(ack, number)| ack.covers(number))
        };
        let mut parts = asked
            .parts
            .iter()
            .filter(|part| part.space < Level::Application as u8);
        parts.any(|part| part.elicits_ack && !part.is_lost && is_covered(part))
            && self.keys_awaited(arrival.index).is_none()
    }

    /// Rule: the time from an arrival until its answer is the host's. From afar, a lone answer may
    /// have been delayed by the network, or be the retransmission of one that was dropped.
    /// Evidence against that: other datagrams were as late, it reports the delay itself, or the delay
    /// is too long for jitter and would have set off a probe.
    pub(super) fn reaction(&self, asked: usize, since: Nanos, index: usize) -> Wait {
        let (contents, packets) = (&self.timeline.datagrams[index], [asked, index]);
        let delays = contents
            .parts
            .iter()
            .filter_map(|part| Some(part.ack.as_ref()?.delay));
        let pause = self.sent(index) - since;
        if self.is_near(index) || pause - delays.max().unwrap_or_default() <= USUAL_COMPUTING {
            return self.host(&packets);
        }
        let history = self.history(index);
        let company = since + PROMPT..=self.sent(index) + COMPANY;
        let place = history.place_of(index);
        let nearby = history.departures[place.saturating_sub(1)..].iter().take(3);
        let is_late = pause >= shortest_timer(self.timeline.rtt());
        let is_unread = contents.parts.iter().all(|part| part.numbers.is_none());
        if is_late && is_unread {
            undecided(
                Doubt::HostOrTimer,
                &packets,
                "A datagram followed a pause as long as a probe timer",
            )
        } else if is_late && pause > USUAL_JITTER
            || nearby.filter(|own| company.contains(&own.at)).count() > 1
        {
            self.host(&packets)
        } else {
            undecided(
                Doubt::QueueOrSender,
                &packets,
                "A lone datagram from the far end came late",
            )
        }
    }

    /// Rule: a far host's short pause before its flight may be its wait for one late datagram.
    /// Evidence: that datagram travelled alone, or the host had answered those before it and then fell
    /// silent. Evidence against: an ACK and its delay show that the datagram was there by then.
    pub(super) fn may_have_awaited_the_last_datagram(
        &self,
        transfer: &Transfer,
        index: usize,
    ) -> Option<Wait> {
        let (timeline, sent) = (self.timeline, self.sent(index));
        if self.is_near(index) || sent - transfer.asked > USUAL_JITTER {
            return None;
        }
        let last = self.question_of(transfer)?.completed_by;
        let company = self.last_eliciting_before(last);
        let company = company.filter(|&own| self.sent(last) - self.sent(own) < timeline.rtt() / 2);
        let since = company.and_then(|own| timeline.packets[own].arrived());
        let since = since.unwrap_or(transfer.asked) - self.lead(index);
        let departures = self.departures_until(index).iter().rev().take(NEARBY);
        let answers = departures.take_while(|own| own.at >= since);
        let dated = answers.clone().filter_map(|own| {
            let held = timeline.datagrams[own.index].delay_of_ack_for(&timeline.datagrams[last]);
            Some(own.at - held?)
        });
        let arrived_by = dated.min().unwrap_or(sent);
        let answered = answers.map(|own| own.at).find(|&at| sent - at > SCHEDULING);
        let idle_since = answered.or(company.is_none().then_some(transfer.asked))?;
        let rule = "The far end waited for one datagram, and nothing shows when that arrived";
        (arrived_by - idle_since.max(transfer.asked) > USUAL_COMPUTING)
            .then(|| undecided(Doubt::QueueOrHost, &[last, index], rule))
    }

    /// The datagram of the other side's to which this one goes back, through any answers and probes.
    pub(super) fn origin(&self, mut index: usize) -> Option<usize> {
        for _ in 0..LONGEST_CHAIN {
            match self.release_of_answer(index)?.after {
                Event::Arrival { packet, .. } => return Some(packet),
                Event::Departure(before) => index = before,
                Event::Question => return None,
            }
        }
        None
    }
}
