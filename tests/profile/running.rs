//! `profile --pid` finds a running server's workers and network, and leaves the server alone.

use crate::site::Site;
use crate::support::{Desk, assert_says};

#[test]
fn workers_in_another_network_namespace_are_watched_and_another_server_is_not() {
    let Some(site) = Site::new() else { return };
    let said = site.run(
        r#"unshare --net sh -c 'ip link set lo up; exec python3 waits.py fork:sleep' &
        server=$!
        inside="nsenter -t $server -n"
        until $inside ss -Hltn | grep -q :8443; do sleep 0.05; done
        $inside $tools/bin/openssl s_server -quiet -accept 8444 -www -cert rsa.pem &
        until $inside ss -Hltn | grep -q :8444; do sleep 0.05; done
        capture="-i lo --filter tcp"; attach
        for port in 8443 8444; do
            $inside "$0" load 127.0.0.1:$port --insecure --no-capture --out $port --kx x25519 --requests 0 --handshakes 6 >/dev/null
        done
        stop INT; kill -0 $server; grep TracerPid /proc/$server/status"#,
    );
    assert!(!said.contains("status"), "{said}");
    assert!(said.contains("TracerPid:\t0"), "{said}");
    assert_eq!(site.counts("server"), [6, 0]);
    let rows = site.desk.handshakes("p");
    let has_spans = rows.iter().filter(|row| !row["hosts_us"].is_null());
    assert_eq!((rows.len(), has_spans.count()), (12, 6));
    assert_says(
        &site.desk.text("p/spans.jsonl"),
        r#"["worker_queue","unread","#,
    );
}

#[test]
fn a_handshake_with_the_same_port_of_another_host_is_not_the_server_s() {
    let Some(site) = Site::new() else { return };
    site.run(
        r#"serve="$tools/bin/openssl s_server -quiet -accept 8443 -www -cert rsa.pem"
        unshare --net $serve &
        far=$!
        until nsenter -t $far -n ss -Hltn | grep -q :8443; do sleep 0.05; done
        ip link add near type veth peer name far netns $far
        ip address add 10.0.0.1/24 dev near; ip link set near up
        nsenter -t $far -n sh -c 'ip address add 10.0.0.2/24 dev far; ip link set far up'
        capture=; beside $serve
        "$0" load 10.0.0.2:8443 --insecure --no-capture --out far --handshakes 5 >/dev/null
        load --handshakes 8; stop"#,
    );
    assert_eq!(site.counts("server"), [8, 0]);
}

#[test]
fn the_watch_ends_after_its_duration_or_with_the_server() {
    let Some(site) = Site::new() else { return };
    let said = site.run(
        r#"beside python3 waits.py loop:sleep
        "$0" profile --out q --pid $server --duration 100ms
        load --kx x25519 --requests 0 --clients 3 --handshakes 6
        kill $server; wait $profiler
        "$0" profile --out r --pid $$ || echo "status $?""#,
    );
    assert_says(&said, "No complete handshake");
    assert_says(
        &site.desk.text("p/spans.jsonl"),
        r#"["worker_queue","listen_queue","#,
    );
    assert_says(&said, "listens on a TCP port");
    assert_says(&said, "status 2");
    assert!(!site.desk.path("r").exists());
}

#[test]
fn a_wrong_process_or_flag_is_an_error() {
    let desk = Desk::new();
    assert_says(
        &desk.fails("profile --pid 4000000000"),
        "no running process 4000000000",
    );
    assert_says(
        &desk.fails("profile --pid 4000000000 -- true"),
        "cannot be used with",
    );
    assert_says(
        &desk.fails("profile --duration 1s -- true"),
        "cannot be used with",
    );
}
