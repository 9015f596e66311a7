//! A key log, a NUL and a capture, through the whole analysis.

#![no_main]

use std::io::Cursor;

use libfuzzer_sys::fuzz_target;
use tlsprof_capture::{Batch, Files, Input, Source, parse_key_log};
use tlsprof_dissect::{Analyzer, Context, Decoder, Handshake, History, Observation, Secrets};

/// A small compressed input can hold millions of frames, which only waste the fuzzer's time.
const MAX_FRAMES: u64 = 5_000;

fuzz_target!(|data: &[u8]| {
    let Some(split) = data.iter().position(|&byte| byte == 0) else {
        return;
    };
    let (keys, capture) = (&data[..split], &data[split + 1..]);
    let (mut context, mut history) = (Context::default(), History::default());
    context.for_prediction = true;
    // The capture less one frame stands in for the peer's, which differs in just such ways.
    let peers = observe(keys, capture, data.len() as u64 % 32);
    for observation in observe(keys, capture, 0) {
        let peer = peers
            .iter()
            .find(|peer| peer.identity() == observation.identity());
        let (mut explained, precedent) =
            tlsprof_dissect::explain(observation, peer, &context, &history);
        history.add(precedent);
        explained.compare(&history);
        check(&explained.handshake);
    }
    for observation in peers {
        let (explained, _) = tlsprof_dissect::explain(observation, None, &context, &history);
        check(&explained.handshake);
        if let Some(replay) = &explained.replay {
            replay.remedies(&explained.handshake).for_each(drop);
        }
    }
});

fn observe(keys: &[u8], capture: &[u8], missing_frame: u64) -> Vec<Observation> {
    let input = Input::from_reader("input", Cursor::new(capture.to_vec()), 0);
    let Ok(mut files) = input.and_then(|input| Files::new(vec![input], false)) else {
        return Vec::new();
    };
    let mut secrets = Secrets::default();
    parse_key_log(keys, &mut secrets);
    let (mut decoder, mut analyzer) = (Decoder::default(), Analyzer::default());
    let (mut batch, mut frames) = (Batch::default(), 0);
    while frames < MAX_FRAMES && files.fill(&mut batch).unwrap_or(false) {
        parse_key_log(batch.secrets(), &mut secrets);
        for frame in batch.frames().filter(|frame| frame.number != missing_frame) {
            frames = frame.number;
            if let Some(packet) = decoder.decode(&frame) {
                analyzer.push(&packet, frame.bytes, &secrets);
            }
        }
    }
    analyzer.finish(&secrets);
    std::iter::from_fn(|| analyzer.poll()).collect()
}

/// Bytes and causes add up, whatever the input.
fn check(handshake: &Handshake) {
    assert_eq!(handshake.bytes.total(), handshake.wire_bytes);
    if let (Some(causes), Some(latency)) = (&handshake.causes_us, handshake.latency_us) {
        assert!(causes.iter().all(|(_, micros)| micros >= 0.0), "{causes:?}");
        // A damaged time can be decades, where a double no longer resolves a microsecond.
        assert!(
            (causes.total() - latency).abs() <= 1.0 + latency * 1e-14,
            "{causes:?} {latency}"
        );
    }
}
