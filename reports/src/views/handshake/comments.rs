//! A handshake as comments on its frames, for Wireshark.

use itertools::Itertools;
use tlsprof_dissect::{Handshake, Side};

use super::describe::why_not;
use crate::render::palette::short_name;
use crate::render::text::{LEAST_US, elide, joined, percent, printable, time};
use crate::stats::{Makeup, largest_first};

/// Far below the 65,535 bytes that a pcapng option holds.
const LONGEST: usize = 2_000;

/// The causes on the ClientHello's frame `hello`, and each finding on its frames.
pub fn comments(number: u64, handshake: &Handshake, hello: u64) -> Vec<(u64, String)> {
    let clean = |text: String| elide(&printable(&text), LONGEST);
    let mut comments = vec![(hello, clean(outcome(number, handshake)))];
    for finding in &handshake.findings {
        // The message opens with the finding's cost, if it has one.
        let text = clean(format!(
            "{} in handshake {number}. {} Remedy: {}",
            finding.code, finding.message, finding.remedy
        ));
        // Frame 0 stands for a packet that only the other end's capture holds.
        let frames = finding.frames.iter().copied().filter(|&frame| frame > 0);
        let frames = frames.sorted().dedup().pad_using(1, |_| hello);
        comments.extend(frames.map(|frame| (frame, text.clone())));
    }
    comments
}

fn outcome(number: u64, handshake: &Handshake) -> String {
    let Some(makeup) = Makeup::of(handshake) else {
        return format!("handshake {number} did not complete{}.", why_not(handshake));
    };
    let causes = listed(makeup.causes_us.iter(), |cause, us| {
        format!(
            "{} {} ({})",
            short_name(cause),
            time(us),
            percent(makeup.share(cause))
        )
    });
    let mut text = format!("handshake {number} took {}", time(makeup.latency_us));
    text.extend(causes.map(|causes| format!(": {causes}")));
    text.extend(Side::BOTH.into_iter().filter_map(|side| {
        let inside = makeup.host_time(side)?;
        let parts = listed(inside.iter(), |cause, us| format!("{cause} {}", time(us)))?;
        Some(format!(". In the {side}: {parts}"))
    }));
    text + "."
}

fn listed<K>(
    times: impl Iterator<Item = (K, f64)>,
    show: impl Fn(K, f64) -> String,
) -> Option<String> {
    let times = largest_first(times).into_iter();
    joined(
        times.map(|(key, us)| (us >= LEAST_US).then(|| show(key, us))),
        ", ",
    )
}
