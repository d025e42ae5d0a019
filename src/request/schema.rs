//! JSON Schema as tools use it: references and unions flattened for reading, and validation.

use serde_json::{Value, json};

/// References and unions are followed this far, which also ends a cycle.
const MOST_STEPS: usize = 6;
const MOST_PROBLEMS: usize = 5;

/// `schema` with its `$ref`, `allOf` and nullable unions folded in. A real union keeps `anyOf`, resolved.
pub fn resolve(schema: &Value, root: &Value) -> Value {
    fold(schema, root, &mut (MOST_STEPS * 16), MOST_STEPS)
}

fn fold(schema: &Value, root: &Value, budget: &mut usize, steps: usize) -> Value {
    let Some(members) = schema.as_object() else { return json!({}) };
    let mut folded = members.clone();
    if steps == 0 || *budget == 0 {
        return Value::Object(folded);
    }
    *budget -= 1;
    let mut take = |key: &str| match folded.shift_remove(key) {
        Some(Value::Array(parts)) => parts,
        Some(Value::String(reference)) => {
            reference.strip_prefix('#').and_then(|path| root.pointer(path)).cloned().into_iter().collect()
        }
        _ => Vec::new(),
    };
    let (parts, options) = ([take("$ref"), take("allOf")].concat(), [take("anyOf"), take("oneOf")].concat());
    let mut parts: Vec<Value> = parts.iter().map(|part| fold(part, root, budget, steps - 1)).collect();
    let mut options: Vec<Value> = options.iter().map(|option| fold(option, root, budget, steps - 1)).collect();
    options.retain(|option| option["type"] != "null");
    if options.len() == 1 {
        parts.append(&mut options);
    } else if !options.is_empty() {
        folded.insert("anyOf".into(), options.into());
    }
    for (key, value) in parts.iter().filter_map(Value::as_object).flatten() {
        match (folded.entry(key).or_insert_with(|| value.clone()), value) {
            (Value::Object(ours), Value::Object(theirs)) if key == "properties" => ours.extend(theirs.clone()),
            (Value::Array(ours), Value::Array(theirs)) if key == "required" => ours.extend(theirs.clone()),
            _ => {}
        }
    }
    Value::Object(folded)
}

/// The properties of a resolved object schema: name, resolved schema, and whether it is required.
pub fn properties<'a>(object: &'a Value, root: &Value) -> Vec<(&'a String, Value, bool)> {
    let required = |name: &String| object["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
    let members = object["properties"].as_object().into_iter().flatten();
    members.map(|(name, schema)| (name, resolve(schema, root), required(name))).collect()
}

/// Every type but null that a resolved schema allows; none if it does not say.
pub fn kinds(schema: &Value) -> Vec<&str> {
    match (&schema["type"], &schema["anyOf"]) {
        (Value::String(kind), _) => vec![kind],
        (Value::Array(kinds), _) => kinds.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect(),
        (_, Value::Array(options)) => options.iter().flat_map(kinds).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ if schema["enum"][0].is_string() || schema["const"].is_string() => vec!["string"],
        _ => Vec::new(),
    }
}

/// The first of [`kinds`], or nothing.
pub fn kind(schema: &Value) -> &str {
    kinds(schema).first().copied().unwrap_or_default()
}

/// The values that a resolved schema lists.
pub fn choices(schema: &Value) -> Vec<Value> {
    match (&schema["enum"], &schema["const"], &schema["anyOf"]) {
        (Value::Array(values), ..) => values.iter().filter(|value| !value.is_null()).cloned().collect(),
        (_, Value::Null, Value::Array(options)) => options.iter().flat_map(choices).collect(),
        (_, Value::Null, _) => Vec::new(),
        (_, only, _) => vec![only.clone()],
    }
}

/// A compiled schema. One that cannot be compiled, or that refers to the network, checks nothing.
pub struct Validator(Option<jsonschema::Validator>);

impl Validator {
    pub fn new(schema: &Value) -> Validator {
        Validator(jsonschema::options().should_validate_formats(false).build(schema).ok())
    }

    pub fn is_usable(&self) -> bool {
        self.0.is_some()
    }

    /// What is wrong with `value`, each problem with its place.
    pub fn problems(&self, value: &Value) -> Vec<String> {
        let errors = self.0.iter().flat_map(|validator| validator.iter_errors(value)).take(MOST_PROBLEMS);
        errors
            .map(|error| {
                let problem = crate::base::text::clip(&error.to_string(), 300).into_owned();
                match error.instance_path().to_string().trim_start_matches('/') {
                    "" => problem,
                    place => format!("{}: {problem}", place.replace('/', ".")),
                }
            })
            .collect()
    }
}
