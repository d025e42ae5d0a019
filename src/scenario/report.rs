//! What a scenario, a release test or a stretch of the journal has to report, for the terminal and as JUnit.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::text::{visible, visible_lines};
use crate::journal::{Entry, Journal};
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Fail,
    Inconclusive,
    Pass,
}

impl Status {
    pub fn label(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Case {
    pub name: String,
    pub status: Status,
    /// Why it did not pass.
    pub problems: Vec<String>,
    pub details: Vec<String>,
}

impl Case {
    /// A case that passes if it has no problems.
    pub fn new(name: impl Into<String>, problems: Vec<String>, details: Vec<String>) -> Case {
        Case {
            name: name.into(),
            status: if problems.is_empty() { Status::Pass } else { Status::Fail },
            problems,
            details,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub title: String,
    /// The worst of its cases.
    pub status: Status,
    pub summary: String,
    pub cases: Vec<Case>,
    pub timeline: Vec<Entry>,
    /// The rows that decisions disclosed, by read.
    #[serde(skip)]
    pub(super) samples: BTreeMap<i64, Table>,
}

impl Report {
    pub fn new(title: &str, cases: Vec<Case>, timeline: Vec<Entry>) -> Report {
        let passed = cases.iter().filter(|case| case.status == Status::Pass).count();
        let status = cases.iter().map(|case| case.status).min().unwrap_or(Status::Pass);
        let summary = format!("{passed} of {} checks hold", cases.len());
        Report { title: title.to_owned(), status, summary, cases, timeline, samples: BTreeMap::new() }
    }

    /// A stretch of the journal. Each write that was sent on less than full evidence, or lost its answer, is a failure.
    pub fn of_journal(timeline: Vec<Entry>) -> Report {
        let mut cases: BTreeMap<i64, Case> = BTreeMap::new();
        for (ticket, entry) in timeline.iter().filter_map(|entry| Some((entry.ticket?, entry))) {
            let case = cases.entry(ticket).or_insert_with(|| {
                Case::new(
                    format!(
                        "ticket {ticket}, {} on {}, was not approved on less than full evidence and lost no answer",
                        entry.tool, entry.server
                    ),
                    Vec::new(),
                    Vec::new(),
                )
            });
            if entry.kind == "unknown" || (entry.kind == "approved" && entry.why != "graded SEEN") {
                case.status = Status::Fail;
                case.problems.push(entry.line());
            } else {
                case.details.push(entry.line());
            }
        }
        Report::new("Sightline journal", cases.into_values().collect(), timeline)
    }

    pub fn with_samples(mut self, journal: &Journal) -> Report {
        let cited: std::collections::BTreeSet<i64> =
            self.timeline.iter().filter(|entry| entry.disclosed.is_some()).filter_map(|entry| entry.read).collect();
        self.samples =
            cited.into_iter().filter_map(|id| Some((id, journal.read(id).ok()?.read.table()?.clone()))).collect();
        self
    }

    /// The timeline, with each long run of reads folded to its ends.
    pub fn timeline_lines(&self) -> Vec<String> {
        let line = |entry: &Entry| format!("{}  {}", entry.time("%H:%M:%S"), entry.line());
        let runs = self.timeline.chunk_by(|a, b| a.ticket.is_none() && b.ticket.is_none() && a.who == b.who);
        let folded = runs.flat_map(|run| match run {
            [first, second, between @ .., last] if between.len() > 3 => {
                vec![line(first), line(second), format!("          … {} more reads …", between.len()), line(last)]
            }
            _ => run.iter().map(line).collect(),
        });
        folded.collect()
    }

    pub fn text(&self) -> String {
        let mut lines = vec![self.title.clone(), String::new()];
        for case in &self.cases {
            lines.push(format!("{:<4}  {}", case.status.label(), case.name));
            lines.extend(
                case.problems
                    .iter()
                    .chain(&case.details)
                    .flat_map(|detail| detail.lines())
                    .map(|line| format!("      {line}")),
            );
        }
        if !self.timeline.is_empty() {
            lines.extend([String::new(), "What happened".into()].into_iter().chain(self.timeline_lines()));
        }
        lines.extend([String::new(), format!("{}: {}", self.status.label(), self.summary)]);
        lines.iter().map(|line| format!("{}\n", visible(line))).collect()
    }

    pub fn junit(&self) -> String {
        let case = |case: &Case| {
            let element = if case.status == Status::Fail { "failure" } else { "error" };
            let problems = markup(&case.problems.join("\n"));
            let verdict = (case.status != Status::Pass).then(|| {
                format!("<{element} type=\"{}\" message=\"{problems}\">{problems}</{element}>", case.status.label())
            });
            let (name, suite, details) = (markup(&case.name), markup(&self.title), markup(&case.details.join("\n")));
            format!(
                "    <testcase name=\"{name}\" classname=\"{suite}\">{}<system-out>{details}</system-out></testcase>\n",
                verdict.unwrap_or_default()
            )
        };
        let count = |status| self.cases.iter().filter(|case| case.status == status).count();
        let counts = format!(
            "tests=\"{}\" failures=\"{}\" errors=\"{}\"",
            self.cases.len(),
            count(Status::Fail),
            count(Status::Inconclusive)
        );
        let (title, cases) = (markup(&self.title), self.cases.iter().map(case).collect::<String>());
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite name=\"{title}\" \
             {counts}>\n{cases}  </testsuite>\n</testsuites>\n"
        )
    }
}

/// Outside text, inert in XML and HTML, in an element or in a quoted attribute.
pub(super) fn markup(text: &str) -> String {
    html_escape::encode_quoted_attribute(&visible_lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
        .into_owned()
}
