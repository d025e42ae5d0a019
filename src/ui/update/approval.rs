//! Deciding on a held write.

use crate::gate::Review;
use crate::journal::{Decision, JobState, State, Ticket};
use crate::ui::approval::Approval;
use crate::ui::keymap::Action;
use crate::ui::state::{App, Asking, Effect, Screen};

impl App {
    pub fn open_approval(&mut self, ids: Vec<i64>, entry: Option<usize>) {
        self.prompt = None;
        self.effects.push(Effect::Watch(ids.clone()));
        self.push(Screen::Approval(Box::new(Approval { entry, ids, ..Approval::default() })));
    }

    /// Opens `id` with every held write of the same agent, server, tool and grade.
    pub(super) fn open_set(&mut self, id: i64) {
        let kind =
            |ticket: &Ticket| (ticket.agent, ticket.server_id.clone(), ticket.tool.clone(), ticket.grade.clone());
        let Some(first) = self.queue.iter().find(|ticket| ticket.id == id).map(kind) else { return };
        let like = self
            .queue
            .iter()
            .filter(|ticket| ticket.id == id || (ticket.state == State::Held && kind(ticket) == first));
        self.open_approval(like.map(|ticket| ticket.id).collect(), None);
    }

    pub(super) fn take_reviews(&mut self, mut loaded: Vec<(Ticket, Review)>, job: Option<JobState>) {
        let now = self.now;
        let Some(approval) =
            self.approval().filter(|approval| approval.ids.first() == loaded.first().map(|(ticket, _)| &ticket.id))
        else {
            return;
        };
        loaded.retain(|(ticket, _)| approval.ids.contains(&ticket.id));
        let was_shown = !approval.reviews.is_empty();
        approval.job = job;
        if approval.refresh(loaded, now) && was_shown {
            self.prompt.take_if(|prompt| prompt.asking == Asking::Phrase);
            self.notice = "The evidence has changed. Read it again.".into();
        }
        // Your own write, once on its way, gives way to its entry, which shows the server's progress.
        let is_sent =
            |approval: &&mut Approval| approval.tickets.first().is_some_and(|ticket| ticket.state == State::Sent);
        if let Some(at) = self.approval().filter(is_sent).and_then(|approval| approval.entry) {
            self.history[at].status = "Sent. Waiting for the server's answer.".into();
            self.back();
        }
    }

    pub(super) fn approval_act(&mut self, action: Action) {
        let Some(approval) = self.approval().filter(|approval| approval.is_open()) else {
            return self.pane_act(action);
        };
        let (ticket, review, fits) = (approval.tickets[0].clone(), approval.reviews[0].clone(), approval.fits);
        match action {
            Action::Approve if fits => self.ask(Asking::Phrase, ""),
            Action::Approve => self.notice = "Approval is off: the window is too small to show the evidence.".into(),
            Action::Deny => self.ask(Asking::Reason, ""),
            Action::DenyWithFinding if !review.findings.is_empty() => {
                self.deny(&review.findings.iter().map(|found| found.summary.as_str()).collect::<Vec<_>>().join(" "))
            }
            Action::Complete => {
                match review.assessment.cited().filter(|cited| !cited.evidence.read.boundary.verdict.is_whole()) {
                    Some(cited) => self.effects.push(Effect::Job(ticket, Some(cited.evidence.clone()))),
                    None => self.notice = "There is no partial read behind this write to complete.".into(),
                }
            }
            Action::Preview => self.effects.push(Effect::Job(ticket, None)),
            Action::Cancel => self.effects.push(Effect::CancelJobs(ticket.id)),
            Action::Dismiss => self.effects.push(Effect::Dismiss(Box::new(review))),
            Action::Edit => {
                if let Some(at) = approval.entry {
                    self.back();
                    // Editing makes a new request, so this one is withdrawn.
                    self.cancel();
                    self.result_act(at, Action::Edit);
                }
            }
            _ => self.pane_act(action),
        }
    }

    fn decide(&mut self, decision: impl Fn(&Review) -> Option<Decision>) -> Option<()> {
        let approval = self.approval().filter(|approval| approval.is_open() && approval.armed)?;
        let decisions =
            approval.reviews.iter().map(|review| Some((review.clone(), decision(review)?))).collect::<Option<_>>()?;
        approval.decided = true;
        self.effects.push(Effect::Decide(decisions));
        Some(())
    }

    pub(super) fn approve(&mut self, typed: &str) {
        let fits = self.approval().is_some_and(|approval| approval.fits);
        if self.decide(|review| review.approve(typed).filter(|_| fits).map(Decision::Approve)).is_none() {
            self.notice = "That is not the phrase. Nothing was approved.".into();
        }
    }

    pub(super) fn deny(&mut self, reason: &str) {
        let reason = Some(reason.trim()).filter(|reason| !reason.is_empty()).unwrap_or("the reviewer gave none");
        self.decide(|_| Some(Decision::Deny(reason.to_owned())));
    }
}
