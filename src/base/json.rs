//! JSON kept as its bytes. Each function decodes one level and leaves the rest as text.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// A cheap, shared slice of one message.
#[derive(Clone, Default)]
pub struct Text {
    buffer: Arc<String>,
    start: u32,
    end: u32,
}

impl Text {
    /// Shares `part`, which must have been borrowed from this text.
    pub fn slice(&self, part: &str) -> Text {
        let start = (part.as_ptr() as usize).wrapping_sub(self.buffer.as_ptr() as usize);
        assert!(start <= self.buffer.len() && part.len() <= self.buffer.len() - start, "slice of another text");
        Text { buffer: Arc::clone(&self.buffer), start: start as u32, end: (start + part.len()) as u32 }
    }

    /// Shares a borrowed part, or takes over a decoded one.
    pub fn adopt(&self, part: Cow<str>) -> Text {
        match part {
            Cow::Borrowed("") => Text::default(),
            Cow::Borrowed(part) => self.slice(part),
            Cow::Owned(part) => part.into(),
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        let end = u32::try_from(text.len()).expect("messages are limited to far less than 4 GiB");
        Text { buffer: Arc::new(text), start: 0, end }
    }
}

impl From<&Value> for Text {
    fn from(value: &Value) -> Text {
        value.to_string().into()
    }
}

impl Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.buffer[self.start as usize..self.end as usize]
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// An object's members in order, each with its value still as JSON.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

/// The members of `json`, or `None` if it is not one valid object.
pub fn object(json: &str) -> Option<Members<'_>> {
    let mut source = serde_json::Deserializer::from_str(json);
    let (_, members) = decode_member::<(), _>(&mut source, None).ok()?;
    source.end().ok().map(|()| members)
}

/// The items of `json`, or `None` if it is not one valid array.
pub fn array(json: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(RawValue::get).collect())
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
pub struct Str<'a>(pub Cow<'a, str>);

impl<'de> Deserialize<'de> for Str<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl<'de> Visitor<'de> for Bytes {
            type Value = Str<'de>;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Str<'de>, E> {
                Ok(Str(String::from_utf8_lossy(bytes)))
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Str<'de>, E> {
                Ok(Str(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

/// Reads an object in one pass, decoding the member `name` as `T` and keeping the others as JSON.
pub fn decode_member<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
    name: Option<&'static str>,
) -> Result<(Option<T>, Members<'de>), D::Error> {
    struct Object<T>(Option<&'static str>, Option<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Object<T> {
        type Value = (Option<T>, Members<'de>);
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }
        fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::with_capacity(8);
            while let Some(Str(key)) = map.next_key()? {
                if self.0 == Some(&key) {
                    self.1 = map.next_value()?;
                } else {
                    members.push((key, map.next_value::<&RawValue>()?.get()));
                }
            }
            Ok((self.1, members))
        }
    }
    deserializer.deserialize_map(Object(name, None))
}

/// `json` without its line breaks, which JSON allows only between tokens, in pieces to be written one after another.
pub fn pieces(json: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', json.as_bytes()).chain([json.len()]);
    ends.scan(0, |from, end| Some(&json[std::mem::replace(from, end + 1)..end]))
}
