//! The chain of a handshake without keys: the one that the user named if it fits the encrypted
//! flight, and otherwise a guess from that flight's sizes.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::change::Guess;
use super::{Change, Predictor};
use crate::base::units::to_nanosecond;
use crate::model::{Certificate, ChainEstimate, Handshake, Side, Transport};
use crate::pki::algorithms::{Signature, signature_named};
use crate::pki::message::plain_bytes;
use crate::predict::certificates::reissue::{Reissue, Stapled, Timestamps, USUAL_SCTS};
use crate::predict::certificates::sizes::leaf_signatures;
use crate::sender::SEALED_RECORD_BYTES;
use crate::tls::message::CERTIFICATE_VERIFY;
use crate::tls::{JAVA_PADDING, separate_messages};

const ENCRYPTED: u8 = 23;
const VERIFY_HEADER_BYTES: u32 = 8;
/// Finished under SHA-256 and SHA-384, and the latter as Java pads it.
const FINISHED_BYTES: [u32; 3] = [36, 52, 52 + JAVA_PADDING];
/// What an estimate's `max_bytes` leaves out of Certificate and CertificateVerify together.
const LEAST_AROUND_CHAIN: u32 = 13 + 72;
/// ALPN and a CertificateRequest, and QUIC's transport parameters besides. Judgements.
const MOST_SMALL_MESSAGES: (u32, u32) = (120, 400);
/// An OCSP response that the issuer signs itself, without that signature. A judgement.
const STAPLE_REST_BYTES: RangeInclusive<u32> = 180..=320;
/// A certificate without its key and signature: a bare private one, a usual public one, and one
/// with very many names. Judgements, as is the longest chain that is guessed.
const LEAST_REST_BYTES: u32 = 180;
const USUAL_REST_BYTES: u32 = 750;
const MOST_REST_BYTES: u32 = 4_000;
const MOST_LIKELY_CERTIFICATES: u32 = 4;
/// Two RSA certificates need more than the first, and no classical chain has the second.
const RSA_CHAIN_BYTES: RangeInclusive<u32> = 1_500..=5_400;
/// What two ML-DSA certificates take of themselves and a CertificateVerify together.
const PACKED_CHAIN_PERCENT: u32 = 77;
/// What servers sign with, told apart by the size of the signature.
const SIGNERS: [&str; 13] = [
    "ed25519",
    "p256",
    "p384",
    "p521",
    "rsa2048",
    "rsa3072",
    "rsa4096",
    "falcon512",
    "mldsa44",
    "mldsa65",
    "mldsa87",
    "slhdsa_sha2_128s",
    "slhdsa_sha2_128f",
];

/// What a server sent to prove who it is.
pub(super) struct Credentials<'a> {
    pub(super) chain: Cow<'a, [Certificate]>,
    pub(super) stapled: Stapled,
    /// The signature over the handshake, where its size is known.
    pub(super) signature_bytes: Option<u32>,
}

impl Predictor {
    /// The least and the most latency after `change`, in microseconds, over the chains that may be
    /// hidden in this handshake. None unless the prediction rests on a chain's estimate.
    pub fn range(
        &self,
        handshake: &Handshake,
        model: &super::Replay,
        change: &Change,
    ) -> Option<[f64; 2]> {
        let guesses_client =
            Encrypted::of_client(handshake).is_some() && !change.reissue.is_empty();
        if !(change.needs_chain() && (guesses_client || guesses_server_chain(handshake, change))) {
            return None;
        }
        let mut range = [f64::INFINITY, 0.0];
        for guess in [Guess::Fewer, Guess::Likely, Guess::More] {
            let change = Change {
                guess,
                ..change.clone()
            };
            let us = to_nanosecond(self.predict(handshake, model, &change)?.total());
            range = [range[0].min(us), range[1].max(us)];
        }
        Some(range)
    }
}

/// Whether the server's chain is encrypted, and is not the one that the change names.
pub fn guesses_server_chain(handshake: &Handshake, change: &Change) -> bool {
    let flight = Encrypted::of(handshake).filter(|_| change.needs_chain());
    flight.is_some_and(|flight| flight.given(change).is_none())
}

/// What a side sent: as it was read, as the user gave it, or as its sizes suggest. None where the
/// flight gives no estimate, or compression needs the server's certificates themselves.
pub(super) fn sent_by<'a>(
    side: Side,
    handshake: &'a Handshake,
    change: &'a Change,
) -> Option<Credentials<'a>> {
    if let Some(read) = read(handshake, side) {
        return Some(read);
    }
    if side == Side::Client {
        return Encrypted::of_client(handshake)?.guessed(change.guess, &Reissue::default());
    }
    let flight = Encrypted::of(handshake)?;
    let guessed = || flight.guessed(change.guess, &change.reissue);
    let guessed = || guessed().filter(|_| !change.compress);
    flight.given(change).or_else(guessed)
}

