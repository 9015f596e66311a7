//! What a lossy path costs, and what the change costs on that path.

use serde::Serialize;
use tlsprof_dissect::whatif::{LONGEST_DELAY, Outcomes, PathLoss, Tail};

use crate::render::chart::{Chart, Curves};
use crate::render::document::{Document, Table};
use crate::render::text::{signed_time, time, whole};
use crate::stats::{Distribution, Fine, Latencies, Makeup};
use crate::views::common::phrases::unfinished_draws;

/// The draws of a [`Tail`], summed up.
#[derive(Default)]
pub(super) struct Drawn {
    /// After the change, and under the loss.
    pub(super) predicted: Latencies,
    latency: Outcomes<Fine>,
    pub(super) last_byte: Outcomes<Fine>,
    at_client: Fine,
    unfinished: u64,
    unfinished_responses: u64,
}

/// `under_loss` in the summary.
#[derive(Serialize)]
pub(super) struct UnderLoss {
    client_loss: String,
    server_loss: String,
    draws: u64,
    unfinished: u64,
    unfinished_responses: u64,
    latency_us: Split,
    last_byte_us: Option<Split>,
    client_latency_us: Option<Distribution>,
}

#[derive(Serialize)]
struct Split {
    today_without_loss: Distribution,
    today: Distribution,
    changed_without_loss: Distribution,
    changed: Distribution,
    /// `today` less `today_without_loss`, and `changed` less `today`.
    loss_cost: Percentiles,
    change_cost: Percentiles,
}

#[derive(Clone, Copy, Serialize)]
struct Percentiles {
    p50: f64,
    p75: f64,
    p90: f64,
    p95: f64,
    p99: f64,
}

impl Drawn {
    pub(super) fn of(tail: &Tail) -> Self {
        let mut drawn = Self::default();
        for draws in tail.latencies() {
            let changed = draws.changed;
            (drawn.predicted).add(&Makeup::from_causes(changed.causes.total(), changed.causes));
            drawn.at_client.add(changed.at_client_us);
            drawn.unfinished += u64::from(changed.is_unfinished);
            add(&mut drawn.latency, draws, |draw| Some(draw.causes.total()));
        }
        for draws in tail.last_bytes() {
            let both = draws.changed.zip(draws.changed_without_loss);
            let delay_us = both.map_or(0.0, |(lossy, clean)| (lossy - clean).round());
            drawn.unfinished_responses += u64::from(delay_us >= LONGEST_DELAY.as_micros() as f64);
            add(&mut drawn.last_byte, draws, |us| us);
        }
        drawn
    }

    /// None if no handshake could be drawn.
    pub(super) fn figures(&self, loss: &PathLoss) -> Option<UnderLoss> {
        Some(UnderLoss {
            client_loss: loss.from.client.to_string(),
            server_loss: loss.from.server.to_string(),
            draws: self.latency.changed.count(),
            unfinished: self.unfinished,
            unfinished_responses: self.unfinished_responses,
            latency_us: Split::of(&self.latency)?,
            last_byte_us: Split::of(&self.last_byte),
            client_latency_us: self.at_client.distribution(),
        })
    }

    /// Sets the change against today's handshakes on the same lossy path.
    pub(super) fn chart(&self, loss: &PathLoss) -> Chart {
        let all = &self.latency;
        let curves = [
            ("Today, without loss", &all.today_without_loss),
            ("Today, under loss", &all.today),
            ("Changed, without loss", &all.changed_without_loss),
            ("Changed, under loss", &all.changed),
        ];
        let curves =
            Curves::cumulative("Latency", curves.map(|(name, us)| (name, us.cumulative())));
        let (draws, loss) = (whole(all.changed.count()), loss.describe());
        let subtitle = format!("From {draws} draws under {loss}.");
        Chart::new("under-loss", "The loss and the change", &subtitle, curves)
    }
}

