//! A chain's certificates, as `chain` and `whatif` both need them: read from a file, put in order,
//! and issued again with other algorithms.

pub(super) mod file;
pub(super) mod order;
pub(super) mod reissue;
pub(super) mod sizes;
