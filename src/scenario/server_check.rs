//! The release test for a server: one narrow call and one oversized call.

use super::report::Case;
use crate::base::Scalar;
use crate::base::text::counted;
use crate::boundary::audit::Audit;
use crate::boundary::{Family, Read, Verdict};
use crate::request::Op;

pub fn cases(narrow: &Read, oversized: &Read) -> Vec<Case> {
    let told = |read: &Read| format!("{} because {}", read.boundary.summary(), read.boundary.reasons.join("; "));
    let verdict = |name, read: &Read, holds: bool| {
        if holds {
            Case::new(name, Vec::new(), vec![told(read)])
        } else {
            Case::new(name, vec![told(read)], Vec::new())
        }
    };
    let each = |name: &str, problems: fn(&Read) -> Vec<String>| {
        let calls =
            [("narrow", narrow), ("oversized", oversized)].into_iter().filter(|(_, read)| !read.facts.too_large);
        Case::new(
            name,
            calls
                .flat_map(|(call, read)| {
                    problems(read).into_iter().map(move |problem| format!("the {call} call: {problem}"))
                })
                .collect(),
            Vec::new(),
        )
    };
    let says_so = (oversized.boundary.verdict == Verdict::Partial && oversized.facts.more) || oversized.facts.too_large;
    let totals =
        narrow.boundary.source_total.zip(oversized.boundary.source_total).filter(|(first, second)| first != second);
    let moved = totals
        .filter(|_| narrow.population.source == oversized.population.source)
        .map(|(first, second)| format!("the source had {first} rows, and then {second}"));
    vec![
        verdict("the narrow call is whole", narrow, narrow.boundary.verdict.is_whole()),
        verdict("the oversized call says that it is not whole", oversized, says_so),
        each("filters are applied and echoed", filter_problems),
        each("counts match the rows", count_problems),
        each("the four facts are in structured output", |read| {
            Audit::of(read).missing.iter().map(|fact| format!("{fact} is missing")).collect()
        }),
        each("results match the outputSchema", |read| Audit::of(read).problems),
        Case::new("the source's total holds between the calls", moved.into_iter().collect(), Vec::new()),
    ]
}

fn filter_problems(read: &Read) -> Vec<String> {
    let unechoed = (!read.request.filters.is_empty() && read.signal(Family::Filters).is_none())
        .then(|| "no field echoes the filters".to_owned());
    let ignored = read.facts.ignored.iter().map(|filter| format!("the echo leaves out {filter}"));
    let folded =
        |scalar: Scalar| if let Scalar::Text(text) = scalar { Scalar::Text(text.to_lowercase()) } else { scalar };
    let broken =
        read.facts.filters.iter().filter(|filter| !matches!(filter.op, Op::Other | Op::In | Op::Ne)).filter_map(
            |filter| {
                let (table, value) = (read.table()?, folded(Scalar::of_value(&filter.value)));
                let cells = table.rows.iter().filter_map(|row| table.cell(row, &filter.column));
                let failing = cells.filter(|cell| !filter.op.holds(&folded(Scalar::of_json(cell)), &value)).count();
                (failing > 0).then(|| format!("{} do not pass {filter}", counted(failing, "row")))
            },
        );
    unechoed.into_iter().chain(ignored).chain(broken).collect()
}

fn count_problems(read: &Read) -> Vec<String> {
    let Some(present) = read.boundary.returned else { return vec!["it has no rows to count".into()] };
    let wrong =
        read.signals.iter().filter(|signal| signal.covers).filter(|signal| match (signal.family, signal.count()) {
            (Family::Returned, Some(count)) => count != present,
            (Family::Total | Family::SourceTotal, Some(count)) => count < present,
            _ => false,
        });
    let contradiction = read.facts.flaw.clone().filter(|_| read.boundary.verdict == Verdict::Contradictory);
    let wrong: Vec<String> =
        wrong.map(|signal| format!("{}, and it has {}", signal.told(), counted(present, "row"))).collect();
    if wrong.is_empty() { contradiction.into_iter().collect() } else { wrong }
}
