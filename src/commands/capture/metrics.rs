//! Running totals of live handshakes, for Prometheus. `docs/live.md` lists them.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use prometheus::{
    CounterVec, GaugeVec, HistogramVec, IntCounter, IntCounterVec, Registry, TextEncoder,
    register_counter_vec_with_registry, register_gauge_vec_with_registry,
    register_histogram_vec_with_registry, register_int_counter_vec_with_registry,
    register_int_counter_with_registry,
};
use tlsprof_capture::LiveCounts;
use tlsprof_dissect::{Handshake, Key, Outcome, PostQuantum};
use tlsprof_reports::text::printable;

/// From a handshake on one machine to one whose SYN was lost three times.
const BUCKETS: [f64; 16] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0,
    10.0,
];
const MOST_NAMES: usize = 64;
const MOST_REASONS: usize = 48;
const MOST_GROUPS: usize = 32;
const LONGEST_VALUE: usize = 128;
/// No host name has brackets.
const OTHER: &str = "(other)";
const NONE: &str = "(none)";

pub(super) struct Metrics {
    registry: Registry,
    latency: HistogramVec,
    causes: CounterVec,
    outcomes: IntCounterVec,
    findings: IntCounterVec,
    key_exchanges: IntCounterVec,
    /// A vector without labels, so that it is absent until it is known.
    post_quantum: GaugeVec,
    packets: IntCounter,
    dropped: IntCounter,
    /// A scrape takes this too, so that it never sees half a handshake.
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    names: Values,
    reasons: Values,
    groups: Values,
    handshakes: u64,
    post_quantum: u64,
    /// Some handshake has shown whether its key exchange is post-quantum.
    has_verdict: bool,
}

/// The values of a label that traffic chooses.
#[derive(Default)]
struct Values(HashSet<String>);

impl Values {
    /// `text` made harmless, unless `most` others came before it.
    fn admit(&mut self, text: &str, most: usize) -> String {
        let value: String = printable(text).chars().take(LONGEST_VALUE).collect();
        if self.0.len() < most {
            self.0.insert(value.clone());
        }
        if self.0.contains(&value) {
            value
        } else {
            OTHER.into()
        }
    }
}

