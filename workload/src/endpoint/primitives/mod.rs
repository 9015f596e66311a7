//! Each algorithm's operations alone, through the same code that the handshakes use.

mod memory;

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde::Serialize;
use x509_cert::SubjectPublicKeyInfo;
use x509_cert::der::Decode;

use super::provider::{self, ALGORITHMS, KeyPair, group, load_key};
use super::{Error, KeyExchange, SignatureAlgorithm};

/// What CertificateVerify signs with SHA-384 as the transcript's hash.
const MESSAGE: [u8; 146] = [0x20; 146];

/// An algorithm to measure.
#[derive(Clone, Copy, Debug, derive_more::Display)]
pub enum Primitive {
    KeyExchange(KeyExchange),
    Signature(SignatureAlgorithm),
}

/// An operation is repeated until it has had this many calls or this much time.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    pub calls: usize,
    pub time: Duration,
}

/// One operation of one algorithm.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// `key_exchange` or `signature`.
    pub kind: &'static str,
    pub algorithm: String,
    pub operation: &'static str,
    pub calls: usize,
    pub median_us: f64,
    /// None with fewer than 100 calls.
    pub p99_us: Option<f64>,
    /// What the operation gives to send: a public key, a ciphertext or a signature.
    pub output_bytes: Option<usize>,
    /// The stack and heap that one call writes to, in whole pages.
    pub peak_memory_bytes: Option<u64>,
}

impl Primitive {
    /// Times the algorithm's three operations. Memory is measured only in a process with no other
    /// thread.
    pub fn measure(self, effort: Effort) -> Result<[Measurement; 3], Error> {
        provider::warm_up();
        let bench = Bench {
            primitive: self,
            effort,
        };
        match self {
            Self::KeyExchange(kx) => bench.key_exchange(kx),
            Self::Signature(algorithm) => bench.signature(algorithm),
        }
    }
}

struct Bench {
    primitive: Primitive,
    effort: Effort,
}

type Fallible<T> = Result<T, rustls::Error>;

impl Bench {
    fn key_exchange(&self, kx: KeyExchange) -> Result<[Measurement; 3], Error> {
        let group = group(kx);
        let (client, keypair) = self.repeat("keypair", || group.start())?;
        let share = client.pub_key();
        let (server, encaps) = self.repeat("encaps", || group.start_and_complete(share))?;
        // Completing uses the client's key up, so each call needs an exchange of its own.
        let exchange = || {
            let client = group.start()?;
            Ok((group.start_and_complete(client.pub_key())?.pub_key, client))
        };
        let (_, decaps) = self.repeat_on("decaps", exchange, |(reply, client)| {
            client.complete(&reply)
        })?;
        Ok([
            keypair.giving(share),
            encaps.giving(&server.pub_key),
            decaps,
        ])
    }

    fn signature(&self, algorithm: SignatureAlgorithm) -> Result<[Measurement; 3], Error> {
        let unusable = || Error::Tls(format!("{algorithm} made a key that it cannot use"));
        let scheme = algorithm.code.into();
        let verifier = ALGORITHMS.mapping.iter().find(|entry| entry.0 == scheme);
        let verifier = verifier.ok_or_else(unusable)?.1[0];

        let (key, keypair) = self.repeat("keypair", || KeyPair::generate(algorithm))?;
        let public = SubjectPublicKeyInfo::from_der(&key.public).map_err(|_| unusable())?;
        let public = public.subject_public_key.raw_bytes();
        let signer = load_key(&key.pkcs8)?
            .choose_scheme(&[scheme])
            .ok_or_else(unusable)?;
        let (signature, sign) = self.repeat("sign", || signer.sign(&MESSAGE))?;
        let ((), verify) = self.repeat("verify", || {
            let verdict = verifier.verify_signature(public, &MESSAGE, &signature);
            verdict.map_err(|_| rustls::CertificateError::BadSignature.into())
        })?;
        Ok([keypair.giving(public), sign.giving(&signature), verify])
    }

    fn repeat<T>(
        &self,
        operation: &'static str,
        call: impl Fn() -> Fallible<T>,
    ) -> Fallible<(T, Measurement)> {
        self.repeat_on(operation, || Ok(()), |()| call())
    }

    /// Times `call` and not `prepare`. Returns the last result too.
    fn repeat_on<I, T>(
        &self,
        operation: &'static str,
        prepare: impl Fn() -> Fallible<I>,
        call: impl Fn(I) -> Fallible<T>,
    ) -> Fallible<(T, Measurement)> {
        let (mut times, mut spent) = (Vec::new(), Duration::ZERO);
        let last = loop {
            let input = prepare()?;
            let start = Instant::now();
            let output = black_box(call(input))?;
            let time = start.elapsed();
            times.push(time);
            spent += time;
            if times.len() >= self.effort.calls || spent >= self.effort.time {
                break output;
            }
        };
        times.sort_unstable();
        let percentile =
            |p: usize| times[(times.len() * p).div_ceil(100) - 1].as_nanos() as f64 / 1e3;
        let input = prepare()?;
        let measurement = Measurement {
            kind: match self.primitive {
                Primitive::KeyExchange(_) => "key_exchange",
                Primitive::Signature(_) => "signature",
            },
            algorithm: self.primitive.to_string(),
            operation,
            calls: times.len(),
            median_us: percentile(50),
            p99_us: (times.len() >= 100).then(|| percentile(99)),
            output_bytes: None,
            peak_memory_bytes: memory::written_by(|| black_box(call(input)).is_ok()),
        };
        Ok((last, measurement))
    }
}

impl Measurement {
    fn giving(mut self, output: &[u8]) -> Self {
        self.output_bytes = Some(output.len());
        self
    }
}
