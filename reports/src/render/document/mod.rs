//! What people read, built once from blocks and rendered for the terminal or as a page.

pub(crate) mod html;
mod html_table;
mod listing;
mod strips;
mod table;
mod terminal;

use std::fmt::Display;
use std::path::PathBuf;

pub(crate) use listing::Listing;
pub(crate) use strips::{Patch, Strip, Strips};
pub use table::Table;
pub(crate) use table::{Choice, Shade};

use super::chart::Chart;
use super::text::printable;

/// A titled series of blocks. Any text may come from a capture, so every block escapes it.
pub struct Document {
    /// Only the page shows the title.
    title: String,
    blocks: Vec<Block>,
}

enum Block {
    Answer(String),
    Trouble(String),
    Heading(String),
    EndOfSections,
    Paragraph(String),
    Note(String),
    Item(String, Vec<String>),
    Facts(Vec<(String, String)>),
    Table(Table),
    // Only the page shows the rest.
    Figures(Vec<(String, String)>),
    Link(String, PathBuf),
    Chart(Chart),
    Strips(Strips),
    Listing(Listing),
}

impl Document {
    pub fn new(title: impl Display) -> Self {
        Self {
            title: clean(title),
            blocks: Vec::new(),
        }
    }

    /// The conclusion, in a sentence or two that stand out.
    pub fn answer(&mut self, text: impl Display) -> &mut Self {
        self.push(Block::Answer(clean(text)))
    }

    /// A conclusion about failures, which the page sets in a box of its own.
    pub(crate) fn trouble(&mut self, text: impl Display) -> &mut Self {
        self.push(Block::Trouble(clean(text)))
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.push(Block::Heading(clean(text)))
    }

    /// What follows belongs under no heading.
    pub(crate) fn end_sections(&mut self) -> &mut Self {
        self.push(Block::EndOfSections)
    }

    pub fn paragraph(&mut self, text: impl Display) -> &mut Self {
        self.push(Block::Paragraph(clean(text)))
    }

    /// Small print on the block before it.
    pub fn note(&mut self, text: impl Display) -> &mut Self {
        self.push(Block::Note(clean(text)))
    }

    /// An entry of a list, such as a finding, with any lines that belong under it.
    pub fn item(&mut self, head: impl Display, lines: &[&str]) -> &mut Self {
        let lines = lines.iter().filter(|line| !line.is_empty());
        self.push(Block::Item(clean(head), lines.map(clean).collect()))
    }

    /// A list whose entries have one line each.
    pub(crate) fn items(&mut self, heads: impl IntoIterator<Item: Display>) -> &mut Self {
        (heads.into_iter()).fold(self, |document, head| document.item(head, &[]))
    }

    /// Labels, each with its value.
    pub fn facts(
        &mut self,
        facts: impl IntoIterator<Item = (impl Display, impl Display)>,
    ) -> &mut Self {
        self.push(Block::Facts(facts.into_iter().map(clean_pair).collect()))
    }

    /// The few numbers that matter most, each with its label, in large type.
    pub(crate) fn figures(&mut self, all: Vec<(&str, String)>) -> &mut Self {
        self.push(Block::Figures(all.into_iter().map(clean_pair).collect()))
    }

    pub fn table(&mut self, table: impl Into<Table>) -> &mut Self {
        self.push(Block::Table(table.into()))
    }

    /// Each chart's name must differ from the others'. One that repeats the chart before it is left out.
    pub(crate) fn charts(&mut self, charts: impl IntoIterator<Item = Chart>) -> &mut Self {
        for chart in charts {
            if !matches!(self.blocks.last(), Some(Block::Chart(last)) if chart.repeats(last)) {
                self.push(Block::Chart(chart));
            }
        }
        self
    }

    /// A link to a file beside the page.
    pub(crate) fn link(&mut self, text: impl Display, path: PathBuf) -> &mut Self {
        self.push(Block::Link(clean(text), path))
    }

    pub(crate) fn strips(&mut self, strips: Strips) -> &mut Self {
        self.push(Block::Strips(strips))
    }

    pub(crate) fn listing(&mut self, listing: Listing) -> &mut Self {
        self.push(Block::Listing(listing))
    }

    /// The document in 80 columns, without its charts.
    pub fn to_text(&self, colour: bool) -> String {
        terminal::render(&self.blocks, colour)
    }

    pub(crate) fn all_charts(&self) -> impl Iterator<Item = &Chart> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Chart(chart) => Some(chart),
            _ => None,
        })
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }
}

/// The blocks without those that are empty, and without a heading that has nothing under it.
fn filled<'a>(blocks: impl Iterator<Item = &'a Block>) -> Vec<&'a Block> {
    let blocks = Vec::from_iter(blocks.filter(|block| match block {
        Block::Facts(terms) | Block::Figures(terms) => !terms.is_empty(),
        Block::Table(table) => !table.rows.is_empty(),
        _ => true,
    }));
    let is_bare = |at: usize| {
        matches!(blocks[at], Block::Heading(_))
            && matches!(
                blocks.get(at + 1),
                None | Some(Block::Heading(_) | Block::EndOfSections)
            )
    };
    (0..blocks.len())
        .filter(|&at| !is_bare(at))
        .map(|at| blocks[at])
        .collect()
}

fn clean(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

fn clean_pair((label, value): (impl Display, impl Display)) -> (String, String) {
    (clean(label), clean(value))
}
