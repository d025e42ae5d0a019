//! The part that each argument plays in a read. An argument that is not recognised is taken for a filter.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{Tool, schema, sql};
use crate::base::scalar::{count, parse_count};
use crate::base::words::{Spellings, among, any_among, is_id, squash, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Limit(Unit),
    Offset,
    Page,
    Cursor,
    FirstRow,
    LastRow,
    /// A spreadsheet range in A1 notation.
    Range,
    /// A bound on a column; `true` when the bound itself is left out.
    Lower(bool),
    Upper(bool),
    Columns,
    Order,
    Resource,
    Filter,
    /// A switch that hides rows while it is off, such as `include_archived`.
    Inclusion,
    Sql,
    Pipeline,
    /// A command, or a program in a language other than SQL.
    Command,
    Destination,
    /// An object that holds the real arguments.
    Wrapper,
    /// Changes how rows look, not which rows come.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Rows,
    Lines,
    Cells,
    Characters,
}

static ROLES: LazyLock<Spellings<Role>> = LazyLock::new(|| {
    Spellings::new(&[
        (Role::Limit(Unit::Characters), "max*length max*chars max*characters max*bytes max*tokens *byteslimit length"),
        (Role::Limit(Unit::Cells), "maxcells celllimit"),
        (Role::Limit(Unit::Lines), "head tail lines maxlines taillines numlines linecount"),
        (
            Role::Limit(Unit::Rows),
            "limit count size top take first last n k max num rowcount topk topn hits pagelen pagelength batch
             *limit *perpage *pagesize batchsize samplesize fetchsize chunksize maxcount max*s num*s numberof* nresults
             resultcount howmany",
        ),
        (Role::Offset, "*offset skip skip*s startat startindex startposition position fromindex"),
        (Role::Page, "page pagenumber pageno pagenum pageindex pageidx currentpage"),
        (Role::Plain, "accesstoken authtoken apitoken apikey bearertoken apptoken"),
        (
            Role::Cursor,
            "*cursor *token *marker after before startingafter endingbefore continuation continue bookmark scrollid next
             nextpage nextlink nexturl searchafter startafter exclusivestartkey sinceid afterid pagekey resume*",
        ),
        (Role::Range, "range a1 a1range cellrange rangea1 a1notation cells rangeaddress"),
        (
            Role::Columns,
            "columns cols fields select projection properties attributes optfields columnids columnnames fieldnames
             fieldids returnfields selectfields includecolumns includefields",
        ),
        (Role::Order, "sort sort* order orderby* ordering direction ascending descending desc asc reverse"),
        (Role::Sql, "sql sql* *sql soql statement statements stmt"),
        (Role::Pipeline, "pipeline aggregationpipeline stages"),
        (
            Role::Command,
            "command commands cmd *command script *script code shell cypher* graphql* gql argv javascript python",
        ),
        (
            Role::Destination,
            "localpath output*path output*file output*dir output*directory outputfilename outfile outpath outdir saveto*
             savepath saveas savedir download*path download*dir downloadto destination dest destpath destdir
             destination*path destination*dir destination*file destinationtable targetpath targetfile exportpath exportto
             writeto tofile",
        ),
        (
            Role::Wrapper,
            "request params parameters arguments args options input body querybody requestbody queryparams payload
             pagination paging variables",
        ),
        (
            Role::Inclusion,
            "*archived *deleted *hidden *closed *completed *inactive *trash *trashed *drafts *disabled *resolved recursive",
        ),
        (
            Role::Plain,
            "format *format verbose verbosity detail* raw pretty encoding timezone tz locale timeout* include* expand
             minimal* compact contextlines casesensitive exact tracktotalhits withcount showheaders *renderoption
             majordimension toolname method httpmethod action operation headers use*api explanation reason rationale",
        ),
    ])
});

/// What holds rows. An argument named for one of these says which source is read.
const CONTAINERS: &str = "sheet spreadsheet workbook worksheet tab table database db schema collection index dataset
    base bucket repo repository workspace org organization connection source datasource path file filepath filename
    directory dir folder url uri endpoint channel board cluster site drive calendar document doc book notebook
    ledger tracker grid vault container catalog";
