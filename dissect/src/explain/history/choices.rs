//! What one server chose in its handshakes, which is all that it is seen to accept.

use smallvec::SmallVec;

use super::Hello;
use crate::base::limits::CHOICES;

/// What a server chose in one handshake.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub(crate) version: Option<u16>,
    pub(crate) group: Option<u16>,
    pub(crate) signature_scheme: Option<u16>,
    /// The size of a CertificateVerify that could not be read.
    pub(crate) proof_bytes: Option<u32>,
    pub(crate) cipher_suite: Option<u16>,
    pub(crate) protocol: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Choices {
    pub(crate) versions: Chosen<u16>,
    pub(crate) groups: Chosen<u16>,
    pub(crate) signature_schemes: Chosen<u16>,
    /// Of the CertificateVerify messages that could not be read.
    pub(crate) shortest_proof_bytes: Option<u32>,
    pub(crate) cipher_suites: Chosen<u16>,
    pub(crate) protocols: Chosen<String>,
    /// Hashes of the names that it served.
    pub(crate) names: Chosen<u64>,
    pub(crate) serves_without_name: bool,
    /// The latest hello that it served.
    pub(crate) frame: u64,
}

/// The distinct values of one dimension, up to one more than [`CHOICES`].
#[derive(Debug, Default)]
pub(crate) struct Chosen<T>(SmallVec<[T; 2]>);

impl Choices {
    pub(super) fn add(&mut self, choice: Choice, hello: Hello) {
        self.versions.add(choice.version);
        self.groups.add(choice.group);
        self.signature_schemes.add(choice.signature_scheme);
        self.shortest_proof_bytes = self
            .shortest_proof_bytes
            .into_iter()
            .chain(choice.proof_bytes)
            .min();
        self.cipher_suites.add(choice.cipher_suite);
        self.protocols.add(choice.protocol);
        self.names.add(hello.name);
        self.serves_without_name |= hello.name.is_none();
        self.frame = hello.frame;
    }
}

impl<T: PartialEq> Chosen<T> {
    fn add(&mut self, value: Option<T>) {
        let new = value.filter(|value| self.0.len() <= CHOICES && !self.0.contains(value));
        self.0.extend(new);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All the values, if there are a few and none of them is offered.
    pub(crate) fn unless_any(&self, is_offered: impl Fn(&T) -> bool) -> Option<&[T]> {
        ((1..=CHOICES).contains(&self.0.len()) && !self.0.iter().any(is_offered)).then_some(&self.0)
    }
}
