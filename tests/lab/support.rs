use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_tlsprof");
const NOBODY: u32 = 65534;

/// Runs take turns, so that one's load is not another's queueing.
static TURN: Mutex<()> = Mutex::new(());

/// An empty working directory, and the program as an unprivileged user.
pub(crate) struct Bench {
    home: tempfile::TempDir,
    is_root: bool,
    _turn: MutexGuard<'static, ()>,
}

impl Bench {
    pub(crate) fn new() -> Self {
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let home = tempfile::tempdir().unwrap();
        let is_root = home.path().metadata().unwrap().uid() == 0;
        fs::create_dir(home.path().join("work")).unwrap();
        for folder in [home.path(), &home.path().join("work")] {
            fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
        }
        // The build folder may be closed to other users.
        let copy = home.path().join("tlsprof");
        if is_root && fs::hard_link(PROGRAM, &copy).is_err() {
            assert!(
                Command::new("cp")
                    .arg(PROGRAM)
                    .arg(copy)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        Self {
            home,
            is_root,
            _turn,
        }
    }

    /// A bench on which the lab can be built, unless this host forbids it.
    pub(crate) fn with_lab() -> Option<Self> {
        let bench = Self::new();
        let probe = bench.as_user("unshare").args(["-Urn", "true"]).output();
        let allowed = probe.is_ok_and(|output| output.status.success());
        available(allowed, "user namespaces (see docs/lab.md)").then_some(bench)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join("work").join(name)
    }

    pub(crate) fn program(&self) -> PathBuf {
        if self.is_root {
            self.home.path().join("tlsprof")
        } else {
            PROGRAM.into()
        }
    }

    pub(crate) fn as_user(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.path(""))
            .env_remove("SSLKEYLOGFILE");
        if self.is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Starts the program in a process group of its own, as a shell would. With no `PATH`, it
    /// can lean on no other program.
    pub(crate) fn start(&self, arguments: &str) -> Child {
        let mut command = self.as_user(self.program());
        command
            .args(arguments.split_whitespace())
            .env("PATH", "/nonexistent");
        command
            .process_group(0)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    pub(crate) fn succeeds(&self, arguments: &str) -> Printed {
        Printed::of(self.start(arguments).wait_with_output().unwrap(), 0)
    }

    /// The message of a command that must end with status 2.
    pub(crate) fn fails(&self, arguments: &str) -> String {
        Printed::of(self.start(arguments).wait_with_output().unwrap(), 2).err
    }

    pub(crate) fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub(crate) fn record(&self, run: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{run}/run.json"))).unwrap()
    }

    pub(crate) fn handshakes(&self, run: &str) -> Vec<Value> {
        rows(&self.text(&format!("{run}/handshakes.jsonl")))
    }

    pub(crate) fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<_> = entries
            .map(|e| e.file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// A row for each frame that passes `filter`, and in it each field's values, joined by commas.
    pub(crate) fn tshark(&self, capture: &str, filter: &str, fields: &[&str]) -> Vec<Vec<String>> {
        let mut command = Command::new("tshark");
        command
            .current_dir(self.path(""))
            .args(["-n", "-r", capture, "-Y", filter]);
        command.args(["-o", "tcp.reassemble_out_of_order:TRUE", "-T", "fields"]);
        let keys = self.path(capture).with_file_name("keys.log");
        if keys.exists() {
            command
                .arg("-o")
                .arg(format!("tls.keylog_file:{}", keys.display()));
        }
        command.args(fields.iter().flat_map(|field| ["-e", field]));
        let printed = Printed::of(command.output().unwrap(), 0);
        let cells = |line: &str| line.split('\t').map(str::to_owned).collect();
        printed.out.lines().map(cells).collect()
    }
}

pub(crate) struct Printed {
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Printed {
    pub(crate) fn of(output: Output, status: i32) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{out}\n{err}");
        Self { out, err }
    }
}

pub(crate) fn has_tshark() -> bool {
    available(Command::new("tshark").arg("-v").output().is_ok(), "tshark")
}

fn available(is_there: bool, what: &str) -> bool {
    if !is_there {
        assert!(std::env::var_os("CI").is_none(), "this test needs {what}");
        // Straight to the stream, which the test harness does not hide.
        let notice = format!("SKIPPED: a lab test needs {what}\n");
        std::io::Write::write_all(&mut std::io::stderr(), notice.as_bytes()).unwrap();
    }
    is_there
}

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(name)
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

pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "waited in vain until {what}"
        );
        thread::sleep(Duration::from_millis(10));
    }
}

/// Signals the whole process group, as a terminal does.
pub(crate) fn signal(group: &Child, name: &str) {
    let script = format!("kill -s {name} -- -{}", group.id());
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
}
