//! Any bytes as a key log: embedded in a capture, and as a file that grows.

#![no_main]

use std::io::Write;

use libfuzzer_sys::fuzz_target;
use tempfile::NamedTempFile;
use tlsprof_capture::{KeyLog, parse_key_log};
use tlsprof_dissect::Secrets;

fuzz_target!(|data: &[u8]| {
    let mut at_once = Secrets::default();
    parse_key_log(data, &mut at_once);

    let mut file = NamedTempFile::new().unwrap();
    let (mut log, mut followed) = (KeyLog::open(file.path()).unwrap(), Secrets::default());
    for piece in data.chunks(data.len() / 3 + 1) {
        file.write_all(piece).unwrap();
        if log.read_into(&mut followed).is_err() {
            return;
        }
    }
    // More is possible: a line can be well formed where a read happened to cut it.
    assert!(followed.len() >= at_once.len());
    for warning in log.warnings() {
        let mut words = warning.split(|c: char| !c.is_ascii_hexdigit());
        assert!(words.all(|digits| digits.len() < 16), "{warning}");
    }
});
