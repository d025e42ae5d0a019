//! Reads in the journal: recording them, and loading them as evidence.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rusqlite::{Connection, Row, params};

use super::{Journal, Link, Ticket, stamp};
use crate::boundary::{Boundary, Read};
use crate::gate::Evidence;
use crate::os;
use crate::request::{Call, Tool};

/// A larger body goes to a file, so that no write holds the database for long.
const MOST_INLINE_BYTES: usize = 256 << 10;
/// An agent's latest reads are weighed with their rows. Older ones count only if they fell short.
pub(super) const MOST_EVIDENCE: i64 = 5000;
const KEEP_BODIES_MICROS: i64 = 7 * 24 * 3600 * 1_000_000;
const KEEP_BODIES_BYTES: i64 = 1 << 30;
/// Pruning runs once in this many reads, and after each that went to a file.
pub(super) const PRUNE_EVERY: i64 = 2048;

const COLUMNS: &str = "r.id, r.at, l.server, l.server_id, l.cap, r.seen_by, r.tool, r.arguments, r.boundary, r.file,
    (SELECT kind || ' by ' || who FROM decisions WHERE read = r.id AND kind IN ('dismissed', 'completed') LIMIT 1)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeenBy {
    Agent,
    /// Over the cap: the agent got a notice in its place.
    Withheld,
    /// A reviewer's read, which never changes the record of what the agent saw.
    Reviewer,
}

/// A row of `reads`, copied out so that it can be judged without holding the database.
struct Stored {
    id: i64,
    at: i64,
    server: String,
    server_id: String,
    cap: i64,
    seen_by: String,
    tool: String,
    arguments: String,
    boundary: String,
    file: Option<String>,
    closed: Option<String>,
    body: Option<String>,
}

fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let (id, at, server, server_id, cap, seen_by, tool, arguments, boundary, file, closed, body) = row.try_into()?;
    Ok(Stored { id, at, server, server_id, cap, seen_by, tool, arguments, boundary, file, closed, body })
}

pub(super) fn keep_tool(db: &Connection, tool: &Tool) -> Result<()> {
    if !db.prepare_cached("SELECT 1 FROM tools WHERE digest = ?")?.exists([tool.digest()])? {
        db.execute("INSERT INTO tools VALUES (?, ?, ?)", [tool.digest(), &tool.name, &tool.definition.to_string()])?;
    }
    Ok(())
}

impl Journal {
    /// Commits a read, with secrets taken out by `hide`. Returns the file that holds the body, if it went to one.
    pub fn record(
        &self,
        link: &Link,
        thread: Option<&str>,
        read: &Read,
        hide: &dyn Fn(&str) -> Cow<str>,
        seen_by: SeenBy,
    ) -> Result<Option<PathBuf>> {
        let body = &*hide(&read.body.raw);
        let file =
            (body.len() > MOST_INLINE_BYTES || seen_by == SeenBy::Withheld).then(|| self.save(body)).transpose()?;
        let name = file.as_ref().and_then(|path| path.file_name()?.to_str());
        let (arguments, boundary) = (read.call.arguments.to_string(), serde_json::to_string(&read.boundary)?);
        let (arguments, boundary) = (hide(&arguments), hide(&boundary));
        let id = self.write(false, |db| {
            keep_tool(db, &read.call.tool)?;
            let mut insert =
                db.prepare_cached("INSERT INTO reads VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            let (seen_by, verdict) = (format!("{seen_by:?}").to_lowercase(), read.boundary.verdict.name());
            let inline = name.is_none().then_some(body);
            Ok(insert.insert(params![
                stamp(),
                link.agent,
                link.id,
                thread,
                seen_by,
                read.call.tool.digest(),
                arguments,
                verdict,
                boundary,
                body.len() as i64,
                name,
                inline
            ])?)
        })?;
        if id % PRUNE_EVERY == 0 || body.len() > MOST_INLINE_BYTES {
            let _ = self.prune(id, stamp() - KEEP_BODIES_MICROS, KEEP_BODIES_BYTES);
        }
        Ok(file)
    }

    /// Keeps a result in a private file.
    pub fn save(&self, body: &str) -> Result<PathBuf> {
        let path = self.folder.join("results").join(format!("{}-{:08x}.json", stamp(), fastrand::u32(..)));
        let written = os::private_dir(&self.folder.join("results"))
            .and_then(|()| os::private_file(&path, std::fs::File::options().create_new(true)))
            .and_then(|mut file| file.write_all(body.as_bytes()));
        written
            .inspect_err(|_| drop(std::fs::remove_file(&path)))
            .with_context(|| format!("cannot write the journal: {}", path.display()))?;
        Ok(path)
    }

    /// The reads that bear on `ticket`, oldest first. `known` spares judging again those that the caller has.
    pub fn evidence(&self, agent: i64, thread: Option<&str>, known: &[&Evidence]) -> Result<Vec<Evidence>> {
        let own = "r.agent = ?1 AND r.seen_by != 'reviewer' AND (?2 IS NULL OR r.thread IS NULL OR r.thread = ?2)";
        let from = "FROM reads r JOIN links l ON l.id = r.link";
        let newest_known = known.iter().map(|item| item.id).max().unwrap_or(0);
        let mut rows = {
            let db = self.db();
            let cutoff = "SELECT coalesce((SELECT id FROM reads WHERE agent = ? ORDER BY id DESC LIMIT 1 OFFSET ?), 0)";
            let cutoff: i64 = db.prepare_cached(cutoff)?.query_row([agent, MOST_EVIDENCE], |row| row.get(0))?;
            let recent = format!("SELECT {COLUMNS}, iif(r.id > ?4, r.body, NULL) {from} WHERE {own} AND r.id > ?3");
            let older = format!(
                "SELECT {COLUMNS}, NULL {from} WHERE r.id IN (SELECT max(r.id) FROM reads r
                 INDEXED BY reads_that_fell_short WHERE {own} AND r.id <= ?3
                 AND r.verdict IN ('partial', 'contradictory') GROUP BY r.link, r.tool, r.arguments)"
            );
            let mut rows: Vec<Stored> = db
                .prepare_cached(&older)?
                .query_map(params![agent, thread, cutoff], stored)?
                .collect::<Result<_, _>>()?;
            rows.iter_mut().for_each(|row| row.file = None);
            for row in db.prepare_cached(&recent)?.query_map(params![agent, thread, cutoff, newest_known], stored)? {
                rows.push(row?);
            }
            rows
        };
        rows.sort_by_key(|row| row.id);
        let (known, mut tools) = (known.iter().map(|item| (item.id, &item.read)).collect(), HashMap::default());
        rows.into_iter().map(|row| self.revive(row, &known, &mut tools)).collect()
    }

