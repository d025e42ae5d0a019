//! What a reviewer learns by completing the agent's read, or by previewing a write's predicate.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::{Assessment, Reach};
use crate::base::Text;
use crate::base::json::plain;
use crate::base::text::{counted, grouped};
use crate::boundary::Boundary;
use crate::narrow::{Completion, compare};
use crate::request::dialect::Dialect;
use crate::request::{Call, Role, Tool};
use crate::table::Table;

/// A finding is stored in the journal, so it keeps this many rows and counts the rest.
const MOST_ROWS: usize = 2000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finding {
    pub summary: String,
    /// The boundary of the reviewer's own read.
    pub boundary: Boundary,
    /// The rows found, as JSON objects.
    pub rows: Vec<String>,
    /// How many there are, of which `rows` are the first.
    pub found: usize,
    /// Sample against whole, a line each.
    pub comparison: Vec<String>,
    /// The completion is proved, and has no row that the agent had not seen.
    pub nothing_missed: bool,
}

impl Finding {
    fn of(summary: String, completion: &Completion, rows: &[&Text]) -> Finding {
        let json = |row: &&Text| completion.table.as_ref().map(|table| table.row_json(row).into_owned());
        let kept = rows.iter().take(MOST_ROWS).filter_map(json).collect();
        Finding { summary, boundary: completion.boundary.clone(), rows: kept, found: rows.len(), ..Finding::default() }
    }

    /// The rows outside the agent's sample that look like the write's targets.
    pub fn of_completion(assessment: &Assessment, completion: &Completion) -> Finding {
        let (sample, proved) = (&completion.first, completion.boundary.verdict.is_whole());
        let whole = if proved { "the whole read has" } else { "without a proof, the read has at least" };
        let (Some(table), Some(sample_table)) = (&completion.table, sample.table()) else {
            return Finding::of(format!("Completed: {}.", completion.boundary.summary()), completion, &[]);
        };
        let given = assessment.reads.iter().filter(|read| !read.evidence.withheld);
        let seen: HashSet<&Text> = given.flat_map(|read| read.evidence.read.rows()).collect();
        let missed: Vec<&Text> = table.rows.iter().filter(|row| !seen.contains(row)).collect();
        let traits = shared_traits(assessment, sample_table);
        let alike = |row: &Text| {
            traits.iter().all(|(column, value)| table.cell(row, column).is_some_and(|cell| plain(cell) == *value))
        };
        let like: Vec<&Text> = missed.iter().copied().filter(|row| alike(row)).collect();
        let summary = if missed.is_empty() && proved {
            format!("Nothing was missed: the whole read is the {} already seen.", counted(table.len(), "row"))
        } else if traits.is_empty() {
            format!("The sample has {}; {whole} {}.", counted(sample.rows().len(), "row"), grouped(table.len()))
        } else {
            let described =
                traits.iter().map(|(column, value)| format!("{column} = {value}")).collect::<Vec<_>>().join(" and ");
            let (in_sample, in_all) = (
                sample.rows().iter().filter(|row| alike(row)).count(),
                table.rows.iter().filter(|row| alike(row)).count(),
            );
            format!("The sample has {} with {described}; {whole} {}.", counted(in_sample, "row"), grouped(in_all))
        };
        let comparison = compare::lines(sample_table, table);
        Finding { comparison, nothing_missed: proved && missed.is_empty(), ..Finding::of(summary, completion, &like) }
    }

    pub fn of_preview(completion: &Completion) -> Finding {
        let rows: Vec<&Text> = completion.table.iter().flat_map(|table| table.rows.iter()).collect();
        let bound = if completion.boundary.verdict.is_whole() { "" } else { "at least " };
        let count = completion.boundary.total.unwrap_or(rows.len() as u64);
        Finding::of(format!("The write would reach {bound}{}.", counted(count, "row")), completion, &rows)
    }

    pub fn table(&self) -> Table {
        Table::new("", self.rows.iter().map(|row| Text::from(row.clone())).collect())
    }
}

/// The values that all of the write's targets had: in the columns that it edits, or else in the most telling one.
fn shared_traits(assessment: &Assessment, sample: &Table) -> Vec<(String, String)> {
    let change = &assessment.change;
    if let Reach::Predicate(conditions) = &change.reach {
        let equalities = conditions.iter().filter(|condition| condition.op == crate::request::Op::Eq);
        return equalities
            .map(|condition| (condition.column.clone(), crate::base::json::plain_value(&condition.value)))
            .collect();
    }
    let rows: Vec<&Text> = assessment.seen.values().filter_map(|(_, row)| row.as_ref()).collect();
    let shared = |column: &String| {
        let values: HashSet<_> = rows.iter().map(|row| sample.cell(row, column).map(plain)).collect();
        let only = values.iter().next().filter(|_| values.len() == 1 && sample.key() != Some(column))?.as_ref()?;
        Some((column.clone(), only.to_string()))
    };
    let traits: Vec<(String, String)> = sample.columns().iter().filter_map(shared).collect();
    let edited: Vec<_> = traits
        .iter()
        .filter(|(column, _)| change.edits.iter().any(|(_, name, _)| name.eq_ignore_ascii_case(column)))
        .cloned()
        .collect();
    if !edited.is_empty() || rows.len() < 2 {
        return edited;
    }
    let mut frequency: HashMap<&(String, String), usize> = HashMap::default();
    for found in &traits {
        frequency.insert(
            found,
            sample
                .rows
                .iter()
                .filter(|row| sample.cell(row, &found.0).is_some_and(|cell| plain(cell) == found.1))
                .count(),
        );
    }
    traits.iter().min_by_key(|found| frequency[found]).cloned().into_iter().collect()
}

/// A read of the rows that a write by predicate would reach, on one of `readers`.
pub fn preview_call(write: &Call, assessment: &Assessment, readers: &[Arc<Tool>]) -> Option<Call> {
    let Reach::Predicate(conditions) = &assessment.change.reach else { return None };
    if let Some(query) = &assessment.change.preview {
        let tool = readers
            .iter()
            .filter(|tool| tool.param(Role::Sql).is_some())
            .max_by_key(|tool| tool.name == write.tool.name)?;
        return Some(with_sources(tool, write)?.with(tool.param(Role::Sql)?, query.as_str().into()));
    }
    let given = write.given();
    readers.iter().filter(|tool| !crate::base::words::words(&tool.name).contains(&"count".into())).find_map(|tool| {
        let call = with_sources(tool, write)?;
        // A filter argument of the same name takes the predicate as it is, with nothing lost in translation.
        let twin = given.iter().find(|(param, value)| {
            param.role == Role::Filter && crate::request::Condition::of_argument(param, value) == *conditions
        });
        match twin.and_then(|(param, value)| Some((tool.params().iter().find(|own| own.name == param.name)?, *value))) {
            Some((param, value)) => Some(call.with(param, value.clone())),
            None => Dialect::of(tool)?.apply(&call, conditions),
        }
    })
}

/// A call to `tool` on the sources that `write` names, if they are all that it needs.
fn with_sources(tool: &Arc<Tool>, write: &Call) -> Option<Call> {
    let mut call = Call::new(tool, serde_json::json!({}));
    for param in tool.params().iter().filter(|param| param.role == Role::Resource) {
        match write.arguments.pointer(&param.pointer) {
            Some(value) => call = call.with(param, value.clone()),
            None if param.required => return None,
            None => {}
        }
    }
    let containers = |call: &Call| call.given().iter().filter(|(param, _)| param.is_container()).count();
    (containers(&call) == containers(write)).then_some(call)
}
