//! Every list that one picks from: tools, servers, history, held writes, proposals and commands.

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::style::Style;
use serde_json::Value;

use super::form::Offer;
use super::keymap::{Action, COMMANDS};
use super::panes::Cursor;
use super::state::App;
use crate::base::text::{ago, clip, duration};
use crate::config::Listing;
use crate::gate::{Effect, classify_tool};
use crate::journal::Ticket;
use crate::scenario::{STORIES, Scenario};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tools,
    Servers,
    History,
    Queue,
    Commands,
    Proposals(usize),
    Pin,
}

#[derive(Clone)]
pub enum Choice {
    Call(Offer, Value),
    Pin(Offer, Option<Effect>),
    Story(&'static str),
    Builtin,
    Server(Box<Listing>),
    Entry(usize),
    Ticket(i64),
    Command(Action),
}

pub struct Item {
    pub mark: String,
    pub style: Style,
    pub name: String,
    pub about: String,
    pub choice: Choice,
}

pub struct Menu {
    pub kind: Kind,
    pub items: Vec<Item>,
    /// The items that match the query, best first.
    pub shown: Vec<usize>,
    pub query: String,
    pub typing: bool,
    pub cursor: Cursor,
}

impl Menu {
    pub fn new(kind: Kind, items: Vec<Item>) -> Menu {
        Menu {
            kind,
            shown: (0..items.len()).collect(),
            items,
            query: String::new(),
            typing: kind == Kind::Commands,
            cursor: Cursor::default(),
        }
    }

    pub fn selected(&self) -> Option<&Item> {
        self.items.get(*self.shown.get(self.cursor.at)?)
    }

    pub fn filter(&mut self) {
        let (pattern, mut matcher, mut chars) = (
            Pattern::parse(&self.query, CaseMatching::Ignore, Normalization::Smart),
            Matcher::new(Config::DEFAULT),
            Vec::new(),
        );
        let scored = self.items.iter().enumerate().filter_map(|(at, item)| {
            Some((u32::MAX - pattern.score(Utf32Str::new(&item.name, &mut chars), &mut matcher)?, at))
        });
        let mut scored: Vec<(u32, usize)> = scored.collect();
        scored.sort_unstable();
        self.shown = scored.into_iter().map(|(_, at)| at).collect();
    }

