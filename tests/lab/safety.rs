//! A run destroys nothing of the user's, and nothing of an earlier run's before it is whole itself.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Instant;

use crate::runs::long_run;
use crate::support::*;

fn shell(desk: &Desk, script: &str) -> Ran {
    desk.shell(script).output().unwrap().into()
}

#[test]
fn force_removes_nothing_that_no_run_wrote() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let setup = "mkdir -p mine/charts link pictures keys sweep/01-rtt-1ms \
        && for f in mine/charts/logo.png mine/server.log mine/root.pem pictures/a.png keys/keys.log \
                    sweep/01-rtt-1ms/run.json; do echo mine > $f; done";
    shell(&desk, setup).says(0, "");
    symlink("../pictures", desk.path("link/charts")).unwrap();
    let before = desk.snapshot("");
    for command in [
        "run --handshakes 1",
        "serve --listen 127.0.0.1:0 --duration 1s",
    ] {
        for folder in ["mine", "link", "keys"] {
            desk.exits(
                &format!("{command} --out {folder} --force"),
                2,
                "not known to be",
            );
        }
    }
    desk.exits(
        "run --rtt 1ms,2ms --out sweep --force",
        2,
        "not known to be",
    );
    assert_eq!(desk.snapshot(""), before);
}

#[test]
fn no_result_of_a_run_may_be_an_input_or_another_output() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds(
        "serve --listen 127.0.0.1:0 --sig p256 --mtls --no-capture --duration 1ms --out s",
    );
    desk.succeeds("run --handshakes 1 --out old");
    shell(&desk, "cp s/client.pem chain.pem").says(0, "");
    let before = desk.snapshot("");
    let load = "load 127.0.0.1:1 --cert s/client.pem --insecure --out s --force";
    desk.exits(load, 2, "is also an input");
    let load = "load 127.0.0.1:1 --cert chain.pem --insecure -o chain.pem --force";
    desk.exits(load, 2, "is also an input");
    let own_output = "run --handshakes 1 --out old -o old/run.json --force";
    desk.exits(own_output, 2, "is also another output");
    assert_eq!(desk.snapshot(""), before);

    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a \
        -addext basicConstraints=CA:FALSE -keyout key.pem -out leaf.pem && cat leaf.pem key.pem > chain.pem";
    if available(shell(&desk, make).status == Some(0), "openssl") {
        let own = desk.text("chain.pem");
        for command in [
            "run --handshakes 1",
            "serve --listen 127.0.0.1:0 --duration 1s",
        ] {
            desk.exits(
                &format!("{command} --cert chain.pem --out . --force"),
                2,
                "is also an input",
            );
        }
        assert_eq!(desk.text("chain.pem"), own);
    }
}

#[test]
fn a_folder_of_the_first_release_is_replaced_and_the_users_files_in_it_stay() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    shell(
        &desk,
        "mkdir old old/charts && echo mine | tee old/root.pem old/charts/logo.png",
    )
    .says(0, "");
    for name in Desk::in_fixtures("run").names_in("") {
        fs::copy(fixture("run").join(&name), desk.path("old").join(name)).unwrap();
    }
    fs::set_permissions(desk.path("old/run.json"), Permissions::from_mode(0o664)).unwrap();
    desk.succeeds("run --handshakes 1 --spans off --out old --force");
    let names = "chain.pem charts client.pcapng handshakes.jsonl keys.log report.html root.pem run.json server.pcapng";
    assert_eq!(desk.names_in("old").join(" "), names);
    assert_eq!(desk.text("old/charts/logo.png"), "mine\n");
    let mode = desk
        .path("old/run.json")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!((desk.handshakes("old").len(), mode & 0o777), (1, 0o664));
    assert!(!desk.text("old/report.html").contains(".partial"));
}

