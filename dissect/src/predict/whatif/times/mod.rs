//! How long each algorithm's operations take: as the user measured them, or else as built in.

mod table;

use super::Change;
use crate::base::units::format_micros;
use crate::predict::certificates::reissue::MerkleForm;

/// Other spellings, and relatives that do the same work, as parts of a name without separators.
const SAME_WORK: [(&str, &str); 20] = [
    ("secp256r1", "p256"),
    ("secp384r1", "p384"),
    ("secp521r1", "p521"),
    ("brainpoolp256r1", "bp256"),
    ("brainpoolp384r1", "bp384"),
    ("brainpoolp512r1", "bp512"),
    // OpenSSL has no faster code for these two than for any other curve of their size.
    ("secp256k1", "bp256"),
    ("curvesm2", "bp256"),
    ("tls13", ""),
    ("kyber", "mlkem"),
    ("draft00", ""),
    ("efrodo", "frodo"),
    ("dilithium2", "mldsa44"),
    ("dilithium3", "mldsa65"),
    ("dilithium5", "mldsa87"),
    ("sphincs", "slhdsa"),
    ("simple", ""),
    ("hash", ""),
    ("padded", ""),
    ("pss", "rsa"),
];

/// The times that predictions count. The default has the built-in ones alone.
#[derive(Clone, Debug, Default)]
pub struct ComputingTimes {
    given: Vec<(String, Operation, f64)>,
}

/// What handshakes do with an algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Keypair,
    Encaps,
    Decaps,
    Sign,
    Verify,
}

/// What measured a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    User,
    Primitives,
    Liboqs,
    Openssl,
}

/// One operation's time. That of a hybrid is the sum of its halves'.
pub(super) struct Time {
    pub(super) micros: f64,
    /// Of each half, or the same one twice.
    sources: [Source; 2],
}

impl ComputingTimes {
    /// Adds a row of `tlsprof primitives`, which then overrides the built-in figure.
    pub fn add(&mut self, is_signature: bool, algorithm: &str, operation: &str, micros: f64) {
        let operation = match (is_signature, operation) {
            (false, "keypair") => Operation::Keypair,
            (false, "encaps") => Operation::Encaps,
            (false, "decaps") => Operation::Decaps,
            (true, "sign") => Operation::Sign,
            (true, "verify") => Operation::Verify,
            // Making a signing key is no part of a handshake.
            _ => return,
        };
        self.given.push((plain_name(algorithm), operation, micros));
    }

    /// The first algorithm of the change for which no times were added.
    pub fn lacks(&self, change: &Change) -> Option<&'static str> {
        let is_given = |name, operation| {
            let time = self.time(name, operation);
            time.is_some_and(|time| time.sources == [Source::User; 2])
        };
        let mut needed = new_algorithms(change).into_iter();
        let lacking = needed.find(|(name, all)| !all.iter().all(|&one| is_given(name, one)));
        lacking.map(|(name, _)| name)
    }

    /// The algorithms of the change that have no times at all.
    pub fn unknown(&self, change: &Change) -> Vec<&'static str> {
        let needed = new_algorithms(change).into_iter();
        let unknown = needed.filter(|(name, all)| self.in_words(name, all).is_none());
        unknown.map(|(name, _)| name).collect()
    }

    /// A sentence for each algorithm of the change, with its times and where they come from.
    pub(super) fn describe(&self, change: &Change) -> Vec<String> {
        let sentence = |(name, operations): (&str, &[Operation])| {
            self.in_words(name, operations).unwrap_or_else(|| {
                format!("The computing time of {name} is unknown, and is not counted.")
            })
        };
        new_algorithms(change).into_iter().map(sentence).collect()
    }

    pub(super) fn time(&self, algorithm: &str, operation: Operation) -> Option<Time> {
        let name = plain_name(algorithm);
        let given = |name: &str| {
            let mut rows = self.given.iter();
            let row = rows.find(|(own, kind, _)| own == name && *kind == operation)?;
            Some((row.2, Source::User))
        };
        let find = |name: &str| given(name).or_else(|| table::time(name, operation));
        if let Some((micros, source)) = find(&name) {
            return Some(Time {
                micros,
                sources: [source; 2],
            });
        }
        (1..name.len()).find_map(|middle| {
            let (first, second) = name.split_at_checked(middle)?;
            let (first, second) = (find(first)?, find(second)?);
            Some(Time {
                micros: first.0 + second.0,
                sources: [first.1, second.1],
            })
        })
    }

    fn in_words(&self, algorithm: &str, operations: &[Operation]) -> Option<String> {
        let (mut figures, mut sources) = (Vec::new(), Vec::new());
        for &operation in operations {
            let time = self.time(algorithm, operation)?;
            let purpose = match operation {
                Operation::Keypair => "make a key",
                Operation::Encaps => "encapsulate",
                Operation::Decaps => "decapsulate",
                Operation::Sign => "sign",
                Operation::Verify => "verify",
            };
            figures.push(format!("{} to {purpose}", format_micros(time.micros)));
            for source in time.sources.map(Source::in_words) {
                if !sources.contains(&source) {
                    sources.push(source);
                }
            }
        }
        let (figures, sources) = (figures.join(", "), sources.join(" and "));
        Some(format!("{algorithm} takes {figures}, by {sources}."))
    }
}

