//! Certificates and keys in files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tlsprof_capture::text;
use tlsprof_dissect::chain::CertificateFile;
use x509_cert::der::pem::{LineEnding, encode_string};

use crate::endpoint::Error;
use crate::endpoint::provider::load_key;

/// Far above a bundle of all public roots.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn read_certificates(path: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let bytes = read(path)?;
    let file = CertificateFile::parse(&bytes, &text::decode(&bytes));
    let certificates = file.map_err(|error| unusable(path, error))?.certificates;
    Ok(certificates.into_iter().map(|one| one.der).collect())
}

pub(super) fn read_key(path: &Path) -> Result<Vec<u8>, Error> {
    // Text that was pasted keeps its indentation.
    let text = text::decode(&read(path)?);
    let lines: String = text.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let key = PrivateKeyDer::from_pem_slice(lines.as_bytes());
    let key = key.map_err(|_| unusable(path, "it holds no unencrypted PEM private key"))?;
    load_key(key.secret_der()).map_err(|error| unusable(path, error))?;
    Ok(key.secret_der().to_vec())
}

pub(super) fn encode(label: &str, der: &[u8]) -> String {
    encode_string(label, LineEnding::LF, der).expect("the label is valid")
}

pub(super) fn encode_certificates(chain: &[Vec<u8>]) -> String {
    chain.iter().map(|der| encode("CERTIFICATE", der)).collect()
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let result = File::open(path).and_then(|f| f.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    result.map_err(|error| unusable(path, error))?;
    Ok(bytes)
}

fn unusable(path: &Path, cause: impl ToString) -> Error {
    Error::File {
        path: path.to_owned(),
        cause: cause.to_string(),
    }
}
