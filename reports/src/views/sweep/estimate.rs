//! A figure from several repeats, with its confidence interval.

/// The mean of the repeats, and Student's 95% interval of that mean.
///
/// Handshakes of one run share its luck, so only repeats can give an honest interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Estimate {
    pub(super) value: f64,
    /// Half the interval's width. One repeat has none.
    pub(super) margin: Option<f64>,
}

impl Estimate {
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<_> = values.into_iter().collect();
        let count = values.len() as f64;
        let value = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|v| (v - value).powi(2)).sum::<f64>() / (count - 1.0);
        let margin =
            (values.len() > 1).then(|| student(values.len() - 1) * (variance / count).sqrt());
        (!values.is_empty()).then_some(Self { value, margin })
    }

    /// No figure of a sweep can be negative.
    pub(super) fn interval(self) -> Option<[f64; 2]> {
        self.margin
            .map(|margin| [(self.value - margin).max(0.0), self.value + margin])
    }

    /// `71.5 ms ±2%`
    pub(super) fn show(self, format: impl Fn(f64) -> String) -> String {
        let mut text = format(self.value);
        let margin = self.margin.filter(|_| self.value > 0.0);
        text.extend(margin.map(|margin| format!(" ±{:.0}%", (margin / self.value * 100.0).ceil())));
        text
    }
}

/// The 97.5th percentile of Student's t.
fn student(degrees: usize) -> f64 {
    const TABLE: [f64; 9] = [
        12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262,
    ];
    // Beyond the table, Fisher's expansion is within 0.003.
    let n = degrees as f64;
    let beyond = 1.96 + 2.372 / n + 2.823 / (n * n);
    TABLE.get(degrees - 1).copied().unwrap_or(beyond)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_textbook() {
        let estimate = Estimate::of([9.0, 10.0, 11.0]).unwrap();
        assert_eq!(estimate.value, 10.0);
        assert!((estimate.margin.unwrap() - 2.484).abs() < 0.001);
        assert!((student(10) - 2.228).abs() < 0.003 && (student(30) - 2.042).abs() < 0.003);
        assert_eq!(Estimate::of([4.0]).unwrap().margin, None);
        assert_eq!(Estimate::of([]), None);
    }
}
