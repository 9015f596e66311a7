//! From outside, the planted cause is the largest in programs that cannot be entered.
//!
//! The bounds allow for a busy machine. `benches/profile/outside.py` holds the targets.

use std::fs;
use std::path::Path;

use crate::site::Site;
use crate::support::{assert_says, assert_valid, available, median, number};

const LOAD: &str = "load --kx x25519 --server-name a.test";

fn with(program: &str) -> Option<Site> {
    Site::new().filter(|site| site.has(program))
}

fn with_go_server() -> Option<Site> {
    let site = with("go")?;
    site.run(&format!(
        "GOCACHE='{}/go' go build server.go
        $tools/bin/openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost -keyout p256.pem -out p256.pem",
        env!("CARGO_TARGET_TMPDIR")
    ));
    Some(site)
}

#[track_caller]
fn assert_blames(site: &Site, said: &str, cause: &str, remedy: &str) {
    assert!(site.share("server", cause) > 0.6, "{said}");
    let summary = site.summary();
    assert_says(summary["remedies"][0]["remedy"].as_str().unwrap(), remedy);
    assert_says(said, "watched from outside, with a sample every");
    assert!(number(&summary["server_sampling_us"]) > 0.0);
    assert!(summary["oqs_share"].is_null() && summary["oqs_us"].is_null());
    let stored = site.desk.text("p/handshakes.jsonl");
    for advice in ["Profile the server", "Run the server under"] {
        assert!(!said.contains(advice) && !stored.contains(advice), "{said}");
    }
    assert_valid("analyze", &site.desk.json("analyze p"));
}

#[test]
fn java_with_one_thread_needs_more() {
    let Some(site) = with("javac") else { return };
    let said = site.run(&format!(
        "$tools/bin/openssl pkcs12 -export -in rsa.pem -out rsa.p12 -passout pass:password
        under java -XX:TieredStopAtLevel=1 Server.java 1 20
        {LOAD} --clients 10 --handshakes 40; stop"
    ));
    assert_says(&said, "java is Java");
    assert_blames(&site, &said, "worker_queue", "more workers");
    assert_eq!(site.counts("server"), [40, 0]);
}

#[test]
fn node_s_stalled_event_loop_is_a_queue_with_a_capture_or_without() {
    let Some(site) = with("node") else { return };
    let load = format!("{LOAD} --clients 3 --handshakes 12; stop");
    let said = site.run(&format!("beside node server.js 100 TLSv1.2; {load}"));
    assert_blames(&site, &said, "worker_queue", "more workers");
    assert_eq!(site.counts("server"), [12, 0]);

    let said = site.run(&format!(
        "capture=--force; beside node server.js 100; {load}"
    ));
    for words in ["12 handshakes took", "more workers", "with a sample every"] {
        assert_says(&said, words);
    }
    assert!(!site.desk.path("p/server.pcapng").exists());
}

#[test]
fn go_s_sleep_in_a_callback_is_blocked() {
    let Some(site) = with_go_server() else { return };
    // The script hides the program, and calls OpenSSL before it.
    let said = site.run(&format!(
        "under sh -c '$tools/bin/openssl ciphers >/dev/null; exec ./server sleep 100ms'
        {LOAD} --clients 3 --handshakes 12; stop"
    ));
    assert_blames(&site, &said, "blocked", "the call that blocks");
}

#[test]
fn go_under_a_cpu_limit_needs_a_higher_one() {
    let Some(site) = with_go_server() else { return };
    let (parent, file) = match Path::new("/sys/fs/cgroup/cpu").exists() {
        true => ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us"),
        false => ("/sys/fs/cgroup", "cpu.max"),
    };
    let cgroup = Cgroup(format!("{parent}/tlsprof-test-{}", std::process::id()));
    let limited =
        fs::create_dir(&cgroup.0).and_then(|()| fs::write(format!("{}/{file}", cgroup.0), "5000"));
    if !available(limited.is_ok(), "the right to make a cgroup") {
        return;
    }
    let said = site.run(&format!(
        "under sh -c 'echo $$ >{}/cgroup.procs; exec ./server compute 5ms'
        {LOAD} --clients 2 --handshakes 12; stop",
        cgroup.0
    ));
    assert_blames(&site, &said, "run_queue", "CPU limit");
    assert!(!said.contains("Give the server more CPU cores"), "{said}");
}

struct Cgroup(String);

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
fn another_thread_s_computing_is_not_charged_to_a_handshake_that_sleeps() {
    let Some(site) = Site::new() else { return };
    let said = site.run(&format!(
        "beside python3 threads.py; {LOAD} --requests 0 --handshakes 9; stop"
    ));
    assert!(site.share("server", "computing") < 0.1, "{said}");
    let unblamed = site.share("server", "other") + site.share("server", "blocked");
    assert!(unblamed > 0.6, "{said}");
    assert!(!said.contains("Profile the server"), "{said}");
}

#[test]
fn the_lab_s_server_looks_the_same_from_outside_as_from_inside() {
    for model in ["event", "pool --workers 2", "thread"] {
        let Some(site) = Site::new() else { return };
        let said = site.run(&format!(
            r#"beside "$0" serve --listen 127.0.0.1:8443 --sig p256 --no-capture --out s \
                --server-delay 100ms --server-model {model}
            load --clients 4 --handshakes 12; stop; kill $server; wait $server"#
        ));
        let exact = site
            .desk
            .rows("analyze p/server.pcapng --spans s/spans.jsonl");
        for (inside, outside) in [("worker_queue", "worker_queue"), ("application", "blocked")] {
            let truth = exact
                .iter()
                .map(|row| number(&row["hosts_us"]["server"][inside]) / 1e3);
            let truth = median(&Vec::from_iter(truth));
            let found = median(&site.each("server", outside));
            assert!(
                (found - truth).abs() < 30.0 + truth / 10.0,
                "{model}: {found} ms of {outside}, not {truth}\n{said}"
            );
        }
    }
}
