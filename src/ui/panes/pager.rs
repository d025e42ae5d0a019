//! Text of any size, wrapped as it is drawn. Its place is a byte offset, so no index of lines is needed.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use regex::Regex;
use unicode_width::UnicodeWidthChar;

use crate::base::Text;
use crate::base::text::escape;
use crate::ui::keymap::Action;
use crate::ui::theme::Theme;

/// Going up re-wraps at most this much of a long line.
const LOOKBACK: usize = 16 << 10;

pub struct Pager {
    text: Text,
    at: usize,
    size: (usize, usize),
    more_below: bool,
}

/// The first screen line of `text`, made safe to show, and the bytes that it takes.
pub fn first_line(text: &str, width: usize) -> (String, usize) {
    let (mut line, mut used, mut space) = (String::new(), 0, None);
    for (at, c) in text.char_indices() {
        if c == '\n' {
            return (line, at + 1);
        }
        let escaped = escape(c);
        used += escaped.as_ref().map_or(c.width().unwrap_or(0), String::len);
        if (used > width || at > 8 * width) && at > 0 {
            let (length, taken) = space.filter(|(length, _)| *length > line.len() / 2).unwrap_or((line.len(), at));
            line.truncate(length);
            return (line, taken);
        }
        match &escaped {
            Some(escape) => line.push_str(escape),
            None => line.push(c),
        }
        if c == ' ' {
            space = Some((line.len(), at + 1));
        }
    }
    (line, text.len())
}

pub fn wrapped(mut text: &str, width: usize) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let (line, taken) = (!text.is_empty()).then(|| first_line(text, width))?;
        text = &text[taken..];
        Some(line)
    })
}

impl Pager {
    pub fn new(text: Text) -> Pager {
        Pager { text, at: 0, size: (80, 20), more_below: true }
    }

    /// The start of the screen line that holds the byte before `end`.
    fn line_before(&self, end: usize) -> usize {
        let floor = (end.saturating_sub(LOOKBACK)..=end).find(|at| self.text.is_char_boundary(*at)).unwrap_or(0);
        let mut start = memchr::memrchr(b'\n', &self.text.as_bytes()[floor..end.saturating_sub(1).max(floor)])
            .map_or(floor, |at| floor + at + 1);
        loop {
            match start + first_line(&self.text[start..], self.size.0).1 {
                next if next < end => start = next,
                _ => return start,
            }
        }
    }

    pub fn act(&mut self, action: Action) {
        let lines = if matches!(action, Action::Up | Action::Down) { 1 } else { self.size.1.max(2) - 1 };
        match action {
            Action::Top => self.at = 0,
            Action::Bottom => self.at = (0..lines).fold(self.text.len(), |at, _| self.line_before(at)),
            Action::Up | Action::PageUp => self.at = (0..lines).fold(self.at, |at, _| self.line_before(at)),
            Action::Down | Action::PageDown if self.more_below => {
                let next = |at: usize| {
                    Some(at + first_line(&self.text[at..], self.size.0).1).filter(|next| *next < self.text.len())
                };
                self.at = (0..lines).fold(self.at, |at, _| next(at).unwrap_or(at));
            }
            _ => {}
        }
    }

    pub fn find(&mut self, pattern: &Regex, forwards: bool) -> bool {
        let below = self.at + first_line(&self.text[self.at..], self.size.0).1;
        let near =
            if forwards { pattern.find_at(&self.text, below) } else { pattern.find_iter(&self.text[..self.at]).last() };
        let found = near.or_else(|| pattern.find(&self.text)).map(|found| found.start());
        self.at = found.map_or(self.at, |at| self.line_before(at + 1));
        found.is_some()
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        self.size = (usize::from(area.width.saturating_sub(1)).max(1), area.height.into());
        let mut lines = wrapped(&self.text[self.at..], self.size.0);
        for (row, line) in area.rows().zip(lines.by_ref()) {
            buffer.set_stringn(row.x, row.y, line, row.width.into(), theme.text);
        }
        self.more_below = lines.next().is_some();
        if self.more_below && !area.is_empty() {
            buffer.set_string(area.right() - 1, area.bottom() - 1, "↓", theme.accent);
        }
    }
}
