//! A client that waits on one address or transport before it tries another.

use std::net::IpAddr;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, Question, ResourceRecord, TYPE};

use crate::conversation::*;
use crate::prelude::*;
use crate::support::MS;
use crate::support::capture::Capture;

const DEAD: &str = "10.0.0.8:443";

fn datagram(ms: i64, from: (&str, u16), to: (&str, u16), payload: &[u8]) -> Capture {
    let mut frame = Vec::new();
    let udp = ip(from.0.parse().unwrap(), to.0.parse().unwrap()).udp(from.1, to.1);
    udp.write(&mut frame, payload).unwrap();
    vec![(ms * MS, frame)]
}

fn resolved(asker: &str, name: &str, addresses: &[&str]) -> Capture {
    let (name, mut reply) = (Name::new(name).unwrap(), Packet::new_reply(1));
    reply.questions.push(Question::new(
        name.clone(),
        TYPE::A.into(),
        CLASS::IN.into(),
        false,
    ));
    for address in addresses {
        let data = match address.parse().unwrap() {
            IpAddr::V4(address) => RData::A(address.into()),
            IpAddr::V6(address) => RData::AAAA(address.into()),
        };
        reply
            .answers
            .push(ResourceRecord::new(name.clone(), CLASS::IN, 60, data));
    }
    datagram(
        -1,
        ("10.0.0.53", 53),
        (asker, 5353),
        &reply.build_bytes_vec().unwrap(),
    )
}

/// A SYN, and one more each second for three.
fn unanswered(ms: u16, client: &str, server: &str) -> Capture {
    let again = |attempt: Conversation, _| attempt.wait(1000).segment(Side::Client, "SYN", &[]);
    (0..3)
        .fold(Conversation::attempt(ms, client, server), again)
        .frames
}

/// What the client had waited before a handshake that begins at `ms`.
fn waited_ms(ms: u16, earlier: &[&Capture]) -> Option<f64> {
    let mut frames = Conversation::open(ms).served(USUAL).frames;
    frames.extend(earlier.iter().flat_map(|frames| frames.iter().cloned()));
    let row = analyze_frames(frames).0.pop().unwrap();
    assert_eq!(
        row.findings
            .iter()
            .any(|finding| finding.code == Code::SlowFallback),
        row.waited_before_us.is_some()
    );
    row.waited_before_us.map(|us| (us / 1e3).round())
}

#[test]
fn a_dead_address_counts_if_dns_gave_it_for_the_same_name_and_the_client_was_still_waiting() {
    let name = resolved(
        CLIENT,
        "a.test",
        &["10.0.0.8", "10.0.0.9", "10.0.0.2", "fd00::2"],
    );
    let dead = unanswered(0, CLIENT, DEAD);
    assert_eq!(waited_ms(4000, &[&name, &dead]), Some(4000.0));
    let second = unanswered(4000, CLIENT, "10.0.0.9:443");
    assert_eq!(waited_ms(8000, &[&name, &dead, &second]), Some(8000.0));
    assert_eq!(
        waited_ms(4000, &[&name, &unanswered(0, "fd00::1", "[fd00::2]:443")]),
        Some(4000.0)
    );

    let apart = [
        resolved(CLIENT, "a.test", &["10.0.0.8"]),
        resolved(CLIENT, "b.test", &["10.0.0.2"]),
    ]
    .concat();
    let refused = Conversation::attempt(0, CLIENT, DEAD)
        .segment(Side::Server, "RST", &[])
        .frames;
    assert_eq!(waited_ms(4000, &[&dead]), None);
    assert_eq!(waited_ms(4000, &[&apart, &dead]), None);
    assert_eq!(waited_ms(30_000, &[&name, &dead]), None);
    assert_eq!(waited_ms(1000, &[&name, &refused]), None);
    assert_eq!(
        waited_ms(4000, &[&name, &unanswered(0, "10.0.0.7", DEAD)]),
        None
    );
    assert_eq!(
        waited_ms(4000, &[&name, &unanswered(0, CLIENT, "10.0.0.8:80")]),
        None
    );
}

#[test]
fn a_client_that_races_waits_for_neither_attempt_then_or_later() {
    let name = resolved(CLIENT, "a.test", &["10.0.0.8", "10.0.0.2"]);
    let dead = unanswered(10, CLIENT, DEAD);
    assert_eq!(waited_ms(260, &[&name, &dead]), None);
    for ms in [0, 260] {
        let winner = Conversation::open(ms).served(USUAL).frames;
        assert_eq!(waited_ms(4000, &[&name, &dead, &winner]), None);
    }
}

#[test]
fn quic_counts_if_it_is_retransmitted_and_never_answered() {
    let (client, server) = ((CLIENT, 50_000), ("10.0.0.2", 443));
    let initial = |ms| datagram(ms, client, server, &[0xc0; 1200]);
    assert_eq!(
        waited_ms(2000, &[&initial(0), &initial(1000)]),
        Some(2000.0)
    );
    assert_eq!(waited_ms(1000, &[&initial(0)]), None);
    let answer = datagram(40, server, client, &[0xc0; 1200]);
    assert_eq!(
        waited_ms(2000, &[&initial(0), &answer, &initial(41), &initial(1000)]),
        None
    );
}