fn add<T>(sums: &mut Outcomes<Fine>, draws: Outcomes<T>, us: fn(T) -> Option<f64>) {
    sums.today_without_loss.add(us(draws.today_without_loss));
    sums.today.add(us(draws.today));
    (sums.changed_without_loss).add(us(draws.changed_without_loss));
    sums.changed.add(us(draws.changed));
}

impl UnderLoss {
    /// Says what the loss costs and what the change does, if there is one.
    pub(super) fn explanation(&self, loss: &PathLoss, has_change: bool) -> String {
        let Split {
            loss_cost,
            change_cost,
            today,
            changed,
            ..
        } = &self.latency_us;
        let mut text = match has_change {
            true => format!(
                " Under {}, p95 would be {} today and {} after the change: the loss costs {}, and the change {}.",
                loss.describe(),
                time(today.p95),
                time(changed.p95),
                signed_time(loss_cost.p95),
                signed_time(change_cost.p95)
            ),
            false => format!(" The loss costs {} at p95.", signed_time(loss_cost.p95)),
        };
        if self.unfinished > 0 {
            text += &format!(" {}", unfinished_draws(self.unfinished, self.draws));
        }
        text
    }

    pub(super) fn add_to(&self, document: &mut Document, loss: &PathLoss, has_change: bool) {
        let mut table = self.latency_us.table(has_change);
        if let Some(at_client) = &self.client_latency_us {
            table.row(Percentiles::of(at_client).row("As seen at the client", time));
        }
        let (loss, draws) = (loss.describe(), whole(self.draws));
        document
            .heading(format!("Latency under {loss}, from {draws} draws"))
            .table(table);
        if self.client_latency_us.is_some() {
            document.note(
                "A capture at the server misses the time that lost first packets cost the client. \
                 The last row is the same prediction for a capture at the client.",
            );
        }
        if let Some(last_byte) = &self.last_byte_us {
            let heading = format!("To the last byte of the response, under {loss}");
            document.heading(heading).table(last_byte.table(has_change));
            if let unfinished @ 1.. = self.unfinished_responses {
                document.trouble(unfinished_draws(unfinished, last_byte.changed.count));
            }
        }
    }
}

impl Split {
    fn of(all: &Outcomes<Fine>) -> Option<Self> {
        let (today_without_loss, today) = (
            all.today_without_loss.distribution()?,
            all.today.distribution()?,
        );
        let changed = all.changed.distribution()?;
        Some(Self {
            today_without_loss,
            today,
            changed_without_loss: all.changed_without_loss.distribution()?,
            changed,
            loss_cost: Percentiles::between(&today_without_loss, &today),
            change_cost: Percentiles::between(&today, &changed),
        })
    }

    fn table(&self, has_change: bool) -> Table {
        let mut table = Table::new(["", "p50", "p75", "p90", "p95", "p99"]);
        let row = |name, us: &Distribution| Percentiles::of(us).row(name, time);
        table.row(row("Today, without loss", &self.today_without_loss));
        table.row(self.loss_cost.row("The loss costs", signed_time));
        table.total(row("Today, under loss", &self.today));
        if has_change {
            table.row(self.change_cost.row("The change costs", signed_time));
            table.total(row("Changed, under loss", &self.changed));
            table.row(row("Changed, without loss", &self.changed_without_loss));
        }
        table
    }
}

impl Percentiles {
    fn of(us: &Distribution) -> Self {
        let Distribution {
            p50,
            p75,
            p90,
            p95,
            p99,
            ..
        } = *us;
        Self {
            p50,
            p75,
            p90,
            p95,
            p99,
        }
    }

    fn between(before: &Distribution, after: &Distribution) -> Self {
        Self {
            p50: after.p50 - before.p50,
            p75: after.p75 - before.p75,
            p90: after.p90 - before.p90,
            p95: after.p95 - before.p95,
            p99: after.p99 - before.p99,
        }
    }

    fn row(self, name: &str, show: fn(f64) -> String) -> impl Iterator<Item = String> + use<> {
        let cells = [self.p50, self.p75, self.p90, self.p95, self.p99].map(show);
        std::iter::once(name.to_owned()).chain(cells)
    }
}
