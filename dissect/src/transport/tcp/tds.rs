//! SQL Server's TDS 7, which sends the handshake's records in PRELOGIN packets (MS-TDS §2.2.6.5).
//!
//! A record may span packets. Its bytes are gathered so that it ends at its true offset.

use crate::base::stream::Stream;
use crate::model::{PerSide, Side};
use crate::tls::{Resources, Session};

pub(super) const HEADER_BYTES: usize = 8;
const PRELOGIN: u8 = 0x12;
/// Older servers answer in packets of this type.
const RESPONSE: u8 = 0x04;

#[derive(Default)]
pub(super) struct Tds {
    lanes: PerSide<Lane>,
    /// The bytes of the headers that were taken out.
    pub(super) header_bytes: u32,
}

#[derive(Default)]
struct Lane {
    content: Stream,
    /// The content of the latest packet, and how much of it is still to come.
    size: usize,
    left: usize,
    /// The capture lacks that packet's header, so it was taken for one like the last.
    is_guess: bool,
}

/// Whether a packet's header comes just before position `at`.
pub(super) fn has_header_before(bytes: &[u8], at: usize) -> bool {
    let start = at.checked_sub(HEADER_BYTES);
    start.is_some_and(|start| content_bytes(&bytes[start..]).is_some())
}

fn content_bytes(header: &[u8]) -> Option<usize> {
    let [PRELOGIN | RESPONSE, 0 | 1, high, low, _, _, _, 0, ..] = *header else {
        return None;
    };
    usize::from(u16::from_be_bytes([high, low])).checked_sub(HEADER_BYTES)
}

impl Tds {
    /// Hands `session` all that `stream` holds, less the headers.
    pub(super) fn read(
        &mut self,
        from: Side,
        stream: &mut Stream,
        session: &mut Session,
        resources: &mut Resources,
    ) {
        let lane = &mut self.lanes[from];
        if lane.is_guess && content_bytes(stream.bytes()).is_some() {
            lane.left = 0;
        }
        while !stream.bytes().is_empty() {
            if session.dialogue.finished[from].is_some() {
                // Bare records follow or, if only the login is encrypted, plain TDS.
                return session.pass_over_data(from, stream);
            } else if lane.left > 0 {
                lane.take_content(stream);
                session.read(from, &mut lane.content, resources);
            } else if stream.bytes().len() < HEADER_BYTES {
                return;
            } else if lane.take_header(stream) {
                self.header_bytes += HEADER_BYTES as u32;
            }
        }
    }

    pub(super) fn memory(&self) -> usize {
        size_of::<Self>() + self.lanes.client.content.memory() + self.lanes.server.content.memory()
    }
}

impl Lane {
    /// Returns false if there is none, as before a bare alert. What has come is then content.
    fn take_header(&mut self, stream: &mut Stream) -> bool {
        if !stream.is_known(0..HEADER_BYTES) {
            self.is_guess = true;
        } else if let Some(size) = content_bytes(stream.bytes()) {
            (self.size, self.is_guess) = (size, false);
        } else {
            self.left = stream.bytes().len();
            return false;
        }
        self.left = self.size;
        stream.consume(HEADER_BYTES);
        true
    }

    /// Moves one run of captured bytes, and the run of unknown ones after it.
    fn take_content(&mut self, stream: &mut Stream) {
        let most = self.left.min(stream.bytes().len());
        let unknown = stream.unknown(0..most).next().unwrap_or(most..most);
        let (start, captured) = (stream.start(), &stream.bytes()[..unknown.start]);
        self.content.move_end_to(start);
        self.content.insert(start, captured, unknown.end as u32);
        stream.consume(unknown.end);
        self.left -= unknown.end;
    }
}
