//! Arguments that are programs: SQL, pipelines, GraphQL, HTTP methods and nested calls.

use graphql_parser::query::{Definition, OperationDefinition};
use serde_json::{Value, json};

use super::effect::{Effect, Policy, classify_at};
use super::verbs::{self, Reading};
use crate::base::words::{among, any_among, squash, words};
use crate::request::{Call, Param, Role, Tool, schema, sql};

const MOST_NESTED_CALLS: usize = 4;
const HTTP_METHODS: &str = "get head options post put patch delete connect trace";
const METHOD_NAMES: &str = "method httpmethod verb httpverb requestmethod";
const READ_STAGES: &str = "$match $project $group $sort $limit $skip $unwind $lookup $count $addFields $set $unset
    $facet $bucket $bucketAuto $sample $sortByCount $replaceRoot $replaceWith $graphLookup $unionWith $redact $geoNear
    $densify $fill $setWindowFields $search $searchMeta $vectorSearch $collStats $indexStats $documents $rankFusion";
const WRITING_OPERATORS: &str = "$out $merge $function $accumulator $where";
/// Commands of the piped query languages of log stores that change or send something.
const WRITING_PIPES: &str =
    "delete collect mcollect tscollect outputlookup outputcsv sendemail sendalert script run save";
const INNER_NAMES: &str = "toolname tool toolid toolslug functionname operationid";
const INNER_ARGUMENTS: &str = "arguments args params parameters input toolarguments toolargs toolinput";

pub(super) enum Program {
    Absent,
    Reads(String),
    Writes(String),
}

/// Whether a tool's arguments decide what it does.
pub(super) fn takes_program(tool: &Tool) -> bool {
    let decides = |param: &Param| matches!(param.role, Role::Sql | Role::Pipeline | Role::Command) || is_method(param);
    tool.params().iter().any(decides) || nests(tool)
}

/// Whether a call that shows no program is in the dark, and not simply a plain read.
pub(super) fn needs_program(tool: &Tool) -> bool {
    nests(tool)
        || tool
            .params()
            .iter()
            .any(|param| param.required && matches!(param.role, Role::Sql | Role::Pipeline | Role::Command))
}

fn nests(tool: &Tool) -> bool {
    let has = |list| tool.params().iter().any(|param| among(&squash(&param.name), list));
    has(INNER_NAMES) && has(INNER_ARGUMENTS)
}

pub(super) fn is_shell(param: &Param) -> bool {
    param.role == Role::Command && any_among(&words(&param.name), "command commands cmd script shell argv")
}

fn is_method(param: &Param) -> bool {
    let listed = schema::choices(&param.schema);
    let all_http =
        listed.iter().all(|choice| choice.as_str().is_some_and(|name| among(&name.to_lowercase(), HTTP_METHODS)));
    among(&squash(&param.name), METHOD_NAMES)
        && all_http
        && (!listed.is_empty() || !param.description().contains("analy"))
}

pub(super) fn judge(call: &Call, depth: usize) -> Program {
    let given = call.given();
    let mut parts: Vec<Program> = given.iter().map(|(param, value)| argument(param, value)).collect();
    let unset = call.tool.params().iter().filter(|param| given.iter().all(|(other, _)| other.pointer != param.pointer));
    parts.extend(unset.filter(|param| is_method(param)).filter_map(|param| Some(argument(param, &param.default()?))));
    parts.extend(anywhere(&call.arguments).map(Program::Writes));
    let inner = inner_call(call);
    let others = given.iter().filter(|(param, _)| inner.is_none() && !matches!(param.role, Role::Sql | Role::Pipeline));
    parts.extend(others.filter_map(|(param, value)| buried(&param.name, value)).map(Program::Writes));
    if let Some(inner) = inner {
        let name = &inner.tool.name;
        parts.push(match (depth < MOST_NESTED_CALLS).then(|| classify_at(&inner, &Policy::default(), depth + 1)) {
            Some(found) if found.effect == Effect::Read => Program::Reads(format!("it calls {name}: {}", found.reason)),
            Some(found) => Program::Writes(format!("it calls {name}: {}", found.reason)),
            None => Program::Writes("its calls are nested too deeply to read".into()),
        });
    }
    all_of(parts)
}

fn all_of(parts: impl IntoIterator<Item = Program>) -> Program {
    parts.into_iter().fold(Program::Absent, |so_far, part| match (so_far, part) {
        (found @ Program::Writes(_), _) | (_, found @ Program::Writes(_)) => found,
        (Program::Absent, found) | (found, _) => found,
    })
}

/// The call inside `{tool_name, arguments}`.
pub(super) fn inner_call(call: &Call) -> Option<Call> {
    let members = call.arguments.as_object()?;
    let find = |list| members.iter().find(|(name, _)| among(&squash(name), list)).map(|(_, value)| value);
    let runs = || verbs::of_name(&call.tool.name, "") == Reading::Runs;
    let name = find(INNER_NAMES).filter(|_| nests(&call.tool) || find(INNER_ARGUMENTS).is_some());
    let name = name.or_else(|| find("name").filter(|_| find(INNER_ARGUMENTS).is_some() && runs()))?.as_str()?;
    let arguments = match find(INNER_ARGUMENTS) {
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| json!({ "command": text })),
        other => other.cloned().unwrap_or_else(|| json!({})),
    };
    // The inner tool's schema is unknown, so its arguments stand in for one.
    let properties: Value = arguments
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, Param::unlisted(name, value).schema))
        .collect();
    Some(Call::new(&Tool::new(json!({"name": name, "inputSchema": {"properties": properties}}), &[]), arguments))
}

