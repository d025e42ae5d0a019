//! The descent through a result that tells rows from the fields around them.

use std::sync::Arc;

use super::body::ROW_KEYS;
use super::{Body, Field, Origin, Prose, Table, delimited, distinct_names, embedded, listing};
use crate::base::Text;
use crate::base::json::{self, Members};
use crate::base::words::{among, is_own_id, squash};
use crate::request::a1;

/// Objects nested deeper than this around the rows are not searched, and the result is not called whole.
const MOST_DEPTH: usize = 24;
const MOST_FIELDS: usize = 20_000;
/// An object with this many members, all objects, is a table keyed by name.
const KEYED_ROWS: usize = 64;

const HEADER_KEYS: &str = "columns cols columnnames columninfo columnmetadata header headers fields schema colnames";
/// Lists and objects that describe the rows, kept whole as one field.
const DESCRIBING_KEYS: &str = "filtersapplied appliedfilters activefilters filters filter where criteria query
    samplingmetadatas samplingmetadata appliedlimits errors warnings lastevaluatedkey searchafter nextpage next
    dimensionheaders metricheaders totals maximums minimums sort orderby";
/// Lists whose items each wrap a table.
const WRAPPER_KEYS: &str = "statements resultsets recordsets valueranges ranges sheets tables datasets responses
    queries series";
/// Strings that hold a result's text, and not a value.
const TEXT_KEYS: &str = "result results content text output data response csv table rows asjson json stdout";
const NAMING_KEYS: &str = "name title subject description body answer sql statement q";
const NOTE_KEYS: &str = "message note notes notice warning hint summary info status tip instructions";

pub(super) fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

pub(super) fn is_note(key: &str) -> bool {
    among(key, NOTE_KEYS) || ["message", "note", "warning"].iter().any(|ending| key.ends_with(ending))
}

/// Whether a list under this name is of columns, and not of rows.
pub fn is_header(name: &str) -> bool {
    among(&squash(name), HEADER_KEYS)
}

/// Whether an object is one row, and not a wrapper of rows.
pub(super) fn is_record(members: &Members) -> bool {
    let holds_rows =
        |(name, value): &(std::borrow::Cow<str>, &str)| value.starts_with('[') && among(&squash(name), ROW_KEYS);
    let describes = |(name, _): &(std::borrow::Cow<str>, _)| crate::boundary::signals::is_signal(name);
    members.iter().any(|(name, _)| is_own_id(name))
        || !(members.iter().any(holds_rows) || members.iter().all(describes))
}

pub(super) fn value(body: &mut Body, json: &Text, path: &str, name: &str, origin: Origin, depth: usize) {
    if depth > MOST_DEPTH || body.fields.len() > MOST_FIELDS {
        if body.unread.is_empty() {
            body.unread.push(format!("{path} is nested or spread too far to be searched for signals"));
        }
        return;
    }
    let key = squash(name);
    let first = json.as_bytes().first().copied();
    let describes = match key.as_str() {
        "link" | "links" => first != Some(b'{'),
        _ => among(&key, DESCRIBING_KEYS) || (first == Some(b'[') && crate::boundary::signals::lists_losses(name)),
    };
    if key == "warnings" {
        let notes = json::array(json).unwrap_or_default().into_iter().take(KEYED_ROWS).filter_map(message);
        body.prose.extend(notes.map(|note| Prose { path: path.to_owned(), text: json.adopt(note) }));
    }
    if describes || !matches!(first, Some(b'{' | b'[')) {
        if !name.is_empty() {
            body.fields.push(Field { path: path.to_owned(), name: name.to_owned(), value: json.clone(), origin });
        }
        if let Some(inner) = json::string(json).filter(|_| !describes) {
            string(body, json.adopt(inner), path, &key, origin, depth);
        }
    } else if let Some(members) = json::object(json) {
        object(body, json, &members, path, origin, depth);
    } else if let Some(items) = json::array(json) {
        list(body, json, items, path, &key, origin, depth);
    }
}

