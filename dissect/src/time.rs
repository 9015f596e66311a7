//! Capture time.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A signed length of time in nanoseconds: captures go backwards routinely.
pub(crate) type Nanos = i64;

pub(crate) const MICRO: Nanos = 1_000;
pub(crate) const MILLI: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1_000_000_000;

pub(crate) fn micros(nanos: Nanos) -> f64 {
    nanos as f64 / 1e3
}

pub(crate) fn format_nanos(nanos: Nanos) -> String {
    crate::units::format_micros(micros(nanos))
}

/// A moment on a capturing host's clock. It prints as epoch seconds with nine decimals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Nanoseconds since the Unix epoch. Values before 1970 or past 2116, which only
    /// damaged files hold, are clamped so that differences cannot overflow.
    pub fn from_nanos(nanos: i64) -> Self {
        Self(nanos.clamp(0, i64::MAX / 2))
    }

    /// Nanoseconds since the Unix epoch.
    pub fn nanos(self) -> i64 {
        self.0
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
