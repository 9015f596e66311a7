//! Seeded properties of attribution, over simulated exchanges whose truth is known.
//!
//! The truth owes nothing to attribution: impairments are added one at a time, and each costs
//! what it added to the latency.

mod exchange;
mod quic;
#[path = "../support/mod.rs"]
mod support;
mod tcp;

use exchange::Plan;
use fastrand::Rng;
use support::MS;
use support::capture::{Capture, PEER_CLOCK, capture, explain};
use support::tcp::Headers;
use support::tls::{HYBRID, Script, X25519};
use tlsprof_dissect::{Cause, Causes, Handshake, Key, Outcome, Side, Transport, Vantage};

const CASES: u64 = 400;

struct Case {
    transport: Transport,
    script: Script,
    /// The plans from the clean one to the whole, each after the cause that it adds.
    steps: Vec<(Cause, Plan)>,
}

impl Case {
    fn draw(transport: Transport, seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let chain_bytes =
            [900, 4_000, 9_000, 15_000, 22_000, 50_000][dice.usize(..6)] + dice.usize(..1400);
        let mut plan = Plan {
            rtt: dice.i64(12..160) * MS + dice.i64(..MS).rem_euclid(MS),
            write_bytes: [4096, 1 << 20][dice
                .usize(..2)
                .max(usize::from(transport == Transport::Quic))],
            delays_acks: dice.u8(..4) == 0,
            ..Plan::clean(0)
        };
        let mut steps = vec![(Cause::Propagation, plan.clone())];
        let mut add = |cause, change: &mut dyn FnMut(&mut Plan)| {
            change(&mut plan);
            steps.push((cause, plan.clone()));
        };
        add(Cause::Client, &mut |plan| {
            plan.think.client = [MS / 2, 2 * MS, 90 * MS][dice.usize(..3)]
        });
        add(Cause::Server, &mut |plan| {
            plan.think.server = [MS / 2, 2 * MS, 130 * MS][dice.usize(..3)]
        });
        if dice.u8(..5) == 0 {
            add(Cause::Transmission, &mut |plan| {
                plan.bits_per_second = Some([1, 3, 10][dice.usize(..3)] * 1_000_000)
            });
        }
        add(Cause::Window, &mut |plan| {
            plan.server_window = Some([10, 10, 10, 20][dice.usize(..4)])
        });
        let packet = if dice.u8(..4) == 0 {
            (Side::Client, dice.usize(..3))
        } else {
            (Side::Server, dice.usize(..14))
        };
        match dice.u8(..6) {
            0..=2 => add(Cause::Loss, &mut |plan| plan.drop = Some(packet)),
            3 => add(Cause::NetworkQueue, &mut |plan| {
                plan.hold = Some((packet.0, packet.1, plan.rtt / 6))
            }),
            4 if transport == Transport::Tcp => add(Cause::Nagle, &mut |plan| plan.nagle = true),
            _ => {}
        }
        let timestamps = dice.u8(..4) > 0;
        let is_usual = dice.u8(..4) > 0;
        let headers = Headers {
            timestamps,
            ip_ids: dice.u8(..4) > 0,
        };
        steps
            .iter_mut()
            .for_each(|(_, plan)| plan.headers = headers);
        let script = match transport {
            Transport::Tcp => Script::over_tcp(is_usual, chain_bytes, 16_384),
            _ => Script::over_quic(if is_usual { HYBRID } else { X25519 }, chain_bytes),
        };
        Self {
            transport,
            script,
            steps,
        }
    }

    fn plan(&self) -> &Plan {
        &self.steps[self.steps.len() - 1].1
    }

    fn capture(&self, plan: &Plan, place: f64) -> Capture {
        let run = match self.transport {
            Transport::Tcp => exchange::run::<tcp::Endpoint>,
            _ => exchange::run::<quic::Endpoint>,
        };
        capture(&run(plan, &self.script), plan.rtt, place)
    }

    /// TCP's records are filler, so only QUIC has keys.
    fn analyze(&self, plan: &Plan, place: f64, peer: Option<f64>) -> Handshake {
        let secrets = (self.transport == Transport::Quic).then(support::quic::secrets);
        let peer = peer.map(|place| self.capture(plan, place));
        explain(
            &self.capture(plan, place),
            peer.as_ref(),
            &secrets.unwrap_or_default(),
        )
    }

    fn truth(&self, place: f64) -> Causes {
        let (mut truth, mut before) = (Causes::default(), 0.0);
        for (cause, plan) in &self.steps {
            let latency = self
                .analyze(plan, place, None)
                .latency_us
                .expect("a complete handshake");
            (truth[*cause], before) = (latency - before, latency);
        }
        truth
    }
}

