//! The remedies that `whatif` ranks, in the chosen format.

use tlsprof_reports::whatif::Ranking;

use super::{Destination, Format, ReportDir};

pub(crate) fn show_ranking(
    ranking: &Ranking,
    mut out: Destination,
    format: Format,
    report: Option<ReportDir>,
) -> anyhow::Result<()> {
    out.outlive_reader();
    let rows = &ranking.remedies;
    match format {
        Format::Text => out.text(&ranking.text())?,
        Format::Json => out.json(ranking)?,
        Format::Jsonl => rows.iter().try_for_each(|row| out.json_line(row))?,
        Format::Csv => out.csv(rows)?,
    }
    out.finish()?;
    report.map_or(Ok(()), |report| report.write(&ranking.report()))
}
