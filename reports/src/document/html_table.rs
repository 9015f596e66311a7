//! A table on the page. On a phone it keeps its columns if they fit, and otherwise each row
//! becomes a card of labelled values.

use std::fmt::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::Listing;
use super::html::{Citing, Text, url};
use super::table::{Bar, Row, Table};
use crate::chart::palette::css;

/// Digits that a page of 360 pixels holds, in the table's type.
const PHONE_COLUMNS: usize = 42;
const NARROWEST_TEXT: usize = 13;

pub(super) fn write(out: &mut String, table: &Table, listing: Option<&Listing>) -> fmt::Result {
    let Some(summary) = table.folded_as else {
        return rows(out, table, listing);
    };
    write!(out, "<details><summary>{}</summary>", Text(summary))?;
    rows(out, table, listing)?;
    writeln!(out, "</details>")
}

fn rows(out: &mut String, table: &Table, listing: Option<&Listing>) -> fmt::Result {
    let has_bars = table.rows.iter().any(|row| row.bar.is_some());
    write!(out, "<div class=\"scroll\" tabindex=\"0\">")?;
    match phone_columns(table) {
        Some(columns) => write!(
            out,
            "<table class=\"columns\" style=\"--columns:{columns}\">"
        )?,
        None => write!(out, "<table class=\"cards\">")?,
    }
    write!(out, "<thead><tr>")?;
    for (header, &is_text) in table.headers.iter().zip(&table.is_text) {
        write!(out, "<th{}>{}</th>", class(is_text), Text(header))?;
    }
    let bar_header = if has_bars {
        "<td class=\"bar\"></td>"
    } else {
        ""
    };
    write!(out, "{bar_header}</tr></thead><tbody>")?;
    for row in &table.rows {
        write!(
            out,
            "<tr{}>",
            if row.is_total { " class=\"total\"" } else { "" }
        )?;
        cells(out, table, row, listing)?;
        if has_bars {
            write!(
                out,
                "<td class=\"bar\">{}</td>",
                row.bar.map(bar).unwrap_or_default()
            )?;
        }
        writeln!(out, "</tr>")?;
    }
    writeln!(out, "</tbody></table></div>")
}

fn cells(out: &mut String, table: &Table, row: &Row, listing: Option<&Listing>) -> fmt::Result {
    for (column, cell) in row.cells.iter().enumerate() {
        let (class, label) = (class(table.is_text[column]), Text(&table.headers[column]));
        write!(out, "<td{class} data-label=\"{label}\">")?;
        match row.link.as_deref().filter(|_| column == 0) {
            Some(path) => write!(out, "<a href=\"{}\">{}</a></td>", url(path), Text(cell))?,
            None => write!(out, "{}</td>", Citing(cell, listing))?,
        }
    }
    Ok(())
}

fn class(is_text: bool) -> &'static str {
    if is_text { "" } else { " class=\"number\"" }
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
        let (width, track) = match table.is_text[column] {
            true => {
                let words = table
                    .rows
                    .iter()
                    .flat_map(|row| row.cells[column].split(' '));
                let word = words.map(str::width).max().unwrap_or(0) + 1;
                let share = widest.min(2 * NARROWEST_TEXT);
                (
                    widest.min(NARROWEST_TEXT).max(word),
                    format!("minmax({word}ch,{share}fr)"),
                )
            }
            false => (widest, format!("{widest}ch")),
        };
        needed += width;
        tracks.push(track);
    }
    (needed <= PHONE_COLUMNS).then(|| tracks.join(" "))
}

fn bar(bar: Bar) -> String {
    let (start, width) = (bar.start * 100.0, (bar.end - bar.start) * 100.0);
    format!(
        "<span style=\"margin-left:{start:.1}%;width:{width:.1}%;background:{}\"></span>",
        css(bar.colour)
    )
}
