//! What people read, built once from blocks and rendered for the terminal or as a page.

mod table;
mod terminal;

pub use table::Table;

use crate::text::printable;

/// A titled series of blocks. Any text may come from a capture: every block escapes it.
#[derive(Debug)]
pub struct Document {
    title: String,
    blocks: Vec<Block>,
}

#[derive(Debug)]
enum Block {
    Answer(String),
    Heading(String),
    Paragraph(String),
    Note(String),
    Item { head: String, lines: Vec<String> },
    Facts(Vec<(String, String)>),
    Table(Table),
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

    /// Starts a section.
    pub fn heading(&mut self, text: impl AsRef<str>) -> &mut Self {
        self.push(Block::Heading(clean(text)))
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

    /// The document in 80 columns, without its charts.
    pub fn to_text(&self, colour: bool) -> String {
        terminal::render(&self.blocks, colour)
    }

    /// Writes `report.html` into `folder`, and returns its path.
    pub fn write_report(&self, folder: &std::path::Path) -> std::io::Result<std::path::PathBuf> {
        let page = folder.join("report.html");
        let text = format!("{}\n\n{}", self.title, self.to_text(false));
        std::fs::create_dir_all(folder)?;
        std::fs::write(
            &page,
            format!(
                "<pre>{}</pre>",
                text.replace('&', "&amp;").replace('<', "&lt;")
            ),
        )?;
        Ok(page)
    }

    fn push(&mut self, block: Block) -> &mut Self {
        self.blocks.push(block);
        self
    }
}

fn clean(text: impl AsRef<str>) -> String {
    printable(text.as_ref()).into_owned()
}
