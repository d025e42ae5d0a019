//! The state of the approval screen. What is approved is exactly the reviews that it holds and has drawn.

use super::panes::{Pane, Tabs, grid::Grid};
use crate::base::text::grouped;
use crate::gate::Review;
use crate::journal::{JobState, State, Ticket};

#[derive(Default)]
pub struct Approval {
    /// The history entry, for a write that the user made.
    pub entry: Option<usize>,
    /// Fixed when the screen opens. Nothing joins afterwards.
    pub ids: Vec<i64>,
    pub tickets: Vec<Ticket>,
    pub reviews: Vec<Review>,
    pub job: Option<JobState>,
    pub tabs: Tabs,
    /// This evidence has been drawn, and every key that came before has been thrown away.
    pub armed: bool,
    /// The window is large enough to show the evidence.
    pub fits: bool,
    pub decided: bool,
}

/// Everything that an approval is bound to.
fn terms(review: &Review) -> String {
    let open: Vec<i64> = review.assessment.open().map(|read| read.id).collect();
    format!(
        "{:?} {} {} {} {open:?}",
        review.request.scope,
        review.request.call.tool.digest(),
        review.assessment.label(),
        review.assessment.phrase()
    )
}

impl Approval {
    pub fn is_open(&self) -> bool {
        !self.decided && !self.tickets.is_empty() && self.tickets.iter().all(|ticket| ticket.state == State::Held)
    }

    /// Takes a fresh look at the tickets, and says whether what would be approved has changed.
    pub fn refresh(&mut self, mut loaded: Vec<(Ticket, Review)>, now: i64) -> bool {
        let Some(wanted) = loaded.first().map(|(_, review)| terms(review)) else { return false };
        let was = |ticket: &Ticket, state| self.tickets.iter().any(|old| old.id == ticket.id && old.state == state);
        let voided = loaded.iter().any(|(ticket, _)| {
            ticket.state == State::Held && (was(ticket, State::Approved) || (self.decided && !ticket.note.is_empty()))
        });
        self.decided &= !voided;
        if self.decided || loaded.iter().any(|(ticket, _)| ticket.state != State::Held) && !self.reviews.is_empty() {
            self.tickets = loaded.into_iter().map(|(ticket, _)| ticket).collect();
            return false;
        }
        loaded.retain(|(_, review)| terms(review) == wanted);
        let changed = voided || self.reviews.first().map(terms) != Some(wanted) || loaded.len() != self.reviews.len();
        let extent = |reviews: &[Review]| {
            reviews.first().map(|review| {
                (
                    review.assessment.reads.len(),
                    review.findings.iter().map(|found| found.summary.clone()).collect::<Vec<_>>(),
                )
            })
        };
        let before = extent(&self.reviews);
        (self.tickets, self.reviews) = loaded.into_iter().unzip();
        self.ids = self.tickets.iter().map(|ticket| ticket.id).collect();
        if changed || before != extent(&self.reviews) {
            let found = before.is_some_and(|(_, findings)| findings.len() < self.reviews[0].findings.len());
            self.tabs.panes = self.panes(now);
            let missed = self
                .tabs
                .panes
                .iter()
                .rposition(|(name, _)| found && (name.starts_with("Missed") || name.starts_with("Reached")));
            self.tabs.at = missed.unwrap_or(self.tabs.at).min(self.tabs.panes.len() - 1);
        }
        self.armed &= !changed;
        changed
    }

    fn panes(&self, now: i64) -> Vec<(String, Pane)> {
        let first = &self.reviews[0];
        let each = |text: &dyn Fn(&Review) -> String| {
            let titled = |review: &Review| {
                format!(
                    "Ticket {} on {}: {}\n{}",
                    review.request.ticket,
                    review.request.server,
                    review.assessment.change.summary(),
                    text(review)
                )
            };
            Pane::text(if self.reviews.len() == 1 {
                text(first)
            } else {
                self.reviews.iter().map(titled).collect::<Vec<_>>().join("\n\n")
            })
        };
        let lines = |lines: Vec<String>| {
            lines.iter().map(|line| crate::base::text::visible(line)).collect::<Vec<_>>().join("\n")
        };
        let mut panes = vec![("Changes".to_owned(), each(&|review| lines(review.changes())))];
        if let Some(read) = first.assessment.cited().map(|cited| &cited.evidence.read) {
            let name = if read.boundary.verdict.is_whole() { "Read" } else { "Sample" };
            panes.push(match read.table() {
                Some(table) => {
                    (format!("{name} ({})", grouped(table.len())), Pane::Rows(Grid::new(table.clone(), &read.boundary)))
                }
                None => (name.into(), Pane::text(read.body.text().to_string())),
            });
        }
        panes.push(("Arguments".into(), each(&Review::arguments)));
        panes.push((format!("Reads ({})", first.assessment.reads.len()), Pane::text(lines(first.reads(now)))));
        for finding in &first.findings {
            let mut grid = Grid::new(finding.table(), &finding.boundary);
            grid.ending = format!("{} of the {} found are listed", grouped(finding.rows.len()), grouped(finding.found));
            panes.push((
                format!(
                    "{} ({})",
                    if finding.comparison.is_empty() { "Reached" } else { "Missed" },
                    grouped(finding.found)
                ),
                Pane::Rows(grid),
            ));
            panes.extend(
                (!finding.comparison.is_empty())
                    .then(|| ("Compare".into(), Pane::text(lines(finding.comparison.clone())))),
            );
        }
        panes
    }
}
