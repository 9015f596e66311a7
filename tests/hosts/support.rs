use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_tlsprof");

/// An empty working directory.
pub(crate) struct Desk(tempfile::TempDir);

/// A server in the background, which ends when this is dropped.
pub(crate) struct Listening {
    child: Child,
    pub(crate) address: String,
    /// Kept open, so that the server can go on printing.
    _announcer: Box<dyn Read>,
}

impl Desk {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        command.env_remove("SSLKEYLOGFILE").stdin(Stdio::null());
        command
    }

    /// The standard output of a `tlsprof` that must succeed.
    pub(crate) fn succeeds(&self, arguments: &str) -> String {
        printed(self.command(PROGRAM, arguments).output().unwrap(), 0).0
    }

    /// The message of a `tlsprof` that must end with status 2, on one line.
    pub(crate) fn fails(&self, arguments: &str) -> String {
        let message = printed(self.command(PROGRAM, arguments).output().unwrap(), 2).1;
        message.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn rows(&self, arguments: &str) -> Vec<Value> {
        rows(&self.succeeds(&format!("{arguments} --format jsonl")))
    }

    /// How many connections a `load` without capture completes.
    pub(crate) fn load(&self, server: &Listening, flags: &str) -> u64 {
        let totals = self.rows(&format!("load {} --no-capture {flags}", server.address));
        totals[0]["completed"].as_u64().unwrap()
    }

    /// Starts `serve` on loopback, with its files in `server/`.
    pub(crate) fn serve(&self, flags: &str) -> Listening {
        let arguments = format!(
            "serve --listen 127.0.0.1:0 --out server --force --no-capture --duration 5min --format json {flags}"
        );
        let mut command = self.command(PROGRAM, &arguments);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let announcer = child.stderr.take().unwrap();
        Listening::announced(child, announcer)
    }

    pub(crate) fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}

impl Listening {
    /// Waits until `announcer` names the loopback address that `child` listens on.
    pub(crate) fn announced(child: Child, announcer: impl Read + 'static) -> Self {
        let (mut reader, mut text) = (BufReader::new(announcer), String::new());
        while !text.contains("127.0.0.1:") {
            assert!(reader.read_line(&mut text).unwrap() > 0, "{text}");
        }
        let mut words = text.split([' ', ';', '\n']);
        Self {
            child,
            address: words
                .find(|w| w.starts_with("127.0.0.1:"))
                .unwrap()
                .to_owned(),
            _announcer: Box::new(reader),
        }
    }

    /// Ends `serve` as Ctrl-C does, and returns its totals.
    pub(crate) fn interrupt(mut self) -> Value {
        let script = format!("kill -s INT {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
        let totals = serde_json::from_reader(self.child.stdout.take().unwrap());
        assert!(self.child.wait().unwrap().success());
        totals.unwrap()
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Standard output and standard error.
pub(crate) fn printed(output: Output, status: i32) -> (String, String) {
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert_eq!(output.status.code(), Some(status), "{out}\n{err}");
    (out.into(), err.into())
}

pub(crate) fn rows(jsonl: &str) -> Vec<Value> {
    jsonl
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub(crate) fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Whether this command succeeds inside fresh user, network and mount namespaces.
pub(crate) fn works_in_namespaces(command: &str) -> bool {
    let probe = Command::new("unshare")
        .args(["-Urnm", "sh", "-c", command])
        .output();
    let works = probe.is_ok_and(|output| output.status.success());
    available(works, &format!("user namespaces, and in them `{command}`"))
}

pub(crate) fn available(is_there: bool, what: &str) -> bool {
    if !is_there {
        assert!(std::env::var_os("CI").is_none(), "this test needs {what}");
        // The test harness hides `eprintln!`.
        let _ = writeln!(std::io::stderr(), "SKIPPED: a test needs {what}");
    }
    is_there
}
