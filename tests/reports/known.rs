//! Stored results whose right answers are known by construction.

use std::fs;

use tlsprof_dissect::{
    Cause, Causes, Code, Failure, Finding, Flight, Handshake, HostCause, HostTime, Outcome,
    PerSide, Purpose, Side, Stage, Step, Timestamp, Vantage,
};

use crate::support::{Desk, fixture};

/// A server name that attacks a page, a terminal and a spreadsheet.
pub(crate) const HOSTILE: &str =
    "=1+1</script><img src=x onerror=\"window.attacked=1\">\u{1b}[2J\u{9b}\u{202e}<!--";

impl Desk {
    /// A folder that holds a planted capture as `stall.pcap`, with `stall.keys`.
    pub(crate) fn with_stall() -> Self {
        let desk = Self::new();
        for (from, to) in [("client.pcap", "stall.pcap"), ("keys", "stall.keys")] {
            let from = fixture(&format!("planted/combo_sleep_cwnd_loss.{from}"));
            fs::copy(from, desk.path(to)).unwrap();
        }
        desk
    }

    /// Makes a folder that of a run whose emulator did or did not keep time.
    pub(crate) fn store_record(&self, folder: &str, kept_time: bool) {
        let mut record = Self::in_fixtures("").record("run");
        record["link"]["kept_time"] = kept_time.into();
        self.write(&format!("{folder}/run.json"), record.to_string());
    }

    pub(crate) fn store(&self, name: &str, handshakes: impl IntoIterator<Item = Handshake>) {
        let lines = handshakes.into_iter();
        let lines = lines.map(|h| serde_json::to_string(&h).unwrap() + "\n");
        self.write(name, lines.collect::<String>());
    }
}

#[track_caller]
pub(crate) fn assert_fits_a_terminal(text: &str) {
    for line in text.lines() {
        assert!(line.chars().count() <= 80, "too wide: {line}");
        assert!(
            !line.contains(|c: char| c.is_control() || c == '\u{202e}'),
            "{line:?}"
        );
    }
}

/// A complete handshake with `name`, whose critical path has these milliseconds.
pub(crate) fn handshake(index: u64, name: &str, path: &[(Cause, f64)]) -> Handshake {
    let mut h = Handshake::default();
    let (mut causes, mut at) = (Causes::default(), 0.0);
    h.first_frame = index * 10 + 1;
    h.last_frame = h.first_frame;
    for &(cause, ms) in path {
        let from = if h.flights.len() % 2 == 0 {
            Side::Client
        } else {
            Side::Server
        };
        h.flights.push(flight(from, at, h.last_frame));
        h.last_frame += 1;
        h.critical_path.push(Step {
            cause,
            start_us: at,
            end_us: at + ms * 1e3,
            frame: h.last_frame,
        });
        causes[cause] += ms * 1e3;
        at += ms * 1e3;
    }
    if causes[Cause::Window] > 0.0 {
        let stall = Finding::new(
            Code::WindowStall,
            "The window was full.",
            vec![h.first_frame],
        );
        h.findings
            .push(stall.costing(Cause::Window, causes[Cause::Window]));
    }
    (h.client, h.server) = (
        "192.0.2.1:50000".parse().unwrap(),
        "192.0.2.2:443".parse().unwrap(),
    );
    h.start_time = Timestamp::from_nanos(1_700_000_000_000_000_000 + index as i64 * 7_000_000);
    (h.outcome, h.reached, h.sni) = (Outcome::Complete, Stage::Finished, Some(name.into()));
    (h.latency_us, h.causes_us) = (Some(at), Some(causes));
    (h.vantage, h.rtt_us) = (
        Some(Vantage::Client),
        Some(causes[Cause::Propagation] / 2.0),
    );
    h.extra_round_trips = Some(h.findings.len() as u32);
    (h.wire_bytes, h.bytes[Purpose::Other]) = (5_000, 5_000);
    h
}

fn flight(from: Side, at_us: f64, frame: u64) -> Flight {
    Flight {
        from,
        start_us: at_us,
        end_us: at_us,
        first_frame: frame,
        last_frame: frame,
        packets: 1,
        bytes: 1_200,
        retransmitted: false,
        label: "ServerHello, EncryptedExtensions, Certificate".into(),
    }
}

pub(crate) fn failed(name: &str) -> Handshake {
    let mut h = Handshake::default();
    (h.outcome, h.reached, h.sni) = (Outcome::Failed, Stage::ServerFlight, Some(name.into()));
    h.failure = Some(Failure {
        reason: "alert unknown_ca".into(),
        by: Some(Side::Client),
        alert: Some(48),
    });
    h
}

/// Splits the server's time: a tenth is liboqs, and the rest waiting for a CPU.
pub(crate) fn with_spans(mut h: Handshake) -> Handshake {
    let (mut server, us) = (HostTime::default(), h.causes_us.unwrap()[Cause::Server]);
    (server[HostCause::Oqs], server[HostCause::RunQueue]) = (us * 0.1, us * 0.9);
    h.hosts_us = Some(PerSide {
        client: Some(HostTime::default()),
        server: Some(server),
    });
    h
}

/// 95 handshakes of 50 ms with `quick.example`, then 5 with `slow.example` that stall for 100 ms
/// more, and one that fails.
pub(crate) fn hundred_and_one() -> Vec<Handshake> {
    let path = [
        (Cause::Propagation, 40.0),
        (Cause::Server, 10.0),
        (Cause::Window, 100.0),
    ];
    let complete = (0..100).map(|index| match index {
        0..95 => handshake(index, "quick.example", &path[..2]),
        _ => handshake(index, "slow.example", &path),
    });
    complete
        .map(with_spans)
        .chain([failed("quick.example")])
        .collect()
}
