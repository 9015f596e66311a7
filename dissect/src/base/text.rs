//! Text as editors, shells and spreadsheets save it. Shared by tlsprof's crates, and no API.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// All that tlsprof reads begins in ASCII, so a NUL shows UTF-16 even without a byte-order mark.
fn wide_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xFF, 0xFE, ..] | [1..0x80, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..0x80, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// The same text as UTF-8, without a byte-order mark.
pub fn as_utf8(mut stored: impl Read) -> io::Result<impl Read> {
    let mut start = Vec::new();
    stored.by_ref().take(2).read_to_end(&mut start)?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder
        .encoding(wide_encoding(&start))
        .utf8_passthru(true)
        .strip_bom(true);
    Ok(decoder.build(Cursor::new(start).chain(stored)))
}

/// A whole text with every line ending in `\n`. A byte of another encoding becomes U+FFFD.
pub fn decode(stored: &[u8]) -> String {
    let encoding = wide_encoding(stored).unwrap_or(encoding_rs::UTF_8);
    let (text, ..) = encoding.decode(stored);
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "{\"µs\": 1}\n";
        for marked in [text.to_owned(), format!("\u{feff}{text}")] {
            let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
            let forms: [Vec<u8>; 3] = [
                marked.clone().into(),
                wide(u16::to_le_bytes),
                wide(u16::to_be_bytes),
            ];
            for stored in forms {
                assert_eq!(decode(&stored), text);
                let streamed = io::read_to_string(as_utf8(&stored[..]).unwrap());
                assert_eq!(streamed.unwrap(), text);
            }
        }
    }
}