impl Metrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        let registry = Registry::new_custom(Some("tlsprof".into()), None)?;
        Ok(Self {
            latency: register_histogram_vec_with_registry!(
                "handshake_duration_seconds",
                "Latency of complete handshakes.",
                &["server_name", "transport"],
                BUCKETS.into(),
                registry
            )?,
            causes: register_counter_vec_with_registry!(
                "cause_seconds_total",
                "Latency of complete handshakes, split by cause.",
                &["server_name", "transport", "cause"],
                registry
            )?,
            outcomes: register_int_counter_vec_with_registry!(
                "handshakes_total",
                "Handshakes by how they ended.",
                &["server_name", "transport", "outcome", "reason"],
                registry
            )?,
            findings: register_int_counter_vec_with_registry!(
                "findings_total",
                "Handshakes that have each finding.",
                &["server_name", "code"],
                registry
            )?,
            key_exchanges: register_int_counter_vec_with_registry!(
                "key_exchanges_total",
                "Handshakes by key exchange, and by which side kept it from being post-quantum.",
                &["server_name", "post_quantum", "group"],
                registry
            )?,
            post_quantum: register_gauge_vec_with_registry!(
                "post_quantum_ratio",
                "Share of all handshakes so far with a post-quantum key exchange.",
                &[],
                registry
            )?,
            packets: register_int_counter_with_registry!(
                "packets_total",
                "Packets captured.",
                registry
            )?,
            dropped: register_int_counter_with_registry!(
                "packets_dropped_total",
                "Packets that the kernel dropped before they were captured.",
                registry
            )?,
            registry,
            seen: Mutex::default(),
        })
    }

    pub(super) fn add(&self, handshake: &Handshake) {
        let seen = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        // A scanner's made-up names must leave room for those that work.
        let room = match handshake.outcome {
            Outcome::Complete => MOST_NAMES,
            _ => MOST_NAMES / 2,
        };
        let name = handshake.sni.as_deref().filter(|name| !name.is_empty());
        let name = name.map_or(NONE.into(), |name| {
            seen.names.admit(&name.to_ascii_lowercase(), room)
        });
        let (name, transport) = (name.as_str(), handshake.transport.name());

        let reason = (handshake.failure.as_ref()).map_or(NONE.into(), |failure| {
            seen.reasons.admit(&failure.reason, MOST_REASONS)
        });
        self.outcomes
            .with_label_values(&[name, transport, handshake.outcome.name(), &reason])
            .inc();
        if let Some((latency_us, causes_us)) = handshake.latency_us.zip(handshake.causes_us) {
            self.latency
                .with_label_values(&[name, transport])
                .observe(latency_us / 1e6);
            for (cause, us) in causes_us.iter() {
                self.causes
                    .with_label_values(&[name, transport, cause.name()])
                    .inc_by(us.max(0.0) / 1e6);
            }
        }
        let codes: HashSet<_> = handshake.findings.iter().map(|f| f.code).collect();
        for code in codes {
            self.findings.with_label_values(&[name, code.name()]).inc();
        }

        let verdict = handshake.post_quantum;
        let group = (handshake.group_name.as_deref())
            .map_or(NONE.into(), |group| seen.groups.admit(group, MOST_GROUPS));
        self.key_exchanges
            .with_label_values(&[name, verdict.map_or("unknown", Key::name), &group])
            .inc();
        seen.handshakes += 1;
        seen.post_quantum += u64::from(verdict == Some(PostQuantum::Negotiated));
        seen.has_verdict |= verdict.is_some();
        if seen.has_verdict {
            let share = seen.post_quantum as f64 / seen.handshakes as f64;
            self.post_quantum.with_label_values::<&str>(&[]).set(share);
        }
    }

    /// Takes the totals so far.
    pub(super) fn count_packets(&self, counts: LiveCounts) {
        for (counter, total) in [
            (&self.packets, counts.frames),
            (&self.dropped, counts.dropped),
        ] {
            counter.inc_by(total.saturating_sub(counter.get()));
        }
    }

    /// In Prometheus's text format.
    pub(super) fn page(&self) -> String {
        let families = {
            let _whole = self.seen.lock();
            self.registry.gather()
        };
        TextEncoder::new()
            .encode_to_string(&families)
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use tlsprof_dissect::Failure;

    use super::*;

    fn named(name: String, outcome: Outcome) -> Handshake {
        let mut handshake = Handshake::default();
        handshake.failure = (outcome != Outcome::Complete).then(|| Failure {
            reason: name.clone(),
            by: None,
            alert: None,
        });
        handshake.group_name = Some(name.clone().into());
        (handshake.sni, handshake.outcome) = (Some(name), outcome);
        handshake
    }

    #[test]
    fn a_scanner_neither_grows_the_page_nor_crowds_out_real_names() {
        let metrics = Metrics::new().unwrap();
        let scan = |numbers: std::ops::Range<u32>| {
            numbers
                .for_each(|number| metrics.add(&named(format!("{number}.test"), Outcome::Failed)));
            metrics.page().lines().count()
        };
        assert_eq!(scan(0..100), scan(100..5_000));
        metrics.add(&named("Real.test".into(), Outcome::Complete));
        let page = metrics.page();
        assert!(page.contains(r#"server_name="real.test""#), "{page}");
        let counts = page
            .lines()
            .filter(|line| line.starts_with("tlsprof_handshakes_total"));
        let total: u64 = counts
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum();
        assert_eq!(total, 5_001, "what is folded still counts");
        assert!(
            !page.contains("post_quantum_ratio"),
            "no handshake has told"
        );
    }

    #[test]
    fn a_name_cannot_end_its_label_or_its_line() {
        let metrics = Metrics::new().unwrap();
        metrics.add(&named("a\"} 1\nup{b=\"\\".into(), Outcome::Complete));
        assert!(
            metrics
                .page()
                .contains(r#"server_name="a\"} 1\\x0aup{b=\"\\""#)
        );
    }
}
