//! The two signals that live inside rows: a list in a row that was itself cut, and a cursor in the last CSV cell.

use serde_json::Value;

use super::signals::{Family, Signal, family, is_signal};
use crate::base::json::{self, Members};
use crate::base::scalar::parse_count;
use crate::base::words::{among, squash};
use crate::table::{Table, is_header};

const MOST_DEPTH: usize = 8;

pub(super) fn signals(table: &Table) -> Vec<Signal> {
    let cues = ["otal", "ount\"", "ore\"", "ext", "runcated", "done", "ampled"].map(memchr::memmem::Finder::new);
    let may_have = |row: &str| {
        let inner = row.as_bytes().get(1..).unwrap_or_default();
        memchr::memchr(b'[', inner).is_some() && cues.iter().any(|cue| cue.find(inner).is_some())
    };
    let rows = table.rows.iter().enumerate().filter(|(_, row)| may_have(row));
    let cut = rows.into_iter().find_map(|(index, row)| {
        cut_list(row, 0).map(|(path, value)| (format!("{}[{index}]{path}", table.path), value))
    });
    let cut = cut.map(|(path, value)| {
        Signal::new(Family::Flaw, &path, "", format!("is {value}, so a list inside that row is cut").into())
    });
    cut.into_iter().chain(cursor_cell(table)).collect()
}

/// The path and value of a signal that says a list in `json` is cut.
fn cut_list(json: &str, depth: usize) -> Option<(String, String)> {
    if depth > MOST_DEPTH {
        return None;
    }
    if let Some(items) = json.starts_with('[').then(|| json::array(json)).flatten() {
        return items
            .iter()
            .enumerate()
            .find_map(|(at, item)| cut_list(item, depth + 1).map(|(path, v)| (format!("[{at}]{path}"), v)));
    }
    let members = json.starts_with('{').then(|| json::object(json)).flatten()?;
    beside_list(&members).or_else(|| {
        let deeper = members.iter().filter(|(_, value)| value.contains('['));
        deeper
            .into_iter()
            .find_map(|(name, value)| cut_list(value, depth + 1).map(|(path, v)| (format!(".{name}{path}"), v)))
    })
}

fn beside_list(members: &Members) -> Option<(String, String)> {
    let mut lists = members.iter().filter(|(_, value)| value.starts_with('['));
    let (list_name, list) = lists.next()?;
    let only = lists.next().is_none();
    // An object with nothing but a list and paging fields is that list's envelope, where even `total` counts rows.
    let envelope = members
        .iter()
        .all(|(name, value)| value.starts_with('[') || is_signal(name) || among(name, "object url self type id kind"));
    let length = || json::array(list).map_or(0, |items| items.len() as u64);
    let described = members.iter().filter(|(name, _)| among(&squash(name), "pageinfo pagination paging"));
    let inner: Members = described.flat_map(|(_, value)| json::object(value).unwrap_or_default()).collect();
    let says_cut = |(name, value): &&(std::borrow::Cow<str>, &str)| {
        let named_for_list = squash(name).contains(&squash(list_name));
        let about_list = envelope
            || named_for_list
            || (only && list.contains('{') && !among(&squash(name), "total done truncated next more"));
        about_list
            && match family(name) {
                Some(Family::More | Family::Truncated | Family::Sampled | Family::Hint) => *value == "true",
                Some(Family::Done) => {
                    *value == "false" && envelope && members.len() > 2 && json::member(members, "id").is_none()
                }
                Some(Family::Total) => {
                    only && (envelope || named_for_list || !is_header(list_name))
                        && parse_count(value).is_some_and(|total| total > length())
                        && (squash(name) != "total" || json::member(members, "id").is_none())
                }
                Some(Family::Cursor) => squash(name).starts_with("next") && !json::is_empty(value),
                _ => false,
            }
    };
    members.iter().chain(&inner).find(says_cut).map(|(name, value)| (format!(".{name}"), (*value).to_owned()))
}

/// A last column named as a cursor, and empty in every row but the last.
fn cursor_cell(table: &Table) -> Option<Signal> {
    let (_, column) = table.header.last().filter(|(_, name)| family(name) == Some(Family::Cursor))?;
    let (last, others) = table.rows.split_last()?;
    let value = json::string(table.cell(last, column)?).filter(|value| !value.is_empty())?;
    let alone = others.iter().all(|row| table.cell(row, column).is_none_or(json::is_empty));
    alone.then(|| Signal::new(Family::Cursor, &format!("{column} in the last row"), column, Value::from(value)))
}
