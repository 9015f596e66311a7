//! Probes every address of every target: many addresses at once, and each one handshake at a time.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread;

use anyhow::{Context, ensure};
use tlsprof_workload::Error;
use tlsprof_workload::endpoint::probe::{Outcome, Prober, Reason, Target};

use super::targets::{ConnectArgs, Entry, Service};
use super::wording;
use crate::lab::progress;

/// One address of a target, or a target that has none.
pub(super) struct Place {
    pub(super) shown: String,
    pub(super) target: Result<Target, (Reason, String)>,
}

pub(super) struct Sweep<'a> {
    pub(super) connect: &'a ConnectArgs,
    pub(super) prober: Prober,
    pub(super) jobs: usize,
    pub(super) stop: Arc<AtomicBool>,
}

impl Sweep<'_> {
    /// The places in the order of `entries`, with each name's IPv4 addresses first.
    pub(super) fn resolve(&self, entries: &[Entry]) -> Vec<Place> {
        let bar = progress::bar("Resolving names: {pos} of {len}");
        bar.set_length(entries.len() as u64);
        let found = self.in_parallel(entries, |entry| {
            let targets = match &entry.service {
                Ok(service) => self
                    .targets(service)
                    .map_err(|why| (Reason::Unresolved, format!("{why:#}"))),
                Err(why) => Err((Reason::BadTarget, format!("{why:#}"))),
            };
            bar.inc(1);
            targets
        });
        let places = entries.iter().zip(found).flat_map(|(entry, found)| {
            let targets = match found {
                Ok(targets) => targets.into_iter().map(Ok).collect(),
                Err(why) => vec![Err(why)],
            };
            let shown = &entry.shown;
            targets.into_iter().map(move |target| Place {
                shown: shown.clone(),
                target,
            })
        });
        places.collect()
    }

    /// The outcome at each place. A place has none if it has no address, or if a stop came first.
    pub(super) fn probe(&self, places: &[Place]) -> anyhow::Result<Vec<Option<Outcome>>> {
        let mut queues = Vec::<Vec<(usize, &Target)>>::new();
        let mut queue_of = HashMap::new();
        for (index, place) in places.iter().enumerate() {
            let Ok(target) = &place.target else { continue };
            let queue = *queue_of.entry(target.address).or_insert_with(|| {
                queues.push(Vec::new());
                queues.len() - 1
            });
            queues[queue].push((index, target));
        }
        let bar = progress::bar(match places {
            [_] => "{wide_msg}",
            _ => "[{bar:24}] {pos} of {len} endpoints  {wide_msg}",
        });
        bar.set_length(queues.iter().map(|queue| queue.len() as u64).sum());
        let probe = |target: &Target| {
            let watch = |shape| {
                let shape = wording::shape(shape);
                bar.set_message(format!("{}: {shape}", target.address));
            };
            let outcome = self.prober.probe(target, &self.stop, watch);
            bar.inc(1);
            outcome
        };
        let probed = self.in_parallel(&queues, |queue| {
            let until_stopped = queue.iter().take_while(|_| !self.stop.load(Relaxed));
            Vec::from_iter(until_stopped.map(|&(index, target)| (index, probe(target))))
        });
        let mut outcomes = vec![None; places.len()];
        for (index, outcome) in probed.into_iter().flatten() {
            outcomes[index] = match outcome {
                Err(Error::Stopped) => None,
                outcome => Some(outcome.with_context(|| places[index].shown.clone())?),
            };
        }
        Ok(outcomes)
    }

    fn targets(&self, service: &Service) -> anyhow::Result<Vec<Target>> {
        let Service { host, port, .. } = service;
        let found = (&**host, *port).to_socket_addrs();
        let mut addresses =
            Vec::from_iter(found.with_context(|| format!("cannot resolve {host:?}"))?);
        addresses.sort();
        addresses.dedup();
        if host.parse::<IpAddr>().is_err() {
            let is_unwanted = |address: &SocketAddr| match address {
                SocketAddr::V4(_) => self.connect.ipv6,
                SocketAddr::V6(_) => self.connect.ipv4,
            };
            addresses.retain(|address| !is_unwanted(address));
        }
        ensure!(
            !addresses.is_empty(),
            "{host:?} has no address of the chosen IP version"
        );
        let target = |address| Target {
            address,
            name: service.name.clone(),
            transport: self.connect.transport(),
            starttls: service.starttls,
            proxy_header: self.connect.proxy_protocol,
        };
        Ok(addresses.into_iter().map(target).collect())
    }

    /// The result for each item. At most `jobs` items are worked on at once.
    fn in_parallel<T: Sync, R: Send + Sync>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync,
    ) -> Vec<R> {
        let results = Vec::from_iter(items.iter().map(|_| OnceLock::new()));
        let next = AtomicUsize::new(0);
        let worker = || {
            while let index = next.fetch_add(1, Relaxed)
                && let Some(item) = items.get(index)
            {
                results[index].get_or_init(|| work(item));
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.jobs.min(items.len()) {
                // A host that refuses more threads gets fewer workers.
                let _ = thread::Builder::new().spawn_scoped(scope, worker);
            }
            worker();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}
