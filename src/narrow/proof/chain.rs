//! Proofs by position: an unbroken chain of pages, or of row ranges, with an explicit end.

use foldhash::{HashMap, HashSet};

use super::{Part, Proof};
use crate::base::Text;
use crate::base::text::{counted, grouped};
use crate::boundary::{Family, Population, Read};
use crate::narrow::paging::{self, LAST_SHEET_ROW};
use crate::request::{Position, Request};

/// The pages that follow one another from the start, and whether the last has no successor.
fn links<'a>(population: &Population, pages: &[Part<'a>]) -> Vec<Part<'a>> {
    let place = |request: &Request| {
        // Page numbers mean nothing across page sizes.
        let size =
            matches!(request.position, Position::Page(_)).then(|| request.limits.iter().map(|limit| limit.most).min());
        format!("{:?} {:?} {size:?} {}", request.position, request.span, request.order)
    };
    let by_place: HashMap<String, Part> = pages.iter().map(|part| (place(&part.1.request), *part)).collect();
    let starts = pages
        .iter()
        .filter(|(_, read)| read.request.position == Position::Start && read.population.span == population.span);
    let chains = starts.rev().take(4).map(|start| {
        let (mut chain, mut visited) = (vec![*start], HashSet::from_iter([start.0]));
        while let Some(next) =
            paging::next_call(chain[chain.len() - 1].1).and_then(|call| by_place.get(&place(&Request::of(&call))))
        {
            if !visited.insert(next.0) {
                break;
            }
            chain.push(*next);
        }
        chain
    });
    chains.max_by_key(Vec::len).unwrap_or_default()
}

pub(super) fn linked(population: &Population, pages: &[Part], total: Option<u64>) -> Option<Proof> {
    let chain = links(population, pages);
    let [.., (_, previous), (_, last)] = chain.as_slice() else { return None };
    let rows = concatenated(&chain);
    let counted_rows = last.table().is_some_and(|table| !table.loose) && !paging::is_text(last);
    let end = if last.facts.more || repeats(&chain) {
        return None;
    } else if last.facts.ends {
        "the last says that it is the last"
    } else if counted_rows && total == Some(rows.len() as u64) {
        "together they reach the server's count"
    } else if counted_rows && last.rows().is_empty() {
        "the page after the last is empty"
    } else if previous.facts.cursor.is_some() {
        "each but the last named the next"
    } else {
        return None;
    };
    let reason = format!("{} follow one another from the first, and {end}", counted(chain.len(), "page"));
    Some(Proof { parts: chain.iter().map(|(at, _)| *at).collect(), rows, reason })
}

fn concatenated(chain: &[Part]) -> Vec<Text> {
    chain.iter().flat_map(|(_, read)| read.rows()).cloned().collect()
}

/// Whether a page came twice, as it does from a server that ignores the position asked for.
fn repeats(chain: &[Part]) -> bool {
    let echoes = |read: &Read| {
        read.signal(Family::Offset)
            .and_then(|echo| echo.count())
            .is_some_and(|at| read.request.position == Position::Offset(at))
    };
    let same = |a: &Read, b: &Read| {
        if paging::is_text(a) || a.table().is_none() {
            a.body.raw == b.body.raw
        } else {
            !a.rows().is_empty() && a.rows() == b.rows()
        }
    };
    chain.windows(2).any(|pair| same(pair[0].1, pair[1].1) && !echoes(pair[1].1))
}

/// The position, from 0, up to which a read accounts for every row.
fn reach(read: &Read, end: u64) -> u64 {
    let is_probe =
        read.rows().is_empty() && (read.request.position != Position::Start || read.population.span.is_some());
    let asked = read.request.span.and_then(|span| span.last).filter(|last| *last < LAST_SHEET_ROW).unwrap_or(u64::MAX);
    let all_asked = read.facts.uncut || read.facts.ends || is_probe;
    // A short range that the server calls whole may mean only that its end is exclusive, so the next must start there.
    let short_by_one = end + 1 == asked && !read.rows().is_empty() && read.boundary.source_total != Some(end);
    if all_asked && !read.facts.more && !short_by_one { asked.max(end) } else { end }
}

/// The ranges that join up from the population's first row: their parts, their rows, and how far they reach.
fn joined<'a>(population: &Population, pages: &[Part<'a>], goal: u64) -> (Vec<Part<'a>>, Vec<Text>, u64) {
    let begin = population.span.map_or(0, |span| span.first - 1);
    let order = pages
        .iter()
        .rev()
        .find(|(_, read)| read.request.position != Position::Start || read.request.span.is_some())
        .map(|(_, read)| &read.request.order);
    let mut placed: Vec<(u64, u64, u64, Part)> =
        (pages.iter().filter(|(_, read)| order.is_none_or(|order| read.request.order == *order)))
            .filter_map(|part| {
                let (first, end) = paging::extent(part.1)?;
                let asked = if let Position::Offset(_) = part.1.request.position {
                    first
                } else {
                    part.1.request.span.map_or(0, |span| span.first - 1)
                };
                Some((asked, first, reach(part.1, end), *part))
            })
            .collect();
    placed.sort_by_key(|(asked, _, reach, _)| (*asked, u64::MAX - reach));
    let (mut used, mut rows, mut covered) = (Vec::new(), Vec::new(), begin);
    for (asked, first, reach, part) in placed {
        if asked <= covered && reach > covered && covered < goal {
            let wanted = part.1.rows().iter().zip(first..).filter(|(_, at)| (covered..goal).contains(at));
            rows.extend(wanted.map(|(row, _)| row.clone()));
            used.push(part);
            covered = reach;
        }
    }
    (used, rows, covered)
}

pub(super) fn positioned(
    population: &Population,
    pages: &[Part],
    total: Option<u64>,
    within: &[Part],
) -> Option<Proof> {
    let source_total =
        within.iter().find_map(|(_, read)| read.boundary.source_total).filter(|_| population.filters.is_empty());
    let known_end = if population.span.is_some() { source_total } else { total };
    let goal = [population.span.and_then(|span| span.last), known_end].into_iter().flatten().min().unwrap_or(u64::MAX);
    // Rows past the server's count must not be cut off here: they show that the count was wrong.
    let (used, rows, covered) =
        joined(population, pages, population.span.and_then(|span| span.last).unwrap_or(u64::MAX));
    let lone_probe = used.len() == 1 && rows.is_empty() && !used[0].1.facts.uncut;
    let end = if covered == u64::MAX {
        "nothing comes after the last".into()
    } else {
        format!("they reach row {}", grouped(goal))
    };
    let reason = format!("there is no hole in {} of rows, and {end}", counted(used.len(), "range"));
    (covered >= goal && !used.is_empty() && !lone_probe && !repeats(&used)).then(|| Proof {
        parts: used.iter().map(|(at, _)| *at).collect(),
        rows,
        reason,
    })
}

/// Without a proof, the rows of a chain in order, if the chain holds more than a merge by content would.
pub(super) fn fetched(population: &Population, parts: &[Part]) -> Option<Vec<Text>> {
    let pages: Vec<Part> =
        parts.iter().copied().filter(|(_, read)| read.population.filters.len() == population.filters.len()).collect();
    let chain = links(population, &pages);
    let keyless = chain.first()?.1.table()?.own_key().is_none();
    (keyless && chain.len() == parts.len() && !repeats(&chain)).then(|| concatenated(&chain))
}
