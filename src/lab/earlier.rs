//! Which files in a folder an earlier run, sweep, profile, `serve` or `load` is known to have written.
//!
//! A file's name proves nothing. A file counts only if it has exactly the form that tlsprof writes,
//! and the other files show that the command which writes such a file ran in this folder.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tlsprof_dissect::chain::CertificateFile;
use tlsprof_workload::lab::Network;
use tlsprof_workload::scenario::Scenario;

use super::files::SCENARIO_FILE;
use super::record::{self, Record};
use super::runs::run_names;
use crate::output::StoredReport;

/// More than a chain that can be sent, or a line of spans.
const SAMPLE_BYTES: u64 = 256 << 10;

/// The files, relative to `folder`. Fails if a page or a symbolic link of the user's is in the way.
pub(crate) fn files(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = StoredReport::find(folder)?.files;
    files.extend(Contents(folder).of_run().into_iter().map(PathBuf::from));
    if let Some(scenario) = Contents(folder).sweep() {
        let runs = run_names(&scenario.points().unwrap_or_default());
        let before = files.len();
        for run in runs.iter().filter(|run| is_folder(&folder.join(run))) {
            let inside = self::files(&folder.join(run))?;
            files.extend(inside.iter().map(|name| Path::new(run).join(name)));
        }
        let has_results = Contents(folder).starts("sweep.json", "{\n  \"schema_version\"");
        // `run --dry-run` prints the same text, so this file alone may be the user's own scenario.
        if has_results || files.len() > before {
            files.push(SCENARIO_FILE.into());
            files.extend(has_results.then(|| "sweep.json".into()));
        }
    }
    Ok(files)
}

/// A link is not followed.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

struct Contents<'a>(&'a Path);

