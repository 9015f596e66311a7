//! `capture` on a veth pair between two network namespaces, with OpenSSL at both ends.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::sample::{analyze_without_keys, read, stderr};
use crate::support::{Desk, available, cannot_run, repository, rows, wait_until};

const PATIENCE: Duration = Duration::from_secs(60);
const PROGRAM: &str = env!("CARGO_BIN_EXE_tlsprof");

/// A child whose output arrives by the line, and which dies with the test.
struct Process {
    child: Child,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Process {
    fn start(command: &mut Command) -> Option<Self> {
        fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
            let (sender, receiver) = mpsc::channel();
            let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
            thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
            receiver
        }
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().ok()?;
        let (stdout, stderr) = (lines(child.stdout.take()?), lines(child.stderr.take()?));
        Some(Self {
            child,
            stdout,
            stderr,
        })
    }

    fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    fn row(&self) -> Value {
        serde_json::from_str(&self.stdout.recv_timeout(PATIENCE).expect("no row came")).unwrap()
    }

    /// Waits for the end, and returns the exit status, the unread rows and the messages.
    fn finish(mut self) -> (Option<i32>, Vec<Value>, String) {
        let all = |lines: &Receiver<String>| {
            std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let (rows, messages) = (rows(all(&self.stdout).as_bytes()), all(&self.stderr));
        (self.child.wait().unwrap().code(), rows, messages)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn says(lines: &Receiver<String>, text: &str) -> bool {
    std::iter::from_fn(|| lines.recv_timeout(PATIENCE).ok()).any(|line| line.contains(text))
}

/// The client's namespace has `near`, 10.7.0.1; the server listens behind `far`, on 10.7.0.2.
struct Network {
    client_side: Process,
    server: Process,
    desk: Desk,
}

impl Network {
    fn new() -> Option<Self> {
        let network = Self::build();
        if network.is_none() {
            cannot_run("live capture needs user namespaces, unshare, nsenter, ip and openssl");
        }
        network
    }

    fn build() -> Option<Self> {
        let desk = Desk::new();
        let mut unshare = Command::new("unshare");
        let client_side =
            Process::start(unshare.args(["-Urn", "sh", "-c", "echo ready; exec cat"]))?;
        says(&client_side.stdout, "ready").then_some(())?;
        let holder = client_side.child.id();
        let script = format!(
            "ip link add far type veth peer name near netns {holder}
             ip address add 10.7.0.2/24 dev far && ip link set far up
             nsenter -t {holder} -n sh -c 'ip address add 10.7.0.1/24 dev near && ip link set near up'
             openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=live \
                 -keyout server.pem -out server.pem
             exec openssl s_server -accept 10.7.0.2:4433 -www"
        );
        let mut server = enter(&client_side, &desk);
        let server = Process::start(server.args(["unshare", "-n", "sh", "-ec", &script]))?;
        says(&server.stdout, "ACCEPT").then_some(Self {
            client_side,
            server,
            desk,
        })
    }

    fn command(&self, words: &str) -> Command {
        let mut command = enter(&self.client_side, &self.desk);
        command.args(
            words
                .split(' ')
                .map(|word| if word == "tlsprof" { PROGRAM } else { word }),
        );
        command
    }

    fn capture(&self, flags: &str) -> Process {
        let words = format!("tlsprof capture -i near --format jsonl {flags}");
        let capture = Process::start(&mut self.command(&words)).unwrap();
        let first = capture.stderr.recv_timeout(PATIENCE).unwrap();
        assert!(first.contains("Capturing on near"), "{first}");
        capture
    }

    /// Starts to fetch a page from the server, under this server name.
    fn connect(&self, name: &str) -> Process {
        let words = format!(
            "openssl s_client -ign_eof -state -connect 10.7.0.2:4433 -keylogfile keys -servername {name}"
        );
        let mut client = Process::start(&mut self.command(&words)).unwrap();
        client
            .child
            .stdin
            .take()
            .unwrap()
            .write_all(b"GET / HTTP/1.0\r\n\r\n")
            .unwrap();
        client
    }

    fn fetch(&self, name: &str) {
        assert!(says(&self.connect(name).stdout, "</HTML>"));
    }

    fn analyze(&self, name: &str) -> Vec<Value> {
        rows(
            &analyze_without_keys(&[self.desk.path(name)])
                .output()
                .unwrap()
                .stdout,
        )
    }
}

fn enter(holder: &Process, desk: &Desk) -> Command {
    let mut command = Command::new("nsenter");
    command.args([
        "-U",
        "-n",
        "--preserve-credentials",
        "-t",
        &holder.child.id().to_string(),
    ]);
    command
        .current_dir(desk.path(""))
        .env_remove("SSLKEYLOGFILE");
    command
}

#[test]
fn handshakes_print_as_they_finish_with_keys_from_a_growing_log() {
    let Some(network) = Network::new() else {
        return;
    };
    let capture = network.capture("--keylog keys --write all.pcapng tcp port 4433");
    let mut live = Vec::new();
    for name in ["one", "two"] {
        network.fetch(name);
        let row = capture.row();
        assert_eq!(
            (&row["sni"], &row["outcome"]),
            (&name.into(), &"complete".into())
        );
        assert_eq!(row["server_certificates"].as_array().map(Vec::len), Some(1));
        live.push(row);
    }
    for thread in fs::read_dir(format!("/proc/{}/task", capture.child.id())).unwrap() {
        let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
        assert!(status.contains("CapPrm:\t0000000000000000") && status.contains("NoNewPrivs:\t1"));
    }
    capture.signal(Signal::SIGINT);
    let (status, rest, messages) = capture.finish();
    assert_eq!((status, rest.len()), (Some(0), 0), "{messages}");
    assert!(messages.contains("the kernel dropped 0"), "{messages}");

    let offline = network.analyze("all.pcapng");
    assert_eq!(offline.len(), 2);
    for (live, offline) in live.iter().zip(offline) {
        assert_eq!(
            (&live["latency_us"], &live["last_frame"]),
            (&offline["latency_us"], &offline["last_frame"])
        );
        assert!(
            offline["server_certificates"].is_null(),
            "secrets were embedded unasked"
        );
    }
}

#[test]
fn a_recording_of_handshakes_holds_their_packets_and_secrets_alone() {
    let Some(network) = Network::new() else {
        return;
    };
    network.fetch("before");
    let capture =
        network.capture("--keylog keys -w kept --only-handshakes --embed-secrets --count 1");
    network.fetch("during");
    let (status, live, messages) = capture.finish();
    assert_eq!((status, live.len()), (Some(0), 1), "{messages}");

    let path = network.desk.path("kept");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let [offline] = network.analyze("kept").try_into().unwrap();
    for field in [
        "latency_us",
        "wire_bytes",
        "messages",
        "server_certificates",
    ] {
        assert_eq!(offline[field], live[0][field], "{field}");
    }
    let contents = read(std::slice::from_ref(&path));
    assert_eq!(offline["last_frame"], contents.packets.len());
    let secrets = String::from_utf8(contents.secrets_before_packets).unwrap();
    let random = offline["client_random"].as_str().unwrap();
    assert!(secrets.trim_end().lines().all(|line| line.contains(random)));

    let mut tshark = Command::new("tshark");
    tshark
        .args([
            "-d",
            "tcp.port==4433,tls",
            "-Y",
            "tls.handshake.type==11",
            "-r",
        ])
        .arg(path);
    match tshark.output() {
        Ok(output) => assert!(!output.stdout.is_empty(), "{}", stderr(&output)),
        Err(_) => cannot_run("tshark is not installed"),
    }
}

#[test]
fn only_slow_handshakes_are_reported_and_kept() {
    let Some(network) = Network::new() else {
        return;
    };
    let (all, slow) = (
        network.capture("--count 3"),
        network.capture("--slower-than 1s -w slow"),
    );
    network.fetch("fast");
    network.server.signal(Signal::SIGSTOP);
    let client = network.connect("slow");
    assert!(says(&client.stderr, "write client hello"));
    thread::sleep(Duration::from_millis(1200));
    network.server.signal(Signal::SIGCONT);
    assert!(says(&client.stdout, "</HTML>"));
    network.fetch("fast");

    // On a busy machine the others may be slow too, so a second capture says which were.
    let (_, mut expected, _) = all.finish();
    expected.retain(|row| row["latency_us"].as_f64().unwrap() > 1e6);
    slow.signal(Signal::SIGTERM);
    let names = |rows: &[Value]| {
        rows.iter()
            .map(|row| row["sni"].clone())
            .collect::<Vec<_>>()
    };
    assert!(names(&expected).contains(&"slow".into()));
    assert_eq!(names(&slow.finish().1), names(&expected));
    assert_eq!(names(&network.analyze("slow")), names(&expected));
}

#[test]
fn the_kernels_drops_are_reported_and_recorded() {
    let Some(network) = Network::new() else {
        return;
    };
    let capture = network.capture("--buffer 1MiB -w full");
    capture.signal(Signal::SIGSTOP);
    let flood =
        "exec 3>/dev/udp/10.7.0.2/9; for _ in {1..8000}; do printf %1400s >&3; done 2>&-; true";
    assert!(
        network
            .command("bash -c")
            .arg(flood)
            .status()
            .unwrap()
            .success()
    );
    capture.signal(Signal::SIGCONT);
    capture.signal(Signal::SIGINT);
    let (status, _, messages) = capture.finish();
    assert!(
        status == Some(0) && messages.contains("--buffer"),
        "{messages}"
    );
    assert!(read(&[network.desk.path("full")]).warnings[0].contains("dropped"));
}

#[test]
fn a_limit_or_a_lost_interface_ends_the_capture() {
    let Some(network) = Network::new() else {
        return;
    };
    assert_eq!(network.capture("--duration 200ms").finish().0, Some(0));

    let (counted, unlimited) = (
        network.capture("--packets 5 -w five"),
        network.capture("-w rest"),
    );
    network.fetch("one");
    assert_eq!(counted.finish().0, Some(0));
    assert_eq!(read(&[network.desk.path("five")]).packets.len(), 5);

    unlimited.row();
    assert!(
        network
            .command("ip link delete near")
            .status()
            .unwrap()
            .success()
    );
    let (status, _, messages) = unlimited.finish();
    assert!(
        status == Some(2) && messages.contains("cannot capture on near"),
        "{messages}"
    );
    assert_eq!(network.analyze("rest").len(), 1);
}

#[test]
fn refusals_name_the_remedy() {
    let Some(network) = Network::new() else {
        return;
    };
    network.desk.write("old", "results");
    let cases = [
        ("tlsprof capture", "near"),
        ("tlsprof capture -i eth9", "near"),
        ("tlsprof capture -i near prot 443", "pcap-filter"),
        ("tlsprof capture -i near -w old", "--force"),
        (
            "tlsprof capture -i near -w new -o new --force",
            "another output",
        ),
        (
            "tlsprof capture -i near --keylog old -w old --force",
            "also an input",
        ),
        ("tlsprof capture -i near -w new --embed-secrets", "--keylog"),
        // A further user namespace has no rights over this network.
        ("unshare -U tlsprof capture -i near", "setcap cap_net_raw"),
    ];
    for (words, expected) in cases {
        let (status, _, messages) = Process::start(&mut network.command(words))
            .unwrap()
            .finish();
        let messages = messages.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(
            status == Some(2) && messages.contains(expected),
            "{words}: {messages}"
        );
    }
    assert_eq!(fs::read(network.desk.path("old")).unwrap(), b"results");
}

#[test]
fn prometheus_scrapes_what_the_rows_say() {
    let tools = repository("target/tools/prometheus/bin/prometheus");
    let mut programs = [tools.to_str().unwrap(), "prometheus"].into_iter();
    let prometheus = programs.find(|name| Command::new(name).arg("--version").output().is_ok());
    let Some(network) = Network::new().filter(|_| available(prometheus.is_some(), "Prometheus"))
    else {
        return;
    };
    assert!(
        network
            .command("ip link set lo up")
            .status()
            .unwrap()
            .success()
    );
    let capture = network.capture("--metrics 9464 tcp port 4433");
    assert!(says(&capture.stderr, "http://127.0.0.1:9464/metrics"));
    let odd = r#"a"}\b"#;
    ["shop", "shop", odd]
        .into_iter()
        .for_each(|name| network.fetch(name));
    let refused = "openssl s_client -connect 10.7.0.2:4433 -servername shop -verify_return_error";
    assert!(!network.command(refused).output().unwrap().status.success());
    let rows = [(); 4].map(|()| capture.row());

    let targets = "static_configs: [{targets: ['127.0.0.1:9464']}]";
    let config = format!("scrape_configs: [{{job_name: tlsprof, scrape_interval: 1s, {targets}}}]");
    network.desk.write("prometheus.yml", config);
    let flags = "--config.file=prometheus.yml --web.listen-address=127.0.0.1:9090";
    let _server = Process::start(&mut network.command(&format!("{} {flags}", prometheus.unwrap())));
    let query = |expression: &str| -> Option<f64> {
        const FETCH: &str = "import sys, urllib.parse as p, urllib.request as r
query = p.urlencode({'query': sys.argv[1]})
print(r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9090/api/v1/query?' + query).read().decode())";
        let answer = network
            .command("python3 -c")
            .args([FETCH, expression])
            .output()
            .unwrap();
        let answer: Value = serde_json::from_slice(&answer.stdout).ok()?;
        answer["data"]["result"][0]["value"][1]
            .as_str()?
            .parse()
            .ok()
    };
    wait_until("Prometheus has scraped", || query("up").is_some());
    let counts = [
        ("up", 1.0),
        (
            r#"tlsprof_handshakes_total{server_name="shop",outcome="complete"}"#,
            2.0,
        ),
        (r#"tlsprof_handshakes_total{server_name="a\"}\\b"}"#, 1.0),
        (
            r#"tlsprof_handshakes_total{outcome="failed",reason=~"alert.*"}"#,
            1.0,
        ),
        (
            r#"sum(tlsprof_handshake_duration_seconds_bucket{le="+Inf"})"#,
            3.0,
        ),
        ("sum(tlsprof_key_exchanges_total)", 4.0),
        ("tlsprof_packets_total > bool 30", 1.0),
        ("tlsprof_packets_dropped_total", 0.0),
    ];
    for (expression, count) in counts {
        assert_eq!(query(expression), Some(count), "{expression}");
    }
    let negotiated = rows
        .iter()
        .filter(|row| row["post_quantum"] == "negotiated")
        .count();
    assert_eq!(
        query("tlsprof_post_quantum_ratio"),
        Some(negotiated as f64 / 4.0)
    );
    let complete = || rows.iter().filter(|row| row["outcome"] == "complete");
    for (expression, field) in [
        ("sum(tlsprof_handshake_duration_seconds_sum)", "/latency_us"),
        ("sum(tlsprof_cause_seconds_total)", "/latency_us"),
        (
            r#"sum(tlsprof_cause_seconds_total{cause="server"})"#,
            "/causes_us/server",
        ),
    ] {
        let us: f64 = complete()
            .map(|row| row.pointer(field).unwrap().as_f64().unwrap())
            .sum();
        assert!(
            (query(expression).unwrap() * 1e6 - us).abs() < 0.1,
            "{expression}"
        );
    }

    let taken = network
        .command("tlsprof capture -i near --metrics 9464")
        .output()
        .unwrap();
    assert!(stderr(&taken).contains("cannot listen on 127.0.0.1:9464"));
    capture.signal(Signal::SIGINT);
    assert_eq!(capture.finish().0, Some(0));
}
