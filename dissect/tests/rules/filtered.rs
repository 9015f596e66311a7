//! Captures that a filter or a one-way route has thinned. What they lack is no stall and no hang.

use tlsprof_dissect::Outcome;

use crate::prelude::*;

#[test]
fn without_pure_acks_a_pause_inside_a_flight_is_not_blamed_on_the_host() {
    let diagram = Diagram::after_hello("61 < 1-3.\n81 > ACK\n101 < 4-5\n122 > finished")
        .without_timestamps()
        .missing(|_, what| what == "ACK");
    let verdict = diagram.at_client();
    verdict.charges(&[(Unattributed, 40)]);
    assert_eq!(verdict.handshake.extra_round_trips, None);
    assert_eq!(verdict.handshake.savings, None);
}

#[test]
fn a_connection_that_was_cut_short_did_not_hang() {
    let cut = Diagram::after_hello("61 < 1-3\n81 > ACK missed").watched_until(30_000);
    for verdict in [cut.at_client(), cut.at_server()] {
        verdict
            .lacks(Code::HandshakeFailed)
            .finds(Code::CaptureEndsEarly);
        assert_eq!(verdict.handshake.outcome, Outcome::Incomplete);
        assert_eq!(verdict.handshake.hung_us, None);
    }
}

#[test]
fn a_hang_lasts_until_the_last_retransmission_however_long_the_capture_goes_on() {
    let diagram = Diagram::after_hello("61 < 1 lost\n300 < 1 lost\n800 < 1 lost\n1861 < 1 lost");
    let verdict = diagram.watched_until(100_000).at_server();
    verdict
        .fails("no answer", None)
        .finds(Code::HandshakeFailed);
    assert_eq!(
        verdict.handshake.hung_us.map(|us| (us / 1e3).round()),
        Some(1800.0)
    );
}

#[test]
fn a_client_s_one_way_capture_does_not_show_that_its_hello_arrived() {
    let diagram = Diagram::after_hello("300 > hello\n800 > hello\n1800 > hello\n3800 > hello");
    let verdict = diagram.missing(|side, _| side == Side::Server).at_client();
    verdict.lacks(Code::ListenQueue).finds(Code::CaptureOneWay);
    assert!(verdict.handshake.dropped_frames.is_empty());
}

#[test]
fn a_quic_hello_that_is_neither_answered_nor_repeated_was_answered_out_of_sight() {
    let one_way = |text| {
        let diagram = Diagram::quic(40, text).missing(|side, _| side == Side::Server);
        diagram.without_keys().watched_until(30_000).at_client()
    };
    for text in [
        "0 > hello",
        "0 > hello\n21 < 1-3\n41 > ACK\n300 > hello\n1500 > hello",
    ] {
        one_way(text)
            .lacks(Code::HandshakeFailed)
            .lacks(Code::SpuriousRetransmission)
            .finds(Code::CaptureOneWay);
    }
    let blocked = one_way("0 > hello lost\n1000 > hello lost\n3000 > hello lost");
    blocked
        .fails("no answer", None)
        .lacks(Code::SpuriousRetransmission);
}
