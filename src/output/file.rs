//! A file that the user named for a result.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::draft::{Access, Draft, Scrap, resolve};

/// The file holds a result only after [`Self::finish`], or as far as [`Self::keep_so_far`] says.
#[derive(Debug)]
pub(crate) struct ResultFile {
    file: File,
    path: PathBuf,
    state: State,
    /// The length to which a failure cuts it back.
    whole_bytes: u64,
}

#[derive(Debug)]
enum State {
    New(Draft),
    Replacing(Draft),
    /// Written under its own name, and removed or emptied if the command fails.
    InPlace(Scrap),
    /// In place, and kept even if the command fails.
    Growing,
    /// A pipe or a device, or a file that is finished.
    Settled,
}

impl ResultFile {
    /// Refuses a file that holds anything, unless `force` is set. Returns whether it does.
    pub(super) fn check(path: &Path, force: bool) -> anyhow::Result<bool> {
        let holds_results = fs::metadata(path).is_ok_and(|old| old.is_file() && old.len() > 0);
        ensure!(
            force || !holds_results,
            "{} already exists; name another file, or add --force to replace it",
            path.display()
        );
        Ok(holds_results)
    }

    pub(crate) fn create(path: &Path, force: bool, access: Access) -> anyhow::Result<Self> {
        let holds_results = Self::check(path, force)?;
        let (name, old) = (path.display(), fs::metadata(path).ok());
        let open = || match old {
            None => Draft::create(path, access).map(|(draft, file)| (file, State::New(draft))),
            Some(_) if holds_results => {
                Draft::create(path, access).map(|(draft, file)| (file, State::Replacing(draft)))
            }
            // Whoever made an empty file may hold it open, or have no right to its folder.
            Some(old) if old.is_file() => {
                let is_secret = access == Access::Owner;
                let file = File::options().read(is_secret).write(true).open(path)?;
                #[cfg(unix)]
                if is_secret {
                    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
                }
                Ok((file.try_clone()?, State::InPlace(Scrap::contents(file))))
            }
            Some(_) => Ok((File::create(path)?, State::Settled)),
        };
        let (file, state) = open().with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            file,
            path: resolve(path),
            state,
            whole_bytes: 0,
        })
    }

    /// Lets others follow a new file as it grows. An older one still stays until the end.
    pub(crate) fn show_as_it_grows(&mut self) -> io::Result<()> {
        self.state = match std::mem::replace(&mut self.state, State::Settled) {
            State::New(draft) => {
                draft.commit()?;
                State::InPlace(Scrap::file(self.path.clone()))
            }
            other => other,
        };
        Ok(())
    }

    /// For live traffic, which cannot be had again: what is written so far outlasts a failure.
    pub(crate) fn keep_so_far(&mut self) -> io::Result<()> {
        self.state = match std::mem::replace(&mut self.state, State::Settled) {
            State::InPlace(scrap) => {
                scrap.keep();
                State::Growing
            }
            other => other,
        };
        if matches!(self.state, State::Growing) {
            self.whole_bytes = self.file.stream_position()?;
        }
        Ok(())
    }

    pub(crate) fn finish(mut self) -> io::Result<()> {
        match std::mem::replace(&mut self.state, State::Settled) {
            State::New(draft) | State::Replacing(draft) => {
                draft.secure(&self.file)?;
                draft.commit()?;
            }
            State::InPlace(scrap) => scrap.keep(),
            State::Growing | State::Settled => {}
        }
        Ok(())
    }

    /// Another handle on the open file, which shares its position.
    pub(crate) fn handle(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Whether finishing needs write permission on the file's folder.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn is_draft(&self) -> bool {
        matches!(self.state, State::New(_) | State::Replacing(_))
    }
}

impl Drop for ResultFile {
    fn drop(&mut self) {
        // The command may no longer have the right to remove it.
        if matches!(self.state, State::Growing | State::InPlace(_)) {
            let _ = self.file.set_len(self.whole_bytes);
        }
    }
}
