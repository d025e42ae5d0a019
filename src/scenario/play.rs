//! Running a scenario through the one call path, for a viewer or for a test.

use std::fmt::Debug;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use tokio_util::sync::CancellationToken;

use super::claims::{self, Checked};
use super::file::{Named, Scenario, Script, Step};
use super::report::{Case, Report};
use crate::boundary::Boundary;
use crate::journal::{Decision, Filter, now};
use crate::mcp::Target;
use crate::narrow::{Completion, Plan};
use crate::request::Call;
use crate::session::{Context, Outcome, Session, Submitted};

/// What a step has to show.
#[derive(Debug)]
pub enum Shown {
    Narration { step: usize, text: String },
    Read(Box<Completion>),
    Claim(Checked),
    Held(i64),
    Outcome(Outcome),
}

pub trait Stage: Send {
    /// A person decides each write, in place of the script.
    const HAS_REVIEWER: bool;
    fn show(&mut self, shown: Shown);
    /// Resolves when the next step may begin.
    fn pause(&mut self) -> impl Future<Output = ()> + Send;
}

pub struct Headless;

impl Stage for Headless {
    const HAS_REVIEWER: bool = false;
    fn show(&mut self, _: Shown) {}
    async fn pause(&mut self) {}
}

struct Run<'a, S> {
    session: &'a Arc<Session>,
    stage: &'a mut S,
    named: Named,
    details: Vec<String>,
    misses: Vec<String>,
}

pub async fn play<S: Stage>(scenario: &Scenario, session: &Arc<Session>, stage: &mut S) -> Result<Report> {
    let scripted = scenario.steps.iter().position(|step| step.get_ref().review == Some(Script::Approve));
    if let Some(at) =
        scripted.filter(|_| !S::HAS_REVIEWER && !matches!(session.client.server.target, Target::Builtin(_)))
    {
        bail!(
            "{}: a scripted approval works only against the built-in server. On any other, a person approves: play \
             it in the UI",
            scenario.place(at)
        );
    }
    let mut run = Run { session, stage, named: Named::new(), details: Vec::new(), misses: Vec::new() };
    let mut cases = Vec::new();
    for (at, step) in scenario.steps.iter().map(|step| step.get_ref()).enumerate() {
        let action = [("read", &step.read), ("write", &step.write), ("claim", &step.claim)]
            .into_iter()
            .find_map(|(kind, what)| Some(format!("{kind} {}", what.as_ref()?)));
        run.stage
            .show(Shown::Narration { step: at + 1, text: step.say.clone().or(action.clone()).unwrap_or_default() });
        run.step(step).await.with_context(|| scenario.place(at))?;
        let (misses, details) = (std::mem::take(&mut run.misses), std::mem::take(&mut run.details));
        let misses = misses.into_iter().map(|miss| format!("{}: {miss}", scenario.place(at))).collect();
        cases.extend(action.map(|action| Case::new(format!("step {}: {action}", at + 1), misses, details)));
        run.stage.pause().await;
    }
    let timeline = session.journal.timeline(&Filter { agent_id: Some(session.link.agent), ..Filter::default() })?;
    Ok(Report::new(&scenario.title, cases, timeline).with_samples(&session.journal))
}

impl<S: Stage> Run<'_, S> {
    fn expect<T: PartialEq + Debug>(&mut self, what: &str, expected: Option<T>, got: Option<T>) {
        if let Some(expected) = expected.filter(|expected| Some(expected) != got.as_ref()) {
            self.misses.push(format!(
                "expected {what} {expected:?}, got {}",
                got.map_or("none".into(), |got| format!("{got:?}"))
            ));
        }
    }

    async fn step(&mut self, step: &Step) -> Result<()> {
        if let Some((claim, scope)) = step.claim.as_ref().zip(step.scope) {
            let evidence = self.session.journal.evidence(self.session.link.agent, None, &[])?;
            let checked = claims::check(claim, scope, &step.filter()?, &evidence);
            self.expect("supported", step.expect.supported, Some(checked.supported));
            self.details.push(if checked.supported { "SUPPORTED" } else { "NOT SUPPORTED" }.into());
            self.details.extend(checked.lines().into_iter().skip(1));
            self.stage.show(Shown::Claim(checked));
        }
        let Some(tool) = step.read.as_ref().or(step.write.as_ref()) else { return Ok(()) };
        let (call, began) =
            (Call::new(&self.session.client.tool(tool, false).await?, step.arguments(&self.named)?), now());
        let submitted = self.session.submit(call, &Context::default()).await?;
        self.expect(
            "held",
            step.expect.held.or(Some(step.write.is_some())),
            Some(matches!(submitted, Submitted::Held(_))),
        );
        let read = match submitted {
            Submitted::Held(ticket) => return self.write(step, ticket).await,
            Submitted::Read(answer) => answer.read,
        };
        let completion = match step.complete.then(|| Plan::new(&read)) {
            Some(Ok(mut plan)) => {
                self.session.complete(&mut plan, &Context::default(), &CancellationToken::new(), &mut |_, _| {}).await;
                plan.completion(now() - began)
            }
            unplanned => {
                Completion::of_one(&read, unplanned.and_then(Result::err).filter(|_| !read.boundary.verdict.is_whole()))
            }
        };
        self.check_boundary(step, &completion.boundary);
        self.named.extend(step.name.clone().map(|name| (name, completion.table.clone())));
        self.stage.show(Shown::Read(Box::new(completion)));
        Ok(())
    }

    fn check_boundary(&mut self, step: &Step, boundary: &Boundary) {
        let expect = &step.expect;
        self.expect("verdict", expect.verdict.map(|verdict| verdict.name()), Some(boundary.verdict.name()));
        self.expect("returned", expect.returned, boundary.returned);
        self.expect("total", expect.total, boundary.total);
        self.expect("source_total", expect.source_total, boundary.source_total);
        self.expect("filters", expect.filters.as_ref(), Some(&boundary.filters));
        if boundary.verdict == crate::boundary::Verdict::Error && expect.verdict.is_none() {
            self.misses.push(format!("the call failed: {}", boundary.reasons.join("; ")));
        }
        self.details.push(boundary.summary());
    }

    async fn write(&mut self, step: &Step, ticket: i64) -> Result<()> {
        let journal = &self.session.journal;
        let review = self.session.review(&journal.ticket(ticket)?).await?;
        let decision = match step.review {
            _ if S::HAS_REVIEWER => None,
            Some(Script::Approve) => review.approve(&review.assessment.phrase()).map(Decision::Approve),
            Some(Script::Deny) => Some(Decision::Deny(step.reason.clone().unwrap_or("denied by the scenario".into()))),
            None => journal.withdraw(ticket, "the scenario gives no decision").map(|_| None)?,
        };
        if let Some(decision) = decision {
            journal.decide(&[(&review, decision)], "the scenario's script", now())?;
        }
        self.stage.show(Shown::Held(ticket));
        let outcome = self.session.wait(ticket, None, &Context::default()).await?;
        journal.deliver(ticket)?;
        self.expect("grade", step.expect.grade, Some(review.assessment.grade));
        // A viewer is free to decide otherwise than the script.
        self.expect("sent", step.expect.sent.filter(|_| !S::HAS_REVIEWER), Some(outcome.was_sent()));
        self.details.extend([format!("graded {}", review.assessment.label()), outcome.describe()]);
        self.stage.show(Shown::Outcome(outcome));
        Ok(())
    }
}
