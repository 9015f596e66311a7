//! A side that says nothing, or nothing in TLS.

use tlsprof_dissect::{Handshake, Stage, Unopened};

use crate::conversation::*;
use crate::prelude::*;

fn row(conversation: &Conversation) -> Handshake {
    rows(&[conversation]).remove(0)
}

fn unopened(conversation: Conversation) -> Unopened {
    let (rows, unopened) = analyze_frames(conversation.frames);
    assert_eq!(rows, []);
    unopened
}

#[test]
fn a_server_is_silent_only_if_its_sequence_numbers_say_so() {
    let waited = |ms| Conversation::open(0).hello(USUAL).wait(ms);
    for (conversation, expected, by) in [
        (
            waited(5000).closed_by(Side::Client),
            "server-silent",
            Some(Side::Server),
        ),
        // A reset draws no packet that would tell.
        (
            waited(5000).segment(Side::Client, "RST", &[]),
            "server-silent",
            None,
        ),
        (waited(200).closed_by(Side::Client), "", Some(Side::Client)),
        (waited(5000).closed_by(Side::Server), "", Some(Side::Server)),
    ] {
        assert_eq!(reasons(&[&conversation]), expected);
        assert_eq!(row(&conversation).failure.unwrap().by, by);
    }
    let lost = waited(5000)
        .segment(Side::Client, "FIN", &[])
        .lose(Side::Server, 3000)
        .segment(Side::Server, "ACK", &[]);
    assert!(!reasons(&[&lost]).contains("server-silent"));
}

#[test]
fn a_connection_without_a_byte_is_a_row_if_it_lasts_and_a_health_check_if_not() {
    let idle = Conversation::open(0).wait(3000);
    let timed_out = idle
        .clone()
        .says(Side::Server, &alert(50))
        .closed_by(Side::Server);
    for conversation in [idle.clone().closed_by(Side::Client), timed_out] {
        assert_eq!(reasons(&[&conversation]), "no-hello");
        assert_eq!(row(&conversation).reached, Stage::Connected);
    }
    let check = Conversation::open(0);
    let logged = check
        .clone()
        .segment(Side::Client, "FIN", &[])
        .lose(Side::Client, 1)
        .says(Side::Server, &alert(50));
    for conversation in [
        check.clone().closed_by(Side::Client),
        check.clone().segment(Side::Client, "RST", &[]),
        logged,
    ] {
        assert_eq!(unopened(conversation).empty, 1);
    }
    let filtered = idle.lose(Side::Client, 500).closed_by(Side::Client);
    let other_port = Conversation::attempt(0, CLIENT, "10.0.0.2:80")
        .accepted()
        .wait(3000)
        .closed_by(Side::Client);
    for conversation in [check, filtered, other_port] {
        assert_eq!(unopened(conversation), Unopened::default());
    }
}

#[test]
fn a_greeting_is_named_before_or_after_the_hello() {
    for greeting in ["220 mail ESMTP\r\n", "* OK ready\r\n", "+OK ready\r\n"] {
        let (open, greeting) = (Conversation::open(0), greeting.as_bytes());
        let after = open.clone().hello(USUAL).says(Side::Server, greeting);
        let before = open.says(Side::Server, greeting).hello(USUAL);
        for conversation in [after, before] {
            assert_eq!(
                reasons(&[&conversation.closed_by(Side::Client)]),
                "starttls-expected"
            );
        }
    }
    let web = Conversation::open(0)
        .hello(USUAL)
        .says(Side::Server, b"HTTP/1.1 400 Bad Request\r\n");
    assert_eq!(reasons(&[&web.closed_by(Side::Server)]), "malformed");
    let asked = Conversation::open(0)
        .says(Side::Server, b"220 mail\r\n")
        .says(Side::Client, b"STARTTLS\r\n")
        .says(Side::Server, b"220 go on\r\n");
    assert_eq!(
        reasons(&[&asked.hello(USUAL).wait(5000).closed_by(Side::Client)]),
        "server-silent preamble"
    );
}

#[test]
fn a_proxys_last_answer_and_plain_http_are_counted() {
    let connect = b"CONNECT www.example.com:443 HTTP/1.1\r\n\r\n";
    let asked = Conversation::attempt(0, CLIENT, "10.0.0.2:3128")
        .accepted()
        .says(Side::Client, connect);
    let challenged = asked
        .clone()
        .says(Side::Server, b"HTTP/1.1 407 Who\r\n\r\n")
        .says(Side::Client, connect);
    let answered = |status: &[u8]| {
        unopened(
            challenged
                .clone()
                .says(Side::Server, status)
                .closed_by(Side::Client),
        )
    };
    assert_eq!(
        answered(b"HTTP/1.0 502 Down\r\n\r\n").connect_refused,
        [(502, 1)].into()
    );
    assert_eq!(answered(b"HTTP/1.1 200 OK\r\n\r\n"), Unopened::default());
    assert_eq!(
        unopened(asked.clone()),
        Unopened::default(),
        "the capture ends too soon"
    );
    assert_eq!(
        unopened(asked.closed_by(Side::Server)).connect_unanswered,
        1
    );
    let plain = Conversation::open(0).says(Side::Client, b"GET / HTTP/1.1\r\n\r\n");
    assert_eq!(unopened(plain.closed_by(Side::Server)).plain_http, 1);
}
