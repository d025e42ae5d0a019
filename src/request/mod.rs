//! What a call asks for, read from its tool and arguments alone: the source, the filters and the position.

pub mod a1;
pub mod condition;
pub mod dialect;
pub mod form;
pub mod params;
pub mod profile;
pub mod schema;
pub mod sql;
mod tool;

use serde_json::Value;

pub use condition::{Condition, Op};
pub use params::{Param, Role, Unit};
pub use tool::{Call, Tool, place};

use crate::base::json::{canonical, plain_value};
use crate::base::scalar::{count, is_date, position};
use crate::base::words::{among, any_among, squash, words};

/// A bare `from` or `to` of this size is a time since 1970, and no row number.
const EPOCH_TIMES: std::ops::Range<u64> = 1_000_000_000..1 << 62;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The things read, as (kind, name): a sheet, a table, a path.
    pub resources: Vec<(String, String)>,
    pub filters: Vec<Condition>,
    /// The chosen columns; none means all.
    pub columns: Vec<String>,
    /// A range of row numbers.
    pub span: Option<Span>,
    pub position: Position,
    pub limits: Vec<Limit>,
    /// The ordering asked for. Pages chain only under one ordering.
    pub order: String,
    /// Why the request itself can only yield a sample.
    pub samples: Vec<String>,
    pub select: Option<sql::Select>,
}

/// Row numbers from 1, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub first: u64,
    pub last: Option<u64>,
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.last {
            Some(last) => write!(f, "rows {} to {last}", self.first),
            None => write!(f, "rows from {}", self.first),
        }
    }
}

/// Where in the source a read begins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Position {
    #[default]
    Start,
    /// This many rows were skipped.
    Offset(u64),
    /// This many pages were skipped.
    Page(u64),
    Cursor(String),
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub most: u64,
    pub unit: Unit,
    pub source: String,
    /// Part of the query, so the server's own flags and counts know nothing of the rows past it.
    pub in_query: bool,
}

impl Request {
    pub fn of(call: &Call) -> Request {
        let mut request = Request::default();
        let given = call.given();
        for (param, value) in &given {
            request.take(param, value);
            if matches!(param.role, Role::Sql | Role::Command) && request.select.is_none() {
                request.take_variables(&plain_value(value), &call.arguments);
            }
        }
        for param in call.tool.params().iter().filter(|param| given.iter().all(|(p, _)| p.pointer != param.pointer)) {
            request.take_default(param);
        }
        if let Some(most) = call.tool.described_cap() {
            request.limit(most, Unit::Rows, "the cap in the tool's description".into(), false);
        }
        request.resources.sort();
        request
    }

    fn take(&mut self, param: &Param, value: &Value) {
        let (name, text) = (&param.name, plain_value(value));
        let number = if matches!(param.role, Role::Limit(_)) { count(value) } else { position(value) };
        match (param.role, number) {
            (Role::Order | Role::Plain, _) if picks_rows(name, &text) => self.filter(param, value),
            (Role::Limit(unit), Some(most)) => {
                // A flag for the next page says nothing of the rows before the last few.
                self.limit(most, unit, format!("argument {name}"), name == "last");
                if let Some(ceiling) = param.maximum().filter(|ceiling| *ceiling < most) {
                    self.limit(ceiling, unit, format!("the maximum of {name}"), false);
                }
            }
            (Role::FirstRow | Role::LastRow, Some(at)) if EPOCH_TIMES.contains(&at) && words(name).len() == 1 => {
                self.filter(param, value)
            }
            (Role::Offset, Some(at)) => self.skip(Position::Offset(at.saturating_sub(param.base()))),
            (Role::Page, Some(at)) => self.skip(Position::Page(at.saturating_sub(param.base()))),
            (Role::FirstRow, Some(at)) => self.span_mut().first = (at + 1).saturating_sub(param.base()).max(1),
            (Role::LastRow, Some(at)) => self.span_mut().last = Some((at + 1).saturating_sub(param.base())),
            (Role::Cursor, _) if is_date(&text) && among(&squash(name), "after before") => self.filter(param, value),
            (Role::Cursor, _) if text == "0" || text == "*" => {}
            (Role::Cursor | Role::Offset | Role::Page, _) => self.skip(Position::Cursor(text)),
            (Role::Range, _) => match a1::Range::parse(&text) {
                Some(range) => {
                    self.span = range.span();
                    self.columns.extend(range.columns.map(|(first, last)| format!("{first}:{last}")));
                    self.resources.extend(range.sheet.map(|sheet| ("sheet".into(), sheet)));
                }
                None => self.filter(param, value),
            },
            (Role::Columns, _) => self.columns.extend(column_names(value)),
            (Role::Order, _) => self.order += &format!("{name}={text};"),
            (Role::Resource, _) => {
                self.resources.push((param.kind(), text.clone()));
                self.take_url(&text);
            }
            (Role::Sql, _) => self.take_sql(param, value),
            (Role::Pipeline, _) => self.take_pipeline(value),
            (Role::Command, _) => self.take_command(name, &text),
            (Role::Inclusion, _) if value.as_bool() == widest_setting(name) => {}
            (Role::Limit(_), None) if text == "-1" => {}
            (Role::Plain | Role::Destination, _) => {}
            _ => self.filter(param, value),
        }
    }

