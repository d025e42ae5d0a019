//! `sightline play`: a scenario, in the UI or headless.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::output::ReportArgs;
use super::server::{ServerArgs, connect};
use super::{Exit, until_signal, usage};
use crate::config::{Server, Settings};
use crate::journal::Agent;
use crate::scenario::{Headless, Scenario, play};
use crate::session::Session;
use crate::sheets::Book;
use crate::ui::{self, Start};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario file. Without a server, it runs on the built-in one
    scenario: PathBuf,
    /// Run without the UI. Any report flag, or having no terminal, does too
    #[arg(long)]
    headless: bool,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) async fn run(args: Args, settings: &Arc<Settings>) -> Result<Exit> {
    let scenario = Scenario::load(&args.scenario).map_err(usage)?;
    let server = args.server.is_given().then(|| args.server.resolve(settings)).transpose()?;
    if args.headless || args.report.json || args.report.names_file() || !ui::has_terminal() {
        return headless(&scenario, server, settings, &args.report).await;
    }
    ui::run(Arc::clone(settings), Start::Story(scenario, server)).await.map(|()| Exit::Fine)
}

pub(super) async fn headless(
    scenario: &Scenario,
    server: Option<Server>,
    settings: &Arc<Settings>,
    report: &ReportArgs,
) -> Result<Exit> {
    let server = server.unwrap_or_else(|| Server::builtin(Book::generated(Default::default())));
    let journal = settings.journal()?;
    let session =
        Session::new(connect(server, settings, false).await?.0, journal, &Agent::alone(crate::scenario::AGENT))?;
    let played = until_signal(play(scenario, &session, &mut Headless)).await;
    session.close().await;
    report.deliver(&played?)
}
