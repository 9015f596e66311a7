//! `tlsprof serve`

use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use tlsprof_dissect::Side;
use tlsprof_dissect::units::parse_duration;
use tlsprof_workload::endpoint::{Credentials, Server, host_names, interface_with};

use super::Verdict;
use super::half::{Flags, Half, RecordArgs, Totals, resolve};
use super::interrupt::interrupt_flag;
use super::run::folder;
use crate::output::{self, OutputArgs};

const EXAMPLES: &str = "\
It writes root.pem, which `load --ca` takes, and with --mtls, client.pem, which
`load --cert` takes. Ctrl-C ends it.

Examples:
  tlsprof serve --out server
  tlsprof serve --listen 0.0.0.0:4433 --sig p256_mldsa44 --server-model event
  tlsprof serve --cert chain.pem --key key.pem --duration 10min";

const DEFAULT_PORT: u16 = 4433;
/// How often spans and keys leave memory, which therefore stays flat.
const STORE_EVERY: Duration = Duration::from_secs(1);

/// Be the server of `run` on a real host, with its own capture and spans
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The address and port; 0.0.0.0 or [::] lets other hosts in
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:4433")]
    listen: String,

    /// A further name or address for the generated certificate, beside this host's own
    #[arg(long, value_name = "NAME", conflicts_with = "cert")]
    server_name: Vec<String>,

    /// End after this long [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    record: RecordArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    flags: Flags<Args>,
}

impl Half for Args {
    const SIDE: Side = Side::Server;
    const DEFAULTS: &[(&str, &str, Option<&str>)] = &[
        (
            "kx",
            "The only key exchange to accept [default: the client's choice]",
            None,
        ),
        (
            "ca",
            "With --mtls, the roots (PEM) of the clients [default: a generated one]",
            None,
        ),
    ];
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let settings = args.flags.settings()?;
    let (_, address) = resolve(&args.listen, DEFAULT_PORT)?;
    let names = [host_names(address.ip()), args.server_name].concat();
    let credentials = Credentials::for_server(&settings, &names)?;
    let out = args.output.open()?;
    let claimed = args.record.claim(args.output.force)?;
    let folder = claimed.path();

    let interrupted = interrupt_flag()?;
    let server = Server::start(&settings, &credentials, address, &folder.join("server.log"))?;
    let address = server.address();
    let filter = format!("port {}", address.port());
    let capture =
        args.record
            .capture(Side::Server, folder, interface_with(address.ip()), filter)?;
    publish(&credentials, folder)?;
    output::note(format_args!(
        "Listening on {address}; results go to {}",
        folder.display()
    ));

    let mut totals = Totals::default();
    let (started, mut stored) = (Instant::now(), Instant::now());
    while !interrupted.load(Ordering::Relaxed)
        && args.duration.is_none_or(|d| started.elapsed() < d)
    {
        thread::sleep(Duration::from_millis(50));
        if stored.elapsed() >= STORE_EVERY {
            stored = Instant::now();
            totals.store(server.take(), folder)?;
        }
    }
    totals.store(server.stop(), folder)?;
    capture.finish()?;
    totals.failures().for_each(output::warn);
    totals.print(out, args.output.format)?;
    Ok(Verdict::Done)
}

/// Writes what a client needs.
fn publish(credentials: &Credentials, folder: &Path) -> anyhow::Result<()> {
    if let Some(client) = credentials.client_pem() {
        folder::append(&folder.join("client.pem"), 0o600, |out| {
            out.write_all(client.as_bytes())
        })?;
    }
    folder::write(
        &folder.join("chain.pem"),
        credentials.chain_pem().as_bytes(),
    )?;
    match credentials.root_pem() {
        Some(root) => folder::write(&folder.join("root.pem"), root.as_bytes()),
        None => Ok(()),
    }
}
