//! The files that a result was read from.

use std::path::Path;

use itertools::{Itertools, chain};
use tlsprof_dissect::Provenance;

use crate::render::text::{duration, elide, first_of, known, time, when, whole};

/// A short name for what was read: a file's, or a run folder's.
pub(crate) fn source_name(provenance: &Provenance) -> String {
    let Some(path) = provenance.captures.first().map(Path::new) else {
        return "the results".into();
    };
    let in_run = path.ends_with("client.pcapng") || path.ends_with("handshakes.jsonl");
    let run = when(in_run, path.parent()).and_then(Path::file_name);
    let name = run.or(path.file_name()).unwrap_or_default();
    elide(&name.to_string_lossy(), 80) + when(provenance.captures.len() > 1, " and other files")
}

pub(crate) fn files(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| first_of(names, 4))
}

/// The files that were read, as labels and values.
pub(crate) fn inputs(provenance: &Provenance) -> Vec<(&'static str, String)> {
    let embedded = (provenance.embedded_secrets).then(|| "embedded in the capture".to_owned());
    let keys = chain(provenance.key_logs.clone(), embedded).collect_vec();
    let mut frames = whole(provenance.frames);
    frames.extend((provenance.duration_us).map(|us| format!(" over {}", duration(us / 1e6))));
    let clock = provenance.peer_clock.map(|clock| {
        let drift = (clock.drift_ppm).map(|ppm| format!(", drifting {ppm:.1} ppm"));
        format!("offset {}", time(clock.offset_us)) + &drift.unwrap_or_default()
    });
    known([
        ("Read from", files(&provenance.captures)),
        ("Frames", (provenance.frames > 0).then_some(frames)),
        ("The other end", files(&provenance.peer_captures)),
        ("The other end's clock", clock),
        ("Keys", files(&keys)),
        ("Spans", files(&provenance.span_files)),
    ])
}
