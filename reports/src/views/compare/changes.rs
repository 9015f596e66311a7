//! Every figure before and after, with its change.

use serde::Serialize;
use tlsprof_dissect::{Cause, HostCause, Key, Purpose, Side};

use super::bootstrap::{Figures, Scatter};
use crate::stats::{Makeup, MeanBytes, Outline};

/// Which handshakes a figure is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    P50,
    P95,
    P99,
    Mean,
    Typical,
    Slowest,
}

impl Scope {
    pub(super) const PERCENTILES: [Self; 3] = [Self::P50, Self::P95, Self::P99];
    const BANDS: [Self; 3] = [Self::Mean, Self::Typical, Self::Slowest];

    /// A sample tells little of a tail that it barely reaches.
    pub(super) fn least_handshakes(self) -> u64 {
        match self {
            Self::P50 | Self::Mean | Self::Typical => 5,
            Self::P95 | Self::Slowest => 40,
            Self::P99 => 200,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Measure {
    Latency,
    Cause(Cause),
    Host(Side, HostCause),
    WireBytes,
    Purpose(Purpose),
}

impl Serialize for Measure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Latency => serializer.serialize_str("latency_us"),
            Self::Cause(cause) => serializer.collect_str(&format_args!("{cause}_us")),
            Self::Host(side, cause) => serializer.collect_str(&format_args!("{side}_{cause}_us")),
            Self::WireBytes => serializer.serialize_str("wire_bytes"),
            Self::Purpose(purpose) => serializer.collect_str(&format_args!("{purpose}_bytes")),
        }
    }
}

/// One figure on both sides: a row of `compare`'s JSON Lines and CSV.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) statistic: Scope,
    pub(crate) measure: Measure,
    pub(crate) before: f64,
    pub(crate) after: f64,
    pub(crate) change: f64,
    /// The 95% confidence interval of `change`.
    pub(crate) change_low: Option<f64>,
    pub(crate) change_high: Option<f64>,
}

impl Change {
    fn new(statistic: Scope, measure: Measure, before: f64, after: f64) -> Self {
        Self {
            statistic,
            measure,
            before,
            after,
            change: after - before,
            change_low: None,
            change_high: None,
        }
    }

    pub(crate) fn interval(&self) -> Option<[f64; 2]> {
        Some([self.change_low?, self.change_high?])
    }

    /// Whether the interval leaves room for no change at all.
    pub(crate) fn may_be_chance(&self) -> bool {
        self.interval()
            .is_some_and(|[low, high]| low <= 0.0 && high >= 0.0)
    }
}

/// All changes from one set of handshakes to another.
#[derive(Debug, Serialize)]
pub(crate) struct Changes(pub(super) Vec<Change>);

impl Changes {
    /// Without intervals or bytes, as suits a prediction.
    pub(crate) fn predicted(before: &Outline, after: &Outline) -> Self {
        let mut changes = Self::new([before, after], None);
        changes.0.retain(|c| c.measure != Measure::WireBytes);
        changes
    }

    pub(super) fn new(sides: [&Outline; 2], scatter: Option<&[Scatter; 2]>) -> Self {
        let [before, after] = sides.map(Figures::of);
        let mut changes = Vec::new();
        let mut add = |scope: Scope, measure, figure: &dyn Fn(&Figures) -> f64| {
            let mut change = Change::new(scope, measure, figure(&before), figure(&after));
            let interval = scatter
                .and_then(|[b, a]| b.interval(a, change.change, scope.least_handshakes(), figure));
            (change.change_low, change.change_high) = interval.map(Into::into).unzip();
            changes.push(change);
        };
        for (index, scope) in Scope::PERCENTILES.into_iter().enumerate() {
            add(scope, Measure::Latency, &|f| f.percentiles[index]);
        }
        for (index, scope) in Scope::BANDS.into_iter().enumerate() {
            let mut add = |measure, figure: &dyn Fn(&Makeup) -> f64| {
                add(scope, measure, &|f| figure(&f.bands[index]))
            };
            add(Measure::Latency, &|band| band.latency_us);
            for &cause in Cause::ALL {
                add(Measure::Cause(cause), &|band| band.causes_us[cause]);
            }
            add(Measure::WireBytes, &|band| band.wire_bytes);
        }
        Self(changes)
    }

    pub(super) fn add_purposes(&mut self, before: &MeanBytes, after: &MeanBytes) {
        let change =
            |&p: &Purpose| Change::new(Scope::Mean, Measure::Purpose(p), before[p], after[p]);
        self.0.extend(Purpose::ALL.iter().map(change));
    }

    /// Adds the split of each side that has spans both times.
    pub(super) fn add_hosts(&mut self, before: &Makeup, after: &Makeup) {
        for side in Side::BOTH {
            if let Some((before, after)) = before.host_time(side).zip(after.host_time(side)) {
                let change = |&c: &HostCause| {
                    Change::new(Scope::Mean, Measure::Host(side, c), before[c], after[c])
                };
                self.0.extend(HostCause::ALL.iter().map(change));
            }
        }
    }

    pub(super) fn hosts(&self) -> impl Iterator<Item = (Side, HostCause, &Change)> {
        self.0.iter().filter_map(|change| match change.measure {
            Measure::Host(side, cause) => Some((side, cause, change)),
            _ => None,
        })
    }

    pub(super) fn causes(&self, scope: Scope) -> impl Iterator<Item = (Cause, &Change)> {
        (Cause::ALL.iter()).filter_map(move |&c| Some((c, self.find(scope, Measure::Cause(c))?)))
    }

    pub(super) fn find(&self, scope: Scope, measure: Measure) -> Option<&Change> {
        (self.0.iter()).find(|change| change.statistic == scope && change.measure == measure)
    }

    pub(super) fn latency(&self, scope: Scope) -> &Change {
        self.find(scope, Measure::Latency)
            .expect("every scope has a latency")
    }
}
