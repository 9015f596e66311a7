//! What the order and the numbers of a side's datagrams show: which were overtaken, and which ones
//! never passed the capture.

use std::ops::Range;

use smallvec::smallvec;

use super::log::{Entry, Log};
use super::{PROMPT, shortest_timer};
use crate::base::coverage::Coverage;
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::{FAR_TOLERANCE, FIRST_TIMEOUT, SHORTEST_TIMER, SOONEST_FEEDBACK};
use crate::base::time::{Nanos, Ratio};
use crate::model::Side;
use crate::observed::trace::{CapturedPacket, Datagram, Part, Pieces};
use crate::place::Marks;

/// After one sample, a probe timer waits three round trips (RFC 9002 §5.3 and §6.2.1).
pub(crate) const PROBE_ROUND_TRIPS: i64 = 3;
/// A few more samples cannot bring that below so many round trips.
const EARLIEST_PROBE: Ratio = Ratio(3, 2);
/// A timer fires after this share of that time at the latest, since a sample holds the peer's own
/// delays. A judgement.
pub(super) const LATEST_TIMER: Ratio = Ratio(5, 4);
/// So many of a sender's first packets show how it numbers them.
const FEW_PACKETS: usize = 32;
/// The headers around a datagram's data.
const FRAMING_BYTES: u32 = 80;

/// Why a datagram that no capture holds is known to have been sent, and when that was.
enum Trace {
    /// It left beside the entry at this index.
    Before(usize),
    After(usize),
    /// Only a timer's pause dates it.
    ByTimer(Nanos),
    /// It may never have been sent.
    Doubtful,
}

impl Log {
    /// Rule: a datagram was overtaken if one that was sent after it came first. With one capture,
    /// that one has a higher number, or needs the keys that this one brings.
    pub(super) fn find_order(&mut self) {
        for side in Side::BOTH {
            if self.has_two_captures() {
                self.find_late_arrivals(side);
                continue;
            }
            let own = self.indices_of(side);
            let mut highest = [None; 3];
            for (place, &index) in own.iter().enumerate() {
                // Beyond the first space, a datagram with the highest number so far needs no search.
                let parts = &self.entries[index].contents.parts;
                let is_newest =
                    |own: &Part| own.space > 0 && own.number() >= highest[usize::from(own.space)];
                let nearby = if parts.first().is_some_and(is_newest) {
                    0
                } else {
                    NEARBY
                };
                for part in parts {
                    let highest = &mut highest[usize::from(part.space)];
                    *highest = part.number().max(*highest);
                }
                let earlier = own[place.saturating_sub(nearby)..place].iter();
                let mut ahead = earlier.filter(|&&at| self.overtook(at, index));
                if let Some(&ahead) = ahead.next() {
                    self.entries[index].left = self.entries[ahead].left - Nanos(1);
                    self.entries[index].marks.overtaken = true;
                }
            }
        }
    }

    fn find_late_arrivals(&mut self, side: Side) {
        let mut earliest = Nanos::MAX;
        let own = self.entries.iter_mut().rev();
        for entry in own.filter(|entry| entry.captured.from == side) {
            if let Some(came) = entry.came {
                entry.marks.overtaken = came > earliest;
                earliest = earliest.min(came);
            }
        }
    }

    fn overtook(&self, ahead: usize, late: usize) -> bool {
        let (ahead, late) = (&self.entries[ahead], &self.entries[late]);
        let Some(own) = late.contents.parts.first() else {
            return false;
        };
        let number = |part: &Part| part.number();
        if let Some(theirs) = ahead.contents.part(own.space).and_then(number) {
            return own.number().is_some_and(|own| own < theirs);
        }
        // A retransmission would have a higher number than its original, and take time.
        let is_first_copy = own.number() == Some(0)
            && !self.geometry.captured_at[late.captured.from]
            || late.left - ahead.left < shortest_timer(self.rtt()).min(self.rtt());
        let needs_its_keys = |part: &Part| part.space == own.space + 1 && !part.pieces.is_empty();
        own.space == 0
            && is_first_copy
            && ahead.contents.parts.iter().any(needs_its_keys)
            && own.pieces.iter().any(|piece| self.is_new(piece, late))
            && !self.follows_lost_initial(late)
    }

    /// A higher number than its sender's earlier Initial packets explain, where it counts from 0.
    fn follows_lost_initial(&self, late: &Entry) -> bool {
        let earlier = self.seen_before(late);
        let seen = earlier.filter(|own| own.contents.part(0).is_some()).count() as u64;
        let number = late.contents.part(0).and_then(Part::number);
        number.is_some_and(|number| (seen + 1..FEW_PACKETS as u64).contains(&number))
    }

