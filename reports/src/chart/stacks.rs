//! Latency stacked by cause: the chart that every report opens with.

use tlsprof_dissect::{Cause, HostCause, Key};

use super::palette::Styled;
use super::{Bars, Chart, Quantity};
use crate::stats::{HostPart, Makeup, ratio};
use crate::text::{percent, time};

/// The most bars in one chart.
pub(crate) const MOST_BARS: usize = 40;

/// Labelled make-ups, which can be stacked in several ways.
pub(crate) struct Stacks<'a>(pub(crate) &'a [(String, Makeup)]);

impl Stacks<'_> {
    /// In milliseconds and as shares, and with spans once more with the hosts opened up.
    pub(crate) fn charts(&self, name: &str, title: &str, subtitle: &str) -> Vec<Chart> {
        let chart = |suffix, ending, bars| {
            Chart::new(
                &format!("{name}{suffix}"),
                &format!("{title}{ending}"),
                subtitle,
                bars,
            )
        };
        let mut charts = vec![
            chart("", "", self.times()),
            chart("-shares", ", as shares", self.shares(&[HostCause::Oqs])).folded(),
        ];
        if self.has_spans() {
            charts.push(chart(
                "-hosts",
                ", with host time opened up",
                self.stack(HostCause::ALL, false),
            ));
            charts.push(
                chart(
                    "-hosts-shares",
                    ", with host time opened up, as shares",
                    self.shares(HostCause::ALL),
                )
                .folded(),
            );
        }
        charts
    }

    /// In milliseconds, with the post-quantum calls set apart.
    pub(crate) fn times(&self) -> Bars {
        self.stack(&[HostCause::Oqs], false)
    }

    fn shares(&self, opened: &[HostCause]) -> Bars {
        self.stack(opened, true)
    }

    fn has_spans(&self) -> bool {
        self.0.iter().any(|(_, makeup)| makeup.has_spans())
    }

    /// The `opened` host causes come first, where their sizes are easiest to compare.
    fn stack(&self, opened: &[HostCause], as_shares: bool) -> Bars {
        let opened = if self.has_spans() { opened } else { &[] };
        let cause_style = |&cause: &Cause| match (cause, opened) {
            (Cause::Server, [_]) => ("rest of the server", cause.colour()),
            (Cause::Client, [_]) => ("rest of the client", cause.colour()),
            (Cause::Server, [_, ..]) => ("server, no spans", cause.colour()),
            (Cause::Client, [_, ..]) => ("client, no spans", cause.colour()),
            _ => cause.style(),
        };
        let parts = HostPart::of(opened);
        let series = parts
            .iter()
            .map(|part| part.style())
            .chain(Cause::ALL.iter().map(cause_style));
        let quantity = match as_shares {
            true => Quantity::new("Share of latency", "%"),
            false => Quantity::new("Latency", "ms"),
        };
        let mut bars = Bars::new(quantity, series);
        for (label, makeup) in self.0 {
            let causes = makeup.causes_without(opened);
            let times = parts
                .iter()
                .map(|&part| makeup.part_us(part))
                .chain(causes.iter().map(|(_, us)| us));
            let scale = if as_shares {
                ratio(100.0, makeup.causes_us.total())
            } else {
                1e-3
            };
            let note = match as_shares && makeup.has_spans() {
                true => format!(
                    "post-quantum {}",
                    percent(makeup.host_share(HostCause::Oqs))
                ),
                false => time(makeup.latency_us),
            };
            bars.row(label, times.map(|us| us.max(0.0) * scale), &note);
        }
        bars.folding()
    }
}
