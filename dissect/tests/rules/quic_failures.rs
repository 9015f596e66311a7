//! Why a QUIC handshake failed or hung: `diagnosis::initials` and `quic::unfinished`.

use tlsprof_dissect::{Culprit, Outcome};

use crate::prelude::*;

fn after_split_hello(text: &str) -> Diagram {
    Diagram::quic(40, &format!("0 > hello1\n0 > hello2\n{text}")).without_keys()
}

#[test]
fn a_flight_that_never_arrives_while_acks_do_is_too_large() {
    let diagram = after_split_hello(
        "
          20 < ACK
          21 < 1-3 lost
         160 > PING
         180 < ACK
         400 > PING
         420 < ACK
        1020 < 1-2 lost
        1100 > PING
        1120 < ACK
        3020 < 1-2 lost
        3100 > PING
        3120 < ACK",
    );
    for verdict in diagram.at_each_end() {
        assert_evidence!(
            verdict.fails("large packets dropped", None),
            Code::LargePacketsDropped,
            Evidence::DatagramsDropped {
                sender: Side::Server,
                culprit: Culprit::Mtu,
                ..
            }
        );
    }
}

#[test]
fn a_flight_of_which_the_client_hears_nothing_is_too_large_or_barred() {
    let round = |at: i64| format!("{at} > hello1\n{at} > hello2\n{} < 1-2 lost\n", at + 21);
    let diagram = after_split_hello(&format!(
        "21 < 1-2 lost\n21 < 3 missed lost\n{}{}",
        round(1_000),
        round(3_000)
    ));
    assert_evidence!(
        diagram.at_server(),
        Code::LargePacketsDropped,
        Evidence::DatagramsDropped {
            sender: Side::Server,
            culprit: Culprit::Either,
            ..
        }
    );
    diagram.at_client().fails("no answer", None);
}

#[test]
fn size_is_not_blamed_for_a_dead_path_a_stuck_server_or_a_client_that_left() {
    let unanswered = "1000 > hello1\n1000 > hello2\n3000 > hello1\n3000 > hello2";
    let repeats = "21 < 1-3 lost\n1020 < 1-2 lost\n3020 < 1-2 lost";
    let asks = "160 > PING\n180 < ACK\n1100 > PING\n1120 < ACK\n3100 > PING\n3120 < ACK";
    for text in [
        format!("20 < ACK lost\n{repeats}\n{unanswered}"),
        format!("20 < ACK\n{asks}"),
        format!("20 < ACK\n160 > PING\n{repeats}"),
    ] {
        for verdict in after_split_hello(&text).at_each_end() {
            verdict.lacks(Code::LargePacketsDropped);
        }
    }
}

#[test]
fn one_datagram_of_a_hello_never_arrives_and_size_is_cleared_if_another_is_as_large() {
    let losing = |lost: &str, other: &str| {
        let repeats = [45, 200, 600].map(|at| format!("{at} > {lost} lost\n"));
        let start = format!("0 > {lost} lost\n0 > {other}\n20 < ACK\n");
        let text = start + &repeats.concat() + "3000 > PING\n3020 < ACK";
        Diagram::quic(40, &text)
    };
    // The first datagram is a byte longer than the others.
    for (verdict, expected) in [
        (losing("hello2", "hello1").at_client(), Culprit::Middlebox),
        (losing("hello1", "hello2").at_client(), Culprit::Either),
        (losing("hello1", "hello2").at_server(), Culprit::Either),
    ] {
        let evidence = verdict
            .fails("large packets dropped", None)
            .evidence(Code::LargePacketsDropped);
        assert!(
            matches!(evidence, &Evidence::DatagramsDropped { sender: Side::Client, culprit, .. } if culprit == expected),
            "{verdict}"
        );
    }
}

#[test]
fn a_hello_that_arrives_in_the_end_or_whose_acks_stop_is_not_blamed() {
    let unlucky = "
           0 > hello1 lost
           0 > hello2
          20 < ACK
          45 > hello1 lost
         200 > hello1 lost
         600 > hello1
         621 < 1-3
         642 > finished
         662 < done";
    let cut_off = "
           0 > hello1
          20 < ACK
          21 > hello2 lost
         200 > hello2 lost
         600 > hello2 lost
        3000 > hello2 lost";
    for text in [unlucky, cut_off] {
        for verdict in Diagram::quic(40, text).at_each_end() {
            verdict.lacks(Code::LargePacketsDropped);
        }
    }
}

