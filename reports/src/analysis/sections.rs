//! The sections that the terminal summary and the page share.

use tlsprof_dissect::Code;

use super::charts::SEVERAL;
use super::{answer, few, origin, tables, trouble};
use crate::chart::palette::{Family, Styled};
use crate::stats::{ChainTotal, FindingTotal, Summary, ratio};
use crate::text::{capitalized, percent, plural, time, whole};
use crate::waterfall::{is_an_aside, what_happened};
use crate::{Document, LabError, own_time};

pub(super) fn answer(document: &mut Document, summary: &Summary) {
    let trouble = trouble::lead(summary);
    for sentence in &trouble {
        document.trouble(sentence);
    }
    if trouble.is_empty() || summary.complete > 0 {
        document.answer(answer::where_the_time_went(summary));
    }
    if let Some(error) = &summary.lab_error {
        document.trouble(capitalized(&error.warning));
    }
    if let Some(sentence) = trouble::ignored_openings(summary) {
        document.answer(sentence);
    }
    // Beside failures, that little is avoidable would be untrue.
    if let Some(remedy) = answer::best_remedy(summary, trouble.is_empty()) {
        document.answer(remedy);
    }
}

pub(super) fn latency(document: &mut Document, summary: &Summary) {
    document
        .heading("Latency")
        .table(tables::latencies(summary));
    let partial: Vec<_> = tables::latency_rows(summary)
        .filter_map(|(name, d)| {
            let few = few::of(d.count, summary.complete)?;
            Some(format!("{} ({few})", name.trim()))
        })
        .collect();
    if !partial.is_empty() {
        document.note(format!("Known for only some: {}.", partial.join("; ")));
    }
}

pub(super) fn in_brief(document: &mut Document, summary: &Summary) {
    let brief = origin::in_brief(summary);
    if !brief.is_empty() {
        document.note(brief + ".");
    }
}

pub(super) fn causes(document: &mut Document, summary: &Summary) {
    let (Some(mean), Some(typical), Some(slowest)) =
        (&summary.mean, &summary.typical, &summary.slowest)
    else {
        return;
    };
    document
        .heading("Where the time went")
        .table(match summary.complete {
            1 => tables::causes(mean, "Time", &[]),
            SEVERAL.. => tables::causes(
                mean,
                "Mean",
                &[("Typical", typical), ("Slowest 5%", slowest)],
            ),
            _ => tables::causes(mean, "Mean", &[]),
        });
}

pub(super) fn hosts(document: &mut Document, summary: &Summary) {
    let Some(mean) = summary.mean.as_ref().filter(|mean| mean.has_spans()) else {
        return;
    };
    document
        .heading("Inside the hosts")
        .table(tables::hosts(mean));
    if let Some(oqs) = summary.oqs_us.filter(|oqs| oqs.total() > 0.0) {
        let [keypair, encaps, decaps, sign, verify] =
            [oqs.keypair, oqs.encaps, oqs.decaps, oqs.sign, oqs.verify].map(time);
        let calls = summary
            .oqs_origin
            .as_ref()
            .map_or("liboqs calls".into(), |_| summary.oqs_name());
        document.note(format!(
            "All {calls}, on the critical path or not, took {} a handshake: \
             keypair {keypair}, encaps {encaps}, decaps {decaps}, sign {sign}, verify {verify}.",
            time(oqs.total()),
        ));
    }
    own_time::add_caveats(document, summary.oqs_origin.as_ref());
}

pub(super) fn sizes(document: &mut Document, summary: &Summary) {
    let wire = summary.bytes.as_ref().map(|bytes| {
        let of = |family| {
            bytes
                .iter()
                .filter(|&(purpose, _)| Family::of(purpose) == family)
                .map(|(_, b)| b)
                .sum::<f64>()
        };
        let parts = Family::ALL.into_iter().filter(|&family| of(family) >= 0.5);
        let parts: Vec<_> = parts
            .map(|family| {
                format!(
                    "{} {}",
                    family.label(),
                    percent(ratio(of(family), bytes.total()))
                )
            })
            .collect();
        format!(
            "{} B a handshake: {}",
            whole(bytes.total()),
            parts.join("; ")
        )
    });
    let repeats = summary.retransmissions;
    let repeats = (repeats.client + repeats.server > 0).then(|| {
        format!(
            "{} by the server, {} by the client",
            plural(repeats.server, "packet"),
            whole(repeats.client as f64)
        )
    });
    let facts = [
        ("On the wire", wire),
        ("Server's chain", chains(summary)),
        ("Sent again", repeats),
    ];
    if facts.iter().any(|(_, value)| value.is_some()) {
        document.heading("Bytes").facts(
            facts
                .into_iter()
                .filter_map(|(label, value)| Some((label, value?))),
        );
    }
}

fn chains(summary: &Summary) -> Option<String> {
    let chains = summary.chains.as_slice();
    if let [only] = chains {
        let seen = few::of(only.handshakes, summary.handshakes);
        let seen = seen.map(|few| format!("; seen in {few} handshakes"));
        return Some(chain(only) + &seen.unwrap_or_default());
    }
    let between = |least: f64, most: f64| match least == most {
        true => format!("{} B", whole(most)),
        false => format!("{} to {} B", whole(least), whole(most)),
    };
    let read = summary.chain_bytes.map(|sizes| {
        format!(
            "{} in {}",
            between(sizes.min, sizes.max),
            plural(sizes.count, "handshake")
        )
    });
    let estimates = || {
        chains
            .iter()
            .filter_map(|total| Some((total.chain_estimate?.estimated_bytes, total.handshakes)))
    };
    let estimated = estimates()
        .min()
        .zip(estimates().max())
        .map(|((least, _), (most, _))| {
            let count = plural(
                estimates().map(|(_, handshakes)| handshakes).sum(),
                "handshake",
            );
            format!(
                "encrypted in {count}, and there estimated at {}",
                between(least.into(), most.into())
            )
        });
    let parts: Vec<_> = read.into_iter().chain(estimated).collect();
    match parts.is_empty() {
        true => (summary.complete > 0).then(|| "none was seen".into()),
        false => Some(parts.join("; ")),
    }
}

