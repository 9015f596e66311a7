//! One target.

use std::io::{self, Write};
use std::net::TcpListener;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::mock::{closed_port, mock, proxy, read_record, relay};
use super::{PATIENT, probe};
use crate::openssl::OpenSsl;
use crate::support::{Desk, assert_says, signal};

/// X25519MLKEM768 and the length of its key share.
const HYBRID_SHARE: [u8; 4] = [0x11, 0xec, 0x04, 0xc0];

fn has(hello: &[u8], wanted: &[u8]) -> bool {
    hello.windows(wanted.len()).any(|bytes| bytes == wanted)
}

#[test]
fn each_kind_of_openssl_server_has_its_verdict_and_its_own_remedy() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    let classical = "ready-but-classical";
    #[rustfmt::skip]
    let cases = [
        ("-groups X25519MLKEM768:x25519", "ready", "X25519MLKEM768", &[0x11ec][..], None),
        ("-groups X25519MLKEM768:MLKEM1024", "post-quantum-only", "X25519MLKEM768", &[0x202, 0x11ec], None),
        ("-groups x25519", classical, "x25519", &[], Some(("no-post-quantum-group", "Add X25519MLKEM768"))),
        ("-groups secp384r1", classical, "p384", &[], Some(("no-post-quantum-group", "Add X25519MLKEM768"))),
        ("-groups x25519/X25519MLKEM768", classical, "x25519", &[0x11ec], Some(("prefers-classical", "ahead of"))),
        ("-groups SecP256r1MLKEM768/x25519", classical, "x25519", &[0x11eb], Some(("other-group", "Add the probed group"))),
        ("-tls1_2", classical, "x25519", &[], Some(("no-tls-1.3", "Enable TLS 1.3"))),
        ("-tls1_2 -Verify 1", classical, "x25519", &[], Some(("no-tls-1.3", "Enable TLS 1.3"))),
    ];
    for (flags, verdict, group, groups, reason) in cases {
        let server = openssl.s_server(flags);
        let arguments = format!("{} {PATIENT} --require post-quantum", server.address);
        let result = probe(&openssl.desk, &arguments, i32::from(verdict == classical));
        assert_eq!(result["verdict"], verdict, "{flags}: {result:#}");
        assert_eq!(result["attempts"][1]["group_name"], group, "{flags}");
        assert_eq!(result["post_quantum_groups"], json!(groups), "{flags}");
        assert_eq!(result["reason"].as_str(), reason.unzip().0, "{flags}");
        assert_eq!(result["hello_retry"], group == "p384", "{flags}");
        assert_eq!(result["hello_retry_us"].is_number(), group == "p384");
        let version = if flags.contains("tls1_2") {
            0x0303
        } else {
            0x0304
        };
        assert_eq!(result["version"], version, "{flags}");
        match reason {
            Some((_, remedy)) => assert_says(result["remedy"].as_str().unwrap(), remedy),
            None => assert!(result["remedy"].is_null()),
        }
    }
}

#[test]
fn a_server_that_shares_nothing_with_the_probe_is_still_told_what_to_change() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    #[rustfmt::skip]
    let cases = [
        ("-tls1_2 -cipher AES128-SHA", "no-tls-1.3", Some(0x0303), &[][..]),
        ("-tls1 -cipher DEFAULT:@SECLEVEL=0", "no-tls-1.3", None, &[]),
        ("-tls1_3 -groups SecP384r1MLKEM1024", "other-group", Some(0x0304), &[0x11ed]),
    ];
    for (flags, reason, version, groups) in cases {
        let server = openssl.s_server(flags);
        let result = probe(&openssl.desk, &format!("{} {PATIENT}", server.address), 2);
        assert_eq!(result["reason"], reason, "{flags}: {result:#}");
        assert_eq!(result["version"].as_u64(), version, "{flags}");
        assert_eq!(result["post_quantum_groups"], json!(groups), "{flags}");
    }
}

#[test]
fn no_certificate_is_checked() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    for certificate in [
        "rsa:2048 -x509v1",
        "rsa:2048 -addext 1.2.3.4=critical,DER:05:00",
        "rsa-pss",
        "ed448",
        "rsa:1024",
    ] {
        openssl.run(&format!(
            "req -config /dev/null -x509 -noenc -subj /CN=leaf -keyout leaf.key -out leaf.pem -newkey {certificate}"
        ));
        for (flags, verdict) in [("", "ready"), ("-tls1_2", "ready-but-classical")] {
            let server = openssl.s_server(&format!("{flags} -cipher DEFAULT:@SECLEVEL=0"));
            let result = probe(&openssl.desk, &format!("{} {PATIENT}", server.address), 0);
            assert_eq!(result["verdict"], verdict, "{certificate}: {result:#}");
        }
    }
}

