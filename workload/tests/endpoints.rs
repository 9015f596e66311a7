//! Both endpoints together, over loopback.

use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tempfile::TempDir;
use tlsprof_dissect::HostCause;
use tlsprof_dissect::spans::{Kind, Line};

use tlsprof_workload::endpoint::{Client, Credentials, Server, Tally};
use tlsprof_workload::scenario::Setup;

const INTERVAL: Duration = Duration::from_millis(50);
const DESIGNS: [&str; 4] = [
    "server-model=thread",
    "server-model=pool",
    "server-model=event",
    "transport=quic",
];

struct Pair {
    server: Server,
    client: Client,
    folder: TempDir,
}

impl Pair {
    /// `flags` are `name=value`, apart by spaces.
    fn new(flags: &str) -> Self {
        let mut setup = Setup::default();
        for (name, value) in flags.split(' ').filter_map(|flag| flag.split_once('=')) {
            setup.set(name, value).unwrap();
        }
        let settings = setup.endpoints;
        let credentials = Credentials::prepare(&settings).unwrap();
        let folder = TempDir::new().unwrap();
        let (address, log) = ((Ipv4Addr::LOCALHOST, 0).into(), folder.path().join("log"));
        let server = Server::start(&settings, &credentials, address, &log).unwrap();
        let client = Client::new(&settings, &credentials, server.address()).unwrap();
        Self {
            server,
            client,
            folder,
        }
    }

    fn load(&self) -> Tally {
        let stop = AtomicBool::new(false);
        self.client.run(&stop, INTERVAL, &mut |_| ()).unwrap()
    }

    fn run(self) -> Outcome {
        self.client.warm_up(&AtomicBool::new(false)).unwrap();
        self.server.take();
        let client = self.load();
        assert_eq!(client.counts.failed, 0, "{:?}", client.counts.errors);
        Outcome {
            client,
            server: self.server.stop(),
            log: std::fs::read_to_string(self.folder.path().join("log")).unwrap_or_default(),
        }
    }
}

struct Outcome {
    client: Tally,
    server: Tally,
    log: String,
}

