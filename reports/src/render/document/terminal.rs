//! Blocks as text in 80 columns.

use anstyle::{Ansi256Color, Style};
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::table::Table;
use super::{Block, filled};
use crate::render::palette::{Bar, Colour};
use crate::render::text::{WIDTH, when, wrap};

const INDENT: &str = "  ";
const GAP: usize = 2;
/// A column of text is not squeezed below this.
const NARROWEST_TEXT: usize = 14;
const NARROWEST_BAR: usize = 12;
const WIDEST_BAR: usize = 28;
const WIDEST_LABEL: usize = 28;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

pub(super) fn render(blocks: &[Block], colour: bool) -> String {
    let mut screen = Screen {
        text: String::new(),
        colour,
        indent: "",
    };
    let mut previous = None;
    for block in filled(blocks.iter().filter(|block| !is_for_the_page(block))) {
        let follows_closely = matches!(
            (previous, block),
            (None | Some(&Block::Heading(_) | &Block::EndOfSections), _)
                | (Some(Block::Item(..)), Block::Item(..))
                | (_, Block::Note(_))
        );
        if !follows_closely {
            screen.text.push('\n');
        }
        screen.block(block);
        previous = Some(block);
    }
    screen.text
}

fn is_for_the_page(block: &Block) -> bool {
    matches!(
        block,
        Block::Figures(_)
            | Block::Link(..)
            | Block::Chart(_)
            | Block::Strips(_)
            | Block::Listing(_)
    )
}

struct Screen {
    text: String,
    colour: bool,
    /// Whatever stands under a heading is indented.
    indent: &'static str,
}

impl Screen {
    fn block(&mut self, block: &Block) {
        match block {
            Block::Answer(text) | Block::Trouble(text) => self.wrapped("", text, BOLD),
            Block::Heading(text) => {
                self.indent = "";
                self.wrapped("", text, BOLD.underline());
                self.indent = INDENT;
            }
            Block::EndOfSections => self.indent = "",
            Block::Paragraph(text) => self.wrapped("", text, PLAIN),
            Block::Note(text) => self.wrapped("", text, DIM),
            Block::Item(head, lines) => {
                self.wrapped("• ", head, if lines.is_empty() { PLAIN } else { BOLD });
                for line in lines {
                    self.wrapped("  ", line, PLAIN);
                }
            }
            Block::Facts(facts) => self.facts(facts),
            Block::Table(table) => self.table(table),
            _ => {}
        }
    }

    fn room(&self) -> usize {
        WIDTH - self.indent.len()
    }

    fn paint(&self, text: &str, style: Style) -> String {
        match self.colour {
            true => format!("{style}{text}{style:#}"),
            false => text.to_owned(),
        }
    }

    fn line(&mut self, line: &str) {
        self.text += format!("{}{line}", self.indent).trim_end();
        self.text.push('\n');
    }

    /// Writes `lead`, and beside it `text` with a hanging indent.
    fn wrapped(&mut self, lead: &str, text: &str, style: Style) {
        let hang = " ".repeat(lead.width());
        for (index, line) in wrap(text, self.room() - hang.len()).iter().enumerate() {
            let lead = if index == 0 { lead } else { &hang };
            self.line(&format!("{lead}{}", self.paint(line, style)));
        }
    }

    fn facts(&mut self, facts: &[(String, String)]) {
        let widths = facts.iter().map(|(label, _)| label.width());
        let width = widths.filter(|&w| w <= WIDEST_LABEL).max().unwrap_or(0);
        for (label, value) in facts {
            let fits = label.width() <= width;
            if !fits {
                self.wrapped("", label, PLAIN);
            }
            self.wrapped(&pad(when(fits, label), width + GAP, true), value, PLAIN);
        }
    }

    fn table(&mut self, table: &Table) {
        let has_bars = table.rows.iter().any(|row| row.bar.is_some());
        let room = self.room() - if has_bars { NARROWEST_BAR + GAP } else { 0 };
        for (index, columns) in lay_out(table, room).iter().enumerate() {
            if index > 0 {
                self.line("");
            }
            let used: usize = columns.iter().map(|column| column.width + GAP).sum();
            let bar_room = self.room().saturating_sub(used).min(WIDEST_BAR);
            if table.headers.iter().any(|header| !header.is_empty()) {
                self.row(columns, &table.headers, DIM, "");
            }
            for row in &table.rows {
                let bar = when(index == 0, row.bar).map(|bar| self.bar(bar, bar_room));
                let style = if row.is_total { BOLD } else { PLAIN };
                self.row(columns, &row.cells, style, &bar.unwrap_or_default());
            }
        }
    }

