//! One table of commands. It feeds the keys, the footer, the help and the palette, so hints follow rebinding.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::base::text::choices;
use crate::base::words::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Top,
    Bottom,
    Open,
    Back,
    NextPane,
    PreviousPane,
    Search,
    NextMatch,
    PreviousMatch,
    Help,
    Palette,
    Quit,
    Tools,
    Servers,
    History,
    Queue,
    Log,
    Messages,
    Copy,
    Pin,
    Reconnect,
    SaveScenario,
    Complete,
    Cancel,
    Rerun,
    Edit,
    Sort,
    Export,
    Proposals,
    Approve,
    Deny,
    DenyWithFinding,
    Dismiss,
    Preview,
    ReviewSet,
    RawJson,
    Send,
    Editor,
    Step,
    Play,
    Restart,
}

/// Where a command works, for the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everywhere,
    Lists,
    Result,
    Approval,
    Form,
    Story,
}

use {Action as A, Scope as S};

pub const COMMANDS: [(Action, Scope, &str, &str); 47] = [
    (A::Up, S::Everywhere, "up k", "Move up"),
    (A::Down, S::Everywhere, "down j", "Move down"),
    (A::Left, S::Everywhere, "left h", "Move left, or fold"),
    (A::Right, S::Everywhere, "right l", "Move right, or unfold"),
    (A::PageUp, S::Everywhere, "ctrl-u pageup", "Move up a page"),
    (A::PageDown, S::Everywhere, "ctrl-d pagedown", "Move down a page"),
    (A::Top, S::Everywhere, "g home", "Go to the top"),
    (A::Bottom, S::Everywhere, "G end", "Go to the bottom"),
    (A::Open, S::Everywhere, "enter", "Open what is selected"),
    (A::Back, S::Everywhere, "esc", "Go back one level"),
    (A::NextPane, S::Everywhere, "tab", "Next pane"),
    (A::PreviousPane, S::Everywhere, "backtab", "Previous pane"),
    (A::Search, S::Everywhere, "/", "Search what is here; the server is not asked"),
    (A::NextMatch, S::Everywhere, "n", "Next match"),
    (A::PreviousMatch, S::Everywhere, "N", "Previous match"),
    (A::Help, S::Everywhere, "?", "Help"),
    (A::Palette, S::Everywhere, ": ctrl-p", "Command palette"),
    (A::Tools, S::Everywhere, "t", "Tools, resources and prompts"),
    (A::Servers, S::Everywhere, "S", "Servers and demo stories"),
    (A::History, S::Everywhere, "H", "History of calls"),
    (A::Queue, S::Everywhere, "w", "Held writes"),
    (A::Log, S::Everywhere, "L", "Server log"),
    (A::Messages, S::Everywhere, "M", "Raw messages"),
    (A::Reconnect, S::Everywhere, "ctrl-r", "Reconnect, and list tools again"),
    (A::SaveScenario, S::Everywhere, "W", "Save the history as a scenario"),
    (A::Quit, S::Everywhere, "q", "Quit"),
    (A::Pin, S::Lists, "P", "Pin the tool as a read or a write"),
    (A::ReviewSet, S::Lists, "A", "Review all held writes like this one as a set"),
    (A::Complete, S::Result, "c", "Complete the read"),
    (A::Proposals, S::Result, "o", "Open a proposal for editing; 1 to 9 run one"),
    (A::Cancel, S::Result, "x", "Cancel"),
    (A::Rerun, S::Result, "r", "Run the call again"),
    (A::Edit, S::Result, "e", "Edit the call"),
    (A::Sort, S::Result, "s", "Sort these rows by the column; the server is not asked"),
    (A::Copy, S::Result, "y", "Copy the row with its boundary"),
    (A::Export, S::Result, "E", "Export the rows with their boundary"),
    (A::Approve, S::Approval, "a", "Approve, by typing the phrase"),
    (A::Deny, S::Approval, "d", "Deny, with a reason"),
    (A::DenyWithFinding, S::Approval, "D", "Deny with the finding as the reason"),
    (A::Dismiss, S::Approval, "u", "Dismiss an unrelated sample"),
    (A::Preview, S::Approval, "v", "Count and preview the rows that a predicate reaches"),
    (A::RawJson, S::Form, "ctrl-t", "Switch between the form and raw JSON"),
    (A::Send, S::Form, "ctrl-s", "Send; in the form Enter does too"),
    (A::Editor, S::Form, "ctrl-o", "Edit the JSON in $VISUAL or $EDITOR"),
    (A::Step, S::Story, "space", "Next step"),
    (A::Play, S::Story, "p", "Play or pause"),
    (A::Restart, S::Story, "R", "Restart the story"),
];

