//! Real calls that get more of a result, each valid against the tool's schema.

use foldhash::HashMap;
use serde_json::Value;

use super::paging;
use crate::base::Scalar;
use crate::base::json::{self, plain_value};
use crate::base::text::{clip, grouped};
use crate::base::words::squash;
use crate::boundary::{Read, Verdict};
use crate::request::dialect::Dialect;
use crate::request::schema::Validator;
use crate::request::{Call, Condition, Op, Role, Unit};
use crate::table::Table;

/// Values are counted in this many rows, and in this many columns.
const ROWS_LOOKED_AT: usize = 1000;
const COLUMNS_LOOKED_AT: usize = 40;
const MOST_FILTERS: usize = 3;

#[derive(Clone, Debug)]
pub struct Proposal {
    pub title: String,
    pub call: Call,
}

pub fn proposals(read: &Read) -> Vec<Proposal> {
    let verdict = read.boundary.verdict;
    if verdict.is_whole() || (verdict == Verdict::Error && !read.facts.too_large) {
        return Vec::new();
    }
    narrowings(read)
}

/// The proposals for any result, even a whole one that is too large to use.
pub fn narrowings(read: &Read) -> Vec<Proposal> {
    let (verdict, start) = (read.boundary.verdict, read.call.clone().without(paging::is_position));
    let next = if verdict == Verdict::Unknown { "Probe past its end" } else { "Next page" };
    let mut found: Vec<(String, Call)> =
        paging::next_call(read).filter(|_| !verdict.is_whole()).map(|call| (next.into(), call)).into_iter().collect();
    found.extend(count(read, &start));
    if verdict != Verdict::Unknown || read.boundary.is_over(crate::boundary::DEFAULT_CAP) {
        let table = read.table().filter(|table| !table.loose && table.has_names());
        let sample = table.map(|table| table.with_rows(table.rows.iter().take(ROWS_LOOKED_AT).cloned().collect()));
        let tallies = sample.as_ref().map(tallies).unwrap_or_default();
        let filters = tallies.iter().filter_map(|(column, value)| only_value(read, &start, column, value));
        found.extend(filters.take(MOST_FILTERS));
        found.extend(
            sample
                .as_ref()
                .and_then(|table| fewer_columns(read, &start, table, tallies.first().map(|(column, _)| column))),
        );
        found.extend(first_range(read, &start, sample.as_ref()));
        let wide = paging::widest(&start);
        found.extend(if wide.arguments == start.arguments {
            larger_page(read, &start)
        } else {
            Some(("The largest page".into(), wide))
        });
        let destination =
            read.call.tool.param(Role::Destination).filter(|_| read.call.argument(Role::Destination).is_none());
        let file = format!("{}.json", squash(&read.call.tool.name));
        found.extend(
            destination.map(|param| ("Save it to a file (a write)".into(), start.clone().with(param, file.into()))),
        );
    }
    found.retain(|(_, call)| call.arguments != read.call.arguments);
    if found.is_empty() {
        return Vec::new();
    }
    let validator = Validator::new(read.call.tool.schema());
    let known = validator.problems(&read.call.arguments).len();
    found
        .into_iter()
        .filter(|(_, call)| validator.problems(&call.arguments).len() <= known)
        .map(|(title, call)| Proposal { title, call })
        .collect()
}

/// Where the schema states no maximum, ten times a limit that was reached.
fn larger_page(read: &Read, start: &Call) -> Option<(String, Call)> {
    let param = start.tool.param(Role::Limit(Unit::Rows)).filter(|param| param.maximum().is_none())?;
    let reached =
        read.request.limits.iter().find(|limit| Some(limit.most) == read.boundary.returned && !limit.in_query)?;
    Some((
        format!("Up to {} rows", grouped(10 * reached.most)),
        start.clone().with(param, param.number(10 * reached.most)),
    ))
}

fn with_query(start: &Call, query: String) -> Option<Call> {
    let (param, _) = start.argument(Role::Sql)?;
    Some(start.clone().with(&param, query.into()))
}

fn count(read: &Read, start: &Call) -> Option<(String, Call)> {
    let select = read
        .request
        .select
        .as_ref()
        .filter(|select| !select.counts && !select.in_batch && read.boundary.total.is_none())?;
    Some(("Count the rows".into(), with_query(start, select.counting())?))
}

