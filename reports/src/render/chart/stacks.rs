//! Latency stacked by cause: the chart that every report opens with.

use itertools::chain;
use tlsprof_dissect::{Cause, HostCause, Key};

use super::{Bars, Chart, Quantity};
use crate::render::palette::Styled;
use crate::render::text::{percent, time, when};
use crate::stats::{HostPart, Makeup, ratio};

/// The most bars in one chart.
pub(crate) const MOST_BARS: usize = 40;

/// Labelled latencies, which can be stacked in several ways.
pub(crate) struct Stacks<'a>(pub(crate) &'a [(String, Makeup)]);

impl Stacks<'_> {
    /// In milliseconds and, for several bars, as shares. With spans, both once more with the hosts' time split.
    pub(crate) fn charts(&self, name: &str, title: &str, subtitle: &str) -> Vec<Chart> {
        let plain = ("", "", &[HostCause::Oqs][..]);
        let split = ("-hosts", ", with host time split", HostCause::ALL);
        let mut charts = Vec::new();
        for (suffix, ending, opened) in chain([plain], self.has_spans().then_some(split)) {
            // One bar looks the same in any unit.
            for as_shares in chain([false], (self.0.len() > 1).then_some(true)) {
                let name = format!("{name}{suffix}{}", when(as_shares, "-shares"));
                let title = format!("{title}{ending}{}", when(as_shares, ", as shares"));
                let mut chart = Chart::new(&name, &title, subtitle, self.stack(opened, as_shares));
                chart.is_folded = as_shares;
                charts.push(chart);
            }
        }
        charts
    }

    /// In milliseconds, with the post-quantum calls set apart.
    pub(crate) fn times(&self) -> Bars {
        self.stack(&[HostCause::Oqs], false)
    }

    fn has_spans(&self) -> bool {
        self.0.iter().any(|(_, makeup)| makeup.has_spans())
    }

    /// The `opened` host causes come first, where their sizes are easiest to compare.
    fn stack(&self, opened: &[HostCause], as_shares: bool) -> Bars {
        let opened = when(self.has_spans(), opened);
        let cause_style = |&cause: &Cause| match (cause, opened) {
            (Cause::Server, [_]) => ("rest of the server", cause.colour()),
            (Cause::Client, [_]) => ("rest of the client", cause.colour()),
            (Cause::Server, [_, ..]) => ("server, no spans", cause.colour()),
            (Cause::Client, [_, ..]) => ("client, no spans", cause.colour()),
            _ => cause.style(),
        };
        let parts = HostPart::of(opened);
        let series = parts.iter().map(|part| part.style());
        let quantity = match as_shares {
            true => Quantity::new("Share of latency", "%"),
            false => Quantity::new("Latency", "ms"),
        };
        let mut bars = Bars::new(quantity, series.chain(Cause::ALL.iter().map(cause_style)));
        for (label, makeup) in self.0 {
            let causes = makeup.causes_without(opened);
            let times = parts.iter().map(|&part| makeup.part_us(part));
            let times = times.chain(causes.iter().map(|(_, us)| us));
            let to_percent = ratio(100.0, makeup.causes_us.total());
            let scale = if as_shares { to_percent } else { 1e-3 };
            let note = match makeup.oqs_share().filter(|_| as_shares) {
                Some(share) => format!("post-quantum {}", percent(share)),
                None => time(makeup.latency_us),
            };
            bars.row(label, times.map(|us| us.max(0.0) * scale), &note);
        }
        bars.folding()
    }
}
