//! The stretch between a transport and rmcp. Results and progress go straight to their caller, and rmcp gets a stand-in.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetExtensions, GetMeta, RequestId, ServerJsonRpcMessage, ServerResult,
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::frame::Frame;
use super::rate::{Flow, MOST_A_SECOND, Rate};
use super::{Ask, Event, Failure, Options, Secrets};
use crate::base::Text;
use crate::base::json::{self, plain};
use crate::base::text::clip;

/// A traced message is kept up to this many characters.
const MOST_TRACED: usize = 20_000;
const LAST_WORDS: usize = 6;

pub(super) enum Update {
    Progress(Value),
    Reply(Result<Text, Failure>),
}

/// Travels with a request through rmcp, to say where its answer goes.
#[derive(Clone)]
pub(super) struct Slot {
    pub updates: mpsc::UnboundedSender<Update>,
    pub is_write: bool,
    /// rmcp must see this tool list, to make headers from it.
    pub typed: bool,
}

enum Waiter {
    Handshake,
    Caller(Slot, String),
}

#[derive(Default)]
struct State {
    waiting: HashMap<i64, Waiter>,
    hello: Option<Value>,
    last_words: VecDeque<String>,
    closed: Option<String>,
    lines: Rate,
    unasked: Rate,
}

pub(super) struct Wire {
    pub options: Options,
    pub secrets: Arc<Secrets>,
    /// Questions that a person has yet to answer. No timeout runs meanwhile.
    open_asks: AtomicUsize,
    state: Mutex<State>,
}

impl Wire {
    pub fn new(options: Options, secrets: Arc<Secrets>) -> Arc<Wire> {
        Arc::new(Wire { options, secrets, open_asks: AtomicUsize::new(0), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds the lock")
    }

    pub fn emit(&self, event: Event) {
        (self.options.events)(event);
    }

    /// Whether one more of `what` is within its limit.
    fn admits(&self, what: &str, rate: fn(&mut State) -> &mut Rate) -> bool {
        let flow = rate(&mut self.state()).count();
        if flow == Flow::Overflows {
            self.emit(Event::Log(format!("(over {MOST_A_SECOND} {what} in a second; the rest of them are dropped)")));
        }
        flow == Flow::Passes
    }

    pub fn log(&self, line: &str) {
        if !self.admits("lines", |state| &mut state.lines) {
            return;
        }
        let line = clip(&self.secrets.hide(line.trim_end()), 4000).into_owned();
        let mut state = self.state();
        state.last_words.push_back(clip(&line, 300).into_owned());
        if state.last_words.len() > LAST_WORDS {
            state.last_words.pop_front();
        }
        drop(state);
        self.emit(Event::Log(line));
    }

    fn trace(&self, outgoing: bool, text: &str) {
        if self.options.trace {
            let text = clip(&self.secrets.hide(&clip(text.trim_end(), 2 * MOST_TRACED)), MOST_TRACED).into_owned();
            self.emit(Event::Message { outgoing, text });
        }
    }

    /// Notes where a request's answer goes, and returns the message as text.
    pub fn outgoing(&self, message: &ClientJsonRpcMessage) -> String {
        if let ClientJsonRpcMessage::Request(request) = message
            && let RequestId::Number(id) = request.id
        {
            let token =
                request.request.get_meta().get_progress_token().map(|token| token.0.to_string()).unwrap_or_default();
            let slot = request.request.extensions().get::<Slot>().cloned();
            self.state().waiting.insert(id, slot.map_or(Waiter::Handshake, |slot| Waiter::Caller(slot, token)));
        }
        let text = serde_json::to_string(message).expect("a message is JSON");
        self.trace(true, &text);
        text
    }

    pub fn forget(&self, id: &RequestId) {
        if let RequestId::Number(id) = id {
            self.state().waiting.remove(id);
        }
    }

    /// Takes bytes from the server, and returns what rmcp is to see of them.
    pub fn incoming(&self, bytes: Vec<u8>) -> Vec<ServerJsonRpcMessage> {
        let line: Text = match String::from_utf8(bytes) {
            Ok(line) => line.into(),
            Err(error) => return self.malformed(&String::from_utf8_lossy(error.as_bytes()), "it is not UTF-8"),
        };
        // A banner printed without a line break is glued to the front of the next message.
        let glued = || {
            let at = line.find("{\"").filter(|at| *at > 0 && line.contains("\"jsonrpc\""))?;
            Frame::parse(&line.slice(&line[at..]))
                .ok()
                .filter(|frames| frames.iter().all(is_message))
                .inspect(|_| self.log(&line[..at]))
        };
        match Frame::parse(&line).or_else(|error| glued().ok_or(error)) {
            Ok(mut frames) if frames.iter().all(is_message) => {
                frames
                    .retain(|frame| frame.method.is_none() || self.admits("notifications", |state| &mut state.unasked));
                if !frames.is_empty() {
                    self.trace(false, &line);
                }
                frames.into_iter().filter_map(|frame| self.take(frame)).collect()
            }
            Ok(_) => self.malformed(&line, "it has neither a result nor an error"),
            Err(error) => self.malformed(&line, &error),
        }
    }

    /// Fails the call that a broken line answers, so that it does not hang. Any other line is the server's chatter.
    pub fn malformed(&self, line: &str, cause: &str) -> Vec<ServerJsonRpcMessage> {
        self.log(line);
        let head = clip(line, 200);
        let after_id = head.split_once("\"id\":").map(|(_, rest)| rest.trim_start_matches([' ', '"']));
        let named = after_id
            .and_then(|rest| rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())].parse().ok());
        let is_reply = line.contains("\"jsonrpc\"") || (head.starts_with('{') && head.contains("\"result\""));
        let first_member = head.split("\"id\"").next().is_some_and(|before| !before.contains("\"result\""));
        let ids = if is_reply && !head.contains("\"method\"") {
            named.filter(|_| first_member).map_or_else(|| self.all_waiting(), |id| vec![id])
        } else {
            Vec::new()
        };
        let message =
            format!("the server's reply is malformed ({cause}): {}", clip(&self.secrets.hide(head.trim_end()), 120));
        ids.into_iter().filter_map(|id| self.fail(id, Failure::Lost(message.clone()))).collect()
    }

