//! The flags that name a server and that override the configuration, resolved before any work begins.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;

use super::{complain, usage};
use crate::config::{Definition, Server, Settings};
use crate::mcp::{Event, VERSIONS};
use crate::session::{Client, Presence};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Flags {
    /// Characters over which a result is OVER CAP; 0 for none [default: 40000]
    #[arg(long, global = true, value_name = "CHARS")]
    cap: Option<u64>,
    /// Seconds to wait with neither an answer nor progress [default: 60]
    #[arg(long, global = true, value_name = "SECS")]
    timeout: Option<f64>,
    /// Refuse every write
    #[arg(long, global = true)]
    read_only: bool,
    /// The most calls that completing a read may make [default: 2000]
    #[arg(long, global = true, value_name = "N")]
    max_calls: Option<usize>,
    /// Speak only this protocol revision
    #[arg(long, global = true, value_name = "REVISION", value_parser = VERSIONS)]
    protocol: Option<String>,
    /// terminal, dark, light, high-contrast, mono, or a theme of your own
    #[arg(long, global = true, value_name = "NAME")]
    theme: Option<String>,
    /// The folder for configuration and state, as SIGHTLINE_HOME sets it
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
}

impl Flags {
    pub fn settings(&self) -> Result<Settings> {
        let file = self.home.as_ref().map_or_else(Settings::load, |home| Settings::at(home, home))?;
        let settings = Settings {
            cap: self.cap.unwrap_or(file.cap),
            timeout: self.timeout.unwrap_or(file.timeout),
            read_only: self.read_only || file.read_only,
            max_calls: self.max_calls.unwrap_or(file.max_calls),
            protocol: self.protocol.clone(),
            theme: self.theme.clone().unwrap_or(file.theme.clone()),
            ..file
        };
        settings.check().map(|()| settings).map_err(usage)
    }
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Server")]
pub(super) struct ServerArgs {
    /// A server on Streamable HTTP, or on the old HTTP+SSE
    #[arg(long, conflicts_with_all = ["server", "program"])]
    url: Option<String>,
    /// An HTTP header; may be repeated
    #[arg(long, value_name = "'K: V'", requires = "url")]
    header: Vec<String>,
    /// The environment variable that holds a bearer token
    #[arg(long, value_name = "NAME", requires = "url")]
    bearer_env: Option<String>,
    /// A server from config.toml, or from another client's configuration
    #[arg(long, value_name = "NAME", conflicts_with = "program")]
    server: Option<String>,
    /// A variable for the command; may be repeated
    #[arg(long, value_name = "K=V", requires = "program")]
    env: Vec<String>,
    /// The command's working directory
    #[arg(long, value_name = "DIR", requires = "program")]
    cwd: Option<PathBuf>,
    /// A command that speaks MCP on stdio
    #[arg(last = true, value_name = "COMMAND")]
    pub program: Vec<String>,
}

impl ServerArgs {
    pub fn is_given(&self) -> bool {
        self.url.is_some() || self.server.is_some() || !self.program.is_empty()
    }

    pub fn resolve(self, settings: &Settings) -> Result<Server> {
        if !self.is_given() {
            return Err(usage("name a server: -- COMMAND [ARG...], or --url URL, or --server NAME"));
        } else if let Some(name) = &self.server {
            return settings.server(name);
        }
        // The text itself is not repeated in the message, since it may be a secret.
        let pairs = |texts: &[String], joint: char, form: &str| -> Result<BTreeMap<String, String>> {
            let pair = |text: &String| {
                text.split_once(joint)
                    .map(|(name, value)| (name.trim().into(), if joint == ':' { value.trim() } else { value }.into()))
            };
            texts.iter().map(|text| pair(text).ok_or_else(|| usage(format!("write {form}")))).collect()
        };
        let (headers, env) = (
            pairs(&self.header, ':', "a header as --header 'Name: value'")?,
            pairs(&self.env, '=', "a variable as --env NAME=value")?,
        );
        let mut words = self.program.into_iter();
        Definition {
            command: words.next(),
            args: words.collect(),
            env,
            cwd: self.cwd,
            url: self.url,
            headers,
            bearer_env: self.bearer_env,
            ..Definition::default()
        }
        .resolve(None)
    }
}

/// Connects for one command. The server's questions and notifications go to the receiver.
pub(super) async fn connect(
    server: Server,
    settings: &Arc<Settings>,
    may_log_in: bool,
) -> Result<(Client, mpsc::UnboundedReceiver<Event>)> {
    let (events, received) = mpsc::unbounded_channel();
    let presence = Presence::new(move |event| match event {
        Event::Login(address) => complain(&format!("Log in at {address}")),
        Event::Ask(ask) if !crate::ui::has_terminal() => super::ask::decline(ask),
        event @ Event::Ask(_) => drop(events.send(event)),
        _ => {}
    });
    let client = super::until_signal(Client::open(server, settings, Presence { may_log_in, ..presence })).await?;
    Ok((client, received))
}
