//! What a captured handshake would have taken after a change.
//!
//! Its flights are replayed through the sender model twice, as they were and as they would be,
//! and the difference is added to what was measured. What the model does not know, such as
//! queueing, thus stays as it was. On a lossy path, `tail` then adds what random drops cost.

mod change;
mod computing;
mod drop_count;
mod followers;
mod hidden;
mod model;
mod openssl;
mod padding;
mod remedies;
mod sizes;
mod tail;
mod times;

pub use change::Change;
pub(crate) use change::Growth;
pub use drop_count::DropCount;
pub use hidden::guesses_server_chain;
pub(crate) use model::Leg;
pub use model::Replay;
pub(crate) use openssl::Messages;
pub use padding::MOST_HELLO_DATAGRAMS;
pub(crate) use padding::{ADVISED_HELLO_DATAGRAMS, raise_limit};
pub use tail::{AssumedLoss, Draw, Exposed, Outcomes, Tail};
pub use times::ComputingTimes;

pub use super::lossy::{LONGEST_DELAY, PathLoss};

use crate::base::units::to_nanosecond;
use crate::model::{Cause, Causes, Handshake, Transport};

/// Predicts handshakes that were explained with [`crate::explain::Context::for_prediction`].
#[derive(Default)]
pub struct Predictor {
    /// What takes the place of the drops that the handshakes met.
    pub loss: Option<AssumedLoss>,
    /// What the algorithms' operations take.
    pub computing: ComputingTimes,
}

impl Predictor {
    /// The latency by cause after `change`. None if the change needs a chain that cannot even be
    /// estimated. Under an assumed loss, this is the latency when nothing is dropped.
    pub fn predict(
        &self,
        handshake: &Handshake,
        model: &Replay,
        change: &Change,
    ) -> Option<Causes> {
        let keeps_loss = self.loss.is_none() && !change.no_loss;
        let mut causes = model
            .predict(handshake, change, keeps_loss)
            .filter(|_| change.beyond_model().is_none())?;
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

    /// What its predictions of `change` over these transports take for granted, in sentences.
    pub fn assumptions(&self, change: &Change, transports: &[Transport]) -> Vec<String> {
        change.assumptions_of(self, transports)
    }
}

impl Replay {
    fn predict(&self, handshake: &Handshake, change: &Change, keeps_loss: bool) -> Option<Causes> {
        let measured = handshake.causes_us?;
        let growth = sizes::growth(handshake, self, change)?;
        let mut difference = self.difference(change, growth);
        if keeps_loss && change.rtt.is_some() && measured[Cause::Loss] > 0.0 {
            difference[Cause::Loss] = self.loss_difference(change, growth).unwrap_or_default();
        }
        // What the model saves of a wait that the measurement left undecided comes out of that.
        let undecided: f64 = [Cause::Window, Cause::Nagle]
            .map(|cause| (measured[cause] + difference[cause].as_micros()).min(0.0))
            .iter()
            .sum();
        let after = |cause| match cause {
            Cause::Unattributed => {
                (measured[cause] + difference[cause].as_micros() + undecided).max(0.0)
            }
            Cause::Nagle if change.no_nagle => 0.0,
            Cause::Loss if !keeps_loss => 0.0,
            _ => (measured[cause] + difference[cause].as_micros()).max(0.0),
        };
        Some(Causes::from_fn(|cause| to_nanosecond(after(cause))))
    }
}
