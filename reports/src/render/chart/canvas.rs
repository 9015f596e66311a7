//! The drawing steps that all kinds of chart share.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::font::{ASIDE, LABEL, Type};
use crate::render::palette::{Colour, GRID, MUTED};
use crate::render::text::when;

pub(super) const MARGIN: i32 = 8;
/// The room under a plot for its ticks and title.
pub(super) const X_AXIS_HEIGHT: i32 = 44;

pub(super) type Pixel = (i32, i32);
pub(super) type Drawn<B> = DrawResult<(), B>;
pub(super) type Plot<'a, B> = ChartContext<'a, B, Cartesian2d<Axis, Axis>>;

/// A whole picture, addressed in pixels.
pub(crate) struct Canvas<B: DrawingBackend>(pub(super) DrawingArea<B, Shift>);

/// The band of a picture that a figure fills.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub(super) top: i32,
    pub(super) width: i32,
    pub(super) height: i32,
}

impl Room {
    pub(super) fn bottom(self) -> i32 {
        self.top + self.height
    }
}

/// A shape that marks a series, so that colour is not all that tells them apart.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    Block,
    Rule,
    Point(usize),
    /// Around a point that is in doubt.
    Ring,
}

/// Where a plot's data area lies, and its two axes with their titles.
pub(super) struct Frame {
    pub(super) top_left: Pixel,
    pub(super) bottom_right: Pixel,
    pub(super) x: Axis,
    pub(super) y: Axis,
    pub(super) x_title: Option<String>,
    pub(super) y_title: Option<String>,
}

pub(super) fn rgb((red, green, blue): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

impl<B: DrawingBackend> Canvas<B> {
    /// Writes one line, centred on the height of `at`.
    pub(super) fn text(&self, text: &str, font: Type, at: Pixel, anchor: HPos) -> Drawn<B> {
        if text.is_empty() {
            return Ok(());
        }
        self.0
            .draw_text(text, &font.style().pos(Pos::new(anchor, VPos::Center)), at)
    }

    /// Writes several lines, centred together on the height of `at`.
    pub(super) fn lines(
        &self,
        lines: &[String],
        font: Type,
        (x, y): Pixel,
        anchor: HPos,
    ) -> Drawn<B> {
        let first = y - (lines.len() as i32 - 1) * font.line_height() / 2;
        let mut placed = lines
            .iter()
            .zip((first..).step_by(font.line_height() as usize));
        placed.try_for_each(|(line, y)| self.text(line, font, (x, y + 1), anchor))
    }

    pub(super) fn line(&self, path: &[Pixel], colour: Colour, width: u32) -> Drawn<B> {
        self.0
            .draw(&PathElement::new(path, rgb(colour).stroke_width(width)))
    }

    pub(super) fn block(&self, corners: [Pixel; 2], colour: Colour) -> Drawn<B> {
        self.0.draw(&Rectangle::new(corners, rgb(colour).filled()))
    }

    pub(super) fn polygon(&self, corners: &[Pixel], colour: Colour) -> Drawn<B> {
        self.0.draw(&Polygon::new(corners, rgb(colour).filled()))
    }

    pub(super) fn mark(&self, mark: Mark, (x, y): Pixel, colour: Colour) -> Drawn<B> {
        match mark {
            Mark::Block => self.block([(x - 6, y - 6), (x + 6, y + 6)], colour),
            Mark::Rule => self.line(&[(x, y - 7), (x, y + 7)], colour, 2),
            Mark::Ring => self
                .0
                .draw(&Circle::new((x, y), 7, rgb(colour).stroke_width(1))),
            Mark::Point(shape) => match shape % 4 {
                0 => self.0.draw(&Circle::new((x, y), 4, rgb(colour).filled())),
                1 => self.block([(x - 4, y - 4), (x + 4, y + 4)], colour),
                2 => self.polygon(&[(x, y - 5), (x + 5, y + 4), (x - 5, y + 4)], colour),
                _ => self.polygon(&[(x, y - 5), (x + 5, y), (x, y + 5), (x - 5, y)], colour),
            },
        }
    }

    /// Draws the grid, and each axis that has a title.
    pub(super) fn plot<'a>(&self, frame: Frame) -> DrawResult<Plot<'a, B>, B> {
        let ((left, top), (right, bottom)) = (frame.top_left, frame.bottom_right);
        let x_room = when(frame.x_title.is_some(), X_AXIS_HEIGHT);
        let y_room = when(frame.y_title.is_some(), left - MARGIN);
        let x = frame.x.thinned(right - left, |text| ASIDE.width(text) + 10);
        let y = frame.y.thinned(bottom - top, |_| ASIDE.line_height());
        let size = (right - left + y_room, bottom - top + x_room);
        let area = self.0.clone().shrink((left - y_room, top), size);
        let mut plot = ChartBuilder::on(&area)
            .x_label_area_size(x_room)
            .y_label_area_size(y_room)
            .build_cartesian_2d(x, y)?;
        let mut mesh = plot.configure_mesh();
        mesh.set_all_tick_mark_size(5);
        mesh.bold_line_style(rgb(GRID)).axis_style(rgb(MUTED));
        mesh.label_style(ASIDE.style())
            .axis_desc_style(LABEL.style());
        if let Some(title) = frame.x_title {
            mesh.x_desc(LABEL.fit(&title, right - left, 1).concat());
        }
        if let Some(title) = frame.y_title {
            mesh.y_desc(title);
        }
        mesh.draw()?;
        Ok(plot)
    }
}

/// The room left of a plot for a vertical axis with its title.
pub(super) fn y_axis_width(axis: &Axis) -> i32 {
    MARGIN + LABEL.line_height() + axis.widest_label() + 18
}
