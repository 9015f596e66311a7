//! `probe` against servers on loopback. `tests/lab/probe.rs` has the faults of a path.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::Value;

use crate::openssl::OpenSsl;
use crate::support::{Desk, assert_says, assert_valid, signal};

/// A fatal `illegal_parameter`.
const ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 47];
/// X25519MLKEM768 and the length of its key share.
const HYBRID_SHARE: [u8; 4] = [0x11, 0xec, 0x04, 0xc0];

/// The address of a server that lasts as long as the tests do.
fn mock(serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(|c| drop(c.and_then(&serve))));
    address
}

/// A proxy that answers with an alert unless it `likes` the hello.
fn proxy(server: &str, likes: impl Fn(&[u8]) -> bool + Send + 'static) -> String {
    let server = server.to_owned();
    mock(move |mut client| {
        let hello = read_record(&mut client)?;
        if !likes(&hello) {
            return client.write_all(&ALERT);
        }
        let mut server = TcpStream::connect(&server)?;
        server.write_all(&hello)?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &server, &mut &client));
            let _ = io::copy(&mut &client, &mut &server);
            server.shutdown(Shutdown::Both)
        })
    })
}

fn read_record(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut record = vec![0; 5];
    stream.read_exact(&mut record)?;
    let length = u16::from_be_bytes([record[3], record[4]]);
    stream.take(length.into()).read_to_end(&mut record)?;
    Ok(record)
}

#[track_caller]
fn probe(desk: &Desk, arguments: &str, status: i32) -> Value {
    let ran = desk.run(&format!("probe {arguments} --format json"));
    assert_eq!(ran.status, Some(status), "{}{}", ran.out, ran.err);
    let result = serde_json::from_str(&ran.out).unwrap();
    assert_valid("probe", &result);
    result
}

#[test]
fn each_kind_of_openssl_server_has_its_verdict() {
    let Some(openssl) = OpenSsl::find() else {
        return;
    };
    openssl.issue("rsa:2048", "");
    for (flags, verdict, group) in [
        ("", "ready", "X25519MLKEM768"),
        (
            "-groups X25519MLKEM768",
            "post-quantum-only",
            "X25519MLKEM768",
        ),
        ("-groups x25519", "ready-but-classical", "x25519"),
        ("-groups secp384r1", "ready-but-classical", "p384"),
        ("-tls1_2", "ready-but-classical", "x25519"),
    ] {
        let server = openssl.s_server(flags);
        let status = i32::from(verdict == "ready-but-classical");
        let arguments = format!("{} --require post-quantum", server.address);
        let result = probe(&openssl.desk, &arguments, status);
        assert_eq!(result["verdict"], verdict, "{flags}: {result:#}");
        assert_eq!(result["attempts"][1]["group_name"], group, "{flags}");
    }
}

#[test]
fn a_refused_group_is_told_from_a_refused_length_and_from_an_outage() {
    let desk = Desk::new();
    let server = desk.serve("");
    let verdict = |proxy: String| probe(&desk, &format!("{proxy} --require ready"), 1);

    let is_classical = |hello: &[u8]| !hello.windows(4).any(|bytes| bytes == HYBRID_SHARE);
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
    let is_named = |hello: &[u8]| hello.windows(9).any(|bytes| bytes == b"shop.test");
    let proxy = proxy(&server.address, is_named);
    desk.exits(&format!("probe {proxy}"), 2, "--server-name");

    let named = format!("probe {proxy} --server-name shop.test --require post-quantum");
    assert_says(&desk.ok(&named), "Ready: the server chooses X25519MLKEM768");
    assert_eq!(desk.rows(&named)[0]["verdict"], "ready");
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

    // The port of a connection is ours, and nothing listens on it.
    let connection = TcpStream::connect(&silent).unwrap();
    let result = probe(&desk, &connection.local_addr().unwrap().to_string(), 2);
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
        ("--lab transport=quic", "uses TCP only"),
    ] {
        desk.exits(&format!("probe {arguments}"), 2, words);
    }
    let address = mock(|_| Ok(()));
    desk.exits(&format!("probe {address} --kx x25519"), 2, "is classical");
    desk.exits(&format!("probe {address} --timeout 0s"), 2, "above zero");
}
