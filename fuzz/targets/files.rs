//! Any bytes as a capture file, down to its TCP segments and UDP datagrams.

#![no_main]

use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use tempfile::TempDir;
use tlsprof_capture::{Batch, Files, Input, Source};
use tlsprof_dissect::{Decoder, Timestamp};

/// A small compressed input can hold millions of frames, which only waste the fuzzer's time.
const MAX_FRAMES: usize = 20_000;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

fuzz_target!(|data: &[u8]| {
    // From disk, because only there are secrets read from the end and several files merged.
    let whole = Files::open(&[write("a", data)]).ok().and_then(read);
    let twice = Files::open(&[write("b", data), FOLDER.path().join("a")])
        .ok()
        .and_then(read);
    let trickle = Input::from_reader("trickle", Trickle(Cursor::new(data.to_vec())), 0)
        .and_then(|input| Files::new(vec![input], false));
    // A decompressor yields more or less before an error, depending on how it is fed.
    let is_compressed = matches!(data.first(), Some(0x1f | 0x28 | 0x50..=0x5f));
    if let (Some(whole), Some(twice), false) = (whole, twice, is_compressed) {
        assert_eq!(twice.len(), 2 * whole.len());
        assert_eq!(Some(whole), trickle.ok().and_then(read));
    }
});

fn write(name: &str, data: &[u8]) -> PathBuf {
    let path = FOLDER.path().join(name);
    std::fs::write(&path, data).unwrap();
    path
}

/// The time and length of each frame.
fn read(mut files: Files) -> Option<Vec<(Timestamp, usize)>> {
    let (mut batch, mut decoder, mut frames) = (Batch::default(), Decoder::default(), Vec::new());
    while files.fill(&mut batch).ok()? {
        for frame in batch.frames() {
            assert!(frame.bytes.len() <= frame.wire_len as usize);
            decoder.decode(&frame);
            frames.push((frame.at, frame.bytes.len()));
        }
        if frames.len() > MAX_FRAMES {
            return None;
        }
    }
    let _ = (files.warnings(), decoder.warnings(), decoder.unusable());
    Some(frames)
}

/// Hands out a few bytes at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(37).read(buffer)
    }
}
