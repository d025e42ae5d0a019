//! The agent's side of the proxy: what is written to it, and what it has under way.

use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::META;
use crate::base::{Text, json};
use crate::mcp::frame::Frame;
use crate::mcp::{Ask, Failure, OnProgress};

type Callback = Box<dyn FnOnce() + Send + Sync>;

/// The start of a line, the payload that ends it, and what to do once it is written.
type Message = (String, Option<Text>, Option<Callback>);

pub(super) enum Reply {
    Result(Text),
    Error(Text),
    /// A reply, and what to do once it has been written.
    Then(Box<Reply>, Callback),
}

impl Reply {
    pub fn result(result: &Value) -> Reply {
        Reply::Result(Text::from(result))
    }

    pub fn error(code: i32, message: String) -> Reply {
        Reply::Error(Text::from(&json!({"code": code, "message": message})))
    }

    /// With the members that 2026-07-28 requires and an older server does not send. The rest keeps its bytes.
    pub fn modernised(self, method: &str) -> Reply {
        match self {
            Reply::Then(reply, then) => Reply::Then(Box::new(reply.modernised(method)), then),
            Reply::Result(result) => {
                let Some(members) = json::object(&result) else { return Reply::Result(result) };
                let cached = method.ends_with("/list") || method == "resources/read" || method == "server/discover";
                let required = [("resultType", "\"complete\""), ("ttlMs", "0"), ("cacheScope", "\"private\"")];
                let missing = required
                    .iter()
                    .take(if cached { 3 } else { 1 })
                    .filter(|(name, _)| json::member(&members, name).is_none());
                let added: Vec<String> = missing.map(|(name, value)| format!("\"{name}\":{value}")).collect();
                let joint = if members.is_empty() || added.is_empty() { "" } else { "," };
                Reply::Result(format!("{{{}{joint}{}", added.join(","), &result[1..]).into())
            }
            error => error,
        }
    }
}

impl From<Failure> for Reply {
    fn from(failure: Failure) -> Reply {
        match failure {
            Failure::Refused(error) => Reply::Error(error),
            other => Reply::error(-32603, format!("Sightline: {other}")),
        }
    }
}

#[derive(Default)]
struct State {
    /// The agent speaks 2026-07-28, where a server sends no requests and notifies only on a subscription.
    modern: bool,
    requests: HashMap<String, CancellationToken>,
    asked: HashMap<String, oneshot::Sender<Value>>,
    asks_made: u64,
    subscriptions: HashMap<String, Value>,
    outbox: Option<mpsc::UnboundedSender<Message>>,
}

pub(super) struct Downstream(Mutex<State>);

impl Downstream {
    pub fn new(writer: impl AsyncWrite + Unpin + Send + 'static) -> (Arc<Downstream>, JoinHandle<std::io::Result<()>>) {
        let (outbox, mut to_send) = mpsc::unbounded_channel::<Message>();
        let written = tokio::spawn(async move {
            let mut writer = BufWriter::with_capacity(1 << 16, writer);
            while let Some((head, payload, then)) = to_send.recv().await {
                writer.write_all(head.as_bytes()).await?;
                if let Some(payload) = payload {
                    // A result that came over HTTP may be laid out on several lines, and a line break ends a message here.
                    for piece in json::pieces(&payload) {
                        writer.write_all(piece.as_bytes()).await?;
                    }
                    writer.write_all(b"}").await?;
                }
                writer.write_all(b"\n").await?;
                writer.flush().await?;
                then.into_iter().for_each(|then| then());
            }
            Ok(())
        });
        (Arc::new(Downstream(Mutex::new(State { outbox: Some(outbox), ..State::default() }))), written)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no panic holds the lock")
    }

    fn send(&self, head: String, payload: Option<Text>, then: Option<Callback>) {
        self.state().outbox.iter().next().map(|outbox| outbox.send((head, payload, then)));
    }

    pub fn finish(&self) {
        self.state().outbox = None;
    }

    pub fn is_modern(&self) -> bool {
        self.state().modern
    }

