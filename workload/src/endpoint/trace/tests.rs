use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use nix::sched::{CpuSet, sched_getcpu, sched_setaffinity};
use nix::time::ClockId;
use nix::unistd::Pid;

use super::*;

const MILLI: Nanos = 1_000_000;

fn total(trace: &Trace, op: Op) -> Nanos {
    let pieces = trace
        .pieces
        .iter()
        .flat_map(Piece::resolve)
        .filter(|piece| piece.op == op);
    pieces.map(|piece| piece.end - piece.start).sum()
}

fn compute(length: Duration) {
    let cpu = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap());
    let end = cpu() + length;
    while cpu() < end {}
}

fn traced(work: impl FnOnce()) -> Trace {
    start_clock(None);
    let mut trace = Trace::default();
    trace.during(|| {
        work();
        end_handshake();
    });
    trace
}

#[test]
fn preemption_inside_a_call_is_run_queue() {
    let mut cpu = CpuSet::new();
    cpu.set(sched_getcpu().unwrap()).unwrap();
    let done = AtomicBool::new(false);
    let trace = thread::scope(|scope| {
        sched_setaffinity(Pid::from_raw(0), &cpu).unwrap();
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                std::hint::spin_loop()
            }
        });
        let trace = traced(|| timed(Op::Sign, || compute(Duration::from_millis(60))));
        done.store(true, Ordering::Relaxed);
        trace
    });
    let signing = total(&trace, Op::Sign);
    assert!((59 * MILLI..70 * MILLI).contains(&signing), "{trace:?}");
    assert!(total(&trace, Op::Runnable) > 20 * MILLI, "{trace:?}");
}

#[test]
fn sleep_belongs_to_a_log_but_not_to_a_signature() {
    let nap = || thread::sleep(Duration::from_millis(20));
    let trace = traced(|| {
        timed(Op::Log, nap);
        timed(Op::Sign, nap);
        timed(Op::BlockingRead, nap);
    });
    for op in [Op::Log, Op::OffCpu, Op::Wait] {
        assert!(total(&trace, op) > 10 * MILLI, "{op:?} in {trace:?}");
    }
    assert!(total(&trace, Op::Sign) < 10 * MILLI, "{trace:?}");
}

#[test]
fn pieces_tile_the_time_and_count_the_calls() {
    start_clock(None);
    let mut trace = Trace::default();
    trace.during(|| timed(Op::Tls, || (0..100).for_each(|_| timed(Op::Hash, || ()))));
    thread::sleep(Duration::from_millis(5));
    trace.during(|| {
        timed(Op::Write, || ());
        end_handshake();
        timed(Op::Encrypt, || ());
    });
    assert!(trace.pieces.windows(2).all(|p| p[0].end == p[1].start));
    let calls = |op| -> u32 {
        let pieces = trace.pieces.iter().filter(|piece| piece.op == op);
        pieces.map(|piece| piece.calls).sum()
    };
    let counts = [Op::Tls, Op::Hash, Op::Write, Op::Encrypt].map(calls);
    assert_eq!(counts, [1, 100, 1, 0]);
    assert!(total(&trace, Op::Queued) >= 5 * MILLI);
}
