//! Secrets that are logged under the random of an inner hello. `fixtures/field` has Go's, over TCP.

use tlsprof_dissect::{
    ClientRandom, Code, Explained, Handshake, History, SecretLabel, Secrets, Side,
};

use crate::support::MS;
use crate::support::capture::explain_after;
use crate::support::quic::{End, frame, secrets};
use crate::support::tls::{CLIENT_RANDOM, Script, X25519, client_hello, outer_hello};

const INNER_RANDOM: [u8; 32] = [0xee; 32];

/// A QUIC handshake, with a log of other connections and of its own secrets under `random`.
fn analyzed(hello: Vec<u8>, random: Option<[u8; 32]>) -> Explained {
    let mut script = Script::over_quic(X25519, 300);
    script.turns[0].1 = hello;
    let [mut client, mut server] = Side::BOTH.map(|side| End::new(side, &script));
    let first = client.send(0..client.hello_bytes(), None);
    server.receive(&first);
    let flight = server.send(0..server.stream_bytes(), None);
    client.receive(&flight);
    let finished = client.send(client.hello_bytes()..client.stream_bytes(), None);
    let capture = vec![
        (0, frame(Side::Client, &first.payload)),
        (40 * MS, frame(Side::Server, &flight.payload)),
        (41 * MS, frame(Side::Client, &finished.payload)),
    ];

    let (own, mut log) = (secrets(), Secrets::default());
    for label in [SecretLabel::ClientHandshake, SecretLabel::ServerHandshake] {
        for other in 100..150 {
            log.insert(label, ClientRandom([other; 32]), &[other; 32]);
            if let (120, Some(random)) = (other, random) {
                let secret = own.secret(label, &ClientRandom(CLIENT_RANDOM)).unwrap();
                log.insert(label, ClientRandom(random), &secret);
            }
        }
    }
    explain_after(&History::default(), &capture, None, &log).0
}

fn has(handshake: &Handshake, code: Code) -> bool {
    handshake.findings.iter().any(|found| found.code == code)
}

#[test]
fn secrets_under_another_random_show_that_ech_was_accepted() {
    let Explained {
        handshake,
        logged_random,
        ..
    } = analyzed(outer_hello(), Some(INNER_RANDOM));
    assert!(has(&handshake, Code::EchAccepted) && !has(&handshake, Code::KeysMissing));
    assert_eq!(logged_random, Some(ClientRandom(INNER_RANDOM)));
    assert_eq!(handshake.server_certificates.unwrap()[0].der_bytes, 300);
    assert_eq!(handshake.client_random, Some(ClientRandom(CLIENT_RANDOM)));
}

#[test]
fn grease_is_not_acceptance_and_a_plain_hello_is_not_searched_for() {
    for (hello, random, lacks_keys) in [
        (outer_hello(), Some(CLIENT_RANDOM), false),
        (outer_hello(), None, true),
        (client_hello(X25519.0), Some(INNER_RANDOM), true),
    ] {
        let handshake = analyzed(hello, random).handshake;
        assert!(!has(&handshake, Code::EchAccepted));
        assert_eq!(has(&handshake, Code::KeysMissing), lacks_keys);
    }
}
