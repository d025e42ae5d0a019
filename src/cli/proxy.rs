//! `sightline proxy`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::server::ServerArgs;
use super::{Exit, usage};
use crate::config::{Settings, hosts, wrap};
use crate::proxy::{self, Options};

#[derive(clap::Args)]
pub(super) struct Args {
    /// How long a write waits for a decision before the agent is told that it is held
    #[arg(long, value_name = "SECS", default_value_t = 50.0)]
    hold: f64,
    /// Share evidence with the other proxies running under this name
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// What reviewers and the journal call the server
    #[arg(long, value_name = "NAME")]
    label: Option<String>,
    /// Take the server from the variable that `sightline wrap` sets
    #[arg(long, hide = true)]
    wrapped: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) async fn run(args: Args, settings: Arc<Settings>) -> Result<Exit> {
    let hold = Duration::try_from_secs_f64(args.hold)
        .ok()
        .filter(|hold| hold.as_secs() < 1 << 30)
        .ok_or_else(|| usage("--hold must be a number of seconds, 0 or more"))?;
    let mut server = if args.wrapped {
        let entry = std::env::var(wrap::WRAPPED).ok().and_then(|json| serde_json::from_str(&json).ok());
        hosts::definition(&entry.with_context(|| {
            format!("{} does not hold a server. Run `sightline unwrap`, then `sightline wrap`", wrap::WRAPPED)
        })?)
        .resolve(None)?
    } else {
        args.server.resolve(&settings)?
    };
    server.name = args.label.or(server.name);
    let (reader, writer) = crate::mcp::serve::stdio();
    proxy::run(Options { server, settings, agent: args.agent, hold }, reader, writer, crate::os::ended())
        .await
        .map(|()| Exit::Fine)
}
