//! Drawing the state. Outside text reaches the buffer only through `visible` or the pager's wrapping.

mod approval;
mod form;
mod menu;
mod result;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Widget};
use tui_textarea::TextArea;
use unicode_width::UnicodeWidthStr;

use super::keymap::Action;
use super::panes::{Tabs, pager::wrapped};
use super::state::{App, Asking, Screen};
use super::theme::Theme;
use crate::base::text::{counted, escape, visible};
use crate::journal::State;

type Hints = Vec<(Action, &'static str)>;

/// Splits `lines` off the top of `area`.
fn top(area: &mut Rect, lines: usize) -> Rect {
    let taken = Rect { height: lines.min(area.height.into()) as u16, ..*area };
    (area.y, area.height) = (area.y + taken.height, area.height - taken.height);
    taken
}

fn bottom(area: &mut Rect, lines: usize) -> Rect {
    let kept = top(area, usize::from(area.height).saturating_sub(lines));
    std::mem::replace(area, kept)
}

/// Draws `text` at the left of a line, and returns what is left of the line.
fn put(buffer: &mut Buffer, line: Rect, text: &str, style: Style) -> Rect {
    if line.is_empty() {
        return line;
    }
    let (x, _) =
        buffer.set_stringn(line.x, line.y, visible(&crate::base::text::clip(text, 1000)), line.width.into(), style);
    Rect { x, width: line.right() - x, ..line }
}

fn put_right(buffer: &mut Buffer, line: Rect, text: &str, style: Style) {
    let width = (visible(text).width() as u16).min(line.width);
    put(buffer, Rect { x: line.right() - width, width, ..line }, text, style);
}

/// `text` wrapped to fit inside a margin or a border of `area`, in at most `most` lines.
fn lines_in(area: Rect, text: &str, most: usize) -> Vec<String> {
    wrapped(text, usize::from(area.width.saturating_sub(4)).max(8)).take(most).collect()
}

fn put_lines(buffer: &mut Buffer, area: Rect, lines: &[String], style: Style) {
    area.rows().zip(lines).for_each(|(row, line)| _ = put(buffer, row, &format!(" {line}"), style));
}

/// A heavy frame with its title in reverse. Returns the inside.
fn panel(buffer: &mut Buffer, area: Rect, title: &str, corner: &str, style: Style) -> Rect {
    let block = Block::bordered().border_type(BorderType::Thick).border_style(style);
    let inner = block.inner(area);
    block.render(area, buffer);
    let edge = Rect { x: area.x + 2, width: area.width.saturating_sub(4), height: area.height.min(1), ..area };
    let rest = put(buffer, edge, &format!(" {title} "), style.bold().reversed());
    put_right(buffer, rest, &format!(" {corner} "), style);
    inner
}

fn bar(share: f64, width: usize) -> String {
    // Only the whole fills the bar, and only nothing leaves it empty.
    let filled = if share >= 1.0 { width } else { ((share * width as f64).ceil() as usize).min(width - 1) };
    "█".repeat(filled) + &"░".repeat(width - filled)
}

fn tabs(buffer: &mut Buffer, mut area: Rect, tabs: &mut Tabs, theme: &Theme) {
    let bar = top(&mut area, 1);
    let mut line = bar;
    let width =
        |from: usize| tabs.panes.iter().take(tabs.at + 1).skip(from).map(|(name, _)| name.width() + 3).sum::<usize>();
    let first = (0..tabs.at).find(|from| width(*from) <= line.width.into()).unwrap_or(tabs.at);
    for (at, (name, _)) in tabs.panes.iter().enumerate().skip(first) {
        line = put(
            buffer,
            line,
            &format!(" {name} "),
            if at == tabs.at { theme.accent.bold().reversed() } else { theme.text },
        );
        line = put(buffer, line, if at + 1 < tabs.panes.len() { "│" } else { "" }, theme.faint);
    }
    if line.is_empty() && tabs.at + 1 < tabs.panes.len() {
        put_right(buffer, bar, "›", theme.accent);
    }
    if let Some(pane) = tabs.current().filter(|_| area.width > 2) {
        pane.draw(Rect { x: area.x + 1, width: area.width - 1, ..area }, buffer, theme);
    }
}

/// One line of an editor, scrolled to keep its cursor in view.
fn input(buffer: &mut Buffer, line: Rect, editor: &TextArea, theme: &Theme) {
    let (cursor, text): (_, Vec<char>) = (editor.cursor(), super::form::typed(editor).chars().chain([' ']).collect());
    let at = editor.lines().iter().take(cursor.0).map(|line| line.chars().count() + 1).sum::<usize>() + cursor.1;
    let piece = |range: std::ops::Range<usize>| text[range].iter().collect::<String>();
    let from = (at.saturating_sub(line.width.into())..at)
        .find(|from| visible(&piece(*from..at)).width() + 2 < line.width.into())
        .unwrap_or(at);
    let rest = put(buffer, line, &piece(from..at), theme.text);
    let rest = put(buffer, rest, &piece(at..at + 1), theme.text.reversed());
    put(buffer, rest, &piece(at + 1..text.len()), theme.text);
}

pub fn draw(app: &mut App, frame: &mut Frame) {
    let (mut area, theme) = (frame.area(), app.theme);
    let buffer = frame.buffer_mut();
    buffer.set_style(area, theme.text);
    let (header, footer) = (top(&mut area, 1), bottom(&mut area, 1));
    draw_header(app, buffer, header);
    if let Some(story) = &app.story {
        let lines = lines_in(area, &format!("{}/{}  {}", story.step, story.scenario.step_count(), story.narration), 3);
        put_lines(buffer, top(&mut area, lines.len()), &lines, theme.accent);
    }
    let notice = lines_in(area, &app.notice, 3);
    put_lines(buffer, bottom(&mut area, notice.len()), &notice, theme.warn);
    let mut screen = app.screens.pop().expect("there is always a screen");
    let hints = match &mut screen {
        Screen::Menu(shown) => menu::draw(app, shown, buffer, area),
        Screen::Form(shown) => form::draw(shown, buffer, area, &theme),
        Screen::Result(at) => result::draw(app, *at, buffer, area),
        Screen::Approval(shown) => approval::draw(app, shown, buffer, area),
        Screen::Page(page) => {
            tabs(buffer, area, page, &theme);
            vec![
                (Action::Search, "search"),
                (Action::Back, "back"),
                (Action::Servers, "servers and stories"),
                (Action::Quit, "quit"),
            ]
        }
    };
    app.screens.push(screen);
    draw_footer(app, buffer, footer, &hints);
    // The raw editor draws its own text, so nothing hidden is left to chance.
    buffer
        .content
        .iter_mut()
        .filter(|cell| !cell.symbol().is_ascii() && cell.symbol().chars().any(|c| escape(c).is_some()))
        .for_each(|cell| _ = cell.set_char('\u{fffd}'));
}

fn draw_header(app: &App, buffer: &mut Buffer, line: Rect) {
    let key = |action| app.keys.key(action);
    let rest = put(buffer, line, " sightline", app.theme.text.bold());
    let names: String = match &app.story {
        Some(story) => format!(
            " · {} step  {} {}  {} restart",
            key(Action::Step),
            key(Action::Play),
            if story.playing { "pause" } else { "play" },
            key(Action::Restart)
        ),
        None => {
            let named = |at: usize| {
                format!(" · {}{}", app.label(at), if app.servers[at].dropped { " (disconnected)" } else { "" })
            };
            (0..app.servers.len()).map(named).collect()
        }
    };
    put(buffer, rest, &names, app.theme.faint);
    let help = format!("  {} help ", key(Action::Help));
    match app.queue.iter().filter(|ticket| ticket.state == State::Held).count() {
        0 => {}
        held => put_right(
            buffer,
            rest,
            &format!(" {} held ({}){help}", counted(held, "write"), key(Action::Queue)),
            app.theme.warn.bold(),
        ),
    }
    put_right(buffer, rest, &help, app.theme.text);
}

fn draw_footer(app: &mut App, buffer: &mut Buffer, mut line: Rect, hints: &Hints) {
    let (theme, phrase) =
        (app.theme, app.approval().and_then(|approval| Some(approval.reviews.first()?.assessment.phrase())));
    if let Some(prompt) = &app.prompt {
        let question = match prompt.asking {
            Asking::Phrase => format!("Type \"{}\" to approve", phrase.unwrap_or_default()),
            Asking::Reason => "Deny. Reason for the agent".into(),
            Asking::Search => "Search what is here".into(),
            Asking::Export => "Export to (.csv, .json, .jsonl)".into(),
            Asking::ScenarioFile => "Save the scenario as".into(),
        };
        let rest = put(buffer, line, &format!(" {question}: "), theme.warn.bold());
        return input(buffer, rest, &prompt.input, &theme);
    }
    for (action, about) in hints {
        let key = format!(" {} ", app.keys.key(*action));
        if key.len() + about.len() <= line.width.into() {
            line = put(buffer, line, &key, theme.accent.bold());
            line = put(buffer, line, &format!("{about} "), theme.text);
        }
    }
}
