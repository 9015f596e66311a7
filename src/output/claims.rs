//! Keeps a command from writing over its own inputs, or twice to one file.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use anyhow::bail;

use super::draft::resolve;

/// The files that a command reads and writes, each with the name under which it was first met.
#[derive(Debug)]
pub(crate) struct Claims(HashMap<Place, (Use, String)>);

#[derive(Clone, Copy, Debug)]
enum Use {
    Input,
    Output,
}

/// The same for every path and link that leads to one file.
#[derive(Debug, PartialEq, Eq, Hash)]
enum Place {
    #[cfg(unix)]
    Inode {
        device: u64,
        number: u64,
    },
    Path(PathBuf),
}

impl Claims {
    /// `-` is standard input.
    pub(crate) fn reading(inputs: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let mut places = HashMap::new();
        for path in inputs {
            let (place, name) = match path.as_ref() {
                path if path == Path::new("-") => {
                    (Place::of_stream(std::io::stdin()), "standard input".into())
                }
                path => (Place::of(path), path.display().to_string()),
            };
            places.extend(place.map(|place| (place, (Use::Input, name))));
        }
        Self(places)
    }

    /// Claims a file that is to be written or removed.
    pub(crate) fn write(&mut self, path: &Path) -> anyhow::Result<()> {
        self.claim(Place::of(path), path.display().to_string())
    }

    /// The shell may have redirected standard output to a file.
    pub(crate) fn write_stdout(&mut self) -> anyhow::Result<()> {
        let place = Place::of_stream(std::io::stdout());
        self.claim(place, "standard output".into())
    }

    fn claim(&mut self, place: Option<Place>, name: String) -> anyhow::Result<()> {
        let claimed = place.and_then(|place| self.0.insert(place, (Use::Output, name.clone())));
        let Some((purpose, other)) = claimed else {
            return Ok(());
        };
        let alias = match other == name {
            true => String::new(),
            false => format!(" (as {other})"),
        };
        match purpose {
            Use::Input => bail!(
                "{name} is also an input{alias}, which even --force does not replace; write the results elsewhere"
            ),
            Use::Output => {
                bail!("{name} is also another output{alias}; give each result a place of its own")
            }
        }
    }
}

impl Place {
    /// None for a pipe or a device, which holds nothing to lose.
    fn of(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(found) if cfg!(unix) => Self::of_existing(&found),
            _ => Some(Self::Path(resolve(path))),
        }
    }

    #[cfg(unix)]
    fn of_existing(found: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let (device, number) = (found.dev(), found.ino());
        (found.is_file() || found.is_dir()).then_some(Self::Inode { device, number })
    }

    #[cfg(unix)]
    fn of_stream(stream: impl std::os::fd::AsFd) -> Option<Self> {
        let file = fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
        Self::of_existing(&file.metadata().ok()?)
    }

    #[cfg(not(unix))]
    fn of_existing(_: &Metadata) -> Option<Self> {
        None
    }

    #[cfg(not(unix))]
    fn of_stream<S>(_: S) -> Option<Self> {
        None
    }
}
