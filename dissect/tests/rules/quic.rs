//! What is QUIC's own.

use crate::prelude::*;

#[test]
fn a_server_that_has_sent_three_times_what_it_received_waits() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-3
          41 > ACK
          61 < 4-6
          82 > finished
         102 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Window, 40)]);
        assert_evidence!(
            verdict,
            Code::AmplificationStall,
            Evidence::AmplificationLimit {
                segments_sent: Some(3),
                ..
            }
        );
    }
}

#[test]
fn a_retry_costs_a_round_trip_and_lifts_the_limit() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          20 < retry
          40 > hello
          61 < 1-6
          81 > ACK
          82 > finished
         102 < done",
    );
    for verdict in diagram.at_each_end() {
        let retry = verdict.charges(&[(Propagation, 80)]).finds(Code::QuicRetry);
        assert!((retry.cost_us.unwrap() - 40e3).abs() < 500.0);
    }
}

#[test]
fn version_negotiation_costs_a_round_trip() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          20 < versions
          40 > hello
          61 < 1-2
          81 > ACK
          82 > finished
         102 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict
            .charges(&[(Propagation, 80)])
            .finds(Code::VersionNegotiation);
        assert_eq!(verdict.handshake.quic_version, Some(1));
    }
}

#[test]
fn a_skipped_packet_number_before_a_timer_s_pause_is_a_drop() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1
          21 < 2 lost
          41 > ACK
         181 < 2
         202 > finished
         222 < done",
    );
    diagram
        .at_client()
        .charges(&[(Loss, 160)])
        .finds(Code::ProbeTimeout);
}

#[test]
fn without_keys_a_repair_looks_like_new_data() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1
           0 > hello2
          21 < 1-2
          21 < 3 lost
          21 < 4
          41 > ACK
          66 < 3
          87 > finished
         107 < ticket",
    );
    diagram
        .at_client()
        .charges(&[(Loss, 45)])
        .finds(Code::FastRetransmit);
    diagram
        .without_keys()
        .at_client()
        .charges(&[(Unattributed, 45)]);
}

#[test]
fn version_negotiation_is_followed_from_a_reserved_version() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello reserved
          20 < versions
          40 > hello
          61 < 1-2
          81 > ACK
          82 > finished
         102 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict
            .charges(&[(Propagation, 80)])
            .finds(Code::VersionNegotiation);
        assert_eq!(verdict.handshake.quic_version, Some(1));
    }
}

#[test]
fn a_server_that_has_passed_the_limit_waits_for_its_window() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-10
          41 > ACK
          61 < 11-13
          82 > finished
         102 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Window, 40)]).finds(Code::WindowStall);
    }
}

#[test]
fn from_the_server_a_dropped_hello_costs_no_propagation() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1 lost
           0 > hello2
          20 < ACK
          45 > hello1
          66 < 1-3
          86 > ACK
          87 > finished
         107 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Propagation, 40), (Loss, 45)]);
    }
}

#[test]
fn from_the_server_an_overtaken_hello_costs_no_propagation() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1 late 10
           0 > hello2
          20 < ACK
          31 < 1-3
          51 > ACK
          52 > finished
          72 < done",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        verdict.charges(&[(Propagation, 40), (NetworkQueue, 10)]);
    }
}

#[test]
fn a_dropped_ack_is_not_the_limit_s_or_the_server_s_time() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-3
          41 > ACK lost
         161 > PING
         181 < 4-6
         202 > finished
         222 < done
         242 > ACK",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        verdict.charges(&[(Window, 40), (Loss, 120)]);
    }
}

#[test]
fn an_ack_that_passes_over_a_datagram_shows_that_the_path_delayed_it() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1
          21 < 2 late 10
          21 < 3
          41 > ACK
          51 > ACK
          52 > finished
          72 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict
            .charges(&[(NetworkQueue, 10)])
            .finds(Code::Reordering);
    }
}

#[test]
fn without_keys_a_later_ack_shows_that_the_first_was_slow() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          20 < 1-3
         140 > ACK
         160 < 4-5
         180 > ACK
         220 > finished",
    );
    let rtt = diagram.without_keys().at_client().handshake.rtt_us;
    assert!((rtt.unwrap() - 40e3).abs() < 500.0, "{rtt:?}");
}

#[test]
fn a_server_that_is_slow_to_go_on_has_still_waited_at_the_limit() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-3
          41 > ACK
          67 < 4-6
          88 > finished
         108 < done",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        verdict.charges(&[(Window, 40), (Server, 7)]);
    }
    diagram
        .at_client()
        .charges(&[(Window, 40), (Unattributed, 6)]);
}

