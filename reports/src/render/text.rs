//! Text for people: made harmless, measured and wrapped.

use std::borrow::Cow;
use std::fmt::Display;

use itertools::Itertools;
use num_traits::AsPrimitive;
use tlsprof_dissect::units::{format_count, format_micros};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The columns that terminal output may fill.
pub const WIDTH: usize = 80;

/// A shorter time is shown as 0.
pub(crate) const LEAST_US: f64 = 0.05;

/// Escapes the characters that could control a terminal, or reorder the text around them.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hazard) {
        return text.into();
    }
    let spell = |c: char| match c {
        _ if !is_hazard(c) => c.to_string(),
        '\0'..='\u{ff}' => format!("\\x{:02x}", u32::from(c)),
        _ => c.escape_unicode().to_string(),
    };
    text.chars().map(spell).collect::<String>().into()
}

/// The same for JSON and TOML, where such characters stand only in strings and `\uXXXX` means the same.
pub fn printable_source(text: &str) -> String {
    let spell = |c: char| match c != '\n' && is_hazard(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Control characters, bidirectional controls, line separators, and what XML forbids.
fn is_hazard(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
        )
        || matches!(c, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Breaks text into lines of at most `columns`, between words where it can.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    wrap_by(text, |line| line.width() <= columns)
}

/// Breaks text into lines that `fits` accepts. A number stays beside its unit.
pub(crate) fn wrap_by(text: &str, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines = Vec::new();
    let mut line = String::new();
    for word in words(text) {
        let joined = format!("{line} {word}");
        if !line.is_empty() && fits(&joined) {
            line = joined;
            continue;
        }
        lines.extend((!line.is_empty()).then(|| std::mem::take(&mut line)));
        for part in name_parts(&word) {
            if !line.is_empty() && !fits(&format!("{line}{part}")) && fits(part) {
                lines.push(std::mem::take(&mut line));
            }
            for c in part.chars() {
                if !line.is_empty() && !fits(&format!("{line}{c}")) {
                    lines.push(std::mem::take(&mut line));
                }
                line.push(c);
            }
        }
    }
    lines.push(line);
    lines
}

/// Text cut where a file's or a host's name may be broken. A number or an address stays whole.
pub(crate) fn name_parts(text: &str) -> impl Iterator<Item = &str> {
    let cuts = text
        .char_indices()
        .tuple_windows()
        .filter_map(|((_, before), (at, after))| {
            (matches!(before, '/' | '\\' | '_' | '.' | '-') && after.is_alphabetic()).then_some(at)
        });
    let ends = [0].into_iter().chain(cuts).chain([text.len()]);
    ends.tuple_windows().map(|(from, to)| &text[from..to])
}

fn words(text: &str) -> Vec<String> {
    let mut words = Vec::<String>::new();
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        let unit = word.trim_end_matches([',', '.', ':', ';', ')']);
        match words.last_mut() {
            Some(number) if matches!(unit, "µs" | "ms" | "s" | "B" | "packets" | "datagrams") => {
                *number += &format!(" {word}")
            }
            _ => words.push(word.to_owned()),
        }
    }
    words
}

/// Shortens text to `columns`, with an ellipsis at the cut.
pub(crate) fn elide(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 1;
    let kept = text.chars().take_while(|c| {
        used += c.width().unwrap_or(0).max(1);
        used <= columns
    });
    kept.chain(['…']).collect()
}

/// A share of 1 as a percentage, never rounded to a false 0% or 100%.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        p if p.abs() < 0.05 => "<0.1%".into(),
        p if p.abs() < 9.95 || (99.5..99.95).contains(&p) => format!("{p:.1}%"),
        p if (99.95..99.9999).contains(&p) => ">99.9%".into(),
        p => format!("{p:.0}%"),
    }
}

/// `1 handshake`, `1,200 handshakes`.
pub fn plural(count: impl AsPrimitive<f64>, noun: &str) -> String {
    format!("{} {noun}{}", whole(count), when(count.as_() != 1.0, "s"))
}

/// `20`, or `18 of 20`.
pub(crate) fn out_of(part: u64, all: u64) -> String {
    [part, all].into_iter().dedup().map(whole).join(" of ")
}

