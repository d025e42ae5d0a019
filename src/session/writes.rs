//! A write from its ticket to its outcome. It is sent only from inside [`Session::wait`], after a durable claim.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use tokio::time::Instant;

use super::{Context, Session};
use crate::base::Text;
use crate::base::text::clip;
use crate::boundary::{Read, Verdict};
use crate::gate::{Permit, Review};
use crate::journal::{State, Ticket};
use crate::mcp::Failure;
use crate::request::Call;

/// How often a waiter looks for a decision made by another process.
const POLL: Duration = Duration::from_millis(25);
/// Once a write is on its way, a waiter stays this much past its deadline for the answer.
const OVERTIME: Duration = Duration::from_secs(8);
pub(super) const PARTING: Duration = Duration::from_secs(5);

/// Where a write stands when the waiting ends.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub ticket: i64,
    pub state: State,
    /// A denial's reason, or what went wrong.
    pub note: String,
    /// The server's result, unchanged.
    pub result: Option<Text>,
}

impl Outcome {
    pub fn is_final(&self) -> bool {
        !matches!(self.state, State::Held | State::Approved | State::Sent)
    }

    /// Whether the server may have run it.
    pub fn was_sent(&self) -> bool {
        matches!(self.state, State::Sent | State::Done | State::Failed | State::Unknown)
    }

    pub fn describe(&self) -> String {
        let (ticket, note) = (self.ticket, self.note.trim_end_matches('.'));
        let trouble = if note.is_empty() { String::new() } else { format!(" ({note})") };
        match self.state {
            State::Held => format!("Ticket {ticket} is held for a person's approval, and was NOT executed{trouble}."),
            State::Approved => format!("Ticket {ticket} is approved, and was NOT executed yet{trouble}."),
            State::Sent => {
                format!("Ticket {ticket} was approved and SENT, and is still running. It will not be sent again.")
            }
            State::Done => format!("Ticket {ticket} was sent once, and the server answered."),
            State::Failed => format!("Ticket {ticket} was sent once, and the server answered with an error{trouble}."),
            State::Unknown => format!(
                "Ticket {ticket} was SENT, and its outcome is UNKNOWN: {note}. It may have taken effect, and will \
                 not be sent again. Read the data to find out."
            ),
            State::Undelivered => format!("Ticket {ticket} was NOT executed: {note}."),
            State::Denied => {
                format!("Ticket {ticket} was DENIED by the reviewer, and was NOT executed. Reason: {note}.")
            }
            State::Withdrawn | State::Lapsed => {
                format!("Ticket {ticket} is {}, and was NOT executed: {note}.", self.state.name())
            }
        }
    }
}

impl Session {
    pub(super) async fn hold(self: &Arc<Session>, call: Call, reason: String, context: &Context) -> Result<i64> {
        let (digest, thread) = (call.digest(&self.client.server.id), context.thread().map(str::to_owned));
        if let Some(ticket) = self.journal.joinable(&self.link, thread.as_deref(), &digest)? {
            return Ok(ticket);
        }
        let session = Arc::clone(self);
        tokio::task::spawn_blocking(move || {
            let held = session.journal.hold(&session.link, thread.as_deref(), &call, &digest, &reason);
            held.with_context(|| format!("{} could not be held, and was NOT executed", call.tool.name))
        })
        .await?
    }

    pub async fn review(&self, ticket: &Ticket) -> Result<Review> {
        let (journal, ticket) = (Arc::clone(&self.journal), ticket.clone());
        tokio::task::spawn_blocking(move || journal.review(&ticket, None)).await?
    }

    /// Waits for a decision until `deadline`, and sends the write if it is approved meanwhile.
    /// Dropping the future stops the waiting, and never a write that is on its way.
    pub async fn wait(self: &Arc<Session>, id: i64, deadline: Option<Instant>, context: &Context) -> Result<Outcome> {
        let known = self.journal.ticket(id)?;
        ensure!(known.agent == self.link.agent, "there is no ticket {id} of yours");
        ensure!(known.server_id == self.link.server_id, "ticket {id} is for {}; wait for it there", known.server);
        let _waiting = self.journal.wait_for(id, &self.link);
        loop {
            let changed = self.changed.notified();
            let outcome = self.step(id, deadline, context).await?;
            let limit =
                deadline.map(|deadline| if outcome.state == State::Sent { deadline + OVERTIME } else { deadline });
            if outcome.is_final()
                || (outcome.state == State::Approved && !outcome.note.is_empty())
                || limit.is_some_and(|limit| Instant::now() >= limit)
            {
                return Ok(outcome);
            }
            let _ = tokio::time::timeout(POLL, changed).await;
        }
    }

    /// Where a write stands once this process has finished sending, if it is. Nothing is sent from here.
    pub async fn outcome(&self, id: i64) -> Result<Outcome> {
        self.sends.close();
        let _ = tokio::time::timeout(PARTING, self.sends.wait()).await;
        self.standing(id).map(|(outcome, _)| outcome)
    }

