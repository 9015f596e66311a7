//! What a thread did between a connection's calls, and how that time counts for the connection.

use std::array;
use std::collections::VecDeque;

use tlsprof_dissect::HostCause;
use tlsprof_dissect::spans::{Kind, NOT_ACCEPTED};

use super::record::{Nanos, Op};

/// A saturated thread makes some 20,000 segments a second.
const MAX_SEGMENTS: usize = 1 << 16;
/// Up to `ADJACENT` segments next to a call may be the connection's own. `EXACT` more segments get
/// their own spans, and the rest are summed.
const ADJACENT: usize = 64;
const EXACT: usize = 4;
const MILLI: Nanos = 1_000_000;
/// The kernel records the arrival of data to one tick, which is 10 ms at most.
pub(super) const MAX_TICK: Nanos = 10 * MILLI;

/// A stretch of a connection's time, as its span will name it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Piece {
    pub(super) label: Label,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) calls: u32,
}

pub(super) type Label = (Kind, &'static str);

const OTHERS: Label = (Kind::Busy(HostCause::WorkerQueue), "other_connections");
pub(super) const UNACCEPTED: Label = (Kind::Busy(HostCause::WorkerQueue), NOT_ACCEPTED);
/// Asleep while other threads served other connections: on a lock of theirs, or on something else.
const CONTENDED: Label = (Kind::Busy(HostCause::Other), "blocked");
/// The operations that a sum keeps separate from computing, in the order in which they are laid
/// out.
const SUMMED: [Op; 4] = [Op::Waiting, Op::Blocked, Op::Sleep, Op::Runnable];

#[derive(Default)]
pub(super) struct History {
    segments: VecDeque<Segment>,
    /// Whether a sleep of this thread may end in a wait for a CPU that cannot be measured.
    pub(super) is_run_queue_unknown: bool,
}

#[derive(Clone, Copy)]
struct Segment {
    op: Op,
    start: Nanos,
    end: Nanos,
    /// The time in each of `SUMMED` before this segment.
    before: [Nanos; SUMMED.len()],
    /// The starts of the latest segments, this one included, of work for a connection and of sleep
    /// on the network.
    latest_work: Nanos,
    latest_wait: Nanos,
}

/// The time before a connection was accepted, or before one of its calls.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub(super) from: Nanos,
    pub(super) to: Nanos,
    pub(super) kind: GapKind,
    /// The approximate arrival time of the data that the call read.
    pub(super) ready: Option<Nanos>,
    /// When any thread of the process last worked for another connection.
    pub(super) contended_until: Nanos,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GapKind {
    BeforeAccept,
    /// The first call of a connection that no accept is known for, such as a client's.
    BeforeFirstCall,
    /// The gap begins as this thread accepts the connection, or ends a call of the connection's.
    SameThread,
    /// The gap begins with the connection on another thread.
    HandedOver,
}

/// What decides the meaning of the time in a gap that is not right beside the connection's calls.
#[derive(Clone, Copy)]
struct Evidence {
    /// The thread had yet to serve another connection.
    queued_until: Nanos,
    contended_until: Nanos,
    /// The thread was idle in its sleeps on the network, and had not accepted the connection.
    idle_until: Nanos,
}

impl History {
    /// `in_call` says that the piece was some connection's own.
    pub(super) fn add(&mut self, op: Op, start: Nanos, end: Nanos, in_call: bool) {
        let op = match op {
            Op::Runnable | Op::Waiting => op,
            _ if in_call => Op::Others,
            _ => op,
        };
        let (before, work, wait) = match self.segments.back_mut() {
            Some(last) if start < last.end => return,
            Some(last) if last.op == op && last.end == start => return last.end = end,
            Some(last) => (last.sums_at(last.end), last.latest_work, last.latest_wait),
            None => Default::default(),
        };
        if self.segments.len() == MAX_SEGMENTS {
            self.segments.pop_front();
        }
        self.segments.push_back(Segment {
            op,
            start,
            end,
            before,
            latest_work: if op == Op::Others { start } else { work },
            latest_wait: if op == Op::Waiting { start } else { wait },
        });
    }

    pub(super) fn len(&self) -> usize {
        self.segments.len()
    }

    /// Forgets the older half.
    pub(super) fn halve(&mut self) {
        self.segments.drain(..self.segments.len() / 2);
        self.segments.shrink_to_fit();
    }

    pub(super) fn last_active(&self) -> Nanos {
        self.segments.back().map_or(0, |last| last.end)
    }

    /// Rule: the program's own work right beside a call is for that connection, as far as the next
    /// poll or another connection's work. The rest is a queue only where another connection was
    /// served first. The packets will tell whether this connection was ready by then.
    pub(super) fn explain(&self, gap: Gap, pieces: &mut Vec<Piece>) {
        let segments = &self.segments;
        let first = segments.partition_point(|segment| segment.end <= gap.from);
        let end = segments
            .partition_point(|segment| segment.start < gap.to)
            .max(first);
        let is_own = |segment: &&Segment| match segment.op {
            Op::Others | Op::Waiting | Op::Poll => false,
            Op::Blocked => !matches!(gap.kind, GapKind::BeforeAccept | GapKind::HandedOver),
            Op::Sleep => gap.kind != GapKind::BeforeAccept,
            _ => true,
        };
        let preceding = segments.range(first..end).rev().take(ADJACENT);
        let mut tail = end - preceding.take_while(is_own).count();
        if tail > first && segments[tail - 1].op == Op::Poll {
            tail -= 1;
        }
        let following = segments.range(first..tail).take(ADJACENT);
        let following = following.take_while(|segment| {
            gap.kind == GapKind::SameThread && is_own(segment) && segment.op != Op::Accept
        });
        let head = first + following.count();
        let exact = tail.saturating_sub(EXACT).max(head);
        let evidence = self.evidence(gap, end);

        let mut add = |label, start: Nanos, end: Nanos| {
            push(pieces, label, start.max(gap.from), end.min(gap.to));
        };
        // A new thread or process is seen only from its first call on.
        if matches!(gap.kind, GapKind::SameThread | GapKind::HandedOver) {
            let seen = segments.front().map_or(gap.to, |oldest| oldest.start);
            let contended_until = evidence.contended_until.min(seen);
            add(CONTENDED, gap.from, contended_until);
            add(label_of(Op::Application), contended_until, seen);
        }
        for segment in segments.range(first..head) {
            add(label_of(segment.op), segment.start, segment.end);
        }
        if head < exact {
            let (from, to) = (segments[head].start.max(gap.from), segments[exact - 1].end);
            for pair in gap.cuts(from, to, evidence).windows(2) {
                self.sum_up(evidence, pair[0], pair[1], &mut add);
            }
        }
        for segment in segments.range(exact..tail) {
            let cut = evidence.contended_until.clamp(segment.start, segment.end);
            add(evidence.label_of(segment.op, cut), segment.start, cut);
            add(evidence.label_of(segment.op, segment.end), cut, segment.end);
        }
        for segment in segments.range(tail..end) {
            add(label_of(segment.op), segment.start, segment.end);
        }
    }

    /// `end` is the number of segments that begin before the gap ends.
    fn evidence(&self, gap: Gap, end: usize) -> Evidence {
        let last = end.checked_sub(1).map(|last| &self.segments[last]);
        let latest_work = last.map_or(0, |last| last.latest_work);
        let work = self.segment_at(latest_work);
        let served_until = work.filter(|work| work.op == Op::Others);
        let mut evidence = Evidence {
            queued_until: served_until.map_or(0, |work| work.end),
            contended_until: gap.contended_until,
            idle_until: 0,
        };
        if gap.kind == GapKind::BeforeAccept {
            // A listener may wait for any of its workers before it accepts.
            evidence.queued_until = evidence.queued_until.max(gap.contended_until);
            evidence.idle_until = match last {
                // The connection may have ended the last sleep at once, and then found no CPU.
                Some(last) if self.is_run_queue_unknown => last.latest_wait,
                _ => gap.to,
            };
        }
        evidence
    }

    /// Sleep is laid out first, because data that had already arrived would have ended the sleep.
    fn sum_up(
        &self,
        evidence: Evidence,
        from: Nanos,
        to: Nanos,
        add: &mut impl FnMut(Label, Nanos, Nanos),
    ) {
        let sums_at = |moment| self.segment_at(moment).map(|known| known.sums_at(moment));
        let [before, after] = [from, to].map(|moment| sums_at(moment).unwrap_or_default());
        let [waiting, blocked, asleep, runnable] = array::from_fn(|op| after[op] - before[op]);
        let computing = to - from - waiting - blocked - asleep - runnable;
        let mut start = from;
        for (op, length) in [
            (Op::Waiting, waiting),
            (Op::Blocked, blocked),
            (Op::Sleep, asleep),
            (Op::Application, computing),
            (Op::Runnable, runnable),
        ] {
            add(evidence.label_of(op, to), start, start + length);
            start += length;
        }
    }

    /// The last segment that begins no later than `moment`.
    fn segment_at(&self, moment: Nanos) -> Option<&Segment> {
        let segments = &self.segments;
        let count = segments.partition_point(|segment| segment.start <= moment);
        segments.get(count.checked_sub(1)?)
    }
}

impl Segment {
    fn sums_at(&self, moment: Nanos) -> [Nanos; SUMMED.len()] {
        let passed = moment.clamp(self.start, self.end) - self.start;
        array::from_fn(|op| self.before[op] + if self.op == SUMMED[op] { passed } else { 0 })
    }
}

impl Gap {
    /// Within a sum the order is lost, so sums are short where the data may have arrived.
    fn cuts(self, from: Nanos, to: Nanos, evidence: Evidence) -> Vec<Nanos> {
        let mut cuts: Vec<_> = match self.ready {
            Some(ready) => [0, 2, 4, 6, 8]
                .map(|step| (ready + step * MILLI).saturating_sub(4 * MILLI))
                .into(),
            None => (0..14)
                .map(|power| to.saturating_sub(MILLI << power))
                .collect(),
        };
        cuts.extend([
            evidence.queued_until,
            evidence.contended_until,
            evidence.idle_until,
        ]);
        cuts.retain(|cut| (from + 1..to).contains(cut));
        cuts.extend([from, to]);
        cuts.sort_unstable();
        cuts
    }
}

impl Evidence {
    /// For a stretch that ends at `end`, and has none of these moments inside it.
    fn label_of(self, op: Op, end: Nanos) -> Label {
        match op {
            Op::Waiting if end <= self.idle_until => UNACCEPTED,
            Op::Waiting | Op::Runnable => label_of(op),
            _ if end <= self.queued_until => OTHERS,
            Op::Blocked if end <= self.contended_until => CONTENDED,
            _ => label_of(op),
        }
    }
}

fn push(pieces: &mut Vec<Piece>, label: Label, start: Nanos, end: Nanos) {
    match pieces.last_mut() {
        _ if start >= end => {}
        Some(last) if (last.label, last.end) == (label, start) => last.end = end,
        _ => pieces.push(Piece {
            label,
            start,
            end,
            calls: 0,
        }),
    }
}

/// Where the lab has the same operation, the name is the same as the lab's.
pub(super) fn label_of(op: Op) -> Label {
    use HostCause::*;
    let (cause, name) = match op {
        Op::Waiting => return (Kind::Wait, "wait"),
        Op::Others => return OTHERS,
        Op::Application => (Application, "program"),
        Op::Blocked | Op::Sleep => (Application, "asleep"),
        Op::Callback => (Application, "callback"),
        Op::Tls => (Tls, "libssl"),
        Op::ParseShare => (Oqs, "parse_share"),
        Op::Keypair => (Oqs, "keypair"),
        Op::Encaps => (Oqs, "encaps"),
        Op::Decaps => (Oqs, "decaps"),
        Op::Sign => (Oqs, "sign"),
        Op::Verify => (Oqs, "verify"),
        Op::EcdhParseShare => (Classical, "ecdh_parse_share"),
        Op::EcdhKeypair => (Classical, "ecdh_keypair"),
        Op::EcdhAgree => (Classical, "ecdh_agree"),
        Op::ClassicalSign => (Classical, "classical_sign"),
        Op::ClassicalVerify => (Classical, "classical_verify"),
        Op::Hash => (Symmetric, "hash"),
        Op::Hkdf => (Symmetric, "hkdf"),
        Op::Cipher => (Symmetric, "cipher"),
        Op::Random => (Symmetric, "random"),
        Op::LoadRoots => (Certificates, "load_roots"),
        Op::ParseCertificate => (Certificates, "parse"),
        Op::BuildPath => (Certificates, "verify_chain"),
        Op::Read => (Syscalls, "read"),
        Op::Write => (Syscalls, "write"),
        Op::Accept => (Syscalls, "accept"),
        Op::Connect => (Syscalls, "connect"),
        Op::Poll => (Syscalls, "poll"),
        Op::Runnable => (RunQueue, "runnable"),
        Op::OffCpu => (Other, "off_cpu"),
    };
    (Kind::Busy(cause), name)
}
