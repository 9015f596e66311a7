//! What a transport's rules of diagnosis go by.

use super::Observation;
use crate::base::time::Timestamp;
use crate::model::{Evidence, Side};
use crate::observed::trace::CapturedPacket;
use crate::place::Timeline;

/// What a rule found, with the frames that show it.
pub(crate) type Clue = (Evidence, Vec<u64>);

#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub(crate) own: &'a Observation,
    pub(crate) timeline: &'a Timeline,
    /// What reached this server's host from this client in earlier handshakes.
    pub(crate) delivered_before: Option<Delivered>,
}

impl<'a> Scene<'a> {
    /// Until when the first capture would have shown more.
    pub(crate) fn watched_until(&self) -> Timestamp {
        let last = self.packets().next_back().map(|packet| packet.at);
        self.own
            .related_traffic
            .watched_until
            .max(last.unwrap_or_default())
    }

    /// The first capture's packets.
    pub(crate) fn packets(
        &self,
    ) -> impl DoubleEndedIterator<Item = &'a CapturedPacket> + Clone + use<'a> {
        self.own.trace.packets.iter()
    }

    pub(crate) fn sent_by(
        &self,
        side: Side,
    ) -> impl DoubleEndedIterator<Item = &'a CapturedPacket> + Clone + use<'a> {
        self.packets().filter(move |packet| packet.from == side)
    }

    /// The first few of these that the first capture holds, or else its last frame.
    pub(crate) fn frames(&self, frames: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let mut frames: Vec<_> = frames
            .into_iter()
            .filter(|&frame| frame > 0)
            .take(8)
            .collect();
        frames.sort_unstable();
        frames.dedup();
        frames.extend(frames.is_empty().then(|| self.own.trace.last_frame()));
        frames
    }
}

/// What reached a server's host from a client.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Delivered {
    pub(crate) largest_packet: u32,
    pub(crate) split_hello: bool,
    /// Whether a handshake was completed over TCP, and whether one was over UDP.
    pub(crate) segments: bool,
    pub(crate) datagrams: bool,
}
