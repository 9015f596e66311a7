//! A diagram's lines as QUIC datagrams.

use std::ops::Range;

use tlsprof_dissect::{PerSide, Side};

use super::{Hosts, Line};
use crate::support::quic::{
    Datagram, End, HANDSHAKE, INITIAL, ONE_RTT, VERSION_1, crypto_frame, frame,
};
use crate::support::tls::{HYBRID, Script, X25519};

const DRAFT_29: u32 = 0xff00_001d;
const RESERVED: u32 = 0x1a2a_3a4a;
const RETRY_ID: [u8; 8] = [0x77; 8];
const TICKET_BYTES: usize = 500;
const TOKEN: &[u8] = b"token";
const BAD_CERTIFICATE: u16 = 0x100 + 42;

pub(super) struct Quic {
    ends: PerSide<End>,
    /// Each side's data, datagram by datagram.
    pieces: PerSide<Vec<Range<u32>>>,
    /// One for each line so far, with what it was called.
    datagrams: Vec<(String, Datagram)>,
    delivered: Vec<usize>,
    /// The server keeps nothing of a client that it is about to turn back.
    will_restart: bool,
}

impl Quic {
    pub(super) fn new(lines: &[Line]) -> Self {
        let has = |what: &str| lines.iter().any(|line| line.what == what);
        let count = lines.iter().filter_map(Line::number).max().unwrap_or(1);
        let shares = if has("hello1") { HYBRID } else { X25519 };
        let script = |chain| Script::over_quic(shares, chain);
        let pieces_of = |end: &End, until: u32| {
            let pieces = std::iter::successors(Some(end.piece(0, until)), |last| {
                Some(end.piece(last.end, until))
            });
            pieces
                .take_while(|piece| !piece.is_empty())
                .collect::<Vec<_>>()
        };
        let flight = |chain| {
            let server = End::new(Side::Server, &script(chain));
            pieces_of(&server, server.stream_bytes())
        };
        let is_right = |chain: &usize| {
            flight(*chain)
                .get(count - 1)
                .is_some_and(|last| last.len() > 400)
        };
        let chain = (0..).step_by(100).find(is_right).unwrap();
        let mut ends = PerSide::from_fn(|side| End::new(side, &script(chain)));
        ends.client.version = match lines[0].has("reserved") {
            true => RESERVED,
            false if has("versions") => DRAFT_29,
            false => VERSION_1,
        };
        Self {
            pieces: PerSide {
                client: pieces_of(&ends.client, ends.client.hello_bytes()),
                server: flight(chain),
            },
            ends,
            datagrams: Vec::new(),
            delivered: Vec::new(),
            will_restart: has("retry") || has("versions"),
        }
    }

    fn deliver(&mut self, to: Side, index: usize) {
        let (what, datagram) = &self.datagrams[index];
        match what.as_str() {
            "retry" => {
                (
                    self.ends.client.first_id,
                    self.ends.client.token,
                    self.ends.server.first_id,
                ) = (RETRY_ID, TOKEN.to_vec(), RETRY_ID)
            }
            "versions" => self.ends.client.version = VERSION_1,
            _ if to == Side::Server && self.will_restart => {}
            _ => drop(self.ends[to].receive(datagram)),
        }
    }
}

impl Hosts for Quic {
    fn send(&mut self, line: &Line, _: i64, heard: &[usize]) -> Vec<u8> {
        for &index in heard {
            if !self.delivered.contains(&index) {
                self.delivered.push(index);
                self.deliver(line.from, index);
            }
        }
        let (end, pieces) = (&mut self.ends[line.from], &self.pieces[line.from]);
        let datagram = match (line.what.as_str(), line.number()) {
            (_, Some(number)) => end.send(pieces[number - 1].clone(), None),
            ("hello" | "hello1", _) => end.send(pieces[0].clone(), None),
            ("hello2", _) => end.send(pieces[1].clone(), None),
            ("ACK", _) => end.send(0..0, None),
            ("PING", _) => end.send(
                0..0,
                Some((
                    if end.has_handshake_keys() {
                        HANDSHAKE
                    } else {
                        INITIAL
                    },
                    &[1],
                )),
            ),
            ("finished", _) => {
                end.send(end.hello_bytes()..end.stream_bytes(), Some((ONE_RTT, &[1])))
            }
            ("request", _) => end.send(0..0, Some((ONE_RTT, &[1]))),
            ("upload", _) => end.send(0..0, Some((ONE_RTT, &[1; 300]))),
            ("done", _) => end.send(0..0, Some((ONE_RTT, &[0x1e]))),
            ("ticket", _) => {
                let frames = [&[0x1e][..], &crypto_frame(0, &[4; TICKET_BYTES])].concat();
                end.send(0..0, Some((ONE_RTT, &frames)))
            }
            ("CLOSE", _) => {
                let code = line.value("code").unwrap().parse().unwrap();
                end.send(0..0, Some((INITIAL, &close(code))))
            }
            ("goodbye", _) => {
                end.owes_ack = [false; 3];
                end.send(0..0, Some((ONE_RTT, &close(0))))
            }
            ("refusal", _) => {
                end.owes_ack[ONE_RTT] = false;
                let mut datagram = end.send(0..0, Some((HANDSHAKE, &close(BAD_CERTIFICATE))));
                datagram
                    .payload
                    .extend(end.seal(ONE_RTT, close(BAD_CERTIFICATE)));
                datagram
            }
            ("retry", _) if line.has("other") => Datagram::retry([0x78; 8], TOKEN),
            ("retry", _) => Datagram::retry(RETRY_ID, TOKEN),
            ("versions", _) => Datagram::version_negotiation(end.first_id),
            (other, _) => panic!("QUIC has no {other}"),
        };
        self.will_restart &= !datagram.packets.is_empty();
        self.datagrams.push((line.what.clone(), datagram));
        frame(
            line.from,
            &self.datagrams[self.datagrams.len() - 1].1.payload,
        )
    }
}

fn close(code: u16) -> Vec<u8> {
    let reason: &[u8] = if code == 0 {
        b""
    } else {
        b"it is not acceptable"
    };
    [
        &[0x1c][..],
        &(0x4000 | code).to_be_bytes(),
        &[0, reason.len() as u8],
        reason,
    ]
    .concat()
}

/// A datagram of no connection's.
pub(super) fn stray() -> Vec<u8> {
    let mut bytes = Vec::new();
    etherparse::PacketBuilder::ipv4([10, 0, 0, 8], [10, 0, 0, 9], 64)
        .udp(123, 123)
        .write(&mut bytes, &[0; 48])
        .unwrap();
    bytes
}
