//! The cryptography under rustls: liboqs for ML-KEM, ML-DSA, HQC and Falcon, and aws-lc for the
//! classical rest. Every call is timed.

mod hybrid;
mod key;
mod kx;
mod signer;
mod slh_dsa;
mod symmetric;
mod verify;

use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, GetRandomFailed, SecureRandom, aws_lc_rs};

use super::KeyExchange;
use super::trace::{Op, timed};
pub(super) use key::KeyPair;
pub(super) use kx::group;
pub(super) use signer::load_key;
pub(super) use verify::ALGORITHMS;

/// rustls's default provider. Its own ML-KEM and ML-DSA are not used.
static DEFAULT_PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    oqs::init();
    let stock = aws_lc_rs::default_provider();
    // aws-lc gathers entropy on its first call, for tens of milliseconds. A failure shows again
    // on the next call.
    let _ = stock.secure_random.fill(&mut [0]);
    stock
});

/// Pays the costs of first use.
pub(super) fn warm_up() {
    LazyLock::force(&DEFAULT_PROVIDER);
}

/// A provider that knows these groups, the first of which gets the client's key share.
pub(super) fn provider(groups: &[KeyExchange]) -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: symmetric::SUITES.clone(),
        kx_groups: groups.iter().copied().map(group).collect(),
        signature_verification_algorithms: *ALGORITHMS,
        secure_random: &Random,
        key_provider: DEFAULT_PROVIDER.key_provider,
    })
}

#[derive(Debug)]
struct Random;

impl SecureRandom for Random {
    fn fill(&self, buffer: &mut [u8]) -> Result<(), GetRandomFailed> {
        timed(Op::Random, || DEFAULT_PROVIDER.secure_random.fill(buffer))
    }
}

/// rustls needs its algorithms to be `'static`. Each is made only once, in a static.
fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn failure(error: impl std::fmt::Display) -> rustls::Error {
    rustls::Error::General(error.to_string())
}
