//! Whether some reads, taken together, are a whole population. The planner and the gate both ask here.

mod chain;
mod cover;

use foldhash::{HashMap, HashSet};

pub use cover::consecutive;

use super::paging;
use crate::base::Text;
use crate::base::json::plain;
use crate::base::scalar::parse_count;
use crate::base::text::{counted, grouped};
use crate::boundary::{Population, Read, Verdict};
use crate::request::Position;

#[derive(Debug)]
pub struct Proof {
    /// Indexes of the reads that it rests on, in order.
    pub parts: Vec<usize>,
    pub rows: Vec<Text>,
    /// Why the parts cover the whole.
    pub reason: String,
}

/// What is missing, and the rows that were found all the same.
#[derive(Debug)]
pub struct Gap {
    pub rows: Vec<Text>,
    pub total: Option<u64>,
    pub reason: String,
}

/// A read with its index among those given.
type Part<'a> = (usize, &'a Read);

/// Whether `read` asks for `population` from its beginning.
pub fn is_start(read: &Read, population: &Population) -> bool {
    read.request.position == Position::Start && read.population == *population && !is_count(read)
}

fn is_count(read: &Read) -> bool {
    read.request.select.as_ref().is_some_and(|select| select.counts)
}

/// The answer to a counting query.
pub fn count_in(read: &Read) -> Option<u64> {
    let (table, [row]) = (read.table().filter(|_| is_count(read) && read.request.samples.is_empty())?, read.rows())
    else {
        return None;
    };
    parse_count(&plain(table.cells(row).last()?.1))
}

pub fn prove(population: &Population, reads: &[&Read]) -> Result<Proof, Gap> {
    let within: Vec<Part> = (reads.iter().copied().enumerate())
        .filter(|(_, read)| read.boundary.verdict != Verdict::Error && population.admits(&read.population))
        .collect();
    let unnarrowed = |read: &Read| read.population.filters.iter().all(|filter| population.filters.contains(filter));
    // A range that the server itself named as the next one may spell out the columns.
    let named: Vec<_> = within
        .iter()
        .filter(|(_, read)| read.facts.cursor.is_some())
        .filter_map(|(_, read)| paging::next_call(read))
        .map(|call| call.arguments)
        .collect();
    let same_columns = |read: &Read| {
        read.population.columns == population.columns
            || (read.request.span.is_some() && named.contains(&read.call.arguments))
    };
    let with_rows: Vec<Part> =
        within.iter().copied().filter(|(_, read)| !is_count(read) && same_columns(read)).collect();
    let sound: Vec<Part> = with_rows.iter().copied().filter(|(_, read)| read.facts.flaw.is_none()).collect();
    let pages: Vec<Part> = sound.iter().copied().filter(|(_, read)| unnarrowed(read)).collect();
    let gap = |total, reason| Gap {
        rows: chain::fetched(population, &with_rows).unwrap_or_else(|| union(&with_rows)),
        total,
        reason,
    };

    let total = agreed_total(population, &within, unnarrowed).map_err(|reason| gap(None, reason))?;
    let single = pages
        .iter()
        .rev()
        .find(|(_, read)| read.boundary.verdict.is_whole() && read.population.span == population.span);
    let single = single.map(|(at, read)| Proof {
        parts: vec![*at],
        rows: read.rows().to_vec(),
        reason: "one read is whole".into(),
    });
    let by_content: Vec<Part> = sound
        .iter()
        .copied()
        .filter(|(_, read)| population.span.is_none() && read.table().is_some_and(|table| !table.loose))
        .collect();
    let found = single
        .or_else(|| chain::linked(population, &pages, total))
        .or_else(|| chain::positioned(population, &pages, total, &within))
        .or_else(|| cover::exhaustive(population, &by_content))
        .or_else(|| counted_out(&by_content, total?));
    let Some(proof) = found else {
        let mut gap = gap(total, String::new());
        gap.reason = match (with_rows.iter().find_map(|(_, read)| read.facts.flaw.as_ref()), total) {
            (Some(flaw), _) => flaw.clone(),
            (_, Some(total)) if total > gap.rows.len() as u64 => {
                format!("{} of {} were not reached", grouped(total - gap.rows.len() as u64), counted(total, "row"))
            }
            (_, Some(total)) => {
                format!("{} came, where the server counts {}", counted(gap.rows.len(), "row"), grouped(total))
            }
            _ => "the server gave no count and no explicit end".into(),
        };
        return Err(gap);
    };
    match objection(&proof, reads, total) {
        Some(reason) => Err(gap(total, reason)),
        None => Ok(proof),
    }
}

