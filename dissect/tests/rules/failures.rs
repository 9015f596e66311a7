//! Why a handshake failed or hung: `diagnosis`.

use tlsprof_dissect::{Culprit, Forgery, Ignored};

use crate::prelude::*;

#[test]
fn a_full_segment_that_never_arrives_while_its_tail_does_is_no_fault_of_who_gives_up() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello1 lost
          40 > hello2
          60 < ACK
         100 > hello1 lost
         350 > hello1 lost
         850 > hello1 lost
        5000 > FIN",
    );
    for verdict in [diagram.at_client(), diagram.at_server()] {
        verdict
            .fails("large packets dropped", None)
            .lacks(Code::CaptureEndsEarly);
        assert_evidence!(
            verdict,
            Code::LargePacketsDropped,
            Evidence::LargePacketsDropped {
                bytes: 1500,
                culprit: Culprit::Either,
                ..
            }
        );
    }
    assert_eq!(diagram.at_client().handshake.dropped_frames, [4, 7, 8, 9]);
}

#[test]
fn a_full_segment_that_arrives_in_the_end_was_only_unlucky() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello1 lost
          40 > hello2
          60 < ACK
         100 > hello1 lost
         350 > hello1 lost
         850 > hello1
         870 < ACK
         871 < 1-3
         891 > ACK
         892 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.lacks(Code::LargePacketsDropped);
    }
}

#[test]
fn when_nothing_is_answered_size_is_not_blamed() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello1 lost
          40 > hello2 lost
         350 > hello1 lost
         850 > hello1 lost
        2850 > hello1 lost",
    );
    diagram
        .at_client()
        .fails("no answer", None)
        .lacks(Code::LargePacketsDropped);
}

#[test]
fn a_reset_is_forged_if_its_ttl_differs_or_it_comes_too_soon_and_else_is_the_server_s() {
    let reset = |line: &str| {
        Diagram::tcp(
            40,
            &format!("0 > SYN\n20 < SYN\n40 > ACK\n40 > hello1\n40 > hello2\n{line}"),
        )
        .at_client()
    };
    assert_evidence!(
        reset("60 < RST ttl 65"),
        Code::ForgedReset,
        Evidence::ForgedReset {
            sign: Forgery::Ttl { ttl: 65, usual: 64 },
            ..
        }
    );
    let early = reset("22 < RST ack 1449");
    assert_evidence!(
        early,
        Code::ForgedReset,
        Evidence::ForgedReset {
            sign: Forgery::TooSoon { .. },
            ..
        }
    );
    assert!(early.fails("forged reset", None).handshake.rtt_us > Some(39e3));
    assert_evidence!(
        reset("59 < RST ack 1\n62 < ACK"),
        Code::ForgedReset,
        Evidence::ForgedReset {
            sign: Forgery::CarriesOn,
            ..
        }
    );
    reset("60 < RST")
        .fails("connection reset", Some(Side::Server))
        .lacks(Code::ForgedReset)
        .finds(Code::SplitHello);
}

#[test]
fn of_two_closes_that_cross_the_one_that_left_first_is_the_cause() {
    let diagram = Diagram::after_hello(
        "
          70 < FIN
          85 > FIN",
    );
    for verdict in [diagram.at_client(), diagram.at_server()] {
        verdict
            .fails("connection closed", Some(Side::Server))
            .lacks(Code::SplitHello);
    }
}

#[test]
fn a_syn_that_the_server_s_host_ignores_is_the_server_s_time() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
        1000 > SYN
        1020 < SYN
        1040 > ACK
        1040 > hello
        1060 < ACK
        1061 < 1-3
        1081 > ACK
        1082 > finished",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        verdict
            .charges(&[(Server, 1001)])
            .lacks(Code::SynLoss)
            .lacks(Code::ServerDelay);
        assert_evidence!(
            verdict,
            Code::ListenQueue,
            Evidence::ListenQueue {
                ignored: Ignored::Syn
            }
        );
    }
}

