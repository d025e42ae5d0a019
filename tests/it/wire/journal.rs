//! The journal when it is damaged, old, or holds a set.

use serde_json::{Value, json};
use sightline::journal::now;

use super::rig::{Rig, approval, assert_has};

#[test]
fn a_damaged_journal_is_named_and_left_as_it_is() {
    let rig = Rig::new();
    std::fs::create_dir(rig.path("broken")).unwrap();
    std::fs::write(rig.path("broken/journal.db"), "x".repeat(5000)).unwrap();
    assert_has(&rig.run(&["call", "update_row", "--home", "broken"], &rig.mock(&[])).exits(1).err, "Move it aside");
    assert_eq!((rig.writes().len(), std::fs::read(rig.path("broken/journal.db")).unwrap()), (0, vec![b'x'; 5000]));
}

#[test]
fn pruning_spares_what_is_cited_and_comes_back_for_what_a_running_agent_needed() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    for tool in ["get_sample", "get_sample", "get_odd"] {
        agent.call(tool, &json!({}));
    }
    let call = agent.begin("update_row", &json!({"id": 1}));
    rig.deny(1, "no");
    agent.reply(call);
    let prune = |before| rig.journal.prune(4, before, i64::MAX / 2).unwrap();
    assert_eq!(prune(i64::MAX), 0);
    agent.finish();
    assert_eq!((prune(0), prune(i64::MAX), prune(i64::MAX)), (0, 2, 0));
    let [first, cited] = [1, 2].map(|id| rig.journal.read(id).unwrap().read);
    assert_eq!((first.rows().len(), cited.rows().len()), (0, 2));
    assert_eq!(first.boundary.summary(), cited.boundary.summary());
}

#[test]
fn a_set_is_sent_in_the_order_of_its_tickets() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    let writes: Vec<Value> =
        (1..=8).map(|n| json!({"sheet_id": 1, "rows": [{"id": 1, "Status": format!("v{n}")}]})).collect();
    let (mut calls, mut reviews) = (Vec::new(), Vec::new());
    for (ticket, write) in (1..).zip(&writes) {
        calls.push(agent.begin("update_rows", write));
        rig.ticket(ticket, "WAITING");
        reviews.push(rig.review(ticket));
    }
    let decisions: Vec<_> = reviews.iter().rev().map(|review| (review, approval(review))).collect();
    rig.journal.decide(&decisions, "reviewer", now()).unwrap();
    calls.into_iter().for_each(|call| drop(agent.reply(call)));
    assert_eq!(rig.writes(), writes);
}