/// How many cases were right in every cause, and a line for each one with a cause overcharged.
fn score(transport: Transport, place: f64, peer: Option<f64>) -> (u64, Vec<String>) {
    let (mut right, mut blamed) = (0, Vec::new());
    for seed in 0..CASES {
        let case = Case::draw(transport, seed);
        let (truth, handshake) = (case.truth(place), case.analyze(case.plan(), place, peer));
        let found = handshake.causes_us.unwrap();
        assert!(
            (found.total() - handshake.latency_us.unwrap()).abs() < 0.01,
            "seed {seed}"
        );
        assert_findings_fit_their_causes(&handshake, seed);
        let slack = |cause| {
            // On a slow link, a wait and the transmission under it are the same time.
            let overlaps = matches!(cause, Cause::Window | Cause::Transmission | Cause::Nagle | Cause::NetworkQueue if truth[cause] > 0.0 || cause == Cause::Window);
            (truth.total() * 0.02).max(3000.0)
                + if overlaps {
                    truth[Cause::Transmission]
                } else {
                    0.0
                }
        };
        // A hello that is sent again, or acknowledged in parts, raises the amplification limit.
        // The round trip that this saves the server is no fault of the drop's or the hold's figure.
        let mut truth = truth;
        let saved = (truth[Cause::Window] - found[Cause::Window] - found[Cause::Unattributed])
            .clamp(0.0, case.plan().rtt as f64 / 1e3);
        let (planted, plan) = &case.steps[case.steps.len() - 1];
        let hits_hello = matches!(plan.drop, Some((Side::Client, _)));
        if transport == Transport::Quic && (hits_hello || truth[*planted] < 0.0) {
            truth[Cause::Window] -= saved;
            truth[*planted] += saved;
        }
        let off = |cause: Cause| found[cause] - truth[cause].max(0.0);
        right += u64::from(
            Cause::ALL
                .iter()
                .all(|&cause| off(cause).abs() <= slack(cause)),
        );
        let mut overcharged = Cause::ALL
            .iter()
            .filter(|&&cause| cause != Cause::Unattributed && off(cause) > slack(cause));
        if let Some(cause) = overcharged.next() {
            let show = |causes: Causes| {
                causes
                    .iter()
                    .filter(|&(_, us)| us.abs() > 500.0)
                    .map(|(c, us)| format!(" {c} {:.0}", us / 1e3))
                    .collect::<String>()
            };
            blamed.push(format!(
                "seed {seed}: {cause}; found{}; truth{}; {:?}",
                show(found),
                show(truth),
                case.plan()
            ));
        }
    }
    println!(
        "{transport} at {place}, peer {peer:?}: {right} of {CASES} right, {} with wrong blame",
        blamed.len()
    );
    (right, blamed)
}

/// No time is in two findings.
fn assert_findings_fit_their_causes(handshake: &Handshake, seed: u64) {
    for (cause, charged) in handshake.causes_us.unwrap().iter() {
        let own = handshake
            .findings
            .iter()
            .filter(|finding| finding.cause == Some(cause));
        let named: f64 = own.filter_map(|finding| finding.cost_us).sum();
        assert!(
            named <= charged + 0.01,
            "seed {seed}: {named} µs of findings in {charged} of {cause}"
        );
    }
}

/// `docs/attribution.md` quotes these floors.
fn expect(transport: Transport, place: f64, peer: Option<f64>, least_right: u64, known: &[u64]) {
    let (right, mut blamed) = score(transport, place, peer);
    blamed.retain(|line| {
        !known
            .iter()
            .any(|seed| line.starts_with(&format!("seed {seed}:")))
    });
    assert!(blamed.is_empty(), "wrong blame:\n{}", blamed.join("\n"));
    assert!(right >= least_right, "only {right} of {CASES} are right");
}

#[test]
fn both_ends_find_every_planted_cause() {
    expect(Transport::Tcp, 0.0, Some(1.0), 400, &[]);
}

#[test]
fn the_client_alone_blames_nothing_wrongly() {
    expect(Transport::Tcp, 0.0, None, 380, &[]);
}

#[test]
fn the_server_alone_blames_nothing_wrongly() {
    expect(Transport::Tcp, 1.0, None, 366, &[]);
}

