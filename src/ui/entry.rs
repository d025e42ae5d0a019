//! One call in the history, and the panes that show its result.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::form::Offer;
use super::panes::{Pane, Tabs, grid::Grid, pager::Pager, tree::Tree};
use crate::boundary::audit::Audit;
use crate::boundary::{Read, Verdict};
use crate::narrow::{Completion, Plan, Progress, Proposal, compare, proposals};
use crate::request::Call;
use crate::table::Origin;

pub struct Entry {
    pub offer: Offer,
    pub call: Call,
    pub at: i64,
    pub is_write: bool,
    /// How a write ended.
    pub ending: Option<crate::journal::State>,
    /// Set while the call, or its completion, is under way.
    pub running: Option<CancellationToken>,
    pub status: String,
    /// The share done, where the server reports one.
    pub share: Option<f64>,
    pub progress: Option<Progress>,
    pub shown: Option<Box<Shown>>,
}

pub struct Shown {
    pub result: Completion,
    pub proposals: Vec<Proposal>,
    /// `Err` says why the read cannot be completed.
    pub plan: Result<Plan, String>,
    pub tabs: Tabs,
}

impl Shown {
    pub fn of_read(read: &Arc<Read>) -> Box<Shown> {
        Shown::new(Completion::of_one(read, None), Plan::new(read))
    }

    /// Does all the work that grows with a result, so it is called off the thread that draws.
    pub fn new(result: Completion, plan: Result<Plan, String>) -> Box<Shown> {
        let (read, boundary, merged) = (&result.first, &result.boundary, result.calls > 1);
        let text =
            || ("Text".to_owned(), Pane::Text(Pager::new(result.text.clone().unwrap_or_else(|| read.body.text()))));
        let mut panes: Vec<(String, Pane)> =
            result.table.iter().map(|table| ("Table".into(), Pane::Rows(Grid::new(table.clone(), boundary)))).collect();
        if merged {
            panes.extend(result.table.is_none().then(text));
            panes.push((
                "Proof".into(),
                Pane::text([boundary.reasons.clone(), vec![String::new()], result.parts.clone()].concat().join("\n")),
            ));
            panes.extend(read.table().zip(result.table.as_ref()).map(|(sample, whole)| {
                ("Sample against whole".into(), Pane::text(compare::lines(sample, whole).join("\n")))
            }));
        } else {
            let others = read
                .body
                .tables
                .iter()
                .skip(1)
                .filter(|table| !table.is_empty() && boundary.verdict != Verdict::Error)
                .take(4);
            let unproved = Default::default();
            panes.extend(others.map(|table| (table.path.clone(), Pane::Rows(Grid::new(table.clone(), &unproved)))));
            let attached = (!read.body.attachments.is_empty())
                .then(|| format!("{}\n\n[{}]", &*read.body.text(), read.body.attachments.join("]\n[")));
            panes.push(attached.map_or_else(text, |text| ("Text".into(), Pane::text(text))));
            panes.push(("Tree".into(), Pane::Tree(Tree::new(read.body.raw.clone()))));
            panes.push(("Raw".into(), Pane::Text(Pager::new(read.body.raw.clone()))));
            let read = Arc::clone(read);
            panes.push(("Fields".into(), Pane::Later(Box::new(move || fields(&read)))));
        }
        let proposals = if merged { Vec::new() } else { proposals(read) };
        Box::new(Shown { result, proposals, plan, tabs: Tabs { panes, at: 0 } })
    }
}

/// For QA: valid and complete as two answers, and every signal.
fn fields(read: &Read) -> String {
    let audit = Audit::of(read);
    let valid = match audit.valid {
        Some(true) => "yes, it matches the tool's outputSchema".into(),
        Some(false) => format!("no: {}", audit.problems.join("; ")),
        None => "not checked; the tool has no outputSchema".to_owned(),
    };
    let missing = if audit.missing.is_empty() { "none".into() } else { audit.missing.join(", ") };
    let place = |origin| if origin == Some(Origin::Structured) { "structured" } else { "text" };
    let signals: String = read
        .signals
        .iter()
        .map(|signal| {
            format!("  {:<12} {:<11} {}\n", format!("{:?}", signal.family), place(signal.origin), signal.told())
        })
        .collect();
    let reasons: String = read.boundary.reasons.iter().map(|reason| format!("  {reason}\n")).collect();
    format!(
        "Valid:     {valid}\nComplete:  {}\nMissing from structured output: \
         {missing}\n\nSignals\n{signals}\nReasons\n{reasons}",
        read.boundary.summary()
    )
}
