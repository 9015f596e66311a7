//! Whatever form a capture comes in, the answer is the same, or a message names the cause.

mod containers;
mod damage;
mod field;
mod files;
mod links;
#[cfg(all(feature = "lab", target_os = "linux"))]
mod live;
mod reading;
mod support;
mod wrap;
