//! Ctrl-C as a request to stop and report.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};

/// `timeout` and `sudo` may deliver one request twice. A person's second try comes later.
const ECHO: Duration = Duration::from_millis(500);

/// A flag that Ctrl-C or a request to terminate sets. A second one ends the program at once.
pub(super) fn interrupt_flag() -> io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, interrupted.clone())?;
    }
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        let mut first = None;
        for signal in &mut signals {
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                let _ = low_level::emulate_default_handler(signal);
            }
        }
    });
    Ok(interrupted)
}
