//! `tlsprof load`

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use tlsprof_dissect::Side;
use tlsprof_workload::endpoint::{self, Client, Credentials, Settings, Tally, interface_towards};

use super::Verdict;
use super::half::{Capture, Flags, Half, RecordArgs, Totals, resolve};
use crate::lab::credential_files;
use crate::lab::folder::Plan;
use crate::lab::progress::Progress;
use crate::lab::setting::Setting;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;

const EXAMPLES: &str = "\
`tlsprof serve` gets a POST, which it echoes, and any other server `GET /`.

Examples:
  tlsprof load 192.0.2.10:4433 --ca root.pem --clients 5 --out client
  tlsprof load 192.0.2.10:4433 --ca root.pem --arrival-rate 200 --duration 60s
  tlsprof load staging.example.com --handshakes 20
  tlsprof load mail.example.com:993 --requests 0 --handshakes 20";

const DEFAULT_PORT: u16 = 443;
/// A load gives up when its first this many connections, and one for each client, have all failed.
const TRIES: u64 = 3;

/// What to do about a failure whose reason has these words.
const REMEDIES: [(&str, &str); 7] = [
    (
        "UnknownIssuer",
        "Name the server's root with --ca, or skip the check with --insecure.",
    ),
    (
        "BadSignature",
        "`serve` makes a new root each time it starts; check that --ca is the latest.",
    ),
    (
        "not valid for name",
        "Give the certificate's name with --server-name.",
    ),
    (
        "CertificateRequired",
        "Give a client certificate with --cert.",
    ),
    (
        "HandshakeFailure",
        "The server may lack the key exchange; try another --kx, or none.",
    ),
    ("refused", "Check the address, the port and --transport."),
    ("speak HTTP", "For the handshake alone, add --requests 0."),
];

/// Be the clients of `run` on a real host, against `serve` or any TLS server
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The server; the port is 443 unless given
    #[arg(value_name = "HOST[:PORT]")]
    server: String,

    /// The name to ask for and to verify [default: HOST]
    #[arg(long, value_name = "NAME")]
    server_name: Option<String>,

    /// Accept any certificate
    #[arg(long, conflicts_with = "ca")]
    insecure: bool,

    #[command(flatten)]
    record: RecordArgs,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    flags: Flags<Args>,
}

impl Half for Args {
    const SIDE: Side = Side::Client;
    const DEFAULTS: &[(&str, &str, Option<&str>)] = &[
        (
            "kx",
            "The only key exchange to offer [default: X25519MLKEM768, or else a classical one]",
            None,
        ),
        (
            "ca",
            "The roots (PEM) that the server's chain must lead to [default: the system's]",
            None,
        ),
        (
            "cert",
            "A client certificate chain (PEM, leaf first), for mutual TLS",
            None,
        ),
        ("warm-up", "Handshakes before the measured ones", Some("0")),
        (
            "seed",
            "Makes random arrivals repeatable [default: 1]",
            None,
        ),
    ];
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let settings = args.flags.settings()?;
    let (host, address) = resolve(&args.server, DEFAULT_PORT)?;
    let name = args.server_name.as_deref().unwrap_or(host);
    let credentials = Credentials::for_client(&settings, name, !args.insecure)?;
    let client = Client::new(&settings, &credentials, address)?;
    let stop = signals::stop_request()?;
    let claims = &mut Claims::reading(credential_files(&settings));
    let mut folder = args
        .record
        .claim(args.output.force, &Plan::default(), claims)?;
    let out = args.output.open(claims)?;

    let warmed = client.warm_up(&endpoint::Progress::new(stop.clone()));
    warmed.map_err(|error| anyhow!(with_remedy(error.to_string())))?;
    let filter = format!(
        "host {} and port {}",
        address.ip().to_canonical(),
        address.port()
    );
    let mut totals = Totals::begin(folder.work())?;
    let interface = interface_towards(address);
    let capture = args
        .record
        .capture(Side::Client, folder.work(), interface, filter)?;
    let stored = totals.store(watch(&client, &settings, &stop, &capture)?);
    let recorded = capture
        .finish()
        .and_then(|captured| stored.map(|()| captured));
    totals.failures().map(with_remedy).for_each(output::warn);
    let captured = match recorded {
        Ok(captured) => captured,
        Err(error) => return totals.print(out, args.output.format).and(Err(error)),
    };
    folder.keep_records();
    if stop.load(Ordering::Relaxed) {
        folder.spare_earlier_results()?;
    }

    if captured {
        let facts = [
            vec![("Server".to_owned(), args.server.clone())],
            totals.facts(),
        ]
        .concat();
        let shown = Some((out, args.output.format));
        let setting = Setting {
            facts,
            ..Setting::default()
        };
        crate::lab::results::report_run(folder.work(), folder.path(), setting, shown)?;
    } else {
        totals.print(out, args.output.format)?;
    }
    let report = folder.commit()?.join("report.html");
    if captured {
        output::note(format_args!("Report: {}", report.display()));
    }
    ensure!(
        totals.completed > 0 || totals.failed == 0,
        "no connection to {address} succeeded"
    );
    Ok(Verdict::Done)
}

/// Runs the load behind a progress bar, for as long as it is of use.
fn watch(
    client: &Client,
    settings: &Settings,
    stop: &Arc<AtomicBool>,
    capture: &Capture,
) -> anyhow::Result<Tally> {
    let counts = endpoint::Progress::new(stop.clone());
    let mut bar = Progress::new(String::new(), settings, stop);
    thread::scope(|scope| {
        let load = scope.spawn(|| client.run(&counts));
        while !load.is_finished() {
            bar.show(counts.finished());
            let has_tried = counts.finished() >= TRIES.max(settings.clients as u64);
            if has_tried && counts.completed() == 0 || capture.has_failed() {
                stop.store(true, Ordering::Relaxed);
            }
            thread::sleep(Duration::from_millis(50));
        }
        let joined = load.join();
        Ok(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

fn with_remedy(failure: String) -> String {
    match REMEDIES.iter().find(|(words, _)| failure.contains(words)) {
        Some((_, remedy)) => format!("{failure}. {remedy}"),
        None => failure,
    }
}
