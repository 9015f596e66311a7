//! What later handshakes add: to a refusal, to a rejected chain, and to a relay's wait.

use tlsprof_dissect::chain::CertificateFile;

use crate::conversation::*;
use crate::prelude::*;
use crate::support::MS;

const HANDSHAKE_FAILURE: u8 = 40;
const OTHER_NAME: Hello = Hello {
    name: Some("api.example.com"),
    ..USUAL
};

fn refused(hello: Hello, description: u8) -> Conversation {
    Conversation::open(0)
        .hello(hello)
        .says(Side::Server, &alert(description))
        .closed_by(Side::Server)
}

fn served(hello: Hello) -> Conversation {
    Conversation::open(9000).served(hello)
}

#[test]
fn a_refusal_names_the_dimension_that_differs_from_a_later_handshake() {
    for (hello, expected) in [
        (
            Hello {
                version: 0x0301,
                ..USUAL
            },
            "no-shared-version",
        ),
        (Hello { group: 23, ..USUAL }, "no-shared-group"),
        (
            Hello {
                scheme: 0x0403,
                ..USUAL
            },
            "no-shared-signature",
        ),
        (
            Hello {
                suite: 0xc02b,
                ..USUAL
            },
            "no-shared-cipher",
        ),
        (
            Hello {
                alpn: "imap",
                ..USUAL
            },
            "no-shared-alpn",
        ),
        (
            Hello {
                name: None,
                ..USUAL
            },
            "no-server-name",
        ),
        (OTHER_NAME, "name-blocked"),
        (
            Hello {
                name: Some("WWW.example.com"),
                ..USUAL
            },
            "",
        ),
        (USUAL, ""),
    ] {
        let refused = refused(hello, HANDSHAKE_FAILURE);
        assert_eq!(reasons(&[&refused, &served(USUAL)]), expected);
        assert_eq!(
            reasons(&[&refused]),
            "",
            "nothing shows what the server accepts"
        );
        let lenient = Conversation::open(5000).served(hello);
        assert_eq!(reasons(&[&refused, &lenient, &served(USUAL)]), "");
        let elsewhere = Conversation::attempt(5000, CLIENT, "10.0.0.2:8443")
            .accepted()
            .served(USUAL);
        assert_eq!(reasons(&[&refused, &elsewhere]), "");
    }
}

#[test]
fn several_dimensions_are_all_named_until_another_handshake_settles_it() {
    let refused = refused(
        Hello {
            group: 23,
            suite: 0xc02b,
            ..USUAL
        },
        HANDSHAKE_FAILURE,
    );
    assert_eq!(
        reasons(&[&refused, &served(USUAL)]),
        "no-shared-group no-shared-cipher"
    );
    for finding in &rows(&[&refused, &served(USUAL)])[0].findings[..2] {
        assert!(
            finding
                .message
                .contains("which of these is the reason: the group and the cipher suite")
        );
        assert!(finding.remedy.contains("one of these"));
    }
    let third = Conversation::open(5000).served(Hello { group: 23, ..USUAL });
    assert_eq!(
        reasons(&[&refused, &third, &served(USUAL)]),
        "no-shared-cipher"
    );
}

#[test]
fn the_alert_limits_the_dimensions() {
    let odd = Hello {
        name: None,
        group: 23,
        alpn: "imap",
        version: 0x0301,
        ..USUAL
    };
    for (description, alone, compared) in [
        (70, "no-shared-version", "no-shared-version"),
        (120, "no-shared-alpn", "no-shared-alpn"),
        (112, "no-server-name", "no-server-name"),
        (80, "", "no-server-name"),
        (50, "", ""),
    ] {
        assert_eq!(reasons(&[&refused(odd, description)]), alone);
        assert_eq!(
            reasons(&[&refused(odd, description), &served(USUAL)]),
            compared
        );
    }
    // A hello without `supported_versions` takes lower versions too.
    let old = served(Hello {
        version: 0x0301,
        ..USUAL
    });
    assert_eq!(reasons(&[&refused(USUAL, HANDSHAKE_FAILURE), &old]), "");
}

#[test]
fn a_name_is_blocked_only_if_it_always_is_and_like_hellos_pass() {
    let cut = |ms, hello: Hello| {
        Conversation::open(ms)
            .says(Side::Client, &hello.record())
            .segment(Side::Server, "RST", &[])
    };
    let (first, second) = (cut(0, OTHER_NAME), cut(1000, OTHER_NAME));
    assert_eq!(reasons(&[&first, &second, &served(USUAL)]), "name-blocked");
    assert_eq!(
        reasons(&[&first, &served(USUAL)]),
        "",
        "one reset may be chance"
    );
    let once = Conversation::open(5000).served(OTHER_NAME);
    assert_eq!(reasons(&[&first, &second, &once, &served(USUAL)]), "");
    let stranger = Conversation::attempt(5000, "10.0.0.7", SERVER)
        .accepted()
        .served(USUAL);
    assert_eq!(reasons(&[&first, &second, &stranger]), "");

    let large = |hello| Hello {
        padding: 1500,
        ..hello
    };
    let (first, second) = (cut(0, large(OTHER_NAME)), cut(1000, large(OTHER_NAME)));
    assert_eq!(reasons(&[&first, &second, &served(USUAL)]), "split-hello");
    assert_eq!(
        reasons(&[&first, &second, &served(large(USUAL))]),
        "name-blocked"
    );
}

