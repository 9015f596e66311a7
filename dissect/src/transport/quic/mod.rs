//! QUIC versions 1 and 2 (RFC 9000, 9001, 9002 and 9369): from datagrams to what was observed of a
//! handshake, and why each of them left when it did.

mod attempts;
mod connection;
mod contents;
mod exchange;
mod frame;
mod header;
mod logged;
mod observe;
mod offload;
mod packets;
mod path;
mod protection;
mod response;
mod restart;
mod sender;
mod stuck;
mod unfinished;
mod unread;

pub(crate) use exchange::PACKET_OVERHEAD_BYTES;
pub(super) use path::Path;

use super::{Abort, Clue, Scene, TransportRules};
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::{CapturedPacket, Trace};
use crate::place::{self, Timeline};
use crate::sender::exchange::{Drops, Exchange, Outcome, play};
use crate::sender::{InitialWindow, PathReasons, SenderReplay};

pub(super) struct Rules;

impl TransportRules for Rules {
    fn timeline(&self, trace: &Trace, peer: Option<&Trace>) -> Timeline {
        place::datagrams::timeline(trace, peer)
    }

    fn senders<'a>(
        &self,
        timeline: &'a Timeline,
        reasons: PathReasons<'a>,
        _: Option<InitialWindow>,
    ) -> Box<dyn SenderReplay + 'a> {
        Box::new(sender::Senders::new(timeline, reasons))
    }

    fn play(&self, exchange: &Exchange, drops: Drops<'_>, deadline: Nanos) -> Outcome {
        play::<exchange::Host>(exchange, drops, deadline)
    }

    fn recovery_assumption(&self) -> &'static str {
        exchange::ASSUMPTION
    }

    fn first_burst(&self, initcwnd: u32) -> u32 {
        first_burst(initcwnd)
    }

    fn amplification_factor(&self) -> Option<u32> {
        Some(sender::AMPLIFICATION_FACTOR)
    }

    fn large_packets_dropped(&self, scene: &Scene) -> Option<(Side, Clue)> {
        scene.datagrams_dropped()
    }

    fn split_hello(&self, scene: &Scene, closer: &CapturedPacket, how: Abort) -> Option<Clue> {
        scene.split_initial(closer, how)
    }

    fn never_started(&self, scene: &Scene) -> Option<(&'static str, Clue)> {
        Some(("UDP blocked", scene.udp_blocked()?))
    }

    fn abort_name(&self, how: Abort) -> Option<&'static str> {
        (how != Abort::QuicVersion).then_some("CONNECTION_CLOSE")
    }
}

/// quinn stays strictly below its window, which is the most cautious reading of RFC 9002.
fn first_burst(initcwnd: u32) -> u32 {
    initcwnd.saturating_sub(1).max(1)
}
