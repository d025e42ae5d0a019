//! Routing a host's server through the proxy and back, by edits that leave the rest of its file as it was.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Map, Value, json};

use super::hosts::{self, Entry, HostFile};

/// Holds a remote server's own keys, as JSON. Its headers stay off the command line, and `unwrap` finds them here.
pub const WRAPPED: &str = "SIGHTLINE_WRAPPED";
const REMOTE_KEYS: [&str; 10] = [
    "type",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
    "env_vars",
];

/// The entry routed through `program`, or `None` if it already is or is no server.
pub fn wrapped(entry: &Entry, program: &str) -> Option<Value> {
    let (mut value, definition) = (entry.value.clone(), hosts::definition(&entry.value));
    let mut args = vec!["proxy".to_owned(), "--label".into(), entry.name.clone()];
    args.extend(
        super::home_override().into_iter().flat_map(|home| ["--home".into(), home.to_string_lossy().into_owned()]),
    );
    match (unwrapped(&value), definition.command, definition.url) {
        (None, Some(command), _) => args.extend(["--".into(), command].into_iter().chain(definition.args)),
        (None, None, Some(_)) => {
            let members = value.as_object_mut()?;
            let own: Map<String, Value> =
                REMOTE_KEYS.iter().filter_map(|key| members.shift_remove_entry(*key)).collect();
            // Codex passes on only the variables that it is told to.
            let headers = own.get("env_http_headers").and_then(Value::as_object).into_iter().flat_map(Map::values);
            let variables: Vec<&Value> = own.get("bearer_token_env_var").into_iter().chain(headers).collect();
            members.extend((!variables.is_empty()).then(|| ("env_vars".into(), json!(variables))));
            members.extend(own.contains_key("type").then(|| ("type".into(), "stdio".into())));
            value["env"][WRAPPED] = Value::from(own).to_string().into();
            args.push("--wrapped".into());
        }
        _ => return None,
    }
    (value["command"], value["args"]) = (program.into(), args.into());
    Some(value)
}

/// The entry as it was before it was wrapped, or `None` if it is not.
pub fn unwrapped(entry: &Value) -> Option<Value> {
    let args = entry["args"].as_array().filter(|args| args.first().is_some_and(|first| first == "proxy"))?;
    // The binary may have been renamed, so the label that `wrap` adds marks an entry too.
    let is_ours = entry["command"].as_str()?.contains("sightline") || args.get(1).is_some_and(|flag| flag == "--label");
    let mut value = is_ours.then(|| entry.clone())?;
    let members = value.as_object_mut()?;
    if let Some(dashes) = args.iter().position(|arg| arg == "--") {
        let (command, rest) = args[dashes + 1..].split_first()?;
        members.extend([("command".into(), command.clone()), ("args".into(), rest.into())]);
        members.retain(|key, _| key != "args" || !rest.is_empty());
    } else {
        let own = members.get_mut("env")?.as_object_mut()?.shift_remove(WRAPPED)?;
        members.retain(|key, value| {
            !["command", "args", "type", "env_vars"].contains(&key.as_str()) && (key != "env" || *value != json!({}))
        });
        members.extend(serde_json::from_str::<Map<String, Value>>(own.as_str()?).ok()?);
    }
    Some(value)
}

/// `text` with `entry` changed to `to`. Only the keys that differ are touched.
pub fn rewrite(file: &HostFile, text: &str, entry: &Entry, to: &Value) -> Result<String> {
    let lost = || format!("cannot find {} in {}", entry.name, file.path.display());
    if file.is_toml() {
        let mut document: toml_edit::DocumentMut = text.parse()?;
        let table = entry.place.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key));
        edit_toml(table.and_then(toml_edit::Item::as_table_like_mut).with_context(lost)?, &entry.value, to)?;
        let edited = document.to_string();
        return Ok(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited });
    }
    let root = CstRootNode::parse(text, &Default::default())?;
    let object =
        root.object_value().and_then(|top| entry.place.iter().try_fold(top, |object, key| object.object_value(key)));
    edit_json(&object.with_context(lost)?, &entry.value, to);
    Ok(root.to_string())
}

