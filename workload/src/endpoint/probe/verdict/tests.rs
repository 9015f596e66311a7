use std::time::Duration;

use super::*;

type Fate = (Stage, Ending);

const PASS: Fate = (Stage::Finished, Ending::Complete);
const LOST: Fate = (Stage::HelloSent, Ending::TimedOut);
const UNANSWERED: Fate = (Stage::HelloAcknowledged, Ending::TimedOut);
const RESET: Fate = (Stage::HelloSent, Ending::Reset);
const ALERT: Fate = (Stage::HelloAcknowledged, Ending::Alert(40));
const IGNORED: Fate = (Stage::Syn, Ending::TimedOut);

const SHAPES: [Shape; 7] = [
    Classical,
    Hybrid,
    Padded,
    Split,
    ClassicalClamped,
    HybridClamped,
    PaddedClamped,
];

fn attempt(shape: Shape, (stage, ending): Fate) -> Attempt {
    let group = match shape {
        Hybrid | HybridClamped => 0x11ec,
        _ => 29,
    };
    Attempt {
        stage,
        group: (stage == Stage::Finished).then_some(group),
        time: Duration::from_millis(if ending == Ending::TimedOut { 3000 } else { 40 }),
        ending,
        ..Attempt::new(shape)
    }
}

/// `path` gets each shape, and the number of attempts before it.
fn probe(path: impl Fn(Shape, usize) -> Attempt) -> (Verdict, Vec<Attempt>) {
    probe_over(Transport::Tcp, path)
}

fn probe_over(
    transport: Transport,
    path: impl Fn(Shape, usize) -> Attempt,
) -> (Verdict, Vec<Attempt>) {
    let mut attempts = Vec::new();
    loop {
        match next_step(&attempts, transport) {
            Step::Try(shape) => attempts.push(path(shape, attempts.len())),
            Step::Conclude(verdict) => return (verdict, attempts),
        }
        assert!(attempts.len() <= MAX_ATTEMPTS, "{attempts:#?}");
    }
}

fn hitting(shapes: &[Shape], fate: Fate) -> impl Fn(Shape, usize) -> Attempt {
    move |shape, _| match shapes.contains(&shape) {
        true => attempt(shape, fate.clone()),
        false => attempt(shape, PASS),
    }
}

#[test]
fn each_fault_has_its_verdict() {
    use Verdict::*;
    let large = [Hybrid, Padded, HybridClamped, PaddedClamped];
    let segmented = [Hybrid, Padded, Split, HybridClamped, PaddedClamped];
    let unclamped = [Classical, Hybrid, Padded, Split];
    let classical = [Classical, Padded, Split, ClassicalClamped, PaddedClamped];
    #[rustfmt::skip]
    let cases: [(&[Shape], Fate, Verdict); 20] = [
        (&[], PASS, Ready),
        (&[Padded], ALERT, Ready),
        (&classical, ALERT, PostQuantumOnly),
        (&[Hybrid, Padded], LOST, LargePackets),
        (&[Hybrid, Padded], UNANSWERED, LargePackets),
        (&unclamped, LOST, LargePackets),
        (&unclamped, UNANSWERED, LargeAnswer),
        (&[Hybrid], UNANSWERED, LargeAnswer),
        (&[Hybrid, Padded, HybridClamped], LOST, LargePacketsAndMore),
        (&[Classical, Hybrid, Padded, Split, HybridClamped], LOST, LargePacketsAndMore),
        (&large, RESET, LargeHello),
        (&segmented, RESET, SplitHello),
        (&[Split], RESET, SplitHello),
        (&[Hybrid, HybridClamped], ALERT, GroupRefused),
        (&[Hybrid], RESET, Unexplained),
        (&[Classical], LOST, Unexplained),
        (&[Padded], LOST, Unexplained),
        (&SHAPES, IGNORED, NoConnection),
        (&SHAPES, (Stage::HelloAcknowledged, Ending::NotTls), NotTls),
        (&SHAPES, ALERT, NoHandshake),
    ];
    for (shapes, fate, verdict) in cases {
        let found = probe(hitting(shapes, fate.clone())).0;
        assert_eq!(found, verdict, "{shapes:?} {fate:?}");
    }
}

