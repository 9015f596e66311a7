//! What is wrong with a chain.

use serde::Serialize;

use crate::model::{Remedy, named_enum};

/// A finding about a chain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flaw {
    pub code: FlawCode,
    /// It may quote a certificate, so reports escape it.
    pub message: String,
    /// The certificate at fault, counted from 1.
    pub certificate: Option<usize>,
    pub remedy: &'static str,
}

named_enum! {
    /// The kinds of finding about a chain.
    #[non_exhaustive]
    FlawCode {
        Unreadable = "chain-unreadable",
        Unexpected = "chain-unexpected",
        OverWindow = "over-initial-window",
        OverAmplification = "over-amplification-limit",
        WrongOrder = "wrong-order",
        RootSent = "root-sent",
        Duplicate = "duplicate-certificate",
        Unrelated = "unrelated-certificate",
        KeySize = "key-size-mismatch",
        SignatureSize = "signature-size-mismatch",
        UnknownAlgorithm = "unknown-algorithm",
        Malformed = "malformed-certificate",
        TooLong = "chain-too-long",
    }
}

impl Flaw {
    pub(super) fn new(code: FlawCode, message: String) -> Self {
        Self {
            code,
            message,
            certificate: None,
            remedy: code.remedy(),
        }
    }

    /// `predicate` continues a sentence that starts with the certificate at `index`.
    pub(super) fn about(index: usize, code: FlawCode, predicate: &str) -> Self {
        Self {
            certificate: Some(index + 1),
            ..Self::new(code, format!("Certificate {} {predicate}.", index + 1))
        }
    }
}

impl FlawCode {
    fn remedy(self) -> &'static str {
        match self {
            Self::Unreadable => "Capture whole handshakes in both directions, and pass --keylog.",
            Self::Unexpected => "Deploy the expected file, and reload every server.",
            Self::OverWindow => Remedy::RaiseInitcwnd.advice(),
            Self::OverAmplification => Remedy::AddressToken.advice(),
            Self::WrongOrder => "Put the leaf first, and each issuer after what it issued.",
            Self::RootSent | Self::Duplicate | Self::Unrelated => {
                Remedy::DropNeedlessCertificates.advice()
            }
            Self::KeySize | Self::SignatureSize => {
                "Check that the issuing software follows the version of the algorithm that it names."
            }
            Self::UnknownAlgorithm => "Check those sizes against the algorithm's specification.",
            Self::TooLong => "Name a server's chain, not a bundle of roots, or smaller algorithms.",
            Self::Malformed => "Check the file that the sender loads its chain from.",
        }
    }
}
