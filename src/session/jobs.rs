//! Carrying out a reviewer's reads on this session's connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::mcp::Secrets;
use anyhow::{Context as _, Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;

use super::{Context, Session};
use crate::base::Text;
use crate::base::text::{counted, grouped};
use crate::boundary::Verdict;
use crate::gate::finding::{Finding, preview_call};
use crate::gate::{Effect, classify, classify_tool};
use crate::journal::{Job, now};
use crate::narrow::{Completion, Plan, Progress};

const POLL: Duration = Duration::from_millis(250);
const REPORT_EVERY: Duration = Duration::from_millis(100);

impl Session {
    /// Takes reviewers' jobs for as long as it is polled.
    pub async fn serve_jobs(self: Arc<Session>) {
        loop {
            let changed = self.changed.notified();
            match self.journal.take_job(&self.link) {
                Ok(Some(job)) => drop(self.journal.finish_job(&job, &self.run_job(&job).await)),
                _ => drop(tokio::time::timeout(POLL, changed).await),
            }
        }
    }

    async fn run_job(&self, job: &Job) -> Result<Finding> {
        let (context, began) = (Context { for_reviewer: true, ..Context::default() }, now());
        let review = self.review(&self.journal.ticket(job.ticket)?).await?;
        let call = match job.read {
            Some(id) => self.journal.read(id)?.read.call.clone(),
            None => {
                let (tools, policy) = (self.client.tools(false).await?, self.policy());
                let readers: Vec<_> =
                    tools.iter().filter(|tool| classify_tool(tool, &policy).effect != Effect::Write).cloned().collect();
                let call = preview_call(&review.request.call, &review.assessment, &readers)
                    .filter(|call| classify(call, &policy).effect == Effect::Read);
                call.context("no read tool on this server takes the write's predicate")?
            }
        };
        ensure!(
            !call.arguments.to_string().contains(Secrets::HIDDEN),
            "its arguments held a secret, which the journal does not keep"
        );
        // The read is made afresh, under the tool's present definition: the agent's may be long out of date.
        let call = crate::request::Call::new(&self.client.tool(&call.tool.name, false).await?, call.arguments);
        let first = self.read(&call, &context).await?.read;
        let mut completion = match Plan::new(&first) {
            Ok(mut plan) => {
                let (cancel, mut reported, about) = (CancellationToken::new(), None::<Instant>, plan.describe());
                let mut report = |progress: Progress, _| {
                    if reported.is_none_or(|at| at.elapsed() > REPORT_EVERY) {
                        reported = Some(Instant::now());
                        let of = progress.total.map(|total| format!(" of {}", grouped(total))).unwrap_or_default();
                        let note = format!(
                            "{}{of} rows after {} ({about})",
                            grouped(progress.rows),
                            counted(progress.calls, "call")
                        );
                        if !self.journal.note_job(job, &note).unwrap_or(false) {
                            cancel.cancel();
                        }
                    }
                };
                self.complete(&mut plan, &context, &cancel, &mut report).await;
                plan.completion(now() - began)
            }
            Err(_) if first.boundary.verdict == Verdict::Error => {
                return Err(anyhow!("{}", first.boundary.reasons.join("; ")));
            }
            Err(gap) if job.read.is_some() && !first.boundary.verdict.is_whole() => {
                return Err(anyhow!("it cannot be completed: {gap}"));
            }
            Err(_) => Completion::of_one(&first, None),
        };
        // The agent's rows come from the journal, so these lose the same secrets before they are compared and stored.
        let hidden = |row: &Text| row.adopt(self.client.secrets.hide_in_data(row));
        completion.table = completion.table.map(|table| table.with_rows(table.rows.iter().map(hidden).collect()));
        let Some(id) = job.read else { return Ok(Finding::of_preview(&completion)) };
        self.journal.note_job(job, "comparing it with the sample")?;
        completion.first = self.journal.read(id)?.read;
        Ok(tokio::task::spawn_blocking(move || Finding::of_completion(&review.assessment, &completion)).await?)
    }
}
