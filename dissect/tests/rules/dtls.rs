//! DTLS 1.3, and the ways in which WebRTC carries it.

use Side::{Client as C, Server as S};
use etherparse::PacketBuilder;
use fastrand::Rng;
use tlsprof_dissect::{History, Limit, Outcome, Secrets};

use crate::diagram::Verdict;
use crate::prelude::*;
use crate::support::MS;
use crate::support::capture::{Capture, Crossing, capture, explain_after, observe_all};
use crate::support::dtls::Ends;
use crate::support::quic::{frame, secrets};
use crate::support::tls::prefixed;

const RTT: i64 = 40 * MS;
const CHAIN_BYTES: usize = 2_500;
const COOKIE: [u8; 4] = [0x21, 0x12, 0xa4, 0x42];

/// Datagrams on a path.
struct Call {
    ends: Ends,
    sent: Vec<(Side, i64, bool, Vec<u8>)>,
}

impl Call {
    fn new(has_ids: bool) -> Self {
        Self {
            ends: Ends::new(CHAIN_BYTES, has_ids),
            sent: Vec::new(),
        }
    }

    /// Those at the `lost` places never arrive.
    fn send(&mut self, ms: i64, from: Side, datagrams: Vec<Vec<u8>>, lost: &[usize]) -> &mut Self {
        let each = datagrams.into_iter().enumerate();
        let each =
            each.map(|(at, own)| (from, ms * MS + at as i64 * 10_000, !lost.contains(&at), own));
        self.sent.extend(each);
        self
    }

    fn hello(&mut self, ms: i64) -> &mut Self {
        let hello = self.ends.flight(C, 0..1, 1_150);
        self.send(ms, C, hello, &[])
    }

    fn flight(&mut self, ms: i64, most: usize, lost: &[usize]) -> &mut Self {
        let flight = self.ends.flight(S, 0..5, most);
        self.send(ms, S, flight, lost)
    }

    fn finish(&mut self, ms: i64) -> &mut Self {
        let (finished, ack) = (self.ends.flight(C, 1..2, 1_150), self.ends.ack(S, 3, &[0]));
        self.send(ms, C, finished, &[])
            .send(ms + 20, S, vec![ack], &[])
    }

    /// One of ICE's checks, and its answer.
    fn check(&mut self, ms: i64, from: Side) -> &mut Self {
        let name = if from == C {
            b"serv:clie"
        } else {
            b"clie:serv"
        };
        let request = stun(1, ms as u8, &[(6, name)]);
        self.send(ms, from, vec![request], &[]).send(
            ms + 20,
            from.other(),
            vec![stun(0x101, ms as u8, &[])],
            &[],
        )
    }

    fn framed(&self, place: f64, frame: impl Fn(usize, Side, &[u8]) -> Vec<u8>) -> Capture {
        let crossing =
            |(number, (from, sent, arrives, payload)): (usize, &(Side, i64, bool, Vec<u8>))| {
                Crossing {
                    from: *from,
                    sent: *sent,
                    arrived: arrives.then_some(sent + RTT / 2),
                    frame: frame(number, *from, payload),
                }
            };
        capture(
            &Vec::from_iter(self.sent.iter().enumerate().map(crossing)),
            RTT,
            place,
        )
    }

    fn at(&self, place: f64) -> Capture {
        self.framed(place, |_, from, payload| frame(from, payload))
    }

    /// From the client, and from both ends.
    fn views(&self, keys: &Secrets) -> [Verdict; 2] {
        [None, Some(self.at(1.0))].map(|peer| verdict(&self.at(0.0), peer.as_ref(), keys))
    }
}

fn verdict(capture: &Capture, peer: Option<&Capture>, keys: &Secrets) -> Verdict {
    let view = if peer.is_some() {
        "both ends"
    } else {
        "one end"
    };
    Verdict::new(
        view,
        explain_after(&History::default(), capture, peer, keys),
    )
}

fn stun(kind: u16, transaction: u8, attributes: &[(u16, &[u8])]) -> Vec<u8> {
    let attribute = |&(kind, value): &(u16, &[u8])| {
        let padding = vec![0; value.len().next_multiple_of(4) - value.len()];
        [&kind.to_be_bytes()[..], &prefixed(2, value), &padding].concat()
    };
    let body = Vec::from_iter(attributes.iter().flat_map(attribute));
    let lengths = [kind.to_be_bytes(), (body.len() as u16).to_be_bytes()].concat();
    [&lengths[..], &COOKIE, &[transaction; 12], &body].concat()
}

