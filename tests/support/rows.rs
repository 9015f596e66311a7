//! Reading the program's JSON.

use serde_json::Value;

pub(crate) fn rows(jsonl: impl AsRef<[u8]>) -> Vec<Value> {
    let rows = serde_json::Deserializer::from_slice(jsonl.as_ref()).into_iter();
    rows.map(Result::unwrap).collect()
}

#[track_caller]
pub(crate) fn number(value: &Value) -> f64 {
    let number = value.as_f64();
    number.unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub(crate) fn millis(micros: &Value) -> f64 {
    number(micros) / 1e3
}

/// Of an even count, the upper of the middle two.
pub(crate) fn median(values: &[f64]) -> f64 {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One field of each object in a list.
pub(crate) fn each(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

pub(crate) fn finding<'a>(row: &'a Value, code: &str) -> Option<&'a Value> {
    let mut findings = row["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["code"] == code)
}

pub(crate) fn has_finding(row: &Value, code: &str) -> bool {
    finding(row, code).is_some()
}

/// Bytes and causes add up to their totals, and none is negative.
pub(crate) fn adds_up(row: &Value) -> Result<(), String> {
    for (parts, total) in [("bytes", "wire_bytes"), ("causes_us", "latency_us")] {
        let (Some(values), Some(total)) = (row[parts].as_object(), row[total].as_f64()) else {
            continue;
        };
        let values: Vec<_> = values.values().filter_map(Value::as_f64).collect();
        // A damaged time can be decades, where a double no longer resolves a microsecond.
        let slack = 1.0 + total * 1e-14;
        if values.iter().any(|value| *value < 0.0)
            || (values.iter().sum::<f64>() - total).abs() > slack
        {
            return Err(format!("{parts} {} do not add up to {total}", row[parts]));
        }
    }
    Ok(())
}
