//! One run, from an empty folder to its captures, keys, spans and `run.json`.

use std::fs;
use std::path::Path;

use crate::output::draft::Access;
use anyhow::Context;
use tlsprof_capture::{LiveCapture, LiveOptions, Recorder};
use tlsprof_dissect::{PerSide, Side, Transport};
use tlsprof_workload::endpoint::Credentials;
use tlsprof_workload::lab::Network;
use tlsprof_workload::meter::{EnergyMeter, Meters};
use tlsprof_workload::scenario::Setup;

use super::folder;
use super::progress::Progress;
use super::record::{CaptureCounts, Record};
use super::side::{Order, Outcome, Reply, SideProcess};

pub(crate) fn perform(
    setup: &Setup,
    credentials: &Credentials,
    folder: &Path,
    mut progress: Progress<'_>,
) -> anyhow::Result<Record> {
    let network = Network::build(&setup.path, tcp_congestion(setup), setup.endpoints.seed)?;
    let start = |side| SideProcess::start(side, &network, setup, credentials, folder);
    let mut server = start(Side::Server)?;
    wait(&mut server, &mut progress)?;
    let mut client = start(Side::Client)?;
    wait(&mut client, &mut progress)?;

    // Nothing of the warm-up is to be captured, counted or harmed.
    network.settle();
    step(&mut server, &mut progress)?;
    network.arm();
    let captures = setup.capture.then(|| Captures::start(&network, folder));
    let captures = captures.transpose()?;
    let ids = PerSide {
        client: client.id(),
        server: server.id(),
    };
    let mut record = Record::begin(setup);
    let meters = Meters::start(ids, EnergyMeter::open(&setup.energy)?)?;

    progress.show(0);
    let load = step(&mut client, &mut progress)?.context("the client gave no result")?;
    record.interrupted = progress.is_interrupted() && !ran_to_its_end(setup, &load);
    record.add_readings(meters.finish(load.completed));
    network.settle();
    let served = step(&mut server, &mut progress)?.context("the server gave no result")?;
    record.add_outcomes(load, served);

    // One after the other, as both append to the spans.
    step(&mut client, &mut progress)?;
    step(&mut server, &mut progress)?;
    if let Some(captures) = captures {
        let keys = setup.embed_keys.then(|| fs::read(folder.join("keys.log")));
        let PerSide { client, server } = captures.finish(keys.transpose()?.as_deref())?;
        record.add_capture(Side::Client, client);
        record.add_capture(Side::Server, server);
    }
    record.add_network(network)?;
    folder::write(
        &folder.join("chain.pem"),
        credentials.chain_pem().as_bytes(),
        Access::Usual,
    )?;
    record.write(folder)?;
    Ok(record)
}

/// QUIC brings its own congestion control, so the kernel need not have that one.
pub(crate) fn tcp_congestion(setup: &Setup) -> Option<&str> {
    let settings = &setup.endpoints;
    (settings.transport == Transport::Tcp).then_some(&settings.congestion)
}

fn ran_to_its_end(setup: &Setup, load: &Outcome) -> bool {
    setup.endpoints.planned_handshakes() == Some(load.completed)
}

fn step(side: &mut SideProcess, progress: &mut Progress<'_>) -> anyhow::Result<Option<Outcome>> {
    side.send(&Order::Proceed);
    wait(side, progress)
}

/// Waits for the end of a side's present step, and passes Ctrl-C on to it.
fn wait(side: &mut SideProcess, progress: &mut Progress<'_>) -> anyhow::Result<Option<Outcome>> {
    loop {
        if progress.is_interrupted() {
            side.send(&Order::Interrupt);
        }
        match side.poll()? {
            Some(Reply::Ready) => return Ok(None),
            Some(Reply::Done(outcome)) => return Ok(Some(outcome)),
            Some(Reply::Finished(count)) => progress.show(count),
            Some(Reply::Failed(_)) | None => {}
        }
    }
}

struct Captures(PerSide<Recorder>);

impl Captures {
    fn start(network: &Network, folder: &Path) -> anyhow::Result<Self> {
        let start = |side| {
            let capture = network.on(side, || {
                LiveCapture::open(&LiveOptions::new(Network::INTERFACE))
            })??;
            anyhow::Ok(Recorder::start(
                capture,
                &folder.join(format!("{side}.pcapng")),
            )?)
        };
        Ok(Self(PerSide {
            client: start(Side::Client)?,
            server: start(Side::Server)?,
        }))
    }

    fn finish(self, keys: Option<&[u8]>) -> anyhow::Result<PerSide<CaptureCounts>> {
        let finish = |recorder: Recorder| {
            let counts = recorder.finish(keys)?;
            anyhow::Ok(CaptureCounts {
                packets: counts.frames,
                dropped: counts.dropped,
            })
        };
        Ok(PerSide {
            client: finish(self.0.client)?,
            server: finish(self.0.server)?,
        })
    }
}
