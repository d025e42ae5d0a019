//! `sightline call`: one call, or with `--all` the whole of a read.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::output::{self, Printed};
use super::server::{ServerArgs, connect};
use super::{Exit, ask, complain, until_signal, usage};
use crate::base::json::{plain_value, quote};
use crate::base::text::{counted, visible};
use crate::boundary::{Read, Verdict, text_result};
use crate::config::Settings;
use crate::gate::{Classification, Effect, classify};
use crate::journal::{Agent, State, now};
use crate::mcp::Event;
use crate::narrow::{Completion, Plan, proposals};
use crate::request::{Call, form};
use crate::session::{Context, Outcome, ReadOnly, Session, Submitted};
use crate::{export, files, ui};

#[derive(clap::Args)]
pub(super) struct Args {
    tool: String,
    /// The arguments as a JSON object, or @FILE
    #[arg(long, value_name = "JSON", default_value = "{}")]
    args: String,
    /// Complete the read, and prove it
    #[arg(long)]
    all: bool,
    /// Go on from where the last --all with these arguments stopped
    #[arg(long, requires = "all")]
    resume: bool,
    /// Exit 3 unless the result is proved whole
    #[arg(long)]
    require_complete: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Save the rows and their boundary as .csv, .json or .jsonl
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Send arguments even if they do not fit the tool's schema
    #[arg(long)]
    no_validate: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn arguments(flag: &str, text: &str) -> Result<Value> {
    let text =
        text.strip_prefix('@').map_or(Ok(text.to_owned()), |path| files::read_text(path.as_ref())).map_err(usage)?;
    let value: Value = serde_json::from_str(&text).map_err(|error| usage(format!("{flag} is not JSON: {error}")))?;
    if value.is_object() {
        Ok(value)
    } else {
        Err(usage(format!("{flag} must be a JSON object, such as '{{\"id\": 1}}'")))
    }
}

pub(super) async fn run(mut args: Args, settings: &Arc<Settings>) -> Result<Exit> {
    let arguments = arguments("--args", &args.args)?;
    args.out.as_deref().map(export::Format::of).transpose().map_err(usage)?;
    let server = std::mem::take(&mut args.server).resolve(settings)?;
    // The journal opens while the server starts.
    let (opener, connecting) = (Arc::clone(settings), connect(server, settings, ui::has_terminal()));
    let (connected, opened) = tokio::join!(
        connecting,
        tokio::task::spawn_blocking(move || Ok::<_, anyhow::Error>((opener.journal()?, Agent::parent())))
    );
    let (client, events) = connected?;
    let session = match opened? {
        Ok((journal, agent)) => Session::new(client, journal, &agent)?,
        Err(error) => {
            client.close().await;
            complain(&format!("sightline: {error:#}. Nothing was sent."));
            return Ok(Exit::Failure);
        }
    };
    let exit = call(&args, arguments, &session, events).await;
    session.close().await;
    exit
}

async fn call(
    args: &Args,
    arguments: Value,
    session: &Arc<Session>,
    mut events: UnboundedReceiver<Event>,
) -> Result<Exit> {
    let tool = until_signal(session.client.tool(&args.tool, false)).await?;
    let unfit = |problem| {
        usage(format!(
            "the arguments do not fit {}: {problem}. Nothing was sent; --no-validate sends them anyway",
            tool.name
        ))
    };
    let call = Call::new(
        &tool,
        if args.no_validate { arguments } else { form::validate(tool.schema(), arguments).map_err(unfit)? },
    );
    let effect = classify(&call, &session.policy());
    if effect.effect != Effect::Read {
        return write(args, call, &effect, session, events).await;
    }
    let questions = async {
        while let Some(Event::Ask(question)) = events.recv().await {
            let _ = tokio::task::spawn_blocking(|| ask::answer(question)).await;
        }
        std::future::pending().await
    };
    let shown = tokio::select! { shown = read(args, &call, session) => shown?, never = questions => never };
    let (verdict, strict) = (shown.boundary.verdict, args.all || args.require_complete);
    let more = match (args.all, args.json) {
        (_, false) => Vec::new(),
        (true, _) => vec![
            ("calls", shown.calls.to_string().into()),
            ("parts", json!(shown.parts).to_string().into()),
            ("text", shown.text.as_ref().map_or("null".into(), |text| quote(text)).into()),
        ],
        (false, _) => vec![("result", shown.first.body.raw.clone())],
    };
    print(args, &effect, &shown, session, &more)?;
    Ok(match verdict {
        Verdict::Error => Exit::Failure,
        _ if verdict.falls_short() || (strict && !verdict.is_whole()) => Exit::Partial,
        _ => Exit::Fine,
    })
}

async fn read(args: &Args, call: &Call, session: &Session) -> Result<Completion> {
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:30} {human_pos}/{human_len} {msg}")?);
    let (first, began, context) = match args.resume.then(|| session.resumable(call)).transpose()?.flatten() {
        Some((first, context)) => (first.read, first.at, context),
        None => {
            let shown = bar.clone();
            let progress = move |params: Value| {
                params["total"].as_f64().inspect(|total| shown.set_length(*total as u64));
                shown.set_message(visible(&plain_value(&params["message"])).into_owned());
                shown.set_position(params["progress"].as_f64().unwrap_or(0.0) as u64);
            };
            let (began, context) = (now(), Context::new(Value::Null, Some(Arc::new(progress)), false));
            let answer = until_signal(session.read(call, &context)).await?;
            answer.failure.inspect(|failure| complain(&format!("sightline: {failure}")));
            (answer.read, began, Context::default())
        }
    };
    let mut plan = match args.all.then(|| Plan::new(&first)) {
        Some(Ok(plan)) => plan,
        unplanned => {
            bar.finish_and_clear();
            let gap = unplanned
                .and_then(Result::err)
                .filter(|_| !first.boundary.verdict.is_whole() && first.boundary.verdict != Verdict::Error);
            return Ok(Completion::of_one(&first, gap));
        }
    };
    complain(&format!("{}. Completing it: {}.", first.boundary.summary(), plan.describe()));
    let cancel = CancellationToken::new();
    let interrupt = tokio::spawn({
        let cancel = cancel.clone();
        async move {
            crate::os::ended().await;
            cancel.cancel();
        }
    });
    let mut report = |progress: crate::narrow::Progress, _| {
        progress.total.inspect(|total| bar.set_length(*total));
        bar.set_message(format!("rows, {}", counted(progress.calls, "call")));
        bar.set_position(progress.rows);
    };
    session.complete(&mut plan, &context, &cancel, &mut report).await;
    interrupt.abort();
    bar.finish_and_clear();
    let completion = plan.completion(now() - began);
    let resume = if plan.can_resume() { " Add --resume to go on from here." } else { "" };
    complain(&format!("{} after {}.{resume}", completion.boundary.summary(), counted(completion.calls, "call")));
    Ok(completion)
}

