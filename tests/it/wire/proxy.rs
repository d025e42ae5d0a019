//! What passes through the proxy, and what it holds.

use serde_json::{Value, json};
use sightline::journal::{JobState, now};

use super::rig::{Agent, BINARY, LEGACY, MODERN, Rig, approval, assert_has, data, eventually, said};

const NONE: [Value; 0] = [];

fn update() -> Value {
    json!({"sheet_id": 1, "rows": [{"id": 2, "Status": "Done"}]})
}

fn overdue() -> Value {
    json!({"sheet_id": 1, "filters": [{"columnName": "Status", "operator": "EQUAL", "columnValue": "Overdue"}]})
}

#[test]
fn a_read_passes_byte_for_byte() {
    let rig = Rig::new();
    let (_server, url) = rig.mock_on_http(&[]);
    let odd = r#"{"content": [{"text":"caf\u00e9 \/","type":"text"}],  "extra":{"n":1.50,"big":123456789012345678901234567890}}"#;
    for server in [rig.mock(&[]), url] {
        let mut agent = rig.proxy(&[], &server);
        let id = agent.begin("get_odd", &json!({}));
        let line = agent.message(|message| message["id"] == id).1;
        assert_eq!(line, format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{odd}}}"#));
    }
}

#[test]
fn a_partial_read_gains_one_block_whose_proposal_works() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    let reply = agent.call("get_sheet_summary", &json!({"sheet_id": 1}));
    let [rows, notice] = &reply["result"]["content"].as_array().unwrap()[..] else { panic!("{reply}") };
    assert_eq!(*rows, rig.received()[0]["result"]["content"][0]);
    let notice = notice["text"].as_str().unwrap();
    assert_has(notice, "SAMPLED");
    assert_has(notice, "of 40");
    let proposal = notice.lines().find_map(|line| serde_json::from_str::<Value>(&line[line.find('{')?..]).ok());
    let narrowed = agent.call("get_sheet_summary", &proposal.unwrap());
    assert_eq!(data(&narrowed)["is_sampled"], false);
    assert_eq!(narrowed["result"]["content"].as_array().unwrap().len(), 1);
}

#[test]
fn a_result_over_the_cap_is_saved_whole_and_privately() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::new();
    let reply = rig.proxy(&[], &rig.mock(&[])).call("get_large", &json!({}));
    let file = rig.path("state/results").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(reply["result"]["isError"], true);
    for part in ["OVER CAP", "50,002", "40,000", file.to_str().unwrap()] {
        assert_has(&said(&reply), part);
    }
    assert_eq!(std::fs::read_to_string(&file).unwrap().matches("word").count(), 10_000);
    for private in [file, rig.path("state/journal.db"), rig.path("state")] {
        assert_eq!(private.metadata().unwrap().permissions().mode() & 0o077, 0, "{private:?}");
    }
    assert_eq!(said(&rig.proxy(&["--cap", "0"], &rig.mock(&[])).call("get_large", &json!({}))).len(), 50_002);
}

#[test]
fn the_result_of_a_write_over_the_cap_is_no_error() {
    let (rig, write) = (Rig::new(), json!({"note": "x".repeat(500)}));
    let mut agent = rig.proxy(&["--cap", "100"], &rig.mock(&[]));
    let call = agent.begin("update_row", &write);
    rig.approve(1);
    let reply = agent.reply(call);
    assert_has(&said(&reply), "Do not repeat it");
    assert_ne!(reply["result"]["isError"], true);
    assert_eq!(rig.writes(), [write]);
}

#[test]
fn with_no_reviewer_a_write_stays_held_and_its_repeats_join() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0"], &rig.sheets());
    let reordered = json!({"rows": [{"Status": "Done", "id": 2}], "sheet_id": 1});
    for reply in [agent.call("update_rows", &update()), agent.call("update_rows", &reordered), agent.wait(1)] {
        assert_eq!(reply["result"]["isError"], true);
        assert_has(&said(&reply), "Ticket 1 is held for a person's approval, and was NOT executed");
    }
    assert_has(&said(&agent.wait(9)), "no ticket 9");
    agent.finish();
    assert_eq!(rig.journal.queue().unwrap().len(), 1);
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn an_approval_sends_once_for_all_who_wait_and_a_later_repeat_is_a_new_request() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    let calls = [(); 3].map(|()| agent.begin("update_rows", &update()));
    rig.ticket(1, "WAITING");
    agent.call("get_sheet_summary", &overdue());
    assert!(rig.review(1).approve("sure").is_none());
    assert_eq!(rig.writes(), NONE);
    rig.approve(1);
    let results = calls.map(|call| agent.reply(call)["result"].take());
    assert!(results.iter().all(|result| *result == results[0] && result["isError"] != true), "{results:?}");
    assert_eq!(agent.wait(1)["result"], results[0]);
    agent.begin("update_rows", &update());
    assert_eq!(rig.review(2).assessment.phrase(), "again");
    agent.finish();
    assert_eq!(rig.writes(), [update()]);
}