    fn is_new(&self, piece: &Range<Offset>, late: &Entry) -> bool {
        !self
            .seen_before(late)
            .any(|own| own.contents.overlaps(piece))
    }

    /// Its sender's datagrams that passed the capture before it.
    fn seen_before<'a>(&'a self, late: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let own = self.sent_by(late.captured.from).map(|(_, own)| own);
        own.take_while(move |own| !std::ptr::eq(*own, late))
    }

    /// Adds the datagrams that were dropped before the capture, or that it missed.
    pub(super) fn find_unseen(&mut self) {
        for side in Side::BOTH {
            let own = self.indices_by_departure(side);
            let (mut coverage, mut attempt) = (Coverage::default(), 0);
            for (place, &index) in own.iter().enumerate() {
                let contents = &self.entries[index].contents;
                if contents.attempt > attempt {
                    (coverage, attempt) = (Coverage::default(), contents.attempt);
                }
                let new = contents.pieces().flat_map(|piece| coverage.holes(piece));
                let new: Pieces = new.collect();
                new.iter().for_each(|piece| _ = coverage.add(piece.clone()));
                let earlier = &own[place.saturating_sub(NEARBY)..place];
                if !self.geometry.captured_at[side] && self.geometry.is_timed {
                    self.find_original(index, new, earlier);
                }
            }
            self.add_missed(side, &coverage, &own);
        }
    }

    /// `new` are the pieces that no earlier datagram had.
    fn find_original(&mut self, index: usize, mut new: Pieces, earlier: &[usize]) {
        let Some(first) = new.iter().map(|piece| piece.start).min() else {
            if let Some(owed) = self.lost_ack(index, earlier) {
                self.add_unseen(index, Pieces::new(), Trace::ByTimer(owed));
            }
            return;
        };
        let attempt = self.entries[index].contents.attempt;
        let is_beyond = |&&at: &&usize| {
            let own = &self.entries[at];
            own.contents.attempt == attempt && own.has_data() && own.captured.end > first
        };
        // Chrome scatters its ClientHello, so its next datagram fills holes at once.
        let soonest = (self.rtt() * SOONEST_FEEDBACK).clamp(FAR_TOLERANCE, SHORTEST_TIMER);
        let same_attempt = earlier
            .iter()
            .filter(|&&at| self.entries[at].contents.attempt == attempt);
        let highest = same_attempt.map(|&at| self.entries[at].captured.end).max();
        let trace = match earlier.iter().find(is_beyond) {
            Some(&ahead) if self.entries[index].left - self.entries[ahead].left >= soonest => {
                new.retain(|piece| Some(piece.start) < highest);
                Some(Trace::Before(ahead))
            }
            Some(_) => None,
            None if self.entries[index].contents.is_of_retransmitted_flight => {
                let is_first = |&&at: &&usize| {
                    let own = &self.entries[at];
                    own.has_data() && !own.contents.is_of_retransmitted_flight
                };
                earlier.iter().rfind(is_first).map(|&at| Trace::After(at))
            }
            // A hole before it explains any missing number.
            None if first > highest.unwrap_or(Offset::FIRST).max(Offset::FIRST) => None,
            None => self.lost_tail(index, earlier),
        };
        match trace {
            Some(Trace::Doubtful) => self.entries[index].marks.may_be_retransmission = true,
            Some(trace) => self.add_unseen(index, new, trace),
            None => {}
        }
    }

    /// Rule: the end of a flight leaves no hole when it is dropped. Data that comes a timer's pause
    /// later is its retransmission if its sender had shown to have sent everything. It also is if a
    /// packet number is missing, and its sender had stopped inside a message or the pause fits a timer.
    fn lost_tail(&self, index: usize, earlier: &[usize]) -> Option<Trace> {
        let (entry, rtt) = (&self.entries[index], self.rtt());
        let is_late = |since: Nanos| entry.left - since >= shortest_timer(rtt);
        let all_sent = earlier
            .iter()
            .find(|&&at| self.entries[at].contents.has_sent_all);
        if let Some(&proof) = all_sent {
            let fits = is_late(self.entries[proof].left)
                && self.is_number_missing(index, earlier) != Some(false);
            return fits.then_some(Trace::Before(proof));
        }
        let before = earlier
            .iter()
            .copied()
            .rfind(|&at| self.entries[at].has_data());
        let is_cut_off = |&at: &usize| {
            self.entries[at].is_mid_message()
                && self.entries[at].captured.end == entry.captured.start
        };
        // This is so for most of a flight, and the rules below would come to the same.
        if before.is_some_and(|at| is_cut_off(&at) && !is_late(self.entries[at].left)) {
            return None;
        }
        let asked = self.last_question(index);
        let before =
            before.filter(|at| Some(self.entries[*at].left + PROMPT) >= asked || is_cut_off(at));
        let since = before.map(|at| self.entries[at].left).or(asked)?;
        if !is_late(since) || entry.contents.is_guessed() {
            return None;
        }
        match self.is_number_missing(index, earlier) {
            Some(true) => {}
            Some(false) => return None,
            None => return self.is_alone(index).then_some(Trace::Doubtful),
        }
        if let Some(before) = before.filter(is_cut_off) {
            return Some(Trace::After(before));
        }
        let has_sample = entry.captured.from == Side::Client || before.is_some();
        let timer = if has_sample {
            rtt * PROBE_ROUND_TRIPS
        } else {
            FIRST_TIMEOUT
        };
        let pause = entry.left - since;
        let timers = rtt * EARLIEST_PROBE..=timer * LATEST_TIMER + SHORTEST_TIMER;
        let fits = timers.contains(&pause) || self.was_prompted(index);
        Some(if fits {
            Trace::ByTimer(entry.left - pause.min(timer))
        } else {
            Trace::Doubtful
        })
    }

    /// A timer sends a probe or two, and a host that wakes sends all that it has.
    fn is_alone(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let own = self.sent_by(entry.captured.from);
        let mut company = own.filter(|(_, own)| (own.left - entry.left).abs() <= PROMPT);
        company.all(|(_, own)| own.contents.pieces().eq(entry.contents.pieces()))
    }

    /// Rule: a probe follows a dropped ACK if data had been waiting for one for a timer's pause, and
    /// a packet number is missing or the ServerHello was never acknowledged.
    /// Returns when that ACK was due.
    fn lost_ack(&self, index: usize, earlier: &[usize]) -> Option<Nanos> {
        let (entry, last) = (&self.entries[index], &self.entries[*earlier.last()?]);
        if entry.left - last.left < shortest_timer(self.rtt()) {
            return None;
        }
        let space = entry
            .contents
            .parts
            .first()
            .filter(|part| part.numbers.is_some())?
            .space;
        let asked = self
            .sent_by(entry.captured.from.other())
            .map(|(_, asked)| asked);
        let mut owed = asked.filter(|asked| {
            asked.has_data()
                && asked.contents.elicits_ack()
                && self.answer_due(asked) > last.left + PROMPT
        });
        let owed = owed.next()?;
        let is_forgotten = owed.contents.parts[0].space < space
            && last.contents.parts.iter().all(|own| own.space < space)
            && owed.receipts[0].by.is_none();
        let is_probe = entry.contents.elicits_ack() || self.was_prompted(index);
        let due = self.answer_due(owed);
        let fits = space < 2
            && is_probe
            && entry.left - due >= shortest_timer(self.rtt())
            && (is_forgotten || self.is_number_missing(index, earlier) == Some(true));
        fits.then_some(due)
    }

    /// Whether a packet number is missing since the sender's last data, or since its last packet if
    /// this one has no data. None where that cannot be told.
    fn is_number_missing(&self, index: usize, earlier: &[usize]) -> Option<bool> {
        let entry = &self.entries[index];
        let parts = &entry.contents.parts;
        let own = parts
            .iter()
            .find(|part| !part.pieces.is_empty())
            .or(parts.first())?;
        let number = own.numbers.as_ref()?.start;
        let all = earlier
            .iter()
            .flat_map(|&at| &self.entries[at].contents.parts)
            .chain(parts);
        let numbered = all.filter_map(|part| Some((part, part.numbers.clone()?)));
        // Some stacks number all spaces as one, and some do not start at 0.
        let has_twin = |(part, numbers): (&Part, Range<u64>)| {
            let mut others = numbered.clone().take(FEW_PACKETS);
            others
                .any(|(other, theirs)| other.space != part.space && theirs.contains(&numbers.start))
        };
        let is_apart = own.space == 0 || numbered.clone().take(FEW_PACKETS).any(has_twin);
        let series = numbered
            .clone()
            .filter(|(part, _)| part.space == own.space || !is_apart);
        let before = series.clone().filter(|(_, numbers)| numbers.start < number);
        let marks = before.filter(|(part, _)| !part.pieces.is_empty() || !entry.has_data());
        // A retransmission of earlier data may have left since.
        let reach = |part: &Part| {
            let ends = part.pieces.iter().map(|piece| piece.end);
            ends.max().filter(|_| entry.has_data())
        };
        let mark = marks.max_by_key(|(part, numbers)| (reach(part), numbers.end));
        let is_sure = is_apart
            || mark
                .as_ref()
                .is_some_and(|(part, _)| part.space == own.space);
        let lowest = numbered.map(|(_, numbers)| numbers.start).min()?;
        let first = if lowest <= 2 && entry.captured.from == Side::Server {
            0
        } else {
            lowest
        };
        let start = mark.map_or(first, |(_, numbers)| numbers.end);
        let is_seen = |missing: u64| {
            series
                .clone()
                .any(|(_, numbers)| numbers.contains(&missing))
        };
        let is_missing = !(start..number).take(NEARBY).all(is_seen);
        (is_missing || is_sure).then_some(is_missing)
    }

    /// When an answer to the other side's latest new data was due.
    fn last_question(&self, index: usize) -> Option<Nanos> {
        let entry = &self.entries[index];
        let mut coverage = Coverage::default();
        let others = self
            .sent_by(entry.captured.from.other())
            .map(|(_, other)| other);
        let new = others.filter(|other| !other.seems_lost()).filter(|other| {
            let bytes: u32 = other
                .contents
                .pieces()
                .map(|piece| coverage.add(piece))
                .sum();
            bytes > 0
                || other.contents.restart.is_some()
                || other.captured.from == Side::Client
                    && other.contents.attempt > 0
                    && other.has_data()
        });
        let due = new.map(|other| self.answer_due(other));
        due.filter(|&due| due <= entry.left + PROMPT).max()
    }

    /// Whether it left as one of the other side's datagrams arrived.
    pub(super) fn was_prompted(&self, index: usize) -> bool {
        let entry = &self.entries[index];
        let mut others = self.sent_by(entry.captured.from.other());
        others.any(|(_, other)| (entry.left - self.answer_due(other)).abs() <= PROMPT)
    }

    /// Adds the dropped datagram that the one at `copy` stands in for.
    fn add_unseen(&mut self, copy: usize, pieces: Pieces, trace: Trace) {
        let is_undated = matches!(trace, Trace::ByTimer(_)) && !pieces.is_empty();
        let mut entry = self.unseen(copy, pieces, trace);
        entry.is_dropped = true;
        entry.contents.parts[0].is_lost = true;
        entry.marks.may_be_retransmission = is_undated;
        self.entries.push(entry);
    }

    /// Rule: data that no datagram holds was missed by the capture if the handshake was completed.
    fn add_missed(&mut self, side: Side, coverage: &Coverage, own: &[usize]) {
        let Some(turn) = self.turns.iter().rfind(|turn| turn.from == side) else {
            return;
        };
        for hole in coverage.holes(Offset::FIRST..turn.end).take(NEARBY) {
            let is_beyond = |&&at: &&usize| self.entries[at].captured.end > hole.end;
            if let Some(&ahead) = own.iter().find(is_beyond) {
                let entry = self.unseen(ahead, smallvec![hole], Trace::Before(ahead));
                self.entries.push(entry);
            }
        }
    }

    fn unseen(&self, model: usize, pieces: Pieces, trace: Trace) -> Entry {
        let model = &self.entries[model];
        let left = match trace {
            Trace::Before(at) => self.entries[at].left - Nanos(1),
            Trace::After(at) => self.entries[at].left + Nanos(1),
            Trace::ByTimer(at) => at,
            Trace::Doubtful => model.left,
        };
        let bytes: u32 = pieces.iter().map(|piece| piece.end - piece.start).sum();
        let captured = CapturedPacket {
            frame: 0,
            start: pieces.iter().map(|own| own.start).min().unwrap_or_default(),
            end: pieces.iter().map(|own| own.end).max().unwrap_or_default(),
            size: bytes + FRAMING_BYTES,
            ..model.captured
        };
        let part = Part {
            space: model.contents.parts.first().map_or(0, |part| part.space),
            elicits_ack: bytes > 0,
            pieces,
            // Its pieces are as certain as its copy's, and no ACK has this number.
            numbers: (!model.contents.is_guessed()).then_some(u64::MAX - 1..u64::MAX),
            ..Part::default()
        };
        let contents = Datagram {
            parts: smallvec![part],
            attempt: model.contents.attempt,
            ..Datagram::default()
        };
        Entry {
            came: None,
            marks: Marks {
                unseen: true,
                ..Marks::default()
            },
            ..Entry::new(captured, contents, left)
        }
    }
}
