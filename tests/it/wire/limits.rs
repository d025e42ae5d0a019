//! Servers that say too much, or say what must not be repeated.

use serde_json::json;

use super::rig::{Rig, assert_has, said};

#[test]
fn a_list_that_never_ends_is_refused_by_its_size() {
    let rig = Rig::new();
    assert_has(&rig.run(&["tools"], &rig.mock(&["-endless"])).exits(1).err, "over the limit of 32 MiB");
}

#[test]
fn a_flood_of_notifications_is_cut_and_the_answer_still_comes() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    assert_has(&said(&agent.call("get_odd", &json!({"chatter": 60_000}))), "café");
    let relayed = agent.finish().iter().filter(|message| message["method"] == "notifications/message").count();
    assert!((1000..60_000).contains(&relayed), "{relayed}");
}

#[test]
fn a_variable_is_hidden_in_errors_and_logs() {
    let (rig, given) = (Rig::new(), ["--env", "MOCK_GIVEN=hush-given"]);
    let failed = rig.run(&[&["call", "get_failure"][..], &given].concat(), &rig.mock(&[])).exits(1);
    assert_has(&failed.out, "no such row [hidden]");
    let mut agent = rig.proxy(&given, &rig.mock(&[]));
    agent.call("get_odd", &json!({"chatter": 1}));
    assert_eq!(agent.message(|message| message["method"] == "notifications/message").0["params"]["data"], "[hidden]");
}

#[test]
fn a_setting_that_is_also_data_stays_in_the_evidence() {
    let rig = Rig::new();
    let owner = rig.run(&["call", "get_sheet_summary", "--json", "--args", r#"{"sheet_id": 2}"#], &rig.sheets()).json();
    let project = owner["rows"][0]["Project"].as_str().unwrap();
    let mut agent = rig.proxy(&["--env", &format!("DEFAULT_WORK={project}")], &rig.sheets());
    agent.call("get_sheet_summary", &json!({"sheet_id": 2}));
    agent.begin("update_rows", &json!({"sheet_id": 2, "rows": [{"id": 1, "Project": "Other"}]}));
    assert!(project.len() >= 8);
    assert_eq!(rig.review(1).changes(), [format!("1  Project  {project} -> Other")]);
}
