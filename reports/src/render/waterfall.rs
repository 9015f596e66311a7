//! One handshake in time order: its flights, and the cause of each wait between them.
//!
//! The terminal, the chart and the page's drill-down all draw these same lines.

use itertools::Itertools;
use tlsprof_dissect::{Cause, Code, Evidence, Flight, Handshake, Side, Step, Transport, Vantage};

use super::palette::{Bar, Colour, MUTED, PALE, Styled};
use crate::render::text::{plural, time, when, whole};
use crate::stats::ratio;

/// A wait under this share of the latency gets no line. [`KEY`] says so.
pub(crate) const VISIBLE_SHARE: f64 = 0.001;

/// A shorter hang only shows that the capture ended.
const VISIBLE_HANG_US: f64 = 1e3;

/// How to read the lines.
pub(crate) const KEY: &str = "→ is from the client, and ← from the server. \
    Each flight is shown at the time it was sent. For the far end, that time is inferred from the RTT. \
    Waits under 0.1% of the latency have no line.";

/// A flight, or a wait on the critical path.
pub(crate) struct Line {
    pub(crate) start_us: f64,
    pub(crate) end_us: f64,
    pub(crate) kind: Kind,
    pub(crate) what: String,
    pub(crate) amount: String,
    pub(crate) frames: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Flight,
    /// A flight with a packet that never arrived.
    Dropped,
    Wait(Cause),
    Hang,
}

impl Kind {
    pub(crate) fn is_wait(self) -> bool {
        matches!(self, Self::Wait(_) | Self::Hang)
    }
}

impl Styled for Kind {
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
        let [what, amount, frames] = [&self.what, &self.amount, &self.frames].map(String::clone);
        [time(self.start_us), what, amount, frames]
    }

    /// The line's place within the whole handshake.
    pub(crate) fn bar(&self, handshake: &Handshake) -> Bar {
        let steps = handshake.critical_path.iter().map(|step| step.end_us);
        let flights = handshake.flights.iter().map(|flight| flight.end_us);
        let hang = hang(handshake).map(|[_, end_us]| end_us);
        let whole_us = steps.chain(flights).chain(hang).fold(0.0, f64::max);
        Bar {
            start: ratio(self.start_us, whole_us),
            end: ratio(self.end_us, whole_us),
            colour: self.kind.colour(),
        }
    }

    fn of_flight(handshake: &Handshake, flight: &Flight) -> Self {
        let start_us = sent_at(handshake, flight);
        let name = flight_name(flight, &handshake.dropped_frames);
        let packets = format!(" ({})", plural(flight.packets, packet_noun(handshake)));
        let packets = when(flight.packets > 1, packets);
        Self {
            start_us,
            end_us: start_us + flight.end_us - flight.start_us,
            kind: match dropped(flight, &handshake.dropped_frames) {
                0 => Kind::Flight,
                _ => Kind::Dropped,
            },
            what: format!("{} {name}{packets}", arrow(flight.from)),
            amount: when(flight.bytes > 0, format!("{} B", whole(flight.bytes))),
            frames: frame_range(flight.first_frame, flight.last_frame),
        }
    }

    fn of_wait(kind: Kind, what: &str, [start_us, end_us]: [f64; 2]) -> Self {
        Self {
            start_us,
            end_us,
            kind,
            what: what.into(),
            amount: time(end_us - start_us),
            frames: String::new(),
        }
    }
}

/// At most `most` lines. Where there are more, the shortest waits go first, and then the flights
/// in the middle.
pub(crate) fn lines(handshake: &Handshake, most: usize) -> Vec<Line> {
    let mut steps = merged_steps(handshake, least_visible_us(handshake));
    let hang = hang(handshake);
    steps.sort_by(|a, b| (b.end_us - b.start_us).total_cmp(&(a.end_us - a.start_us)));
    steps.truncate(most.saturating_sub(handshake.flights.len()).max(most / 2));
    let count = handshake.flights.len();
    let room = most - steps.len() - usize::from(hang.is_some());
    let kept = (0..count).filter(|&i| i < room / 2 || count - i <= room.div_ceil(2));
    let mut lines = Vec::from_iter(kept.map(|i| Line::of_flight(handshake, &handshake.flights[i])));
    let wait = |step: &Step| {
        let what = timer_or_limit(handshake, step).unwrap_or(step.cause.label());
        Line::of_wait(Kind::Wait(step.cause), what, [step.start_us, step.end_us])
    };
    lines.extend(steps.iter().map(wait));
    lines.extend(hang.map(|times| Line::of_wait(Kind::Hang, Kind::Hang.label(), times)));
    // A wait that begins as a flight leaves stands below it, whatever the rounding.
    let order = |line: &Line| line.start_us + if line.kind.is_wait() { 0.01 } else { 0.0 };
    lines.sort_by(|a, b| order(a).total_cmp(&order(b)));
    lines
}

