//! One handshake as arrows between client and server, beside its critical path.

use itertools::{Itertools, chain};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use tlsprof_dissect::{Cause, Flight, Handshake, PerSide, Side, Step};

use super::axis::Axis;
use super::breaks::Breaks;
use super::canvas::{Canvas, Drawn, Frame, MARGIN, Mark, Pixel, Plot, Room, y_axis_width};
use super::font::{ASIDE, LABEL, STRONG, Type};
use super::header::Entry;
use super::labels::{Column, LEADER, Label};
use super::{Figure, number};
use crate::render::palette::{INK, MUTED, PALE, PAPER, Styled, short_name};
use crate::render::text::{printable, time, when};
use crate::render::waterfall::{
    VISIBLE_SHARE, arrow, flight_name, flight_size, hang, merged_steps, packet_noun,
    timer_or_limit, travel_us,
};

/// Under this width, all labels share one column.
const LEAST_WIDTH_FOR_THREE: i32 = 720;
const PATH_WIDTH: i32 = 14;
const HEADS_HEIGHT: i32 = 24;
const SUITABLE_HEIGHT: i32 = 460;
const AXIS_TITLE: &str = "Time since the first packet (ms)";
pub(crate) const MOST_FLIGHTS: usize = 40;
/// A shorter step is drawn, but not labelled.
const LABELLED_SHARE: f64 = 0.02;

pub(crate) struct Ladder {
    flights: Vec<Flight>,
    steps: Vec<Step>,
    /// One for each step.
    step_names: Vec<&'static str>,
    packet_noun: &'static str,
    hang: Option<[f64; 2]>,
    dropped_frames: Vec<u64>,
    travel_us: PerSide<(f64, f64)>,
    /// In milliseconds, from the top down.
    axis: Axis,
}

/// Where the upright parts stand, for one width.
struct Layout {
    lanes: PerSide<i32>,
    path: i32,
    columns: Vec<Column>,
}

impl Ladder {
    pub(crate) fn new(handshake: &Handshake) -> Self {
        let mut ladder = Self {
            flights: Vec::from_iter(handshake.flights.iter().take(MOST_FLIGHTS).cloned()),
            steps: Vec::new(),
            step_names: Vec::new(),
            packet_noun: packet_noun(handshake),
            hang: hang(handshake),
            dropped_frames: handshake.dropped_frames.clone(),
            travel_us: PerSide::from_fn(|side| travel_us(handshake, side)),
            axis: Axis::bare(0.0..1.0),
        };
        let flights = (ladder.flights.iter())
            .map(|f| ladder.journey(f.from, f.start_us)[0]..ladder.journey(f.from, f.end_us)[1]);
        let ends = handshake.critical_path.iter().map(|step| step.end_us);
        let latency_us = ends.clone().next_back().unwrap_or(0.0);
        let moments = chain!(ends, ladder.hang.into_iter().flatten(), [0.0]);
        let busy = flights.chain(moments.map(|at| at..at));
        let busy: Vec<_> = busy.map(|us| us.start / 1e3..us.end / 1e3).collect();
        let low = busy.iter().map(|ms| ms.start).fold(0.0, f64::min);
        let high = busy.iter().map(|ms| ms.end).fold(0.0, f64::max);
        ladder.axis = Axis::broken(low, high, Breaks::between(busy)).reversed();

        ladder.steps = merged_steps(handshake, ladder.drawn_us(latency_us) * VISIBLE_SHARE);
        let name = |step: &Step| timer_or_limit(handshake, step).unwrap_or(short_name(step.cause));
        ladder.step_names = ladder.steps.iter().map(name).collect();
        ladder
    }

    pub(crate) fn is_broken(&self) -> bool {
        !self.axis.breaks.gaps.is_empty()
    }

    /// A time as the axis shows it, with the long waits cut short.
    fn drawn_us(&self, at_us: f64) -> f64 {
        self.axis.breaks.squeezed(at_us / 1e3) * 1e3
    }

    /// When a packet that passed the capture point at `at_us` left, and when it arrived.
    fn journey(&self, from: Side, at_us: f64) -> [f64; 2] {
        let (before, after) = self.travel_us[from];
        [at_us - before, at_us + after]
    }

    /// In a column that both sides share, an arrow says who sent each.
    fn flight_labels(&self, side: Side, room: i32, is_shared: bool) -> Vec<Label> {
        let label = |flight: &Flight| {
            let name = when(is_shared, format!("{} ", arrow(side)))
                + &printable(&flight_name(flight, &self.dropped_frames));
            let name = LABEL.fit(&name, room, 4).into_iter().map(|l| (l, LABEL));
            let size = flight_size(flight, self.packet_noun)
                .into_iter()
                .flat_map(|line| ASIDE.fit(&line, room, 2));
            Label {
                at_us: self.journey(side, flight.start_us)[0],
                lines: name.chain(size.map(|l| (l, ASIDE))).collect(),
            }
        };
        let own = self.flights.iter().filter(|flight| flight.from == side);
        own.map(label).collect()
    }

