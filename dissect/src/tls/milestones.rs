//! Where in its streams a handshake's flights ended.

use super::message::CLIENT_HELLO;
use super::{Alert, Dialogue};
use crate::base::offset::Offset;
use crate::model::{PerSide, Side};
use crate::observed::trace::Turn;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Milestones {
    pub(crate) finished: PerSide<Option<Offset>>,
    /// How much of the client's stream the server had when it first replied.
    pub(crate) first_hello: Option<Offset>,
    /// The end of the server's first flight.
    pub(crate) server_flight: Option<Offset>,
    pub(crate) alert: Option<Alert>,
}

impl Milestones {
    /// Where each side's Finished ends, if both sent one.
    pub(crate) fn complete(&self) -> Option<PerSide<Offset>> {
        Some(PerSide {
            client: self.finished.client?,
            server: self.finished.server?,
        })
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.complete().is_some()
    }
}

impl Dialogue {
    /// The flights that each wait for the one before. Empty unless the handshake is complete.
    pub(crate) fn turns(&self, milestones: &Milestones) -> Vec<Turn> {
        let (Some(finished), Some(flight)) = (milestones.complete(), milestones.server_flight)
        else {
            return Vec::new();
        };
        let mut hellos = self.ends_of(Side::Client, CLIENT_HELLO).peekable();
        // The capture may have missed the first one.
        let first = hellos.next_if(|&end| {
            self.retry_end.is_none() || milestones.first_hello.is_none_or(|had| end <= had)
        });
        let ends = [
            (Side::Client, first.or(milestones.first_hello)),
            (Side::Server, self.retry_end),
            (Side::Client, hellos.next()),
            (Side::Server, Some(flight)),
            (Side::Client, Some(finished.client)),
            (
                Side::Server,
                Some(finished.server).filter(|&end| end > flight),
            ),
        ];
        (ends.into_iter())
            .filter_map(|(from, end)| Some(Turn { from, end: end? }))
            .collect()
    }
}
