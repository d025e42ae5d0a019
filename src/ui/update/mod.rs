//! `update(state, event)`: every change of state. It does no I/O of its own, and queues effects.

mod approval;
mod keys;
mod result;

use std::sync::Arc;

use serde_json::json;

use super::entry::{Entry, Shown};
use super::form::{Form, Offer, Purpose, editor};
use super::menu::{self, Kind, Menu};
use super::panes::{Pane, Tabs};
use super::state::{App, Effect, Event, Screen, Slot, Story};
use crate::base::json::plain_value;
use crate::base::text::clip;
use crate::config::Server;
use crate::journal::{State, Ticket};
use crate::scenario::{self, Scenario};
use crate::session::Outcome;
use crate::{mcp, sheets};

const MOST_LOG_LINES: usize = 5000;
const MOST_MESSAGES: usize = 500;
/// Results beyond this many bytes are dropped from the history, the oldest first. Their calls can be run again.
const MOST_HISTORY_BYTES: usize = 512 << 20;

pub fn update(app: &mut App, event: Event) {
    match event {
        Event::Input(input) => keys::input(app, input),
        Event::Notice(notice) => app.notice = notice,
        Event::Connected(at, connected) => {
            let slot = &mut app.servers[at];
            match connected {
                Ok((session, offers)) => {
                    (slot.session, slot.offers, slot.trouble) = (Some(session), offers, String::new())
                }
                Err(trouble) => {
                    (app.notice, slot.trouble) = (trouble.lines().next().unwrap_or_default().into(), trouble)
                }
            }
            if app.servers[at].listing.take() == Some(true) {
                app.connect(app.servers[at].server.clone());
            }
            app.refresh_menus(Kind::Tools);
        }
        Event::Server(at, event) => app.take_server_event(at, event),
        Event::Reported(at, params) => {
            let entry = &mut app.history[at];
            entry.share = params["progress"].as_f64().zip(params["total"].as_f64()).map(|(done, total)| done / total);
            entry.status = format!("Running. {}", plain_value(&params["message"]));
        }
        Event::Held(at, ticket) => {
            app.history[at].status = format!(
                "Held as ticket {ticket}. Nothing was sent. {} opens the queue.",
                app.keys.key(super::keymap::Action::Queue)
            );
            if let Some(approval) = app.approval().filter(|approval| approval.entry == Some(at)) {
                approval.ids = vec![ticket];
                app.effects.push(Effect::Watch(vec![ticket]));
            }
        }
        Event::Answered(at, outcome, shown) => {
            let entry = &mut app.history[at];
            (entry.running, entry.progress, entry.shown) = (None, None, Some(shown));
            entry.status = outcome.as_ref().map(Outcome::describe).unwrap_or_default();
            entry.ending = outcome.map(|outcome| outcome.state);
            // A prompt, or a write's reply, is prose first.
            if let Some(shown) = entry.shown.as_mut().filter(|_| entry.is_write || entry.offer.method == "prompts/get")
            {
                shown.tabs.at = shown.tabs.panes.iter().position(|(name, _)| name == "Text").unwrap_or(0);
            }
            if app.one_write {
                app.effects.push(Effect::Quit);
            } else if app.approval().is_some_and(|approval| approval.entry == Some(at)) {
                app.back();
            }
            app.trim_history();
            app.refresh_menus(Kind::History);
        }
        Event::Arrived(at, progress, rows) => {
            app.history[at].progress = Some(progress);
            if let Some((_, Pane::Rows(grid))) =
                app.history[at].shown.as_mut().and_then(|shown| shown.tabs.panes.first_mut())
            {
                Arc::make_mut(&mut grid.table.rows).extend(rows);
                grid.ending = "more rows are arriving".into();
            }
        }
        Event::Sorted(at, pane, sorted) => {
            if let Some((_, Pane::Rows(grid))) =
                app.history[at].shown.as_mut().and_then(|shown| shown.tabs.panes.get_mut(pane))
            {
                grid.sorted = Some(sorted).filter(|(.., order)| order.len() == grid.table.len());
            }
            app.notice.clear();
        }
        Event::Queue(queue, timeline) => {
            let is_new = |ticket: &&Ticket| {
                ticket.state == State::Held
                    && ticket.agent_name != crate::gate::YOU
                    && app.queue.iter().all(|known| known.id != ticket.id)
            };
            let arrived = queue
                .iter()
                .rfind(is_new)
                .map(|ticket| format!("{} asks for {}: {}", ticket.agent_name, ticket.tool, ticket.grade));
            app.effects.extend(arrived.map(Effect::Ring));
            (app.queue, app.timeline) = (queue, timeline);
            app.refresh_menus(Kind::Queue);
        }
        Event::Reviewed(loaded, job) => app.take_reviews(loaded, job),
        Event::Undecided(why) => {
            app.approval().into_iter().for_each(|approval| approval.decided = false);
            app.notice = why;
        }
        Event::Story(shown) => app.take_story(shown),
        Event::StoryEnded(report) => {
            let text = report.map_or_else(
                |trouble| trouble,
                |report| {
                    format!(
                        "{}\n\n{}",
                        report.timeline_lines().join("\n"),
                        report.text().split("\nWhat happened").next().unwrap_or_default()
                    )
                },
            );
            app.story.iter_mut().for_each(|story| {
                story.narration = "That is the end of this story, and here is the journal's record of it.".into()
            });
            app.present(Screen::Page(Tabs::of_text("What happened", text)));
        }
        Event::Edited(text) => {
            if let Screen::Form(form) = app.screen() {
                form.raw = Some(editor(&text));
            }
        }
    }
}