/// A part of a sentence that is there only under a condition.
pub(crate) fn when<T: Default>(condition: bool, text: T) -> T {
    if condition { text } else { T::default() }
}

/// The labels that have a value, each with that value.
pub(crate) fn known<L, V>(facts: impl IntoIterator<Item = (L, Option<V>)>) -> Vec<(L, V)> {
    let with_value = |(label, value): (L, Option<V>)| Some((label, value?));
    facts.into_iter().filter_map(with_value).collect()
}

/// The parts that are present, between separators. None if there is none.
pub(crate) fn joined(
    parts: impl IntoIterator<Item = Option<impl Display>>,
    separator: &str,
) -> Option<String> {
    Some(parts.into_iter().flatten().join(separator)).filter(|text| !text.is_empty())
}

/// A time, or a dash where there is none.
pub(crate) fn time(us: impl Into<Option<f64>>) -> String {
    match us.into() {
        None => "–".into(),
        Some(us) if us.abs() < LEAST_US => "0".into(),
        Some(us) => format_micros(us),
    }
}

/// The unit, with its seconds, for a time that is too long to give in seconds.
pub(crate) fn long_unit(seconds: f64) -> Option<(&'static str, f64)> {
    let units = [
        ("years", 31_557_600.0),
        ("days", 86_400.0),
        ("hours", 3_600.0),
        ("minutes", 60.0),
    ];
    units
        .into_iter()
        .find(|&(_, size)| seconds >= (3.0_f64 * size).max(600.0))
}

/// A time that may be long.
pub(crate) fn duration(seconds: f64) -> String {
    match long_unit(seconds) {
        Some((unit, size)) => format!("{:.1} {unit}", seconds / size),
        None => time(seconds * 1e6),
    }
}

/// The width of a bin: a whole number of some unit.
pub(crate) fn round_duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{} ms", whole(seconds * 1e3)),
        ..60.0 => format!("{} s", whole(seconds)),
        ..3_600.0 => plural(seconds / 60.0, "minute"),
        ..86_400.0 => plural(seconds / 3_600.0, "hour"),
        _ => plural(seconds / 86_400.0, "day"),
    }
}

/// A difference of times, with its sign.
pub(crate) fn signed_time(us: f64) -> String {
    format!("{}{}", when(us >= LEAST_US, "+"), time(us))
}

/// A number that may be a mean, rounded and with its thousands set apart.
pub(crate) fn whole(number: impl AsPrimitive<f64>) -> String {
    let number = number.as_();
    let sign = when(number <= -0.5, "-");
    format!("{sign}{}", format_count(number.abs().round() as u64))
}

pub(crate) fn capitalized(text: &str) -> String {
    let mut chars = text.chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    first.chain(chars).collect()
}

/// `a`, `a and b`, `a, b and c`.
pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    let items = items.into_iter().map(|item| item.to_string()).collect_vec();
    match &items[..] {
        [] => String::new(),
        [only] => only.clone(),
        [most @ .., last] => format!("{} and {last}", most.join(", ")),
    }
}

/// Up to `most` items as a list that ends in `and 3 more`.
pub(crate) fn first_of(items: &[impl Display], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((first, rest @ [_, ..])) => {
            format!("{} and {} more", first.iter().join(", "), rest.len())
        }
        _ => list(items),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spells_out_escapes_and_bidirectional_controls() {
        let shown = printable("a\x1b[2J\u{9b}\u{202e}é\n");
        assert_eq!(shown, "a\\x1b[2J\\x9b\\u{202e}é\\x0a");
    }

    #[test]
    fn wraps_between_words_and_keeps_units() {
        assert_eq!(
            wrap("it took 80.2 ms in all", 12),
            ["it took", "80.2 ms in", "all"]
        );
        assert_eq!(wrap("a 日本語日本語", 6), ["a", "日本語", "日本語"]);
        assert_eq!(wrap("", 6), [""]);
    }

    #[test]
    fn never_rounds_a_share_to_nothing_or_all() {
        let shown = [0.0, 0.0001, 0.034, 0.5, 0.997, 0.9999, 1.0].map(percent);
        assert_eq!(
            shown,
            ["0%", "<0.1%", "3.4%", "50%", "99.7%", ">99.9%", "100%"]
        );
    }
}
