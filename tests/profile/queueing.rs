//! A connection waits for a worker only where another connection holds that worker.

use crate::site::Site;
use crate::support::median;

/// The server's `application`, `worker_queue` and `run_queue` at the median, in milliseconds.
fn split(site: &Site, server: &str, clients: u32) -> [f64; 3] {
    site.run(&format!(
        "capture='-i lo --force'; under python3 waits.py {server}
        load --kx x25519 --requests 0 --clients {clients} --handshakes {}; stop",
        5 * clients
    ));
    ["application", "worker_queue", "run_queue"].map(|key| median(&site.each("server", key)))
}

#[test]
fn a_delay_between_accept_and_the_handshake_is_the_program_s_own() {
    let Some(site) = Site::new() else { return };
    let cases = [
        ("loop:sleep", 1),
        ("poll:sleep", 1),
        ("poll:select_nothing", 1),
        ("poll:compute", 1),
        ("thread:sleep", 1),
        ("thread:block", 1),
        ("thread:compute", 1),
        ("acceptor:sleep", 1),
        ("pool:sleep", 1),
        ("pool:block", 1),
        ("fork:sleep", 1),
        ("thread:sleep", 3),
    ];
    let wrong = cases.into_iter().filter_map(|(server, clients)| {
        let found @ [own, queue, runnable] = split(&site, server, clients);
        // On a busy machine, a computation of 50 ms by the clock waits for a CPU too.
        let is_right = own > 5.0 && own + runnable > 35.0 && queue < 5.0;
        (!is_right).then_some((server, clients, found))
    });
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn the_same_delay_for_other_clients_is_a_queue() {
    let Some(site) = Site::new() else { return };
    for server in ["loop:sleep", "pool:sleep"] {
        let [own, queue, _] = split(&site, server, 3);
        assert!(
            (45.0..70.0).contains(&own) && queue > 70.0,
            "{server}: {own} {queue}"
        );
    }
}
