//! What people read, built once from blocks and rendered for the terminal or as a page.

mod files;
mod html;
mod html_table;
mod listing;
mod table;
mod terminal;

pub use files::{StoredReport, in_the_way};
pub use table::Table;

pub(crate) use listing::Listing;
pub(crate) use table::Bar;

use std::io;
use std::path::{Path, PathBuf};

use crate::text::printable;
use crate::{Chart, ChartStyle};

/// A titled series of blocks. Any text may come from a capture: every block escapes it.
#[derive(Debug)]
pub struct Document {
    title: String,
    blocks: Vec<Block>,
}

#[derive(Debug)]
enum Block {
    Answer(String),
    Trouble(String),
    Heading(String),
    EndOfSections,
    Paragraph(String),
    Note(String),
    Item {
        head: String,
        lines: Vec<String>,
    },
    Facts(Vec<(String, String)>),
    Table(Table),
    /// The few numbers that matter most, each with its label.
    Figures(Vec<(String, String)>),
    Link {
        text: String,
        path: PathBuf,
    },
    Chart(Chart),
    Listing(Listing),
}

impl Document {
    /// An empty document. Only the page shows the title.
    pub fn new(title: impl AsRef<str>) -> Self {
        Self {
            title: clean(title),
            blocks: Vec::new(),
        }
    }

    /// The conclusion, in a sentence or two that stand out.
    pub fn answer(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Answer(clean(text)))
    }

    /// A conclusion about handshakes that failed, which a page sets in a box of its own.
    pub(crate) fn trouble(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Trouble(clean(text)))
    }

    /// Starts a section.
    pub fn heading(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Heading(clean(text)))
    }

    /// What follows belongs under no heading.
    pub(crate) fn end_sections(&mut self) -> &mut Self {
        self.push(Block::EndOfSections)
    }

    /// Running text.
    pub fn paragraph(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Paragraph(clean(text)))
    }

    /// Small print on the block before it.
    pub fn note(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Note(clean(text)))
    }

    /// An entry of a list, such as a finding, with any lines that belong under it.
    pub fn item(&mut self, head: impl AsRef<str>, lines: &[&str]) -> &mut Self {
        self.push(Block::Item {
            head: clean(head),
            lines: lines.iter().map(clean).collect(),
        })
    }

    /// Labels, each with its value.
    pub fn facts(
        &mut self,
        facts: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> &mut Self {
        let facts = facts
            .into_iter()
            .map(|(label, value)| (clean(label), clean(value)));
        self.push(Block::Facts(facts.collect()))
    }

    /// A table.
    pub fn table(&mut self, table: Table) -> &mut Self {
        self.push(Block::Table(table))
    }

    /// A chart. Only the page shows it. Its name must differ from the others'.
    pub fn chart(&mut self, chart: Chart) -> &mut Self {
        self.push(Block::Chart(chart))
    }

    pub(crate) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) -> &mut Self {
        self.blocks.extend(charts.into_iter().map(Block::Chart));
        self
    }

    /// Labelled numbers in large type. Only the page shows them.
    pub(crate) fn figures(
        &mut self,
        figures: impl IntoIterator<Item = (&'static str, String)>,
    ) -> &mut Self {
        let figures = figures
            .into_iter()
            .map(|(label, value)| (clean(label), clean(value)));
        self.push(Block::Figures(figures.collect()))
    }

    /// A link to a file beside the page. Only the page shows it.
    pub(crate) fn link(&mut self, text: &str, path: PathBuf) -> &mut Self {
        self.push(Block::Link {
            text: clean(text),
            path,
        })
    }

    /// The table of handshakes. Only the page shows it.
    pub(crate) fn listing(&mut self, listing: Listing) -> &mut Self {
        self.push(Block::Listing(listing))
    }

    /// The document in 80 columns, without its charts.
    pub fn to_text(&self, colour: bool) -> String {
        terminal::render(&self.blocks, colour)
    }

    /// Writes `report.html`, and each chart into `charts/`. Returns the page's path.
    ///
    /// An earlier report in `folder` is replaced, and the charts that it showed are removed. It
    /// fails, and changes nothing, if that would replace any other file.
    pub fn write_report(&self, folder: &Path) -> io::Result<PathBuf> {
        self.write_styled_report(folder, &ChartStyle::default())
            .map(|(page, _)| page)
    }

    /// The same, and also returns a warning for each part of `style` that could not be followed.
    pub fn write_styled_report(
        &self,
        folder: &Path,
        style: &ChartStyle,
    ) -> io::Result<(PathBuf, Vec<String>)> {
        files::write(self, folder, style)
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }
}

fn clean(text: impl AsRef<str>) -> String {
    printable(text.as_ref()).into_owned()
}
