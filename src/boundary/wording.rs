//! A boundary in words, the same on every screen and in every report.

use super::{Boundary, Cut, Verdict};
use crate::base::text::{counted, grouped};

impl Boundary {
    pub fn label(&self) -> &'static str {
        match (self.verdict, self.cut) {
            (Verdict::Complete, _) => "COMPLETE",
            (Verdict::Filtered, _) => "COMPLETE FOR FILTER",
            (Verdict::Partial, Some(Cut::Sampled)) => "SAMPLED",
            (Verdict::Partial, Some(Cut::Paged)) => "PAGED",
            (Verdict::Partial, _) => "TRUNCATED",
            (Verdict::Unknown, _) => "UNKNOWN",
            (Verdict::Contradictory, _) => "CONTRADICTORY",
            (Verdict::Error, _) => "ERROR",
        }
    }

    pub fn supports(&self) -> &'static str {
        match self.verdict {
            Verdict::Complete => "Supports any claim.",
            Verdict::Filtered => "Supports claims that name the filter.",
            Verdict::Partial | Verdict::Unknown => "Supports examples. Not totals, all or none.",
            Verdict::Contradictory | Verdict::Error => "Supports nothing.",
        }
    }

    /// `412 of 50,000 rows`.
    pub fn extent(&self) -> String {
        let matching =
            if self.filters.iter().all(|filter| filter.starts_with("columns: ")) { "row" } else { "matching row" };
        match (self.verdict, self.returned, self.total) {
            (Verdict::Error, ..) => "no result".into(),
            (Verdict::Complete | Verdict::Filtered, Some(returned @ 0..=1), _) => counted(returned, matching),
            (Verdict::Complete | Verdict::Filtered, Some(returned), _) => {
                format!("all {}", counted(returned, matching))
            }
            (Verdict::Complete | Verdict::Filtered, None, _) => "the whole result".into(),
            (_, Some(returned), Some(total)) => format!("{} of {}", grouped(returned), counted(total, matching)),
            (Verdict::Partial, Some(0), None) => "no rows in this part".into(),
            (Verdict::Partial, Some(returned), None) => format!("{} of more", counted(returned, "row")),
            (Verdict::Partial, None, _) => "part of the result".into(),
            (_, Some(returned), None) => format!("{} of an unknown number", counted(returned, "row")),
            (_, None, _) => "a result with no rows to count".into(),
        }
    }

    /// What a reviewer types to approve on this sample.
    pub fn gap(&self) -> String {
        let number = |count: Option<u64>, unknown: &str| count.map_or(unknown.into(), |count| count.to_string());
        format!("{} of {}", number(self.returned, "some"), number(self.total, "more"))
    }

    pub fn unseen(&self) -> Option<u64> {
        self.total?.checked_sub(self.returned?).filter(|unseen| *unseen > 0)
    }

    pub fn scope(&self) -> String {
        if self.filters.is_empty() { "none".into() } else { self.filters.join("; ") }
    }

    /// `SAMPLED: 412 of 50,000 rows (filters: none)`.
    pub fn summary(&self) -> String {
        format!("{}: {} (filters: {})", self.label(), self.extent(), self.scope())
    }

    /// A cap of 0 is none.
    pub fn is_over(&self, cap: u64) -> bool {
        cap > 0 && self.size > cap
    }

    /// Dense JSON runs near 2 characters a token, prose near 4.
    pub fn tokens(&self) -> u64 {
        self.size.div_ceil(if self.returned.is_some() { 2 } else { 4 })
    }
}