/// A warning's text, whether it is a string or an object around one.
fn message(warning: &str) -> Option<std::borrow::Cow<'_, str>> {
    json::string(json::object(warning).and_then(|members| json::member(&members, "message")).unwrap_or(warning))
}

fn string(body: &mut Body, inner: Text, path: &str, key: &str, origin: Origin, depth: usize) {
    if key.is_empty() || among(key, TEXT_KEYS) {
        text(body, &inner, path, origin, depth + 1);
    } else if is_note(key) {
        body.prose.push(Prose { path: path.to_owned(), text: inner });
    }
}

pub(super) fn object(body: &mut Body, json: &Text, members: &Members, path: &str, origin: Origin, depth: usize) {
    let is_cell = |name: &str| {
        a1::Range::parse(name).is_some_and(|range| range.first_row.is_some()) && name == name.to_uppercase()
    };
    let cells = !members.is_empty() && members.iter().all(|(name, _)| is_cell(name));
    if cells || (members.len() >= KEYED_ROWS && members.iter().all(|(_, value)| value.starts_with('{'))) {
        let label = if cells { "cell" } else { "key" };
        let row = |(name, value): &(std::borrow::Cow<str>, &str)| {
            json::build_object([(label, json::quote(name).as_str()), ("value", value)]).into()
        };
        return body.tables.push(Table::new(path, members.iter().map(row).collect()));
    }
    let has_rows = members.iter().any(|(name, value)| value.starts_with('[') && among(&squash(name), ROW_KEYS));
    let is_header = |name: &str| has_rows && is_header(name);
    let known = body.tables.len();
    for (name, member) in members.iter().filter(|(name, _)| !is_header(name)) {
        value(body, &json.slice(member), &join(path, name), name, origin, depth + 1);
    }
    if body.tables.len() > known && !members.iter().any(|(name, _)| is_own_id(name)) {
        body.asides.extend(members.iter().filter_map(|(name, member)| {
            Some(Prose { text: json.adopt(sentence(&squash(name), member)?), path: join(path, name) })
        }));
    }
    let named = members.iter().find(|(name, _)| is_header(name)).and_then(|(_, columns)| header(columns));
    let Some(header) = named.or_else(|| grid_header(members)).map(Arc::new) else { return };
    let by_position = |row: &Text| row.starts_with('[') || row.contains("\"cells\"") || row.contains("\"values\"");
    for table in &mut body.tables[known..] {
        if table.header.is_empty() && table.rows.first().is_none_or(by_position) {
            table.header = Arc::clone(&header);
        }
    }
}

/// A sentence beside the rows may be a notice, whatever it is called, unless it names or echoes something.
fn sentence<'a>(key: &str, member: &'a str) -> Option<std::borrow::Cow<'a, str>> {
    let known = is_note(key) || [TEXT_KEYS, DESCRIBING_KEYS, NAMING_KEYS].iter().any(|keys| among(key, keys));
    json::string(Some(member).filter(|_| !known)?).filter(|text| text.split(' ').nth(2).is_some())
}

fn header(columns: &str) -> Option<Vec<(String, String)>> {
    let column = |(index, column): (usize, &str)| {
        let members = json::object(column).unwrap_or_default();
        let find = |list| members.iter().find(|(key, _)| among(&squash(key), list)).map(|(_, v)| json::plain(v));
        let name = json::string(column).or_else(|| find("name title columnname label field"))?;
        Some((find("id columnid columnindex").map_or(index.to_string(), Into::into), name.into_owned()))
    };
    let (ids, names): (Vec<_>, Vec<_>) =
        json::array(columns)?.into_iter().enumerate().map(column).collect::<Option<_>>()?;
    Some(ids.into_iter().zip(distinct_names(names)).collect())
}

/// A grid's columns are named by the letters of its range.
fn grid_header(members: &Members) -> Option<Vec<(String, String)>> {
    let (first, last) = a1::Range::parse(&json::string(json::member(members, "range")?)?)?.columns?;
    Some((a1::column_index(&first)..=a1::column_index(&last)).map(|at| (String::new(), a1::column_name(at))).collect())
}

