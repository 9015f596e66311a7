//! Reading back the results that `--format json` and `--format jsonl` wrote.

use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tlsprof_dissect::{Handshake, Provenance, SCHEMA_VERSION};

/// Far above any handshake's row.
const LONGEST_LINE: u64 = 64 << 20;
/// A whole document names its list of handshakes, or its summary, within this many bytes.
const OPENING_BYTES: usize = 256;
const REMEDY: &str =
    "Name a capture, a run's folder, or what `analyze --format json` or `jsonl` wrote";

/// Stored results that cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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

/// Whether a file that starts with these bytes holds JSON, and so is no capture.
pub fn is_stored(opening: &[u8]) -> bool {
    opening.trim_ascii_start().starts_with(b"{")
}

/// Streams stored handshakes to `each`, until it returns `false`.
///
/// Only `--format json` keeps the provenance; for JSON Lines it is empty.
pub fn read_stored(
    mut reader: impl BufRead,
    each: &mut dyn FnMut(Handshake) -> bool,
) -> Result<Provenance, StoredError> {
    let opening = reader.fill_buf()?;
    let opening = String::from_utf8_lossy(&opening[..opening.len().min(OPENING_BYTES)]);
    if !opening.contains("\"handshakes\":") && !opening.contains("\"summary\":") {
        return read_lines(reader, each);
    }
    let mut stream = Stream {
        each,
        stopped: false,
        version: SCHEMA_VERSION,
    };
    match serde_json::Deserializer::from_reader(reader).deserialize_map(&mut stream) {
        _ if stream.version != SCHEMA_VERSION => Err(StoredError::Version(stream.version)),
        Err(_) if stream.stopped => Ok(Provenance::default()),
        result => result.map_err(StoredError::Document),
    }
}

fn read_lines(
    mut reader: impl BufRead,
    each: &mut dyn FnMut(Handshake) -> bool,
) -> Result<Provenance, StoredError> {
    let mut provenance = Provenance::default();
    let mut text = Vec::new();
    for line in 1.. {
        text.clear();
        if reader
            .by_ref()
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut text)?
            == 0
        {
            break;
        }
        match serde_json::from_slice::<Handshake>(&text) {
            Ok(row) if row.schema_version != SCHEMA_VERSION => {
                return Err(StoredError::Version(row.schema_version));
            }
            Ok(row) => {
                if !each(row) {
                    break;
                }
            }
            Err(_) if text.trim_ascii().is_empty() => {}
            Err(cause) if cause.is_eof() && line > 1 && reader.fill_buf()?.is_empty() => {
                let warning =
                    format!("The stored results are cut short in line {line}, which was left out.");
                provenance.warnings.push(warning);
            }
            Err(cause) => return Err(bad_row(line, &text, &cause)),
        }
    }
    Ok(provenance)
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
            self.stopped = !(self.each)(handshake);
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
