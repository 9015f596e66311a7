//! Charts, drawn by plotters as SVG and PNG, each with its data as CSV.
//!
//! There are three kinds of figure: [`Bars`], [`Curves`] and the [`Ladder`]. Each measures its text
//! before it draws, and grows to fit, so that nothing is clipped or overlaps.

mod axis;
mod bars;
mod canvas;
mod curves;
mod flights;
mod font;
mod header;
mod ladder;
pub(crate) mod palette;
mod raster;
mod stacks;

pub use flights::FlightBar;

pub(crate) use axis::Quantity;
pub(crate) use bars::Bars;
pub(crate) use curves::{Curves, MOST_CURVES, Reading, Stroke};
pub(crate) use ladder::{Ladder, MOST_FLIGHTS};
pub(crate) use stacks::{MOST_BARS, Stacks};

use std::io;

use plotters::prelude::*;

use crate::export;
use crate::text::printable;
use canvas::{Canvas, Drawn, MARGIN, WIDTH, rgb};
use header::{Entry, Header};
use raster::{Raster, ZOOM};

/// A titled figure, for a [`Document`](crate::Document)'s page and its `charts/` folder.
#[derive(Debug)]
pub struct Chart {
    /// The stem of its files' names.
    pub(crate) name: String,
    pub(crate) title: String,
    subtitle: String,
    /// Another view of the chart before it, which the page shows only on request.
    pub(crate) is_folded: bool,
    body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Bars(Bars),
    Curves(Curves),
    Ladder(Ladder),
}

/// What a chart shows below its header.
trait Figure {
    fn legend(&self) -> Vec<Entry>;
    fn height(&self) -> i32;
    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, top: i32) -> Drawn<B>;
    /// What is drawn, as a header and rows.
    fn data(&self) -> Vec<Vec<String>>;
}

/// A chart in its three forms.
pub(crate) struct Rendered {
    pub(crate) svg: String,
    pub(crate) png: Vec<u8>,
    pub(crate) csv: Vec<u8>,
}

impl Chart {
    pub(crate) fn new(name: &str, title: &str, subtitle: &str, body: impl Into<Body>) -> Self {
        Self {
            name: name.to_owned(),
            title: printable(title).into_owned(),
            subtitle: printable(subtitle).into_owned(),
            is_folded: false,
            body: body.into(),
        }
    }

    pub(crate) fn folded(self) -> Self {
        Self {
            is_folded: true,
            ..self
        }
    }

    pub(crate) fn render(&self) -> io::Result<Rendered> {
        match &self.body {
            Body::Bars(bars) => self.render_figure(bars),
            Body::Curves(curves) => self.render_figure(curves),
            Body::Ladder(ladder) => self.render_figure(ladder),
        }
    }

    fn render_figure(&self, figure: &impl Figure) -> io::Result<Rendered> {
        let header = Header::new(&self.title, &self.subtitle, figure.legend());
        let size = (
            WIDTH as u32,
            (header.height + figure.height() + MARGIN) as u32,
        );
        let mut svg = String::new();
        paint(SVGBackend::with_string(&mut svg, size), &header, figure)?;
        let size = (size.0 * ZOOM as u32, size.1 * ZOOM as u32);
        let mut pixels = vec![0; size.0 as usize * size.1 as usize * 3];
        paint(
            Raster(BitMapBackend::with_buffer(&mut pixels, size)),
            &header,
            figure,
        )?;
        Ok(Rendered {
            svg,
            png: encode_png(&pixels, size)?,
            csv: export::csv(figure.data())?,
        })
    }
}

fn paint<B: DrawingBackend>(backend: B, header: &Header, figure: &impl Figure) -> io::Result<()> {
    let canvas = Canvas(backend.into_drawing_area());
    let draw = || {
        canvas.0.fill(&rgb(palette::PAPER))?;
        header.draw(&canvas)?;
        figure.draw(&canvas, header.height)?;
        canvas.0.present()
    };
    draw().map_err(|error| io::Error::other(format!("cannot draw a chart: {error}")))
}

fn encode_png(pixels: &[u8], (width, height): (u32, u32)) -> io::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Balanced);
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

/// A value for a chart's CSV, without the noise of floating-point sums.
fn number(value: f64) -> String {
    ((value * 1e6).round() / 1e6 + 0.0).to_string()
}

impl From<Bars> for Body {
    fn from(bars: Bars) -> Self {
        Self::Bars(bars)
    }
}

impl From<Curves> for Body {
    fn from(curves: Curves) -> Self {
        Self::Curves(curves)
    }
}

impl From<Ladder> for Body {
    fn from(ladder: Ladder) -> Self {
        Self::Ladder(ladder)
    }
}
