//! Held writes and their states: held, approved, sent, and one of the endings.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::reads::keep_tool;
use super::{Journal, Link, stamp};
use crate::gate::{Approval, Assessment, Evidence, Request, Review};
use crate::request::Call;

/// An approval that is not used within this time lapses.
const APPROVAL_MICROS: i64 = 10 * 60 * 1_000_000;
/// A held write lapses once its agent has had no proxy running, and has not asked, for this long.
const ABANDONED_MICROS: i64 = 60 * 60 * 1_000_000;
/// Lapsed and unknown writes stay in the queue this long, so that a reviewer sees them.
const LINGER_MICROS: i64 = 10 * 60 * 1_000_000;
const US: &str = "sightline";

const SELECT: &str =
    "SELECT t.id, t.at, t.agent, a.name, t.link, l.server, l.server_id, t.thread, o.name, t.summary, t.grade,
    t.state, t.touched, t.note, t.call, (SELECT json_group_array(link) FROM waits WHERE ticket = t.id)
    FROM tickets t JOIN agents a ON a.id = t.agent JOIN links l ON l.id = t.link JOIN tools o ON o.digest = t.tool";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Held,
    Approved,
    /// On its way, or running. From here on nothing may say that it was not executed.
    Sent,
    Done,
    /// The server answered with an error.
    Failed,
    /// It was sent, and the answer was lost.
    Unknown,
    /// The connection was down, so it never left.
    Undelivered,
    Denied,
    Withdrawn,
    Lapsed,
}

impl State {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub id: i64,
    pub at: i64,
    pub agent: i64,
    pub agent_name: String,
    pub server: String,
    pub server_id: String,
    pub thread: Option<String>,
    pub tool: String,
    /// What it changes, in a few words.
    pub summary: String,
    /// As last assessed.
    pub grade: String,
    pub state: State,
    /// A denial's reason, or what went wrong.
    pub note: String,
    /// Its agent is waiting for it at this moment.
    pub waited_for: bool,
    link: i64,
    touched: i64,
    call: String,
}

impl Ticket {
    pub fn status(&self) -> String {
        match (self.state, self.waited_for) {
            (State::Held, true) => "WAITING".into(),
            (State::Held, false) => "AGENT AWAY".into(),
            (State::Approved, _) => "APPROVED NOT SENT".into(),
            (State::Unknown, _) => "OUTCOME UNKNOWN".into(),
            (state, _) => state.name().to_uppercase(),
        }
    }
}

#[derive(Debug)]
pub enum Decision {
    Approve(Approval),
    Deny(String),
}

/// While this lives, the ticket's agent is waiting for it.
pub struct Waiting(Arc<Journal>, i64, i64);

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.0.write(false, |db| {
            db.execute("UPDATE tickets SET touched = ? WHERE id = ? AND state = 'held'", [stamp(), self.2])?;
            Ok(db.execute("DELETE FROM waits WHERE id = ?", [self.1])?)
        });
    }
}

pub(super) fn append(
    db: &Connection,
    ticket: i64,
    kind: &str,
    who: &str,
    why: &str,
    shown: (Option<i64>, Option<&str>),
) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?;
    Ok(insert.execute(params![stamp(), ticket, kind, who, why, shown.0, shown.1]).map(drop)?)
}

/// Moves a ticket to `to` if it is in one of `from`, and says whether it was.
fn shift(db: &Connection, id: i64, from: &[State], to: State, note: &str) -> Result<bool> {
    let mut update = db.prepare_cached("UPDATE tickets SET state = ?, note = ?, touched = ? WHERE id = ? AND state IN (SELECT value FROM json_each(?))")?;
    Ok(update.execute(params![to.name(), note, stamp(), id, serde_json::to_string(from)?])? == 1)
}

/// As [`shift`], with Sightline's own entry in the record.
fn advance(db: &Connection, id: i64, from: &[State], to: State, note: &str) -> Result<bool> {
    let moved = shift(db, id, from, to, note)?;
    if moved {
        append(db, id, &if to == State::Held { "voided".into() } else { to.name() }, US, note, (None, None))?;
    }
    Ok(moved)
}

