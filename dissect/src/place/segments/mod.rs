//! TCP's segments, which a kernel acknowledges as they arrive.
//!
//! Each step makes a type of its own from the one before:
//!
//! | Step | Adds |
//! | --- | --- |
//! | [`packet::MatchedPacket`] | What each packet retransmits, and what it acknowledges |
//! | [`placement::Placement`] | Where the capture was taken, and so by when each packet left |
//! | [`view::View`] | What became of each packet, with those that the capture lacks. Two join into one |
//! | [`bottleneck::Bottleneck`] | The rate of a slow link |
//! | [`Timeline`] | The final times |

mod answers;
mod bottleneck;
mod drops;
mod join;
mod packet;
mod placement;
mod relay;
mod sender_clock;
mod settle;
mod view;

use view::View;

use super::{Basis, Fate, Geometry, Marks, PlacedPacket, Timeline};
use crate::base::limits::NEARBY;
use crate::base::offset::Offset;
use crate::base::thresholds::LINUX_RTO_MIN;
use crate::base::time::Nanos;
use crate::model::Side;
use crate::observed::trace::{CapturedPacket, Trace};

/// `MinRto` of Windows Server's Datacenter template, which it chooses on short paths.
const WINDOWS_TIMEOUT_FLOOR: Nanos = Nanos::millis(20);
/// Windows starts its packets with a TTL of 128, and other hosts with 64.
const WINDOWS_TTLS: std::ops::RangeInclusive<u8> = 65..=128;

/// The timeline that one capture, or the two ends' captures together, support.
pub(crate) fn timeline(trace: &Trace, peer: Option<&Trace>) -> Timeline {
    let own = View::of(trace);
    let peer = peer.filter(|peer| peer.hello_start == trace.hello_start);
    let joined = peer.and_then(|peer| own.joined_with(&View::of(peer)));
    let mut timeline = settle::settle(joined.unwrap_or(own));
    let drops = (0..timeline.packets.len()).filter(|&at| timeline.packets[at].is_dropped());
    for at in drops.take(NEARBY).collect::<Vec<_>>() {
        let may_be_ignored = may_have_been_ignored(&timeline, &timeline.packets[at]);
        timeline.packets[at].marks.may_be_ignored = may_be_ignored;
    }
    timeline
}

/// How much longer than the round trip this packet's retransmission timer waits at least.
pub(crate) fn timeout_floor(packet: &CapturedPacket) -> Nanos {
    if WINDOWS_TTLS.contains(&packet.ttl) {
        WINDOWS_TIMEOUT_FLOOR
    } else {
        LINUX_RTO_MIN
    }
}

/// Rule: away from the server, a full listen queue looks like the loss of a SYN or of a whole
/// hello. Evidence of the latter: not even a selective ACK came before the client tried again.
fn may_have_been_ignored(timeline: &Timeline, dropped: &PlacedPacket) -> bool {
    let mut own = timeline.sent_by(Side::Client).map(|(_, packet)| packet);
    let tried_again = own
        .find(|packet| packet.has_data() && !packet.is_first_copy() && packet.sent > dropped.sent);
    let is_unheard = |again: &PlacedPacket| {
        let mut answers = timeline.sent_by(Side::Server).map(|(_, answer)| answer);
        answers.all(|answer| {
            answer.sent > again.sent || answer.ack <= Offset::FIRST && answer.sack.is_none()
        })
    };
    dropped.from == Side::Client
        && !timeline.geometry.captured_at.server
        && (dropped.is_syn() || tried_again.is_some_and(is_unheard))
}
