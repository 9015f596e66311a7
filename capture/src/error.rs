//! Why an input cannot be used.

use std::io::{self, ErrorKind};
use std::path::Path;

/// An input that cannot be used. The message names the input, the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused to open or read it.
    #[error("cannot read {name}: {cause}{}", remedy(cause))]
    Read { name: String, cause: io::Error },

    /// The input holds something else.
    #[error("{name} is {found}. {remedy}")]
    WrongFormat {
        name: String,
        found: &'static str,
        remedy: &'static str,
    },
}

impl Error {
    pub(crate) fn read(path: &Path, cause: io::Error) -> Self {
        let name = name_of(path);
        Self::Read { name, cause }
    }
}

/// How messages refer to an input.
pub(crate) fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        return "standard input".to_owned();
    }
    path.display().to_string()
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn remedy(cause: &io::Error) -> &'static str {
    const EMFILE: i32 = 24;
    match cause.kind() {
        ErrorKind::NotFound => ". Check the path",
        ErrorKind::PermissionDenied => ". Make it readable for this user, with chown or chmod",
        ErrorKind::IsADirectory => ". Name the files in it",
        _ if cfg!(unix) && cause.raw_os_error() == Some(EMFILE) => {
            ". Captures that overlap in time are open together: raise `ulimit -n`"
        }
        _ => "",
    }
}