/// A leaf for www.example.com and api.example.com, and its intermediate.
fn chain() -> Vec<Vec<u8>> {
    let text = include_str!("../../../fixtures/everyday/kubernetes-secret.b64");
    let file = CertificateFile::parse(text.as_bytes(), text).unwrap();
    file.certificates
        .into_iter()
        .map(|certificate| certificate.der)
        .collect()
}

fn shown(ms: u16, hello: Hello, chain: &[Vec<u8>]) -> Conversation {
    Conversation::open(ms)
        .hello(hello)
        .says(Side::Server, &hello.flight(chain))
}

#[test]
fn a_lone_leaf_is_a_fault_if_clients_reject_it_or_its_issuer_is_an_intermediate() {
    let chain = chain();
    let lone = |ms| shown(ms, USUAL, &chain[..1]);
    let alerts = |ms, description| {
        lone(ms)
            .says(Side::Client, &alert(description))
            .closed_by(Side::Client)
    };
    let closes = |ms| lone(ms).closed_by(Side::Client);
    let hangs_up = |ms| lone(ms).finished().closed_by(Side::Client);
    let uses = |ms| lone(ms).finished().request().closed_by(Side::Client);
    let whole = shown(5000, USUAL, &chain)
        .says(Side::Client, &alert(48))
        .closed_by(Side::Client);
    for (conversations, expected) in [
        (vec![alerts(0, 48)], "leaf-only"),
        (vec![alerts(0, 44)], ""),
        (vec![closes(0)], "leaf-only"),
        (vec![closes(0), uses(1000)], ""),
        (vec![lone(0).wait(5000).closed_by(Side::Client)], ""),
        (vec![hangs_up(0)], ""),
        (vec![hangs_up(0), alerts(1000, 48)], "leaf-only"),
        (vec![uses(0), alerts(1000, 48)], ""),
        (vec![hangs_up(0), whole.clone()], "leaf-only"),
        (vec![whole], ""),
    ] {
        assert_eq!(reasons(&Vec::from_iter(&conversations)), expected);
    }
}

#[test]
fn a_wrong_name_counts_only_if_the_client_gives_up_and_then_clears_the_issuer() {
    let chain = chain();
    let wrong = shown(
        0,
        Hello {
            name: Some("example.org"),
            ..USUAL
        },
        &chain[..1],
    );
    let alerts = wrong
        .clone()
        .says(Side::Client, &alert(42))
        .closed_by(Side::Client);
    assert_eq!(reasons(&[&alerts]), "name-mismatch");
    assert_eq!(
        reasons(&[&wrong.clone().finished().closed_by(Side::Client)]),
        "name-mismatch"
    );
    assert_eq!(
        reasons(&[&wrong.finished().request().closed_by(Side::Client)]),
        ""
    );
    let rooted = shown(
        0,
        Hello {
            name: Some("API.example.com."),
            ..USUAL
        },
        &chain,
    );
    assert_eq!(reasons(&[&rooted.finished().closed_by(Side::Client)]), "");
}

#[test]
fn a_message_is_too_large_by_its_header_unless_the_alert_gives_another_reason() {
    let sent = |bytes: usize, description| {
        let flight = USUAL.flight(&[vec![0xcc; bytes - 6]]);
        let first_record = Conversation::open(0)
            .hello(USUAL)
            .says(Side::Server, &flight[..16_389]);
        reasons(&[&first_record
            .says(Side::Client, &alert(description))
            .closed_by(Side::Client)])
    };
    assert_eq!(sent(32_769, 10), "message-too-large");
    assert_eq!(sent(32_768, 10), "");
    assert_eq!(sent(32_769, 48), "");
}

#[test]
fn legs_are_joined_only_if_one_waits_for_the_other() {
    let near = |wait_ms| {
        let mut near = Conversation::attempt(0, CLIENT, SERVER);
        near.rtt = MS;
        near.accepted().hello(USUAL).wait(wait_ms)
    };
    let answered = |wait_ms| {
        near(wait_ms)
            .says(Side::Server, &USUAL.flight(&[]))
            .finished()
            .closed_by(Side::Client)
    };
    let far = Conversation::attempt(3, "10.0.1.2", "10.0.1.3:443").accepted();
    assert_eq!(
        reasons(&[&answered(83), &far.clone().served(USUAL)]),
        "relay"
    );
    assert_eq!(
        reasons(&[&answered(400), &far.clone().served(USUAL)]),
        "server-delay relay"
    );
    assert_eq!(
        reasons(&[&answered(60), &far.clone().served(USUAL)]),
        "server-delay"
    );
    assert_eq!(
        reasons(&[
            &answered(83),
            &far.clone().served(Hello { random: 2, ..USUAL })
        ]),
        "server-delay"
    );

    let reset = far
        .says(Side::Client, &USUAL.record())
        .segment(Side::Server, "RST", &[]);
    let rows = rows(&[&near(83).closed_by(Side::Server), &reset]);
    assert!(
        rows[0].findings[0]
            .message
            .ends_with("That leg did not complete: connection reset.")
    );
}
