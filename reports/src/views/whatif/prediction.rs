//! Measured latency against the latency predicted after one change.

use std::sync::OnceLock;

use serde::Serialize;
use tlsprof_dissect::whatif::{Exposed, PathLoss, Tail};
use tlsprof_dissect::{Handshake, Provenance};

use super::loss::{Drawn, UnderLoss};
use super::{add_assumptions, nothing_to_predict, with_inputs};
use crate::render::document::{Document, Table};
use crate::render::text::{plural, signed_time, time, when, whole};
use crate::stats::{Distribution, Fine, Latencies, Makeup, Outline, ratio};
use crate::views::common::Digest;
use crate::views::common::sources::source_name;
use crate::views::compare::{Changes, Pair};

/// A prediction for a smaller share of the complete handshakes does not speak for the capture:
/// those that lack one differ from the rest, as full handshakes do from resumed ones. A judgement.
const REPRESENTATIVE: f64 = 0.8;

/// Takes handshakes whose `predicted_latency_us` and `predicted_causes_us` are set. One without
/// them is counted, and left out of both sides.
#[derive(Default)]
pub struct Prediction {
    change: String,
    pub assumptions: Vec<String>,
    lossy: Option<Lossy>,
    handshakes: u64,
    complete: u64,
    measured: Latencies,
    predicted: Latencies,
    /// Measured and predicted, of the handshakes that have both.
    last_byte: [Fine; 2],
    /// The least and the most that each prediction may be.
    bounds: [Fine; 2],
    estimated: u64,
    /// Those that carry the flights, summed before and after the change.
    packets: [u64; 2],
    /// Each prediction if the SCTs and the staple change too, and how many that delays.
    if_all_change: Fine,
    delayed_if_all_change: u64,
    /// The algorithms whose computing time is unknown.
    untimed: Vec<&'static str>,
}

/// A prediction on a lossy path, whose figures come from many draws and not from the rows.
struct Lossy {
    loss: PathLoss,
    /// Whether anything changes but the loss.
    has_change: bool,
    tail: Tail,
    /// Made only for a format that has a summary.
    drawn: OnceLock<Drawn>,
}

impl Lossy {
    fn drawn(&self) -> &Drawn {
        self.drawn.get_or_init(|| Drawn::of(&self.tail))
    }
}

/// One predicted latency, and what else it may be, before any random loss. All are microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Doubts {
    pub predicted: f64,
    /// The packets that carry the flights, before and after the change.
    pub packets: [u32; 2],
    /// The least and the most, where a chain is guessed.
    pub guessed: Option<[f64; 2]>,
    /// The latency if the SCTs and the staple change along with the issuers, where that costs a round trip.
    pub if_all_change: Option<f64>,
}

impl Doubts {
    /// The least and the most of them all, unless there is no doubt.
    pub fn range(self) -> Option<[f64; 2]> {
        let Some(followed) = self.if_all_change else {
            return self.guessed;
        };
        let [least, most] = self.guessed.unwrap_or([self.predicted; 2]);
        Some([least.min(followed), most.max(followed)])
    }
}

/// `summary` in the JSON output of `whatif`.
#[derive(Serialize)]
struct Summary<'a> {
    change: &'a str,
    explanation: String,
    assumptions: &'a [String],
    handshakes: u64,
    is_representative: bool,
    measured: Option<Outline>,
    predicted: Option<Outline>,
    changes: Option<Changes>,
    estimated: u64,
    predicted_p50_range_us: Option<[f64; 2]>,
    delayed_if_all_change: u64,
    predicted_p50_if_all_change_us: Option<f64>,
    unknown_computing_times: &'a [&'static str],
    last_byte_us: Option<LastByte>,
    under_loss: Option<UnderLoss>,
    /// The mean, before and after the change.
    flight_packets: Option<[f64; 2]>,
    provenance: &'a Provenance,
}

#[derive(Debug, Serialize)]
struct LastByte {
    measured: Distribution,
    predicted: Distribution,
}

