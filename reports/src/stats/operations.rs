//! What the spans timed, on the critical path or not.

use tlsprof_dissect::{Handshake, Operation, OqsTime, Origin, PerSide, Side};

use super::capped::Capped;

#[derive(Default)]
pub(super) struct Operations {
    by_name: PerSide<Capped<String, Operation>>,
    oqs_sum: OqsTime,
    with_oqs: u64,
    pub(super) origin: Option<Origin>,
}

impl Operations {
    pub(super) fn add(&mut self, handshake: &Handshake) {
        for operation in handshake.operations.iter().flatten() {
            let new = || Operation {
                count: 0,
                total_us: 0.0,
                ..operation.clone()
            };
            if let Some(total) = self.by_name[operation.side].entry(operation.name.as_str(), new) {
                total.count = total.count.saturating_add(operation.count);
                total.total_us += operation.total_us;
            }
        }
        if let Some(origin) = &handshake.oqs_origin {
            self.origin.get_or_insert_default().merge(origin);
        }
        if let Some(oqs) = &handshake.oqs_us {
            self.oqs_sum = combine(&self.oqs_sum, oqs, |sum, time| sum + time);
            self.with_oqs += 1;
        }
    }

    pub(super) fn mean_oqs(&self) -> Option<OqsTime> {
        let mean = |sum, _| sum / self.with_oqs as f64;
        (self.with_oqs > 0).then(|| combine(&self.oqs_sum, &self.oqs_sum, mean))
    }

    /// The operation that took most time in all comes first.
    pub(super) fn totals(&self) -> Vec<Operation> {
        let sides = Side::BOTH.iter().flat_map(|&s| self.by_name[s].iter());
        let mut totals: Vec<_> = sides.map(|(_, total)| total.clone()).collect();
        totals.sort_by(|a, b| b.total_us.total_cmp(&a.total_us));
        totals
    }
}

fn combine(a: &OqsTime, b: &OqsTime, f: impl Fn(f64, f64) -> f64) -> OqsTime {
    OqsTime {
        keypair: f(a.keypair, b.keypair),
        encaps: f(a.encaps, b.encaps),
        decaps: f(a.decaps, b.decaps),
        sign: f(a.sign, b.sign),
        verify: f(a.verify, b.verify),
    }
}
