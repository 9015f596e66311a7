//! The folder of a run or a sweep. Earlier results are replaced only when the user says so.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tlsprof_workload::scenario::Scenario;

use super::sweep;

/// In a sweep's folder, the scenario that it was begun with.
pub(super) const SCENARIO_FILE: &str = "sweep.toml";

/// Everything that a run or a sweep writes into its folder, but for a sweep's own runs.
const RESULTS: [&str; 14] = [
    "client.pcapng",
    "server.pcapng",
    "keys.log",
    "spans.jsonl",
    "chain.pem",
    "root.pem",
    "client.pem",
    "server.log",
    "run.json",
    "handshakes.jsonl",
    "report.html",
    "charts",
    "sweep.json",
    SCENARIO_FILE,
];

pub(crate) struct Folder {
    path: PathBuf,
    created: bool,
}

impl Folder {
    /// A folder without results: the named one, or else a new one in the working directory.
    pub(crate) fn claim(named: Option<&Path>, force: bool) -> anyhow::Result<Self> {
        let Some(path) = named else {
            return Self::fresh().context("cannot make a folder here; name one with --out");
        };
        let shown = path.display();
        if force {
            clear(path).with_context(|| format!("cannot remove the results in {shown}"))?;
        } else if let Some(name) = RESULTS.iter().find(|name| holds(path, name)) {
            bail!(
                "{shown} already holds {name}; name another folder, or add --force to replace it"
            );
        }
        let created = !path.exists();
        fs::create_dir_all(path).with_context(|| format!("cannot make the folder {shown}"))?;
        let path = path.to_owned();
        Ok(Self { path, created })
    }

    /// As [`Self::claim`], but a folder that holds this very sweep is taken up where it stopped.
    pub(super) fn claim_for_sweep(
        named: Option<&Path>,
        force: bool,
        scenario: &Scenario,
    ) -> anyhow::Result<Self> {
        let is_same = |path: &&Path| {
            let stored = Scenario::read(&path.join(SCENARIO_FILE));
            stored.is_ok_and(|stored| stored.points() == scenario.points())
        };
        if let Some(path) = named.filter(|_| !force).filter(is_same) {
            let (path, created) = (path.to_owned(), false);
            return Ok(Self { path, created });
        }
        let folder = Self::claim(named, force)?;
        write(
            &folder.path.join(SCENARIO_FILE),
            scenario.to_toml().as_bytes(),
        )?;
        Ok(folder)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn fresh() -> io::Result<Self> {
        let number = |entry: fs::DirEntry| {
            let name = entry.file_name();
            name.to_str()?
                .strip_prefix("tlsprof-run-")?
                .parse::<u32>()
                .ok()
        };
        let mut last = u64::from(
            fs::read_dir(".")?
                .flatten()
                .filter_map(number)
                .max()
                .unwrap_or(0),
        );
        loop {
            last += 1;
            let path = PathBuf::from(format!("tlsprof-run-{last}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => {
                    return made.map(|()| Self {
                        path,
                        created: true,
                    });
                }
            }
        }
    }
}

impl Drop for Folder {
    /// This removes only a folder that stayed empty, because the run could not start.
    fn drop(&mut self) {
        if self.created {
            let _ = fs::remove_dir(&self.path);
        }
    }
}

fn holds(folder: &Path, name: &str) -> bool {
    folder.join(name).symlink_metadata().is_ok()
}

/// Removes what tlsprof wrote, and leaves the user's own files.
fn clear(folder: &Path) -> io::Result<()> {
    if !folder.is_dir() {
        return Ok(());
    }
    for run in sweep::run_folders(folder) {
        clear(&run)?;
        let _ = fs::remove_dir(run);
    }
    for name in RESULTS.iter().filter(|name| holds(folder, name)) {
        match folder.join(name) {
            charts if *name == "charts" => clear_charts(&charts)?,
            file => fs::remove_file(file)?,
        }
    }
    Ok(())
}

fn clear_charts(charts: &Path) -> io::Result<()> {
    for entry in fs::read_dir(charts)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|kind| ["svg", "png", "csv"].iter().any(|ours| kind == *ours))
        {
            fs::remove_file(path)?;
        }
    }
    let _ = fs::remove_dir(charts);
    Ok(())
}

/// Writes a file that is never seen half written.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let draft = path.with_extension("partial");
    let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Appends to a file, which is made with this mode if it is new.
pub(crate) fn append(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut io::BufWriter<File>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let append = || {
        let file = File::options()
            .append(true)
            .create(true)
            .mode(mode)
            .open(path)?;
        let mut out = io::BufWriter::with_capacity(1 << 18, file);
        fill(&mut out)?;
        io::Write::flush(&mut out)
    };
    append().with_context(|| format!("cannot write {}", path.display()))
}
