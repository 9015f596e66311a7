//! What a certificate chain costs on the wire, and what is wrong with it.
//!
//! A [`Survey`] collects the distinct chains of files and handshakes, and gives an
//! [`Assessment`] of each.

mod acceptance;
mod assessment;
mod conditions;
mod expect;
mod file;

mod forecast;
mod order;
mod plan;
mod reissue;
mod sighting;
mod sizes;
mod subject;
mod survey;

pub use assessment::{
    Assessment, Basis, CompressedSize, Improvement as Remedy, Reissuance, SplitCertificate,
};
pub use conditions::{Conditions, Options, Stack, WindowSource};
pub use file::{CertificateFile, FileError};
pub use forecast::Forecast;
pub use plan::{Cost, Costed, Deployment, Plan};
pub use reissue::{MerkleForm, Reissue};
pub(crate) use reissue::{Stapled, Timestamps, USUAL_SCTS};
pub(crate) use sizes::leaf_signatures;
pub use survey::Survey;

pub use crate::pki::x509::merkle::MerkleProof;
