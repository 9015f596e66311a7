use serde_json::Value;
use tlsprof_dissect::HostCause;

use super::record::{Ending, Op, Record};
use super::*;

const MILLI: u64 = 1_000_000;
const START: u64 = 5_000 * MILLI;

/// One thread's batch, written in milliseconds.
struct Script {
    words: Vec<u64>,
    now: u64,
}

impl Script {
    fn new() -> Self {
        Self {
            words: vec![1 << 32 | 1],
            now: START,
        }
    }

    fn note(&mut self, record: Record) -> &mut Self {
        record.write(|word| self.words.push(word));
        self
    }

    fn spend(&mut self, op: Op, millis: u64) -> &mut Self {
        let (start, end) = (self.now, self.now + millis * MILLI);
        self.now = end;
        self.note(Record::Piece {
            op,
            calls: 1,
            start,
            end,
        })
    }

    fn work_for(&mut self, ssl: u64, millis: u64) -> &mut Self {
        self.note(Record::Enter { ssl, is_new: false })
            .spend(Op::Sign, millis)
            .note(Record::Leave)
    }

    /// Accepts a connection whose hello came at the start, and signs for it.
    fn serve(&mut self) -> Collector {
        let at = self.now;
        self.note(Record::Accepted { fd: 7, at })
            .spend(Op::Application, 1);
        let mut collector = Collector::default();
        collector.add(&self.sign().words);
        collector
    }

    fn sign(&mut self) -> &mut Self {
        let ssl = 9;
        self.note(Record::Enter { ssl, is_new: true })
            .note(Record::Received {
                fd: 7,
                since: START,
            });
        self.spend(Op::Sign, 2).note(Record::Leave);
        self.note(Record::End(Ending {
            ssl,
            is_server: true,
            is_complete: true,
            random: [1; 32],
            version: b"3.5.0",
        }))
    }
}

fn millis_by_name(collector: &Collector) -> Vec<(&str, f64)> {
    let operations = collector.splits.server.operations.iter();
    let mut all =
        Vec::from_iter(operations.map(|operation| (&*operation.name, operation.total_us / 1e3)));
    all.sort_by_key(|&(name, _)| name);
    all
}

#[test]
fn a_wait_behind_other_connections_is_split_from_that_for_a_cpu_in_few_spans() {
    let mut script = Script::new();
    for ssl in 100..1100 {
        script.work_for(ssl, 1).spend(Op::Runnable, 3);
    }
    let collector = script.work_for(1, 1).serve();
    assert_eq!(
        millis_by_name(&collector),
        [
            ("other_connections", 1001.0),
            ("program", 1.0),
            ("runnable", 3000.0),
            ("sign", 2.0)
        ]
    );
    let line: Value = serde_json::from_slice(&collector.lines.spans).unwrap();
    assert!(line["spans"].as_array().unwrap().len() < 20, "{line}");
    assert_eq!(line["library"], "OpenSSL 3.5.0");
}

#[test]
fn a_sleep_before_the_accept_held_the_connection_back() {
    let collector = Script::new()
        .spend(Op::Waiting, 80)
        .spend(Op::Poll, 1)
        .serve();
    assert_eq!(
        millis_by_name(&collector),
        [
            ("not_accepted", 80.0),
            ("poll", 1.0),
            ("program", 1.0),
            ("sign", 2.0)
        ]
    );
}

#[test]
fn a_connection_that_was_made_before_the_accept_counts_its_wait_once() {
    let mut script = Script::new();
    script.note(Record::Enter {
        ssl: 9,
        is_new: true,
    });
    script.spend(Op::Tls, 1).note(Record::Leave);
    assert_eq!(
        millis_by_name(&script.spend(Op::Waiting, 80).serve()),
        [
            ("libssl", 1.0),
            ("not_accepted", 80.0),
            ("program", 1.0),
            ("sign", 2.0)
        ]
    );
}

#[test]
fn a_sleep_that_the_hello_itself_may_have_ended_is_no_wait() {
    let collector = Script::new().spend(Op::Waiting, 4).serve();
    assert_eq!(
        millis_by_name(&collector),
        [("program", 1.0), ("sign", 2.0)]
    );
}

#[test]
fn a_last_sleep_that_may_hide_a_wait_for_a_cpu_is_unexplained() {
    let mut script = Script::new();
    script.note(Record::RunQueueUnknown).spend(Op::Waiting, 30);
    let collector = script.work_for(1, 1).spend(Op::Waiting, 80).serve();
    let found = millis_by_name(&collector);
    assert!(found.contains(&("not_accepted", 30.0)), "{found:?}");
    assert_eq!(collector.splits.server.mean()[HostCause::Other], 80e3);
}

#[test]
fn samples_of_the_listen_queue_name_only_what_the_inside_left_unexplained() {
    let piece = |op, start, end| history::Piece {
        label: history::label_of(op),
        start,
        end,
        calls: 1,
    };
    let mut timeline = connection::Timeline {
        pieces: vec![piece(Op::Runnable, 20, 30), piece(Op::Waiting, 30, 90)],
        due: vec![Some(20); 2],
    };
    timeline.add_listen_queue(10..80);
    let found = timeline.pieces.iter().map(|p| (p.label.1, p.start, p.end));
    let waiting = history::label_of(Op::Waiting).1;
    assert_eq!(
        Vec::from_iter(found),
        [
            ("listen_queue", 10, 20),
            ("runnable", 20, 30),
            ("listen_queue", 30, 80),
            (waiting, 80, 90)
        ]
    );
}

#[test]
fn a_sleep_before_the_accept_is_a_queue_only_behind_another_connection() {
    for sleep in [Op::Blocked, Op::Sleep] {
        let alone = Script::new().spend(sleep, 80).serve();
        assert_eq!(millis_by_name(&alone)[0], ("asleep", 80.0));
        let behind = Script::new().spend(sleep, 80).work_for(1, 1).serve();
        assert_eq!(millis_by_name(&behind)[0], ("other_connections", 81.0));
    }
}

#[test]
fn a_listener_that_waits_for_a_worker_to_finish_is_a_queue() {
    let mut script = Script::new();
    let at = START + 79 * MILLI;
    let collector = script
        .spend(Op::Blocked, 80)
        .note(Record::Freed { at })
        .serve();
    assert_eq!(
        millis_by_name(&collector)[..2],
        [("asleep", 1.0), ("other_connections", 79.0)]
    );
}

#[test]
fn a_worker_that_blocks_while_another_serves_a_connection_is_unexplained_until_that_ends() {
    let mut collector = Collector::default();
    let at = START + 60 * MILLI;
    let mut other = Script::new();
    other.words[0] += 1;
    other.note(Record::Accepted { fd: 7, at: START });
    collector.add(&other.note(Record::Freed { at }).words);
    collector.add(&Script::new().spend(Op::Blocked, 80).sign().words);
    assert_eq!(
        millis_by_name(&collector),
        [("asleep", 20.0), ("blocked", 60.0), ("sign", 2.0)]
    );
}

#[test]
fn damaged_batches_are_survived() {
    use rand::{RngExt, SeedableRng};
    let mut script = Script::new();
    script
        .spend(Op::Waiting, 9)
        .work_for(9, 1)
        .note(Record::Secret(b"A b c"))
        .spend(Op::Runnable, 3)
        .serve();
    let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    let mut collector = Collector::default();
    for round in 0..5000 {
        let mut words = script.words.clone();
        let place = random.random_range(0..words.len());
        words[place] ^= 1 << random.random_range(0..64);
        words[0] = round / 2;
        collector.add(&words);
    }
    assert!(collector.splits.server.complete > 1000);
}
