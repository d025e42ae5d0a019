//! The grade of a write: the worst thing that its evidence allows.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::evidence::{self, Bearing, Whole};
use super::{Change, Evidence, Reach, Standing};
use crate::base::Text;
use crate::base::words::{any_among, words};
use crate::boundary::{Boundary, Verdict};
use crate::request::Call;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Contradictory,
    Sampled,
    Unseen,
    OverCap,
    Unknown,
    Seen,
}

impl Grade {
    pub fn label(self) -> &'static str {
        match self {
            Grade::Contradictory => "CONTRADICTORY",
            Grade::Sampled => "SAMPLED",
            Grade::Unseen => "UNSEEN ROWS",
            Grade::OverCap => "OVER CAP",
            Grade::Unknown => "UNKNOWN",
            Grade::Seen => "SEEN",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Weighed {
    pub evidence: Evidence,
    pub standing: Standing,
    pub related: bool,
    /// How many of the write's targets it holds.
    pub holds: usize,
}

#[derive(Clone, Debug)]
pub struct Assessment {
    pub change: Change,
    pub grade: Grade,
    /// The ticket under which the same call was last sent, and its outcome.
    pub repeat: Option<(i64, String)>,
    /// Oldest first.
    pub reads: Vec<Weighed>,
    /// The read that the grade rests on, which the approval screen discloses.
    pub cited: Option<usize>,
    /// Where the cited read is one part of a proof, the boundary of all the parts together.
    pub proved: Option<Boundary>,
    /// The latest sight of each target that was seen: which read, and the row if it has one.
    pub seen: HashMap<String, (usize, Option<Text>)>,
}

impl Assessment {
    pub fn of(call: &Call, server_id: &str, evidence: Vec<Evidence>, repeat: Option<(i64, String)>) -> Assessment {
        let change = Change::of(call);
        let targets: HashSet<&str> = change.targets.iter().map(String::as_str).collect();
        let bearings: Vec<Bearing> =
            evidence.iter().map(|item| evidence::bearing(item, &change, &targets, server_id)).collect();
        let wholes = evidence::wholes(&evidence);
        let holds_all = |whole: &&Whole| {
            let held: HashSet<&String> = whole.parts.iter().flat_map(|part| bearings[*part].holds.keys()).collect();
            !targets.is_empty() && held.len() == targets.len()
        };
        let narrowings: Vec<&Whole> =
            wholes.iter().filter(holds_all).filter(|whole| whole.narrows(&evidence)).collect();
        let standings: Vec<Standing> =
            (0..evidence.len()).map(|at| standing(at, &evidence, &wholes, &narrowings)).collect();
        let mut seen = HashMap::default();
        for (at, bearing) in bearings.iter().enumerate() {
            seen.extend(bearing.holds.iter().map(|(id, row)| (id.clone(), (at, row.clone()))));
        }
        let covers = |whole: &&Whole| {
            let (Reach::Predicate(predicate), read) = (&change.reach, &evidence[whole.last()].read) else {
                return false;
            };
            let same = whole.server_id == server_id
                && (read.request.shares_resource(&change.resources)
                    || change.resources.is_empty() && read.request.resources.is_empty());
            let of_rows = read.request.select.as_ref().map_or(!describes(&read.call), |select| select.is_plain());
            same && of_rows
                && whole.population.span.is_none()
                && whole.population.filters.iter().all(|filter| predicate.contains(filter))
        };
        let covering = wholes.iter().filter(covers).map(Whole::last).max();
        let unseen = match change.reach {
            Reach::Creates => false,
            Reach::Rows => seen.len() < targets.len(),
            Reach::Predicate(_) => covering.is_none(),
            Reach::Unclear => true,
        };
        // Of several, the one that holds most of the targets is disclosed; then a related one; then the latest.
        let pick = |test: &dyn Fn(usize) -> bool| {
            (0..evidence.len())
                .filter(|at| test(*at))
                .max_by_key(|at| (bearings[*at].holds.len(), bearings[*at].related))
        };
        let verdict = |at: usize| evidence[at].read.boundary.verdict;
        let open = |wanted: Verdict| pick(&|at| standings[at] == Standing::Open && verdict(at) == wanted);
        let counts = |at: usize| {
            bearings[at].related && !matches!(standings[at], Standing::Narrowed) && verdict(at) != Verdict::Error
        };
        let replaced = |at: usize| evidence[at].withheld && standings[at] == Standing::Covered;
        let doubtful = |at: usize| {
            let many =
                evidence[at].read.rows().len() > 1 && !bearings[at].fetched && !describes(&evidence[at].read.call);
            counts(at) && verdict(at) == Verdict::Unknown && standings[at] == Standing::Listed && many
        };
        let related = || {
            covering
                .or_else(|| pick(&|at| counts(at) && standings[at] == Standing::Listed))
                .or_else(|| pick(&|at| bearings[at].related))
        };
        let (grade, cited) = (open(Verdict::Contradictory).map(|at| (Grade::Contradictory, Some(at))))
            .or_else(|| open(Verdict::Partial).map(|at| (Grade::Sampled, Some(at))))
            .or_else(|| unseen.then(|| (Grade::Unseen, related())))
            .or_else(|| {
                pick(&|at| counts(at) && evidence[at].over_cap && !replaced(at)).map(|at| (Grade::OverCap, Some(at)))
            })
            .or_else(|| pick(&doubtful).map(|at| (Grade::Unknown, Some(at))))
            .unwrap_or_else(|| (Grade::Seen, related()));
        let proof =
            wholes.iter().find(|whole| whole.parts.len() > 1 && cited.is_some_and(|at| whole.parts.contains(&at)));
        let proved = proof.filter(|_| grade > Grade::Sampled).map(|Whole { population, rows, .. }| {
            let filters: Vec<String> = population
                .filters
                .iter()
                .map(ToString::to_string)
                .chain(population.span.map(|span| span.to_string()))
                .collect();
            let verdict = if filters.is_empty() { Verdict::Complete } else { Verdict::Filtered };
            Boundary {
                verdict,
                returned: Some(*rows as u64),
                total: Some(*rows as u64),
                filters,
                ..Boundary::default()
            }
        });
        let weigh = |((evidence, standing), bearing): ((Evidence, Standing), &Bearing)| Weighed {
            evidence,
            standing,
            related: bearing.related,
            holds: bearing.holds.len(),
        };
        let reads = evidence.into_iter().zip(standings).zip(&bearings).map(weigh).collect();
        Assessment { change, grade, repeat, reads, cited, proved, seen }
    }

    pub fn cited(&self) -> Option<&Weighed> {
        self.reads.get(self.cited?)
    }

    pub fn open(&self) -> impl Iterator<Item = &Evidence> {
        self.reads.iter().filter(|read| read.standing == Standing::Open).map(|read| &read.evidence)
    }

    /// The read that a reviewer may dismiss: the cited one, if it is open and unrelated.
    pub fn dismissible(&self) -> Option<&Evidence> {
        let unrelated = |read: &&Weighed| read.standing == Standing::Open && !read.related;
        self.cited().filter(unrelated).or_else(|| self.reads.iter().rev().find(unrelated)).map(|read| &read.evidence)
    }

    pub fn label(&self) -> String {
        let all_rows = self.grade == Grade::Unseen && self.change.reach == Reach::Predicate(Vec::new());
        let grade = if all_rows { "UNSEEN ROWS: ALL ROWS" } else { self.grade.label() };
        if self.repeat.is_some() { format!("ALREADY SENT, {grade}") } else { grade.into() }
    }

    /// What the reviewer must type.
    pub fn phrase(&self) -> String {
        match self.grade {
            _ if self.repeat.is_some() => "again".into(),
            Grade::Sampled => self.cited().map(|read| read.evidence.read.boundary.gap()).unwrap_or_default(),
            Grade::Unseen => "unseen".into(),
            Grade::Seen => "yes".into(),
            other => other.label().to_lowercase(),
        }
    }
}

/// Whether a call reads a source's shape, and not its rows.
pub fn describes(call: &Call) -> bool {
    any_among(&words(&call.tool.name), "columns schema describe fields indexes")
}

fn standing(at: usize, evidence: &[Evidence], wholes: &[Whole], narrowings: &[&Whole]) -> Standing {
    let (item, verdict) = (&evidence[at], evidence[at].read.boundary.verdict);
    if verdict == Verdict::Error || (verdict.is_whole() && !item.over_cap) {
        return Standing::Listed;
    }
    let population = &item.read.population;
    let later = |whole: &Whole| {
        whole.server_id == item.server_id && (whole.last() > at || (whole.parts.len() > 1 && whole.last() == at))
    };
    let narrows = |whole: &&Whole| {
        let theirs = &evidence[whole.last()].read;
        let same_source = whole.population.source == population.source
            || (!theirs.request.resources.is_empty() && theirs.request.resources == item.read.request.resources);
        later(whole) && same_source && !whole.parts.contains(&at) && !whole.rereads(&item.read, evidence)
    };
    let covered = wholes.iter().any(|whole| later(whole) && whole.population.contains(population));
    match &item.closed {
        _ if verdict != Verdict::Contradictory && !covered && narrowings.iter().any(narrows) => Standing::Narrowed,
        _ if covered => Standing::Covered,
        Some(reason) => Standing::Closed(reason.clone()),
        None if verdict.falls_short() => Standing::Open,
        None => Standing::Listed,
    }
}
