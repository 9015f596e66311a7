//! `tlsprof serve`

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use crate::output::draft::Access;
use tlsprof_dissect::Side;
use tlsprof_dissect::units::parse_duration;
use tlsprof_workload::endpoint::{Credentials, Server, host_names, interface_with};

use super::Verdict;
use super::half::{Flags, Half, RecordArgs, Totals, resolve};
use crate::lab::credential_files;
use crate::lab::folder::{Folder, Plan};
use crate::output::{self, Claims, OutputArgs};
use crate::signals;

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
    let stop = signals::stop_request()?;
    let mut plan = Plan::serving(&settings);
    plan.files
        .extend(credentials.root_pem().map(|_| "root.pem"));
    plan.files
        .extend(credentials.client_pem().map(|_| "client.pem"));
    let claims = &mut Claims::reading(credential_files(&settings));
    let mut folder = args.record.claim(args.output.force, &plan, claims)?;
    let out = args.output.open(claims)?;

    let mut totals = Totals::begin(folder.work())?;
    let log = folder.work().join("server.log");
    let server = Server::start(&settings, &credentials, address, &log)?;
    let address = server.address();
    let (interface, filter) = (
        interface_with(address.ip()),
        format!("port {}", address.port()),
    );
    let capture = args
        .record
        .capture(Side::Server, folder.work(), interface, filter)?;
    publish(&credentials, &mut folder)?;
    folder.keep_records();
    let when = if folder.replaces_results() {
        " when it ends"
    } else {
        ""
    };
    output::note(format_args!(
        "Listening on {address}; results go to {}{when}",
        folder.path().display()
    ));

    let is_over = || stop.load(Ordering::Relaxed) || capture.has_failed();
    let served = serve(server, &mut totals, is_over, args.duration).and(capture.finish());
    totals.failures().for_each(output::warn);
    let printed = totals.print(out, args.output.format);
    if served.is_err() {
        folder.spare_earlier_results()?;
    }
    served.and(folder.commit()).and(printed)?;
    Ok(Verdict::Done)
}

fn serve(
    server: Server,
    totals: &mut Totals,
    is_over: impl Fn() -> bool,
    duration: Option<Duration>,
) -> anyhow::Result<()> {
    let (started, mut stored) = (Instant::now(), Instant::now());
    while !is_over() && duration.is_none_or(|all| started.elapsed() < all) {
        thread::sleep(Duration::from_millis(50));
        if stored.elapsed() >= STORE_EVERY {
            stored = Instant::now();
            if let Err(error) = totals.store(server.take()) {
                return totals.store(server.stop()).and(Err(error));
            }
        }
    }
    totals.store(server.stop())
}

/// Writes what a client needs.
fn publish(credentials: &Credentials, folder: &mut Folder) -> anyhow::Result<()> {
    if let Some(client) = credentials.client_pem() {
        folder.publish("client.pem", &client, Access::Owner)?;
    }
    folder.publish("chain.pem", &credentials.chain_pem(), Access::Usual)?;
    let root = credentials.root_pem();
    root.map_or(Ok(()), |root| {
        folder.publish("root.pem", &root, Access::Usual)
    })
}
