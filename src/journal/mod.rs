//! One SQLite database that is the record, the evidence and the queue. SQL stays inside this module.
//!
//! Every change of a ticket's state is one conditional update, so two processes cannot both make it.

mod deciding;
mod jobs;
mod links;
mod log;
mod prune;
mod reads;
mod sending;
mod tickets;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, bail};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use deciding::Decision;
pub use jobs::{Job, JobState};
pub use links::{Agent, Link};
pub use log::{Entry, Filter};
pub use reads::SeenBy;
pub use sending::Waiting;
pub use tickets::{State, Ticket};

use crate::os;
use crate::request::profile::Profile;

const FORMAT: i64 = 1;
/// Below this size the write-ahead log is left for the next process, which saves a short command two disk flushes.
const IDLE_LOG_BYTES: u64 = 512 << 10;

pub struct Journal {
    db: Mutex<Connection>,
    folder: PathBuf,
    profiles: Vec<Arc<Profile>>,
}

/// Milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The journal's own times are in microseconds, which keeps the events of different tables in order.
fn stamp() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

impl Journal {
    pub fn open(folder: &Path, profiles: &[Arc<Profile>]) -> Result<Arc<Journal>> {
        let path = folder.join("journal.db");
        let db = connect(folder, &path).map_err(|error| {
            let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
            let damaged = matches!(code, Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt));
            let remedy = if damaged {
                ". It was left as it is. Move it aside, with its -wal and -shm files, to start a new one"
            } else {
                ""
            };
            anyhow::anyhow!("cannot open the journal at {}: {error}{remedy}", path.display())
        })?;
        Ok(Arc::new(Journal { db: Mutex::new(db), folder: folder.to_owned(), profiles: profiles.to_vec() }))
    }

    fn db(&self) -> MutexGuard<'_, Connection> {
        self.db.lock().expect("no panic holds the lock")
    }

    /// Runs `work` as one transaction. A durable one is on the disk before this returns.
    fn write<T>(&self, durable: bool, work: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut db = self.db();
        if durable {
            db.pragma_update(None, "synchronous", "FULL")?;
        }
        let done =
            db.transaction_with_behavior(TransactionBehavior::Immediate).map_err(Into::into).and_then(|transaction| {
                let value = work(&transaction)?;
                Ok(transaction.commit().map(|()| value)?)
            });
        if durable {
            let _ = db.pragma_update(None, "synchronous", "NORMAL");
        }
        done.map_err(|error: anyhow::Error| {
            if error.is::<rusqlite::Error>() { anyhow::anyhow!("cannot write the journal: {error}") } else { error }
        })
    }

    /// Changes whenever any process commits.
    pub fn version(&self) -> Result<(i64, u64)> {
        let db = self.db();
        Ok((db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?, db.total_changes()))
    }
}

fn connect(folder: &Path, path: &Path) -> Result<Connection> {
    os::private_dir(&folder.join("run"))?;
    // SQLite gives its side files the mode of this one. Closing any handle on it drops this process's locks on it,
    // so one is opened only to make it.
    let _ = os::private_file(path, File::options().create_new(true));
    let mut db = Connection::open(path)?;
    db.busy_handler(Some(|tries| {
        std::thread::sleep(Duration::from_micros(if tries < 200 { 50 } else { 1000 }));
        tries < 10_000
    }))?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    let format = || db.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0));
    if format()? == 0 {
        // Switching to WAL does not wait for a busy database, so those who find it empty take turns.
        let turn = os::private_file(&folder.join("run").join("setup"), File::options().create(true))?;
        turn.lock()?;
        if format()? == 0 {
            db.execute_batch(&format!(
                "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {} COMMIT;",
                include_str!("schema.sql")
            ))?;
        }
    }
    if format()? != FORMAT {
        bail!("it has format {}, and this version of Sightline reads format {FORMAT}. Upgrade Sightline", format()?);
    }
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA foreign_keys = OFF;")?;
    db.set_prepared_statement_cache_capacity(48);
    Ok(db)
}

impl Drop for Journal {
    fn drop(&mut self) {
        if self.folder.join("journal.db-wal").metadata().is_ok_and(|log| log.len() > IDLE_LOG_BYTES) {
            let _ = self.db().set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false);
        }
    }
}
