//! What the UI knows, what can happen to it, and what it can ask to have done.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tui_textarea::TextArea;

use super::approval::Approval;
use super::entry::{Entry, Shown};
use super::form::{Form, Offer};
use super::keymap::{Action, Keymap};
use super::menu::Menu;
use super::panes::Tabs;
use super::theme::Theme;
use crate::base::Text;
use crate::config::{Server, Settings};
use crate::gate::{self, Review};
use crate::journal::{self, Decision, JobState, Ticket};
use crate::narrow::{Completion, Plan, Progress};
use crate::request::Call;
use crate::scenario::{self, Scenario, report::Report};
use crate::session::{Outcome, Session};
use crate::table::Table;

pub struct App {
    pub settings: Arc<Settings>,
    pub theme: Theme,
    pub keys: Keymap,
    pub now: i64,
    /// The last is on screen. There is always one.
    pub screens: Vec<Screen>,
    pub prompt: Option<Prompt>,
    pub notice: String,
    pub search: String,
    pub servers: Vec<Slot>,
    pub history: Vec<Entry>,
    pub queue: Vec<Ticket>,
    pub timeline: Vec<journal::Entry>,
    pub log: VecDeque<String>,
    pub messages: VecDeque<String>,
    pub story: Option<Story>,
    /// The UI was opened for one write, and ends with it.
    pub one_write: bool,
    pub effects: Vec<Effect>,
}

pub enum Screen {
    Menu(Menu),
    Form(Box<Form>),
    Result(usize),
    Page(Tabs),
    Approval(Box<Approval>),
}

pub struct Slot {
    pub server: Server,
    pub session: Option<Arc<Session>>,
    pub offers: Vec<Offer>,
    /// Why it is not connected.
    pub trouble: String,
    /// Set while its lists are being fetched; true if they changed again meanwhile.
    pub listing: Option<bool>,
    /// The server went away, and no call has brought it back.
    pub dropped: bool,
}

impl Slot {
    pub fn new(server: Server, session: Option<Arc<Session>>) -> Slot {
        Slot { server, session, offers: Vec::new(), trouble: String::new(), listing: None, dropped: false }
    }
}

pub struct Story {
    pub scenario: Scenario,
    pub server: Option<Server>,
    pub slot: usize,
    pub step: usize,
    pub narration: String,
    pub playing: bool,
}

pub struct Prompt {
    pub asking: Asking,
    pub input: TextArea<'static>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Search,
    Phrase,
    Reason,
    Export,
    ScenarioFile,
}

pub enum Event {
    Input(crossterm::event::Event),
    Notice(String),
    Connected(usize, Result<(Arc<Session>, Vec<Offer>), String>),
    Server(usize, crate::mcp::Event),
    Reported(usize, Value),
    Held(usize, i64),
    Answered(usize, Option<Outcome>, Box<Shown>),
    Arrived(usize, Progress, Vec<Text>),
    Sorted(usize, usize, (usize, bool, Vec<u32>)),
    Queue(Vec<Ticket>, Vec<journal::Entry>),
    Reviewed(Vec<(Ticket, Review)>, Option<JobState>),
    Undecided(String),
    Story(scenario::Shown),
    StoryEnded(Result<Report, String>),
    Edited(String),
}

pub enum Effect {
    Connect(usize, Server, Option<Arc<Session>>),
    Submit(usize, Arc<Session>, &'static str, Call, CancellationToken),
    Await(usize, Arc<Session>, i64, Call),
    Complete(usize, Arc<Session>, Box<Plan>, i64, CancellationToken),
    Sort(usize, usize, Table, usize, bool),
    /// Keep the reviews of these tickets fresh.
    Watch(Vec<i64>),
    Decide(Vec<(Review, Decision)>),
    Dismiss(Box<Review>),
    Job(Ticket, Option<gate::Evidence>),
    CancelJobs(i64),
    Pin(Arc<Session>, Offer, Option<gate::Effect>),
    Export(PathBuf, Box<Completion>),
    Save(PathBuf, String),
    Play(Scenario, Server),
    Direct(Action),
    Copy(String),
    Ring(String),
    Editor(String),
    Suspend,
    Quit,
}

impl App {
    pub fn screen(&mut self) -> &mut Screen {
        self.screens.last_mut().expect("there is always a screen")
    }

    pub fn tabs(&mut self) -> Option<&mut Tabs> {
        match self.screens.last_mut()? {
            Screen::Result(at) => self.history[*at].shown.as_mut().map(|shown| &mut shown.tabs),
            Screen::Page(tabs) => Some(tabs),
            Screen::Approval(approval) => Some(&mut approval.tabs),
            Screen::Menu(_) | Screen::Form(_) => None,
        }
    }

    pub fn approval(&mut self) -> Option<&mut Approval> {
        if let Screen::Approval(approval) = self.screen() { Some(approval) } else { None }
    }

    /// Whether the next key is text, so that nothing may take the focus.
    pub fn is_typing(&self) -> bool {
        self.prompt.is_some()
            || matches!(self.screens.last(), Some(Screen::Form(_) | Screen::Menu(Menu { typing: true, .. })))
    }

    pub fn label(&self, server: usize) -> String {
        let slot = &self.servers[server];
        slot.session.as_ref().map_or_else(|| slot.server.label(), |session| session.client.label.clone())
    }
}
