//! A write from its approval to its ending: who waits for it, the one right to send it, and its outcome.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::params;

use super::reads::keep_tool;
use super::tickets::{APPROVAL_MICROS, advance, repeat};
use super::{Journal, Link, State, Ticket, stamp};
use crate::gate::{Approval, Assessment};
use crate::request::Call;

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

impl Journal {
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
