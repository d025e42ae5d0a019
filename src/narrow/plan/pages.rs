//! Following cursors and page numbers, one page after another.

use foldhash::HashSet;

use super::{Strategy, failure};
use crate::base::Text;
use crate::base::json::canonical;
use crate::boundary::Read;
use crate::narrow::paging;
use crate::request::{Call, Position, Request, Role, Unit};

pub(super) struct Pages {
    start: Call,
    next: Option<Call>,
    asked: HashSet<String>,
    previous: Vec<Text>,
    rows: u64,
    by_cursor: bool,
}

impl Pages {
    pub fn new(read: &Read) -> Option<Pages> {
        let is_first = read.request.position == Position::Start;
        let own_start = read.call.clone().without(paging::is_position);
        let by_cursor = read.facts.cursor.is_some() || matches!(read.request.position, Position::Cursor(_));
        let next = paging::next_call(read);
        if (is_first && next.is_none())
            || Request::of(&own_start).position != Position::Start
            || read.request.select.is_some()
        {
            return None;
        }
        let wide = paging::widest(&own_start);
        let numbered = next.as_ref().is_some_and(|call| matches!(Request::of(call).position, Position::Page(_)));
        // Page numbers count in pages of one size, so a larger size means starting again.
        let restarts = !is_first || (numbered && wide.arguments != own_start.arguments);
        let (start, next) =
            if restarts { (wide.clone(), Some(wide)) } else { (own_start, next.map(|call| paging::widest(&call))) };
        let previous = if restarts { Vec::new() } else { read.rows().to_vec() };
        Some(Pages { start, next, asked: HashSet::default(), rows: previous.len() as u64, previous, by_cursor })
    }
}

impl Strategy for Pages {
    fn manner(&self) -> String {
        if self.by_cursor { "by following its cursor" } else { "page by page" }.into()
    }

    fn next(&mut self) -> Option<(usize, Call)> {
        Some((0, self.next.take()?))
    }

    fn take(&mut self, _: usize, read: &Read) -> Result<(), String> {
        failure(read)?;
        self.asked.insert(canonical(&read.call.arguments));
        self.rows += read.rows().len() as u64;
        let cursors_ended = self.by_cursor && read.facts.cursor.is_none() && !read.facts.more;
        let all_counted = read.facts.cursor.is_none() && read.boundary.total.is_some_and(|total| self.rows >= total);
        let next = paging::next_call(read).filter(|_| !cursors_ended && !all_counted);
        if next.as_ref().is_some_and(|call| self.asked.contains(&canonical(&call.arguments))) {
            return Err("the server gave a cursor that it had given before".into());
        } else if next.is_some() && !self.previous.is_empty() && read.rows() == self.previous {
            return Err("the server gave the same page twice".into());
        } else if next.is_some() && read.facts.cursor.is_none() && paging::is_text(read) && self.asked.len() > 1 {
            return Err("the server never says where the text ends".into());
        }
        (self.next, self.previous) = (next, read.rows().to_vec());
        Ok(())
    }

    fn check(&self) -> Option<Call> {
        Some(self.start.clone())
    }

    fn page_size(&self) -> Option<u64> {
        self.start.tool.param(Role::Limit(Unit::Rows))?.maximum()
    }
}