    fn step_labels(&self, room: i32, is_shared: bool) -> Vec<Label> {
        let whole = self.drawn_us(self.steps.last().map_or(0.0, |step| step.end_us));
        let is_long = |&(s, _): &(&Step, _)| {
            self.drawn_us(s.end_us) - self.drawn_us(s.start_us) >= whole * LABELLED_SHARE
        };
        let label = |name: &str, font: Type, [start_us, end_us]: [f64; 2]| {
            let length = time(end_us - start_us);
            let lines = if is_shared {
                let lines = font.fit(&format!("{name} {length}"), room, 2);
                lines.into_iter().map(|line| (line, font)).collect()
            } else {
                let lines = font.fit(name, room, 3).into_iter().map(|line| (line, font));
                lines.chain([(length, ASIDE)]).collect()
            };
            let at_us = start_us.midpoint(end_us);
            Label { at_us, lines }
        };
        let steps = self
            .steps
            .iter()
            .zip(&self.step_names)
            .filter(is_long)
            .map(|(step, name)| {
                let is_usual = step.cause == Cause::Propagation;
                let font = if is_usual { LABEL } else { STRONG };
                label(name, font, [step.start_us, step.end_us])
            });
        let hang = self.hang.map(|times| label("no progress", STRONG, times));
        steps.chain(hang).collect()
    }

    fn layout(&self, width: i32) -> Layout {
        const CLEARANCE: i32 = LEADER + 12;
        let left = y_axis_width(&self.axis);
        if width >= LEAST_WIDTH_FOR_THREE {
            let path = width - 160;
            let (client, server) = (path * 2 / 5, path * 5 / 8);
            let flights = |side, room| self.flight_labels(side, room - CLEARANCE, false);
            let steps = self.step_labels(width - MARGIN - path - PATH_WIDTH - LEADER, false);
            return Layout {
                lanes: PerSide { client, server },
                path,
                columns: vec![
                    Column::new(client, -LEADER, flights(Side::Client, client - left)),
                    Column::new(server, LEADER, flights(Side::Server, path - server)),
                    Column::new(path + PATH_WIDTH, LEADER, steps),
                ],
            };
        }
        let client = left + 8;
        let server = client + (width / 4 - 36).max(48);
        let path = server + 6;
        let room = width - MARGIN - path - PATH_WIDTH - LEADER;
        let [sent, received] = Side::BOTH.map(|side| self.flight_labels(side, room, true));
        let mut labels = chain!(sent, received, self.step_labels(room, true)).collect_vec();
        labels.sort_by(|a, b| a.at_us.total_cmp(&b.at_us));
        Layout {
            lanes: PerSide { client, server },
            path,
            columns: vec![Column::new(path + PATH_WIDTH, LEADER, labels)],
        }
    }

    fn draw_path<B: DrawingBackend>(&self, canvas: &Canvas<B>, plot: &Plot<B>, x: i32) -> Drawn<B> {
        if let Some([start, end]) = self.hang.map(|times| times.map(|us| y_of(plot, us))) {
            canvas.block([(x, start), (x + PATH_WIDTH, end)], PALE)?;
        }
        for step in &self.steps {
            let [start, end] = [step.start_us, step.end_us].map(|us| y_of(plot, us));
            canvas.block([(x, start), (x + PATH_WIDTH, end)], step.cause.colour())?;
            if end - start > 6 {
                canvas.line(&[(x, start), (x + PATH_WIDTH, start)], PAPER, 1)?;
            }
        }
        Ok(())
    }

    fn draw_flight<B: DrawingBackend>(
        &self,
        canvas: &Canvas<B>,
        plot: &Plot<B>,
        lanes: PerSide<i32>,
        flight: &Flight,
    ) -> Drawn<B> {
        let lanes = [lanes[flight.from], lanes[flight.from.other()]];
        let [first, last] = [flight.start_us, flight.end_us].map(|at_us| {
            let times = self.journey(flight.from, at_us);
            [0, 1].map(|end| (lanes[end], y_of(plot, times[end])))
        });
        if last[0].1 > first[0].1 + 1 {
            canvas.polygon(&[first[0], first[1], last[1], last[0]], PALE)?;
        }
        let colour = if flight.retransmitted {
            Cause::Loss.colour()
        } else {
            INK
        };
        let is_dropped = |frame| self.dropped_frames.binary_search(&frame).is_ok();
        if flight.packets > 1 && is_dropped(flight.first_frame) {
            draw_drop(canvas, first)?;
        }
        let inner = flight.first_frame.saturating_add(1)..flight.last_frame;
        if flight.packets > 2 && self.dropped_frames.iter().any(|f| inner.contains(f)) {
            let middle = [0, 1].map(|end| (first[end].0, first[end].1.midpoint(last[end].1)));
            draw_drop(canvas, middle)?;
        }
        if is_dropped(flight.last_frame) {
            return draw_drop(canvas, last);
        }
        canvas.line(&last, colour, if flight.packets > 1 { 2 } else { 1 })?;
        canvas.polygon(&arrowhead(last), colour)
    }
}