#[test]
fn old_results_stay_until_the_new_ones_are_whole() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds("run --handshakes 2 --out old");
    desk.succeeds("run --handshakes 1 --rtt 1ms,2ms --out sweep");
    let before = desk.snapshot("");
    desk.exits("run --out old --force --congestion nosuch", 2, "nosuch");
    // The first limit stops the capture, and the second only the report.
    for (blocks, flags) in [(20, "--out old"), (150, "--out old"), (20, "--out new")] {
        let script = format!("ulimit -f {blocks} && exec $0 run --handshakes 2 {flags} --force");
        shell(&desk, &script).says(2, "cannot write");
        assert_eq!(desk.snapshot(""), before, "{script}");
    }

    // A sweep's run is finished once it is captured, so it is kept beside the old results.
    let script = "ulimit -f 150 && exec $0 run --handshakes 2 --rtt 3ms,4ms --out sweep --force";
    shell(&desk, script).says(2, "sweep/unfinished-1");
    fs::remove_dir_all(desk.path("sweep/unfinished-1")).unwrap();
    assert_eq!(desk.snapshot(""), before);

    let run = desk.start("run --duration 100s --out old --force");
    let has_packets = |name: &String| name.ends_with(".partial/client.pcapng");
    wait_until("it captures", || {
        desk.snapshot("old").keys().any(has_packets)
    });
    signal(&run, "INT");
    Ran::from(run.wait_with_output().unwrap()).says(0, "old/unfinished-1/report.html");
    let mut after = desk.snapshot("");
    after.retain(|name, _| !name.starts_with("old/unfinished-1"));
    assert_eq!(after, before);
}

#[test]
fn continue_makes_a_report_that_was_cut_again_from_its_captures() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    desk.succeeds("run --handshakes 1 --rtt 1ms,2ms --out s");
    shell(&desk, "truncate -s 9000 s/02-rtt-2ms/report.html").says(0, "");
    desk.exits("run --continue s", 0, "2 of the 2 runs");
    assert!(desk.text("s/02-rtt-2ms/report.html").ends_with("</html>\n"));
    assert!(
        !desk
            .snapshot("s")
            .keys()
            .any(|name| name.contains("unfinished"))
    );
}

#[test]
fn a_hang_up_keeps_the_keys_and_spans() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let run = long_run(&desk);
    signal(&run, "HUP");
    Ran::of(run.wait_with_output().unwrap(), 0);
    let first = &desk.handshakes("r")[0];
    assert!(first["server_certificates"].is_array() && first["hosts_us"].is_object());
}

#[test]
fn one_ctrl_c_ends_a_long_planted_delay() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    let run = desk.start("run --server-delay 50s --warm-up 0 --out r");
    let captured = || {
        desk.path("r/client.pcapng")
            .metadata()
            .map_or(0, |file| file.len())
    };
    wait_until("the hello is sent", || captured() > 1500);
    let start = Instant::now();
    signal(&run, "INT");
    Ran::of(run.wait_with_output().unwrap(), 0);
    assert!(start.elapsed().as_secs() < 25, "it sat the delay out");
}

#[test]
fn quic_recovers_a_dropped_server_hello_behind_a_full_window() {
    let Some(desk) = Desk::with_lab() else {
        return;
    };
    for (drop, sig) in [("1", "mldsa65"), ("1-2", "mldsa65"), ("1", "mldsa87")] {
        desk.succeeds(&format!(
            "run --transport quic --rtt 40ms --sig {sig} --drop server:{drop} --handshakes 2 --timeout 10s --out r --force"
        ));
        assert_eq!(desk.record("r")["handshakes"]["completed"], 2, "{drop}");
    }
}

#[test]
fn a_dry_run_spells_out_controls_and_still_reads_back() {
    let desk = Desk::alone();
    desk.write("a.toml", "title = \"a\\u202e\\\"b\\\\\"\n");
    let printed = desk.ok("run a.toml --dry-run");
    assert!(
        printed.contains("\\u202e") && printed.is_ascii(),
        "{printed}"
    );
    desk.write("b.toml", &printed);
    assert_eq!(desk.ok("run b.toml --dry-run"), printed);
}
