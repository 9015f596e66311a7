//! A handshake as comments on its frames, for Wireshark.

use tlsprof_dissect::{Handshake, Key, Side};

use super::document::why_not;
use crate::analysis::tables::LEAST_US;
use crate::stats::Makeup;
use crate::text::{elide, percent, printable, time};

/// Far below the 65,535 bytes that a pcapng option holds.
const LONGEST: usize = 2_000;

/// The causes on the ClientHello's frame `hello`, and each finding on its frames.
pub fn comments(number: u64, handshake: &Handshake, hello: u64) -> Vec<(u64, String)> {
    let clean = |text: String| elide(&printable(&text), LONGEST);

    let mut comments = vec![(hello, clean(outcome(number, handshake)))];
    for finding in &handshake.findings {
        // Its message opens with its cost, if it has one.
        let text = clean(format!(
            "{} in handshake {number}. {} Remedy: {}",
            finding.code, finding.message, finding.remedy
        ));
        let mut frames = finding.frames.clone();
        // Frame 0 stands for a packet that only the other end's capture holds.
        frames.retain(|&frame| frame > 0);
        frames.sort_unstable();
        frames.dedup();
        frames.extend(frames.is_empty().then_some(hello));
        comments.extend(frames.into_iter().map(|frame| (frame, text.clone())));
    }
    comments
}

fn outcome(number: u64, handshake: &Handshake) -> String {
    let Some(makeup) = Makeup::of(handshake) else {
        return format!("handshake {number} did not complete{}.", why_not(handshake));
    };
    let causes = largest_first(makeup.causes_us.iter())
        .map(|(cause, us)| format!("{cause} {} ({})", time(us), percent(makeup.share(cause))));
    let mut text = format!("handshake {number} took {}", time(makeup.latency_us));
    text.extend(listed(causes).map(|causes| format!(": {causes}")));
    for side in Side::BOTH {
        let Some(inside) = makeup.host_time(side) else {
            continue;
        };
        let parts = largest_first(inside.iter()).map(|(cause, us)| format!("{cause} {}", time(us)));
        text.extend(listed(parts).map(|parts| format!(". In the {side}: {parts}")));
    }
    text + "."
}

fn largest_first<K: Key>(times: impl Iterator<Item = (K, f64)>) -> impl Iterator<Item = (K, f64)> {
    let mut times: Vec<_> = times.filter(|&(_, us)| us >= LEAST_US).collect();
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    times.into_iter()
}

fn listed(parts: impl Iterator<Item = String>) -> Option<String> {
    parts.reduce(|list, part| format!("{list}, {part}"))
}
