//! Making a call, and what can be done with its result.

use std::path::PathBuf;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::gate::{self, classify};
use crate::request::Call;
use crate::ui::form::{Form, Offer, Purpose};
use crate::ui::keymap::Action;
use crate::ui::menu::Kind;
use crate::ui::panes::Pane;
use crate::ui::state::{App, Asking, Effect, Screen};

impl App {
    pub(super) fn submit(&mut self, offer: Offer, arguments: Value) {
        let Some(session) = self.servers[offer.server].session.clone() else {
            return self.notice = "The server is not connected yet.".into();
        };
        let (call, method, cancel) = (Call::new(&offer.tool, arguments), offer.method, CancellationToken::new());
        let is_write = method == "tools/call" && classify(&call, &session.policy()).effect != gate::Effect::Read;
        let at = self.add_entry(offer, call.clone(), is_write);
        (self.history[at].running, self.history[at].status) = (Some(cancel.clone()), "Running.".into());
        self.push(Screen::Result(at));
        // It opens at once, so that keys typed ahead fall on a screen that ignores them.
        if is_write {
            self.open_approval(Vec::new(), Some(at));
        }
        self.effects.push(Effect::Submit(at, session, method, call, cancel));
    }

    pub(super) fn run_proposal(&mut self, at: usize, number: usize) {
        let entry = &self.history[at];
        if let Some(proposal) = entry.shown.as_ref().and_then(|shown| shown.proposals.get(number)) {
            self.submit(entry.offer.clone(), proposal.call.arguments.clone());
        }
    }

    /// Cancels what the result on screen is waiting for, and says whether there was anything.
    pub(super) fn cancel(&mut self) -> bool {
        let Some(Screen::Result(at)) = self.screens.last() else { return false };
        self.history[*at]
            .running
            .as_ref()
            .filter(|running| !running.is_cancelled())
            .map(CancellationToken::cancel)
            .is_some()
    }

    pub(super) fn export(&mut self, path: PathBuf) {
        let Some(Screen::Result(at)) = self.screens.last() else { return };
        self.effects
            .extend(self.history[*at].shown.as_ref().map(|shown| Effect::Export(path, Box::new(shown.result.clone()))));
    }

    pub(super) fn result_act(&mut self, at: usize, action: Action) {
        let entry = &mut self.history[at];
        let (offer, arguments) = (entry.offer.clone(), entry.call.arguments.clone());
        match (action, &mut entry.shown) {
            (Action::Cancel, _) => drop(self.cancel()),
            (Action::Rerun, _) => self.submit(offer, arguments),
            (Action::Edit, _) => self.push(Screen::Form(Box::new(Form::new(Purpose::Call(offer), &arguments)))),
            (Action::Proposals, Some(_)) => self.open_menu(Kind::Proposals(at)),
            (Action::Export, Some(_)) => self.ask(Asking::Export, "rows.csv"),
            (Action::Complete, Some(shown)) => match (
                std::mem::replace(&mut shown.plan, Err("it is being completed".into())),
                &self.servers[offer.server].session,
            ) {
                (Ok(plan), Some(session)) => {
                    let cancel = CancellationToken::new();
                    (entry.running, entry.progress, entry.status) =
                        (Some(cancel.clone()), Some(plan.progress()), format!("Completing it: {}.", plan.describe()));
                    self.effects.push(Effect::Complete(at, session.clone(), Box::new(plan), entry.at, cancel));
                }
                (plan, _) => {
                    self.notice = format!(
                        "Not completed: {}.",
                        plan.as_ref().err().map_or("the server is not connected", String::as_str)
                    );
                    shown.plan = plan;
                }
            },
            (Action::Copy, Some(shown)) => {
                let row = if let Some(Pane::Rows(grid)) = shown.tabs.current() { grid.selected_json() } else { None };
                let copied = row.unwrap_or_else(|| {
                    shown.result.text.clone().unwrap_or_else(|| shown.result.first.body.text()).to_string()
                });
                self.effects.push(Effect::Copy(format!("{copied}\n[{}]", shown.result.boundary.summary())));
                self.notice = "Copied, with its boundary.".into();
            }
            (Action::Sort, Some(shown)) => {
                let pane = shown.tabs.at;
                let Some(Pane::Rows(grid)) = shown.tabs.current() else { return };
                match grid
                    .sorted
                    .as_ref()
                    .filter(|(column, ..)| *column == grid.column)
                    .map(|(_, descending, _)| *descending)
                {
                    Some(true) => grid.sorted = None,
                    _ if grid.table.columns().is_empty() => {}
                    ascending => {
                        self.effects.push(Effect::Sort(at, pane, grid.table.clone(), grid.column, ascending.is_some()));
                        self.notice = "Sorting the rows that are here…".into();
                    }
                }
            }
            _ => self.pane_act(action),
        }
    }
}
