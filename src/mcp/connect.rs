//! Opening a connection in whichever era and transport the server speaks, and closing it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rmcp::model::{ClientConfig, ClientResult, CustomResult, ProtocolVersion, ServerNotification, ServerRequest};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{ErrorData, Peer, RoleClient, Service};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::http::Http;
use super::pipe::{self, Pipe};
use super::process::Process;
use super::wire::Wire;
use super::{Options, Secrets, Target, VERSIONS, legacy_sse, serve};

/// How long a server may take to leave by itself: longer once it may have a write to put on disk.
const GRACE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(2)];

type Running = RunningService<RoleClient, Client>;

/// What the server said of itself.
#[derive(Clone, Debug)]
pub struct Hello {
    pub version: String,
    pub info: Value,
    pub capabilities: Value,
    pub instructions: Value,
}

impl Hello {
    pub fn is_modern(&self) -> bool {
        self.version == VERSIONS[0]
    }
}

/// Whatever carries the messages.
#[derive(Default)]
struct Carrier {
    process: Option<Process>,
    task: Option<AbortOnDropHandle<()>>,
}

pub struct Connection {
    pub hello: Hello,
    pub(super) wire: Arc<Wire>,
    pub(super) peer: Peer<RoleClient>,
    pub(super) over_http: bool,
    pub(super) wrote: AtomicBool,
    parts: Mutex<Option<(Running, Carrier)>>,
}

impl Connection {
    pub async fn open(target: &Target, options: Options, secrets: Arc<Secrets>) -> Result<Connection> {
        let (wire, mut carrier) = (Wire::new(options, secrets), Carrier::default());
        let started = tokio::select! {
            started = start(target, &wire, &mut carrier) => started,
            () = wire.timeout() => {
                let waited = format!("the server did not answer the handshake within {:?}", wire.options.timeout);
                Err(anyhow!(wire.with_last_words(&waited)))
            }
        };
        let running = match started {
            Ok(running) => running,
            Err(error) => {
                futures::future::OptionFuture::from(carrier.process.map(|process| process.stop(Duration::ZERO))).await;
                return Err(anyhow!(wire.secrets.hide(&wire.closed().unwrap_or(format!("{error:#}"))).into_owned()));
            }
        };
        let (said, peer) = (wire.hello(), running.peer().clone());
        let info = said.get("serverInfo").unwrap_or(&said["_meta"]["io.modelcontextprotocol/serverInfo"]).clone();
        let version = peer.peer_info().map(|info| info.protocol_version.to_string()).unwrap_or_default();
        let hello = Hello {
            version,
            info,
            capabilities: said["capabilities"].clone(),
            instructions: said["instructions"].clone(),
        };
        let (over_http, parts) = (matches!(target, Target::Http { .. }), Mutex::new(Some((running, carrier))));
        Ok(Connection { hello, wire, peer, over_http, wrote: false.into(), parts })
    }

    pub fn is_closed(&self) -> bool {
        self.wire.closed().is_some() || self.peer.is_transport_closed()
    }

    pub async fn close(&self) {
        let Some((mut running, carrier)) = self.parts.lock().expect("no panic holds the lock").take() else { return };
        // Lets a cancellation that was just queued reach the server.
        for _ in 0..4 {
            tokio::task::yield_now().await;
        }
        self.wire.hang_up();
        let _ = running.close_with_timeout(GRACE[1]).await;
        if let Some(process) = carrier.process {
            process.stop(GRACE[usize::from(self.wrote.load(Ordering::Relaxed))]).await;
        }
    }
}

