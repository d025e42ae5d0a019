//! Running a plan: reads side by side within a limit, backing off when rate-limited, and stopping at a maximum.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Context, Session};
use crate::base::Text;
use crate::base::json::canonical;
use crate::base::text::grouped;
use crate::boundary::{Verdict, rate_limit};
use crate::gate::Evidence;
use crate::narrow::{Plan, Progress, Step};
use crate::request::Call;

/// Rate limits in a row, with no answer between, after which the plan pauses.
const MOST_REFUSALS: u32 = 10;
const FIRST_BACKOFF_MILLIS: u64 = 250;
const MOST_BACKOFF_MILLIS: u64 = 60_000;

impl Session {
    /// The latest read with `call`, and a context in which completing it reuses the reads that followed.
    pub fn resumable(&self, call: &Call) -> Result<Option<(Evidence, Context)>> {
        let mut reads = self.journal.since_last(&self.link, call)?;
        reads.retain(|item| item.read.boundary.verdict != Verdict::Error || item.read.facts.too_large);
        let earlier = reads.iter().map(|item| (canonical(&item.read.call.arguments), Arc::clone(&item.read))).collect();
        let first = reads.into_iter().next().filter(|first| first.read.call.arguments == call.arguments);
        Ok(first.map(|first| (first, Context { earlier: Arc::new(earlier), ..Context::default() })))
    }

    /// Runs `plan` until it ends, pauses or is cancelled, telling `report` of each reply's new rows.
    /// A plan that paused keeps what it has, and goes on if it is run again.
    pub async fn complete(
        &self,
        plan: &mut Plan,
        context: &Context,
        cancel: &CancellationToken,
        report: &mut (dyn FnMut(Progress, Vec<Text>) + Send),
    ) {
        plan.resume();
        let (mut running, mut steps) = (FuturesUnordered::new(), Vec::<Option<Step>>::new());
        let (mut width, mut refusals, mut not_before) = (self.settings().concurrency, 0, Instant::now());
        loop {
            while running.len() < width {
                let Some(step) = plan.step() else { break };
                if let Some(read) = context.earlier.get(&canonical(&step.call.arguments)).filter(|_| !step.is_check) {
                    let fresh = plan.take(step, Arc::clone(read));
                    report(plan.progress(), fresh);
                    continue;
                }
                if steps.len() + 1 >= self.settings().max_calls.max(2) {
                    plan.put_back(step);
                    plan.pause(format!(
                        "it stopped at the maximum of {} calls, which --max-calls raises",
                        grouped(self.settings().max_calls)
                    ));
                    break;
                }
                let (index, call) = (steps.len(), step.call.clone());
                steps.push(Some(step));
                running.push(async move {
                    if not_before > Instant::now() {
                        tokio::time::sleep_until(not_before).await;
                    }
                    (index, self.read(&call, context).await)
                });
            }
            let Some(Some((index, answer))) = cancel.run_until_cancelled(running.next()).await else { break };
            let Some(step) = steps[index].take() else { continue };
            let read = match answer {
                Ok(answer) => answer.read,
                Err(error) => {
                    plan.put_back(step);
                    plan.pause(format!("{error:#}"));
                    continue;
                }
            };
            match (read.boundary.verdict == Verdict::Error).then(|| rate_limit(&read.body.text())).flatten() {
                Some(asked) if refusals < MOST_REFUSALS => {
                    let wait = asked.unwrap_or(FIRST_BACKOFF_MILLIS << refusals).min(MOST_BACKOFF_MILLIS);
                    (width, refusals, not_before) =
                        (width.div_ceil(2), refusals + 1, Instant::now() + Duration::from_millis(wait));
                    plan.put_back(step);
                }
                _ => {
                    refusals = 0;
                    let fresh = plan.take(step, read);
                    report(plan.progress(), fresh);
                }
            }
        }
        if cancel.is_cancelled() {
            steps.into_iter().flatten().for_each(|step| plan.put_back(step));
            plan.pause("it was cancelled".into());
        }
    }
}
