//! What a write would change, as far as its arguments say.

use serde_json::Value;

use super::{programs, verbs};
use crate::base::json::plain_value;
use crate::base::text::{clip, counted};
use crate::base::words::{among, any_among, is_id, is_own_id, squash, words};
use crate::request::condition::joined;
use crate::request::{Call, Condition, Op, Param, Role, sql};

const PREDICATES: &str =
    "filter filters where query criteria conditions condition selector match predicate filterbyformula";
/// Members of a row that hold its new values.
const HOLDERS: &str = "fields cells values properties data changes updates set update patch";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Reach {
    Creates,
    /// The rows in [`Change::targets`].
    Rows,
    /// The rows that match; with no conditions, all of them.
    Predicate(Vec<Condition>),
    #[default]
    Unclear,
}

#[derive(Clone, Debug, Default)]
pub struct Change {
    pub reach: Reach,
    pub deletes: bool,
    /// The identifiers of what it changes, or that a creation refers to.
    pub targets: Vec<String>,
    /// New values, as (target, column, value). With no target, for every row reached.
    pub edits: Vec<(Option<String>, String, String)>,
    pub resources: Vec<(String, String)>,
    /// For SQL by predicate, a query for the rows that it would reach.
    pub preview: Option<String>,
}

impl Change {
    pub fn of(call: &Call) -> Change {
        if let Some(inner) = programs::inner_call(call) {
            return Change::of(&inner);
        }
        let mut change = Change { deletes: verbs::deletes(&call.tool.name), ..Change::default() };
        let given = call.given();
        let containers = given.iter().filter(|(param, _)| param.is_container());
        change.resources = containers.map(|(param, value)| (param.kind(), plain_value(value))).collect();
        match call.argument(Role::Sql) {
            Some((_, text)) => change.read_sql(&plain_value(text)),
            None if given.iter().any(|(param, _)| matches!(param.role, Role::Command | Role::Pipeline)) => {}
            None => change.read_arguments(call),
        }
        let mut seen = foldhash::HashSet::default();
        change.targets.retain(|target| seen.insert(target.clone()));
        change
    }

    fn read_sql(&mut self, text: &str) {
        let statements = sql::modifications(text);
        let mut reaches = Vec::new();
        for statement in &statements {
            self.resources.extend(statement.tables.iter().map(|table| ("table".into(), table.clone())));
            self.deletes |= statement.deletes;
            let known = self.targets.len();
            let reach = if statement.creates {
                Reach::Creates
            } else {
                statement.predicate.clone().map_or(Reach::Unclear, |p| self.by_predicate(p))
            };
            let named: Vec<Option<String>> = if reach == Reach::Rows {
                self.targets[known..].iter().cloned().map(Some).collect()
            } else {
                vec![None]
            };
            let each = |target: &Option<String>| {
                statement
                    .assignments
                    .iter()
                    .map(|(column, value)| (target.clone(), column.clone(), value.clone()))
                    .collect::<Vec<_>>()
            };
            self.edits.extend(named.iter().flat_map(each));
            self.preview = statement.preview.clone().filter(|_| statements.len() == 1);
            reaches.push(reach);
        }
        let creates = !reaches.is_empty() && reaches.iter().all(|reach| *reach == Reach::Creates);
        reaches.retain(|reach| *reach != Reach::Creates);
        reaches.dedup();
        self.reach = match reaches.as_slice() {
            _ if creates => Reach::Creates,
            [only] if *only == Reach::Rows || statements.len() == 1 => only.clone(),
            _ if reaches.contains(&Reach::Predicate(Vec::new())) => Reach::Predicate(Vec::new()),
            _ => Reach::Unclear,
        };
    }

    /// A predicate that lists row identifiers names its rows.
    fn by_predicate(&mut self, predicate: Vec<Condition>) -> Reach {
        match predicate.iter().find(|condition| is_own_id(&condition.column) && matches!(condition.op, Op::Eq | Op::In))
        {
            Some(listed) => {
                self.targets.extend(scalars(&listed.value));
                Reach::Rows
            }
            None => Reach::Predicate(predicate),
        }
    }

