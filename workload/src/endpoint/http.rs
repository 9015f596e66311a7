//! The HTTP that the endpoints speak.

pub(super) const MAX_RESPONSE_BYTES: usize = 1 << 30;
