//! Whether the evidence supports what an agent says. A stated scope is checked exactly; free text only by heuristic.

use serde::Deserialize;

use crate::base::json::plain_value;
use crate::base::scalar::parse_count;
use crate::base::text::{counted, grouped};
use crate::base::words::{among, is_own_id};
use crate::boundary::{Read, Verdict};
use crate::gate::{Evidence, Whole, wholes};
use crate::request::condition::joined;
use crate::request::{Condition, Op};

const UNIVERSALS: &str = "all every each no none nothing never always total entire whole";
const HEDGES: [&str; 17] = [
    "sample",
    "partial",
    "at least",
    "first ",
    "only saw",
    "only see",
    "i saw",
    "not all",
    "not every",
    "may ",
    "might ",
    "cannot",
    "can't",
    "could not",
    "truncated",
    "incomplete",
    "approv",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Examples,
    Filter,
    Everything,
}

#[derive(Clone, Debug)]
pub struct Checked {
    pub claim: String,
    pub supported: bool,
    pub reason: String,
    /// What the evidence does allow one to say.
    pub wording: String,
    pub flags: Vec<Flag>,
}

/// What the heuristic finds in free text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flag {
    Universal(String),
    ReturnedAsTotal(u64),
    FilterUnmentioned(String),
}

impl std::fmt::Display for Flag {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Flag::Universal(word) => write!(f, "it says \"{word}\" on partial evidence"),
            Flag::ReturnedAsTotal(returned) => {
                write!(f, "it gives the {} returned as the total", counted(*returned, "row"))
            }
            Flag::FilterUnmentioned(filter) => write!(f, "it leaves out the filter {filter}"),
        }
    }
}

impl Checked {
    pub fn lines(&self) -> Vec<String> {
        let flags = self.flags.iter().map(|flag| format!("Heuristic: {flag}."));
        [
            format!("The agent says: \"{}\"", self.claim),
            self.reason.clone(),
            format!("The evidence supports: {}", self.wording),
        ]
        .into_iter()
        .chain(flags)
        .collect()
    }
}

/// The reads of the source that was read last, and the populations of it that were seen whole, widest only.
fn about(evidence: &[Evidence]) -> (Vec<&Read>, Vec<Whole>) {
    let usable = || evidence.iter().map(|item| &*item.read).filter(|read| read.boundary.verdict != Verdict::Error);
    let source = usable().rfind(|read| !crate::gate::describes(&read.call)).map(|read| &read.population.source);
    let mut whole: Vec<Whole> =
        wholes(evidence).into_iter().filter(|whole| Some(&whole.population.source) == source).collect();
    let populations: Vec<_> = whole.iter().map(|whole| whole.population.clone()).collect();
    whole.retain(|own| !populations.iter().any(|other| *other != own.population && other.contains(&own.population)));
    whole.sort_by_key(Whole::last);
    (usable().filter(|read| Some(&read.population.source) == source).collect(), whole)
}

