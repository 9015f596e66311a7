//! The short texts about one endpoint.

use std::time::Duration;

use tlsprof_dissect::Transport;
use tlsprof_dissect::algorithms::version_name;
use tlsprof_dissect::units::format_micros;
use tlsprof_reports::text::list;
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{
    Attempt, Outcome, Reason, Shape, Target, Verdict, WithoutShare, name_of_group,
};

use super::attempt::{ending, meaning};

#[derive(Clone, Copy)]
pub(in crate::commands::probe) struct Story<'a> {
    pub(in crate::commands::probe) target: &'a Target,
    pub(in crate::commands::probe) kx: KeyExchange,
    pub(in crate::commands::probe) outcome: &'a Outcome,
}

/// The post-quantum algorithm of a group.
pub(in crate::commands::probe) fn kem(kx: KeyExchange) -> &'static str {
    match kx.to_string().contains("hqc") {
        true => "HQC",
        false => "ML-KEM",
    }
}

impl Story<'_> {
    /// A few words for a line of a table.
    pub(in crate::commands::probe) fn summary(&self) -> String {
        let of = |shape, words: fn(&Attempt) -> String| {
            self.outcome.first(shape).map(words).unwrap_or_default()
        };
        let chosen = of(Shape::Hybrid, |a| a.group_name().unwrap_or_default());
        let text = match (self.outcome.reason, self.outcome.verdict) {
            (Some(Reason::NoTls13), _) if self.outcome.version().is_none() => {
                "below TLS 1.2".into()
            }
            (Some(Reason::NoTls13), _) => format!("{} at most", self.version()),
            (Some(Reason::PrefersClassical), _) => format!("prefers {chosen}"),
            (Some(Reason::OtherGroup), _) => {
                format!("has {}", self.group_names().unwrap_or_default())
            }
            (Some(Reason::NameBlocked), _) => "name blocked".into(),
            (Some(Reason::OnlyShortReplies), _) => "only short replies arrive".into(),
            (Some(Reason::NameRefused), _) => "name refused".into(),
            (Some(Reason::StarttlsFailed), _) => {
                format!("STARTTLS {}", of(Shape::Classical, ending))
            }
            (_, Verdict::Ready | Verdict::ReadyButClassical) => chosen,
            (_, Verdict::PostQuantumOnly) => format!("only {chosen}"),
            (_, Verdict::LargePackets) => "large packets lost".into(),
            (_, Verdict::LargeAnswer) => "large answer lost".into(),
            (_, Verdict::LargePacketsAndMore) => "large packets lost, and more".into(),
            (_, Verdict::LargeHello) => "large ClientHello fails".into(),
            (_, Verdict::SplitHello) => "split ClientHello fails".into(),
            (_, Verdict::GroupRefused) => "group refused".into(),
            (_, Verdict::Inconsistent) => "results vary".into(),
            (_, Verdict::TooSlow) => "too slow".into(),
            (_, Verdict::Unexplained) => "unexplained failures".into(),
            (_, Verdict::NoConnection | Verdict::NotTls) => of(Shape::Classical, ending),
            (_, Verdict::NoHandshake) => format!("no handshake: {}", of(Shape::Classical, ending)),
        };
        let hybrid = self.outcome.first(Shape::Hybrid).filter(|a| a.succeeded());
        let delays = [
            (
                hybrid.is_some_and(|a| a.hello_retry.is_some()),
                ", HelloRetryRequest",
            ),
            (hybrid.is_some_and(|a| a.quic_retry.is_some()), ", Retry"),
            (self.stalls(Shape::HybridUnacknowledged), ", stalls"),
        ];
        let delays = delays.into_iter().filter(|(is_so, _)| *is_so);
        delays.fold(text, |text, (_, words)| text + words)
    }

    pub(in crate::commands::probe) fn group_names(&self) -> Option<String> {
        Some(match self.outcome.post_quantum_groups.as_deref()? {
            [] => "none".to_owned(),
            codes => list(codes.iter().copied().map(name_of_group)),
        })
    }

    pub(in crate::commands::probe) fn extra_round_trips(&self) -> Vec<String> {
        let kx = self.kx;
        let time = |cost: Duration| format_micros(cost.as_micros() as f64);
        let hybrid = self.outcome.first(Shape::Hybrid).filter(|a| a.succeeded());
        let mut sentences = Vec::new();
        if let Some(hybrid) = hybrid
            && let Some(cost) = hybrid.hello_retry
        {
            sentences.push(format!(
                "The server answers a browser's key shares with a HelloRetryRequest, and chooses {}. \
                 That costs a round trip, {} from here.",
                hybrid.group_name().unwrap_or_default(),
                time(cost)
            ));
        }
        if let Some(cost) = hybrid.and_then(|a| a.quic_retry) {
            sentences.push(format!(
                "The server sends a Retry. That costs a round trip, {} from here, and lifts the \
                 amplification limit.",
                time(cost)
            ));
        }
        let stalled = match (
            self.stalls(Shape::ClassicalUnacknowledged),
            self.stalls(Shape::HybridUnacknowledged),
        ) {
            (true, true) => Some("both the classical and the hybrid ClientHello"),
            (true, false) => Some("the classical ClientHello, which takes one datagram"),
            (false, true) => Some("the hybrid ClientHello"),
            (false, false) => None,
        };
        sentences.extend(stalled.map(|hello| {
            format!(
                "The server's flight stops at the amplification limit after {hello}. That costs a \
                 round trip, which a shorter or compressed chain may save."
            )
        }));
        let client = format!("A client that offers {kx} without its key share");
        let retried = self
            .outcome
            .follow_ups
            .iter()
            .filter(|a| a.shape == Shape::WithoutShare);
        let cost = retried.filter_map(|a| a.hello_retry).next_back().map(time);
        sentences.extend(self.outcome.without_share.map(|result| match result {
            WithoutShare::PostQuantum => format!(
                "{client} gets that group after a HelloRetryRequest. That costs a round trip, {} \
                 from here.",
                cost.unwrap_or_default()
            ),
            WithoutShare::Classical => format!("{client} gets a classical group."),
            WithoutShare::Fails => format!("{client} cannot connect."),
        }));
        sentences
    }

    pub(in crate::commands::probe) fn legend(&self) -> String {
        let mut sentences = vec!["Bytes is the size of the ClientHello.".to_owned()];
        let datagrams = |shape| self.outcome.first(shape)?.hello_datagrams;
        sentences.extend(datagrams(Shape::Hybrid).map(|count| {
            format!(
                "The classical ClientHello takes one datagram, and the hybrid one takes {count}."
            )
        }));
        let attempts = self.outcome.attempts.iter().chain(&self.outcome.follow_ups);
        for sentence in attempts.filter_map(|a| meaning(a.shape, self.target.transport)) {
            if !sentences.contains(&sentence) {
                sentences.push(sentence);
            }
        }
        sentences.join(" ")
    }

    pub(super) fn is_quic(&self) -> bool {
        self.target.transport == Transport::Quic
    }

    pub(super) fn version(&self) -> String {
        let version = self.outcome.version().map(version_name);
        version.unwrap_or_default().into_owned()
    }

    fn stalls(&self, shape: Shape) -> bool {
        self.outcome
            .first(shape)
            .is_some_and(|a| a.amplification_stall == Some(true))
    }
}
