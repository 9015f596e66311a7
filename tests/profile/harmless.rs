//! The program behaves as it would alone, and no more of its secrets leave it than were asked for.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;

use crate::site::Site;
use crate::support::{Desk, assert_says, number, signal, wait_until};

const SERVER: &str = "$tools/bin/openssl s_server -quiet -accept 8443 -www -cert mldsa65.pem";

#[test]
fn input_output_the_exit_status_and_signals_pass_through_without_root() {
    let desk = Desk::alone();
    desk.write("echo.sh", "read line; echo \"got $line\"; exit 7");
    let ran = desk.piping("profile --out a -- /bin/sh echo.sh", b"this\n");
    ran.says(7, "saw no call to a dynamically linked OpenSSL");
    assert!(ran.out.starts_with("got this\n"), "{}", ran.out);

    desk.write(
        "wait.sh",
        "trap ': >hup' HUP; : >ready; while :; do /bin/sleep 0.05; done",
    );
    let mut child = desk.start("profile --out b -- /bin/sh wait.sh");
    wait_until("it runs", || desk.path("ready").exists());
    let only_tlsprof = nix::unistd::Pid::from_raw(child.id() as i32);
    nix::sys::signal::kill(only_tlsprof, nix::sys::signal::SIGHUP).unwrap();
    wait_until("it has the signal", || desk.path("hup").exists());
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(desk.path("b/report.html").exists());
    assert_says(
        &desk.fails("profile --out c -- /nonexistent"),
        "cannot run /nonexistent",
    );
    assert!(!desk.path("c").exists());
}

#[test]
fn only_the_handshake_s_secrets_are_logged_unless_all_are_asked_for() {
    let Some(site) = Site::new() else { return };
    let labels = |flags: &str| {
        site.run(&format!("capture='--force {flags}'; under {SERVER} -pass pass:hunter2; load --handshakes 1; stop"));
        let mut labels = Vec::from_iter(
            site.desk
                .text("p/keys.log")
                .lines()
                .map(|line| line.split(' ').next().unwrap().to_owned()),
        );
        labels.sort();
        labels
    };
    assert_eq!(
        labels(""),
        [
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
            "SERVER_HANDSHAKE_TRAFFIC_SECRET"
        ]
    );
    assert_eq!(
        site.desk
            .path("p/keys.log")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_eq!(labels("--all-secrets").len(), 5);
    assert!(
        ["p/run.json", "p/report.html"]
            .iter()
            .all(|file| !site.desk.text(file).contains("hunter2"))
    );
}

#[test]
fn a_reader_that_stands_still_costs_spans_and_never_holds_the_program_up() {
    let Some(site) = Site::new() else { return };
    let said = site.run(&format!(
        "capture=; under {SERVER}; kill -STOP $profiler
        python3 knock.py; load --handshakes 3; kill -CONT $profiler; stop"
    ));
    assert_says(&said, "were dropped to avoid slowing openssl down");
    let server = site.desk.record("p")["profile"]["server"].take();
    assert_eq!(server["complete"], server["watched"]);
}

#[test]
fn the_program_inherits_no_socket_of_the_capture() {
    let Some(site) = Site::new() else { return };
    let said = site.run(r#""$0" profile --out p -i lo -- ls -l /proc/self/fd"#);
    assert!(
        said.contains("/proc/") && !said.contains("socket:"),
        "{said}"
    );
}

#[test]
fn a_program_with_tls_of_its_own_is_named_at_once_and_still_has_its_cpu_time() {
    let desk = Desk::new();
    let own = desk.program().display();
    let ran = desk.succeeds(&format!(
        "profile --out p --format json -o result.json -- {own} primitives --kx x25519 --sig p256 --calls 20"
    ));
    assert!(
        ran.err
            .lines()
            .next()
            .unwrap()
            .contains("tlsprof has a statically linked TLS library"),
        "{}",
        ran.err
    );
    assert_says(&desk.text("result.json"), "only the program's CPU time");
    let profile = desk.record("p")["profile"].take();
    assert!(
        number(&profile["cpu_us"]) > 1e3 && number(&profile["run_queue_us"]) >= 0.0,
        "{profile}"
    );
}
