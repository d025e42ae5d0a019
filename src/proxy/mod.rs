//! A stdio MCP server in front of another. It relays in either protocol era, holds writes, and marks partial reads.

mod agent;
mod asks;
mod calls;
mod notices;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::agent::{Downstream, Reply};
use self::asks::Asks;
use crate::base::words::among;
use crate::base::{Text, json};
use crate::config::{Server, Settings};
use crate::journal::Agent;
use crate::mcp::frame::{self, Frame};
use crate::mcp::{Event, Failure, MOST_MESSAGE_BYTES, VERSIONS};
use crate::session::{Client, Presence, Session};

/// Methods that pass as they are. Any other might be a write by another name, so it is refused.
const RELAYED: &str = "resources/list resources/templates/list resources/read resources/subscribe resources/unsubscribe
    prompts/list prompts/get completion/complete logging/setLevel";
/// After the agent closes its end, reads under way get this long to finish.
const PARTING: Duration = Duration::from_secs(3);
const META: &str = "io.modelcontextprotocol/";

pub struct Options {
    pub server: Server,
    pub settings: Arc<Settings>,
    /// Without one, the agent is the process that started the proxy.
    pub agent: Option<String>,
    pub hold: Duration,
}

struct Proxy {
    options: Options,
    agent: Arc<Downstream>,
    asks: Arc<Asks>,
    session: OnceCell<(Arc<Session>, AbortOnDropHandle<()>)>,
    /// The agent has closed its end, so nobody waits for a held write any more.
    gone: CancellationToken,
    /// A legacy agent's resource subscriptions on a 2026-07-28 server.
    subscriptions: std::sync::Mutex<foldhash::HashMap<String, AbortOnDropHandle<()>>>,
}

/// Serves one agent until it closes `reader` or `stop` resolves.
pub async fn run(
    options: Options,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin + Send + 'static,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let (agent, written) = Downstream::new(writer);
    let asks = Asks::new(&agent);
    let proxy = Arc::new(Proxy {
        options,
        agent,
        asks,
        session: OnceCell::new(),
        gone: CancellationToken::new(),
        subscriptions: Default::default(),
    });
    let tasks = TaskTracker::new();
    let reading = async {
        let mut reader = BufReader::with_capacity(1 << 16, reader);
        while let Ok(Some(line)) = frame::read_line(&mut reader, MOST_MESSAGE_BYTES).await {
            if line.too_long {
                let _ = frame::skip_line(&mut reader).await;
                proxy.agent.reply(
                    None,
                    Reply::error(-32600, format!("a message may be at most {} MiB", MOST_MESSAGE_BYTES >> 20)),
                );
                continue;
            }
            match String::from_utf8(line.bytes)
                .map_err(|error| error.to_string())
                .and_then(|line| Frame::parse(&line.into()))
            {
                Ok(frames) => frames.into_iter().for_each(|frame| proxy.take(frame, &tasks)),
                Err(error) => {
                    proxy.agent.reply(None, Reply::error(-32700, format!("the message is not JSON-RPC: {error}")))
                }
            }
        }
    };
    let parting = tokio::select! { () = reading => PARTING, () = stop => Duration::ZERO };
    proxy.gone.cancel();
    tasks.close();
    let _ = tokio::time::timeout(parting, tasks.wait()).await;
    if let Some((session, jobs)) = proxy.session.get() {
        jobs.abort();
        session.close().await;
    }
    proxy.agent.finish();
    let _ = tokio::time::timeout(PARTING, written).await;
    Ok(())
}

