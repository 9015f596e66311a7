//! JSON that is safe to print on a terminal.

use std::io;

use serde::Serialize;

use crate::render::text::printable_source;

/// One value as indented JSON, with a final newline.
pub fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok(finish(serde_json::to_vec_pretty(value)?))
}

/// One value as a line of JSON Lines, with its newline.
pub fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    // Room for a usual row, which saves growing the buffer six times.
    let mut line = Vec::with_capacity(8 << 10);
    serde_json::to_writer(&mut line, value)?;
    Ok(finish(line))
}

/// JSON escapes only the ASCII controls, but terminals obey others too.
fn finish(mut json: Vec<u8>) -> Vec<u8> {
    // Most rows have nothing beyond ASCII but the µ of their findings, and this scan is quick.
    let is_unusual = |byte: u8| !byte.is_ascii() & (byte != 0xc2) & (byte != 0xb5);
    if json.iter().fold(false, |any, &byte| any | is_unusual(byte)) {
        json = printable_source(&String::from_utf8_lossy(&json)).into();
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
