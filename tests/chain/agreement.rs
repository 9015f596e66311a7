//! `chain` and `whatif` give one answer on the round trips of a captured flight.

use crate::support::{self, Desk, millis};

const WINDOWS: [u32; 6] = [2, 3, 6, 10, 15, 40];
/// So long a path that a host's pause or a slow link hides no stall, as `chain` assumes.
const LONG_PATH: &str = "--rtt 20s --no-nagle --no-loss";
const LONG_RTT_MS: f64 = 20_000.0;

/// The client's capture and the keys of each fixture in `folder` that has both.
fn inputs(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(support::fixture(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let with_keys = names.filter_map(|name| {
        let keys = format!("{folder}/{}.keys", name.split_once(".client.pcap")?.0);
        (support::fixture(&keys).exists()).then(|| format!("{folder}/{name} --keylog {keys}"))
    });
    with_keys.collect()
}

/// Sweeps `changes` over the fixtures, and returns how many answers it compared.
fn compare(folder: &str, changes: &[String]) -> usize {
    let (mut compared, mut differences) = (0, Vec::new());
    for input in inputs(folder) {
        for change in changes {
            let chains = crate::rows(&format!("{input} {change}"), b"");
            let server = chains.iter().find(|chain| chain["side"] == "server");
            let Some(by_chain) = server.and_then(|chain| chain["extra_round_trips"].as_f64())
            else {
                break;
            };
            // A new algorithm lengthens a client's chain too, whose stalls only `whatif` counts.
            if chains.len() > 1 && change.contains("--sig") {
                continue;
            }
            let row = Desk::in_fixtures("").row(&format!("whatif {input} {change} {LONG_PATH}"));
            let stalls = millis(&row["predicted_causes_us"]["window"]) / LONG_RTT_MS;
            // Pacing adds a part of a round trip.
            if (stalls + 0.1).floor() != by_chain {
                differences.push(format!("{input} {change}: {by_chain} and {stalls:.1}"));
            }
            compared += 1;
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
    compared
}

fn changes() -> Vec<String> {
    let windows = WINDOWS.map(|window| format!("--initcwnd {window}"));
    let chains = ["--sig mldsa65", "--sig mldsa87 --initcwnd 15"];
    windows.into_iter().chain(chains.map(Into::into)).collect()
}

#[test]
fn over_tcp() {
    assert!(compare("planted", &changes()) >= 25 * changes().len());
    assert!(compare("stacks", &changes()) >= changes().len());
}

#[test]
fn over_quic() {
    assert!(compare("quic", &changes()) >= 8 * changes().len());
}
