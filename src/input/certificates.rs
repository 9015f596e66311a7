//! Tells certificate files from captures by their content, and reads certificate files.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use tlsprof_capture::{Input, text};
use tlsprof_dissect::Certificate;
use tlsprof_dissect::chain::CertificateFile;

use crate::output;

/// Some seventy times a bundle of all public roots.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub(crate) fn holds_certificates(input: &Input) -> bool {
    !input.is_capture() && !input.is_stored_results() && CertificateFile::recognises(input.start())
}

/// The chain in the file that `flag` names, which must not be a capture.
pub(crate) fn named_by(flag: &str, path: &Path) -> anyhow::Result<Vec<Certificate>> {
    let input = Input::open(path).context(flag.to_owned())?;
    let name = input.name();
    ensure!(
        holds_certificates(&input),
        "{name} is not a certificate file; {flag} takes PEM, DER or PKCS#7"
    );
    read(input)
}

pub(crate) fn read(input: Input) -> anyhow::Result<Vec<Certificate>> {
    let (name, mut bytes) = (input.name(), Vec::new());
    let cannot_read = || format!("cannot read {name}");
    let mut stored = input.into_bytes()?.take(MAX_FILE_BYTES + 1);
    stored.read_to_end(&mut bytes).with_context(cannot_read)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{name} is not a capture, and is over the {} MiB that a certificate file may have",
        MAX_FILE_BYTES >> 20
    );
    let file = CertificateFile::parse(&bytes, &text::decode(&bytes)).with_context(cannot_read)?;
    if file.has_private_key {
        output::note(format!(
            "{name} also holds a private key, which was ignored"
        ));
    }
    Ok(file.certificates)
}