impl Source {
    fn in_words(self) -> &'static str {
        match self {
            Self::User => "the --primitives file",
            Self::Primitives => "built-in figures from `tlsprof primitives` on an AMD EPYC",
            Self::Liboqs => "built-in figures from liboqs 0.16's `speed_kem` on an AMD EPYC",
            Self::Openssl => "built-in figures from OpenSSL 3.5 on an AMD EPYC",
        }
    }
}

/// Each algorithm that the change brings in, with the operations that handshakes make with it.
fn new_algorithms(change: &Change) -> Vec<(&'static str, &'static [Operation])> {
    use Operation::*;
    let group = change
        .key_exchange
        .map(|group| (group.name, &[Keypair, Encaps, Decaps][..]));
    if change.resume {
        return Vec::from_iter(group);
    }
    let roles = &change.reissue;
    let mut signers = Vec::from_iter(roles.leaf.map(|leaf| (leaf.name, &[Sign, Verify][..])));
    let issuers = match roles.merkle {
        Some(MerkleForm::Standalone) => roles.cosigners().to_vec(),
        Some(MerkleForm::Landmark) => Vec::new(),
        None => roles.issuers.iter().flatten().copied().collect(),
    };
    for issuer in issuers {
        if signers.iter().all(|(name, _)| *name != issuer.name) {
            signers.push((issuer.name, &[Verify]));
        }
    }
    group.into_iter().chain(signers).collect()
}

fn plain_name(algorithm: &str) -> String {
    let mut name = algorithm.replace(['-', '_'], "").to_lowercase();
    for (part, same) in SAME_WORK {
        if name.contains(part) {
            name = name.replace(part, same);
        }
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pki::algorithms::{GROUPS, SIGNATURES};

    fn micros(algorithm: &str, operation: Operation) -> Option<f64> {
        Some(ComputingTimes::default().time(algorithm, operation)?.micros)
    }

    #[test]
    fn every_algorithm_that_has_a_name_has_times() {
        for group in GROUPS {
            assert!(
                micros(group.name, Operation::Decaps) > Some(0.0),
                "{}",
                group.name
            );
        }
        for signature in SIGNATURES {
            assert!(
                micros(signature.name, Operation::Sign) > Some(0.0),
                "{}",
                signature.name
            );
        }
        assert_eq!(micros("1420+454", Operation::Sign), None);
    }

    #[test]
    fn a_hybrid_takes_as_long_as_its_halves() {
        for (hybrid, halves, operation) in [
            (
                "SecP384r1MLKEM1024",
                ["p384", "mlkem1024"],
                Operation::Encaps,
            ),
            ("x25519_hqc1", ["x25519", "hqc1"], Operation::Decaps),
            ("mldsa65_pss4096", ["mldsa65", "rsa4096"], Operation::Sign),
        ] {
            let sum = halves.map(|half| micros(half, operation)).into_iter().sum();
            assert_eq!(micros(hybrid, operation), sum, "{hybrid}");
        }
    }
}
