//! What a captured handshake would have taken after a change.
//!
//! Its flights are replayed through the sender model twice, as they were and as they would be,
//! and the difference is added to what was measured. What the model does not know, such as
//! queueing, thus stays as it was.

mod change;
mod computing;
mod exposure;
mod followers;
mod hidden;
mod model;
mod openssl;
mod padding;
mod remedies;
mod sizes;
mod times;

pub use change::Change;
pub(crate) use change::Growth;
pub use exposure::DropCount;
use exposure::Exposure;
pub use hidden::guesses_server_chain;
pub use model::Replay;
pub(crate) use model::{Leg, Role};
pub(crate) use openssl::Messages;
pub use padding::MOST_HELLO_DATAGRAMS;
pub(crate) use padding::{ADVISED_HELLO_DATAGRAMS, raise_limit};
pub use times::ComputingTimes;

use crate::base::thresholds::{EARLIEST_TIMER, FIRST_TIMEOUT, LINUX_RTO_MIN};
use crate::model::{Cause, Causes, Handshake};

/// A retransmission that ACKs set off takes less than this many round trips, and a loss without a timer
/// no more than the second. Judgements.
const ROUND_TRIPS_WITHOUT_TIMER: (f64, f64) = (2.5, 4.0);

/// Predicts handshakes that were explained with [`crate::explain::Context::for_prediction`].
#[derive(Default)]
pub struct Predictor {
    /// The share of packets that the path drops. Without it, loss costs what it did.
    pub loss_rate: Option<f64>,
    /// What the algorithms' operations take.
    pub computing: ComputingTimes,
}

impl Predictor {
    /// The latency by cause after `change`. None if the change needs a chain that cannot even be
    /// estimated.
    pub fn predict(
        &self,
        handshake: &Handshake,
        model: &Replay,
        change: &Change,
    ) -> Option<Causes> {
        let mut causes = model
            .predict(handshake, change)
            .filter(|_| change.beyond_model().is_none())?;
        let mut add = |cause, us: f64| causes[cause] = to_nanosecond((causes[cause] + us).max(0.0));
        if let Some(rate) = self.loss_rate.filter(|_| !change.no_loss) {
            let (growth, exposure) = (
                sizes::growth(handshake, model, change)?,
                Exposure::new(rate, handshake),
            );
            add(
                Cause::Loss,
                model.loss_difference(change, growth, exposure).as_micros(),
            );
        }
        self.computing.charge(handshake, change, &mut causes);
        Some(causes)
    }

    /// The packets that carry the handshake's flights, before and after `change`.
    pub fn packets(
        &self,
        handshake: &Handshake,
        model: &Replay,
        change: &Change,
    ) -> Option<[u32; 2]> {
        Some(model.packet_counts(change, sizes::growth(handshake, model, change)?))
    }

    /// The time to the response's last byte, where the change makes the latency `latency_us`. None
    /// where the response was not seen, or began before the handshake's end.
    pub fn last_byte(
        &self,
        handshake: &Handshake,
        model: &Replay,
        change: &Change,
        latency_us: f64,
    ) -> Option<f64> {
        let phases = &handshake.phases_us;
        let after_handshake = |us: f64| Some(us - handshake.latency_us?).filter(|&us| us >= 0.0);
        phases
            .first_byte
            .or(phases.last_byte)
            .and_then(after_handshake)?;
        let more = model.response_difference(change, sizes::growth(handshake, model, change)?)?;
        Some(to_nanosecond(
            latency_us + (after_handshake(phases.last_byte?)? + more.as_micros()).max(0.0),
        ))
    }

    /// What its predictions of `change` take for granted, in sentences.
    pub fn assumptions(&self, change: &Change) -> Vec<String> {
        change.assumptions_of(self)
    }
}

impl Replay {
    fn predict(&self, handshake: &Handshake, change: &Change) -> Option<Causes> {
        let measured = handshake.causes_us?;
        let difference = self.difference(change, sizes::growth(handshake, self, change)?);
        // What the model saves of a wait that the measurement left undecided comes out of that.
        let undecided: f64 = [Cause::Window, Cause::Nagle]
            .map(|cause| (measured[cause] + difference[cause].as_micros()).min(0.0))
            .iter()
            .sum();
        let after = |cause| match (cause, change.rtt.zip(handshake.rtt_us)) {
            (Cause::Unattributed, _) => {
                (measured[cause] + difference[cause].as_micros() + undecided).max(0.0)
            }
            (Cause::Nagle, _) if change.no_nagle => 0.0,
            (Cause::Loss, _) if change.no_loss => 0.0,
            (Cause::Loss, Some((new, old))) if measured[cause] > 0.0 => {
                rescaled_loss(measured[cause], old, new.as_secs_f64() * 1e6)
            }
            _ => (measured[cause] + difference[cause].as_micros()).max(0.0),
        };
        Some(Causes::from_fn(|cause| to_nanosecond(after(cause))))
    }
}

fn to_nanosecond(micros: f64) -> f64 {
    (micros * 1e3).round() / 1e3
}

/// Rule: retransmissions that ACKs set off take round trips. A tail probe takes two of them and a timer
/// (RFC 8985 §7.2), and the first timeout none.
fn rescaled_loss(loss: f64, old_rtt: f64, new_rtt: f64) -> f64 {
    let (by_acks, most) = ROUND_TRIPS_WITHOUT_TIMER;
    match loss {
        _ if loss < LINUX_RTO_MIN.as_micros() + old_rtt || loss < by_acks * old_rtt => {
            loss * new_rtt / old_rtt.max(loss / most)
        }
        _ if loss < (FIRST_TIMEOUT * EARLIEST_TIMER).as_micros() => {
            (loss + 2.0 * (new_rtt - old_rtt)).max(LINUX_RTO_MIN.as_micros())
        }
        _ => loss,
    }
}
