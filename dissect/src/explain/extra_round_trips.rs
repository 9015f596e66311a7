//! Round trips that the protocol itself added, and repeats that nothing called for.

use std::borrow::Cow;

use crate::base::time::Nanos;
use crate::model::{Cause, Evidence, Finding, Side};
use crate::observed::trace::Trace;
use crate::place::Timeline;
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
    detours: Vec<(Evidence, Vec<u64>)>,
    timeline: &Timeline,
    mut propagation: Nanos,
) -> impl Iterator<Item = Finding> {
    let rtt = timeline.geometry.is_timed.then(|| timeline.rtt());
    detours
        .into_iter()
        .map(move |(evidence, frames)| match rtt {
            Some(rtt) => {
                let cost = rtt.min(propagation);
                propagation -= cost;
                Finding::charged(evidence, frames, Cause::Propagation, cost)
            }
            None => Finding::of(evidence, frames),
        })
}

/// The first data that was sent again although it had arrived.
pub(super) fn needless_repeat(timeline: &Timeline) -> Option<Finding> {
    let (repeat, original) = timeline.packets.iter().find_map(|repeat| {
        let original = &timeline.packets[repeat.repeats?];
        let is_whole_copy = original.start <= repeat.start && repeat.end <= original.end;
        let is_needless = is_whole_copy
            && !original.is_dropped()
            && original.is_first_copy()
            && repeat.has_data();
        (is_needless && repeat.sent <= timeline.end).then_some((repeat, original))
    })?;
    let evidence = Evidence::NeedlessRepeat {
        sender: repeat.from,
        wait_us: (repeat.sent - original.sent).as_micros(),
    };
    let frames = [original.frame, repeat.frame]
        .into_iter()
        .filter(|&frame| frame > 0);
    Some(Finding::of(evidence, frames.collect()))
}
