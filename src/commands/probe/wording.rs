//! A probe's verdict and attempts, in words.

use tlsprof_dissect::Remedy;
use tlsprof_dissect::algorithms::alert_name;
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{Attempt, Ending, SMALL_MSS, Shape, Stage, Verdict};

pub(super) fn explanation(verdict: Verdict, kx: KeyExchange, attempts: &[Attempt]) -> String {
    let first = |shape| attempts.iter().find(|attempt| attempt.shape == shape);
    let result_of = |shape| first(shape).map(result).unwrap_or_default();
    let passes = |shape| first(shape).is_some_and(Attempt::is_complete);
    let hangs = |shape| first(shape).is_some_and(|a| a.ending == Ending::TimedOut);
    let classical = result_of(Shape::Classical);
    let hybrid = result_of(Shape::Hybrid);
    let kem = match kx.to_string().contains("hqc") {
        true => "HQC",
        false => "ML-KEM",
    };
    match verdict {
        Verdict::Ready => format!(
            "Ready: the server chooses {kx}. Handshakes also succeed with a large ClientHello, \
             and with a ClientHello that is split into two segments."
        ),
        Verdict::ReadyButClassical => format!(
            "The path is ready, but the server chooses a classical group. The server does not \
             support {kx}, or does not prefer that group. Handshakes succeed with a large \
             ClientHello, and with a ClientHello that is split into two segments."
        ),
        Verdict::PostQuantumOnly => format!(
            "Ready, but only for post-quantum clients. The server chooses {kx}, but a classical \
             ClientHello {classical}."
        ),
        Verdict::LargePackets => format!(
            "Size is the problem, not {kem}: full-size packets do not get through. The hybrid \
             ClientHello {hybrid}, and a classical ClientHello of the same size also fails. With a \
             smaller MSS, the hybrid handshake succeeds."
        ),
        Verdict::LargeAnswer => format!(
            "Size is the problem, not {kem}: the hybrid ClientHello is acknowledged, but the \
             server's large flight never arrives. With a smaller MSS, the flight arrives and the \
             handshake succeeds."
        ),
        Verdict::LargePacketsAndMore => format!(
            "There are two problems. First, full-size packets do not get through: a classical \
             handshake that fails with the usual MSS succeeds with a smaller MSS. Second, even \
             with the smaller MSS, the hybrid ClientHello {}. The server or a middlebox may reject \
             its group, its length, or a ClientHello that takes several segments.",
            result_of(Shape::HybridClamped)
        ),
        Verdict::LargeHello => format!(
            "Size is the problem, not {kem}: a classical ClientHello that is padded to the \
             hybrid's size {}, and a smaller MSS does not help. Either the server or a middlebox \
             limits the length of a ClientHello, or the path drops even small packets.",
            result_of(Shape::Padded)
        ),
        Verdict::SplitHello => {
            let (hello, shape) = match passes(Shape::Classical) {
                true => (
                    "a small classical ClientHello in two segments",
                    Shape::Split,
                ),
                false => (
                    "the hybrid ClientHello in small segments",
                    Shape::HybridClamped,
                ),
            };
            let mut text = format!(
                "Splitting is the problem, not {kem}: {hello} {}. The server or a middlebox reads \
                 only the first segment of a ClientHello.",
                result_of(shape)
            );
            if passes(Shape::Hybrid) {
                text += " The hybrid handshake succeeds from here, but only when the whole \
                     ClientHello arrives at once.";
            }
            text
        }
        Verdict::GroupRefused if hangs(Shape::Hybrid) => format!(
            "The size of the ClientHello is not the problem: the hybrid ClientHello {hybrid}, but \
             a classical ClientHello of the same size succeeds. Either the server or a middlebox \
             rejects {kx}, or the server's longer flight is lost even with a smaller MSS."
        ),
        Verdict::GroupRefused => format!(
            "{kem} is the problem, not size: the hybrid ClientHello {hybrid}, but a classical \
             ClientHello of the same size succeeds. The server or a middlebox rejects {kx}."
        ),
        Verdict::Inconsistent => {
            let evidence = match attempts.iter().any(|attempt| attempt.stage == Stage::Syn) {
                true => "only some attempts could connect",
                false => "the same ClientHello both succeeded and failed",
            };
            format!(
                "No verdict: {evidence}. Possible causes are overload, a full listen queue, a \
                 rate limit, packet loss, or different servers behind one address."
            )
        }
        Verdict::TooSlow => {
            "No verdict: some handshakes timed out, but a successful handshake took more than \
             half of the timeout. The handshakes that timed out may only have been slow."
                .to_owned()
        }
        Verdict::Unexplained => {
            "No verdict: some kinds of ClientHello fail every time, but the pattern fits no known \
             fault."
                .to_owned()
        }
        Verdict::NoConnection => format!(
            "No connection could be opened: the SYN {classical}. Support for {kem} is unknown."
        ),
        Verdict::NotTls => {
            "This port does not speak TLS: the reply to a ClientHello is not a TLS record."
                .to_owned()
        }
        Verdict::NoHandshake => format!(
            "No handshake completes: even a small classical ClientHello {classical}. Support for \
             {kem} is unknown."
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

/// Completes "the ClientHello ...".
fn result(attempt: &Attempt) -> String {
    match &attempt.ending {
        Ending::Complete => "succeeds".to_owned(),
        Ending::TimedOut if attempt.stage == Stage::Syn => "gets no reply".to_owned(),
        Ending::TimedOut => "times out".to_owned(),
        Ending::Refused => "is refused".to_owned(),
        Ending::Unreachable => "fails because the host is unreachable".to_owned(),
        Ending::Reset => "is answered with a TCP reset".to_owned(),
        Ending::Closed => "is answered by closing the connection".to_owned(),
        Ending::Alert(alert) => format!("is answered with the alert {}", alert_name(*alert)),
        Ending::NotTls => "gets a reply that is not TLS".to_owned(),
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
        "Bytes is the size of the ClientHello. \"Padded\" is a classical ClientHello that is \
         padded to the size of the hybrid one. \"Split\" is the small classical ClientHello, sent \
         in two segments. \"Clamped\" uses an MSS of {SMALL_MSS} bytes in both directions."
    )
}

pub(super) fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Syn => "SYN",
        Stage::HelloSent => "ClientHello sent",
        Stage::HelloAcknowledged => "ClientHello ACKed",
        Stage::ServerHello => "ServerHello",
        Stage::Finished => "Finished",
    }
}
