//! What a reviewer is shown for a held write. The screen and the journal's record are made from the same lines.

use std::sync::Arc;

use super::finding::Finding;
use super::grade::Weighed;
use super::{Approval, Assessment, Grade, Reach, Standing};
use crate::base::json::plain;
use crate::base::text::{ago, counted, grouped, visible};
use crate::request::Call;

/// The name of the agent that is the person at the terminal.
pub const YOU: &str = "you";

/// A write that waits for a decision.
#[derive(Clone, Debug)]
pub struct Request {
    pub ticket: i64,
    pub agent: String,
    /// Whose evidence counts: the agent, and its conversation if it names one.
    pub scope: (i64, Option<String>),
    pub server: String,
    pub server_id: String,
    pub call: Call,
    /// Why it is a write.
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub request: Request,
    pub assessment: Arc<Assessment>,
    pub findings: Vec<Finding>,
}

impl Review {
    /// The approval, if `typed` is the phrase for this evidence.
    pub fn approve(&self, typed: &str) -> Option<Approval> {
        (typed.trim() == self.assessment.phrase()).then(|| Approval {
            call: self.request.call.digest(&self.request.server_id),
            definition: self.request.call.tool.digest().to_owned(),
            grade: self.assessment.grade,
            repeat: self.assessment.repeat.as_ref().map(|(ticket, _)| *ticket),
            open: self.assessment.open().map(|read| read.id).collect(),
        })
    }

