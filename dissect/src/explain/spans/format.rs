//! One line of a spans file, as it is read and written.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::base::secrets::ClientRandom;
use crate::model::{HostCause, Key, Origin, Side};

/// The version of the format.
pub const VERSION: u32 = 1;
/// The version that adds `sampling_ns`, `computing` and `blocked`. Only lines with those need it.
pub const SAMPLED_VERSION: u32 = 2;

/// What one side did for one connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line<'a> {
    pub version: u32,
    pub client_random: ClientRandom,
    pub side: Side,
    /// `CLOCK_REALTIME` in nanoseconds, from which the spans' offsets count.
    pub start_ns: u64,
    /// How long after its intended start an open-loop client began to connect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub late_ns: Option<u64>,
    /// For a server that was watched from outside: the mean time between two samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampling_ns: Option<u64>,
    #[serde(borrow)]
    pub spans: Vec<Span<'a>>,
}

/// The name of a `worker_queue` span in which the thread that later accepted the connection was idle.
pub const NOT_ACCEPTED: &str = "not_accepted";

impl Origin {
    pub(super) fn of_line(text: &str) -> Option<Self> {
        const LONGEST_NAME: usize = 80;
        let origin: Self = text
            .contains("\"library\"")
            .then(|| serde_json::from_str(text).ok())??;
        (1..=LONGEST_NAME)
            .contains(&origin.library.len())
            .then_some(origin)
    }
}

/// A stretch of time, written as the array of its fields. Where spans nest, the innermost counts.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Span<'a> {
    pub kind: Kind,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub offset_ns: u64,
    pub duration_ns: u64,
    /// The calls that it stands for.
    #[serde(default = "one")]
    pub count: u32,
}

/// What a span's time was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Busy(HostCause),
    /// Asleep until the network has something.
    Wait,
}

/// A line that is not spans.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SpanError {
    #[error("not a line of spans: {0}")]
    Malformed(String),
    #[error("the spans are of version {0}, and this program reads up to version {SAMPLED_VERSION}")]
    Version(u32),
    #[error("the spans use more than {0} names; name operations, not single calls")]
    TooManyNames(usize),
}

impl<'a> Line<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, SpanError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let parsed = serde_json::from_str::<Self>(text);
        // Another version may have any shape, and then its number is the better complaint.
        let version = match &parsed {
            Ok(line) => line.version,
            Err(_) => serde_json::from_str(text).map_or(VERSION, |v: Versioned| v.version),
        };
        if !(VERSION..=SAMPLED_VERSION).contains(&version) {
            return Err(SpanError::Version(version));
        }
        parsed.map_err(|error| SpanError::Malformed(error.to_string().replace("line 1 ", "")))
    }
}

impl Serialize for Span<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (kind, name) = (self.kind, &self.name);
        match self.count {
            1 => (kind, name, self.offset_ns, self.duration_ns).serialize(serializer),
            count => (kind, name, self.offset_ns, self.duration_ns, count).serialize(serializer),
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Busy(cause) => cause.name(),
            Self::Wait => "wait",
        })
    }
}

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&str>::deserialize(deserializer)? {
            "wait" => Ok(Self::Wait),
            name => HostCause::named(name).map(Self::Busy).ok_or_else(|| {
                de::Error::custom(format!(
                    "{name:?} is neither a key of hosts_us nor \"wait\""
                ))
            }),
        }
    }
}

fn one() -> u32 {
    1
}
