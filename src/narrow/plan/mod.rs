//! The planner: a state machine that names the next reads and takes their results. It sends nothing itself.

mod lane;
mod outcome;
mod pages;
mod partition;
mod positions;
mod sql;
mod stride;

use std::collections::VecDeque;
use std::sync::Arc;

pub use partition::ordered_columns;

use super::{paging, proof};
use crate::base::Text;
use crate::base::text::counted;
use crate::boundary::{Read, Verdict};
use crate::request::{Call, Position};
use crate::table::Table;

#[derive(Clone, Debug)]
pub struct Step {
    pub call: Call,
    /// The strategy's own note of what it asked.
    tag: usize,
    /// Repeats an earlier call to see whether the source moved, so only a fresh answer will do.
    pub is_check: bool,
}

trait Strategy: Send + Sync {
    /// `by ranges of id`.
    fn manner(&self) -> String;
    /// Another call that can run now, beside those under way.
    fn next(&mut self) -> Option<(usize, Call)>;
    /// Takes a result, which may be an error. `Err` is the reason to stop.
    fn take(&mut self, tag: usize, read: &Read) -> Result<(), String>;
    /// With no proof yet and nothing left to ask, whether there is another way to try.
    fn widen(&mut self) -> bool {
        false
    }
    /// A call to repeat at the end, to see whether the source moved meanwhile.
    fn check(&self) -> Option<Call>;
    /// The rows expected in a reply, for the estimate.
    fn page_size(&self) -> Option<u64> {
        None
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub calls: usize,
    /// Distinct rows so far, or an estimate of them where rows repeat.
    pub rows: u64,
    pub total: Option<u64>,
}

pub struct Plan {
    first: Arc<Read>,
    strategy: Box<dyn Strategy>,
    reads: Vec<Arc<Read>>,
    /// Steps that were interrupted, to be sent again.
    again: VecDeque<Step>,
    under_way: usize,
    progress: Progress,
    arrived: foldhash::HashSet<Text>,
    proof: Option<proof::Proof>,
    checked: bool,
    /// Why it stopped short, and whether going on could help.
    stopped: Option<(String, bool)>,
}

impl Plan {
    /// A plan to complete `read`, or why there is none.
    pub fn new(read: &Arc<Read>) -> Result<Plan, String> {
        let verdict = read.boundary.verdict;
        if verdict.is_whole() {
            return Err("the result is already whole".into());
        } else if verdict == Verdict::Error && !read.facts.too_large {
            return Err("the call failed".into());
        } else if let Some(reason) = read.request.samples.first() {
            return Err(format!("{reason}, so no further call can make it whole"));
        }
        let strategy = choose(read)?;
        let progress = Progress { calls: 1, rows: read.rows().len() as u64, total: read.boundary.total };
        let (first, reads, arrived) = (Arc::clone(read), vec![Arc::clone(read)], Default::default());
        Ok(Plan {
            first,
            strategy,
            reads,
            again: VecDeque::new(),
            under_way: 0,
            progress,
            arrived,
            proof: None,
            checked: false,
            stopped: None,
        })
    }

