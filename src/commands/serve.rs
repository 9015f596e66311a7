//! `tlsprof serve`

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use tlsprof_dissect::Side;
use tlsprof_dissect::units::parse_duration;
use tlsprof_workload::endpoint::{Credentials, Server, host_names, interface_with};

use super::Verdict;
use super::flags::{self, Flags};
use super::standalone::{self, RecordArgs, Totals, resolve};
use crate::lab::credential_files;
use crate::lab::folder::{Folder, Plan};
use crate::output::draft::Access;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;

const EXAMPLES: &str = "\
The server writes root.pem for `load --ca`. With --mtls, the server also writes
client.pem for `load --cert`. Ctrl-C stops the server.

Examples:
  tlsprof serve --out server
  tlsprof serve --listen 0.0.0.0:4433 --sig p256_mldsa44 --server-model event
  tlsprof serve --cert chain.pem --key key.pem --duration 10min";

const DEFAULT_PORT: u16 = 4433;
/// How often spans and keys are written to disk, so that memory does not grow.
const STORE_EVERY: Duration = Duration::from_secs(1);

/// Run the server side of `run` on a real host, with its own capture and spans
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args = flags::of_side(Side::Server))]
#[command(mut_args = describe)]
pub(crate) struct Args {
    /// The address and port; with 0.0.0.0 or [::], other hosts can connect
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:4433")]
    listen: String,

    /// Another name or address for the generated certificate, in addition to this host's
    #[arg(long, value_name = "NAME", conflicts_with = "cert")]
    server_name: Vec<String>,

    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,

    #[command(flatten)]
    record: RecordArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    flags: Flags,
}

/// Rewrites the help of the flags that mean something else here than in the lab.
fn describe(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "kx" => flag.help("The only key exchange to accept [default: the client's choice]"),
        "ca" => flag.help("With --mtls, the roots (PEM) of the clients [default: a generated one]"),
        _ => flag,
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let settings = standalone::settings(&args.flags)?;
    let (_, address) = resolve(&args.listen, DEFAULT_PORT)?;
    let names = [host_names(address.ip()), args.server_name].concat();
    let credentials = Credentials::for_server(&settings, &names)?;
    let stop = signals::stop_request()?;
    let mut plan = Plan::serving(&settings);
    // A client needs these files, so they are written at once.
    let published = [
        ("client.pem", credentials.client_pem(), Access::Owner),
        ("chain.pem", Some(credentials.chain_pem()), Access::Usual),
        ("root.pem", credentials.root_pem(), Access::Usual),
    ];
    for (name, text, _) in &published {
        plan.files.extend(text.is_some().then_some(name));
    }
    let claims = &mut Claims::reading(credential_files(&settings));
    let mut folder = Folder::claim(args.record.out.as_deref(), args.output.force, &plan, claims)?;
    let out = args.output.open(claims)?;

    let mut totals = Totals::begin(folder.work())?;
    let log = folder.work().join("server.log");
    let server = Server::start(&settings, &credentials, address, &log)?;
    let address = server.address();
    let interface = interface_with(address.ip());
    let filter = format!("port {}", address.port());
    let capture = args
        .record
        .capture(Side::Server, folder.work(), interface, filter)?;
    for (name, text, access) in published {
        text.map_or(Ok(()), |text| folder.publish(name, &text, access))?;
    }
    folder.keep_records();
    let shown = folder.path().display();
    let mut note = format!("Listening on {address}; results go to {shown}");
    if folder.replaces_results() {
        note += " when the server stops";
    }
    output::note(note);

    let is_over = || stop.load(Ordering::Relaxed) || capture.has_failed();
    let served = serve(server, &mut totals, is_over, args.duration).and(capture.finish());
    totals.failures().for_each(output::warn);
    let printed = totals.print(out, args.output.format);
    if served.is_err() {
        folder.keep_earlier_results()?;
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
