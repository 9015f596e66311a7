//! A profiler for TLS handshakes: where every byte and microsecond went.
//!
//! ```
//! let capture = tlsprof::Capture::new("fixtures/planted/cwnd_mldsa87.client.pcap");
//! for handshake in capture.key_log("fixtures/planted/cwnd_mldsa87.keys").handshakes()? {
//!     println!("{:?} µs: {}", handshake.latency_us, handshake.findings[0].message);
//! #   assert_eq!(handshake.findings[0].code, tlsprof::Code::WindowStall);
//! #   assert!(handshake.server_certificates.is_some());
//! }
//! # Ok::<(), tlsprof::Error>(())
//! ```
//!
//! The library prints nothing and handles no signals.
//!
//! This crate is the whole public API. The `tlsprof-*` crates that it is built from are internal,
//! and change freely from release to release.

mod capture;
mod commands;
mod error;
mod input;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod lab;
mod output;
mod signals;

use std::process::ExitCode;

pub use capture::Capture;
pub use error::Error;
#[cfg(all(feature = "lab", target_os = "linux"))]
pub use lab::Lab;
use output::Verdict;
pub use tlsprof_dissect::{
    Breakdown, Bytes, Cause, Causes, Certificate, Certificates, ChainEstimate, ClientRandom, Code,
    Compression, Culprit, Doubt, Evidence, Failure, Finding, Flight, Forgery, Handshake, HostCause,
    HostTime, Ignored, Key, KeyProblem, Limit, LookupKind, Message, Offered, Operation, OqsTime,
    Origin, Outcome, PathFacts, PeerClock, PerSide, Phases, PostQuantum, Preamble, Provenance,
    Purpose, Record, RelaySign, Remedy, Repair, Saving, Side, Stage, Step, Timestamp, Transport,
    Vantage, Wifi,
};

/// Runs the `tlsprof` program with this process's arguments. It exists for `main.rs`.
pub fn command_line() -> ExitCode {
    signals::survive_file_limit();
    match commands::Cli::from_arguments().run() {
        Ok(Verdict::Done) => ExitCode::SUCCESS,
        Ok(Verdict::GateFailed) => ExitCode::from(1),
        #[cfg(all(feature = "lab", target_os = "linux"))]
        Ok(Verdict::Exited(status)) => ExitCode::from(status),
        #[cfg(all(feature = "lab", target_os = "linux"))]
        Ok(Verdict::Killed(signal)) => signals::die_of(signal),
        Err(error) if output::is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