/// Values worth filtering on: those of the columns with fewest values, the rarest first, as likeliest to fit.
fn tallies(table: &Table) -> Vec<(String, Value)> {
    let mut counts: Vec<HashMap<&str, usize>> = vec![HashMap::default(); table.columns().len().min(COLUMNS_LOOKED_AT)];
    for (name, cell) in table.rows.iter().flat_map(|row| table.cells(row).into_iter().take(COLUMNS_LOOKED_AT)) {
        let column = table.columns().iter().position(|known| *known == name).and_then(|at| counts.get_mut(at));
        if let Some(tally) =
            column.filter(|_| !json::is_empty(cell) && !cell.starts_with(['{', '[']) && cell.len() < 60)
        {
            *tally.entry(cell).or_default() += 1;
        }
    }
    let mut columns: Vec<_> = table
        .columns()
        .iter()
        .zip(counts)
        .filter(|(_, tally)| tally.len() > 1 && tally.len() <= (table.len() / 3).max(2))
        .collect();
    columns.sort_by_key(|(_, tally)| tally.len());
    let values = |(column, tally): (&String, HashMap<&str, usize>)| {
        let mut values: Vec<(usize, &str)> = tally.into_iter().map(|(cell, times)| (times, cell)).collect();
        values.sort_unstable();
        values
            .iter()
            .take(2)
            .filter_map(|(_, cell)| Some((column.clone(), serde_json::from_str(cell).ok()?)))
            .collect::<Vec<_>>()
    };
    columns.into_iter().flat_map(values).collect()
}

fn only_value(read: &Read, start: &Call, column: &str, value: &Value) -> Option<(String, Call)> {
    let (tool, condition) = (&start.tool, Condition::new(column, Op::Eq, value.clone()));
    let named = tool.params().iter().find(|param| param.role == Role::Filter && squash(&param.name) == squash(column));
    let call = match (&read.request.select, named) {
        (Some(select), _) => with_query(start, select.only(column, value).filter(|_| !select.in_batch)?)?,
        (_, Some(param)) if param.kind_of_value() == "array" => start.clone().with(param, vec![value.clone()].into()),
        (_, Some(param)) => start.clone().with(param, value.clone()),
        _ => Dialect::of(tool).and_then(|dialect| dialect.apply(start, &[dialect.express(&condition)?]))?,
    };
    Some((format!("Only {column} = {}", clip(&plain_value(value), 24)), call))
}

fn fewer_columns(read: &Read, start: &Call, table: &Table, telling: Option<&String>) -> Option<(String, Call)> {
    let mut columns: Vec<String> = table.key().map(str::to_owned).into_iter().chain(telling.cloned()).collect();
    columns.extend(
        table
            .columns()
            .iter()
            .filter(|name| !columns.contains(name))
            .take(2 - columns.len())
            .cloned()
            .collect::<Vec<_>>(),
    );
    let title = format!("Only the columns {}", columns.join(" and "));
    // A row's id that stands outside its cells comes unasked, and is no column to ask for.
    columns.retain(|name| table.header.is_empty() || table.header.iter().any(|(_, known)| known == name));
    let call = match (&read.request.select, start.tool.param(Role::Columns)) {
        _ if table.columns().len() <= 2 => return None,
        (Some(select), _) if !select.in_batch => with_query(start, select.only_columns(&columns))?,
        (_, param) => start.clone().with(
            param?,
            match param?.kind_of_value() {
                "string" => columns.join(",").into(),
                "object" => columns.iter().map(|name| (name, 1)).collect(),
                _ => columns.into(),
            },
        ),
    };
    Some((title, call))
}

/// The first part of a partition into ranges that should each fit in one reply.
fn first_range(read: &Read, start: &Call, table: Option<&Table>) -> Option<(String, Call)> {
    let returned = read.boundary.returned.filter(|returned| *returned > 0);
    let of_parts = |size: u64| {
        read.boundary.total.map_or(String::new(), |total| format!(" of about {}", grouped(total.div_ceil(size.max(1)))))
    };
    if paging::takes_span(start) && read.facts.cursor.is_none() && start.tool.param(Role::Limit(Unit::Cells)).is_none()
    {
        let (first, last) = read.request.span.map_or((1, None), |span| (span.first, span.last));
        let size = returned.or(last.map(|last| (last + 1).saturating_sub(first) / 2)).unwrap_or(20).max(1);
        let title = format!("Range 1{}: rows {first} to {}", of_parts(size), first + size - 1);
        return Some((title, paging::with_span(start, first, Some(first + size - 1))?));
    }
    let (table, dialect) = (table?, Dialect::of(&start.tool)?);
    super::plan::ordered_columns(table).into_iter().find_map(|column| {
        let mut cells: Vec<&str> =
            table.rows.iter().filter_map(|row| table.cell(row, column)).filter(|cell| !json::is_empty(cell)).collect();
        cells.sort_by_cached_key(|cell| Scalar::of_json(cell));
        // Each row of a scattered sample stands for total / returned rows; a run of consecutive ids stands for itself.
        let run = super::proof::consecutive(table, column).is_some();
        let share = if run {
            cells.len() * 9 / 10
        } else {
            (cells.len() as u64 * returned? * 7 / 10 / read.boundary.total.unwrap_or(returned? * 2)) as usize
        };
        let bound = dialect.express(&Condition::new(column, Op::Le, serde_json::from_str(cells.get(share)?).ok()?))?;
        Some((
            format!("Range 1{}: {bound}", of_parts(returned? * if run { 9 } else { 7 } / 10)),
            dialect.apply(start, &[bound])?,
        ))
    })
}
