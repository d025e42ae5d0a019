//! A server's questions on their way to the agent. A legacy agent gets a request. A 2026-07-28 agent gets
//! `input_required`, and the work stays parked here until its retry brings the answer, so nothing is sent again.

use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::agent::{Downstream, Reply};
use crate::mcp::Ask;

/// Parked work that the agent never comes back for is dropped, the oldest first, past this many.
const MOST_PARKED: usize = 256;
const KEY: &str = "question";

type Work = BoxFuture<'static, Option<Reply>>;

/// When it was parked, where its answer goes, the work, and what cancels the work.
type Parked = (i64, oneshot::Sender<Value>, Work, CancellationToken);

pub(super) struct Asks {
    agent: Arc<Downstream>,
    /// The requests under way, latest last. On a pipe a question does not say which one it belongs to.
    listeners: Mutex<Vec<mpsc::UnboundedSender<Ask>>>,
    parked: Mutex<HashMap<String, Parked>>,
}

impl Asks {
    pub fn new(agent: &Arc<Downstream>) -> Arc<Asks> {
        Arc::new(Asks { agent: Arc::clone(agent), listeners: Mutex::default(), parked: Mutex::default() })
    }

    pub fn put(&self, ask: Ask) {
        if !self.agent.is_modern() {
            return self.agent.ask(ask);
        }
        let listeners = self.listeners.lock().expect("no panic holds the lock");
        listeners.iter().rev().find(|listener| !listener.is_closed()).map(|listener| listener.send(ask));
    }

    /// If `params` is a retry, gives its answer to the parked work and returns that work, which `cancel` now stops.
    pub fn resumed(&self, params: &mut Value, cancel: &CancellationToken) -> Option<Work> {
        let members = params.as_object_mut()?;
        let (answers, state) =
            (members.shift_remove("inputResponses").unwrap_or_default(), members.shift_remove("requestState")?);
        let Some((_, reply, mut work, earlier)) =
            self.parked.lock().expect("no panic holds the lock").remove(state.as_str()?)
        else {
            return Some(
                std::future::ready(Some(Reply::error(
                    -32602,
                    "this requestState is unknown or was already used".into(),
                )))
                .boxed(),
            );
        };
        answers.get(KEY).map(|answer| reply.send(answer.clone()));
        let cancel = cancel.clone();
        let resumed = async move {
            tokio::select! { biased; () = cancel.cancelled() => earlier.cancel(), reply = &mut work => return reply }
            work.await
        };
        Some(resumed.boxed())
    }

    /// Runs the resumed work, or else `fresh`, until it ends or the server asks something.
    pub async fn run(
        &self,
        resumed: Option<Work>,
        fresh: impl Future<Output = Option<Reply>> + Send + 'static,
        cancel: &CancellationToken,
    ) -> Option<Reply> {
        let (mut work, (listener, mut asked)) = (resumed.unwrap_or_else(|| fresh.boxed()), mpsc::unbounded_channel());
        {
            let mut listeners = self.listeners.lock().expect("no panic holds the lock");
            listeners.retain(|listener| !listener.is_closed());
            listeners.push(listener);
        }
        let ask = tokio::select! { reply = &mut work => return reply, Some(ask) = asked.recv() => ask };
        let (state, mut parked) =
            (format!("{:032x}", fastrand::u128(..)), self.parked.lock().expect("no panic holds the lock"));
        if parked.len() >= MOST_PARKED {
            let oldest = parked.values().map(|(at, ..)| *at).min();
            parked.retain(|_, (at, ..)| Some(*at) != oldest);
        }
        parked.insert(state.clone(), (crate::journal::now(), ask.reply, work, cancel.clone()));
        let question =
            json!({"method": ask.method, "params": if ask.params.is_null() { json!({}) } else { ask.params }});
        Some(Reply::result(
            &json!({"resultType": "input_required", "inputRequests": {KEY: question}, "requestState": state}),
        ))
    }
}
