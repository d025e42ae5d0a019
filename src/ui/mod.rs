//! The terminal UI: `update(state, event)` queues effects, one runner carries them out, and the view draws the state.

mod approval;
mod effects;
mod entry;
mod form;
mod keymap;
mod menu;
mod panes;
mod server;
mod state;
mod story;
mod terminal;
mod theme;
mod update;
mod view;
mod watch;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::EventStream;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc;

pub use terminal::has_terminal;

use self::state::{App, Effect, Event, Screen};
use self::{effects::Runner, keymap::Keymap, menu::Kind, theme::Theme, update::update};
use crate::config::{Server, Settings};
use crate::journal::now;
use crate::scenario::Scenario;
use crate::session::Session;

/// Events taken between two frames, so that a flood of them cannot keep the screen from being drawn.
const MOST_EVENTS_A_FRAME: usize = 512;

pub enum Start {
    Picker,
    Server(Server),
    Review,
    /// Without a server, on the built-in one.
    Story(Scenario, Option<Server>),
    /// One held write, with its server's questions.
    Approval(Arc<Session>, i64, mpsc::UnboundedReceiver<crate::mcp::Event>),
}

pub async fn run(settings: Arc<Settings>, start: Start) -> Result<()> {
    let (theme, keys) = (Theme::load(&settings)?, Keymap::new(&settings.keys)?);
    let journal =
        if let Start::Approval(session, ..) = &start { Arc::clone(&session.journal) } else { settings.journal()? };
    let (events, mut received) = mpsc::unbounded_channel();
    let mut runner = Runner::new(&settings, journal, events);
    let (screens, prompt, notice, search, servers, history, queue, timeline, log, messages, story, effects) =
        Default::default();
    let mut app = App {
        settings,
        theme,
        keys,
        now: now(),
        screens,
        prompt,
        notice,
        search,
        servers,
        history,
        queue,
        timeline,
        log,
        messages,
        story,
        one_write: false,
        effects,
    };
    match start {
        Start::Picker => app.open_menu(Kind::Servers),
        Start::Review => app.open_menu(Kind::Queue),
        Start::Story(scenario, server) => app.begin_story(scenario, server),
        Start::Server(server) => {
            app.connect(server);
            app.open_menu(Kind::Tools);
        }
        Start::Approval(session, ticket, asked) => {
            let call = session.journal.call(&session.journal.ticket(ticket)?)?;
            app.servers.push(state::Slot::new(session.client.server.clone(), Some(Arc::clone(&session))));
            app.add_entry(
                form::Offer { server: 0, method: "tools/call", tool: Arc::clone(&call.tool) },
                call.clone(),
                true,
            );
            app.open_approval(vec![ticket], None);
            app.effects.push(Effect::Await(0, session, ticket, call));
            app.one_write = true;
            runner.forward(asked);
        }
    }
    let shown = show(&mut app, &mut runner, &mut received).await;
    runner.close(app.servers.iter().filter(|_| !app.one_write).filter_map(|slot| slot.session.clone()).collect()).await;
    shown
}

async fn show(app: &mut App, runner: &mut Runner, received: &mut mpsc::UnboundedReceiver<Event>) -> Result<()> {
    let (mut screen, mut input) = (terminal::Screen::take(app.settings.mouse)?, EventStream::new());
    let mut ended = std::pin::pin!(crate::os::ended());
    // The first poll installs the handlers.
    let _ = ended.as_mut().now_or_never();
    loop {
        for effect in std::mem::take(&mut app.effects) {
            match effect {
                Effect::Quit => return Ok(()),
                Effect::Suspend | Effect::Editor(_) => {
                    drop((screen, input));
                    match effect {
                        Effect::Editor(text) => update(
                            app,
                            edit(&text).map_or_else(|error| Event::Notice(format!("{error:#}")), Event::Edited),
                        ),
                        _ => crate::os::suspend(),
                    }
                    (screen, input) = (terminal::Screen::take(app.settings.mouse)?, EventStream::new());
                    app.approval().into_iter().for_each(|approval| approval.armed = false);
                }
                Effect::Copy(text) => crossterm::execute!(
                    terminal::output(),
                    crossterm::clipboard::CopyToClipboard::to_clipboard_from(text)
                )?,
                Effect::Ring(text) => {
                    write!(terminal::output(), "\x07\x1b]9;Sightline: {}\x07", crate::base::text::visible(&text))?
                }
                other => runner.start(other),
            }
        }
        app.now = now();
        screen.0.draw(|frame| view::draw(app, frame)).context("the terminal has closed")?;
        if let Some(approval) = app.approval().filter(|approval| !approval.armed && !approval.reviews.is_empty()) {
            // Whatever was typed before the request was on screen cannot have been meant for it.
            while let Ok(Some(_)) = tokio::time::timeout(Duration::from_millis(2), input.next()).await {}
            approval.armed = true;
        }
        // Ages tick only where they bear on a decision, so an idle screen is never redrawn.
        let ticks = matches!(app.screens.last(), Some(Screen::Approval(_)))
            || matches!(app.screens.last(), Some(Screen::Menu(menu)) if menu.kind == Kind::Queue && !menu.items.is_empty());
        tokio::select! {
            biased;
            () = &mut ended => return Ok(()),
            key = input.next() => update(app, Event::Input(key.context("the terminal has closed")?.context("the terminal has closed")?)),
            Some(event) = received.recv() => {
                app.now = now();
                let waiting = std::iter::once(event).chain(std::iter::from_fn(|| received.try_recv().ok()));
                waiting.take(MOST_EVENTS_A_FRAME).for_each(|event| update(app, event));
            }
            () = tokio::time::sleep(Duration::from_secs(1)), if ticks => app.refresh_menus(Kind::Queue),
        }
    }
}

/// `text` after the user's own editor has had it.
fn edit(text: &str) -> Result<String> {
    let command =
        std::env::var("VISUAL").or_else(|_| std::env::var("EDITOR")).ok().and_then(|command| shlex::split(&command));
    let (program, args) =
        command.as_ref().and_then(|words| words.split_first()).context("Set VISUAL or EDITOR to an editor.")?;
    let file = tempfile::Builder::new().suffix(".json").tempfile()?;
    std::fs::write(&file, text)?;
    std::process::Command::new(program)
        .args(args)
        .arg(file.path())
        .status()
        .with_context(|| format!("cannot start {program}"))?;
    crate::files::read_text(file.path())
}
