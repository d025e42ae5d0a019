//! Dropping old results. Each pass goes on from the last, so its cost does not grow with the journal.

use std::collections::hash_map::Entry;

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::Journal;
use super::reads::{MOST_EVIDENCE, PRUNE_EVERY};

/// More than are added between two passes, so that a backlog shrinks.
const MOST_IN_A_PASS: usize = 2 * PRUNE_EVERY as usize;

const CANDIDATE: &str = "SELECT r.id, r.at, r.agent, r.bytes, r.file, r.verdict IN ('partial', 'contradictory'),
    EXISTS (SELECT 1 FROM decisions WHERE read = r.id)";

struct Candidate {
    id: i64,
    at: i64,
    agent: i64,
    bytes: i64,
    file: Option<String>,
    fell_short: bool,
    is_cited: bool,
}

impl Journal {
    /// Drops the oldest bodies before read `newest`, while they are older than `before` or take over `most` bytes.
    /// A body stays while its agent is running or has a write pending, and for good once a decision cites it.
    pub fn prune(&self, newest: i64, before: i64, most: i64) -> Result<usize> {
        let results = self.folder.join("results");
        let in_files: u64 = results
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum();
        let files = self.write(false, |db| {
            let pages = "SELECT (page_count - freelist_count) * page_size
                FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            let mut excess = db.query_row(pages, [], |row| row.get::<_, i64>(0))? + in_files as i64 - most;
            let (mut files, mut busy) = (Vec::new(), HashMap::default());
            let mut query = db.prepare_cached(&format!(
                "{CANDIDATE} FROM spared s CROSS JOIN reads r ON r.id = s.read UNION ALL
                 {CANDIDATE} FROM reads r WHERE r.id > (SELECT up_to FROM pruning) AND r.id < ?"
            ))?;
            let (mut rows, mut due) = (query.query([newest])?, Vec::new());
            while let Some(row) = rows.next()? {
                let (id, at, agent, bytes, file, fell_short, is_cited) = row.try_into()?;
                let read = Candidate { id, at, agent, bytes, file, fell_short, is_cited };
                if (excess <= 0 && read.at >= before) || files.len() >= MOST_IN_A_PASS {
                    break;
                }
                let is_busy = match busy.entry(agent) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(unknown) => *unknown.insert(self.is_busy(db, read.agent)?),
                };
                // A running agent loses only bodies that are not open and no longer weighed.
                let is_needed = is_busy && (read.fell_short || read.id + MOST_EVIDENCE >= newest);
                let goes = !is_needed && !read.is_cited;
                if goes {
                    excess -= read.bytes;
                    files.push(read.file);
                }
                due.push((read.id, goes, is_needed && !read.is_cited));
            }
            for (id, goes, is_spared) in &due {
                let mark = if *is_spared {
                    "INSERT OR IGNORE INTO spared VALUES (?)"
                } else {
                    "DELETE FROM spared WHERE read = ?"
                };
                db.prepare_cached(mark)?.execute([id])?;
                if *goes {
                    db.prepare_cached("UPDATE reads SET body = NULL, file = NULL, bytes = 0 WHERE id = ?")?
                        .execute([id])?;
                }
            }
            db.execute("UPDATE pruning SET up_to = ?1 WHERE up_to < ?1", params![due.last().map(|(id, ..)| id)])?;
            Ok(files)
        })?;
        files.iter().flatten().for_each(|name| drop(std::fs::remove_file(results.join(name))));
        Ok(files.len())
    }

    fn is_busy(&self, db: &Connection, agent: i64) -> Result<bool> {
        let pending = "SELECT 1 FROM tickets WHERE state IN ('held', 'approved') AND agent = ?";
        Ok(db.prepare_cached(pending)?.exists([agent])? || self.live_link(db, agent, None)?.is_some())
    }
}
