//! Each connection's handshake counts once, whatever follows it.

use crate::site::Site;
use crate::support::{median, rows};

#[test]
fn what_follows_a_handshake_is_neither_another_nor_a_failure() {
    let Some(site) = Site::new() else { return };
    site.run("build $tools afterwards.c -o afterwards");
    let cases = [
        ("nothing", [1, 0]),
        ("key-update", [1, 0]),
        ("ticket", [1, 0]),
        ("authentication", [1, 0]),
        ("renegotiation", [1, 0]),
        ("unclean-close", [1, 0]),
        ("close-behind-finished", [1, 0]),
        ("reuse", [2, 0]),
        ("refusal", [0, 1]),
    ];
    let found = cases.map(|(case, _)| {
        site.run(&format!(
            r#"rm -rf p; "$0" profile --out p -- ./afterwards {case}"#
        ));
        let lines = rows(site.desk.text("p/spans.jsonl")).len() as u64;
        (case, site.counts("client"), site.counts("server"), lines)
    });
    let expected = cases.map(|(case, counts)| (case, counts, counts, 2 * (counts[0] + counts[1])));
    assert_eq!(found, expected);
}

#[test]
fn all_secrets_includes_those_of_a_renegotiation() {
    let Some(site) = Site::new() else { return };
    site.run(
        r#"build $tools afterwards.c -o afterwards
        "$0" profile --out p --all-secrets -- ./afterwards renegotiation"#,
    );
    // Each side logs each of the two handshakes.
    let keys = site.desk.text("p/keys.log");
    assert_eq!(keys.matches("CLIENT_RANDOM").count(), 4);
}

#[test]
fn python_keeps_its_spans_when_its_clients_close_without_an_alert() {
    let Some(site) = Site::new() else { return };
    site.run("under python3 server.py; python3 abrupt.py; stop");
    assert_eq!(site.counts("server"), [5, 0]);
    assert!(median(&site.each("server", "application")) > 19.0);
}