#[test]
fn a_request_that_leaves_with_the_ack_of_finished_was_held_and_a_later_one_was_not() {
    let request = |at| {
        Diagram::after_hello(&format!(
            "61 < 1-3\n81 > ACK\n82 > finished\n142 < ACK\n{at} > request"
        ))
        .at_client()
    };
    request(162).charges(&[(Nagle, 0)]).finds(Code::RequestHeld);
    request(170).lacks(Code::RequestHeld);
}

#[test]
fn a_hole_that_a_reset_cuts_short_says_nothing_of_size() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello1 lost
          40 > hello2
          41 > RST ttl 255
          60 < ACK",
    );
    diagram
        .at_server()
        .fails("forged reset", None)
        .lacks(Code::LargePacketsDropped);
}

#[test]
fn a_client_that_gives_up_on_a_hello_that_nobody_acknowledges_only_reacts() {
    let opening = "0 > SYN\n20 < SYN\n40 > ACK\n";
    Diagram::tcp(
        40,
        &format!("{opening}40 > hello lost\n290 > hello lost\n5000 > FIN"),
    )
    .at_client()
    .fails("no answer", None);
    Diagram::tcp(
        40,
        &format!("{opening}40 > hello lost\n4900 > hello\n4920 < ACK\n5000 > FIN"),
    )
    .at_client()
    .fails("no answer", None);
    Diagram::tcp(40, &format!("{opening}40 > hello\n60 < ACK\n500 > FIN"))
        .at_client()
        .fails("connection closed", Some(Side::Client));
}

#[test]
fn from_the_client_a_whole_hello_that_is_lost_may_be_the_listen_queue_and_half_of_one_is_not() {
    let lost = |lines: &str, code| {
        let text = format!(
            "0 > SYN\n20 < SYN\n40 > ACK\n40 > hello1 lost\n{lines}\n320 < ACK\n321 < 1-3\n341 > ACK\n342 > finished"
        );
        let verdict = Diagram::tcp(40, &text).at_client();
        matches!(
            verdict.evidence(code),
            Evidence::Drop {
                may_be_listen_queue: true,
                ..
            }
        )
    };
    assert!(lost(
        "40 > hello2 lost\n300 > hello1\n300 > hello2",
        Code::TailLoss
    ));
    assert!(!lost(
        "40 > hello2\n60 < ACK\n300 > hello1",
        Code::RetransmissionTimeout
    ));
}

#[test]
fn a_request_behind_a_window_that_a_lost_syn_shrank_was_not_held_by_nagle() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN lost
        1000 > SYN
        1020 < SYN
        1040 > hello
        1060 < ACK
        1061 < 1-3
        1082 > finished
        1102 < ACK
        1122 > request",
    );
    diagram.at_client().lacks(Code::RequestHeld);
}

#[test]
fn a_reset_that_fits_a_syn_cookie_is_the_listen_queue_s_once_a_split_hello_has_completed() {
    let hello = "0 > SYN\n20 < SYN\n40 > ACK\n40 > hello1\n40 > hello2\n";
    let with = |rest: &str| Diagram::tcp(40, &format!("{hello}{rest}"));
    let reset = with("60 < RST ack 0");
    reset
        .at_client()
        .fails("connection reset", Some(Side::Server));
    let complete = with("60 < ACK\n61 < 1-3\n82 > finished").at_client();
    let verdict = reset.after(&[&complete.precedent]).at_client();
    verdict.fails("listen queue full", Some(Side::Server));
}

#[test]
fn a_short_wait_before_the_request_may_be_a_busy_client() {
    let quick =
        "0 > SYN\n4 < SYN\n8 > hello\n12 < ACK\n13 < 1-3\n18 > finished\n22 < ACK\n26 > request";
    Diagram::tcp(8, quick).at_client().lacks(Code::RequestHeld);
    let diagram = Diagram::tcp(
        20,
        "0 > SYN\n10 < SYN\n20 > hello\n30 < ACK\n31 < 1-3\n42 > finished\n52 < ACK\n62 > request",
    );
    diagram.at_client().finds(Code::RequestHeld);
    diagram.at_server().lacks(Code::RequestHeld);
}
