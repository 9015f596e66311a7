//! The studies that ship with the program.

use super::{Mistakes, Scenario};

/// A built-in scenario. It has a quick form, and a full one in its `[full]` table.
#[derive(Clone, Copy, Debug)]
pub struct Study {
    pub name: &'static str,
    /// The scenario file.
    pub text: &'static str,
}

macro_rules! studies {
    ($($name:literal),+) => {
        &[$(Study {
            name: $name,
            text: include_str!(concat!("../../studies/", $name, ".toml")),
        }),+]
    };
}

/// Every built-in study.
pub const STUDIES: &[Study] = studies!(
    "concurrent-clients",
    "server-designs",
    "time-to-last-byte",
    "signature-families",
    "tcp-and-quic",
    "handshakes-under-loss",
    "large-flights",
    "quic-with-ml-dsa",
    "overhead"
);

impl Study {
    /// The quick form.
    pub fn scenario(&self) -> Result<Scenario, Mistakes> {
        Scenario::parse(self.text, self.name, ".".as_ref())
    }
}
