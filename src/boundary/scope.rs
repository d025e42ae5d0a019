//! The filters in effect: what was asked for, set against what the server says it applied.

use serde_json::Value;

use super::{Facts, Signal};
use crate::base::json::plain_value;
use crate::base::words::squash;
use crate::request::{Condition, Op, Request};

/// Fills in `facts.filters` and `facts.ignored`.
pub(super) fn settle(request: &Request, echo: Option<&Signal>, facts: &mut Facts) {
    let Some(echo) = echo else { return facts.filters.clone_from(&request.filters) };
    let spelt = squash(&plain_value(&echo.value));
    let applied = if echo.flag() == Some(true) { conditions(&echo.value) } else { Vec::new() };
    for asked in &request.filters {
        let mentioned = spelt.contains(&squash(&asked.column)) && spelt.contains(&squash(&plain_value(&asked.value)));
        let understood = applied.iter().all(|condition| condition.op != Op::Other);
        let echoed = applied.contains(asked)
            || (!applied.is_empty() && (echo.value == true || asked.op == Op::Other || mentioned && !understood));
        let renamed = !echoed && mentioned && !applied.is_empty() && applied.len() >= request.filters.len();
        if echoed || renamed { &mut facts.filters } else { &mut facts.ignored }.push(asked.clone());
    }
    // An echo of the row range, or of every filter asked for, adds nothing.
    if request.span.is_none() && applied.len() > facts.filters.len() {
        let added: Vec<Condition> =
            applied.into_iter().filter(|condition| !facts.filters.contains(condition)).collect();
        facts.filters.extend(added);
    }
}

fn conditions(echo: &Value) -> Vec<Condition> {
    match echo {
        Value::Array(items) => items.iter().flat_map(conditions).collect(),
        Value::Object(_) => Condition::of_json("filter", echo),
        Value::String(text) => vec![
            Condition::parse(text)
                .filter(|_| !text.contains(" and "))
                .unwrap_or_else(|| Condition::other(text.clone())),
        ],
        _ => vec![Condition::other("filters that the server does not name".into())],
    }
}

/// The scope as a person reads it.
pub fn shown(filters: &[Condition], request: &Request) -> Vec<String> {
    let span = request.span.filter(|span| span.first > 1 || span.last.is_some()).map(|span| span.to_string());
    let columns = (!request.columns.is_empty()).then(|| format!("columns: {}", request.columns.join(", ")));
    filters.iter().map(ToString::to_string).chain(span).chain(columns).collect()
}
