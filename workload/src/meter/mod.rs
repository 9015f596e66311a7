//! Meters that watch a run from outside: each side's CPU and memory, and the host's energy.

mod energy;
mod power_log;
mod process;
mod sensor;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, panic};

pub use energy::{Energy, EnergyMeter, EnergySource};
use process::ProcessMeter;
pub use process::Usage;
use tlsprof_dissect::{PerSide, Side};

/// Why energy could not be measured.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EnergyError(String);

const INTERVAL: Duration = Duration::from_millis(100);

/// Samples in the background until the value is finished or dropped.
pub struct Meters {
    /// Closing the channel ends the thread.
    running: Sender<()>,
    thread: JoinHandle<(PerSide<ProcessMeter>, EnergyMeter)>,
}

/// What the meters saw.
#[derive(Debug)]
pub struct Readings {
    /// None for a process whose accounts could not be read.
    pub usage: PerSide<Option<Usage>>,
    pub energy: Result<Option<Energy>, EnergyError>,
}

impl Meters {
    /// Takes the first sample of the two processes, and of `energy`, before it returns.
    pub fn start(process_ids: PerSide<u32>, mut energy: EnergyMeter) -> io::Result<Self> {
        let mut processes = PerSide::from_fn(|side| ProcessMeter::new(process_ids[side]));
        let start = Instant::now();
        let sample = move |processes: &mut PerSide<ProcessMeter>, energy: &mut EnergyMeter| {
            energy.sample(start.elapsed());
            for side in Side::BOTH {
                processes[side].sample(start.elapsed());
            }
        };
        sample(&mut processes, &mut energy);
        let (running, ended) = mpsc::channel();
        let builder = thread::Builder::new().name("meters".into());
        let thread = builder.spawn(move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                sample(&mut processes, &mut energy);
            }
            sample(&mut processes, &mut energy);
            (processes, energy)
        })?;
        Ok(Self { running, thread })
    }

    /// Takes the last sample, and shares the totals among `handshakes`.
    pub fn finish(self, handshakes: u64) -> Readings {
        drop(self.running);
        let joined = self.thread.join();
        let (processes, energy) = joined.unwrap_or_else(|panic| panic::resume_unwind(panic));
        Readings {
            usage: PerSide::from_fn(|side| processes[side].usage(handshakes)),
            energy: energy.finish(handshakes),
        }
    }
}

fn per_handshake(total: f64, handshakes: u64) -> Option<f64> {
    (handshakes > 0).then(|| total / handshakes as f64)
}
