//! Rows and columns.

use std::path::PathBuf;

use super::clean;

/// A table whose first column holds text, and whose others hold numbers unless told otherwise.
///
/// In the terminal, text wraps to fit 80 columns, and columns that still do not fit move to a
/// second table below.
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) headers: Vec<String>,
    pub(super) is_text: Vec<bool>,
    pub(super) rows: Vec<Row>,
    /// The page shows only this line until the reader opens it.
    pub(super) folded_as: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) cells: Vec<String>,
    pub(super) is_total: bool,
    pub(super) bar: Option<Bar>,
    /// Where its first cell leads, relative to the page.
    pub(super) link: Option<PathBuf>,
}

/// A bar after a row's cells. Its ends are shares of the room that there is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bar {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) colour: (u8, u8, u8),
}

impl Table {
    /// A table with these column headers, and no rows.
    pub fn new(headers: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let headers: Vec<_> = headers.into_iter().map(clean).collect();
        Self {
            is_text: (0..headers.len()).map(|column| column == 0).collect(),
            headers,
            rows: Vec::new(),
            folded_as: None,
        }
    }

    /// Names the columns, from 0, that hold text and so are aligned left.
    pub fn text_columns(mut self, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        self.is_text = (0..self.headers.len())
            .map(|c| columns.contains(&c))
            .collect();
        self
    }

    pub(crate) fn folded(mut self, summary: &'static str) -> Self {
        self.folded_as = Some(summary);
        self
    }

    /// Adds a row. Cells that are left out are empty.
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.push(cells, false)
    }

    /// Adds a row that stands out, such as a sum.
    pub fn total(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        self.push(cells, true)
    }

    /// Puts a bar after the last row.
    pub(crate) fn bar(&mut self, bar: Bar) {
        if let Some(row) = self.rows.last_mut() {
            row.bar = Some(bar);
        }
    }

    /// Makes the last row's first cell a link.
    pub(crate) fn link(&mut self, path: Option<PathBuf>) {
        if let Some(row) = self.rows.last_mut() {
            row.link = path;
        }
    }

    fn push(&mut self, cells: impl IntoIterator<Item: AsRef<str>>, is_total: bool) -> &mut Self {
        let mut cells: Vec<_> = cells.into_iter().map(clean).collect();
        cells.resize(self.headers.len(), String::new());
        self.rows.push(Row {
            cells,
            is_total,
            bar: None,
            link: None,
        });
        self
    }
}