    /// The latest read with `call` on this server by anyone, and every later read with the same tool.
    pub fn since_last(&self, link: &Link, call: &Call) -> Result<Vec<Evidence>> {
        let same = "FROM reads r JOIN links l ON l.id = r.link WHERE l.server_id = ?1 AND r.tool = ?2 AND r.bytes > 0";
        let query = format!(
            "SELECT r.id {same} AND r.id >= (SELECT r.id {same} AND r.arguments = ?3 ORDER BY r.id DESC LIMIT 1) \
             ORDER BY r.id"
        );
        let keys = [&link.server_id, call.tool.digest(), &call.arguments.to_string()];
        let ids: Vec<i64> = self.db().prepare(&query)?.query_map(keys, |row| row.get(0))?.collect::<Result<_, _>>()?;
        ids.into_iter().map(|id| self.read(id)).collect()
    }

    /// One read, with its rows if they have not been pruned.
    pub fn read(&self, id: i64) -> Result<Evidence> {
        let query = format!("SELECT {COLUMNS}, r.body FROM reads r JOIN links l ON l.id = r.link WHERE r.id = ?");
        let row = self.db().query_row(&query, [id], stored).with_context(|| format!("the journal has no read {id}"))?;
        self.revive(row, &HashMap::default(), &mut HashMap::default())
    }

    fn revive(
        &self,
        row: Stored,
        known: &HashMap<i64, &Arc<Read>>,
        tools: &mut HashMap<String, Arc<Tool>>,
    ) -> Result<Evidence> {
        let read = match known.get(&row.id) {
            Some(read) => Arc::clone(read),
            None => {
                if !tools.contains_key(&row.tool) {
                    tools.insert(row.tool.clone(), self.tool(&row.tool, &row.server)?);
                }
                let call = Call::new(&tools[&row.tool], serde_json::from_str(&row.arguments)?);
                let body =
                    row.body.or_else(|| std::fs::read_to_string(self.folder.join("results").join(row.file?)).ok());
                Read::recorded(call, body.map(Into::into), serde_json::from_str::<Boundary>(&row.boundary)?)
            }
        };
        let (withheld, over_cap) = (row.seen_by == "withheld", read.boundary.is_over(row.cap as u64));
        Ok(Evidence {
            id: row.id,
            at: row.at / 1000,
            server: row.server,
            server_id: row.server_id,
            read,
            over_cap,
            withheld,
            closed: row.closed,
        })
    }

    fn tool(&self, digest: &str, server: &str) -> Result<Arc<Tool>> {
        let definition: String = self
            .db()
            .prepare_cached("SELECT definition FROM tools WHERE digest = ?")?
            .query_row([digest], |row| row.get(0))?;
        Ok(Tool::new(serde_json::from_str(&definition)?, &crate::request::profile::for_server(&self.profiles, server)))
    }

    /// The call that a ticket holds, exactly as it was recorded.
    pub fn call(&self, ticket: &Ticket) -> Result<Call> {
        let (tool, arguments): (String, String) =
            self.db()
                .query_row("SELECT tool, arguments FROM tickets WHERE id = ?", [ticket.id], |row| row.try_into())?;
        Ok(Call::new(&self.tool(&tool, &ticket.server)?, serde_json::from_str(&arguments)?))
    }
}
