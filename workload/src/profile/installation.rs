//! The two files that a profiled program needs: the library, and the channel that it writes to.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;

use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use memmap2::MmapRaw;
use nix::sys::statvfs::{FsFlags, statvfs};
use tempfile::TempDir;

use super::channel::{self, Channel, Next};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

/// A writer that has not finished its batch by then was killed or stopped in the middle.
const MAX_WRITE: Duration = Duration::from_secs(1);

/// Dropping the value removes the files. A process that has mapped them carries on unharmed.
pub struct Installation {
    library: TempDir,
    channel: TempDir,
    mapping: MmapRaw,
}

/// The one reader of the channel.
pub struct Reader<'a> {
    channel: &'a Channel,
    batch: Vec<u64>,
    stuck_since: Option<Instant>,
}

impl Installation {
    pub fn new(all_secrets: bool) -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other(
                "profile needs glibc, on x86-64 or AArch64",
            ));
        }
        let (library, ()) = in_temporary_folder(|folder| {
            let path = folder.as_os_str().as_encoded_bytes();
            // The loader splits `LD_PRELOAD` at spaces and colons, and must map the file as
            // executable.
            let has_separator = path.contains(&b' ') || path.contains(&b':');
            if has_separator || statvfs(folder)?.flags().contains(FsFlags::ST_NOEXEC) {
                let why = "no temporary folder allows a library to be loaded; set TMPDIR";
                return Err(io::Error::other(why));
            }
            // The program may change its user, and then start another program.
            fs::write(folder.join("preload.so"), LIBRARY)?;
            fs::set_permissions(folder.join("preload.so"), Permissions::from_mode(0o644))?;
            fs::set_permissions(folder, Permissions::from_mode(0o755))
        })?;
        let (channel, mapping) = in_temporary_folder(|folder| {
            let mut options = File::options();
            options.read(true).write(true).create_new(true).mode(0o600);
            let file = options.open(folder.join("channel"))?;
            // A page that a full file system cannot give would be a SIGBUS in the program.
            nix::fcntl::posix_fallocate(&file, 0, size_of::<Channel>() as i64)?;
            MmapRaw::map_raw(&file)
        })?;
        let installation = Self {
            library,
            channel,
            mapping,
        };
        let shared = installation.shared();
        shared.all_secrets.store(all_secrets.into(), Relaxed);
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
    pub fn uses_openssl(&self) -> bool {
        self.shared().uses_openssl.load(Relaxed) != 0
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
        unsafe { &*self.mapping.as_ptr().cast() }
    }
}

impl Reader<'_> {
    /// `is_last` says that no writer will finish any more.
    pub fn next(&mut self, is_last: bool) -> Option<&[u64]> {
        match self.channel.receive(&mut self.batch) {
            Next::Batch => {}
            Next::Nothing => return None,
            Next::Unfinished => {
                let stuck_since = self.stuck_since.get_or_insert_with(Instant::now);
                if !is_last && stuck_since.elapsed() <= MAX_WRITE {
                    return None;
                }
                self.channel.skip();
                self.batch.clear();
            }
        }
        self.stuck_since = None;
        Some(&self.batch)
    }
}

/// `/dev/shm` is tried first, so that the program never waits for a disk.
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