/// Containers only where the tool cannot do without them: left optional, they narrow a listing.
const SCOPES: &str = "owner project namespace account team space property user email alias page list name names paths
    revision branch tenant app queue";
const LOWER_BOUNDS: &str = "min minimum from start since begin first oldest gte ge lower after gt";
const UPPER_BOUNDS: &str = "max maximum to end until last latest newest lte le upper stop through before lt";
const ROW_WORDS: &str = "row rows line index idx record number num no position pos";
const MOST_NESTING: usize = 3;

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    /// Where the value goes in the arguments, as a JSON pointer.
    pub pointer: String,
    pub schema: Value,
    pub required: bool,
    pub role: Role,
}

pub fn pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub(super) fn of_tool(tool: &Tool) -> Vec<Param> {
    let mut params = Vec::new();
    collect(tool, &schema::resolve(tool.schema(), tool.schema()), "", &mut params);
    let has = |params: &[Param], role| params.iter().any(|param| param.role == role);
    // A start with no end is an offset; an end with no start is a limit.
    for (lone, partner, instead) in
        [(Role::FirstRow, Role::LastRow, Role::Offset), (Role::LastRow, Role::FirstRow, Role::Limit(Unit::Rows))]
    {
        if !has(&params, partner) {
            params.iter_mut().filter(|param| param.role == lone).for_each(|param| param.role = instead);
        }
    }
    // Beside the path of a repository or a folder, a second that may be left out picks from what is in the first.
    let paths = params.iter_mut().filter(|param| param.role == Role::Resource && param.is_path());
    paths.skip(1).filter(|param| !param.required).for_each(|param| param.role = Role::Filter);
    if let Some(first) = params.iter().find(|param| param.role == Role::FirstRow).map(Param::base) {
        let last = params.iter_mut().filter(|param| param.role == Role::LastRow);
        last.for_each(|param| param.schema["x-base"] = first.into());
    }
    for param in &mut params {
        param.role = tool.profile.as_ref().and_then(|profile| profile.role(&param.name)).unwrap_or(param.role);
    }
    params
}

fn collect(tool: &Tool, object: &Value, parent: &str, params: &mut Vec<Param>) {
    for (name, schema, required) in schema::properties(object, tool.schema()) {
        let mut param =
            Param { name: name.clone(), pointer: pointer(parent, name), schema, required, role: Role::Filter };
        param.role = param.infer();
        if param.role == Role::Filter && among(&squash(name), "query q queries querystring querytext") {
            param.role = query_language(tool, &param);
        }
        if param.role == Role::Wrapper && parent.matches('/').count() < MOST_NESTING {
            collect(tool, &param.schema, &param.pointer, params);
        }
        params.push(param);
    }
}

/// Whether an argument called `query` is search text or a program.
fn query_language(tool: &Tool, param: &Param) -> Role {
    let (name, about) = (words(&tool.name), words(&format!("{} {}", tool.description(), param.description())));
    let languages = "graphql gql cypher sparql gremlin aql cql surrealql edgeql flux";
    let sql = "sql soql sqlite postgres postgresql mysql mssql tsql duckdb bigquery snowflake clickhouse";
    if param.kind_of_value() != "string" && param.kind_of_value() != "array" {
        Role::Filter
    } else if any_among(&name, languages) {
        Role::Command
    } else if any_among(&name, "search find list lookup count") && !any_among(&name, sql) {
        Role::Filter
    } else if any_among(&about, languages) {
        Role::Command
    } else if any_among(&name, sql)
        || any_among(&about, sql)
        || any_among(&name, "execute exec run")
        || name.last().is_some_and(|last| last == "query")
    {
        Role::Sql
    } else {
        Role::Filter
    }
}

