//! Which files the command line stands for, and the key logs and spans among them.

use std::fs;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use tlsprof_capture::{Input, KeyLog, text};
use tlsprof_dissect::spans::Spans;

use super::Inputs;

const CLIENT: &str = "client.pcapng";
const SERVER: &str = "server.pcapng";
const RESULTS: &str = "handshakes.jsonl";
/// What a run recorded, which no analysis can make again.
const RECORDS: [&str; 10] = [
    CLIENT,
    SERVER,
    "keys.log",
    "spans.jsonl",
    "run.json",
    "chain.pem",
    "root.pem",
    "client.pem",
    "server.log",
    "sweep.toml",
];
const LONGEST_SPAN_LINE: u64 = 16 << 20;

/// The key log that `SSLKEYLOGFILE` names.
pub(crate) fn default_key_log() -> Option<PathBuf> {
    let name = std::env::var_os("SSLKEYLOGFILE").filter(|name| !name.is_empty());
    name.map(PathBuf::from)
}

/// What is read of a run's or a sweep's folder. Any other path stands for itself.
fn records_in(folder: &Path) -> Vec<PathBuf> {
    if !folder.is_dir() {
        return vec![folder.to_owned()];
    }
    let of_run = |run: &Path| Vec::from(RECORDS.map(|name| run.join(name)));
    let mut files = of_run(folder);
    if !folder.join(CLIENT).exists() && !folder.join(SERVER).exists() {
        files.push(folder.join(RESULTS));
        let runs = fs::read_dir(folder).into_iter().flatten().flatten();
        for run in runs.map(|entry| entry.path()).filter(|path| path.is_dir()) {
            files.extend(of_run(&run).into_iter().chain([run.join(RESULTS)]));
        }
    }
    files.retain(|file| file.exists());
    files
}

impl Inputs {
    /// Every file that these inputs stand for.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let named = [&self.captures, &self.peer, &self.keylog, &self.spans];
        let files = named
            .into_iter()
            .flatten()
            .flat_map(|path| records_in(path));
        files.chain(default_key_log()).collect()
    }

    /// The same inputs, with each folder replaced by its captures, keys and spans.
    pub(super) fn without_folders(&self) -> anyhow::Result<Self> {
        let mut files = Self {
            captures: Vec::new(),
            peer: Vec::new(),
            ..self.clone()
        };
        for path in &self.captures {
            let mut found = files.unpack(path)?.into_iter();
            files.captures.extend(found.next());
            files.peer.extend(found.filter(|_| self.peer.is_empty()));
        }
        for path in &self.peer {
            let mut found = files.unpack(path)?.into_iter();
            let other_end = found.rfind(|peer| !files.captures.contains(peer));
            files.peer.extend(other_end);
        }
        Ok(files)
    }

    /// The captures that a path stands for, the client's first.
    fn unpack(&mut self, path: &Path) -> anyhow::Result<Vec<PathBuf>> {
        if !path.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let held = |name: &str| Some(path.join(name)).filter(|file| file.exists());
        let captures: Vec<_> = [CLIENT, SERVER].into_iter().filter_map(held).collect();
        if captures.is_empty() {
            // A run whose captures were deleted.
            if let Some(results) = held(RESULTS) {
                return Ok(vec![results]);
            }
            bail!(
                "{} is a folder without {CLIENT} or {SERVER}; name capture files, a run's folder, or one point of a sweep",
                path.display()
            );
        }
        for (list, name) in [
            (&mut self.keylog, "keys.log"),
            (&mut self.spans, "spans.jsonl"),
        ] {
            let file = held(name).filter(|file| !list.contains(file));
            list.extend(file);
        }
        Ok(captures)
    }

    /// Opens the key logs, which for live traffic need not exist yet.
    pub(super) fn open_key_logs(
        &mut self,
        live: bool,
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<Vec<KeyLog>> {
        if let Some(path) = default_key_log().filter(|_| self.keylog.is_empty()) {
            match live || path.exists() {
                true => self.keylog.push(path),
                false => warnings.push(format!(
                    "SSLKEYLOGFILE names {}, which does not exist.",
                    path.display()
                )),
            }
        }
        let open = if live { KeyLog::follow } else { KeyLog::open };
        Ok(self.keylog.iter().map(open).collect::<Result<_, _>>()?)
    }

    /// A line that cannot be read costs only its own connection's spans.
    pub(super) fn read_spans(&self, warnings: &mut Vec<String>) -> anyhow::Result<Option<Spans>> {
        let mut spans = Spans::default();
        for path in &self.spans {
            let input = Input::open(path).context("--spans")?;
            let name = input.name();
            let mut reader = text::reader(input.into_bytes()?);
            let mut line = Vec::new();
            let (mut lines, mut bad, mut first_error) = (0_u64, 0_u64, None);
            loop {
                line.clear();
                let mut bounded = reader.by_ref().take(LONGEST_SPAN_LINE);
                match bounded.read_until(b'\n', &mut line) {
                    Ok(0) => break,
                    Ok(_) => lines += 1,
                    Err(error) if lines == 0 => bail!("cannot read {name}: {error}"),
                    Err(error) => {
                        warnings.push(format!("{name} ends after line {lines}: {error}."));
                        break;
                    }
                }
                if let Err(error) = spans.insert_line(&String::from_utf8_lossy(&line)) {
                    bad += 1;
                    first_error.get_or_insert_with(|| format!("line {lines}: {error}"));
                }
            }
            match first_error {
                Some(error) if bad == lines => {
                    bail!("{name} holds no spans that can be read; {error}")
                }
                Some(error) => warnings.push(format!(
                    "{name}: {bad} of {lines} lines were skipped; {error}."
                )),
                None => {}
            }
        }
        Ok((!self.spans.is_empty()).then_some(spans))
    }
}