#[test]
fn without_keys_a_repair_soon_after_a_stall_is_not_the_server_s_time() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-2
          21 < 3 lost
          41 > ACK
          61 < 4-5
          71 < 3
          92 > finished
         112 < ticket",
    );
    let verdict = diagram.without_keys().at_server();
    verdict.charges(&[(Window, 40), (Unattributed, 10)]);
}

#[test]
fn a_drop_costs_only_the_round_trip_that_the_window_would_not_have_cost() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-3
          41 > ACK
          61 < 4 lost
          61 < 5-13
          81 > ACK
         101 < 4
         101 < 14-16
         121 > ACK
         141 < 17-18
         162 > finished
         182 < done",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Window, 80), (Loss, 40)]);
    }
}

#[test]
fn the_client_obeys_the_first_retry_that_it_receives() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1
           0 > hello2
          20 < retry other lost
          20 < retry
          40 > hello1
          40 > hello2
          61 < 1-6
          81 > ACK
          82 > finished
         102 < ticket
         122 > ACK",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Propagation, 80)]).finds(Code::QuicRetry);
    }
}

#[test]
fn a_retry_that_the_server_goes_on_without_costs_nothing() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          20 < retry lost
          21 < 1-2
          42 > finished
          62 < ticket
          82 > ACK",
    );
    diagram.at_server().lacks(Code::QuicRetry);
}

#[test]
fn a_dropped_finished_is_loss_and_not_the_client_s_time() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1-2
          41 > ACK
          42 > finished lost
         162 > finished
         182 < ticket
         202 > ACK",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Loss, 120)]).finds(Code::ProbeTimeout);
    }
}

#[test]
fn datagrams_that_came_before_a_dropped_server_hello_are_that_drop_s_cost() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello
          21 < 1 lost
          21 < 2-3
         999 > hello
        1019 < 1
        1040 > finished
        1060 < ticket
        1080 > ACK",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        verdict.charges(&[(Loss, 998)]);
    }
}

#[test]
fn even_gaps_inside_a_message_are_pacing_and_a_late_flight_is_the_server_s() {
    let flight = |text: &str| {
        let end = "120 > ACK\n121 > finished\n141 < ticket\n161 > ACK";
        Diagram::quic(
            40,
            &format!("0 > hello1\n0 > hello2\n20 < ACK\n{text}\n{end}"),
        )
    };
    let paced = flight("22 < 1-2\n48 < 3\n74 < 4\n100 < 5");
    for verdict in [paced.at_server(), paced.at_both()] {
        verdict.charges(&[(Window, 78)]).finds(Code::Pacing);
    }
    let slow = flight("100 < 1-5");
    for verdict in slow.at_each_end() {
        verdict.charges(&[(Server, 80)]).lacks(Code::Pacing);
    }
}

#[test]
fn the_rest_of_a_hello_that_waits_for_an_ack_after_a_retry_is_no_loss() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1
           0 > hello2
          20 < retry
          40 > hello1
          60 < ACK
          80 > hello2
         101 < 1-3
         121 > ACK
         122 > finished
         142 < ticket
         162 > ACK",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(Propagation, 120)]);
    }
}

#[test]
fn without_keys_a_drop_that_both_captures_show_is_not_the_client_s_time() {
    let diagram = Diagram::quic(
        40,
        "
           0 > hello1
           0 > hello2
          21 < 1-2
          21 < 3 lost
          21 < 4-5
          21 < request
          41 > ACK
          66 < 3
         126 > finished
         146 < ticket
         166 > ACK",
    );
    let verdict = diagram.without_keys().at_both();
    verdict.charges(&[(Loss, 45), (Client, 40)]);
}

#[test]
fn a_finished_that_leaves_with_a_retransmitted_hello_waited_for_the_probe_timer() {
    let leaving_at = |at: i64| {
        let start = "0 > hello\n21 < 1 lost\n21 < 2\n100 < 1\n120 > ACK";
        let (done, acked) = (at + 20, at + 40);
        let end = format!("{at} > hello\n{at} > finished\n{done} < ticket\n{acked} > ACK");
        Diagram::quic(40, &format!("{start}\n{end}")).at_both()
    };
    leaving_at(999).charges(&[(Loss, 958)]);
    // A client that was held up finds its timer overdue at any time.
    leaving_at(1_500).charges(&[(Loss, 79), (Unattributed, 1_380)]);
}

#[test]
fn from_the_server_gaps_that_go_by_size_show_a_slow_link() {
    let text = "
           0 > hello1
           0 > hello2
          41 < 1-3
          91 > finished
          91 > upload
         125 < ticket
         150 > ACK";
    let slow = Diagram::quic(40, text).with_link(1).at_server();
    slow.has_evidence(Code::SlowLink, |evidence| {
        matches!(
            evidence,
            Evidence::SlowLink {
                bits_per_second: 0.95e6..1.05e6,
                ..
            }
        )
    });
    Diagram::quic(40, text).at_server().lacks(Code::SlowLink);
}
