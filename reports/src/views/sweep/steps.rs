//! Where along one key the time jumps, and whether the jump is a round trip.

use itertools::Itertools;

use super::results::{PointRow, Timing};
use crate::render::text::{list, plural, signed_time, time, when};

/// A jump is some round trips if it is within this share of one RTT of them. A judgement.
const RTT_TOLERANCE: f64 = 0.25;
/// Otherwise a jump is a step if it holds this share of the whole change, and twice its share of
/// the key's range. A judgement.
const MOST_OF_CHANGE: f64 = 2.0 / 3.0;
const MOST_NAMED: usize = 4;

/// One point along a key.
pub(super) struct Stop<'a> {
    pub(super) row: &'a PointRow<'a>,
    /// The key's value, in words and on its axis.
    pub(super) text: String,
    pub(super) number: Option<f64>,
    pub(super) median_us: f64,
}

/// `stops` are in the key's order. None if the time changes evenly.
pub(super) fn sentence(stops: &[Stop], timing: Timing) -> Option<String> {
    let between = |from: &Stop, to: &Stop| {
        let jump = signed_time(to.median_us - from.median_us);
        format!("between {} and {} ({jump})", from.text, to.text)
    };
    let pairs = || stops.iter().tuple_windows::<(_, _)>();
    let steps = pairs().filter_map(|(from, to)| Some((from, to, round_trips(from, to, timing)?)));
    let steps = steps.collect_vec();
    let Some(&(first, _, count)) = steps.first() else {
        let (from, to) = pairs().find(|(from, to)| is_steep(from, to, stops) == Some(true))?;
        return Some(format!(
            "Most of that comes in one step, {}.",
            between(from, to)
        ));
    };
    let in_words = |count: f64| {
        let direction = if count > 0.0 { "more" } else { "fewer" };
        format!("{} {direction}", plural(count.abs(), "round trip"))
    };
    if steps.len() == 1 {
        let (to, rtt) = (steps[0].1, time(first.row.rtt_us));
        let (place, count) = (between(first, to), in_words(count));
        return Some(format!(
            "The step comes {place}, and is {count}, at an RTT of {rtt}."
        ));
    }
    let named = steps.iter().take(MOST_NAMED);
    let named =
        named.map(|&(from, to, count)| format!("{} {}", in_words(count), between(from, to)));
    let which = when(
        steps.len() > MOST_NAMED,
        format!(", of which the first {MOST_NAMED} are"),
    );
    Some(format!(
        "There are {} steps{which}: {}.",
        steps.len(),
        list(named)
    ))
}

/// How many round trips the jump between two neighbours is, if it is any.
fn round_trips(from: &Stop, to: &Stop, timing: Timing) -> Option<f64> {
    let (rtt, later_rtt) = (from.row.rtt_us?, to.row.rtt_us?);
    let in_rtts = (to.median_us - from.median_us) / rtt;
    let count = match timing {
        // Nothing counts a response's round trips, so only a jump of a few RTTs is taken for them.
        Timing::LastByte => in_rtts.round().clamp(-3.0, 3.0),
        _ => (to.row.extra_round_trips? - from.row.extra_round_trips?).round(),
    };
    let is_same_path = (later_rtt - rtt).abs() <= rtt * RTT_TOLERANCE;
    let is_its_size = (in_rtts - count).abs() <= RTT_TOLERANCE;
    (count != 0.0 && is_same_path && is_its_size).then_some(count)
}

fn is_steep(from: &Stop, to: &Stop, all: &[Stop]) -> Option<bool> {
    let (first, last) = (all.first()?, all.last()?);
    let of_change = (to.median_us - from.median_us) / (last.median_us - first.median_us);
    let of_range = (to.number? - from.number?) / (last.number? - first.number?);
    Some(of_change.is_finite() && of_change >= MOST_OF_CHANGE.max(2.0 * of_range))
}
