//! What a plan has to show: the merged rows under a proof, or under the exact gap.

use super::Plan;
use crate::base::Text;
use crate::base::text::{counted, duration};
use crate::boundary::{Boundary, Cut, Read, Verdict, scope};
use crate::narrow::{Completion, paging, proof};
use crate::request::{Position, Request};

impl Plan {
    /// `millis` is the time from the first read to now.
    pub fn completion(&self, millis: i64) -> Completion {
        let first = &self.first;
        let filters = scope::shown(&first.population.filters, &first.request);
        let size = self.reads.iter().map(|read| read.boundary.size).sum();
        let source_total = self.reads.iter().find_map(|read| read.boundary.source_total);
        let mut boundary = Boundary { filters, size, source_total, ..Boundary::default() };
        let proof = self.proof.as_ref().filter(|_| self.checked && self.stopped.is_none());
        let (rows, parts): (Vec<Text>, Vec<&Read>) = match proof {
            Some(proof) => {
                boundary.verdict = if boundary.filters.is_empty() { Verdict::Complete } else { Verdict::Filtered };
                let span = format!(
                    "read in {} over {}; an edit in place meanwhile would not show",
                    counted(self.progress.calls, "call"),
                    duration(millis)
                );
                boundary.reasons = vec![proof.reason.clone(), span];
                (proof.rows.clone(), proof.parts.iter().map(|at| &*self.reads[*at]).collect())
            }
            None => {
                let (rows, total) = self.prove().map_or_else(|gap| (gap.rows, gap.total), |proof| (proof.rows, None));
                let still_unknown =
                    first.boundary.verdict == Verdict::Unknown && total.is_none() && rows.len() <= first.rows().len();
                boundary.verdict = if still_unknown { Verdict::Unknown } else { Verdict::Partial };
                boundary.cut = first.boundary.cut.or(Some(Cut::Truncated)).filter(|_| !still_unknown);
                boundary.total = total.filter(|total| *total > rows.len() as u64);
                boundary.reasons = vec![format!(
                    "no proof: {}",
                    self.stopped.as_ref().map_or("it has not finished", |(reason, _)| reason)
                )];
                (rows, self.reads.iter().map(|read| &**read).collect())
            }
        };
        boundary
            .reasons
            .extend(first.facts.ignored.iter().map(|ignored| format!("the server ignored the filter {ignored}")));
        let shape = parts
            .iter()
            .filter(|read| proof::count_in(read).is_none())
            .filter_map(|read| read.table())
            .max_by_key(|table| !table.is_empty());
        let table = shape.filter(|_| !paging::is_text(first)).map(|shape| shape.with_rows(rows));
        boundary.returned = table.as_ref().map(|table| table.len() as u64);
        if proof.is_some() {
            boundary.total = boundary.returned;
        }
        let text = table.is_none().then(|| document(&parts));
        let parts = parts.iter().map(|read| self.part(read)).collect();
        Completion { first: self.first.clone(), boundary, table, text, parts, calls: self.progress.calls }
    }

    fn part(&self, read: &Read) -> String {
        let added = read
            .facts
            .filters
            .iter()
            .filter(|filter| !self.first.facts.filters.contains(filter))
            .map(ToString::to_string);
        let place = match &read.request.position {
            Position::Start => read.request.span.map(|span| match paging::extent(read) {
                Some((first, end)) if end > first => format!("rows {} to {end}", first + 1),
                _ => span.to_string(),
            }),
            Position::Offset(skipped) => Some(format!("offset {skipped}")),
            Position::Page(skipped) => Some(format!("page {}", skipped + 1)),
            Position::Cursor(cursor) => Some(format!("cursor {}", crate::base::text::clip(cursor, 30))),
        };
        let asked = Some(added.chain(place).collect::<Vec<_>>().join(" and ")).filter(|asked| !asked.is_empty());
        let size = match (proof::count_in(read), read.boundary.returned) {
            (Some(count), _) => format!("a count of {count}"),
            (_, Some(returned)) if !paging::is_text(read) => counted(returned, "row"),
            _ => counted(read.boundary.size, "character"),
        };
        format!("{size:>12}  {}", asked.unwrap_or("from the start".into()))
    }
}

/// Pages of one document as one text, without the heading and the notice that the server puts around each.
fn document(pages: &[&Read]) -> Text {
    let offset = |request: &Request| if let Position::Offset(at) = request.position { at } else { 0 };
    let texts: Vec<Text> = pages.iter().map(|read| read.body.text()).collect();
    let bodies: Vec<&str> = (pages.iter().zip(&texts))
        .map(|(read, text)| match (&read.facts.cursor, text.trim_end().rsplit_once('\n')) {
            (Some(cursor), Some((body, _))) if cursor.origin.is_none() => body.strip_suffix('\n').unwrap_or(body),
            _ => &**text,
        })
        .collect();
    // The first page holds exactly as many characters as the second skips. What comes before them is the heading.
    let length = pages
        .get(1)
        .filter(|_| paging::is_text(pages[0]))
        .map(|second| offset(&second.request) - offset(&pages[0].request).min(offset(&second.request)));
    let cut = length
        .and_then(|length| bodies[0].char_indices().nth_back((length as usize).checked_sub(1)?))
        .map(|(at, _)| at);
    let heading = cut.map(|at| &bodies[0][..at]).filter(|heading| bodies.iter().all(|body| body.starts_with(heading)));
    let is_past_end = |read: &Read| {
        paging::is_text(read)
            && read.facts.ends
            && pages.len() > 1
            && read.signals.iter().any(|signal| signal.name.is_empty())
    };
    let kept = pages
        .iter()
        .zip(&bodies)
        .filter(|(read, _)| !is_past_end(read))
        .map(|(_, body)| &body[heading.map_or(0, str::len)..]);
    kept.collect::<Vec<_>>().join(if heading.is_some() { "" } else { "\n" }).into()
}
