//! One process's CPU time and resident memory.

use std::time::Duration;

use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::procfs;

/// A long run keeps between half this many samples and this many, evenly spread.
const MAX_SAMPLES: usize = 400;

/// What one side's process used while the handshakes ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// User and system time of all its threads.
    pub cpu_us: f64,
    pub cpu_us_per_handshake: Option<f64>,
    /// 100 is one busy core.
    pub cpu_percent: f64,
    /// The most that was ever resident, the spans kept in memory included.
    pub peak_memory_bytes: u64,
    samples: Vec<Sample>,
}

/// One moment of a process. Times count from the start of the handshakes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sample {
    at_us: u64,
    cpu_us: u64,
    memory_bytes: u64,
}

#[derive(Default)]
pub(super) struct ProcessMeter {
    id: u32,
    cpu_before: Option<Duration>,
    peak_memory_bytes: u64,
    series: Series,
}

impl ProcessMeter {
    pub(super) fn new(id: u32) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }

    pub(super) fn sample(&mut self, at: Duration) {
        let Some((cpu, resident, peak)) = self.read() else {
            return;
        };
        let before = *self.cpu_before.get_or_insert(cpu);
        self.peak_memory_bytes = self.peak_memory_bytes.max(peak);
        self.series.push(Sample {
            at_us: at.as_micros() as u64,
            cpu_us: cpu.saturating_sub(before).as_micros() as u64,
            memory_bytes: resident,
        });
    }

    pub(super) fn usage(&self, handshakes: u64) -> Option<Usage> {
        let samples = self.series.samples.clone();
        let [first, .., last] = samples[..] else {
            return None;
        };
        let cpu_us = last.cpu_us as f64;
        Some(Usage {
            cpu_us,
            cpu_us_per_handshake: super::per_handshake(cpu_us, handshakes),
            cpu_percent: 100.0 * cpu_us / (last.at_us - first.at_us).max(1) as f64,
            peak_memory_bytes: self.peak_memory_bytes,
            samples,
        })
    }

    fn read(&self) -> Option<(Duration, u64, u64)> {
        let clock = clock_getcpuclockid(Pid::from_raw(self.id as i32)).ok()?;
        let bytes = |name| procfs::bytes(&format!("/proc/{}/status", self.id), name);
        Some((clock.now().ok()?.into(), bytes("VmRSS")?, bytes("VmHWM")?))
    }
}

/// Every `2^halvings`th sample, and the latest.
#[derive(Default)]
struct Series {
    samples: Vec<Sample>,
    pushed: u64,
    halvings: u32,
}

impl Series {
    fn push(&mut self, sample: Sample) {
        let previous = self.pushed.saturating_sub(1);
        if !previous.is_multiple_of(1 << self.halvings) {
            self.samples.pop();
        }
        if self.samples.len() >= MAX_SAMPLES {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
        self.samples.push(sample);
        self.pushed += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use nix::time::ClockId;

    use super::*;

    #[test]
    fn sees_the_cpu_and_memory_that_this_process_uses() {
        let mut meter = ProcessMeter::new(std::process::id());
        meter.sample(Duration::ZERO);
        let block = black_box(vec![1_u8; 64 << 20]);
        let cpu = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap());
        let until = cpu() + Duration::from_millis(30);
        while cpu() < until {}
        meter.sample(Duration::from_secs(1));
        drop(block);

        let usage = meter.usage(10).unwrap();
        assert!(usage.cpu_us >= 30e3, "{usage:?}");
        assert_eq!(usage.cpu_us_per_handshake, Some(usage.cpu_us / 10.0));
        assert!(usage.samples[1].memory_bytes >= 64 << 20);
        assert!(usage.peak_memory_bytes >= 64 << 20);
    }

    #[test]
    fn a_long_series_stays_short_and_even_and_keeps_both_ends() {
        let mut series = Series::default();
        for at_us in 0..10_007 {
            series.push(Sample {
                at_us,
                cpu_us: 0,
                memory_bytes: 0,
            });
        }
        let times: Vec<_> = series.samples.iter().map(|sample| sample.at_us).collect();
        let expected: Vec<_> = (0..10_006).step_by(32).chain([10_006]).collect();
        assert_eq!(times, expected);
    }
}
