//! One run, from an empty folder to its captures, keys, spans and `run.json`.

use std::fs;

use anyhow::Context;
use tlsprof_capture::{LiveCapture, LiveOptions, Recorder};
use tlsprof_dissect::{PerSide, Side};
use tlsprof_workload::endpoint::{Counts, Credentials};
use tlsprof_workload::lab::Network;
use tlsprof_workload::meter::{EnergyMeter, Meters};
use tlsprof_workload::scenario::Setup;

use super::files;
use super::folder::Folder;
use super::progress::Progress;
use super::record::Record;
use super::side::{Order, Reply, SideProcess};
use crate::output::draft::Access;

pub(crate) fn perform(
    setup: &Setup,
    credentials: &Credentials,
    results: &mut Folder,
    mut progress: Progress<'_>,
) -> anyhow::Result<Record> {
    let folder = results.work();
    let network = Network::build(&setup.path, setup.tcp_congestion(), setup.endpoints.seed)?;
    let start = |side| SideProcess::start(side, &network, setup, credentials, folder);
    let mut server = start(Side::Server)?;
    wait(&mut server, &mut progress)?;
    let mut client = start(Side::Client)?;
    wait(&mut client, &mut progress)?;

    // The warm-up must not be captured, counted or impaired.
    network.settle();
    step(&mut server, &mut progress)?;
    network.arm();
    let mut captures = Vec::new();
    for side in Side::BOTH.into_iter().filter(|_| setup.capture) {
        let options = LiveOptions::new(Network::INTERFACE);
        let capture = network.on(side, || LiveCapture::open(&options))??;
        let path = folder.join(format!("{side}.pcapng"));
        captures.push((side, Recorder::start(capture, &path)?));
    }
    let ids = PerSide {
        client: client.id(),
        server: server.id(),
    };
    let mut record = Record::begin(setup);
    let meters = Meters::start(ids, EnergyMeter::open(&setup.energy)?)?;

    progress.show(0);
    let load = step(&mut client, &mut progress)?.context("the client gave no result")?;
    let ran_to_its_end = setup.endpoints.planned_handshakes() == Some(load.completed);
    record.interrupted = progress.is_interrupted() && !ran_to_its_end;
    record.add_readings(meters.finish(load.completed));
    network.settle();
    let served = step(&mut server, &mut progress)?.context("the server gave no result")?;
    record.add_outcomes(load, served);

    // One after the other, as both append to the spans.
    step(&mut client, &mut progress)?;
    step(&mut server, &mut progress)?;
    for (side, recorder) in captures {
        let keys = setup.embed_keys.then(|| fs::read(folder.join("keys.log")));
        record.add_capture(side, recorder.finish(keys.transpose()?.as_deref())?);
    }
    record.add_network(network)?;
    let chain = credentials.chain_pem();
    files::write(&folder.join("chain.pem"), chain.as_bytes(), Access::Usual)?;
    record.write(folder)?;
    results.keep_records();
    Ok(record)
}

fn step(side: &mut SideProcess, progress: &mut Progress<'_>) -> anyhow::Result<Option<Counts>> {
    side.send(&Order::Proceed);
    wait(side, progress)
}

/// Waits for the end of a side's present step, and passes Ctrl-C on to it.
fn wait(side: &mut SideProcess, progress: &mut Progress<'_>) -> anyhow::Result<Option<Counts>> {
    loop {
        if progress.is_interrupted() {
            side.send(&Order::Interrupt);
        }
        match side.poll()? {
            Some(Reply::Ready) => return Ok(None),
            Some(Reply::Done(counts)) => return Ok(Some(counts)),
            Some(Reply::Finished(count)) => progress.show(count),
            Some(Reply::Failed(_)) | None => {}
        }
    }
}
