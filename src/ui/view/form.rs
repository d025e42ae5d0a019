//! The argument form and the raw JSON editor.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::widgets::Widget;

use super::{Hints, bottom, input, lines_in, put, put_lines, top};
use crate::base::json::plain_value;
use crate::ui::form::{Form, Purpose, typed};
use crate::ui::keymap::Action;
use crate::ui::theme::Theme;

pub(super) fn draw(form: &Form, buffer: &mut Buffer, mut area: Rect, theme: &Theme) -> Hints {
    let (title, about, leave) = match &form.purpose {
        Purpose::Call(offer) => (offer.tool.name.as_str(), offer.tool.description().to_owned(), "back"),
        Purpose::Answer(ask) => (
            "The server asks",
            format!("{}\n{}", plain_value(&ask.params["message"]), plain_value(&ask.params["url"])),
            "decline",
        ),
    };
    put(buffer, top(&mut area, 1), &format!(" {title} "), theme.accent.bold().reversed());
    let about = lines_in(area, about.trim(), usize::from(area.height) / 4);
    put_lines(buffer, top(&mut area, about.len() + 1), &about, theme.text);
    let problem =
        lines_in(area, &if form.problem.is_empty() { String::new() } else { format!("Not sent: {}", form.problem) }, 4);
    put_lines(buffer, bottom(&mut area, problem.len()), &problem, theme.bad);
    if let Some(raw) = &form.raw {
        raw.render(area, buffer);
        return vec![
            (Action::Send, "send"),
            (Action::RawJson, "form"),
            (Action::Editor, "$EDITOR"),
            (Action::Back, leave),
        ];
    }
    let help = form.fields.get(form.at).map_or("It takes no arguments.".into(), |field| {
        let keys = if field.choices.is_empty() { "" } else { " (left and right choose)" };
        format!(
            "{}{keys}. {}\n{}",
            field.hint(),
            if field.required { "Required." } else { "Left out if blank." },
            field.description()
        )
    });
    put_lines(buffer, bottom(&mut area, 4), &lines_in(area, &help, 4), theme.faint);
    let width = form.fields.iter().map(|field| field.label.chars().count()).max().unwrap_or(0).min(32);
    let skipped = (form.at + 1).saturating_sub(area.height.into());
    for (line, (at, field)) in area.rows().zip(form.fields.iter().enumerate().skip(skipped)) {
        let label = format!(" {:>width$}{} ", field.label, if field.required { "*" } else { " " });
        let rest = put(buffer, line, &label, if at == form.at { theme.accent.bold() } else { theme.text });
        match typed(&form.inputs[at]) {
            _ if at == form.at => input(buffer, rest, &form.inputs[at], theme),
            text if text.is_empty() => drop(put(
                buffer,
                rest,
                &field.default().map_or_else(|| field.hint(), |default| format!("default {default}")),
                theme.faint,
            )),
            text => drop(put(buffer, rest, &text, theme.text)),
        }
    }
    vec![(Action::Open, "send"), (Action::NextPane, "next field"), (Action::RawJson, "raw JSON"), (Action::Back, leave)]
}
