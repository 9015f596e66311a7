//! Reads the files under `/proc` whose lines are `name: value`.

use std::fs;

/// The first value of this name in the file at `path`.
pub fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}

/// The bytes of a field whose value is a number of `kB`.
pub fn bytes(path: &str, name: &str) -> Option<u64> {
    let value = field(path, name)?;
    Some(value.trim_end_matches(" kB").parse::<u64>().ok()? << 10)
}
