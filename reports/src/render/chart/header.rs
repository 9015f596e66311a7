//! A chart's title, subtitle and legend.

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Drawn, MARGIN, Mark, Pixel};
use super::font::{ASIDE, LABEL, TITLE, Type};
use crate::render::palette::Colour;

/// A title or subtitle may fill as many lines as make up this length.
const MOST_TEXT_PIXELS: i32 = 3_000;
const KEY_WIDTH: i32 = 18;
const KEY_GAP: i32 = 16;
const LEGEND_LINE: i32 = 20;

/// One entry of a legend.
pub(crate) type Entry = (String, Colour, Mark);

/// Laid out before the picture exists, because its height decides the picture's.
pub(super) struct Header {
    lines: Vec<(String, Type, i32)>,
    legend: Vec<(Entry, Pixel)>,
    pub(super) height: i32,
}

impl Header {
    pub(super) fn new(title: &str, subtitle: &str, legend: Vec<Entry>, width: i32) -> Self {
        let room = width - 2 * MARGIN;
        let (mut lines, mut placed, mut height) = (Vec::new(), Vec::new(), MARGIN);
        for (text, font) in [(title, TITLE), (subtitle, ASIDE)] {
            if text.is_empty() {
                continue;
            }
            for line in font.fit(text, room, (MOST_TEXT_PIXELS / room + 1) as usize) {
                lines.push((line, font, height + font.line_height() / 2));
                height += font.line_height();
            }
            height += 4;
        }
        let mut x = room;
        for (name, colour, mark) in legend {
            let name = LABEL.fit(&name, room - KEY_WIDTH, 1).concat();
            let width = KEY_WIDTH + LABEL.width(&name);
            if x + width > room {
                x = 0;
                height += LEGEND_LINE;
            }
            let at = (MARGIN + x, height - LEGEND_LINE / 2 + 4);
            placed.push(((name, colour, mark), at));
            x += width + KEY_GAP;
        }
        height += if height == MARGIN { 4 } else { 16 };
        Self {
            lines,
            legend: placed,
            height,
        }
    }

    pub(super) fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        for (line, font, y) in &self.lines {
            canvas.text(line, *font, (MARGIN, *y), HPos::Left)?;
        }
        for &((ref name, colour, mark), (x, y)) in &self.legend {
            canvas.mark(mark, (x + 6, y), colour)?;
            canvas.text(name, LABEL, (x + KEY_WIDTH, y + 1), HPos::Left)?;
        }
        Ok(())
    }
}
