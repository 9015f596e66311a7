//! The plain results that every report, export and chart shares.

mod breakdown;
mod certificate;
mod code;
mod evidence;
mod finding;
mod handshake;
mod hosts;
mod protocol;
mod provenance;
mod remedy;
mod side;
mod waterfall;

pub use breakdown::{Breakdown, Bytes, Cause, Causes, HostCause, HostTime, Key, Purpose};
pub use certificate::{Certificate, Certificates, ChainEstimate, Compression};
pub use code::Code;
pub use evidence::{
    Culprit, Difference, Dimension, Doubt, EarlyDataObstacle, Evidence, Forgery, Ignored,
    IssuerSign, KeyProblem, Limit, LookupKind, RelaySign, Repair,
};
pub use finding::Finding;
pub use handshake::{
    Failure, Handshake, Message, Offered, Outcome, PathFacts, Phases, PostQuantum, Preamble,
    Record, SCHEMA_VERSION, Vantage, Wifi,
};
pub use hosts::{Operation, OqsTime, Origin, THROTTLED};
pub use protocol::{Stage, Transport};
pub use provenance::{PeerClock, Provenance};
pub use remedy::{Remedy, Saving};
pub use side::{PerSide, Side};
pub use waterfall::{Flight, Reasoning, Step};

/// Declares a fieldless enum whose variants have fixed names in every output.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $crate::model::Key for $name {
            const ALL: &'static [Self] = &[$(Self::$variant),+];

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }

            fn index(self) -> usize {
                self as usize
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad($crate::model::Key::name(*self))
            }
        }
    };
}
pub(crate) use named_enum;
