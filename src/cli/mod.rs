//! The command line: one file a command. Data goes to stdout and messages to stderr.

mod ask;
mod call;
mod check;
mod judge;
mod log;
mod login;
mod output;
mod play;
mod proxy;
mod serve;
mod server;
mod tools;
mod wrap;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::server::{Flags, ServerArgs};
use crate::base::text::visible_lines;
use crate::config::Settings;
use crate::scenario::Scenario;
use crate::ui::{self, Start};

const AFTER_HELP: &str = "A SERVER is one of:  -- COMMAND [ARG...]   --url URL [--header 'K: V']   --server NAME

Exit status: 0 fine; 1 failure; 2 usage; 3 the result is partial or contradictory; 4 a write was not sent.";

/// A terminal MCP client that shows where a result's sample ends, and holds every write for approval.
#[derive(Parser)]
#[command(name = "sightline", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    server: ServerArgs,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a simulated agent on the built-in server
    Demo {
        /// The story to open with
        #[arg(default_value = crate::scenario::STORIES[0].0, value_parser = crate::scenario::STORIES.map(|(name, _)| name))]
        story: String,
    },
    /// Review the held writes of every running proxy
    Review,
    /// Stand between an agent and its server
    Proxy(proxy::Args),
    /// List a server's tools, each marked read, write or depends
    Tools(tools::Args),
    /// Call a tool, and show the result under its boundary
    Call(call::Args),
    /// Judge saved calls or results offline
    Judge(judge::Args),
    /// Run the reference sheet server
    Serve(serve::Args),
    /// Run a scenario
    Play(play::Args),
    /// Run the release test on an agent, or with --tool on a server
    Check(check::Args),
    /// Route your agents' configured servers through the proxy
    Wrap(wrap::Args),
    /// Undo wrap
    Unwrap(wrap::Args),
    /// Print the journal
    Log(log::Args),
    /// Pin a tool as a read or a write
    Pin(tools::PinArgs),
    /// Log in to a server with OAuth
    Login(ServerArgs),
    /// Forget a server's OAuth tokens
    Logout(ServerArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Fine = 0,
    Failure = 1,
    Usage = 2,
    Partial = 3,
    NotSent = 4,
}

/// A mistake in how the command was called.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

fn usage(message: impl std::fmt::Display) -> anyhow::Error {
    Usage(format!("{message:#}")).into()
}

/// Prints a message for a person. A closed stderr is no reason to stop.
pub fn complain(message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", visible_lines(message));
}

pub fn main() -> ExitCode {
    let exit = run(Cli::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return Exit::Fine;
        }
        complain(&format!("sightline: {error:#}"));
        if error.is::<Usage>() { Exit::Usage } else { Exit::Failure }
    });
    ExitCode::from(exit as u8)
}

fn run(Cli { command, server, flags }: Cli) -> Result<Exit> {
    if command.is_some() && server.is_given() {
        return Err(usage("name the server after the command, as in: sightline tools --url URL"));
    }
    // One thread moves messages fastest. A screen needs others, so that no work keeps its keys waiting.
    let has_screen = match &command {
        None | Some(Command::Demo { .. } | Command::Review | Command::Play(_)) => true,
        Some(command) => matches!(command, Command::Call(_)) && ui::has_terminal(),
    };
    let mut builder = if has_screen {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = builder.worker_threads(2).enable_all().build()?;
    let exit = runtime.block_on(dispatch(command, server, &flags));
    // A read of standard input cannot be interrupted, and must not keep the process alive.
    runtime.shutdown_background();
    exit
}

async fn dispatch(command: Option<Command>, server: ServerArgs, flags: &Flags) -> Result<Exit> {
    let settings = || flags.settings().map(Arc::new);
    let screen = async |settings: Arc<Settings>, start| ui::run(settings, start).await.map(|()| Exit::Fine);
    match command {
        None if !ui::has_terminal() => {
            Err(usage("the UI needs a terminal. For scripts there are `tools`, `call` and `judge`; see --help"))
        }
        None if server.is_given() => {
            let settings = settings()?;
            screen(Arc::clone(&settings), Start::Server(server.resolve(&settings)?)).await
        }
        None => screen(settings()?, Start::Picker).await,
        Some(Command::Demo { story }) if ui::has_terminal() => {
            screen(settings()?, Start::Story(Scenario::story(&story)?, None)).await
        }
        Some(Command::Demo { story }) => {
            play::headless(&Scenario::story(&story)?, None, &settings()?, &Default::default()).await
        }
        Some(Command::Review) if ui::has_terminal() => screen(settings()?, Start::Review).await,
        Some(Command::Review) => Err(usage("reviewing needs a terminal. `sightline log` prints the journal")),
        Some(Command::Proxy(args)) => proxy::run(args, settings()?).await,
        Some(Command::Tools(args)) => tools::run(args, &settings()?).await,
        Some(Command::Pin(args)) => tools::pin(args, &settings()?).await,
        Some(Command::Call(args)) => call::run(args, &settings()?).await,
        Some(Command::Judge(args)) => judge::run(&args, &*settings()?),
        Some(Command::Serve(args)) => serve::run(args).await,
        Some(Command::Play(args)) => play::run(args, &settings()?).await,
        Some(Command::Check(args)) => check::run(args, &settings()?).await,
        Some(Command::Wrap(args)) => wrap::run(&args, true),
        Some(Command::Unwrap(args)) => wrap::run(&args, false),
        Some(Command::Log(args)) => log::run(args, &*settings()?),
        Some(Command::Login(server)) => login::log_in(server, &settings()?).await,
        Some(Command::Logout(server)) => login::log_out(server, &*settings()?),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sightline", &mut script);
            Ok(std::io::stdout().write_all(&script).map(|()| Exit::Fine)?)
        }
        Some(Command::Man) => man().map(|()| Exit::Fine),
    }
}

/// One page, with each command's options after the general ones.
fn man() -> Result<()> {
    let (mut out, command) = (std::io::stdout().lock(), Cli::command());
    clap_mangen::Man::new(command.clone()).render(&mut out)?;
    for sub in command.get_subcommands().filter(|sub| sub.get_arguments().next().is_some()) {
        let mut section = Vec::new();
        clap_mangen::Man::new(sub.clone()).render_options_section(&mut section)?;
        let title = format!(".SH \"SIGHTLINE {}\"", sub.get_name().to_uppercase());
        out.write_all(String::from_utf8_lossy(&section).replace(".SH OPTIONS", &title).as_bytes())?;
    }
    Ok(())
}

/// Runs `work` unless the process is told to end first.
async fn until_signal<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::select! {
        biased;
        () = crate::os::ended() => Err(anyhow::anyhow!("interrupted")),
        done = work => done,
    }
}
