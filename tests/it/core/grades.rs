//! The grade that a write earns from the reads before it.

use sightline::gate::{Assessment, Evidence};

use super::{Fixture, assert_none};

/// Lines that open with `read` are evidence for the writes below them, as far as the next `start`.
#[test]
fn a_write_is_graded_by_what_its_agent_saw() {
    let (mut evidence, mut problems) = (Vec::new(), Vec::new());
    for (fixture, id) in Fixture::table("tables/grades.txt").iter().zip(1..) {
        let marked = |word| fixture.expected.split(' ').any(|own| own == word);
        if marked("start") {
            evidence.clear();
        }
        if marked("start") || marked("read") {
            let server = if marked("elsewhere") { "other" } else { "main" }.to_owned();
            let (server_id, read, over_cap) = (server.clone(), fixture.read(), marked("over-cap"));
            evidence.push(Evidence { id, at: id, server, server_id, read, over_cap, withheld: false, closed: None });
        } else {
            let repeat = marked("ALREADY").then(|| (1, "done".into()));
            let assessment = Assessment::of(&fixture.call(), "main", evidence.clone(), repeat);
            problems.extend(fixture.mismatch(&format!("{} ({})", assessment.label(), assessment.phrase())));
        }
    }
    assert_none(problems);
}
