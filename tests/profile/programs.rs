//! Each program's time is split truly.

use crate::site::{Site, is_root};
use crate::support::{assert_says, assert_valid, median, number};

fn nginx(workers: u32) -> String {
    let user = if is_root() {
        "user nobody $(id -gn nobody);"
    } else {
        ""
    };
    format!(
        r#"$tools/sbin/nginx -e stderr -p . -c nginx.conf -g "worker_processes {workers}; {user}""#
    )
}

#[test]
fn nginx_s_workers_under_load_leave_little_unexplained() {
    let Some(site) = Site::new() else { return };
    let said = site.run(&format!(
        "under {}; load --clients 20 --handshakes 300; stop QUIT",
        nginx(3)
    ));
    assert!(!said.contains("status"), "{said}");
    assert_says(&said, "post-quantum calls in OpenSSL 3.5");
    assert_says(&said, "on the server alone");
    assert_says(&said, "halves cannot be told apart");
    let rows = site.desk.handshakes("p");
    assert_eq!(rows.len(), 300);
    for row in &rows {
        assert_eq!(row["server_certificates"][0]["signature_bytes"], 3309);
        assert!(
            number(&row["oqs_us"]["sign"]) > 50.0 && number(&row["oqs_us"]["encaps"]) > 5.0,
            "{row}"
        );
    }
    assert!(site.share("server", "other") <= 0.05, "{said}");
    assert_valid("analyze", &site.desk.json("analyze p"));
}

#[test]
fn a_starved_nginx_needs_a_cpu() {
    let Some(site) = Site::new() else { return };
    let said = site.run(&format!(
        "cpu=$(taskset -pc $$ | sed 's/.*[ ,-]//')
        for hog in 1 2 3 4; do taskset -c $cpu sh -c 'while :; do :; done' & hogs=\"$hogs $!\"; done
        under taskset -c $cpu {}; load --clients 20 --handshakes 200; kill $hogs; stop",
        nginx(1)
    ));
    assert!(
        site.share("server", "run_queue") > 0.6 && site.share("server", "other") <= 0.05,
        "{said}"
    );
    assert_says(
        site.summary()["remedies"][0]["remedy"].as_str().unwrap(),
        "more CPU cores",
    );
    assert!(!said.contains("held-back"), "{said}");
}

#[test]
fn a_throttled_haproxy_needs_a_higher_limit_with_a_capture_or_without() {
    let Some(site) = Site::new().filter(|site| site.has("haproxy")) else {
        return;
    };
    let script = "under haproxy -db -f haproxy.cfg; load --clients 12 --handshakes 36; stop USR1";
    let said = site.run(script);
    assert!(site.share("server", "worker_queue") > 0.8, "{said}");
    assert_eq!(
        site.summary()["remedies"][0]["remedy"],
        "Raise the server's connection limit"
    );
    assert_says(&said, "held-back");

    // Without packets, the time in which a full listen queue ignored a client is unknown.
    site.run(&format!(
        "echo '    backlog 64' >>haproxy.cfg; capture='-i lo --force'; {script}"
    ));
    let with_packets = site.each("server", "worker_queue").iter().sum::<f64>() / 36.0;

    let said = site.run(&format!("capture=--force; {script}"));
    assert_says(&said, "Raise the server's connection limit");
    let operations = site.desk.record("p")["profile"]["server"]["operations"].take();
    let queued = operations
        .as_array()
        .unwrap()
        .iter()
        .filter(|operation| operation["kind"] == "worker_queue");
    let without = queued
        .map(|operation| number(&operation["total_us"]))
        .sum::<f64>()
        / 36e3;
    assert!(
        (0.5..2.0).contains(&(without / with_packets)),
        "{without} and {with_packets}"
    );
    assert!(!site.desk.path("p/server.pcapng").exists());
}

#[test]
fn a_sleep_in_a_certificate_callback_is_found_and_the_program_s_callbacks_still_run() {
    let Some(site) = Site::new() else { return };
    let said = site.run(
        "build $tools callbacks.c -o server
        under ./server; load --requests 0 --handshakes 9 || true; stop",
    );
    let found = site.each("server", "application");
    assert!(
        found.len() == 9 && (median(&found) - 20.0).abs() <= 1.0,
        "{found:?}"
    );
    assert_eq!(said.matches("own info").count(), 9);
    assert_eq!(said.matches("own key CLIENT_TRAFFIC_SECRET_0").count(), 9);
    assert_says(&said, "status 143");
}

#[test]
fn python_s_threads_are_entered_though_it_loads_openssl_late() {
    let Some(site) = Site::new() else { return };
    let said =
        site.run("under python3 server.py; load --kx x25519 --requests 0 --handshakes 9; stop");
    let found = site.each("server", "application");
    assert!(
        found.len() == 9 && (median(&found) - 20.0).abs() <= 1.0,
        "{found:?} {said}"
    );
    assert!(median(&site.each("server", "classical")) > 0.1);
    assert_eq!(
        site.desk
            .text("own.keys")
            .matches("SERVER_TRAFFIC_SECRET_0")
            .count(),
        9
    );
}

#[test]
fn s_server_and_its_clients_are_each_split() {
    let Some(site) = Site::new() else { return };
    let said = site.run(
        r#"under $tools/bin/openssl s_server -accept 8443 -www -cert rsa.pem -dcert mldsa65.pem -serverpref
        "$0" profile --out python -i lo -- python3 client.py
        "$0" profile --out curl -i lo -- $tools/bin/curl -sko page https://localhost:8443
        stop"#,
    );
    assert_eq!(said.matches("HTTP/1.0 200 ok").count(), 5, "{said}");
    assert_says(&site.desk.text("page"), "s_server");
    assert!(
        site.each("server", "tls").len() == 6 && median(&site.each("server", "classical")) > 0.1
    );
    let [curl] = <[_; 1]>::try_from(site.desk.handshakes("curl")).unwrap();
    for operation in ["keypair", "decaps", "verify"] {
        assert!(number(&curl["oqs_us"][operation]) > 5.0, "{curl}");
    }
    assert_eq!(curl["oqs_origin"]["certificates_include_signatures"], true);
    assert!(site.desk.path("curl/client.pcapng").exists() && curl["hosts_us"]["server"].is_null());
    for row in site.desk.handshakes("python") {
        assert!(
            number(&row["hosts_us"]["client"]["certificates"]) > 0.0,
            "{row}"
        );
    }
}
