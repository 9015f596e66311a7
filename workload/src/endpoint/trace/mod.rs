//! Records where a connection's time goes, in memory.
//!
//! The hooks of rustls carry no identity of a connection. So each thread keeps one clock, and a
//! [`Trace`] claims what the clock shows while the thread works for that connection.

mod clock;
mod op;
mod piece;

use std::cell::RefCell;
use std::io::{self, Write};
use std::mem;
use std::time::Duration;

use tlsprof_dissect::spans::{Line, Span, VERSION};
use tlsprof_dissect::{ClientRandom, Side};

use clock::Clock;
pub(super) use op::Op;
use piece::{Nanos, Piece};

/// A peer that trickles bytes could otherwise grow a trace until the timeout.
const MAX_PIECES: usize = 4096;

thread_local! {
    static CLOCK: RefCell<Option<Clock>> = const { RefCell::new(None) };
    /// The state of the connection that the thread is working for.
    static STATE: RefCell<State> = RefCell::default();
}

/// One side's record of one connection.
#[derive(Debug, Default)]
pub(super) struct Trace {
    pieces: Vec<Piece>,
    /// Up to where the connection's time is accounted for.
    end: Option<Nanos>,
    state: State,
    /// How long after its intended start the connection began.
    pub(super) late: Option<Duration>,
}

#[derive(Debug, Default)]
struct State {
    random: Option<ClientRandom>,
    secrets: Vec<(Box<str>, Box<[u8]>)>,
    has_client_hello: bool,
    /// The handshake is over, and no more time is recorded.
    ended: bool,
    /// The pieces from before the end, until the trace collects them.
    last_pieces: Vec<Piece>,
}

/// A period of a thread's work, recorded before its connection was known.
#[derive(Debug, Default)]
pub(super) struct Stretch(Vec<Piece>);

/// The latest sleep of an event loop.
#[derive(Debug, Default)]
pub(super) struct Wakeup {
    poll: Stretch,
    /// When the previous sleep ended. No socket that this sleep reports was ready earlier.
    busy_since: Option<Nanos>,
}

/// Starts the clock of a new thread, and returns the time that the start cost the `waiting`
/// connection.
pub(super) fn start_clock(waiting: Option<&Trace>) -> Stretch {
    CLOCK.set(Some(Clock::start(waiting.and_then(|trace| trace.end))));
    Stretch(drain())
}

/// Charges the time of `work` to `op`, less the operations inside it.
#[inline]
pub(super) fn timed<T>(op: Op, work: impl FnOnce() -> T) -> T {
    let outer = enter(op);
    let result = work();
    leave(outer);
    result
}

/// Implements methods of a trait for a wrapper, by calling the same methods of its field `0`.
/// A method that ends in `=> timed(op)` is called through that function.
macro_rules! forward {
    ($(
        fn $method:ident $(<$life:lifetime>)? (&self $(, $argument:ident: $kind:ty)*)
        $(-> $result:ty)? $(=> $timer:ident($op:expr))?;
    )+) => {$(
        fn $method $(<$life>)? (&self $(, $argument: $kind)*) $(-> $result)? {
            forward!(@call self.0.$method($($argument),*) $(, $timer, $op)?)
        }
    )+};
    (@call $call:expr) => { $call };
    (@call $call:expr, $timer:ident, $op:expr) => { $timer($op, || $call) };
}
pub(super) use forward;

fn enter(op: Op) -> Option<Op> {
    if STATE.with_borrow(|state| state.ended) {
        return None;
    }
    CLOCK.with_borrow_mut(|clock| Some(clock.as_mut()?.enter(op)))
}

fn leave(outer: Option<Op>) {
    if let Some(outer) = outer {
        CLOCK.with_borrow_mut(|clock| clock.as_mut().map(|clock| clock.leave(outer)));
    }
}

fn drain() -> Vec<Piece> {
    let pieces = CLOCK.with_borrow_mut(|clock| Some(clock.as_mut()?.drain().collect()));
    pieces.unwrap_or_default()
}

/// Ends the current connection's spans. Requests may go on for ever, and are no part of them.
pub(super) fn end_handshake() {
    STATE.with_borrow_mut(|state| {
        if !mem::replace(&mut state.ended, true) {
            CLOCK.with_borrow_mut(|clock| clock.as_mut().map(Clock::settle));
            state.last_pieces = drain();
        }
    });
}

/// Whether this is the current connection's first ClientHello.
pub(super) fn is_first_client_hello() -> bool {
    STATE.with_borrow_mut(|state| !mem::replace(&mut state.has_client_hello, true))
}

