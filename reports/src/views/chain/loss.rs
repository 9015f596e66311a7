//! A chain's latency on a lossy path.

use itertools::Itertools;
use serde::{Serialize, Serializer};
use tlsprof_dissect::chain::{Assessment, Path, Tail};
use tlsprof_dissect::{Key, Transport};

use crate::render::chart::{Bars, Chart, Quantity};
use crate::render::document::{Document, Table};
use crate::render::palette::SERIES;
use crate::render::text::{known, time};
use crate::views::common::phrases::unfinished_draws;

/// The tails of one transport or of several, each with its name.
pub(super) struct Tails(pub(super) Vec<(String, Tail)>);

impl Tails {
    pub(super) fn of(chain: &Assessment) -> Self {
        let tail = |&over: &Transport| (over.name().to_uppercase(), chain.tail(over));
        Self(known(Transport::ALL.iter().map(tail)))
    }

    /// `first` is the header of the names.
    pub(super) fn add_to(&self, document: &mut Document, first: &str) {
        if self.0.is_empty() {
            return;
        }
        let table = Table::of(&self.0)
            .text(first, |(name, _)| name)
            .number("no loss", |(_, tail)| time(tail.latency_us.without_loss))
            .number("p50", |(_, tail)| time(tail.latency_us.p50))
            .number("p75", |(_, tail)| time(tail.latency_us.p75))
            .number("p90", |(_, tail)| time(tail.latency_us.p90))
            .number("p95", |(_, tail)| time(tail.latency_us.p95))
            .number("p99", |(_, tail)| time(tail.latency_us.p99));
        document.table(table);
        let worst = self.0.iter().map(|(_, tail)| tail);
        if let Some(tail) = worst
            .max_by_key(|tail| tail.unfinished)
            .filter(|t| t.unfinished > 0)
        {
            document.trouble(unfinished_draws(tail.unfinished.into(), tail.draws.into()));
        }
    }

    pub(super) fn chart(&self, name: &str, path: &Path) -> Option<Chart> {
        let series = ["without loss", "up to p50", "up to p90", "up to p95"];
        let mut bars = Bars::new(
            Quantity::new("Latency", "ms"),
            series.into_iter().zip(SERIES),
        );
        for (label, Tail { latency_us: us, .. }) in &self.0 {
            let ends = [0.0, us.without_loss, us.p50, us.p90, us.p95].into_iter();
            let parts = ends.tuple_windows().map(|(from, to)| (to - from) / 1e3);
            bars.row(label, parts, &time(us.p95));
        }
        let subtitle = format!("Under {}.", path.describe());
        (!self.0.is_empty()).then(|| Chart::new(name, "Latency under loss", &subtitle, bars))
    }
}

/// What the tails over these transports take for granted.
pub(super) fn assumptions(path: &Path, transports: impl IntoIterator<Item = Transport>) -> String {
    let general = format!(
        "Latency under loss is the client's, from random draws under {}. The hosts compute in no time.",
        path.describe()
    );
    let recoveries = transports.into_iter().map(Path::assumption).join(" ");
    format!("{general} {recoveries}")
}

/// The path as the flags give it.
pub(super) fn serialize<S: Serializer>(path: &Option<Path>, out: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Fields {
        client_loss: String,
        server_loss: String,
        rtt_us: f64,
        bits_per_second: Option<u64>,
    }
    let fields = path.map(|path| Fields {
        client_loss: path.loss.from.client.to_string(),
        server_loss: path.loss.from.server.to_string(),
        rtt_us: path.rtt.as_nanos() as f64 / 1e3,
        bits_per_second: path.bits_per_second,
    });
    fields.serialize(out)
}
