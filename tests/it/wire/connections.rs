//! Servers that are untidy, slow or gone, and the exit statuses that report them.

use serde_json::{Value, json};

use super::rig::{Agent, BINARY, LEGACY, Ran, Rig, assert_has, data, eventually, said};

#[test]
fn split_and_joined_messages_a_banner_and_a_paged_list_are_all_read() {
    let rig = Rig::new();
    let tools = rig.run(&["tools", "--json"], &rig.mock(&["-sloppy"])).exits(0).json();
    let effects: Vec<_> = tools.as_array().unwrap().iter().map(|tool| tool["effect"].as_str().unwrap()).collect();
    assert_eq!(effects, [&["read"; 10][..], &["write"]].concat());
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
    let proxied = Ran::of(rig.program(BINARY).arg("proxy").args(rig.mock(&["-sloppy"])), ping).exits(0);
    assert_has(&proxied.err, "Mock server is listening");
    assert!(!proxied.out.contains("listening"));
}

#[test]
fn numbers_are_sent_exactly() {
    let (rig, text) = (Rig::new(), r#"{"id":7960607143101464576,"wide":123456789012345678901234567890,"price":1.10}"#);
    rig.run(&["call", "get_slow", "--args", text], &rig.mock(&[])).exits(0);
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    let call = agent.begin("update_row", &serde_json::from_str(text).unwrap());
    rig.approve(1);
    agent.reply(call);
    assert_eq!(std::fs::read_to_string(rig.path("received")).unwrap().matches(text).count(), 2);
}

#[test]
fn arguments_variables_and_the_folder_are_passed_as_given() {
    let rig = Rig::new();
    let flags = ["--json", "two words", "", "--", "$HOME"];
    let args = ["call", "get_setup", "--json", "--env", "MOCK_PAIR=a=b", "--cwd", "state"];
    let setup = data(&rig.run(&args, &rig.mock(&flags)).exits(0).json());
    assert_eq!((&setup["flags"], &setup["env"]), (&json!(flags), &json!({"MOCK_PAIR": "a=b"})));
    assert_eq!(setup["cwd"], json!(rig.path("state").canonicalize().unwrap()));
}

#[test]
fn progress_outlives_the_timeout_and_silence_is_cancelled() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&["--timeout", "2"], &rig.mock(&[]));
    let (slow, silent) = (agent.begin("get_slow", &json!({"steps": 25})), agent.begin("get_nothing", &json!({})));
    assert_has(&said(&agent.reply(silent)), "--timeout");
    assert_eq!(data(&agent.reply(slow))["done"]["steps"], 25);
    let cancelled = rig.message(|message| message["method"] == "notifications/cancelled")["params"].take();
    assert_eq!(cancelled["requestId"], rig.message(|message| message["params"]["name"] == "get_nothing")["id"]);
    assert_has(&said(&agent.call("get_odd", &json!({}))), "café");
}

#[test]
fn the_cancellation_of_a_read_reaches_the_server() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    let call = agent.begin("get_nothing", &json!({}));
    let sent = rig.message(|message| message["params"]["name"] == "get_nothing");
    agent.cancel(call);
    assert_eq!(
        rig.message(|message| message["method"] == "notifications/cancelled")["params"]["requestId"],
        sent["id"]
    );
}

#[test]
fn an_http_failure_after_a_write_never_repeats_it_and_the_next_read_works() {
    for flags in [&[][..], &["-modern"]] {
        let rig = Rig::new();
        let (_server, url) = rig.mock_on_http(flags);
        let (mut agent, writes) = (rig.proxy(&[], &url), [404, 500, 307].map(|status| json!({ "status": status })));
        for (ticket, write) in (1..).zip(&writes) {
            let call = agent.begin("update_row", write);
            rig.approve(ticket);
            assert_has(&said(&agent.reply(call)), "outcome is UNKNOWN");
            assert_has(&said(&agent.call("get_odd", &json!({}))), "café");
        }
        assert_has(&said(&agent.call("get_odd", &json!({"status": 500}))), "HTTP 500");
        assert_has(&said(&agent.call("get_odd", &json!({}))), "café");
        agent.finish();
        assert_eq!(rig.writes(), writes);
    }
}

#[test]
fn a_killed_proxy_leaves_no_child() {
    let rig = Rig::new();
    // The shell stays behind its server, and reads no input that could close.
    let shell = ["--", "sh", "-c", r#"sleep 600 & echo $$ $! > pids; "$@"; wait"#, "sh"].map(String::from);
    let mut agent = rig.proxy(&[], &[&shell, &rig.mock(&[])[1..]].concat());
    let server = data(&agent.call("get_setup", &json!({})))["pid"].take();
    let pids = format!("{} {server}", std::fs::read_to_string(rig.path("pids")).unwrap());
    let running = || {
        let mut system = sysinfo::System::new();
        let pids: Vec<sysinfo::Pid> = pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect();
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&pids), true);
        let processes = pids.iter().filter_map(|pid| system.process(*pid));
        processes.filter(|process| process.status() != sysinfo::ProcessStatus::Zombie).count()
    };
    assert_eq!(running(), 3);
    agent.kill();
    eventually("the children's end", || (running() == 0).then_some(()));
}

