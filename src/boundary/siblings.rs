//! Several lists of records side by side, such as files and folders, which one count may span.

use super::signals::{Family, Signal, is_total_of};
use crate::base::words::squash;
use crate::request::{Request, Unit};
use crate::table::{Body, Table};

/// The main table and the other lists of records in the same object.
fn lists(body: &Body) -> Vec<&Table> {
    let Some(main) = body.table() else { return Vec::new() };
    let beside = |table: &&Table| {
        !table.loose
            && table.place().0 == main.place().0
            && table.rows.first().is_some_and(|row| row.starts_with('{'))
            && (std::ptr::eq(*table, main) || table.path != main.path)
    };
    body.tables.iter().filter(beside).collect()
}

/// Makes one main table of the lists, if a count or a limit is their sum.
/// The sum may be chance, so such a total no longer proves the rows whole.
pub(super) fn join(request: &Request, body: &mut Body, signals: &mut [Signal]) {
    let lists = lists(body);
    let sum = lists.iter().map(|table| table.len() as u64).sum();
    let counts = signals.iter().filter(|signal| {
        signal.covers && matches!(signal.family, Family::Total | Family::Returned | Family::Count | Family::PageSize)
    });
    let limits = request.limits.iter().filter(|limit| limit.unit == Unit::Rows).map(|limit| limit.most);
    let numbers: Vec<u64> = counts.filter_map(Signal::count).chain(limits).collect();
    if lists.len() > 1
        && !lists[0].is_named_as_rows()
        && numbers.contains(&sum)
        && !numbers.contains(&(lists[0].len() as u64))
    {
        let path = lists.iter().map(|table| table.path.as_str()).collect::<Vec<_>>().join(" + ");
        let joined = Table::new(&path, lists.iter().flat_map(|table| table.rows.iter().cloned()).collect());
        body.tables.insert(0, joined);
        let totals = signals.iter_mut().filter(|signal| signal.family == Family::Total && signal.count() == Some(sum));
        totals.for_each(|total| total.covers = false);
    }
}

/// A list other than the main one whose own count says that it is cut: `total_closed` beside `closed`.
pub(super) fn cut(body: &Body) -> Option<Signal> {
    body.tables.iter().skip(1).filter(|table| !table.loose).find_map(|table| {
        let (owner, noun) = table.place();
        let noun = squash(noun);
        let total =
            body.fields.iter().find(|field| field.owner() == owner && is_total_of(&squash(&field.name), &noun))?;
        let told = format!("is {}, and {} has {}", &*total.value, table.path, table.len());
        (crate::base::scalar::parse_count(&total.value)? > table.len() as u64)
            .then(|| Signal::new(Family::Flaw, &total.path, "", told.into()))
    })
}
