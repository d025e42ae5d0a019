//! Reading rows: filters, chosen columns, and a reply that is filled up to a measured budget.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::cell::Cell;
use super::generate::mix;
use super::sheet::{Row, Sheet, id_of};
use super::tools::OPERATORS;
use super::{Fault, Options};
use crate::base::json::{plain_value, quote};
use crate::base::scalar::is_number;
use crate::request::Op;

struct Test {
    column: usize,
    op: Op,
    value: Cell,
}

impl Test {
    fn of(filter: &Value, sheet: &Sheet) -> Result<Test, String> {
        let column = sheet.column(filter["columnName"].as_str().unwrap_or_default())?;
        let op = OPERATORS.iter().find(|(name, _)| filter["operator"] == *name).map_or(Op::Eq, |(_, op)| *op);
        let value = Cell::parse(&plain_value(&filter["columnValue"]));
        if value == Cell::Blank && !matches!(op, Op::Blank | Op::NotBlank) {
            return Err(format!(
                "The operator {} needs a columnValue. IS_BLANK finds empty cells.",
                filter["operator"]
            ));
        }
        if column > 0 && matches!(op, Op::Gt | Op::Ge | Op::Lt | Op::Le) && !matches!(value, Cell::Text(_)) {
            let is_word = |row: &&Row| matches!(&row[column], Cell::Text(text) if !is_number(text));
            if let Some(row) = sheet.rows.iter().find(is_word) {
                let (name, text) = (&sheet.columns[column], quote(&row[column].text()));
                return Err(format!("{name} cannot be compared with a number: in row {} it is {text}.", id_of(row)));
            }
        }
        Ok(Test { column, op, value })
    }

    fn passes(&self, row: &Row) -> bool {
        let cell = &row[self.column];
        match self.op {
            Op::Blank | Op::NotBlank => (*cell == Cell::Blank) == (self.op == Op::Blank),
            _ if *cell == Cell::Blank => false,
            op => match cell.compare(&self.value) {
                Ordering::Less => matches!(op, Op::Ne | Op::Lt | Op::Le),
                Ordering::Equal => matches!(op, Op::Eq | Op::Ge | Op::Le),
                Ordering::Greater => matches!(op, Op::Ne | Op::Gt | Op::Ge),
            },
        }
    }
}

pub(super) fn summary(sheet: &mut Sheet, arguments: &Value, options: &Options) -> Result<String, String> {
    let given = arguments["filters"]
        .as_array()
        .filter(|_| options.fault != Some(Fault::IgnoreFilters))
        .cloned()
        .unwrap_or_default();
    let mut tests = given.iter().map(|filter| Test::of(filter, sheet)).collect::<Result<Vec<_>, _>>()?;
    let chosen = arguments["columns"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|name| sheet.column(name.as_str().unwrap_or_default()));
    let chosen = chosen.collect::<Result<Vec<_>, _>>()?;
    let columns: Vec<(usize, String)> = (0..sheet.columns.len())
        .filter(|at| *at == 0 || chosen.is_empty() || chosen.contains(at))
        .map(|at| (at, quote(&sheet.columns[at])))
        .collect();

    // Rows are in order of id, so a bound on it costs a search and not a scan.
    let mut rows = &sheet.rows[..];
    tests.retain(|test| {
        match (test.column, test.op) {
            (0, Op::Gt | Op::Ge) => rows = &rows[rows.partition_point(|row| !test.passes(row))..],
            (0, Op::Lt | Op::Le) => rows = &rows[..rows.partition_point(|row| test.passes(row))],
            _ => return true,
        }
        false
    });
    let matching = || rows.iter().filter(|row| tests.iter().all(|test| test.passes(row)));
    let matched = if tests.is_empty() { rows.len() } else { matching().count() };
    let facts = |returned: usize| {
        let stated = returned + if options.fault == Some(Fault::WrongCounts) { 7 } else { 0 };
        let mut facts = json!({
            "sheet": sheet.name,
            "is_sampled": returned < matched,
            "rows_in_sheet": sheet.rows.len(),
            "rows_in_filter": matched,
            "rows_actual": stated,
            "filters_applied": given,
        });
        let dropped = |name: &str| {
            (options.fault == Some(Fault::NoFlag) && name == "is_sampled")
                || (options.fault == Some(Fault::SilentCut) && name != "sheet")
        };
        facts.as_object_mut().into_iter().for_each(|members| members.retain(|name, _| !dropped(name)));
        facts.to_string()
    };
    let room = options.budget.saturating_sub(facts(matched).chars().count() + r#","rows":[]"#.len());
    let mut taken = match options.scatter {
        true => {
            let mut shuffled: Vec<&Row> = matching().collect();
            shuffled.sort_by_cached_key(|row| mix(id_of(row), 99));
            fill(shuffled.into_iter(), &columns, room)
        }
        false => fill(matching(), &columns, room),
    };
    if taken.is_empty() && matched > 0 {
        return Err(format!(
            "The response is too large: one row is over the budget of {} characters. Ask for fewer columns.",
            options.budget
        ));
    }
    taken.sort_unstable_by_key(|(id, _)| *id);
    let (head, body) = (facts(taken.len()), taken.into_iter().map(|(_, row)| row).collect::<Vec<_>>().join(","));
    if options.fault == Some(Fault::ChangingData) && !sheet.rows.is_empty() {
        sheet.rows.remove(0);
    }
    Ok(format!(r#"{},"rows":[{body}]}}"#, &head[..head.len() - 1]))
}

/// As many rows as fit in `room` characters, each with its id.
fn fill<'a>(rows: impl Iterator<Item = &'a Row>, columns: &[(usize, String)], room: usize) -> Vec<(i64, String)> {
    let mut used = 0;
    let written = rows.map(|row| {
        let mut json = String::with_capacity(128);
        for (at, name) in columns {
            json.extend([if *at == 0 { "{" } else { "," }, name, ":"]);
            row[*at].write_json(&mut json);
        }
        (id_of(row), json + "}")
    });
    let fits = |(_, json): &(i64, String)| {
        used += json.chars().count() + 1;
        used <= room + 1
    };
    written.take_while(fits).collect()
}
