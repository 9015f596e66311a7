//! Splits the time that the critical path charges to a host, by what the host was doing then.

use super::activity::{Activity, Stretch};
use super::{Kind, NOT_ACCEPTED, Spans};
use crate::base::secrets::ClientRandom;
use crate::base::time::{Nanos, Timestamp};
use crate::base::units::to_nanosecond;
use crate::model::{
    Breakdown, Cause, Causes, HostCause, HostTime, Key, Operation, OqsTime, Origin, PerSide, Side,
};

/// A thread sleeps on after its packet was captured, while the kernel delivers the packet and
/// wakes a CPU. That is time in a system call. A longer sleep has a cause that spans cannot see.
const LONGEST_DELIVERY: Nanos = Nanos::micros(500);

/// A stretch of the critical path that is charged to a host, on that host's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HostInterval {
    pub(crate) side: Side,
    pub(crate) start: Timestamp,
    pub(crate) end: Timestamp,
}

impl HostInterval {
    fn overlap(&self, stretch: &Stretch) -> Nanos {
        stretch
            .end
            .min(self.end)
            .since(stretch.start.max(self.start))
            .or_zero()
    }
}

/// All that spans tell of one handshake.
pub(crate) struct HostFacts {
    /// Where time was charged to the hosts.
    pub(crate) time: Option<PerSide<Option<HostTime>>>,
    /// Samples from outside a program do not show its calls.
    pub(crate) oqs: Option<OqsTime>,
    pub(crate) server_sampling: Option<Nanos>,
    pub(crate) operations: Vec<Operation>,
    /// How late an open-loop client began.
    pub(crate) late: Option<Nanos>,
    pub(crate) origin: Option<Origin>,
    /// The part of the server's `worker_queue` in which it was idle.
    pub(crate) held_back: Nanos,
}

impl HostFacts {
    /// Whether the client says that it did not get the whole response.
    pub(crate) fn is_response_cut(&self) -> bool {
        let mut operations = self.operations.iter();
        operations
            .any(|operation| operation.side == Side::Client && operation.name == "response_cut")
    }

    /// No span covers the time in which a full listen queue `ignored` the connection.
    pub(crate) fn with_listen_queue(mut self, ignored: Nanos) -> Self {
        if let Some(server) = self.time.as_mut().and_then(|time| time.server.as_mut()) {
            let queued = ignored.as_micros().min(server[HostCause::Other]);
            server[HostCause::Other] -= queued;
            server[HostCause::WorkerQueue] += queued;
        }
        self
    }
}

impl Spans {
    pub(crate) fn facts(
        &self,
        random: ClientRandom,
        causes: Option<&Causes>,
        on_path: &[HostInterval],
    ) -> Option<HostFacts> {
        let activities = PerSide::from_fn(|side| self.activities.get(&(random, side)));
        activities.client.or(activities.server)?;
        let split = |causes: &Causes| {
            PerSide::from_fn(|side| {
                let intervals = on_path.iter().filter(|interval| interval.side == side);
                Some(self.split(activities[side]?, intervals, causes[Cause::host(side)]))
            })
        };
        let totals = |side| Some(self.totals(side, activities[side]?));
        let operations: Vec<_> = Side::BOTH
            .into_iter()
            .filter_map(totals)
            .flatten()
            .collect();
        let entered = PerSide::from_fn(|side| activities[side].filter(|a| a.sampling.is_none()));
        Some(HostFacts {
            time: causes.map(split),
            oqs: entered
                .client
                .or(entered.server)
                .map(|_| oqs_time(&operations)),
            server_sampling: activities.server.and_then(|activity| activity.sampling),
            operations,
            late: activities.client.and_then(|activity| activity.late),
            origin: origin_of(entered),
            held_back: activities
                .server
                .map_or(Nanos::ZERO, |server| self.held_back(server, on_path)),
        })
    }

    fn split<'a>(
        &self,
        activity: &Activity,
        intervals: impl Iterator<Item = &'a HostInterval>,
        charged_us: f64,
    ) -> HostTime {
        let mut nanos = Breakdown::<HostCause, Nanos, { HostCause::ALL.len() }>::default();
        for interval in intervals {
            for stretch in activity.stretches().take_while(|s| s.start < interval.end) {
                let overlap = interval.overlap(&stretch);
                let cause = match self.operations[usize::from(stretch.operation)].0 {
                    Kind::Busy(cause) => cause,
                    Kind::Wait if overlap <= LONGEST_DELIVERY => HostCause::Syscalls,
                    Kind::Wait => HostCause::Other,
                };
                nanos[cause] += overlap;
            }
        }
        nanos[HostCause::Other] = Nanos::ZERO;
        let measured: f64 = nanos.iter().map(|(_, nanos)| nanos.as_micros()).sum();
        // The intervals can exceed the charge by rounding, or by the drift of a peer's clock.
        let scale = if measured > charged_us + 1e-6 {
            charged_us / measured
        } else {
            1.0
        };
        let mut time =
            HostTime::from_fn(|cause| Nanos((nanos[cause].0 as f64 * scale) as i64).as_micros());
        time[HostCause::Other] = ((charged_us - time.total()) * 1e3).max(0.0).round().abs() / 1e3;
        time
    }

    fn held_back(&self, server: &Activity, on_path: &[HostInterval]) -> Nanos {
        let kind = self.indexes.get(&Kind::Busy(HostCause::WorkerQueue));
        let Some(&unaccepted) = kind.and_then(|names| names.get(NOT_ACCEPTED)) else {
            return Nanos::ZERO;
        };
        let idle = server
            .stretches()
            .filter(|stretch| stretch.operation == unaccepted);
        let on_path = || {
            on_path
                .iter()
                .filter(|interval| interval.side == Side::Server)
        };
        idle.map(|stretch| {
            on_path()
                .map(|interval| interval.overlap(&stretch))
                .sum::<Nanos>()
        })
        .sum()
    }

    /// Waits are left out: off the critical path, they are only the time between packets.
    fn totals(&self, side: Side, activity: &Activity) -> Vec<Operation> {
        let mut stretches: Vec<_> = activity.stretches().collect();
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
                    total_us: group
                        .iter()
                        .map(|s| s.end.since(s.start))
                        .sum::<Nanos>()
                        .as_micros(),
                })
            })
            .collect();
        operations.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        operations
    }
}

/// None if only liboqs made the calls, as in every line that names no library.
fn origin_of(activities: PerSide<Option<&Activity>>) -> Option<Origin> {
    let sides = || Side::BOTH.into_iter().filter_map(|side| activities[side]);
    let mut origin = Origin::clone(sides().find_map(|activity| activity.origin.as_deref())?);
    for activity in sides() {
        origin.merge(
            activity
                .origin
                .as_deref()
                .unwrap_or(&Origin::new("liboqs".into(), false)),
        );
    }
    Some(origin)
}

fn oqs_time(operations: &[Operation]) -> OqsTime {
    let total = |name: &str| {
        let calls = operations.iter().filter(|o| o.kind == HostCause::Oqs);
        let calls = calls.filter(|operation| operation.name == name);
        to_nanosecond(calls.fold(0.0, |sum, operation| sum + operation.total_us))
    };
    OqsTime {
        keypair: total("keypair"),
        encaps: total("encaps"),
        decaps: total("decaps"),
        sign: total("sign"),
        verify: total("verify"),
    }
}