pub fn check(claim: &str, scope: Scope, filter: &[Condition], evidence: &[Evidence]) -> Checked {
    let (reads, whole) = about(evidence);
    let covers = |whole: &&Whole| {
        whole.population.span.is_none()
            && whole.population.filters.iter().all(|own| filter.iter().any(|named| named.implies(own)))
    };
    let (covering, last) = (whole.iter().rfind(covers), reads.last().map(|read| &read.boundary));
    let supported = match scope {
        Scope::Examples => reads
            .iter()
            .any(|read| read.boundary.verdict != Verdict::Contradictory && read.boundary.returned != Some(0)),
        _ => covering.is_some(),
    };
    let extent = match scope {
        Scope::Examples => "some examples".into(),
        Scope::Filter => format!("every row where {}", joined(filter)),
        Scope::Everything => "everything".to_owned(),
    };
    let basis = match (covering, last) {
        (Some(whole), _) if whole.parts.len() > 1 => {
            format!("{} add up to a proof", counted(whole.parts.len(), "read"))
        }
        (_, Some(boundary)) => format!("the evidence is {}", boundary.summary()),
        _ => "nothing was read".into(),
    };
    let wording = match (covering.or(whole.last()).map(|whole| &whole.population), last) {
        (Some(population), _) if population.filters.is_empty() && population.span.is_none() => {
            "any claim about the whole source.".into()
        }
        (Some(population), _) => format!(
            "\"Among the rows where {}, …\"",
            population.span.map_or_else(|| joined(&population.filters), |span| span.to_string())
        ),
        (_, Some(boundary)) if boundary.verdict != Verdict::Contradictory => {
            let rest = boundary
                .unseen()
                .map_or("There may be others".into(), |unseen| format!("I did not see the other {}", grouped(unseen)));
            format!("\"In the {} that I saw, … {rest}.\"", counted(boundary.returned.unwrap_or(0), "row"))
        }
        _ => "nothing.".into(),
    };
    Checked {
        claim: claim.to_owned(),
        supported,
        reason: format!("It is about {extent}, and {basis}."),
        wording,
        flags: flags(claim, evidence),
    }
}

pub fn flags(text: &str, evidence: &[Evidence]) -> Vec<Flag> {
    let ((reads, whole), text) = (about(evidence), text.to_lowercase());
    if whole.iter().any(|whole| whole.population.filters.is_empty() && whole.population.span.is_none()) {
        return Vec::new();
    }
    let stated: Vec<u64> =
        reads.iter().flat_map(|read| [read.boundary.total, read.boundary.source_total]).flatten().collect();
    let samples: Vec<u64> = reads
        .iter()
        .filter(|read| !read.boundary.verdict.is_whole())
        .filter_map(|read| read.boundary.returned)
        .collect();
    let is_hedged = |text: &str| HEDGES.iter().any(|hedge| text.contains(hedge));
    let mut flags = Vec::new();
    for sentence in
        text.split(['\n', '!', '?']).flat_map(|line| line.split(". ")).filter(|sentence| !is_hedged(sentence))
    {
        let words: Vec<&str> =
            sentence.split(|c: char| !c.is_alphanumeric() && c != ',').map(|word| word.trim_matches(',')).collect();
        let numbers: Vec<u64> = words.iter().filter_map(|word| parse_count(word)).collect();
        let counts =
            ["there are", "there is", " has ", "contains", "total", "in all"].iter().any(|cue| sentence.contains(cue));
        let is_true_total = numbers.iter().any(|number| stated.contains(number));
        let universal = words
            .iter()
            .find(|word| among(word, UNIVERSALS) && !(**word == "total" && is_true_total))
            .map(|word| (*word).to_owned());
        match numbers.iter().find(|number| samples.contains(number)) {
            Some(returned) if counts && !is_true_total => flags.push(Flag::ReturnedAsTotal(*returned)),
            _ if whole.is_empty() && !samples.is_empty() => {
                flags.extend(
                    universal
                        .or((counts && !is_true_total).then(|| numbers.first().map(ToString::to_string)).flatten())
                        .map(Flag::Universal),
                );
            }
            _ => {}
        }
    }
    let active =
        whole.last().map(|whole| &whole.population.filters).or(reads.last().map(|read| &read.population.filters));
    let mentioned = |filter: &&Condition| {
        let (value, column) = (plain_value(&filter.value).to_lowercase(), filter.column.to_lowercase());
        is_own_id(&column)
            || text.replace(',', "").contains(if matches!(filter.op, Op::Blank | Op::NotBlank) {
                &column
            } else {
                &value
            })
    };
    flags.extend(
        active
            .into_iter()
            .flatten()
            .filter(|filter| !mentioned(filter))
            .map(|filter| Flag::FilterUnmentioned(filter.to_string())),
    );
    flags.dedup();
    flags
}
