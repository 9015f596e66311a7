//! What each swept key did: the sentences that open a sweep.

use std::cmp::Ordering;

use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, HostCause, Key};

use super::charts::gather;
use super::estimate::Estimate;
use super::results::{PointRow, Results, Timing};
use super::steps::{self, Stop};
use super::{Parameter, label};
use crate::render::palette::Styled;
use crate::render::text::{list, percent, plural, signed_time, time, when};
use crate::stats::{Blend, HostPart, Makeup};
use crate::views::common::phrases::{main_causes, phrase};

/// A smaller change than this share is called none.
const LEAST_SHARE: f64 = 0.01;
/// A part is named if it moved by this share of the part that moved most.
const NAMED_SHARE: f64 = 0.1;

/// The largest change that one key made, between two points that are otherwise alike.
struct Effect<'a> {
    /// The key's place among the parameters, and those of the keys that change along with it.
    keys: Vec<usize>,
    timing: Timing,
    ends: [(&'a PointRow<'a>, Estimate); 2],
    /// Every point along the key, with its median.
    line: Vec<(&'a PointRow<'a>, Estimate)>,
    /// The other keys' values at those points.
    setting: String,
}

impl Results<'_> {
    pub(super) fn explanation(&self) -> String {
        let rows = Vec::from_iter(self.points.iter().filter(|row| row.median().is_some()));
        let keys = keys(&rows);
        let mut effects = Vec::from_iter(keys.iter().filter_map(|k| Effect::of(&rows, k.clone())));
        // In a sweep that was cut short, no two points may differ in one key alone.
        if effects.is_empty() {
            effects.extend(Effect::of(&rows, keys.concat()));
        }
        effects.sort_by(Effect::outranks);
        if effects.is_empty() {
            let Some((median, mean)) = rows.first().and_then(|row| row.median().zip(row.mean))
            else {
                let count = plural(self.points.len(), "point");
                return format!("No complete handshake was captured at any of {count}.");
            };
            let (median, causes) = (time(median.value), main_causes(&mean));
            return format!("Median latency is {median}: {causes}.");
        }
        let largest = (effects.iter()).position(|effect| matches!(effect.timing, Timing::Latency));
        let sentences = effects.iter().enumerate().flat_map(|(place, effect)| {
            let reasons = effect.reasons().filter(|_| Some(place) == largest);
            chain!([effect.sentence()], effect.steps(), reasons)
        });
        sentences.chain(self.oqs_range()).join(" ")
    }

    fn oqs_range(&self) -> Option<String> {
        let shares = self.points.iter().filter_map(PointRow::oqs_share);
        let (least, most) = shares.minmax().into_option()?;
        let range = [least, most].map(percent).iter().dedup().join(" to ");
        Some(format!("liboqs takes {range} of the latency."))
    }
}

/// The places of the parameters that vary. Those that only ever change together are one key.
fn keys(rows: &[&PointRow]) -> Vec<Vec<usize>> {
    let pattern = |place: usize| -> Vec<_> {
        let value = |row: &PointRow<'_>| row.point.parameters.get(place).cloned();
        let values: Vec<_> = rows.iter().map(|row| value(row)).collect();
        let first_alike = |own| values.iter().position(|other| other == own);
        values.iter().map(first_alike).collect()
    };
    let mut keys = Vec::<(Vec<_>, Vec<usize>)>::new();
    for place in 0..rows.first().map_or(0, |row| row.point.parameters.len()) {
        let own = pattern(place);
        match keys.iter_mut().find(|(known, _)| *known == own) {
            Some((_, places)) => places.push(place),
            None if own.iter().any(|&first| first != Some(0)) => keys.push((own, vec![place])),
            None => {}
        }
    }
    keys.into_iter().map(|(_, places)| places).collect()
}

impl<'a> Effect<'a> {
    fn of(rows: &[&'a PointRow<'a>], keys: Vec<usize>) -> Option<Self> {
        let first = rows.first()?.point.parameters.get(*keys.first()?)?;
        // A response comes after the handshake.
        let timing = match first.name.as_str() {
            "response_bytes" if keys.len() == 1 => Timing::LastByte,
            _ => Timing::Latency,
        };
        let settings = gather(rows.iter().copied(), |place, _| !keys.contains(&place));
        let is_alone = settings.len() == 1;
        let effects = settings.into_iter().filter_map(|(setting, rows)| {
            let measured = rows
                .into_iter()
                .filter_map(|row| Some((row, row.timing(timing, |d| d.p50)?)));
            let mut ranked: Vec<_> = measured.enumerate().collect();
            ranked.sort_by(|(_, a), (_, b)| a.1.value.total_cmp(&b.1.value));
            let [fastest, .., slowest] = ranked[..] else {
                return None;
            };
            let order = |&(index, (row, _)): &(usize, (&PointRow, Estimate))| {
                let parameter = row.point.parameters.get(keys[0]);
                parameter.and_then(|p| p.number).unwrap_or(index as f64)
            };
            let mut ends = [fastest, slowest];
            ends.sort_by(|a, b| order(a).total_cmp(&order(b)));
            ranked.sort_by(|a, b| order(a).total_cmp(&order(b)));
            Some(Self {
                line: ranked.into_iter().map(|(_, point)| point).collect(),
                keys: keys.clone(),
                timing,
                ends: ends.map(|(_, end)| end),
                setting: if is_alone { String::new() } else { setting },
            })
        });
        // Of equals, the first.
        effects.min_by(Self::outranks)
    }

