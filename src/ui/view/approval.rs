//! The approval screen: the call and its boundary pinned above everything that the write rests on.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{Hints, lines_in, panel, put_lines, tabs, top};
use crate::base::text::{counted, visible};
use crate::gate::{Grade, Reach};
use crate::journal::{JobState, State};
use crate::ui::approval::Approval;
use crate::ui::keymap::Action;
use crate::ui::state::App;

/// The columns, and the lines under the panel, without which approval is off.
const LEAST_ROOM: (u16, u16) = (50, 5);

pub(super) fn draw(app: &App, approval: &mut Approval, buffer: &mut Buffer, mut area: Rect) -> Hints {
    let theme = &app.theme;
    let (Some(review), Some(ticket)) = (approval.reviews.first(), approval.tickets.first()) else {
        put_lines(buffer, area, &["Weighing the evidence…".into()], theme.faint);
        return vec![(Action::Back, "leave it held")];
    };
    let (assessment, open) = (&review.assessment, approval.is_open());
    let mut headline = review.headline(app.now);
    if approval.ids.len() > 1 {
        headline.insert(
            0,
            format!(
                "A set of {}, sent in the order listed under Changes. The first:",
                counted(approval.ids.len(), "write")
            ),
        );
    }
    headline.extend(match (&approval.job, ticket.state) {
        (_, State::Held) if approval.decided => Some("Recording your decision…".into()),
        (_, State::Held) if !open => Some("Part of this set was decided elsewhere. Go back, and open it again.".into()),
        (_, State::Held)
            if !approval.tickets.iter().all(|ticket| ticket.waited_for) && ticket.agent_name != crate::gate::YOU =>
        {
            Some(
                "AGENT AWAY: an approval is kept for ten minutes, and the write is sent only if the agent asks again."
                    .into(),
            )
        }
        (_, State::Held) => (!ticket.note.is_empty()).then(|| format!("Held again: {}.", ticket.note)),
        _ => Some(format!("{}. {}", ticket.status(), ticket.note)),
    });
    headline.extend(match &approval.job {
        Some(JobState::Running(note)) if open => Some(format!("Reading: {note}")),
        Some(JobState::Failed(why)) => Some(format!("Your read stopped: {why}.")),
        _ => None,
    });
    let lines: Vec<String> = headline.iter().flat_map(|line| lines_in(area, &visible(line), usize::MAX)).collect();
    let style = match assessment.grade {
        _ if !open => theme.accent,
        _ if assessment.repeat.is_some() => theme.bad,
        Grade::Seen => theme.good,
        Grade::Contradictory | Grade::Unseen => theme.bad,
        _ => theme.warn,
    };
    let title = if open { review.question().into() } else { ticket.status() };
    let mut inside = panel(
        buffer,
        top(&mut area, lines.len() + 2),
        &title,
        &format!("ticket {} · {}", ticket.id, ticket.agent_name),
        style,
    );
    put_lines(buffer, top(&mut inside, 1), &lines, theme.text.bold());
    put_lines(buffer, inside, &lines[1..], theme.text);
    let can_complete = assessment.proved.is_none()
        && assessment.cited().is_some_and(|cited| !cited.evidence.read.boundary.verdict.is_whole());
    let hints = [
        (open && can_complete && review.findings.is_empty(), (Action::Complete, "complete the read")),
        (open && !review.findings.is_empty(), (Action::DenyWithFinding, "deny with the finding")),
        (open, (Action::Deny, "deny")),
        (open, (Action::Approve, "approve")),
        (true, (Action::Back, if open { "leave it held" } else { "back" })),
        (open && assessment.dismissible().is_some(), (Action::Dismiss, "unrelated")),
        (open && matches!(assessment.change.reach, Reach::Predicate(_)), (Action::Preview, "preview")),
        (true, (Action::NextPane, "next pane")),
    ];
    approval.fits = area.width >= LEAST_ROOM.0 && area.height >= LEAST_ROOM.1;
    if approval.fits {
        tabs(buffer, area, &mut approval.tabs, theme);
    } else {
        let line = Rect { y: buffer.area.y, height: buffer.area.height.min(1), ..buffer.area };
        put_lines(buffer, line, &[format!("{:<99}", "Window too small: approval is off")], theme.bad.reversed());
    }
    hints.into_iter().filter_map(|(shown, hint)| shown.then_some(hint)).collect()
}
