//! What explains a difference, in one sentence.

use itertools::Itertools;
use tlsprof_dissect::Cause;

use super::changes::{Change, Changes, Scope};
use crate::render::palette::Styled;
use crate::render::text::{list, percent, signed_time, time};
use crate::stats::{largest_first, ratio};
use crate::views::common::phrases::phrase;

/// A smaller change in latency than this share is called none.
const LEAST_SHARE: f64 = 0.01;
/// A cause is named if it moved by this share of the cause that moved most.
const NAMED_SHARE: f64 = 0.2;

impl Changes {
    /// Starts in lower case. `tense` is how the sentence says "rose", "fell" and "did not change".
    pub(crate) fn explanation(&self, handshakes: u64, tense: [&str; 3]) -> String {
        let (median, tail) = (self.latency(Scope::P50), self.latency(Scope::P95));
        let subject = match handshakes {
            1 => "latency",
            _ => "median latency",
        };
        let moved = |change, scope| movement(change, tense) + ", " + &self.reasons(scope, change);
        if is_real(median) {
            return format!("{subject} {}.", moved(median, Scope::Typical));
        }
        let [after, before] = [median.after, median.before].map(time);
        let mut text = format!("{subject} {} ({after} against {before})", tense[2]);
        if is_real(tail) && handshakes > 1 {
            text += &format!(", but p95 {}", moved(tail, Scope::Slowest));
        }
        text + "."
    }

    /// The causes that moved with the latency, and any that moved far against it.
    fn reasons(&self, scope: Scope, latency: &Change) -> String {
        let causes = self.causes(scope).map(|(cause, c)| (cause, c.change));
        let causes = largest_first(causes.map(|moved| (moved, moved.1.abs())));
        let least = causes.first().map_or(0.0, |(_, size)| size * NAMED_SHARE);
        let named = |direction: f64| {
            let moved = causes.iter().map(|&(moved, _)| moved);
            let moved = moved.filter(|(_, us)| us * direction > least).take(3);
            list(moved.map(|(cause, us)| {
                format!(
                    "{} ({}{})",
                    phrase(cause),
                    signed_time(us),
                    self.within(cause)
                )
            }))
        };
        let direction = latency.change.signum();
        match (named(direction), named(-direction)) {
            (with, _) if with.is_empty() => "with no single cause".into(),
            (with, against) if against.is_empty() => format!("because of {with}"),
            (with, against) => format!("because of {with}, and in spite of {against}"),
        }
    }

    /// Names the part of a host's time that makes up most of its change, if spans show one.
    fn within(&self, cause: Cause) -> String {
        let parts = self.hosts().filter(|host| Cause::host(host.0) == cause);
        let parts = parts.map(|(_, part, c)| (part, c.change)).collect_vec();
        let whole: f64 = parts.iter().map(|(_, us)| us).sum();
        let shares = largest_first(parts.iter().map(|&(part, us)| (part, us / whole)));
        match shares.first() {
            Some((part, share)) if whole != 0.0 && *share > 0.5 => {
                format!(", mostly {}", part.label())
            }
            _ => String::new(),
        }
    }
}

fn is_real(change: &Change) -> bool {
    change.change.abs() > change.before * LEAST_SHARE && !change.may_be_chance()
}

fn movement(change: &Change, [rose, fell, _]: [&str; 3]) -> String {
    let verb = if change.change > 0.0 { rose } else { fell };
    let share = percent(ratio(change.change.abs(), change.before));
    let [by, from, to] = [change.change.abs(), change.before, change.after].map(time);
    format!("{verb} by {by} ({share}), from {from} to {to}")
}