    fn row(&mut self, columns: &[Column], cells: &[String], style: Style, mut bar: &str) {
        let fit = |column: &Column| match &cells[column.index] {
            cell if cell.width() <= column.width => vec![cell.clone()],
            cell => wrap(cell, column.width),
        };
        let cells: Vec<_> = columns.iter().map(fit).collect();
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut parts = columns.iter().zip(&cells).map(|(column, lines)| {
                let text = lines.get(line).map_or("", String::as_str);
                pad(text, column.width, column.is_text)
            });
            let text = parts.join(INDENT);
            let text = if bar.is_empty() {
                text.trim_end()
            } else {
                &text
            };
            self.line(&format!("{}{INDENT}{bar}", self.paint(text, style)));
            bar = "";
        }
    }

    fn bar(&self, bar: Bar, room: usize) -> String {
        let eighths = |share: f64| (share.clamp(0.0, 1.0) * room as f64 * 8.0).round() as usize;
        let offset = (eighths(bar.start) / 8).min(room.saturating_sub(1));
        let length = eighths(bar.end - bar.start).max(1).min((room - offset) * 8);
        let tip = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][length % 8];
        let blocks = "█".repeat(length / 8) + tip;
        " ".repeat(offset) + &self.paint(&blocks, nearest_style(bar.colour))
    }
}

#[derive(Clone, Copy)]
struct Column {
    index: usize,
    width: usize,
    is_text: bool,
}

/// Chooses the columns' widths, and splits a table that is too wide into several.
fn lay_out(table: &Table, room: usize) -> Vec<Vec<Column>> {
    let natural = table.headers.iter().enumerate().map(|(index, header)| {
        let cells = table.rows.iter().map(|row| row.cells[index].width());
        let width = cells.chain([header.width()]).max().unwrap_or(0);
        Column {
            index,
            width: width.min(room),
            is_text: table.is_text[index],
        }
    });
    let natural: Vec<_> = natural.collect();
    if let Some(whole) = squeeze(&natural, room) {
        return vec![whole];
    }
    let first = Column {
        width: natural[0].width.min(room / 2 - GAP),
        ..natural[0]
    };
    let mut parts = vec![vec![first]];
    for column in &natural[1..] {
        let column = Column {
            width: column.width.min(room - first.width - GAP),
            ..*column
        };
        match parts.last_mut() {
            Some(part) if total_width(part) + GAP + column.width <= room => part.push(column),
            _ => parts.push(vec![first, column]),
        }
    }
    parts
}

/// Narrows the widest text until all columns fit, if they can.
fn squeeze(columns: &[Column], room: usize) -> Option<Vec<Column>> {
    let mut columns = columns.to_vec();
    while total_width(&columns) > room {
        let texts = columns.iter_mut().filter(|column| column.is_text);
        let narrowable = texts.filter(|column| column.width > NARROWEST_TEXT);
        narrowable.max_by_key(|column| column.width)?.width -= 1;
    }
    Some(columns)
}

fn total_width(columns: &[Column]) -> usize {
    let padded: usize = columns.iter().map(|column| column.width + GAP).sum();
    padded.saturating_sub(GAP)
}

fn pad(text: &str, width: usize, align_left: bool) -> String {
    let spaces = " ".repeat(width.saturating_sub(text.width()));
    match align_left {
        true => format!("{text}{spaces}"),
        false => format!("{spaces}{text}"),
    }
}

/// The nearest of the 256 colours that all terminals have. Ink is the terminal's own.
fn nearest_style((red, green, blue): Colour) -> Style {
    let level = |value: u8| match value {
        0..48 => 0,
        48..115 => 1,
        _ => (value - 35) / 40,
    };
    match 36 * level(red) + 6 * level(green) + level(blue) {
        0 => PLAIN,
        cube => Ansi256Color(16 + cube).on_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::document::Document;

    fn text_of(table: Table) -> String {
        Document::new("").table(table).to_text(false)
    }

    #[test]
    fn aligns_text_left_and_numbers_right() {
        let mut table = Table::new(["Name", "Count"]);
        table.row(["日本", "7"]).total(["all\x1b", "1,200"]);
        assert_eq!(
            text_of(table),
            "Name     Count\n日本         7\nall\\x1b  1,200\n"
        );
    }

    #[test]
    fn a_wide_table_fits_and_loses_no_cell() {
        let mut table = Table::new((0..15).map(|column| format!("column{column}")));
        let numbers = (1..15).map(|column| format!("{column}.000 ms"));
        table.row(["x".repeat(200)].into_iter().chain(numbers.clone()));
        let text = text_of(table);
        assert!(text.lines().all(|line| line.width() <= WIDTH), "{text}");
        assert!(
            numbers.into_iter().all(|cell| text.contains(&cell)),
            "{text}"
        );
    }
}