pub(super) fn list<'a>(
    body: &mut Body,
    json: &Text,
    items: Vec<&'a str>,
    path: &str,
    key: &str,
    origin: Origin,
    depth: usize,
) {
    // Some servers put their content blocks in the structured content too.
    let block = |item: &&'a str| {
        let members = json::object(item)
            .filter(|members| members.iter().all(|(name, _)| among(name, "type text annotations _meta meta")))?;
        json::member(&members, "text")
            .filter(|_| json::member(&members, "type") == Some("\"text\""))
            .and_then(json::string)
            .map(|text| json.adopt(text))
    };
    if let Some(texts) = items
        .iter()
        .map(block)
        .collect::<Option<Vec<Text>>>()
        .filter(|texts| !texts.is_empty() && among(key, TEXT_KEYS))
    {
        return texts.iter().for_each(|inner| text(body, inner, path, origin, depth + 1));
    }
    let wraps = |item: &&str| {
        let members = json::object(item).unwrap_or_default();
        let holds = |(name, value): &(std::borrow::Cow<str>, &str)| match squash(name).as_str() {
            "response" => items.len() == 1 && value.starts_with('{'),
            "rows" | "records" | "rowdata" | "valueranges" => value.starts_with('['),
            name => among(key, WRAPPER_KEYS) && among(name, "values data results") && value.starts_with('['),
        };
        members.iter().any(holds) && (among(key, WRAPPER_KEYS) || !members.iter().any(|(name, _)| is_own_id(name)))
    };
    if (1..=KEYED_ROWS).contains(&items.len())
        && (among(key, WRAPPER_KEYS) || among(key, "result results data") || key.is_empty())
        && items.iter().all(wraps)
    {
        for (index, item) in items.iter().enumerate() {
            value(body, &json.slice(item), &format!("{path}[{index}]"), "", origin, depth + 1);
        }
        return;
    }
    // Text at the end of a list of records may stand for the records that were left out.
    if let [first, .., last] = items.as_slice()
        && let Some(notice) = json::string(last).filter(|_| first.starts_with('{'))
    {
        body.prose.push(Prose { path: format!("{path}[{}]", items.len() - 1), text: json.adopt(notice) });
    }
    body.tables.push(Table::new(path, items.into_iter().map(|item| json.slice(item)).collect()));
}

/// Finds the rows in text, and keeps what stands around them as prose.
pub(super) fn text(body: &mut Body, text: &Text, path: &str, origin: Origin, depth: usize) {
    let whole = text.slice(text.trim_start_matches('\u{feff}').trim());
    // Most results are one JSON value. Splitting it is the check that it is one, and saves a pass.
    if let Some(members) = whole.starts_with('{').then(|| json::object(&whole)).flatten() {
        return object(body, &whole, &members, path, origin, depth);
    }
    if let Some(items) = whole.starts_with('[').then(|| json::array(&whole)).flatten() {
        return list(body, &whole, items, path, "", origin, depth);
    }
    let mut rest = whole;
    for _ in 0..KEYED_ROWS {
        let label = if path.is_empty() { "text" } else { path };
        let (before, after) = if let Some(found) = embedded::find(&rest) {
            if found.cut {
                body.unread.push(format!("the JSON in {label} stops in the middle"));
            }
            // JSON under a drawn table is a footer, and the table holds the rows.
            let before = match delimited::find(&found.before, label).filter(|(table, ..)| table.len() > 1) {
                Some((table, above, between)) => {
                    body.tables.push(table);
                    format!("{above}\n{between}").into()
                }
                None => found.before.clone(),
            };
            value(body, &found.json, path, "", origin, depth + 1);
            (before, found.after)
        } else if let Some((table, before, after)) = delimited::find(&rest, label) {
            body.tables.push(table);
            (rest.slice(before), rest.slice(after))
        } else {
            break;
        };
        body.prose.extend((!before.trim().is_empty()).then(|| Prose { path: label.to_owned(), text: before }));
        rest = after;
    }
    if !rest.trim().is_empty() {
        let label = if path.is_empty() { "text" } else { path };
        body.tables.extend(listing::find(&rest, label));
        body.prose.push(Prose { path: label.to_owned(), text: rest });
    }
}