fn chain_bytes(verdict: &Verdict) -> Option<u32> {
    Some(verdict.handshake.server_certificates.as_ref()?[0].der_bytes)
}

#[test]
fn keys_open_the_flight_with_connection_ids_or_without() {
    for has_ids in [false, true] {
        let mut call = Call::new(has_ids);
        call.hello(0).flight(50, 1_150, &[]).finish(71);
        for verdict in call.views(&secrets()) {
            verdict.charges(&[(Propagation, 40), (Server, 30)]);
            assert_eq!(chain_bytes(&verdict), Some(CHAIN_BYTES as u32));
        }
        for verdict in call.views(&Secrets::default()) {
            verdict
                .charges(&[(Propagation, 40), (Server, 30)])
                .finds(Code::KeysMissing);
            let estimate = verdict.handshake.chain_estimate.unwrap();
            assert!((estimate.min_bytes..=estimate.max_bytes).contains(&(CHAIN_BYTES as u32)));
        }
    }
}

#[test]
fn fragments_may_overlap_repeat_and_come_in_any_order() {
    for seed in 0..100 {
        let (mut random, mut call) = (Rng::with_seed(seed), Call::new(seed % 2 == 0));
        let mut cut = |call: &mut Call, from, sequences: std::ops::Range<usize>| {
            let mut pieces = call
                .ends
                .flight(from, sequences.clone(), random.usize(100..1_200));
            pieces.extend(
                call.ends
                    .flight(from, sequences, random.usize(100..1_200))
                    .into_iter()
                    .step_by(2),
            );
            random.shuffle(&mut pieces);
            pieces
        };
        let (hello, flight) = (cut(&mut call, C, 0..1), cut(&mut call, S, 0..5));
        call.send(0, C, hello, &[])
            .send(21, S, flight, &[])
            .finish(43);
        let verdict = verdict(&call.at(0.0), None, &secrets());
        assert_eq!(
            chain_bytes(&verdict),
            Some(CHAIN_BYTES as u32),
            "seed {seed}"
        );
        let frames = &call.at(0.0)[..verdict.handshake.last_frame as usize];
        let on_the_wire: usize = frames.iter().map(|(_, bytes)| bytes.len()).sum();
        assert_eq!(
            verdict.handshake.bytes.total(),
            on_the_wire as u64,
            "seed {seed}"
        );
    }
}

#[test]
fn a_lost_datagram_costs_the_timer_however_the_flight_is_cut_again() {
    for (lost, most) in [(0, 1_150), (3, 1_150), (3, 700), (6, 1_150)] {
        let mut call = Call::new(false);
        call.hello(0)
            .flight(21, 1_150, &[lost])
            .flight(421, most, &[])
            .finish(442);
        for verdict in call.views(&secrets()) {
            verdict
                .charges(&[(Loss, 400)])
                .finds(Code::RetransmissionTimeout);
        }
        // Without keys the time may stay undecided, and no host is blamed.
        for verdict in call.views(&Secrets::default()) {
            let causes = verdict.handshake.causes_us.unwrap();
            assert!(
                causes[Loss] + causes[Unattributed] > 398e3,
                "{lost} {most} {verdict}"
            );
        }
    }
}

#[test]
fn an_ack_shows_the_server_which_datagram_was_lost() {
    let mut call = Call::new(false);
    call.hello(0).flight(21, 1_150, &[3]);
    let (ack, again) = (
        call.ends.ack(C, 2, &[0, 1, 3, 4, 5]),
        call.ends.fragment(S, 2, 1_150..2_300),
    );
    call.send(41, C, vec![ack], &[])
        .send(61, S, vec![again], &[])
        .finish(82);
    let verdict = verdict(&call.at(1.0), None, &secrets());
    verdict.charges(&[(Loss, 40)]);
}

#[test]
fn a_hello_before_the_server_s_first_check_waited_for_ice() {
    let call = |server_checks_at: i64| {
        let mut call = Call::new(false);
        call.check(0, C)
            .check(server_checks_at, S)
            .hello(50)
            .hello(150)
            .flight(171, 1_150, &[])
            .finish(192);
        call.views(&secrets())
    };
    for early in call(120) {
        early
            .charges(&[(Unattributed, 101)])
            .finds(Code::HelloBeforePath);
    }
    for verdict in call(1) {
        verdict.lacks(Code::HelloBeforePath);
    }
}