const NAMED_KEYS: [(&str, KeyCode); 13] = [
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("backtab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
];

/// Each command's keys, in the order of [`COMMANDS`].
pub struct Keymap(Vec<Vec<String>>);

impl Action {
    /// As `[keys]` in the configuration spells it.
    pub fn name(self) -> String {
        words(&format!("{self:?}")).join("_")
    }
}

fn spelt(key: KeyEvent) -> String {
    let name = match (NAMED_KEYS.iter().find(|(_, code)| *code == key.code), key.code) {
        (Some((name, _)), _) => (*name).to_owned(),
        (_, KeyCode::Char(c)) => c.to_string(),
        (_, other) => other.to_string().to_lowercase(),
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    format!("{}{}{name}", held(KeyModifiers::CONTROL, "ctrl-"), held(KeyModifiers::ALT, "alt-"))
}

impl Keymap {
    pub fn new(own: &BTreeMap<String, Vec<String>>) -> Result<Keymap> {
        let mut keys: Vec<Vec<String>> =
            COMMANDS.iter().map(|(_, _, keys, _)| keys.split(' ').map(Into::into).collect()).collect();
        let names = COMMANDS.map(|(action, ..)| action.name());
        for (name, bound) in own {
            let at = names.iter().position(|known| known == name);
            let at = at.with_context(|| {
                format!("[keys] has no command {name}. {}", choices(name, names.iter().map(String::as_str)))
            })?;
            for key in bound {
                let bare = key.trim_start_matches("ctrl-").trim_start_matches("alt-");
                let known = bare.chars().count() == 1
                    || NAMED_KEYS.iter().any(|(name, _)| *name == bare)
                    || bare.strip_prefix('f').is_some_and(|n| n.parse::<u8>().is_ok());
                ensure!(
                    known,
                    "[keys] {name}: {key} is not a key. Write one character, f1 to f12, or one of: {}",
                    NAMED_KEYS.map(|(name, _)| name).join(", ")
                );
            }
            keys.iter_mut().for_each(|keys| keys.retain(|key| !bound.contains(key)));
            keys[at].clone_from(bound);
        }
        Ok(Keymap(keys))
    }

    pub fn action(&self, key: KeyEvent) -> Option<Action> {
        let key = spelt(key);
        COMMANDS.iter().zip(&self.0).rfind(|(_, keys)| keys.contains(&key)).map(|((action, ..), _)| *action)
    }

    pub fn key(&self, action: Action) -> &str {
        COMMANDS
            .iter()
            .zip(&self.0)
            .find(|(command, _)| command.0 == action)
            .and_then(|(_, keys)| keys.first())
            .map_or("", String::as_str)
    }

    pub fn help(&self) -> String {
        let mut text = String::from("Ctrl-C cancels what is running, or quits. Ctrl-Z suspends.\n");
        for (at, ((_, scope, _, about), keys)) in COMMANDS.iter().zip(&self.0).enumerate() {
            if at == 0 || COMMANDS[at - 1].1 != *scope {
                text += &format!("\n{scope:?}\n");
            }
            text += &format!("  {:<16} {about}\n", keys.join(" "));
        }
        text
    }
}
