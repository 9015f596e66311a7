//! What the datagrams show of a handshake that got stuck, or was refused out of sight.

use super::connection::Connection;
use super::datagram::Datagram;
use super::header::Level;
use crate::base::time::{Nanos, Timestamp};
use crate::model::Side;
use crate::transport::Initials;

/// A close with its reason, at two levels, takes no more than this, and a certificate with its
/// proof takes more. A judgement.
const CLOSE_BYTES: u32 = 400;
/// The frames of a Handshake packet that only acknowledges take no more. A judgement.
const ACK_BYTES: u32 = 24;
/// A server repeats HANDSHAKE_DONE within a second, or within about three round trips
/// (RFC 9002 §6.2).
const SILENCE: Nanos = Nanos::seconds(1);
const SILENT_ROUND_TRIPS: i64 = 4;

impl Connection {
    /// None once the client has shown that it has the ServerHello.
    pub(super) fn initials(&self) -> Option<Initials> {
        let has_keys = |d: &Datagram| d.opaque > 0 || d.part(Level::Handshake).is_some();
        if self.is_complete() || self.sent_by(Side::Client).any(has_keys) {
            return None;
        }
        let numbers = || {
            let parts = self
                .sent_by(Side::Server)
                .filter_map(|datagram| datagram.part(Level::Initial));
            parts.map(|part| &part.numbers)
        };
        let lowest = numbers().map(|numbers| numbers.start).min().unwrap_or(0);
        let end = numbers().map(|numbers| numbers.end).max().unwrap_or(0);
        let unseen = numbers().fold(end - lowest, |left, seen| {
            left.saturating_sub(seen.end - seen.start)
        });
        Some(Initials {
            unseen_of_server: u32::try_from(unseen).unwrap_or(u32::MAX),
            server_was_heard: self.server_was_heard,
        })
    }

    /// Rule: without keys, the server refused the client's Finished. Returns its datagram.
    ///
    /// Evidence that it closed: its one short answer is neither acknowledged nor repeated, as
    /// HANDSHAKE_DONE would be. Evidence that it refused: that answer's Handshake packet holds more
    /// than an ACK, as only a close before accepting does (RFC 9000 §10.2.3); or the client had
    /// just shown a certificate, and sent nothing short enough to be the first close.
    pub(super) fn unread_refusal(&self, finished: usize, watched: Timestamp) -> Option<usize> {
        let (close, before) = self.log.split_last()?;
        let between = before.get(finished + 1..)?;
        let awaited = SILENCE.max(close.captured.at.since(self.started()) * SILENT_ROUND_TRIPS);
        let has_reason = close.opaque > ACK_BYTES;
        let is_no_close = |datagram: &Datagram| match datagram.captured.from {
            Side::Client => {
                let is_request = datagram.opaque == 0 && has_reason;
                is_request || datagram.payload_bytes > CLOSE_BYTES
            }
            Side::Server => !datagram.has_short,
        };
        let has_closed = self.response.keys.is_none()
            && self.related_traffic.reports.is_empty()
            && close.captured.from == Side::Server
            && close.has_short
            && close.payload_bytes <= CLOSE_BYTES
            && watched.since(close.captured.at) >= awaited
            && between.iter().all(is_no_close);
        (has_closed && (has_reason || self.has_client_certificate())).then_some(before.len())
    }

    /// A datagram with an Initial packet may be padded at any level.
    fn has_client_certificate(&self) -> bool {
        self.sent_by(Side::Client).any(|datagram| {
            datagram.opaque > CLOSE_BYTES && datagram.part(Level::Initial).is_none()
        })
    }

    fn sent_by(&self, side: Side) -> impl Iterator<Item = &Datagram> {
        self.log.iter().filter(move |d| d.captured.from == side)
    }
}