#[test]
fn each_fault_over_quic_has_its_verdict() {
    use Verdict::*;
    let two_datagrams = [Hybrid, Padded, HybridClamped];
    #[rustfmt::skip]
    let cases: [(&[Shape], Fate, Verdict); 11] = [
        (&[], PASS, Ready),
        (&[Classical, Padded], ALERT, PostQuantumOnly),
        (&two_datagrams, LOST, SplitHello),
        (&two_datagrams, ALERT, SplitHello),
        (&[Hybrid, HybridClamped], LOST, GroupRefused),
        (&[Classical, Hybrid], LOST, LargeAnswer),
        (&[Classical, Hybrid, HybridClamped], UNANSWERED, LargePacketsAndMore),
        (&[Classical], LOST, Unexplained),
        (&SHAPES, LOST, NoConnection),
        (&SHAPES, (Stage::HelloSent, Ending::Refused), NoConnection),
        (&SHAPES, ALERT, NoHandshake),
    ];
    for (shapes, fate, verdict) in cases {
        let found = probe_over(Transport::Quic, hitting(shapes, fate.clone())).0;
        assert_eq!(found, verdict, "{shapes:?} {fate:?}");
    }
}

#[test]
fn a_stale_server_behind_the_same_address_is_not_ready() {
    let (verdict, _) = probe(|shape, at| Attempt {
        group: Some(if at == 1 { 0x11ec } else { 29 }),
        ..attempt(shape, PASS)
    });
    assert_eq!(verdict, Verdict::Inconsistent);
}

#[test]
fn a_classical_choice_is_told_from_a_post_quantum_one() {
    let (verdict, _) = probe(|shape, _| Attempt {
        group: Some(29),
        ..attempt(shape, PASS)
    });
    assert_eq!(verdict, Verdict::ReadyButClassical);
}

#[test]
fn a_hang_proves_nothing_where_successes_take_nearly_as_long() {
    let (verdict, _) = probe(|shape, _| match shape {
        Hybrid | HybridClamped => attempt(shape, UNANSWERED),
        _ => Attempt {
            time: Duration::from_secs(2),
            ..attempt(shape, PASS)
        },
    });
    assert_eq!(verdict, Verdict::TooSlow);
}

#[test]
fn no_outage_is_blamed_on_a_shape() {
    for fate in [LOST, UNANSWERED, RESET, ALERT, IGNORED] {
        for start in 0..MAX_ATTEMPTS {
            for end in start..=MAX_ATTEMPTS {
                let path = |shape, at| match (start..end).contains(&at) {
                    true => attempt(shape, fate.clone()),
                    false => attempt(shape, PASS),
                };
                for transport in [Transport::Tcp, Transport::Quic] {
                    let (verdict, attempts) = probe_over(transport, path);
                    assert_ne!(verdict.is_ready(), Some(false), "{attempts:#?}");
                }
            }
        }
    }
}

#[test]
fn whatever_fails_a_fault_is_named_only_if_it_repeats_after_a_success() {
    let fates = [PASS, LOST, UNANSWERED, ALERT];
    for code in 0..fates.len().pow(SHAPES.len() as u32) {
        let fate = |shape| fates[code / fates.len().pow(shape as u32) % fates.len()].clone();
        let (verdict, attempts) = probe(|shape, _| attempt(shape, fate(shape)));
        if verdict.is_ready() != Some(false) {
            continue;
        }
        for failure in attempts.iter().filter(|attempt| !attempt.succeeded()) {
            let is_alike = |attempt: &Attempt| attempt.shape == failure.shape;
            let first = attempts.iter().position(is_alike).unwrap();
            let last = attempts.iter().rposition(is_alike).unwrap();
            let between = &attempts[first..last];
            assert!(between.iter().any(Attempt::succeeded), "{attempts:#?}");
        }
    }
}
