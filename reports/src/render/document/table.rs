//! Rows and columns.

use std::fmt::Display;
use std::path::PathBuf;

use tlsprof_dissect::Cause;

use super::clean;
use crate::render::palette::{Bar, Colour, css};

/// A table whose first column holds text, and whose others hold numbers unless told otherwise.
///
/// In the terminal, text wraps to fit 80 columns, and columns that still do not fit move to a
/// second table below.
#[derive(Default)]
pub struct Table {
    pub(super) headers: Vec<String>,
    pub(super) is_text: Vec<bool>,
    pub(crate) rows: Vec<Row>,
    /// The page shows only this line until the reader opens the table.
    pub(crate) folded_as: Option<&'static str>,
}

#[derive(Default)]
pub(crate) struct Row {
    pub(super) cells: Vec<String>,
    pub(crate) is_total: bool,
    pub(crate) bar: Option<Bar>,
    /// Where the first cell leads, relative to the page.
    pub(crate) link: Option<PathBuf>,
    /// The server, name or network of the handshakes that the row counts.
    pub(crate) place: Option<String>,
    /// For each cell, the handshakes of that place to which it leads on the page.
    pub(crate) choices: Vec<Option<(Choice, Option<Shade>)>>,
}

/// Some of the handshakes of a place.
pub(crate) enum Choice {
    All,
    /// Those that lost time to a cause.
    Cause(Cause),
    /// Those that failed or hung, for this reason or for any.
    Failure(Option<String>),
}

/// A colour, and how much of it, from 0 to 1.
#[derive(Clone, Copy)]
pub(crate) struct Shade(pub(crate) Colour, pub(crate) f64);

impl Shade {
    pub(super) fn style(self) -> String {
        format!(
            "--shade:{};--strength:{:.0}%",
            css(self.0),
            self.1.clamp(0.0, 1.0) * 100.0
        )
    }
}

impl Table {
    /// A table that is filled row by row.
    pub fn new(headers: impl IntoIterator<Item: Display>) -> Self {
        let headers: Vec<_> = headers.into_iter().map(clean).collect();
        Self {
            is_text: (0..headers.len()).map(|column| column == 0).collect(),
            headers,
            ..Self::default()
        }
    }

    /// A table with a row for each item, which is filled column by column.
    pub(crate) fn of<T: Copy>(items: impl IntoIterator<Item = T>) -> Columns<T> {
        let items = Vec::from_iter(items);
        let mut table = Self::default();
        table.rows.resize_with(items.len(), Row::default);
        Columns { table, items }
    }

    /// Names the columns, from 0, that hold text and so are aligned left.
    pub fn text_columns(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns = Vec::from_iter(columns);
        self.is_text = Vec::from_iter((0..self.headers.len()).map(|c| columns.contains(&c)));
        self
    }

    /// Cells that are left out are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) -> &mut Self {
        let mut row = Row::default();
        row.cells.extend(cells.into_iter().map(clean));
        row.cells.resize(self.headers.len(), String::new());
        self.rows.push(row);
        self
    }

    /// Adds a row that stands out, such as a sum.
    pub fn total(&mut self, cells: impl IntoIterator<Item: Display>) -> &mut Self {
        let index = self.rows.len();
        self.row(cells).rows[index].is_total = true;
        self
    }
}

pub(crate) struct Columns<T> {
    pub(crate) table: Table,
    items: Vec<T>,
}

impl<T: Copy> Columns<T> {
    pub(crate) fn text<D: Display>(self, header: &str, cell: impl Fn(T) -> D) -> Self {
        self.column(header, true, cell)
    }

    pub(crate) fn number<D: Display>(self, header: &str, cell: impl Fn(T) -> D) -> Self {
        self.column(header, false, cell)
    }

    /// Sets each row's bar, link or emphasis.
    pub(crate) fn each(mut self, set: impl Fn(&mut Row, T)) -> Self {
        for (row, &item) in self.table.rows.iter_mut().zip(&self.items) {
            set(row, item);
        }
        self
    }

    pub(crate) fn column<D: Display>(
        mut self,
        header: &str,
        is_text: bool,
        cell: impl Fn(T) -> D,
    ) -> Self {
        self.table.headers.push(clean(header));
        self.table.is_text.push(is_text);
        self.each(|row, item| row.cells.push(clean(cell(item))))
    }
}

impl<T> From<Columns<T>> for Table {
    fn from(columns: Columns<T>) -> Self {
        columns.table
    }
}
