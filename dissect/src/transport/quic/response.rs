//! The server's 1-RTT packets: the proof that the handshake is done, and the first response.

use super::frame::{Frame, frames};
use crate::base::coverage::Coverage;
use crate::base::offset::Offset;
use crate::base::time::Timestamp;

/// The stream of the client's first request.
const FIRST_REQUEST: u64 = 0;
/// Packets that may go by with nothing of the response, before it is no longer looked for.
const UNRELATED_PACKETS: u32 = 256;

/// The memory of a response's holes: enough for four megabytes behind the first.
const SCATTERED_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Response {
    pub(super) handshake_done: bool,
    pub(super) first_byte: Option<Timestamp>,
    pub(super) last_byte: Option<Timestamp>,
    pub(super) bytes: u32,
    coverage: Coverage,
    length: Option<u32>,
    unrelated: u32,
    closed: bool,
    /// The code of the transport's CONNECTION_CLOSE.
    pub(super) error: Option<u64>,
}

impl Response {
    /// Reads the frames of one of the server's packets, which has none if it cannot be decrypted.
    pub(super) fn read(&mut self, payload: &[u8], at: Timestamp) {
        self.unrelated += 1;
        for frame in frames(payload) {
            match frame {
                Frame::HandshakeDone => self.handshake_done = true,
                Frame::Close {
                    code,
                    by_application,
                } => {
                    self.closed = true;
                    self.error = self.error.or((!by_application).then_some(code));
                }
                Frame::Stream {
                    id: FIRST_REQUEST,
                    offset,
                    length,
                    last,
                } => {
                    let Ok(end) = u32::try_from(offset + length as u64) else {
                        return self.closed = true;
                    };
                    self.length = self.length.or(last.then_some(end));
                    let new = self.coverage.add(Offset(offset as u32)..Offset(end)) > 0;
                    if new {
                        self.bytes = self.bytes.max(end);
                        self.first_byte.get_or_insert(at);
                        (self.last_byte, self.unrelated) = (Some(at), 0);
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.length.is_some_and(|length| {
            self.coverage
                .holes(Offset::ZERO..Offset(length))
                .next()
                .is_none()
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether later packets can add nothing.
    pub(super) fn is_over(&self) -> bool {
        let scattered = self.coverage.memory() > SCATTERED_BYTES;
        self.closed || self.is_whole() || self.unrelated > UNRELATED_PACKETS || scattered
    }
}