fn argument(param: &Param, value: &Value) -> Program {
    match (param.role, value) {
        _ if is_shell(param) => Program::Writes(format!("{} is a command, and commands are always held", param.name)),
        (Role::Sql | Role::Command, Value::Array(programs)) => {
            all_of(programs.iter().map(|program| argument(param, program)))
        }
        (Role::Sql | Role::Command, Value::String(text)) if is_graphql(text) => graphql(text),
        (Role::Sql, Value::String(text)) => {
            sql::impurity(text).map_or(Program::Reads("its SQL only reads".into()), Program::Writes)
        }
        (Role::Sql | Role::Command, _) => Program::Writes(format!("{} is a program that cannot be read", param.name)),
        (Role::Pipeline, Value::String(text)) => pipeline(&serde_json::from_str(text).unwrap_or_default()),
        (Role::Pipeline, _) => pipeline(value),
        (_, Value::String(text))
            if text.trim_start().starts_with("mutation") && is_graphql(text) && text.contains('{') =>
        {
            graphql(text)
        }
        (_, Value::String(method)) if among(&squash(&param.name), METHOD_NAMES) => {
            match method.trim().to_lowercase().as_str() {
                safe @ ("get" | "head" | "options") => {
                    Program::Reads(format!("its HTTP method is {}", safe.to_uppercase()))
                }
                other if among(other, HTTP_METHODS) || method.chars().all(|c| c.is_ascii_uppercase()) => {
                    Program::Writes(format!("its HTTP method is {}", other.to_uppercase()))
                }
                _ => Program::Absent,
            }
        }
        _ => Program::Absent,
    }
}

fn is_graphql(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    ["{", "query", "mutation", "subscription", "fragment"].iter().any(|opening| first.starts_with(opening))
}

fn graphql(text: &str) -> Program {
    let changes = |definition: &Definition<&str>| {
        matches!(
            definition,
            Definition::Operation(OperationDefinition::Mutation(_) | OperationDefinition::Subscription(_))
        )
    };
    match graphql_parser::parse_query::<&str>(text) {
        Ok(document) if document.definitions.iter().any(changes) => {
            Program::Writes("its GraphQL has an operation that is no query".into())
        }
        Ok(_) => Program::Reads("its GraphQL has only queries".into()),
        Err(_) => Program::Writes("its GraphQL does not parse".into()),
    }
}

fn pipeline(stages: &Value) -> Program {
    let Some(stages) = stages.as_array().filter(|stages| stages.iter().all(Value::is_object)) else {
        return Program::Writes("its pipeline does not parse".into());
    };
    let mut names = stages.iter().filter_map(Value::as_object).flat_map(|stage| stage.keys());
    match names.find(|name| !among(name, READ_STAGES)).cloned().or_else(|| stages.iter().find_map(anywhere)) {
        Some(name) => Program::Writes(format!("its pipeline has {name}, which is not known to only read")),
        None => Program::Reads("every stage of its pipeline only reads".into()),
    }
}

/// A program that writes, inside an argument that is not known to take one: a batch, a step, a request's options.
fn buried(name: &str, value: &Value) -> Option<String> {
    let key = squash(name);
    let program = match value {
        // A filter's values are compared, never run.
        Value::Array(_) | Value::Object(_) if among(&key, "filter filters where") => return None,
        Value::Array(items) => return items.iter().find_map(|item| buried(name, item)),
        Value::Object(members) => return members.iter().find_map(|(name, member)| buried(name, member)),
        Value::String(text) if key == "sql" || sql::looks_like_sql(text) => return sql::impurity(text),
        Value::String(text) if writing_pipe(text).is_some() => {
            return Some(format!("{name} pipes into {}", writing_pipe(text)?));
        }
        Value::String(text) if among(&key, INNER_NAMES) => {
            let changes = matches!(verbs::of_name(text, ""), Reading::Changes(_));
            return changes.then(|| format!("it names the tool {text}"));
        }
        Value::String(text) if text.contains("mutation") && graphql_parser::parse_query::<&str>(text).is_ok() => {
            graphql(text)
        }
        Value::String(_) if among(&key, METHOD_NAMES) => argument(&Param::unlisted(name, value), value),
        _ => return None,
    };
    if let Program::Writes(reason) = program { Some(reason) } else { None }
}

/// A bar with no space beside it is taken for the "or" of a pattern.
fn writing_pipe(text: &str) -> Option<String> {
    let spaced = text.match_indices('|').filter(|(at, _)| {
        text[..*at].ends_with(char::is_whitespace) || text[at + 1..].starts_with(char::is_whitespace)
    });
    let commands = spaced.filter_map(|(at, _)| text[at + 1..].split_whitespace().next());
    commands.map(str::to_lowercase).find(|command| among(command, WRITING_PIPES))
}

/// What makes a write of any call, at any depth of its arguments.
fn anywhere(value: &Value) -> Option<String> {
    match value {
        Value::Array(items) => items.iter().find_map(anywhere),
        Value::Object(members) => members.iter().find_map(|(name, value)| {
            let overrides = name.to_lowercase().contains("method-override")
                || name.eq_ignore_ascii_case("x-http-method")
                || name == "_method";
            (among(name, WRITING_OPERATORS) || overrides)
                .then(|| format!("its arguments contain {name}"))
                .or_else(|| anywhere(value))
        }),
        Value::String(text) if text.contains("?_method=") || text.contains("&_method=") => {
            Some("its URL overrides the HTTP method".into())
        }
        _ => None,
    }
}
