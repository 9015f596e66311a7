//! A host's own account of its handshakes, where no packets were captured.

use tlsprof_dissect::Origin;
use tlsprof_dissect::{Cause, HostCause, HostTime, Remedy, Side};

use crate::analysis::tables::LEAST_US;
use crate::chart::palette::Styled;
use crate::chart::{Bars, Quantity};
use crate::stats::ratio;
use crate::text::{percent, plural, time};
use crate::{Chart, Document, Table};

/// One side's mean time in a complete handshake.
pub struct OwnTime<'a> {
    pub side: Side,
    pub handshakes: u64,
    pub mean: HostTime,
    /// The part of `worker_queue` in which the server was idle.
    pub held_back_us: f64,
    pub origin: &'a Origin,
}

impl OwnTime<'_> {
    pub fn add_to(&self, document: &mut Document) {
        let (side, total) = (self.side, self.mean.total());
        let share = |us| percent(ratio(us, total));
        let mut parts: Vec<_> = self.mean.iter().filter(|&(_, us)| us >= LEAST_US).collect();
        parts.sort_by(|a, b| b.1.total_cmp(&a.1));
        let Some(&(largest, most)) = parts.first() else {
            return;
        };
        document.answer(format!(
            "{} took {} of the {side}'s time on average: {} {}. The post-quantum calls in {} took {}.",
            plural(self.handshakes, "handshake"),
            time(total),
            share(most),
            largest.label(),
            self.origin.library,
            share(self.mean[HostCause::Oqs]),
        ));
        let remedy = match largest {
            HostCause::WorkerQueue if self.held_back_us > most / 2.0 => {
                Some(Remedy::RaiseConnectionLimit)
            }
            HostCause::Tls | HostCause::Syscalls | HostCause::Other => None,
            cause => Some(Remedy::Host(side, Some(cause))),
        };
        if let Some(remedy) = remedy {
            document.answer(format!("Remedy: {}.", remedy.label()));
        }

        let mut table = Table::new(["Once its data had come", "Mean", "Share"]);
        let mut bars = Bars::of(Quantity::new("Mean time", "ms"), &[Cause::host(side)]);
        for (cause, us) in parts {
            table.row([cause.label().into(), time(us), share(us)]);
            bars.row(
                cause.label(),
                [us / 1e3],
                &format!("{}, {}", time(us), share(us)),
            );
        }
        table.total(["total".into(), time(total), share(total)]);
        let title = format!("What the {side}'s time went to");
        let chart = Chart::new(
            &format!("{side}-time"),
            &title,
            "By its own clock, without packets.",
            bars,
        );
        document
            .heading(format!("Inside the {side}"))
            .table(table)
            .chart(chart);
        add_caveats(document, Some(self.origin));
        document.end_sections();
    }
}

pub(crate) fn add_caveats(document: &mut Document, origin: Option<&Origin>) {
    if origin.is_some_and(|origin| origin.oqs_includes_classical) {
        document.note("A hybrid's halves cannot be told apart in this library, so the post-quantum calls include its classical half.");
    }
    if origin.is_some_and(|origin| origin.certificates_include_signatures) {
        document.note("No signature check was seen inside the chain's verification, so it is unknown how much of the certificate handling is post-quantum.");
    }
}
