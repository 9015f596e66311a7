//! A relay's time on one leg, as the causes on its other leg.

use crate::base::time::Nanos;
use crate::explain::history::{Leg, Legs};
use crate::model::{Cause, Causes, Code, Evidence, Finding, Handshake, Side};
use crate::sender::Spent;

/// A relay's own time is still named from this length on. A judgement.
const SLOW_RELAY: Nanos = Nanos::millis(10);

pub(super) fn explain(handshake: &mut Handshake, own: &Leg, legs: &Legs) {
    for side in Side::BOTH {
        if let Some(other) = legs.beyond(own, side) {
            explain_side(handshake, side, own, other);
        }
    }
}

/// Rule: while this leg waits for the relay, and the other leg waits for anything but the relay, the
/// time is that leg's. What is left is the relay's own.
fn explain_side(handshake: &mut Handshake, relay: Side, own: &Leg, other: &Leg) {
    let host = Cause::host(relay);
    let mut beyond = Spent::default();
    for (_, pause) in own.steps.iter().filter(|(cause, _)| *cause == host) {
        for (cause, step) in other
            .steps
            .iter()
            .filter(|(cause, _)| *cause != Cause::host(relay.other()))
        {
            beyond[*cause] += pause
                .end
                .min(step.end)
                .since(pause.start.max(step.start))
                .or_zero();
        }
    }
    let waited = beyond.total();
    let is_slow_relay = |finding: &Finding| matches!(finding.evidence, Some(Evidence::SlowHost { side, .. } | Evidence::WaitAtRelay { side }) if side == relay);
    let slow = handshake
        .findings
        .iter()
        .position(is_slow_relay)
        .map(|place| handshake.findings.remove(place));
    // That its client is a relay matters to a leg only if that client seems slow.
    if relay == Side::Client && (slow.is_none() || !waited.is_positive()) {
        return handshake.findings.extend(slow);
    }
    if relay == Side::Server {
        handshake
            .findings
            .retain(|finding| finding.code != Code::Relay);
    }
    let evidence = Evidence::OtherLeg {
        side: relay,
        client: other.client,
        server: other.server,
        causes_us: waited
            .is_positive()
            .then(|| Box::new(Causes::from_fn(|cause| beyond[cause].as_micros()))),
        failure: other.failure.clone().filter(|_| relay == Side::Server),
    };
    let frames = vec![
        own.hello_frame.min(other.hello_frame),
        own.hello_frame.max(other.hello_frame),
    ];
    let finding = if waited.is_positive() {
        Finding::charged(evidence, frames, host, waited)
    } else {
        Finding::of(evidence, frames)
    };
    handshake.findings.insert(0, finding);
    handshake
        .findings
        .extend(slow.and_then(|slow| own_share(slow, relay, waited)));
}

/// The finding of a slow host, for the time that the relay did not wait.
fn own_share(slow: Finding, side: Side, waited: Nanos) -> Option<Finding> {
    let left = Nanos((slow.cost_us? * 1e3) as i64) - waited;
    let longest_us = match slow.evidence? {
        Evidence::SlowHost { longest_us, .. } => longest_us.min(left.as_micros()),
        _ => left.as_micros(),
    };
    (left >= SLOW_RELAY).then(|| {
        Finding::charged(
            Evidence::SlowHost { side, longest_us },
            slow.frames,
            Cause::host(side),
            left,
        )
    })
}
