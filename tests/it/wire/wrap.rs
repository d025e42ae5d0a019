//! `wrap` and `unwrap` on other clients' files, in a scratch home.

use std::fs::read_to_string;

use serde_json::{Value, json};
use sightline::config::hosts::HostFile;

use super::rig::{Agent, BINARY, LEGACY, Ran, Rig, assert_has, said};

const CURSOR: &str = ".cursor/mcp.json";
const CODEX: &str = ".codex/config.toml";

fn with_file(rig: &Rig, name: &str, text: &str) {
    std::fs::create_dir_all(rig.path(name).parent().unwrap()).unwrap();
    std::fs::write(rig.path(name), text).unwrap();
}

fn confirmed(rig: &Rig, command: &str) -> Ran {
    Ran::of(rig.program(BINARY).arg(command), "y\ny\n")
}

fn entries(rig: &Rig, name: &str) -> Vec<Value> {
    let file = HostFile { host: "host", path: rig.path(name), in_project: false };
    file.read().unwrap().into_iter().map(|entry| entry.value).collect()
}

#[test]
fn local_servers_come_back_byte_for_byte() {
    let jsonc = r#"{
  // Servers for work.
  "mcpServers": {
    "files": {
      "command": "npx", // pinned below
      "args": [
        "-y", // no prompt
        "files@1"
      ],
      "env": { "TOKEN": "hush-value" },
    },
    "inline": { "command": "uvx", "args": ["git", "--", "."] },
    "bare": {
      "command": "bare"
    }
  }
}
"#;
    let toml = r#"model = "small" # cheap

# Servers for work.
[mcp_servers.files]
command = "npx" # pinned below
args = ["-y", "files@1"]

[mcp_servers.files.env]
TOKEN = "hush-value"

[mcp_servers.bare]
command = "bare"
"#;
    for ending in ["\n", "\r\n"] {
        let (rig, files) = (Rig::new(), [(CURSOR, jsonc.replace('\n', ending)), (CODEX, toml.replace('\n', ending))]);
        let assert_original = || files.iter().for_each(|it| assert_eq!(read_to_string(rig.path(it.0)).unwrap(), it.1));
        files.iter().for_each(|(name, text)| with_file(&rig, name, text));
        rig.run(&["wrap"], &[]).exits(0);
        assert_original();
        assert!(!confirmed(&rig, "wrap").exits(0).out.contains("hush-value"));
        for (name, text) in &files {
            assert!(entries(&rig, name).iter().all(|entry| entry["args"][0] == "proxy"));
            assert_has(&read_to_string(rig.path(name)).unwrap(), "pinned below");
            assert_eq!(read_to_string(rig.path(&format!("{name}.sightline-backup-1"))).unwrap(), *text);
        }
        assert_has(&confirmed(&rig, "wrap").exits(0).err, "nothing to change");
        confirmed(&rig, "unwrap").exits(0);
        assert_original();
    }
}

#[test]
fn a_wrapped_remote_server_runs_with_its_headers_and_comes_back() {
    let rig = Rig::new();
    let (_server, url) = rig.mock_on_http(&[]);
    let remote = json!({"type": "http", "url": url[1], "headers": {"Authorization": "Bearer hush-value"}});
    with_file(&rig, CURSOR, &format!("{:#}", json!({"mcpServers": {"remote": remote}})));
    with_file(&rig, CODEX, &format!("[mcp_servers.remote]\nurl = {:?}\nbearer_token_env_var = \"KEY\"\n", url[1]));
    let before = [CURSOR, CODEX].map(|name| entries(&rig, name));
    assert!(!confirmed(&rig, "wrap").exits(0).out.contains("hush-value"));
    for (name, header) in [(CURSOR, "Bearer hush-value"), (CODEX, "Bearer hush-variable")] {
        let entry = entries(&rig, name).remove(0);
        assert!(!entry["args"].to_string().contains("hush"));
        let mut command = rig.program(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str)).env("KEY", "hush-variable");
        command.envs(entry["env"].as_object().unwrap().iter().map(|(key, value)| (key, value.as_str().unwrap())));
        assert_has(&said(&Agent::start(&mut command, LEGACY).call("get_odd", &json!({}))), "café");
        rig.message(|message| message["authorization"] == header);
    }
    confirmed(&rig, "unwrap").exits(0);
    assert_eq!([CURSOR, CODEX].map(|name| entries(&rig, name)), before);
}

#[test]
fn a_file_that_does_not_parse_is_left_alone() {
    let (rig, broken) = (Rig::new(), r#"{"mcpServers": {"a": {"command": "#);
    with_file(&rig, CURSOR, broken);
    assert_has(&confirmed(&rig, "wrap").exits(1).err, "mcp.json");
    assert_eq!(read_to_string(rig.path(CURSOR)).unwrap(), broken);
}
