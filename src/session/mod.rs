//! The one call path. The UI, the CLI, scenarios and the proxy all send calls through a [`Session`].
//!
//! A read goes out on a permit and is committed to the journal before anyone sees its result. A write goes to the
//! journal, and out only from there.

mod client;
mod complete;
mod jobs;
mod writes;

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, RwLock};

use anyhow::{Result, bail};
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

pub use client::{Client, Presence};
pub use writes::Outcome;

use crate::boundary::{Read, Signal, Verdict};
use crate::config::Settings;
use crate::gate::{Permit, Policy};
use crate::journal::{Agent, Journal, Link, SeenBy};
use crate::mcp::{Failure, OnProgress, Secrets};
use crate::request::Call;

/// A larger result is judged off the thread that moves messages.
const MOST_BYTES_IN_LINE: usize = 1 << 20;

pub struct Session {
    pub client: Client,
    pub journal: Arc<Journal>,
    pub link: Link,
    policy: RwLock<Arc<Policy>>,
    /// Writes that this process has sent and whose outcome the journal does not hold yet.
    sending: Mutex<HashMap<i64, Option<Outcome>>>,
    sends: TaskTracker,
    has_sent: std::sync::atomic::AtomicBool,
    /// Something changed in this process, so waiters need not wait for their next look at the journal.
    changed: Notify,
}

/// What comes with a call, beside its arguments.
#[derive(Clone, Default)]
pub struct Context {
    /// The request's `_meta`, passed on to the server.
    pub meta: Value,
    pub progress: Option<OnProgress>,
    /// A model is behind the call, so a result over the cap is kept from it.
    pub withholds: bool,
    for_reviewer: bool,
    /// Answers from an interrupted completion, by their arguments.
    earlier: Arc<HashMap<String, Arc<Read>>>,
}

impl Context {
    pub fn new(meta: Value, progress: Option<OnProgress>, withholds: bool) -> Context {
        Context { meta, progress, withholds, ..Context::default() }
    }

    fn thread(&self) -> Option<&str> {
        self.meta["threadId"].as_str()
    }
}

pub enum Submitted {
    Read(Answer),
    Held(i64),
}

pub struct Answer {
    /// A call that got no result is a read with the verdict `error`.
    pub read: Arc<Read>,
    pub failure: Option<Failure>,
    /// The file that holds a result that was over the cap.
    pub withheld: Option<PathBuf>,
}

/// `--read-only` turned a write down.
#[derive(Debug, thiserror::Error)]
#[error("{0} was not sent: Sightline is read-only, and {1}")]
pub struct ReadOnly(String, String);

impl Session {
    pub fn new(client: Client, journal: Arc<Journal>, agent: &Agent) -> Result<Arc<Session>> {
        let link = journal.link(agent, &client.label, &client.server.instance, client.settings.cap)?;
        let policy = RwLock::new(Arc::new(client.settings.policy(&client.server)));
        Ok(Arc::new(Session {
            client,
            journal,
            link,
            policy,
            sending: Mutex::default(),
            sends: TaskTracker::new(),
            has_sent: false.into(),
            changed: Notify::new(),
        }))
    }

    pub fn settings(&self) -> &Settings {
        &self.client.settings
    }

    pub fn policy(&self) -> Arc<Policy> {
        Arc::clone(&self.policy.read().expect("no panic holds the lock"))
    }

    pub fn set_policy(&self, policy: Policy) {
        *self.policy.write().expect("no panic holds the lock") = Arc::new(policy);
    }

    /// Wakes whatever in this session waits on the journal.
    pub fn nudge(&self) {
        self.changed.notify_waiters();
    }

    /// Sends a read, or holds a write. Dropping the future cancels a read.
    pub async fn submit(self: &Arc<Session>, call: Call, context: &Context) -> Result<Submitted> {
        let policy = self.policy();
        match Permit::to_read(&call, &policy) {
            Ok(permit) => self.send_read(permit, context).await.map(Submitted::Read),
            Err(held) if policy.read_only => Err(ReadOnly(call.tool.name.clone(), held.reason).into()),
            Err(held) => self.hold(call, held.reason, context).await.map(Submitted::Held),
        }
    }

    /// Sends `call` if it is a read. A write is neither sent nor held.
    pub async fn read(&self, call: &Call, context: &Context) -> Result<Answer> {
        match Permit::to_read(call, &self.policy()) {
            Ok(permit) => self.send_read(permit, context).await,
            Err(held) => bail!("{} is not a read, because {}", call.tool.name, held.reason),
        }
    }

    async fn send_read(&self, permit: Permit, context: &Context) -> Result<Answer> {
        let call = permit.call().clone();
        let mut sent = self.client.call(permit, context).await;
        // An expired session took no part in the call, and a read can be sent again.
        if matches!(&sent, Err(Failure::Lost(reason)) if reason.contains("ended the session"))
            && let Ok(again) = Permit::to_read(&call, &self.policy())
        {
            sent = self.client.call(again, context).await;
        }
        let (read, failure) = match sent {
            Ok(result) if result.len() > MOST_BYTES_IN_LINE => {
                (tokio::task::spawn_blocking(|| Read::judge(call, result)).await?, None)
            }
            Ok(result) => (Read::judge(call, result), None),
            Err(failure) => (Read::failed(call, &failure.to_string()), Some(failure)),
        };
        let secrets = &self.client.secrets;
        let hide = if read.boundary.verdict == Verdict::Error { Secrets::hide } else { Secrets::hide_in_data };
        let read = if failure.is_none() && !context.withholds { self.presentable(read) } else { read };
        let seen_by = match context {
            Context { for_reviewer: true, .. } => SeenBy::Reviewer,
            Context { withholds: true, .. } if read.boundary.is_over(self.settings().cap) => SeenBy::Withheld,
            _ => SeenBy::Agent,
        };
        let file = self.journal.record(&self.link, context.thread(), &read, &|text| hide(secrets, text), seen_by)?;
        Ok(Answer { read, failure, withheld: file.filter(|_| seen_by == SeenBy::Withheld) })
    }

    /// A result may quote a token, which is not for a screen. A cursor that holds one must go back as it came.
    fn presentable(&self, read: Arc<Read>) -> Arc<Read> {
        let secrets = &self.client.secrets;
        let hide = if read.boundary.verdict == Verdict::Error { Secrets::hide } else { Secrets::hide_credentials };
        let holds_one = |cursor: &Signal| matches!(hide(secrets, &cursor.value.to_string()), Cow::Owned(_));
        match hide(secrets, &read.body.raw) {
            Cow::Owned(hidden) if !read.facts.cursor.as_ref().is_some_and(holds_one) => {
                Read::judge(read.call.clone(), hidden.into())
            }
            _ => read,
        }
    }

    /// Waits briefly for writes on their way, so that their outcome is known, then ends the server.
    pub async fn close(&self) {
        self.sends.close();
        let _ = tokio::time::timeout(writes::PARTING, self.sends.wait()).await;
        self.client.close().await;
        let _ = tokio::time::timeout(std::time::Duration::from_millis(200), self.sends.wait()).await;
    }
}
