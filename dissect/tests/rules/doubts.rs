//! Waits that two causes fit, and the look-alikes in which the evidence decides.

use crate::prelude::*;

macro_rules! assert_doubt {
    ($verdict:expr, $doubt:ident) => {
        assert_evidence!(
            $verdict,
            Code::Ambiguous,
            Evidence::Undecided {
                between: Doubt::$doubt,
                ..
            }
        )
    };
}

#[test]
fn a_pause_of_about_a_round_trip_after_a_whole_record_may_be_the_host_s() {
    let resuming_at = |ms: &str| {
        Diagram::after_hello(&format!(
            "61 < 1-10.\n81 > ACK\n{ms} < 11-14\n123 > finished"
        ))
    };
    for verdict in resuming_at("101.8").at_each_end() {
        assert_doubt!(verdict.charges(&[(Unattributed, 41)]), WindowOrHost);
        assert_eq!(verdict.handshake.extra_round_trips, None);
    }
    for verdict in resuming_at("101").at_each_end() {
        verdict.charges(&[(Window, 40)]);
    }
}

#[test]
fn a_short_segment_behind_more_than_ten_is_the_window_s_if_the_first_ack_releases_it() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-4.
          61 < 5-16
          81 > ACK ack 1449
        81.7 > ACK
         101 < 17
         122 > finished",
    );
    diagram.at_server().charges(&[(Window, 40)]);
    assert_doubt!(
        diagram.at_client().charges(&[(Unattributed, 40)]),
        NagleOrWindow
    );
}

#[test]
fn a_lone_late_packet_without_a_timestamp_may_have_been_delayed_by_the_network() {
    let ending = |text: &str| Diagram::after_hello(&format!("61 < 1-3\n81 > ACK\n{text}"));
    for (text, cause) in [
        ("82 > finished late 30", NetworkQueue),
        ("112 > finished", Client),
    ] {
        ending(text).at_server().charges(&[(cause, 31)]);
        let verdict = ending(text).without_timestamps().at_server();
        assert_doubt!(verdict.charges(&[(Unattributed, 31)]), QueueOrSender);
    }
    let with_request = ending("112 > finished\n112 > request").without_timestamps();
    with_request.at_server().charges(&[(Client, 31)]);
}

#[test]
fn waits_for_acks_are_no_slow_link_where_packets_arrive_back_to_back() {
    let diagram = Diagram::after_hello(
        "
          61 < 1 lost
          61 < 2-4
          81 > ACK
         101 < 5
         101 < 1
         121 > ACK
         141 < 6-7
         161 > ACK
         181 < 8-10
         201 > ACK
         221 < 11-13
         241 > ACK
         261 < 14-15
         282 > finished",
    );
    let verdict = diagram.without_timestamps().at_client();
    verdict
        .charges(&[(Window, 80), (Loss, 120)])
        .lacks(Code::SlowLink);
}

#[test]
fn after_a_lost_syn_ack_only_other_handshakes_show_the_initial_window() {
    let shrunk = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN lost
        1020 < SYN
        1040 > hello
        1061 < 1
        1081 > ACK
        1101 < 2-3
        1121 > ACK
        1141 < 4-7
        1161 > ACK
        1181 < 8-12
        1202 > finished",
    );
    let alone = shrunk.at_server();
    assert_doubt!(
        alone.charges(&[(Loss, 1080), (Unattributed, 40)]),
        WindowOrDrop
    );

    let fitted = Diagram::after_hello("61 < 1-12\n82 > finished").at_server();
    let verdict = shrunk.after(&[&fitted.precedent]).at_server();
    verdict.charges(&[(Loss, 1120)]).lacks(Code::WindowStall);

    let stalled = Diagram::after_hello("61 < 1-10\n81 > ACK\n101 < 11-12\n122 > finished");
    let verdict = shrunk.after(&[&stalled.at_server().precedent]).at_server();
    verdict.charges(&[(Loss, 1080), (Window, 40)]);
}

#[test]
fn a_lost_syn_may_be_the_listen_queue_s_while_others_are_served_on_a_path_without_loss() {
    let lost = Diagram::tcp(
        40,
        "0 > SYN lost\n1000 > SYN\n1020 < SYN\n1040 > hello\n1060 < ACK\n1061 < 1-3\n1082 > finished",
    );
    lost.at_client().charges(&[(Loss, 1000)]);

    let served = Diagram::after_hello("61 < 1-3\n82 > finished")
        .at_client()
        .precedent;
    let verdict = lost.after(&[&served]).at_client();
    assert_doubt!(verdict.charges(&[(Unattributed, 1000)]), DropOrListenQueue);
    lost.after(&[&served]).at_both().charges(&[(Loss, 1000)]);

    let lossy = Diagram::after_hello("61 < 1 lost\n61 < 2-5\n81 > ACK\n101 < 1\n122 > finished");
    let lossy = lossy.at_client().precedent;
    let verdict = lost.after(&[&served, &lossy, &lossy, &lossy]).at_client();
    verdict.charges(&[(Loss, 1000)]);

    // In an outage nobody is served.
    let later = Diagram::tcp(
        40,
        "500 > SYN\n520 < SYN\n540 > hello\n561 < 1-3\n582 > finished",
    );
    let verdict = lost.after(&[&later.at_client().precedent]).at_client();
    verdict.charges(&[(Loss, 1000)]);
}

