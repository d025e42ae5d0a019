//! Keys: to the prompt, the form or the list being typed in, and otherwise to a command.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEventKind};

use crate::config::Server;
use crate::gate;
use crate::request::form::elicited;
use crate::scenario::Scenario;
use crate::ui::form::{Form, Purpose, editor, type_into, typed};
use crate::ui::keymap::Action;
use crate::ui::menu::{Choice, Kind, Menu, item};
use crate::ui::panes::{Pane, Tabs};
use crate::ui::state::{App, Asking, Effect, Prompt, Screen};

pub(super) fn input(app: &mut App, input: Event) {
    let unarmed = app.approval().is_some_and(|approval| !approval.armed);
    match input {
        Event::Key(KeyEvent { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, .. }) => {
            let cancelled = app.cancel();
            app.effects.extend((!cancelled).then_some(Effect::Quit));
        }
        Event::Key(KeyEvent { code: KeyCode::Char('z'), modifiers: KeyModifiers::CONTROL, .. }) => {
            app.effects.push(Effect::Suspend)
        }
        Event::Key(KeyEvent { code: KeyCode::Esc, .. }) if unarmed => app.back(),
        _ if unarmed => {}
        Event::Key(key) if key.kind == KeyEventKind::Press => app.key(key),
        Event::Paste(text) => app.paste(&text.replace("\r\n", "\n").replace('\r', "\n")),
        Event::Mouse(mouse) if !app.is_typing() && mouse.kind == MouseEventKind::ScrollUp => app.act(Action::Up),
        Event::Mouse(mouse) if !app.is_typing() && mouse.kind == MouseEventKind::ScrollDown => app.act(Action::Down),
        _ => {}
    }
}

impl App {
    fn paste(&mut self, text: &str) {
        match (&mut self.prompt, self.screens.last_mut()) {
            (Some(Prompt { asking: Asking::Phrase, .. }), _) => {
                self.notice = "A paste does not count. Type the phrase.".into()
            }
            (Some(prompt), _) => drop(prompt.input.insert_str(text.replace('\n', " "))),
            (_, Some(Screen::Form(form))) => drop(form.input().map(|input| input.insert_str(text))),
            _ => {}
        }
    }

    pub(super) fn ask(&mut self, asking: Asking, text: &str) {
        self.prompt = Some(Prompt { asking, input: editor(text) });
    }

    fn key(&mut self, key: KeyEvent) {
        self.notice.clear();
        let action = self.keys.action(key);
        if let Some(prompt) = &mut self.prompt {
            match (key.code, prompt.asking, typed(&prompt.input)) {
                (KeyCode::Esc, ..) => self.prompt = None,
                (KeyCode::Enter, asking, text) => self.answer_prompt(asking, text),
                // Only plain keys reach the phrase, so the editor's own yank cannot fill it in.
                (_, Asking::Phrase, _) => _ = prompt.input.input_without_shortcuts(key),
                _ => type_into(&mut prompt.input, key),
            }
            return;
        }
        match (self.screens.last_mut(), key.code) {
            (Some(Screen::Form(_)), _) => self.form_key(key, action),
            (Some(Screen::Menu(menu @ Menu { typing: true, .. })), KeyCode::Char(_) | KeyCode::Backspace)
                if !key.modifiers.contains(KeyModifiers::CONTROL) =>
            {
                match key.code {
                    KeyCode::Char(c) => menu.query.push(c),
                    _ => drop(menu.query.pop()),
                }
                menu.cursor.at = 0;
                menu.filter();
            }
            (Some(Screen::Result(at)), KeyCode::Char(digit @ '1'..='9')) if action.is_none() => {
                let at = *at;
                self.run_proposal(at, digit as usize - '1' as usize);
            }
            _ => action.into_iter().for_each(|action| self.act(action)),
        }
    }