impl Contents<'_> {
    fn of_run(&self) -> Vec<&'static str> {
        let is_file = self.open(record::FILE).is_some();
        let record = is_file.then(|| Record::read(self.0).ok()?).flatten();
        let asked = |key: &str| record.as_ref()?.scenario.get(key)?.as_deref();
        let is_profile = record.as_ref().is_some_and(|run| run.profile.is_some());
        let spans = self.start("spans.jsonl");
        let spans = spans.filter(|spans| are_own_spans(spans, is_profile));
        // A profile also keeps the keys of handshakes that never ended, and so have no spans.
        let keys = self.are_own_keys(spans.as_deref().filter(|_| !is_profile));
        let client_capture = self.capture("client.pcapng");
        let has_client = client_capture.is_some();
        let has_server = self.capture("server.pcapng").is_some();
        let in_lab = |capture: &String| capture.contains(Network::INTERFACE);
        // A run that was killed has no record, and `serve` and `load` write none.
        let ran = record.is_some() || client_capture.iter().any(in_lab);
        let standalone = !ran && keys && spans.is_some();
        let side = |name: &str| {
            let other = |spans: &str| !spans.is_empty() && !spans.contains(&format!("\"{name}\""));
            standalone && !spans.as_deref().is_some_and(other)
        };
        let (served, loaded) = (side("server"), side("client"));
        let copied_chain = asked("cert").is_some() || served;
        let own_chain =
            ran && self.is_generated("chain.pem") || copied_chain && self.is_bare_chain();
        let logged =
            record.is_none() && ran || asked("server-log").is_some_and(|log| log != "none");
        let has_rows = self.starts("handshakes.jsonl", "{\"schema_version\":");
        let found = [
            (record::FILE, record.is_some()),
            ("spans.jsonl", (ran || standalone) && spans.is_some()),
            ("keys.log", (ran || standalone) && keys),
            ("client.pcapng", has_client && (ran || loaded)),
            ("server.pcapng", has_server && (ran || served)),
            ("handshakes.jsonl", has_rows && (ran || loaded)),
            ("server.log", (logged || served) && self.is_own_log()),
            ("chain.pem", own_chain),
            ("root.pem", served && self.is_generated("root.pem")),
            ("client.pem", served && self.is_generated("client.pem")),
        ];
        let ours = found.into_iter().filter(|&(_, is_ours)| is_ours);
        ours.map(|(name, _)| name).collect()
    }

    fn sweep(&self) -> Option<Scenario> {
        let text = self.start(SCENARIO_FILE)?;
        let scenario = Scenario::read(&self.0.join(SCENARIO_FILE)).ok()?;
        (scenario.to_toml() == text).then_some(scenario)
    }

    /// The start of a capture that tlsprof wrote.
    fn capture(&self, name: &str) -> Option<String> {
        let start: String = self.start(name)?.chars().take(128).collect();
        (start.starts_with("\n\r\r\n") && start.contains("tlsprof ")).then_some(start)
    }

    /// Whether the first and last lines are well formed, and name connections that the spans also
    /// name.
    fn are_own_keys(&self, spans: Option<&str>) -> bool {
        let Some(start) = self.start("keys.log") else {
            return false;
        };
        let Some(first) = start.lines().next() else {
            return true;
        };
        let end = self.end("keys.log").unwrap_or_default();
        let whole_lines = end.rsplit_once('\n').unwrap_or_default().0;
        let last = whole_lines.lines().last();
        let randoms = [first, last.unwrap_or(first)].map(|line| {
            let fields: Vec<_> = line.split(' ').collect();
            (fields.len() == 3 && fields[0].contains('_') && fields[1].len() == 64)
                .then(|| fields[1])
        });
        match (randoms, spans.filter(|spans| !spans.is_empty())) {
            ([Some(_), Some(_)], None) => true,
            ([Some(first), Some(last)], Some(_)) => {
                self.mentions("spans.jsonl", first) && self.mentions("spans.jsonl", last)
            }
            _ => false,
        }
    }

    fn is_own_log(&self) -> bool {
        let is_stamped = |line: &str| {
            let stamp = line.split(' ').next().and_then(|time| time.split_once('.'));
            stamp.is_some_and(|(seconds, micros)| {
                seconds.parse::<u64>().is_ok() && micros.len() == 6
            })
        };
        (self.start("server.log")).is_some_and(|log| log.lines().next().is_none_or(is_stamped))
    }

    /// Whether the lab's own certificate authority issued the file's first certificate.
    fn is_generated(&self, name: &str) -> bool {
        let file = self
            .start(name)
            .and_then(|pem| CertificateFile::parse(pem.as_bytes(), &pem).ok());
        let issuer = file.and_then(|mut file| file.certificates.swap_remove(0).issuer);
        issuer.is_some_and(|issuer| issuer.starts_with("CN=tlsprof "))
    }

    /// Certificates with nothing around them, as a copy of `--cert` is.
    fn is_bare_chain(&self) -> bool {
        let is_plain =
            |line: &str| !line.contains([' ', '-']) || line.ends_with(" CERTIFICATE-----");
        let chain = self.start("chain.pem").unwrap_or_default();
        chain.starts_with("-----BEGIN") && chain.lines().all(is_plain)
    }

    /// An empty file matches any start, because replacing an empty file loses nothing.
    fn starts(&self, name: &str, with: &str) -> bool {
        (self.start(name)).is_some_and(|start| start.starts_with(with) || start.is_empty())
    }

    fn mentions(&self, name: &str, word: &str) -> bool {
        let file = self.open(name).map(BufReader::new);
        let lines = file.into_iter().flat_map(BufRead::lines);
        lines.map_while(Result::ok).any(|line| line.contains(word))
    }

    fn start(&self, name: &str) -> Option<String> {
        sample(self.open(name)?)
    }

    fn end(&self, name: &str) -> Option<String> {
        let mut file = self.open(name)?;
        let length = file.metadata().ok()?.len();
        file.seek(SeekFrom::Start(length.saturating_sub(SAMPLE_BYTES)))
            .ok()?;
        sample(file)
    }

    /// tlsprof makes no symbolic links, so any link is the user's.
    fn open(&self, name: &str) -> Option<File> {
        let path = self.0.join(name);
        let is_file = path.symlink_metadata().ok()?.is_file();
        is_file.then(|| File::open(path).ok())?
    }
}

/// Anyone may write the span format, so this looks for span names that only tlsprof writes.
fn are_own_spans(spans: &str, is_profile: bool) -> bool {
    let own = if is_profile {
        r#"["tls","libssl","#
    } else {
        r#"["application","connection","#
    };
    let is_from_outside = is_profile && spans.contains(r#","sampling_ns":"#);
    spans.is_empty() || spans.contains(own) || is_from_outside
}

fn sample(file: File) -> Option<String> {
    let mut bytes = Vec::new();
    file.take(SAMPLE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
