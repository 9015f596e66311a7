//! The figures of each point, summed up from its repeats' handshakes.

use std::path::PathBuf;

use serde::ser::{Serialize, Serializer};
use serde_json::Value;
use tlsprof_dissect::{Cause, Handshake, HostCause, Key, Side};

use super::estimate::Estimate;
use super::{Point, Repeat, Sweep};
use crate::stats::{Distribution, Fine, Makeup};

/// A sweep with the figures of each point.
pub struct Results<'a> {
    pub(super) sweep: &'a Sweep,
    /// The sweep's folder, relative to the page's. The page's links to the runs start with it.
    pub links: PathBuf,
    pub(super) points: Vec<PointRow<'a>>,
}

/// One point's figures. It serializes as a flat object: a row of JSON Lines.
pub(super) struct PointRow<'a> {
    pub(super) point: &'a Point,
    pub(super) handshakes: u64,
    /// The complete handshakes of all repeats together.
    pub(super) complete: u64,
    pub(super) mean: Option<Makeup>,
    pub(super) cumulative: Vec<(f64, f64)>,
    /// The medians of the complete handshakes.
    pub(super) rtt_us: Option<f64>,
    pub(super) extra_round_trips: Option<f64>,
    repeats: Vec<[Option<Distribution>; 4]>,
}

/// The times of which a sweep gives percentiles.
#[derive(Clone, Copy, Debug)]
pub(super) enum Timing {
    Latency,
    Intended,
    LastByte,
    Tls,
}

impl<'a> Results<'a> {
    /// `read` hands each of a repeat's handshakes to its second argument.
    pub fn read<E>(
        sweep: &'a Sweep,
        read: impl Fn(&Repeat, &mut dyn FnMut(Handshake)) -> Result<(), E>,
    ) -> Result<Self, E> {
        let mut points = Vec::new();
        for point in &sweep.points {
            let (mut handshakes, mut all, mut repeats) = (0, Fine::<Makeup>::default(), Vec::new());
            let [mut rtts, mut extra] = <[Fine; 2]>::default();
            for repeat in &point.repeats {
                let mut timings = <[Fine; 4]>::default();
                read(repeat, &mut |handshake| {
                    handshakes += 1;
                    if let Some(makeup) = Makeup::of(&handshake) {
                        all.add_with(makeup.latency_us, &makeup);
                        rtts.add(handshake.rtt_us);
                        extra.add(handshake.extra_round_trips.map(f64::from));
                        timings[Timing::Latency as usize].add(handshake.latency_us);
                        timings[Timing::Intended as usize].add(handshake.intended_latency_us);
                        timings[Timing::LastByte as usize].add(handshake.phases_us.last_byte);
                        timings[Timing::Tls as usize].add(handshake.phases_us.tls);
                    }
                })?;
                repeats.push(timings.each_ref().map(Fine::distribution));
            }
            points.push(PointRow {
                point,
                handshakes,
                complete: all.count(),
                mean: all.band(0.0..1.0),
                cumulative: all.cumulative(),
                rtt_us: rtts.quantile(0.5),
                extra_round_trips: extra.quantile(0.5),
                repeats,
            });
        }
        Ok(Self {
            sweep,
            links: PathBuf::new(),
            points,
        })
    }
}

pub(super) type Figure = fn(&Distribution) -> f64;

impl PointRow<'_> {
    /// The number of repeats in which the emulator did not keep time.
    pub(super) fn late(&self) -> usize {
        self.point.repeats.iter().filter(|run| run.ran_late).count()
    }

    pub(super) fn timing(&self, timing: Timing, figure: Figure) -> Option<Estimate> {
        let runs = self.repeats.iter().filter_map(|run| run[timing as usize]);
        Estimate::of(runs.map(|distribution| figure(&distribution)))
    }

    pub(super) fn median(&self) -> Option<Estimate> {
        self.timing(Timing::Latency, |d| d.p50)
    }

    pub(super) fn measured(&self, figure: impl Fn(&Repeat) -> Option<f64>) -> Option<Estimate> {
        Estimate::of(self.point.repeats.iter().filter_map(figure))
    }

    pub(super) fn cpu(&self, side: Side) -> Option<Estimate> {
        self.measured(|run| run.cpu_us_per_handshake[side])
    }

    pub(super) fn memory(&self, side: Side) -> Option<Estimate> {
        self.measured(|run| Some(run.peak_memory_bytes[side]? as f64))
    }

    pub(super) fn oqs_share(&self) -> Option<f64> {
        self.mean?.oqs_share()
    }

    pub(super) fn fields(&self) -> Vec<(String, Value)> {
        let mut fields = Vec::new();
        let mut add = |name: &str, value: Value| fields.push((name.to_owned(), value));
        for parameter in &self.point.parameters {
            add(&parameter.name, parameter.text.clone().into());
        }
        add("repeats", self.point.repeats.len().into());
        add("handshakes_seen", self.handshakes.into());
        add("complete", self.complete.into());
        self.each_estimate(|name, estimate| {
            let interval = estimate.and_then(Estimate::interval);
            add(name, estimate.map(|estimate| estimate.value).into());
            add(&format!("{name}_low"), interval.map(|i| i[0]).into());
            add(&format!("{name}_high"), interval.map(|i| i[1]).into());
        });
        add("oqs_share", self.oqs_share().into());
        add("wire_bytes", self.mean.map(|mean| mean.wire_bytes).into());
        for &cause in Cause::ALL {
            let us = self.mean.map(|mean| mean.causes_us[cause]);
            add(&format!("{cause}_us"), us.into());
        }
        for side in Side::BOTH {
            let time = self.mean.and_then(|mean| mean.host_time(side));
            for &cause in HostCause::ALL {
                add(&format!("{side}_{cause}_us"), time.map(|t| t[cause]).into());
            }
        }
        add("late_repeats", self.late().into());
        fields
    }

    fn each_estimate(&self, mut add: impl FnMut(&str, Option<Estimate>)) {
        let figures: [(&str, Figure); 6] = [
            ("mean", |d| d.mean),
            ("p50", |d| d.p50),
            ("p75", |d| d.p75),
            ("p90", |d| d.p90),
            ("p95", |d| d.p95),
            ("p99", |d| d.p99),
        ];
        for (name, timing) in [
            ("latency", Timing::Latency),
            ("intended_latency", Timing::Intended),
            ("last_byte", Timing::LastByte),
        ] {
            for (which, figure) in figures {
                add(&format!("{name}_{which}_us"), self.timing(timing, figure));
            }
        }
        let mut measured = |name, figure: fn(&Repeat) -> _| add(name, self.measured(figure));
        measured("own_median_latency_us", |run| run.own_median_latency_us);
        measured("handshakes_per_second", |run| run.handshakes_per_second);
        measured("joules_per_handshake", |run| run.joules_per_handshake);
        for side in Side::BOTH {
            add(&format!("{side}_cpu_us"), self.cpu(side));
            add(&format!("{side}_peak_memory_bytes"), self.memory(side));
        }
    }
}

impl Serialize for PointRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.fields())
    }
}