/// Whether the server's hidden chain, if it is guessed, is too small to be a public one with SCTs.
pub(super) fn is_too_small_for_scts(handshake: &Handshake) -> bool {
    let least = USUAL_REST_BYTES + Timestamps::usual(USUAL_SCTS).bytes();
    (handshake.chain_estimate).is_some_and(|estimate| estimate.estimated_bytes < least)
}

/// Whether the server encrypts its messages one by one, as OpenSSL does.
pub(super) fn has_record_for_each_message(handshake: &Handshake) -> bool {
    separate_messages(&encrypted_pieces(handshake, Side::Server)).is_some()
}

/// The plain-text sizes of a side's encrypted records.
fn encrypted_pieces(handshake: &Handshake, side: Side) -> Vec<u32> {
    let records = handshake.records.iter();
    records
        .filter(|record| record.from == side && record.kind == ENCRYPTED)
        .map(|record| record.bytes.saturating_sub(SEALED_RECORD_BYTES))
        .collect()
}

/// The sizes that an encrypted flight shows.
struct Encrypted {
    estimate: ChainEstimate,
    transport: Transport,
    /// Certificate, and the signature after it, where each message has records of its own.
    separate: Option<(u32, u32)>,
}

impl Encrypted {
    fn of(handshake: &Handshake) -> Option<Self> {
        let estimate = handshake.chain_estimate?;
        let separate = separate_messages(&encrypted_pieces(handshake, Side::Server))
            .filter(|[.., finished]| FINISHED_BYTES.contains(finished))
            .map(|[chain, verify, _]| (chain, verify.saturating_sub(VERIFY_HEADER_BYTES)));
        Some(Self {
            estimate,
            transport: handshake.transport,
            separate,
        })
    }

    /// Rule: without keys, a client that encrypts more than a small certificate's worth before its
    /// Finished has sent a chain. QUIC has no records to show that.
    fn of_client(handshake: &Handshake) -> Option<Self> {
        handshake.chain_estimate?;
        let pieces = encrypted_pieces(handshake, Side::Client);
        let both = pieces.iter().sum::<u32>().checked_sub(FINISHED_BYTES[1])?;
        let max_bytes = both.checked_sub(LEAST_AROUND_CHAIN)?;
        // A server's flight has EncryptedExtensions before the same three messages.
        let separate = separate_messages(&[&[0], &pieces[..]].concat())
            .filter(|[.., finished]| FINISHED_BYTES.contains(finished))
            .map(|[chain, verify, _]| (chain, verify.saturating_sub(VERIFY_HEADER_BYTES)));
        let estimated_bytes = match separate {
            Some((chain, _)) => chain,
            None if max_bytes > *RSA_CHAIN_BYTES.end() => both / 100 * PACKED_CHAIN_PERCENT,
            None => max_bytes,
        };
        // Records of round sizes are padded, and may hold no more than a Finished.
        let is_padded = pieces.len() <= 2 && pieces.iter().all(|piece| piece.is_multiple_of(64));
        (estimated_bytes > LEAST_REST_BYTES && !is_padded && !handshake.early_data).then_some(
            Self {
                estimate: ChainEstimate {
                    estimated_bytes,
                    min_bytes: 0,
                    max_bytes,
                },
                transport: handshake.transport,
                separate,
            },
        )
    }