async fn write(
    args: &Args,
    call: Call,
    effect: &Classification,
    session: &Arc<Session>,
    events: UnboundedReceiver<Event>,
) -> Result<Exit> {
    let outcome: Result<Outcome> = async {
        anyhow::ensure!(!args.all, "{} was not sent: --all is for reads, and {}", call.tool.name, effect.reason);
        let Submitted::Held(ticket) = session.submit(call.clone(), &Context::default()).await? else {
            unreachable!("it was classified as a write")
        };
        let screen = if ui::has_terminal() {
            ui::run(Arc::clone(&session.client.settings), ui::Start::Approval(Arc::clone(session), ticket, events))
                .await
        } else {
            Ok(())
        };
        let why = if ui::has_terminal() {
            "you left the approval screen"
        } else {
            "a write needs a person's approval, and there is no terminal to ask at"
        };
        session.journal.withdraw(ticket, why)?;
        screen.unwrap_or_else(|error| complain(&format!("sightline: {error:#}")));
        let outcome = session.outcome(ticket).await?;
        let _ = session.journal.deliver(ticket);
        Ok(outcome)
    }
    .await;
    let (message, exit, result) = match outcome {
        Ok(outcome) if outcome.state == State::Done => (outcome.describe(), Exit::Fine, outcome.result),
        Ok(outcome) if outcome.was_sent() => (outcome.describe(), Exit::Failure, outcome.result),
        Ok(outcome) => {
            (format!("{} It is a write because {}.", outcome.describe(), effect.reason), Exit::NotSent, None)
        }
        Err(error) if error.is::<ReadOnly>() || args.all || !session.has_sent() => {
            (format!("{error:#}"), Exit::NotSent, None)
        }
        Err(error) => return Err(error),
    };
    complain(&format!("sightline: {message}"));
    if result.is_some() || args.json {
        let read = Read::judge(call, result.clone().unwrap_or_else(|| text_result(&message, true)));
        let more = [
            ("sent", (exit != Exit::NotSent).to_string().into()),
            ("result", result.unwrap_or("null".to_owned().into())),
        ];
        print(args, effect, &Completion::of_one(&read, None), session, &more)?;
    }
    Ok(exit)
}

fn print(
    args: &Args,
    effect: &Classification,
    shown: &Completion,
    session: &Session,
    more: &[(&str, crate::base::Text)],
) -> Result<()> {
    // The rows are printed even if they cannot be saved, so that nothing fetched is lost.
    let saved =
        args.out.as_ref().filter(|_| shown.boundary.verdict != Verdict::Error).map(|path| export::save(path, shown));
    let proposals =
        if shown.calls == 1 && effect.effect == Effect::Read { proposals(&shown.first) } else { Vec::new() };
    let (printed, mut out) =
        (Printed { effect, shown, proposals: &proposals, cap: session.settings().cap }, output::stdout());
    match args.json {
        true => printed.json(&mut out, &more.iter().map(|(name, json)| (*name, &**json)).collect::<Vec<_>>())?,
        false => printed.text(&mut out, !matches!(saved, Some(Ok(()))))?,
    }
    out.flush()?;
    saved.transpose().map(drop)
}