/// Each key whose value differs, with its old and new value.
pub fn differences<'a>(from: &'a Value, to: &'a Value) -> Vec<(&'a String, Option<&'a Value>, Option<&'a Value>)> {
    let keys = |value: &'a Value| value.as_object().into_iter().flat_map(Map::keys);
    let all = keys(to).chain(keys(from).filter(|key| to.get(key).is_none()));
    all.map(|key| (key, from.get(key), to.get(key))).filter(|(_, old, new)| old != new).collect()
}

/// How many items at the end two lists share. Those stay in place, with their comments.
fn shared_tail(old: &[Value], new: &[Value]) -> usize {
    old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count()
}

fn edit_json(object: &CstObject, from: &Value, to: &Value) {
    fn input(value: &Value) -> CstInputValue {
        match value {
            Value::Null => CstInputValue::Null,
            Value::Bool(flag) => CstInputValue::Bool(*flag),
            Value::Number(number) => CstInputValue::Number(number.to_string()),
            Value::String(text) => CstInputValue::String(text.clone()),
            Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
            Value::Object(members) => {
                CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
            }
        }
    }
    for (key, old, new) in differences(from, to) {
        match (object.get(key), old, new) {
            (Some(property), _, None) => property.remove(),
            (Some(_), Some(old @ Value::Object(_)), Some(new)) => {
                object.object_value(key).into_iter().for_each(|inner| edit_json(&inner, old, new))
            }
            (Some(_), Some(Value::Array(old)), Some(Value::Array(new))) => {
                let (list, kept) = (object.array_value_or_set(key), shared_tail(old, new));
                let padding = || list.children().into_iter().nth(1).filter(|node| node.is_whitespace());
                let was_padded = padding().is_some();
                list.elements().into_iter().take(old.len() - kept).for_each(|item| item.remove());
                new.iter().take(new.len() - kept).enumerate().for_each(|(at, item)| drop(list.insert(at, input(item))));
                padding().filter(|_| !was_padded).into_iter().for_each(|space| space.remove());
            }
            (Some(property), _, Some(new)) => property.set_value(input(new)),
            (None, _, new) => drop(object.append(key, input(new.unwrap_or(&Value::Null)))),
        }
    }
}

fn edit_toml(table: &mut dyn toml_edit::TableLike, from: &Value, to: &Value) -> Result<()> {
    fn input(value: &Value) -> Result<toml_edit::Value> {
        Ok(match value {
            Value::Array(items) => toml_edit::Value::Array(items.iter().map(input).collect::<Result<_>>()?),
            Value::Object(members) => toml_edit::Value::InlineTable(
                members.iter().map(|(key, value)| Ok((key, input(value)?))).collect::<Result<_>>()?,
            ),
            Value::String(text) => text.into(),
            other => other.to_string().parse()?,
        })
    }
    for (key, old, new) in differences(from, to) {
        let Some(new) = new else {
            table.remove(key);
            continue;
        };
        match (table.get_mut(key), old, new) {
            (Some(item), Some(old @ Value::Object(_)), _) => {
                edit_toml(item.as_table_like_mut().context("a table changed its shape")?, old, new)?
            }
            (
                Some(toml_edit::Item::Value(toml_edit::Value::Array(list))),
                Some(Value::Array(old)),
                Value::Array(new),
            ) => {
                let kept = shared_tail(old, new);
                (kept..old.len()).for_each(|_| drop(list.remove(0)));
                for (at, item) in new.iter().take(new.len() - kept).enumerate() {
                    list.insert_formatted(at, input(item)?.decorated("", ""));
                }
            }
            (Some(toml_edit::Item::Value(value)), ..) => {
                let decor = value.decor().clone();
                *value = input(new)?;
                *value.decor_mut() = decor;
            }
            _ => drop(table.insert(key, toml_edit::Item::Value(input(new)?))),
        }
    }
    Ok(())
}
