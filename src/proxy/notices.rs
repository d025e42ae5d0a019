//! Everything that the proxy says to an agent in its own voice.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::base::text::{clip, grouped};
use crate::base::{Text, json};
use crate::boundary::{Read, text_result};
use crate::gate::Review;
use crate::journal::State;
use crate::narrow::narrowings;
use crate::request::Tool;
use crate::session::Outcome;

pub(super) const WAIT_TOOL: &str = "sightline_wait";
const MOST_PROPOSALS: usize = 4;

pub(super) fn tool_list(tools: &[Arc<Tool>]) -> Value {
    let wait = json!({
        "name": WAIT_TOOL,
        "description": "Wait for a person's decision on a write that was held, and get its result. Give the ticket \
         from the notice.",
        "inputSchema": {"type": "object", "properties": {"ticket": {"type": "integer"}}, "required": ["ticket"]},
    });
    let listed = tools.iter().filter(|tool| tool.name != WAIT_TOOL).map(|tool| {
        let mut definition = tool.definition.clone();
        // The proxy follows a task itself, so to the agent this is an ordinary tool.
        if let Some(support @ Value::String(_)) = definition.pointer_mut("/execution/taskSupport") {
            *support = "forbidden".into();
        }
        definition
    });
    json!({"tools": listed.chain([wait]).collect::<Value>()})
}

/// A read's result as the agent gets it: byte for byte, with one more block if it falls short.
pub(super) fn marked(read: &Read, withheld: Option<&Path>, cap: u64) -> Text {
    let (raw, boundary) = (&read.body.raw, &read.boundary);
    if let Some(file) = withheld {
        return over_cap(read, file, cap, None);
    } else if !boundary.verdict.falls_short() {
        return raw.clone();
    }
    let reasons = clip(&boundary.reasons.join("; "), 400).into_owned();
    let notice =
        format!("[Sightline] {}. Why: {reasons}. {}{}", boundary.summary(), boundary.supports(), ways_on(read));
    let block = json!({"type": "text", "text": notice}).to_string();
    let Some(members) = json::object(raw) else { return raw.clone() };
    match json::member(&members, "content").filter(|content| content.starts_with('[')) {
        Some(content) => {
            let close = content.as_ptr() as usize - raw.as_ptr() as usize + content.len() - 1;
            format!("{}{}{block}{}", &raw[..close], if json::is_empty(content) { "" } else { "," }, &raw[close..])
                .into()
        }
        None => json::build_object(
            members
                .into_iter()
                .filter(|(name, _)| name != "content")
                .chain([("content".into(), &*format!("[{block}]"))]),
        )
        .into(),
    }
}

fn ways_on(read: &Read) -> String {
    let calls =
        narrowings(read).into_iter().filter(|proposal| !proposal.title.contains("a write")).take(MOST_PROPOSALS);
    let calls: String = calls.map(|proposal| format!("\n- {}: {}", proposal.title, proposal.call.arguments)).collect();
    if calls.is_empty() {
        " To get the rest, ask for less at a time.".into()
    } else {
        format!(" To get the rest, call {} with:{calls}", read.call.tool.name)
    }
}

pub(super) fn over_cap(read: &Read, file: &Path, cap: u64, write: Option<&Outcome>) -> Text {
    let (size, boundary) = (grouped(read.boundary.size), read.boundary.summary());
    let kept = format!(
        "is {size} characters, over the cap of {}, so it is not shown here. All of it is saved at {}.",
        grouped(cap),
        file.display()
    );
    match write {
        // An error would invite the agent to try the write again.
        Some(outcome) => text_result(
            &format!("[Sightline] {} Do not repeat it. Its result {kept}", outcome.describe()),
            outcome.state != State::Done || read.call.tool.definition.get("outputSchema").is_some(),
        ),
        None => text_result(
            &format!(
                "[Sightline] OVER CAP. The result {kept} Its boundary is {boundary}.{}",
                ways_on(read).replace("get the rest", "narrow it")
            ),
            true,
        ),
    }
}

/// A write that has no result from the server.
pub(super) fn unsent(outcome: &Outcome, review: Option<&Review>) -> Text {
    let sample = review
        .and_then(|review| review.assessment.cited())
        .map(|cited| &cited.evidence.read)
        .filter(|read| !read.boundary.verdict.is_whole());
    let next = match sample {
        _ if !outcome.is_final() => format!(
            " To keep waiting, call {WAIT_TOOL} with {{\"ticket\": {}}}, or repeat the identical call.",
            outcome.ticket
        ),
        Some(read) => {
            format!(" Your read with {} was {}.{}", read.call.tool.name, read.boundary.summary(), ways_on(read))
        }
        None => String::new(),
    };
    text_result(&format!("[Sightline] {}{next}", outcome.describe()), true)
}
