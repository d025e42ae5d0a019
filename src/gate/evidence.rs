//! An agent's reads, and how each stands towards one write.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Change;
use crate::base::Text;
use crate::base::json::{self, plain_value};
use crate::base::words::{among, is_id, is_own_id, squash};
use crate::boundary::{Population, Read, Verdict};
use crate::narrow::proof;
use crate::request::{Condition, Op, Role};

#[derive(Clone, Debug)]
pub struct Evidence {
    /// Grows with time.
    pub id: i64,
    pub at: i64,
    /// The server's label, and the digest that identifies it.
    pub server: String,
    pub server_id: String,
    pub read: Arc<Read>,
    pub over_cap: bool,
    /// The agent was given a notice in place of the result.
    pub withheld: bool,
    /// Why a reviewer closed it: dismissed as unrelated, or completed with nothing missed.
    pub closed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Partial or contradictory, and nothing has made up for it.
    Open,
    /// Later reads cover its population.
    Covered,
    /// Set aside for this write, because a narrower whole read holds every row that the write names.
    Narrowed,
    Closed(String),
    /// Whole, unknown or failed: there is nothing to close.
    Listed,
}

/// A population that the agent has seen whole, in one read or in several.
pub struct Whole {
    pub population: Population,
    pub server_id: String,
    /// Indexes into the evidence.
    pub parts: Vec<usize>,
    pub rows: usize,
}

impl Whole {
    pub fn last(&self) -> usize {
        self.parts.iter().copied().max().unwrap_or(0)
    }

    /// Whether its filter says something about rows, and is not just a list or range of their identifiers.
    pub fn narrows(&self, evidence: &[Evidence]) -> bool {
        self.filters_by_key(evidence).contains(&false)
    }

    /// Whether it is confined by identifier to rows of `sample`, whatever else its filter says.
    pub(super) fn rereads(&self, sample: &Read, evidence: &[Evidence]) -> bool {
        let ids = |read: &Read| -> Vec<String> {
            let id = |row: &Text| read.table().and_then(|table| table.cell(row, table.own_key()?).map(Into::into));
            read.rows().iter().filter_map(id).collect()
        };
        self.filters_by_key(evidence).contains(&true) && {
            let sampled: HashSet<String> = ids(sample).into_iter().collect();
            self.parts.iter().flat_map(|part| ids(&evidence[*part].read)).all(|id| sampled.contains(&id))
        }
    }

    /// For each filter, whether it is on the rows' identifiers.
    fn filters_by_key(&self, evidence: &[Evidence]) -> Vec<bool> {
        let keys: Vec<String> =
            self.parts.iter().filter_map(|part| evidence[*part].read.table()?.key()).map(squash).collect();
        let names_key = |text: &str| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| is_own_id(word) || keys.contains(&squash(word)))
        };
        let by_key = |filter: &Condition| match filter.op {
            Op::Other => names_key(&filter.to_string()),
            _ => {
                names_key(&filter.column)
                    || names_key(filter.column.trim_end_matches('s'))
                    || among(&squash(&filter.column), "row rows rownumber rownumbers")
            }
        };
        self.population.filters.iter().map(by_key).collect()
    }
}

pub fn wholes(evidence: &[Evidence]) -> Vec<Whole> {
    let mut by_source: HashMap<(&str, &str), Vec<usize>> = HashMap::default();
    let usable = |item: &Evidence| !item.withheld && item.read.boundary.verdict != Verdict::Error;
    for (index, item) in evidence.iter().enumerate().filter(|(_, item)| usable(item)) {
        by_source.entry((&item.server_id, &item.read.population.source)).or_default().push(index);
    }
    let mut wholes: Vec<Whole> = Vec::new();
    for ((server_id, _), indexes) in by_source {
        let whole = |population, parts, rows| Whole { population, server_id: server_id.to_owned(), parts, rows };
        let mut tried: Vec<Population> = Vec::new();
        let mut short: Vec<usize> =
            indexes.iter().copied().filter(|at| !evidence[*at].read.boundary.verdict.is_whole()).collect();
        // The widest first: once it is proved, the pages and parts inside it need no proof of their own.
        short.sort_by_key(|at| (evidence[*at].read.facts.filters.len(), evidence[*at].read.request.span.is_some()));
        let known = wholes.len();
        for at in short {
            let population = evidence[at].read.population.clone();
            if tried.contains(&population)
                || wholes[known..].iter().any(|w| w.population.contains(&population) && w.last() >= at)
            {
                continue;
            }
            // If the source changed between two passes over it, the latest pass may still stand alone.
            let restart = indexes.iter().rposition(|other| proof::is_start(&evidence[*other].read, &population));
            let passes = [restart.filter(|from| *from > 0), Some(0)].into_iter().flatten().map(|from| &indexes[from..]);
            wholes.extend(passes.into_iter().find_map(|pass| {
                let reads: Vec<&Read> = pass.iter().map(|at| &*evidence[*at].read).collect();
                let proof = proof::prove(&population, &reads).ok()?;
                Some(whole(population.clone(), proof.parts.iter().map(|part| pass[*part]).collect(), proof.rows.len()))
            }));
            tried.push(population);
        }
        let alone = indexes.iter().filter(|at| evidence[**at].read.boundary.verdict.is_whole());
        wholes.extend(
            alone.map(|at| whole(evidence[*at].read.population.clone(), vec![*at], evidence[*at].read.rows().len())),
        );
    }
    wholes
}

