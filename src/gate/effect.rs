//! Read or write. A call passes only when its name or its parsed program reads, and nothing contradicts that.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::programs::{self, Program};
use super::verbs::{self, Reading};
use crate::base::words::{among, any_among, squash, words};
use crate::request::{Call, Param, Role, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Read,
    Write,
    /// Of a tool, never of a call: its arguments decide.
    Depends,
}

#[derive(Clone, Debug)]
pub struct Classification {
    pub effect: Effect,
    pub reason: String,
}

/// What the user has decided about one server.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Its `readOnlyHint` may clear a tool.
    pub trusted: bool,
    pub read_only: bool,
    /// By the digest of a tool's definition, so a pin lapses when that changes.
    pub pins: Vec<(String, Effect)>,
}

fn read(reason: impl Into<String>) -> Classification {
    Classification { effect: Effect::Read, reason: reason.into() }
}

fn write(reason: impl Into<String>) -> Classification {
    Classification { effect: Effect::Write, reason: reason.into() }
}

pub fn classify(call: &Call, policy: &Policy) -> Classification {
    classify_at(call, policy, 0)
}

pub(super) fn classify_at(call: &Call, policy: &Policy, depth: usize) -> Classification {
    let tool = &call.tool;
    let reading = verbs::of_name(&tool.name, tool.description());
    if pin(tool, policy) == Some(Effect::Write) {
        return write("you pinned this tool as a write");
    }
    if let Some(reason) = changing_argument(call) {
        return write(reason);
    }
    match (programs::judge(call, depth), reading) {
        (Program::Writes(reason), _) => write(reason),
        (Program::Reads(reason), Reading::Looks(_) | Reading::Runs)
            if verbs::admitted(tool.description()).is_none() =>
        {
            read(reason)
        }
        (Program::Reads(_), _) if programs::takes_program(tool) => {
            write("its program only reads, but the tool's name or description does not say that it only runs it")
        }
        (Program::Absent, _) if programs::needs_program(tool) => {
            write("it takes a program, and none was given that could be read")
        }
        (_, reading) => by_name(tool, reading, policy),
    }
}

/// What a tool is, before any arguments are known.
pub fn classify_tool(tool: &Tool, policy: &Policy) -> Classification {
    let reading = verbs::of_name(&tool.name, tool.description());
    let depends = |reason: String| Classification { effect: Effect::Depends, reason };
    if pin(tool, policy) == Some(Effect::Write) {
        return write("you pinned this tool as a write");
    }
    if tool.params().iter().any(programs::is_shell) {
        return write("it runs commands, which are always held");
    }
    if programs::takes_program(tool) && matches!(reading, Reading::Looks(_) | Reading::Runs) {
        return depends("it takes a program, so its arguments decide".into());
    }
    let named = by_name(tool, reading, policy);
    match tool.params().iter().find(|param| is_destination(param)) {
        Some(param) if named.effect == Effect::Read && param.required => write(format!("it writes to {}", param.name)),
        Some(param) if named.effect == Effect::Read => depends(format!("a read, unless {} is given", param.name)),
        _ => named,
    }
}

fn pin(tool: &Tool, policy: &Policy) -> Option<Effect> {
    policy.pins.iter().find(|(digest, _)| digest == tool.digest()).map(|(_, effect)| *effect)
}

fn by_name(tool: &Tool, reading: Reading, policy: &Policy) -> Classification {
    if pin(tool, policy) == Some(Effect::Read) && !programs::takes_program(tool) {
        return read("you pinned this tool as a read");
    }
    if tool.hint("destructiveHint") == Some(true) {
        return write("the server marks it destructive");
    }
    match (tool.hint("readOnlyHint"), reading) {
        (Some(true), _) if policy.trusted && !programs::takes_program(tool) => {
            read("a server that you trust marks it read-only")
        }
        (_, Reading::Changes(verb)) => write(format!("its name says \"{verb}\"")),
        (Some(false), _) => write("the server marks it as not read-only"),
        (_, Reading::Looks(verb)) => match verbs::admitted(tool.description()) {
            Some(words) => write(format!("its description says \"{words}\"")),
            None => read(format!("its name says \"{verb}\", and nothing contradicts that")),
        },
        _ => write("its name does not say that it only reads"),
    }
}

/// Whether an argument's name, or else its description, says that something is saved there.
fn is_destination(param: &Param) -> bool {
    param.role == Role::Destination
        || (param.is_path() && any_among(&words(param.description()), "save saves write writes"))
}

/// An argument, or a default, that makes any call a write.
fn changing_argument(call: &Call) -> Option<String> {
    let given = call.given();
    let defaults: Vec<(&Param, Value)> = (call.tool.params().iter())
        .filter(|param| {
            given.iter().all(|(other, _)| other.pointer != param.pointer) && !param.schema["default"].is_null()
        })
        .filter_map(|param| Some((param, param.default()?)))
        .collect();
    let rehearses = |param: &&Param| squash(&param.name) == "dryrun";
    if let Some(param) = call.tool.params().iter().find(rehearses)
        && call.arguments.pointer(&param.pointer).is_none_or(|on| on != true)
    {
        return Some(format!("it has a {}, and that is not turned on", param.name));
    }
    let mut all = given
        .iter()
        .map(|(param, value)| (&**param, *value))
        .chain(defaults.iter().map(|(param, value)| (*param, value)));
    all.find_map(|(param, value)| {
        let name = &param.name;
        let selects = among(&squash(name), "action operation op method mode verb subcommand");
        match value {
            _ if is_destination(param) => Some(format!("{name} names a place to write to")),
            Value::Bool(true) if squash(name) == "inplace" => Some(format!("{name} is on")),
            Value::String(_) if among(&squash(name), "replace replacement replacewith") => {
                Some(format!("{name} is given"))
            }
            Value::Bool(true) => {
                verbs::changing(name).filter(|verb| verb != "refresh").map(|_| format!("{name} is on"))
            }
            Value::String(action) if selects => verbs::changing(action).map(|_| format!("{name} is \"{action}\"")),
            _ => None,
        }
    })
}
