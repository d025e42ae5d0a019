//! A write from being held to being decided.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension, params};

use super::reads::keep_tool;
use super::tickets::{append, repeat, shift};
use super::{Journal, Link, State, Ticket, stamp};
use crate::gate::{Approval, Assessment, Evidence, Request, Review};
use crate::request::Call;

#[derive(Debug)]
pub enum Decision {
    Approve(Approval),
    Deny(String),
}

impl Journal {
    /// The ticket that this call joins: the same agent's same call, pending or with an outcome not yet delivered.
    pub fn joinable(&self, link: &Link, thread: Option<&str>, call: &str) -> Result<Option<i64>> {
        joinable(&self.db(), link, thread, call)
    }

    /// Holds a write, or joins the ticket that already holds it. `digest` names the call for ALREADY SENT.
    pub fn hold(&self, link: &Link, thread: Option<&str>, call: &Call, digest: &str, reason: &str) -> Result<i64> {
        let earlier = repeat(&self.db(), digest, 0)?;
        let assessment = Assessment::of(call, &link.server_id, self.evidence(link.agent, thread, &[])?, earlier);
        let (grade, summary) = (assessment.label(), assessment.change.brief());
        self.write(false, |db| {
            if let Some(id) = joinable(db, link, thread, digest)? {
                return Ok(id);
            }
            keep_tool(db, &call.tool)?;
            let (tool, arguments) = (call.tool.digest(), call.arguments.to_string());
            db.execute(
                "INSERT INTO tickets (at, touched, agent, link, thread, tool, arguments, call, reason, summary, grade, state)
                 VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'held')",
                params![stamp(), link.agent, link.id, thread, tool, arguments, digest, reason, summary, grade],
            )?;
            let id = db.last_insert_rowid();
            append(db, id, "held", &self.agent_name(db, link.agent)?, &grade, (None, None)).map(|()| id)
        })
    }

    /// A ticket with its evidence as it stands now. `previous` spares judging the same reads again.
    pub fn review(&self, ticket: &Ticket, previous: Option<&Review>) -> Result<Review> {
        let call = self.call(ticket)?;
        let same = |review: &&Review| review.request.scope == (ticket.agent, ticket.thread.clone());
        let known: Vec<&Evidence> = previous
            .filter(same)
            .into_iter()
            .flat_map(|review| &review.assessment.reads)
            .map(|read| &read.evidence)
            .collect();
        let (evidence, earlier) = (
            self.evidence(ticket.agent, ticket.thread.as_deref(), &known)?,
            repeat(&self.db(), &ticket.call, ticket.id)?,
        );
        let assessment = Arc::new(Assessment::of(&call, &ticket.server_id, evidence, earlier));
        if assessment.label() != ticket.grade && ticket.state == State::Held {
            self.write(false, |db| {
                Ok(db.execute("UPDATE tickets SET grade = ? WHERE id = ?", params![assessment.label(), ticket.id])?)
            })?;
        }
        let Ticket { id, agent, agent_name, server, server_id, thread, .. } = ticket.clone();
        let reason = self.db().query_row("SELECT reason FROM tickets WHERE id = ?", [id], |row| row.get(0))?;
        let request =
            Request { ticket: id, agent: agent_name, scope: (agent, thread), server, server_id, call, reason };
        Ok(Review { request, assessment, findings: self.findings(id)? })
    }

    /// Records decisions durably, each with what was disclosed: all of them, or none if any was already decided.
    pub fn decide(&self, decisions: &[(&Review, Decision)], who: &str, shown_at: i64) -> Result<()> {
        self.write(true, |db| {
            let batch = decisions.iter().map(|(review, _)| review.request.ticket).min();
            for (review, decision) in decisions {
                let id = review.request.ticket;
                let (state, note, why, approval) = match decision {
                    Decision::Approve(approval) => (
                        State::Approved,
                        "",
                        format!("graded {}", review.assessment.label()),
                        Some(serde_json::to_string(approval)?),
                    ),
                    Decision::Deny(reason) => (State::Denied, reason.as_str(), reason.clone(), None),
                };
                if !shift(db, id, &[State::Held], state, note)? {
                    let state: String =
                        db.query_row("SELECT state FROM tickets WHERE id = ?", [id], |row| row.get(0))?;
                    bail!("ticket {id} is no longer held: it is {state}. Nothing was decided");
                }
                db.execute("UPDATE tickets SET approval = ?, batch = ? WHERE id = ?", params![approval, batch, id])?;
                append(
                    db,
                    id,
                    &state.name(),
                    who,
                    &why,
                    (review.assessment.cited().map(|read| read.evidence.id), Some(&review.disclosure(shown_at))),
                )?;
            }
            Ok(())
        })
    }

    /// Closes the unrelated open read of `review`, for good.
    pub fn dismiss(&self, review: &Review, who: &str) -> Result<()> {
        let read = review
            .assessment
            .dismissible()
            .context("only an open read that is unrelated to the write can be dismissed")?;
        let why = format!("as unrelated: {} on {}", read.read.call.tool.name, read.server);
        self.write(true, |db| {
            append(
                db,
                review.request.ticket,
                "dismissed",
                who,
                &why,
                (Some(read.id), Some(&review.disclosure(super::now()))),
            )
        })
    }
}

fn joinable(db: &Connection, link: &Link, thread: Option<&str>, call: &str) -> Result<Option<i64>> {
    let query =
        "SELECT t.id FROM tickets t JOIN links l ON l.id = t.link WHERE t.call = ? AND t.agent = ? AND l.server_id = ?
        AND t.thread IS ? AND t.delivered = 0 AND t.state NOT IN ('withdrawn', 'lapsed') ORDER BY t.id DESC";
    Ok(db
        .prepare_cached(query)?
        .query_row(params![call, link.agent, link.server_id, thread], |row| row.get(0))
        .optional()?)
}
