//! A server's questions during a one-shot command, put to the person at the terminal line by line.

use std::io::{BufRead, Write};

use serde_json::{Value, json};

use super::complain;
use crate::base::json::plain_value;
use crate::base::text::visible;
use crate::mcp::Ask;
use crate::request::form;

pub(super) fn decline(ask: Ask) {
    if ask.method == "elicitation/create" {
        complain(&format!(
            "The server asked \"{}\", and there is no terminal to answer at.",
            plain_value(&ask.params["message"])
        ));
        let _ = ask.reply.send(json!({"action": "cancel"}));
    }
}

/// One line from the terminal, or `None` at its end.
pub(super) fn line(prompt: &str) -> Option<String> {
    let _ = write!(std::io::stderr(), "{}", visible(prompt));
    std::io::stdin().lock().lines().next()?.ok()
}

pub(super) fn confirms(question: &str) -> bool {
    line(&format!("{question} [y/N] "))
        .is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

pub(super) fn answer(ask: Ask) {
    if ask.method == "elicitation/create" {
        complain(&format!(
            "The server asks: {}\n{}",
            plain_value(&ask.params["message"]),
            plain_value(&ask.params["url"])
        ));
        let content = if confirms("Go on?") { fill(&ask.params["requestedSchema"]) } else { None };
        let _ = ask.reply.send(form::elicited(&ask.params, content));
    }
}

fn fill(schema: &Value) -> Option<Value> {
    let fields = form::fields(schema);
    loop {
        let ask = |field: &form::Field| {
            let default = field.default().and_then(|default| field.show(default)).unwrap_or_default();
            line(&format!("{} ({}) [{default}]: ", field.label, field.hint()))
                .map(|typed| if typed.is_empty() { default } else { typed })
        };
        let texts = fields.iter().map(ask).collect::<Option<Vec<_>>>()?;
        match form::assemble(&fields, &texts)
            .map_err(|(_, problem)| problem)
            .and_then(|value| form::validate(schema, value))
        {
            Ok(value) => return Some(value),
            Err(problem) => complain(&problem),
        }
    }
}