/// The population's size, if the server gave it and never changed its word.
fn agreed_total(
    population: &Population,
    within: &[Part],
    unnarrowed: impl Fn(&Read) -> bool,
) -> Result<Option<u64>, String> {
    let one = |mut counts: Vec<u64>| {
        counts.dedup();
        match counts.as_slice() {
            [first, second, ..] => Err(format!(
                "the source changed meanwhile: a count went from {} to {}",
                grouped(*first),
                grouped(*second)
            )),
            all => Ok(all.first().copied()),
        }
    };
    let source = one(within.iter().filter_map(|(_, read)| read.boundary.source_total).collect())?;
    let own = within.iter().filter(|(_, read)| unnarrowed(read) && read.population.span == population.span);
    let totals = own.filter_map(|(_, read)| if is_count(read) { count_in(read) } else { read.boundary.total });
    one(totals.chain(source.filter(|_| population.filters.is_empty() && population.span.is_none())).collect())
}

/// Every row, as many times as the one part that has most copies of it. Identical rows fall in the same parts.
fn union(parts: &[Part]) -> Vec<Text> {
    let mut rows = Vec::new();
    let mut copies: HashMap<&str, (usize, u32, u32)> = HashMap::default();
    copies.reserve(parts.iter().map(|(_, read)| read.rows().len()).sum());
    for (at, read) in parts {
        for row in read.rows() {
            let (part, here, most) = copies.entry(row).or_insert((*at, 0, 0));
            *here = if part == at { *here + 1 } else { 1 };
            *part = *at;
            if here > most {
                *most = *here;
                rows.push(row.clone());
            }
        }
    }
    rows
}

fn counted_out(parts: &[Part], total: u64) -> Option<Proof> {
    let rows = union(parts);
    let reason = format!("the distinct rows equal the server's count of {}", grouped(total));
    (rows.len() as u64 == total && !parts.is_empty()).then(|| Proof {
        parts: parts.iter().map(|(at, _)| *at).collect(),
        rows,
        reason,
    })
}

/// What speaks against a proof that is otherwise in order.
fn objection(proof: &Proof, reads: &[&Read], total: Option<u64>) -> Option<String> {
    let table = proof.parts.iter().filter_map(|at| reads[*at].table()).find(|table| !table.is_empty());
    if let Some(total) = total.filter(|total| *total != proof.rows.len() as u64) {
        return Some(format!(
            "the parts hold {}, and the server counts {}",
            counted(proof.rows.len(), "row"),
            grouped(total)
        ));
    }
    let parts = || proof.parts.iter().map(|at| &reads[*at].body.tables);
    let taken: HashSet<&str> = parts().filter_map(|tables| tables.first()).map(|main| main.path.as_str()).collect();
    let mut beside = parts().flat_map(|tables| tables.iter().filter(|other| other.path != tables[0].path));
    if let Some(left) = beside.find(|other| !other.is_empty() && taken.contains(other.path.as_str())) {
        return Some(format!("the replies hold several lists, and {} was the main one in only some", left.path));
    }
    let (table, key) = table.and_then(|table| Some((table, table.own_key().filter(|key| table.is_unique(key))?)))?;
    let mut seen = HashSet::default();
    seen.reserve(proof.rows.len());
    let twice =
        proof.rows.iter().filter_map(|row| table.cell(row, key)).find(|id| *id != "null" && !seen.insert(*id))?;
    Some(format!("{key} {twice} came twice, so the source changed or its pages overlap"))
}