impl Stretch {
    pub(super) fn record<T>(work: impl FnOnce() -> T) -> (T, Self) {
        CLOCK.with_borrow_mut(|clock| clock.as_mut().map(|clock| clock.drain().count()));
        let result = work();
        let last = STATE.with_borrow_mut(|s| s.ended.then(|| mem::take(&mut s.last_pieces)));
        (result, Self(last.unwrap_or_else(drain)))
    }
}

impl Wakeup {
    /// Records `poll`, a system call that sleeps until some socket is ready.
    pub(super) fn sleep<T>(&mut self, poll: impl FnOnce() -> T) -> T {
        let last = &self.poll.0;
        let woke = last.iter().find(|piece| piece.op == Op::Wait);
        self.busy_since = woke.map(|p| p.end).or(last.first().map(|p| p.start));
        let result;
        (result, self.poll) = Stretch::record(|| timed(Op::Poll, poll));
        result
    }
}

impl Trace {
    /// A trace that records nothing, for work after the handshake.
    pub(super) fn ended() -> Self {
        let mut trace = Self::default();
        trace.state.ended = true;
        trace
    }

    /// Runs `work` for this connection.
    pub(super) fn during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let ended = self.state.ended;
        STATE.with_borrow_mut(|state| mem::swap(state, &mut self.state));
        let (result, stretch) = match ended {
            true => (work(), Stretch::default()),
            false => Stretch::record(work),
        };
        STATE.with_borrow_mut(|state| mem::swap(state, &mut self.state));
        self.append(&stretch);
        result
    }

    /// Claims time that turned out to be this connection's.
    pub(super) fn adopt(&mut self, stretch: &Stretch) {
        if !self.state.ended {
            self.append(stretch);
        }
    }

    /// Notes that the last byte which a capture shows is not the response's last.
    pub(super) fn cut_response(&mut self) {
        let mark = |end| Piece::new(Op::ResponseCut, end, end, 1);
        self.pieces.extend(self.end.map(mark));
    }

    /// Notes that an event loop found this connection ready.
    pub(super) fn woken_by(&mut self, wakeup: &Wakeup) {
        self.end = self.end.max(wakeup.busy_since);
        self.adopt(&wakeup.poll);
    }

    /// Until the stretch began, the connection was waiting for its turn.
    fn append(&mut self, stretch: &Stretch) {
        if self.pieces.len() > MAX_PIECES {
            return;
        }
        self.pieces.reserve(stretch.0.len() + 1);
        for piece in &stretch.0 {
            let end = self.end.unwrap_or(piece.start);
            if piece.start > end {
                self.pieces
                    .push(Piece::new(Op::Queued, end, piece.start, 1));
            }
            if piece.end >= end {
                let start = piece.start.max(end);
                self.pieces.push(Piece {
                    start,
                    ..piece.clone()
                });
                self.end = Some(piece.end);
            }
        }
    }

    /// The finished trace, unless the handshake ended before its ClientHello random was known.
    pub(super) fn finish(mut self) -> Option<Self> {
        self.pieces.shrink_to_fit();
        self.state.random.is_some().then_some(self)
    }

    pub(super) fn write_spans(&self, side: Side, out: &mut impl Write) -> io::Result<()> {
        let (Some(client_random), Some(first)) = (self.state.random, self.pieces.first()) else {
            return Ok(());
        };
        let pieces = self.pieces.iter().flat_map(Piece::resolve);
        let spans = pieces.map(|piece| Span {
            kind: piece.op.label().0,
            name: piece.op.label().1.into(),
            offset_ns: (piece.start - first.start) as u64,
            duration_ns: (piece.end - piece.start) as u64,
            count: piece.calls,
        });
        let line = Line {
            version: VERSION,
            client_random,
            side,
            start_ns: first.start as u64,
            sampling_ns: None,
            late_ns: self.late.map(|late| late.as_nanos() as u64),
            spans: spans.collect(),
        };
        let mut text = serde_json::to_vec(&line)?;
        text.push(b'\n');
        out.write_all(&text)
    }

    pub(super) fn write_keys(&self, out: &mut impl Write) -> io::Result<()> {
        let random = hex::encode(self.state.random.unwrap_or_default().0);
        for (label, secret) in &self.state.secrets {
            out.write_all(format!("{label} {random} {}\n", hex::encode(secret)).as_bytes())?;
        }
        Ok(())
    }
}

/// Keeps secrets with the current connection, and learns its ClientHello random from them.
#[derive(Debug)]
pub(super) struct KeyLog;

impl rustls::KeyLog for KeyLog {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        STATE.with_borrow_mut(|state| {
            state.random = client_random.try_into().ok().map(ClientRandom);
            state.secrets.push((label.into(), secret.into()));
        });
    }
}

#[cfg(test)]
mod tests;