#[test]
fn a_capture_in_between_blames_next_to_nothing_wrongly() {
    // Without timestamps on a link of 1 Mbit/s, 3 ms of the hosts' time pass for a queue.
    expect(Transport::Tcp, 0.4, None, 353, &[251]);
}

#[test]
fn quic_from_both_ends() {
    expect(Transport::Quic, 0.0, Some(1.0), 386, &[]);
}

// The wrong blame from one end is of the kinds that `docs/quic.md` lists. No further seed may join them.

#[test]
fn quic_from_the_client() {
    let last_datagram_delayed = [16, 31, 267];
    expect(Transport::Quic, 0.0, None, 378, &last_datagram_delayed);
}

#[test]
fn quic_from_the_server() {
    let last_datagram_delayed = [73, 154, 200, 220, 307, 365];
    let rate_unseen = [2, 173, 285];
    let known = [&last_datagram_delayed[..], &rate_unseen].concat();
    expect(Transport::Quic, 1.0, None, 325, &known);
}

#[test]
fn the_place_of_the_capture_and_the_peer_s_clock_are_found() {
    for seed in 0..40 {
        let case = Case::draw(Transport::Tcp, seed);
        let plan = &case.steps[2].1;
        for (place, vantage) in [
            (0.0, Vantage::Client),
            (0.4, Vantage::Between),
            (1.0, Vantage::Server),
        ] {
            let handshake = case.analyze(plan, place, None);
            assert_eq!(handshake.vantage, Some(vantage), "seed {seed}");
            assert!(
                (handshake.rtt_us.unwrap() - plan.rtt as f64 / 1e3).abs() < 100.0,
                "seed {seed}"
            );
        }
        let offset = case
            .analyze(plan, 1.0, Some(0.0))
            .peer_clock_offset_us
            .unwrap();
        assert!(
            (offset - PEER_CLOCK as f64 / 1e3).abs() < 50.0,
            "seed {seed}: {offset}"
        );
    }
}

#[test]
fn bytes_add_up_to_the_frames_of_the_handshake() {
    for seed in 0..CASES {
        let case = Case::draw(Transport::Tcp, seed);
        let place = [0.0, 1.0][seed as usize % 2];
        let handshake = case.analyze(case.plan(), place, None);
        let frames = &case.capture(case.plan(), place)[..handshake.last_frame as usize];
        let on_the_wire: usize = frames.iter().map(|(_, bytes)| bytes.len()).sum();
        assert_eq!(
            (handshake.wire_bytes, handshake.bytes.total()),
            (on_the_wire as u64, on_the_wire as u64),
            "seed {seed}"
        );
    }
}

#[test]
fn cutting_records_and_segments_anew_changes_no_message() {
    let mut dice = Rng::with_seed(7);
    for round in 0..100 {
        let read = |record_bytes, write_bytes| {
            let plan = Plan {
                write_bytes,
                ..Plan::clean(20 * MS)
            };
            let case = Case {
                transport: Transport::Tcp,
                script: Script::over_tcp(round % 2 == 0, 5_000, record_bytes),
                steps: Vec::new(),
            };
            let handshake = case.analyze(&plan, 0.0, None);
            assert_eq!(
                handshake.outcome,
                Outcome::Complete,
                "{record_bytes} {write_bytes}"
            );
            (
                handshake.messages,
                handshake.server_certificates,
                handshake.group,
            )
        };
        assert_eq!(
            read(
                [dice.usize(3..8), dice.usize(8..3000)][round / 2 % 2],
                dice.u32(40..3000)
            ),
            read(16_384, 1 << 20)
        );
    }
}

#[test]
fn below_tls_1_3_a_missing_last_flight_is_the_server_s_finished() {
    let case = Case {
        transport: Transport::Tcp,
        script: Script::over_tcp(false, 2_000, 16_384),
        steps: Vec::new(),
    };
    let plan = Plan::clean(20 * MS);
    let whole = case.analyze(&plan, 0.0, None);
    let mut frames = case.capture(&plan, 0.0);
    frames.truncate(whole.last_frame as usize - 1);
    // The client's last packet comes again, as from a client that waits.
    let (at, last) = frames
        .iter()
        .rfind(|(at, _)| *at < 50 * MS)
        .unwrap()
        .clone();
    frames.extend([3_000, 6_000].map(|ms| (at + ms * MS, last.clone())));
    let handshake = explain(&frames, None, &Default::default());
    assert_eq!(handshake.reached, tlsprof_dissect::Stage::ClientFlight);
    let message = &handshake.findings[0].message;
    assert!(
        message.contains("the server's Finished never came"),
        "{message}"
    );
}
