//! Sizes such as `"2mb"`, in base 1024.

use serde_json::Value;

use super::node::MAX_NUMBER;

/// A number is rounded down, and a size written as text to the nearest byte.
pub(super) fn parse(value: &Value) -> Option<u64> {
    let bytes = match value {
        Value::String(text) => from_text(text)?.round(),
        number => number.as_f64()?.floor(),
    };
    (0.0..=MAX_NUMBER as f64).contains(&bytes).then_some(bytes as u64)
}

fn from_text(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = match &text[number.len()..] {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return None,
    };
    let number = number.trim_end();
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let plain = number.splitn(2, '.').all(is_digits).then_some(number)?;
    Some(plain.parse::<f64>().ok()? * 1024f64.powi(power))
}
