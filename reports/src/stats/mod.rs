//! Statistics over any number of handshakes, in constant memory.

mod capped;
mod chance;
mod contrast;
mod episodes;
mod groups;
mod histogram;
mod latencies;
mod load;
mod makeup;
mod openings;
mod operations;
mod origins;
mod places;
mod readiness;
mod remedies;
mod sample;
mod sizes;
mod summary;
mod timeline;
mod troubles;
mod unseen;

use capped::Capped;
pub(crate) use contrast::Contrast;
pub(crate) use episodes::{Episode, Symptom};
pub(crate) use groups::Group;
pub use groups::GroupBy;
pub(crate) use histogram::{Blend, Coarse, Distribution, Fine, band_ranks, nearest_rank, overlap};
pub(crate) use latencies::{Latencies, Outline, SLOWEST, TYPICAL};
pub(crate) use load::{Obstacle, Point, ServerLoad, Verdict};
pub(crate) use makeup::{HostPart, Makeup, largest_first, ratio};
pub(crate) use openings::IgnoredOpenings;
pub(crate) use places::{Counts, Dimension, Place, failure_reason};
pub(crate) use readiness::{
    ClientShape, DecliningServer, MissedShare, Readiness, RetryCost, is_post_quantum,
};
pub(crate) use remedies::{Ranked, Savings};
pub(crate) use sample::{Example, Examples};
pub(crate) use sizes::{
    ChainTotal, MeanBytes, RECORD_CLASSES, SMALLEST_RECORD_CLASS, chain_bytes, server_name, sum_of,
};
pub(crate) use summary::{Count, Summary};
use summary::{Phases, Seen};
pub(crate) use timeline::Scale;
use tlsprof_dissect::{Handshake, Key, Outcome, PerSide, Provenance, Side};
pub(crate) use troubles::{FailureTotal, FindingTotal, has_remedy};
pub(crate) use unseen::Doubtful;

/// The running totals of a stream of handshakes.
#[derive(Default)]
pub(crate) struct Statistics {
    outcomes: [u64; Outcome::ALL.len()],
    pub(crate) latencies: Latencies,
    pub(crate) intended: Fine,
    waited_before: Fine,
    phases: Phases<Fine>,
    rtt: Fine,
    extra_round_trips: Fine,
    retransmissions: PerSide<u64>,
    seen: Seen<Capped<String, u64>>,
    operations: operations::Operations,
    troubles: troubles::Troubles,
    readiness: readiness::Tally,
    savings: Savings,
    loads: load::Loads,
    contrasts: contrast::Contrasts,
    origins: origins::Origins,
    pub(crate) places: places::Places,
    pub(crate) sizes: sizes::Sizes,
    pub(crate) groups: groups::Groups,
    pub(crate) timeline: timeline::Timeline,
    pub(crate) examples: Examples,
    pub(crate) unseen: unseen::Unseen,
}

impl Statistics {
    pub(crate) fn handshakes(&self) -> u64 {
        self.outcomes.iter().sum()
    }

    /// `number` is the handshake's place in its input, by which reports refer to it.
    pub(crate) fn add(&mut self, number: u64, handshake: &Handshake) {
        self.outcomes[handshake.outcome.index()] += 1;
        let makeup = Makeup::of(handshake);
        if let Some(makeup) = &makeup {
            self.latencies.add(makeup);
            self.add_phases(handshake);
        }
        self.rtt.add(handshake.rtt_us);
        self.extra_round_trips
            .add(handshake.extra_round_trips.map(f64::from));
        for side in Side::BOTH {
            self.retransmissions[side] += u64::from(handshake.retransmissions[side]);
        }
        self.add_names(handshake);
        self.operations.add(handshake);
        self.troubles.add(number, handshake);
        self.unseen.add(number, handshake);
        self.readiness.add(number, handshake);
        self.savings.add(handshake);
        self.loads.add(handshake);
        self.contrasts.add(handshake);
        self.origins.add(handshake);
        self.timeline.add(handshake);
        self.places.add(number, handshake);
        self.sizes.add(handshake);
        self.groups.add(handshake, makeup.as_ref());
        self.examples.add(number, handshake);
        if self.troubles.cites(number, handshake) {
            self.examples
                .cite(number, handshake, || self.troubles.cited());
        }
    }

