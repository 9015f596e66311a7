//! Many servers on one page: where and since when handshakes failed or were slow.

use std::cmp::Reverse;

use chrono::DateTime;
use itertools::{Itertools, chain};
use tlsprof_dissect::{Cause, Handshake, Key};

use crate::render::document::{Choice, Document, Patch, Shade, Strip, Strips, Table};
use crate::render::palette::{SERIES, Styled, short_name};
use crate::render::text::{
    capitalized, elide, percent, plural, printable, round_duration, time, when, whole,
};
use crate::stats::{
    Counts, Dimension, Episode, Example, Place, Scale, Statistics, Symptom, failure_reason, ratio,
};

/// With fewer places in every dimension, or fewer handshakes, the other sections say it all.
const LEAST_PLACES: usize = 3;
const LEAST_HANDSHAKES: u64 = 20;
const MOST_ROWS: usize = 20;
const MOST_REASONS: usize = 3;
/// A cause has a column if it is this share of some row's latency.
const LEAST_CAUSE_SHARE: f64 = 0.02;
/// A patch begins to darken at the first of these multiples of the overall latency, and is darkest
/// at the second.
const SLOWDOWNS: [f64; 2] = [1.25, 4.0];
const ALL: &str = "all handshakes";

pub(super) struct Incident<'a> {
    scale: Scale,
    all: Row<'a>,
    /// Those with more than one place.
    dimensions: Vec<Ranking<'a>>,
}

struct Ranking<'a> {
    dimension: Dimension,
    /// The worst first.
    rows: Vec<Row<'a>>,
    places: usize,
    with_episode: usize,
    untracked: u64,
}

/// A row ranks by the symptom of its episode, and then by a score.
type Badness = (Option<Symptom>, f64);

struct Row<'a> {
    label: String,
    /// What follows "handshakes" in a sentence, such as `to 192.0.2.1:443`. Empty for all.
    phrase: String,
    place: &'a Place,
    episode: Option<Episode>,
}

/// The phrases of a handshake's places, by which a link finds it in the page's table.
pub(super) fn places_of(handshake: &Handshake) -> Vec<String> {
    let phrase = |dimension: Dimension| Some(phrase(dimension, &dimension.key(handshake)?));
    Dimension::ALL.into_iter().filter_map(phrase).collect()
}

/// A reason as the table's links and rows both spell it.
pub(super) fn reason_key(reason: &str) -> String {
    elide(&printable(reason), 200)
}

fn phrase(dimension: Dimension, key: &str) -> String {
    let preposition = match dimension {
        Dimension::Server => "to",
        Dimension::Name => "for",
        Dimension::Network => "from",
    };
    format!("{preposition} {}", printable(key))
}

fn noun(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Server => "server",
        Dimension::Name => "server name",
        Dimension::Network => "client network",
    }
}

impl<'a> Incident<'a> {
    pub(super) fn of(statistics: &'a Statistics) -> Option<Self> {
        let (places, scale) = (&statistics.places, statistics.places.scale);
        let course = places.all.course(&scale);
        let mut dimensions = Dimension::ALL
            .map(|d| Ranking::of(statistics, d, &course))
            .into_iter()
            .collect_vec();
        dimensions.retain(|ranking| ranking.places > 1);
        let is_fleet = dimensions
            .iter()
            .any(|ranking| ranking.places >= LEAST_PLACES);
        (is_fleet && statistics.handshakes() >= LEAST_HANDSHAKES).then(|| Self {
            scale,
            all: Row {
                label: ALL.into(),
                phrase: String::new(),
                place: &places.all,
                episode: Episode::find(&course, 1),
            },
            dimensions,
        })
    }

    /// The worst episode of each dimension, or where no place stands out, that of all handshakes.
    /// Returns whether there is any.
    pub(super) fn answer(&self, document: &mut Document) -> bool {
        let sentences = self.dimensions.iter().filter_map(|ranking| {
            let (others, noun) = (
                ranking.with_episode.checked_sub(1)?,
                noun(ranking.dimension),
            );
            let others = when(
                others > 0,
                format!(
                    " {} also had a bad period.",
                    plural(others, &format!("other {noun}"))
                ),
            );
            Some(self.sentence(&ranking.rows[0])? + &others)
        });
        let sentences = sentences.collect_vec();
        let overall = when(sentences.is_empty(), self.sentence(&self.all));
        let sentences = chain(sentences, overall).collect_vec();
        for sentence in &sentences {
            document.trouble(sentence);
        }
        !sentences.is_empty()
    }

