//! `tlsprof analyze`

use super::Verdict;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(_args: Args) -> anyhow::Result<Verdict> {
    anyhow::bail!("not built yet")
}
