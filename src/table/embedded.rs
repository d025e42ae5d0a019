//! JSON inside other text: after prose, between tags, one object a line, as Python prints it, or cut short.

use serde_json::value::RawValue;

use super::python;
use crate::base::words::{among, squash};
use crate::base::{Text, json};

/// Each try may read to the end of the text, so their number bounds the time.
const MOST_TRIES: usize = 24;
const ROW_TAGS: &str = "entry item row record document doc match hit memory message";
/// Labels that repeat once for each of several results, and not for each row.
const RESULT_LABELS: &str = "result results response output data";

pub(super) struct Found {
    pub before: Text,
    pub json: Text,
    pub after: Text,
    /// The text ended inside the value. `json` holds the whole rows before the cut.
    pub cut: bool,
}

pub(super) fn find(text: &Text) -> Option<Found> {
    let opens = |at: &usize| {
        let before = text[..*at].trim_end_matches([' ', '\t']);
        let inside = text[at + 1..].trim_start();
        let holds_data = inside.starts_with(['{', '[', '"', '\'', '(', ']']) || before.is_empty();
        holds_data && (before.is_empty() || before.ends_with(['\n', ':', '>']))
    };
    memchr::memchr2_iter(b'{', b'[', text.as_bytes()).filter(opens).take(MOST_TRIES).find_map(|start| {
        let rest = &text[start..];
        let (json, length, cut) = match values(rest) {
            Ok((values, length)) if values.len() == 1 => (text.slice(values[0]), length, false),
            Ok((values, length)) => (format!("[{}]", values.join(",")).into(), length, false),
            Err(valid) => match python::to_json(rest) {
                Some((json, length)) => (json.into(), length, false),
                None => (closed(&rest[..valid])?.into(), valid, true),
            },
        };
        // A value in the middle of a sentence is part of the sentence.
        let line_rest = rest[length..].lines().next().unwrap_or_default().trim();
        let alone = cut || line_rest.is_empty() || line_rest.starts_with(['<', '`', '.', '(', '[', '…']);
        (alone && !is_cell(&text[..start], rest, length)).then(|| Found {
            before: text.slice(&text[..start]),
            json,
            after: text.slice(&rest[length..]),
            cut,
        })
    })
}

/// Whether the object that takes `length` bytes of `rest` is one field of a record in tags or in `Key: value` lines.
fn is_cell(before: &str, rest: &str, length: usize) -> bool {
    fn closing(text: &str) -> Option<(&str, &str)> {
        text.trim_start().strip_prefix("</")?.split_once('>')
    }
    let after = &rest[length..];
    let repeats = |mark: &str| before.matches(mark).chain(after.matches(mark)).nth(1).is_some();
    let label = before.rsplit('\n').next().unwrap_or_default();
    rest.starts_with('{')
        && match closing(after) {
            Some((tag, beyond)) => {
                repeats(&format!("</{tag}>")) || closing(beyond).is_some_and(|(outer, _)| among(outer, ROW_TAGS))
            }
            None => label.trim_end().ends_with(':') && repeats(label) && !among(&squash(label), RESULT_LABELS),
        }
}

/// The JSON values that open `text` and their length, or how far it stayed valid.
fn values(text: &str) -> Result<(Vec<&str>, usize), usize> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let first = match stream.next() {
        Some(Ok(first)) => first.get(),
        Some(Err(error)) if !error.is_eof() => {
            let line_start: usize = text.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
            let mut valid = (line_start + error.column().saturating_sub(1)).min(text.len());
            while !text.is_char_boundary(valid) {
                valid -= 1;
            }
            // Only a notice may follow a cut. More data means that this never was JSON.
            return Err(if text.len() - valid < 400 { valid } else { 0 });
        }
        _ => return Err(text.len()),
    };
    let (mut values, mut length) = (vec![first], stream.byte_offset());
    while first.starts_with('{') && text[length..].trim_start().starts_with('{') {
        let Some(Ok(next)) = stream.next() else { break };
        if !json::object(next.get()).is_some_and(|members| super::walk::is_record(&members)) {
            break;
        }
        values.push(next.get());
        length = stream.byte_offset();
    }
    Ok((values, length))
}

/// JSON that stops short, cut back to the last whole item of its outermost open list and closed there.
fn closed(text: &str) -> Option<String> {
    // Each open bracket, with the end of the last whole item inside it.
    let mut open: Vec<(u8, usize)> = Vec::new();
    let (mut quoted, mut escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if quoted => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' => open.push((byte, at + 1)),
            b'}' | b']' => {
                open.pop();
                open.last_mut()?.1 = at + 1;
            }
            b',' => open.last_mut()?.1 = at,
            _ => {}
        }
    }
    let has_item = |(_, end): &(u8, usize)| !text[..*end].ends_with(['[', '{']);
    let list = open.iter().position(|level| level.0 == b'[' && has_item(level));
    let level = list.or_else(|| open.iter().position(|level| level.0 == b'[')).unwrap_or(0);
    let closers = open.get(..=level)?.iter().rev().map(|(bracket, _)| if *bracket == b'[' { ']' } else { '}' });
    let json: String = text[..open[level].1].chars().chain(closers).collect();
    (text.contains("\":") || list.is_some())
        .then_some(json)
        .filter(|json| serde_json::from_str::<&RawValue>(json).is_ok())
}
