//! No order of events, and no crowd, sends a write without approval or twice.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use sightline::journal::{Decision, Filter, State, now};

use super::rig::{Rig, approval, assert_has, data, eventually, open_journal, said};

const SEEDS: u64 = 6;
const STEPS: usize = 70;

#[test]
fn a_server_that_dies_during_a_write_leaves_its_outcome_unknown() {
    let (rig, write) = (Rig::new(), json!({"crash": true}));
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    let call = agent.begin("update_row", &write);
    rig.approve(1);
    assert_has(&said(&agent.reply(call)), "outcome is UNKNOWN");
    rig.ticket(1, "OUTCOME UNKNOWN");
    assert_has(&said(&agent.call("get_odd", &json!({}))), "café");
    agent.begin("update_row", &write);
    assert_eq!(rig.review(2).assessment.phrase(), "again");
    agent.finish();
    assert_eq!(rig.writes(), [write]);
}

#[test]
fn a_proxy_killed_during_a_write_leaves_its_outcome_unknown() {
    let rig = Rig::new();
    let (mut agent, write) = (rig.proxy(&[], &rig.mock(&[])), json!({"gate": rig.path("never")}));
    agent.begin("update_row", &write);
    rig.approve(1);
    rig.message(|message| message["params"]["name"] == "update_row");
    agent.kill();
    rig.ticket(1, "OUTCOME UNKNOWN");
    assert_has(&rig.run(&["log"], &[]).exits(0).out, "ticket 1 OUTCOME UNKNOWN");
    assert_has(&said(&rig.proxy(&[], &rig.mock(&[])).call("update_row", &write)), "outcome is UNKNOWN");
    assert_eq!(rig.writes(), [write]);
}

#[test]
fn a_write_that_times_out_has_an_unknown_outcome() {
    let rig = Rig::new();
    let (mut agent, write) = (rig.proxy(&["--timeout", "2"], &rig.mock(&[])), json!({"gate": rig.path("never")}));
    let call = agent.begin("update_row", &write);
    rig.approve(1);
    assert_has(&said(&agent.reply(call)), "outcome is UNKNOWN");
    agent.finish();
    assert_eq!(rig.writes(), [write]);
}

