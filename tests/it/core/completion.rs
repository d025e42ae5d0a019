//! Plans run on random sources: a whole verdict always means exactly the true rows.

use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use sightline::mcp::serve::Tools;
use sightline::narrow::proof::prove;
use sightline::narrow::{Completion, Plan};
use sightline::request::Call;
use sightline::sheets::{Book, Fault, Options};

use super::{Fixture, call_to, send};

const MOST_CALLS: usize = 500;

fn complete(server: &dyn Tools, call: &Call) -> Completion {
    let first = send(server, call);
    let Ok(mut plan) = Plan::new(&first) else { return Completion::of_one(&first, None) };
    while let Some(step) = plan.step() {
        assert!(plan.progress().calls < MOST_CALLS, "the plan does not end: {}", step.call.arguments);
        let read = send(server, &step.call);
        plan.take(step, read);
    }
    plan.completion(0)
}

fn sorted(rows: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut rows: Vec<String> = rows.into_iter().map(|row| row.to_string()).collect();
    rows.sort();
    rows
}

fn rows_of(completion: &Completion) -> Vec<String> {
    sorted(completion.table.iter().flat_map(|table| table.rows.iter().map(|row| &**row)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Paging {
    Cursor,
    Offset,
    /// Only bounds on a column that has ties and blanks.
    Bounds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quirk {
    IgnoresArguments,
    CursorLoops,
    SkipsARow,
    LosesItsFirstRow,
}

/// A source of rows that have no key and may repeat.
struct Listing {
    rows: Mutex<Vec<Value>>,
    page: usize,
    paging: Paging,
    counts: bool,
    quirk: Option<Quirk>,
}

impl Tools for Listing {
    fn name(&self) -> &str {
        "listing"
    }

    fn definitions(&self) -> Vec<Value> {
        let properties = match self.paging {
            Paging::Cursor => json!({"cursor": {"type": "string"}}),
            Paging::Offset => json!({"offset": {"type": "integer"}}),
            Paging::Bounds => json!({"min_score": {"type": "integer"}, "max_score": {"type": "integer"}}),
        };
        vec![json!({"name": "list_scores", "inputSchema": {"type": "object", "properties": properties}})]
    }

    fn call(&self, _: &str, arguments: Value) -> Result<String, String> {
        let has = |quirk| self.quirk == Some(quirk);
        let arguments = if has(Quirk::IgnoresArguments) { json!({}) } else { arguments };
        let cursor = arguments["cursor"].as_str().map(|cursor| cursor[1..].parse().unwrap());
        let asked = cursor.or(arguments["offset"].as_u64()).unwrap_or(0) as usize;
        let mut rows = self.rows.lock().unwrap();
        let within = |row: &&Value| {
            let score = row["score"].as_i64();
            arguments["min_score"].as_i64().is_none_or(|least| score.is_some_and(|score| score >= least))
                && arguments["max_score"].as_i64().is_none_or(|most| score.is_some_and(|score| score <= most))
        };
        let matching: Vec<&Value> = rows.iter().filter(within).collect();
        let page: Vec<_> = matching.iter().skip(asked).take(self.page).collect();
        let more = asked + self.page < matching.len();
        let mut reply = json!({"items": page, "has_more": more});
        if self.paging == Paging::Cursor && more {
            let next = if has(Quirk::CursorLoops) { self.page } else { asked + self.page };
            reply["next_cursor"] = format!("c{}", next + usize::from(has(Quirk::SkipsARow))).into();
        }
        if self.counts {
            reply["total"] = matching.len().into();
        }
        if has(Quirk::LosesItsFirstRow) && more {
            rows.remove(0);
        }
        Ok(reply.to_string())
    }
}

#[test]
fn the_next_call_is_made_of_what_the_result_names() {
    let tool =
        r#"{"name":"list_items","inputSchema":{"properties":{"after":{"type":"string"},"limit":{"type":"integer"}}}}"#;
    for (arguments, result, next) in [
        ("{}", r#"{"results":ROWS(1..3),"paging":{"next":{"after":"4","link":"/items?after=4"}}}"#, r#"{"after":"4"}"#),
        ("{}", "ROWS(1..3)⏎<next-cursor>a~3</next-cursor>", r#"{"after":"a~3"}"#),
        (r#"{"limit":3}"#, "ROWS(1..3)", r#"{"limit":30}"#),
    ] {
        let read = Fixture::parse(String::new(), &format!("- | {tool} | {arguments} | {result}")).read();
        assert_eq!(sightline::narrow::proposals(&read)[0].call.arguments.to_string(), next);
    }
}

#[test]
fn a_numeric_cursor_is_followed_exactly() {
    let tool = r#"{"name":"list_items","inputSchema":{"properties":{"cursor":{"type":"integer"}}}}"#;
    let line = format!(r#"- | {tool} | {{}} | {{"items":ROWS(1..3),"next_cursor":7960607143101464577}}"#);
    let step = Plan::new(&Fixture::parse(String::new(), &line).read()).unwrap().step().unwrap();
    assert_eq!(step.call.arguments.to_string(), r#"{"cursor":7960607143101464577}"#);
}

/// The reference server with only the four fields that say nothing of how many rows match.
struct Uncounted(std::sync::Arc<Book>);

impl Tools for Uncounted {
    fn name(&self) -> &str {
        "uncounted"
    }

    fn definitions(&self) -> Vec<Value> {
        self.0.definitions()
    }

    fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        self.0.call(name, arguments).map(|reply| reply.replace("rows_in_filter", "unrelated_note"))
    }
}

#[test]
fn a_scattered_sample_of_very_few_rows_is_completed() {
    for budget in [600, 700, 900, 1200] {
        let book = Book::generated(Options { rows: 122, budget, scatter: true, ..Options::default() });
        let found = complete(&*book, &call_to(&*book, "get_sheet_summary", json!({"sheet_id": 2})));
        assert_eq!(found.boundary.summary(), "COMPLETE: all 122 rows (filters: none)", "{budget}");
    }
}

#[test]
fn a_filtered_prefix_with_no_count_is_not_read_twice() {
    let server = Uncounted(Book::generated(Options { rows: 20_000, ..Options::default() }));
    let filters = json!([{"columnName": "Status", "operator": "EQUAL", "columnValue": "Open"}]);
    let found = complete(&server, &call_to(&server, "get_sheet_summary", json!({"sheet_id": 2, "filters": filters})));
    let floor = rows_of(&found).len().div_ceil(found.first.rows().len());
    assert!(found.boundary.verdict.is_whole() && floor > 15, "{:?}", found.boundary);
    assert!(found.calls <= floor * 115 / 100 + 5, "{} calls for a floor of {floor}", found.calls);
}

#[test]
fn pages_whose_main_list_changes_prove_nothing() {
    let tool = r#"{"name":"list_folder","inputSchema":{"properties":{"cursor":{"type":"string"}}}}"#;
    let page = |arguments: &str, result: &str| {
        Fixture::parse(String::new(), &format!("- | {tool} | {arguments} | {result}")).read()
    };
    let first = page("{}", r#"{"files":ROWS(1..3),"folders":ROWS(11..11),"next_cursor":"b"}"#);
    let proves = |last: &str| prove(&first.population, &[&first, &page(r#"{"cursor":"b"}"#, last)]).is_ok();
    assert!(proves(r#"{"files":ROWS(4..5),"folders":ROWS(12..12),"next_cursor":null}"#));
    assert!(!proves(r#"{"files":ROWS(4..4),"folders":ROWS(12..14),"next_cursor":null}"#));
}

fn one_of<T: Clone + std::fmt::Debug + 'static>(values: &[T]) -> impl Strategy<Value = T> + use<T> {
    prop::sample::select(values.to_vec())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_sheet_is_whole_only_with_exactly_its_rows(
        rows in 0..160usize,
        budget in 900..5000usize,
        scatter: bool,
        counts: bool,
        filter in one_of(&[
            json!([]),
            json!([{"columnName": "Status", "operator": "EQUAL", "columnValue": "Open"}]),
            json!([{"columnName": "Due", "operator": "GREATER_THAN", "columnValue": "2026-06-01"}]),
        ]),
        fault in prop::option::of(one_of(&[
            Fault::NoFlag, Fault::WrongCounts, Fault::IgnoreFilters, Fault::SilentCut, Fault::ChangingData,
        ])),
    ) {
        let book = Book::generated(Options { rows, budget, scatter, fault, ..Options::default() });
        let call = call_to(&*book, "get_sheet_summary", json!({"sheet_id": 2, "filters": filter}));
        let found = if counts || fault.is_some() { complete(&*book, &call) } else { complete(&Uncounted(book), &call) };
        prop_assert!(found.boundary.verdict.is_whole() || fault.is_some(), "{:?}", found.boundary);
        if found.boundary.verdict.is_whole() {
            let unbounded = Book::generated(Options { rows, budget: usize::MAX / 2, ..Options::default() });
            let filters = if found.boundary.filters.is_empty() { json!([]) } else { filter };
            let truth = send(&*unbounded, &Call::new(&call.tool, json!({"sheet_id": 2, "filters": filters})));
            prop_assert_eq!(rows_of(&found), sorted(truth.rows().iter().map(|row| &**row)), "{:?}", found.boundary);
        }
    }

    #[test]
    fn keyless_rows_are_whole_only_with_every_repeat_blank_and_tie(
        cells in prop::collection::vec((prop::option::weighted(0.95, 0..12i64), 0..3u8), 0..30),
        page in 1..9usize,
        paging in one_of(&[Paging::Cursor, Paging::Offset, Paging::Bounds]),
        counts: bool,
        quirk in prop::option::of(one_of(&[
            Quirk::IgnoresArguments, Quirk::CursorLoops, Quirk::SkipsARow, Quirk::LosesItsFirstRow,
        ])),
    ) {
        let rows: Vec<Value> = cells.iter().map(|(score, team)| json!({"score": score, "team": format!("t{team}")})).collect();
        // Without a count, no client can see that a server dropped a row.
        let counts = counts || matches!(quirk, Some(Quirk::SkipsARow | Quirk::LosesItsFirstRow));
        let listing = Listing { rows: Mutex::new(rows.clone()), page, paging, counts, quirk };
        let found = complete(&listing, &call_to(&listing, "list_scores", json!({})));
        if found.boundary.verdict.is_whole() {
            prop_assert_eq!(rows_of(&found), sorted(&rows), "{:?}", found.boundary);
        } else {
            // Two equal pages in a row cannot be told from a server that ignores the position.
            let repeats = rows.chunks(page).zip(rows.chunks(page).skip(1)).any(|(one, next)| one == next);
            prop_assert!(quirk.is_some() || repeats || paging == Paging::Bounds, "{:?}", found.boundary);
        }
    }
}