    fn change(&self) -> f64 {
        self.ends[1].1.value - self.ends[0].1.value
    }

    /// Changes that may be chance come after all others.
    fn rank(&self) -> (bool, f64) {
        let is_clear = self.is_notable() && !self.may_be_chance();
        (is_clear, self.change().abs())
    }

    fn outranks(&self, other: &Self) -> Ordering {
        (other.rank().partial_cmp(&self.rank())).unwrap_or(Ordering::Equal)
    }

    fn is_notable(&self) -> bool {
        self.change().abs() > self.ends[0].1.value * LEAST_SHARE
    }

    /// Whether the change is within what the two confidence intervals allow.
    fn may_be_chance(&self) -> bool {
        let [from, to] = self.ends.map(|(_, end)| end.margin.unwrap_or(0.0));
        self.change().abs() <= from.hypot(to)
    }

    fn parameters(&self, row: &'a PointRow) -> Vec<&'a Parameter> {
        let all = &row.point.parameters;
        Vec::from_iter(self.keys.iter().filter_map(|&place| all.get(place)))
    }

    /// The key's value at a point, in words.
    fn value(&self, row: &'a PointRow) -> String {
        match self.parameters(row)[..] {
            [only] => only.text.clone(),
            ref several => label(several.iter().copied()),
        }
    }

    fn steps(&self) -> Option<String> {
        let stop = |&(row, median): &(&'a PointRow<'a>, Estimate)| Stop {
            row,
            text: self.value(row),
            number: self.parameters(row).first().and_then(|p| p.number),
            median_us: median.value,
        };
        let stops = self.line.iter().map(stop).collect_vec();
        steps::sentence(&stops, self.timing).filter(|_| self.is_notable() && !self.may_be_chance())
    }

    fn sentence(&self) -> String {
        let names = list(
            self.parameters(self.ends[0].0)
                .iter()
                .map(|p| p.name.replace('_', " ")),
        );
        let [from, to] = self.ends.map(|(row, _)| self.value(row));
        let [was, is] = self.ends.map(|(_, estimate)| time(estimate.value));
        let figure = match self.timing {
            Timing::LastByte => "the median time to the last byte",
            _ => "median latency",
        };
        let changing = match names.as_str() {
            "case" => format!("Going from {from} to {to}"),
            _ => format!("Changing {names} from {from} to {to}"),
        };
        if !self.is_notable() {
            return format!(
                "{changing} made no clear difference to {figure} ({was} against {is})."
            );
        }
        let verb = if self.change() > 0.0 { "raised" } else { "cut" };
        let setting = format!(" (at {}, where it mattered most)", self.setting);
        let setting = when(!self.setting.is_empty(), setting);
        let doubt = ", but the repeats vary too much to be sure";
        let doubt = when(self.may_be_chance(), doubt);
        format!("{changing} {verb} {figure} from {was} to {is}{setting}{doubt}.")
    }

    /// Each with its sign, since one part may grow by more than the whole.
    fn reasons(&self) -> Option<String> {
        let mut gap = self.ends[1].0.mean?;
        gap.blend(&self.ends[0].0.mean?, -1.0);
        let mut parts = parts(&gap, phrase);
        parts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        let least = parts.first()?.1.abs() * NAMED_SHARE;
        let named = parts.iter().take(4).filter(|(_, us)| us.abs() > least);
        let named = list(named.map(|(name, us)| format!("{name} ({})", signed_time(*us))));
        let applies = self.is_notable() && !named.is_empty();
        applies.then(|| format!("In the mean, that is {named}."))
    }
}

/// The causes, with the hosts opened up, each with its time.
pub(super) fn parts(makeup: &Makeup, name: fn(Cause) -> &'static str) -> Vec<(&'static str, f64)> {
    let causes = makeup.causes_without(HostCause::ALL);
    let hosts = HostPart::of(HostCause::ALL).into_iter();
    let causes = causes.iter().map(|(cause, us)| (name(cause), us));
    causes
        .chain(hosts.map(|part| (part.label(), makeup.part_us(part))))
        .collect()
}
