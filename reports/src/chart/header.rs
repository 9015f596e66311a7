//! A chart's title, subtitle and legend.

use plotters::prelude::DrawingBackend;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, Drawn, MARGIN, Mark, Pixel};
use super::font::{ASIDE, LABEL, TITLE, Type};
use super::palette::Colour;

/// A title or subtitle may fill as many lines as make up this length.
const MOST_TEXT_PIXELS: i32 = 3_000;
const KEY_WIDTH: i32 = 18;
const KEY_GAP: i32 = 16;
const LEGEND_LINE: i32 = 20;

/// One entry of a legend.
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) colour: Colour,
    pub(super) mark: Mark,
}

/// Laid out before the picture exists, because its height decides the picture's.
pub(super) struct Header {
    lines: Vec<(String, Type, i32)>,
    legend: Vec<(Entry, Pixel)>,
    pub(super) height: i32,
}

impl Header {
    pub(super) fn new(title: &str, subtitle: &str, legend: Vec<Entry>, width: i32) -> Self {
        let room = width - 2 * MARGIN;
        let mut header = Self {
            lines: Vec::new(),
            legend: Vec::new(),
            height: MARGIN,
        };
        for (text, font) in [(title, TITLE), (subtitle, ASIDE)]
            .into_iter()
            .filter(|(t, _)| !t.is_empty())
        {
            for line in font.fit(text, room, (MOST_TEXT_PIXELS / room + 1) as usize) {
                header
                    .lines
                    .push((line, font, header.height + font.line_height() / 2));
                header.height += font.line_height();
            }
            header.height += 4;
        }
        let mut x = room;
        for mut entry in legend {
            entry.name = LABEL.fit(&entry.name, room - KEY_WIDTH, 1).concat();
            let width = KEY_WIDTH + LABEL.width(&entry.name);
            if x + width > room {
                (x, header.height) = (0, header.height + LEGEND_LINE);
            }
            header
                .legend
                .push((entry, (MARGIN + x, header.height - LEGEND_LINE / 2 + 4)));
            x += width + KEY_GAP;
        }
        header.height += if header.height == MARGIN { 4 } else { 16 };
        header
    }

    pub(super) fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>) -> Drawn<B> {
        for (line, font, y) in &self.lines {
            canvas.text(line, *font, (MARGIN, *y), HPos::Left)?;
        }
        for &(ref entry, (x, y)) in &self.legend {
            canvas.mark(entry.mark, (x + 6, y), entry.colour)?;
            canvas.text(&entry.name, LABEL, (x + KEY_WIDTH, y + 1), HPos::Left)?;
        }
        Ok(())
    }
}