impl Param {
    /// An argument that no schema lists, known by its name and value.
    pub fn unlisted(name: &str, value: &Value) -> Param {
        let kind = match value {
            Value::Number(_) => "integer",
            Value::Bool(_) => "boolean",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
            _ => "string",
        };
        let (name, pointer, schema) = (name.to_owned(), pointer("", name), json!({ "type": kind }));
        let mut param = Param { name, pointer, schema, required: false, role: Role::Filter };
        param.role = param.infer();
        if param.role == Role::FirstRow && !any_among(&words(&param.name), ROW_WORDS) {
            param.role = Role::Offset;
        }
        param
    }

    fn infer(&self) -> Role {
        let (words, kind) = (words(&self.name), self.kind_of_value());
        let numeric = matches!(kind, "integer" | "number");
        let about = self.description().to_lowercase();
        let listed = ROLES.get(&self.name).filter(|role| match role {
            Role::Limit(_) => kind != "boolean" && (numeric || self.name.ends_with("imit") || words.len() > 1),
            Role::Offset | Role::Cursor => kind != "boolean" && self.schema["format"].is_null(),
            Role::Page => numeric || !self.required,
            Role::Range | Role::Destination => kind == "string" || kind.is_empty(),
            Role::Command | Role::Sql => !numeric && kind != "boolean" && !self.name.ends_with("ranscript"),
            Role::Wrapper => kind == "object",
            // `include_body` is a switch, and `include_labels` picks rows.
            Role::Plain if words.len() > 1 && words[0] == "include" => !matches!(kind, "array" | "string"),
            Role::Columns | Role::Inclusion => (kind == "boolean") == (*role == Role::Inclusion),
            _ => true,
        });
        let bound =
            |list| words.first().is_some_and(|w| among(w, list)) || words.last().is_some_and(|w| among(w, list));
        let of_rows = numeric && words.iter().filter(|word| !among(word, ROW_WORDS)).count() == 1;
        let of_time = any_among(&words, "since until oldest latest after before")
            || ["timestamp", "epoch", "unix", "seconds"].iter().any(|cue| about.contains(cue));
        let of_rows = of_rows && !of_time;
        let open = any_among(&words, "after before gt lt") || about.contains("exclusive");
        match listed {
            Some(role) => role,
            None if self.is_resource(&words) => Role::Resource,
            None if kind == "boolean" => Role::Filter,
            None if bound(LOWER_BOUNDS) => {
                if of_rows {
                    Role::FirstRow
                } else {
                    Role::Lower(open)
                }
            }
            None if bound(UPPER_BOUNDS) => {
                if of_rows {
                    Role::LastRow
                } else {
                    Role::Upper(open)
                }
            }
            None if about.contains("cursor") || about.contains("pagination") || about.contains("next page") => {
                Role::Cursor
            }
            None if numeric && about.contains("first row") => Role::FirstRow,
            None if numeric && about.contains("last row") => Role::LastRow,
            None if numeric && (about.contains("to skip") || about.contains("offset")) => Role::Offset,
            None if numeric && (about.contains("maximum number") || about.contains("per page")) => {
                Role::Limit(Unit::Rows)
            }
            None if kind == "string" && about.contains("statement") && about.contains("sql") => Role::Sql,
            None if kind == "integer" => self.role_by_shape(),
            None => Role::Filter,
        }
    }

    /// Offsets count from a default of 0; page sizes have a default between two bounds.
    fn role_by_shape(&self) -> Role {
        match (count(&self.schema["minimum"]), count(&self.schema["default"]), self.maximum()) {
            (Some(0), Some(0), None) => Role::Offset,
            (Some(1), Some(10..), Some(_)) => Role::Limit(Unit::Rows),
            _ => Role::Filter,
        }
    }

    fn is_resource(&self, words: &[String]) -> bool {
        let kind = self.kind();
        let last = words.iter().rev().find(|word| !among(word, "id name key slug or"));
        let container = among(&kind, CONTAINERS) || last.is_some_and(|last| among(last, CONTAINERS));
        let scope = self.required && (is_id(&self.name) || words.last().is_some_and(|last| among(last, SCOPES)));
        let bounds = words.len() > 1 && (among(&words[0], LOWER_BOUNDS) || among(&words[0], UPPER_BOUNDS));
        let about = self.description().to_lowercase();
        let narrows = !self.required
            && (about.starts_with("only ") || ["filter", "restrict", "narrow"].iter().any(|cue| about.contains(cue)));
        (container || scope) && !bounds && !narrows && !matches!(self.kind_of_value(), "boolean" | "object")
    }