    pub fn question(&self) -> &'static str {
        match self.assessment.grade {
            _ if self.assessment.repeat.is_some() => "SEND THE SAME WRITE AGAIN?",
            Grade::Contradictory => "APPROVE A WRITE ON A CONTRADICTORY READ?",
            Grade::Sampled => "APPROVE A WRITE ON A SAMPLE?",
            Grade::Unseen => "APPROVE A WRITE TO UNSEEN ROWS?",
            Grade::OverCap => "APPROVE A WRITE ON A READ OVER THE CAP?",
            Grade::Unknown => "APPROVE A WRITE ON AN UNPROVEN READ?",
            Grade::Seen => "APPROVE A WRITE?",
        }
    }

    /// The call and its boundary, which stay pinned on screen.
    pub fn headline(&self, now: i64) -> Vec<String> {
        let (request, assessment) = (&self.request, &self.assessment);
        let mut lines =
            vec![format!("{} on {}: {}", request.call.tool.name, request.server, assessment.change.summary())];
        lines.extend(
            assessment
                .repeat
                .iter()
                .map(|(ticket, outcome)| format!("ALREADY SENT as ticket {ticket}, with outcome: {outcome}.")),
        );
        let grade = assessment.grade.label();
        let cited = assessment.cited();
        lines.push(cited.map_or(format!("{grade}: no earlier read is related to this write."), |read| {
            let (evidence, boundary) =
                (&read.evidence, assessment.proved.as_ref().unwrap_or(&read.evidence.read.boundary));
            let place = if evidence.server_id == request.server_id {
                String::new()
            } else {
                format!(" on {}", evidence.server)
            };
            let saw = if evidence.withheld { "was not given" } else { "saw" };
            format!(
                "{grade}: {} {saw} {}{place} (filters: {}), {}.",
                request.agent,
                boundary.extent(),
                boundary.scope(),
                ago(now - evidence.at)
            )
        }));
        lines.extend(Some(self.explanation(cited)).filter(|line| !line.is_empty()));
        let others = assessment.open().count().saturating_sub(1);
        lines.extend((others > 0).then(|| format!("{} open too: see Reads.", counted(others, "other partial read"))));
        lines.extend(self.findings.iter().map(|finding| finding.summary.clone()));
        lines
    }

    fn explanation(&self, cited: Option<&Weighed>) -> String {
        let (assessment, targets) = (&self.assessment, self.assessment.change.targets.len());
        let boundary = cited.map(|read| &read.evidence.read.boundary);
        let seen = match (&assessment.change.reach, cited.map_or(0, |read| read.holds)) {
            (Reach::Rows, held) if assessment.grade <= Grade::Sampled && held > 0 => {
                format!("That sample holds {} of its {}. ", grouped(held), counted(targets, "target"))
            }
            (Reach::Rows, _) => {
                format!("Earlier reads hold {} of its {}. ", grouped(assessment.seen.len()), counted(targets, "target"))
            }
            _ => String::new(),
        };
        let rest = match (assessment.grade, boundary) {
            (Grade::Sampled, _) if cited.is_some_and(|read| !read.related) => {
                "That sample shares nothing with this write.".into()
            }
            (Grade::Sampled, Some(boundary)) => match boundary.unseen() {
                Some(unseen) => format!("{} went unseen.", counted(unseen, "row")),
                None => format!("More may exist: {}.", boundary.reasons.first().map_or("", String::as_str)),
            },
            (Grade::Contradictory, Some(boundary)) => format!("{}.", boundary.reasons.join("; ")),
            (Grade::Unseen, _) if matches!(assessment.change.reach, Reach::Predicate(_)) => {
                "No whole read covers the rows that it reaches.".into()
            }
            (Grade::OverCap, Some(boundary)) => {
                format!("At {} that read may not have reached a model.", counted(boundary.size, "character"))
            }
            (Grade::Unknown, _) => "Nothing proves that read whole.".into(),
            _ if assessment.reads.iter().any(|read| read.standing == Standing::Narrowed) => {
                "An earlier sample was narrowed down.".into()
            }
            _ => String::new(),
        };
        (seen + &rest).trim().to_owned()
    }

    /// Each change as before and after, where the row was seen.
    pub fn changes(&self) -> Vec<String> {
        let (assessment, change) = (&self.assessment, &self.assessment.change);
        let before = |target: &str, column: Option<&str>| {
            let Some((at, row)) = assessment.seen.get(target) else { return "(not seen)".to_owned() };
            let read = &assessment.reads[*at].evidence.read;
            let shown = row.as_ref().zip(read.table()).and_then(|(row, table)| match column {
                Some(column) => table.cell(row, column).map(|cell| blank(&plain(cell))),
                None => Some(table.cells(row).iter().map(|(_, cell)| plain(cell)).collect::<Vec<_>>().join(" | ")),
            });
            shown.unwrap_or("(seen)".into())
        };
        let width = change.targets.iter().map(|target| target.chars().count()).max().unwrap_or(0).min(24);
        let mut lines = Vec::new();
        if change.reach == Reach::Rows && (change.deletes || change.edits.iter().all(|(target, ..)| target.is_none())) {
            let verb = if change.deletes { "delete" } else { "change" };
            lines.extend(
                change.targets.iter().map(|target| format!("{target:>width$}  {verb}  {}", before(target, None))),
            );
        }
        for (target, column, after) in &change.edits {
            let only = change.targets.first().filter(|_| change.targets.len() == 1 && change.reach == Reach::Rows);
            lines.push(match target.as_ref().or(only).filter(|_| change.reach != Reach::Creates) {
                Some(target) => {
                    format!("{target:>width$}  {column}  {} -> {}", before(target, Some(column)), blank(after))
                }
                None => format!("{:>width$}  {column}  -> {}", "", blank(after)),
            });
        }
        if lines.is_empty() {
            lines.push(format!("It {}.", change.summary()).replace("It its", "Its"));
        }
        lines
    }

    /// Every read of this agent, the latest first.
    pub fn reads(&self, now: i64) -> Vec<String> {
        let line = |read: &Weighed| {
            let standing = match &read.standing {
                Standing::Open => "OPEN".into(),
                Standing::Covered => "covered by its other reads".into(),
                Standing::Narrowed => "set aside: narrowed".into(),
                Standing::Closed(reason) => format!("closed: {reason}"),
                Standing::Listed => "listed".to_owned(),
            };
            let Weighed { evidence, related, .. } = read;
            let (related, cap) =
                (if *related { "related" } else { "unrelated" }, if evidence.over_cap { ", OVER CAP" } else { "" });
            let (tool, summary) = (&evidence.read.call.tool.name, evidence.read.boundary.summary());
            format!("{tool} on {}, {}: {summary} [{standing}, {related}{cap}]", evidence.server, ago(now - evidence.at))
        };
        let shared = (self.request.scope.1.is_none() && self.request.agent != YOU)
            .then(|| format!("{} names no conversation, so these reads may come from several.", self.request.agent));
        let held = format!("Held because {}.", self.request.reason);
        self.assessment.reads.iter().rev().map(line).chain(shared).chain([held]).collect()
    }

    pub fn arguments(&self) -> String {
        format!("{:#}", self.request.call.arguments)
    }

    /// Everything but the sample's rows, which the journal keeps under the cited read.
    pub fn disclosure(&self, now: i64) -> String {
        let block = |lines: Vec<String>| lines.iter().map(|line| format!("  {}\n", visible(line))).collect::<String>();
        let arguments = self.arguments().lines().map(Into::into).collect();
        let sections = [("Changes", self.changes()), ("Arguments", arguments), ("Reads", self.reads(now))];
        let sections: String =
            sections.into_iter().map(|(title, lines)| format!("{title}\n{}", block(lines))).collect();
        format!("{}\n{}{sections}", self.question(), block(self.headline(now)))
    }
}

fn blank(text: &str) -> String {
    if text.is_empty() { "(blank)".into() } else { text.to_owned() }
}
