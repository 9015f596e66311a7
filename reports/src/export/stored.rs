//! Reading back the results that `--format json` and `--format jsonl` wrote.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tlsprof_dissect::algorithms::{Group, group_named};
use tlsprof_dissect::{Handshake, PostQuantum, Provenance, SCHEMA_VERSION};

/// Far above any handshake's row.
const LONGEST_LINE: u64 = 64 << 20;
/// A whole document names its list of handshakes, or its summary, within this many bytes.
const OPENING_BYTES: usize = 256;
const REMEDY: &str =
    "Name a capture, a run's folder, or what `analyze --format json` or `jsonl` wrote";

/// Stored results that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum StoredError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not a handshake ({cause}). {REMEDY}")]
    Row { line: u64, cause: String },
    #[error("it is JSON, but holds no handshakes that can be read ({0}). {REMEDY}")]
    Document(serde_json::Error),
    #[error("it has schema version {0}, and this program reads {SCHEMA_VERSION}; update tlsprof")]
    Version(u32),
}

/// Streams stored handshakes to `each`, until it returns `false`. Results that were joined end to
/// end are read as one.
///
/// Only `--format json` keeps the provenance; for JSON Lines it is empty.
pub fn read_stored(
    reader: impl Read,
    each: &mut dyn FnMut(Handshake) -> bool,
) -> Result<Provenance, StoredError> {
    let mut text = Text::new(reader);
    let mut stream = Stream {
        each,
        stopped: false,
        version: SCHEMA_VERSION,
        rows: 0,
    };
    let mut provenance = Provenance::default();
    while !stream.stopped && text.has_value()? {
        match stream.value(&mut text) {
            _ if stream.version != SCHEMA_VERSION => {
                return Err(StoredError::Version(stream.version));
            }
            Ok(Some(next)) => provenance.merge(next),
            Ok(None) => {}
            Err(_) if stream.stopped => {}
            Err(Unread::Cut(_)) if stream.rows > 0 => provenance.warnings.push(format!(
                "The stored results are cut short in line {}. The handshakes before that line were read.",
                text.line
            )),
            Err(Unread::Cut(error) | Unread::Bad(error)) => return Err(error),
        }
    }
    Ok(provenance)
}

/// Why a value could not be read.
enum Unread {
    /// The input ends inside it.
    Cut(StoredError),
    Bad(StoredError),
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // A compressed file that was cut short.
            io::ErrorKind::UnexpectedEof => Self::Cut(error.into()),
            _ => Self::Bad(error.into()),
        }
    }
}

impl From<serde_json::Error> for Unread {
    fn from(error: serde_json::Error) -> Self {
        match error {
            _ if error.is_io() => io::Error::from(error).into(),
            _ if error.is_eof() => Self::Cut(StoredError::Document(error)),
            _ => Self::Bad(StoredError::Document(error)),
        }
    }
}

/// Text with a look ahead, and the number of the line that it has reached.
struct Text<R> {
    reader: R,
    buffer: Vec<u8>,
    used: usize,
    line: u64,
}

impl<R: Read> Text<R> {
    fn new(reader: R) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            used: 0,
            line: 1,
        }
    }

    /// The next bytes: at least `count`, unless the text ends sooner.
    fn ahead(&mut self, count: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.used < count {
            self.buffer.drain(..std::mem::take(&mut self.used));
            let mut chunk = vec![0; 1 << 16];
            while self.buffer.len() < count {
                match self.reader.read(&mut chunk) {
                    Ok(read @ 1..) => self.buffer.extend(&chunk[..read]),
                    // The bytes before an error are still of use, and the error will come again.
                    Err(error) if self.buffer.is_empty() => return Err(error),
                    _ => break,
                }
            }
        }
        Ok(&self.buffer[self.used..])
    }

    /// Skips the space between values.
    fn has_value(&mut self) -> io::Result<bool> {
        while self.ahead(1)?.first().is_some_and(u8::is_ascii_whitespace) {
            self.consume(1);
        }
        Ok(self.used < self.buffer.len())
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.ahead(1)?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: Read> BufRead for Text<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.ahead(1)
    }

    fn consume(&mut self, count: usize) {
        let used = &self.buffer[self.used..][..count];
        self.line += used.iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.used += count;
    }
}

fn bad_row(line: u64, text: &[u8], cause: &serde_json::Error) -> StoredError {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    match serde_json::from_slice::<Versioned>(text) {
        Ok(row) if row.schema_version != SCHEMA_VERSION => StoredError::Version(row.schema_version),
        _ => StoredError::Row {
            line,
            cause: match cause.is_eof() {
                true => "it is not a whole object".into(),
                false => cause.to_string().replace("at line 1 ", "at "),
            },
        },
    }
}

/// Walks the document without holding its list of handshakes in memory.
struct Stream<'a> {
    each: &'a mut dyn FnMut(Handshake) -> bool,
    stopped: bool,
    version: u32,
    rows: u64,
}

