//! The one reader that turns stored bytes into text.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

const BUFFER_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Reads UTF-8, or UTF-16 that starts with a byte-order mark, as UTF-8 without any such mark.
/// A byte of another encoding becomes U+FFFD.
pub fn reader(stored: impl Read) -> impl BufRead {
    let decoder = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build_with_buffer(stored, vec![0; BUFFER_BYTES])
        .expect("the buffer holds a character");
    BufReader::new(WithoutMarks {
        decoder: BufReader::with_capacity(BUFFER_BYTES, decoder),
        chunk: Cursor::default(),
    })
}

/// The whole text that [`reader`] gives, with every line ending as `\n`.
pub fn decode(stored: &[u8]) -> String {
    let text = io::read_to_string(reader(stored)).expect("the reader gives UTF-8");
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Files that were joined with `cat` keep their marks in mid-text.
struct WithoutMarks<R> {
    decoder: R,
    chunk: Cursor<String>,
}

impl<R: BufRead> Read for WithoutMarks<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() && !self.decoder.fill_buf()?.is_empty() {
            // The decoder fills a buffer with whole characters.
            let text = str::from_utf8(self.decoder.fill_buf()?).map_err(io::Error::other)?;
            let length = text.len();
            self.chunk = Cursor::new(text.replace(BYTE_ORDER_MARK, ""));
            self.decoder.consume(length);
        }
        self.chunk.read(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text_also_when_files_are_joined() {
        let joined = "\u{feff}µs\r\n".repeat(30_000);
        let wide = |unit: fn(u16) -> [u8; 2]| joined.encode_utf16().flat_map(unit).collect();
        let forms: [Vec<u8>; 3] = [
            joined.clone().into(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ];
        for stored in forms {
            assert!(decode(&stored) == "µs\n".repeat(30_000));
        }
        assert_eq!(decode(b"\xb5s\r"), "\u{fffd}s\n");
    }
}
