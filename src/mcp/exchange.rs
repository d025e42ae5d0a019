//! Requests on an open connection: timeouts, cancellation, lists in pages, and results that are not yet final.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{
    ClientNotification, ClientRequest, CustomNotification, CustomRequest, RequestMetaObject, ServerResult,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::wire::{Slot, Update, Wire};
use super::{Connection, Failure};
use crate::base::{Text, json};
use crate::gate::Permit;

const MOST_LIST_PAGES: usize = 1000;
const MOST_LIST_BYTES: usize = 32 << 20;
const MOST_INPUT_ROUNDS: usize = 16;
/// A larger result is final, so it is not searched for `input_required` or a task.
const MOST_INTERIM_BYTES: usize = 4 << 20;

/// Takes the parameters of each progress notification.
pub type OnProgress = Arc<dyn Fn(Value) + Send + Sync>;

/// Tells the server to stop if the request is dropped before its answer.
struct Pending<'a>(&'a Wire, Option<RequestHandle<RoleClient>>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.1.take(), tokio::runtime::Handle::try_current()) {
            self.0.forget(&handle.id);
            runtime.spawn(handle.cancel(Some("the client stopped waiting".into())));
        }
    }
}

impl Connection {
    /// Sends the call that `permit` names, once. Dropping the future cancels it.
    pub async fn call(&self, permit: Permit, meta: &Value, progress: Option<&OnProgress>) -> Result<Text, Failure> {
        let call = permit.call();
        let mut params = json!({"name": call.tool.name, "arguments": call.arguments, "_meta": meta});
        if !self.hello.is_modern() && call.tool.definition["execution"]["taskSupport"] == "required" {
            params["task"] = json!({});
        }
        self.wrote.fetch_or(permit.is_write(), Ordering::Relaxed);
        self.converse("tools/call", params, permit.is_write(), progress).await
    }

    /// Any request but a tool call, which needs a permit.
    pub async fn request(&self, method: &str, params: Value, progress: Option<&OnProgress>) -> Result<Text, Failure> {
        if method == "tools/call" {
            return Err(Failure::NotSent("a tool call needs a permit".into()));
        }
        self.converse(method, params, false, progress).await
    }

    pub async fn notify(&self, method: &str, params: Option<Value>) {
        let _ = self
            .peer
            .send_notification(ClientNotification::CustomNotification(CustomNotification::new(method, params)))
            .await;
    }

