//! A CSV file of power samples from an outside meter: epoch seconds, then watts.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use super::EnergyError;

/// Samples in order of time.
#[derive(Debug)]
pub(super) struct PowerLog {
    name: String,
    samples: Vec<(f64, f64)>,
}

impl PowerLog {
    pub(super) fn read(path: &Path) -> Result<Self, EnergyError> {
        let name = path.display().to_string();
        let bytes = fs::read(path).map_err(|e| EnergyError(format!("cannot read {name}: {e}")))?;
        Self::parse(&crate::text::decode(&bytes), name)
    }

    /// Lines of text above the first sample are a header. A last line with no line end is left
    /// out, as the logger may be halfway through it.
    fn parse(text: &str, name: String) -> Result<Self, EnergyError> {
        let whole_lines = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        let mut samples = Vec::new();
        for (index, line) in whole_lines.lines().enumerate() {
            let line = line.trim_start_matches([' ', '"']);
            let is_header = samples.is_empty() && !line.starts_with(|c: char| c.is_ascii_digit());
            if is_header || line.starts_with('#') || !line.contains(char::is_alphanumeric) {
                continue;
            }
            samples.push(sample(line).ok_or_else(|| {
                EnergyError(format!(
                    "{name}, line {}: expected two columns, epoch seconds and watts, as in \
                     1760179357.25,4.8",
                    index + 1
                ))
            })?);
        }
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self { name, samples })
    }

    pub(super) fn reaches(&self, time: SystemTime) -> bool {
        self.samples
            .last()
            .is_some_and(|last| last.0 >= seconds(time))
    }

    /// The area under the straight lines between the samples.
    pub(super) fn joules(&self, start: SystemTime, end: SystemTime) -> Result<f64, EnergyError> {
        let (from, to) = (seconds(start), seconds(end));
        if !self.reaches(end) || self.samples[0].0 > from {
            return Err(EnergyError(format!(
                "{} does not cover the run, from {from:.3} to {to:.3} in epoch seconds",
                self.name
            )));
        }
        let areas = self.samples.windows(2).map(|pair| {
            let ((t0, w0), (t1, w1)) = (pair[0], pair[1]);
            let (left, right) = (t0.max(from), t1.min(to));
            let middle = w0 + (w1 - w0) * ((left + right) / 2.0 - t0) / (t1 - t0);
            if left < right {
                middle * (right - left)
            } else {
                0.0
            }
        });
        Ok(areas.sum())
    }
}

fn sample(line: &str) -> Option<(f64, f64)> {
    // Where a semicolon or a tab separates, a comma can only be a decimal mark.
    let separator = [';', '\t'].into_iter().find(|&s| line.contains(s));
    let cells = line
        .trim_end()
        .trim_end_matches([',', ';'])
        .split(separator.unwrap_or(','));
    let number = |cell: &str| {
        let value = cell.trim_matches([' ', '"']).replace(',', ".").parse().ok();
        value.filter(|value: &f64| value.is_finite() && *value >= 0.0)
    };
    match cells.map(number).collect::<Option<Vec<_>>>()?[..] {
        [time, watts] => Some((time, watts)),
        _ => None,
    }
}

fn seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn joules(text: &str, from: u64, to: u64) -> Result<f64, EnergyError> {
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        PowerLog::parse(text, "p.csv".into())?.joules(at(from), at(to))
    }

    #[test]
    fn integrates_the_part_that_the_run_covers() {
        // From 3 W up to 4 W for a second, and then 4 W for three.
        assert_eq!(
            joules("time,watts\n100,2\n102,4\n110,4\n", 101, 105),
            Ok(15.5)
        );
        assert_eq!(
            joules("Meter\n\n110;4,0\n;\n100;2\n\"102\";4\n11", 101, 105),
            Ok(15.5)
        );
    }

    #[test]
    fn refuses_to_extrapolate_or_to_guess_a_column() {
        for (text, complaint) in [
            ("100,2\n104,2\n", "does not cover"),
            ("102,2\n110,2\n", "does not cover"),
            ("time,watts\n", "does not cover"),
            ("100,5.1,0.4\n110,5.1,0.4\n", "line 1"),
            ("100,2\n103,NaN\n110,2\n", "line 2"),
        ] {
            let message = joules(text, 101, 105).unwrap_err().to_string();
            assert!(message.contains(complaint), "{message}");
        }
    }
}