#[test]
fn a_handshake_that_ice_moves_to_ipv6_stays_one() {
    let mut call = Call::new(false);
    call.check(0, C).check(1, S).hello(50).check(55, C);
    let moved = call.sent.len() - 2;
    call.flight(81, 1_150, &[]).finish(102);
    let capture = call.framed(0.0, |number, from, payload| {
        if number < moved {
            return frame(from, payload);
        }
        let (mut bytes, end) = (Vec::new(), |side: Side| [0x20 + side as u8; 16]);
        let udp = PacketBuilder::ipv6(end(from), end(from.other()), 64)
            .udp(7 + from as u16, 8 - from as u16);
        udp.write(&mut bytes, payload).unwrap();
        bytes
    });
    let verdict = verdict(&capture, None, &secrets());
    verdict.charges(&[(Propagation, 40), (Server, 11)]);
    assert!(verdict.handshake.server.is_ipv4());
}

#[test]
fn a_handshake_is_followed_through_turn_s_indications_and_into_a_channel() {
    // 192.0.2.9, port 5000.
    let peer = [
        0,
        1,
        0x13 ^ 0x21,
        0x88 ^ 0x12,
        192 ^ 0x21,
        0x12,
        2 ^ 0xa4,
        9 ^ 0x42,
    ];
    let mut call = Call::new(true);
    call.hello(0).send(
        1,
        C,
        vec![stun(9, 1, &[(0x0c, &[0x40, 1, 0, 0]), (0x12, &peer)])],
        &[],
    );
    call.flight(21, 1_150, &[]).finish(42);
    let capture = call.framed(0.0, |number, from, payload| {
        let wrapped = match number {
            2 => payload.to_vec(),
            ..5 => stun(0x16 + from as u16, 2, &[(0x12, &peer), (0x13, payload)]),
            _ => [&[0x40, 1][..], &prefixed(2, payload)].concat(),
        };
        frame(from, &wrapped)
    });
    let verdict = verdict(&capture, None, &secrets());
    assert_eq!(verdict.handshake.server.to_string(), "192.0.2.9:5000");
    assert_eq!(
        chain_bytes(verdict.charges(&[(Propagation, 40)])),
        Some(CHAIN_BYTES as u32)
    );
}

#[test]
fn media_is_no_handshake_and_each_hello_with_a_new_random_is_one() {
    let mut call = Call::new(false);
    let media = || vec![vec![0x80; 200], vec![0x81, 0xc8, 0, 6], vec![23; 100]];
    call.send(0, C, media(), &[]);
    assert_eq!(observe_all(&call.at(0.0), 0, &secrets()).len(), 0);
    call.hello(10)
        .flight(31, 1_150, &[])
        .finish(52)
        .send(6_000, C, media(), &[])
        .hello(7_000);
    assert_eq!(observe_all(&call.at(0.0), 0, &secrets()).len(), 1);
    call.ends.messages.client[0][10] ^= 1;
    call.hello(8_000);
    assert_eq!(observe_all(&call.at(0.0), 0, &secrets()).len(), 2);
}

#[test]
fn a_fragmented_hello_is_blamed_only_if_the_server_is_alive_or_cannot_read_it() {
    let unanswered = |call: &mut Call| {
        verdict(
            &call.hello(50).hello(1_050).hello(3_050).at(0.0),
            None,
            &secrets(),
        )
    };
    unanswered(Call::new(false).check(0, C)).finds(Code::SplitHello);
    unanswered(&mut Call::new(false))
        .fails("no answer", None)
        .lacks(Code::SplitHello);

    let refused = |description: u8| {
        let mut call = Call::new(false);
        let alert = call.ends.record(S, 0, 21, vec![2, description]);
        verdict(
            &call.hello(0).send(20, S, vec![alert], &[]).at(0.0),
            None,
            &secrets(),
        )
    };
    refused(50)
        .fails("alert decode_error", Some(S))
        .finds(Code::SplitHello);
    refused(40)
        .fails("alert handshake_failure", Some(S))
        .lacks(Code::SplitHello);
}

#[test]
fn a_message_that_claims_too_much_is_a_limit() {
    let mut call = Call::new(false);
    let vast = call.ends.record(
        S,
        0,
        22,
        vec![11, 0xff, 0xff, 0xff, 0, 1, 0, 0, 0, 0, 0, 1, 7],
    );
    call.hello(0).send(21, S, vec![vast], &[]);
    let verdict = verdict(&call.at(0.0), None, &secrets());
    assert_eq!(verdict.handshake.outcome, Outcome::Incomplete);
    assert_evidence!(
        verdict,
        Code::LimitReached,
        Evidence::Limit {
            limit: Limit::MessageBytes
        }
    );
}
