//! Packets on a path, and what a capture somewhere on it sees of them.

use tlsprof_dissect::{
    Analyzer, Context, Decoder, Explained, Frame, Handshake, History, LinkType, Observation,
    Precedent, Secrets, Side, Timestamp,
};

use super::MS;

const CLOCK: i64 = 1_700_000_000_000 * MS;
/// By how much the second capture's clock is ahead.
pub(crate) const PEER_CLOCK: i64 = -2_627 * MS;
pub(crate) const ENDS: [([u8; 4], u16); 2] = [([10, 0, 0, 1], 40_000), ([10, 0, 0, 2], 8443)];

/// A packet on the path.
#[derive(Clone, Debug)]
pub(crate) struct Crossing {
    pub(crate) from: Side,
    pub(crate) sent: i64,
    pub(crate) arrived: Option<i64>,
    pub(crate) frame: Vec<u8>,
}

pub(crate) type Capture = Vec<(i64, Vec<u8>)>;

/// The frames at a point `place` of the way from the client (0) to the server (1).
/// The path's faults lie just past a quarter of the way.
pub(crate) fn capture(crossings: &[Crossing], rtt: i64, place: f64) -> Capture {
    let seen = |crossing: &Crossing| {
        let way = if crossing.from == Side::Client {
            place
        } else {
            1.0 - place
        };
        let at = match (place <= 0.25) == (crossing.from == Side::Client) {
            true => crossing.sent + (way * rtt as f64 / 2.0) as i64,
            false => crossing.arrived? - ((1.0 - way) * rtt as f64 / 2.0) as i64,
        };
        Some((at, crossing.frame.clone()))
    };
    let mut frames: Capture = crossings.iter().filter_map(seen).collect();
    frames.sort_by_key(|&(at, _)| at);
    frames
}

pub(crate) fn observe_all(capture: &Capture, clock: i64, secrets: &Secrets) -> Vec<Observation> {
    let mut analyzer = analyze(capture, clock, secrets);
    std::iter::from_fn(|| analyzer.poll()).collect()
}

/// An analyzer that has seen the whole capture.
pub(crate) fn analyze(capture: &Capture, clock: i64, secrets: &Secrets) -> Analyzer {
    let (mut decoder, mut analyzer) = (Decoder::default(), Analyzer::default());
    for (number, (at, bytes)) in (1..).zip(capture) {
        let at = Timestamp::from_nanos(CLOCK + clock + at);
        let frame = Frame {
            number,
            at,
            link: LinkType::RAW,
            bytes,
            wire_len: bytes.len() as u32,
        };
        if let Some(packet) = decoder.decode(&frame) {
            analyzer.push(&packet, bytes, secrets);
        }
    }
    analyzer.finish(secrets);
    analyzer
}

/// The one handshake in a capture, ready for predictions.
#[track_caller]
pub(crate) fn explain(capture: &Capture, peer: Option<&Capture>, secrets: &Secrets) -> Handshake {
    explain_after(&History::default(), capture, peer, secrets)
        .0
        .handshake
}

#[track_caller]
pub(crate) fn explain_after(
    history: &History,
    capture: &Capture,
    peer: Option<&Capture>,
    secrets: &Secrets,
) -> (Explained, Precedent) {
    let mut own = observe_all(capture, 0, secrets);
    assert_eq!(own.len(), 1, "the capture should hold one handshake");
    let mut context = Context::default();
    (context.for_prediction, context.expects_peer) = (true, peer.is_some());
    let peer = peer.and_then(|peer| observe_all(peer, PEER_CLOCK, secrets).pop());
    tlsprof_dissect::explain(own.remove(0), peer.as_ref(), &context, history)
}
