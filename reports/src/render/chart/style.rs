//! The size and titles that a user asks of the charts, as for a paper.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// As in CSS, so that the 12-pixel labels print at 9 points.
const PIXELS_PER: [(&str, f64); 5] = [
    ("px", 1.0),
    ("in", 96.0),
    ("cm", 96.0 / 2.54),
    ("mm", 96.0 / 25.4),
    ("pt", 96.0 / 72.0),
];
const WIDTHS: RangeInclusive<f64> = 280.0..=4000.0;
const HEIGHTS: RangeInclusive<f64> = 100.0..=4000.0;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChartStyle {
    pub size: ChartSize,
    /// Each is a title for every chart, or `NAME=TITLE` for one. An empty title leaves the
    /// subtitle out too.
    pub titles: Vec<String>,
}

/// In pixels. Without a height, a chart takes what suits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChartSize {
    pub(super) width: i32,
    pub(super) height: Option<i32>,
}

impl ChartStyle {
    pub(super) fn title_of(&self, chart: &str) -> Option<&str> {
        let titles = self.titles.iter().rev().map(|title| split(title));
        let named = |wanted| titles.clone().find(|&(name, _)| name == wanted);
        Some(named(Some(chart)).or(named(None))?.1)
    }

    /// The charts that the titles name.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.titles.iter().filter_map(|title| split(title).0)
    }
}

/// A chart's name has at least four lower-case letters, so `n=100` stays a title.
fn split(title: &str) -> (Option<&str>, &str) {
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    let is_name = |name: &str| name.len() >= "plan".len() && name.chars().all(is_allowed);
    match title.split_once('=') {
        Some((name, title)) if is_name(name) => (Some(name), title),
        _ => (None, title),
    }
}

impl ChartSize {
    /// What a page of 390 pixels has room for.
    pub(super) const PHONE: Self = Self {
        width: 358,
        height: None,
    };
}

impl Default for ChartSize {
    fn default() -> Self {
        Self {
            width: 800,
            height: None,
        }
    }
}

impl FromStr for ChartSize {
    type Err = String;

    /// `600`, `600x400`, `3.4x2.2in` or `85mmx60mm`.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_ascii_lowercase().replace("px", "");
        let unit = |text: &str| PIXELS_PER.iter().find(|(unit, _)| text.ends_with(unit));
        let pixels = |part: &str, what: &str, allowed: RangeInclusive<f64>| {
            let (name, scale) = unit(part).or(unit(&text)).unwrap_or(&PIXELS_PER[0]);
            let number: f64 = (part.trim_end_matches(name).trim().parse())
                .map_err(|_| "expected a size such as 600x400, 3.4in or 85x60mm")?;
            let pixels = (number * scale).round();
            let (least, most) = allowed.into_inner();
            if !(least..=most).contains(&pixels) {
                return Err(format!(
                    "the {what} must be from {least} to {most} pixels, at 96 to the inch"
                ));
            }
            Ok(pixels as i32)
        };
        let (width, height) = text.split_once(['x', '×']).unzip();
        Ok(Self {
            width: pixels(width.unwrap_or(&text), "width", WIDTHS)?,
            height: height
                .map(|height| pixels(height, "height", HEIGHTS))
                .transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_come_in_a_printers_units() {
        let parsed = |text: &str| {
            text.parse()
                .map(|size: ChartSize| (size.width, size.height))
        };
        assert_eq!(parsed("600"), Ok((600, None)));
        assert_eq!(parsed("600pxX400px"), Ok((600, Some(400))));
        assert_eq!(parsed("3.5x2in"), Ok((336, Some(192))));
        assert_eq!(parsed("127mmx144pt"), Ok((480, Some(192))));
        for bad in ["", "x", "3x2", "nan", "600x", "600x400x3", "1e9"] {
            assert!(parsed(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_charts_own_title_beats_the_common_one() {
        let titles = ["latency-cdf=a=b", "n=100"].map(String::from).into();
        let style = ChartStyle {
            titles,
            ..ChartStyle::default()
        };
        assert_eq!(style.title_of("latency-cdf"), Some("a=b"));
        assert_eq!(style.title_of("host-time"), Some("n=100"));
    }
}
