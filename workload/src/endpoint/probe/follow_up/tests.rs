use super::*;

const OURS: u16 = 0x11ec;
const OTHER: u16 = 0x11eb;

fn chooses(shape: Shape, group: u16) -> Attempt {
    Attempt {
        stage: Stage::Finished,
        ending: Ending::Complete,
        version: Some(TLS_1_3),
        group: Some(group),
        ..Attempt::new(shape)
    }
}

fn fails(shape: Shape, ending: Ending) -> Attempt {
    Attempt {
        stage: Stage::HelloAcknowledged,
        ending,
        ..Attempt::new(shape)
    }
}

fn follow(
    transport: Transport,
    verdict: Verdict,
    mut server: impl FnMut(Shape, &[u16]) -> Attempt,
) -> Outcome {
    let target = Target {
        address: "192.0.2.1:443".parse().unwrap(),
        name: "shop.test".into(),
        transport,
        starttls: None,
        proxy_header: None,
    };
    let attempts = Vec::from([Shape::Classical, Shape::Hybrid].map(|shape| server(shape, &[])));
    let handshake = &mut |shape, groups: &[u16]| Ok(server(shape, groups));
    complete(&target, KeyExchange::ALL[0], verdict, attempts, handshake).unwrap()
}

/// The outcome for a server that prefers x25519, and whose queries go as `query` says.
fn classical(mut query: impl FnMut(&[u16]) -> Result<u16, Ending>) -> Outcome {
    follow(
        Transport::Tcp,
        Verdict::ReadyButClassical,
        |shape, groups| {
            let answer = match shape {
                Shape::GroupQuery => query(groups),
                Shape::ClassicalGroupQuery => query(&[29]),
                _ => Ok(29),
            };
            answer.map_or_else(|ending| fails(shape, ending), |group| chooses(shape, group))
        },
    )
}

fn pick(own: &[u16], offered: &[u16], refusal: Ending) -> Result<u16, Ending> {
    let shared = own.iter().find(|group| offered.contains(group));
    shared.copied().ok_or(refusal)
}

#[test]
fn the_groups_give_the_reason_however_the_server_refuses() {
    for refusal in [Ending::Alert(40), Ending::Alert(47), Ending::Reset] {
        for (own, accepted, reason) in [
            (&[29][..], &[][..], Reason::NoPostQuantumGroup),
            (&[29, OTHER], &[OTHER], Reason::OtherGroup),
            (&[29, OURS, OTHER], &[OTHER, OURS], Reason::PrefersClassical),
        ] {
            let outcome = classical(|offered| pick(own, offered, refusal.clone()));
            assert_eq!(outcome.post_quantum_groups.as_deref(), Some(accepted));
            assert_eq!(outcome.reason, Some(reason));
        }
    }
}

#[test]
fn the_groups_are_unknown_where_a_query_proves_nothing() {
    let hangs = classical(|offered| pick(&[29, OTHER], offered, Ending::TimedOut));
    let resets_every_query = classical(|_| Err(Ending::Reset));
    let names_a_group_that_was_not_offered = classical(|_| Ok(29));
    for outcome in [
        hangs,
        resets_every_query,
        names_a_group_that_was_not_offered,
    ] {
        assert_eq!((outcome.post_quantum_groups, outcome.reason), (None, None));
    }
}

#[test]
fn one_reset_hides_no_group() {
    let mut is_first = true;
    let outcome = classical(|offered| match std::mem::take(&mut is_first) {
        true => Err(Ending::Reset),
        false => pick(&[29, OURS], offered, Ending::Alert(40)),
    });
    assert_eq!(outcome.reason, Some(Reason::PrefersClassical));
}

#[test]
fn a_name_is_blamed_only_if_it_fails_again_after_a_hello_without_it() {
    use Ending::{Alert, Complete, Reset, TimedOut};
    for (named, unnamed, reason) in [
        (TimedOut, Complete, Some(Reason::NameBlocked)),
        (TimedOut, Alert(112), Some(Reason::NameBlocked)),
        (Reset, Complete, Some(Reason::NameBlocked)),
        (Alert(112), Complete, Some(Reason::NameRefused)),
        (TimedOut, TimedOut, None),
        (Alert(40), Alert(40), None),
    ] {
        let outcome = follow(
            Transport::Tcp,
            Verdict::NoHandshake,
            |shape, _| match shape {
                Shape::NoName | Shape::OtherName if unnamed == Complete => chooses(shape, 29),
                Shape::NoName | Shape::OtherName => fails(shape, unnamed.clone()),
                _ => fails(shape, named.clone()),
            },
        );
        assert_eq!(outcome.reason, reason, "{named:?}, {unnamed:?}");
        assert_eq!(
            (outcome.version(), outcome.post_quantum_groups),
            (None, None)
        );
    }

    let mut count = 0;
    let after_an_outage = follow(Transport::Tcp, Verdict::NoHandshake, |shape, _| {
        count += 1;
        match count > 2 {
            true => chooses(shape, 29),
            false => fails(shape, TimedOut),
        }
    });
    assert_eq!(after_an_outage.reason, None);
}

#[test]
fn a_path_that_passes_only_short_replies_is_not_blamed_on_the_name() {
    for (transport, reason) in [
        (Transport::Quic, Some(Reason::OnlyShortReplies)),
        (Transport::Tcp, None),
    ] {
        let outcome = follow(transport, Verdict::NoHandshake, |shape, _| match shape {
            Shape::NoName | Shape::GroupQuery => fails(shape, Ending::Alert(80)),
            _ => fails(shape, Ending::TimedOut),
        });
        assert_eq!(outcome.reason, reason);
    }
}
