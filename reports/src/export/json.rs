//! JSON that is safe to print on a terminal.

use std::io;

use serde::Serialize;

use super::compact;
use crate::text::is_hazard;

/// One value as indented JSON, with a final newline.
pub fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(finish(serde_json::to_vec_pretty(value)?))
}

/// One value as a line of JSON Lines, with its newline.
pub fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let line = compact::to_vec(value).map_or_else(|| serde_json::to_vec(value), Ok)?;
    Ok(finish(line))
}

/// JSON escapes only the ASCII controls, but terminals obey others too.
fn finish(mut json: Vec<u8>) -> Vec<u8> {
    let needs_escape = |c: char| !c.is_ascii() && is_hazard(c);
    // Most rows have nothing beyond ASCII but the µ of their findings, and this scan is quick.
    let is_unusual = |byte: u8| !byte.is_ascii() & (byte != 0xc2) & (byte != 0xb5);
    if !json.is_ascii()
        && json
            .iter()
            .fold(false, |found, &byte| found | is_unusual(byte))
        && let Ok(text) = str::from_utf8(&json)
        && text.contains(needs_escape)
    {
        let escape = |c: char| match needs_escape(c) {
            true => format!("\\u{:04x}", u32::from(c)),
            false => c.to_string(),
        };
        json = text.chars().map(escape).collect::<String>().into_bytes();
    }
    json.push(b'\n');
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_controls_and_keeps_the_value() {
        let name = "µ\x1b\u{9b}2J\u{202e}";
        let line = json_line(&name).unwrap();
        assert_eq!(line, "\"µ\\u001b\\u009b2J\\u202e\"\n".as_bytes());
        assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), name);
    }
}