    /// A default narrows a read as surely as an argument does.
    fn take_default(&mut self, param: &Param) {
        match (param.role, param.default()) {
            (Role::Limit(unit), Some(default)) if count(&default).is_some() => {
                self.limit(count(&default).unwrap_or(0), unit, format!("the default of {}", param.name), false);
            }
            (Role::Limit(_) | Role::Inclusion, Some(default)) => self.take(param, &default),
            (Role::Filter, Some(on @ Value::Bool(true))) if widest_setting(&param.name) == Some(false) => {
                self.filter(param, &on);
            }
            (Role::Filter | Role::Lower(_) | Role::Upper(_), Some(default)) if !default.is_boolean() => {
                self.filter(param, &default);
            }
            _ => {}
        }
    }

    fn filter(&mut self, param: &Param, value: &Value) {
        let matches_all = among(&plain_value(value).to_lowercase(), "% * all any .* ** **/*");
        if !matches_all || widest_setting(&param.name) == Some(false) {
            self.filters.extend(Condition::of_argument(param, value));
        }
    }

    fn limit(&mut self, most: u64, unit: Unit, source: String, in_query: bool) {
        if most > 0 || in_query {
            self.limits.push(Limit { most, unit, source, in_query });
        }
    }

    fn skip(&mut self, position: Position) {
        let first = matches!(position, Position::Offset(0) | Position::Page(0));
        if !first && !matches!(self.position, Position::Cursor(_)) {
            self.position = position;
        }
    }

    fn span_mut(&mut self) -> &mut Span {
        self.span.get_or_insert(Span { first: 1, last: None })
    }

    fn take_sql(&mut self, param: &Param, value: &Value) {
        let Some(select) = value.as_str().and_then(sql::Select::parse) else {
            return self.take_command(&param.name, &plain_value(value));
        };
        self.resources.extend(select.tables.iter().map(|table| ("table".into(), table.clone())));
        self.filters.extend(select.filters.iter().cloned());
        self.columns.extend(select.columns.iter().cloned());
        self.samples.extend(select.samples.iter().cloned());
        self.order += &select.order;
        self.skip(Position::Offset(select.offset));
        if let Some(most) = select.limit {
            self.limit(most, Unit::Rows, "the query's LIMIT".into(), true);
        }
        self.select = Some(select);
    }

    fn take_pipeline(&mut self, pipeline: &Value) {
        let stages = pipeline.as_array().map(Vec::as_slice).unwrap_or_default();
        let mut limited = false;
        for (name, body) in stages.iter().filter_map(Value::as_object).flatten() {
            if limited && !among(name, "$project $sort $addFields $set $unset") {
                self.samples.push(format!("the pipeline's {name} runs on rows that $limit had cut"));
            }
            match (name.as_str(), count(body)) {
                ("$match", _) => self.filters.extend(Condition::of_json("$match", body)),
                ("$limit", Some(most)) => self.limit(most, Unit::Rows, "the pipeline's $limit".into(), true),
                ("$skip", _) => self.skip(position(body).map_or(Position::Cursor(body.to_string()), Position::Offset)),
                ("$sort", _) => self.order += &body.to_string(),
                ("$project", _) => self.columns.extend(column_names(body)),
                _ if ["\"$limit\"", "\"$sample\"", "\"limit\""].iter().any(|cut| body.to_string().contains(cut)) => {
                    self.samples.push(format!("the pipeline's {name} has a limit inside it"));
                }
                ("$sample", _) => self.samples.push("the pipeline has a $sample stage".into()),
                _ => self.filters.push(Condition::other(format!("{name} {}", canonical(body)))),
            }
            limited |= name == "$limit";
        }
        if !pipeline.is_array() {
            self.take_command("pipeline", &plain_value(pipeline));
        }
    }

