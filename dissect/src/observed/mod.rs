//! What following a connection yields, whatever its transport.

pub(crate) mod faults;
pub(crate) mod notes;
pub(crate) mod related_traffic;
pub(crate) mod trace;
