//! Sample against whole: each column's values and totals, side by side.

use std::collections::BTreeMap;

use bigdecimal::BigDecimal;
use foldhash::HashMap;

use crate::base::text::{clip, grouped, percent};
use crate::base::{Scalar, json};
use crate::table::Table;

/// A column with at most this many values has them listed.
const MOST_VALUES: usize = 12;

#[derive(Default)]
struct Column<'a> {
    values: HashMap<&'a str, u64>,
    blanks: u64,
}

fn tally(table: &Table) -> HashMap<String, Column<'_>> {
    let mut columns: HashMap<String, Column> =
        table.columns().iter().map(|name| (name.clone(), Column::default())).collect();
    for (name, cell) in table.rows.iter().flat_map(|row| table.cells(row)) {
        match columns.get_mut(&*name) {
            Some(column) if json::is_empty(cell) => column.blanks += 1,
            Some(column) => *column.values.entry(cell).or_default() += 1,
            None => {}
        }
    }
    columns
}

impl Column<'_> {
    /// The sum, if every value is a number, and the least and the greatest.
    fn totals(&self) -> (Option<BigDecimal>, String, String) {
        let scalars: Vec<(Scalar, &str, u64)> =
            self.values.iter().map(|(cell, times)| (Scalar::of_json(cell), *cell, *times)).collect();
        let term = |(scalar, _, times): &(Scalar, &str, u64)| {
            if let Scalar::Number(number) = scalar { Some(number * times) } else { None }
        };
        let shown = |found: Option<&(Scalar, &str, u64)>| {
            found.map_or(String::new(), |(_, cell, _)| json::plain(cell).into_owned())
        };
        (scalars.iter().map(term).sum(), shown(scalars.iter().min()), shown(scalars.iter().max()))
    }
}

pub fn lines(sample: &Table, whole: &Table) -> Vec<String> {
    let row = |what: &str, left: &str, right: &str| {
        format!("  {:<24} {:>22} {:>22}", clip(what, 23), clip(left, 21), clip(right, 21))
    };
    let (sampled, all, none) = (tally(sample), tally(whole), Column::default());
    let share =
        |times: u64, table: &Table| format!("{} ({})", grouped(times), percent(times, table.len().max(1) as u64));
    let mut lines =
        vec![row("", "in the sample", "in the whole"), row("rows", &grouped(sample.len()), &grouped(whole.len()))];
    for name in whole.columns() {
        let (left, right) = (sampled.get(name).unwrap_or(&none), &all[name]);
        lines.extend([String::new(), name.clone()]);
        if right.values.len() <= MOST_VALUES {
            for (cell, times) in right.values.iter().collect::<BTreeMap<_, _>>() {
                let seen = left.values.get(cell).map_or("none".into(), |times| share(*times, sample));
                lines.push(row(&json::plain(cell), &seen, &share(*times, whole)));
            }
        } else {
            lines.push(row("distinct values", &grouped(left.values.len()), &grouped(right.values.len())));
        }
        let (ours, theirs) = (left.totals(), right.totals());
        if right.values.len() > MOST_VALUES {
            lines.extend([row("least", &ours.1, &theirs.1), row("greatest", &ours.2, &theirs.2)]);
        }
        if let (Some(ours), Some(theirs), false) =
            (ours.0, theirs.0, right.values.is_empty() || whole.own_key() == Some(name))
        {
            lines.push(row("sum", &ours.to_plain_string(), &theirs.to_plain_string()));
        }
        lines
            .extend((right.blanks > 0).then(|| row("blank", &share(left.blanks, sample), &share(right.blanks, whole))));
    }
    lines
}
