//! A program that `profile` starts. It is timed from inside if it can be, and watched from outside.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use tlsprof_capture::LiveOptions;
use tlsprof_reports::text::plural;
use tlsprof_workload::profile::{Installation, obstacle, privileged};

use super::child::{Child, Signals};
use super::records::Records;
use super::watch::Watch;
use crate::lab::folder::Folder;
use crate::lab::record::{Profiled, Record};
use crate::output::{self, Verdict};
use crate::signals;

const ONLY_CPU: &str = "only the program's CPU time and its wait for a CPU are measured";
/// A program that uses OpenSSL has usually made its first call within this time.
const TLS_START_TIME: Duration = Duration::from_secs(2);

pub(super) struct Launched<'a> {
    command: &'a [OsString],
    all_secrets: bool,
    held: Signals,
}

impl<'a> Launched<'a> {
    /// Call this before any thread starts.
    pub(super) fn prepare(command: &'a [OsString], all_secrets: bool) -> nix::Result<Self> {
        Ok(Self {
            command,
            all_secrets,
            held: Signals::hold()?,
        })
    }

    pub(super) fn profile(
        self,
        capture: Option<LiveOptions>,
        folder: &mut Folder,
        record: &mut Record,
    ) -> anyhow::Result<(Records, Profiled, Verdict)> {
        let command = self.command;
        // The arguments may hold passwords, so the results name only the program.
        let file_name = Path::new(&command[0]).file_name().unwrap_or_default();
        let program = file_name.display().to_string();
        let installation =
            Installation::new(self.all_secrets).context("cannot prepare the preloaded library")?;
        let mut records = Records::start(folder.work(), capture)?;
        let mut watch = Watch::open(std::process::id());
        let instead = match &watch {
            Ok(_) => "The program is watched from outside instead.".to_owned(),
            Err(why) => {
                format!("Nor can the program be watched from outside, so {ONLY_CPU}: {why:#}.")
            }
        };

        let obstacle = obstacle(&command[0]);
        match (&obstacle, &watch) {
            (Some(why), Ok(_)) => output::note(format_args!("{why}. {instead}")),
            (Some(why), Err(_)) => record.warn(format!("{why}. {instead}")),
            (None, _) => {}
        }
        let preload = obstacle.is_none().then_some(&installation);
        let mut child = Child::start(command, preload, self.held)?;
        let why_unseen = || {
            obstacle
                .clone()
                .unwrap_or_else(|| why_unseen(&program, command))
        };
        folder.keep_records();
        let (mut reported_no_tls, mut reported_drops) = (obstacle.is_some(), false);
        let (ended, collector) = records.during(preload, watch.as_mut().ok(), || {
            child.wait(|running| {
                if !reported_no_tls && running > TLS_START_TIME && !installation.uses_openssl() {
                    reported_no_tls = true;
                    output::note(format_args!("So far, {}. {instead}", why_unseen()));
                }
                if !reported_drops && installation.dropped() > 0 {
                    reported_drops = true;
                    output::warn(format_args!(
                        "tlsprof has fallen behind {program}, and is losing timings."
                    ));
                }
            })
        });
        let ended = ended?;
        let served = &collector.splits.server;
        match &watch {
            _ if installation.uses_openssl() || served.complete + served.failed > 0 => {}
            Ok(_) => record.warn(format!(
                "{}. From outside, the program was not seen to serve a TLS handshake over TCP, \
                 so {ONLY_CPU}.",
                why_unseen()
            )),
            Err(_) if obstacle.is_none() => record.warn(format!("{}. {instead}", why_unseen())),
            Err(_) => {}
        }
        for warning in watch.iter_mut().flat_map(Watch::warnings) {
            record.warn(warning);
        }
        if let lost @ 1.. = installation.dropped() {
            record.warn(format!(
                "{} of timings were dropped to avoid slowing {program} down, so some handshakes \
                 lack spans or keys. Put --out on a faster disk.",
                plural(lost, "set")
            ));
        }
        if ended.left_processes {
            record.warn(format!(
                "{program} left processes behind, and tlsprof stopped profiling them. Keep a \
                 server in the foreground: nginx -g 'daemon off;', or haproxy -db."
            ));
        }
        drop(installation);
        child.release_signals()?;
        signals::watch()?;
        let profiled = Profiled {
            program,
            elapsed_us: ended.elapsed.as_micros() as f64,
            cpu_us: ended.cpu.as_micros() as f64,
            run_queue_us: ended.run_queue.map(|wait| wait.as_micros() as f64),
            sides: collector.splits,
        };
        Ok((records, profiled, ended.verdict()))
    }
}

/// The program may have made calls that tlsprof did not see. For example, `env` or `taskset` may
/// have started a privileged program, into which the loader preloads nothing.
fn why_unseen(program: &str, command: &[OsString]) -> String {
    let unseen = format!("tlsprof saw no call to a dynamically linked OpenSSL 3 or 4 in {program}");
    match command.iter().find_map(|word| privileged(word)) {
        Some(why) => format!("{unseen}: {why}"),
        None => format!(
            "{unseen}. tlsprof cannot enter a process that gains privileges or is started \
             without LD_PRELOAD"
        ),
    }
}
