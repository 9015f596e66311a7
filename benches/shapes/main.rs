//! What input of an awkward shape costs, beside the usual shape. Exits 1 on a missed target.

mod awkward;
mod chains;
#[path = "../../dissect/tests/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;

/// As in the program.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Ten times the packets may take this many times as long.
const MOST_GROWTH: f64 = 12.0;
/// `chain` and `whatif` may take this many times as long as `analyze`.
const MOST_SLOWDOWN: f64 = 10.0;

/// The least seconds of so many tries, since noise only adds.
fn timed<T>(tries: usize, mut work: impl FnMut() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..tries).map(once).fold(f64::MAX, f64::min)
}

fn main() -> ExitCode {
    let mut all_met = true;
    let mut target = |text: String, figure: f64, most: f64| {
        all_met &= figure <= most;
        println!(
            "- {}: {text}: {figure:.1} times ({most})",
            if figure <= most { "met" } else { "MISSED" }
        );
    };
    for (name, make) in awkward::SHAPES {
        let (captures, secrets) = ([400, 4000].map(make), support::quic::secrets());
        let seconds = |capture| timed(3, || support::capture::explain(capture, None, &secrets));
        // The median of pairs, since the machine's speed drifts between one moment and the next.
        let mut pairs: Vec<_> = (0..15).map(|_| captures.each_ref().map(seconds)).collect();
        pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        let [few, many] = pairs[pairs.len() / 2];
        target(
            format!("{name}, {:.2} ms for 4,000 packets against 400", many * 1e3),
            many / few,
            MOST_GROWTH,
        );
    }
    let capture = chains::capture();
    let analyze = timed(3, || chains::run("analyze", capture.path()));
    for command in ["chain", "whatif", "whatif --compress"] {
        let seconds = timed(3, || chains::run(command, capture.path()));
        target(
            format!(
                "{command}, {seconds:.2} s for {} chains against analyze",
                chains::COUNT
            ),
            seconds / analyze,
            MOST_SLOWDOWN,
        );
    }
    ExitCode::from(u8::from(!all_met))
}
