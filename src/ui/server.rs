//! What a server offers, and making one request of it for the screen.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::entry::Shown;
use super::form::Offer;
use crate::base::json::plain_value;
use crate::boundary::{Read, text_result};
use crate::request::{Call, Tool};
use crate::session::{Context, Outcome, Session};

/// Tools, and resources and prompts in the shape of tools.
pub async fn offers(server: usize, session: &Session) -> Result<Vec<Offer>> {
    let mut offers: Vec<Offer> = session
        .client
        .tools(true)
        .await?
        .iter()
        .map(|tool| Offer { server, method: "tools/call", tool: Arc::clone(tool) })
        .collect();
    let lists = [
        ("resources", "resources/list", "resources", "resources/read"),
        ("resources", "resources/templates/list", "resourceTemplates", "resources/read"),
        ("prompts", "prompts/list", "prompts", "prompts/get"),
    ];
    for (_, list, key, method) in
        lists.into_iter().filter(|(capability, ..)| session.client.hello.capabilities.get(capability).is_some())
    {
        for listed in session.client.connection().await?.list(list, key).await.unwrap_or_default() {
            let name = ["uri", "uriTemplate", "name"].iter().find_map(|key| listed[key].as_str()).unwrap_or_default();
            let variables = name
                .split('{')
                .skip(1)
                .filter_map(|rest| Some(json!({"name": rest.split_once('}')?.0, "required": true})));
            let arguments: Vec<Value> =
                listed["arguments"].as_array().into_iter().flatten().cloned().chain(variables).collect();
            let properties: serde_json::Map<String, Value> = arguments
                .iter()
                .map(|argument| {
                    (
                        plain_value(&argument["name"]),
                        json!({"type": "string", "description": plain_value(&argument["description"])}),
                    )
                })
                .collect();
            let required: Vec<&Value> = arguments
                .iter()
                .filter(|argument| argument["required"] == true)
                .map(|argument| &argument["name"])
                .collect();
            let definition = json!({
                "name": name,
                "description": listed["description"],
                "inputSchema": {"properties": properties, "required": required},
            });
            offers.push(Offer { server, method, tool: Tool::new(definition, &[]) });
        }
    }
    Ok(offers)
}

/// Reads a resource or gets a prompt.
pub async fn fetch(session: &Session, method: &str, call: Call, context: &Context) -> Result<Arc<Read>> {
    let values = call.arguments.as_object().into_iter().flatten();
    let uri = values
        .fold(call.tool.name.clone(), |uri, (name, value)| uri.replace(&format!("{{{name}}}"), &plain_value(value)));
    let params = if method == "prompts/get" {
        json!({"name": call.tool.name, "arguments": call.arguments})
    } else {
        json!({ "uri": uri })
    };
    let result = session.client.connection().await?.request(method, params, context.progress.as_ref()).await?;
    if method != "prompts/get" {
        return Ok(Read::judge(call, result));
    }
    // A prompt's messages hold content blocks, which display as a tool's do.
    let mut prompt: Value = serde_json::from_str(&result)?;
    prompt["content"] =
        prompt["messages"].as_array().into_iter().flatten().map(|message| message["content"].clone()).collect();
    Ok(Read::judge(call, (&prompt).into()))
}

/// Waits for a held write's outcome. Cancelling withdraws it, unless it has been sent.
pub async fn outcome(
    session: &Arc<Session>,
    ticket: i64,
    call: Call,
    context: &Context,
    cancel: &CancellationToken,
) -> Result<(Option<Outcome>, Box<Shown>)> {
    let mut outcome = match cancel.run_until_cancelled(session.wait(ticket, None, context)).await {
        Some(outcome) => outcome?,
        None => {
            session.journal.withdraw(ticket, "you withdrew it")?;
            session.wait(ticket, None, context).await?
        }
    };
    if !outcome.is_final() && session.journal.withdraw(ticket, &outcome.note)? {
        outcome.state = crate::journal::State::Withdrawn;
    }
    let _ = session.journal.deliver(ticket);
    let read = Read::judge(call, outcome.result.clone().unwrap_or_else(|| text_result(&outcome.describe(), true)));
    Ok((Some(outcome), Shown::new(crate::narrow::Completion::of_one(&read, None), Err("it is a write".into()))))
}
