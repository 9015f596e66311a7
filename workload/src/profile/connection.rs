//! One connection's calls, and with the time between them, its spans.

use std::ops::Range;

use tlsprof_dissect::HostCause;
use tlsprof_dissect::spans::Kind;

use super::history::{Gap, GapKind, History, MAX_TICK, Piece, UNACCEPTED, label_of};
use super::outside::LISTEN_QUEUE;
use super::record::{Nanos, Op};

/// A handshake has a few dozen pieces. A handshake that never ends must not grow for ever.
const MAX_PIECES: usize = 4096;
const MAX_SECRET_BYTES: usize = 4096;
/// If the arrival time of a ClientHello is unknown, its wait is traced back this far.
const LOOK_BACK: Nanos = 1_000_000_000;

/// A process's id and a thread's.
pub(super) type ThreadId = u64;

#[derive(Default)]
pub(super) struct Connection {
    calls: Vec<Call>,
    pieces: usize,
    pub(super) accepted: Option<Accept>,
    /// Lines of a key log.
    pub(super) secrets: Vec<u8>,
    /// The OpenSSL provider of the connection's post-quantum calls.
    pub(super) provider: Option<String>,
    pub(super) has_whole_hybrid: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Accept {
    pub(super) at: Nanos,
    pub(super) thread: ThreadId,
    pub(super) contended_until: Nanos,
}

/// One call into libssl.
#[derive(Default)]
pub(super) struct Call {
    pub(super) thread: ThreadId,
    pub(super) pieces: Vec<Piece>,
    /// The approximate arrival time of the data that the call read.
    pub(super) ready: Option<Nanos>,
    /// When the process last worked for another connection before this call.
    pub(super) contended_until: Nanos,
}

/// A connection's time, in order.
pub(super) struct Timeline {
    pub(super) pieces: Vec<Piece>,
    /// For each piece between calls, the time from which the connection was waiting for its host.
    pub(super) due: Vec<Option<Nanos>>,
}

impl Timeline {
    /// Samples showed the connection in the listen queue during `queued`. That names the part of
    /// the time for which the accepting thread's own history has no cause.
    pub(super) fn add_listen_queue(&mut self, queued: Range<Nanos>) {
        let mut all = Vec::with_capacity(self.pieces.len() + 2);
        let queue = Piece {
            label: LISTEN_QUEUE,
            start: queued.start,
            end: queued.end,
            calls: 1,
        };
        let first = self.pieces.first().map_or(queue.end, |piece| piece.start);
        let end = queue.end.min(first);
        all.extend((queue.start < end).then_some((Piece { end, ..queue }, Some(queue.start))));
        for (&piece, &due) in self.pieces.iter().zip(&self.due) {
            let (start, end) = (piece.start.max(queue.start), piece.end.min(queue.end));
            if start < end && matches!(piece.label.0, Kind::Wait | Kind::Busy(HostCause::Other)) {
                let around = [(piece.start, start), (end, piece.end)];
                let around = around.map(|(start, end)| {
                    (
                        Piece {
                            start,
                            end,
                            ..piece
                        },
                        due,
                    )
                });
                let within = (
                    Piece {
                        start,
                        end,
                        ..queue
                    },
                    Some(start),
                );
                let parts = [around[0], within, around[1]].into_iter();
                all.extend(parts.filter(|(part, _)| part.start < part.end));
            } else {
                all.push((piece, due));
            }
        }
        (self.pieces, self.due) = all.into_iter().unzip();
    }

    /// The peer's chain was verified, and the only signature check to be seen is the handshake's own.
    pub(super) fn hides_chain_signatures(&self) -> bool {
        let calls = |op| -> u64 {
            let pieces = self.pieces.iter().filter(|p| p.label == label_of(op));
            pieces.map(|piece| u64::from(piece.calls)).sum()
        };
        calls(Op::BuildPath) > 0 && calls(Op::Verify) + calls(Op::ClassicalVerify) == 1
    }
}

impl Call {
    pub(super) fn add(&mut self, piece: Piece) {
        if self.pieces.len() < MAX_PIECES {
            self.pieces.push(piece);
        }
    }

