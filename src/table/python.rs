//! Python's `repr` of lists and dicts, as JSON. Libraries for Python literals refuse `Decimal(…)` and `datetime(…)`.

use serde_json::value::RawValue;

use crate::base::json::quote;
use crate::base::scalar::is_number;

/// The value that opens `text` as JSON, and the length that it took.
pub(super) fn to_json(text: &str) -> Option<(String, usize)> {
    let (mut json, mut rest, mut depth) = (String::new(), text, 0usize);
    loop {
        let c = rest.chars().next()?;
        let mut length = c.len_utf8();
        match c {
            '[' | '(' | '{' => {
                depth += 1;
                json.push(if c == '{' { c } else { '[' });
            }
            ']' | ')' | '}' => {
                depth = depth.checked_sub(1)?;
                json.truncate(json.trim_end_matches(',').len());
                json.push(if c == '}' { c } else { ']' });
            }
            ',' | ':' => json.push(c),
            '\'' | '"' => {
                let (string, taken) = string(rest)?;
                json.push_str(&quote(&string));
                length = taken;
            }
            _ if c.is_whitespace() => {}
            _ => {
                let (value, taken) = word(rest)?;
                let is_key = rest[taken..].starts_with(':') && !value.starts_with('"');
                json.push_str(&if is_key { quote(&value) } else { value });
                length = taken;
            }
        }
        rest = &rest[length..];
        if depth == 0 {
            return serde_json::from_str::<&RawValue>(&json).is_ok().then(|| (json, text.len() - rest.len()));
        }
    }
}

fn string(text: &str) -> Option<(String, usize)> {
    let mut chars = text.char_indices();
    let (_, delimiter) = chars.next()?;
    let mut string = String::new();
    loop {
        match chars.next()? {
            (at, c) if c == delimiter => return Some((string, at + 1)),
            (_, '\\') => string.push(match chars.next()?.1 {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                kind @ ('x' | 'u' | 'U') => {
                    let width = if kind == 'x' {
                        2
                    } else if kind == 'u' {
                        4
                    } else {
                        8
                    };
                    let digits: String = chars.by_ref().take(width).map(|(_, digit)| digit).collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?).unwrap_or(char::REPLACEMENT_CHARACTER)
                }
                other => other,
            }),
            (_, c) => string.push(c),
        }
    }
}

/// A constant, a number, a bytes literal, or a constructor call, which becomes its one argument or its own text.
fn word(text: &str) -> Option<(String, usize)> {
    let end = text.find(|c: char| !(c.is_alphanumeric() || "_.+-".contains(c))).filter(|end| *end > 0)?;
    let (name, rest) = text.split_at(end);
    match (name, rest.chars().next()?) {
        ("b", '\'' | '"') => string(rest).map(|(bytes, taken)| (quote(&bytes), end + taken)),
        (_, '(') => {
            if let Some((only, taken)) = rest[1..].starts_with('\'').then(|| string(&rest[1..])).flatten()
                && rest[1 + taken..].starts_with(')')
            {
                return Some((
                    if name == "Decimal" && is_number(&only) { only } else { quote(&only) },
                    end + taken + 2,
                ));
            }
            let mut depth = 0;
            let close = rest.find(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0
            })?;
            Some((quote(&text[..=end + close]), end + close + 1))
        }
        ("None" | "nan" | "NaN" | "null", _) => Some(("null".into(), end)),
        ("True" | "False" | "true" | "false", _) => Some((name.to_lowercase(), end)),
        ("inf" | "-inf" | "Infinity" | "-Infinity", _) => Some((quote(name), end)),
        _ => is_number(name).then(|| (name.to_owned(), end)),
    }
}
