//! Why a server refused a ClientHello, as its other handshakes show.

use super::Case;
use crate::explain::history::MOST_GROUPS;
use crate::model::{Evidence, Side, Stage};
use crate::transport::Clue;

/// What a server without a shared group sends (RFC 8446 §4.1.1).
const NOTHING_IN_COMMON: [u8; 2] = [40, 71];

impl Case<'_> {
    /// Rule: the server refused the hello outright, and has only ever chosen groups that it lacks.
    pub(super) fn no_shared_group(&self, by: Side, alert: u8) -> Option<Clue> {
        let reading = &self.scene.own.reading;
        let offered = reading.offered.as_ref()?;
        let chosen = &self.server_history()?.groups;
        let fits = (by, reading.reached) == (Side::Server, Stage::ClientHello)
            && NOTHING_IN_COMMON.contains(&alert)
            && (1..=MOST_GROUPS).contains(&chosen.len())
            && chosen.iter().all(|group| !offered.groups.contains(group));
        fits.then(|| {
            let server_groups = chosen.clone();
            (
                Evidence::NoSharedGroup { server_groups },
                vec![self.scene.own.trace.last_frame()],
            )
        })
    }
}
