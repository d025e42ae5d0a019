//! An agent's tool calls: a read passes with its boundary, and a write waits for a person.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::agent::Reply;
use super::{Proxy, notices};
use crate::base::scalar::count;
use crate::boundary::{Read, text_result};
use crate::journal::State;
use crate::mcp::{Failure, OnProgress};
use crate::request::Call;
use crate::session::{Context, Outcome, Session, Submitted};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

impl Proxy {
    /// `None` if the call was cancelled.
    pub(super) async fn call(
        &self,
        session: &Arc<Session>,
        mut params: Value,
        progress: Option<OnProgress>,
        cancel: &CancellationToken,
    ) -> Option<Reply> {
        let deadline = Instant::now() + self.options.hold;
        let context = Context::new(params.get_mut("_meta").map(Value::take).unwrap_or_default(), progress, true);
        let answered = async {
            let arguments = params
                .get_mut("arguments")
                .map(Value::take)
                .filter(|arguments| !arguments.is_null())
                .unwrap_or(json!({}));
            let name = params["name"]
                .as_str()
                .filter(|_| arguments.is_object())
                .context("a tool call needs a name, and arguments that are an object")?;
            let ticket = if name == notices::WAIT_TOOL {
                count(&arguments["ticket"])
                    .and_then(|ticket| i64::try_from(ticket).ok())
                    .context("sightline_wait needs the number of a ticket")?
            } else {
                let Some(tool) = cancel.run_until_cancelled(session.client.tool(name, false)).await else {
                    return Ok(None);
                };
                let call = Call::new(&tool?, arguments);
                let is_read = crate::gate::Permit::to_read(&call, &session.policy()).is_ok();
                // Holding runs to its end, so that a cancellation always finds the ticket to withdraw.
                let submitted = tokio::select! {
                    submitted = session.submit(call, &context) => submitted?,
                    () = cancel.cancelled(), if is_read => return Ok(None),
                };
                match submitted {
                    Submitted::Held(ticket) => ticket,
                    Submitted::Read(answer) => {
                        return Ok(Some(match answer.failure {
                            Some(refused @ Failure::Refused(_)) => refused.into(),
                            _ => Reply::Result(notices::marked(
                                &answer.read,
                                answer.withheld.as_deref(),
                                session.settings().cap,
                            )),
                        }));
                    }
                }
            };
            self.wait(session, ticket, deadline, &context, cancel).await
        };
        answered.await.unwrap_or_else(|error: anyhow::Error| {
            Some(Reply::Result(text_result(&format!("Sightline: {error:#}"), true)))
        })
    }

    async fn wait(
        &self,
        session: &Arc<Session>,
        ticket: i64,
        deadline: Instant,
        context: &Context,
        cancel: &CancellationToken,
    ) -> Result<Option<Reply>> {
        let report = async {
            loop {
                if let (Some(report), Ok(held)) = (&context.progress, session.journal.ticket(ticket))
                    && held.state == State::Held
                {
                    report(json!({"message": format!("Ticket {ticket} is waiting for a person's approval")}));
                }
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
        };
        let outcome = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            () = self.gone.cancelled() => return Ok(None),
            outcome = session.wait(ticket, Some(deadline), context) => Some(outcome?),
            () = report => None,
        };
        let Some(outcome) = outcome else {
            let own = session.journal.ticket(ticket)?.agent == session.link.agent;
            return own
                .then(|| session.journal.withdraw(ticket, "the agent cancelled the call"))
                .transpose()
                .map(|_| None);
        };
        let (reply, journal) = (Reply::Result(self.told(session, &outcome).await), Arc::clone(&session.journal));
        Ok(Some(if outcome.is_final() {
            Reply::Then(Box::new(reply), Box::new(move || drop(journal.deliver(ticket))))
        } else {
            reply
        }))
    }

    /// What the agent is told of an outcome.
    async fn told(&self, session: &Session, outcome: &Outcome) -> crate::base::Text {
        let (journal, cap) = (&session.journal, session.settings().cap);
        let Some(result) = &outcome.result else {
            let review = async { session.review(&journal.ticket(outcome.ticket).ok()?).await.ok() };
            let review = if outcome.state == State::Denied { review.await } else { None };
            return notices::unsent(outcome, review.as_ref());
        };
        let over_cap = || {
            let call = journal
                .call(&journal.ticket(outcome.ticket).ok()?)
                .ok()
                .filter(|_| cap > 0 && result.len() as u64 > cap)?;
            let read = Some(Read::judge(call, result.clone())).filter(|read| read.boundary.is_over(cap))?;
            Some(notices::over_cap(
                &read,
                &journal.save(&session.client.secrets.hide_in_data(result)).ok()?,
                cap,
                Some(outcome),
            ))
        };
        over_cap().unwrap_or_else(|| result.clone())
    }
}
