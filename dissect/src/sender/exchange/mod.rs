//! A whole connection, played packet by packet over a path that drops some of them.
//!
//! This module has what the transports share: the flights, the path and the clock. Each transport
//! brings an [`Endpoint`] with its own timers and its own recovery.

mod cubic;
mod engine;
mod path;
mod progress;
mod script;

pub(crate) use cubic::Cubic;
pub(crate) use engine::{Context, Endpoint, play};
pub(crate) use path::{CapturedDrop, Drops};
pub(crate) use progress::{Outcome, Times};
pub(crate) use script::{Cargo, Exchange, Flight, Role, Span};
