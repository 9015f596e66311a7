//! Moments and lengths of time.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A length of time. It is signed, since captures go backwards routinely, and it saturates, since
/// damaged ones span centuries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Nanos(pub(crate) i64);

/// A numerator and a denominator, by which to scale a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ratio(pub(crate) i64, pub(crate) i64);

impl Nanos {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const MIN: Self = Self(i64::MIN);
    pub(crate) const MAX: Self = Self(i64::MAX);

    pub(crate) const fn micros(count: i64) -> Self {
        Self(count * 1_000)
    }

    pub(crate) const fn millis(count: i64) -> Self {
        Self(count * 1_000_000)
    }

    pub(crate) const fn seconds(count: i64) -> Self {
        Self(count * 1_000_000_000)
    }

    pub(crate) fn as_micros(self) -> f64 {
        self.0 as f64 / 1e3
    }

    pub(crate) fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    pub(crate) fn is_positive(self) -> bool {
        self.0 > 0
    }

    pub(crate) fn or_zero(self) -> Self {
        self.max(Self::ZERO)
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Nanos {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Nanos {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Neg for Nanos {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Mul<i64> for Nanos {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

impl Mul<Ratio> for Nanos {
    type Output = Self;

    fn mul(self, Ratio(numerator, denominator): Ratio) -> Self {
        self * numerator / denominator
    }
}

impl Div<i64> for Nanos {
    type Output = Self;

    fn div(self, divisor: i64) -> Self {
        Self(self.0 / divisor)
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}

const SECOND: i64 = Nanos::seconds(1).0;

/// A moment on a capturing host's clock. It prints as epoch seconds with nine decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Nanoseconds since the Unix epoch. Values before 1970 or past 2116, which only
    /// damaged files hold, are clamped so that differences cannot overflow.
    #[inline]
    pub fn from_nanos(nanos: i64) -> Self {
        Self(nanos.clamp(0, i64::MAX / 2))
    }

    /// Nanoseconds since the Unix epoch.
    pub fn nanos(self) -> i64 {
        self.0
    }

    pub(crate) fn since(self, earlier: Self) -> Nanos {
        Nanos(self - earlier)
    }

    pub(crate) fn after(self, time: Nanos) -> Self {
        self + time.0
    }
}

impl Sub for Timestamp {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

impl Add<i64> for Timestamp {
    type Output = Self;

    fn add(self, nanos: i64) -> Self {
        Self::from_nanos(self.0.saturating_add(nanos))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:09}", self.0 / SECOND, self.0 % SECOND)
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (seconds, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let nanos = || {
            let seconds = seconds.parse::<i64>().ok()?.checked_mul(SECOND)?;
            let fraction = format!("{fraction:0<9.9}").parse::<u32>().ok()?;
            seconds.checked_add(fraction.into())
        };
        let nanos = nanos().ok_or_else(|| format!("{text:?} is not a time in epoch seconds"))?;
        Ok(Self::from_nanos(nanos))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_and_parses_nine_decimals() {
        let at = Timestamp::from_nanos(1_760_179_357_001_329_000);
        assert_eq!(at.to_string(), "1760179357.001329000");
        assert_eq!("1760179357.001329".parse(), Ok(at));
        assert!("noon".parse::<Timestamp>().is_err());
    }
}
