//! A full disk is reported at once, and costs no handshake its place in the summary.

use crate::site::Site;
use crate::support::assert_says;

const SMALL_DISK: &str = "mkdir p; mount -t tmpfs -o size=200k tmpfs p";

#[test]
fn profile_says_so_while_the_program_runs_and_still_sums_up_every_handshake() {
    for capture in ["", "-i lo"] {
        let Some(site) = Site::new() else { return };
        let said = site.run(&format!(
            "{SMALL_DISK}; capture='{capture}'
            under $tools/bin/openssl s_server -quiet -accept 8443 -www -cert mldsa65.pem
            load --requests 0 --handshakes 150
            for try in $(seq 200); do grep -q space errors || sleep 0.05; done
            cp errors meanwhile; stop; cp p/run.json . || true"
        ));
        assert_says(&site.desk.text("meanwhile"), "No space left on device");
        assert_says(&said, "150 handshakes took");
        assert_says(&said, "status 2");
        assert_says(&site.desk.text("run.json"), "No space left on device");
    }
}

#[test]
fn a_disk_that_fills_only_after_the_last_handshake_does_not_take_the_summary() {
    for capture in ["", "-i lo"] {
        let Some(site) = Site::new() else { return };
        let said = site.run(&format!(
            "{SMALL_DISK}; capture='{capture}'
            under $tools/bin/openssl s_server -quiet -accept 8443 -www -cert rsa.pem
            load --requests 0 --handshakes 9
            until [ $(wc -l <p/spans.jsonl) = 9 ]; do sleep 0.05; done
            cat /dev/zero >p/filler 2>/dev/null || stop"
        ));
        assert_says(&site.desk.text("summary"), "9 handshakes");
        assert_says(&said, "No space left on device");
        assert_says(&said, "status 2");
    }
}

#[test]
fn serve_and_load_stop_and_still_give_their_totals() {
    let Some(site) = Site::new() else { return };
    let halves = [
        r#"$tools/bin/openssl s_server -quiet -accept 8443 -www -cert mldsa65.pem &
        until ss -Hltn | grep -q :8443; do sleep 0.05; done
        "$0" load 127.0.0.1:8443 --insecure --requests 0 --duration 5min --out p || echo "status $?""#,
        r#"("$0" serve --listen 127.0.0.1:8443 --spans off --out p || echo "status $?") &
        until ss -Hltn | grep -q :8443; do sleep 0.05; done
        load --handshakes 60 || true; wait"#,
    ];
    for half in halves {
        let said = site.run(&format!("rm -rf p; {SMALL_DISK}\n{half}"));
        for words in ["No space left on device", "Completed", "status 2"] {
            assert_says(&said, words);
        }
    }
}
