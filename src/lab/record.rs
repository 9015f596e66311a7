//! `run.json`: what was asked, on what, and what the lab itself saw. `docs/lab.md` lists the fields.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use tlsprof_capture::LiveCounts;
use tlsprof_dissect::units::format_count;
use tlsprof_dissect::{PerSide, Side, Timestamp};
use tlsprof_reports::export;
use tlsprof_reports::text::plural;
use tlsprof_workload::endpoint::Counts;
use tlsprof_workload::lab::{LinkReport, Network};
use tlsprof_workload::meter::{Energy, Readings, Usage};
use tlsprof_workload::profile::OwnSplit;
use tlsprof_workload::scenario::Setup;

use super::files;
use super::host::{self, Host};
use crate::output::draft::Access;

pub(crate) const FILE: &str = "run.json";
const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    schema_version: u32,
    start_time: Timestamp,
    pub(crate) interrupted: bool,
    /// Every key, with null for one that is unset.
    pub(crate) scenario: BTreeMap<String, Option<String>>,
    versions: BTreeMap<String, String>,
    pub(crate) host: Host,
    pub(crate) handshakes: Handshakes,
    /// How many connections each error ended.
    errors: PerSide<BTreeMap<String, u64>>,
    pub(crate) capture: Option<PerSide<Option<CaptureCounts>>>,
    pub(crate) link: Option<LinkReport>,
    pub(crate) energy: Option<Energy>,
    pub(crate) warnings: Vec<String>,
    pub(crate) resources: PerSide<Option<Usage>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) profile: Option<Profiled>,
}

/// A program that ran under or beside `profile`, with all its processes.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Profiled {
    pub(crate) program: String,
    pub(crate) elapsed_us: f64,
    pub(crate) cpu_us: f64,
    pub(crate) run_queue_us: Option<f64>,
    #[serde(flatten)]
    pub(crate) sides: PerSide<OwnSplit>,
}

/// As the client itself counted and timed them, not as the capture shows them.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handshakes {
    pub(crate) completed: u64,
    pub(crate) failed: u64,
    pub(crate) elapsed_us: f64,
    pub(crate) per_second: Option<f64>,
    pub(crate) median_latency_us: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CaptureCounts {
    pub(crate) packets: u64,
    pub(crate) dropped: u64,
}

impl Record {
    pub(crate) fn begin(setup: &Setup) -> Self {
        let values = setup.values().map(|(key, value)| (key.into(), value));
        Self {
            scenario: values.collect(),
            ..Self::new()
        }
    }

    pub(crate) fn new() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self {
            schema_version: VERSION,
            start_time: Timestamp::from_nanos(now.as_nanos() as i64),
            interrupted: false,
            scenario: BTreeMap::new(),
            versions: host::versions(),
            host: Host::this(),
            handshakes: Handshakes::default(),
            errors: PerSide::default(),
            capture: None,
            link: None,
            energy: None,
            warnings: Vec::new(),
            resources: PerSide::default(),
            profile: None,
        }
    }

    /// Prints the warning now, and keeps it for the report.
    pub(crate) fn warn(&mut self, warning: String) {
        crate::output::warn(&warning);
        self.warnings.push(warning);
    }

    pub(crate) fn add_profile(&mut self, profile: Profiled) {
        let PerSide { client, server } = &profile.sides;
        self.handshakes = Handshakes {
            completed: client.complete + server.complete,
            failed: client.failed + server.failed,
            elapsed_us: profile.elapsed_us,
            ..Handshakes::default()
        };
        self.profile = Some(profile);
    }

    pub(crate) fn add_readings(&mut self, readings: Readings) {
        self.resources = readings.usage;
        match readings.energy {
            Ok(energy) => self.energy = energy,
            Err(why) => self.warnings.push(format!("energy is unknown: {why}")),
        }
    }

    pub(crate) fn add_outcomes(&mut self, client: Counts, server: Counts) {
        let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
        let rate = client.completed as f64 / client.elapsed.as_secs_f64();
        self.handshakes = Handshakes {
            completed: client.completed,
            failed: client.failed,
            elapsed_us: micros(client.elapsed),
            per_second: Some(rate).filter(|rate| rate.is_finite()),
            median_latency_us: client.median_latency.map(micros),
        };
        if self.interrupted {
            let completed = format_count(client.completed);
            let warning = format!("the run was interrupted after {completed} of its handshakes");
            self.warnings.push(warning);
        }
        self.warnings.extend(cut_responses(client.responses_cut));
        (self.errors.client, self.errors.server) = (client.errors, server.errors);
        for side in Side::BOTH {
            for (error, count) in &self.errors[side] {
                let count = format_count(*count);
                let warning = format!("{count} of the {side}'s connections failed: {error}");
                self.warnings.push(warning);
            }
        }
    }

    pub(crate) fn add_capture(&mut self, side: Side, counts: LiveCounts) {
        self.warnings.extend(dropped_packets(side, counts));
        self.capture.get_or_insert_default()[side] = Some(CaptureCounts {
            packets: counts.frames,
            dropped: counts.dropped,
        });
    }

    /// Takes the network down.
    pub(crate) fn add_network(&mut self, network: Network) -> anyhow::Result<()> {
        if let unset @ [_, ..] = network.unset_sysctls() {
            self.warnings.push(format!(
                "the lab could not set {} under /proc/sys/net, so one connection may affect the \
                 next. In a container, make /proc/sys writable.",
                unset.join(", ")
            ));
        }
        self.link = network.finish()?;
        self.warnings
            .extend(self.link.as_ref().and_then(LinkReport::warning));
        Ok(())
    }

    pub(crate) fn write(&self, folder: &Path) -> anyhow::Result<()> {
        files::write(&folder.join(FILE), &export::json(self)?, Access::Usual)
    }

    /// The record in a run's folder, if there is one.
    pub(crate) fn read(folder: &Path) -> anyhow::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u32,
        }
        let path = folder.join(FILE);
        let parse = |bytes: Vec<u8>| {
            let text = tlsprof_capture::text::decode(&bytes);
            let Versioned { schema_version } = serde_json::from_str(&text)?;
            ensure!(
                schema_version == VERSION,
                "the file has version {schema_version}, and this tlsprof reads version {VERSION}"
            );
            Ok(serde_json::from_str(&text)?)
        };
        match fs::read(&path) {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            read => (read.map_err(Into::into).and_then(parse).map(Some))
                .with_context(|| format!("cannot read {}", path.display())),
        }
    }
}

/// The warning about packets that a capture missed.
pub(crate) fn dropped_packets(side: Side, counts: LiveCounts) -> Option<String> {
    let dropped = (counts.dropped > 0).then(|| plural(counts.dropped, "packet"))?;
    Some(format!(
        "the {side}'s capture dropped {dropped}, so some handshakes have gaps. Lower the load, or \
         put --out on a faster disk."
    ))
}

/// The warning about responses that a client stopped waiting for.
pub(crate) fn cut_responses(count: u64) -> Option<String> {
    let count = (count > 0).then(|| plural(count, "response"))?;
    Some(format!(
        "{count} had not ended when the time was up, so the time to the last byte is unknown"
    ))
}
