//! The one model of a sender.
//!
//! `flight` plays a flight's writes under given constraints. Attribution asks it what a drop cost,
//! `whatif` what a change would do, and `chain` how many rounds a flight takes. `exchange` plays all
//! the flights of a connection over a path that drops packets.

mod datagram_transfers;
pub(crate) mod exchange;
mod flight;
mod openssl;
mod reason;
mod replay;
#[cfg(test)]
mod tests;

pub(crate) use datagram_transfers::datagram_transfers;
pub(crate) use flight::{Constraints, FlightModel, Spent, UNPACED_SEGMENTS, Write};
pub(crate) use openssl::{
    BUFFER_BYTES, MAX_FRAGMENT_BYTES, RECORD_HEADER_BYTES, SEALED_RECORD_BYTES, openssl_writes,
    records_of,
};

pub(crate) use reason::{Backlog, Hold, PathReasons, Reason};
pub(crate) use replay::{
    Course, Event, InitialWindow, Release, SenderReplay, Transfer, Wait, WithoutLoss,
};