#[test]
fn a_firewall_that_passes_only_a_hello_without_the_share_is_found() {
    let desk = Desk::new();
    let server = desk.serve("--kx X25519MLKEM768");
    let firewall = proxy(&server.address, |hello| hello.len() < 1024);
    let result = probe(&desk, &format!("{firewall} {PATIENT}"), 2);
    assert_eq!(result["without_share"], "post-quantum", "{result:#}");

    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("ed25519", "");
    for (groups, gets) in [
        ("X25519MLKEM768/x25519", "post-quantum"),
        ("X25519MLKEM768:x25519", "classical"),
    ] {
        let server = openssl.s_server(&format!("-groups {groups}"));
        let firewall = proxy(&server.address, |hello| hello.len() < 1024);
        let result = probe(&desk, &format!("{firewall} {PATIENT}"), 0);
        assert_eq!(result["verdict"], "large-hello", "{result:#}");
        assert_eq!(result["without_share"], gets, "{result:#}");
        assert_eq!(result["post_quantum_groups"], json!([0x11ec]));
        let last = result["follow_ups"].as_array().unwrap().last().unwrap();
        assert_eq!(last["hello_retry_us"].is_number(), gets == "post-quantum");
    }
}

#[test]
fn a_name_that_a_filter_drops_is_not_told_to_wait_longer() {
    let desk = Desk::new();
    let server = desk.serve("--sig p256");
    let address = server.address.clone();
    let filter = mock(move |mut client| match read_record(&mut client)? {
        hello if has(&hello, b"shop.test") => io::copy(&mut client, &mut io::sink()).map(drop),
        hello => relay(client, &address, &hello),
    });
    let result = probe(
        &desk,
        &format!("{filter} --server-name shop.test --timeout 1s"),
        2,
    );
    assert_eq!(result["reason"], "name-blocked", "{result:#}");
    assert_says(result["remedy"].as_str().unwrap(), "filters by SNI");
    assert!(result["version"].is_null() && result["chain_bytes"].is_null());
}

#[test]
fn a_refused_group_is_told_from_a_refused_length_and_from_an_outage() {
    let desk = Desk::new();
    let server = desk.serve("");
    let verdict = |proxy: String| probe(&desk, &format!("{proxy} --require ready"), 1);

    let is_classical = |hello: &[u8]| !has(hello, &HYBRID_SHARE);
    let result = verdict(proxy(&server.address, is_classical));
    assert_eq!(result["verdict"], "group-refused", "{result:#}");
    assert_eq!(result["attempts"][1]["detail"], "illegal_parameter");

    let result = verdict(proxy(&server.address, |hello| hello.len() < 1024));
    assert_eq!(result["verdict"], "large-hello", "{result:#}");

    let seen = AtomicUsize::new(0);
    let is_first = move |_: &[u8]| seen.fetch_add(1, Ordering::Relaxed) == 0;
    let result = verdict(proxy(&server.address, is_first));
    assert_eq!(result["verdict"], "inconsistent", "{result:#}");
}

#[test]
fn every_hello_has_the_server_name_and_every_format_the_verdict() {
    let desk = Desk::new();
    let server = desk.serve("");
    let is_named = |hello: &[u8]| has(hello, b"shop.test");
    let proxy = proxy(&server.address, is_named);
    desk.exits(&format!("probe {proxy}"), 2, "--server-name");

    let named = format!("probe {proxy} --server-name shop.test --require post-quantum");
    assert_says(&desk.ok(&named), "Ready: the server chooses X25519MLKEM768");
    let row = desk.rows(&named).remove(0);
    assert_eq!(
        (&row["verdict"], &row["target"]),
        (&json!("ready"), &json!(proxy))
    );
    let to_file = format!("{named} --format csv --output probe.csv");
    desk.ok(&to_file);
    assert_says(
        &desk.text("probe.csv"),
        ",finished,complete,,X25519MLKEM768,",
    );
    desk.exits(&to_file, 2, "--force");
}

#[test]
fn a_port_without_tls_is_a_failed_run() {
    let desk = Desk::new();
    let web = mock(|mut client| {
        read_record(&mut client)?;
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
    });
    assert_eq!(probe(&desk, &web, 2)["verdict"], "not-tls");

    let silent = mock(|mut client| io::copy(&mut client, &mut io::sink()).map(drop));
    let result = probe(&desk, &format!("{silent} --timeout 300ms"), 2);
    assert_eq!(result["verdict"], "no-handshake");
    assert_eq!(result["attempts"][0]["reached"], "hello-acknowledged");

    let (closed, _kept) = closed_port();
    let result = probe(&desk, &closed, 2);
    assert_eq!(result["verdict"], "no-connection");
    assert_eq!(result["attempts"][0]["ending"], "refused");
}

#[test]
fn ctrl_c_ends_a_hanging_probe_and_leaves_no_file() {
    let desk = Desk::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut child = desk.start(&format!("probe {address} --timeout 60s --output verdict"));
    let _connection = listener.accept().unwrap();
    signal(&child, "INT");
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(desk.names_in(""), [] as [String; 0]);
}

#[test]
fn bad_usage_is_refused_before_any_connection() {
    let desk = Desk::new();
    for (arguments, words) in [
        ("", "HOST[:PORT]"),
        ("--lab black-hole", "KEY=VALUE"),
        ("--lab rt=1ms", "did you mean rtt"),
        ("http://127.0.0.1", "write https://"),
        ("127.0.0.1:x", "is not HOST or HOST:PORT"),
        ("--targets missing", "missing"),
    ] {
        desk.exits(&format!("probe {arguments}"), 2, words);
    }
    let address = mock(|_| Ok(()));
    desk.exits(&format!("probe {address} --kx x25519"), 2, "is classical");
    let quic = format!("probe {address} --transport quic --starttls smtp");
    desk.exits(&quic, 2, "need TCP");
    desk.exits(&format!("probe {address} --timeout 0s"), 2, "above zero");
}