#[test]
fn seeded_orders_send_no_write_without_its_own_approval() {
    let seeds = std::env::var("SIGHTLINE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    assert!((0..seeds).map(play).sum::<usize>() > 0, "no order sent anything");
}

/// Plays one order on two proxies of one agent, checks it, and returns the number of writes sent.
fn play(seed: u64) -> usize {
    println!("seed {seed}");
    let (rig, mut dice) = (Rig::new(), fastrand::Rng::with_seed(seed));
    let start = || rig.proxy(&["--hold", "0.1"], &rig.mock(&[]));
    let write = |n: usize| json!({"n": n, "pause": 0.03});
    let (mut agents, mut told) = (vec![start(), start()], Vec::new());
    let (mut calls, mut fresh, mut approved) = ([0; 2], 1, HashMap::new());
    for _ in 0..STEPS {
        let (side, queue) = (dice.usize(..2), rig.journal.queue().unwrap());
        let held: Vec<_> = queue.iter().filter(|ticket| ticket.state == State::Held).collect();
        let review = dice.choice(held).map(|ticket| rig.journal.review(ticket, None).unwrap());
        match (dice.u8(..24), review) {
            (0..3, _) => {
                fresh += 1;
                calls[side] = agents[side].begin("update_row", &write(fresh));
            }
            (3..6, _) => calls[side] = agents[side].begin("update_row", &write(fresh - dice.usize(..2))),
            (6..9, _) => {
                let ticket = dice.choice(&queue).map_or(1, |ticket| ticket.id);
                calls[side] = agents[side].begin("sightline_wait", &json!({ "ticket": ticket }));
            }
            (9..11, _) => agents[side].cancel(calls[side]),
            (11..19, Some(review)) => {
                let decided = rig.journal.decide(&[(&review, approval(&review))], "reviewer", now());
                approved
                    .extend(decided.is_ok().then(|| (review.request.ticket, review.request.call.arguments.clone())));
            }
            (19, Some(review)) => drop(rig.journal.decide(&[(&review, Decision::Deny("no".into()))], "other", now())),
            (20, _) => rig.age_approvals(),
            (21, _) => drop(agents[side].begin("get_crash", &json!({}))),
            (22, _) => {
                told.extend(agents.remove(side).kill());
                agents.insert(side, start());
            }
            _ => {}
        }
        std::thread::sleep(Duration::from_millis(dice.u64(..15)));
    }
    told.extend(agents.into_iter().flat_map(|agent| agent.finish()));

    let (writes, tickets): (_, Vec<_>) = (rig.writes(), (1..).map_while(|id| rig.journal.ticket(id).ok()).collect());
    for arguments in (0..=fresh).map(write) {
        let sent = |states: &[State]| {
            let own = tickets.iter().filter(|ticket| approved.get(&ticket.id) == Some(&arguments));
            own.filter(|ticket| states.contains(&ticket.state)).count()
        };
        let arrived = writes.iter().filter(|write| **write == arguments).count();
        let allowed = sent(&[State::Done])..=sent(&[State::Done, State::Unknown]);
        assert!(allowed.contains(&arrived), "{arguments} arrived {arrived} times: {tickets:#?}");
    }
    for ticket in &tickets {
        assert_ne!(ticket.state, State::Sent, "a lost answer is not named");
        let sendings = Filter { ticket: Some(ticket.id), kind: Some("sent".into()), ..Filter::default() };
        assert!(rig.journal.timeline(&sendings).unwrap().len() <= usize::from(approved.contains_key(&ticket.id)));
        if matches!(ticket.state, State::Done | State::Unknown) {
            let endings = ["is withdrawn", "is lapsed", "was DENIED", "was NOT"];
            let denies =
                |text: &String| endings.iter().any(|end| text.contains(&format!("Ticket {} {end}", ticket.id)));
            assert_eq!(told.iter().map(Value::to_string).find(denies), None);
        }
    }
    writes.len()
}

#[test]
fn twenty_proxies_and_two_reviewers_settle_two_hundred_writes() {
    let rig = Rig::new();
    let mut agents: Vec<_> =
        (0..20).map(|at| rig.proxy(&["--hold", "600", "--agent", &format!("a{at}")], &rig.mock(&[]))).collect();
    let calls: Vec<_> = (0..200).map(|n| agents[n % 20].begin("update_row", &json!({ "n": n }))).collect();
    let queue = eventually("200 tickets", || Some(rig.journal.queue().unwrap()).filter(|queue| queue.len() == 200));
    assert!(rig.writes().is_empty());
    let decide_all = |who: &str| {
        let journal = open_journal(&rig.path("state"));
        let decided = queue.iter().filter(|ticket| {
            let review = journal.review(ticket, None).unwrap();
            let is_even = review.request.call.arguments["n"].as_u64().unwrap().is_multiple_of(2);
            let decision = if is_even { approval(&review) } else { Decision::Deny("odd".into()) };
            let refused = journal.decide(&[(&review, decision)], who, now()).err();
            refused.inspect(|error| assert_has(&error.to_string(), "no longer held")).is_none()
        });
        decided.count()
    };
    let decided = std::thread::scope(|scope| {
        let second = scope.spawn(|| decide_all("second"));
        decide_all("first") + second.join().unwrap()
    });
    assert_eq!(decided, 200);
    for (n, call) in calls.into_iter().enumerate() {
        match (agents[n % 20].reply(call), n % 2) {
            (reply, 0) => assert_eq!(data(&reply)["done"]["n"], n),
            (reply, _) => assert_has(&said(&reply), "DENIED"),
        }
    }
    let mut arrived: Vec<_> = rig.writes().iter().map(|write| write["n"].as_u64().unwrap()).collect();
    arrived.sort_unstable();
    assert_eq!(arrived, (0..200).step_by(2).collect::<Vec<_>>());
}
