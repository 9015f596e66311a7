//! The result of a profile without a capture: only the times that were measured in or beside the program.

use std::path::Path;

use serde::Serialize;
use tlsprof_dissect::spans::NOT_ACCEPTED;
use tlsprof_dissect::{HostCause, Side, THROTTLED};
use tlsprof_reports::Document;
use tlsprof_reports::profile::OwnTime;
use tlsprof_workload::profile::OwnSplit;

use crate::lab::facts;
use crate::lab::record::Record;
use crate::output::{Destination, Format, ReportDir};

#[derive(Serialize)]
struct Row<'a> {
    side: Side,
    kind: HostCause,
    name: &'a str,
    calls: u64,
    mean_us: f64,
}

pub(super) fn report(
    record: &Record,
    folder: &Path,
    mut out: Destination,
    format: Format,
) -> anyhow::Result<()> {
    let document = document(record);
    out.outlive_reader();
    match format {
        Format::Text => out.text(&document)?,
        Format::Json => out.json(record)?,
        Format::Jsonl => out.json_line(record)?,
        Format::Csv => out.csv(splits(record).flat_map(|(side, split)| rows(side, split)))?,
    }
    out.finish()?;
    ReportDir::own(folder).write_quietly(&document).map(drop)
}

fn document(record: &Record) -> Document {
    let mut document = Document::new("A profile without a capture");
    for (side, split) in splits(record) {
        let mean_of = |name| {
            let named = rows(side, split).filter(|row| row.name == name);
            named.map(|row| row.mean_us).sum()
        };
        let own = OwnTime {
            side,
            handshakes: split.complete,
            mean: split.mean(),
            held_back_us: mean_of(NOT_ACCEPTED),
            throttled_us: mean_of(THROTTLED),
            origin: (split.complete > split.watched).then_some(&split.origin),
            sampling_us: split.sampling_us,
        };
        own.add_to(&mut document);
    }
    if splits(record).next().is_none() {
        document.answer("No complete handshake of the program was seen.");
    }
    document.facts(facts::of(record));
    document.note(
        "Add -i INTERFACE to capture packets too. The report then shows the latency, the \
             network and the other host.",
    );
    document
}

fn splits(record: &Record) -> impl Iterator<Item = (Side, &OwnSplit)> {
    let sides = Side::BOTH.into_iter();
    let sides = sides.filter_map(|side| Some((side, &record.profile.as_ref()?.sides[side])));
    sides.filter(|(_, split)| split.complete > 0)
}

fn rows(side: Side, split: &OwnSplit) -> impl Iterator<Item = Row<'_>> {
    split.operations.iter().map(move |operation| Row {
        side,
        kind: operation.kind,
        name: &operation.name,
        calls: operation.count,
        mean_us: operation.total_us / split.complete as f64,
    })
}