    fn sentence(&self, row: &Row) -> Option<String> {
        let Episode {
            symptom,
            bins,
            lasts,
            inside,
            outside,
            ..
        } = row.episode.as_ref()?;
        let (from, to) = (self.clock(bins.start), self.clock(bins.end));
        let (period, otherwise) = match lasts {
            true => (format!("Since {from} UTC"), "before"),
            false => (format!("From {from} to {to} UTC"), "at other times"),
        };
        let which = |count: f64| {
            format!(
                "the {} {}",
                plural(count, "handshake"),
                elide(&row.phrase, 120)
            )
        };
        Some(match symptom {
            Symptom::Failures => format!(
                "{period}, {} of {} failed or hung, against {} {otherwise}.",
                percent(inside.failed_share()),
                which(inside.handshakes).trim_end(),
                percent(outside.failed_share()),
            ),
            Symptom::Slowness => format!(
                "{period}, {} took {} at the geometric mean, against {} {otherwise}.",
                which(inside.complete).trim_end(),
                time(inside.latency_us()),
                time(outside.latency_us()),
            ),
        })
    }

    /// When a bin begins, no finer than the bins are, and with the date if they span a day.
    fn clock(&self, bin: usize) -> String {
        let width = self.scale.bin_seconds();
        let date = when(width * self.scale.bins() as f64 >= 86_400.0, "%Y-%m-%d ");
        let time = match width {
            ..1.0 => "%H:%M:%S%.3f",
            ..60.0 => "%H:%M:%S",
            _ => "%H:%M",
        };
        let at = DateTime::from_timestamp_millis(self.scale.start_ms(bin)).unwrap_or_default();
        at.format(&format!("{date}{time}")).to_string()
    }

    /// The handshakes that the page's table must hold, so that every row leads to some.
    pub(super) fn examples(&self) -> Vec<&'a Example> {
        let rows = self.dimensions.iter().flat_map(|ranking| &ranking.rows);
        rows.flat_map(|row| row.place.examples()).collect()
    }

    pub(super) fn section(&self, page: &mut Document) {
        page.heading("Where and when").paragraph(format!(
            "Each patch is {}, in UTC. Hatched red is the share that failed or hung. Indigo is latency \
             above {}, the geometric mean of all, and is darkest at {} times that. Choose a patch, a \
             name or a figure to see its handshakes.",
            round_duration(self.scale.bin_seconds()),
            time(self.all.place.total.latency_us()),
            SLOWDOWNS[1],
        ));
        for (index, ranking) in self.dimensions.iter().enumerate() {
            let rows = chain(&ranking.rows, [&self.all]).collect_vec();
            let (noun, bins) = (noun(ranking.dimension), self.scale.bins());
            page.strips(Strips {
                title: format!("By {noun}, over time"),
                ticks: [
                    self.clock(0),
                    when(bins % 2 == 0, self.clock(bins / 2)),
                    self.clock(bins),
                ],
                rows: rows.iter().map(|row| self.strip(row)).collect(),
            });
            let mut table = causes_and_failures(noun, &rows);
            table.folded_as = (index > 0).then_some("The same rows, by cause and failure");
            page.table(table);
            if ranking.places > ranking.rows.len() {
                page.note(format!(
                    "These are {} of {}: those with a bad period, then the most failing and the slowest in turn.",
                    ranking.rows.len(),
                    plural(ranking.places, noun)
                ));
            }
            if ranking.untracked > 0 {
                page.note(format!(
                    "Only the first {} are told apart. The {} of later ones count only under \"{ALL}\".",
                    plural(ranking.places, noun),
                    plural(ranking.untracked, "handshake")
                ));
            }
        }
    }

    fn strip(&self, row: &Row) -> Strip {
        let patch = |(bin, counts): (usize, Counts)| {
            let parts = chain!(
                [plural(counts.handshakes, "handshake")],
                (counts.failed > 0.0).then(|| format!("{} failed or hung", whole(counts.failed))),
                counts.latency_us().map(time)
            );
            let words = format!("{}: {}", self.clock(bin), parts.collect_vec().join(", "));
            let overall = self.all.place.total.latency_us().unwrap_or(0.0);
            let slowdown = ratio(counts.latency_us().unwrap_or(0.0), overall);
            let slowness = (slowdown / SLOWDOWNS[0])
                .max(1.0)
                .log(SLOWDOWNS[1] / SLOWDOWNS[0]);
            // A stray failure must not hide a bin in which all were slow.
            let is_failing =
                counts.failed > 0.0 && counts.failed_share() * 4.0 >= slowness.min(1.0);
            let shade = match is_failing {
                true => Some(Shade(Cause::Loss.colour(), counts.failed_share().sqrt())),
                false => (slowness > 0.0).then_some(Shade(SERIES[0], slowness)),
            };
            (counts.handshakes > 0.0).then_some(Patch {
                words,
                shade,
                is_failing,
            })
        };
        let course = row.place.course(&self.scale).into_iter();
        Strip {
            label: row.label.clone(),
            place: row.phrase.clone(),
            patches: course.enumerate().map(patch).collect(),
        }
    }
}

