//! The plotters backend for PNG.
//!
//! It draws on plotters' bitmap at twice the size, for print. It sets text and lines itself:
//! plotters' bitmap ignores the glyphs' bearings, and does not smooth wide lines.

use ab_glyph::Font;
use itertools::Itertools;
use plotters::backend::BitMapBackend;
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind, FontStyle,
};

use super::canvas::Pixel;
use super::font::{PLOTTERS_SCALE, Type};

pub(super) const ZOOM: i32 = 2;

pub(super) struct Raster<'a>(pub(super) BitMapBackend<'a>);

type Error = <BitMapBackend<'static> as DrawingBackend>::ErrorType;
type Drawn = Result<(), DrawingErrorKind<Error>>;

fn zoomed((x, y): Pixel) -> Pixel {
    (x * ZOOM, y * ZOOM)
}

impl DrawingBackend for Raster<'_> {
    type ErrorType = Error;

    fn get_size(&self) -> (u32, u32) {
        let (width, height) = self.0.get_size();
        (width / ZOOM as u32, height / ZOOM as u32)
    }

    fn ensure_prepared(&mut self) -> Drawn {
        self.0.ensure_prepared()
    }

    fn present(&mut self) -> Drawn {
        self.0.present()
    }

    fn draw_pixel(&mut self, (x, y): Pixel, colour: BackendColor) -> Drawn {
        self.draw_rect((x, y), (x + 1, y + 1), &colour, true)
    }

    fn draw_line<S: BackendStyle>(&mut self, from: Pixel, to: Pixel, style: &S) -> Drawn {
        let radius = f64::from(style.stroke_width() * ZOOM as u32) / 2.0;
        self.stroke(zoomed(from), zoomed(to), radius, style.color())
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = Pixel>>(
        &mut self,
        path: I,
        style: &S,
    ) -> Drawn {
        let mut segments = path.into_iter().tuple_windows();
        segments.try_for_each(|(from, to)| self.draw_line(from, to, style))
    }

    fn draw_rect<S: BackendStyle>(&mut self, a: Pixel, b: Pixel, style: &S, fill: bool) -> Drawn {
        match fill {
            true => self.0.draw_rect(zoomed(a), zoomed(b), style, true),
            false => self.draw_path([a, (b.0, a.1), b, (a.0, b.1), a], style),
        }
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        at: Pixel,
        radius: u32,
        style: &S,
        _: bool,
    ) -> Drawn {
        let radius = f64::from(radius * ZOOM as u32);
        self.stroke(zoomed(at), zoomed(at), radius, style.color())
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = Pixel>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> Drawn {
        self.0.fill_polygon(corners.into_iter().map(zoomed), style)
    }

    fn draw_text<S: BackendTextStyle>(&mut self, text: &str, style: &S, at: Pixel) -> Drawn {
        let font = Type {
            size: style.size() / PLOTTERS_SCALE * f64::from(ZOOM),
            bold: matches!(style.style(), FontStyle::Bold),
            colour: style.color().rgb,
        };
        let mut pen = match style.anchor().h_pos {
            HPos::Left => 0.0,
            HPos::Center => font.width(text) as f32 / -2.0,
            HPos::Right => -font.width(text) as f32,
        };
        // The offsets that the SVG backend uses, in ems.
        let drop = match style.anchor().v_pos {
            VPos::Top => 0.76,
            VPos::Center => 0.27,
            VPos::Bottom => -0.27,
        };
        let baseline = (drop * font.size).round() as f32;
        let (origin, mut pixels) = (zoomed(at), Vec::new());
        for c in text.chars() {
            let glyph = font.face().glyph_id(c);
            let glyph = glyph.with_scale_and_position(font.scale(), (pen, baseline));
            if let Some(outline) = font.face().outline_glyph(glyph) {
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, ink| {
                    pixels.push((corner.x as i32 + x as i32, corner.y as i32 + y as i32, ink))
                });
            }
            pen += font.advance(c);
        }
        for (x, y, ink) in pixels.into_iter().filter(|&(.., ink)| ink > 0.0) {
            let (x, y) = style.transform().transform(x, y);
            let colour = style.color().mix(ink.min(1.0).into());
            self.0.draw_pixel((origin.0 + x, origin.1 + y), colour)?;
        }
        Ok(())
    }
}

impl Raster<'_> {
    /// Inks every pixel within `radius` of a segment, with soft edges.
    fn stroke(&mut self, from: Pixel, to: Pixel, radius: f64, colour: BackendColor) -> Drawn {
        let reach = radius.ceil() as i32 + 1;
        let (dx, dy) = (f64::from(to.0 - from.0), f64::from(to.1 - from.1));
        for y in from.1.min(to.1) - reach..=from.1.max(to.1) + reach {
            let x_at = |y: i32, flat: f64| {
                let along = if dy == 0.0 {
                    flat
                } else {
                    f64::from(y - from.1) / dy
                };
                from.0 + (along.clamp(0.0, 1.0) * dx) as i32
            };
            let (a, b) = (x_at(y - reach, 0.0), x_at(y + reach, 1.0));
            for x in a.min(b) - reach..=a.max(b) + reach {
                let (px, py) = (f64::from(x - from.0) + 0.5, f64::from(y - from.1) + 0.5);
                let along = ((px * dx + py * dy) / (dx * dx + dy * dy).max(1.0)).clamp(0.0, 1.0);
                let ink = radius + 0.5 - (px - along * dx).hypot(py - along * dy);
                if ink > 0.0 {
                    self.0.draw_pixel((x, y), colour.mix(ink.min(1.0)))?;
                }
            }
        }
        Ok(())
    }
}
