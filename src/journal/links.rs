//! Who is running. A link holds a file lock for its whole life, so its death is seen however it comes.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::Journal;
use crate::os;

/// Whose reads count as one body of evidence.
#[derive(Clone, Debug)]
pub struct Agent {
    key: String,
    pub name: String,
    /// The key names an agent only for as long as one of its links is running.
    reusable: bool,
}

impl Agent {
    /// The process that started this one.
    pub fn parent() -> Agent {
        match os::parent() {
            Some((key, name)) => Agent { key: format!("process {key}"), name, reusable: false },
            None => Agent::alone("agent"),
        }
    }

    pub fn named(name: &str) -> Agent {
        Agent { key: format!("name {name}"), name: name.to_owned(), reusable: true }
    }

    /// An agent that shares its evidence with no other process.
    pub fn alone(name: &str) -> Agent {
        Agent { key: format!("alone {:032x}", fastrand::u128(..)), name: name.to_owned(), reusable: false }
    }
}

#[derive(Debug)]
pub struct Link {
    pub id: i64,
    pub agent: i64,
    pub server: String,
    pub server_id: String,
    lock: (File, PathBuf),
}

impl Drop for Link {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.lock.1);
    }
}

impl Journal {
    pub fn link(&self, agent: &Agent, server: &str, server_id: &str, cap: u64) -> Result<Link> {
        self.write(false, |db| {
            let known: Option<i64> =
                db.query_row("SELECT max(id) FROM agents WHERE key = ?", [&agent.key], |row| row.get(0))?;
            let agent = match known {
                Some(id) if !agent.reusable || self.live_link(db, id, None)?.is_some() => id,
                _ => db.query_row(
                    "INSERT INTO agents (key, name) VALUES (?, ?) RETURNING id",
                    [&agent.key, &agent.name],
                    |row| row.get(0),
                )?,
            };
            db.execute(
                "INSERT INTO links (agent, server, server_id, cap) VALUES (?, ?, ?, ?)",
                params![agent, server, server_id, cap as i64],
            )?;
            let id = db.last_insert_rowid();
            let file = os::private_file(&self.lock_path(id), File::options().create(true))?;
            file.lock()?;
            Ok(Link {
                id,
                agent,
                server: server.to_owned(),
                server_id: server_id.to_owned(),
                lock: (file, self.lock_path(id)),
            })
        })
    }

    fn lock_path(&self, link: i64) -> PathBuf {
        self.folder.join("run").join(link.to_string())
    }

    pub(super) fn is_alive(&self, link: i64) -> bool {
        File::open(self.lock_path(link))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// A running link of `agent`, to the given server or to any.
    pub(super) fn live_link(&self, db: &Connection, agent: i64, server_id: Option<&str>) -> Result<Option<i64>> {
        let mut query = db.prepare_cached(
            "SELECT id FROM links WHERE agent = ?1 AND (?2 IS NULL OR server_id = ?2) ORDER BY id DESC",
        )?;
        let mut links = query.query_map(params![agent, server_id], |row| row.get(0))?;
        Ok(links.find(|link| link.as_ref().map_or(true, |link| self.is_alive(*link))).transpose()?)
    }

    pub(super) fn agent_name(&self, db: &Connection, agent: i64) -> Result<String> {
        Ok(db
            .prepare_cached("SELECT name FROM agents WHERE id = ?")?
            .query_row([agent], |row| row.get(0))
            .optional()?
            .unwrap_or_default())
    }
}
