//! What a certificate chain costs on the wire, and what is wrong with it.
//!
//! A [`Survey`] collects the distinct chains of files and handshakes, and gives an
//! [`Assessment`] of each.

mod acceptance;
mod assessment;
mod conditions;
mod expect;

mod forecast;
mod path;
mod plan;
mod sighting;
mod subject;
mod survey;
mod tail;

pub use super::certificates::file::{CertificateFile, FileError};
pub use super::certificates::reissue::{MerkleForm, Reissue};
pub use assessment::{
    Assessment, Basis, CompressedSize, Improvement as Remedy, Reissuance, SplitCertificate,
    UnderLoss,
};
pub use conditions::{Conditions, Options, Stack, WindowSource};
pub use forecast::Forecast;
pub use path::Path;
pub use plan::{Cost, Costed, Deployment, Plan};
pub use survey::Survey;
pub use tail::{Percentiles, Tail};

pub use crate::pki::x509::merkle::MerkleProof;
