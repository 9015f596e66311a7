//! What explains a difference, in one sentence.

use tlsprof_dissect::Cause;

use super::changes::{Change, Changes, Measure, Scope};
use crate::analysis::answer::phrase;
use crate::chart::palette::Styled;
use crate::stats::ratio;
use crate::text::{list, percent, signed_time, time};

/// A smaller change in latency than this share is called none.
const LEAST_SHARE: f64 = 0.01;
/// A cause is named if it moved by this share of the cause that moved most.
const NAMED_SHARE: f64 = 0.2;

impl Changes {
    /// `tense` is how the sentence says "rose" and "fell", and "did not change".
    pub(crate) fn explanation(&self, handshakes: u64, tense: [&str; 3]) -> String {
        let (median, tail) = (self.latency(Scope::P50), self.latency(Scope::P95));
        let subject = if handshakes == 1 {
            "Latency"
        } else {
            "Median latency"
        };
        if is_real(median) {
            return format!(
                "{subject} {}, {}.",
                movement(median, tense),
                self.reasons(Scope::Typical, median)
            );
        }
        let steady = format!(
            "{subject} {} ({} against {})",
            tense[2],
            time(median.after),
            time(median.before)
        );
        match is_real(tail) && handshakes > 1 {
            true => format!(
                "{steady}, but p95 {}, {}.",
                movement(tail, tense),
                self.reasons(Scope::Slowest, tail)
            ),
            false => steady + ".",
        }
    }

    /// The causes that moved with the latency, and any that moved far against it.
    fn reasons(&self, scope: Scope, latency: &Change) -> String {
        let causes = self.of(scope).filter_map(|change| match change.measure {
            Measure::Cause(cause) => Some((cause, change.change * latency.change.signum(), change)),
            _ => None,
        });
        let mut causes: Vec<_> = causes.collect();
        causes.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let least = causes
            .first()
            .map_or(0.0, |cause| cause.1.abs() * NAMED_SHARE);
        let named = |direction: f64| {
            let moved = causes
                .iter()
                .filter(|cause| cause.1 * direction > least)
                .take(3);
            list(
                &moved
                    .map(|(cause, _, change)| {
                        format!(
                            "{} ({}{})",
                            phrase(*cause),
                            signed_time(change.change),
                            self.within(*cause)
                        )
                    })
                    .collect::<Vec<_>>(),
            )
        };
        match (named(1.0), named(-1.0)) {
            (with, _) if with.is_empty() => "with no one cause behind it".into(),
            (with, against) if against.is_empty() => format!("because of {with}"),
            (with, against) => format!("because of {with}, and in spite of {against}"),
        }
    }

    /// For a host whose spans show one thing behind most of its change, that thing.
    fn within(&self, cause: Cause) -> String {
        let parts = || {
            self.hosts()
                .filter(|&(side, ..)| Cause::host(side) == cause)
        };
        let whole: f64 = parts().map(|(.., change)| change.change).sum();
        let largest = parts()
            .map(|(_, part, change)| (part, change.change / whole))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        largest
            .filter(|&(_, share)| whole != 0.0 && share > 0.5)
            .map(|(part, _)| format!(", mostly {}", part.label()))
            .unwrap_or_default()
    }
}

fn is_real(change: &Change) -> bool {
    change.change.abs() > change.before * LEAST_SHARE && !change.may_be_chance()
}

fn movement(change: &Change, [rose, fell, _]: [&str; 3]) -> String {
    let (verb, size) = (
        if change.change > 0.0 { rose } else { fell },
        change.change.abs(),
    );
    format!(
        "{verb} by {} ({}), from {} to {}",
        time(size),
        percent(ratio(size, change.before)),
        time(change.before),
        time(change.after)
    )
}
