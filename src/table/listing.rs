//! Rows in running text: repeated `Key: value` records, and lists of one item a line. Their count is a guess.

use super::Table;
use crate::base::json::{build_object, quote};
use crate::base::words::squash;

/// How far from a line the rest of its record, or the next record, is looked for.
const NEAR_LINES: usize = 500;

pub(super) fn find(text: &str, path: &str) -> Option<Table> {
    let table = records(text, path).or_else(|| items(text, path))?;
    Some(Table { loose: true, ..table })
}

/// A line without its bullet or number, if it has one.
fn unmarked(line: &str) -> Option<&str> {
    let digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = digits.strip_prefix(". ").or(digits.strip_prefix(") ")).filter(|_| digits.len() < line.len());
    numbered.or_else(|| ["- ", "* ", "• "].iter().find_map(|bullet| line.strip_prefix(bullet)))
}

fn pair(line: &str) -> Option<(&str, &str)> {
    let (key, value) = unmarked(line).unwrap_or(line).split_once(": ")?;
    let key = key.trim_matches('*');
    (key.len() < 32 && key.starts_with(char::is_alphabetic) && key.split(' ').count() <= 3)
        .then_some((key, value.trim()))
}

/// What a `Key: value` line is to the text around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// It is said once, or is no such line.
    Alone,
    /// Other lines have the same key, as the cells of one column do.
    Repeated,
    /// It is inside an item of a list, with no other item like it.
    InItem,
    /// It is inside one of several items that open with the same key.
    InRecord,
}

/// `line` must be a slice of `text`.
pub fn standing(text: &str, line: &str) -> Standing {
    if pair(line.trim()).is_none_or(|(key, _)| super::walk::is_note(&squash(key))) {
        return Standing::Alone;
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_item = |line: &&str| unmarked(line.trim_start()).is_some();
    let ((above, mut below), mut depth) = (around(text, line), indent(line));
    let mut outer = above.filter(|above| {
        let holds = indent(above) < depth;
        depth = depth.min(indent(above));
        holds
    });
    let opens_item = is_item(&line) && below.next().is_some_and(|below| indent(below) > indent(line));
    let repeats = |line: &str| {
        let ((above, below), own) = (around(text, line), pair(line.trim()).map(|(key, _)| key));
        above.chain(below).filter_map(|other| pair(other.trim())).any(|(key, _)| Some(key) == own)
    };
    match opens_item.then_some(line).or_else(|| outer.find(is_item)) {
        Some(opening) if repeats(opening) => Standing::InRecord,
        Some(_) => Standing::InItem,
        None if repeats(line) => Standing::Repeated,
        None => Standing::Alone,
    }
}

/// The lines above and below a line of `text`, the nearest first.
fn around<'a>(
    text: &'a str,
    line: &str,
) -> (impl Iterator<Item = &'a str> + use<'a>, impl Iterator<Item = &'a str> + use<'a>) {
    let at = line.as_ptr().addr() - text.as_ptr().addr();
    let filled = |line: &&str| !line.trim().is_empty();
    (
        text[..at].lines().rev().filter(filled).take(NEAR_LINES),
        text[at + line.len()..].lines().filter(filled).take(NEAR_LINES),
    )
}

fn records(text: &str, path: &str) -> Option<Table> {
    let pairs: Vec<(&str, &str)> = text.lines().filter_map(|line| pair(line.trim())).collect();
    let repeats = |key: &str| pairs.iter().filter(|(other, _)| *other == key).nth(1).is_some();
    let opener = pairs.iter().take(8).map(|(key, _)| *key).find(|key| repeats(key))?;
    let first = pairs.iter().position(|(key, _)| *key == opener)?;
    let groups: Vec<_> = pairs[first..].chunk_by(|_, (key, _)| *key != opener).collect();
    let lines = text.lines().filter(|line| !line.trim().is_empty()).count();
    // What follows the last record is a footer, unless earlier records have it too.
    let usual = |key: &str| groups[0].iter().any(|(other, _)| *other == key);
    let row = |group: &&[(&str, &str)]| {
        build_object(group.iter().filter(|(key, _)| usual(key)).map(|(k, v)| (k, quote(v)))).into()
    };
    (pairs.len() * 2 >= lines).then(|| Table::new(path, groups.iter().map(row).collect()))
}

fn items(text: &str, path: &str) -> Option<Table> {
    let lines: Vec<&str> =
        text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with([' ', '\t'])).collect();
    let tagged = |line: &str| {
        let (tag, rest) = line.strip_prefix('[')?.split_once("] ")?;
        tag.chars().all(|c| c.is_ascii_uppercase()).then(|| vec![tag.to_owned(), rest.trim().to_owned()])
    };
    let item = |line: &str| unmarked(line).or(line.starts_with('/').then_some(line)).map(|item| vec![item.to_owned()]);
    let listed = |header: &[&str], rows: Vec<Vec<String>>| {
        let most_lines = rows.len() == lines.len() || (rows.len() > 1 && lines.len() - rows.len() <= 4);
        (most_lines && !rows.is_empty())
            .then(|| Table::of_cells(path, header.iter().map(|name| (*name).into()).collect(), rows))
    };
    listed(&["kind", "name"], lines.iter().filter_map(|line| tagged(line)).collect())
        .or_else(|| listed(&["item"], lines.iter().filter_map(|line| item(line)).collect()))
}
