//! What the proxy carries beside plain tool calls, and the commands that set a server up.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::rig::{BINARY, Rig, Running, assert_has, data};

#[test]
fn resources_prompts_completion_and_list_changes_are_relayed() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    for method in ["resources/list", "resources/read", "resources/subscribe", "prompts/get", "completion/complete"] {
        assert_eq!(agent.request(method, json!({"uri": "a:b"}))["result"], json!({"asked": method, "with": "a:b"}));
    }
    agent.message(|message| message["method"] == "notifications/resources/list_changed");
    assert_eq!(agent.request("resources/delete", json!({}))["error"]["code"], -32601);
    assert!(rig.received().iter().all(|message| message["method"] != "resources/delete"));
}

#[test]
fn a_write_that_becomes_a_task_is_followed_and_sent_once() {
    for flags in [&[][..], &["-modern"]] {
        let rig = Rig::new();
        let mut agent = rig.proxy(&[], &rig.mock(flags));
        let call = agent.begin("update_row", &json!({"task": true}));
        rig.approve(1);
        assert_eq!(data(&agent.reply(call)), "finished");
        assert_eq!(rig.writes(), [json!({"task": true})]);
    }
}

#[test]
fn conversations_that_name_themselves_keep_their_evidence_apart() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    agent.request("tools/call", json!({"name": "get_sample", "_meta": {"threadId": "one"}}));
    for (ticket, thread, grade) in [(1, "two", "UNSEEN ROWS"), (2, "one", "SAMPLED")] {
        agent.send("tools/call", json!({"name": "update_row", "arguments": {"id": 1}, "_meta": {"threadId": thread}}));
        assert_eq!(rig.review(ticket).assessment.label(), grade);
    }
}

#[test]
fn a_pin_is_kept_in_the_configuration_and_can_be_taken_back() {
    let rig = Rig::new();
    for (effect, status) in [("write", 4), ("none", 0)] {
        rig.run(&["pin", "get_odd", effect], &rig.mock(&[])).exits(0);
        rig.run(&["call", "get_odd"], &rig.mock(&[])).exits(status);
    }
    assert_has(&rig.run(&["pin", "update_row", "read"], &rig.mock(&[])).exits(0).err, "sent with no approval");
}

#[test]
fn the_reference_server_answers_on_http_in_both_eras() {
    let rig = Rig::new();
    let mut child =
        rig.program(BINARY).args(["serve", "--http", "--rows", "900"]).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let (_server, url) = (Running(child), ["--url".into(), line.rsplit(' ').next().unwrap().to_owned()]);
    for revision in ["2026-07-28", "2025-03-26"] {
        let args =
            ["call", "get_sheet_summary", "--args", r#"{"sheet_id":2}"#, "--all", "--json", "--protocol", revision];
        assert_eq!(rig.run(&args, &url).exits(0).json()["rows"].as_array().unwrap().len(), 900);
    }
}
