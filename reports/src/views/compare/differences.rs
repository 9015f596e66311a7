//! What else changed between two sides, so that the difference is not put down to one thing.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::render::text::{capitalized, elide, list, percent, time, when};
use crate::stats::{Count, Summary, ratio};

/// Paths differ when their RTTs do by this share, and by this share of the latency. Judgements.
const RTT_SHARE: f64 = 0.1;
const LATENCY_SHARE: f64 = 0.01;
/// Under this, an RTT is mostly the hosts' own time to answer.
const LEAST_RTT_CHANGE_US: f64 = 500.0;
/// A mix of algorithms differs when this share of the handshakes would have to change sides.
const MIX_SHARE: f64 = 0.1;

/// The flags in which two runs differ, as a sentence that starts with a space. Empty unless both
/// sides are runs. A flag that one side's release did not have is not known to differ.
pub(super) fn settings([before, after]: [&BTreeMap<String, Option<String>>; 2]) -> String {
    let change = |(key, was): (&String, &Option<String>)| {
        let is = after.get(key).filter(|&is| is != was)?;
        let [was, is] = [was, is].map(|value| elide(value.as_deref().unwrap_or("unset"), 80));
        Some(format!("--{key} went from {was} to {is}"))
    };
    match &before.iter().filter_map(change).collect_vec()[..] {
        [] if before.is_empty() || after.is_empty() => String::new(),
        [] => " The two runs had the same settings.".into(),
        [only] => format!(" One setting changed: {only}."),
        several => format!(" {} settings changed: {}.", several.len(), list(several)),
    }
}

/// Sentences that each start with a space. There are none for two sides that are alike.
pub(super) fn between(before: &Summary, after: &Summary) -> String {
    let (was, is) = (&before.seen, &after.seen);
    let mixes = [
        ("the key exchange", &was.groups, &is.groups),
        ("the signature", &was.signatures, &is.signatures),
        ("the version", &was.versions, &is.versions),
        ("the transport", &was.transports, &is.transports),
    ];
    let changed = (mixes.into_iter())
        .filter(|(_, was, is)| distance(was, is) > MIX_SHARE)
        .map(|(what, was, is)| format!("{what} went from {} to {}", mix(was), mix(is)));
    let changed = capitalized(&list(changed));
    let mut text = when(!changed.is_empty(), format!(" {changed}."));
    if let Some([was, is]) = rtts(before, after).map(|rtts| rtts.map(time)) {
        let blame = when(
            !changed.is_empty(),
            ", so the difference cannot be put down to the algorithms alone",
        );
        text += &format!(
            " The paths differ: the median RTT went from {was} to {is}. That changes every round \
             trip and every stall{blame}."
        );
    }
    text
}

/// The median RTTs, if they differ.
fn rtts(before: &Summary, after: &Summary) -> Option<[f64; 2]> {
    let (was, is) = (before.rtt_us?.p50, after.rtt_us?.p50);
    let latency = before.latency_us?.p50.min(after.latency_us?.p50);
    let least = (was.min(is) * RTT_SHARE).max(latency * LATENCY_SHARE);
    ((is - was).abs() > least.max(LEAST_RTT_CHANGE_US)).then_some([was, is])
}

/// Among the handshakes that show it.
fn share(counts: &[Count], name: &str) -> f64 {
    let own = counts.iter().find(|count| count.name == name);
    let all: u64 = counts.iter().map(|count| count.handshakes).sum();
    ratio(own.map_or(0, |count| count.handshakes), all)
}

/// What one side does not show, as a signature without keys, is not known to differ.
fn distance(was: &[Count], is: &[Count]) -> f64 {
    let lost = |count: &Count| (share(was, &count.name) - share(is, &count.name)).max(0.0);
    when(!is.is_empty(), was.iter().map(lost).sum())
}

/// `x25519`, or `x25519 (60%), X25519MLKEM768 (40%)`.
fn mix(counts: &[Count]) -> String {
    let with_share =
        |count: &Count| format!("{} ({})", count.name, percent(share(counts, &count.name)));
    match counts {
        [only] => only.name.clone(),
        _ => counts.iter().take(3).map(with_share).join(", "),
    }
}