    /// Takes fresh items. A selected ticket stays selected, wherever it has moved to.
    pub fn replace(&mut self, items: Vec<Item>) {
        let ticket = |item: &Item| if let Choice::Ticket(id) = item.choice { Some(id) } else { None };
        let selected = self.selected().and_then(ticket);
        self.items = items;
        self.filter();
        self.cursor.at = selected
            .and_then(|id| self.shown.iter().position(|at| ticket(&self.items[*at]) == Some(id)))
            .unwrap_or(self.cursor.at);
    }
}

pub fn item(mark: &str, style: Style, name: String, about: String, choice: Choice) -> Item {
    Item { mark: mark.to_owned(), style, name, about, choice }
}

pub fn items(app: &App, kind: Kind) -> Vec<Item> {
    let theme = &app.theme;
    match kind {
        Kind::Tools => app
            .servers
            .iter()
            .flat_map(|slot| {
                slot.offers.iter().filter_map(|offer| {
                    let classified = classify_tool(&offer.tool, &slot.session.as_ref()?.policy());
                    let (mark, style) = match (offer.method, classified.effect) {
                        ("prompts/get", _) => ("prompt", theme.accent),
                        ("resources/read", _) => ("resource", theme.accent),
                        (_, Effect::Read) => ("read", theme.good),
                        (_, Effect::Write) => ("WRITE", theme.bad),
                        (_, Effect::Depends) => ("depends", theme.warn),
                    };
                    let why = if offer.method == "tools/call" {
                        format!("Marked {} because {}.\n", mark.to_lowercase(), classified.reason)
                    } else {
                        String::new()
                    };
                    let name = if app.servers.len() > 1 {
                        format!("{} · {}", offer.tool.name, app.label(offer.server))
                    } else {
                        offer.tool.name.clone()
                    };
                    Some(item(
                        mark,
                        style,
                        name,
                        format!("{why}{}", offer.tool.description()),
                        Choice::Call(offer.clone(), serde_json::json!({})),
                    ))
                })
            })
            .collect(),
        Kind::Servers => {
            let stories = STORIES.iter().filter_map(|(name, _)| {
                Some(item(
                    "story",
                    theme.accent,
                    Scenario::story(name).ok()?.title,
                    "A simulated agent on the built-in server.".into(),
                    Choice::Story(name),
                ))
            });
            let builtin = item(
                "server",
                theme.good,
                "demo sheets".into(),
                "The built-in server, to try by hand.".into(),
                Choice::Builtin,
            );
            let listed = app.settings.listings().0.into_iter().map(|listing| {
                let (name, about) = (
                    format!("{} ({})", listing.name, listing.origin),
                    format!("Enter starts: {}", listing.definition.shown()),
                );
                item(
                    if listing.from_project { "project" } else { "server" },
                    if listing.from_project { theme.warn } else { theme.good },
                    name,
                    about,
                    Choice::Server(Box::new(listing)),
                )
            });
            stories.chain([builtin]).chain(listed).collect()
        }
        Kind::History => app
            .history
            .iter()
            .enumerate()
            .rev()
            .map(|(at, entry)| {
                let boundary = entry.shown.as_ref().map(|shown| &shown.result.boundary).filter(|_| !entry.is_write);
                let (mark, style) = boundary
                    .map_or((if entry.is_write { "WRITE" } else { "running" }, theme.accent), |boundary| {
                        (boundary.label(), theme.of(boundary.verdict))
                    });
                let arguments = clip(&entry.call.arguments.to_string(), 400).into_owned();
                item(
                    mark,
                    style,
                    format!("{} {arguments}", entry.call.tool.name),
                    format!("{}. {}", ago(app.now - entry.at), boundary.map_or(entry.status.clone(), |b| b.summary())),
                    Choice::Entry(at),
                )
            })
            .collect(),
        Kind::Queue => queue(app),
        Kind::Commands => COMMANDS
            .iter()
            .filter(|(action, ..)| *action as usize >= Action::Search as usize)
            .map(|(action, _, _, about)| {
                item(app.keys.key(*action), theme.accent, (*about).into(), String::new(), Choice::Command(*action))
            })
            .collect(),
        Kind::Proposals(at) => app.history[at]
            .shown
            .iter()
            .flat_map(|shown| &shown.proposals)
            .map(|proposal| {
                item(
                    "edit",
                    theme.accent,
                    proposal.title.clone(),
                    proposal.call.arguments.to_string(),
                    Choice::Call(app.history[at].offer.clone(), proposal.call.arguments.clone()),
                )
            })
            .collect(),
        Kind::Pin => Vec::new(),
    }
}

/// The held writes, in columns.
fn queue(app: &App) -> Vec<Item> {
    let cells = |ticket: &Ticket| {
        let (agent, server) = (clip(&ticket.agent_name, 14).into_owned(), clip(&ticket.server, 16));
        let (call, age) =
            (format!("{} on {server}", clip(&ticket.tool, 24)), duration((app.now - ticket.at).max(1000)));
        [ticket.id.to_string(), ticket.grade.clone(), agent, call, age, ticket.summary.clone()]
    };
    let rows: Vec<[String; 6]> = app.queue.iter().map(cells).collect();
    let widths: [usize; 6] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let listed = |(ticket, row): (&Ticket, &[String; 6])| {
        let name = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        let style = if ticket.grade == "SEEN" { app.theme.good } else { app.theme.warn };
        item(&ticket.status(), style, name, ticket.summary.clone(), Choice::Ticket(ticket.id))
    };
    app.queue.iter().zip(&rows).map(listed).collect()
}
