//! The bytes of simulated handshakes, and their captures.

use etherparse::{IpHeaders, Ipv4Header, PacketBuilder, TcpOptionElement};
use tlsprof_dissect::{Analyzer, Decoder, Frame, LinkType, Observation, Secrets, Side, Timestamp};

use crate::exchange::Crossing;
use crate::tcp::MS;

/// What each side sends, turn by turn.
pub(crate) struct Script {
    pub(crate) turns: Vec<(Side, Vec<u8>)>,
}

fn prefixed(width: usize, body: &[u8]) -> Vec<u8> {
    [&body.len().to_be_bytes()[8 - width..], body].concat()
}

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [vec![kind], prefixed(3, body)].concat()
}

fn records(kind: u8, content: &[u8], most: usize) -> Vec<u8> {
    content
        .chunks(most)
        .flat_map(|chunk| [vec![kind, 3, 3], prefixed(2, chunk)].concat())
        .collect()
}

impl Script {
    /// Plain-text handshake records hold at most `record_bytes`.
    pub(crate) fn new(tls13: bool, chain_bytes: usize, record_bytes: usize) -> Self {
        let share = |bytes| [vec![0x11, 0xec], prefixed(2, &vec![7; bytes])].concat();
        let extension = |kind, body: &[u8]| [vec![0, kind], prefixed(2, body)].concat();
        let start = [&[3, 3][..], &[9; 32], &[0]].concat();
        let offer = prefixed(
            2,
            &[
                extension(51, &prefixed(2, &share(1216))),
                extension(21, &[0; 200]),
            ]
            .concat(),
        );
        let hello = message(1, &[&start[..], &[0, 2, 0x13, 1, 1, 0], &offer].concat());
        let plain = |messages: &[u8]| records(22, messages, record_bytes);
        let sealed = |bytes: usize| records(23, &vec![0xaa; bytes + 17], 16_401);
        let change_cipher = records(20, &[1], 1);
        let mut turns = vec![(Side::Client, plain(&hello))];
        if tls13 {
            let chosen = prefixed(
                2,
                &[extension(43, &[3, 4]), extension(51, &share(1120))].concat(),
            );
            let reply = plain(&message(2, &[&start[..], &[0x13, 1, 0], &chosen].concat()));
            turns.push((
                Side::Server,
                [
                    reply,
                    sealed(6),
                    sealed(chain_bytes + 18),
                    sealed(80),
                    sealed(36),
                ]
                .concat(),
            ));
            turns.push((Side::Client, [change_cipher, sealed(36)].concat()));
        } else {
            let chain = message(11, &prefixed(3, &prefixed(3, &vec![0xcc; chain_bytes])));
            let reply = message(2, &[&start[..], &[0, 0x9c, 0]].concat());
            let finished = [change_cipher, records(22, &[0xaa; 40], 40)].concat();
            turns.push((
                Side::Server,
                plain(&[reply, chain, message(14, &[])].concat()),
            ));
            turns.push((
                Side::Client,
                [plain(&message(16, &[5; 258])), finished.clone()].concat(),
            ));
            turns.push((Side::Server, finished));
        }
        Self { turns }
    }

    fn stream(&self, side: Side) -> Vec<u8> {
        let own = self.turns.iter().filter(|(from, _)| *from == side);
        std::iter::once(0)
            .chain(own.flat_map(|(_, bytes)| bytes.iter().copied()))
            .collect()
    }
}

/// Which evidence the hosts' headers hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Headers {
    pub(crate) timestamps: bool,
    pub(crate) ip_ids: bool,
}

pub(crate) type Capture = Vec<(i64, Vec<u8>)>;

/// The frames at a point `place` of the way from the client (0) to the server (1).
/// The link's faults lie just past a quarter of the way.
pub(crate) fn capture(
    crossings: &[Crossing],
    script: &Script,
    headers: Headers,
    rtt: i64,
    place: f64,
) -> Capture {
    let streams = [script.stream(Side::Client), script.stream(Side::Server)];
    let mut frames: Capture = (crossings.iter())
        .filter_map(|crossing| {
            let way = if crossing.from == Side::Client {
                place
            } else {
                1.0 - place
            };
            let before_faults = (place <= 0.25) == (crossing.from == Side::Client);
            let at = match before_faults {
                true => crossing.segment.sent + (way * rtt as f64 / 2.0) as i64,
                false => crossing.arrived? - ((1.0 - way) * rtt as f64 / 2.0) as i64,
            };
            Some((
                at,
                frame(crossing, &streams[crossing.from as usize], headers),
            ))
        })
        .collect();
    frames.sort_by_key(|&(at, _)| at);
    frames
}

fn frame(crossing: &Crossing, stream: &[u8], headers: Headers) -> Vec<u8> {
    let Crossing { from, segment, .. } = *crossing;
    // The server's sequence numbers wrap inside its flight.
    let ends = [
        ([10, 0, 0, 1], 40_000, 77_u32),
        ([10, 0, 0, 2], 8443, u32::MAX - 3000),
    ];
    let ((source, port, base), (destination, to_port, their_base)) =
        (ends[from as usize], ends[from.other() as usize]);
    let is_syn = segment.start == 0 && segment.end > 0;
    let mut ip = Ipv4Header::new(0, 64, etherparse::IpNumber::TCP, source, destination).unwrap();
    ip.identification = if headers.ip_ids && !(is_syn && from == Side::Server) {
        segment.id
    } else {
        0
    };
    let mut tcp = PacketBuilder::ip(IpHeaders::Ipv4(ip, Default::default())).tcp(
        port,
        to_port,
        base.wrapping_add(segment.start),
        65_535,
    );
    let mut options = match headers.timestamps {
        true => vec![TcpOptionElement::Timestamp(
            (segment.sent / MS) as u32 + 5000,
            0,
        )],
        false => vec![TcpOptionElement::Noop; 12],
    };
    if is_syn {
        tcp = tcp.syn();
        options.extend([
            TcpOptionElement::MaximumSegmentSize(1460),
            TcpOptionElement::WindowScale(7),
        ]);
    }
    if segment.ack > 0 {
        tcp = tcp.ack(their_base.wrapping_add(segment.ack));
    }
    if segment.push {
        tcp = tcp.psh();
    }
    let absolute = |(left, right): (u32, u32)| {
        (
            their_base.wrapping_add(left),
            their_base.wrapping_add(right),
        )
    };
    options.extend(
        segment
            .sack
            .map(|sack| TcpOptionElement::SelectiveAcknowledgement(absolute(sack), [None; 3])),
    );
    let payload = &stream[segment.start.max(1) as usize..segment.end.max(1) as usize];
    let mut bytes = Vec::new();
    tcp.options(&options)
        .unwrap()
        .write(&mut bytes, payload)
        .unwrap();
    bytes
}

/// The one handshake in a capture whose clock reads `clock` at the simulation's start.
pub(crate) fn observe(capture: &Capture, clock: i64) -> Observation {
    let (mut decoder, mut analyzer, secrets) =
        (Decoder::default(), Analyzer::default(), Secrets::default());
    for (number, (at, bytes)) in (1..).zip(capture) {
        let at = Timestamp::from_nanos(clock + at);
        let frame = Frame {
            number,
            at,
            link: LinkType::RAW,
            bytes,
            wire_len: bytes.len() as u32,
        };
        analyzer.push(&decoder.decode(&frame).unwrap(), bytes, &secrets);
    }
    analyzer.finish(&secrets);
    let observation = analyzer.poll().expect("a handshake");
    assert!(analyzer.poll().is_none());
    observation
}
