//! The two files that a profiled program needs: the library, and the channel that it writes to.

use std::ffi::{OsString, c_void};
use std::fs::{self, File, Permissions};
use std::io;
use std::num::NonZeroUsize;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::sys::mman::{MapFlags, ProtFlags, mmap, munmap};
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use super::channel::{self, Channel, Next};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
const BYTES: NonZeroUsize = NonZeroUsize::new(size_of::<Channel>()).unwrap();
/// A writer that has not finished its batch by then was killed or stopped in the middle.
const LONGEST_WRITE: Duration = Duration::from_secs(1);

/// Dropping it removes the files. A process that has mapped them carries on unharmed.
pub struct Installation {
    library: TempDir,
    channel: TempDir,
    mapping: NonNull<c_void>,
}

// SAFETY: the mapping is only used as a `Channel`, which is all atomics.
unsafe impl Sync for Installation {}

/// The one reader of the channel.
pub struct Reader<'a> {
    channel: &'a Channel,
    batch: Vec<u64>,
    stuck_since: Option<Instant>,
}

impl Installation {
    pub fn new(all_secrets: bool) -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("it needs glibc, on x86-64 or AArch64"));
        }
        let library = in_temporary_folder(|folder| {
            let path = folder.as_os_str().as_encoded_bytes();
            // The loader splits its list at these, and maps the file as code.
            if path.contains(&b' ')
                || path.contains(&b':')
                || statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC)
            {
                return Err(io::Error::other(
                    "no temporary folder can hold a library; set TMPDIR",
                ));
            }
            // The program may change its user, and then start another.
            fs::write(folder.join("preload.so"), LIBRARY)?;
            fs::set_permissions(folder.join("preload.so"), Permissions::from_mode(0o644))?;
            fs::set_permissions(folder, Permissions::from_mode(0o755))
        });
        let (library, ()) = library?;
        let (channel, mapping) = in_temporary_folder(|folder| {
            let mut options = File::options();
            let file = options
                .read(true)
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(folder.join("channel"))?;
            // A page that a full file system cannot give would be a SIGBUS in the program.
            nix::fcntl::posix_fallocate(&file, 0, BYTES.get() as i64)?;
            let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
            // SAFETY: this maps a new range, of a file that only this user can open.
            Ok(unsafe { mmap(None, BYTES, protection, MapFlags::MAP_SHARED, &file, 0) }?)
        })?;
        let installation = Self {
            library,
            channel,
            mapping,
        };
        installation
            .shared()
            .all_secrets
            .store(all_secrets.into(), Relaxed);
        Ok(installation)
    }

    /// The user's own preloads stay first, as a sanitizer's must.
    pub fn apply_to(&self, command: &mut Command) {
        let mut preloads: OsString = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        if !preloads.is_empty() {
            preloads.push(":");
        }
        preloads.push(self.library.path().join("preload.so"));
        command
            .env("LD_PRELOAD", preloads)
            .env(channel::VARIABLE, self.channel.path().join("channel"));
    }

    /// Whether some process has begun to use OpenSSL 3 or 4.
    pub fn has_entered(&self) -> bool {
        self.shared().entered.load(Relaxed) != 0
    }

    /// Batches that found the channel full.
    pub fn dropped(&self) -> u64 {
        self.shared().dropped.load(Relaxed)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            channel: self.shared(),
            batch: Vec::new(),
            stuck_since: None,
        }
    }

    fn shared(&self) -> &Channel {
        // SAFETY: the mapping is aligned, as long as a `Channel`, and lives as long as `self`. Any
        // bytes are a valid one.
        unsafe { self.mapping.cast().as_ref() }
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it outlives `self`.
        let _ = unsafe { munmap(self.mapping, BYTES.get()) };
    }
}

impl Reader<'_> {
    /// `is_last` says that no writer will finish any more.
    pub fn next(&mut self, is_last: bool) -> Option<&[u64]> {
        match self.channel.receive(&mut self.batch) {
            Next::Batch => self.stuck_since = None,
            Next::Unfinished
                if is_last
                    || self.stuck_since.get_or_insert_with(Instant::now).elapsed()
                        > LONGEST_WRITE =>
            {
                self.channel.skip();
                self.stuck_since = None;
                self.batch.clear();
            }
            Next::Unfinished | Next::Nothing => return None,
        }
        Some(&self.batch)
    }
}

/// Memory comes first, so that no disk can make the program wait.
fn in_temporary_folder<T>(fill: impl Fn(&Path) -> io::Result<T>) -> io::Result<(TempDir, T)> {
    let attempt = |parent: PathBuf| {
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix("tlsprof-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        fill(folder.path()).map(|made| (folder, made))
    };
    attempt("/dev/shm".into())
        .or_else(|_| attempt(std::env::temp_dir()))
        .or_else(|_| attempt("/var/tmp".into()))
}