    /// Every item of a list, over all of its pages.
    pub async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, Failure> {
        let (mut items, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        for _ in 0..MOST_LIST_PAGES {
            let page = self.request(method, params.clone(), None).await?;
            bytes += page.len();
            if bytes > MOST_LIST_BYTES {
                return Err(Failure::Lost(format!(
                    "the answer to {method} is over the limit of {} MiB",
                    MOST_LIST_BYTES >> 20
                )));
            }
            let mut page: Value = serde_json::from_str(&page)
                .map_err(|error| Failure::Lost(format!("the answer to {method} cannot be read: {error}")))?;
            let Some(Value::Array(listed)) = page.get_mut(key).map(Value::take) else {
                return Err(Failure::Lost(format!("the answer to {method} has no list of {key}")));
            };
            items.extend(listed);
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) if params["cursor"] == cursor => {
                    return Err(Failure::Lost(format!("{method} gave the same cursor twice")));
                }
                Some(cursor) => params["cursor"] = cursor.into(),
                None => return Ok(items),
            }
        }
        Err(Failure::Lost(format!("{method} did not end within the limit of {MOST_LIST_PAGES} pages")))
    }

    /// Keeps a 2026-07-28 subscription open. Its notifications arrive as events.
    pub async fn listen(&self, notifications: Value) {
        let _ = self.exchange("subscriptions/listen", json!({ "notifications": notifications }), false, None).await;
    }

    /// One request to its final result, through any questions and any task.
    async fn converse(
        &self,
        method: &str,
        mut params: Value,
        is_write: bool,
        progress: Option<&OnProgress>,
    ) -> Result<Text, Failure> {
        for round in 0..MOST_INPUT_ROUNDS {
            let sent_before = |failure| if round > 0 { lost(failure) } else { failure };
            let result = self.exchange(method, params.clone(), is_write, progress).await.map_err(sent_before)?;
            let Some(interim) = interim(&result) else { return Ok(result) };
            if interim["resultType"] != "input_required" {
                return self.follow(interim.get("task").unwrap_or(&interim), progress).await;
            }
            let answers = self.answer(&interim["inputRequests"]).await?;
            for (name, value) in [("inputResponses", answers), ("requestState", interim["requestState"].clone())] {
                params[name] = value;
            }
            params.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
        }
        Err(Failure::Lost(format!("the server asked for input more than {MOST_INPUT_ROUNDS} times")))
    }

    async fn answer(&self, requests: &Value) -> Result<Value, Failure> {
        let mut answers = Value::Null;
        for (key, request) in requests.as_object().into_iter().flatten() {
            let method = json::plain_value(&request["method"]);
            let answer = self.wire.ask(method.clone(), request["params"].clone()).await;
            answers[key] = answer
                .ok_or_else(|| Failure::Lost(format!("the server needs an answer to {method}, and none was given")))?;
        }
        Ok(answers)
    }

    async fn follow(&self, task: &Value, progress: Option<&OnProgress>) -> Result<Text, Failure> {
        let id = json!({"taskId": task["taskId"]});
        let (peer, cancel) = (self.peer.clone(), CustomRequest::new("tasks/cancel", Some(id.clone())));
        let abandoned = tokio_util::sync::CancellationToken::new();
        let (signal, guard) = (abandoned.clone(), abandoned.drop_guard());
        let canceller = tokio::spawn(async move {
            signal.cancelled().await;
            let _ = peer.send_request(ClientRequest::CustomRequest(cancel)).await;
        });
        let (mut state, mut polls) = (task.clone(), 0);
        let result = loop {
            let wait =
                state["pollIntervalMs"].as_u64().or(state["pollInterval"].as_u64()).unwrap_or(250).clamp(20, 5000);
            tokio::time::sleep(Duration::from_millis(if polls == 0 { 0 } else { wait })).await;
            let raw = self.exchange("tasks/get", id.clone(), false, None).await.map_err(lost)?;
            let part =
                |name| json::object(&raw).and_then(|members| json::member(&members, name)).map(|part| raw.slice(part));
            (state, polls) = (serde_json::from_str(&raw).unwrap_or_default(), polls + 1);
            progress.inspect(|report| {
                report(json!({"progress": polls, "message": state.get("statusMessage").unwrap_or(&state["status"])}))
            });
            match (state["status"].as_str().unwrap_or_default(), self.hello.is_modern()) {
                ("working", _) => {}
                ("input_required", true) => {
                    let update = json!({
                        "taskId": task["taskId"],
                        "inputResponses": self.answer(&state["inputRequests"]).await?,
                    });
                    self.exchange("tasks/update", update, false, None).await.map_err(lost)?;
                }
                ("completed" | "failed" | "input_required", false) => {
                    break self.exchange("tasks/result", id.clone(), false, progress).await;
                }
                (status, _) => {
                    break part("result").ok_or_else(|| {
                        part("error").map_or(Failure::Lost(format!("the task ended as \"{status}\"")), Failure::Refused)
                    });
                }
            }
        };
        canceller.abort();
        drop(guard);
        result
    }

    async fn exchange(
        &self,
        method: &str,
        mut params: Value,
        is_write: bool,
        progress: Option<&OnProgress>,
    ) -> Result<Text, Failure> {
        let gone = || self.wire.closed().unwrap_or("the connection is closed".into());
        if self.is_closed() {
            return Err(Failure::NotSent(gone()));
        }
        let meta = params.as_object_mut().and_then(|members| members.shift_remove("_meta"));
        let mut options = PeerRequestOptions::no_options();
        options.meta = meta.and_then(|meta| serde_json::from_value::<RequestMetaObject>(meta).ok());
        let (updates, mut updated) = mpsc::unbounded_channel();
        let typed = method == "tools/list" && self.over_http && self.hello.is_modern();
        let mut request = CustomRequest::new(method, Some(params));
        request.extensions.insert(Slot { updates, is_write, typed });
        let handle = self.peer.send_request_with_option(ClientRequest::CustomRequest(request), options).await;
        let mut pending = Pending(&self.wire, Some(handle.map_err(|_| Failure::NotSent(gone()))?));
        let answered = &mut pending.1.as_mut().expect("just set").rx;
        let reply = loop {
            tokio::select! {
                biased;
                Some(update) = updated.recv() => match update {
                    Update::Progress(params) => drop(progress.inspect(|report| report(params))),
                    Update::Reply(Ok(list)) if typed => break Ok(match answered.await {
                        Ok(Ok(ServerResult::ListToolsResult(kept))) => only_tools(&list, &kept.tools),
                        _ => list,
                    }),
                    Update::Reply(reply) => break reply,
                },
                ended = &mut *answered => break match std::iter::from_fn(|| updated.try_recv().ok()).last() {
                    Some(Update::Reply(reply)) => reply,
                    _ => {
                        let lost = ended.ok().and_then(Result::err).map(|error| format!("the answer was lost: {error}"));
                        Err(Failure::Lost(self.wire.closed().or(lost).unwrap_or_else(gone)))
                    }
                },
                () = self.wire.timeout(), if method != "subscriptions/listen" => {
                    let waited = self.wire.options.timeout;
                    return Err(Failure::Lost(format!("no answer and no progress for {waited:?}, so the call was \
                        cancelled. --timeout allows longer")));
                }
            }
        };
        pending.1.take().inspect(|handle| self.wire.forget(&handle.id));
        reply
    }
}

/// Once part of a conversation has reached the server, a later failure says nothing of what it did.
fn lost(failure: Failure) -> Failure {
    if let Failure::NotSent(reason) = failure { Failure::Lost(reason) } else { failure }
}

/// The result, decoded, if it asks for input or names a task.
fn interim(result: &str) -> Option<Value> {
    let has = |word: &str| memchr::memmem::find(result.as_bytes(), word.as_bytes()).is_some();
    let result: Value = (result.len() < MOST_INTERIM_BYTES && (has("\"input_required\"") || has("\"taskId\"")))
        .then(|| serde_json::from_str(result).ok())??;
    let is_task =
        result["resultType"] == "task" || (result["task"]["taskId"].is_string() && result.get("content").is_none());
    (is_task || result["resultType"] == "input_required").then_some(result)
}

/// The list without the tools that rmcp turned down for their header annotations, as the specification requires.
fn only_tools(list: &Text, kept: &[rmcp::model::Tool]) -> Text {
    let mut page: Value = serde_json::from_str(list).unwrap_or_default();
    let names: foldhash::HashSet<&str> = kept.iter().map(|tool| &*tool.name).collect();
    if let Some(Value::Array(tools)) = page.get_mut("tools") {
        tools.retain(|tool| tool["name"].as_str().is_some_and(|name| names.contains(name)));
    }
    Text::from(&page)
}
