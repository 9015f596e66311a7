//! One handshake, in words.

use tlsprof_dissect::Transport;
use tlsprof_dissect::algorithms::{alert_name, version_name};
use tlsprof_workload::endpoint::probe::{Attempt, Ending, SMALL_MSS, Shape, Stage};

pub(in crate::commands::probe) fn shape(shape: Shape) -> &'static str {
    match shape {
        Shape::Classical => "classical",
        Shape::Hybrid => "hybrid",
        Shape::Padded => "padded",
        Shape::Split => "split",
        Shape::ClassicalClamped => "classical, clamped",
        Shape::HybridClamped => "hybrid, clamped",
        Shape::PaddedClamped => "padded, clamped",
        Shape::WithoutShare => "without share",
        Shape::GroupQuery => "query",
        Shape::ClassicalGroupQuery => "query, classical",
        Shape::NoName => "no name",
        Shape::OtherName => "other name",
        Shape::OldCiphers => "old ciphers",
        Shape::ClassicalUnacknowledged => "classical, no ACKs",
        Shape::HybridUnacknowledged => "hybrid, no ACKs",
    }
}

/// For the shapes whose names do not explain themselves.
pub(super) fn meaning(shape: Shape, transport: Transport) -> Option<String> {
    let text = match shape {
        Shape::Padded | Shape::PaddedClamped => {
            "\"Padded\" is a classical ClientHello that is padded to the size of the hybrid one."
        }
        Shape::Split => "\"Split\" is the small classical ClientHello, sent in two segments.",
        Shape::ClassicalClamped | Shape::HybridClamped if transport == Transport::Quic => {
            "\"Clamped\" asks the server for datagrams of at most 1,200 bytes."
        }
        Shape::ClassicalClamped | Shape::HybridClamped => {
            return Some(format!(
                "\"Clamped\" uses an MSS of {SMALL_MSS} bytes in both directions."
            ));
        }
        Shape::WithoutShare => {
            "\"Without share\" offers the post-quantum group, and sends only a classical key share."
        }
        Shape::GroupQuery => {
            "A \"query\" asks which other post-quantum groups the server has, until the server refuses."
        }
        Shape::ClassicalUnacknowledged | Shape::HybridUnacknowledged => {
            "With \"no ACKs\", the probe waits in silence, to see whether the server stops at the amplification limit."
        }
        _ => return None,
    };
    Some(text.to_owned())
}

pub(in crate::commands::probe) fn stage(stage: Stage) -> &'static str {
    match stage {
        Stage::Syn => "SYN",
        Stage::Starttls => "STARTTLS",
        Stage::HelloSent => "ClientHello sent",
        Stage::HelloAcknowledged => "ClientHello ACKed",
        Stage::ServerHello => "ServerHello",
        Stage::Finished => "Finished",
    }
}

/// For a cell of a table.
pub(in crate::commands::probe) fn ending(attempt: &Attempt) -> String {
    match &attempt.ending {
        Ending::Complete | Ending::Answered => {
            let version = attempt.version.map(|v| version_name(v).into_owned());
            let choice = attempt.group_name().or(version).unwrap_or_default();
            let was_retried = attempt.hello_retry.is_some() && attempt.ending == Ending::Complete;
            format!("ok, {choice}{}", if was_retried { ", retried" } else { "" })
        }
        Ending::TimedOut => "timed out".to_owned(),
        Ending::Refused => "refused".to_owned(),
        Ending::Unreachable => "unreachable".to_owned(),
        Ending::NoRoute => "no route".to_owned(),
        Ending::Declined(_) => "declined".to_owned(),
        Ending::Reset => "reset".to_owned(),
        Ending::Closed => "closed".to_owned(),
        Ending::Alert(alert) => alert_name(*alert).into_owned(),
        Ending::NotTls => "not TLS".to_owned(),
        Ending::Error(message) => message.clone(),
    }
}

/// Completes "the ClientHello ...".
pub(super) fn result(attempt: &Attempt) -> String {
    match &attempt.ending {
        Ending::Complete | Ending::Answered => "succeeds".to_owned(),
        Ending::TimedOut if attempt.stage == Stage::Syn => "gets no reply".to_owned(),
        Ending::TimedOut => "times out".to_owned(),
        Ending::Refused => "is refused".to_owned(),
        Ending::Unreachable | Ending::NoRoute => "fails because the host is unreachable".to_owned(),
        Ending::Declined(reply) => format!("fails ({reply})"),
        Ending::Reset => "is answered with a reset".to_owned(),
        Ending::Closed => "is answered by closing the connection".to_owned(),
        Ending::Alert(alert) => format!("is answered with the alert {}", alert_name(*alert)),
        Ending::NotTls => "gets a reply that is not TLS".to_owned(),
        Ending::Error(message) => format!("fails ({message})"),
    }
}
