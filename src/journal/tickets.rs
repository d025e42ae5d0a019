//! Held writes and their states: held, approved, sent, and one of the endings.

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{Journal, stamp};

/// An approval that is not used within this time lapses.
pub(super) const APPROVAL_MICROS: i64 = 10 * 60 * 1_000_000;
/// A held write lapses once its agent has had no proxy running, and has not asked, for this long.
const ABANDONED_MICROS: i64 = 60 * 60 * 1_000_000;
/// Lapsed and unknown writes stay in the queue this long, so that a reviewer sees them.
const LINGER_MICROS: i64 = 10 * 60 * 1_000_000;
const US: &str = "sightline";

const SELECT: &str = "SELECT t.id, t.at, t.agent, a.name AS agent_name, t.link, l.server, l.server_id, t.thread,
    o.name AS tool, t.summary, t.grade, t.state, t.touched, t.note, t.call,
    (SELECT json_group_array(link) FROM waits WHERE ticket = t.id) AS waits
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
    pub(super) call: String,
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
pub(super) fn shift(db: &Connection, id: i64, from: &[State], to: State, note: &str) -> Result<bool> {
    let mut update = db.prepare_cached(
        "UPDATE tickets SET state = ?, note = ?, touched = ? WHERE id = ? AND state \
        IN (SELECT value FROM json_each(?))",
    )?;
    Ok(update.execute(params![to.name(), note, stamp(), id, serde_json::to_string(from)?])? == 1)
}

/// As [`shift`], with Sightline's own entry in the record.
pub(super) fn advance(db: &Connection, id: i64, from: &[State], to: State, note: &str) -> Result<bool> {
    let moved = shift(db, id, from, to, note)?;
    if moved {
        append(db, id, &if to == State::Held { "voided".into() } else { to.name() }, US, note, (None, None))?;
    }
    Ok(moved)
}

/// The latest sending of the same call under another ticket, with its outcome.
pub(super) fn repeat(db: &Connection, call: &str, except: i64) -> Result<Option<(i64, String)>> {
    let query = "SELECT id, state FROM tickets WHERE call = ? AND id != ? AND state IN ('sent', 'done', 'failed', \
        'unknown') ORDER BY id DESC";
    Ok(db.prepare_cached(query)?.query_row(params![call, except], |row| row.try_into()).optional()?)
}

impl Journal {
    fn row(&self, row: &Row) -> Result<Ticket> {
        let waits: Vec<i64> = serde_json::from_str(&row.get::<_, String>("waits")?)?;
        Ok(Ticket {
            id: row.get("id")?,
            at: row.get::<_, i64>("at")? / 1000,
            agent: row.get("agent")?,
            agent_name: row.get("agent_name")?,
            server: row.get("server")?,
            server_id: row.get("server_id")?,
            thread: row.get("thread")?,
            tool: row.get("tool")?,
            summary: row.get("summary")?,
            grade: row.get("grade")?,
            state: serde_json::from_value(row.get::<_, String>("state")?.into())?,
            note: row.get("note")?,
            waited_for: waits.into_iter().any(|link| self.is_alive(link)),
            link: row.get("link")?,
            touched: row.get("touched")?,
            call: row.get("call")?,
        })
    }

    pub(super) fn select(&self, clause: &str, parameter: i64) -> Result<Vec<Ticket>> {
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
        self.select(
            "t.state IN ('held', 'approved', 'sent') OR (t.state IN ('lapsed', 'unknown') AND t.touched > \
            ?) ORDER BY t.id",
            stamp() - LINGER_MICROS,
        )
    }
}
