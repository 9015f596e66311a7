//! Many targets.

use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::mock::{closed_port, mock, proxy, read_record};
use super::{PATIENT, probe};
use crate::server::Listening;
use crate::support::{Desk, Ran, assert_says, rows, signal, works_in_namespaces};

fn column(rows: &[Value], field: &str) -> Value {
    rows.iter().map(|row| row[field].clone()).collect()
}

#[test]
fn every_target_is_a_row_in_every_format() {
    let desk = Desk::new();
    let (ready, classical) = (
        desk.serve("--sig p256"),
        desk.serve("--sig p256 --kx x25519"),
    );
    let (ready, classical) = (&ready.address, &classical.address);
    let limited = proxy(ready, |hello| hello.len() < 1024);
    let (dead, _kept) = closed_port();
    let list = format!(
        "\u{feff}# fleet\r\n{dead}\r\n\r\n  https://me:secret@{ready}/a#b  # shop\r\n{classical}\r\n=no host\r\n{limited}"
    );
    desk.write("list", &list);
    let all = format!("--targets list {PATIENT}");

    let result = probe(&desk, &all, 0);
    let endpoints = result["endpoints"].as_array().unwrap();
    let verdicts = json!([
        "no-connection",
        "ready",
        "ready-but-classical",
        "no-connection",
        "large-hello"
    ]);
    assert_eq!(column(endpoints, "verdict"), verdicts);
    assert_eq!(
        column(endpoints, "address"),
        json!([dead, ready, classical, null, limited])
    );
    assert_eq!(endpoints[1]["target"], format!("https://{ready}/a"));
    assert_eq!(endpoints[3]["reason"], "bad-target");
    let summary = json!({"endpoints": 5, "post_quantum": 1, "classical": 1, "not_ready": 1, "unknown": 2, "unfinished": 0});
    assert_eq!(result["summary"], summary);

    let piped = desk.piping(
        &format!("probe - {PATIENT} --format jsonl"),
        list.as_bytes(),
    );
    piped.says(0, "standard input, line 6");
    assert_eq!(column(&rows(piped.out), "verdict"), verdicts);

    let csv = desk.ok(&format!("probe {all} --format csv"));
    assert!(csv.starts_with("target,address,transport,"), "{csv}");
    assert_eq!(csv.lines().count(), 6);
    assert_says(&csv, "'=no host,,tcp,");
    assert_says(&csv, " 4587 4588 4589 ");

    let gated = desk.run(&format!("probe {all} --require ready --report page"));
    gated.says(1, &format!("gate failed: {limited}: "));
    assert_eq!(gated.err.matches("gate failed").count(), 3);
    for shown in [gated.out, desk.text("page/report.html")] {
        assert_says(&shown, "1 of 5 negotiate ML-KEM.");
        // The page has a list of its headings at the top.
        let at = |words: &str| {
            shown
                .rfind(words)
                .unwrap_or_else(|| panic!("{words}: {shown}"))
        };
        assert!(
            at("rejects the hybrid") < at(&limited) && at(&limited) < at("Enable a post-quantum"),
            "{shown}"
        );
        assert!(at("Nothing to change") < at(&format!("https://{ready}")));
        assert!(!shown.contains("secret"));
    }

    let two = format!("probe {ready} {classical} {PATIENT} --require");
    desk.ok(&format!("{two} ready"));
    desk.exits(&format!("{two} post-quantum"), 1, "chose a classical group");
    assert_eq!(
        probe(&desk, &format!("{dead} {dead}"), 2)["summary"]["unknown"],
        2
    );
    desk.exits(
        &format!("probe {all} --output list --force"),
        2,
        "is also an input",
    );
    desk.write("key", format!("-----BEGIN PRIVATE KEY-----\n{dead}\n"));
    desk.exits("probe --targets key", 2, "holds a private key");
    desk.write("comments", "# nothing\n\n");
    desk.exits("probe --targets comments", 2, "holds no target");
}