    pub fn reply(&self, id: Option<&Text>, reply: Reply) {
        let (reply, then) = if let Reply::Then(reply, then) = reply { (*reply, Some(then)) } else { (reply, None) };
        let (member, payload) = match reply {
            Reply::Result(result) => ("result", result),
            Reply::Error(error) => ("error", error),
            nested @ Reply::Then(..) => return self.reply(id, nested),
        };
        self.send(format!(r#"{{"jsonrpc":"2.0","id":{},"{member}":"#, id.map_or("null", |id| id)), Some(payload), then);
    }

    pub fn notify(&self, method: &str, params: &Value) {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if !params.is_null() {
            message["params"] = params.clone();
        }
        self.send(message.to_string(), None, None);
    }

    /// Notes a request as under way, and returns what its cancellation sets.
    pub fn begin(&self, id: &Text, params: &Value) -> CancellationToken {
        let (mut state, cancel) = (self.state(), CancellationToken::new());
        state.modern = params["_meta"].get(format!("{META}protocolVersion")).is_some()
            || (state.modern && params.get("protocolVersion").is_none());
        state.requests.insert(id.to_string(), cancel.clone());
        cancel
    }

    pub fn end(&self, id: &Text, reply: Option<Reply>) {
        self.state().requests.remove(&**id);
        self.state().subscriptions.remove(&**id);
        reply.into_iter().for_each(|reply| self.reply(Some(id), reply));
    }

    pub fn cancel(&self, id: &str) {
        self.state().requests.get(id).inspect(|cancel| cancel.cancel());
    }

    /// Reports progress under the agent's own token. The numbers only rise, even where a hold comes before the work.
    pub fn progress(self: &Arc<Downstream>, token: &Value) -> Option<OnProgress> {
        let (agent, token, held) =
            (Arc::clone(self), Some(token.clone()).filter(|token| !token.is_null())?, Mutex::new(0.0));
        Some(Arc::new(move |mut params: Value| {
            let mut held = held.lock().expect("no panic holds the lock");
            if params["progress"].is_null() {
                *held += 1.0;
                params["progress"] = json!(*held);
            } else if *held > 0.0 {
                for name in ["progress", "total"] {
                    params[name].as_f64().inspect(|amount| params[name] = json!(amount + *held + 1.0));
                }
                params.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
            }
            params["progressToken"] = token.clone();
            agent.notify("notifications/progress", &params);
        }))
    }

    pub fn subscribe(&self, id: &Text, wanted: &Value) {
        self.state().subscriptions.insert(id.to_string(), wanted.clone());
        self.notify_on(id, "notifications/subscriptions/acknowledged", json!({ "notifications": wanted }));
    }

    fn notify_on(&self, subscription: &str, method: &str, mut params: Value) {
        *crate::request::place(&mut params, "/_meta") =
            json!({ format!("{META}subscriptionId"): serde_json::from_str::<Value>(subscription).unwrap_or_default() });
        self.notify(method, &params);
    }

    /// Passes a server's notification on, in the agent's era.
    pub fn relay(&self, method: &str, mut params: Value) {
        if let Some(Value::Object(meta)) = params.get_mut("_meta") {
            meta.retain(|key, _| !key.starts_with(META));
        }
        let list = method.strip_prefix("notifications/").and_then(|rest| rest.strip_suffix("/list_changed"));
        let is_update = method == "notifications/resources/updated";
        if (list.is_some() || is_update) && self.is_modern() {
            let wants = |wanted: &Value| match list {
                Some(list) => wanted[format!("{list}ListChanged")] == true,
                None => wanted["resourceSubscriptions"].as_array().is_some_and(|uris| uris.contains(&params["uri"])),
            };
            let ids: Vec<String> = self
                .state()
                .subscriptions
                .iter()
                .filter(|(_, wanted)| wants(wanted))
                .map(|(id, _)| id.clone())
                .collect();
            ids.iter().for_each(|id| self.notify_on(id, method, params.clone()));
        } else if !["notifications/subscriptions/", "notifications/tasks", "notifications/cancelled"]
            .iter()
            .any(|own| method.starts_with(own))
        {
            self.notify(method, &params);
        }
    }

    /// Puts a server's question to a legacy agent as a request.
    pub fn ask(&self, ask: Ask) {
        let mut state = self.state();
        state.asks_made += 1;
        let id = state.asks_made;
        state.asked.insert(id.to_string(), ask.reply);
        drop(state);
        let params = if ask.params.is_null() { json!({}) } else { ask.params };
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": ask.method, "params": params}).to_string(), None, None);
    }

    pub fn take_answer(&self, frame: &Frame) {
        let reply = frame.id.as_ref().and_then(|id| self.state().asked.remove(&*json::plain(id)));
        if let Some((reply, answer)) =
            reply.zip(frame.result.as_ref().and_then(|result| serde_json::from_str(result).ok()))
        {
            let _ = reply.send(answer);
        }
    }
}
