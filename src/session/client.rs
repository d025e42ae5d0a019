//! A connection that comes back after it drops, and the server's tools as they are now.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Context;
use crate::base::{Text, text};
use crate::config::{Server, Settings};
use crate::gate::Permit;
use crate::mcp::{Connection, Event, Failure, Hello, Options, Secrets};
use crate::request::{Tool, profile};

/// Who is on this side of the connection.
#[derive(Clone)]
pub struct Presence {
    pub capabilities: Value,
    /// A person can finish a login.
    pub may_log_in: bool,
    /// The connection lasts, so changes to the server's lists matter.
    pub listens: bool,
    pub trace: bool,
    pub events: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Presence {
    /// A client that can put forms and links to a person, and follows tasks.
    pub fn new(events: impl Fn(Event) + Send + Sync + 'static) -> Presence {
        let capabilities =
            json!({"elicitation": {"form": {}, "url": {}}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
        Presence { capabilities, may_log_in: false, listens: false, trace: false, events: Arc::new(events) }
    }
}

type Listener = Option<AbortOnDropHandle<()>>;

pub struct Client {
    pub server: Server,
    pub settings: Arc<Settings>,
    /// The configured name, or else what the server calls itself.
    pub label: String,
    pub hello: Hello,
    pub secrets: Arc<Secrets>,
    options: Options,
    listens: bool,
    connection: Mutex<(Arc<Connection>, Listener)>,
    tools: Mutex<Arc<Vec<Arc<Tool>>>>,
    stale: Arc<AtomicBool>,
    ended: AtomicBool,
}

impl Client {
    pub async fn open(server: Server, settings: &Arc<Settings>, presence: Presence) -> Result<Client> {
        let (stale, Presence { capabilities, may_log_in, listens, trace, events }) =
            (Arc::new(AtomicBool::new(true)), presence);
        let changed = Arc::clone(&stale);
        let events = Arc::new(move |event: Event| {
            if matches!(&event, Event::Notification { method, .. } if method == "notifications/tools/list_changed")
                || matches!(event, Event::Closed(_))
            {
                changed.store(true, Ordering::SeqCst);
            }
            events(event);
        });
        let (timeout, protocol) = (Duration::from_secs_f64(settings.timeout), settings.protocol.clone());
        let options = Options { timeout, protocol, capabilities, tokens: settings.tokens(), may_log_in, trace, events };
        let secrets = Arc::new(Secrets::of(&server.target));
        let connection = connect(&server, &options, &secrets, listens)
            .await
            .with_context(|| format!("cannot connect to {}", server.label()))?;
        let hello = connection.0.hello.clone();
        let own_name =
            hello.info["name"].as_str().filter(|name| !name.is_empty()).map(|name| text::clip(name, 40).into_owned());
        let label = server.name.clone().or(own_name).unwrap_or_else(|| server.label());
        let (settings, connection, tools) = (Arc::clone(settings), Mutex::new(connection), Mutex::default());
        Ok(Client {
            server,
            settings,
            label,
            hello,
            secrets,
            options,
            listens,
            connection,
            tools,
            stale,
            ended: false.into(),
        })
    }

    /// The open connection, or a new one if it has dropped.
    pub async fn connection(&self) -> Result<Arc<Connection>, Failure> {
        let mut current = self.connection.lock().await;
        if current.0.is_closed() && !self.ended.load(Ordering::SeqCst) {
            current.0.close().await;
            let reopened = connect(&self.server, &self.options, &self.secrets, self.listens).await;
            *current =
                reopened.map_err(|error| Failure::NotSent(format!("cannot reconnect to {}: {error:#}", self.label)))?;
            self.stale.store(true, Ordering::SeqCst);
        }
        Ok(Arc::clone(&current.0))
    }

    pub(super) async fn call(&self, permit: Permit, context: &Context) -> Result<Text, Failure> {
        self.connection().await?.call(permit, &context.meta, context.progress.as_ref()).await
    }

    /// The server's tools. They are asked for again if `fresh`, or if the server has said that they changed.
    pub async fn tools(&self, fresh: bool) -> Result<Arc<Vec<Arc<Tool>>>, Failure> {
        let mut tools = self.tools.lock().await;
        if fresh || self.stale.load(Ordering::SeqCst) || tools.is_empty() {
            // Until the new list is in, the old one must not be trusted, even if this future is dropped.
            *tools = Arc::default();
            let listed = match self.list_tools().await {
                Err(Failure::Lost(reason)) if reason.contains("ended the session") => self.list_tools().await,
                Err(Failure::Refused(_)) if self.hello.capabilities.get("tools").is_none() => Ok(Vec::new()),
                listed => listed,
            };
            let profiles = profile::for_server(&self.settings.profiles, &self.label);
            *tools = Arc::new(
                listed?
                    .into_iter()
                    .filter(|tool| tool["name"].is_string())
                    .map(|tool| Tool::new(tool, &profiles))
                    .collect(),
            );
        }
        Ok(Arc::clone(&tools))
    }

    async fn list_tools(&self) -> Result<Vec<Value>, Failure> {
        let connection = self.connection().await?;
        self.stale.store(false, Ordering::SeqCst);
        connection.list("tools/list", "tools").await
    }

    pub async fn tool(&self, name: &str, fresh: bool) -> Result<Arc<Tool>> {
        let mut tools = self.tools(fresh).await?;
        if !fresh && tools.iter().all(|tool| tool.name != name) {
            tools = self.tools(true).await?;
        }
        let mut named = tools.iter().filter(|tool| tool.name == name);
        match named.next() {
            Some(tool) if named.all(|twin| twin.digest() == tool.digest()) => Ok(Arc::clone(tool)),
            Some(_) => bail!("{} lists two different tools named {name}, so neither can be called safely", self.label),
            None => bail!(
                "{} has no tool named {name}. {}",
                self.label,
                text::choices(name, tools.iter().map(|tool| tool.name.as_str()))
            ),
        }
    }

    pub async fn close(&self) {
        self.ended.store(true, Ordering::SeqCst);
        let mut current = self.connection.lock().await;
        current.1 = None;
        current.0.close().await;
    }
}

async fn connect(
    server: &Server,
    options: &Options,
    secrets: &Arc<Secrets>,
    listens: bool,
) -> Result<(Arc<Connection>, Listener)> {
    let connection = Arc::new(Connection::open(&server.target, options.clone(), Arc::clone(secrets)).await?);
    let changing = ["tools", "prompts", "resources"]
        .into_iter()
        .filter(|list| connection.hello.capabilities[list]["listChanged"] == true);
    let wanted: serde_json::Map<String, Value> =
        changing.map(|list| (format!("{list}ListChanged"), true.into())).collect();
    let listening = Arc::clone(&connection);
    let listener = (listens && connection.hello.is_modern() && !wanted.is_empty())
        .then(|| AbortOnDropHandle::new(tokio::spawn(async move { listening.listen(wanted.into()).await })));
    Ok((connection, listener))
}
