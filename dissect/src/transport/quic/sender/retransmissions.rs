//! What released a retransmission or a probe, and which loss called for it.

use super::{Senders, undecided};
use crate::base::limits::NEARBY;
use crate::base::thresholds::BURST;
use crate::base::time::Nanos;
use crate::model::{Doubt, Side};
use crate::place::PlacedPacket;
use crate::place::datagrams::PROMPT;
use crate::sender::{Event, Reason, Release, Transfer, Wait};
use crate::transport::quic::header::Level;

impl Senders<'_> {
    /// Rule: a retransmission left with the ACK that had just come, or after the one that revealed
    /// the loss (RFC 9002 §6.1). Otherwise a timer sent it, and all the time since its original is lost.
    pub(super) fn release_of_copy(&self, transfer: &Transfer, copy: usize) -> Release {
        let is_lost = |&first: &usize| {
            self.timeline.packets[first].is_dropped() || self.keys_awaited(first).is_some()
        };
        let guess = || transfer.firsts.iter().copied().find(is_lost);
        let last = transfer.firsts[transfer.firsts.len() - 1];
        let original = self.timeline.packets[copy]
            .original
            .or_else(guess)
            .unwrap_or(last);
        let wait = self.why_retransmitted(original, copy);
        // On a link that never idled, it only waited for its turn.
        if let Some(before) = self.last_eliciting_before(copy)
            && before != original
            && self.timeline.byte_time[transfer.from].is_slow()
            && self.timeline.follows_on_link(before, copy)
        {
            let wait = Wait::new(Reason::SlowLink, &[before, copy]);
            return Release::new(Event::Departure(before), wait);
        }

        let sent = self.sent(copy);
        let recent = self
            .history(copy)
            .arrivals_between(sent - PROMPT, sent + self.lead(copy));
        let prompt = recent.first().map(|arrival| arrival.index);
        let goes_back = |&ack: &usize| {
            let origin = self.origin(ack);
            origin.is_some_and(|origin| {
                origin != copy && self.sent(origin) >= self.sent(original) - BURST
            })
        };
        let awaited = prompt.filter(goes_back);
        match awaited.or_else(|| self.revealing_ack(original, copy).filter(goes_back)) {
            Some(packet) => Release {
                after: Event::Arrival {
                    packet,
                    journey: Some(wait),
                },
                wait: None,
            },
            None => Release::new(Event::Departure(original), wait),
        }
    }

    /// The first ACK before `copy` that covers a later packet than `original`, and not that one.
    pub(super) fn revealing_ack(&self, original: usize, copy: usize) -> Option<usize> {
        let (datagrams, history) = (&self.timeline.datagrams, self.history(copy));
        // A datagram that no capture holds is known by the next one that some capture does.
        let place = history.place_of(original);
        let mut later = history.departures[place + 1..].iter().take(NEARBY);
        let next = later.find(|own| {
            !self.timeline.packets[own.index].marks.unseen && datagrams[own.index].elicits_ack()
        })?;
        let reveals = |ack: usize| {
            datagrams[next.index].parts.iter().any(|part| {
                let ack = datagrams[ack]
                    .part(part.space)
                    .and_then(|own| own.ack.as_ref());
                ack.zip(part.number())
                    .is_some_and(|(ack, number)| ack.largest() >= number)
            })
        };
        let arrivals = history.arrivals_between(next.at, self.sent(copy) + self.lead(copy));
        arrivals
            .iter()
            .map(|arrival| arrival.index)
            .find(|&ack| reveals(ack))
    }

    /// Rule: data was sent again because it was dropped, because it came before the ServerHello that
    /// brings its keys, because it was slow, or because the answer to it was dropped.
    pub(super) fn why_retransmitted(&self, original: usize, copy: usize) -> Wait {
        let (first, packets) = (&self.timeline.packets[original], [original, copy]);
        let is_guessed = self.timeline.datagrams[original].is_guessed();
        let is_lost = self.timeline.datagrams[original].has_lost_data();
        if let Some(hello) = self
            .keys_awaited(original)
            .filter(|_| is_lost || is_guessed)
        {
            let rule = "The datagram came before the ServerHello, and could not be decrypted";
            return match self.timeline.packets[hello].is_dropped() {
                true => Wait::new(Reason::Drop, &[hello, copy]).by(rule),
                false => Wait::new(self.reasons.delay(true), &[hello, copy]).by(rule),
            };
        }
        if is_lost && self.may_have_lacked_keys(original) {
            let rule = "The ServerHello was acknowledged late, and the datagrams behind it never";
            undecided(Doubt::DropOrReordering, &packets, rule)
        } else if is_lost {
            Wait::new(Reason::Drop, &packets)
        } else if first.marks.overtaken {
            Wait::new(self.reasons.delay(true), &packets)
        } else {
            let dropped = self.drop_between(first.sent, self.sent(copy));
            dropped.map_or_else(
                || {
                    undecided(
                        Doubt::HostOrTimer,
                        &packets,
                        "No drop is seen that called for the retransmission",
                    )
                },
                |dropped| Wait::new(Reason::Drop, &[dropped, copy]),
            )
        }
    }

    /// The datagram of the ServerHello that was dropped, or came after this one's Handshake packet.
    pub(super) fn keys_awaited(&self, index: usize) -> Option<usize> {
        let (timeline, packet) = (self.timeline, &self.timeline.packets[index]);
        let contents = &timeline.datagrams[index];
        let is_later_level =
            |part: &crate::observed::trace::Part| part.space == Level::Handshake as u8;
        let needs_keys = contents.parts.iter().any(is_later_level)
            && (contents.has_lost_data() || contents.part(Level::Initial as u8).is_none());
        if packet.from != Side::Server || !needs_keys {
            return None;
        }
        let arrived = packet
            .arrived()
            .unwrap_or(packet.sent + timeline.geometry.one_way);
        let is_here = |own: &PlacedPacket| own.arrived().is_some_and(|at| at <= arrived + BURST);
        let hellos = || self.hellos().filter(|&(hello, _)| hello != index);
        let is_missing = |&(hello, own): &(usize, &PlacedPacket)| {
            own.is_first_copy()
                && (own.is_dropped() || own.marks.overtaken)
                && own.sent <= packet.sent
                && !is_here(own)
                && !hellos().any(|(_, copy)| copy.original == Some(hello) && is_here(copy))
        };
        hellos().find(is_missing).map(|(hello, _)| hello)
    }

    fn hellos(&self) -> impl Iterator<Item = (usize, &PlacedPacket)> {
        let early = self.histories.server.departures.iter().take(NEARBY);
        let own = early.map(|own| own.index).filter(|&index| {
            let part = self.timeline.datagrams[index].part(Level::Initial as u8);
            part.is_some_and(|part| !part.pieces.is_empty())
        });
        let own = self.hellos.get_or_init(|| own.collect()).iter();
        own.map(|&index| (index, &self.timeline.packets[index]))
    }

    /// Whether a part of the ServerHello was acknowledged later than the rest, on a fast link.
    pub(super) fn may_be_hello_late(&self) -> bool {
        let is_slow = |side: Side| self.timeline.byte_time[side].is_slow();
        !Side::BOTH.into_iter().any(is_slow) && self.hellos().any(|(_, own)| own.doubt > PROMPT)
    }

    /// Rule: from the server, datagrams that overtook the ServerHello look like dropped ones.
    /// Evidence: a part of it was acknowledged late, and all that would have come meanwhile was lost.
    fn may_have_lacked_keys(&self, index: usize) -> bool {
        let (timeline, packet) = (self.timeline, &self.timeline.packets[index]);
        if packet.from != Side::Server || timeline.geometry.captured_at.client {
            return false;
        }
        let mut hellos = self
            .hellos()
            .filter(|(_, own)| own.is_first_copy() && !own.is_dropped());
        hellos.any(|(hello, own)| {
            let late = self.lateness_of_ack(hello).unwrap_or_default();
            let is_behind = |other: &PlacedPacket| {
                (Nanos::ZERO..timeline.geometry.one_way).contains(&(other.sent - own.sent))
            };
            let burst = timeline.sent_by(Side::Server).filter(|&(at, other)| {
                other.has_data()
                    && timeline.datagrams[at].part(Level::Initial as u8).is_none()
                    && is_behind(other)
            });
            let mut on_link = Nanos::ZERO;
            let mut meanwhile = burst
                .take_while(|(_, other)| {
                    on_link += timeline.byte_time.server.of(other.size);
                    on_link < late
                })
                .peekable();
            is_behind(packet)
                && (late > PROMPT || self.may_be_hello_late())
                && meanwhile.peek().is_some()
                && meanwhile.all(|(_, other)| other.is_dropped())
        })
    }

    fn lateness_of_ack(&self, hello: usize) -> Option<Nanos> {
        let (timeline, packet) = (self.timeline, &self.timeline.packets[hello]);
        let initial = |own: usize| timeline.datagrams[own].part(Level::Initial as u8);
        let covers = |own: usize| {
            Some(
                initial(own)?
                    .ack
                    .as_ref()?
                    .covers(initial(hello)?.number()?),
            )
        };
        let answers = self
            .histories
            .server
            .arrivals_between(packet.sent, Nanos::MAX);
        let ack = answers
            .iter()
            .take(NEARBY)
            .find(|own| covers(own.index) == Some(true));
        let due = packet
            .arrived()
            .unwrap_or(packet.sent + timeline.geometry.one_way);
        Some(self.sent(ack.or(answers.first())?.index) - due)
    }

    /// Rule: a probe timer counts from its sender's last packet that elicits an ACK (RFC 9002 §6.2.1).
    /// Its time is that of a drop since, or of its sender's own ACK that was dropped.
    pub(super) fn release_by_timer(&self, index: usize) -> Option<Release> {
        let earlier = || {
            self.departures_until(index)
                .iter()
                .rev()
                .skip(1)
                .take(NEARBY)
                .map(|own| own.index)
        };
        let elicits_ack = |&own: &usize| {
            let mut parts = self.timeline.datagrams[own].parts.iter();
            parts.any(|part| part.elicits_ack && part.space < Level::Application as u8)
        };
        let is_lost_ack = |own: &usize| {
            self.timeline.packets[*own].is_dropped() && !self.timeline.packets[*own].has_data()
        };
        let since = earlier().find(|own| elicits_ack(own) || is_lost_ack(own))?;
        let earliest = self.sent(since) - self.timeline.rtt();
        let dropped = Some(since)
            .filter(is_lost_ack)
            .or_else(|| self.drop_between(earliest, self.sent(index)));
        let wait = match dropped {
            Some(dropped) if self.timeline.packets[dropped].has_data() => {
                self.why_retransmitted(dropped, index)
            }
            Some(dropped) => Wait::new(Reason::Drop, &[dropped, index]),
            None => undecided(
                Doubt::HostOrTimer,
                &[since, index],
                "No drop is seen that called for the probe",
            ),
        };
        Some(Release::new(Event::Departure(since), wait))
    }

    /// The first datagram of either side that left in this time, and was lost.
    pub(super) fn drop_between(&self, since: Nanos, until: Nanos) -> Option<usize> {
        let packets = self.timeline.packets.iter().enumerate();
        let dropped =
            packets.filter(|(_, own)| own.is_dropped() && (since..until).contains(&own.sent));
        dropped
            .min_by_key(|(_, own)| own.sent)
            .map(|(index, _)| index)
    }
}