    fn all_waiting(&self) -> Vec<i64> {
        self.state().waiting.keys().copied().collect()
    }

    /// Ends request `id` with `failure`.
    pub fn fail(&self, id: i64, failure: Failure) -> Option<ServerJsonRpcMessage> {
        let waiter = self.state().waiting.remove(&id)?;
        let error = match &failure {
            Failure::Refused(error) => serde_json::from_str(error).ok(),
            _ => None,
        };
        let error = error.unwrap_or_else(|| rmcp::ErrorData::internal_error(failure.to_string(), None));
        if let Waiter::Caller(slot, _) = waiter {
            let _ = slot.updates.send(Update::Reply(Err(failure)));
        }
        Some(ServerJsonRpcMessage::error(error, Some(RequestId::Number(id))))
    }

    fn take(&self, frame: Frame) -> Option<ServerJsonRpcMessage> {
        let id = frame.id.as_ref().and_then(|id| plain(id).parse::<i64>().ok());
        match (&frame.method, frame.error.clone(), frame.result.clone()) {
            (Some(method), ..) => self.take_call(method, &frame),
            (_, Some(error), _) => {
                // An error with no id can only be told apart when one request is waiting.
                let only =
                    || <[i64; 1]>::try_from(self.all_waiting()).ok().map(|[id]| id).filter(|_| frame.id.is_none());
                self.fail(id.or_else(only)?, Failure::Refused(self.secrets.hide(&error).into_owned().into()))
            }
            (_, _, result) => self.take_result(id?, result?),
        }
    }

    fn take_call(&self, method: &str, frame: &Frame) -> Option<ServerJsonRpcMessage> {
        let text = frame.params.as_deref().unwrap_or("null");
        let is_log = matches!(method, "notifications/message" | "notifications/progress");
        let params: Value =
            serde_json::from_str(&if is_log { self.secrets.hide(text) } else { text.into() }).unwrap_or_default();
        if let Some(id) = &frame.id {
            let request = match method {
                "ping" => rmcp::model::ServerRequest::PingRequest(Default::default()),
                _ => rmcp::model::ServerRequest::CustomRequest(rmcp::model::CustomRequest::new(method, Some(params))),
            };
            return Some(ServerJsonRpcMessage::request(request, serde_json::from_str(id).ok()?));
        }
        if method == "notifications/progress" {
            let token = json::plain_value(&params["progressToken"]);
            let state = self.state();
            let mut slots = state
                .waiting
                .values()
                .filter_map(|waiter| if let Waiter::Caller(slot, own) = waiter { Some((slot, own)) } else { None });
            let _ = slots.find(|(_, own)| **own == token)?.0.updates.send(Update::Progress(params));
        } else {
            self.emit(Event::Notification { method: method.to_owned(), params });
        }
        None
    }