async fn start(target: &Target, wire: &Arc<Wire>, carrier: &mut Carrier) -> Result<Running> {
    let pipe = match target {
        Target::Command { program, args, env, cwd } => {
            let (process, pipe) = Process::start(wire, program, args, env, cwd.as_deref())?;
            carrier.process = Some(process);
            pipe
        }
        Target::Builtin(tools) => {
            let (ours, theirs) = tokio::io::duplex(1 << 16);
            let ((pipe, to_send, inbox), (reader, writer)) = (Pipe::new(wire), tokio::io::split(ours));
            let (wire, served) = (Arc::clone(wire), serve::on_stream(Arc::clone(tools), tokio::io::split(theirs)));
            tokio::spawn(served);
            let pumps = async move {
                drop(tokio::join!(pipe::write_lines(to_send, writer), pipe::read_lines(&wire, reader, &inbox)))
            };
            carrier.task = Some(AbortOnDropHandle::new(tokio::spawn(pumps)));
            pipe
        }
        Target::Http { url, headers, legacy_sse, oauth } => {
            let http = Http::new(wire, url, headers, oauth)?;
            let mut first_error = None;
            if !legacy_sse {
                let config =
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()).reinit_on_expired_session(false);
                match greet(
                    wire,
                    StreamableHttpClientTransport::with_client(http.clone(), config),
                    lifecycle(wire, None),
                )
                .await
                {
                    Err(error) if matches!(http.refusal.load(Ordering::Relaxed), 400 | 404 | 405) => {
                        first_error = Some(explain(error))
                    }
                    greeted => return greeted.map_err(explain),
                }
            }
            let (task, pipe) = legacy_sse::open(http).await.map_err(|error| first_error.unwrap_or(error))?;
            carrier.task = Some(task);
            pipe
        }
    };
    // Many older servers answer an unknown first method with silence or by exiting, while a new-only one must refuse
    // `initialize` with an error. So on a pipe the old greeting goes first.
    match greet(wire, pipe.clone(), lifecycle(wire, Some(false))).await {
        Err(refused @ ClientInitializeError::JsonRpcError(_))
            if wire.closed().is_none()
                && wire.options.protocol.is_none()
                && !refused.to_string().contains("malformed") =>
        {
            greet(wire, pipe, lifecycle(wire, Some(true))).await.map_err(|_| explain(refused))
        }
        greeted => greeted.map_err(explain),
    }
}

fn version(name: &str) -> ProtocolVersion {
    serde_json::from_value(name.into()).unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

/// The user's pinned revision decides; then `modern`; with neither, rmcp tries both.
fn lifecycle(wire: &Wire, modern: Option<bool>) -> ClientLifecycleMode {
    let preferred_versions = vec![version(VERSIONS[0])];
    match wire.options.protocol.as_ref().map(|pinned| pinned == VERSIONS[0]).or(modern) {
        Some(true) => ClientLifecycleMode::Discover { preferred_versions },
        Some(false) => ClientLifecycleMode::Initialize,
        None => ClientLifecycleMode::Auto { preferred_versions, legacy_version: Some(version(VERSIONS[1])) },
    }
}

async fn greet(
    wire: &Arc<Wire>,
    transport: impl Transport<RoleClient> + 'static,
    mode: ClientLifecycleMode,
) -> Result<Running, ClientInitializeError> {
    Client(Arc::clone(wire)).serve_with_lifecycle(transport, mode).await
}

fn explain(error: ClientInitializeError) -> anyhow::Error {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => explain(*fallback),
        ClientInitializeError::JsonRpcError(error) => anyhow!("the handshake failed: {}", error.message),
        ClientInitializeError::TransportError { error, .. } => {
            anyhow!("{}", error.error.to_string().trim_start_matches("Client error: "))
        }
        other => anyhow!("the handshake failed: {other}"),
    }
}

struct Client(Arc<Wire>);

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let asked = serde_json::to_value(&request).unwrap_or_default();
        let answer = match asked["method"].as_str().unwrap_or_default() {
            "ping" => Some(json!({})),
            method => self.0.ask(method.to_owned(), asked["params"].clone()).await,
        };
        let refused = || {
            ErrorData::new(rmcp::model::ErrorCode::METHOD_NOT_FOUND, "the client does not answer this request", None)
        };
        answer.map(|answer| ClientResult::CustomResult(CustomResult(answer))).ok_or_else(refused)
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.protocol_version = version(self.0.options.protocol.as_deref().unwrap_or(VERSIONS[1]));
        config.capabilities = serde_json::from_value(self.0.options.capabilities.clone()).unwrap_or_default();
        (config.client_info.name, config.client_info.version) = ("sightline".into(), env!("CARGO_PKG_VERSION").into());
        config
    }
}