#[test]
fn a_close_in_place_of_a_server_hello_is_for_the_split_unless_it_names_another_reason() {
    const PROTOCOL_VIOLATION: u16 = 0x0a;
    const HANDSHAKE_FAILURE: u16 = 0x100 + 40;
    let close = |code: u16| format!("20 < CLOSE code {code}");
    for verdict in after_split_hello(&close(PROTOCOL_VIOLATION)).at_each_end() {
        assert_evidence!(
            verdict.fails("QUIC error 0xa", Some(Side::Server)),
            Code::SplitHello,
            Evidence::SplitHello { segments: 2, .. }
        );
    }
    after_split_hello(&close(HANDSHAKE_FAILURE))
        .at_client()
        .lacks(Code::SplitHello);
    Diagram::quic(40, &format!("0 > hello\n{}", close(PROTOCOL_VIOLATION)))
        .at_client()
        .lacks(Code::SplitHello);
}

#[test]
fn without_keys_a_refusal_is_a_close_at_both_levels_and_then_silence() {
    let ending = |text: &str, watched_ms| {
        after_split_hello(&format!("21 < 1-3\n41 > ACK\n42 > finished\n{text}"))
            .watched_until(watched_ms)
    };
    for verdict in ending("62 < refusal", 2_000).at_each_end() {
        verdict.fails("encrypted close", Some(Side::Server));
        assert_eq!(verdict.handshake.outcome, Outcome::Failed);
    }
    for (text, watched_ms, outcome) in [
        ("62 < refusal", 500, Outcome::Incomplete),
        ("62 < goodbye", 2_000, Outcome::Incomplete),
        ("62 < done", 2_000, Outcome::Incomplete),
        ("62 < goodbye", 500, Outcome::Complete),
        ("62 < ticket", 2_000, Outcome::Complete),
        ("62 < done\n82 > ACK", 2_000, Outcome::Complete),
        ("62 < done\n200 < done", 2_000, Outcome::Complete),
        ("43 > goodbye\n62 < ticket", 2_000, Outcome::Complete),
    ] {
        for verdict in ending(text, watched_ms).at_each_end() {
            assert_eq!(verdict.handshake.outcome, outcome, "{text} {verdict}");
        }
    }
}

#[test]
fn a_finished_that_is_repaired_behind_the_first_request_completes_the_handshake() {
    let diagram = after_split_hello(
        "
          21 < 1-3
          41 > ACK
          42 > finished lost
          43 > request
         200 > finished
         220 < ticket",
    );
    let verdict = diagram.watched_until(5_000).at_server();
    assert_eq!(verdict.handshake.outcome, Outcome::Complete, "{verdict}");
    assert!(verdict.handshake.latency_us > Some(199e3));
}

#[test]
fn a_client_that_does_not_start_again_shares_no_version_with_the_server() {
    let diagram = Diagram::quic(40, "0 > hello\n20 < versions");
    for verdict in diagram.clone().watched_until(2_000).at_each_end() {
        verdict.fails("QUIC version not supported", Some(Side::Server));
        let expected = Evidence::NoSharedVersion {
            version: 0xff00_001d,
            server_versions: vec![1],
        };
        assert_eq!(verdict.evidence(Code::VersionNegotiation), &expected);
        assert_eq!(verdict.finds(Code::VersionNegotiation).cost_us, None);
    }
    // The capture ends before the client could have started again.
    assert_eq!(diagram.at_server().handshake.outcome, Outcome::Incomplete);
}

#[test]
fn a_client_that_hears_no_datagram_of_any_size_has_a_blocked_return_path() {
    let round = |at: i64| format!("{at} > hello1\n{at} > hello2\n{} < ACK lost\n", at + 20);
    let text = format!(
        "20 < ACK lost\n21 < 1-3 lost\n{}{}",
        round(1_000),
        round(3_000)
    );
    let diagram = after_split_hello(&text);
    for verdict in [diagram.at_server(), diagram.at_both()] {
        assert_evidence!(
            verdict.fails("UDP blocked", None),
            Code::UdpBlocked,
            Evidence::UdpBlocked {
                sender: Side::Server,
                copies: 3
            }
        );
    }
    diagram
        .at_client()
        .fails("no answer", None)
        .lacks(Code::UdpBlocked);
}

#[test]
fn an_unanswered_hello_is_blocked_udp_only_if_tcp_alone_gets_through() {
    let silent = Diagram::quic(40, "0 > hello lost\n1000 > hello lost\n3000 > hello lost");
    let over_tcp = Diagram::after_hello("61 < 1-3.\n81 > ACK\n82 > finished").at_client();
    let over_udp = Diagram::quic(40, "0 > hello\n21 < 1-2\n42 > finished\n62 < ticket").at_client();
    assert_evidence!(
        silent.after(&[&over_tcp.precedent]).at_client(),
        Code::UdpBlocked,
        Evidence::UdpBlocked {
            sender: Side::Client,
            ..
        }
    );
    for earlier in [&[][..], &[&over_tcp.precedent, &over_udp.precedent]] {
        let verdict = silent.after(earlier).at_client();
        verdict.fails("no answer", None).lacks(Code::UdpBlocked);
    }
}