/// How one read bears on one write.
#[derive(Debug, Default)]
pub(super) struct Bearing {
    /// The write's targets that the read holds, each with its row where it has one.
    pub holds: HashMap<String, Option<Text>>,
    /// The read asked for those targets by their identifiers.
    pub fetched: bool,
    pub related: bool,
}

pub(super) fn bearing(item: &Evidence, change: &Change, targets: &HashSet<&str>, server_id: &str) -> Bearing {
    let (read, same_server) = (&item.read, item.server_id == server_id);
    let mut bearing = Bearing { related: read.request.shares_resource(&change.resources), ..Bearing::default() };
    if read.boundary.verdict == Verdict::Error
        || targets.is_empty()
        || (same_server && read.request.conflicts(&change.resources))
    {
        return bearing;
    }
    // Row 5 of another system is another row. It relates the two, but only a distinctive identifier counts as seen.
    let same_thing = |id: &str| same_server || id.len() > 6 || id.parse::<u64>().is_err();
    for table in &read.body.tables {
        let columns: Vec<&str> = match table.own_key() {
            Some(key) => {
                table.columns().iter().map(String::as_str).filter(|name| *name == key || is_id(name)).collect()
            }
            None => table
                .columns()
                .iter()
                .map(String::as_str)
                .filter(|name| is_id(name) || among(&squash(name), "name path item value"))
                .collect(),
        };
        for row in table.rows.iter().filter(|_| !columns.is_empty()) {
            for (name, value) in table.cells(row).iter().filter(|(name, _)| columns.contains(&&**name)) {
                let id = json::plain(value);
                if targets.contains(&*id) {
                    bearing.related = true;
                    // Another table's key in this row mentions that row and does not show it.
                    let own = table.own_key().is_none_or(|key| key == name) || id.parse::<u64>().is_err();
                    if own && same_thing(&id) {
                        bearing.holds.insert(id.into_owned(), Some(row.clone()));
                    }
                }
            }
        }
    }
    let given = read.call.given();
    let named = given.iter().filter(|(param, _)| param.role == Role::Resource || is_id(&param.name));
    let named = named.filter(|(param, _)| {
        !param.is_container() || change.resources.iter().any(|(_, name)| targets.contains(name.as_str()))
    });
    let by_key =
        read.facts.filters.iter().filter(|f| is_own_id(&f.column) && matches!(f.op, Op::Eq | Op::In)).map(|f| &f.value);
    let values = named
        .map(|(_, value)| *value)
        .chain(by_key)
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    let asked: HashSet<String> =
        values.map(plain_value).filter(|id| targets.contains(id.as_str()) && same_thing(id)).collect();
    // A lookup that answers with a list has to have the row in it; one that answers with a record is the row.
    let is_lookup = read.request.select.is_none()
        && read.table().is_none_or(|table| table.loose || table.key().is_none() && !table.is_empty());
    let is_record = read.body.fields.iter().any(|field| asked.contains(&*json::plain(&field.value)));
    if asked.len() == 1 && (is_lookup || is_record) {
        bearing.holds.extend(asked.iter().map(|id| (id.clone(), None)));
    }
    bearing.fetched = !bearing.holds.is_empty() && bearing.holds.keys().all(|id| asked.contains(id));
    bearing.related |= bearing.fetched;
    bearing
}
