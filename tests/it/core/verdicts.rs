//! Results to verdicts.

use super::{Fixture, assert_none};

/// Each line expects `verdict returned/total/source_total`, or as much of that as matters.
fn check(table: &str) {
    assert_none(Fixture::table(table).iter().filter_map(|fixture| {
        let boundary = &fixture.read().boundary;
        assert!(!boundary.reasons.is_empty(), "{} has no reasons", fixture.place);
        let counts = [boundary.returned, boundary.total, boundary.source_total];
        let counts = counts.map(|count| count.map_or("-".into(), |count| count.to_string())).join("/");
        fixture.mismatch(&format!("{} {counts} {:?}", boundary.verdict.name(), boundary.reasons))
    }));
}

#[test]
fn smartsheet_fields_give_all_six_verdicts_in_every_spelling() {
    check("tables/smartsheet.txt");
}

#[test]
fn every_family_of_signals_is_weighed() {
    check("tables/signals.txt");
}

#[test]
fn rows_are_counted_in_every_shape() {
    check("tables/shapes.txt");
}

#[test]
fn a_result_that_only_looks_whole_is_not_called_whole() {
    check("tables/lookalikes.txt");
}
