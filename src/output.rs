//! Where results and messages go.

use std::fmt::Display;
use std::io;

pub(crate) fn warn(message: impl Display) {
    eprintln!("warning: {message}");
}

pub(crate) fn error(message: impl Display) {
    eprintln!("error: {message}");
}

pub(crate) fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|e| e.downcast_ref::<io::Error>());
    causes.any(|e| e.kind() == io::ErrorKind::BrokenPipe)
}
