//! One side's spans, flattened so that each moment belongs to at most one.

use std::cmp::Reverse;

use super::{Line, Span, SpanError};
use crate::base::time::{Nanos, Timestamp};
use crate::model::Origin;

#[derive(Debug)]
pub(super) struct Activity {
    start: Timestamp,
    pieces: Box<[Piece]>,
    pub(super) late: Option<Nanos>,
    pub(super) sampling: Option<Nanos>,
    pub(super) origin: Option<Box<Origin>>,
}

/// It begins where the piece before it ends.
#[derive(Clone, Copy, Debug)]
struct Piece {
    end: Timestamp,
    /// `None` between spans.
    operation: Option<u16>,
    /// A span's calls are counted in its first piece.
    calls: u32,
}

/// A stretch of time that one operation had to itself.
pub(super) struct Stretch {
    pub(super) start: Timestamp,
    pub(super) end: Timestamp,
    pub(super) operation: u16,
    pub(super) calls: u32,
}

impl Activity {
    /// Gives each moment to the span that began last among those that cover it.
    pub(super) fn flatten(
        line: &Line<'_>,
        mut index_of: impl FnMut(&Span<'_>) -> Result<u16, SpanError>,
    ) -> Result<Self, SpanError> {
        let origin = Timestamp::default().after(signed(line.start_ns));
        let mut spans = Vec::with_capacity(line.spans.len());
        for span in &line.spans {
            let start = origin.after(signed(span.offset_ns));
            let piece = Piece {
                end: start.after(signed(span.duration_ns)),
                operation: Some(index_of(span)?),
                calls: span.count,
            };
            spans.push((start, piece));
        }
        spans.sort_by_key(|(start, piece)| (*start, Reverse(piece.end)));

        let mut sweep = Sweep {
            now: origin,
            open: Vec::new(),
            pieces: Vec::with_capacity(spans.len()),
        };
        let last = spans.iter().map(|(_, piece)| piece.end).max();
        for (start, piece) in spans {
            sweep.advance(start);
            sweep.open.push(piece);
        }
        sweep.advance(last.unwrap_or(origin));
        Ok(Self {
            start: origin,
            pieces: sweep.pieces.into(),
            late: line.late_ns.map(signed),
            sampling: line.sampling_ns.map(signed),
            origin: None,
        })
    }

    /// In order of time.
    pub(super) fn stretches(&self) -> impl Iterator<Item = Stretch> {
        let mut now = self.start;
        self.pieces.iter().filter_map(move |piece| {
            let start = std::mem::replace(&mut now, piece.end);
            Some(Stretch {
                start,
                end: piece.end,
                operation: piece.operation?,
                calls: piece.calls,
            })
        })
    }
}

struct Sweep {
    now: Timestamp,
    /// The spans that have begun, innermost last.
    open: Vec<Piece>,
    pieces: Vec<Piece>,
}

impl Sweep {
    fn advance(&mut self, until: Timestamp) {
        while let Some(mut span) = self.open.pop() {
            let end = span.end.clamp(self.now, until);
            if end > self.now || span.calls > 0 {
                self.pieces.push(Piece { end, ..span });
            }
            self.now = end;
            if span.end > until {
                span.calls = 0;
                return self.open.push(span);
            }
        }
        if until > self.now {
            self.now = until;
            self.pieces.push(Piece {
                end: until,
                operation: None,
                calls: 0,
            });
        }
    }
}

fn signed(nanos: u64) -> Nanos {
    nanos.try_into().map_or(Nanos::MAX, Nanos)
}
