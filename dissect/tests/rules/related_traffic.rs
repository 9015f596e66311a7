//! What ICMP and earlier handshakes add to a diagnosis, and connections that never opened.

use etherparse::{Icmpv4Type, Icmpv6Type, Ipv4Header, Ipv6Header, PacketBuilder};
use tlsprof_dissect::{Culprit, History, Precedent, Secrets};

use crate::diagram::Verdict;
use crate::prelude::*;
use crate::support::MS;
use crate::support::capture::{Capture, ENDS, analyze, explain_after};

const OPENING: &str = "0 > SYN\n20 < SYN\n40 > ACK";
const FLIGHT: &str = "60 < ACK\n61 < 1-3\n81 > ACK\n82 > finished";

fn at_client(text: &str) -> Capture {
    Diagram::tcp(40, text).capture(0.0)
}

fn over_ipv6(capture: Capture) -> Capture {
    let widen = |[a, b, c, d]: [u8; 4]| [0xfd, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, a, b, c, d];
    let translate = |(at, frame): (i64, Vec<u8>)| {
        let (old, payload) = Ipv4Header::from_slice(&frame).unwrap();
        let header = Ipv6Header {
            payload_length: payload.len() as u16,
            next_header: old.protocol,
            hop_limit: old.time_to_live,
            source: widen(old.source),
            destination: widen(old.destination),
            ..Ipv6Header::default()
        };
        (at, [&header.to_bytes()[..], payload].concat())
    };
    capture.into_iter().map(translate).collect()
}

/// A router says "destination unreachable", with this code, of the frame at `index`.
fn with_icmp(mut capture: Capture, index: usize, code_u8: u8) -> Capture {
    let (at, quoted) = &capture[index];
    let (bytes5to8, mut frame) = ([0; 4], Vec::new());
    match Ipv6Header::from_slice(quoted) {
        Ok((header, _)) => PacketBuilder::ipv6([0xfd; 16], header.source, 64)
            .icmpv6(Icmpv6Type::Unknown {
                type_u8: 1,
                code_u8,
                bytes5to8,
            })
            .write(&mut frame, quoted),
        Err(_) => PacketBuilder::ipv4([10, 0, 0, 9], ENDS[0].0, 64)
            .icmpv4(Icmpv4Type::Unknown {
                type_u8: 3,
                code_u8,
                bytes5to8,
            })
            .write(&mut frame, &quoted[..28]),
    }
    .unwrap();
    capture.insert(index + 1, (at + 5 * MS, frame));
    capture
}

fn verdict(capture: &Capture) -> Verdict {
    let explained = explain_after(&History::default(), capture, None, &Secrets::default());
    Verdict::new("the client", explained)
}

#[test]
fn icmp_says_that_the_server_is_unreachable_or_that_the_way_is_barred() {
    let tcp = at_client(&format!("{OPENING}\n40 > hello lost"));
    let quic = Diagram::quic(40, "0 > hello lost").capture(0.0);
    for (capture, code, expected) in [
        (tcp.clone(), 1, false),
        (tcp.clone(), 13, true),
        (over_ipv6(tcp.clone()), 3, false),
        (over_ipv6(tcp), 1, true),
        (quic.clone(), 3, false),
        (over_ipv6(quic), 4, false),
    ] {
        let hello = capture.len() - 1;
        let verdict = verdict(&with_icmp(capture, hello, code));
        let finding = verdict
            .fails("server unreachable", None)
            .finds(Code::HandshakeFailed);
        let evidence = Evidence::Unreachable {
            side: Side::Server,
            is_prohibited: expected,
        };
        assert_eq!(finding.evidence, Some(evidence), "code {code}");
        assert_eq!(finding.frames, [hello as u64 + 2]);
    }
}

#[test]
fn icmp_that_the_server_outlives_is_not_the_reason() {
    let capture = at_client(&format!(
        "{OPENING}\n40 > hello lost\n300 > hello\n320 < ACK"
    ));
    verdict(&with_icmp(capture, 3, 1)).fails("no more packets", None);
}

#[test]
fn syns_that_are_repeated_in_vain_or_refused_are_counted() {
    for (capture, expected) in [
        (at_client("0 > SYN lost\n1000 > SYN lost"), (1, 0)),
        (at_client("0 > SYN\n20 < RST"), (0, 1)),
        (with_icmp(at_client("0 > SYN lost"), 0, 13), (0, 1)),
        // The capture may have ended before the answer.
        (at_client("0 > SYN"), (0, 0)),
        (at_client("0 > SYN lost\n1000 > SYN\n1020 < SYN"), (0, 0)),
    ] {
        let unopened = analyze(&capture, 0, &Secrets::default()).unopened();
        assert_eq!((unopened.unanswered, unopened.refused), expected);
    }
}

fn complete(hello: &str) -> Precedent {
    let diagram = Diagram::tcp(40, &format!("{OPENING}\n{hello}\n{FLIGHT}"));
    diagram.at_client().precedent
}

#[test]
fn where_a_packet_as_large_crossed_before_a_middlebox_drops_the_hello() {
    let hung = Diagram::tcp(
        40,
        &format!(
            "{OPENING}\n40 > hello1 lost\n40 > hello2\n60 < ACK
             100 > hello1 lost\n350 > hello1 lost\n850 > hello1 lost"
        ),
    );
    let large = complete("40 > hello\n83 > upload\n103 < ACK");
    let mut elsewhere = large.clone();
    elsewhere.client = "10.0.0.7".parse().unwrap();
    for (earlier, expected) in [
        (large, Culprit::Middlebox),
        (complete("40 > hello"), Culprit::Either),
        (complete("40 > hello1\n40 > hello2"), Culprit::Either),
        (elsewhere, Culprit::Either),
    ] {
        let verdict = hung.after(&[&earlier]).at_client();
        assert!(
            matches!(verdict.evidence(Code::LargePacketsDropped), &Evidence::LargePacketsDropped { culprit, .. } if culprit == expected),
            "{verdict}"
        );
    }
}