#[test]
fn every_address_of_a_name_is_probed() {
    if !works_in_namespaces("mount --bind /dev/null /etc/hosts") {
        return;
    }
    let desk = Desk::new();
    let serve = |address: &str, flags| {
        let common = "--out server --force --no-capture --duration 5min --sig p256";
        desk.start(&format!("serve --listen {address} {common} {flags}"))
    };
    let current = Listening::of(serve("127.0.0.1:0", ""));
    let port = current.address.rsplit(':').next().unwrap();
    let stale = Listening::of(serve("127.0.0.1:0", "--kx x25519"));
    let (second, to) = (
        TcpListener::bind(format!("127.0.0.2:{port}")).unwrap(),
        stale.address.clone(),
    );
    thread::spawn(move || {
        (second.incoming().flatten()).for_each(|client| drop(super::mock::relay(client, &to, &[])))
    });
    desk.write("hosts", "127.0.0.2 shop.test\n127.0.0.1 shop.test\n");
    desk.write("nsswitch.conf", "hosts: files\n");
    desk.write("host.conf", "multi on\n");
    let probe = |arguments: String| -> Ran {
        let mounts = "for f in hosts nsswitch.conf; do mount --bind $f /etc/$f || exit 9; done";
        let mut command = desk.tool("unshare", "-Urm sh -c");
        command.arg(format!("{mounts}; \"$0\" probe {arguments} {PATIENT}"));
        command
            .arg(desk.program())
            .env("RESOLV_HOST_CONF", "host.conf");
        command.output().unwrap().into()
    };

    let fleet = rows(probe(format!("shop.test:{port} gone.test --format jsonl")).out);
    let addresses = json!([current.address, format!("127.0.0.2:{port}"), null]);
    assert_eq!(column(&fleet, "address"), addresses);
    assert_eq!(
        column(&fleet, "reason"),
        json!([null, "no-post-quantum-group", "unresolved"])
    );

    let single = probe(format!("shop.test:{port} --require post-quantum"));
    single.says(
        1,
        &format!("shop.test:{port} at 127.0.0.2: the server chose a classical"),
    );
    assert_says(&single.out, "differs at 1 of this name's 2 addresses");
    probe(format!("shop.test:{port} --ipv6")).says(2, "no address of the chosen IP version");
}

#[test]
fn an_address_to_which_this_host_has_no_route_is_not_blamed() {
    if !works_in_namespaces("true") {
        return;
    }
    let desk = Desk::new();
    for transport in ["tcp", "quic"] {
        // This namespace has no interface that is up.
        let mut command = desk.tool("unshare", "-Urn");
        command
            .arg(desk.program())
            .args(["probe", "[2001:db8::1]", "--transport", transport]);
        Ran::from(command.output().unwrap()).says(2, "Probe from a host that has a route");
    }
}

#[test]
fn addresses_are_probed_side_by_side_within_the_bound_and_each_one_at_a_time() {
    const JOBS: usize = 3;
    #[derive(Default)]
    struct Gauge {
        now: AtomicUsize,
        most: AtomicUsize,
    }
    let all = Arc::<Gauge>::default();
    let each = [(); JOBS + 2].map(|()| Arc::<Gauge>::default());
    let began = Instant::now();
    let targets = each.clone().map(|own| {
        let all = all.clone();
        let address = mock(move |mut client| {
            read_record(&mut client)?;
            for gauge in [&all, &own] {
                gauge
                    .most
                    .fetch_max(gauge.now.fetch_add(1, SeqCst) + 1, SeqCst);
            }
            // The first connections wait for each other.
            while all.most.load(SeqCst) < JOBS && began.elapsed().as_secs() < 30 {
                thread::sleep(Duration::from_millis(5));
            }
            thread::sleep(Duration::from_millis(20));
            for gauge in [&all, &own] {
                gauge.now.fetch_sub(1, SeqCst);
            }
            client.write_all(b"not TLS")
        });
        format!("{address} https://{address}")
    });
    let arguments = format!("{} {PATIENT} --jobs {JOBS}", targets.join(" "));
    let result = probe(&Desk::new(), &arguments, 2);
    assert_eq!(result["summary"]["endpoints"], 2 * each.len());
    assert_eq!(all.most.load(SeqCst), JOBS);
    assert!(each.iter().all(|own| own.most.load(SeqCst) == 1));
}

#[test]
fn ctrl_c_keeps_what_is_done_and_fails_the_gate() {
    let desk = Desk::new();
    let server = desk.serve("--sig p256");
    let (connected, is_hanging) = mpsc::channel();
    let silent = mock(move |mut client| {
        client.read_exact(&mut [0])?;
        let _ = connected.send(());
        io::copy(&mut client, &mut io::sink()).map(drop)
    });
    let child = desk.start(&format!(
        "probe {} {silent} {silent} --jobs 1 --timeout 10min --require ready --format json --output done",
        server.address
    ));
    is_hanging.recv_timeout(Duration::from_secs(120)).unwrap();
    signal(&child, "INT");
    Ran::from(child.wait_with_output().unwrap()).says(1, "left out 2 endpoints");
    let result: Value = serde_json::from_str(&desk.text("done")).unwrap();
    assert_eq!(result["summary"]["unfinished"], 2);
    assert_eq!(
        column(result["endpoints"].as_array().unwrap(), "verdict"),
        json!(["ready"])
    );
}