#[test]
fn a_denial_gives_its_reason_and_closes_no_sample() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    let sample = data(&agent.call("get_sheet_summary", &json!({"sheet_id": 1})));
    let gap = format!("{} of 40", sample["rows_actual"]);
    for ticket in [1, 2] {
        let call = agent.begin("update_rows", &update());
        assert_eq!(rig.review(ticket).assessment.phrase(), gap);
        rig.deny(ticket, "read the rest first");
        let told = said(&agent.reply(call));
        for part in ["DENIED", "NOT executed", "read the rest first", "SAMPLED"] {
            assert_has(&told, part);
        }
    }
    agent.call("get_sheet_summary", &overdue());
    agent.begin("update_rows", &update());
    assert_eq!(rig.review(3).assessment.phrase(), "yes");
    agent.finish();
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn a_cancellation_withdraws_the_write_once_nobody_waits() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    let calls = [(); 2].map(|()| agent.begin("update_rows", &update()));
    let review = rig.review(1);
    agent.call("get_columns", &json!({"sheet_id": 1}));
    agent.cancel(calls[0]);
    agent.call("get_columns", &json!({"sheet_id": 1}));
    rig.ticket(1, "WAITING");
    agent.cancel(calls[1]);
    rig.ticket(1, "WITHDRAWN");
    assert!(rig.journal.decide(&[(&review, approval(&review))], "reviewer", now()).is_err());
    assert!(agent.finish().iter().all(|message| calls.iter().all(|call| message["id"] != *call)));
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn an_approval_waits_for_an_agent_that_is_away_and_then_lapses() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0"], &rig.mock(&[]));
    for n in [1, 2] {
        agent.call("update_row", &json!({ "n": n }));
        rig.ticket(n, "AGENT AWAY");
        rig.approve(n);
    }
    agent.call("get_slow", &json!({"pause": 0.3}));
    rig.ticket(1, "APPROVED NOT SENT");
    assert_eq!(rig.writes(), NONE);
    assert_eq!(data(&agent.wait(1))["done"]["n"], 1);
    rig.age_approvals();
    assert_has(&said(&agent.wait(2)), "lapsed, and was NOT executed");
    agent.finish();
    assert_eq!(rig.writes(), [json!({"n": 1})]);
}

#[test]
fn a_slow_write_approved_at_the_last_moment_is_never_called_unexecuted() {
    let rig = Rig::new();
    let (mut agent, write) = (rig.proxy(&["--hold", "0"], &rig.mock(&[])), json!({"gate": rig.path("gate")}));
    agent.call("update_row", &write);
    rig.approve(1);
    let told = said(&agent.call("update_row", &write));
    assert_has(&told, "SENT, and is still running");
    assert!(!told.contains("NOT executed"));
    std::fs::write(rig.path("gate"), "").unwrap();
    rig.ticket(1, "DONE");
    assert_eq!(data(&agent.call("update_row", &write))["done"], write);
    agent.finish();
    assert_eq!(rig.writes(), [write]);
}

#[test]
fn a_sample_read_after_the_approval_voids_it() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0"], &rig.mock(&[]));
    agent.call("update_row", &json!({"id": 1}));
    rig.approve(1);
    agent.call("get_sample", &json!({}));
    assert_has(&said(&agent.wait(1)), "voided");
    assert_eq!(rig.review(1).assessment.phrase(), "2 of 90");
    agent.finish();
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn evidence_crosses_proxies_and_never_agents() {
    for (ours, theirs) in [(&["--agent", "one"][..], ["--agent", "two"]), (&[], ["--agent", "two"])] {
        let rig = Rig::new();
        let (mut reader, mut writer) = (rig.proxy(ours, &rig.mock(&[])), rig.proxy(ours, &rig.sheets()));
        let mut other = rig.proxy(&theirs, &rig.sheets());
        reader.call("get_sample", &json!({}));
        writer.begin("update_rows", &update());
        assert_eq!(rig.review(1).assessment.phrase(), "2 of 90");
        other.begin("update_rows", &update());
        assert_eq!(rig.review(2).assessment.phrase(), "unseen");
        assert_has(&said(&other.wait(1)), "no ticket 1 of yours");
        assert_has(&said(&reader.wait(1)), "wait for it there");
        assert_eq!(rig.writes(), NONE);
    }
}