impl App {
    pub fn push(&mut self, screen: Screen) {
        self.screens.push(screen);
    }

    pub fn open_menu(&mut self, kind: Kind) {
        let menu = Menu::new(kind, menu::items(self, kind));
        self.screens.retain(|screen| !matches!(screen, Screen::Menu(open) if open.kind == kind));
        self.push(Screen::Menu(menu));
    }

    pub fn refresh_menus(&mut self, kind: Kind) {
        if let Some(at) =
            self.screens.iter().position(|screen| matches!(screen, Screen::Menu(menu) if menu.kind == kind))
        {
            let items = menu::items(self, kind);
            if let Screen::Menu(menu) = &mut self.screens[at] {
                menu.replace(items);
            }
        }
    }

    fn back(&mut self) {
        self.prompt = None;
        if self.screens.len() > 1 {
            self.screens.pop();
        } else if self.one_write {
            self.effects.push(Effect::Quit);
        }
        let watched = self.approval().map(|approval| {
            approval.armed = false;
            approval.ids.clone()
        });
        self.effects.push(Effect::Watch(watched.unwrap_or_default()));
    }

    /// Shows a screen that the user did not ask for. Someone who is typing or deciding keeps the focus.
    fn present(&mut self, screen: Screen) {
        let busy = self.is_typing()
            || (self.approval().is_some_and(|approval| approval.is_open()) && !matches!(screen, Screen::Form(_)));
        self.screens.insert(self.screens.len() - usize::from(busy), screen);
    }

    pub fn connect(&mut self, server: Server) -> usize {
        let at =
            self.servers.iter().position(|slot| slot.server.instance == server.instance).unwrap_or(self.servers.len());
        if at == self.servers.len() {
            self.servers.push(Slot::new(server.clone(), None));
        }
        let slot = &mut self.servers[at];
        slot.trouble.clear();
        slot.listing = Some(slot.listing.is_some());
        self.effects.extend((slot.listing == Some(false)).then(|| Effect::Connect(at, server, slot.session.clone())));
        at
    }

    pub fn begin_story(&mut self, scenario: Scenario, own: Option<Server>) {
        let server = own.clone().unwrap_or_else(|| Server::builtin(sheets::Book::generated(Default::default())));
        self.story.iter().for_each(|story| self.servers[story.slot].offers.clear());
        // The viewer has a connection of their own, so what they try is never taken for the agent's evidence.
        let slot = self.connect(server.clone());
        self.effects.push(Effect::Play(scenario.clone(), server));
        self.story =
            Some(Story { narration: scenario.title.clone(), scenario, server: own, slot, step: 0, playing: true });
        self.screens.clear();
        self.open_menu(Kind::Tools);
    }