    /// `about 122 calls, by ranges of id`.
    pub fn describe(&self) -> String {
        let size = self.strategy.page_size().or(self.first.boundary.returned).filter(|size| *size > 0);
        match self.first.boundary.total.zip(size) {
            Some((total, size)) => {
                format!("about {}, {}", counted(total.div_ceil(size).saturating_add(1), "call"), self.strategy.manner())
            }
            None => self.strategy.manner(),
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress
    }

    /// The next read to send. `None` with nothing under way means that the plan has ended.
    pub fn step(&mut self) -> Option<Step> {
        let step = loop {
            if self.stopped.is_some() {
                return None;
            } else if let Some(step) = self.again.pop_front() {
                break step;
            } else if let Some((tag, call)) = self.strategy.next().filter(|_| self.proof.is_none()) {
                break Step { call, tag, is_check: false };
            } else if self.under_way > 0 || self.proof.is_some() {
                return None;
            }
            match self.prove() {
                Ok(proof) => {
                    let check = self.strategy.check().filter(|_| self.reads.len() > 2);
                    (self.proof, self.checked) = (Some(proof), check.is_none());
                    break Step { call: check?, tag: 0, is_check: true };
                }
                Err(_) if self.strategy.widen() => {}
                Err(gap) => self.stopped = Some((gap.reason, false)),
            }
        };
        self.under_way += 1;
        Some(step)
    }

    fn prove(&self) -> Result<proof::Proof, proof::Gap> {
        proof::prove(&self.first.population, &self.reads.iter().map(|read| &**read).collect::<Vec<_>>())
    }

    /// Takes the result of `step`, and returns the rows in it that are new.
    pub fn take(&mut self, step: Step, read: Arc<Read>) -> Vec<Text> {
        if self.progress.calls == 1 {
            // Most plans are only offered, and never run.
            self.arrived.extend(self.first.rows().iter().cloned());
        }
        self.under_way -= 1;
        self.progress.calls += 1;
        let failed = read.boundary.verdict == Verdict::Error;
        let moved =
            read.boundary.source_total.zip(self.first.boundary.source_total).is_some_and(|(now, then)| now != then);
        let outcome = if step.is_check { self.take_check(&read) } else { self.strategy.take(step.tag, &read) };
        let is_data = !step.is_check && proof::count_in(&read).is_none();
        let fresh: Vec<Text> =
            read.rows().iter().filter(|row| is_data && self.arrived.insert((*row).clone())).cloned().collect();
        self.progress.rows += fresh.len() as u64;
        self.progress.total = self.progress.total.or(proof::count_in(&read));
        if !failed && !step.is_check {
            self.reads.push(read);
        }
        match outcome {
            Err(reason) if failed => {
                self.again.push_back(step);
                self.pause(reason);
            }
            Err(reason) => self.stopped = Some((reason, false)),
            Ok(()) if moved => {
                self.stopped = Some(("the source changed meanwhile: its count of rows moved".into(), false))
            }
            Ok(()) => {}
        }
        fresh
    }

    /// The repeated call must show the same counts and, for a page, the same rows.
    fn take_check(&mut self, now: &Read) -> Result<(), String> {
        failure(now)?;
        let identities = |table: &Table, rows: &[Text]| -> foldhash::HashSet<Text> {
            rows.iter()
                .map(|row| {
                    table
                        .own_key()
                        .and_then(|key| table.cell(row, key))
                        .filter(|id| row.as_bytes().as_ptr_range().contains(&id.as_ptr()))
                        .map_or(row.clone(), |id| row.slice(id))
                })
                .collect()
        };
        let then = self.reads.iter().find(|read| read.call.arguments == now.call.arguments).unwrap_or(&self.first);
        let same_counts = (now.boundary.total, proof::count_in(now)) == (then.boundary.total, proof::count_in(then));
        let same_rows = match now.table().filter(|_| proof::count_in(now).is_none()) {
            _ if paging::is_text(now) => now.body.text() == then.body.text(),
            Some(table) if now.facts.scattered || paging::next_call(now).is_none() => {
                now.rows().iter().all(|row| self.arrived.contains(row))
                    || identities(table, now.rows()) == identities(table, then.rows())
            }
            Some(table) => identities(table, now.rows()) == identities(table, then.rows()),
            None => true,
        };
        self.checked = same_counts && same_rows;
        if self.checked {
            Ok(())
        } else {
            Err("the source changed meanwhile: the first call now gives another answer".into())
        }
    }

    /// Hands back a step that got no answer.
    pub fn put_back(&mut self, step: Step) {
        self.under_way -= 1;
        self.again.push_back(step);
    }

    /// Stops in a way that [`Plan::resume`] undoes.
    pub fn pause(&mut self, reason: String) {
        self.stopped.get_or_insert((reason, true));
    }

    pub fn can_resume(&self) -> bool {
        matches!(self.stopped, Some((_, true)))
    }

    pub fn resume(&mut self) {
        self.stopped.take_if(|(_, resumable)| *resumable);
    }
}

impl std::fmt::Debug for Plan {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Plan({})", self.describe())
    }
}

fn choose(read: &Read) -> Result<Box<dyn Strategy>, String> {
    fn boxed(strategy: impl Strategy + 'static) -> Box<dyn Strategy> {
        Box::new(strategy)
    }
    let by_offset = paging::offset_param(&read.call).is_some()
        && !paging::is_text(read)
        && !matches!(read.request.position, Position::Cursor(_));
    let by_cursor = (read.facts.cursor.is_some() && !(by_offset && read.boundary.total.is_some()))
        || matches!(read.request.position, Position::Cursor(_));
    let by_position = paging::takes_span(&read.call) || (by_offset && !read.facts.scattered);
    (by_cursor.then(|| pages::Pages::new(read).map(boxed)).flatten())
        .or_else(|| sql::Queries::new(read).map(boxed))
        .or_else(|| by_position.then(|| positions::Positions::new(read).map(boxed)).flatten())
        .or_else(|| pages::Pages::new(read).map(boxed))
        .or_else(|| partition::Partition::new(read).map(boxed))
        .ok_or_else(|| "the tool has no cursor, offset, range, count or filter by which to ask for the rest".into())
}

fn failure(read: &Read) -> Result<(), String> {
    match read.boundary.verdict {
        Verdict::Error => Err(format!("a call failed: {}", crate::base::text::clip(read.body.text().trim(), 200))),
        _ => Ok(()),
    }
}
