//! Places in a stream of bytes.

use std::ops::{Add, AddAssign, Sub};

/// A place in what one side sends. As with TCP's relative sequence numbers, a SYN holds offset 0
/// and data begins at 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Offset(pub(crate) u32);

impl Offset {
    pub(crate) const ZERO: Self = Self(0);
    /// The first byte of data, and so the end of a SYN.
    pub(crate) const FIRST: Self = Self(1);
    pub(crate) const MAX: Self = Self(u32::MAX);

    /// The last byte of whatever ends here.
    pub(crate) fn previous(self) -> Self {
        self - 1
    }
}

impl Add<u32> for Offset {
    type Output = Self;

    fn add(self, bytes: u32) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

impl AddAssign<u32> for Offset {
    fn add_assign(&mut self, bytes: u32) {
        *self = *self + bytes;
    }
}

impl Sub<u32> for Offset {
    type Output = Self;

    fn sub(self, bytes: u32) -> Self {
        Self(self.0.saturating_sub(bytes))
    }
}

/// The bytes from an earlier offset to this one, which are none if it is not earlier.
impl Sub for Offset {
    type Output = u32;

    fn sub(self, earlier: Self) -> u32 {
        self.0.saturating_sub(earlier.0)
    }
}
