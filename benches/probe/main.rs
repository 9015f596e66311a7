//! Probes 200 endpoints in the lab, at 50 ms RTT and with ten of them dead: once with the default
//! `--jobs`, and once one after another. Needs `ip`, and takes about seven minutes.
//!
//! Exits with status 1 unless both runs judge every endpoint rightly, and the first run is at
//! least 20 times as fast.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tlsprof_dissect::Side;
use tlsprof_workload::endpoint::{Credentials, Server};
use tlsprof_workload::lab::{Network, gain_privileges};
use tlsprof_workload::scenario::Point;

const ENDPOINTS: u8 = 200;
const RTT: &str = "50ms";
const WANTED_SPEED_UP: f64 = 20.0;

/// The addresses of the server's host. That host drops packets for the rest of [`ROUTED`].
const SERVED: &str = "198.19.0.0/24";
const ROUTED: &str = "198.19.0.0/16";

struct Endpoint {
    address: SocketAddr,
    /// The fields that the endpoint's row must have.
    truth: Value,
    _server: Option<Server>,
}

fn main() -> anyhow::Result<ExitCode> {
    gain_privileges()?;
    let setup = Point::of([("rtt", RTT)])?.setup;
    let network = Network::build(&setup.path, None, 1)?;
    let gateway = format!("via {} dev {}", Network::SERVER.ip(), Network::INTERFACE);
    network.on(Side::Client, || {
        ip(&format!("route add {ROUTED} {gateway}"))
    })??;
    network.on(Side::Server, || {
        ip(&format!("route add local {SERVED} dev lo"))
    })??;
    let start_all = || {
        (1..=ENDPOINTS)
            .map(Endpoint::start)
            .collect::<anyhow::Result<Vec<_>>>()
    };
    let endpoints = network.on(Side::Server, start_all)??;
    network.arm();

    let (together, right_together) = network.on(Side::Client, || probe(&endpoints, &[]))??;
    println!("default --jobs: {together:.1?}, {right_together} of {ENDPOINTS} judged rightly");
    let (in_turn, right_in_turn) =
        network.on(Side::Client, || probe(&endpoints, &["--jobs=1"]))??;
    println!("--jobs 1: {in_turn:.1?}, {right_in_turn} of {ENDPOINTS} judged rightly");
    let speed_up = in_turn.div_duration_f64(together);
    println!("{speed_up:.1} times as fast; the target is {WANTED_SPEED_UP}");
    let all_right = [right_together, right_in_turn] == [endpoints.len(); 2];
    Ok(match all_right && speed_up >= WANTED_SPEED_UP {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    })
}

impl Endpoint {
    /// Every twentieth endpoint is dead. The last is one of those, which is the worst case.
    fn start(number: u8) -> anyhow::Result<Self> {
        let address = |subnet| SocketAddr::from((Ipv4Addr::new(198, 19, subnet, number), 443));
        let classical = |hello_retry| {
            json!({"verdict": "ready-but-classical", "reason": "no-post-quantum-group",
                "post_quantum_groups": [], "hello_retry": hello_retry})
        };
        let (only_group, mut truth) = match number % 20 {
            0 => {
                return Ok(Self {
                    address: address(1),
                    truth: json!({"verdict": "no-connection", "ready": null, "chain_bytes": null}),
                    _server: None,
                });
            }
            1..=4 => (None, json!({"verdict": "ready", "group": 0x11ec})),
            5..=10 => (
                Some("X25519MLKEM768"),
                json!({"verdict": "post-quantum-only", "post_quantum_groups": [0x11ec]}),
            ),
            11..=17 => (Some("x25519"), classical(false)),
            18 => (Some("p384"), classical(true)),
            _ => (
                Some("SecP384r1MLKEM1024"),
                json!({"verdict": "no-handshake", "reason": "other-group", "post_quantum_groups": [0x11ed]}),
            ),
        };
        let chain_bytes = 2000 + 10 * usize::from(number);
        if truth["verdict"] != "no-handshake" {
            truth["chain_bytes"] = chain_bytes.into();
        }
        let flags = [("sig", "p256")]
            .into_iter()
            .chain(only_group.map(|name| ("kx", name)));
        let mut settings = Point::of(flags)?.setup.endpoints;
        settings.other_groups = only_group.is_none();
        settings.chain_bytes = Some(chain_bytes);
        settings.spans = false;
        let credentials = Credentials::prepare(&settings)?;
        let server = Server::start(&settings, &credentials, address(0), Path::new("/dev/null"))?;
        Ok(Self {
            address: address(0),
            truth,
            _server: Some(server),
        })
    }

    fn is_judged_rightly(&self, row: &Value) -> bool {
        let mut fields = self.truth.as_object().into_iter().flatten();
        let is_right = row["address"] == self.address.to_string()
            && fields.all(|(field, value)| row[field] == *value);
        if !is_right {
            eprintln!("{} should be {}, and is {row}", self.address, self.truth);
        }
        is_right
    }
}

/// How long the program takes, and how many endpoints it judges rightly.
fn probe(endpoints: &[Endpoint], flags: &[&str]) -> anyhow::Result<(Duration, usize)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tlsprof"));
    command.args(["probe", "--format=json"]).args(flags);
    command.args(
        endpoints
            .iter()
            .map(|endpoint| endpoint.address.to_string()),
    );
    let began = Instant::now();
    let output = command.output()?;
    let time = began.elapsed();
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let result: Value = serde_json::from_slice(&output.stdout)?;
    let rows = result["endpoints"]
        .as_array()
        .context("there are no rows")?;
    let judged = endpoints.iter().zip(rows);
    Ok((
        time,
        judged
            .filter(|(endpoint, row)| endpoint.is_judged_rightly(row))
            .count(),
    ))
}

fn ip(arguments: &str) -> anyhow::Result<()> {
    let status = Command::new("ip").args(arguments.split(' ')).status();
    ensure!(
        status.context("cannot run ip")?.success(),
        "`ip {arguments}` failed"
    );
    Ok(())
}
