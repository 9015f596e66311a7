//! The rate of a link.

use super::time::Nanos;

/// Nanoseconds for each byte through a link; 0 for a fast one.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct ByteTime(pub(crate) f64);

impl ByteTime {
    pub(crate) fn at_rate(bits_per_second: u64) -> Self {
        Self(8e9 / bits_per_second as f64)
    }

    pub(crate) fn is_slow(self) -> bool {
        self.0 > 0.0
    }

    pub(crate) fn of(self, bytes: u32) -> Nanos {
        Nanos((self.0 * f64::from(bytes)) as i64)
    }

    pub(crate) fn bits_per_second(self) -> Option<f64> {
        self.is_slow().then(|| (8e9 / self.0).round())
    }
}
