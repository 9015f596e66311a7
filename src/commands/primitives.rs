//! `tlsprof primitives`

use std::num::NonZeroUsize;
use std::time::Duration;

use serde_json::json;
use tlsprof_dissect::SCHEMA_VERSION;
use tlsprof_dissect::units::{format_count, format_micros, parse_duration};
use tlsprof_reports::{Document, Table};
use tlsprof_workload::endpoint::{Effort, KeyExchange, Measurement, Primitive, SignatureAlgorithm};

use super::Verdict;
use crate::lab::progress;
use crate::output::{Claims, Format, OutputArgs};

const EXAMPLES: &str = "\
Examples:
  tlsprof primitives
  tlsprof primitives --kx mlkem768,x25519 --sig mldsa65,p256,rsa2048
  tlsprof primitives --time 2s --format csv --output primitives.csv";

/// Benchmark each algorithm's operations, outside any handshake
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Key exchanges [default: all, unless --sig is given]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    kx: Vec<KeyExchange>,

    /// Signature algorithms [default: all, unless --kx is given]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    sig: Vec<SignatureAlgorithm>,

    /// The maximum number of calls of each operation
    #[arg(long, value_name = "N", default_value = "1000")]
    calls: NonZeroUsize,

    /// Stop timing an operation after this long
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = parse_duration)]
    time: Duration,

    #[command(flatten)]
    output: OutputArgs,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Verdict> {
    args.output.check()?;
    // Measuring memory needs a fork, which is safe only in a process with one thread.
    let rows = measure(&args)?;
    crate::signals::watch()?;
    let mut out = args.output.open(&mut Claims::reading(None::<&str>))?;
    match args.output.format {
        Format::Text => out.text(&document(&rows))?,
        Format::Json => out.json(&json!({"schema_version": SCHEMA_VERSION, "primitives": rows}))?,
        Format::Jsonl => rows.iter().try_for_each(|row| out.json_line(row))?,
        Format::Csv => out.csv(&rows)?,
    }
    out.finish()?;
    Ok(Verdict::Done)
}

fn measure(args: &Args) -> anyhow::Result<Vec<Measurement>> {
    let (kx, sig) = match (&args.kx[..], &args.sig[..]) {
        ([], []) => (KeyExchange::ALL, SignatureAlgorithm::ALL),
        named => named,
    };
    let effort = Effort {
        calls: args.calls.get(),
        time: args.time,
    };
    let bar = progress::bar("[{bar:24}] {wide_msg}");
    bar.set_length((kx.len() + sig.len()) as u64);
    let key_exchanges = kx.iter().copied().map(Primitive::KeyExchange);
    let mut rows = Vec::new();
    for primitive in key_exchanges.chain(sig.iter().copied().map(Primitive::Signature)) {
        bar.set_message(primitive.to_string());
        rows.extend(primitive.measure(effort)?);
        bar.inc(1);
    }
    Ok(rows)
}

fn document(rows: &[Measurement]) -> Document {
    let mut document = Document::new("Primitives");
    for rows in rows.chunk_by(|a, b| a.kind == b.kind) {
        let heading = match rows[0].kind {
            "signature" => "Signatures",
            _ => "Key exchange",
        };
        document.heading(heading).table(table(rows));
    }
    document.note(
        "Bytes are those of the public key, ciphertext or signature that the operation produces. \
         Memory is the stack and heap that one call writes to, in whole pages. A p99 needs 100 \
         calls: raise --time for the slow operations.",
    );
    document
}

fn table(rows: &[Measurement]) -> Table {
    let headers = [
        "Algorithm",
        "Operation",
        "Median",
        "p99",
        "Calls",
        "Bytes",
        "Memory",
    ];
    let mut table = Table::new(headers).text_columns([0, 1]);
    let known = |text: Option<String>| text.unwrap_or_else(|| "-".to_owned());
    for row in rows {
        let is_first = row.operation == "keypair";
        let memory = row.peak_memory_bytes.map(|bytes| bytes >> 10);
        table.row([
            if is_first { &row.algorithm } else { "" }.to_owned(),
            row.operation.to_owned(),
            format_micros(row.median_us),
            known(row.p99_us.map(format_micros)),
            format_count(row.calls as u64),
            known(row.output_bytes.map(|bytes| format_count(bytes as u64))),
            known(memory.map(|kibibytes| format!("{kibibytes} KiB"))),
        ]);
    }
    table
}