    fn answer_prompt(&mut self, asking: Asking, text: String) {
        self.prompt = None;
        match asking {
            Asking::Phrase => self.approve(&text),
            Asking::Reason => self.deny(&text),
            Asking::Export => self.export(text.into()),
            Asking::Search => {
                self.search = text;
                self.act(Action::NextMatch);
            }
            Asking::ScenarioFile => {
                let calls = self
                    .history
                    .iter()
                    .filter(|entry| entry.offer.method == "tools/call" && (entry.is_write || entry.shown.is_some()));
                let calls = calls.map(|entry| {
                    (&entry.call, entry.shown.as_ref().filter(|_| !entry.is_write).map(|shown| &*shown.result.first))
                });
                self.effects.push(Effect::Save(text.into(), Scenario::record(calls)));
            }
        }
    }

    fn form_key(&mut self, key: KeyEvent, action: Option<Action>) {
        let Some(Screen::Form(form)) = self.screens.last_mut() else { return };
        let is_text = matches!(key.code, KeyCode::Char(_))
            && !key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT);
        let action = if key.code == KeyCode::Enter && form.raw.is_none() {
            Some(Action::Send)
        } else {
            action.filter(|_| !is_text)
        };
        form.problem.clear();
        let content = match action {
            Some(Action::RawJson) => return form.toggle_raw(),
            Some(Action::Editor) => {
                if form.raw.is_none() {
                    form.toggle_raw();
                }
                return self.effects.extend(form.raw.as_ref().map(|raw| Effect::Editor(typed(raw))));
            }
            Some(Action::Back) => None,
            Some(Action::Send) => match form.checked() {
                None => return,
                checked => checked,
            },
            _ => return form.key(key),
        };
        match (&form.purpose, content) {
            // The form stays underneath, so that going back finds what was typed.
            (Purpose::Call(offer), Some(arguments)) => {
                let offer = offer.clone();
                self.submit(offer, arguments);
            }
            (Purpose::Call(_), None) => self.back(),
            (Purpose::Answer(_), content) => {
                if let Some(Screen::Form(form)) = self.screens.pop()
                    && let Purpose::Answer(ask) = form.purpose
                {
                    let _ = ask.reply.send(elicited(&ask.params, content));
                }
            }
        }
    }

    pub(super) fn act(&mut self, action: Action) {
        let tail = |title: &str, lines: &std::collections::VecDeque<String>| {
            let mut tabs = Tabs::of_text(title, lines.iter().map(|line| format!("{line}\n")).collect());
            tabs.act(Action::Bottom);
            Screen::Page(tabs)
        };
        let navigates =
            matches!(action, Action::Tools | Action::Servers | Action::History | Action::Queue | Action::Palette);
        match action {
            _ if navigates && self.one_write => {}
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Help => self.push(Screen::Page(Tabs::of_text("Keys", self.keys.help()))),
            Action::Log => self.push(tail("Server log", &self.log)),
            Action::Messages => self.push(tail("Messages", &self.messages)),
            Action::Palette => self.open_menu(Kind::Commands),
            Action::Tools => self.open_menu(Kind::Tools),
            Action::Servers => self.open_menu(Kind::Servers),
            Action::History => self.open_menu(Kind::History),
            Action::Queue => self.open_menu(Kind::Queue),
            Action::SaveScenario => self.ask(Asking::ScenarioFile, "scenario.toml"),
            Action::Reconnect => self
                .servers
                .iter()
                .map(|slot| slot.server.clone())
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|server| _ = self.connect(server)),
            Action::Step | Action::Play => {
                self.story.iter_mut().for_each(|story| story.playing = action == Action::Play && !story.playing);
                self.effects.push(Effect::Direct(action));
            }
            Action::Restart => {
                if let Some((scenario, server)) =
                    self.story.as_ref().map(|story| (story.scenario.clone(), story.server.clone()))
                {
                    self.begin_story(scenario, server);
                }
            }
            _ => match self.screen() {
                Screen::Menu(_) => self.menu_act(action),
                _ if action == Action::Back => self.back(),
                Screen::Result(at) => {
                    let at = *at;
                    self.result_act(at, action);
                }
                Screen::Approval(_) => self.approval_act(action),
                _ => self.pane_act(action),
            },
        }
    }

    pub(super) fn pane_act(&mut self, action: Action) {
        let query = self.search.clone();
        let Some(tabs) = self.tabs() else { return };
        match (action, tabs.current()) {
            (Action::Search, _) => self.ask(Asking::Search, ""),
            (Action::NextMatch | Action::PreviousMatch, Some(pane)) if !query.is_empty() => {
                let found = if pane.find(&query, action == Action::NextMatch) { "Found" } else { "No" };
                self.notice = format!("{found} \"{query}\" in what is here. A local search: the server was not asked.");
            }
            (Action::Open, Some(Pane::Rows(grid))) => {
                if let Some(text) =
                    grid.selected_text().map(|text| format!("{text}\n({})", grid.ending.replace("ends here:", "has")))
                {
                    self.push(Screen::Page(Tabs::of_text("Row", text)));
                }
            }
            _ => tabs.act(action),
        }
    }

    fn menu_act(&mut self, action: Action) {
        let Screen::Menu(menu) = self.screen() else { return };
        match (action, menu.selected().map(|item| item.choice.clone())) {
            (Action::Search, _) => menu.typing = true,
            (Action::Back, _) if menu.kind != Kind::Commands && (menu.typing || !menu.query.is_empty()) => {
                (menu.typing, menu.query) = (false, String::new());
                menu.filter();
            }
            (Action::Back, _) => self.back(),
            (Action::Open, Some(choice)) => {
                menu.typing = false;
                self.choose(choice);
            }
            (Action::ReviewSet, Some(Choice::Ticket(id))) => self.open_set(id),
            (Action::Rerun, Some(Choice::Entry(at))) => self.result_act(at, action),
            (Action::Pin, Some(Choice::Call(offer, _))) if offer.method == "tools/call" => {
                let pins = [
                    ("Pin as a write", Some(gate::Effect::Write)),
                    ("Pin as a read, to be sent with no approval", Some(gate::Effect::Read)),
                    ("Remove the pin", None),
                ];
                let about = format!("For {}. A pin lapses when the tool's definition changes.", offer.tool.name);
                let items = pins.map(|(name, effect)| {
                    item("", self.theme.accent, name.into(), about.clone(), Choice::Pin(offer.clone(), effect))
                });
                self.push(Screen::Menu(Menu::new(Kind::Pin, items.into())));
            }
            _ => menu.cursor.act(action, menu.shown.len()),
        }
    }

    fn choose(&mut self, choice: Choice) {
        let server = match choice {
            Choice::Call(offer, arguments) => {
                return self.push(Screen::Form(Box::new(Form::new(Purpose::Call(offer), &arguments))));
            }
            Choice::Entry(at) => return self.push(Screen::Result(at)),
            Choice::Ticket(id) => return self.open_approval(vec![id], None),
            Choice::Story(name) => {
                return Scenario::story(name).into_iter().for_each(|scenario| self.begin_story(scenario, None));
            }
            Choice::Command(action) => {
                self.screens.pop();
                return self.act(action);
            }
            Choice::Pin(offer, effect) => {
                self.effects.extend(
                    self.servers[offer.server].session.clone().map(|session| Effect::Pin(session, offer, effect)),
                );
                return self.back();
            }
            Choice::Builtin => Ok(Server::builtin(crate::sheets::Book::generated(Default::default()))),
            Choice::Server(listing) => listing.resolve(),
        };
        match server {
            Ok(server) => {
                self.connect(server);
                self.open_menu(Kind::Tools);
            }
            Err(error) => self.notice = format!("{error:#}"),
        }
    }
}
