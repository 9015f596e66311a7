//! What every suite of the built program shares.

#![allow(dead_code, unused_imports, reason = "each suite uses its own part")]

mod desk;
mod rows;
pub(crate) mod schemas;
mod tshark;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

pub(crate) use desk::{Desk, PROGRAM, Ran, tlsprof};
pub(crate) use rows::{adds_up, each, finding, has_finding, median, millis, number, rows};
pub(crate) use schemas::assert_valid;
pub(crate) use tshark::has_tshark;

pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    repository("fixtures").join(name)
}

/// Says that a test cannot run here, which in CI is a failure.
pub(crate) fn cannot_run(reason: &str) {
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // Past the test harness, which would swallow `eprintln!`.
    let _ = writeln!(std::io::stderr(), "SKIPPED: {reason}");
}

pub(crate) fn available(is_there: bool, what: &str) -> bool {
    if !is_there {
        cannot_run(&format!("a test needs {what}"));
    }
    is_there
}

/// An OpenSSL that has ML-DSA.
pub(crate) fn openssl() -> Option<PathBuf> {
    let has_ml_dsa = |program: &PathBuf| {
        let list = Command::new(program)
            .args(["list", "-signature-algorithms"])
            .output();
        list.is_ok_and(|list| String::from_utf8_lossy(&list.stdout).contains("ML-DSA-65"))
    };
    let named = std::env::var_os("TLSPROF_OPENSSL").map(PathBuf::from);
    let usual = [
        repository("target/tools/openssl/bin/openssl"),
        "openssl".into(),
    ];
    let program = named.into_iter().chain(usual).find(has_ml_dsa);
    available(
        program.is_some(),
        "OpenSSL 3.5 or later; `make test` installs it",
    );
    program
}

/// Whether this command succeeds inside fresh user, network and mount namespaces.
pub(crate) fn works_in_namespaces(command: &str) -> bool {
    let mut probe = Command::new("unshare");
    let probe = probe.args(["-Urnm", "sh", "-c", command]).output();
    let works = probe.is_ok_and(|output| output.status.success());
    available(works, &format!("user namespaces, and in them `{command}`"))
}

pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        let waited = start.elapsed();
        assert!(waited.as_secs() < 120, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Signals the whole process group of something that [`Desk::start`] began, as a terminal does.
pub(crate) fn signal(group: &Child, name: &str) {
    let script = format!("kill -s {name} -- -{}", group.id());
    let status = Command::new("sh").args(["-c", &script]).status();
    assert!(status.unwrap().success());
}

/// Asserts that `text` has `words`, wherever its lines break.
#[track_caller]
pub(crate) fn assert_says(text: &str, words: &str) {
    let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(flat.contains(words), "{words:?} is not in:\n{text}");
}
