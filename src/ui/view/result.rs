//! A result under its boundary panel, which is the last thing to shrink.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Hints, bar, bottom, lines_in, panel, put, put_lines, tabs, top};
use crate::base::text::{ago, counted, grouped, percent};
use crate::boundary::{Family, Verdict};
use crate::journal::State;
use crate::narrow::Completion;
use crate::ui::keymap::Action;
use crate::ui::state::App;

const BAR: usize = 20;

pub(super) fn draw(app: &mut App, at: usize, buffer: &mut Buffer, mut area: Rect) -> Hints {
    let (theme, entry) = (app.theme, &mut app.history[at]);
    let corner = format!("{} · {}", entry.call.tool.name, ago(app.now - entry.at));
    let Some(shown) = &mut entry.shown else {
        let lines = lines_in(
            area,
            &format!("{}\n{}", entry.status, entry.share.map(|share| bar(share, 2 * BAR)).unwrap_or_default()),
            4,
        );
        let inside = panel(
            buffer,
            top(&mut area, lines.len() + 2),
            if entry.is_write { "WRITE" } else { "WAITING" },
            &corner,
            theme.accent,
        );
        put_lines(buffer, inside, &lines, theme.text);
        return vec![(Action::Cancel, "cancel"), (Action::Back, "back")];
    };
    let boundary = &shown.result.boundary;
    let over = shown.result.calls == 1 && boundary.is_over(app.settings.cap);
    let title = if entry.is_write {
        match entry.ending {
            Some(State::Done) => "WRITE SENT",
            Some(State::Failed) => "WRITE SENT, AND FAILED",
            Some(State::Unknown) => "WRITE SENT, OUTCOME UNKNOWN",
            Some(State::Denied | State::Withdrawn | State::Lapsed | State::Undelivered) => "WRITE NOT SENT",
            _ => "WRITE",
        }
        .into()
    } else {
        format!("{}{}", boundary.label(), if over { " · OVER CAP" } else { "" })
    };
    let style =
        if entry.is_write && boundary.verdict != Verdict::Error { theme.accent } else { theme.of(boundary.verdict) };
    let (lead, rest) = match entry.progress {
        _ if entry.is_write => (entry.status.clone(), String::new()),
        Some(progress) => (
            format!("{} so far{}", counted(progress.rows, "row"), coverage(Some(progress.rows), progress.total)),
            format!("{} {} made.", entry.status, counted(progress.calls, "call")),
        ),
        None => {
            let unseen = boundary.unseen().map(|unseen| format!("   {} unseen", grouped(unseen))).unwrap_or_default();
            (
                format!("{}{}{unseen}", boundary.extent(), coverage(boundary.returned, boundary.total)),
                facts(&shown.result, app.settings.cap),
            )
        }
    };
    let (lead, rest) = (lines_in(area, &lead, 4), lines_in(area, &rest, (usize::from(area.height) / 3).max(6)));
    let mut inside = panel(buffer, top(&mut area, lead.len() + rest.len() + 2), &title, &corner, style);
    put_lines(buffer, top(&mut inside, lead.len()), &lead, style.bold());
    put_lines(buffer, inside, &rest, theme.text);

    let verb = if shown.result.calls > 1 {
        "Go on completing it"
    } else if boundary.verdict == Verdict::Unknown {
        "Settle it"
    } else {
        "Complete it"
    };
    let complete = shown
        .plan
        .iter()
        .map(|plan| (app.keys.key(Action::Complete).to_owned(), format!("{verb}: {}", plan.describe())));
    let offers: Vec<(String, String)> = complete
        .chain(shown.proposals.iter().zip(1..=9).map(|(proposal, number)| (number.to_string(), proposal.title.clone())))
        .collect();
    let mut lines: Vec<Vec<&(String, String)>> = Vec::new();
    for offer in offers.iter().filter(|_| !entry.is_write && entry.progress.is_none() && area.height > 7) {
        match lines.last_mut().filter(|line| {
            line.iter().chain([&offer]).map(|(_, title)| title.chars().count() + 5).sum::<usize>() <= area.width.into()
        }) {
            Some(line) => line.push(offer),
            None => lines.push(vec![offer]),
        }
    }
    for (mut row, line) in bottom(&mut area, lines.len()).rows().zip(lines) {
        for (key, title) in line {
            row = put(buffer, row, &format!(" {key} "), theme.accent.bold());
            row = put(buffer, row, &format!("{title}  "), theme.text);
        }
    }
    tabs(buffer, area, &mut shown.tabs, &theme);
    let (has_rows, has_proposals) = (shown.result.table.is_some(), !shown.proposals.is_empty() && !entry.is_write);
    let first = if entry.running.is_some() { (Action::Cancel, "cancel") } else { (Action::Back, "back") };
    [
        first,
        (Action::NextPane, "view"),
        (Action::Search, "search"),
        (Action::Sort, "sort"),
        (Action::Edit, "edit"),
        (Action::Proposals, "edit a proposal"),
        (Action::Export, "export"),
        (Action::Rerun, "again"),
        (Action::Copy, "copy"),
    ]
    .into_iter()
    .filter(|(action, _)| (has_rows || *action != Action::Sort) && (has_proposals || *action != Action::Proposals))
    .collect()
}

/// A bar and a share, only where the matching count is known.
fn coverage(returned: Option<u64>, total: Option<u64>) -> String {
    let shown = |(returned, total): (u64, u64)| {
        format!(
            "   {} {}",
            bar(if total == 0 { 1.0 } else { returned as f64 / total as f64 }, BAR),
            percent(returned, total)
        )
    };
    returned.zip(total).map(shown).unwrap_or_default()
}

fn facts(result: &Completion, cap: u64) -> String {
    let boundary = &result.boundary;
    if boundary.verdict == Verdict::Error {
        return format!("{}\n{}", boundary.supports(), boundary.reasons.join("\n"));
    }
    let count = |count: Option<u64>| count.map_or("?".into(), grouped);
    let flag = result
        .first
        .signal(Family::Sampled)
        .and_then(|signal| signal.flag())
        .map_or("?".into(), |flag| flag.to_string());
    let (flag, size) = match (result.calls, cap) {
        (1, 0) => (
            format!("is_sampled {flag}"),
            format!("{}, ~{} tokens", counted(boundary.size, "char"), grouped(boundary.tokens())),
        ),
        (1, _) => (
            format!("is_sampled {flag}"),
            format!("{} of {} chars, ~{} tokens", grouped(boundary.size), grouped(cap), grouped(boundary.tokens())),
        ),
        (calls, _) => (counted(calls, "call"), counted(boundary.size, "char")),
    };
    let (returned, source, matching) = (count(boundary.returned), count(boundary.source_total), count(boundary.total));
    format!(
        "{flag}  rows_actual {returned}  rows_in_sheet {source}  matching {matching}\nfilters_applied {}   \
         {size}\n{}\nWhy: {}",
        boundary.scope(),
        boundary.supports(),
        boundary.reasons.join("; ")
    )
}