#[test]
fn a_reviewer_completes_the_read_on_the_connection_of_the_agent() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.sheets());
    agent.call("get_sheet_summary", &json!({"sheet_id": 1}));
    agent.begin("update_rows", &update());
    let before = rig.review(1);
    rig.journal.request_job(&rig.ticket(1, "WAITING"), before.assessment.cited().map(|it| &it.evidence)).unwrap();
    let ended = || rig.journal.job_state(1).unwrap().filter(|state| !matches!(state, JobState::Running(_)));
    assert_eq!(eventually("the completion", ended), JobState::Done);
    let after = rig.review(1);
    assert!(!after.findings[0].nothing_missed);
    assert_eq!(after.assessment.phrase(), before.assessment.phrase());
    assert_eq!(rig.writes(), NONE);
}

/// Runs `check` with each era of agent on each era and transport of server.
fn in_every_era(transports: &[&str], check: impl Fn(&Rig, &mut Agent, &str)) {
    for (version, flags) in [(LEGACY, &[][..]), (LEGACY, &["-modern"]), (MODERN, &[]), (MODERN, &["-modern"])] {
        for transport in transports {
            println!("{version} agent, {flags:?} server, {transport}");
            let rig = Rig::new();
            let http = (*transport == "http").then(|| rig.mock_on_http(flags));
            let server = http.as_ref().map_or(rig.mock(flags), |(_, url)| url.clone());
            check(&rig, &mut Agent::start(rig.program(BINARY).arg("proxy").args(server), version), version);
        }
    }
}