    pub(super) fn start(&self) -> Nanos {
        self.pieces[0].start
    }

    pub(super) fn end(&self) -> Nanos {
        self.pieces[self.pieces.len() - 1].end
    }
}

impl Connection {
    pub(super) fn add(&mut self, call: Call) {
        if self.pieces + call.pieces.len() <= MAX_PIECES {
            self.pieces += call.pieces.len();
            self.calls.push(call);
        }
    }

    pub(super) fn add_secret(&mut self, line: &[u8]) {
        if self.secrets.len() < MAX_SECRET_BYTES {
            self.secrets.extend(line.iter().chain(b"\n"));
        }
    }

    /// Whether there has been any call but `SSL_new`.
    pub(super) fn has_begun(&self) -> bool {
        self.calls.len() > 1 || self.calls.iter().any(|call| call.ready.is_some())
    }

    pub(super) fn last_active(&self) -> Nanos {
        self.calls.last().map_or(0, Call::end)
    }

    pub(super) fn timeline<'a>(
        &self,
        history_of: impl Fn(ThreadId) -> Option<&'a History>,
    ) -> Timeline {
        let (mut pieces, mut due) = (Vec::with_capacity(2 * self.pieces), Vec::new());
        for (place, call) in self.calls.iter().enumerate() {
            // A call that reads nothing, as `SSL_new`, is on the way to the next that does.
            let ready = self.calls[place..].iter().find_map(|call| call.ready);
            let mut explain =
                |thread, gap| history_of(thread).map(|history| history.explain(gap, &mut pieces));
            let mut gap = Gap {
                from: self.earliest(call, ready),
                to: call.start(),
                kind: GapKind::BeforeFirstCall,
                ready,
                contended_until: call.contended_until,
            };
            let after = |thread| match thread == call.thread {
                true => GapKind::SameThread,
                false => GapKind::HandedOver,
            };
            if let Some(before) = self.calls[..place].last() {
                (gap.from, gap.kind) = (before.end(), after(before.thread));
            }
            // A program may call `SSL_new` before it accepts.
            let is_in_gap = |accept: &Accept| (gap.from..=gap.to).contains(&accept.at);
            if let Some(accept) = self.accepted.filter(is_in_gap) {
                let unaccepted = Gap {
                    to: accept.at,
                    kind: GapKind::BeforeAccept,
                    contended_until: accept.contended_until,
                    ..gap
                };
                explain(accept.thread, unaccepted);
                (gap.from, gap.kind) = (accept.at, after(accept.thread));
            }
            explain(call.thread, gap);
            let arrival = ready.map(|ready| arrival(ready, &pieces[due.len()..]));
            due.resize(pieces.len(), Some(arrival.unwrap_or(call.start())));
            pieces.extend(&call.pieces);
            due.resize(pieces.len(), None);
        }
        Timeline { pieces, due }
    }

    /// No packet can have been waiting for the first call before this.
    fn earliest(&self, first: &Call, ready: Option<Nanos>) -> Nanos {
        if let (Some(accept), Some(ready)) = (self.accepted, ready) {
            return accept.at.min(ready).saturating_sub(MAX_TICK);
        }
        let start = first.start().min(ready.unwrap_or(Nanos::MAX));
        start.saturating_sub(LOOK_BACK)
    }
}

/// The kernel's timestamp `ready` may be a tick early. A sleep on the network that ended within
/// that tick may have been ended by the data itself, so only what follows that sleep was certainly
/// a wait.
fn arrival(ready: Nanos, pieces: &[Piece]) -> Nanos {
    let is_sleep = |piece: &&Piece| [UNACCEPTED, label_of(Op::Waiting)].contains(&piece.label);
    let ends = pieces.iter().filter(is_sleep).map(|piece| piece.end);
    let within_tick = ends.filter(|&end| end <= ready + MAX_TICK);
    within_tick.fold(ready, Nanos::max)
}