    fn take_story(&mut self, shown: scenario::Shown) {
        let Some(story) = &mut self.story else { return };
        match shown {
            scenario::Shown::Narration { step, text } => (story.step, story.narration) = (step, text),
            scenario::Shown::Read(result) => {
                let (call, server) = (result.first.call.clone(), story.slot);
                let shown = if result.calls == 1 {
                    Shown::of_read(&result.first)
                } else {
                    Shown::new(*result, Err("it has been completed".into()))
                };
                let at =
                    self.add_entry(Offer { server, method: "tools/call", tool: Arc::clone(&call.tool) }, call, false);
                self.history[at].shown = Some(shown);
                self.present(Screen::Result(at));
            }
            scenario::Shown::Claim(checked) => self.present(Screen::Page(Tabs::of_text(
                if checked.supported { "Claim: SUPPORTED" } else { "Claim: NOT SUPPORTED" },
                checked.lines().join("\n\n"),
            ))),
            scenario::Shown::Held(ticket) if !self.is_typing() => self.open_approval(vec![ticket], None),
            scenario::Shown::Held(_) => {}
            scenario::Shown::Outcome(outcome) => self.notice = outcome.describe(),
        }
    }

    pub fn add_entry(&mut self, offer: Offer, call: crate::request::Call, is_write: bool) -> usize {
        self.history.push(Entry {
            offer,
            call,
            at: self.now,
            is_write,
            ending: None,
            running: None,
            status: String::new(),
            share: None,
            progress: None,
            shown: None,
        });
        self.history.len() - 1
    }

    fn trim_history(&mut self) {
        let mut bytes = 0;
        for entry in self.history.iter_mut().rev().skip(1) {
            bytes += entry.shown.as_ref().map_or(0, |shown| shown.result.boundary.size as usize);
            if bytes > MOST_HISTORY_BYTES && entry.shown.take().is_some() {
                entry.status = "Its result was dropped to save memory. Run it again to see it.".into();
            }
        }
    }

    fn take_server_event(&mut self, at: usize, event: mcp::Event) {
        let label = self.label(at);
        let (lines, most, line) = match event {
            mcp::Event::Message { outgoing, text } => {
                self.servers[at].dropped &= outgoing;
                (&mut self.messages, MOST_MESSAGES, format!("{} {label}: {text}\n", if outgoing { "→" } else { "←" }))
            }
            mcp::Event::Log(line) => (&mut self.log, MOST_LOG_LINES, format!("{label}: {line}")),
            mcp::Event::Notification { method, .. } if method.ends_with("list_changed") => {
                if self.servers[at].session.is_some() {
                    self.connect(self.servers[at].server.clone());
                }
                return;
            }
            mcp::Event::Notification { method, params } => {
                (&mut self.log, MOST_LOG_LINES, format!("{label}: {method} {}", clip(&params.to_string(), 4000)))
            }
            mcp::Event::Ask(ask) if ask.method == "elicitation/create" => {
                self.effects.push(Effect::Ring(format!("{label} has a question")));
                return self.present(Screen::Form(Box::new(Form::new(Purpose::Answer(ask), &json!({})))));
            }
            mcp::Event::Ask(_) => return,
            mcp::Event::Login(address) => {
                return self.present(Screen::Page(Tabs::of_text(
                    "Log in",
                    format!("{label} wants a login. If no browser opened, go to:\n\n{address}"),
                )));
            }
            mcp::Event::Closed(reason) => {
                self.servers[at].dropped = true;
                self.notice = format!(
                    "{label}: {}. The next call reconnects.",
                    reason.split(". Its last").next().unwrap_or_default()
                );
                (&mut self.log, MOST_LOG_LINES, format!("{label}: {reason}"))
            }
        };
        lines.push_back(line);
        lines.drain(..lines.len().saturating_sub(most));
    }
}
