//! What the datagrams show of a handshake that got stuck, or was refused out of sight.

use super::connection::Connection;
use super::header::Level;
use super::logged::Logged;
use crate::base::thresholds::SOONEST_FEEDBACK;
use crate::base::time::{Nanos, Timestamp};
use crate::model::Side;
use crate::transport::{Abort, Initials};

/// A close with its reason, at two levels, takes no more than this, and a certificate with its
/// proof takes more. A judgement.
const CLOSE_BYTES: u32 = 400;
/// The frames of a Handshake packet that only acknowledges take no more. A judgement.
const ACK_BYTES: u32 = 24;
/// A short header with the longest connection id, and a tag.
const SHORT_OVERHEAD_BYTES: u32 = 1 + 20 + 4 + 16;
/// A server retransmits HANDSHAKE_DONE within a second, or within about three round trips
/// (RFC 9002 §6.2).
const SILENCE: Nanos = Nanos::seconds(1);
const SILENT_ROUND_TRIPS: i64 = 4;

impl Connection {
    /// None once the client has shown that it has the ServerHello.
    pub(super) fn initials(&self) -> Option<Initials> {
        if self.is_complete()
            || self
                .sent_by(Side::Client)
                .any(|own| own.has(Level::Handshake))
        {
            return None;
        }
        let numbers = || {
            let own = self.sent_by(Side::Server);
            own.filter_map(|own| own.part(Level::Initial)?.numbers.clone())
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

    /// Rule: without keys, the server may have refused the client's Finished if its only answer is
    /// short, and the client does not acknowledge it. Returns how sure that is, and the datagram.
    ///
    /// A server that refuses closes at the Handshake level too (RFC 9000 §10.2.3). Evidence that it
    /// did: it sends the very same bytes again (§10.2.1); or it falls silent, where HANDSHAKE_DONE would
    /// be retransmitted, after a Handshake packet with more than an ACK or after a client's certificate.
    pub(super) fn unread_refusal(
        &self,
        finished: usize,
        watched: Timestamp,
    ) -> Option<(Abort, usize)> {
        let is_server = |own: &Logged| own.captured.from == Side::Server;
        let index = self
            .log
            .iter()
            .rposition(is_server)
            .filter(|&at| at > finished)?;
        let (close, between) = (&self.log[index], &self.log[finished + 1..index]);
        let flight = self.log[..finished]
            .iter()
            .rfind(|own| is_server(own) && own.captured.has_data())?;
        // Nearer to the server, a client's datagram may have crossed this one on the way.
        let sent = self.log[finished].captured.at;
        let (to_client, to_server) = (
            sent.since(flight.captured.at),
            close.captured.at.since(sent),
        );
        let reaction = match to_client < to_server {
            true => Nanos::ZERO,
            false => to_client * SOONEST_FEEDBACK,
        };
        let is_answered = self.log[index + 1..]
            .iter()
            .any(|own| own.captured.at.since(close.captured.at) >= reaction);
        let is_repeated = close.has_twin && !self.log[0].has_twin;
        let is_only_answer = self.spaces[2].server.keys.is_none()
            && !self.spaces[1]
                .server
                .keys
                .as_ref()
                .is_some_and(|_| close.has(Level::Handshake) && close.unread == 0)
            && self.related_traffic.reports.is_empty()
            && close.payload_bytes <= CLOSE_BYTES
            && !between
                .iter()
                .any(|own| is_server(own) && own.has(Level::Application))
            && (is_repeated || !is_answered);
        if !is_only_answer {
            return None;
        }
        let awaited = SILENCE.max(close.captured.at.since(self.started()) * SILENT_ROUND_TRIPS);
        let is_silent = watched.since(close.captured.at) >= awaited;
        // A short datagram of the client's may be the first close, which this one only answers.
        let may_have_closed = between
            .iter()
            .any(|own| !is_server(own) && own.payload_bytes <= CLOSE_BYTES);
        let is_at_both_levels =
            close.has(Level::Handshake) && close.application <= close.unread + SHORT_OVERHEAD_BYTES;
        let is_refusal = is_at_both_levels
            && (is_repeated || is_silent && close.unread > ACK_BYTES)
            || is_silent && !may_have_closed && self.has_client_certificate();
        if is_refusal {
            return Some((Abort::QuicUnread, index));
        }
        (is_at_both_levels || is_silent && !may_have_closed).then_some((Abort::MayBeClose, index))
    }

    /// A datagram with an Initial packet may be padded at any level.
    fn has_client_certificate(&self) -> bool {
        let mut own = self.sent_by(Side::Client);
        own.any(|own| own.unread > CLOSE_BYTES && !own.has(Level::Initial))
    }
}
