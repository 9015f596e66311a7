//! The built-in font, so that a chart is laid out alike on every machine.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, GlyphId, PxScale};
use plotters::style::{FontDesc, FontFamily, FontStyle, RGBColor, TextStyle, register_font};

use crate::render::palette::{Colour, INK, MUTED};
use crate::render::text::wrap_by;

/// Written into SVG as it stands. The fallbacks are no wider, so text that fits here fits there.
const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";
/// plotters divides every font size by this.
pub(super) const PLOTTERS_SCALE: f64 = 1.24;

static FACES: LazyLock<[FontRef<'static>; 2]> = LazyLock::new(|| {
    let files = [
        (FontStyle::Normal, dejavu::sans::regular()),
        (FontStyle::Bold, dejavu::sans::bold()),
    ];
    files.map(|(style, file)| {
        let registered = register_font(FAMILY, style, file).ok();
        registered
            .and(FontRef::try_from_slice(file).ok())
            .expect("the built-in font is valid")
    })
});

/// A size in pixels, a weight and a colour.
#[derive(Clone, Copy)]
pub(super) struct Type {
    pub(super) size: f64,
    pub(super) bold: bool,
    pub(super) colour: Colour,
}

pub(super) const TITLE: Type = Type {
    size: 16.0,
    bold: true,
    colour: INK,
};
pub(super) const LABEL: Type = Type {
    size: 12.0,
    bold: false,
    colour: INK,
};
pub(super) const STRONG: Type = Type {
    bold: true,
    ..LABEL
};
pub(super) const ASIDE: Type = Type {
    colour: MUTED,
    ..LABEL
};

impl Type {
    pub(super) fn face(self) -> &'static FontRef<'static> {
        &FACES[usize::from(self.bold)]
    }

    pub(super) fn style(self) -> TextStyle<'static> {
        LazyLock::force(&FACES);
        let weight = if self.bold {
            FontStyle::Bold
        } else {
            FontStyle::Normal
        };
        let font = FontDesc::new(FontFamily::Name(FAMILY), self.size * PLOTTERS_SCALE, weight);
        font.color(&RGBColor(self.colour.0, self.colour.1, self.colour.2))
    }

    pub(super) fn line_height(self) -> i32 {
        (self.size * 1.3).ceil() as i32
    }

    pub(super) fn width(self, text: &str) -> i32 {
        text.chars().map(|c| self.advance(c)).sum::<f32>().ceil() as i32
    }

    pub(super) fn advance(self, c: char) -> f32 {
        match self.face().glyph_id(c) {
            // A viewer takes the glyph from another font, where it is mostly a full em wide.
            GlyphId(0) => self.size as f32 * 1.25,
            glyph => self.face().h_advance_unscaled(glyph) * self.pixels_per_unit(),
        }
    }

    pub(super) fn scale(self) -> PxScale {
        PxScale::from(self.face().height_unscaled() * self.pixels_per_unit())
    }

    fn pixels_per_unit(self) -> f32 {
        self.size as f32 / self.face().units_per_em().unwrap_or(2048.0)
    }

    /// Wraps text to `width`. What does not fit in `most_lines` loses its middle, because names
    /// mostly differ at one end or the other.
    pub(super) fn fit(self, text: &str, width: i32, most_lines: usize) -> Vec<String> {
        let wrap = |text: &str| wrap_by(text, |line| self.width(line) <= width);
        let chars: Vec<_> = text.chars().collect();
        let mut kept = chars.len().min(most_lines * width.max(0) as usize / 3);
        loop {
            let (head, tail) = (&chars[..kept / 2], &chars[chars.len() - kept.div_ceil(2)..]);
            let cut = (kept < chars.len()).then_some(&'…');
            let lines = wrap(&head.iter().chain(cut).chain(tail).collect::<String>());
            if lines.len() <= most_lines || kept == 0 {
                return lines;
            }
            kept -= 1 + kept / 16;
        }
    }
}