fn spans(tally: &Tally) -> String {
    let mut text = Vec::new();
    tally.write_spans(&mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

fn calls(tally: &Tally, name: &str) -> u32 {
    let text = spans(tally);
    let spans = lines(&text).flat_map(|line| line.spans);
    spans.filter(|s| s.name == name).map(|s| s.count).sum()
}

/// The least that any connection spent on these.
fn least(tally: &Tally, causes: &[HostCause]) -> Duration {
    let text = spans(tally);
    let totals = lines(&text).map(|line| {
        let spans = line.spans.iter();
        let spans = spans.filter(|s| matches!(s.kind, Kind::Busy(c) if causes.contains(&c)));
        spans.map(|span| span.duration_ns).sum()
    });
    Duration::from_nanos(totals.min().unwrap())
}

#[test]
fn every_design_binds_each_liboqs_call_to_its_connection() {
    for design in DESIGNS.into_iter().chain(["server-model=event workers=2"]) {
        let Outcome { client, server, .. } =
            Pair::new(&format!("{design} clients=5 handshakes=20")).run();
        let completed = [&client, &server].map(|tally| tally.counts.completed);
        assert_eq!(completed, [20, 20], "{design}");
        assert_eq!(
            ["keypair", "decaps", "verify"].map(|op| calls(&client, op)),
            [20, 20, 60]
        );
        assert_eq!(["encaps", "sign"].map(|op| calls(&server, op)), [20, 20]);
        let [ours, theirs] = [&client, &server].map(|tally| {
            let text = spans(tally);
            lines(&text)
                .map(|line| line.client_random)
                .collect::<std::collections::BTreeSet<_>>()
        });
        assert!(ours.len() == 20 && ours == theirs, "{design}");
    }
}

#[test]
fn every_design_serves_several_large_responses_and_logs_them() {
    for design in DESIGNS {
        let flags = "handshakes=2 warm-up=0 requests=12 response-bytes=300KiB server-log=buffered";
        let log = Pair::new(&format!("{design} {flags}")).run().log;
        assert_eq!(log.matches("/bytes/307200").count(), 24, "{design}");
        assert_eq!(log.matches("ClientHello").count(), 2, "{design}");
    }
}

#[test]
fn resumed_handshakes_sign_nothing() {
    for design in DESIGNS {
        for feature in ["resume=on", "early-data=on", "resume=on requests=0"] {
            let outcome = Pair::new(&format!("{design} {feature} clients=12 handshakes=30")).run();
            let work = ["encaps", "sign"].map(|op| calls(&outcome.server, op));
            assert_eq!(work, [30, 0], "{design} {feature}");
        }
    }
}

#[test]
fn early_data_is_accepted() {
    let outcome = Pair::new("early-data=on handshakes=1").run();
    // The request, EndOfEarlyData and Finished.
    assert_eq!(calls(&outcome.server, "decrypt"), 3);
}

#[test]
fn features_show_in_the_work_done() {
    for transport in ["transport=tcp", "transport=quic"] {
        let run = |flags| Pair::new(&format!("{transport} handshakes=3 {flags}")).run();
        assert_eq!(calls(&run("mtls=on").server, "verify"), 9);
        assert_eq!(calls(&run("chain-depth=4").client, "verify"), 15);
        assert_eq!(calls(&run("hello-retry=on").client, "ecdh_keypair"), 6);
        assert_eq!(calls(&run("compression=zlib").client, "decompress"), 3);
        assert_eq!(run("chain-bytes=60000").client.counts.completed, 3);
        assert_eq!(spans(&run("spans=off").client), "");
    }
}

#[test]
fn planted_delays_have_their_own_causes() {
    // On a busy machine, the end of a sleep passes in the run queue.
    for design in DESIGNS {
        let flags = "handshakes=2 server-delay=30ms server-log=flush log-delay=10ms";
        let server = Pair::new(&format!("{design} {flags}")).run().server;
        assert!(least(&server, &[HostCause::Application, HostCause::RunQueue]).as_millis() >= 29);
        assert!(least(&server, &[HostCause::Application]).as_millis() >= 15);
        assert!(least(&server, &[HostCause::Logging]).as_millis() >= 5);
    }
}

#[test]
fn an_open_loop_does_not_wait_for_a_slow_server() {
    let flags = "arrival-rate=1000 arrivals=even handshakes=20 warm-up=0 server-delay=500ms";
    let client = Pair::new(flags).run().client;
    assert_eq!(client.counts.completed, 20);
    assert!(client.counts.elapsed < Duration::from_millis(20 * 500));
    assert!(lines(&spans(&client)).all(|line| line.late_ns.is_some()));
}

#[test]
fn stalled_and_malformed_clients_do_not_stop_the_others() {
    for design in &DESIGNS[..3] {
        let pair = Pair::new(&format!("{design} handshakes=3 timeout=2s"));
        let misbehave = |bytes: &[u8]| {
            let mut stream = TcpStream::connect(pair.server.address()).unwrap();
            stream.write_all(bytes).unwrap();
            stream
        };
        let mut streams = [
            b"GET / HTTP/1.1\r\n\r\n".as_slice(),
            b"\x16\x03\x01\x10",
            b"",
        ]
        .map(misbehave);
        assert_eq!(pair.load().counts.completed, 3);
        for stream in &mut streams {
            // Ends when the server hangs up.
            let _ = std::io::copy(stream, &mut std::io::sink());
        }
        let server = pair.server.stop().counts;
        assert_eq!((server.completed, server.failed), (3, 3), "{design}");
        assert_eq!(server.errors["the handshake timed out"], 2);
    }
}

#[test]
fn a_stopped_load_abandons_its_connections() {
    let pair = Pair::new("duration=1h clients=2 server-delay=1s");
    let stop = AtomicBool::new(false);
    let watch = &mut |_: &_| stop.store(true, Ordering::Relaxed);
    let tally = pair.client.run(&stop, INTERVAL, watch).unwrap();
    assert_eq!(tally.counts.failed, 0);
}
