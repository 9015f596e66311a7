//! One handshake in time order: its flights, and the cause of each wait between them.
//!
//! The terminal, the chart and the page's drill-down all draw these same lines.

mod comments;
mod describe;
mod document;

pub use comments::comments;
pub use describe::one_line;
pub use document::document;

pub(crate) use describe::{
    algorithm_names, describe, facts, is_an_aside, largest_cause, what_happened, wireshark_filter,
};
pub(crate) use document::{charts, explanation};

use tlsprof_dissect::{Cause, Evidence, Flight, Handshake, Side, Step, Vantage};

use crate::chart::palette::{Colour, MUTED, PALE, Styled};
use crate::document::Bar;
use crate::stats::ratio;
use crate::text::{plural, time, whole};

/// A wait under this share of the latency gets no line. [`KEY`] says so.
pub(crate) const VISIBLE_SHARE: f64 = 0.001;

/// A shorter one only shows that the capture ended.
const VISIBLE_HANG_US: f64 = 1e3;

/// How to read the lines.
pub(crate) const KEY: &str = "→ is from the client, and ← from the server. \
    A flight stands at the time it was sent, which for the far end is inferred from the RTT. \
    Waits under 0.1% of the latency have no line.";

/// A flight, or a wait on the critical path.
pub(crate) struct Line {
    start_us: f64,
    end_us: f64,
    kind: Kind,
    what: String,
    amount: String,
    frames: String,
    pub(crate) bar: Bar,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Flight,
    /// A flight with a packet that never arrived.
    Dropped,
    Wait(Cause),
    Hang,
}

impl Kind {
    fn is_wait(self) -> bool {
        matches!(self, Self::Wait(_) | Self::Hang)
    }

    fn style(self) -> (&'static str, Colour) {
        match self {
            Self::Flight => ("packets", MUTED),
            Self::Dropped => ("dropped packets", Cause::Loss.colour()),
            Self::Wait(cause) => cause.style(),
            Self::Hang => ("no progress", PALE),
        }
    }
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

    fn of_flight(handshake: &Handshake, flight: &Flight, whole_us: f64) -> Self {
        let start_us = sent_at(handshake, flight);
        let kind = match dropped(flight, &handshake.dropped_frames) {
            0 => Kind::Flight,
            _ => Kind::Dropped,
        };
        let end_us = start_us + flight.end_us - flight.start_us;
        let arrow = arrow(flight.from);
        let packets = match flight.packets {
            0 | 1 => String::new(),
            packets => format!(" ({})", plural(packets.into(), "packet")),
        };
        Self {
            start_us,
            end_us,
            kind,
            what: format!(
                "{arrow} {}{packets}",
                flight_name(flight, &handshake.dropped_frames)
            ),
            amount: if flight.bytes > 0 {
                format!("{} B", whole(flight.bytes.into()))
            } else {
                String::new()
            },
            frames: frame_range(flight.first_frame, flight.last_frame),
            bar: Bar {
                start: ratio(start_us, whole_us),
                end: ratio(end_us, whole_us),
                colour: kind.style().1,
            },
        }
    }

    fn of_wait(kind: Kind, [start_us, end_us]: [f64; 2], whole_us: f64) -> Self {
        let (name, colour) = kind.style();
        Self {
            start_us,
            end_us,
            kind,
            what: name.into(),
            amount: time(end_us - start_us),
            frames: String::new(),
            bar: Bar {
                start: ratio(start_us, whole_us),
                end: ratio(end_us, whole_us),
                colour,
            },
        }
    }
}

/// At most `most` lines. Where there are more, the shortest waits go first, and then the flights
/// in the middle.
pub(crate) fn lines(handshake: &Handshake, most: usize) -> Vec<Line> {
    let mut steps = merged_steps(handshake, least_visible_us(handshake));
    let hang = hang(handshake);
    let ends = steps
        .iter()
        .map(|step| step.end_us)
        .chain(hang.map(|[_, end_us]| end_us))
        .chain(handshake.flights.iter().map(|f| f.end_us));
    let whole_us = ends.fold(0.0, f64::max);
    steps.sort_by(|a, b| (b.end_us - b.start_us).total_cmp(&(a.end_us - a.start_us)));
    steps.truncate(most.saturating_sub(handshake.flights.len()).max(most / 2));
    let (count, room) = (
        handshake.flights.len(),
        most - steps.len() - usize::from(hang.is_some()),
    );
    let kept = handshake
        .flights
        .iter()
        .enumerate()
        .filter(|(i, _)| *i < room / 2 || count - i <= room.div_ceil(2));
    let flights = kept.map(|(_, flight)| Line::of_flight(handshake, flight, whole_us));
    let waits = steps
        .iter()
        .map(|step| (Kind::Wait(step.cause), [step.start_us, step.end_us]))
        .chain(hang.map(|times| (Kind::Hang, times)))
        .map(|(kind, times)| Line::of_wait(kind, times, whole_us));
    let mut lines: Vec<_> = flights.chain(waits).collect();
    // A wait that begins as a flight leaves stands below it, whatever the rounding.
    let order = |line: &Line| line.start_us + if line.kind.is_wait() { 0.01 } else { 0.0 };
    lines.sort_by(|a, b| order(a).total_cmp(&order(b)));
    lines
}