#[test]
fn a_segment_that_is_lost_twice_is_told_of_with_its_timer() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-2
          61 < 3 lost
          61 < 4-8
          81 > ACK
         101 < 3 lost
         353 < 3
         374 > finished",
    );
    for verdict in [diagram.at_server(), diagram.at_both()] {
        let finding = verdict
            .charges(&[(Loss, 292)])
            .finds(Code::RetransmissionTimeout);
        assert!(finding.message.contains("dropped 2 times"), "{verdict}");
        assert!(finding.message.contains("sent after 292 ms"), "{verdict}");
    }
    diagram.at_client().finds(Code::RetransmissionTimeout);
}

#[test]
fn of_two_lost_segments_the_finding_tells_of_the_one_that_was_repaired_last() {
    let diagram = Diagram::after_hello(
        "
          61 < 1 lost
          61 < 2-7
          61 < 8 lost
          81 > ACK
         101 < 1
         121 > ACK
         390 < 8
         411 > finished",
    );
    diagram
        .at_server()
        .charges(&[(Loss, 329)])
        .lacks(Code::FastRetransmit);
}

#[test]
fn windows_may_retransmit_after_20_ms() {
    let path = "0 > SYN\n1 < SYN ttl 128\n2 > ACK\n2 > hello\n3 < ACK ttl 128\n";
    let with = |text: &str| Diagram::tcp(2, &format!("{path}{text}")).without_ip_ids();
    let tail = with("4 < 1-3 ttl 128\n4 < 4 lost ttl 128\n5 > ACK\n28 < 4 ttl 128\n30 > finished");
    for verdict in tail.at_each_end() {
        verdict.charges(&[(Loss, 24)]);
    }
    let lone = |ttl| with(&format!("4 < 1 lost\n28 < 1 ttl {ttl}\n30 > finished")).at_client();
    assert_doubt!(lone(128).charges(&[(Unattributed, 25)]), HostOrTimer);
    let hole = with("4 < 1 lost ttl 128\n4 < 2 ttl 128\n5 > ACK\n28 < 1 ttl 128\n30 > finished");
    hole.at_server().finds(Code::RetransmissionTimeout);
}

#[test]
fn on_loopback_a_short_segment_that_was_acknowledged_at_once_holds_nothing_back() {
    // The server is preempted, and gets the CPU back as the client sends its ChangeCipherSpec.
    let diagram = Diagram::tcp(
        0,
        "
           0 > SYN
           0 < SYN
           0 > ACK
           1 > hello
           1 < ACK
           5 < 1.
           5 > ACK
          15 > ccs
          15 < 2
          16 > finished",
    );
    diagram
        .at_server()
        .charges(&[(Server, 14)])
        .lacks(Code::NagleStall);
}

#[test]
fn a_finished_that_leaves_with_an_ack_by_chance_is_no_nagle_stall() {
    let ending =
        |text: &str| Diagram::after_hello(&format!("61 < 1-2\n81 > ccs\n{text}")).at_client();
    let brief = ending("61 < 3 late 38\n101 < ACK\n121 > finished");
    assert_doubt!(brief.lacks(Code::NagleStall), NagleOrHost);
    let long = "61 < 3\n101 < ACK\n121 > finished\n";
    ending(long).finds(Code::NagleStall);
    ending(&format!("{long}121.2 > request")).charges(&[(Client, 40)]);
}

#[test]
fn a_hello_that_is_ignored_several_times_may_be_the_listen_queue_s_too() {
    let served = Diagram::after_hello("61 < 1-3\n82 > finished")
        .at_client()
        .precedent;
    let lost = Diagram::tcp(
        40,
        "0 > SYN\n20 < SYN\n40 > ACK\n40 > hello lost\n290 > hello lost\n790 > hello\n810 < ACK\n811 < 1-3\n832 > finished",
    );
    assert_doubt!(
        lost.after(&[&served])
            .at_client()
            .charges(&[(Unattributed, 750)]),
        DropOrListenQueue
    );
}

#[test]
fn a_syn_whose_timestamp_is_echoed_was_not_lost() {
    let text = "0 > SYN\n2 > SYN\n20 < SYN\n40 > hello\n60 < ACK\n61 < 1-3\n82 > finished";
    Diagram::tcp(40, text).at_client().lacks(Code::SynLoss);
}
