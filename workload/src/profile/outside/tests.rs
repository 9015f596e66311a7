use tlsprof_dissect::ClientRandom;

use super::sockets::Counters;
use super::*;

const MILLI: Nanos = 1_000_000;
const HELLO: Flight = Flight::Hello {
    random: ClientRandom([7; 32]),
    bytes: 300,
};

fn segment(at: Nanos, sequence: u32, acknowledged: u32, flight: Flight) -> Segment {
    let nowhere = ([127, 0, 0, 1], 1).into();
    Segment {
        source: nowhere,
        destination: nowhere,
        at,
        sequence,
        acknowledged,
        flight,
    }
}

/// The milliseconds of each span, from a sample in every millisecond. A letter stands for the
/// millisecond before each sample, and the hello arrives at the end of the first.
///
/// The socket is in the `l`isten queue, `u`nread, `r`ead or `a`nswered. A thread is `c`omputing,
/// `w`aiting for a CPU, `t`hrottled or asleep. Its counters are as late as the kernel's. A thread
/// whose letters begin with blanks was started after those.
fn split(socket: &str, threads: &[&str]) -> Vec<(&'static str, Nanos)> {
    let mut handshake = Handshake::begin(&segment(MILLI, 0, 0, HELLO)).unwrap();
    let mut activity = Activity::default();
    activity.advance(0);
    let mut unreported = vec![(0, 0, 0); threads.len()];
    for (step, state) in socket.chars().enumerate() {
        let now = (step as Nanos + 1) * MILLI;
        activity.advance(now);
        let mut throttling = 0;
        for (id, (states, late)) in threads.iter().zip(&mut unreported).enumerate() {
            let (state, next) = (states.as_bytes()[step], states.as_bytes().get(step + 1));
            if step > 0 && step == states.len() - states.trim_start().len() {
                activity.add_start(id as u32);
            }
            late.0 += MILLI * Nanos::from(state == b'c');
            late.1 += MILLI * Nanos::from(matches!(state, b'w' | b't'));
            late.2 += MILLI * Nanos::from(state == b't');
            if state == b'c' {
                let is_counted = step % 4 == 0 || next != Some(&b'c');
                let running = if is_counted {
                    std::mem::take(&mut late.0)
                } else {
                    0
                };
                // A millisecond that is not counted yet would otherwise be taken for the wait.
                let running = if late.1 > 0 {
                    running + std::mem::take(&mut late.0)
                } else {
                    running
                };
                activity.add(id as u32, running, std::mem::take(&mut late.1));
                throttling += std::mem::take(&mut late.2);
            }
        }
        activity.add_throttling(2 * throttling);
        if state == 'a' {
            handshake.server_sent(&segment(now, 0, 300, Flight::KeyExchange));
        }
        let counters = Counters {
            is_accepted: state != 'l',
            received: 300,
            read: if matches!(state, 'r' | 'a') { 300 } else { 0 },
            written: if state == 'a' { 2000 } else { 0 },
        };
        if state != ' ' {
            handshake.sample(Socket::Open(counters), now, now);
        }
    }
    let Seen::Handshake(watched) = explain(&handshake, &activity).seen else {
        unreachable!()
    };
    let mut totals = std::collections::BTreeMap::new();
    for piece in watched.pieces {
        *totals.entry(piece.label.1).or_default() += (piece.end - piece.start) / MILLI;
    }
    totals.into_iter().collect()
}

#[test]
fn one_thread_s_time_is_split_though_its_counters_are_late() {
    let found = split(
        " lllluuurrrrrrrrrrrrrrrrrraa", //
        &["ccccccccc......wwwwwccccccc."],
    );
    let expected = [
        ("asleep", 6),
        ("listen_queue", 4),
        ("on_cpu", 7),
        ("runnable", 5),
        ("unread", 3),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_thread_that_never_rests_is_not_taken_for_the_connection_s() {
    let (socket, sleeper) = (" rrrrrrrrrraaa", ".c.........c..");
    assert_eq!(split(socket, &[sleeper]), [("asleep", 9), ("on_cpu", 1)]);
    assert_eq!(split(socket, &[sleeper, "cccccccccccccc"]), [("on_cpu", 1)]);
}

#[test]
fn one_idle_step_after_the_answer_does_not_make_a_busy_thread_the_connection_s() {
    let (socket, sleeper) = (" rrrrrrrrrraaaaaaaa", ".c.........c.......");
    let found = split(socket, &[sleeper, ".ccccccccccccc.cccc"]);
    assert_eq!(found, [("on_cpu", 1)]);
}

#[test]
fn a_thread_that_works_from_the_read_to_the_answer_is_the_connection_s() {
    let found = split(" rrrrrrrrrraaa", &[".c.........c..", ".ccccccccccc.."]);
    assert_eq!(found, [("on_cpu", 10)]);
}

#[test]
fn a_thread_that_only_accepts_does_not_hide_a_worker_that_never_rests() {
    let (socket, worker) = (" rrrrrrrrrraaa", "cccccccccccccc");
    assert_eq!(split(socket, &[".c............", worker]), [("on_cpu", 10)]);
    // This reader may have kept the connection until it ran again.
    assert_eq!(split(socket, &[".c......c.....", worker]), [("on_cpu", 1)]);
}

#[test]
fn a_thread_that_was_started_for_the_connection_is_the_connection_s() {
    let (socket, busy) = (" rrrrrrrrrraaa", "cccccccccccccc");
    let found = split(socket, &[" c......wwwc..", busy]);
    assert_eq!(found, [("asleep", 6), ("on_cpu", 1), ("runnable", 3)]);
    // This new thread did not run when the answer was written.
    let found = split(socket, &[" ccccccc......", ".c.........c..", busy]);
    assert_eq!(found, []);
}

#[test]
fn a_computation_that_moves_between_threads_is_no_sleep() {
    let found = split(" rrrrrrrrrraaa", &[".ccccc........", "......cccccc.."]);
    assert_eq!(found, []);
}

#[test]
fn a_cpu_limit_holds_every_connection_whether_it_was_read_or_not() {
    let threads = ["cctttttttttc..", "...........c.."];
    for socket in [" uuuuuuuuuuaaa", " rrrrrrrrrraaa"] {
        let found = split(socket, &threads);
        assert!(found.contains(&("throttled", 9)), "{found:?}");
    }
}

#[test]
fn between_its_throttlings_a_program_is_computing() {
    let found = split(" rrrrrrrrrraaa", &["cccctttttttc..", ".c.........c.."]);
    assert_eq!(found, [("on_cpu", 3), ("throttled", 7)]);
}

#[test]
fn a_ticket_after_the_client_s_finished_does_not_lengthen_the_answer() {
    let open = |received, written| {
        Socket::Open(Counters {
            is_accepted: true,
            received,
            read: received,
            written,
        })
    };
    // In the second case, the last sample came before the answer was whole.
    for (sampled_bytes, written_by) in [(2000, 3), (100, 90)] {
        let mut handshake = Handshake::begin(&segment(1, 0, 0, HELLO)).unwrap();
        handshake.server_sent(&segment(2, 0, 300, Flight::KeyExchange));
        handshake.sample(open(300, sampled_bytes), 3, 3);
        handshake.client_sent(&segment(90, 300, 2000, Flight::Finished));
        handshake.sample(open(364, 2500), 91, 91);
        assert!(handshake.is_answered() && handshake.ended.is_some());
        assert_eq!(handshake.turns[0].written_by, Some(written_by));
    }
}
