//! Each rule of attribution and diagnosis, on a short diagram that shows its evidence.

mod comparisons;
mod conversation;
mod diagram;
mod doubts;
mod drops;
mod dtls;
mod ech;
mod failures;
mod fallbacks;
mod filtered;
mod flights;
mod holds;
mod other_stacks;
mod path;
mod predictions;
mod quic;
mod quic_failures;
mod related_traffic;
mod silence;
#[path = "../support/mod.rs"]
mod support;

/// What every file of rules needs.
mod prelude {
    pub(crate) use tlsprof_dissect::Cause::*;
    pub(crate) use tlsprof_dissect::{Code, Doubt, Evidence, Repair, Side};

    pub(crate) use crate::diagram::{Diagram, assert_evidence};
}
