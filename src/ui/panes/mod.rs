//! The scrolling views of data. Each decodes only what is on screen.

pub mod grid;
pub mod pager;
pub mod tree;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use self::{grid::Grid, pager::Pager, tree::Tree};
use super::keymap::Action;
use super::theme::Theme;

pub enum Pane {
    Rows(Grid),
    Text(Pager),
    Tree(Tree),
    /// Text that is costly to make, and so is made when it is first shown.
    Later(Box<dyn Fn() -> String + Send>),
}

/// A selection in a list, and the part of the list that is in view.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
    height: usize,
}

impl Cursor {
    pub fn act(&mut self, action: Action, length: usize) {
        let page = self.height.max(2) - 1;
        let at = match action {
            Action::Up => self.at.saturating_sub(1),
            Action::Down => self.at + 1,
            Action::PageUp => self.at.saturating_sub(page),
            Action::PageDown => self.at + page,
            Action::Top => 0,
            Action::Bottom => length,
            _ => self.at,
        };
        self.at = at.min(length.saturating_sub(1));
    }

    /// The indexes to draw in `area`, each with its line.
    pub fn window(&mut self, area: Rect, length: usize) -> impl Iterator<Item = (usize, Rect)> + use<> {
        (self.height, self.at) = (area.height.into(), self.at.min(length.saturating_sub(1)));
        self.top = self
            .top
            .min(self.at)
            .max((self.at + 1).saturating_sub(self.height.max(1)))
            .min(length.saturating_sub(self.height));
        (self.top..length).zip(area.rows())
    }
}

/// Named panes, of which one shows.
#[derive(Default)]
pub struct Tabs {
    pub panes: Vec<(String, Pane)>,
    pub at: usize,
}

impl Tabs {
    pub fn of_text(title: &str, text: String) -> Tabs {
        Tabs { panes: vec![(title.into(), Pane::text(text))], at: 0 }
    }

    pub fn current(&mut self) -> Option<&mut Pane> {
        let (_, pane) = self.panes.get_mut(self.at)?;
        if let Pane::Later(make) = pane {
            *pane = Pane::text(make());
        }
        Some(pane)
    }

    pub fn act(&mut self, action: Action) {
        let count = self.panes.len().max(1);
        match (action, self.current()) {
            (Action::NextPane, _) => self.at = (self.at + 1) % count,
            (Action::PreviousPane, _) => self.at = (self.at + count - 1) % count,
            (_, Some(Pane::Rows(grid))) => grid.act(action),
            (_, Some(Pane::Text(pager))) => pager.act(action),
            (_, Some(Pane::Tree(tree))) => tree.act(action),
            _ => {}
        }
    }
}

impl Pane {
    pub fn text(text: String) -> Pane {
        Pane::Text(Pager::new(text.into()))
    }

    /// Moves to the next match, and says whether there is one. No row is ever hidden by a search.
    pub fn find(&mut self, query: &str, forwards: bool) -> bool {
        let Ok(pattern) = regex::RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build() else {
            return false;
        };
        match self {
            Pane::Rows(grid) => grid.find(&pattern, forwards),
            Pane::Text(pager) => pager.find(&pattern, forwards),
            Pane::Tree(tree) => tree.find(&pattern, forwards),
            Pane::Later(_) => false,
        }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        match self {
            Pane::Rows(grid) => grid.draw(area, buffer, theme),
            Pane::Text(pager) => pager.draw(area, buffer, theme),
            Pane::Tree(tree) => tree.draw(area, buffer, theme),
            Pane::Later(_) => {}
        }
    }
}

/// Every index once, starting after `from` and wrapping round.
fn around(from: usize, length: usize, forwards: bool) -> impl Iterator<Item = usize> {
    (1..=length).map(move |step| (if forwards { from + step } else { from + length - step }) % length)
}
