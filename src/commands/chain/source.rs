//! Tells certificate files from captures by their content, and reads the former.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use tlsprof_capture::{Input, text};
use tlsprof_dissect::Certificate;
use tlsprof_dissect::chain::CertificateFile;

use crate::output;

/// Some seventy times a bundle of all public roots.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What one argument turned out to be.
pub(in crate::commands) enum Source {
    Certificates {
        name: String,
        chain: Vec<Certificate>,
    },
    /// A capture, of which nothing has been used up, or else a run's folder.
    Capture(Option<Input>),
}

impl Source {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        if path.is_dir() {
            return Ok(Self::Capture(None));
        }
        let input = Input::open(path)?;
        let is_certificates = CertificateFile::recognises(input.start());
        if input.is_capture() || input.is_stored_results() || !is_certificates {
            return Ok(Self::Capture(Some(input)));
        }
        let name = input.name();
        Self::read(input.into_bytes()?, &name).with_context(|| format!("cannot read {name}"))
    }

    /// The chain in a file that must not be a capture.
    pub(in crate::commands) fn certificates(
        path: &Path,
        flag: &str,
    ) -> anyhow::Result<(String, Vec<Certificate>)> {
        match Self::open(path)? {
            Self::Certificates { name, chain } => Ok((name, chain)),
            Self::Capture(_) => bail!(
                "{} is not a certificate file; {flag} takes PEM, DER or PKCS#7",
                path.display()
            ),
        }
    }

    fn read(reader: impl Read, name: &str) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is not a capture, and is over the {} MiB that a certificate file may have",
            MAX_FILE_BYTES >> 20
        );
        let file = CertificateFile::parse(&bytes, &text::decode(&bytes))?;
        if file.has_private_key {
            output::note(format_args!(
                "{name} also holds a private key, which was ignored"
            ));
        }
        Ok(Self::Certificates {
            name: name.to_owned(),
            chain: file.certificates,
        })
    }
}
