//! DTLS 1.0, 1.2 (RFC 6347) and 1.3 (RFC 9147): from datagrams to what was observed of a handshake, and
//! why each of them left when it did.

mod association;
mod exchange;
mod flights;
mod fragments;
mod observe;
mod path;
mod protection;
mod read;
mod record;
mod sender;
mod stuck;
mod unread;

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
        _: PathReasons<'a>,
        _: Option<InitialWindow>,
    ) -> Box<dyn SenderReplay + 'a> {
        Box::new(sender::Senders::new(timeline))
    }

    fn play(&self, exchange: &Exchange, drops: Drops<'_>, deadline: Nanos) -> Outcome {
        play::<exchange::Host>(exchange, drops, deadline)
    }

    fn recovery_assumption(&self) -> &'static str {
        exchange::ASSUMPTION
    }

    fn retransmits_data(&self) -> bool {
        false
    }

    fn first_burst(&self, _: u32) -> u32 {
        sender::WHOLE_FLIGHT
    }

    fn has_window(&self) -> bool {
        false
    }

    fn large_packets_dropped(&self, scene: &Scene) -> Option<(Side, Clue)> {
        stuck::large_datagrams_dropped(scene)
    }

    fn split_hello(&self, scene: &Scene, closer: &CapturedPacket, how: Abort) -> Option<Clue> {
        stuck::fragments_refused(scene, closer, how)
    }

    fn never_started(&self, scene: &Scene) -> Option<(&'static str, Clue)> {
        let clue = stuck::fragments_unanswered(scene)?;
        Some(("fragmented ClientHello not answered", clue))
    }

    fn abort_name(&self, _: Abort) -> Option<&'static str> {
        Some("Alert")
    }
}