/// The latest sending of the same call under another ticket, with its outcome.
fn repeat(db: &Connection, call: &str, except: i64) -> Result<Option<(i64, String)>> {
    let query = "SELECT id, state FROM tickets WHERE call = ? AND id != ? AND state IN ('sent', 'done', 'failed', 'unknown') ORDER BY id DESC";
    Ok(db.prepare_cached(query)?.query_row(params![call, except], |row| row.try_into()).optional()?)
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
            db.execute(
                "INSERT INTO tickets (at, touched, agent, link, thread, tool, arguments, call, reason, summary, grade, state)
                 VALUES (?1, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 'held')",
                params![stamp(), link.agent, link.id, thread, call.tool.digest(), call.arguments.to_string(), digest, reason, summary, grade],
            )?;
            let id = db.last_insert_rowid();
            append(db, id, "held", &self.agent_name(db, link.agent)?, &grade, (None, None)).map(|()| id)
        })
    }

    fn row(&self, row: &Row) -> Result<Ticket> {
        let (
            id,
            at,
            agent,
            agent_name,
            link,
            server,
            server_id,
            thread,
            tool,
            summary,
            grade,
            state,
            touched,
            note,
            call,
            waits,
        ): (_, i64, _, _, _, _, _, _, _, _, _, String, _, _, _, String) = row.try_into()?;
        let waited_for = serde_json::from_str::<Vec<i64>>(&waits)?.into_iter().any(|link| self.is_alive(link));
        let state = serde_json::from_value(state.into())?;
        Ok(Ticket {
            id,
            at: at / 1000,
            agent,
            agent_name,
            server,
            server_id,
            thread,
            tool,
            summary,
            grade,
            state,
            note,
            waited_for,
            link,
            touched,
            call,
        })
    }

    fn select(&self, clause: &str, parameter: i64) -> Result<Vec<Ticket>> {
        let load = || -> Result<Vec<Ticket>> {
            self.db()
                .prepare_cached(&format!("{SELECT} WHERE {clause}"))?
                .query_and_then([parameter], |row| self.row(row))?
                .collect()
        };
        let tickets = load()?;
        let mut changed = false;
        for ticket in &tickets {
            changed |= self.expire(ticket)?;
        }
        if changed { load() } else { Ok(tickets) }
    }

    /// Applies what time or a crash has decided. There is no daemon, so whoever looks does it.
    fn expire(&self, ticket: &Ticket) -> Result<bool> {
        let age = stamp() - ticket.touched;
        let (to, note) = match ticket.state {
            State::Sent if !self.is_alive(ticket.link) => {
                (State::Unknown, "the process that sent it ended before the answer came")
            }
            State::Approved if age > APPROVAL_MICROS => {
                (State::Lapsed, "it was approved, and the agent did not come back for it within ten minutes")
            }
            State::Held if age > ABANDONED_MICROS && self.live_link(&self.db(), ticket.agent, None)?.is_none() => {
                (State::Lapsed, "its agent has ended")
            }
            _ => return Ok(false),
        };
        self.write(false, |db| advance(db, ticket.id, &[ticket.state], to, note)).map(|_| true)
    }

    pub fn ticket(&self, id: i64) -> Result<Ticket> {
        self.select("t.id = ?", id)?.pop().with_context(|| format!("there is no ticket {id}"))
    }

    /// Every pending write, and those that lately lapsed or lost their answer.
    pub fn queue(&self) -> Result<Vec<Ticket>> {
        self.select("t.state IN ('held', 'approved', 'sent') OR (t.state IN ('lapsed', 'unknown') AND t.touched > ?) ORDER BY t.id", stamp() - LINGER_MICROS)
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

    /// Whether an earlier write of the same set is on its way, or about to be. Two may change the same row.
    pub fn is_behind(&self, id: i64) -> Result<bool> {
        let earlier =
            "t.state IN ('approved', 'sent') AND t.id < ?1 AND t.batch = (SELECT batch FROM tickets WHERE id = ?1)";
        Ok(self.select(earlier, id)?.iter().any(|ticket| ticket.state == State::Sent || ticket.waited_for))
    }

    /// The stored approval, as it was stored and decoded.
    pub fn approval(&self, id: i64) -> Result<Option<(String, Approval)>> {
        let stored: Option<String> = self.db().query_row(
            "SELECT iif(state = 'approved', approval, NULL) FROM tickets WHERE id = ?",
            [id],
            |row| row.get(0),
        )?;
        stored.map(|text| Ok((text.clone(), serde_json::from_str(&text)?))).transpose()
    }

    /// Takes the one right to send, durably. It is refused if anything has happened that `checked` did not see.
    pub fn claim(&self, ticket: &Ticket, link: &Link, approval: &str, checked: &Assessment) -> Result<bool> {
        self.write(true, |db| {
            let newest = checked.reads.last().map_or(0, |read| read.evidence.id);
            let sampled = "SELECT 1 FROM reads WHERE agent = ?1 AND verdict IN ('partial', 'contradictory') AND id > ?2
                AND seen_by != 'reviewer' AND (?3 IS NULL OR thread IS NULL OR thread = ?3)";
            let stale = db.prepare_cached(sampled)?.exists(params![ticket.agent, newest, ticket.thread])?
                || repeat(db, &ticket.call, ticket.id)?.map(|sent| sent.0)
                    != checked.repeat.as_ref().map(|sent| sent.0);
            let take =
                "UPDATE tickets SET link = ? WHERE id = ? AND state = 'approved' AND approval = ? AND touched > ?";
            let taken =
                !stale && db.execute(take, params![link.id, ticket.id, approval, stamp() - APPROVAL_MICROS])? == 1;
            Ok(taken && advance(db, ticket.id, &[State::Approved], State::Sent, "")?)
        })
    }

    /// Takes an approval back, leaving the write held under the tool's present definition.
    pub fn void(&self, id: i64, call: &Call, why: &str) -> Result<()> {
        self.write(false, |db| {
            if advance(db, id, &[State::Approved], State::Held, why)? {
                keep_tool(db, &call.tool)?;
                db.execute(
                    "UPDATE tickets SET tool = ?, approval = NULL WHERE id = ?",
                    params![call.tool.digest(), id],
                )?;
            }
            Ok(())
        })
    }

    pub fn settle(&self, id: i64, state: State, note: &str, result: Option<&str>) -> Result<()> {
        self.write(false, |db| {
            advance(db, id, &[State::Sent], state, note)?;
            Ok(db.execute("UPDATE tickets SET result = ? WHERE id = ?", params![result, id]).map(drop)?)
        })
    }

    pub fn result(&self, id: i64) -> Result<Option<String>> {
        Ok(self.db().query_row("SELECT result FROM tickets WHERE id = ?", [id], |row| row.get(0))?)
    }

    /// Notes that the agent has the ending. From then on the same call is a new request.
    pub fn deliver(&self, id: i64) -> Result<()> {
        self.write(false, |db| {
            Ok(db
                .execute(
                    "UPDATE tickets SET delivered = 1 WHERE id = ? AND state NOT IN ('held', 'approved', 'sent')",
                    [id],
                )
                .map(drop)?)
        })
    }

    /// Ends a write that has not been sent, unless another call is waiting for it.
    pub fn withdraw(&self, id: i64, why: &str) -> Result<bool> {
        let wanted = self.ticket(id)?.waited_for;
        Ok(!wanted
            && self.write(false, |db| advance(db, id, &[State::Held, State::Approved], State::Withdrawn, why))?)
    }

    pub fn wait_for(self: &Arc<Journal>, id: i64, link: &Link) -> Result<Waiting> {
        let wait = self.write(false, |db| {
            Ok(db.prepare_cached("INSERT INTO waits VALUES (NULL, ?, ?)")?.insert([id, link.id])?)
        })?;
        Ok(Waiting(Arc::clone(self), wait, id))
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
