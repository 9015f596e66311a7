//! Which columns of a power log hold the time and the power, and in which units.

pub(super) const NO_TIME: &str = "no column holds epoch time, as in 1760179357.25,4.8";
/// The years 2001 to 2286. The range is narrower than a factor of 1,000, so it tells the unit.
const EPOCH_SECONDS: std::ops::Range<f64> = 1e9..1e10;
/// Words of a header that show a column to hold something else than power in a known unit.
const NOT_POWER: [&str; 22] = [
    "v", "mv", "volts", "voltage", "a", "ma", "amps", "current", "j", "mj", "wh", "mwh", "kwh",
    "energy", "dbm", "dbw", "va", "var", "factor", "apparent", "reactive", "hp",
];

pub(super) struct Columns {
    time: usize,
    power: usize,
    watts_per_unit: f64,
}

impl Columns {
    /// `above` are the rows of text before the `first` sample.
    pub(super) fn find(above: &[Vec<String>], first: &[String]) -> Result<Self, String> {
        let header = |column: usize| {
            // A title has fewer cells, and units may have a row of their own.
            let last_two = above[above.len().saturating_sub(2)..].iter();
            let rows = last_two.filter(|row| row.len() >= first.len().max(2));
            Vec::from_iter(rows.map(|row| row[column].as_str())).join(" ")
        };
        let time = first.iter().position(|cell| seconds(cell).is_some());
        let time = time.ok_or(NO_TIME)?;
        let others: Vec<_> = (0..first.len())
            .filter(|&column| column != time && !first[column].is_empty())
            .map(|column| (column, header(column)))
            .collect();
        let has = |name: &str, wanted: &[&str]| {
            words(name).any(|word| wanted.contains(&word.to_lowercase().as_str()))
        };
        // Tools that tidy headers turn `mW` into `m_w`.
        let unit = |name: &str| {
            let words: Vec<_> = words(name).filter(|word| !word.is_empty()).collect();
            let split = words.windows(2).find_map(|pair| watts_per(&pair.concat()));
            split.or_else(|| words.into_iter().find_map(watts_per))
        };
        let is_power = |name: &str| match others.len() {
            _ if has(name, &NOT_POWER) => false,
            1 => true,
            _ => unit(name).is_some() || has(name, &["power"]),
        };
        let powers: Vec<_> = others.iter().filter(|(_, name)| is_power(name)).collect();
        if let [(power, name)] = powers[..] {
            return Ok(Self {
                time,
                power: *power,
                watts_per_unit: unit(name).unwrap_or(1.0),
            });
        }
        let names = others.iter().map(|(_, name)| name.trim());
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        Err(format!(
            "exactly one column must be headed as power in W, mW, µW or kW, such as `power (mW)`; \
             the header has {names:?}"
        ))
    }

    /// Epoch seconds and watts, unless the meter gave no reading.
    pub(super) fn sample(&self, row: &[String]) -> Result<Option<(f64, f64)>, String> {
        let cell = |column| row.get(column).map_or("", String::as_str);
        let (time, power) = (cell(self.time), cell(self.power));
        if !power.contains(char::is_numeric) {
            return Ok(None);
        }
        let digits = power.trim_end_matches(char::is_alphabetic);
        let scale = match &power[digits.len()..] {
            "" => Some(self.watts_per_unit),
            unit => watts_per(unit),
        };
        // In milliwatts, "2,000" could plausibly mean either 2 or 2000.
        let may_be_thousands = digits.split_once(',').is_some_and(|(high, low)| {
            low.len() == 3 && high.len() <= 3 && !high.starts_with('0') && scale < Some(1.0)
        });
        if may_be_thousands {
            return Err(format!(
                "{power} is ambiguous, because the comma may be a decimal mark or a thousands \
                 separator. Write the number without a comma"
            ));
        }
        let watts = number(digits).and_then(|value| Some(value * scale?));
        Ok(Some((
            seconds(time).ok_or_else(|| format!("{time:?} is not an epoch time"))?,
            watts.ok_or_else(|| format!("{power:?} is not a power value"))?,
        )))
    }
}

pub(super) fn has_time(row: &[String]) -> bool {
    row.len() > 1 && row.iter().any(|cell| seconds(cell).is_some())
}

/// Where a semicolon or a tab separates, a comma can only be a decimal mark.
pub(super) fn cells(line: &str) -> Vec<String> {
    let unquoted: String = line.split('"').step_by(2).collect();
    let Some(separator) = ";\t,|".chars().find(|&c| unquoted.contains(c)) else {
        return line.split_whitespace().map(str::to_owned).collect();
    };
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).delimiter(separator as u8);
    let reader = reader.from_reader(line.trim_start_matches(' ').as_bytes());
    let record = reader.into_records().flatten().next().unwrap_or_default();
    let cells = record.iter().map(|cell| cell.trim().trim_matches('"'));
    cells.map(str::to_owned).collect()
}

fn words(header: &str) -> impl Iterator<Item = &str> {
    header.split(|c: char| !c.is_alphabetic())
}

/// No board draws megawatts, so `MW` is a header in capitals.
fn watts_per(unit: &str) -> Option<f64> {
    let unit = unit.to_lowercase();
    let stem = unit.trim_end_matches('s');
    match stem.strip_suffix("watt").or(unit.strip_suffix('w'))? {
        "" | "power" => Some(1.0),
        "m" | "milli" | "powerm" => Some(1e-3),
        "u" | "µ" | "μ" | "micro" => Some(1e-6),
        "k" | "kilo" => Some(1e3),
        _ => None,
    }
}

fn seconds(cell: &str) -> Option<f64> {
    let value = number(cell)?;
    let scaled = [1.0, 1e3, 1e6, 1e9].map(|per_second| value / per_second);
    scaled.into_iter().find(|time| EPOCH_SECONDS.contains(time))
}

fn number(cell: &str) -> Option<f64> {
    let value = cell.trim().replace(',', ".").parse().ok();
    value.filter(|value: &f64| value.is_finite() && *value >= 0.0)
}
