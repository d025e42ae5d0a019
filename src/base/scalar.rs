//! A cell as something to compare. Numbers stay exact at any size.

use std::str::FromStr;

use bigdecimal::{BigDecimal, ToPrimitive};
use serde_json::Value;

use super::json;

/// Longer runs of digits are compared as text: decimal arithmetic on them is quadratic.
const MOST_DIGITS: usize = 400;

/// Ordered as blanks, then numbers, then text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    Blank,
    Number(BigDecimal),
    Text(String),
}

impl Scalar {
    /// Text that spells a JSON number is that number, so `"7"` equals `7` and `"007"` does not.
    pub fn parse(text: &str) -> Scalar {
        if text.is_empty() {
            return Scalar::Blank;
        }
        if !is_number(text) {
            return Scalar::Text(text.to_owned());
        }
        match text.parse::<i64>() {
            Ok(whole) => Scalar::Number(whole.into()),
            Err(_) => BigDecimal::from_str(text).map_or_else(|_| Scalar::Text(text.to_owned()), Scalar::Number),
        }
    }

    pub fn of_json(json: &str) -> Scalar {
        Scalar::parse(&json::plain(json))
    }

    pub fn of_value(value: &Value) -> Scalar {
        Scalar::parse(&json::plain_value(value))
    }

    /// Whether every server orders this kind of value as we do: numbers and ISO dates.
    pub fn is_ordered(&self) -> bool {
        match self {
            Scalar::Blank => false,
            Scalar::Number(_) => true,
            Scalar::Text(text) => is_date(text),
        }
    }
}

/// Whether `text` is a JSON number of a size that is cheap to compute with.
pub fn is_number(text: &str) -> bool {
    let exponent = text.split_once(['e', 'E']).map_or("", |(_, exponent)| exponent.trim_start_matches(['+', '-']));
    text.len() <= MOST_DIGITS
        && exponent.len() <= 3
        && text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether `text` opens with an ISO 8601 date.
pub fn is_date(text: &str) -> bool {
    text.get(..10).is_some_and(|day| day.as_bytes()[4] == b'-' && day.parse::<jiff::civil::Date>().is_ok())
}

/// A count, whether it is spelt as a number or as a string.
pub fn count(value: &Value) -> Option<u64> {
    parse_count(&json::plain_value(value))
}

/// A count as servers print it: `1200`, `1,200`, `1200.0` or `1.2e3`.
pub fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim().replace(',', "");
    text.parse().ok().or_else(|| match Scalar::parse(&text) {
        Scalar::Number(number) if number.is_integer() => number.to_u64(),
        _ => None,
    })
}

/// A row number or an offset. A larger number is no place in any source, and would leave no room to count on from it.
pub fn position(value: &Value) -> Option<u64> {
    count(value).filter(|at| *at < 1 << 62)
}

/// The whole number or the day that is `step` after `value`.
pub fn shifted(value: &Value, step: i64) -> Option<Value> {
    let text = json::plain_value(value);
    match (text.parse::<i128>(), value) {
        (Ok(whole), Value::String(_)) => Some(whole.checked_add(step.into())?.to_string().into()),
        (Ok(whole), _) => serde_json::Number::from_i128(whole.checked_add(step.into())?).map(Value::Number),
        _ if text.len() == 10 => {
            let day = text.parse::<jiff::civil::Date>().ok()?;
            Some(day.checked_add(jiff::Span::new().try_days(step).ok()?).ok()?.to_string().into())
        }
        _ => None,
    }
}
