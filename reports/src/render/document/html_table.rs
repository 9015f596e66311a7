//! A table on the page. On a phone it keeps its columns if they fit, and otherwise each row
//! becomes a card of labelled values.

use std::path::Path;

use maud::{Markup, html};
use tlsprof_dissect::Key;
use unicode_width::UnicodeWidthStr;

use super::listing::{Listing, breakable, citing};
use super::table::{Choice, Table};
use crate::render::palette::{Bar, css};

/// Digits that a page on any phone holds: page.css sizes the table's type for them.
const PHONE_COLUMNS: usize = 38;
const NARROWEST_TEXT: usize = 13;

pub(super) fn render(table: &Table, listing: Option<&Listing>) -> Markup {
    let has_bars = table.rows.iter().any(|row| row.bar.is_some());
    let style = phone_columns(table).map(|columns| format!("--columns:{columns}"));
    let layout = if style.is_some() { "columns" } else { "cards" };
    let class = |column: usize| (!table.is_text[column]).then_some("number");
    html! {
        div.scroll tabindex="0" { table class=(layout) style=[style] {
            thead { tr {
                @for (column, header) in table.headers.iter().enumerate() {
                    th class=[class(column)] { (header) }
                }
                @if has_bars { td.bar {} }
            } }
            tbody { @for row in &table.rows { tr class=[row.is_total.then_some("total")] data-place=[&row.place] {
                @for (column, cell) in row.cells.iter().enumerate() {
                    @let choice = row.choices.get(column).and_then(Option::as_ref);
                    @let shade = choice.and_then(|(_, shade)| Some((*shade)?.style()));
                    td class=[class(column)] data-label=(table.headers[column]) style=[shade] {
                        @match (row.link.as_deref().filter(|_| column == 0), choice) {
                            (Some(path), _) => a href=(url(path)) { (breakable(cell)) },
                            (_, Some((choice, _))) => (chooser(cell, choice)),
                            _ => (citing(cell, listing)),
                        }
                    }
                }
                @if has_bars { td.bar { @if let Some(bar) = row.bar { span style=(bar_style(bar)) {} } } }
            } } }
        } }
    }
}

/// A link that narrows the table of handshakes.
fn chooser(text: &str, choice: &Choice) -> Markup {
    let (cause, reason) = match choice {
        Choice::All => (None, None),
        Choice::Cause(cause) => (Some(cause.index()), None),
        Choice::Failure(reason) => (None, Some(reason.as_deref().unwrap_or(""))),
    };
    html! { a href="#chosen" data-cause=[cause] data-reason=[reason] { (breakable(text)) } }
}

/// The value of `grid-template-columns`, if no number, address or name would have to be broken.
fn phone_columns(table: &Table) -> Option<String> {
    let (mut tracks, mut needed) = (Vec::new(), 0);
    for (column, header) in table.headers.iter().enumerate() {
        let width = |cell: &String| cell.width() + usize::from(cell.contains(['+', '±', '≤']));
        let cells = table.rows.iter().map(|row| width(&row.cells[column]));
        // A header may wrap, but its bold letters are wider than digits.
        let words = header.split(' ').map(|word| word.width() * 8 / 7);
        let widest = cells.chain(words).max().unwrap_or(0) + 1;
        if table.is_text[column] {
            let words = table.rows.iter().flat_map(|r| r.cells[column].split(' '));
            let word = words.map(str::width).max().unwrap_or(0) + 1;
            let share = widest.min(2 * NARROWEST_TEXT);
            needed += widest.min(NARROWEST_TEXT).max(word);
            tracks.push(format!("minmax({word}ch,{share}fr)"));
        } else {
            needed += widest;
            tracks.push(format!("{widest}ch"));
        }
    }
    (needed <= PHONE_COLUMNS).then(|| tracks.join(" "))
}

fn bar_style(bar: Bar) -> String {
    let (start, width) = (bar.start * 100.0, (bar.end - bar.start) * 100.0);
    let colour = css(bar.colour);
    format!("margin-left:{start:.1}%;width:{width:.1}%;background:{colour}")
}

/// A relative path as a link's target.
pub(super) fn url(path: &Path) -> String {
    let encode = |byte: u8| match char::from(byte) {
        '\\' => "/".into(),
        c if c.is_ascii_alphanumeric() || "/._-".contains(c) => c.to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.to_string_lossy().bytes().map(encode).collect()
}