    pub fn has_sent(&self) -> bool {
        self.has_sent.load(Ordering::SeqCst)
    }

    /// What this process sent is known here even if the journal can no longer be read.
    fn standing(&self, id: i64) -> Result<(Outcome, Option<Ticket>)> {
        let at = |state, note: &str| Outcome { ticket: id, state, note: note.to_owned(), result: None };
        if let Some(outcome) = self.sending.lock().expect("no panic holds the lock").get(&id) {
            return Ok((outcome.clone().unwrap_or(at(State::Sent, "")), None));
        }
        let ticket = self.journal.ticket(id)?;
        let result = if matches!(ticket.state, State::Done | State::Failed) { self.journal.result(id)? } else { None };
        Ok((Outcome { result: result.map(Into::into), ..at(ticket.state, &ticket.note) }, Some(ticket)))
    }

    async fn step(self: &Arc<Session>, id: i64, deadline: Option<Instant>, context: &Context) -> Result<Outcome> {
        let (outcome, ticket) = self.standing(id)?;
        let Some(ticket) = ticket.filter(|ticket| ticket.state == State::Approved) else { return Ok(outcome) };
        if self.journal.is_behind(id)? {
            return Ok(outcome);
        }
        // A server that stalls before the claim must not delay the sending until the agent has given up.
        let sending = self.send_approved(&ticket, context);
        let tried = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline + OVERTIME, sending)
                .await
                .unwrap_or_else(|_| Err(anyhow!("the server was not ready in time"))),
            None => sending.await,
        };
        let (outcome, _) = self.standing(id)?;
        Ok(match tried {
            Err(error) if outcome.state == State::Approved => Outcome { note: format!("{error:#}"), ..outcome },
            _ => outcome,
        })
    }

    /// Checks the approval against the tool and the evidence as they are now, claims the ticket, and sends.
    async fn send_approved(self: &Arc<Session>, ticket: &Ticket, context: &Context) -> Result<()> {
        ensure!(!self.policy().read_only, "Sightline is read-only");
        let tool = self.client.tool(&ticket.tool, true).await?;
        let connection = self.client.connection().await?;
        let review = self.review(ticket).await?;
        let call = Call::new(&tool, review.request.call.arguments.clone());
        let Some((stored, approval)) = self.journal.approval(ticket.id)? else { return Ok(()) };
        let permit = match approval.redeem(&self.link.server_id, &call, &review.assessment) {
            Ok(permit) => permit,
            Err(why) => return self.journal.void(ticket.id, &call, &format!("an approval was voided because {why}")),
        };
        // No await stands between the claim and the spawn, so a dropped future cannot part them.
        let mut sending = self.sending.lock().expect("no panic holds the lock");
        if self.journal.claim(ticket, &self.link, &stored, &review.assessment)? {
            sending.insert(ticket.id, None);
            self.has_sent.store(true, Ordering::SeqCst);
            let (session, context, id) = (Arc::clone(self), context.clone(), ticket.id);
            self.sends.spawn(async move { session.send(id, &connection, permit, &context).await });
        }
        Ok(())
    }

    async fn send(&self, ticket: i64, connection: &crate::mcp::Connection, permit: Permit, context: &Context) {
        let call = permit.call().clone();
        let (secrets, sent) =
            (&self.client.secrets, connection.call(permit, &context.meta, context.progress.as_ref()).await);
        let (state, note, result) = match sent.map(|result| Read::judge(call, result)) {
            Ok(read) => {
                let shown = self.presentable(Arc::clone(&read));
                let (state, note) = match read.boundary.verdict {
                    Verdict::Error => (State::Failed, clip(shown.body.text().trim(), 200).into_owned()),
                    _ => (State::Done, String::new()),
                };
                (state, note, Some(if context.withholds { read } else { shown }.body.raw.clone()))
            }
            Err(Failure::Refused(error)) => (State::Failed, crate::mcp::frame::error_message(&error), None),
            Err(Failure::NotSent(reason)) => (State::Undelivered, reason, None),
            Err(Failure::Lost(reason)) => (State::Unknown, reason, None),
        };
        let hidden = result.as_ref().map(|result| secrets.hide(result));
        let stored = self.journal.settle(ticket, state, &note, hidden.as_deref());
        // The journal's copy serves from here on, unless it is missing or had a secret taken out.
        let same = stored.is_ok() && !matches!(hidden, Some(std::borrow::Cow::Owned(_)));
        let mut sending = self.sending.lock().expect("no panic holds the lock");
        if same {
            sending.remove(&ticket);
        } else {
            sending.insert(ticket, Some(Outcome { ticket, state, note, result: result.clone() }));
        }
        self.nudge();
    }
}
