//! Asking for rows by position: offsets, row numbers and A1 ranges. Ranges shrink when cut and grow when they fit.

use std::collections::VecDeque;

use super::{Strategy, failure};
use crate::base::Text;
use crate::boundary::{Family, Read, SEARCH_CEILING};
use crate::narrow::paging;
use crate::request::{Call, Role, Unit};

/// The rows first asked for after a refusal that named no range.
const FIRST_GUESS: u64 = 64;
/// Neighbouring rows can be equal, but this many equal replies of one row mean that the position is ignored.
const MOST_EQUAL_REPLIES: u32 = 8;

/// Positions from 0: the first, and the one after the last if that is known.
type Hole = (u64, Option<u64>);

pub(super) struct Positions {
    start: Call,
    /// The first call, to repeat at the end.
    check: Option<Call>,
    by_span: bool,
    holes: VecDeque<Hole>,
    /// Each range asked for, and whether all that follows it is still to be asked.
    asked: Vec<(Hole, bool)>,
    /// Rows to ask for at once; `None` while nothing has been too much.
    size: Option<u64>,
    /// Sizes are refused, not cut, so a range that fits says that a larger one may.
    refuses: bool,
    previous: Vec<Text>,
    /// How many replies in a row have been the same as the one before.
    repeats: u32,
}

impl Positions {
    pub fn new(read: &Read) -> Option<Positions> {
        let by_span = paging::takes_span(&read.call);
        let start = paging::widest(&read.call.clone().without(paging::is_position));
        let (begin, own_end) = read.population.span.map_or((0, None), |span| (span.first - 1, span.last));
        let total = if read.population.span.is_some() { read.boundary.source_total } else { read.boundary.total };
        let end = [own_end, total].into_iter().flatten().min();
        let have = paging::extent(read).filter(|(first, _)| by_span || *first == 0).map_or(begin, |(_, end)| end);
        let returned = read.rows().len() as u64;
        let limit = start.argument(Role::Limit(Unit::Rows)).and_then(|(_, most)| crate::base::scalar::count(most));
        let size = match end {
            _ if read.facts.too_large => Some(end.map_or(FIRST_GUESS, |end| (end.saturating_sub(begin) / 2).max(1))),
            _ if !by_span && limit.is_some() => limit,
            _ => Some(returned).filter(|returned| *returned > 0 && (read.facts.more || end.is_some())),
        };
        if !read.facts.too_large
            && (read.table().is_none_or(|table| table.loose) || (returned == 0 && !read.boundary.verdict.falls_short()))
        {
            return None;
        }
        let mut holes = VecDeque::from([(have, end)]);
        holes.extend(end.filter(|end| *end == SEARCH_CEILING && !by_span).map(|end| (end, None)));
        let (check, previous) = ((!read.facts.too_large).then(|| read.call.clone()), read.rows().to_vec());
        Some(Positions {
            start,
            check,
            by_span,
            holes,
            asked: Vec::new(),
            size,
            refuses: read.facts.too_large,
            previous,
            repeats: 0,
        })
    }

    fn call(&self, (first, end): Hole) -> Option<Call> {
        if self.by_span {
            return paging::with_span(&self.start, first + 1, end);
        }
        let offset = paging::offset_param(&self.start)?;
        let call = self.start.clone().with(offset, offset.number(first + offset.base()));
        Some(match (self.start.tool.param(Role::Limit(Unit::Rows)), end) {
            (Some(limit), Some(end)) => call.with(limit, limit.number(end - first)),
            _ => call,
        })
    }
}

impl Strategy for Positions {
    fn manner(&self) -> String {
        if self.by_span { "by ranges of rows" } else { "by offset" }.into()
    }

    fn next(&mut self) -> Option<(usize, Call)> {
        self.holes.retain(|(first, end)| end.is_none_or(|end| end > *first));
        let (first, end) = self.holes.pop_front()?;
        let until = [self.size.map(|size| first + size), end].into_iter().flatten().min();
        // With no known end, the rest waits for this answer.
        if let (Some(until), Some(_)) = (until, end) {
            self.holes.push_front((until, end));
        }
        self.asked.push(((first, until), end.is_none()));
        Some((self.asked.len() - 1, self.call((first, until))?))
    }

    fn take(&mut self, tag: usize, read: &Read) -> Result<(), String> {
        let ((first, until), open) = self.asked[tag];
        let (length, returned) = (until.map(|until| until - first), read.rows().len() as u64);
        let rest = |from: u64| (from, if open { None } else { until });
        if (read.facts.too_large || read.facts.scattered) && length != Some(1) {
            let smaller = if read.facts.too_large {
                length.map_or(FIRST_GUESS, |length| length / 2)
            } else {
                (returned - returned / 20).min(length.map_or(u64::MAX, |length| length - 1))
            };
            (self.size, self.refuses) = (Some(smaller.max(1)), self.refuses || read.facts.too_large);
            self.holes.push_front(rest(first));
            return Ok(());
        }
        failure(read)?;
        let (_, end) = paging::extent(read).ok_or(format!("row {} alone does not fit in a reply", first + 1))?;
        let same = returned > 0 && read.rows() == self.previous && read.signal(Family::Offset).is_none();
        self.repeats = if same { self.repeats + 1 } else { 0 };
        if !read.facts.ignored.is_empty() || length.is_some_and(|length| self.by_span && returned > length) {
            return Err("the server ignored the range that was asked for".into());
        } else if same && (returned > 1 || self.repeats >= MOST_EQUAL_REPLIES) {
            return Err("the server gave the same rows for another position".into());
        }
        self.previous = read.rows().to_vec();
        let all_asked = (returned == 0 || read.facts.uncut || read.facts.ends) && !read.facts.more;
        let short = length.is_some_and(|length| returned < length);
        if returned == 0 && read.facts.more {
            return Err(format!(
                "there are no rows at row {}, yet the server names a further range and does not say where the source ends",
                first + 1
            ));
        } else if !all_asked || (until == Some(end + 1) && returned > 0 && self.by_span) {
            self.holes.push_front(rest(end));
            self.size = if short && (read.facts.more || !self.by_span) { Some(returned) } else { self.size };
        } else if let (true, true, Some(until)) = (open, self.by_span, until) {
            self.holes.push_front((until, None));
            // Past an empty range, one open-ended call shows whether anything follows.
            self.size = self.size.filter(|_| returned > 0);
        }
        if self.refuses && !short {
            self.size = self.size.map(|size| size + size.div_ceil(8));
        }
        Ok(())
    }

    fn check(&self) -> Option<Call> {
        self.check.clone()
    }

    fn page_size(&self) -> Option<u64> {
        self.size
    }
}
