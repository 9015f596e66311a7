//! Causes and predictions on captures of real stacks whose truth is known.

mod peer;
mod planted;
mod quic;
mod whatif;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

fn fixtures(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(folder)
}

/// The standard output of a command line that must succeed, run in a folder of fixtures.
fn output(folder: &str, line: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tlsprof"));
    command
        .current_dir(fixtures(folder))
        .env_remove("SSLKEYLOGFILE");
    let done = command.args(line.split_whitespace()).output().unwrap();
    assert!(
        done.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&done.stderr)
    );
    String::from_utf8(done.stdout).unwrap()
}

fn rows(folder: &str, line: &str) -> Vec<Value> {
    let text = output(folder, &format!("{line} --format jsonl"));
    text.lines()
        .map(|row| serde_json::from_str(row).unwrap())
        .collect()
}

fn row(folder: &str, line: &str) -> Value {
    let [row] = rows(folder, line).try_into().expect("one handshake");
    row
}

/// The inputs of each view of a scenario that was captured at both ends.
fn views(name: &str, extension: &str) -> [(&'static str, String); 4] {
    let (client, server) = (
        format!("{name}.client.{extension}"),
        format!("{name}.server.{extension}"),
    );
    [
        (
            "both",
            format!("{client} --peer {server} --keylog {name}.keys"),
        ),
        ("client", format!("{client} --keylog {name}.keys")),
        ("server", format!("{server} --keylog {name}.keys")),
        ("no keys", client),
    ]
}

fn millis(micros: &Value) -> f64 {
    micros.as_f64().expect("a number") / 1e3
}

fn finding<'a>(row: &'a Value, code: &str) -> Option<&'a Value> {
    row["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|finding| finding["code"] == code)
}
