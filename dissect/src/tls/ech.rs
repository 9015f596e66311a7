//! Finding the secrets of a handshake whose Encrypted Client Hello was accepted.
//!
//! They are logged under the inner hello's random (RFC 9850), which no packet shows. So logged
//! secrets are tried on the server's first encrypted bytes. GREASE looks the same and may have no
//! secrets at all, so trials are rationed: their number grows only linearly with the input.

use super::{Dialogue, Resources};
use crate::base::limits::{ECH_TRIALS_AT_FIRST, ECH_TRIALS_EACH, ECH_TRIALS_FOR_SUCCESS};
use crate::base::secrets::{ClientRandom, SecretLabel, Secrets};

/// Opening so many bytes costs about as much as deriving a key. A judgement.
const BYTES_PER_TRIAL: usize = 4096;

/// One analyzer's search through the key log.
#[derive(Default)]
pub(crate) struct InnerRandoms {
    /// Where in the log the last one was. Logs are in nearly the order of their handshakes.
    place: usize,
    earned: usize,
    spent: usize,
}

impl Dialogue {
    /// Searches once, if ECH was offered and the outer random has no secret. `opens` says whether a
    /// secret decrypts the server's first `sealed_bytes`.
    pub(crate) fn find_inner_random(
        &mut self,
        resources: &mut Resources,
        sealed_bytes: usize,
        mut opens: impl FnMut(&Self, &[u8]) -> bool,
    ) {
        let is_offered = (self.client_hello.as_ref()).is_some_and(|hello| hello.encrypted_hello);
        if !is_offered || std::mem::replace(&mut self.has_sought_inner_random, true) {
            return;
        }
        let secrets = resources.secrets;
        let secret_of = |random: &_| secrets.secret(SecretLabel::ServerHandshake, random);
        if self.random.as_ref().and_then(secret_of).is_none() {
            let fits = |random: &_| secret_of(random).is_some_and(|secret| opens(self, &secret));
            let cost = 1 + sealed_bytes / BYTES_PER_TRIAL;
            self.inner_random = resources.inner_randoms.find(secrets, cost, fits);
        }
    }
}

impl InnerRandoms {
    fn find(
        &mut self,
        secrets: &Secrets,
        cost: usize,
        mut fits: impl FnMut(&ClientRandom) -> bool,
    ) -> Option<ClientRandom> {
        let logged = secrets.server_count();
        self.earned += ECH_TRIALS_EACH * cost;
        let (least, most) = ECH_TRIALS_AT_FIRST;
        let credit = (4 * logged).clamp(least, most) + self.earned;
        // Half is kept back, so that one handshake without secrets does not starve the next.
        let trials = credit.saturating_sub(self.spent) / 2 / cost;
        let place = outwards(self.place, logged).take(trials).find(|&place| {
            self.spent += cost;
            fits(secrets.nth_server(place))
        })?;
        self.place = place;
        self.earned =
            (self.earned + ECH_TRIALS_FOR_SUCCESS).min(self.spent + ECH_TRIALS_FOR_SUCCESS);
        Some(*secrets.nth_server(place))
    }
}

/// Each place of a ring once, the nearest to `start` first. From 0, that is a log's two ends.
fn outwards(start: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| match step % 2 {
        0 => (start + step / 2) % count,
        _ => (start + count - step.div_ceil(2)) % count,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random(number: usize) -> ClientRandom {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&(number as u64).to_be_bytes());
        ClientRandom(bytes)
    }

    #[test]
    fn handshakes_without_secrets_cost_little_and_starve_no_others() {
        const LOGGED: usize = 100_000;
        let mut secrets = Secrets::default();
        for number in 0..LOGGED {
            secrets.insert(SecretLabel::ServerHandshake, random(number), &[1; 32]);
        }
        let (mut search, mut trials) = (InnerRandoms::default(), 0);
        let mut find = |wanted: usize| {
            search.find(&secrets, 1, |tried| {
                trials += 1;
                *tried == random(wanted)
            })
        };
        for wanted in (50_000..70_000).step_by(20) {
            assert_eq!(find(wanted), Some(random(wanted)));
            (0..5).for_each(|_| assert_eq!(find(LOGGED), None));
        }
        // A full search for each would be 500 million.
        assert!(trials < 2_000_000, "{trials}");
    }
}
