//! A run's record in words, for the top of its report.

use tlsprof_dissect::Side;
use tlsprof_dissect::units::{format_count, format_micros};
use tlsprof_reports::Document;
use tlsprof_reports::text::plural;
use tlsprof_workload::lab::LinkReport;
use tlsprof_workload::meter::{Energy, Usage};
use tlsprof_workload::scenario::Setup;

use super::host::Host;
use super::record::{Profiled, Record};

pub(crate) type Facts = Vec<(String, String)>;

pub(crate) fn of(record: &Record) -> Facts {
    let usage = |side| record.resources[side].as_ref().map(usage);
    let flags = record.profile.is_none().then(|| scenario(&[record]));
    let facts = [
        ("Program", record.profile.as_ref().map(program)),
        ("Scenario", flags),
        ("Rate", rate(record)),
        ("Link", record.link.as_ref().and_then(link)),
        ("Client", usage(Side::Client)),
        ("Server", usage(Side::Server)),
        ("Energy", record.energy.as_ref().and_then(energy)),
        ("Host", Some(host(&record.host))),
    ];
    let warnings = record
        .warnings
        .iter()
        .map(|text| ("Warning", Some(text.clone())));
    known(facts.into_iter().chain(warnings))
}

/// The facts that have a value.
pub(crate) fn known<'a>(facts: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Facts {
    let with_value = |(label, text): (&str, Option<_>)| Some((label.to_owned(), text?));
    facts.into_iter().filter_map(with_value).collect()
}

/// The flags that all these runs share: the algorithms, and whatever is not the default.
pub(crate) fn scenario(records: &[&Record]) -> String {
    let flag = |(key, default): (&str, Option<String>)| {
        let mut values = records.iter().map(|run| run.scenario.get(key)?.as_ref());
        let value = values.next()??;
        let is_shared = values.all(|other| other == Some(value));
        let matters = Some(value) != default.as_ref() || matches!(key, "kx" | "sig");
        (is_shared && matters).then(|| format!("--{key}={value}"))
    };
    let flags: Vec<_> = Setup::default().values().filter_map(flag).collect();
    flags.join(" ")
}

/// All that can be said of a run that was not captured.
pub(crate) fn without_capture(record: &Record) -> Document {
    let mut answer = plural(record.handshakes.completed, "handshake") + " completed";
    if let Some(median) = record.handshakes.median_latency_us.map(format_micros) {
        answer += &format!(", in {median} at the median by the client's own clock");
    }
    let mut document = Document::new("A run without capture");
    document.answer(answer + ".").facts(of(record));
    document
}

pub(crate) fn host(host: &Host) -> String {
    let parts = [
        host.cpu.clone().or(Some(host.architecture.clone())),
        host.cpus.map(|cpus| plural(cpus as u64, "CPU")),
        host.kernel.as_ref().map(|kernel| format!("Linux {kernel}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn program(profile: &Profiled) -> String {
    let [elapsed, cpu] = [profile.elapsed_us, profile.cpu_us].map(format_micros);
    let mut text = format!("{} ran for {elapsed}, with {cpu} on a CPU", profile.program);
    if let Some(wait) = profile.run_queue_us {
        text += &format!(" and at least {} waiting for one", format_micros(wait));
    }
    text
}

fn rate(record: &Record) -> Option<String> {
    let rate = match record.handshakes.per_second? {
        rate @ ..100.0 => format!("{rate:.1}"),
        rate => format_count(rate.round() as u64),
    };
    let elapsed = format_micros(record.handshakes.elapsed_us);
    Some(format!("{rate} handshakes a second, for {elapsed}"))
}

fn link(link: &LinkReport) -> Option<String> {
    let lost = link.lost_at_random + link.lost_to_full_queue + link.dropped + link.overrun;
    Some(format!(
        "emulated; {} of {} packets lost, 99% delivered within {} of schedule",
        format_count(lost),
        format_count(link.packets),
        format_micros(link.lateness_p99_us?)
    ))
}

fn usage(usage: &Usage) -> String {
    let each = usage.cpu_us_per_handshake.map(format_micros);
    format!(
        "{}{:.0}% of a core, peak memory {:.1} MiB including any spans",
        each.map_or(String::new(), |each| format!("{each} of CPU a handshake, ")),
        usage.cpu_percent,
        usage.peak_memory_bytes as f64 / f64::from(1 << 20)
    )
}

fn energy(energy: &Energy) -> Option<String> {
    Some(format!(
        "{:.2} mJ a handshake at {:.1} W, idle power included ({})",
        energy.joules_per_handshake? * 1e3,
        energy.mean_watts,
        energy.meter
    ))
}
