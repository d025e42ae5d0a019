//! Rows and signals to a verdict. Silence is never complete, and any sign of partial beats any sign of whole.

pub mod audit;
mod failure;
mod judge;
mod nested;
mod population;
mod prose;
pub mod scope;
mod siblings;
pub mod signals;
mod wording;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use failure::rate_limit;
pub use population::Population;
pub use signals::{Family, Signal};

use crate::base::Text;
use crate::request::{Call, Condition, Request};
use crate::table::{Body, Table};

/// Where search engines stop counting, so that a total of exactly this may be a floor.
pub const SEARCH_CEILING: u64 = 10_000;
/// In characters. One limit that hosts have been seen to apply, and no constant of the protocol.
pub const DEFAULT_CAP: u64 = 40_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Complete,
    Filtered,
    Partial,
    #[default]
    Unknown,
    Contradictory,
    Error,
}

impl Verdict {
    pub fn is_whole(self) -> bool {
        matches!(self, Verdict::Complete | Verdict::Filtered)
    }

    /// Known not to be whole.
    pub fn falls_short(self) -> bool {
        matches!(self, Verdict::Partial | Verdict::Contradictory)
    }

    /// The name that scripts see.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// How a partial result was cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cut {
    Sampled,
    Paged,
    Truncated,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Boundary {
    pub verdict: Verdict,
    /// The rows actually present.
    pub returned: Option<u64>,
    /// The rows that match the query.
    pub total: Option<u64>,
    pub source_total: Option<u64>,
    /// The filters in effect, the row range and the chosen columns.
    pub filters: Vec<String>,
    pub reasons: Vec<String>,
    pub cut: Option<Cut>,
    /// The characters that a model would be given.
    pub size: u64,
}

/// What a proof needs to know about a result, beyond its verdict.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The filters in effect: those asked for, less those that the server's echo leaves out.
    pub filters: Vec<Condition>,
    pub ignored: Vec<Condition>,
    /// The server says that nothing follows this page.
    pub ends: bool,
    /// The server says that it left out nothing of what was asked.
    pub uncut: bool,
    /// The result itself says that there is more.
    pub more: bool,
    /// The rows may be drawn from anywhere in what was asked.
    pub scattered: bool,
    /// Something is missing that no further page would bring.
    pub flaw: Option<String>,
    pub cursor: Option<Signal>,
    /// The call was refused because its answer would be too large.
    pub too_large: bool,
}

/// A call, its result and the verdict on them. Rows never travel without one.
#[derive(Debug)]
pub struct Read {
    pub call: Call,
    pub request: Request,
    pub body: Body,
    pub signals: Vec<Signal>,
    pub boundary: Boundary,
    pub facts: Facts,
    pub population: Population,
}

impl Read {
    pub fn judge(call: Call, result: Text) -> Arc<Read> {
        let (request, mut body) = (Request::of(&call), Body::read(result));
        let mut signals = signals::gather(&call, &mut body);
        siblings::join(&request, &mut body, &mut signals);
        let (boundary, facts) = judge::judge(&request, &body, &signals);
        let population = Population::of(&call, &request, &facts, boundary.verdict);
        Arc::new(Read { call, request, body, signals, boundary, facts, population })
    }

    /// A read from the journal. The verdict that was recorded stands, whatever became of the rows or the rules since.
    pub fn recorded(call: Call, result: Option<Text>, boundary: Boundary) -> Arc<Read> {
        let pruned = result.is_none();
        let mut read = Read::judge(call, result.unwrap_or_else(|| text_result("", false)));
        if let Some(read) = Arc::get_mut(&mut read) {
            if pruned || read.boundary.verdict != boundary.verdict {
                read.facts.flaw = Some("the journal no longer has that read as it came".into());
            }
            read.boundary = boundary;
        }
        read
    }

    /// A call that got no result, shown as one that failed.
    pub fn failed(call: Call, message: &str) -> Arc<Read> {
        let mut read = Read::judge(call, text_result(message, true));
        if let Some(reason) = Arc::get_mut(&mut read).and_then(|read| read.boundary.reasons.last_mut()) {
            message.clone_into(reason);
        }
        read
    }

    pub fn table(&self) -> Option<&Table> {
        self.body.table().filter(|_| self.boundary.verdict != Verdict::Error)
    }

    pub fn rows(&self) -> &[Text] {
        self.table().map_or(&[], |table| &table.rows)
    }

    pub fn signal(&self, family: Family) -> Option<&Signal> {
        self.signals.iter().find(|signal| signal.family == family)
    }
}

/// A tool result of one text block.
pub fn text_result(text: &str, is_error: bool) -> Text {
    Text::from(&serde_json::json!({"content": [{"type": "text", "text": text}], "isError": is_error}))
}
