//! The one ranking of remedies, by the mean time that each would save.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use tlsprof_dissect::{Cause, Handshake, Remedy};

use super::openings::{IgnoredOpenings, Openings};
use super::ratio;

/// A smaller saving than this share of a handshake is within the model's rounding.
const LEAST_SHARE: f64 = 0.005;

/// What each remedy would save, over a stream of handshakes.
#[derive(Default)]
pub(crate) struct Savings {
    totals: BTreeMap<Remedy, Total>,
    complete: u64,
    latency_us: f64,
    openings: Openings,
}

#[derive(Clone, Debug, Default)]
struct Total {
    saving_us: f64,
    helped: u64,
    /// The last handshake that was counted as helped.
    counted: u64,
    /// The cause whose time was counted, where there is no prediction.
    addresses: Option<Cause>,
}

/// One remedy's place in the ranking.
#[derive(Debug, Serialize)]
pub(crate) struct Ranked {
    #[serde(serialize_with = "label")]
    pub(crate) remedy: Remedy,
    pub(crate) handshakes_helped: u64,
    pub(crate) mean_saving_us: f64,
    pub(crate) saving_share: f64,
    /// False where the saving is only the time that it addresses, and so the most that it can be.
    pub(crate) predicted: bool,
    #[serde(skip)]
    pub(crate) addresses: Option<Cause>,
}

fn label<S: Serializer>(remedy: &Remedy, serializer: S) -> Result<S::Ok, S::Error> {
    remedy.label().serialize(serializer)
}

impl Savings {
    pub(crate) fn add(&mut self, handshake: &Handshake) {
        self.openings.add(handshake);
        let Some(latency_us) = handshake.latency_us else {
            return;
        };
        self.complete += 1;
        self.latency_us += latency_us;
        let predicted = handshake.savings.iter().flatten();
        let predicted = predicted.map(|saving| (saving.remedy, None, saving.saving_us));
        let addressed =
            (handshake.addressed()).map(|(remedy, cause, us)| (remedy, Some(cause), us));
        for (remedy, addresses, us) in predicted.chain(addressed) {
            let total = self.totals.entry(remedy).or_default();
            total.saving_us += us.max(0.0);
            total.addresses = total.addresses.or(addresses);
            if us > latency_us * LEAST_SHARE && total.counted < self.complete {
                (total.helped, total.counted) = (total.helped + 1, self.complete);
            }
        }
    }

    /// Ranks a remedy that was tried, even if it saves nothing.
    pub(crate) fn mention(&mut self, remedy: Remedy) {
        self.totals.entry(remedy).or_default();
    }

    pub(crate) fn ignored_openings(&self) -> Option<IgnoredOpenings> {
        self.openings.ignored()
    }

    /// What each handshake left undecided goes to the listen queue, where all of them show that.
    fn totals(&self) -> BTreeMap<Remedy, Total> {
        let mut totals = self.totals.clone();
        if let Some(ignored) = self.ignored_openings() {
            let queue = totals.entry(Remedy::RaiseBacklog).or_default();
            queue.saving_us += ignored.cost_us;
            queue.helped += ignored.handshakes;
            queue.addresses = queue.addresses.or(Some(Cause::Unattributed));
        }
        // A longer queue before a server that is held back would only be a longer wait.
        let limit = Remedy::RaiseConnectionLimit;
        if totals.contains_key(&limit)
            && let Some(queue) = totals.remove(&Remedy::RaiseBacklog)
        {
            let limit = totals.entry(limit).or_default();
            limit.saving_us += queue.saving_us;
            limit.helped = limit.helped.max(queue.helped);
        }
        totals
    }

    /// The greatest saving first.
    pub(crate) fn ranked(&self) -> Vec<Ranked> {
        let ranked = |(&remedy, total): (&Remedy, &Total)| Ranked {
            remedy,
            handshakes_helped: total.helped,
            mean_saving_us: total.saving_us / self.complete as f64,
            saving_share: ratio(total.saving_us, self.latency_us),
            predicted: total.addresses.is_none(),
            addresses: total.addresses,
        };
        let mut all: Vec<_> = self.totals().iter().map(ranked).collect();
        all.sort_by(|a, b| b.saving_share.total_cmp(&a.saving_share));
        // Of remedies that save the same round trip, the list's order decides, whatever the rounding.
        let mut rest = &mut all[..];
        while let Some(most) = rest.first().map(|best| best.saving_share) {
            let equals = rest
                .partition_point(|other| other.saving_share >= most - LEAST_SHARE.min(most / 2.0));
            rest[..equals].sort_by_key(|ranked| ranked.remedy);
            rest = &mut rest[equals.max(1)..];
        }
        all
    }
}

impl Ranked {
    pub(crate) fn helps(&self) -> bool {
        self.handshakes_helped > 0
    }
}
