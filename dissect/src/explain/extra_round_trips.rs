//! Round trips that the protocol itself added, and retransmissions that nothing called for.

use std::borrow::Cow;

use crate::base::time::Nanos;
use crate::model::{Cause, Evidence, Finding, Side};
use crate::observed::trace::Trace;
use crate::place::{Basis, Timeline};
use crate::tls::{Reading, message};

pub(super) fn hello_retry(
    trace: &Trace,
    reading: &Reading,
    group_name: Option<&Cow<'static, str>>,
) -> Option<(Evidence, Vec<u64>)> {
    let retry = reading
        .sent_by(Side::Server)
        .next()
        .filter(|_| reading.hello_retry)?;
    let second = reading
        .sent_by(Side::Client)
        .filter(|(sent, _)| sent.kind == message::CLIENT_HELLO)
        .nth(1);
    let frames = ([retry].into_iter().chain(second))
        .flat_map(|(sent, end)| trace.frames_of(sent.from, end.previous()));
    Some((
        Evidence::HelloRetry {
            group_name: group_name.cloned(),
        },
        frames.collect(),
    ))
}

/// Each costs a round trip, out of the `propagation` that the handshake was charged.
pub(super) fn findings(
    restarts: Vec<(Evidence, Vec<u64>)>,
    timeline: &Timeline,
    mut propagation: Nanos,
) -> impl Iterator<Item = Finding> {
    let rtt = timeline.geometry.is_timed.then(|| timeline.rtt());
    restarts
        .into_iter()
        .map(move |(evidence, frames)| match rtt {
            Some(rtt) if !matches!(evidence, Evidence::NoSharedVersion { .. }) => {
                let cost = rtt.min(propagation);
                propagation -= cost;
                Finding::charged(evidence, frames, Cause::Propagation, cost)
            }
            _ => Finding::of(evidence, frames),
        })
}

/// The first data that was sent again although it had arrived.
pub(super) fn spurious_retransmission(timeline: &Timeline) -> Option<Finding> {
    // A flight that is sent again whole repeats what had arrived by design.
    let is_by_design = |index: usize| {
        let contents = timeline.datagrams.get(index);
        contents.is_some_and(|own| own.is_of_retransmitted_flight)
    };
    let copies = timeline
        .packets
        .iter()
        .enumerate()
        .filter(|&(index, _)| !is_by_design(index));
    let (copy, original) = copies.map(|(_, copy)| copy).find_map(|copy| {
        let original = &timeline.packets[copy.original?];
        let is_whole_copy = original.start <= copy.start && copy.end <= original.end;
        // No kernel acknowledges a datagram, so one that is not known to be lost may still be.
        let has_arrived = original.marks.acknowledged
            || original.fate.rests_on(Basis::Captured)
            || timeline.datagrams.is_empty() && !original.is_dropped();
        let is_needless =
            is_whole_copy && has_arrived && original.is_first_copy() && copy.has_data();
        (is_needless && copy.sent <= timeline.end).then_some((copy, original))
    })?;
    let evidence = Evidence::NeedlessRepeat {
        sender: copy.from,
        wait_us: (copy.sent - original.sent).as_micros(),
    };
    let frames = [original.frame, copy.frame]
        .into_iter()
        .filter(|&frame| frame > 0);
    Some(Finding::of(evidence, frames.collect()))
}
