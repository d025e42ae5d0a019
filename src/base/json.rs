//! JSON kept as its bytes. Each function decodes one level and leaves the rest as text.
//!
//! serde_json checks every value. Only the commas between them are read here, because its `RawValue` checks each twice.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, Visitor};
use serde_json::Value;

/// An object's members in order, each with its value still as JSON.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// Something read from the start of a text, and the text after it.
pub type Taken<'a, T> = Option<(T, &'a str)>;

/// The members of `json`, or `None` if it is not one valid object.
pub fn object(json: &str) -> Option<Members<'_>> {
    alone(take_object(json))
}

/// The items of `json`, or `None` if it is not one valid array.
pub fn array(json: &str) -> Option<Vec<&str>> {
    alone(take_list(json, take_value))
}

/// What was taken, if nothing but space follows it.
pub fn alone<T>(taken: Taken<T>) -> Option<T> {
    taken.filter(|(_, rest)| rest.trim_ascii().is_empty()).map(|(found, _)| found)
}

fn take<'a, T: Deserialize<'a>>(text: &'a str) -> Taken<'a, T> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, &text[values.byte_offset()..]))
}

fn take_value(text: &str) -> Taken<'_, &str> {
    let text = text.trim_ascii_start();
    take::<IgnoredAny>(text).map(|(_, rest)| (&text[..text.len() - rest.len()], rest))
}

pub fn take_string(text: &str) -> Taken<'_, Cow<'_, str>> {
    take::<Str>(text).filter(|_| text.trim_ascii_start().starts_with('"')).map(|(string, rest)| (string.0, rest))
}

/// Hands `item` the text at each item between `brackets`, and returns what follows them.
fn between<'a>(
    text: &'a str,
    brackets: [char; 2],
    mut item: impl FnMut(&'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    let mut rest = text.trim_ascii_start().strip_prefix(brackets[0])?.trim_ascii_start();
    if !rest.starts_with(brackets[1]) {
        rest = item(rest)?.trim_ascii_start();
        while let Some(next) = rest.strip_prefix(',') {
            rest = item(next)?.trim_ascii_start();
        }
    }
    rest.strip_prefix(brackets[1])
}

pub fn take_list<'a, T>(text: &'a str, item: impl Fn(&'a str) -> Taken<'a, T>) -> Taken<'a, Vec<T>> {
    let mut items = Vec::new();
    let rest = between(text, ['[', ']'], |text| {
        let (found, rest) = item(text)?;
        items.push(found);
        Some(rest)
    })?;
    Some((items, rest))
}

pub fn take_object(text: &str) -> Taken<'_, Members<'_>> {
    take_object_with::<()>(text, None, |_| None).map(|((_, members), rest)| (members, rest))
}

/// An object in one pass, with the member `name` read by `special` and the others kept as JSON.
pub fn take_object_with<'a, T>(
    text: &'a str,
    name: Option<&str>,
    special: impl Fn(&'a str) -> Taken<'a, T>,
) -> Taken<'a, (Option<T>, Members<'a>)> {
    let (mut found, mut members) = (None, Vec::with_capacity(8));
    let rest = between(text, ['{', '}'], |text| {
        let (key, rest) = take_value(text)?;
        let (key, text) = (string(key)?, rest.trim_ascii_start().strip_prefix(':')?.trim_ascii_start());
        if name == Some(&key) && !text.starts_with("null") {
            let (value, rest) = special(text)?;
            found = Some(value);
            return Some(rest);
        }
        let (value, rest) = take_value(text)?;
        members.push((key, value));
        Some(rest)
    })?;
    Some(((found, members), rest))
}

/// The contents of `json`, or `None` if it is not a string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(inner.into());
    }
    serde_json::from_str::<Str>(json).ok().map(|text| text.0)
}

/// A value as a cell shows it: a string without its quotes, null as nothing.
pub fn plain(json: &str) -> Cow<'_, str> {
    if json == "null" { Cow::Borrowed(&json[..0]) } else { string(json).unwrap_or(json.into()) }
}

/// As [`plain`], for a decoded value.
pub fn plain_value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// The member called `name`.
pub fn member<'a>(members: &Members<'a>, name: &str) -> Option<&'a str> {
    members.iter().find(|(key, _)| key == name).map(|(_, value)| *value)
}

/// Null, or a string, list or object with nothing in it.
pub fn is_empty(json: &str) -> bool {
    json == "null" || (json.starts_with(['"', '[', '{']) && json[1..].trim_start() == &json[json.len() - 1..])
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// An object from names and values that are already JSON.
pub fn build_object<K: AsRef<str>, V: AsRef<str>>(members: impl IntoIterator<Item = (K, V)>) -> String {
    let mut json = String::from("{");
    for (key, value) in members {
        if json.len() > 1 {
            json.push(',');
        }
        json.extend([&quote(key.as_ref()), ":", value.as_ref()]);
    }
    json.push('}');
    json
}

/// `json` indented for reading, or as it is if it cannot be decoded.
pub fn pretty(json: &str) -> String {
    serde_json::from_str::<Value>(json).map_or_else(|_| json.to_owned(), |value| format!("{value:#}"))
}

/// `value` with its keys sorted, so that equal values spell the same.
pub fn canonical(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    value.to_string()
}

/// A JSON string. Half a surrogate pair, which JavaScript servers leave when they cut text, becomes U+FFFD.
struct Str<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Str<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Str<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Str<'de>, E> {
                Ok(Str(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Str<'de>, E> {
                Ok(Str(encoding_rs::UTF_8.decode_without_bom_handling(bytes).0.into_owned().into()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// `json` without its line breaks, which JSON allows only between tokens, in pieces to be written one after another.
pub fn pieces(json: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', json.as_bytes()).chain([json.len()]);
    ends.scan(0, |from, end| Some(&json[std::mem::replace(from, end + 1)..end]))
}
