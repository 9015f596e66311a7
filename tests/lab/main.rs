//! `tlsprof run` from the outside: real namespaces, real TCP and QUIC, real captures.
//!
//! `run` is started as an unprivileged user, even when the tests run as root.

#![cfg(all(feature = "lab", target_os = "linux"))]

mod faults;
mod planted;
mod probe;
mod runs;
mod safety;
mod scenarios;
mod studies;
#[path = "../support/mod.rs"]
mod support;
mod sweeps;
mod wire;
