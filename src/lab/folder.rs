//! The folder of a run or a sweep. Earlier results are replaced only with `--force`, and only after
//! the new results are complete.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tlsprof_workload::endpoint::{ServerLog, Settings};

use super::files::{SCENARIO_FILE, write};
use super::{earlier, record};
use crate::output::draft::{self, Access, Scrap};
use crate::output::{self, Claims, in_the_way};

/// The file names by which a later command recognises the folder of a run or a sweep.
const RESULTS: [&str; 9] = [
    "client.pcapng",
    "server.pcapng",
    "keys.log",
    "spans.jsonl",
    record::FILE,
    "handshakes.jsonl",
    "report.html",
    "sweep.json",
    SCENARIO_FILE,
];

/// What a command will write into a folder beside [`RESULTS`] and charts.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) files: Vec<&'static str>,
    /// The folders of a sweep's runs.
    pub(crate) runs: Vec<String>,
}

impl Plan {
    /// With the chain and the log of a server.
    pub(crate) fn serving(settings: &Settings) -> Self {
        let log = (settings.server_log != ServerLog::None).then_some("server.log");
        Self {
            files: log.into_iter().chain(["chain.pem"]).collect(),
            runs: Vec::new(),
        }
    }

    fn names(&self) -> BTreeSet<PathBuf> {
        let own = || RESULTS.iter().chain(&self.files);
        let of_runs =
            (self.runs.iter()).flat_map(|run| own().map(|name| Path::new(run).join(name)));
        own().map(PathBuf::from).chain(of_runs).collect()
    }
}

pub(crate) struct Folder {
    path: PathBuf,
    /// Where files are written now: `path`, or a hidden folder in it while it holds older results.
    work: PathBuf,
    /// Those older results, relative to `path`.
    old: BTreeSet<PathBuf>,
    /// What is removed if the command fails, in the order of removal.
    scraps: Vec<Scrap>,
}

impl Folder {
    /// The named folder, or else a new one in the working directory.
    pub(crate) fn claim(
        named: Option<&Path>,
        force: bool,
        plan: &Plan,
        claims: &mut Claims,
    ) -> anyhow::Result<Self> {
        let was_there = named.is_some_and(Path::exists);
        let path = match named {
            Some(path) => path.to_owned(),
            None => numbered(Path::new(""), "tlsprof-run-")
                .context("cannot make a folder here; name one with --out")?,
        };
        let made = (!was_there).then(|| Scrap::empty_folder(path.clone()));
        let (old, planned) = (Self::inspect(&path, plan, claims)?, plan.names());
        let shown = path.display();
        ensure!(
            force || old.is_empty(),
            "{shown} already holds results; name another folder, or add --force to replace them"
        );
        let cannot_make = || format!("cannot make the folder {shown}");
        fs::create_dir_all(&path).with_context(cannot_make)?;
        claims.write(&path)?;
        let (mut scraps, work) = if old.is_empty() {
            let own = planned.iter().filter(|name| name.components().count() == 1);
            let scraps = own.map(|name| Scrap::file(path.join(name)));
            (scraps.collect(), path.clone())
        } else {
            let (scrap, hidden) = Scrap::hidden_folder(&path).with_context(cannot_make)?;
            (vec![scrap], hidden)
        };
        scraps.extend(made);
        Ok(Self {
            path,
            work,
            old,
            scraps,
        })
    }

    /// The folder of an interrupted sweep.
    pub(crate) fn resume(path: &Path, plan: &Plan, claims: &mut Claims) -> anyhow::Result<Self> {
        let old: BTreeSet<_> = earlier::files(path)?.into_iter().collect();
        let planned = plan.names();
        for name in old.union(&planned).filter(|&name| name != SCENARIO_FILE) {
            claims.write(&path.join(name))?;
        }
        let results = path.join("sweep.json");
        let is_ours = old.contains(Path::new("sweep.json"));
        let is_free = results.symlink_metadata().is_err();
        ensure!(is_ours || is_free, in_the_way(&results));
        Ok(Self {
            path: path.to_owned(),
            work: path.to_owned(),
            old: BTreeSet::new(),
            scraps: Vec::new(),
        })
    }

    /// The earlier results in `path`. Fails if an input or a file of the user's is in the way.
    fn inspect(path: &Path, plan: &Plan, claims: &mut Claims) -> anyhow::Result<BTreeSet<PathBuf>> {
        let mut old: BTreeSet<_> = earlier::files(path)?.into_iter().collect();
        for run in plan.runs.iter().map(Path::new) {
            let folder = path.join(run);
            let is_usable = earlier::is_folder(&folder) || folder.symlink_metadata().is_err();
            ensure!(is_usable, in_the_way(&folder));
            old.extend(earlier::files(&folder)?.iter().map(|name| run.join(name)));
        }
        let planned = plan.names();
        for name in planned.union(&old) {
            claims.write(&path.join(name))?;
        }
        let mut foreign = planned.difference(&old).map(|name| path.join(name));
        // If the folder has no earlier report, any chart in it is the user's and could be
        // overwritten.
        let chart = || Some(fs::read_dir(path.join("charts")).ok()?.next()?.ok()?.path());
        let foreign = foreign.find(|file| file.symlink_metadata().is_ok());
        match foreign.or_else(|| chart().filter(|_| old.is_empty())) {
            Some(file) => Err(in_the_way(&file).into()),
            None => Ok(old),
        }
    }