    fn take_result(&self, id: i64, result: Text) -> Option<ServerJsonRpcMessage> {
        let waiter = self.state().waiting.remove(&id)?;
        let decoded = || serde_json::from_str::<Value>(&result).unwrap_or_default();
        let stand_in = match waiter {
            Waiter::Caller(slot, _) => {
                let listed = slot.typed.then(decoded).and_then(|list| {
                    let bare = |tool: &Value| {
                        json!({
                            "name": tool["name"],
                            "inputSchema": tool["inputSchema"].as_object().cloned().unwrap_or_default(),
                        })
                    };
                    serde_json::from_value(json!({
                        "tools": list["tools"].as_array()?.iter().map(bare).collect::<Value>(),
                    }))
                    .ok()
                });
                let _ = slot.updates.send(Update::Reply(Ok(result.clone())));
                Ok(listed.map_or(ServerResult::empty(()), ServerResult::ListToolsResult))
            }
            // rmcp refuses a greeting with a missing field, so it is given only what it needs.
            Waiter::Handshake => {
                let hello = decoded();
                let stand_in = match hello.get("supportedVersions") {
                    Some(versions) => serde_json::from_value(json!({
                        "resultType": "complete",
                        "supportedVersions": versions,
                        "capabilities": {},
                        "ttlMs": 0,
                        "cacheScope": "private",
                    }))
                    .map(ServerResult::DiscoverResult),
                    None => serde_json::from_value(json!({
                        "protocolVersion": hello["protocolVersion"],
                        "capabilities": {},
                        "serverInfo": {"name": "", "version": ""},
                    }))
                    .map(ServerResult::InitializeResult),
                };
                self.state().hello = Some(hello);
                stand_in
            }
        };
        Some(match stand_in {
            Ok(result) => ServerJsonRpcMessage::response(result, RequestId::Number(id)),
            Err(_) => ServerJsonRpcMessage::error(
                rmcp::ErrorData::invalid_request("its greeting names no protocol version", None),
                Some(RequestId::Number(id)),
            ),
        })
    }

    pub fn hello(&self) -> Value {
        self.state().hello.clone().unwrap_or_default()
    }

    /// Puts a server's question to whoever listens. `None` is a refusal.
    pub async fn ask(&self, method: String, params: Value) -> Option<Value> {
        let (reply, answer) = oneshot::channel();
        let _open = self.pause_timeouts();
        self.emit(Event::Ask(Ask { method, params, reply }));
        answer.await.ok()
    }

    pub fn pause_timeouts(&self) -> impl Drop + '_ {
        struct Open<'a>(&'a AtomicUsize);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.open_asks.fetch_add(1, Ordering::Relaxed);
        Open(&self.open_asks)
    }

    /// Resolves once the timeout has passed with no person being waited for.
    pub async fn timeout(&self) {
        let mut paused = true;
        while paused {
            paused = self.open_asks.load(Ordering::Relaxed) > 0;
            tokio::time::sleep(self.options.timeout).await;
            paused |= self.open_asks.load(Ordering::Relaxed) > 0;
        }
    }

    /// `reason`, with the last things that the server printed.
    pub fn with_last_words(&self, reason: &str) -> String {
        let state = self.state();
        let words: String = state.last_words.iter().map(|line| format!("\n  {line}")).collect();
        if words.is_empty() { reason.to_owned() } else { format!("{reason}. Its last output:{words}") }
    }

    /// Marks the connection as gone, and fails every request that waits on it.
    pub fn close(&self, reason: &str) -> Vec<ServerJsonRpcMessage> {
        let reason = self.with_last_words(reason);
        if self.state().closed.replace(reason.clone()).is_none() {
            self.emit(Event::Closed(reason.clone()));
        }
        self.all_waiting().into_iter().filter_map(|id| self.fail(id, Failure::Lost(reason.clone()))).collect()
    }

    /// Marks the connection as closed from this side, so that the server's leaving is no news.
    pub fn hang_up(&self) {
        self.state().closed.get_or_insert("Sightline closed the connection".into());
    }

    pub fn closed(&self) -> Option<String> {
        self.state().closed.clone()
    }
}

fn is_message(frame: &Frame) -> bool {
    frame.method.is_some() || frame.error.is_some() || (frame.id.is_some() && frame.result.is_some())
}

/// A request's id, and whether it is a write or the discovery probe.
pub(super) fn describe(message: &ClientJsonRpcMessage) -> (Option<i64>, bool, bool) {
    let ClientJsonRpcMessage::Request(request) = message else { return (None, false, false) };
    let id = if let RequestId::Number(id) = request.id { Some(id) } else { None };
    let is_write = request.request.extensions().get::<Slot>().is_some_and(|slot| slot.is_write);
    (id, is_write, matches!(request.request, ClientRequest::DiscoverRequest(_)))
}
