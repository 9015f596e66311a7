//! What the emulator did, and how well it kept time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use tlsprof_dissect::units::{format_count, format_micros};

/// A delay below this changes no conclusion about a handshake.
const TOLERATED_LATENESS_US: f64 = 1000.0;

/// Counts of packets in both directions, after the warm-up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkReport {
    /// All that reached the link.
    pub packets: u64,
    pub lost_at_random: u64,
    pub lost_to_full_queue: u64,
    /// By the scripted faults, the black hole and the middlebox.
    pub dropped: u64,
    pub held: u64,
    pub duplicated: u64,
    /// Lost unintentionally, because the emulator fell behind.
    pub overrun: u64,
    /// How long after its scheduled time a packet was delivered.
    pub lateness_p50_us: Option<f64>,
    pub lateness_p99_us: Option<f64>,
    pub lateness_max_us: Option<f64>,
    /// False when packets were lost unintentionally, or over 1% were over a millisecond late.
    pub kept_time: bool,
}

impl LinkReport {
    /// What a reader of the results must be told, if the emulator did not keep time.
    pub fn warning(&self) -> Option<String> {
        let symptom = match self.overrun {
            _ if self.kept_time => return None,
            0 => format!(
                "1% of packets were {} late or more, and the worst delay was {}",
                format_micros(self.lateness_p99_us?),
                format_micros(self.lateness_max_us?)
            ),
            lost => format!("{} packets were lost unintentionally", format_count(lost)),
        };
        Some(format!(
            "the link emulator could not keep time: {symptom}. This error comes from the lab, but \
             the results count it as network time. Lower the load, or leave a CPU free for the \
             emulator."
        ))
    }
}

/// Packets by whole microseconds of lateness. The last bin takes all the rest.
#[derive(SmartDefault)]
pub(super) struct Lateness {
    #[default(vec![0; 100_000])]
    bins: Vec<u64>,
    max: Duration,
}

impl Lateness {
    pub(super) fn record(&mut self, late: Duration) {
        let bin = late.as_micros().min(self.bins.len() as u128 - 1);
        self.bins[bin as usize] += 1;
        self.max = self.max.max(late);
    }

    pub(super) fn fill(&self, report: &mut LinkReport) {
        let p99 = self.percentile(99);
        report.lateness_p50_us = self.percentile(50);
        report.lateness_p99_us = p99;
        report.lateness_max_us = p99.map(|_| self.max.as_micros() as f64);
        report.kept_time = report.overrun == 0 && p99 <= Some(TOLERATED_LATENESS_US);
    }

    fn percentile(&self, percent: u64) -> Option<f64> {
        let rank = (self.bins.iter().sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let bin = self.bins.iter().position(|count| {
            seen += count;
            seen >= rank.max(1)
        });
        bin.map(|micros| micros as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(late_of_200: u64, overrun: u64) -> LinkReport {
        let mut lateness = Lateness::default();
        for packet in 0..200 {
            let micros = if packet < late_of_200 { 5000 } else { 40 };
            lateness.record(Duration::from_micros(micros));
        }
        let mut report = LinkReport {
            overrun,
            ..LinkReport::default()
        };
        lateness.fill(&mut report);
        report
    }

    #[test]
    fn warns_once_over_one_packet_in_a_hundred_is_late() {
        assert_eq!(report(2, 0).warning(), None);
        assert_eq!(report(2, 0).lateness_max_us, Some(5000.0));
        assert_eq!(report(3, 0).lateness_p50_us, Some(40.0));
        assert!(report(3, 0).warning().unwrap().contains("5.00 ms late"));
        assert!(
            report(0, 7)
                .warning()
                .unwrap()
                .contains("7 packets were lost")
        );
    }
}
