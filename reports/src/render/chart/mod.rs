//! Charts, drawn by plotters as SVG and PNG, each with its data as CSV.
//!
//! There are three kinds of figure: [`Bars`], [`Curves`] and the [`Ladder`]. Each measures its text
//! before it draws, and is laid out for the width that it has, so that nothing is clipped or overlaps.

mod axis;
mod bars;
mod breaks;
mod canvas;
mod curves;
mod flights;
mod font;
mod header;
mod labels;
mod ladder;

mod raster;
mod stacks;
mod style;

use std::io;

pub(crate) use axis::Quantity;
pub(crate) use bars::Bars;
use canvas::{Canvas, Drawn, MARGIN, Room, rgb};
pub(crate) use curves::{Curves, MOST_CURVES, Reading, Stroke};
pub(crate) use flights::FlightBar;
use header::{Entry, Header};
pub(crate) use ladder::{Ladder, MOST_FLIGHTS};
use plotters::prelude::*;
use raster::{Raster, ZOOM};
pub(crate) use stacks::{MOST_BARS, Stacks};
pub use style::{ChartSize, ChartStyle};

use super::palette::PAPER;
use super::text::{printable, when};

/// A titled figure, for a document's page and its `charts/` folder.
pub(crate) struct Chart {
    /// The stem of its files' names.
    pub(crate) name: String,
    pub(crate) title: String,
    subtitle: String,
    /// Another view of the chart before it, which the page shows only on request.
    pub(crate) is_folded: bool,
    /// The data without its header, by which a repeated chart is recognised.
    values: Vec<Vec<String>>,
    /// Draws the figure under a title and a subtitle.
    draw: Box<Draw>,
}

type Draw = dyn Fn(&str, &str, ChartSize) -> io::Result<Rendered>;

/// What a chart shows below its header.
pub(crate) trait Figure {
    fn legend(&self) -> Vec<Entry>;
    /// The least readable height, and the preferred height.
    fn heights(&self, width: i32) -> [i32; 2];
    fn draw<B: DrawingBackend>(&self, canvas: &Canvas<B>, room: Room) -> Drawn<B>;
    /// What is drawn, as a header and rows.
    fn data(&self) -> Vec<Vec<String>>;
}

/// A chart's pictures and data.
pub(crate) struct Rendered {
    pub(crate) svg: String,
    pub(crate) png: Vec<u8>,
    pub(crate) data: Vec<Vec<String>>,
    /// For a phone.
    pub(crate) narrow_svg: String,
    /// The chart would not be readable in the height that was asked for.
    pub(crate) is_taller: bool,
}

impl Chart {
    pub(crate) fn new(
        name: &str,
        title: &str,
        subtitle: &str,
        figure: impl Figure + 'static,
    ) -> Self {
        let values = figure.data().into_iter().skip(1).collect();
        let draw = move |title: &str, subtitle: &str, size: ChartSize| {
            let picture = Picture::new(&figure, title, subtitle, size);
            let height = picture.size().1 as i32;
            Ok(Rendered {
                svg: picture.svg()?,
                png: picture.png()?,
                data: figure.data(),
                narrow_svg: Picture::new(&figure, title, subtitle, ChartSize::PHONE).svg()?,
                is_taller: size.height.is_some_and(|asked| height > asked),
            })
        };
        Self {
            name: name.to_owned(),
            title: printable(title).into_owned(),
            subtitle: printable(subtitle).into_owned(),
            is_folded: false,
            values,
            draw: Box::new(draw),
        }
    }

    pub(crate) fn repeats(&self, other: &Self) -> bool {
        self.values == other.values
    }

    pub(crate) fn render(&self, style: &ChartStyle) -> io::Result<Rendered> {
        let title = printable(style.title_of(&self.name).unwrap_or(&self.title));
        (self.draw)(&title, when(!title.is_empty(), &self.subtitle), style.size)
    }
}

/// A figure under its header, laid out for one size.
struct Picture<'a, F> {
    header: Header,
    figure: &'a F,
    room: Room,
}

impl<'a, F: Figure> Picture<'a, F> {
    fn new(figure: &'a F, title: &str, subtitle: &str, size: ChartSize) -> Self {
        let header = Header::new(title, subtitle, figure.legend(), size.width);
        let [least, suitable] = figure.heights(size.width);
        let left_over = size.height.map(|whole| whole - header.height - MARGIN);
        let room = Room {
            top: header.height,
            width: size.width,
            height: left_over.unwrap_or(suitable).max(least),
        };
        Self {
            header,
            figure,
            room,
        }
    }

    fn size(&self) -> (u32, u32) {
        (self.room.width as u32, (self.room.bottom() + MARGIN) as u32)
    }

    fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.paint(SVGBackend::with_string(&mut svg, self.size()))?;
        Ok(svg)
    }

    fn png(&self) -> io::Result<Vec<u8>> {
        let (width, height) = self.size();
        let size = (width * ZOOM as u32, height * ZOOM as u32);
        let mut pixels = vec![0; size.0 as usize * size.1 as usize * 3];
        self.paint(Raster(BitMapBackend::with_buffer(&mut pixels, size)))?;
        encode_png(&pixels, size)
    }

    fn paint<B: DrawingBackend>(&self, backend: B) -> io::Result<()> {
        let canvas = Canvas(backend.into_drawing_area());
        let draw = || {
            canvas.0.fill(&rgb(PAPER))?;
            self.header.draw(&canvas)?;
            self.figure.draw(&canvas, self.room)?;
            canvas.0.present()
        };
        draw().map_err(|error| io::Error::other(format!("cannot draw a chart: {error}")))
    }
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
