//! Read or write.

use serde_json::{Value, json};
use sightline::gate::Effect::{Depends, Read, Write};
use sightline::gate::{Policy, classify, classify_tool};
use sightline::request::{Call, Tool};

use super::{Fixture, assert_none};

#[test]
fn only_a_plain_read_passes() {
    assert_none(Fixture::table("tables/effects.txt").iter().filter_map(|fixture| {
        let found = classify(&fixture.call(), &Policy::default());
        fixture.mismatch(&format!("{:?} ({})", found.effect, found.reason).to_lowercase())
    }));
}

fn call(definition: Value, arguments: Value) -> Call {
    Call::new(&Tool::new(definition, &[]), arguments)
}

fn pinned(call: &Call, effect: sightline::gate::Effect) -> Policy {
    Policy { pins: vec![(call.tool.digest().into(), effect)], ..Policy::default() }
}

#[test]
fn a_pin_holds_until_the_definition_changes() {
    let (odd, plain) = (call(json!({"name": "lookabout"}), json!({})), call(json!({"name": "get_item"}), json!({})));
    let changed = call(json!({"name": "lookabout", "description": "New"}), json!({}));
    assert_eq!(classify(&odd, &pinned(&odd, Read)).effect, Read);
    assert_eq!(classify(&changed, &pinned(&odd, Read)).effect, Write);
    assert_eq!(classify(&plain, &pinned(&plain, Write)).effect, Write);
}

#[test]
fn trust_clears_only_what_the_server_marks_read_only() {
    let trusted = Policy { trusted: true, ..Policy::default() };
    let marked = call(json!({"name": "lookabout", "annotations": {"readOnlyHint": true}}), json!({}));
    assert_eq!(classify(&marked, &trusted).effect, Read);
    assert_eq!(classify(&call(json!({"name": "lookabout"}), json!({})), &trusted).effect, Write);
}

#[test]
fn neither_a_pin_nor_trust_clears_a_program_that_writes() {
    let schema = json!({"properties": {"sql": {"type": "string"}}});
    let tool = json!({"name": "query", "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    let delete = call(tool, json!({"sql": "DELETE FROM t"}));
    let policy = Policy { trusted: true, ..pinned(&delete, Read) };
    assert_eq!(classify(&delete, &policy).effect, Write);
    assert_eq!(classify_tool(&delete.tool, &policy).effect, Depends);
}
