//! From a verdict to the calls that get the rest, and to the proof that nothing is left.

pub mod compare;
pub mod paging;
mod plan;
pub mod proof;
mod proposals;

use std::sync::Arc;

pub use plan::{Plan, Progress, Step};
pub use proposals::{Proposal, narrowings, proposals};

use crate::base::Text;
use crate::boundary::{Boundary, Read};
use crate::table::Table;

/// Everything that a plan has fetched, merged, under the verdict that its proof or its gap allows.
#[derive(Clone, Debug)]
pub struct Completion {
    /// The read that was completed.
    pub first: Arc<Read>,
    pub boundary: Boundary,
    pub table: Option<Table>,
    /// For a document that comes in pages and has no rows.
    pub text: Option<Text>,
    /// The parts with their counts, a line each.
    pub parts: Vec<String>,
    /// The calls made, with the first.
    pub calls: usize,
}

impl Completion {
    /// A read with nothing added, and why, if it is not whole.
    pub fn of_one(read: &Arc<Read>, gap: Option<String>) -> Completion {
        let mut boundary = read.boundary.clone();
        boundary.reasons.extend(gap.map(|gap| format!("no proof: {gap}")));
        let (table, text) = (read.table().cloned(), read.table().is_none().then(|| read.body.text()));
        Completion { first: Arc::clone(read), boundary, table, text, parts: Vec::new(), calls: 1 }
    }
}
