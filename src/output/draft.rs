//! Files that appear whole or not at all.
//!
//! Whatever is unfinished is a [`Scrap`], which is undone when it is dropped or when a signal
//! ends the program.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock};

use tempfile::TempPath;

static SCRAPS: Mutex<BTreeMap<u64, Undo>> = Mutex::new(BTreeMap::new());
/// Read while several files change together, and written when the program ends.
static STEP: RwLock<()> = RwLock::new(());

/// Who may read a new file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// As for the file that it replaces, or else as the umask says.
    Usual,
    /// Only the owner, because the file holds secrets.
    Owner,
}

/// A file under a hidden name beside its place.
#[derive(Debug)]
pub(crate) struct Draft {
    hidden: PathBuf,
    scrap: Scrap,
    place: PathBuf,
    replaces: bool,
}

impl Draft {
    /// A link at `path` is followed, so that it leads to the new file as it did to the old.
    pub(crate) fn create(path: &Path, access: Access) -> io::Result<(Self, File)> {
        let place = resolve(path);
        let old = fs::metadata(&place).ok();
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tlsprof-").suffix(".partial");
        let open = |hidden: &Path| create_new(hidden, access);
        let (file, hidden, scrap) = without_interruption(|| {
            let made = builder.make_in(place.parent().unwrap_or(&place), open)?;
            let (file, hidden) = made.keep()?;
            io::Result::Ok((file, hidden.clone(), Scrap::file(hidden)))
        })?;
        if let Some(old) = old.as_ref().filter(|_| access == Access::Usual) {
            inherit(&hidden, old)?;
        }
        let draft = Self {
            hidden,
            scrap,
            place,
            replaces: old.is_some(),
        };
        Ok((draft, file))
    }

    /// A draft that holds `bytes`.
    pub(crate) fn of(path: &Path, bytes: &[u8], access: Access) -> io::Result<Self> {
        let (draft, mut file) = Self::create(path, access)?;
        file.write_all(bytes)?;
        draft.secure(&file)?;
        Ok(draft)
    }

    /// Some file systems find the disk full only now, and a crash must not leave an empty file
    /// in the place of a good one.
    pub(crate) fn secure(&self, file: &File) -> io::Result<()> {
        if self.replaces {
            file.sync_all()?;
        }
        Ok(())
    }

    /// Gives the file its real name. A file that has appeared there meanwhile is not replaced.
    pub(crate) fn commit(self) -> io::Result<()> {
        if self.replaces {
            fs::rename(&self.hidden, &self.place)?;
        } else {
            TempPath::try_from_path(&self.hidden)?.persist_noclobber(&self.place)?;
        }
        self.scrap.keep();
        Ok(())
    }
}

/// Writes a file that is never seen half written.
pub(crate) fn write(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    Draft::of(path, bytes, access)?.commit()
}

/// Creates a file that must not exist yet.
pub(crate) fn create_new(path: &Path, access: Access) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    if access == Access::Owner {
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    options.read(true).write(true).create_new(true).open(path)
}

/// Gives a new file the mode of the one that it replaces and, where that is allowed, its owner.
pub(crate) fn inherit(new: &Path, old: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, chown};
        let _ = chown(new, None, Some(old.gid()));
        let _ = chown(new, Some(old.uid()), None);
    }
    fs::set_permissions(new, old.permissions())
}

/// Where a path leads, whether or not anything is there yet.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    /// As many as Linux follows.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MOST_LINKS {
        if let Ok(real) = path.canonicalize() {
            return real;
        }
        let Some(parent) = path.parent() else { break };
        match (fs::read_link(&path), path.file_name()) {
            (Ok(target), _) => path = parent.join(target),
            (Err(_), Some(name)) => return resolve(parent).join(name),
            (Err(_), None) => return resolve(parent).parent().unwrap_or(parent).to_owned(),
        }
    }
    path
}

/// Something on disk that is undone unless it is kept.
#[derive(Debug)]
pub(crate) struct Scrap(u64);

#[derive(Debug)]
enum Undo {
    Remove(PathBuf),
    RemoveIfEmpty(PathBuf),
    #[cfg_attr(not(all(feature = "lab", target_os = "linux")), expect(dead_code))]
    RemoveWithContents(PathBuf),
    Empty(File),
}

impl Scrap {
    pub(crate) fn file(path: PathBuf) -> Self {
        Self::new(Undo::Remove(path))
    }

    /// A folder that is removed only if it is still empty.
    pub(crate) fn empty_folder(path: PathBuf) -> Self {
        Self::new(Undo::RemoveIfEmpty(path))
    }

    /// What is written into a file that was empty.
    pub(crate) fn contents(file: File) -> Self {
        Self::new(Undo::Empty(file))
    }

    /// Makes a hidden folder in `parent`, which is removed with all its contents.
    #[cfg(all(feature = "lab", target_os = "linux"))]
    pub(crate) fn hidden_folder(parent: &Path) -> io::Result<(Self, PathBuf)> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".tlsprof-").suffix(".partial");
        without_interruption(|| {
            let made = builder.make_in(parent, |path| fs::create_dir(path))?;
            let ((), path) = made.keep()?;
            Ok((Self::new(Undo::RemoveWithContents(path.clone())), path))
        })
    }

    fn new(undo: Undo) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        scraps().insert(number, undo);
        Self(number)
    }

    pub(crate) fn keep(self) {
        scraps().remove(&self.0);
    }
}

impl Drop for Scrap {
    fn drop(&mut self) {
        if let Some(undo) = scraps().remove(&self.0) {
            undo.run();
        }
    }
}

impl Undo {
    /// The command has failed already, and a second error would hide the first.
    fn run(self) {
        let _ = match self {
            Self::Remove(path) => fs::remove_file(path),
            Self::RemoveIfEmpty(path) => fs::remove_dir(path),
            Self::RemoveWithContents(path) => fs::remove_dir_all(path),
            Self::Empty(file) => file.set_len(0),
        };
    }
}

/// Runs a short step that [`abandon_all`] must not cut in two. It must not be nested.
pub(crate) fn without_interruption<T>(step: impl FnOnce() -> T) -> T {
    let _running = STEP.read().unwrap_or_else(PoisonError::into_inner);
    step()
}

/// Undoes every scrap, the latest first, and then lets `end` end the program.
pub(crate) fn abandon_all(end: impl FnOnce()) {
    let _no_more_steps = STEP.write();
    let mut scraps = scraps();
    while let Some((_, undo)) = scraps.pop_last() {
        undo.run();
    }
    end();
}

fn scraps() -> MutexGuard<'static, BTreeMap<u64, Undo>> {
    SCRAPS.lock().unwrap_or_else(PoisonError::into_inner)
}