impl Stream<'_> {
    /// Reads a whole document, a list of rows as `jq` makes it, or one row.
    fn value(&mut self, text: &mut Text<impl Read>) -> Result<Option<Provenance>, Unread> {
        let opening = text.ahead(OPENING_BYTES)?;
        let opening = String::from_utf8_lossy(&opening[..opening.len().min(OPENING_BYTES)]);
        let is_document = opening.contains("\"handshakes\":") || opening.contains("\"summary\":");
        let is_indented = opening.lines().next().map(str::trim_end) == Some("{");
        let is_list = opening.starts_with('[');
        if !(is_list || is_document || is_indented) {
            return self.line(text).map(|()| None);
        }
        let mut json = serde_json::Deserializer::from_reader(text);
        if is_list {
            json.deserialize_seq(self)?;
        } else if is_document {
            return Ok(Some(json.deserialize_map(self)?));
        } else {
            self.add(Handshake::deserialize(&mut json)?);
        }
        Ok(None)
    }

    fn line(&mut self, text: &mut Text<impl Read>) -> Result<(), Unread> {
        let (number, mut line) = (text.line, Vec::new());
        text.take(LONGEST_LINE).read_until(b'\n', &mut line)?;
        match serde_json::from_slice(&line) {
            Ok(row) => self.add(row),
            Err(cause) => {
                let error = bad_row(number, &line, &cause);
                return Err(match cause.is_eof() && !text.has_value()? {
                    true => Unread::Cut(error),
                    false => Unread::Bad(error),
                });
            }
        }
        Ok(())
    }

    fn add(&mut self, mut row: Handshake) {
        row.post_quantum = row.post_quantum.or_else(|| post_quantum_by_group(&row));
        self.version = row.schema_version;
        self.rows += 1;
        self.stopped = self.version != SCHEMA_VERSION || !(self.each)(row);
    }
}

/// Rows of the first release have the group but no offer, so they cannot say who held it back.
fn post_quantum_by_group(row: &Handshake) -> Option<PostQuantum> {
    let group = group_named(row.group_name.as_deref()?);
    group
        .is_some_and(Group::is_post_quantum)
        .then_some(PostQuantum::Negotiated)
}

#[derive(serde::Deserialize)]
struct StoredSummary {
    #[serde(default)]
    provenance: Provenance,
}

impl<'de> Visitor<'de> for &mut Stream<'_> {
    type Value = Provenance;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of handshakes")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Provenance, A::Error> {
        let (mut provenance, mut rows) = (Provenance::default(), None);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "schema_version" => self.version = map.next_value()?,
                "summary" => provenance = map.next_value::<StoredSummary>()?.provenance,
                "handshakes" if self.version == SCHEMA_VERSION => {
                    rows = Some(map.next_value_seed(&mut *self)?)
                }
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        rows.map(|_| provenance)
            .ok_or(de::Error::missing_field("handshakes"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<Provenance, A::Error> {
        while !self.stopped
            && let Some(handshake) = rows.next_element()?
        {
            self.add(handshake);
        }
        Ok(Provenance::default())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Stream<'_> {
    type Value = Provenance;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Provenance, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(text: &str) -> Result<(usize, Provenance), String> {
        let mut rows = 0;
        let mut each = |_| {
            rows += 1;
            true
        };
        let provenance = read_stored(text.as_bytes(), &mut each).map_err(|e| e.to_string())?;
        Ok((rows, provenance))
    }

    fn row() -> String {
        serde_json::to_string(&Handshake::default()).unwrap()
    }

    #[test]
    fn reads_both_forms() {
        let row = row();
        assert_eq!(count(&format!("{row}\r\n\n{row}")).unwrap().0, 2);
        let document =
            format!(r#"{{"schema_version":1,"handshakes":[{row},{row},{row}],"summary":{{}}}}"#);
        assert_eq!(count(&document).unwrap().0, 3);
    }

    #[test]
    fn results_that_were_joined_are_all_read() {
        let row = row();
        let document = |capture: &str| {
            let mut provenance = Provenance::default();
            (provenance.captures, provenance.frames) = (vec![capture.to_owned()], 10);
            let summary = serde_json::json!({ "provenance": provenance });
            format!(r#"{{"schema_version":1,"handshakes":[{row},{row}],"summary":{summary}}}"#)
        };
        let (a, b) = (document("a.pcap"), document("b.pcap"));
        let indented = serde_json::to_string_pretty(&Handshake::default()).unwrap();
        let joined = format!("{row}\n{a}{b}\r\n{indented}\n[{row},{row}]{row}");
        let (rows, provenance) = count(&joined).unwrap();
        assert_eq!((rows, provenance.frames), (9, 20));
        assert_eq!(provenance.captures, ["a.pcap", "b.pcap"]);
        assert!(
            count(&format!("{a}\nmore\n"))
                .unwrap_err()
                .contains("line 2")
        );
    }

    #[test]
    fn keeps_what_came_before_a_cut() {
        let row = row();
        let (rows, provenance) = count(&format!("{row}\n{}", &row[..40])).unwrap();
        assert_eq!(rows, 1);
        assert!(provenance.warnings[0].contains("line 2"));
    }

    #[test]
    fn names_a_bad_line_and_a_newer_version() {
        let row = row();
        assert!(
            count(&format!("{row}\n{{}}\n{row}\n"))
                .unwrap_err()
                .contains("line 2")
        );
        assert!(
            count(r#"{"schema_version":2}"#)
                .unwrap_err()
                .contains("version 2")
        );
        assert!(
            count(r#"{"schema_version":2,"handshakes":[{}]}"#)
                .unwrap_err()
                .contains("version 2")
        );
    }
}