pub(crate) fn packet_noun(handshake: &Handshake) -> &'static str {
    match handshake.transport {
        Transport::Tcp => "packet",
        _ => "datagram",
    }
}

/// What a QUIC or DTLS sender waited for. None unless the findings leave only one answer.
pub(crate) fn timer_or_limit(handshake: &Handshake, step: &Step) -> Option<&'static str> {
    /// The findings must account for this share of the cause's time.
    const NEARLY_ALL: f64 = 0.9;
    if handshake.transport == Transport::Tcp {
        return None;
    }
    let charged = (handshake.findings.iter()).filter(|finding| finding.cause == Some(step.cause));
    let explained_us: f64 = charged.clone().filter_map(|finding| finding.cost_us).sum();
    let is_explained = explained_us >= handshake.causes_us?[step.cause] * NEARLY_ALL;
    let sole = charged
        .clone()
        .map(|finding| finding.code)
        .all_equal_value()
        .ok();
    let citing = charged.filter(|finding| finding.frames.contains(&step.frame));
    let cited = citing.map(|finding| finding.code).all_equal_value().ok();
    Some(match sole.filter(|_| is_explained).or(cited)? {
        Code::AmplificationStall => "window: amplification limit",
        Code::WindowStall => "window: congestion window",
        Code::Pacing => "window: pacing",
        Code::ProbeTimeout => "loss: probe timeout (PTO)",
        Code::RetransmissionTimeout => "loss: retransmission timer",
        Code::FastRetransmit => "loss: until ACKs revealed it",
        Code::LossShrankWindow => "loss: shrunken window",
        _ => return None,
    })
}

pub(crate) fn arrow(from: Side) -> char {
    if from == Side::Client { '→' } else { '←' }
}

/// From when until when a handshake was seen to hang.
pub(crate) fn hang(handshake: &Handshake) -> Option<[f64; 2]> {
    let mut findings = handshake.findings.iter();
    let (hung_us, progress) = findings.find_map(|finding| match finding.evidence {
        Some(Evidence::Hung { hung_us, .. }) => Some((hung_us, *finding.frames.first()?)),
        _ => None,
    })?;
    let mut flights = handshake.flights.iter();
    let start_us = flights.rfind(|f| f.first_frame <= progress)?.end_us;
    (hung_us >= VISIBLE_HANG_US).then_some([start_us, start_us + hung_us])
}

/// How long a side's packet travels before the capture point, and how long after it. For a capture
/// between the two ends, both are unknown and taken as zero.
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
    let departures = Vec::from_iter(handshake.flights.iter().map(|f| sent_at(handshake, f)));
    let mut steps = Vec::<Step>::new();
    for step in steps_over(handshake, least_us) {
        let is_parted = |last: &Step| {
            let between = last.end_us - 0.01..=step.start_us + 0.01;
            departures.iter().any(|at| between.contains(at))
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

/// A retransmission or a drop is named first, where a narrow column does not cut it off.
pub(crate) fn flight_name(flight: &Flight, dropped_frames: &[u64]) -> String {
    let fate = match (flight.retransmitted, dropped(flight, dropped_frames)) {
        (false, 0) => return flight.label.clone(),
        (true, 0) => "retransmitted",
        (false, all) if all == flight.packets => "dropped",
        (true, all) if all == flight.packets => "retransmitted, dropped",
        (false, _) => "partly dropped",
        (true, _) => "retransmitted, partly dropped",
    };
    format!("{fate}: {}", flight.label)
}

/// How many of a flight's packets never arrived.
fn dropped(flight: &Flight, dropped_frames: &[u64]) -> u32 {
    let own = |frame: &&u64| (flight.first_frame..=flight.last_frame).contains(frame);
    (dropped_frames.iter().filter(own).count() as u32).min(flight.packets)
}

/// A flight's size and frames, in one short line or two.
pub(crate) fn flight_size(flight: &Flight, noun: &str) -> Vec<String> {
    let bytes = whole(flight.bytes);
    let frames = frames_named(&frame_range(flight.first_frame, flight.last_frame));
    match (flight.bytes, flight.packets) {
        (0, 0 | 1) => vec![frames],
        (_, 0 | 1) => vec![format!("{bytes} B, {frames}")],
        (_, packets) => vec![format!("{bytes} B in {packets} {noun}s"), frames],
    }
}

/// `frame 4` or `frames 4–9`. Offload puts several packets in one frame.
pub(crate) fn frames_named(range: &str) -> String {
    format!("frame{} {range}", when(range.contains('–'), "s"))
}

pub(crate) fn frame_range(first: u64, last: u64) -> String {
    format!("{first}{}", when(first != last, format!("–{last}")))
}
