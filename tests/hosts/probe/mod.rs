//! `probe` against servers on loopback. `tests/lab/probe.rs` has the faults of a path.

mod fleet;
mod mock;
mod servers;
mod single;
mod starttls;

use serde_json::Value;

use crate::support::{Desk, assert_valid};

/// For a probe in which nothing is to hang, however busy the machine is.
const PATIENT: &str = "--timeout 60s";

#[track_caller]
fn probe(desk: &Desk, arguments: &str, status: i32) -> Value {
    let ran = desk.run(&format!("probe {arguments} --format json"));
    assert_eq!(ran.status, Some(status), "{}{}", ran.out, ran.err);
    let result = serde_json::from_str(&ran.out).expect(&ran.err);
    assert_valid("probe", &result);
    result
}