impl LastByte {
    fn table(&self) -> Table {
        let (was, is) = (&self.measured, &self.predicted);
        let rows = [
            ("p50", was.p50, is.p50),
            ("p95", was.p95, is.p95),
            ("p99", was.p99, is.p99),
        ];
        Table::of(rows.into_iter().take(if was.count == 1 { 1 } else { 3 }))
            .text("", |(name, ..)| name)
            .number("Measured", |(_, was, _)| time(was))
            .number("Predicted", |(.., is)| time(is))
            .number("Change", |(_, was, is)| signed_time(is - was))
            .table
    }
}

impl Prediction {
    /// `change` completes "With …", as in `initcwnd 20 and no loss`.
    pub fn new(change: String, untimed: Vec<&'static str>) -> Self {
        Self {
            change,
            untimed,
            ..Self::default()
        }
    }

    /// Takes the figures from draws under this loss. `has_change` says whether anything else changes.
    pub fn draw_under(&mut self, loss: PathLoss, has_change: bool) {
        self.lossy = Some(Lossy {
            loss,
            has_change,
            tail: Tail::new(loss),
            drawn: OnceLock::new(),
        });
    }

    fn predicted(&self) -> &Latencies {
        (self.lossy.as_ref()).map_or(&self.predicted, |lossy| &lossy.drawn().predicted)
    }

    /// Call this for each handshake that has a prediction.
    pub fn add_prediction(&mut self, doubts: Doubts, exposed: Option<Exposed>) {
        if let Some((lossy, exposed)) = self.lossy.as_mut().zip(exposed) {
            lossy.tail.add(exposed);
        }
        self.estimated += u64::from(doubts.guessed.is_some());
        self.packets[0] += u64::from(doubts.packets[0]);
        self.packets[1] += u64::from(doubts.packets[1]);
        let [least, most] = doubts.guessed.unwrap_or([doubts.predicted; 2]);
        self.bounds[0].add(least);
        self.bounds[1].add(most);
        self.delayed_if_all_change += u64::from(doubts.if_all_change.is_some());
        self.if_all_change
            .add(doubts.if_all_change.unwrap_or(doubts.predicted));
    }

    fn figures<'a>(&'a self, provenance: &'a Provenance) -> Summary<'a> {
        let (measured, predicted) = (self.measured.outline(), self.predicted().outline());
        let changes = (measured.zip(predicted)).map(|(was, is)| Changes::predicted(&was, &is));
        let [least, most] = self.bounds.each_ref().map(|bound| bound.quantile(0.5));
        let range = least.zip(most).filter(|_| self.estimated > 0);
        let if_all_change = self.if_all_change.quantile(0.5);
        let lossy = self.lossy.as_ref();
        let drawn = lossy.map_or(&self.last_byte[1], |lossy| &lossy.drawn().last_byte.changed);
        let [was, is] = [&self.last_byte[0], drawn].map(Fine::distribution);
        let mut summary = Summary {
            change: &self.change,
            explanation: String::new(),
            assumptions: &self.assumptions,
            handshakes: self.handshakes,
            is_representative: ratio(self.measured.histogram.count(), self.complete)
                >= REPRESENTATIVE,
            estimated: self.estimated,
            predicted_p50_range_us: range.map(Into::into),
            delayed_if_all_change: self.delayed_if_all_change,
            predicted_p50_if_all_change_us: if_all_change
                .filter(|_| self.delayed_if_all_change > 0),
            unknown_computing_times: &self.untimed,
            flight_packets: measured
                .map(|own| self.packets.map(|sum| ratio(sum, own.latency_us.count))),
            measured,
            predicted,
            changes,
            last_byte_us: was.zip(is).map(|(measured, predicted)| LastByte {
                measured,
                predicted,
            }),
            under_loss: lossy.and_then(|lossy| lossy.drawn().figures(&lossy.loss)),
            provenance,
        };
        summary.explanation = self.explanation(&summary);
        summary
    }

