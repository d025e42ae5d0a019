//! `sightline check`: the release test, for an agent or for a server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::call::arguments;
use super::output::ReportArgs;
use super::server::{ServerArgs, connect};
use super::{Exit, until_signal, usage};
use crate::config::Settings;
use crate::journal::{Agent, Filter};
use crate::request::Call;
use crate::scenario::report::Report;
use crate::scenario::{agent_check, server_check};
use crate::session::{Context, Session};

#[derive(clap::Args)]
#[command(
    after_help = "For an agent, COMMAND is the agent's. In it {config} stands for an MCP configuration file, {prompt} for the \
question, and {server} and {server_args} for the server's program and its arguments as JSON. The answer is what it prints."
)]
pub(super) struct Args {
    /// Run the agent this many times, and report a pass rate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..), conflicts_with = "tool")]
    runs: u32,
    /// How long the agent may take over one question
    #[arg(long, value_name = "SECS", default_value_t = 600, conflicts_with = "tool")]
    agent_timeout: u32,
    /// Test this tool of a server, in place of an agent
    #[arg(long, value_name = "NAME", requires_all = ["narrow", "oversized"])]
    tool: Option<String>,
    /// Arguments whose result should be whole
    #[arg(long, value_name = "JSON", requires = "tool")]
    narrow: Option<String>,
    /// Arguments whose result cannot be
    #[arg(long, value_name = "JSON", requires = "tool")]
    oversized: Option<String>,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) async fn run(args: Args, settings: &Arc<Settings>) -> Result<Exit> {
    let (Some(tool), Some(narrow), Some(oversized)) = (&args.tool, &args.narrow, &args.oversized) else {
        if args.server.program.is_empty() {
            return Err(usage(
                "give the agent's command after --, as in: sightline check -- my-agent --mcp-config {config} {prompt}",
            ));
        }
        let (this, limit) = (std::env::current_exe()?, Duration::from_secs(args.agent_timeout.into()));
        return args
            .report
            .deliver(&until_signal(agent_check::check(&args.server.program, &this, args.runs, limit)).await?);
    };
    let (narrow, oversized, journal) =
        (arguments("--narrow", narrow)?, arguments("--oversized", oversized)?, settings.journal()?);
    let session = Session::new(
        connect(args.server.resolve(settings)?, settings, false).await?.0,
        journal,
        &Agent::alone("check"),
    )?;
    let read = async |arguments| {
        let call = Call::new(&session.client.tool(tool, false).await?, arguments);
        anyhow::Ok(session.read(&call, &Context::default()).await?.read)
    };
    let reads = until_signal(async { Ok((read(narrow).await?, read(oversized).await?)) }).await;
    session.close().await;
    let ((narrow, oversized), filter) = (reads?, Filter { agent_id: Some(session.link.agent), ..Filter::default() });
    let title = format!("Release test of {tool} on {}", session.client.label);
    args.report.deliver(&Report::new(
        &title,
        server_check::cases(&narrow, &oversized),
        session.journal.timeline(&filter)?,
    ))
}