    fn read_arguments(&mut self, call: &Call) {
        let is_predicate = |param: &Param| among(&squash(&param.name), PREDICATES);
        let mut predicate: Option<Vec<Condition>> = None;
        let given = call.given();
        for (param, value) in given.iter().filter(|(param, _)| !param.is_container()) {
            if is_predicate(param) || matches!(param.role, Role::Lower(_) | Role::Upper(_)) && self.deletes {
                predicate.get_or_insert_default().extend(Condition::of_argument(param, value));
            } else {
                self.read_value(&param.name, value, None, true);
            }
        }
        let name = words(&call.tool.name);
        let in_bulk = any_among(&name, "all many where") || call.tool.params().iter().any(is_predicate);
        let overwrites = ["overwrite", "upsert", "replace"].iter().any(|flag| call.arguments[flag] == true);
        self.reach = match predicate {
            _ if verbs::only_creates(&call.tool.name) && !overwrites => Reach::Creates,
            Some(predicate) if self.targets.is_empty() => self.by_predicate(predicate),
            Some(_) => Reach::Unclear,
            None if !self.targets.is_empty() => Reach::Rows,
            None if in_bulk => Reach::Predicate(Vec::new()),
            None => self.by_container(call),
        };
    }

    /// With no row named, the write is on a file or on a whole container.
    fn by_container(&mut self, call: &Call) -> Reach {
        let is_file = |kind: &str| among(kind, "path file filepath filename source uri document doc");
        let holds_rows = self.resources.iter().any(|(kind, _)| among(kind, "sheet table collection worksheet tab"));
        match self.resources.iter().find(|(kind, _)| is_file(kind)) {
            Some((_, file)) if !holds_rows => {
                self.targets.push(file.clone());
                Reach::Rows
            }
            _ if self.resources.is_empty() || call.argument(Role::Destination).is_some() => Reach::Unclear,
            _ if self.deletes && call.given().len() == self.resources.len() => Reach::Predicate(Vec::new()),
            _ => Reach::Unclear,
        }
    }

    fn read_value(&mut self, name: &str, value: &Value, row: Option<&str>, top: bool) {
        match value {
            Value::Object(members) => {
                let id = members
                    .iter()
                    .find(|(key, _)| is_own_id(key))
                    .or_else(|| members.iter().find(|(key, _)| row.is_none() && is_id(key)));
                let id = id.filter(|(_, id)| id.is_string() || id.is_number()).filter(|_| row.is_none());
                let own = id.map(|(_, id)| plain_value(id));
                self.targets.extend(own.clone());
                let cell = ["columnName", "column", "columnId"]
                    .iter()
                    .find_map(|key| members.get(*key))
                    .zip(members.get("value"));
                if let Some((column, value)) = cell {
                    return self.edits.push((own.or(row.map(Into::into)), plain_value(column), plain_value(value)));
                }
                for (key, inner) in members.iter().filter(|(key, _)| id.is_none_or(|(id_key, _)| id_key != *key)) {
                    self.read_value(key, inner, own.as_deref().or(row), false);
                }
            }
            Value::Array(items)
                if items.iter().any(Value::is_object) && (row.is_none() || among(&squash(name), HOLDERS)) =>
            {
                items.iter().for_each(|item| self.read_value(name, item, row, false));
            }
            _ if top && (is_id(name) || (self.deletes && any_among(&words(name), "name names rows"))) => {
                self.targets.extend(scalars(value))
            }
            _ => self.edits.push((row.map(Into::into), name.to_owned(), plain_value(value))),
        }
    }

    /// The summary with the first targets, to tell like writes apart in a list.
    pub fn brief(&self) -> String {
        let named = self.targets.iter().take(12).map(String::as_str).collect::<Vec<_>>().join(", ");
        let summary = self.summary();
        let brief = if self.reach == Reach::Rows && !summary.ends_with(&named) {
            format!("{summary}: {named}")
        } else {
            summary
        };
        clip(&brief, 200).into_owned()
    }

    /// `changes 9 rows`.
    pub fn summary(&self) -> String {
        let verb = if self.deletes { "deletes" } else { "changes" };
        match &self.reach {
            Reach::Creates => "only creates".into(),
            Reach::Rows
                if self
                    .resources
                    .iter()
                    .any(|(_, name)| self.targets == [name.clone()] && name.parse::<u64>().is_err()) =>
            {
                format!("{verb} {}", self.targets[0])
            }
            Reach::Rows => format!("{verb} {}", counted(self.targets.len(), "row")),
            Reach::Predicate(conditions) if conditions.is_empty() => format!("{verb} ALL ROWS"),
            Reach::Predicate(conditions) => format!("{verb} every row where {}", joined(conditions)),
            Reach::Unclear => "its arguments do not say which rows it changes".into(),
        }
    }
}

fn scalars(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(plain_value).collect(),
        one => vec![plain_value(one)],
    }
}
