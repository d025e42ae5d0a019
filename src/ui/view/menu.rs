//! A list, with the selected item's description or, for the queue, the live timeline.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{Hints, bottom, lines_in, put, put_lines, top};
use crate::ui::keymap::Action;
use crate::ui::menu::{Kind, Menu};
use crate::ui::state::App;

pub(super) fn draw(app: &App, menu: &mut Menu, buffer: &mut Buffer, mut area: Rect) -> Hints {
    let theme = &app.theme;
    let (title, empty, more): (&str, &str, Hints) = match menu.kind {
        Kind::Tools if app.servers.iter().any(|slot| slot.session.is_none() && slot.trouble.is_empty()) => {
            ("Tools", "Connecting…", vec![(Action::Log, "log")])
        }
        Kind::Tools => (
            "Tools",
            "No tools.",
            vec![
                (Action::Pin, "pin"),
                (Action::History, "history"),
                (Action::Log, "log"),
                (Action::Servers, "servers"),
                (Action::Reconnect, "reconnect"),
            ],
        ),
        Kind::Queue => (
            "Held writes",
            "No write is held. One shows here as soon as any `sightline proxy` holds it.",
            vec![(Action::ReviewSet, "review like writes as a set")],
        ),
        Kind::History => (
            "History",
            "No calls yet.",
            vec![(Action::Rerun, "run again"), (Action::SaveScenario, "save as a scenario")],
        ),
        Kind::Servers => ("Stories and servers", "", Vec::new()),
        Kind::Commands => ("Commands", "", Vec::new()),
        Kind::Proposals(_) => ("Proposals", "There are none for this result.", Vec::new()),
        Kind::Pin => ("Pin", "", Vec::new()),
    };
    let rest =
        put(buffer, top(&mut area, 1), &format!(" {title} ({}) ", menu.shown.len()), theme.accent.bold().reversed());
    put(
        buffer,
        rest,
        &if menu.typing || !menu.query.is_empty() { format!("  /{}▏", menu.query) } else { String::new() },
        theme.text,
    );
    let troubles: Vec<&str> = app
        .servers
        .iter()
        .map(|slot| slot.trouble.as_str())
        .filter(|trouble| !trouble.is_empty() && menu.kind == Kind::Tools)
        .collect();
    let troubles = lines_in(area, &troubles.join("\n"), 12);
    put_lines(buffer, top(&mut area, troubles.len()), &troubles, theme.bad);
    let mut side = if area.width >= 150 {
        let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).spacing(1).areas(area);
        area = left;
        right
    } else {
        let height = usize::from(area.height) / if menu.kind == Kind::Queue { 2 } else { 3 };
        bottom(&mut area, height)
    };
    let width = menu.items.iter().map(|item| item.mark.len()).max().unwrap_or(0);
    put_lines(buffer, area, &lines_in(area, if menu.items.is_empty() { empty } else { "" }, 3), theme.faint);
    for (at, line) in menu.cursor.window(area, menu.shown.len()) {
        let item = &menu.items[menu.shown[at]];
        let rest = put(buffer, line, &format!(" {:<width$}  ", item.mark), item.style);
        put(buffer, rest, &item.name, theme.text);
        if at == menu.cursor.at {
            buffer.set_style(rest, theme.text.reversed());
        }
    }
    if let Some(item) = menu.selected().filter(|_| menu.kind == Kind::Queue) {
        put(buffer, top(&mut side, 1), &format!(" {}", item.about), theme.accent);
    }
    let rule =
        format!("{:─<1$}", if menu.kind == Kind::Queue { "─ What the agents did " } else { "" }, side.width.into());
    put(buffer, top(&mut side, 1), &rule, theme.faint);
    if menu.kind == Kind::Queue {
        for (line, entry) in side.rows().zip(&app.timeline[app.timeline.len().saturating_sub(side.height.into())..]) {
            let rest = put(buffer, line, &entry.time(" %H:%M:%S "), theme.faint);
            match entry.boundary.as_ref().filter(|_| entry.ticket.is_none()) {
                Some(boundary) => {
                    let reader = if entry.who == "reviewer" { &entry.who } else { &entry.agent };
                    let rest =
                        put(buffer, rest, &format!("{reader}: {} ", boundary.label()), theme.of(boundary.verdict));
                    put(buffer, rest, &format!("{}, {} on {}", boundary.extent(), entry.tool, entry.server), theme.text)
                }
                None => put(buffer, rest, &entry.line(), theme.text),
            };
        }
    } else if let Some(item) = menu.selected() {
        put_lines(buffer, side, &lines_in(side, &item.about, side.height.into()), theme.text);
    }
    [vec![(Action::Open, "open"), (Action::Search, "search")], more, vec![(Action::Quit, "quit")]].concat()
}
