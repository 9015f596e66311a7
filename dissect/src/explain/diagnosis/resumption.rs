//! Tickets and 0-RTT data that a server did not take.

use super::Case;
use crate::model::{EarlyDataObstacle, Evidence, Side};
use crate::tls::is_tls13;
use crate::tls::message::{ENCRYPTED_EXTENSIONS, SERVER_HELLO};
use crate::transport::Clue;

impl Case<'_> {
    /// Rule: the hello had a ticket for the chosen version, and the handshake was a full one. A
    /// session id is no evidence, since many clients send a random one.
    pub(super) fn resumption_refused(&self) -> Option<Clue> {
        let reading = &self.scene.own.reading;
        let offers = &reading.further_offers;
        let had_ticket = if is_tls13(reading.version?) {
            offers.pre_shared_key
        } else {
            offers.ticket
        };
        (had_ticket && reading.resumed == Some(false)).then(|| {
            (
                Evidence::ResumptionRefused,
                self.frames_of_message(Side::Server, &[SERVER_HELLO]),
            )
        })
    }

    /// Rule: early data needs the ticket, no HelloRetryRequest, and the server's word in
    /// EncryptedExtensions (RFC 8446 §4.2.10).
    pub(super) fn early_data_refused(&self) -> Option<Clue> {
        let reading = &self.scene.own.reading;
        let (obstacle, message) = if !reading.early_data {
            return None;
        } else if reading.hello_retry {
            (EarlyDataObstacle::HelloRetry, SERVER_HELLO)
        } else if !reading.resumed? {
            (EarlyDataObstacle::Ticket, SERVER_HELLO)
        } else if !reading.accepts_early_data? {
            (EarlyDataObstacle::Declined, ENCRYPTED_EXTENSIONS)
        } else {
            return None;
        };
        Some((
            Evidence::EarlyDataRefused { obstacle },
            self.frames_of_message(Side::Server, &[message]),
        ))
    }
}