impl<'a> Ranking<'a> {
    fn of(statistics: &'a Statistics, dimension: Dimension, all: &[Counts]) -> Self {
        let places = statistics.places.of(dimension);
        let count = places.len();
        let row = |(key, place): (String, &'a Place)| {
            let find = || Episode::find(&place.course(&statistics.places.scale), count);
            Row {
                label: elide(&key, 60),
                phrase: phrase(dimension, &key),
                place,
                episode: (count > 1)
                    .then(find)
                    .flatten()
                    .filter(|episode| episode.is_local(all)),
            }
        };
        let mut rows = places
            .into_iter()
            .map(|place| Some(row(place)))
            .collect_vec();
        let worst_first = |badness: fn(&Row) -> Option<Badness>| {
            let scored = rows.iter().flatten().map(badness).enumerate();
            let scored = scored.filter_map(|(index, badness)| Some((index, badness?)));
            let ranked = scored.sorted_by(|(_, a), (_, b)| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
            ranked.map(|(index, _)| index)
        };
        let episodes = worst_first(|row| row.episode.as_ref().map(|e| (Some(e.symptom), e.score)));
        // The count times the share, so that neither a busy place nor a single failure leads.
        let failing = worst_first(|row| {
            let total = &row.place.total;
            (total.failed > 0.0).then(|| (None, total.failed * total.failed_share()))
        });
        let slow = worst_first(|row| Some((None, row.place.total.latency_us().unwrap_or(0.0))));
        let with_episode = episodes.len();
        let order = episodes.chain(failing.interleave(slow)).collect_vec();
        let shown = order.into_iter().filter_map(|index| rows[index].take());
        Self {
            dimension,
            rows: shown.take(MOST_ROWS).collect(),
            places: count,
            with_episode,
            untracked: statistics.places.untracked(dimension),
        }
    }
}

/// Each cause's mean time, and each way to fail.
fn causes_and_failures(noun: &str, rows: &[&Row]) -> Table {
    /// Text stays readable on this much of a colour.
    const DARKEST: f64 = 0.55;
    let mean_us = |row: &Row, cause| ratio(row.place.causes_us[cause], row.place.total.complete);
    let share = |row: &Row, cause| ratio(row.place.causes_us[cause], row.place.causes_us.total());
    let causes = Cause::ALL.iter().copied();
    let causes = causes
        .filter(|&cause| {
            rows.iter()
                .any(|row| share(row, cause) >= LEAST_CAUSE_SHARE)
        })
        .collect_vec();
    let means = rows
        .iter()
        .flat_map(|row| causes.iter().map(move |&cause| mean_us(row, cause)));
    let longest_us = means.fold(0.0, f64::max);
    let failures = rows
        .iter()
        .filter(|row| !row.phrase.is_empty())
        .flat_map(|row| &row.place.failures);
    let reasons = failures.sorted_by_key(|(count, _)| Reverse(*count));
    let reasons = reasons.filter_map(|(_, first)| failure_reason(&first.handshake));
    let reasons = reasons.unique().take(MOST_REASONS).collect_vec();
    let has_failures = rows.iter().any(|row| row.place.total.failed > 0.0);

    let mut table = Table::new(chain!(
        [capitalized(noun), "Count".into()],
        causes
            .iter()
            .map(|&cause| format!("Mean {}", short_name(cause))),
        has_failures.then(|| "Failed or hung".into()),
        reasons.iter().map(|reason| elide(reason, 40))
    ));
    for (index, row) in rows.iter().enumerate() {
        let total = &row.place.total;
        let cause = |&cause: &Cause| {
            let us = mean_us(row, cause);
            let shade = Shade(cause.colour(), ratio(us, longest_us) * DARKEST);
            when(
                us >= 1.0,
                (time(us), Some((Choice::Cause(cause), Some(shade)))),
            )
        };
        let failure = |count: f64, reason: Option<&str>| {
            let shade = Shade(
                Cause::Loss.colour(),
                ratio(count, total.handshakes).sqrt() * DARKEST,
            );
            let choice = Choice::Failure(reason.map(reason_key));
            when(count > 0.0, (whole(count), Some((choice, Some(shade)))))
        };
        let count_for = |reason| row.place.failures_for(reason).unwrap_or(0) as f64;
        let (cells, choices): (Vec<_>, _) = chain!(
            [
                (row.label.clone(), Some((Choice::All, None))),
                (whole(total.handshakes), None)
            ],
            causes.iter().map(cause),
            has_failures.then(|| failure(total.failed, None)),
            reasons
                .iter()
                .map(|reason| failure(count_for(reason), Some(reason)))
        )
        .unzip();
        let line = &mut table.row(cells).rows[index];
        (line.place, line.choices) = (Some(row.phrase.clone()), choices);
        line.is_total = row.phrase.is_empty();
    }
    table
}
