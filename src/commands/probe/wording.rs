//! A probe's verdict and attempts, in words.

use tlsprof_dissect::Remedy;
use tlsprof_dissect::algorithms::alert_name;
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{Attempt, Ending, SMALL_MSS, Shape, Stage, Verdict};

pub(super) fn explanation(verdict: Verdict, kx: KeyExchange, attempts: &[Attempt]) -> String {
    let first = |shape| attempts.iter().find(|attempt| attempt.shape == shape);
    let fate_of = |shape| first(shape).map(fate).unwrap_or_default();
    let passes = |shape| first(shape).is_some_and(Attempt::is_complete);
    let (classical, hybrid) = (fate_of(Shape::Classical), fate_of(Shape::Hybrid));
    let kem = match kx.to_string().contains("hqc") {
        true => "HQC",
        false => "ML-KEM",
    };
    match verdict {
        Verdict::Ready => {
            format!("Ready: the server chooses {kx}, and large and split hellos get through.")
        }
        Verdict::ReadyButClassical => format!(
            "The path is ready, but the server chooses a classical group: it lacks {kx}, or does \
             not prefer it. Large and split hellos get through."
        ),
        Verdict::PostQuantumOnly => format!(
            "Ready, but only for post-quantum clients: the server chooses {kx}, and a classical \
             hello {classical}."
        ),
        Verdict::LargePackets => format!(
            "Size is the problem, not {kem}: full-size packets do not get through. The hybrid \
             hello {hybrid}, a classical one of its size fails too, and in small segments the \
             hybrid one passes."
        ),
        Verdict::LargeAnswer => format!(
            "Size is the problem, not {kem}: the hybrid hello is acknowledged, but the server's \
             large flight never arrives. In small segments it does."
        ),
        Verdict::LargePacketsAndMore => format!(
            "There are two problems. Full-size packets do not get through, as small segments mend \
             a classical handshake. But even in those the hybrid hello {}: for its group, its \
             length, or being split.",
            fate_of(Shape::HybridClamped)
        ),
        Verdict::LargeHello => format!(
            "Size is the problem, not {kem}: a classical hello of the hybrid's size {}, and small \
             segments do not help. The server or a middlebox limits a hello's length, or the path \
             drops even small packets.",
            fate_of(Shape::Padded)
        ),
        Verdict::SplitHello => {
            let evidence = match passes(Shape::Classical) {
                true => format!(
                    "a small classical hello in two segments {}",
                    fate_of(Shape::Split)
                ),
                false => format!(
                    "the hybrid hello in small segments {}",
                    fate_of(Shape::HybridClamped)
                ),
            };
            let luck = match passes(Shape::Hybrid) {
                true => " The hybrid hello passes here, but only while it arrives all at once.",
                false => "",
            };
            format!(
                "Splitting is the problem, not {kem}: {evidence}. A middlebox or the server reads \
                 only the first segment.{luck}"
            )
        }
        Verdict::GroupRefused => {
            let hangs = first(Shape::Hybrid).is_some_and(|a| a.ending == Ending::TimedOut);
            let (problem, other_reason) = match hangs {
                true => (
                    "The hello's size is not the problem".to_owned(),
                    ", or the longer answer is lost even in small segments",
                ),
                false => (format!("{kem} is the problem, not size"), ""),
            };
            format!(
                "{problem}: the hybrid hello {hybrid}, while a classical one of its size passes. \
                 The server or a middlebox objects to {kx}{other_reason}."
            )
        }
        Verdict::Inconsistent => {
            let evidence = match attempts.iter().any(|attempt| attempt.stage == Stage::Syn) {
                true => "only some attempts could connect",
                false => "one shape both passed and failed",
            };
            format!(
                "No verdict: {evidence}. That is overload, a full listen queue, a rate limit, \
                 packet loss, or servers that differ."
            )
        }
        Verdict::TooSlow => "No verdict: some handshakes timed out, but others took over half as \
            long, so they may only be slow."
            .to_owned(),
        Verdict::Unexplained => {
            "No verdict: some shapes fail each time, in a pattern that fits no known fault."
                .to_owned()
        }
        Verdict::NoConnection => {
            format!("No connection, so nothing is known of {kem}: the SYN {classical}.")
        }
        Verdict::NotTls => {
            "This port does not speak TLS: something else answers a hello.".to_owned()
        }
        Verdict::NoHandshake => format!(
            "No handshake of any shape completes, so nothing is known of {kem}: even a small \
             classical hello {classical}."
        ),
    }
}

pub(super) fn remedy(verdict: Verdict, attempts: &[Attempt]) -> Option<&'static str> {
    let all_hang = attempts.iter().all(|a| a.ending == Ending::TimedOut);
    let remedy = match verdict {
        Verdict::Ready | Verdict::PostQuantumOnly => return None,
        Verdict::ReadyButClassical => Remedy::PreferPostQuantum,
        Verdict::LargePackets | Verdict::LargeAnswer => Remedy::ClampMss,
        Verdict::LargePacketsAndMore => Remedy::ClampMssOrUpdate,
        Verdict::LargeHello | Verdict::GroupRefused => Remedy::AcceptHybridHello,
        Verdict::SplitHello => Remedy::ReadWholeHello,
        Verdict::Inconsistent => Remedy::CaptureAtServer,
        Verdict::TooSlow => Remedy::WaitLonger,
        Verdict::NoHandshake if all_hang => Remedy::WaitLonger,
        Verdict::NoHandshake => Remedy::CheckServerName,
        Verdict::Unexplained => Remedy::FindStop,
        Verdict::NoConnection => Remedy::OpenPath,
        Verdict::NotTls => Remedy::CheckProtocol,
    };
    Some(remedy.advice())
}

/// Completes "the hello ...".
fn fate(attempt: &Attempt) -> String {
    match &attempt.ending {
        Ending::Complete => "passes".to_owned(),
        Ending::TimedOut if attempt.stage == Stage::Syn => "goes unanswered".to_owned(),
        Ending::TimedOut => "hangs".to_owned(),
        Ending::Refused => "is refused".to_owned(),
        Ending::Unreachable => "finds the host unreachable".to_owned(),
        Ending::Reset => "draws a reset".to_owned(),
        Ending::Closed => "draws a close".to_owned(),
        Ending::Alert(alert) => format!("draws the alert {}", alert_name(*alert)),
        Ending::NotTls => "draws an answer that is not TLS".to_owned(),
        Ending::Error(message) => format!("fails ({message})"),
    }
}

pub(super) fn shape(shape: Shape) -> &'static str {
    match shape {
        Shape::Classical => "classical",
        Shape::Hybrid => "hybrid",
        Shape::Padded => "padded",
        Shape::Split => "split",
        Shape::ClassicalClamped => "classical, clamped",
        Shape::HybridClamped => "hybrid, clamped",
        Shape::PaddedClamped => "padded, clamped",
    }
}

pub(super) fn legend() -> String {
    format!(
        "Padded is a classical hello of the hybrid's size, and split is the small one in two \
         segments. Clamped is with an MSS of {SMALL_MSS} both ways."
    )
}

pub(super) fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Syn => "SYN",
        Stage::HelloSent => "hello sent",
        Stage::HelloAcknowledged => "hello ACKed",
        Stage::ServerHello => "ServerHello",
        Stage::Finished => "Finished",
    }
}
