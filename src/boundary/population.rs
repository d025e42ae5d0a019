//! The set of rows that a read is about, whatever part of it came back.

use super::{Facts, Verdict};
use crate::request::{Call, Condition, Request, Span};

#[derive(Clone, Debug, PartialEq)]
pub struct Population {
    /// The tool and the things that it was pointed at.
    pub source: String,
    pub filters: Vec<Condition>,
    /// Sorted; none means all.
    pub columns: Vec<String>,
    pub span: Option<Span>,
}

impl Population {
    pub(super) fn of(call: &Call, request: &Request, facts: &Facts, verdict: Verdict) -> Population {
        let query = request.select.as_ref().map_or("", |select| &select.source);
        let source = format!("{} {:?} {query}", call.tool.name, request.resources);
        let unconfirmed = facts.ignored.iter().filter(|_| verdict == Verdict::Filtered);
        let mut columns = request.columns.clone();
        columns.sort();
        let span = request.span.filter(|span| span.first > 1 || span.last.is_some());
        Population { source, filters: facts.filters.iter().chain(unconfirmed).cloned().collect(), columns, span }
    }

    /// Whether every row of `other` is one of these, with no column that these lack.
    pub fn contains(&self, other: &Population) -> bool {
        let columns = self.columns.is_empty()
            || (!other.columns.is_empty() && other.columns.iter().all(|name| self.columns.contains(name)));
        let rows = match (self.span, other.span) {
            (None, _) => true,
            (Some(ours), Some(theirs)) => {
                let ends_within = theirs.last.unwrap_or(u64::MAX) <= ours.last.unwrap_or(u64::MAX);
                ours.first <= theirs.first && ends_within && self.filters.len() == other.filters.len()
            }
            (Some(_), None) => false,
        };
        self.admits(other) && columns && rows
    }

    /// Whether `other` has the same source and filters that are at least as narrow.
    pub fn admits(&self, other: &Population) -> bool {
        self.source == other.source
            && self.filters.iter().all(|ours| other.filters.iter().any(|theirs| theirs.implies(ours)))
    }
}
