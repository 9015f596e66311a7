//! Drops and what they cost: `place/drops` and `attribution/loss_cost.rs`.

use crate::prelude::*;

#[test]
fn a_hole_that_a_younger_packet_fills_was_a_drop() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 lost
          61 < 4-8
          81 > ACK
         101 < 3
         121 > ACK
         122 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Loss, 40)]);
        assert_evidence!(
            verdict,
            Code::FastRetransmit,
            Evidence::Drop {
                sender: Side::Server,
                repair: Repair::Acks,
                ..
            }
        );
        assert_eq!(verdict.handshake.retransmissions.server, 1);
    }
    diagram
        .without_timestamps()
        .at_client()
        .charges(&[(Loss, 40)]);
    diagram
        .without_timestamps()
        .without_ip_ids()
        .at_client()
        .charges(&[(Loss, 40)]);
}

#[test]
fn a_hole_that_an_older_packet_fills_was_reordering_however_late() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 late 35
          61 < 4
          81 > ACK
         116 > ACK
         117 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(NetworkQueue, 35)]);
        assert_eq!(verdict.handshake.retransmissions.server, 0);
    }
    diagram
        .without_timestamps()
        .at_client()
        .finds(Code::Reordering);
}

#[test]
fn a_repair_that_rides_in_a_round_that_the_window_forced_is_free() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 lost
          61 < 4-10
          81 > ACK
         101 < 3
         101 < 11-13
         121 > ACK
         122 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict
            .charges(&[(Window, 40), (Loss, 0)])
            .finds(Code::FastRetransmit);
    }
}

#[test]
fn rounds_that_a_drop_adds_after_its_repair_are_loss_and_no_window_stall() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 lost
          61 < 4-10
          81 > ACK
         101 < 3
         101 < 11-16
         121 > ACK
         141 < 17-22
         161 > ACK
         162 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict
            .charges(&[(Window, 40), (Loss, 40)])
            .finds(Code::LossShrankWindow);
    }
}

#[test]
fn a_dropped_last_segment_shows_from_afar_by_a_skipped_id_or_a_pause_inside_a_record() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-4
          61 < 5 lost
          81 > ACK
         345 < 5
         365 > ACK
         366 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Loss, 284)]).finds(Code::TailLoss);
    }
    diagram.without_ip_ids().at_client().charges(&[(Loss, 284)]);
}

#[test]
fn without_ids_a_timer_s_pause_before_a_lone_record_may_be_the_host() {
    let dropped = Diagram::after_hello(
        "
          61 < 1-3
          81 > ACK
          82 > finished lost
         330 > finished",
    );
    let slow = Diagram::after_hello(
        "
          61 < 1-3
          81 > ACK
         330 > finished",
    );
    for (diagram, cause) in [(dropped, Loss), (slow, Client)] {
        diagram.at_server().charges(&[(cause, 249)]);
        let verdict = diagram.without_ip_ids().at_server();
        verdict.charges(&[(Unattributed, 249)]);
        assert_evidence!(
            verdict,
            Code::Ambiguous,
            Evidence::Undecided {
                between: Doubt::HostOrTimer,
                ..
            }
        );
    }
}

#[test]
fn a_host_that_wakes_sends_its_whole_flight_and_a_timer_does_not() {
    let diagram = Diagram::after_hello(
        "
         400 < 1-5
         420 > ACK
         421 > finished",
    );
    diagram
        .without_ip_ids()
        .at_client()
        .charges(&[(Server, 340)]);
}

#[test]
fn a_pause_too_long_for_the_timers_is_loss_only_as_far_as_they_reach() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-3
          81 > ACK
         700 > finished lost
         945 > finished",
    );
    diagram
        .at_server()
        .charges(&[(Loss, 236), (Unattributed, 628)]);
}

#[test]
fn a_repair_after_every_timer_but_the_last_is_a_timeout() {
    let diagram = Diagram::after_hello(
        "
          61 < 1 lost
          61 < 2-3
          81 > ACK lost
         400 < 1
         420 > ACK
         421 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Loss, 339)]);
        assert_evidence!(
            verdict,
            Code::RetransmissionTimeout,
            Evidence::Drop {
                repair: Repair::Timeout,
                ..
            }
        );
    }
}

#[test]
fn a_repeat_whose_original_had_arrived_is_spurious_and_no_loss() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-3
          81 > ACK late 100
         161 < 3
         181 > ACK
         250 > finished",
    );
    for verdict in diagram.at_each_end() {
        assert_evidence!(
            verdict,
            Code::SpuriousRetransmission,
            Evidence::NeedlessRepeat {
                sender: Side::Server,
                ..
            }
        );
        assert_eq!(verdict.handshake.causes_us.unwrap()[Loss], 0.0);
    }
}

#[test]
fn a_syn_that_is_sent_twice_was_dropped_or_its_answer_was() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN lost
        1000 > SYN
        1020 < SYN
        1040 > ACK
        1040 > hello
        1060 < ACK
        1061 < 1-3
        1081 > ACK
        1082 > finished",
    );
    diagram.at_client().charges(&[(Loss, 1000)]);
    assert_evidence!(
        diagram.at_client(),
        Code::SynLoss,
        Evidence::Drop {
            repair: Repair::SynOrAnswer,
            ..
        }
    );
    assert_evidence!(
        diagram.at_both(),
        Code::SynLoss,
        Evidence::Drop {
            repair: Repair::Syn,
            ..
        }
    );
}

#[test]
fn a_syn_ack_that_comes_a_timeout_late_is_the_second_and_leaves_a_window_of_one() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN lost
        1020 < SYN
        1040 > ACK
        1040 > hello
        1060 < ACK
        1061 < 1
        1081 > ACK
        1101 < 2-3
        1121 > ACK
        1122 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Loss, 1040)]).finds(Code::SynAckLoss);
        verdict.lacks(Code::WindowStall);
    }
}

#[test]
fn data_that_was_acknowledged_and_never_seen_was_missed_by_the_capture() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 missed
          61 < 4-6
          81 > ACK
          82 > finished
         102 < ACK",
    );
    let verdict = diagram.at_client();
    verdict.charges(&[(Loss, 0)]).finds(Code::CaptureGap);
    assert_eq!(verdict.handshake.retransmissions.server, 0);
}

#[test]
fn a_needless_repeat_that_shrinks_the_window_is_the_reordering_s_cost() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 late 15
          61 < 4-10
          81 > ACK
          96 > ACK
         101 < 3
         101 < 11-16
         121 > ACK
         141 < 17-22
         161 > ACK
         162 > finished",
    );
    diagram
        .at_both()
        .charges(&[(Window, 40), (NetworkQueue, 40)])
        .finds(Code::Reordering);
}
