//! The protocol, and the only code that names rmcp.
//!
//! rmcp does the lifecycle, request ids, sessions and headers. Its typed results drop fields, so results go round it
//! as their bytes. Nothing here sends a write twice: rmcp's retries are all off or replaced.

mod connect;
mod exchange;
pub mod frame;
mod http;
mod legacy_sse;
pub mod oauth;
mod pipe;
mod process;
mod rate;
mod secrets;
pub mod serve;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::oneshot;

pub use connect::{Connection, Hello};
pub use exchange::OnProgress;
pub use secrets::Secrets;

use crate::base::Text;

pub const MOST_MESSAGE_BYTES: usize = 256 << 20;
/// Every revision spoken, the newest first. Only the first has no `initialize`.
pub const VERSIONS: [&str; 5] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

#[derive(Clone)]
pub enum Target {
    Command {
        program: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
        legacy_sse: bool,
        oauth: oauth::Client,
    },
    /// A server in this process.
    Builtin(Arc<dyn serve::Tools>),
}

#[derive(Clone)]
pub struct Options {
    /// How long a request may go with neither an answer nor progress.
    pub timeout: Duration,
    /// The one revision to speak, in place of negotiating.
    pub protocol: Option<String>,
    /// The client capabilities to declare.
    pub capabilities: Value,
    /// Where OAuth tokens are kept.
    pub tokens: PathBuf,
    /// A person is there to finish a login in the browser.
    pub may_log_in: bool,
    /// Report every message as an event.
    pub trace: bool,
    pub events: Arc<dyn Fn(Event) + Send + Sync>,
}

#[derive(Debug)]
pub enum Event {
    /// A line of the server's stderr, or of stdout that is no message.
    Log(String),
    Message {
        outgoing: bool,
        text: String,
    },
    Notification {
        method: String,
        params: Value,
    },
    Ask(Ask),
    /// The address at which the user is to log in.
    Login(String),
    Closed(String),
}

/// A server's question to the client, in either era: elicitation, sampling or roots. Dropping it refuses.
#[derive(Debug)]
pub struct Ask {
    pub method: String,
    pub params: Value,
    pub reply: oneshot::Sender<Value>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// The server answered with this JSON-RPC error object.
    #[error("the server answered with an error: {}", frame::error_message(.0))]
    Refused(Text),
    /// The request never left.
    #[error("{0}")]
    NotSent(String),
    /// The request may have arrived, and no answer did.
    #[error("{0}")]
    Lost(String),
}
