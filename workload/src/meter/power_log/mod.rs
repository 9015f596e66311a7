//! A CSV file of power samples from an outside meter.

mod columns;

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use columns::{Columns, cells};

use super::EnergyError;

/// Samples in order of time.
#[derive(Debug)]
pub(super) struct PowerLog {
    name: String,
    samples: Vec<(f64, f64)>,
}

impl PowerLog {
    /// Unless the log `is_finished`, a last line with no line end is left out, because the logger
    /// may still be writing that line.
    pub(super) fn read(path: &Path, is_finished: bool) -> Result<Self, EnergyError> {
        let name = path.display().to_string();
        let bytes = fs::read(path).map_err(|e| EnergyError(format!("cannot read {name}: {e}")))?;
        let ending = if is_finished { "\n" } else { "" };
        Self::parse(&(tlsprof_capture::text::decode(&bytes) + ending), name)
    }

    /// Lines of text above the first sample are a title and a header.
    fn parse(text: &str, name: String) -> Result<Self, EnergyError> {
        let whole_lines = text.rsplit_once('\n').map_or("", |(whole, _)| whole);
        let (mut samples, mut above, mut columns) = (Vec::new(), Vec::new(), None::<Columns>);
        for (number, line) in (1..).zip(whole_lines.lines()) {
            let refuse = |why| EnergyError(format!("{name}, line {number}: {why}"));
            let row = cells(line.trim_start_matches('#'));
            let is_remark = line.trim_start().starts_with('#') || !columns::has_time(&row);
            match &columns {
                _ if row.iter().all(|cell| cell.is_empty()) => continue,
                None if is_remark => above.push(row),
                None => {
                    let found = Columns::find(&above, &row).map_err(refuse)?;
                    samples.extend(columns.insert(found).sample(&row).map_err(refuse)?);
                }
                // A header that a logger repeats, or a spreadsheet's total.
                Some(_) if is_remark && !row[0].starts_with(|c: char| c.is_ascii_digit()) => {}
                Some(_) if line.trim_start().starts_with('#') => {}
                Some(columns) => samples.extend(columns.sample(&row).map_err(refuse)?),
            }
        }
        let is_number = |cell: &&String| cell.starts_with(|c: char| c.is_ascii_digit());
        if let (None, [_, .., last]) = (&columns, &above[..])
            && last.iter().filter(is_number).count() > 1
        {
            return Err(EnergyError(format!("{name}: {}", columns::NO_TIME)));
        }
        samples.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(Self { name, samples })
    }

    pub(super) fn reaches(&self, time: SystemTime) -> bool {
        let last = self.samples.last();
        last.is_some_and(|last| last.0 >= seconds(time))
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
        let areas = self.samples.windows(2).filter_map(|pair| {
            let ((t0, w0), (t1, w1)) = (pair[0], pair[1]);
            let (left, right) = (t0.max(from), t1.min(to));
            let middle = w0 + (w1 - w0) * ((left + right) / 2.0 - t0) / (t1 - t0);
            (left < right).then_some(middle * (right - left))
        });
        Ok(areas.sum())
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

    /// The joules from 101 to 105 s after `START`, where `@N` in the text stands for that time.
    fn joules(text: &str) -> Result<f64, EnergyError> {
        const START: u64 = 1_760_000_000;
        let at = |seconds: u64| SystemTime::UNIX_EPOCH + Duration::from_secs(START + seconds);
        let text = text.replace('@', &(START / 1000).to_string());
        PowerLog::parse(&text, "p.csv".into())?.joules(at(101), at(105))
    }

    #[test]
    fn every_way_of_saving_a_log_gives_the_same_energy() {
        // From 3 W up to 4 W for a second, and then 4 W for three.
        for text in [
            "time,watts\n@100,2\n@102,4\n@110,4\n",
            "Meter\n\n@110;4,0\n;\n@100;2\n\"@102\";4\n11",
            "time (s),power (mW)\n@100,2000\n@102,4000\n@110,4000\n",
            "# timestamp_ms power_kw\n@100000 0.002\n@102000 0.004\n@110000 0.004\n",
            "2026 bench, board 3\nno,Voltage (V),Power [uW],Time\n1,5,2e6,@100\n2,5,4e6,@102\n3,5,4e6,@110\n",
            "Time;Power factor;Power\ns;;mW\n@100;1;2000,0\n@102;1;4000,0\n@110;1;4000,0\n",
            "\"Time\",\"Power, W\",note\n@100,\"2,0\",\"idle, cold\"\n@102,4,\n@110,4,x\n",
            "Time,Power M W\n@100,2000\n@101,NaN\n@102,4000\n@103,\n@110,4000\nTotal,10000\n",
            "time,power\n@100,2 W\ntime,power\n@102,4000 mW\n@110,4W\n",
        ] {
            let joules = joules(text).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert!((joules - 15.5).abs() < 1e-6, "{text}: {joules}");
        }
    }

    #[test]
    fn refuses_to_extrapolate_or_to_guess() {
        for (text, complaint) in [
            ("@100,2\n@104,2\n", "does not cover"),
            ("@102,2\n@110,2\n", "does not cover"),
            ("time,watts\n", "does not cover"),
            ("@100,5.1,0.4\n@110,5.1,0.4\n", "line 1"),
            ("@100,2\n@103,1.2.3\n@110,2\n", "line 2"),
            ("time,cpu (W),gpu (W)\n@100,2,3\n", "cpu (W)"),
            ("time,current (mA)\n@100,2\n", "current (mA)"),
            ("time,power (dBm)\n@100,2\n", "power (dBm)"),
            ("time,power (mW)\n@100,\"2,000\"\n", "2,000"),
            ("time,power\n12:00:01,2\n12:00:02,2\n", "epoch"),
        ] {
            let message = joules(text).unwrap_err().to_string();
            assert!(message.contains(complaint), "{text}: {message}");
        }
    }
}
