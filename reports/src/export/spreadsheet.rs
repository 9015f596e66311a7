//! CSV in which no cell can become a formula.

use std::borrow::Cow;
use std::io;

use serde::Serialize;

use crate::render::text::printable;

/// Flat structs as CSV under a header of their field names, or sequences as plain rows.
pub fn csv(rows: impl IntoIterator<Item: Serialize>) -> io::Result<Vec<u8>> {
    let mut raw = csv::Writer::from_writer(Vec::new());
    for row in rows {
        raw.serialize(row)?;
    }
    // serde gives no hook on each cell, so the cells are read back to be made inert.
    let raw = raw.into_inner().map_err(|e| e.into_error())?;
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(&raw[..]);
    let mut safe = Vec::with_capacity(raw.len());
    for record in reader.records() {
        safe.extend(csv_line(&record?));
    }
    Ok(safe)
}

/// One row of CSV, with its newline.
pub(crate) fn csv_line(cells: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    let mut line = Vec::new();
    for cell in cells {
        let cell = inert(cell.as_ref());
        // Some locales split cells at semicolons, which would let a formula start in mid-cell.
        match cell.contains([',', '"', ';']) {
            true => line.extend(format!("\"{}\"", cell.replace('"', "\"\"")).bytes()),
            false => line.extend(cell.bytes()),
        }
        line.push(b',');
    }
    line.pop();
    line.push(b'\n');
    line
}

/// A spreadsheet takes a cell that starts with an apostrophe as text.
fn inert(cell: &str) -> Cow<'_, str> {
    let cell = printable(cell);
    let is_number = || cell.parse::<f64>().is_ok_and(f64::is_finite);
    match cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_number() {
        true => format!("'{cell}").into(),
        false => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        #[derive(Serialize)]
        struct Row(&'static str, f64, Option<u8>);
        let rows = [
            Row("=cmd|\"x\",1", -1.5, None),
            Row("\t@a", 2.0, Some(3)),
            Row(" -1+1", 0.0, None),
        ];
        let text = String::from_utf8(csv(rows).unwrap()).unwrap();
        assert_eq!(
            text,
            "\"'=cmd|\"\"x\"\",1\",-1.5,\n\\x09@a,2.0,3\n' -1+1,0.0,\n"
        );
    }
}
