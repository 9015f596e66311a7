//! A folder with certificates, and scripts that run in a network of their own.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use crate::support::{Desk, Ran, available, millis, repository, works_in_namespaces};

/// `$0` is tlsprof. `under COMMAND…` profiles a server until `stop`, and `load FLAGS…` drives it.
/// `beside COMMAND…` starts a server first, and then profiles it by its id, which is `$server`.
/// `build PREFIX FLAGS…` compiles against the OpenSSL there: `$tools` has 3.5, and `$openssl4` has 4.
const PRELUDE: &str = r#"
set -e
ip link set lo up
program=$0
under() {
    "$program" profile --out p $capture -- "$@" >summary 2>errors &
    profiler=$!
    until ss -Hltn | grep -q :8443; do kill -0 $profiler; sleep 0.05; done
}
beside() {
    "$@" >/dev/null 2>&1 &
    server=$!
    until ss -Hltn | grep -q :8443; do kill -0 $server; sleep 0.05; done
    attach
}
attach() {
    : >errors
    "$program" profile --out p $capture --pid $server >summary 2>errors &
    profiler=$!
    until grep -q Watching errors; do kill -0 $profiler || { cat errors >&2; false; }; sleep 0.05; done
}
stop() { kill -s "${1:-TERM}" $profiler; wait $profiler || echo "status $?"; cat summary errors; }
load() { "$program" load 127.0.0.1:8443 --insecure --no-capture --out load --force "$@" >/dev/null; }
build() { prefix=$1; shift; cc -O2 "$@" -I$prefix/include -L$prefix/lib -Wl,-rpath,$prefix/lib -lssl -lcrypto; }
capture='-i lo'
"#;

pub(crate) struct Site {
    pub(crate) desk: Desk,
    /// One's load must not be another's wait for a CPU.
    _turn: MutexGuard<'static, ()>,
}

impl Site {
    /// It has `mldsa65.pem` and `rsa.pem`, each with its key, and the files of `tests/profile/`.
    pub(crate) fn new() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let has_tools = repository("target/tools/servers/sbin/nginx").exists();
        if !available(has_tools, "conda-forge's nginx; `make test` installs it")
            || !works_in_namespaces("true")
        {
            return None;
        }
        let site = Self {
            desk: Desk::new(),
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
        };
        site.run(
            r#"cp "$tests"/*.* .
            for key in mldsa65 rsa; do
                $tools/bin/openssl req -x509 -newkey $key -noenc -subj /CN=localhost -keyout $key.pem -out $key.pem 2>/dev/null
            done"#,
        );
        Some(site)
    }

    /// All that the script prints. Only real root lets a server change its user.
    #[track_caller]
    pub(crate) fn run(&self, script: &str) -> String {
        let user = if is_root() {
            ""
        } else {
            "--map-current-user --keep-caps"
        };
        // With the first process of its own, all that a failed script started ends too.
        let mut command = self.desk.tool(
            "unshare",
            &format!("{user} --net --pid --fork --kill-child --mount-proc timeout 120 sh -c"),
        );
        command
            .arg(format!("{PRELUDE}{script}"))
            .arg(self.desk.program());
        command
            .env("tools", repository("target/tools/servers"))
            .env("openssl4", repository("target/tools/openssl4"))
            .env("tests", repository("tests/profile"));
        command.env(
            "PATH",
            format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap()),
        );
        let Ran { out, err, .. } = Ran::of(command.output().unwrap(), 0);
        out + &err
    }

    pub(crate) fn has(&self, program: &str) -> bool {
        available(
            self.run(&format!("command -v {program} || true"))
                .contains(program),
            program,
        )
    }

    /// The complete and the failed handshakes of one side, by the program's own account.
    pub(crate) fn counts(&self, side: &str) -> [u64; 2] {
        let side = self.desk.record("p")["profile"][side].take();
        ["complete", "failed"].map(|key| side[key].as_u64().unwrap())
    }

    pub(crate) fn summary(&self) -> Value {
        self.desk.json("analyze p")["summary"].take()
    }

    /// A key of `hosts_us` on one side, in milliseconds, from the least to the most.
    pub(crate) fn each(&self, side: &str, key: &str) -> Vec<f64> {
        let rows = self.desk.handshakes("p");
        let mut times = Vec::from_iter(rows.iter().map(|row| millis(&row["hosts_us"][side][key])));
        times.sort_by(f64::total_cmp);
        times
    }

    /// That key's share of the side's time.
    pub(crate) fn share(&self, side: &str, key: &str) -> f64 {
        let rows = self.desk.handshakes("p");
        self.each(side, key).iter().sum::<f64>()
            / rows
                .iter()
                .map(|row| millis(&row["causes_us"][side]))
                .sum::<f64>()
    }
}

pub(crate) fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}
