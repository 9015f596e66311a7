//! How signals end a command: at once and without a trace, or as a request to stop and report.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// Set once the command takes the first signal as a request.
static REQUEST: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// A flag that Ctrl-C, a request to terminate or a hang-up sets. A second Ctrl-C ends the program.
pub(crate) fn stop_request() -> io::Result<Arc<AtomicBool>> {
    watch()?;
    Ok(REQUEST.get_or_init(Arc::default).clone())
}

/// From now on, a signal that ends the program first removes what it has not finished.
///
/// This starts a thread, so namespaces and privileges must be settled before it.
#[cfg(unix)]
pub(crate) fn watch() -> io::Result<()> {
    use std::sync::atomic::Ordering;
    use std::time::{Duration, Instant};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    /// `timeout` and `sudo` may deliver one request twice. A person's second try comes later.
    const ECHO: Duration = Duration::from_millis(500);
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);

    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    // Under `nohup`, a hang-up is to change nothing.
    let wanted = [SIGINT, SIGTERM, SIGQUIT, SIGHUP].into_iter();
    let wanted = wanted.filter(|&signal| signal != SIGHUP || !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    let watch = move || {
        let mut first = None;
        for signal in &mut signals {
            let is_request = signal == SIGHUP
                || signal != SIGQUIT && first.get_or_insert_with(Instant::now).elapsed() <= ECHO;
            match REQUEST.get().filter(|_| is_request) {
                Some(request) => request.store(true, Ordering::Relaxed),
                None => crate::output::draft::abandon_all(|| {
                    let _ = signal_hook::low_level::emulate_default_handler(signal);
                }),
            }
        }
    };
    let thread = std::thread::Builder::new().name("signals".into());
    thread.spawn(watch).map(drop)
}

#[cfg(not(unix))]
pub(crate) fn watch() -> io::Result<()> {
    Ok(())
}

/// Ends as a program that this signal killed, but with no core to take the place of that one's.
#[cfg(all(feature = "lab", target_os = "linux"))]
pub(crate) fn die_of(signal: libc::c_int) -> std::process::ExitCode {
    let _ = nix::sys::prctl::set_dumpable(false);
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    // As a shell would report it.
    (128 + signal as u8).into()
}

/// Makes a write past `ulimit -f` fail as one to a full disk does, and not kill the program.
pub(crate) fn survive_file_limit() {
    #[cfg(unix)]
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}

#[cfg(unix)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
