//! From outcomes to the rows that every format shows.

use std::time::Duration;

use serde::Serialize;
use tlsprof_dissect::algorithms::alert_name;
use tlsprof_dissect::{Remedy, Transport};
use tlsprof_reports::probe::{self as view, AttemptWords, Endpoint, Facts, Groups, Words};
use tlsprof_workload::endpoint::KeyExchange;
use tlsprof_workload::endpoint::probe::{Attempt, Ending, Outcome, Reason, Shape, Verdict};

use super::ml_dsa::{self, Costs};
use super::sweep::Place;
use super::wording::{self, Story};

/// A row for each place, but for those whose probe was interrupted.
pub(super) fn endpoints(
    places: &[Place],
    outcomes: &[Option<Outcome>],
    kx: KeyExchange,
    transport: Transport,
) -> Vec<Endpoint> {
    let chains = Vec::from_iter(outcomes.iter().map(|outcome| outcome.as_ref()?.chain()));
    let costs = ml_dsa::costs(&chains, transport);
    let rows = places.iter().zip(outcomes).zip(costs);
    let rows = rows.filter_map(|((place, outcome), costs)| match &place.target {
        Ok(target) => {
            let outcome = outcome.as_ref()?;
            Some(probed(
                &place.shown,
                &Story {
                    target,
                    kx,
                    outcome,
                },
                costs,
            ))
        }
        Err((reason, why)) => Some(without_address(&place.shown, transport, *reason, why)),
    });
    rows.collect()
}

fn probed(shown: &str, story: &Story<'_>, [with_44, with_65]: Costs) -> Endpoint {
    let Story {
        target, outcome, ..
    } = *story;
    let hybrid = outcome.first(Shape::Hybrid).filter(|a| a.version.is_some());
    let over_quic = hybrid.filter(|_| target.transport == Transport::Quic);
    let stall = |shape| outcome.first(shape)?.amplification_stall;
    let chain_bytes = outcome
        .chain()
        .map(|chain| chain.certificates.iter().map(Vec::len).sum::<usize>());
    let remedy = story.remedy();
    let rows = |attempts: &[Attempt]| attempts.iter().map(|a| attempt(a, story)).collect();
    Endpoint {
        facts: Facts {
            target: shown.to_owned(),
            address: Some(target.address),
            transport: target.transport,
            starttls: target.starttls.map(|protocol| protocol.to_string()),
            verdict: name(outcome.verdict),
            reason: outcome.reason.map(name),
            ready: outcome.verdict.is_ready(),
            explanation: story.explanation(),
            remedy: remedy.map(Remedy::advice),
            version: outcome.version(),
            group: hybrid.and_then(|a| a.group),
            group_name: hybrid.and_then(Attempt::group_name),
            post_quantum_groups: outcome.post_quantum_groups.clone().map(Groups::List),
            hello_retry: hybrid.map(|a| a.hello_retry.is_some()),
            hello_retry_us: hybrid.and_then(|a| a.hello_retry).map(micros),
            without_share: outcome.without_share.map(name),
            quic_retry: over_quic.map(|a| a.quic_retry.is_some()),
            quic_retry_us: over_quic.and_then(|a| a.quic_retry).map(micros),
            amplification_stall: stall(Shape::HybridUnacknowledged),
            classical_amplification_stall: stall(Shape::ClassicalUnacknowledged),
            chain_bytes: chain_bytes.and_then(|bytes| bytes.try_into().ok()),
            predicted_mldsa44_extra_round_trips: with_44,
            predicted_mldsa65_extra_round_trips: with_65,
        },
        attempts: rows(&outcome.attempts),
        follow_ups: rows(&outcome.follow_ups),
        words: Words {
            result: story.summary(),
            remedy,
            is_post_quantum: matches!(outcome.verdict, Verdict::Ready | Verdict::PostQuantumOnly),
            group_names: story.group_names(),
            extra_round_trips: story.extra_round_trips(),
            legend: story.legend(),
        },
    }
}

fn without_address(shown: &str, transport: Transport, reason: Reason, why: &str) -> Endpoint {
    let (result, remedy) = match reason {
        Reason::BadTarget => ("not a target", Remedy::CorrectTarget),
        _ => ("no address", Remedy::CheckDns),
    };
    Endpoint {
        facts: Facts {
            target: shown.to_owned(),
            address: None,
            transport,
            starttls: None,
            verdict: name(Verdict::NoConnection),
            reason: Some(name(reason)),
            ready: None,
            explanation: format!("The target was not probed: {why}."),
            remedy: Some(remedy.advice()),
            version: None,
            group: None,
            group_name: None,
            post_quantum_groups: None,
            hello_retry: None,
            hello_retry_us: None,
            without_share: None,
            quic_retry: None,
            quic_retry_us: None,
            amplification_stall: None,
            classical_amplification_stall: None,
            chain_bytes: None,
            predicted_mldsa44_extra_round_trips: None,
            predicted_mldsa65_extra_round_trips: None,
        },
        attempts: Vec::new(),
        follow_ups: Vec::new(),
        words: Words {
            result: result.to_owned(),
            remedy: Some(remedy),
            ..Words::default()
        },
    }
}

fn attempt(attempt: &Attempt, story: &Story<'_>) -> view::Attempt {
    let (ending, detail) = match &attempt.ending {
        Ending::Complete => ("complete", None),
        Ending::Answered => ("answered", None),
        Ending::TimedOut => ("timed-out", None),
        Ending::Refused => ("refused", None),
        Ending::Unreachable | Ending::NoRoute => ("unreachable", None),
        Ending::Declined(reply) => ("declined", Some(reply.clone())),
        Ending::Reset => ("reset", None),
        Ending::Closed => ("closed", None),
        Ending::Alert(alert) => ("alert", Some(alert_name(*alert).into_owned())),
        Ending::NotTls => ("not-tls", None),
        Ending::Error(message) => ("error", Some(message.clone())),
    };
    view::Attempt {
        shape: name(attempt.shape),
        hello_bytes: attempt.hello_bytes,
        reached: name(attempt.stage),
        ending,
        detail,
        group_name: attempt.group_name(),
        time_us: micros(attempt.time),
        verdict: name(story.outcome.verdict),
        hello_datagrams: attempt.hello_datagrams,
        hello_retry_us: attempt.hello_retry.map(micros),
        quic_retry_us: attempt.quic_retry.map(micros),
        words: AttemptWords {
            shape: wording::shape(attempt.shape),
            reached: wording::stage(attempt.stage),
            result: wording::ending(attempt),
        },
    }
}

/// The name that a variant has in JSON.
fn name(variant: impl Serialize) -> String {
    let value = serde_json::to_value(variant).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

fn micros(time: Duration) -> f64 {
    time.as_micros() as f64
}