    /// A command line, or a query in a language that is not parsed: all of it may filter, and its options may page.
    fn take_command(&mut self, name: &str, text: &str) {
        self.filters.push(Condition::other(format!("{name} = {text}")));
        for pair in pieces(text).windows(2) {
            let numeric = pair[1].parse::<u64>().is_ok();
            if pair[0].starts_with('-') || numeric || (pair[1].starts_with('"') && among(pair[0], "after before")) {
                self.take_option(pair[0], pair[1]);
            }
        }
    }

    /// Options whose values are bound elsewhere in the arguments: `SKIP $s LIMIT $l`.
    fn take_variables(&mut self, program: &str, arguments: &Value) {
        for pair in pieces(program).windows(2) {
            let Some(variable) = pair[1].strip_prefix(['$', '@']) else { continue };
            match bound(arguments, variable) {
                // GraphQL's `first` is the server's own page size, which its flags answer for.
                Some(value) if pair[0] == "first" => self.take(&Param::unlisted("first", &value), &value),
                Some(value) => drop(self.take_option(pair[0], &plain_value(&value))),
                None if among(pair[0], "LIMIT SKIP OFFSET") => self.samples.push(sql::UNSTATED_CUT.into()),
                None => {}
            }
        }
    }

    fn take_url(&mut self, text: &str) {
        let Some((_, query)) = text.split_once('?') else { return };
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if !self.take_option(&name, &value) {
                self.filters.push(Condition::new(&name, Op::Eq, value.as_ref().into()));
            }
        }
    }

    fn take_option(&mut self, name: &str, value: &str) -> bool {
        let param = Param::unlisted(name, &value.parse::<u64>().map_or(value.into(), Value::from));
        let pages = matches!(param.role, Role::Limit(_) | Role::Offset | Role::Page | Role::Cursor);
        if pages {
            let known = self.limits.len();
            self.take(&param, &value.into());
            self.limits[known..].iter_mut().for_each(|limit| limit.in_query = true);
        }
        pages
    }

    /// Whether the two name the same thing of some kind, and no different things of any kind.
    pub fn shares_resource(&self, other: &[(String, String)]) -> bool {
        !self.conflicts(other) && self.resources.iter().any(|(_, name)| other.iter().any(|(_, theirs)| theirs == name))
    }

    /// Whether the two name different things of one kind, such as two sheets.
    pub fn conflicts(&self, other: &[(String, String)]) -> bool {
        self.resources.iter().any(|(kind, _)| {
            let mut same_kind = other.iter().filter(|(theirs, _)| theirs == kind).peekable();
            same_kind.peek().is_some() && !same_kind.any(|resource| self.resources.contains(resource))
        })
    }
}

fn pieces(program: &str) -> Vec<&str> {
    program.split(|c: char| c.is_whitespace() || "=:,;(){}|".contains(c)).filter(|piece| !piece.is_empty()).collect()
}

/// A variable's value, from an argument that is an object of variables or the JSON text of one.
fn bound(arguments: &Value, variable: &str) -> Option<Value> {
    let within = |variables: &Value| match variables {
        Value::String(text) => serde_json::from_str::<Value>(text).ok()?.get(variable).cloned(),
        _ => variables.get(variable).cloned(),
    };
    arguments.as_object()?.values().find_map(within).filter(|value| !value.is_null())
}

/// Whether a name that usually only shapes a reply is, with this value, a column: `direction = inbound`.
fn picks_rows(name: &str, value: &str) -> bool {
    let words = words(value);
    match name {
        "direction" => !any_among(&words, "asc desc ascending descending forward backward forwards backwards"),
        "action" | "operation" => !any_among(&words, "get list read search find fetch query select show describe"),
        "reason" => !value.contains(' '),
        _ => false,
    }
}

/// The setting at which a switch hides no row. A bare `archived` has none: either setting picks some rows.
fn widest_setting(name: &str) -> Option<bool> {
    let words = words(name);
    if any_among(&words, "only exclude hide skip ignore omit without") {
        return Some(false);
    }
    any_among(&words, "include with show recursive").then_some(true)
}

fn column_names(value: &Value) -> Vec<String> {
    let names: Vec<String> = match value {
        Value::Array(names) => names.iter().map(plain_value).collect(),
        Value::Object(kept) => {
            kept.iter().map(|(name, keep)| if keep == 0 { format!("not {name}") } else { name.clone() }).collect()
        }
        other => plain_value(other).split(',').map(|name| name.trim().to_owned()).collect(),
    };
    if names.iter().any(|name| name == "*" || words(name) == ["all"]) { Vec::new() } else { names }
}
