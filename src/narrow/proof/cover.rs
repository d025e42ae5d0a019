//! Proof by partition: whole parts whose filters leave no value out, blanks and values never seen included.

use serde_json::Value;

use super::{Part, Proof, union};
use crate::base::Scalar;
use crate::base::json::plain;
use crate::base::text::counted;
use crate::boundary::{Population, Read};
use crate::request::{Condition, Op, Position};
use crate::table::Table;

/// The search tries each column at each level, so its work is bounded.
const MOST_STEPS: usize = 200_000;

/// A part, and the conditions that still set it apart from the population.
type Region<'a> = (usize, Vec<&'a Condition>);

pub(super) fn exhaustive(population: &Population, parts: &[Part]) -> Option<Proof> {
    let mut whole: Vec<(usize, Vec<Condition>)> = Vec::new();
    for (index, (_, read)) in parts
        .iter()
        .enumerate()
        .filter(|(_, (_, read))| read.facts.ignored.is_empty() && read.population.span.is_none())
    {
        let extra: Vec<Condition> =
            read.population.filters.iter().filter(|filter| !population.filters.contains(filter)).cloned().collect();
        let is_probe = read.rows().is_empty()
            && !read.facts.more
            && read.request.position == Position::Start
            && read.boundary.total.is_none();
        if read.boundary.verdict.is_whole() || (is_probe && !extra.is_empty()) {
            whole.push((index, extra));
        } else if let Some(run) = run_of_keys(read) {
            whole.push((
                index,
                extra.into_iter().filter(|filter| filter.column != run[0].column).chain(run.clone()).collect(),
            ));
        }
    }
    let regions: Vec<Region> = whole.iter().map(|(index, extra)| (*index, extra.iter().collect())).collect();
    let mut used = covers(&regions, &population.filters, &mut MOST_STEPS.clone())?;
    used.sort_unstable();
    used.dedup();
    let used: Vec<Part> = used.into_iter().map(|index| parts[index]).collect();
    let mut columns: Vec<&str> =
        whole.iter().flat_map(|(_, extra)| extra).map(|filter| filter.column.as_str()).collect();
    columns.sort_unstable();
    columns.dedup();
    let reason = format!(
        "{} are each whole, and between them take every value of {}",
        counted(used.len(), "part"),
        columns.join(" and ")
    );
    let rows = union(&used);
    // A row that some sample had and no part has shows that the parts were not what they claimed.
    (union(parts).len() == rows.len()).then(|| Proof { parts: used.iter().map(|(at, _)| *at).collect(), rows, reason })
}

/// The first and last of a column whose values are consecutive whole numbers.
pub fn consecutive(table: &Table, column: &str) -> Option<(i128, i128)> {
    let mut keys = table.rows.iter().map(|row| plain(table.cell(row, column)?).parse::<i128>().ok());
    let first = keys.next()??;
    Some((first, keys.try_fold(first, |previous, key| key.filter(|key| previous.checked_add(1) == Some(*key)))?))
}

/// Consecutive identifiers leave no room for a row between them, however the reply was cut.
fn run_of_keys(read: &Read) -> Option<[Condition; 2]> {
    let table = read.table()?;
    let (key, number) = (table.own_key()?, |n: i128| serde_json::Number::from_i128(n).map(Value::Number));
    let (first, last) = consecutive(table, key)?;
    let only_bounds = read
        .population
        .filters
        .iter()
        .all(|filter| filter.column != key || matches!(filter.op, Op::Gt | Op::Ge | Op::Lt | Op::Le));
    only_bounds.then_some([
        Condition::new(key, Op::Gt, number(first.checked_sub(1)?)?),
        Condition::new(key, Op::Le, number(last)?),
    ])
}

/// The regions that between them hold every row that passes `given`.
fn covers(regions: &[Region], given: &[Condition], steps: &mut usize) -> Option<Vec<usize>> {
    if let Some((index, _)) = regions.iter().find(|(_, conditions)| conditions.is_empty()) {
        return Some(vec![*index]);
    }
    let mut columns: Vec<&str> = Vec::new();
    for condition in regions.iter().flat_map(|(_, conditions)| conditions).filter(|condition| condition.op != Op::Other)
    {
        if !columns.contains(&condition.column.as_str()) {
            columns.push(&condition.column);
        }
    }
    columns.into_iter().find_map(|column| covers_by(column, regions, given, steps))
}

/// Cuts `column` into atoms (blank, each value named, each gap between them) and covers each in turn.
fn covers_by(column: &str, regions: &[Region], given: &[Condition], steps: &mut usize) -> Option<Vec<usize>> {
    let on_column = |condition: &&Condition| condition.column == column && condition.op != Op::Other;
    let values = |condition: &Condition| {
        condition
            .value
            .as_array()
            .map_or(std::slice::from_ref(&condition.value), Vec::as_slice)
            .iter()
            .map(Scalar::of_value)
            .collect::<Vec<_>>()
    };
    let all = regions.iter().flat_map(|(_, conditions)| conditions.iter().copied()).chain(given).filter(on_column);
    let mut points: Vec<Scalar> = all.flat_map(values).filter(|point| *point != Scalar::Blank).collect();
    points.sort();
    points.dedup();
    // Atom 0 is blank, atom 2i + 2 is point i, and odd atoms are the gaps around the points.
    let rank = |condition: &Condition| {
        (
            condition.op,
            values(condition)
                .iter()
                .filter_map(|value| Some(2 * points.binary_search(value).ok()? + 2))
                .collect::<Vec<_>>(),
        )
    };
    let passes = |atom: usize, (op, ranks): &(Op, Vec<usize>)| match (op, ranks.first()) {
        (Op::Blank, _) => atom == 0,
        _ if atom == 0 => false,
        (Op::NotBlank, _) => true,
        (Op::Eq | Op::In, _) => ranks.contains(&atom),
        (Op::Ne, Some(_)) => !ranks.contains(&atom),
        (Op::Gt, Some(at)) => atom > *at,
        (Op::Ge, Some(at)) => atom >= *at,
        (Op::Lt, Some(at)) => atom < *at,
        (Op::Le, Some(at)) => atom <= *at,
        _ => false,
    };
    // Only the user's own bounds are trusted to rule atoms out: other operators differ between servers on blanks and case.
    let bounds: Vec<_> = given
        .iter()
        .filter(on_column)
        .filter(|c| matches!(c.op, Op::Gt | Op::Ge | Op::Lt | Op::Le) && Scalar::of_value(&c.value).is_ordered())
        .map(rank)
        .collect();
    let tests: Vec<Vec<_>> = regions
        .iter()
        .map(|(_, conditions)| conditions.iter().copied().filter(on_column).map(rank).collect())
        .collect();
    let mut used = Vec::new();
    for atom in (0..2 * points.len() + 2).filter(|atom| bounds.iter().all(|test| passes(*atom, test))) {
        *steps = steps.checked_sub(1)?;
        let inside = regions.iter().zip(&tests).filter(|(_, tests)| tests.iter().all(|test| passes(atom, test)));
        let rest: Vec<Region> = inside
            .map(|((index, conditions), _)| (*index, conditions.iter().copied().filter(|c| !on_column(c)).collect()))
            .collect();
        used.extend(covers(&rest, given, steps)?);
    }
    (!used.is_empty()).then_some(used)
}
