//! `tlsprof man`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, Verdict};
use crate::output::draft::{self, Access};
use crate::output::{self, Destination, in_the_way};

const EXAMPLES: &str = "\
Examples:
  tlsprof man | man -l -
  tlsprof man analyze | man -l -
  tlsprof man --out ~/.local/share/man/man1";

/// How the title line of each page names its source, before the version.
const SOURCE: &str = "\"tlsprof ";

const EXIT_STATUS: &str = "\
0  Done, perhaps with warnings.
1  A gate that was set failed.
2  Bad usage, unusable input or a failed run.";

/// Print a manual page, or write them all into a folder
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The command whose page to print [default: tlsprof's own]
    #[arg(conflicts_with = "out")]
    command: Option<String>,

    /// Write tlsprof.1, and a page for each command, into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let mut program = Cli::command().disable_help_subcommand(true);
    program.build();
    if let Some(folder) = &args.out {
        let write_all = || {
            fs::create_dir_all(folder)?;
            let mut commands = [&program].into_iter().chain(program.get_subcommands());
            commands.try_for_each(|command| {
                let path = folder.join(Man::new(command.clone()).get_filename());
                let is_ours = |old: Vec<u8>| String::from_utf8_lossy(&old).contains(SOURCE);
                match fs::read(&path).map(is_ours) {
                    Ok(false) => Err(in_the_way(&path)),
                    _ => draft::write(&path, &page(command)?, Access::Usual),
                }
            })
        };
        write_all().with_context(|| format!("cannot write into {}", folder.display()))?;
        output::note(format_args!("Manual pages: {}", folder.display()));
        return Ok(Verdict::Done);
    }
    let command = match &args.command {
        Some(name) => program.find_subcommand(name).with_context(|| {
            format!("there is no command {name:?}; `tlsprof --help` lists them")
        })?,
        None => &program,
    };
    let mut out = Destination::stdout();
    out.write_all(&page(command)?)?;
    out.finish()?;
    Ok(Verdict::Done)
}

fn page(command: &Command) -> io::Result<Vec<u8>> {
    // clap_mangen would refill the examples as one paragraph, so they get a section of their own.
    let examples = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let mut page = Vec::new();
    let man = Man::new(command.clone().after_help(None::<&str>));
    man.source(concat!("tlsprof ", env!("CARGO_PKG_VERSION")))
        .render(&mut page)?;
    let mut rest = Roff::new();
    for (heading, text) in [
        ("EXAMPLES", examples.as_str()),
        ("EXIT STATUS", EXIT_STATUS),
    ] {
        rest.control("SH", [heading]).control("nf", []);
        for line in text.lines().filter(|&line| line != "Examples:") {
            rest.text([roman(line)]);
        }
        rest.control("fi", []);
    }
    rest.to_writer(&mut page)?;
    Ok(page)
}