    /// Text that opens like SQL is SQL, whatever the argument is called.
    pub(super) fn refined<'a>(param: Cow<'a, Param>, value: &Value) -> Cow<'a, Param> {
        if param.role == Role::Filter && value.as_str().is_some_and(sql::looks_like_sql) {
            return Cow::Owned(Param { role: Role::Sql, ..param.into_owned() });
        }
        param
    }

    /// What the argument names: `sheet` for `sheet_id`, `sheetName` and `sheet`.
    pub fn kind(&self) -> String {
        let mut words = words(&self.name);
        if words.len() > 1 && words.last().is_some_and(|last| among(last, "id ids name key slug")) {
            words.pop();
        }
        words.concat()
    }

    pub fn is_path(&self) -> bool {
        words(&self.name).last().is_some_and(|last| among(last, "path file filepath filename dir directory folder"))
    }

    /// Whether this names something that holds rows, and not a row.
    pub fn is_container(&self) -> bool {
        let holds = |word: &str| among(word, CONTAINERS) || among(word, "owner project namespace tenant");
        self.role == Role::Resource && (holds(&self.kind()) || words(&self.name).last().is_some_and(|last| holds(last)))
    }

    /// What a bound is on: `amount` for `min_amount`, `created` for `created_after`.
    pub fn bounded(&self) -> String {
        let kept = words(&self.name).into_iter().filter(|w| !among(w, LOWER_BOUNDS) && !among(w, UPPER_BOUNDS));
        Some(kept.collect::<Vec<_>>().join("_")).filter(|name| !name.is_empty()).unwrap_or("date".into())
    }

    pub fn kind_of_value(&self) -> &str {
        schema::kind(&self.schema)
    }

    pub fn description(&self) -> &str {
        self.schema["description"].as_str().unwrap_or_default()
    }

    pub fn maximum(&self) -> Option<u64> {
        count(&self.schema["maximum"]).or_else(|| self.described("max"))
    }

    pub fn default(&self) -> Option<Value> {
        match &self.schema["default"] {
            Value::Null if matches!(self.role, Role::Limit(_)) => self.described("def").map(Value::from),
            Value::Null => None,
            empty if crate::base::json::is_empty(&empty.to_string()) => None,
            default => Some(default.clone()),
        }
    }

    /// The number that the description gives after "default" or "max".
    fn described(&self, word: &str) -> Option<u64> {
        static STATED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i-u)\b(def|max)(?:aults?|imum)?(?: value)?(?: is| to| of)?[ :=]+([0-9][0-9,]*)")
                .expect("a valid pattern")
        });
        let about = Some(self.description()).filter(|about| about.contains(|c: char| c.is_ascii_digit()))?;
        STATED.captures_iter(about).find(|found| found[1].eq_ignore_ascii_case(word)).and_then(|f| parse_count(&f[2]))
    }

    /// The value of an offset, page or row number that means the beginning.
    pub fn base(&self) -> u64 {
        let about = self.description().to_lowercase();
        let says = |phrases: [&str; 4]| phrases.iter().any(|phrase| about.contains(phrase));
        let stated =
            ["x-base", "default", "minimum"].iter().find_map(|key| count(&self.schema[key]).filter(|n| *n <= 1));
        if says(["0-based", "zero-based", "0-indexed", "zero-indexed"]) {
            return 0;
        }
        let from_one = says(["1-based", "one-based", "1-indexed", "starting at 1"])
            || self.role == Role::Page
            || any_among(&words(&self.name), "row line") && !any_among(&words(&self.name), "offset index");
        stated.unwrap_or(from_one.into())
    }

    /// `number` in the type that the schema asks for.
    pub fn number(&self, number: u64) -> Value {
        if self.kind_of_value() == "string" { number.to_string().into() } else { number.into() }
    }
}
