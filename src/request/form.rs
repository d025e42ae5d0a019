//! A schema as fields that a person fills in with text, and that text as a checked value.

use serde_json::{Value, json};

use super::params::pointer;
use super::{Condition, Param, place, schema};
use crate::base::json::plain_value;
use crate::base::words::among;
use crate::request::dialect::List;

/// Objects nested deeper are one field of JSON.
const MOST_DEPTH: usize = 3;
const MOST_FIELDS: usize = 300;

#[derive(Clone, Debug)]
pub struct Field {
    /// `address.city`.
    pub label: String,
    pub required: bool,
    pub choices: Vec<Value>,
    param: Param,
    item: Value,
    conditions: Option<List>,
}

pub fn fields(root: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    collect(&schema::resolve(root, root), root, ("", ""), true, &mut fields);
    fields
}

fn collect(object: &Value, root: &Value, (parent, prefix): (&str, &str), needed: bool, fields: &mut Vec<Field>) {
    for (name, schema, required) in schema::properties(object, root) {
        let (pointer, label, required) = (pointer(parent, name), format!("{prefix}{name}"), required && needed);
        let opens = schema["properties"].as_object().is_some_and(|members| !members.is_empty());
        if opens && pointer.matches('/').count() < MOST_DEPTH && fields.len() < MOST_FIELDS {
            collect(&schema, root, (&pointer, &format!("{label}.")), required, fields);
            continue;
        }
        let choices = if schema::kinds(&schema) == ["boolean"] {
            vec![true.into(), false.into()]
        } else {
            schema::choices(&schema)
        };
        let (item, param) = (
            schema::resolve(&schema["items"], root),
            Param { pointer, schema, required, ..Param::unlisted(name, &Value::Null) },
        );
        fields.push(Field { label, required, choices, conditions: List::of(&param, root), param, item });
    }
}

impl Field {
    pub fn description(&self) -> &str {
        Some(self.param.description())
            .filter(|about| !about.is_empty())
            .or(self.param.schema["title"].as_str())
            .unwrap_or_default()
    }

    pub fn default(&self) -> Option<&Value> {
        self.param.schema.get("default").filter(|default| !default.is_null())
    }

    /// What to type.
    pub fn hint(&self) -> String {
        let listed = |values: &[Value]| values.iter().map(plain_value).collect::<Vec<_>>().join(", ");
        match schema::kinds(&self.param.schema).as_slice() {
            _ if self.conditions.is_some() => "like: Status = Open; Amount > 5; Due is blank".into(),
            _ if !self.choices.is_empty() => format!("one of: {}", listed(&self.choices)),
            ["array"] if !schema::choices(&self.item).is_empty() => {
                format!("any of: {}", listed(&schema::choices(&self.item)))
            }
            ["array"] if among(schema::kind(&self.item), "object array") => "a JSON list".into(),
            ["array"] => "a list, with commas between".into(),
            ["object"] => "a JSON object".into(),
            [] => "text, or any JSON".into(),
            kinds => kinds.join(" or ").replace("string", "text"),
        }
    }

    /// The value that `text` stands for. A blank field stands for none, and `""` for empty text.
    pub fn parse(&self, text: &str) -> Result<Option<Value>, String> {
        let (kinds, trimmed) = (schema::kinds(&self.param.schema), text.trim());
        if trimmed.is_empty() {
            return Ok(None);
        } else if let Some(list) = self.conditions.as_ref().filter(|_| !trimmed.starts_with('[')) {
            let item = |part: &str| {
                Condition::parse(part)
                    .and_then(|condition| list.item(&condition))
                    .ok_or(format!("\"{}\" is not a condition that this tool takes", part.trim()))
            };
            return trimmed
                .split(';')
                .filter(|part| !part.trim().is_empty())
                .map(item)
                .collect::<Result<Value, _>>()
                .map(Some);
        } else if kinds == ["array"] && !trimmed.starts_with('[') && !among(schema::kind(&self.item), "object array") {
            return trimmed
                .split(',')
                .map(|part| typed(part.trim(), &schema::kinds(&self.item)))
                .collect::<Result<Value, _>>()
                .map(Some);
        }
        typed(text, &kinds).map(Some)
    }

    /// The plainest text that [`Field::parse`] reads back as `value`, if there is one.
    pub fn show(&self, value: &Value) -> Option<String> {
        let joined = |each: &dyn Fn(&Value) -> String, joint| {
            value.as_array().map(|items| items.iter().map(each).collect::<Vec<_>>().join(joint))
        };
        let conditions = joined(&|item| super::condition::joined(&Condition::of_json("", item)), "; ")
            .filter(|_| self.conditions.is_some());
        let spellings = [conditions, joined(&plain_value, ", "), Some(plain_value(value)), Some(value.to_string())];
        spellings.into_iter().flatten().find(|text| self.parse(text).is_ok_and(|parsed| parsed.as_ref() == Some(value)))
    }

    pub fn value_in<'a>(&self, arguments: &'a Value) -> Option<&'a Value> {
        arguments.pointer(&self.param.pointer)
    }
}

fn typed(text: &str, kinds: &[&str]) -> Result<Value, String> {
    let parsed = serde_json::from_str::<Value>(text);
    let takes = |kind| kinds.is_empty() || kinds.contains(&kind);
    match &parsed {
        Ok(Value::String(inner)) if inner.is_empty() || kinds != ["string"] && takes("string") => {
            Ok(inner.as_str().into())
        }
        Ok(value @ Value::Number(_)) if takes("number") || takes("integer") => Ok(value.clone()),
        Ok(value @ Value::Bool(_)) if takes("boolean") => Ok(value.clone()),
        Ok(value @ Value::Array(_)) if takes("array") => Ok(value.clone()),
        Ok(value @ Value::Object(_)) if takes("object") => Ok(value.clone()),
        Ok(Value::Null) if kinds != ["string"] => Ok(Value::Null),
        _ if takes("string") => Ok(text.into()),
        _ if takes("boolean") && among(&text.trim().to_lowercase(), "y yes n no true false") => {
            Ok(text.trim().starts_with(['y', 'Y', 't', 'T']).into())
        }
        Err(error) if takes("array") || takes("object") => Err(format!("this is not JSON: {error}")),
        _ => Err(format!(
            "{} is not {}",
            text.trim(),
            kinds.join(" or ").replace("integer", "a whole number").replace("boolean", "true or false")
        )),
    }
}

/// The object that `texts` fill in, or the index of the first field that is wrong and why.
pub fn assemble(fields: &[Field], texts: &[String]) -> Result<Value, (usize, String)> {
    let mut value = json!({});
    for (at, (field, text)) in fields.iter().zip(texts).enumerate() {
        if let Some(parsed) = field.parse(text).map_err(|problem| (at, format!("{}: {problem}", field.label)))? {
            *place(&mut value, &field.param.pointer) = parsed;
        }
    }
    Ok(value)
}

/// `value`, if it is an object that fits `schema`.
pub fn validate(schema: &Value, value: Value) -> Result<Value, String> {
    let problems = if value.is_object() {
        schema::Validator::new(schema).problems(&value)
    } else {
        vec!["the arguments must be a JSON object".into()]
    };
    if problems.is_empty() { Ok(value) } else { Err(problems.join("; ")) }
}

/// The answer to an elicitation with `params`: accepted with `content`, or declined.
pub fn elicited(params: &Value, content: Option<Value>) -> Value {
    match content {
        Some(_) if params["mode"] == "url" => json!({"action": "accept"}),
        Some(content) => json!({"action": "accept", "content": content}),
        None => json!({"action": "decline"}),
    }
}
