//! A tool as its server defined it, and a call to it.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use regex::Regex;
use serde_json::{Map, Value};

use super::params::{self, Param, Role};
use super::profile::Profile;
use crate::base::scalar::parse_count;
use crate::base::{digest, json};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// The server's object, with every field that it sent.
    pub definition: Value,
    pub profile: Option<Arc<Profile>>,
    digest: OnceLock<String>,
    params: OnceLock<Vec<Param>>,
    cap: OnceLock<Option<u64>>,
}

impl Tool {
    pub fn new(definition: Value, profiles: &[Arc<Profile>]) -> Arc<Tool> {
        let name = definition["name"].as_str().unwrap_or_default().to_owned();
        let profile = profiles.iter().find(|profile| profile.tool == name).cloned();
        let (digest, params, cap) = Default::default();
        Arc::new(Tool { name, definition, profile, digest, params, cap })
    }

    pub fn description(&self) -> &str {
        self.definition["description"].as_str().unwrap_or_default()
    }

    pub fn schema(&self) -> &Value {
        &self.definition["inputSchema"]
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        self.definition["annotations"][name].as_bool()
    }

    /// Changes whenever any part of the definition does.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| digest(&[&json::canonical(&self.definition)]))
    }

    pub fn params(&self) -> &[Param] {
        self.params.get_or_init(|| params::of_tool(self))
    }

    pub fn param(&self, role: Role) -> Option<&Param> {
        self.params().iter().find(|param| param.role == role)
    }

    /// A cap on rows that only the description mentions.
    pub fn described_cap(&self) -> Option<u64> {
        static CAP: LazyLock<Regex> = LazyLock::new(|| {
            let bound =
                r"limited to|limit of|capped at|cap of|at most|up to|maximum of|max(?:imum)?:?|first|top|latest|last";
            let noun = "rows|results|records|items|entries|documents|matches|files|messages|hits|objects";
            let (count, page) = ("([0-9][0-9,]*)", "per page|at a time");
            let forms = format!(
                "(?:{bound}) {count} (?:[a-z]+ )?(?:{noun})|if {count} [a-z]+ are returned|{count} (?:[a-z]+ )?(?:{page})"
            );
            Regex::new(&format!(r"(?i-u)\b(?:{forms})")).expect("a valid pattern")
        });
        *self.cap.get_or_init(|| {
            let texts = [self.description()].into_iter().chain(self.param(Role::Page).map(Param::description));
            let found =
                texts.filter(|text| text.contains(|c: char| c.is_ascii_digit())).find_map(|text| CAP.captures(text))?;
            parse_count(found.iter().skip(1).flatten().next()?.as_str())
        })
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Arc<Tool>,
    pub arguments: Value,
}

impl Call {
    pub fn new(tool: &Arc<Tool>, arguments: Value) -> Call {
        Call { tool: Arc::clone(tool), arguments }
    }

    /// The arguments that say something, each with its role. Wrapper objects are opened.
    pub fn given(&self) -> Vec<(Cow<'_, Param>, &Value)> {
        let mut given = Vec::new();
        self.collect(&self.arguments, "", &mut given);
        given
    }

    fn collect<'a>(&'a self, object: &'a Value, parent: &str, given: &mut Vec<(Cow<'a, Param>, &'a Value)>) {
        for (name, value) in object.as_object().into_iter().flatten() {
            let pointer = params::pointer(parent, name);
            let listed = self.tool.params().iter().find(|param| param.pointer == pointer);
            let param = listed.map_or_else(
                || Cow::Owned(Param { pointer: pointer.clone(), ..Param::unlisted(name, value) }),
                Cow::Borrowed,
            );
            match value {
                Value::Object(_) if param.role == Role::Wrapper => self.collect(value, &pointer, given),
                Value::Null => {}
                Value::String(text) if text.is_empty() => {}
                Value::Array(items) if items.is_empty() && param.role != Role::Pipeline => {}
                Value::Object(members) if members.is_empty() => {}
                _ => given.push((Param::refined(param, value), value)),
            }
        }
    }

    /// The argument in `role`, if the call has one.
    pub fn argument(&self, role: Role) -> Option<(Cow<'_, Param>, &Value)> {
        self.given().into_iter().find(|(param, _)| param.role == role)
    }

    /// This call with one argument set.
    pub fn with(mut self, param: &Param, value: Value) -> Call {
        *place(&mut self.arguments, &param.pointer) = value;
        self
    }

    /// This call without the arguments whose role `drop` picks.
    pub fn without(mut self, drop: impl Fn(Role) -> bool) -> Call {
        let dropped: Vec<Param> = self
            .given()
            .into_iter()
            .filter(|(param, _)| drop(param.role))
            .map(|(param, _)| param.into_owned())
            .collect();
        for param in dropped {
            let parent = param.pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
            if let Some(Value::Object(members)) = self.arguments.pointer_mut(parent) {
                members.shift_remove(&param.name);
            }
        }
        self
    }

    /// The same for the same call to the same server, however its keys are ordered.
    pub fn digest(&self, server: &str) -> String {
        digest(&[server, &self.tool.name, &json::canonical(&self.arguments)])
    }
}

/// The place that a JSON pointer names, made if it is missing.
pub fn place<'a>(root: &'a mut Value, pointer: &str) -> &'a mut Value {
    pointer.split('/').skip(1).fold(root, |parent, name| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[name.replace("~1", "/").replace("~0", "~")]
    })
}
