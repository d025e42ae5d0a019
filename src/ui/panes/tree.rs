//! JSON as a flat list of nodes. A node is split only when it is unfolded.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use regex::Regex;

use super::{Cursor, around};
use crate::base::text::{clip, visible};
use crate::base::{Text, json};
use crate::ui::keymap::Action;
use crate::ui::theme::Theme;

struct Node {
    depth: usize,
    name: String,
    json: Text,
}

pub struct Tree {
    nodes: Vec<Node>,
    cursor: Cursor,
}

impl Tree {
    pub fn new(json: Text) -> Tree {
        Tree { nodes: vec![Node { depth: 0, name: "result".into(), json }], cursor: Cursor::default() }
    }

    fn is_open(&self, at: usize) -> bool {
        self.nodes.get(at + 1).is_some_and(|next| next.depth > self.nodes[at].depth)
    }

    pub fn act(&mut self, action: Action) {
        let (at, depth) = (self.cursor.at, self.nodes[self.cursor.at].depth);
        match (action, self.is_open(at)) {
            (Action::Right | Action::Open, false) => {
                // JSON inside a string opens like any other.
                let outer = &self.nodes[at].json;
                let inner = json::string(outer).map_or(outer.clone(), |text| outer.adopt(text));
                let node = |name: String, part: &str| Node { depth: depth + 1, name, json: inner.slice(part) };
                let members =
                    json::object(&inner).into_iter().flatten().map(|(name, part)| node(name.into_owned(), part));
                let children: Vec<Node> = members
                    .chain(
                        json::array(&inner)
                            .into_iter()
                            .flatten()
                            .enumerate()
                            .map(|(index, part)| node(index.to_string(), part)),
                    )
                    .collect();
                self.nodes.splice(at + 1..at + 1, children);
            }
            (Action::Left | Action::Open, true) => {
                let inside = self.nodes[at + 1..].iter().take_while(|node| node.depth > depth).count();
                self.nodes.drain(at + 1..=at + inside);
            }
            (Action::Left, false) => {
                self.cursor.at = self.nodes[..at].iter().rposition(|node| node.depth < depth).unwrap_or(0)
            }
            _ => self.cursor.act(action, self.nodes.len()),
        }
    }

    pub fn find(&mut self, pattern: &Regex, forwards: bool) -> bool {
        let matches = |at: &usize| {
            pattern.is_match(&self.nodes[*at].name) || (!self.is_open(*at) && pattern.is_match(&self.nodes[*at].json))
        };
        let found = around(self.cursor.at, self.nodes.len(), forwards).find(matches);
        self.cursor.at = found.unwrap_or(self.cursor.at);
        found.is_some()
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if self.nodes.len() == 1 {
            self.act(Action::Right);
        }
        for (at, row) in self.cursor.window(area, self.nodes.len()) {
            let Node { depth, name, json } = &self.nodes[at];
            let folds = json.trim_start_matches('"').starts_with(['{', '[']);
            let (mark, value) = if self.is_open(at) {
                ("▾", "".into())
            } else {
                (if folds { "▸" } else { " " }, clip(json, row.width.into()))
            };
            let style = if at == self.cursor.at { theme.accent.reversed() } else { theme.accent };
            let label = format!("{:1$}{mark} {2}", "", (2 * depth).min(40), visible(&clip(name, 60)));
            let (x, _) = buffer.set_stringn(row.x, row.y, label, row.width.into(), style);
            buffer.set_stringn(x, row.y, format!("  {}", visible(&value)), (row.right() - x).into(), theme.text);
        }
    }
}
