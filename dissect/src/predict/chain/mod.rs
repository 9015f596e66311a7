//! What a certificate chain costs on the wire, and what is wrong with it.
//!
//! A [`Survey`] collects the distinct chains of files and handshakes, and gives an
//! [`Assessment`] of each.

mod acceptance;
mod assessment;
mod conditions;
mod expect;

mod forecast;
mod plan;
mod sighting;
mod subject;
mod survey;

pub use super::certificates::file::{CertificateFile, FileError};
pub use super::certificates::reissue::{MerkleForm, Reissue};
pub use assessment::{
    Assessment, Basis, CompressedSize, Improvement as Remedy, Reissuance, SplitCertificate,
};
pub use conditions::{Conditions, Options, Stack, WindowSource};
pub use forecast::Forecast;
pub use plan::{Cost, Costed, Deployment, Plan};
pub use survey::Survey;

pub use crate::pki::x509::merkle::MerkleProof;