impl Proxy {
    fn take(self: &Arc<Proxy>, frame: Frame, tasks: &TaskTracker) {
        let (proxy, params) = (Arc::clone(self), frame.params());
        match (frame.method.clone(), frame.id.clone(), params) {
            (None, ..) => self.agent.take_answer(&frame),
            (Some(method), None, Ok(params)) if method == "notifications/cancelled" => {
                self.agent.cancel(&params["requestId"].to_string())
            }
            (Some(method), None, _) if method == "notifications/roots/list_changed" => drop(tasks.spawn(async move {
                if let Some((session, _)) = proxy.session.get()
                    && let Ok(connection) = session.client.connection().await
                    && !connection.hello.is_modern()
                {
                    connection.notify(&method, None).await;
                }
            })),
            (Some(_), None, _) => {}
            (Some(method), Some(id), Ok(params @ (Value::Object(_) | Value::Null))) => {
                let cancel = self.agent.begin(&id, &params);
                tasks.spawn(async move {
                    let modern = params["_meta"].get(format!("{META}protocolVersion")).is_some();
                    let reply = proxy.answer(&id, &method, params, &cancel).await;
                    proxy.agent.end(
                        &id,
                        reply
                            .filter(|_| !cancel.is_cancelled())
                            .map(|reply| if modern { reply.modernised(&method) } else { reply }),
                    );
                });
            }
            (_, id, params) => self.agent.reply(
                id.as_ref(),
                Reply::error(
                    -32602,
                    params.map_or_else(
                        |error| format!("the parameters cannot be read: {error}"),
                        |_| "the parameters are not an object".into(),
                    ),
                ),
            ),
        }
    }

    /// `None` if the request was cancelled.
    async fn answer(
        self: &Arc<Proxy>,
        id: &Text,
        method: &str,
        mut params: Value,
        cancel: &CancellationToken,
    ) -> Option<Reply> {
        let asked = params["_meta"][format!("{META}protocolVersion")].clone();
        if !asked.is_null() && asked != VERSIONS[0] {
            let error = json!({
                "code": -32022,
                "message": "unsupported protocol version",
                "data": {"supported": VERSIONS, "requested": asked},
            });
            return Some(Reply::Error(Text::from(&error)));
        } else if method == "ping" {
            return Some(Reply::result(&json!({})));
        }
        let session = match self.session(&params).await {
            Ok(session) => session,
            Err(error) => return Some(Reply::error(-32603, format!("Sightline: {error:#}"))),
        };
        match method {
            "initialize" | "server/discover" => Some(Reply::result(&greeting(&session, method, &params))),
            "tools/list" => Some(
                session
                    .client
                    .tools(true)
                    .await
                    .map_or_else(Reply::from, |tools| Reply::result(&notices::tool_list(&tools))),
            ),
            "subscriptions/listen" => self.listen(&session, id, &params["notifications"], cancel).await,
            _ if method == "tools/call" || among(method, RELAYED) => {
                let (progress, resumed) =
                    (self.agent.progress(&params["_meta"]["progressToken"]), self.asks.resumed(&mut params, cancel));
                if let Some(Value::Object(meta)) = params.get_mut("_meta") {
                    meta.retain(|key, _| {
                        key != "progressToken" && (!key.starts_with(META) || key.ends_with("logLevel"))
                    });
                }
                let (proxy, method, stop) = (Arc::clone(self), method.to_owned(), cancel.clone());
                let work = async move {
                    match method.as_str() {
                        "tools/call" => proxy.call(&session, params, progress, &stop).await,
                        _ => stop.run_until_cancelled(proxy.relay(&session, &method, params, progress)).await,
                    }
                };
                if asked.is_null() { work.await } else { self.asks.run(resumed, work, cancel).await }
            }
            _ => Some(Reply::error(-32601, format!("Sightline does not relay {method}"))),
        }
    }