    /// Where the results will be.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Where to write the results now.
    pub(crate) fn work(&self) -> &Path {
        &self.work
    }

    pub(crate) fn replaces_results(&self) -> bool {
        self.work != self.path
    }

    /// Keeps what was recorded in a new folder, even if the analysis then fails.
    pub(crate) fn keep_records(&mut self) {
        if !self.replaces_results() {
            self.scraps.drain(..).for_each(Scrap::keep);
        }
    }

    /// Writes a small file straight to its final place, for another program to use meanwhile.
    pub(crate) fn publish(&mut self, name: &str, text: &str, access: Access) -> anyhow::Result<()> {
        self.old.remove(Path::new(name));
        write(&self.path.join(name), text.as_bytes(), access)
    }

    /// Incomplete results must not replace complete ones, so they go to a subfolder.
    pub(crate) fn keep_earlier_results(&mut self) -> anyhow::Result<()> {
        if self.replaces_results() {
            let beside = numbered(&self.path, "unfinished-")?;
            output::note(format_args!(
                "{} keeps its earlier results, and the new ones go to {}",
                self.path.display(),
                beside.display()
            ));
            self.scraps.push(Scrap::empty_folder(beside.clone()));
            (self.path, self.old) = (beside, BTreeSet::new());
        }
        Ok(())
    }

    /// Puts the new results in the place of the old, and returns where they are.
    pub(crate) fn commit(mut self) -> anyhow::Result<PathBuf> {
        self.keep_records();
        if self.replaces_results() {
            let new = files_below(&self.work, Path::new(""))?;
            let is_foreign = |name: &&PathBuf| {
                !self.old.contains(*name) && self.path.join(name).symlink_metadata().is_ok()
            };
            if let Some(name) = new.iter().find(is_foreign) {
                output::warn(in_the_way(&self.path.join(name)));
                self.keep_earlier_results()?;
            }
            let swapped = draft::without_interruption(|| self.swap(new));
            swapped.with_context(|| {
                format!("cannot replace the results in {}", self.path.display())
            })?;
        }
        Ok(self.path)
    }

    fn swap(&self, mut new: Vec<PathBuf>) -> io::Result<()> {
        for name in &new {
            let staged = self.work.join(name);
            fs::File::open(&staged)?.sync_all()?;
            let holds_secrets = staged.extension().is_some_and(|kind| kind == "pcapng")
                && staged.metadata()?.permissions().mode() & 0o077 == 0;
            match self.path.join(name).metadata() {
                Ok(old) if !holds_secrets => draft::inherit(&staged, &old)?,
                _ => {}
            }
        }
        // The record shows that the other files are complete, so the record is moved last.
        new.sort_by_key(|name| name.ends_with(record::FILE));
        let mut stale = self.old.clone();
        for name in &new {
            let place = self.path.join(name);
            fs::create_dir_all(place.parent().unwrap_or(&self.path))?;
            fs::rename(self.work.join(name), place)?;
            stale.remove(name);
        }
        for name in stale {
            fs::remove_file(self.path.join(&name))?;
            let folders = name.ancestors().skip(1).filter(|folder| *folder != "");
            // A folder that is not empty holds more results, or files of the user's.
            let _ = { folders }.try_for_each(|folder| fs::remove_dir(self.path.join(folder)));
        }
        Ok(())
    }
}

/// Makes the folder in `parent` whose number follows those that are there.
fn numbered(parent: &Path, prefix: &str) -> io::Result<PathBuf> {
    let number = |entry: fs::DirEntry| {
        let name = entry.file_name();
        name.to_str()?.strip_prefix(prefix)?.parse::<u32>().ok()
    };
    let entries = fs::read_dir(parent.join("."))?.flatten();
    let mut last = u64::from(entries.filter_map(number).max().unwrap_or(0));
    loop {
        last += 1;
        let path = parent.join(format!("{prefix}{last}"));
        match fs::create_dir(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            made => return made.map(|()| path),
        }
    }
}

fn files_below(root: &Path, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let entry = entry?;
        let name = folder.join(entry.file_name());
        match entry.file_type()?.is_dir() {
            true => files.extend(files_below(root, &name)?),
            false => files.push(name),
        }
    }
    Ok(files)
}
