//! Tells certificate files from captures by their content, and reads the former.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use tlsprof_dissect::Certificate;
use tlsprof_dissect::chain::CertificateFile;

use crate::output;

/// Some seventy times a bundle of all public roots.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What one argument turned out to be.
pub(super) enum Source {
    Certificates {
        name: String,
        chain: Vec<Certificate>,
    },
    /// A capture or a run's folder, of which nothing has been consumed.
    Capture(PathBuf),
    /// A capture that comes through a pipe, behind a pipe of our own that replays its start.
    #[cfg(unix)]
    Relayed(io::PipeReader),
}

impl Source {
    pub(super) fn open(path: &Path) -> anyhow::Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = match is_stdin {
            true => "standard input".to_owned(),
            false => path.display().to_string(),
        };
        let source = match is_stdin {
            true => Self::from_stdin(&name),
            false => Self::from_path(path, &name),
        };
        source.with_context(|| format!("cannot read {name}"))
    }

    /// The chain in a file that must not be a capture.
    pub(super) fn certificates(path: &Path) -> anyhow::Result<(String, Vec<Certificate>)> {
        match Self::open(path)? {
            Self::Certificates { name, chain } => Ok((name, chain)),
            _ => bail!(
                "{} is not a certificate file; --expect takes PEM, DER or PKCS#7",
                path.display()
            ),
        }
    }

    /// The path under which a capture can be read while `self` lives.
    pub(super) fn capture(&self) -> Option<PathBuf> {
        match self {
            Self::Certificates { .. } => None,
            Self::Capture(path) => Some(path.clone()),
            #[cfg(unix)]
            Self::Relayed(pipe) => {
                Some(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(pipe)).into())
            }
        }
    }

    fn from_stdin(name: &str) -> anyhow::Result<Self> {
        ensure!(
            !io::stdin().is_terminal(),
            "it is a terminal. Name a file, or pipe one in"
        );
        // The process has one buffer for standard input, so a look at it consumes nothing.
        let mut stdin = io::stdin().lock();
        match CertificateFile::recognises(stdin.fill_buf()?) {
            true => Self::read(stdin, name),
            false => Ok(Self::Capture("-".into())),
        }
    }

    fn from_path(path: &Path, name: &str) -> anyhow::Result<Self> {
        if path.is_dir() {
            return Ok(Self::Capture(path.to_owned()));
        }
        let mut file = BufReader::new(File::open(path)?);
        if CertificateFile::recognises(file.fill_buf()?) {
            return Self::read(file, name);
        }
        #[cfg(unix)]
        if !path.is_file() {
            let (reader, mut writer) = io::pipe()?;
            std::thread::spawn(move || io::copy(&mut file, &mut writer));
            return Ok(Self::Relayed(reader));
        }
        Ok(Self::Capture(path.to_owned()))
    }

    fn read(reader: impl Read, name: &str) -> anyhow::Result<Self> {
        let mut bytes = Vec::new();
        reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is not a capture, and is over the {} MiB that a certificate file may have",
            MAX_FILE_BYTES >> 20
        );
        let file = CertificateFile::parse(&bytes)?;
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
