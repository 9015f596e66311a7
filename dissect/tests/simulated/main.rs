//! Seeded properties of attribution, over simulated exchanges whose truth is known.
//!
//! The truth owes nothing to attribution: impairments are added one at a time, and each costs
//! what it added to the latency.

mod exchange;
mod tcp;
mod wire;

use exchange::Plan;
use fastrand::Rng;
use tcp::MS;
use tlsprof_dissect::{
    Cause, Causes, Code, Context, Handshake, Key, Outcome, PerSide, Side, Vantage,
};
use wire::{Capture, Headers, Script};

const CASES: u64 = 400;
const CLOCK: i64 = 1_700_000_000_000 * MS;

struct Case {
    script: Script,
    headers: Headers,
    /// The plans from the clean one to the whole, each after the cause that it adds.
    steps: Vec<(Cause, Plan)>,
}

impl Case {
    fn draw(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let chain_bytes =
            [900, 4_000, 9_000, 15_000, 22_000, 50_000][dice.usize(..6)] + dice.usize(..1400);
        let mut plan = Plan {
            rtt: dice.i64(12..160) * MS + dice.i64(..MS).rem_euclid(MS),
            write_bytes: [4096, 1 << 20][dice.usize(..2)],
            delays_acks: dice.u8(..4) == 0,
            ..Plan::default()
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
            4 => add(Cause::Nagle, &mut |plan| plan.nagle = true),
            _ => {}
        }
        // Without timestamps, one end cannot tell a lone packet that was held from a late sender.
        let timestamps = dice.u8(..4) > 0 || plan.hold.is_some();
        Self {
            script: Script::new(dice.u8(..4) > 0, chain_bytes, 16_384),
            headers: Headers {
                timestamps,
                ip_ids: dice.u8(..4) > 0,
            },
            steps,
        }
    }

    fn plan(&self) -> &Plan {
        &self.steps[self.steps.len() - 1].1
    }

    fn capture(&self, plan: &Plan, place: f64) -> Capture {
        wire::capture(
            &exchange::run(plan, &self.script),
            &self.script,
            self.headers,
            plan.rtt,
            place,
        )
    }

    fn analyze(&self, plan: &Plan, place: f64, peer: Option<f64>) -> Handshake {
        let peer = peer.map(|place| wire::observe(&self.capture(plan, place), CLOCK - 2_627 * MS));
        wire::observe(&self.capture(plan, place), CLOCK).explain(peer.as_ref(), &Context::default())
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
fn score(place: f64, peer: Option<f64>) -> (u64, Vec<String>) {
    let (mut right, mut blamed) = (0, Vec::new());
    for seed in 0..CASES {
        let case = Case::draw(seed);
        let (truth, handshake) = (case.truth(place), case.analyze(case.plan(), place, peer));
        let found = handshake.causes_us.unwrap();
        assert!(
            (found.total() - handshake.latency_us.unwrap()).abs() < 0.01,
            "seed {seed}"
        );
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
                "seed {seed}: {cause}; found{}; truth{}; {:?} {:?}",
                show(found),
                show(truth),
                case.headers,
                case.plan()
            ));
        }
    }
    println!(
        "{right} of {CASES} right, {} with wrong blame",
        blamed.len()
    );
    (right, blamed)
}

fn expect(place: f64, peer: Option<f64>, percent_right: u64) {
    let (right, blamed) = score(place, peer);
    assert!(blamed.is_empty(), "wrong blame:\n{}", blamed.join("\n"));
    assert!(
        right * 100 >= CASES * percent_right,
        "only {right} of {CASES} are right"
    );
}

#[test]
fn both_ends_find_every_planted_cause() {
    expect(0.0, Some(1.0), 100);
}

#[test]
fn the_client_alone_blames_nothing_wrongly() {
    expect(0.0, None, 90);
}

#[test]
fn the_server_alone_blames_nothing_wrongly() {
    expect(1.0, None, 90);
}

#[test]
fn a_capture_in_between_blames_nothing_wrongly() {
    expect(0.4, None, 85);
}

#[test]
fn the_place_of_the_capture_and_the_peer_s_clock_are_found() {
    for seed in 0..40 {
        let case = Case::draw(seed);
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
        assert!((offset + 2_627_000.0).abs() < 50.0, "seed {seed}: {offset}");
    }
}

#[test]
fn bytes_add_up_to_the_frames_of_the_handshake() {
    for seed in 0..CASES {
        let case = Case::draw(seed);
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
    let headers = Headers {
        timestamps: true,
        ip_ids: true,
    };
    for round in 0..100 {
        let read = |record_bytes, write_bytes| {
            let plan = Plan {
                rtt: 20 * MS,
                write_bytes,
                ..Plan::default()
            };
            let case = Case {
                script: Script::new(round % 2 == 0, 5_000, record_bytes),
                headers,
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

/// A host and a dropped last packet look the same from afar when the sender numbers nothing.
#[test]
fn a_pause_that_fits_two_causes_is_unattributed() {
    let headers = Headers {
        timestamps: true,
        ip_ids: false,
    };
    let case = Case {
        script: Script::new(true, 900, 16_384),
        headers,
        steps: Vec::new(),
    };
    let plan = Plan {
        rtt: 40 * MS,
        write_bytes: 4096,
        ..Plan::default()
    };
    let slow = Plan {
        think: PerSide {
            client: 250 * MS,
            server: 0,
        },
        ..plan.clone()
    };
    let dropped = Plan {
        drop: Some((Side::Client, 3)),
        ..plan
    };
    for (plan, cause) in [(slow, Cause::Client), (dropped, Cause::Loss)] {
        let alone = case.analyze(&plan, 1.0, None);
        assert!(alone.causes_us.unwrap()[Cause::Unattributed] > 240_000.0);
        assert_eq!(alone.findings[0].code, Code::Ambiguous);
        assert!(case.analyze(&plan, 1.0, Some(0.0)).causes_us.unwrap()[cause] > 240_000.0);
    }
}
