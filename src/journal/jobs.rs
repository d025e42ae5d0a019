//! A reviewer's requests for reads, carried out by whichever process holds the agent's connection.

use anyhow::{Context, Result};
use rusqlite::{OptionalExtension, params};

use super::tickets::append;
use super::{Journal, Link, Ticket};
use crate::gate::Evidence;
use crate::gate::finding::Finding;

#[derive(Clone, Debug)]
pub struct Job {
    pub id: i64,
    pub ticket: i64,
    /// The read to complete; with none, the write's predicate is previewed.
    pub read: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobState {
    Running(String),
    Failed(String),
    Done,
}

impl Journal {
    pub fn request_job(&self, ticket: &Ticket, read: Option<&Evidence>) -> Result<()> {
        let (server, server_id) =
            read.map_or((&ticket.server, &ticket.server_id), |read| (&read.server, &read.server_id));
        self.write(false, |db| {
            let link = self.live_link(db, ticket.agent, Some(server_id))?.with_context(|| {
                format!("the agent's connection to {server} has closed, so nothing can be read there")
            })?;
            db.execute(
                "INSERT INTO jobs (ticket, read, link, state, note) VALUES (?, ?, ?, 'queued', 'starting')",
                params![ticket.id, read.map(|read| read.id), link],
            )?;
            Ok(())
        })
    }

    pub fn take_job(&self, link: &Link) -> Result<Option<Job>> {
        let next = "SELECT id, ticket, read FROM jobs WHERE link = ? AND state = 'queued' ORDER BY id";
        let found = self.db().prepare_cached(next)?.query_row([link.id], |row| row.try_into()).optional()?;
        let Some((id, ticket, read)) = found else { return Ok(None) };
        self.write(false, |db| {
            Ok(db.execute("UPDATE jobs SET state = 'running' WHERE id = ? AND state = 'queued'", [id])?)
        })?;
        Ok(Some(Job { id, ticket, read }))
    }

    /// Reports progress, and says whether the job is still wanted.
    pub fn note_job(&self, job: &Job, note: &str) -> Result<bool> {
        self.write(false, |db| {
            Ok(db.execute("UPDATE jobs SET note = ? WHERE id = ? AND state = 'running'", params![note, job.id])? == 1)
        })
    }

    pub fn cancel_jobs(&self, ticket: i64) -> Result<()> {
        let cancel =
            "UPDATE jobs SET state = 'failed', note = 'cancelled' WHERE ticket = ? AND state IN ('queued', 'running')";
        self.write(false, |db| Ok(db.execute(cancel, [ticket]).map(drop)?))
    }

    /// Stores what a job found. A completion that found nothing new closes its read.
    pub fn finish_job(&self, job: &Job, outcome: &Result<Finding>) -> Result<()> {
        self.write(false, |db| match outcome {
            Ok(finding) => {
                db.execute(
                    "UPDATE jobs SET state = 'done', finding = ? WHERE id = ?",
                    params![serde_json::to_string(finding)?, job.id],
                )?;
                let kind = if finding.nothing_missed { "completed" } else { "found" };
                append(db, job.ticket, kind, "a reviewer's read", &finding.summary, (job.read, None))
            }
            Err(error) => Ok(db
                .execute(
                    "UPDATE jobs SET state = 'failed', note = ? WHERE id = ?",
                    params![format!("{error:#}"), job.id],
                )
                .map(drop)?),
        })
    }

    /// How the ticket's latest job stands.
    pub fn job_state(&self, ticket: i64) -> Result<Option<JobState>> {
        let latest = "SELECT state, note, link FROM jobs WHERE ticket = ? ORDER BY id DESC";
        let found: Option<(String, String, i64)> =
            self.db().prepare_cached(latest)?.query_row([ticket], |row| row.try_into()).optional()?;
        Ok(found.map(|(state, note, link)| match state.as_str() {
            "done" => JobState::Done,
            "failed" => JobState::Failed(note),
            _ if self.is_alive(link) => JobState::Running(note),
            _ => JobState::Failed("the agent's connection closed".into()),
        }))
    }

    /// The latest finding for each read, and the latest preview.
    pub(super) fn findings(&self, ticket: i64) -> Result<Vec<Finding>> {
        let latest = "SELECT finding FROM jobs WHERE id IN (SELECT max(id) FROM jobs WHERE ticket = ? AND state = \
            'done' GROUP BY read) ORDER BY id";
        self.db()
            .prepare_cached(latest)?
            .query_and_then([ticket], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))?
            .collect()
    }
}
