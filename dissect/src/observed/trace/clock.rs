//! Mends a capture's clock where it goes backwards.

use super::CapturedPacket;
use crate::base::time::Nanos;
use crate::model::{Evidence, Finding};

/// Two CPUs may hand packets to a capture this far out of order. A judgement.
pub(crate) const CPU_SKEW: Nanos = Nanos::micros(100);
/// Less than this is one packet's stamp, and never a step of the clock. A judgement.
const LEAST_STEP: Nanos = Nanos::millis(5);

/// Makes time run forwards. A lone packet with a wrong stamp is moved next to its neighbour.
/// After a step of the clock all later packets move, so only the gap that held the step is lost.
/// Only a step beyond `tolerance` is a finding.
pub(crate) fn correct_clock<'a>(
    packets: impl Iterator<Item = &'a mut CapturedPacket>,
    tolerance: Nanos,
) -> Option<Finding> {
    let mut packets: Vec<_> = packets.collect();
    let (mut first, mut epoch, mut shift) = (None, 0_u8, Nanos::ZERO);
    for index in 1..packets.len() {
        let (before, at) = (packets[index - 1].at, packets[index].at.after(shift));
        (packets[index].at, packets[index].epoch) = (at, epoch);
        let back = before.since(at);
        if !back.is_positive() {
            continue;
        }
        first = first.or((back > tolerance).then_some((packets[index].frame, back)));
        epoch = epoch.saturating_add(2);
        packets[index].epoch = epoch;
        let next = packets.get(index + 1).map(|next| next.at.after(shift));
        if back <= LEAST_STEP || next.is_none_or(|next| next >= before) {
            (packets[index].at, packets[index].epoch) = (before, epoch - 1);
        } else if index >= 2 && packets[index - 2].at <= at {
            (packets[index - 1].at, packets[index - 1].epoch) = (at, epoch - 1);
        } else {
            shift += back;
            packets[index].at = before;
        }
    }
    first.map(|(frame, back)| {
        let evidence = Evidence::ClockBackwards {
            back_us: back.as_micros(),
            sorted: false,
        };
        Finding::of(evidence, vec![frame])
    })
}
