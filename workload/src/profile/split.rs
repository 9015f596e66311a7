//! The times that were measured in or beside the program, for a profile without a capture.

use serde::{Deserialize, Serialize};
use tlsprof_dissect::spans::Kind;
use tlsprof_dissect::{HostCause, HostTime, Origin};

use super::connection::Timeline;
use super::outside::Watched;
use super::record::Nanos;

/// One side's time from the arrival of data until that data was processed, summed over the complete
/// handshakes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OwnSplit {
    pub complete: u64,
    pub failed: u64,
    #[serde(flatten)]
    pub origin: Origin,
    /// The complete handshakes that were watched from outside.
    #[serde(default)]
    pub watched: u64,
    /// The mean time between their samples.
    #[serde(default)]
    pub sampling_us: Option<f64>,
    pub operations: Vec<OwnOperation>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnOperation {
    pub kind: HostCause,
    pub name: String,
    pub count: u64,
    pub total_us: f64,
}

impl OwnSplit {
    pub(super) fn add(&mut self, timeline: &Timeline, is_complete: bool, origin: Origin) {
        if !is_complete {
            return self.failed += 1;
        }
        self.complete += 1;
        self.origin.merge(&origin);
        for (piece, &due) in timeline.pieces.iter().zip(&timeline.due) {
            let nanos = piece.end.saturating_sub(piece.start.max(due.unwrap_or(0)));
            let (kind, name) = match piece.label {
                (Kind::Busy(kind), name) => (kind, name),
                // The data had arrived, but the thread kept sleeping, for a timer or another
                // socket.
                (Kind::Wait, name) if due.is_some() => (HostCause::Other, name),
                (Kind::Wait, _) => continue,
            };
            self.add_operation(kind, name, piece.calls, nanos);
        }
    }

    pub(super) fn add_watched(&mut self, watched: &Watched) {
        if !watched.is_complete {
            return self.failed += 1;
        }
        self.complete += 1;
        self.watched += 1;
        let mean = self.sampling_us.get_or_insert(0.0);
        *mean += (watched.sampling as f64 / 1e3 - *mean) / self.watched as f64;
        for turn in &watched.turns {
            let mut unresolved = turn.end.saturating_sub(turn.start);
            for piece in &watched.pieces {
                let nanos = (piece.end.min(turn.end)).saturating_sub(piece.start.max(turn.start));
                if let (Kind::Busy(kind), name) = piece.label {
                    self.add_operation(kind, name, piece.calls, nanos);
                    unresolved = unresolved.saturating_sub(nanos);
                }
            }
            self.add_operation(HostCause::Other, "unresolved", 1, unresolved);
        }
    }

    fn add_operation(&mut self, kind: HostCause, name: &str, calls: u32, nanos: Nanos) {
        let (count, total_us) = (u64::from(calls), nanos as f64 / 1e3);
        match self.operations.iter_mut().find(|known| known.name == name) {
            _ if nanos == 0 => {}
            Some(known) => {
                known.count += count;
                known.total_us += total_us;
            }
            None => self.operations.push(OwnOperation {
                kind,
                name: name.into(),
                count,
                total_us,
            }),
        }
    }

    /// The mean time of one handshake.
    pub fn mean(&self) -> HostTime {
        let mut time = HostTime::default();
        for operation in &self.operations {
            time[operation.kind] += operation.total_us / self.complete as f64;
        }
        time
    }
}
