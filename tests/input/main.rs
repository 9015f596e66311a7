//! Whatever form a capture comes in, the answer is the same, or a message names the cause.

mod annotate;
mod containers;
mod conversation;
mod damage;
mod dtls;
mod faults;
mod field;
mod files;
mod jobs;
mod later;
mod limits;
mod links;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod live;
mod reading;
mod relatives;
mod resplit;
mod sample;
mod sightings;
#[path = "../support/mod.rs"]
mod support;
mod wrap;
