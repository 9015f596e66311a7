//! TLS key logs (RFC 9850), in the forms in which people save them.

mod growing;
mod lines;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tlsprof_dissect::{ClientRandom, Secrets};

use crate::Error;
use crate::error::name_of;
use crate::identify::capture_kind;
use growing::Growing;
use lines::Lines;

/// Far above the longest real line, an `ECH_CONFIG` with a post-quantum key.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 10;

const BUFFER_BYTES: usize = 2 * MAX_LINE_BYTES;

/// Adds the secrets of key log text, such as a capture embeds. Other lines are ignored.
pub fn parse_key_log(text: &[u8], secrets: &mut Secrets) {
    let mut lines = Lines::default();
    let mut parse = |text: &[u8]| {
        let taken = lines.parse(text, secrets);
        lines.line(&text[taken..], secrets);
    };
    if memchr::memchr(0, text).is_some() {
        let mut copy = text.to_vec();
        let length = narrow(&mut copy);
        parse(&copy[..length]);
    } else {
        parse(text);
    }
}

/// A key log file, which may still be growing.
pub struct KeyLog {
    path: PathBuf,
    file: Growing,
    buffer: Vec<u8>,
    /// How much of `buffer` holds a line whose end has not been read.
    unfinished: usize,
    /// That line does not stand by itself.
    is_cut: bool,
    is_at_start: bool,
    lines: Lines,
}

impl KeyLog {
    /// Opens a key log, plain or compressed.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = Growing::open(path).map_err(|cause| Error::read(path, cause))?;
        Ok(Self::new(path, file))
    }

    /// As [`Self::open`], but the file may be created later.
    pub fn follow(path: impl AsRef<Path>) -> Result<Self, Error> {
        match path.as_ref() {
            path if path.try_exists().is_ok_and(|exists| !exists) => {
                Ok(Self::new(path, Growing::default()))
            }
            path => Self::open(path),
        }
    }

    fn new(path: &Path, file: Growing) -> Self {
        Self {
            path: path.to_owned(),
            file,
            buffer: vec![0; BUFFER_BYTES],
            unfinished: 0,
            is_cut: false,
            is_at_start: true,
            lines: Lines::default(),
        }
    }

    /// Adds the secrets that were written since the last call.
    pub fn read_into(&mut self, secrets: &mut Secrets) -> Result<(), Error> {
        if self.file.restart_if_rotated(&self.path) {
            self.unfinished = 0;
        }
        let mut grew = false;
        while let Some(filled) = self.read()? {
            grew = true;
            let taken = self.lines.parse(&self.buffer[..filled], secrets);
            self.buffer.copy_within(taken..filled, 0);
            self.unfinished = (filled - taken).min(MAX_LINE_BYTES);
        }
        if grew {
            let last = &self.buffer[..self.unfinished];
            self.is_cut = !self.lines.line(last, secrets);
        }
        Ok(())
    }

    /// The unread lines of these connections, and of no other, as text to embed in a capture.
    pub fn excerpt(mut self, connections: HashSet<ClientRandom>) -> Result<Vec<u8>, Error> {
        self.lines.wanted = Some(connections);
        self.read_into(&mut Secrets::default())?;
        Ok(self.lines.excerpt)
    }

    /// What the user should know about the lines so far. No secret is quoted.
    pub fn warnings(&self) -> Vec<String> {
        let name = name_of(&self.path);
        let lines = &self.lines;
        if !self.file.is_open() {
            return vec![format!(
                "{name} was never created, or cannot be read: no secrets were found"
            )];
        }
        let mut all = Vec::new();
        if lines.saw_private_key {
            all.push(format!(
                "{name} holds a private key, which cannot decrypt a handshake. Have the client \
                 or server write a key log (SSLKEYLOGFILE)"
            ));
        } else if let Some(first) = lines.first_malformed {
            all.push(format!(
                "{name}: skipped {} line(s) not of the form `LABEL CLIENT_RANDOM SECRET`, the \
                 first at line {first}",
                lines.malformed
            ));
        }
        if self.is_cut {
            all.push(format!("{name}: skipped the last line, which is cut short"));
        }
        if !lines.saw_secret && !lines.saw_private_key {
            all.push(format!(
                "{name} holds no secrets. Set SSLKEYLOGFILE before the client starts, and check \
                 that its TLS library honours it"
            ));
        }
        all
    }

    /// Reads more text behind the unfinished line, and returns where it ends.
    fn read(&mut self) -> Result<Option<usize>, Error> {
        let room = &mut self.buffer[self.unfinished..];
        let count = self.file.read(room);
        let fresh = &mut room[..count.map_err(|cause| Error::read(&self.path, cause))?];
        if fresh.is_empty() {
            return Ok(None);
        }
        if std::mem::take(&mut self.is_at_start) && capture_kind(fresh).is_some() {
            return Err(Error::WrongFormat {
                name: name_of(&self.path),
                found: "a capture, not a key log",
                remedy: "Name it as a capture: secrets embedded in it are then used",
            });
        }
        Ok(Some(self.unfinished + narrow(fresh)))
    }
}

/// Drops NULs and returns the new length. Key logs are ASCII, so this reads UTF-16 of either byte
/// order, even where PowerShell's `>>` has appended it to plain text.
fn narrow(text: &mut [u8]) -> usize {
    let Some(first) = memchr::memchr(0, text) else {
        return text.len();
    };
    let mut kept = first;
    for index in first..text.len() {
        text[kept] = text[index];
        kept += usize::from(text[kept] != 0);
    }
    kept
}