    /// The session, opened on the agent's first request so that the server is told what the agent can do.
    async fn session(&self, params: &Value) -> Result<Arc<Session>> {
        let open = async || {
            let either = |legacy: &str, modern: &str| {
                params.get(legacy).unwrap_or(&params["_meta"][format!("{META}{modern}")]).clone()
            };
            let mut capabilities =
                either("capabilities", "clientCapabilities").as_object().cloned().unwrap_or_default();
            capabilities.retain(|name, _| among(name, "elicitation sampling roots"));
            let (downstream, asks) = (Arc::clone(&self.agent), Arc::clone(&self.asks));
            let mut presence = Presence::new(move |event| match event {
                Event::Log(line) | Event::Closed(line) => crate::cli::complain(&line),
                Event::Notification { method, params } => downstream.relay(&method, params),
                Event::Ask(ask) => asks.put(ask),
                Event::Message { .. } | Event::Login(_) => {}
            });
            capabilities.insert("extensions".into(), presence.capabilities["extensions"].take());
            (presence.capabilities, presence.listens) = (capabilities.into(), true);
            let Options { server, settings, agent, .. } = &self.options;
            let mut agent = agent.as_deref().map_or_else(Agent::parent, Agent::named);
            if let (None, Some(name)) = (&self.options.agent, either("clientInfo", "clientInfo")["name"].as_str()) {
                agent.name = crate::base::text::clip(name, 40).into_owned();
            }
            let journal = settings.journal()?;
            let session = Session::new(Client::open(server.clone(), settings, presence).await?, journal, &agent)?;
            let jobs = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&session).serve_jobs()));
            anyhow::Ok((session, jobs))
        };
        Ok(Arc::clone(&self.session.get_or_try_init(open).await?.0))
    }

    async fn relay(
        &self,
        session: &Session,
        method: &str,
        params: Value,
        progress: Option<crate::mcp::OnProgress>,
    ) -> Reply {
        let relayed = async {
            let connection = session.client.connection().await?;
            if !connection.hello.is_modern()
                || !among(method, "resources/subscribe resources/unsubscribe logging/setLevel")
            {
                return connection
                    .request(method, if params.is_null() { json!({}) } else { params }, progress.as_ref())
                    .await;
            }
            let (uri, mut subscriptions) =
                (json::plain_value(&params["uri"]), self.subscriptions.lock().expect("no panic holds the lock"));
            subscriptions.remove(&uri);
            if method == "resources/subscribe" {
                let wanted = json!({"resourceSubscriptions": [uri]});
                subscriptions
                    .insert(uri, AbortOnDropHandle::new(tokio::spawn(async move { connection.listen(wanted).await })));
            }
            Ok::<Text, Failure>("{}".to_owned().into())
        };
        relayed.await.map_or_else(Reply::from, Reply::Result)
    }

    /// A 2026-07-28 agent's subscription, open until it is cancelled.
    async fn listen(&self, session: &Session, id: &Text, wanted: &Value, cancel: &CancellationToken) -> Option<Reply> {
        for uri in wanted["resourceSubscriptions"].as_array().into_iter().flatten() {
            self.relay(session, "resources/subscribe", json!({ "uri": uri }), None).await;
        }
        self.agent.subscribe(id, wanted);
        tokio::select! { () = cancel.cancelled() => None, () = self.gone.cancelled() => None }
    }
}

fn greeting(session: &Session, method: &str, params: &Value) -> Value {
    let hello = &session.client.hello;
    let mut capabilities = hello.capabilities.as_object().cloned().unwrap_or_default();
    capabilities.retain(|name, _| among(name, "tools resources prompts completions logging"));
    capabilities.entry("tools").or_insert(json!({}));
    let info = if hello.info["name"].is_string() && hello.info["version"].is_string() {
        hello.info.clone()
    } else {
        json!({"name": session.client.label, "version": "0"})
    };
    let mut greeting = match method {
        "initialize" => {
            json!({
                "protocolVersion": VERSIONS[1..].iter().find(|known| params["protocolVersion"] == **known).unwrap_or(&VERSIONS[1]),
                "serverInfo": info,
            })
        }
        _ => json!({"supportedVersions": VERSIONS, "_meta": {format!("{META}serverInfo"): info}}),
    };
    greeting["capabilities"] = capabilities.into();
    if hello.instructions.is_string() {
        greeting["instructions"] = hello.instructions.clone();
    }
    greeting
}
