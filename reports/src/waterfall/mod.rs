//! One handshake in time order: its flights, and the cause of each wait between them.
//!
//! The terminal, the chart and the page's drill-down all draw these same lines.

mod describe;
mod document;

pub use describe::one_line;
pub use document::document;

pub(crate) use describe::{describe, facts, largest_cause, what_happened, wireshark_filter};
pub(crate) use document::charts;

use tlsprof_dissect::{Cause, Flight, Handshake, Side, Step, Vantage};

use crate::chart::palette::{MUTED, Styled};
use crate::document::Bar;
use crate::stats::ratio;
use crate::text::{plural, time, whole};

/// A wait under this share of the latency gets no line. [`KEY`] says so.
const VISIBLE_SHARE: f64 = 0.001;

/// How to read the lines.
pub(crate) const KEY: &str = "→ is from the client, and ← from the server. \
    A flight stands at the time it was sent, which for the far end is inferred from the RTT. \
    Waits under 0.1% of the latency have no line.";

/// A flight, or a wait on the critical path.
pub(crate) struct Line {
    start_us: f64,
    end_us: f64,
    /// `None` for a flight.
    cause: Option<Cause>,
    what: String,
    amount: String,
    frames: String,
    pub(crate) bar: Bar,
}

impl Line {
    pub(crate) fn cells(&self) -> [String; 4] {
        [
            time(self.start_us),
            self.what.clone(),
            self.amount.clone(),
            self.frames.clone(),
        ]
    }

    fn of_flight(flight: &Flight, start_us: f64, whole_us: f64) -> Self {
        let end_us = start_us + flight.end_us - flight.start_us;
        let arrow = if flight.from == Side::Client {
            '→'
        } else {
            '←'
        };
        let packets = match flight.packets {
            0 | 1 => String::new(),
            packets => format!(" ({})", plural(packets.into(), "packet")),
        };
        Self {
            start_us,
            end_us,
            cause: None,
            what: format!("{arrow} {}{packets}", flight_name(flight)),
            amount: if flight.bytes > 0 {
                format!("{} B", whole(flight.bytes.into()))
            } else {
                String::new()
            },
            frames: frame_range(flight.first_frame, flight.last_frame),
            bar: Bar {
                start: ratio(start_us, whole_us),
                end: ratio(end_us, whole_us),
                colour: MUTED,
            },
        }
    }

    fn of_step(step: &Step, whole_us: f64) -> Self {
        Self {
            start_us: step.start_us,
            end_us: step.end_us,
            cause: Some(step.cause),
            what: step.cause.label().into(),
            amount: time(step.end_us - step.start_us),
            frames: String::new(),
            bar: Bar {
                start: ratio(step.start_us, whole_us),
                end: ratio(step.end_us, whole_us),
                colour: step.cause.colour(),
            },
        }
    }
}

/// At most `most` lines. Where there are more, the shortest waits go first, and then the flights
/// in the middle.
pub(crate) fn lines(handshake: &Handshake, most: usize) -> Vec<Line> {
    let mut steps = merged_steps(handshake);
    let ends = steps
        .iter()
        .map(|step| step.end_us)
        .chain(handshake.flights.iter().map(|f| f.end_us));
    let whole_us = ends.fold(0.0, f64::max);
    steps.sort_by(|a, b| (b.end_us - b.start_us).total_cmp(&(a.end_us - a.start_us)));
    steps.truncate(most.saturating_sub(handshake.flights.len()).max(most / 2));
    let (count, room) = (handshake.flights.len(), most - steps.len());
    let kept = handshake
        .flights
        .iter()
        .enumerate()
        .filter(|(i, _)| *i < room / 2 || count - i <= room.div_ceil(2));
    let flights =
        kept.map(|(_, flight)| Line::of_flight(flight, sent_at(handshake, flight), whole_us));
    let mut lines: Vec<_> = flights
        .chain(steps.iter().map(|step| Line::of_step(step, whole_us)))
        .collect();
    // A wait that begins as a flight leaves stands below it, whatever the rounding.
    let order = |line: &Line| line.start_us + if line.cause.is_some() { 0.01 } else { 0.0 };
    lines.sort_by(|a, b| order(a).total_cmp(&order(b)));
    lines
}

/// How long before it passes the capture point a side's packet leaves, and how long after it
/// arrives. Between the two ends that is unknown, and taken as nothing.
pub(crate) fn travel_us(handshake: &Handshake, from: Side) -> (f64, f64) {
    let one_way = handshake.rtt_us.unwrap_or(0.0) / 2.0;
    match (handshake.vantage, from) {
        (Some(Vantage::Client), Side::Client) | (Some(Vantage::Server), Side::Server) => {
            (0.0, one_way)
        }
        (Some(Vantage::Client | Vantage::Server), _) => (one_way, 0.0),
        _ => (0.0, 0.0),
    }
}

/// When a flight left its sender, so that it stands above the waits that it brought about.
fn sent_at(handshake: &Handshake, flight: &Flight) -> f64 {
    let travel = travel_us(handshake, flight.from).0;
    let inferred = (flight.start_us - travel).max(0.0);
    // The inference is rough, so a step that starts about then gives the exact moment.
    let steps = visible_steps(handshake).filter(|step| step.cause != Cause::host(flight.from));
    let near = steps
        .map(|step| step.start_us)
        .filter(|start| (start - inferred).abs() <= travel * 0.05);
    let nearest = near.min_by(|a, b| (a - inferred).abs().total_cmp(&(b - inferred).abs()));
    nearest.unwrap_or(inferred)
}

/// The steps of the critical path that are long enough to matter.
fn visible_steps(handshake: &Handshake) -> impl Iterator<Item = &Step> {
    let least = handshake
        .critical_path
        .last()
        .map_or(0.0, |step| step.end_us * VISIBLE_SHARE);
    handshake
        .critical_path
        .iter()
        .filter(move |step| step.end_us - step.start_us > least)
}

/// The visible steps, with neighbours of one cause joined unless a flight left between them.
pub(crate) fn merged_steps(handshake: &Handshake) -> Vec<Step> {
    let departures: Vec<_> = handshake
        .flights
        .iter()
        .map(|flight| sent_at(handshake, flight))
        .collect();
    let mut steps = Vec::<Step>::new();
    for step in visible_steps(handshake) {
        let is_parted = |last: &Step| {
            departures
                .iter()
                .any(|&at| at >= last.end_us - 0.01 && at <= step.start_us + 0.01)
        };
        match steps.last_mut() {
            Some(last) if last.cause == step.cause && !is_parted(last) => {
                (last.end_us, last.frame) = (last.end_us + step.end_us - step.start_us, step.frame);
            }
            _ => steps.push(*step),
        }
    }
    steps
}

pub(crate) fn flight_name(flight: &Flight) -> String {
    match flight.retransmitted {
        true => format!("sent again: {}", flight.label),
        false => flight.label.clone(),
    }
}

/// A flight's size and frames, in one short line or two.
pub(crate) fn flight_size(flight: &Flight) -> Vec<String> {
    let (bytes, frames) = (
        whole(flight.bytes.into()),
        frame_range(flight.first_frame, flight.last_frame),
    );
    match (flight.bytes, flight.packets) {
        (0, 0 | 1) => vec![format!("frame {frames}")],
        (_, 0 | 1) => vec![format!("{bytes} B, frame {frames}")],
        (_, packets) => vec![
            format!("{bytes} B in {packets} packets"),
            format!("frames {frames}"),
        ],
    }
}

fn frame_range(first: u64, last: u64) -> String {
    if first == last {
        first.to_string()
    } else {
        format!("{first}–{last}")
    }
}
