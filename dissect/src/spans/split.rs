//! Splits the time that the critical path charges to a host, by what the host was doing then.

use super::timeline::Timeline;
use super::{Kind, Spans};
use crate::time::{MICRO, Nanos, micros};
use crate::{
    Breakdown, Cause, Handshake, HostCause, HostTime, Key, Operation, OqsTime, PerSide, Side,
    Timestamp,
};

/// A thread sleeps on after its packet was captured, while the kernel delivers the packet and
/// wakes a CPU. That is time in a system call. A longer sleep has a cause that spans cannot see.
const LONGEST_DELIVERY: Nanos = 500 * MICRO;

/// A stretch of the critical path that is charged to a host, on that host's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HostInterval {
    pub(crate) side: Side,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

impl Spans {
    /// Fills in all that spans tell of `handshake`.
    pub(crate) fn apply(&self, handshake: &mut Handshake, on_path: &[HostInterval]) {
        let Some(random) = handshake.client_random else {
            return;
        };
        let timelines = PerSide::from_fn(|side| self.timelines.get(&(random, side)));
        if timelines.client.is_none() && timelines.server.is_none() {
            return;
        }

        handshake.hosts_us = handshake.causes_us.map(|causes| {
            PerSide::from_fn(|side| {
                let intervals = on_path.iter().filter(|interval| interval.side == side);
                Some(self.split(timelines[side]?, intervals, causes[Cause::host(side)]))
            })
        });
        let mut operations = Vec::new();
        for side in Side::BOTH {
            operations.extend(timelines[side].map_or_else(Vec::new, |t| self.totals(side, t)));
        }
        handshake.oqs_us = Some(oqs_time(&operations));
        handshake.operations = Some(operations);
        let late = timelines.client.and_then(|timeline| timeline.late);
        let both = handshake.latency_us.zip(late);
        handshake.intended_latency_us = both.map(|(latency, late)| latency + micros(late));
    }

    fn split<'a>(
        &self,
        timeline: &Timeline,
        intervals: impl Iterator<Item = &'a HostInterval>,
        charged_us: f64,
    ) -> HostTime {
        let mut nanos = Breakdown::<HostCause, Nanos, { HostCause::ALL.len() }>::default();
        for interval in intervals {
            for stretch in timeline.stretches().take_while(|s| s.start < interval.end) {
                let overlap = stretch.end.min(interval.end) - stretch.start.max(interval.start);
                let cause = match self.operations[usize::from(stretch.operation)].0 {
                    Kind::Busy(cause) => cause,
                    Kind::Wait if overlap <= LONGEST_DELIVERY => HostCause::Syscalls,
                    Kind::Wait => HostCause::Other,
                };
                nanos[cause] = nanos[cause].saturating_add(overlap.max(0));
            }
        }
        nanos[HostCause::Other] = 0;
        let measured: f64 = nanos.iter().map(|(_, nanos)| micros(nanos)).sum();
        // The intervals can exceed the charge by rounding, or by the drift of a peer's clock.
        let scale = if measured > charged_us + 1e-6 {
            charged_us / measured
        } else {
            1.0
        };
        let mut time = HostTime::from_fn(|cause| micros((nanos[cause] as f64 * scale) as Nanos));
        time[HostCause::Other] = ((charged_us - time.total()) * 1e3).max(0.0).round().abs() / 1e3;
        time
    }

    /// Waits are left out: off the critical path, they are only the time between packets.
    fn totals(&self, side: Side, timeline: &Timeline) -> Vec<Operation> {
        let mut stretches: Vec<_> = timeline.stretches().collect();
        stretches.sort_by_key(|stretch| stretch.operation);
        let groups = stretches.chunk_by(|a, b| a.operation == b.operation);
        let mut operations: Vec<_> = groups
            .filter_map(|group| {
                let (kind, name) = match &self.operations[usize::from(group[0].operation)] {
                    (Kind::Wait | Kind::Busy(HostCause::WorkerQueue), _) => return None,
                    (Kind::Busy(kind), name) => (*kind, name.to_string()),
                };
                Some(Operation {
                    side,
                    kind,
                    name,
                    count: group.iter().fold(0, |sum, s| s.calls.saturating_add(sum)),
                    total_us: micros(group.iter().map(|s| s.end - s.start).sum()),
                })
            })
            .collect();
        operations.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        operations
    }
}

fn oqs_time(operations: &[Operation]) -> OqsTime {
    let total = |name: &str| {
        let calls = operations.iter().filter(|o| o.kind == HostCause::Oqs);
        let calls = calls.filter(|operation| operation.name == name);
        (calls.fold(0.0, |sum, operation| sum + operation.total_us) * 1e3).round() / 1e3
    };
    OqsTime {
        keypair: total("keypair"),
        encaps: total("encaps"),
        decaps: total("decaps"),
        sign: total("sign"),
        verify: total("verify"),
    }
}
