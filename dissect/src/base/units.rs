//! Quantities as people type and read them: `35ms`, `1Gbps`, `3%`, `200KiB`.

use std::time::Duration;

/// Text that is not a quantity of the wanted kind.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {wanted}")]
pub struct UnitError {
    text: String,
    wanted: &'static str,
}

/// A time such as `35ms`, `1.5s` or `2min`. Only zero may go without a unit.
pub fn parse_duration(text: &str) -> Result<Duration, UnitError> {
    let nanos = quantity(text, "a time such as 35ms or 60s", |unit| match unit {
        "ns" => Some(1.0),
        "us" | "µs" | "μs" => Some(1e3),
        "ms" => Some(1e6),
        "s" | "sec" => Some(1e9),
        "m" | "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    })?;
    Ok(Duration::from_nanos(nanos.round() as u64))
}

/// Bits a second, from `1mbit`, `1Gbps` or `512kbit/s`.
pub fn parse_rate(text: &str) -> Result<u64, UnitError> {
    let bits = quantity(text, "a rate such as 1mbit or 1Gbps", |unit| {
        let suffixes = ["bit/s", "bps", "b/s", "bit"];
        decimal_prefix(suffixes.iter().find_map(|s| unit.strip_suffix(s))?)
    })?;
    Ok(bits.round() as u64)
}

/// Bytes, from `200KiB`, `16kB` or a bare number.
pub fn parse_bytes(text: &str) -> Result<u64, UnitError> {
    let bytes = quantity(text, "a size such as 16kB or 200KiB", |unit| match unit {
        "kib" => Some(1024.0),
        "mib" => Some(1024.0 * 1024.0),
        "gib" => Some(1024.0 * 1024.0 * 1024.0),
        "byte" | "bytes" => Some(1.0),
        _ => decimal_prefix(unit.strip_suffix('b').unwrap_or(unit)),
    })?;
    Ok(bytes.round() as u64)
}

/// A share, from `3%`. A bare `3` could mean 3% or 300%, so only zero may go without the sign.
pub fn parse_share(text: &str) -> Result<f64, UnitError> {
    quantity(text, "a percentage such as 3%", |unit| {
        (unit == "%").then_some(0.01)
    })
}

fn quantity(
    text: &str,
    wanted: &'static str,
    scale: impl Fn(&str) -> Option<f64>,
) -> Result<f64, UnitError> {
    let trimmed = text.trim();
    let end = trimmed.find(|c: char| !c.is_ascii_digit() && c != '.' && c != '_');
    let (number, unit) = trimmed.split_at(end.unwrap_or(trimmed.len()));
    let value = match number.replace('_', "").parse::<f64>() {
        Ok(number) if number == 0.0 && unit.is_empty() => Some(0.0),
        Ok(number) => scale(&unit.trim().to_lowercase()).map(|scale| number * scale),
        Err(_) => None,
    };
    value.filter(|v| *v < 1e18).ok_or_else(|| UnitError {
        text: text.to_owned(),
        wanted,
    })
}

fn decimal_prefix(prefix: &str) -> Option<f64> {
    match prefix {
        "" => Some(1.0),
        "k" => Some(1e3),
        "m" => Some(1e6),
        "g" => Some(1e9),
        _ => None,
    }
}

/// Microseconds to about three figures, in the unit that suits them: `412 µs`, `80.2 ms`.
pub fn format_micros(us: f64) -> String {
    match us.abs() {
        size if size < 9.95 && size > 0.0 => format!("{us:.1} µs"),
        size if size < 999.5 => format!("{us:.0} µs"),
        size if size < 9_995.0 => format!("{:.2} ms", us / 1e3),
        size if size < 99_950.0 => format!("{:.1} ms", us / 1e3),
        size if size < 999_500.0 => format!("{:.0} ms", us / 1e3),
        _ => format!("{:.2} s", us / 1e6),
    }
}

/// A count with its thousands set apart: `6,771`.
pub fn format_count(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", format_count(count / 1000), count % 1000),
    }
}

/// Bits a second to about three figures: `1.00 Mbit/s`.
pub fn format_rate(bits_per_second: f64) -> String {
    match bits_per_second {
        rate if rate < 999.5 => format!("{rate:.0} bit/s"),
        rate if rate < 9_950.0 => format!("{:.1} kbit/s", rate / 1e3),
        rate if rate < 999_500.0 => format!("{:.0} kbit/s", rate / 1e3),
        rate if rate < 9.995e6 => format!("{:.2} Mbit/s", rate / 1e6),
        rate if rate < 999.5e6 => format!("{:.0} Mbit/s", rate / 1e6),
        rate => format!("{:.2} Gbit/s", rate / 1e9),
    }
}

/// Microseconds without the noise of floating-point sums.
pub fn to_nanosecond(micros: f64) -> f64 {
    (micros * 1e3).round() / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_units_as_people_type_them() {
        assert_eq!(parse_duration("17.5 ms"), Ok(Duration::from_micros(17_500)));
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        assert_eq!(parse_rate("1mbit"), Ok(1_000_000));
        assert_eq!(parse_rate("1Gbps"), Ok(1_000_000_000));
        assert_eq!(parse_bytes("200KiB"), Ok(204_800));
        assert_eq!(parse_bytes("16kB"), Ok(16_000));
        assert_eq!(parse_bytes("100"), Ok(100));
        assert_eq!(parse_share("3%"), Ok(0.03));
    }

    #[test]
    fn refuses_what_is_ambiguous() {
        assert!(parse_duration("35").is_err());
        assert!(parse_duration("-1ms").is_err());
        assert!(parse_rate("100").is_err());
        assert!(parse_share("3").is_err());
        assert!(parse_bytes("1,5kB").is_err());
    }

    #[test]
    fn prints_three_figures() {
        assert_eq!(format_micros(80_161.0), "80.2 ms");
        assert_eq!(format_micros(999.7), "1.00 ms");
        assert_eq!(format_count(1_006_771), "1,006,771");
        assert_eq!(format_rate(1e6), "1.00 Mbit/s");
    }
}
