//! One handshake's waterfall and ladder.

use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, Handshake, Key};

use super::describe::why_not;
use crate::render::chart::{Bars, Chart, Ladder, MOST_FLIGHTS, Quantity};
use crate::render::text::{elide, time, when};
use crate::render::waterfall::{KEY, Kind, Line, frames_named, lines};
use crate::stats::server_name;

const MOST_LINES: usize = 50;

/// `name` starts the charts' file names, and `which` their titles.
pub(crate) fn charts(name: &str, which: &str, handshake: &Handshake) -> Vec<Chart> {
    if handshake.flights.is_empty() {
        return Vec::new();
    }
    let server = elide(&server_name(handshake), 80);
    let about = match handshake.latency_us {
        Some(us) => format!("{} with {server}.", time(us)),
        None => format!("Not completed, with {server}{}.", why_not(handshake)),
    };

    let lines = lines(handshake, MOST_LINES);
    let path = " The coloured bars are the critical path.";
    let path = when(handshake.latency_us.is_some(), path);
    let cut = " The shortest waits, and flights in the middle, may be left out.";
    let subtitle = format!("{about}{path} {KEY}") + when(lines.len() == MOST_LINES, cut);
    let title = format!("{which}: what each wait was for");
    let first = Chart::new(
        &format!("{name}-waterfall"),
        &title,
        &subtitle,
        bars(&lines),
    );

    let ladder = Ladder::new(handshake);
    let has_drops = !handshake.dropped_frames.is_empty();
    let has_retransmissions = handshake.flights.iter().any(|flight| flight.retransmitted);
    let is_cut = handshake.flights.len() > MOST_FLIGHTS;
    let subtitle = about
        + " Times at the far end are inferred."
        + when(ladder.is_broken(), " The axis is broken at long pauses.")
        + when(has_drops, " A cross is a packet that was dropped.")
        + when(has_retransmissions, " Coloured arrows are retransmissions.")
        + when(is_cut, " Only the first flights are drawn.");
    let title = format!("{which}: flights between client and server");
    let second = Chart::new(&format!("{name}-ladder"), &title, &subtitle, ladder);
    vec![first, second]
}

fn bars(lines: &[Line]) -> Bars {
    let waits = Cause::ALL.iter().copied().map(Kind::Wait);
    let kinds = chain([Kind::Flight, Kind::Dropped, Kind::Hang], waits).collect_vec();
    let mut bars = Bars::of(Quantity::new("Time since the first packet", "ms"), &kinds);
    for line in lines {
        let note = match (line.amount.as_str(), line.frames.as_str()) {
            (amount, "") => amount.to_owned(),
            ("", frames) => frames_named(frames),
            (amount, frames) => format!("{amount}, {}", frames_named(frames)),
        };
        // A single packet takes no time, and still needs its mark.
        let length_ms = ((line.end_us - line.start_us) / 1e3).max(1e-9);
        let values = kinds.iter().map(|&kind| when(kind == line.kind, length_ms));
        bars.row(&line.what, values, &note).start = line.start_us / 1e3;
    }
    bars
}
