//! `tlsprof load`

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use tlsprof_dissect::Side;
use tlsprof_workload::endpoint::{Client, Credentials, interface_towards};

use super::Verdict;
use super::flags::{self, Flags};
use super::standalone::{self, RecordArgs, Totals, resolve};
use crate::lab::credential_files;
use crate::lab::folder::{Folder, Plan};
use crate::lab::progress::{Progress, run_bar};
use crate::lab::results::report_run;
use crate::lab::setting::Setting;
use crate::output::{self, Claims, OutputArgs};
use crate::signals;

const EXAMPLES: &str = "\
The request to `tlsprof serve` is a POST, which is echoed. The request to any
other server is `GET /`.

Examples:
  tlsprof load 192.0.2.10:4433 --ca root.pem --clients 5 --out client
  tlsprof load 192.0.2.10:4433 --ca root.pem --arrival-rate 200 --duration 60s
  tlsprof load staging.example.com --handshakes 20
  tlsprof load mail.example.com:993 --requests 0 --handshakes 20";

const DEFAULT_PORT: u16 = 443;
/// A load stops early if all its first connections fail: this many, and at least one for each
/// client.
const TRIES: u64 = 3;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// Run the client side of `run` on a real host, against `serve` or any TLS server
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES, args = flags::of_side(Side::Client))]
#[command(mut_args = describe)]
pub(crate) struct Args {
    /// The server; the port is 443 unless given
    #[arg(value_name = "HOST[:PORT]")]
    server: String,

    /// The server name to send (SNI) and to verify [default: HOST]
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
    flags: Flags,
}

/// Rewrites the help of the flags that mean something else here than in the lab.
fn describe(flag: clap::Arg) -> clap::Arg {
    let help = match flag.get_id().as_str() {
        "kx" => {
            "The only key exchange to offer [default: X25519MLKEM768 and classical groups, with key shares for X25519MLKEM768 and x25519]"
        }
        "ca" => "The roots (PEM) that the server's chain must lead to [default: the system's]",
        "cert" => "A client certificate chain (PEM, leaf first), for mutual TLS",
        "seed" => "Makes random arrivals repeatable [default: 1]",
        "warm-up" => {
            return flag
                .help("Handshakes before the measured ones")
                .default_value("0");
        }
        _ => return flag,
    };
    flag.help(help)
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    let settings = standalone::settings(&args.flags)?;
    let (host, address) = resolve(&args.server, DEFAULT_PORT)?;
    let name = args.server_name.as_deref().unwrap_or(host);
    let credentials = Credentials::for_client(&settings, name, !args.insecure)?;
    let client = Client::new(&settings, &credentials, address)?;
    let stop = signals::stop_request()?;
    let claims = &mut Claims::reading(credential_files(&settings));
    let named = args.record.out.as_deref();
    let mut folder = Folder::claim(named, args.output.force, &Plan::default(), claims)?;
    let out = args.output.open(claims)?;

    let warmed = client.warm_up(&stop);
    warmed.map_err(|error| anyhow!(with_remedy(error.to_string())))?;
    let ip = address.ip().to_canonical();
    let filter = format!("host {ip} and port {}", address.port());
    let mut totals = Totals::begin(folder.work())?;
    let interface = interface_towards(address);
    let capture = args
        .record
        .capture(Side::Client, folder.work(), interface, filter)?;
    let mut bar = Progress::new(run_bar(String::new()), &settings, &stop);
    bar.show(0);
    let tally = client.run(&stop, WATCH_INTERVAL, &mut |progress| {
        let finished = progress.finished.load(Relaxed);
        bar.show(finished);
        let has_tried = finished >= TRIES.max(settings.clients as u64);
        if has_tried && progress.completed.load(Relaxed) == 0 || capture.has_failed() {
            stop.store(true, Relaxed);
        }
    })?;
    drop(bar);
    let stored = totals.store(tally);
    let recorded = capture
        .finish()
        .and_then(|captured| stored.and(Ok(captured)));
    totals.failures().map(with_remedy).for_each(output::warn);
    let captured = match recorded {
        Ok(captured) => captured,
        Err(error) => return totals.print(out, args.output.format).and(Err(error)),
    };
    folder.keep_records();
    if stop.load(Relaxed) {
        folder.keep_earlier_results()?;
    }

    if captured {
        let mut setting = Setting::default();
        setting.facts.push(("Server".to_owned(), args.server));
        setting.facts.extend(totals.facts());
        let shown = Some((out, args.output.format));
        report_run(folder.work(), folder.path(), setting, shown)?;
    } else {
        totals.print(out, args.output.format)?;
    }
    let report = folder.commit()?.join("report.html");
    if captured {
        output::note(format_args!("Report: {}", report.display()));
    }
    ensure!(
        totals.counts.completed > 0 || totals.counts.failed == 0,
        "no connection to {address} succeeded"
    );
    Ok(Verdict::Done)
}

fn with_remedy(failure: String) -> String {
    let remedy = if failure.contains("UnknownIssuer") {
        "Name the server's root with --ca, or skip the check with --insecure."
    } else if failure.contains("BadSignature") {
        "`serve` makes a new root each time it starts; check that --ca is the latest."
    } else if failure.contains("not valid for name") {
        "Give the certificate's name with --server-name."
    } else if failure.contains("CertificateRequired") {
        "Give a client certificate with --cert."
    } else if failure.contains("HandshakeFailure") {
        "The server may not support the key exchange; try another --kx, or leave --kx out."
    } else if failure.contains("refused") {
        "Check the address, the port and --transport."
    } else if failure.contains("speak HTTP") {
        "For the handshake alone, add --requests 0."
    } else {
        return failure;
    };
    format!("{failure}. {remedy}")
}