    /// Rule: the user's chain is this handshake's if its leaf makes such a signature, and it leaves
    /// nothing of the flight unexplained but small messages. A longer chain looks just like a
    /// staple, so one is allowed for only where the change names its algorithm.
    fn given<'a>(&self, change: &'a Change) -> Option<Credentials<'a>> {
        let chain = change.chain.as_deref()?;
        let signatures = leaf_signatures(chain)?;
        let (shortest, longest) = (*signatures.start(), *signatures.end());
        let (room, slack) = match self.separate {
            Some((_, signature)) if !(shortest..=longest + JAVA_PADDING).contains(&signature) => {
                return None;
            }
            Some((message, _)) => (message, JAVA_PADDING),
            None => {
                let both = self.estimate.max_bytes + LEAST_AROUND_CHAIN;
                let small = match self.transport {
                    Transport::Tcp => MOST_SMALL_MESSAGES.0,
                    Transport::Quic | Transport::Dtls => MOST_SMALL_MESSAGES.1,
                };
                let room = both.checked_sub(VERIFY_HEADER_BYTES + shortest)?;
                (room, small + longest - shortest)
            }
        };
        let left = room.checked_sub(plain_bytes(chain))?;
        let staple_rest = left.saturating_sub(chain.first()?.signature_bytes?);
        let staples = *STAPLE_REST_BYTES.start()..=STAPLE_REST_BYTES.end() + slack;
        let ocsp_bytes = match left {
            _ if left <= slack => 0,
            _ if change.reissue.staple.is_some() && staples.contains(&staple_rest) => left,
            _ => return None,
        };
        Some(Credentials {
            chain: chain.into(),
            stapled: Stapled {
                ocsp_bytes,
                sct_bytes: 0,
            },
            signature_bytes: self.separate.map(|(_, signature)| signature),
        })
    }

    /// Equal certificates of the leaf's algorithm. They have SCTs and a staple if `roles`
    /// names an algorithm for those.
    fn guessed(&self, guess: Guess, roles: &Reissue) -> Option<Credentials<'static>> {
        let signer = self.signer(guess)?;
        let stapled = Stapled {
            ocsp_bytes: roles
                .staple
                .map_or(0, |_| signer.signature_bytes + STAPLE_REST_BYTES.start()),
            sct_bytes: 0,
        };
        let bytes = self.estimate.estimated_bytes;
        let count = certificate_count(bytes, signer, guess);
        let certificate = Certificate {
            der_bytes: bytes / count,
            public_key_bytes: Some(signer.key_bytes),
            signature_bytes: Some(issuer_signature(bytes / count, signer, guess)),
            key_algorithm: Some(signer.name.to_owned()),
            ..Certificate::default()
        };
        let mut chain = vec![certificate; count as usize];
        if roles.scts.is_some() {
            let scts = USUAL_SCTS + u32::from(guess == Guess::More);
            chain[0].sct_bytes = Some(Timestamps::usual(scts).bytes());
        }
        Some(Credentials {
            chain: chain.into(),
            stapled,
            signature_bytes: self.separate.map(|(_, signature)| signature),
        })
    }

    fn signer(&self, guess: Guess) -> Option<&'static Signature> {
        let chain = self.estimate.estimated_bytes;
        let signature = match self.separate {
            Some((_, signature)) => signature,
            None if chain > *RSA_CHAIN_BYTES.end() => self.estimate.max_bytes.saturating_sub(chain),
            None if RSA_CHAIN_BYTES.contains(&chain) && guess != Guess::More => {
                return signature_named("rsa2048");
            }
            None => return signature_named("p256"),
        };
        let signers = SIGNERS.into_iter().filter_map(signature_named);
        signers.min_by_key(|signer| signer.signature_bytes.abs_diff(signature))
    }
}

/// Rule: a certificate too long for the leaf's algorithm holds an issuer's longer signature.
fn issuer_signature(der_bytes: u32, signer: &Signature, guess: Guess) -> u32 {
    let rest = der_bytes.saturating_sub(signer.key_bytes + signer.signature_bytes);
    match guess == Guess::Fewer || rest > MOST_REST_BYTES {
        true => signer.signature_bytes + rest.saturating_sub(USUAL_REST_BYTES),
        false => signer.signature_bytes,
    }
}

/// Rule: a chain has two certificates if two can fit, and more if usual ones would not fill it.
fn certificate_count(bytes: u32, signer: &Signature, guess: Guess) -> u32 {
    let material = signer.key_bytes + signer.signature_bytes;
    let most = (bytes / (material + LEAST_REST_BYTES)).max(1);
    let usual = material + USUAL_REST_BYTES;
    let likely = ((bytes + usual / 2) / usual).clamp(2, MOST_LIKELY_CERTIFICATES);
    match guess {
        Guess::Fewer => (likely - 1).min(2),
        Guess::Likely => likely,
        Guess::More => likely + 1,
    }
    .min(most)
}

/// What a side sent, if that could be read.
pub(super) fn read(handshake: &Handshake, side: Side) -> Option<Credentials<'_>> {
    let (chain, stapled) = match side {
        Side::Server => (&handshake.server_certificates, Stapled::of(handshake)),
        Side::Client => (&handshake.client_certificates, Stapled::default()),
    };
    let verify = message_bytes(handshake, side, &[CERTIFICATE_VERIFY]);
    Some(Credentials {
        chain: chain.as_deref()?.into(),
        stapled,
        signature_bytes: u32::try_from(verify - 8).ok(),
    })
}

pub(super) fn message_bytes(handshake: &Handshake, side: Side, kinds: &[u8]) -> i64 {
    let messages = handshake
        .messages
        .iter()
        .filter(|message| message.from == side && kinds.contains(&message.kind));
    messages.map(|message| i64::from(message.bytes)).sum()
}
