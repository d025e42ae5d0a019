//! A scenario as its TOML file has it, checked before anything runs.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::claims::Scope;
use crate::base::text::choices;
use crate::boundary::{Read, Verdict};
use crate::files;
use crate::gate::Grade;
use crate::request::{Call, Condition};

/// The demo's stories, the first being the one that it opens with.
pub const STORIES: [(&str, &str); 7] = [
    ("bulk-update", include_str!("../../fixtures/bulk-update.toml")),
    ("careless", include_str!("../../fixtures/careless.toml")),
    ("careful", include_str!("../../fixtures/careful.toml")),
    ("partition", include_str!("../../fixtures/partition.toml")),
    ("knowing-approval", include_str!("../../fixtures/knowing-approval.toml")),
    ("filter-only", include_str!("../../fixtures/filter-only.toml")),
    ("formatted-range", include_str!("../../fixtures/formatted-range.toml")),
];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub title: String,
    #[serde(rename = "step")]
    pub(super) steps: Vec<Spanned<Step>>,
    /// The file's name, and each step's line in it.
    #[serde(skip)]
    origin: (String, Vec<usize>),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub say: Option<String>,
    pub read: Option<String>,
    pub write: Option<String>,
    pub claim: Option<String>,
    /// A table, or a string of JSON where TOML cannot spell a value.
    args: Option<toml::Value>,
    /// The name by which later steps use this read's rows.
    #[serde(rename = "as")]
    pub name: Option<String>,
    /// Get the rest of the read.
    #[serde(default)]
    pub complete: bool,
    pub scope: Option<Scope>,
    #[serde(default)]
    filter: Vec<String>,
    pub review: Option<Script>,
    pub reason: Option<String>,
    #[serde(default)]
    pub expect: Expect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Script {
    Approve,
    Deny,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expect {
    pub verdict: Option<Verdict>,
    pub returned: Option<u64>,
    pub total: Option<u64>,
    pub source_total: Option<u64>,
    pub filters: Option<Vec<String>>,
    pub held: Option<bool>,
    pub grade: Option<Grade>,
    pub sent: Option<bool>,
    pub supported: Option<bool>,
}

/// Stands in an argument for rows of an earlier read.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RowsFrom {
    rows_from: String,
    #[serde(default, rename = "where")]
    condition: Option<String>,
    take: Option<usize>,
    /// Gives a list of this column's values, in place of objects.
    column: Option<String>,
    /// Gives objects of each row's key and these values.
    #[serde(default)]
    set: serde_json::Map<String, Value>,
}

/// The rows of the reads that have names.
pub(super) type Named = Vec<(String, Option<crate::table::Table>)>;

impl Scenario {
    pub fn load(path: &Path) -> Result<Scenario> {
        Scenario::parse(&files::read_text(path)?, &path.display().to_string())
    }

    pub fn story(name: &str) -> Result<Scenario> {
        let known = STORIES.iter().find(|(known, _)| *known == name);
        let (_, text) = known.with_context(|| {
            format!("there is no story named {name}. {}", choices(name, STORIES.map(|(name, _)| name)))
        })?;
        Scenario::parse(text, name)
    }

    pub fn parse(text: &str, name: &str) -> Result<Scenario> {
        let mut scenario: Scenario = files::parse_toml(text, name)?;
        scenario.origin =
            (name.to_owned(), scenario.steps.iter().map(|step| files::line_at(text, step.span().start)).collect());
        let mut named = Named::new();
        for (at, step) in scenario.steps.iter().enumerate() {
            step.get_ref().check(&named).with_context(|| scenario.place(at))?;
            named.extend(step.get_ref().name.clone().map(|name| (name, None)));
        }
        Ok(scenario)
    }

    /// `careless.toml, line 12`.
    pub(super) fn place(&self, step: usize) -> String {
        format!("{}, line {}", self.origin.0, self.origin.1[step])
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Calls made by hand as a scenario that expects what they got. A write is expected to be held.
    pub fn record<'a>(calls: impl IntoIterator<Item = (&'a Call, Option<&'a Read>)>) -> String {
        let quoted = |text: &str| toml::Value::from(text).to_string();
        let step = |(call, read): (&Call, Option<&Read>)| {
            let expect = read.map_or("held = true".into(), |Read { boundary, .. }| {
                let counts = [("returned", boundary.returned), ("total", boundary.total)]
                    .into_iter()
                    .filter_map(|(name, count)| Some(format!(", {name} = {}", count?)));
                format!(
                    "verdict = {}{}, filters = {}",
                    quoted(&boundary.verdict.name()),
                    counts.collect::<String>(),
                    toml::Value::from(boundary.filters.clone())
                )
            });
            let kind = if read.is_some() { "read" } else { "write" };
            format!(
                "\n[[step]]\n{kind} = {}\nargs = {}\nexpect = {{ {expect} }}\n",
                quoted(&call.tool.name),
                quoted(&call.arguments.to_string())
            )
        };
        format!("title = \"Recorded calls\"\n{}", calls.into_iter().map(step).collect::<String>())
    }
}