    /// The upper bound of a quantile of latency, if every handshake whose start or end was not
    /// captured is slower than all others. None if there are so many that there is no bound.
    pub(crate) fn worst_latency(&self, quantile: f64) -> Option<f64> {
        let histogram = &self.latencies.histogram;
        let all = histogram.count() + self.unseen.outcome.handshakes;
        let rank = nearest_rank(quantile, all) + self.unseen.start.handshakes;
        let known = histogram.count();
        // The middle of the rank's share does not round into the next.
        (rank <= known).then(|| histogram.quantile((rank as f64 - 0.5) / known as f64))?
    }

    /// The kept handshakes, led by those that the findings and failures name, and then by `wanted`.
    pub(crate) fn listed<'a>(
        &'a self,
        wanted: Vec<&'a Example>,
    ) -> impl Iterator<Item = &'a Example> {
        self.examples.led_by(self.troubles.cited(), wanted)
    }

    fn add_phases(&mut self, handshake: &Handshake) {
        self.intended.add(handshake.intended_latency_us);
        self.waited_before.add(handshake.waited_before_us);
        self.phases.tcp.add(handshake.phases_us.tcp);
        self.phases.tls.add(handshake.phases_us.tls);
        self.phases
            .preamble
            .add(handshake.preamble.as_ref().map(|p| p.duration_us));
        self.phases.first_byte.add(handshake.phases_us.first_byte);
        self.phases.last_byte.add(handshake.phases_us.last_byte);
    }

    fn add_names(&mut self, handshake: &Handshake) {
        let (seen, h) = (&mut self.seen, handshake);
        let names = [
            (&mut seen.transports, Some(h.transport.name())),
            (&mut seen.versions, h.version_name.as_deref()),
            (&mut seen.groups, h.group_name.as_deref()),
            (&mut seen.signatures, h.signature_scheme_name.as_deref()),
            (&mut seen.vantages, h.vantage.map(Key::name)),
        ];
        for (counts, name) in names {
            if let Some(count) = name.and_then(|name| counts.entry(name, || 0)) {
                *count += 1;
            }
        }
    }

    pub(crate) fn summary(&self, provenance: &Provenance) -> Summary {
        let outline = self.latencies.outline();
        let mean = outline.map(|outline| outline.mean);
        let mut summary = Summary {
            handshakes: self.handshakes(),
            complete: self.outcomes[Outcome::Complete.index()],
            failed: self.outcomes[Outcome::Failed.index()],
            incomplete: self.outcomes[Outcome::Incomplete.index()],
            latency_us: outline.map(|outline| outline.latency_us),
            intended_latency_us: self.intended.distribution(),
            waited_before_us: self.waited_before.distribution(),
            phases_us: self.phases.map(Fine::distribution),
            rtt_us: self.rtt.distribution(),
            mean,
            typical: outline.map(|outline| outline.typical),
            slowest: outline.map(|outline| outline.slowest),
            oqs_share: mean.and_then(|mean| mean.oqs_share()),
            server_sampling_us: mean.and_then(|mean| mean.sampling_us()),
            oqs_us: self.operations.mean_oqs(),
            oqs_origin: self.operations.origin.clone(),
            operations: self.operations.totals(),
            bytes: self.sizes.mean_bytes(self.latencies.histogram.count()),
            chain_bytes: self.sizes.chain_bytes(),
            chains: self.sizes.chains(),
            retransmissions: self.retransmissions,
            extra_round_trips: self.extra_round_trips.distribution(),
            seen: self.seen.map(counts),
            post_quantum: self.readiness.readiness(),
            failures: self.troubles.failures(),
            contrast: self.contrasts.best(),
            origins: self.origins,
            ignored_openings: self.savings.ignored_openings(),
            server_load: self.loads.estimates(),
            findings: self.troubles.findings(),
            remedies: self.savings.ranked(),
            group_by: self.groups.by.clone(),
            groups: self.groups.figures(),
            provenance: provenance.clone(),
        };
        summary.remedies.retain(Ranked::helps);
        summary.sharpen_remedies();
        summary
    }
}

fn counts(names: &Capped<String, u64>) -> Vec<Count> {
    let count = |(name, &handshakes): (&String, _)| Count {
        name: name.clone(),
        handshakes,
    };
    names.ranked(|&count| count).map(count).collect()
}
