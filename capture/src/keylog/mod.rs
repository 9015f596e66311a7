//! TLS key logs (RFC 9850), in the forms in which people save them.

mod growing;
mod lines;
mod overflow;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use growing::Growing;
use lines::Lines;
pub use overflow::EncryptedFile;
use tlsprof_dissect::{ClientRandom, Secrets};

use crate::error::{Error, name_of};
use crate::identify::capture_kind;
use crate::text;

/// Far above the longest real line, an `ECH_CONFIG` with a post-quantum key.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 10;

const BUFFER_BYTES: usize = 2 * MAX_LINE_BYTES;

/// Adds the secrets of key log text, such as a capture embeds. Other lines are ignored.
pub fn parse_key_log(stored: &[u8], secrets: &mut Secrets) {
    let text = text::decode(stored) + "\n";
    Lines::default().parse(text.as_bytes(), secrets);
}

/// A key log file, which may still be growing.
pub struct KeyLog {
    path: PathBuf,
    file: Growing,
    buffer: Vec<u8>,
    /// How much of `buffer` holds a line whose end has not been read.
    unfinished: usize,
    /// That line is not valid as it stands.
    is_cut: bool,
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

            lines: Lines::default(),
        }
    }

    /// Adds the secrets that were written since the last call.
    pub fn read_into(&mut self, secrets: &mut Secrets) -> Result<(), Error> {
        if self.file.restart_if_rotated(&self.path) {
            self.unfinished = 0;
        }
        let Some(stream) = &mut self.file.stream else {
            return Ok(());
        };
        if capture_kind(&stream.start).is_some() {
            return Err(Error::WrongFormat {
                name: name_of(&self.path),
                found: "a capture, not a key log",
                remedy: "Name it as a capture, and any secrets embedded in it are used",
            });
        }
        // A reader stops for good at the end of the file, so each call needs its own.
        let mut text = text::reader(&mut stream.bytes);
        let mut grew = false;
        loop {
            let read = text.read(&mut self.buffer[self.unfinished..]);
            let filled = self.unfinished + read.map_err(|cause| Error::read(&self.path, cause))?;
            if filled == self.unfinished {
                break;
            }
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
        if self.file.stream.is_none() {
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
}