#[test]
fn reads_writes_meta_and_progress_cross_between_the_eras() {
    in_every_era(&["stdio", "http"], |rig, agent, version| {
        assert_has(&agent.greeting["result"].to_string(), version);
        let tools = agent.request("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!((tools.as_array().unwrap().len(), &tools[11]["name"]), (12, &json!("sightline_wait")));
        let meta = json!({"progressToken": "mine", "trace": "t1"});
        let read = agent.request("tools/call", json!({"name": "get_slow", "arguments": {"steps": 1}, "_meta": meta}));
        assert_eq!(read["result"]["resultType"] == "complete", version == MODERN);
        assert_eq!(agent.message(|message| message["params"]["progressToken"] == "mine").0["params"]["progress"], 1);
        assert_eq!(rig.message(|message| message["params"]["name"] == "get_slow")["params"]["_meta"]["trace"], "t1");

        let meta = json!({"progressToken": 7, "trace": "t2"});
        let call = agent.send("tools/call", json!({"name": "update_row", "arguments": {"n": 1}, "_meta": meta}));
        assert_has(&agent.message(|message| message["params"]["progressToken"] == 7).1, "Ticket 1 is waiting");
        rig.approve(1);
        assert_eq!(data(&agent.reply(call))["done"]["n"], 1);
        assert_eq!(rig.message(|message| message["params"]["name"] == "update_row")["params"]["_meta"]["trace"], "t2");
        assert_eq!(rig.writes(), [json!({"n": 1})]);
    });
}

#[test]
fn a_question_during_a_write_reaches_the_agent_and_continues_the_same_write() {
    in_every_era(&["stdio"], |rig, agent, version| {
        let (mut params, answer) =
            (json!({"name": "update_row", "arguments": {"ask": true}}), json!({"action": "accept", "content": {}}));
        let mut call = agent.send("tools/call", params.clone());
        rig.approve(1);
        if version == MODERN {
            let interim = agent.reply(call)["result"].take();
            let key = interim["inputRequests"].as_object().unwrap().keys().next().unwrap();
            params["requestState"] = interim["requestState"].clone();
            params["inputResponses"] = json!({ key: answer });
            call = agent.send("tools/call", params.clone());
        } else {
            let question = agent.message(|message| message["method"] == "elicitation/create").0;
            agent.write(json!({"id": question["id"], "result": answer}));
        }
        assert_eq!(data(&agent.reply(call)), answer);
        if version == MODERN {
            assert_eq!(agent.request("tools/call", params)["error"]["code"], -32602);
        }
        let is_start = |call: &&Value| call["method"] == "tools/call" && call["params"]["requestState"].is_null();
        assert_eq!(rig.received().iter().filter(is_start).count(), 1);
    });
}

#[test]
fn a_journal_that_cannot_be_written_sends_nothing() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0"], &rig.mock(&[]));
    agent.call("update_row", &json!({"n": 1}));
    rig.approve(1);
    for table in ["decisions", "reads"] {
        rig.sql(&format!(
            "CREATE TRIGGER {table}_full BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END"
        ));
    }
    for reply in [agent.wait(1), agent.call("update_row", &json!({"n": 2})), agent.call("get_sample", &json!({}))] {
        assert_eq!(reply["result"]["isError"], true);
        assert_has(&said(&reply), "cannot write the journal");
    }
    agent.finish();

    std::fs::create_dir_all(rig.path("broken/journal.db")).unwrap();
    let mut agent = rig.proxy(&["--home", "broken"], &rig.mock(&[]));
    assert_has(&agent.call("update_row", &json!({"n": 3}))["error"].to_string(), "cannot open the journal");
    agent.finish();
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn read_only_refuses_a_write_even_if_it_was_approved() {
    let rig = Rig::new();
    rig.proxy(&["--hold", "0"], &rig.mock(&[])).call("update_row", &json!({}));
    rig.approve(1);
    let mut agent = rig.proxy(&["--read-only"], &rig.mock(&[]));
    for reply in [agent.call("update_row", &json!({})), agent.wait(1)] {
        assert_has(&said(&reply), "read-only");
    }
    agent.finish();
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn bad_messages_from_the_agent_get_errors_and_the_proxy_goes_on() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    agent.write_line("");
    agent.write_line("{not json");
    agent.message(|message| message["error"]["code"] == -32700);
    agent.write(json!({"method": "tools/call", "params": {"name": "update_row"}}));
    assert_eq!(agent.request("rows/delete", json!({}))["error"]["code"], -32601);
    assert_eq!(agent.request("tools/call", json!([]))["error"]["code"], -32602);
    for params in [json!({}), json!({"name": "update_row", "arguments": [1]}), json!({"name": "get_od"})] {
        assert_eq!(agent.request("tools/call", params)["result"]["isError"], true);
    }
    assert_has(&said(&agent.request("tools/call", json!({"name": "get_odd", "_meta": 5}))), "café");
    agent.finish();
    assert_eq!(rig.writes(), NONE);
}

#[test]
fn a_changed_tool_voids_the_approval() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0"], &rig.mock(&[]));
    agent.call("update_row", &json!({}));
    rig.approve(1);
    std::fs::write(rig.path("changed"), "").unwrap();
    assert_has(&said(&agent.wait(1)), "voided");
    assert_eq!(rig.writes(), NONE);
    rig.approve(1);
    agent.wait(1);
    assert_eq!(rig.writes(), [json!({})]);
}

#[test]
fn a_server_that_stalls_before_the_sending_does_not_stretch_the_hold() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--hold", "0", "--timeout", "600"], &rig.mock(&[]));
    agent.call("update_row", &json!({}));
    rig.approve(1);
    std::fs::write(rig.path("stall"), "").unwrap();
    assert_has(&said(&agent.wait(1)), "is approved, and was NOT executed yet");
    std::fs::remove_file(rig.path("stall")).unwrap();
    agent.call("get_odd", &json!({}));
    assert_eq!(rig.writes(), NONE);
    agent.wait(1);
    assert_eq!(rig.writes(), [json!({})]);
}

#[test]
fn a_write_can_be_cancelled_after_it_carried_the_question_of_another_call() {
    let rig = Rig::new();
    let mut agent = Agent::start(rig.program(BINARY).args(["proxy", "--hold", "600"]).args(rig.mock(&[])), MODERN);
    let read = agent.begin("get_answer", &json!({"gate": rig.path("gate")}));
    let write = agent.begin("update_row", &json!({}));
    rig.ticket(1, "WAITING");
    std::fs::write(rig.path("gate"), "").unwrap();
    let state = agent.reply(write)["result"]["requestState"].take();
    let answers = json!({"question": {"action": "decline"}});
    let retry =
        agent.send("tools/call", json!({"name": "update_row", "requestState": state, "inputResponses": answers}));
    assert_eq!(data(&agent.reply(read))["action"], "decline");
    agent.cancel(retry);
    rig.ticket(1, "WITHDRAWN");
    assert_eq!(rig.writes(), NONE);
}