fn chain(total: &ChainTotal) -> String {
    let bytes = |bytes: u64| whole(bytes as f64);
    let chain = match (total.chain_bytes, &total.chain_estimate) {
        (Some(size), _) => format!(
            "{} B in {}",
            bytes(size),
            plural(total.certificates.unwrap_or(0) as u64, "certificate")
        ),
        (_, Some(estimate)) => tables::estimate(estimate),
        _ => "unknown".into(),
    };
    let parts = total.public_key_bytes.zip(total.signature_bytes);
    let parts = parts.map(|(keys, signatures)| {
        format!(
            " (keys {} B, signatures {} B)",
            bytes(keys),
            bytes(signatures)
        )
    });
    let flight = total
        .flight_bytes
        .map(|flight| format!(", in a flight of {} B", bytes(flight.into())));
    chain + &parts.unwrap_or_default() + &flight.unwrap_or_default()
}

pub(super) fn groups(document: &mut Document, summary: &Summary, noun: &str, most: usize) {
    let groups = &summary.groups;
    let header = capitalized(noun);
    document
        .heading(format!("By {noun}"))
        .table(tables::groups(&header, &groups[..groups.len().min(most)]));
    if groups.len() > most {
        let count = whole(groups.len() as f64);
        document.note(format!(
            "The {most} of {count} that took most time in all. --format json has them all."
        ));
    }
}

pub(super) fn failures(document: &mut Document, summary: &Summary, most: usize) {
    let failures = &summary.failures;
    if failures.is_empty() {
        return;
    }
    document.heading(format!(
        "Not completed: {} failed, {} incomplete",
        whole(summary.failed as f64),
        whole(summary.incomplete as f64)
    ));
    document.table(tables::failures(&failures[..failures.len().min(most)]));
    if failures.len() > most {
        document.note(format!(
            "The {most} commonest of {} endings.",
            failures.len()
        ));
    }
}

/// In brief, only the findings that matter most are given in full, and the rest are named.
pub(super) fn findings(document: &mut Document, summary: &Summary, in_brief: bool) {
    let (mut costly, mut remarks) = (0, 0);
    let codes = || summary.findings.iter().map(|total| total.code);
    let (full, named): (Vec<_>, Vec<_>) = summary.findings.iter().partition(|total| {
        if is_an_aside(total.code, codes()) {
            return false;
        }
        let share = total
            .total_cost_us
            .map(|us| ratio(us, all_latency(summary)));
        let rank = if share.is_some() {
            &mut costly
        } else {
            &mut remarks
        };
        *rank += 1;
        !in_brief
            || summary.handshakes == 1
            || (*rank <= 3 && share.is_none_or(|share| share >= 0.01))
    });
    if !summary.findings.is_empty() {
        document.heading("Findings, the costliest first");
    }
    for total in full {
        let example = &total.example;
        let message = match summary.handshakes {
            1 => what_happened(example),
            _ => format!(
                "Handshake {}: {}",
                total.example_handshake,
                what_happened(example)
            ),
        };
        let lab_error = summary.lab_error.as_ref().zip(example.cause);
        let remedy = match summary.queue_remedy() {
            _ if lab_error.is_some_and(|(error, cause)| error.may_explain(cause)) => {
                LabError::REMEDY.into()
            }
            Some(remedy) if total.code == Code::ServerDelay => {
                format!("Remedy: {}", remedy.advice())
            }
            _ => answer::remedy_line(example, summary.mean.as_ref()),
        };
        document.item(finding_head(total, summary), &[&message, &remedy]);
    }
    if !named.is_empty() {
        let named: Vec<_> = named
            .iter()
            .map(|total| {
                format!(
                    "{} in {}",
                    total.code,
                    plural(total.handshakes, "handshake")
                )
            })
            .collect();
        document.item(format!("Lesser findings: {}.", named.join(", ")), &[]);
    }
}

fn all_latency(summary: &Summary) -> f64 {
    summary
        .latency_us
        .map_or(0.0, |latency| latency.mean * latency.count as f64)
}

fn finding_head(total: &FindingTotal, summary: &Summary) -> String {
    let (code, count) = (total.code, plural(total.handshakes, "handshake"));
    let cost = total.total_cost_us.filter(|&us| us >= tables::LEAST_US);
    let cost = cost.map(|us| {
        (
            time(us / total.complete as f64),
            percent(ratio(us, all_latency(summary))),
        )
    });
    match (cost, summary.handshakes, total.handshakes) {
        (Some((cost, share)), 1, _) => format!("{code}: {cost}, {share} of the latency"),
        (Some((cost, share)), _, 1) => format!("{code}: {cost} in {count}, {share} of all latency"),
        (Some((cost, share)), ..) => {
            format!("{code}: {cost} on average in {count}, {share} of all latency")
        }
        (None, 1, _) => code.to_string(),
        (None, ..) => format!("{code}: in {count}"),
    }
}