pub(crate) fn arrow(from: Side) -> char {
    if from == Side::Client { '→' } else { '←' }
}

/// From when until when a handshake was seen to hang.
pub(crate) fn hang(handshake: &Handshake) -> Option<[f64; 2]> {
    let (hung_us, progress) =
        handshake
            .findings
            .iter()
            .find_map(|finding| match finding.evidence {
                Some(Evidence::Hung { hung_us, .. }) => Some((hung_us, *finding.frames.first()?)),
                _ => None,
            })?;
    let mut flights = handshake.flights.iter();
    let start_us = flights
        .rfind(|flight| flight.first_frame <= progress)?
        .end_us;
    (hung_us >= VISIBLE_HANG_US).then_some([start_us, start_us + hung_us])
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
    let steps = steps_over(handshake, least_visible_us(handshake))
        .filter(|step| step.cause != Cause::host(flight.from));
    let near = steps
        .map(|step| step.start_us)
        .filter(|start| (start - inferred).abs() <= travel * 0.05);
    let nearest = near.min_by(|a, b| (a - inferred).abs().total_cmp(&(b - inferred).abs()));
    nearest.unwrap_or(inferred)
}

fn least_visible_us(handshake: &Handshake) -> f64 {
    let last = handshake.critical_path.last();
    last.map_or(0.0, |step| step.end_us * VISIBLE_SHARE)
}

fn steps_over(handshake: &Handshake, least_us: f64) -> impl Iterator<Item = &Step> {
    let steps = handshake.critical_path.iter();
    steps.filter(move |step| step.end_us - step.start_us > least_us)
}

/// The steps that are long enough, with neighbours of one cause joined unless a flight left
/// between them.
pub(crate) fn merged_steps(handshake: &Handshake, least_us: f64) -> Vec<Step> {
    let departures: Vec<_> = handshake
        .flights
        .iter()
        .map(|flight| sent_at(handshake, flight))
        .collect();
    let mut steps = Vec::<Step>::new();
    for step in steps_over(handshake, least_us) {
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

/// Its fate comes first, where a narrow column does not cut it off.
pub(crate) fn flight_name(flight: &Flight, dropped_frames: &[u64]) -> String {
    let fate = match (flight.retransmitted, dropped(flight, dropped_frames)) {
        (false, 0) => return flight.label.clone(),
        (true, 0) => "sent again",
        (false, all) if all == flight.packets => "dropped",
        (true, all) if all == flight.packets => "sent again, dropped",
        (false, _) => "not all arrived",
        (true, _) => "sent again, not all arrived",
    };
    format!("{fate}: {}", flight.label)
}

/// How many of a flight's packets never arrived.
fn dropped(flight: &Flight, dropped_frames: &[u64]) -> u32 {
    let own = |frame: &&u64| (flight.first_frame..=flight.last_frame).contains(frame);
    flight
        .packets
        .min(dropped_frames.iter().filter(own).count() as u32)
}

/// A flight's size and frames, in one short line or two.
pub(crate) fn flight_size(flight: &Flight) -> Vec<String> {
    let (bytes, frames) = (
        whole(flight.bytes.into()),
        frame_range(flight.first_frame, flight.last_frame),
    );
    // Offload puts several packets in one frame.
    let noun = if flight.first_frame == flight.last_frame {
        "frame"
    } else {
        "frames"
    };
    match (flight.bytes, flight.packets) {
        (0, 0 | 1) => vec![format!("frame {frames}")],
        (_, 0 | 1) => vec![format!("{bytes} B, frame {frames}")],
        (_, packets) => vec![
            format!("{bytes} B in {packets} packets"),
            format!("{noun} {frames}"),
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