#[test]
fn a_server_that_is_missing_dead_mute_or_malformed_is_named_as_such() {
    let rig = Rig::new();
    let command = |words: &[&str]| words.iter().map(|word| (*word).to_owned()).collect::<Vec<_>>();
    let cases = [
        (&["tools"][..], command(&["--", "./absent"]), "no such command"),
        (&["tools"], command(&["--", "sh", "-c", "echo bad licence >&2; exit 9"]), "bad licence"),
        (&["tools", "--timeout", "0.3"], rig.mock(&["-mute"]), "did not answer the handshake"),
        (&["call", "get_crash"], rig.mock(&[]), "out of cheese"),
        (&["call", "get_broken"], rig.mock(&[]), "malformed"),
        (&["call", "get_od"], rig.mock(&[]), "get_odd"),
    ];
    for (args, server, cause) in cases {
        assert_has(&rig.run(args, &server).exits(1).err, cause);
    }
}

#[test]
fn a_malformed_reply_fails_only_its_own_call() {
    let rig = Rig::new();
    let mut agent = rig.proxy(&[], &rig.mock(&[]));
    let other = agent.begin("get_odd", &json!({"gate": rig.path("gate")}));
    assert_has(&said(&agent.call("get_broken", &json!({}))), "malformed");
    std::fs::write(rig.path("gate"), "").unwrap();
    assert_has(&said(&agent.reply(other)), "café");
}

#[test]
fn the_exit_status_of_call_follows_the_result() {
    let rig = Rig::new();
    let (sheets, mock, sheet) = (rig.sheets(), rig.mock(&[]), r#"{"sheet_id":1}"#);
    let delete = r#"{"sheet_id":1,"row_ids":[1]}"#;
    let cases = [
        (&["get_columns", "--args", sheet][..], &sheets, 0),
        (&["get_sheet_summary", "--args", sheet], &sheets, 3),
        (&["get_sheet_summary", "--args", r#"{"sheet_id":"one"}"#], &sheets, 2),
        (&["get_sheet_summary", "--args", "[1]"], &sheets, 2),
        (&["get_sheet_summary"], &Vec::new(), 2),
        (&["delete_rows", "--args", delete], &sheets, 4),
        (&["delete_rows", "--args", delete, "--all"], &sheets, 4),
        (&["delete_rows", "--args", delete, "--read-only"], &sheets, 4),
        (&["get_failure"], &mock, 1),
        (&["get_odd"], &mock, 0),
        (&["get_odd", "--require-complete"], &mock, 3),
    ];
    for (args, server, status) in cases {
        println!("{args:?}");
        rig.run(&[&["call"], args].concat(), server).exits(status);
    }
    let all = rig.run(&["call", "get_sheet_summary", "--args", sheet, "--all", "--json"], &sheets).exits(0).json();
    assert_eq!((&all["boundary"]["verdict"], all["rows"].as_array().unwrap().len()), (&json!("complete"), 40));
    assert!(rig.writes().is_empty() && rig.journal.queue().unwrap().is_empty());
}

#[test]
fn secrets_stay_out_of_the_journal_even_if_the_server_repeats_them() {
    let rig = Rig::new();
    let mut command = rig.program(BINARY);
    command.env("MOCK_TOKEN", "hush-inherited").args(["proxy", "--env", "MOCK_GIVEN=hush-given"]);
    let mut agent = Agent::start(command.args(rig.mock(&["--api-key", "hush-argument"])), LEGACY);
    assert_eq!(said(&agent.call("get_setup", &json!({}))).matches("hush-").count(), 3);
    agent.finish();
    let (_server, mut url) = rig.mock_on_http(&[]);
    url[1].push_str("?token=hush-query");
    rig.run(&["call", "get_odd", "--header", "Authorization: Bearer hush-header"], &url).exits(0);
    rig.message(|message: &Value| message["authorization"] == "Bearer hush-header");

    assert_eq!(rig.run(&["log", "--json"], &[]).exits(0).out.lines().count(), 2);
    // Closing a handle on the database would drop this process's locks on it, so another process reads the files.
    let search = |word| Ran::of(rig.program("grep").args(["-rl", word, "state"]), "");
    search("get_setup").exits(0);
    for word in ["hush-", "mock.py", "127.0.0.1"] {
        search(word).exits(1);
    }
}

#[test]
fn a_credential_in_a_result_is_hidden_and_a_setting_is_not() {
    let rig = Rig::new();
    let server = rig.mock(&["--api-key", "hush-argument"]);
    let call = ["call", "get_setup", "--json", "--env", "MOCK_TOKEN=hush-token", "--env", "MOCK_GIVEN=plain-setting"];
    let printed = rig.run(&call, &server).exits(0).out;
    assert!(!printed.contains("hush-") && printed.contains("plain-setting"), "{printed}");
}

#[test]
fn the_old_sse_transport_is_found_and_carries_a_write_once() {
    let rig = Rig::new();
    let (_server, url) = rig.mock_on_http(&["-sse"]);
    let mut agent = rig.proxy(&[], &url);
    let call = agent.begin("update_row", &json!({"n": 1}));
    rig.approve(1);
    assert_eq!(data(&agent.reply(call))["done"]["n"], 1);
    agent.finish();
    assert_eq!(rig.writes(), [json!({"n": 1})]);
}