    fn explanation(&self, summary: &Summary) -> String {
        let (change, count) = (&self.change, self.measured.histogram.count());
        let Some(changes) = &summary.changes else {
            return nothing_to_predict(self.handshakes);
        };
        if !summary.is_representative {
            let (count, all) = (whole(count), plural(self.complete, "complete handshake"));
            return format!(
                "The effect of {change} on this traffic is unknown: only {count} of {all} show enough \
                 to predict from. The figures cover only those."
            );
        }
        let tense = ["would rise", "would fall", "would hardly change"];
        let outcomes = self.predicted().histogram.count();
        let mut text = format!("With {change}, {}", changes.explanation(outcomes, tense));
        if let Some((lossy, figures)) = self.lossy.as_ref().zip(summary.under_loss.as_ref()) {
            text += &figures.explanation(&lossy.loss, lossy.has_change);
        }
        let median = format!("the median{}", when(self.lossy.is_some(), " without loss"));
        if !self.untimed.is_empty() {
            let names = self.untimed.join(" and ");
            text += &format!(
                " That is a lower bound, because the computing time of {names} is unknown."
            );
        }
        if let Some(followed) = summary.predicted_p50_if_all_change_us.map(time) {
            let count = plural(self.delayed_if_all_change, "handshake");
            text += &format!(
                " That leaves any SCTs and OCSP staple classical. If they change too, {count} would wait \
                 at least a round trip more, and {median} would be {followed}."
            );
        }
        if let Some([least, most]) = summary.predicted_p50_range_us.map(|ends| ends.map(time)) {
            let range = if least == most {
                format!("a certificate more or fewer would not move {median}")
            } else {
                format!("{median} may be from {least} to {most}")
            };
            let count = plural(self.estimated, "handshake");
            text += &format!(
                " The chain is guessed from sizes in {count}, and {range}. Give the server's chain \
                 with --chain, or decrypt the handshakes with --keylog."
            );
        }
        text
    }
}

impl Digest for Prediction {
    const PREDICTS: bool = true;

    fn add(&mut self, _number: u64, handshake: &Handshake) {
        self.handshakes += 1;
        self.complete += u64::from(handshake.latency_us.is_some());
        let last_byte = handshake.phases_us.last_byte;
        if let Some((measured, predicted)) = last_byte.zip(handshake.predicted_last_byte_us) {
            self.last_byte[0].add(measured);
            self.last_byte[1].add(predicted);
        }
        let makeup = |us: Option<f64>, causes: Option<_>| Some(Makeup::from_causes(us?, causes?));
        if let Some(measured) = makeup(handshake.latency_us, handshake.causes_us)
            && let Some(predicted) = makeup(
                handshake.predicted_latency_us,
                handshake.predicted_causes_us,
            )
        {
            self.measured.add(&measured);
            self.predicted.add(&predicted);
        }
    }

    fn summary<'a>(&'a self, provenance: &'a Provenance) -> impl Serialize {
        self.figures(provenance)
    }

    fn text(&self, provenance: &Provenance) -> Document {
        let summary = self.figures(provenance);
        let mut document = Document::new(format!("A prediction for {}", source_name(provenance)));
        document.answer(&summary.explanation);
        let (Some(measured), Some(predicted), Some(changes)) =
            (&summary.measured, &summary.predicted, &summary.changes)
        else {
            return document;
        };
        let count = measured.latency_us.count;
        if count < self.handshakes {
            let (count, all) = (whole(count), whole(self.handshakes));
            document.note(format!(
                "This covers {count} of {all} handshakes. \
                 The others did not complete, or show too little."
            ));
        }
        if let Some((lossy, figures)) = self.lossy.as_ref().zip(summary.under_loss.as_ref()) {
            figures.add_to(&mut document, &lossy.loss, lossy.has_change);
            document.charts(lossy.has_change.then(|| lossy.drawn().chart(&lossy.loss)));
        }
        let pair = Pair {
            names: ["Measured", "Predicted"],
            latencies: [&self.measured, self.predicted()],
            outlines: [measured, predicted],
            changes,
        };
        pair.add_to(&mut document);
        if let Some([before, after]) = summary.flight_packets.filter(|own| own[0] != own[1]) {
            let (before, after) = (whole(before.round()), plural(after.round(), "packet"));
            document.note(format!(
                "A handshake's flights would take {after} in place of {before}."
            ));
        }
        if let Some(last_byte) = summary
            .last_byte_us
            .as_ref()
            .filter(|_| self.lossy.is_none())
        {
            let responses = plural(last_byte.measured.count, "response");
            document
                .heading(format!("To the last byte of the response, in {responses}"))
                .table(last_byte.table());
        }
        add_assumptions(&mut document, &self.assumptions);
        document
    }

    fn report(&self, provenance: &Provenance) -> Document {
        with_inputs(self.text(provenance), provenance)
    }
}
