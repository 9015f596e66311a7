//! Where a capture was taken, and what the path did: `place`.

use tlsprof_dissect::Vantage;

use crate::prelude::*;
use crate::support::capture::PEER_CLOCK;

#[test]
fn the_capture_is_at_the_side_that_answers_at_once() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-3
          81 > ACK
          82 > finished",
    );
    let views = [
        (diagram.at_client(), Vantage::Client),
        (diagram.at_server(), Vantage::Server),
        (diagram.in_between(), Vantage::Between),
    ];
    for (verdict, vantage) in views {
        assert_eq!(verdict.handshake.vantage, Some(vantage));
        assert!((verdict.handshake.rtt_us.unwrap() - 40e3).abs() < 100.0);
    }
    let offset = diagram.at_both().handshake.peer_clock_offset_us.unwrap();
    assert!((offset - PEER_CLOCK as f64 / 1e3).abs() < 50.0);
}

#[test]
fn a_packet_that_is_older_by_its_timestamp_than_by_its_arrival_has_queued() {
    let diagram = Diagram::after_hello(
        "
          61 < 1-3 late 25
         106 > ACK
         107 > finished",
    );
    diagram.at_client().charges(&[(NetworkQueue, 25)]);
    diagram
        .without_timestamps()
        .at_client()
        .charges(&[(Server, 26)]);
}

#[test]
fn a_late_ack_dates_a_late_packet() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello late 15
          75 < ACK
          76 < 1-3
          96 > ACK
          97 > finished",
    );
    for verdict in diagram.at_each_end() {
        verdict.charges(&[(NetworkQueue, 15)]);
    }
}

#[test]
fn an_ack_on_the_delayed_ack_timer_dates_nothing() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello
         102 < ACK
         150 < 1-3
         170 > ACK
         171 > finished",
    );
    diagram.at_client().charges(&[(Server, 90)]);
}

#[test]
fn an_ack_that_is_later_still_may_be_the_path_s_or_the_host_s() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          20 < SYN
          40 > ACK
          40 > hello
         130 < ACK
         150 < 1-3
         170 > ACK
         171 > finished",
    );
    let verdict = diagram.at_client();
    verdict.charges(&[(Unattributed, 70), (Server, 20)]);
    assert_evidence!(
        verdict,
        Code::Ambiguous,
        Evidence::Undecided {
            between: Doubt::QueueOrHost,
            ..
        }
    );
}

#[test]
fn packets_that_arrive_spaced_by_their_size_crossed_a_slow_link() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN
          21 < SYN
          42 > ACK
          42 > hello
        65.5 < ACK
          66 < 1-7
         165 > ACK
         165 > finished",
    )
    .with_link(1);
    for verdict in [diagram.at_client(), diagram.at_both()] {
        verdict.charges(&[(Transmission, 82)]).finds(Code::SlowLink);
        let rate = verdict.handshake.path.estimated_bits_per_second.unwrap();
        assert!((rate - 1e6).abs() < 5e4, "{rate}");
    }
}

#[test]
fn acks_far_quicker_than_the_syn_ack_and_the_data_are_a_relay_s() {
    // Seen from the near side of the relay, which passes the SYN and the data on.
    let diagram = Diagram::tcp(
        0,
        "
           0 > SYN
          40 < SYN
          40 > ACK
          40 > hello
          41 < ACK
          82 < 1-10
          82 > ACK
         122 < 11-14
         122 > ACK
         123 > finished",
    );
    let verdict = diagram.at_client();
    verdict
        .charges(&[(Propagation, 80), (Unattributed, 40)])
        .finds(Code::Relay);
}

#[test]
fn with_neither_syn_nor_bare_ack_the_path_is_not_told_from_the_hosts() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN missed
          20 < SYN missed
          40 > hello
          65 < 1-3
          90 > finished",
    );
    let verdict = diagram.at_client();
    verdict
        .charges(&[(Propagation, 0), (Unattributed, 50)])
        .finds(Code::CaptureStartsLate);
    assert!((verdict.finds(Code::Ambiguous).cost_us.unwrap() - 50e3).abs() < 1e3);
    assert_eq!(verdict.handshake.rtt_us, None);
}

#[test]
fn a_hello_on_the_syn_that_the_syn_ack_ignores_was_refused() {
    let diagram = Diagram::tcp(
        40,
        "
           0 > SYN +hello
          20 < SYN
          40 > hello
          60 < ACK
          61 < 1-3
          81 > ACK
          82 > finished",
    );
    let verdict = diagram.at_client();
    assert_eq!(
        verdict
            .charges(&[(Propagation, 80), (Loss, 0)])
            .finds(Code::FastOpenRefused)
            .frames,
        [1, 2]
    );
}
