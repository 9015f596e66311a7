//! What `profile` says of one host's time, where no packets were captured.

use tlsprof_dissect::{Cause, HostCause, HostTime, Origin, Remedy, Side};

use super::common::tables::{add_host_caveats, add_sampling};
use crate::render::chart::{Bars, Chart, Quantity};
use crate::render::document::{Document, Table};
use crate::render::palette::Styled;
use crate::render::text::{LEAST_US, percent, plural, time};
use crate::stats::{largest_first, ratio};

/// One side's mean time in a complete handshake.
pub struct OwnTime<'a> {
    pub side: Side,
    pub handshakes: u64,
    pub mean: HostTime,
    /// The part of `worker_queue` in which the server was idle.
    pub held_back_us: f64,
    /// The part of `run_queue` that was due to a CPU limit.
    pub throttled_us: f64,
    /// None if no handshake was timed from inside.
    pub origin: Option<&'a Origin>,
    /// None if no handshake was watched from outside.
    pub sampling_us: Option<f64>,
}

impl OwnTime<'_> {
    pub fn add_to(&self, document: &mut Document) {
        let (side, total) = (self.side, self.mean.total());
        let share = |us| percent(ratio(us, total));
        let parts = largest_first(self.mean.iter().filter(|&(_, us)| us >= LEAST_US));
        let Some(&(largest, most)) = parts.first() else {
            return;
        };
        let calls = self.origin.map(|origin| {
            let share = share(self.mean[HostCause::Oqs]);
            format!(
                " The post-quantum calls in {} took {share}.",
                origin.library
            )
        });
        document.answer(format!(
            "{} took {} of the {side}'s time on average: {} {}.{}",
            plural(self.handshakes, "handshake"),
            time(total),
            share(most),
            largest.label(),
            calls.unwrap_or_default(),
        ));
        let remedy = match largest {
            HostCause::WorkerQueue if self.held_back_us > most / 2.0 => {
                Some(Remedy::RaiseConnectionLimit)
            }
            HostCause::Tls | HostCause::Syscalls | HostCause::Other => None,
            _ => Some(Remedy::of_host(side, &self.mean, self.throttled_us)),
        };
        if let Some(remedy) = remedy {
            document.answer(format!("Remedy: {}.", remedy.label()));
        }

        let mut table = Table::new(["After the peer's data arrived", "Mean", "Share"]);
        let mut bars = Bars::of(Quantity::new("Mean time", "ms"), &[Cause::host(side)]);
        for (cause, us) in parts {
            table.row([cause.label().into(), time(us), share(us)]);
            let note = format!("{}, {}", time(us), share(us));
            bars.row(cause.label(), [us / 1e3], &note);
        }
        table.total(["total".into(), time(total), share(total)]);
        let title = format!("What the {side}'s time went to");
        let subtitle = "By the host's own clock, without packets.";
        document.heading(format!("Inside the {side}")).table(table);
        document.charts([Chart::new(&format!("{side}-time"), &title, subtitle, bars)]);
        if let Some(origin) = self.origin {
            add_host_caveats(document, origin);
        }
        if let Some(sampling_us) = self.sampling_us {
            add_sampling(document, sampling_us);
        }
        document.end_sections();
    }
}
