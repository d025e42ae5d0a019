//! One cell of the reference server's sheets.

use std::cmp::Ordering;
use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value;

use crate::base::scalar::is_number;
use crate::base::{Scalar, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cell {
    Blank,
    Whole(i64),
    /// Any other number, as it was written.
    Decimal(Arc<str>),
    Text(Arc<str>),
}

impl Cell {
    /// A number if the text spells one.
    pub fn parse(text: &str) -> Cell {
        match text.parse() {
            _ if text.is_empty() => Cell::Blank,
            _ if !is_number(text) => Cell::Text(text.into()),
            Ok(whole) => Cell::Whole(whole),
            Err(_) => Cell::Decimal(text.into()),
        }
    }

    pub fn of_value(value: &Value) -> Cell {
        match value {
            Value::String(text) if !text.is_empty() => Cell::Text(text.as_str().into()),
            other => Cell::parse(&json::plain_value(other)),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Cell::Blank => String::new(),
            Cell::Whole(whole) => whole.to_string(),
            Cell::Decimal(text) | Cell::Text(text) => text.to_string(),
        }
    }

    /// Numbers come before text, and text is compared without regard to case.
    pub fn compare(&self, other: &Cell) -> Ordering {
        match (self, other) {
            (Cell::Whole(ours), Cell::Whole(theirs)) => ours.cmp(theirs),
            (Cell::Text(ours), Cell::Text(theirs)) => {
                ours.bytes().map(|b| b.to_ascii_lowercase()).cmp(theirs.bytes().map(|b| b.to_ascii_lowercase()))
            }
            _ => Scalar::parse(&self.text()).cmp(&Scalar::parse(&other.text())),
        }
    }

    pub fn write_json(&self, json: &mut String) {
        match self {
            Cell::Blank => json.push_str("null"),
            Cell::Whole(whole) => drop(write!(json, "{whole}")),
            Cell::Decimal(digits) => json.push_str(digits),
            Cell::Text(text) => json.push_str(&json::quote(text)),
        }
    }
}
