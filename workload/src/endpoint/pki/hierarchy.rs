//! A fresh root with its intermediates, in the shape that the settings ask for.

use super::Identity;
use super::issue::{Fallible, Role, Subject};
use crate::endpoint::{Settings, SignatureAlgorithm};

/// The padding extension takes about this many bytes even when it is empty.
const MIN_PADDING: usize = 20;

pub(super) struct Hierarchy {
    pub(super) root: Vec<u8>,
    /// The leaves' issuer first.
    intermediates: Vec<Vec<u8>>,
    issuer: Subject,
    leaf_algorithm: SignatureAlgorithm,
}

impl Hierarchy {
    pub(super) fn generate(settings: &Settings) -> Fallible<Self> {
        let algorithm = |height: usize| {
            let named = &settings.issuer_sig;
            *named.get(height).or(named.last()).unwrap_or(&settings.sig)
        };
        let top = settings.chain_depth.saturating_sub(1);
        let mut issuer = Subject::new("tlsprof root", algorithm(top))?;
        let root = issuer.issue(&issuer, Role::Authority, 0)?;
        let mut intermediates = Vec::new();
        for height in (0..top).rev() {
            let name = format!("tlsprof intermediate {}", top - height);
            let subject = Subject::new(&name, algorithm(height))?;
            intermediates.insert(0, issuer.issue(&subject, Role::Authority, 0)?);
            issuer = subject;
        }
        Ok(Self {
            root,
            intermediates,
            issuer,
            leaf_algorithm: settings.sig,
        })
    }

    /// A new leaf with its chain, padded to `chain_bytes` unless it is larger already.
    pub(super) fn identity(
        &self,
        name: &str,
        role: Role<'_>,
        chain_bytes: Option<usize>,
    ) -> Fallible<Identity> {
        let subject = Subject::new(name, self.leaf_algorithm)?;
        let above: usize = self.intermediates.iter().map(Vec::len).sum();
        let wanted = chain_bytes.unwrap_or(0).saturating_sub(above);
        let leaf = padded_leaf(&self.issuer, &subject, role, wanted)?;
        Ok(Identity {
            chain: [&[leaf], &self.intermediates[..]].concat(),
            key: subject.key.pkcs8,
        })
    }
}

/// A leaf that is its own issuer.
pub(super) fn self_signed(settings: &Settings, role: Role<'_>) -> Fallible<Identity> {
    let subject = Subject::new("tlsprof self-signed", settings.sig)?;
    let leaf = padded_leaf(&subject, &subject, role, settings.chain_bytes.unwrap_or(0))?;
    Ok(Identity {
        chain: vec![leaf],
        key: subject.key.pkcs8,
    })
}

fn padded_leaf(
    issuer: &Subject,
    subject: &Subject,
    role: Role<'_>,
    wanted: usize,
) -> Fallible<Vec<u8>> {
    let mut leaf = issuer.issue(subject, role, 0)?;
    if wanted >= leaf.len() + MIN_PADDING {
        // DER lengths grow in steps, and ECDSA and Falcon signatures vary in size.
        let mut padding = 0;
        for _ in 0..64 {
            padding = (padding + wanted).saturating_sub(leaf.len()).max(1);
            leaf = issuer.issue(subject, role, padding)?;
            if leaf.len() == wanted {
                break;
            }
        }
    }
    Ok(leaf)
}
