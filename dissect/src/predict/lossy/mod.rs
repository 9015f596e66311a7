//! What loss costs a connection: its exchange is played with drops and without, and the difference
//! is the cost. `whatif` and `chain` both draw their tails here.

use std::time::Duration;

use crate::base::loss::{Loss, LossChain};
use crate::base::time::Nanos;
use crate::model::{PerSide, Side, Transport};
use crate::sender::exchange::{Drops, Exchange, Outcome, Times};
use crate::transport::rules_of;

/// With so many draws, a percentile's rank is within half a point at p50, and a tenth at p99.
const DRAWS: u32 = 10_000;
/// Long exchanges are drawn less often, so that a prediction plays about this many packets.
const PACKET_BUDGET: u32 = 400_000;
const LEAST_DRAWS: u32 = 500;
/// A longer exchange is not played. Each ACK's work grows with the window.
const MOST_PACKETS: u32 = 2_000;
/// A draw that loss has delayed by this much counts as unfinished. Linux gives up on a SYN about then.
pub const LONGEST_DELAY: Duration = Duration::from_secs(120);
const PATIENCE: Nanos = Nanos::seconds(LONGEST_DELAY.as_secs() as i64);
/// No exchange within the model's limits takes this long without loss.
const LONGEST_EXCHANGE: Nanos = Nanos::seconds(100_000);

/// How a path loses the packets that each side sends.
#[derive(Clone, Copy, Debug)]
pub struct PathLoss {
    pub from: PerSide<Loss>,
    chains: PerSide<LossChain>,
}

impl PathLoss {
    pub fn new(from: PerSide<Loss>) -> Self {
        Self {
            from,
            chains: PerSide::from_fn(|side| from[side].chain()),
        }
    }

    /// Completes "With …" and "under …".
    pub fn describe(&self) -> String {
        let words = |loss: Loss| match loss {
            _ if loss.is_none() => "no loss".to_owned(),
            Loss::Random(_) => format!("{loss} loss"),
            _ => format!("{:.1}% loss in bursts", loss.rate() * 100.0),
        };
        match Side::BOTH.map(|side| words(self.from[side])) {
            [client, server] if client == server => client,
            [client, server] => format!("{client} from the client and {server} from the server"),
        }
    }
}

/// An exchange, and how it goes when nothing is dropped.
pub(super) struct Trial {
    transport: Transport,
    exchange: Exchange,
    pub(super) clean: Outcome,
}

/// What drops added to the times that each end sees, up to [`LONGEST_DELAY`].
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) seen_by: PerSide<Times>,
    /// To the time until the ClientHello.
    pub(super) hello: Nanos,
}

impl Trial {
    /// None for an exchange that is too long, or that the transport cannot finish.
    pub(super) fn new(transport: Transport, exchange: Exchange) -> Option<Self> {
        if exchange.packets() > MOST_PACKETS {
            return None;
        }
        let clean = rules_of(transport).play(&exchange, Drops::NONE, LONGEST_EXCHANGE);
        (end_of(&clean) < Nanos::MAX).then_some(Self {
            transport,
            exchange,
            clean,
        })
    }

    /// The same with a response of this size after the handshake, if that can be played.
    pub(super) fn with_response(&self, bytes: u32) -> Option<Self> {
        if !rules_of(self.transport).retransmits_data() {
            return None;
        }
        let mut exchange = self.exchange.clone();
        exchange.add_response(bytes);
        Self::new(self.transport, exchange)
    }

    pub(super) fn packets(&self) -> u32 {
        self.exchange.packets()
    }

    /// One seed gives the same luck to every exchange, so that two of them can be compared.
    pub(super) fn draw(&self, loss: &PathLoss, seed: u64) -> Cost {
        self.cost(Drops::drawn(&loss.chains, seed))
    }

    pub(super) fn cost(&self, drops: Drops<'_>) -> Cost {
        let clean = &self.clean;
        if drops.spares(clean.packets) {
            return Cost::default();
        }
        let lossy = rules_of(self.transport).play(&self.exchange, drops, end_of(clean) + PATIENCE);
        let more = |after: Nanos, before: Nanos| (after - before).clamp(Nanos::ZERO, PATIENCE);
        let seen_by = |side| Times {
            handshake: more(lossy.seen_by[side].handshake, clean.seen_by[side].handshake),
            last_byte: more(lossy.seen_by[side].last_byte, clean.seen_by[side].last_byte),
        };
        Cost {
            seen_by: PerSide::from_fn(seen_by),
            hello: more(lossy.hello, clean.hello),
        }
    }
}

impl Cost {
    pub(super) fn is_unfinished(&self, side: Side) -> bool {
        self.seen_by[side].handshake >= PATIENCE
    }
}

fn end_of(outcome: &Outcome) -> Nanos {
    let PerSide { client, server } = outcome.seen_by;
    client.last_byte.max(server.last_byte)
}

/// How often to draw exchanges that have so many packets on average.
pub(super) fn draws_for(packets: u32) -> u32 {
    (PACKET_BUDGET / packets.max(1)).clamp(LEAST_DRAWS, DRAWS)
}

#[cfg(test)]
mod tests;