/// An arrow that ends half way, in a cross.
fn draw_drop<B: DrawingBackend>(canvas: &Canvas<B>, [from, to]: [Pixel; 2]) -> Drawn<B> {
    const ARM: i32 = 4;
    let (x, y) = (from.0.midpoint(to.0), from.1.midpoint(to.1));
    let colour = Cause::Loss.colour();
    canvas.line(&[from, (x, y)], colour, 1)?;
    canvas.line(&[(x - ARM, y - ARM), (x + ARM, y + ARM)], colour, 2)?;
    canvas.line(&[(x - ARM, y + ARM), (x + ARM, y - ARM)], colour, 2)
}

fn y_of<B: DrawingBackend>(plot: &Plot<B>, at_us: f64) -> i32 {
    plot.backend_coord(&(0.0, at_us / 1e3)).1
}

fn arrowhead([from, tip]: [Pixel; 2]) -> [Pixel; 3] {
    let angle = f64::from(from.1 - tip.1).atan2(f64::from(from.0 - tip.0));
    let barb = |turn: f64| {
        let (sin, cos) = (angle + turn).sin_cos();
        let [right, down] = [cos, sin].map(|part| (10.0 * part).round() as i32);
        (tip.0 + right, tip.1 + down)
    };
    [tip, barb(0.38), barb(-0.38)]
}

/// Two slanted strokes across an upright, with nothing between them.
fn draw_break<B: DrawingBackend>(canvas: &Canvas<B>, (x, y): Pixel, half: i32) -> Drawn<B> {
    let stroke = |y| [(x - half, y + 3), (x + half, y - 3)];
    let (upper, lower) = (stroke(y - 3), stroke(y + 3));
    canvas.polygon(&[upper[0], upper[1], lower[1], lower[0]], PAPER)?;
    canvas.line(&upper, INK, 1)?;
    canvas.line(&lower, INK, 1)
}

impl Figure for Ladder {
    fn legend(&self) -> Vec<Entry> {
        let causes = self.steps.iter().map(|step| step.cause).sorted().dedup();
        let entry = |cause: Cause| (cause.label().into(), cause.colour(), Mark::Block);
        causes.map(entry).collect()
    }

    fn heights(&self, width: i32) -> [i32; 2] {
        let columns = self.layout(width).columns;
        let heights = columns.iter().map(Column::height);
        let needed = heights.fold(LABEL.width(AXIS_TITLE), i32::max);
        [needed, SUITABLE_HEIGHT.max(needed * 5 / 4)].map(|height| HEADS_HEIGHT + height)
    }

    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, room: Room) -> Drawn<B> {
        let (heads, top, bottom) = (room.top + 6, room.top + HEADS_HEIGHT, room.bottom());
        let layout = self.layout(room.width);
        let Layout { lanes, path, .. } = layout;
        // The plot is only the axis: a grid would run through the labels.
        let left = y_axis_width(&self.axis);
        let plot = canvas.plot(Frame {
            top_left: (left, top),
            bottom_right: (left + 2, bottom),
            x: Axis::bare(0.0..1.0),
            y: self.axis.clone(),
            x_title: None,
            y_title: Some(AXIS_TITLE.into()),
        })?;
        for (name, x) in [("Client", lanes.client), ("Server", lanes.server)] {
            canvas.text(name, STRONG, (x, heads), HPos::Center)?;
            canvas.line(&[(x, top), (x, bottom)], MUTED, 2)?;
        }
        if !self.steps.is_empty() && layout.columns.len() > 1 {
            canvas.text("Critical path", STRONG, (path, heads), HPos::Left)?;
        }
        self.draw_path(canvas, &plot, path)?;
        for flight in &self.flights {
            self.draw_flight(canvas, &plot, lanes, flight)?;
        }
        for gap in &self.axis.breaks.gaps {
            let y = y_of(&plot, gap.start.midpoint(gap.end) * 1e3);
            for x in [left - 1, lanes.client, lanes.server] {
                draw_break(canvas, (x, y), 4)?;
            }
            draw_break(canvas, (path + PATH_WIDTH / 2, y), 9)?;
        }
        (layout.columns.iter())
            .try_for_each(|column| column.draw(canvas, top..bottom, |at_us| y_of(&plot, at_us)))
    }

    fn data(&self) -> Vec<Vec<String>> {
        let header = "kind,label,start (ms),end (ms),frame,packets,bytes".split(',');
        let row = |kind: String, label: String, times: [f64; 2], counts: &[u64]| {
            let times = times.map(|us| number(us / 1e3));
            let cells = chain!([kind, label], times, counts.iter().map(u64::to_string));
            cells.pad_using(7, |_| String::new()).collect()
        };
        let flights = self.flights.iter().map(|f| {
            let kind = format!("{} flight", f.from);
            let name = flight_name(f, &self.dropped_frames);
            let counts = [f.first_frame, f.packets.into(), f.bytes.into()];
            row(kind, name, [f.start_us, f.end_us], &counts)
        });
        let steps = self.steps.iter().map(|s| {
            let name = s.cause.to_string();
            row(
                "critical path".into(),
                name,
                [s.start_us, s.end_us],
                &[s.frame],
            )
        });
        chain!([header.map(String::from).collect()], flights, steps).collect()
    }
}
