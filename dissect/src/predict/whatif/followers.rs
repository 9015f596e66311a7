//! The second outcome of new issuers: the logs and the OCSP responder take their algorithm too.

use super::{Change, Predictor, hidden};
use crate::base::units::to_nanosecond;
use crate::model::{Cause, Handshake};

impl Predictor {
    /// The latency in microseconds once SCTs and a staple follow the new issuers. None unless that
    /// costs a round trip more than `change` alone.
    pub fn if_all_change(
        &self,
        handshake: &Handshake,
        model: &super::Replay,
        change: &Change,
    ) -> Option<f64> {
        let mut all = Change {
            reissue: change.reissue.with_all_following()?,
            ..change.clone()
        };
        // A guessed chain is given whatever the change names, so name only what may well be there.
        if hidden::guesses_server_chain(handshake, &all) {
            all.reissue.staple = change.reissue.staple;
            if hidden::is_too_small_for_scts(handshake) {
                all.reissue.scts = change.reissue.scts;
            }
        }
        let rtt_us = match change.rtt {
            Some(rtt) => rtt.as_secs_f64() * 1e6,
            None => handshake.rtt_us?,
        };
        let (asked, followed) = (
            self.predict(handshake, model, change)?,
            self.predict(handshake, model, &all)?,
        );
        let costs_a_round = followed[Cause::Window] - asked[Cause::Window] > rtt_us / 2.0;
        costs_a_round.then(|| to_nanosecond(followed.total()))
    }
}