impl Step {
    fn check(&self, named: &Named) -> Result<()> {
        let actions = [&self.read, &self.write, &self.claim].iter().filter(|action| action.is_some()).count();
        ensure!(
            actions == 1 || (actions == 0 && self.say.is_some()),
            "a step needs one of read, write and claim, or only say"
        );
        ensure!(
            self.claim.is_some() == self.scope.is_some(),
            "a claim needs a scope (examples, filter or everything), and only a claim has one"
        );
        ensure!(
            (self.scope == Some(Scope::Filter)) != self.filter.is_empty(),
            "filter = [...] goes with scope = \"filter\", and only with it"
        );
        ensure!(self.review.is_none() || self.write.is_some(), "only a write has a review");
        let Expect { verdict, returned, total, source_total, filters, held, grade, sent, supported } = &self.expect;
        let of_read =
            verdict.is_some() || returned.or(*total).or(*source_total).is_some() || filters.is_some() || self.complete;
        ensure!(
            !of_read || self.read.is_some(),
            "only a read can be completed, or expect verdict, returned, total, source_total or filters"
        );
        ensure!((grade.is_none() && sent.is_none()) || self.write.is_some(), "only a write can expect grade or sent");
        ensure!(held.is_none() || self.read.is_some() || self.write.is_some(), "only a call can expect held");
        ensure!(supported.is_none() || self.claim.is_some(), "only a claim can expect supported");
        self.filter()?;
        self.arguments(named).map(drop)
    }

    pub fn filter(&self) -> Result<Vec<Condition>> {
        self.filter.iter().map(|text| condition(text)).collect()
    }

    pub fn arguments(&self, named: &Named) -> Result<Value> {
        let mut arguments = match &self.args {
            None => serde_json::json!({}),
            Some(toml::Value::String(json)) => serde_json::from_str(json).context("args is not JSON")?,
            Some(table) => to_json(table),
        };
        ensure!(arguments.is_object(), "args must be a table, or a string that holds a JSON object");
        fill(&mut arguments, named).map(|()| arguments)
    }
}

fn condition(text: &str) -> Result<Condition> {
    Condition::parse(text).with_context(|| {
        format!("\"{text}\" is not a condition. The operators are: =, !=, >, >=, <, <=, is blank, is not blank")
    })
}

fn to_json(value: &toml::Value) -> Value {
    match value {
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(items) => items.iter().map(to_json).collect(),
        toml::Value::Table(members) => members.iter().map(|(name, value)| (name, to_json(value))).collect(),
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}

fn fill(value: &mut Value, named: &Named) -> Result<()> {
    match value {
        Value::Object(members) if members.contains_key("rows_from") => {
            *value = serde_json::from_value::<RowsFrom>(value.take())?.rows(named)?
        }
        Value::Object(members) => members.values_mut().try_for_each(|inner| fill(inner, named))?,
        Value::Array(items) => items.iter_mut().try_for_each(|inner| fill(inner, named))?,
        _ => {}
    }
    Ok(())
}

impl RowsFrom {
    fn rows(self, named: &Named) -> Result<Value> {
        let Some((_, table)) = named.iter().rev().find(|(name, _)| *name == self.rows_from) else {
            bail!(
                "no earlier read is named {}. {}",
                self.rows_from,
                choices(&self.rows_from, named.iter().map(|(name, _)| name.as_str()))
            );
        };
        let test = self.condition.as_deref().map(condition).transpose()?;
        let Some(table) = table.as_ref().filter(|table| !table.is_empty()) else { return Ok(Value::Array(Vec::new())) };
        let column = self.column.as_deref().or(table.key()).context("those rows have no id. Name a column")?;
        for name in test.iter().map(|test| test.column.as_str()).chain([column]) {
            ensure!(
                table.columns().iter().any(|known| known.eq_ignore_ascii_case(name)),
                "those rows have no column {name}. {}",
                choices(name, table.columns().iter().map(String::as_str))
            );
        }
        let rows = table
            .rows
            .iter()
            .filter(|row| test.as_ref().is_none_or(|test| test.holds(&table.scalar(row, &test.column))));
        let each = rows.take(self.take.unwrap_or(usize::MAX)).map(|row| {
            let cell: Value = serde_json::from_str(table.cell(row, column).unwrap_or("null"))?;
            Ok(if self.column.is_some() && self.set.is_empty() {
                cell
            } else {
                [(column.to_owned(), cell)].into_iter().chain(self.set.clone()).collect()
            })
        });
        each.collect()
    }
}
