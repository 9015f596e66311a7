//! The progress bar of one run, and the flag that Ctrl-C sets.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tlsprof_dissect::units::format_count;
use tlsprof_workload::endpoint::Settings;

const STEPS: f64 = 1000.0;

/// A bar that is drawn on a terminal only, and is cleared when it is dropped.
pub(crate) fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(STEPS as u64)
        .with_style(style.progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}

/// The bar of a run, after `prefix`.
pub(crate) fn run_bar(prefix: String) -> ProgressBar {
    bar("{prefix}[{bar:24}] {percent:>3}% {wide_msg}").with_prefix(prefix)
}

pub(crate) struct Progress<'a> {
    bar: ProgressBar,
    settings: &'a Settings,
    started: Option<Instant>,
    interrupted: &'a AtomicBool,
}

impl<'a> Progress<'a> {
    pub(crate) fn new(
        bar: ProgressBar,
        settings: &'a Settings,
        interrupted: &'a AtomicBool,
    ) -> Self {
        bar.set_message("warming up");
        Self {
            bar,
            settings,
            started: None,
            interrupted,
        }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// Shows that this many handshakes have ended. The first call starts the clock.
    pub(crate) fn show(&mut self, finished: u64) {
        let elapsed = self.started.get_or_insert_with(Instant::now).elapsed();
        let planned = self.settings.planned_handshakes();
        let by_count = planned.map(|all| finished as f64 / all as f64);
        let by_time = self
            .settings
            .duration
            .map(|all| elapsed.div_duration_f64(all));
        let share = by_count.into_iter().chain(by_time).fold(0.0, f64::max);
        self.bar.set_position((share.min(1.0) * STEPS) as u64);
        self.bar.set_message(match self.is_interrupted() {
            true => "stopping; Ctrl-C again to quit".to_owned(),
            false => format!("{} handshakes", format_count(finished)),
        });
    }
}
