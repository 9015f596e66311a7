//! TCP's part in explaining a handshake.

use super::exchange::{ASSUMPTION, Host};
use super::sender::Senders;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::{CapturedPacket, Trace};
use crate::place::{self, Timeline};
use crate::sender::exchange::{Drops, Exchange, Outcome, play};
use crate::sender::{InitialWindow, PathReasons, SenderReplay};
use crate::transport::{Abort, Clue, Scene, TransportRules};

pub(crate) struct Rules;

impl TransportRules for Rules {
    fn timeline(&self, trace: &Trace, peer: Option<&Trace>) -> Timeline {
        place::segments::timeline(trace, peer)
    }

    fn senders<'a>(
        &self,
        timeline: &'a Timeline,
        reasons: PathReasons<'a>,
        server_window: Option<InitialWindow>,
    ) -> Box<dyn SenderReplay + 'a> {
        Box::new(Senders::new(timeline, reasons, server_window))
    }

    fn play(&self, exchange: &Exchange, drops: Drops<'_>, deadline: Nanos) -> Outcome {
        play::<Host>(exchange, drops, deadline)
    }

    fn recovery_assumption(&self) -> &'static str {
        ASSUMPTION
    }

    fn first_burst(&self, initcwnd: u32) -> u32 {
        initcwnd.max(1)
    }

    fn large_packets_dropped(&self, scene: &Scene) -> Option<(Side, Clue)> {
        scene.segments_dropped()
    }

    fn split_hello(&self, scene: &Scene, closer: &CapturedPacket, how: Abort) -> Option<Clue> {
        let is_wordless = matches!(how, Abort::Reset | Abort::Close);
        scene.split_segments(closer).filter(|_| is_wordless)
    }

    fn abort_name(&self, how: Abort) -> Option<&'static str> {
        matches!(how, Abort::Alert(_)).then_some("Alert")
    }
}
