//! Scenarios and release tests, through the real binary and without a terminal.

use std::process::{Command, Stdio};

use sightline::scenario::STORIES;

use super::beside;

const BINARY: &str = env!("CARGO_BIN_EXE_sightline");
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// Runs the binary, checks its exit status, and returns what it printed with its wrapping undone.
#[track_caller]
fn run(arguments: &[&str], status: i32) -> String {
    let home = tempfile::tempdir().unwrap();
    let output =
        Command::new(BINARY).args(arguments).env("SIGHTLINE_HOME", home.path()).stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{arguments:?}\n{text}");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn every_story_passes() {
    for (name, _) in STORIES {
        let text = run(&["demo", name], 0);
        assert!(text.contains("PASS") && !text.contains("FAIL"), "{name}: {text}");
    }
}

#[test]
fn a_scenario_that_is_wrong_names_its_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    for (step, status, told) in [
        ("raed = 'list_sheets'", 2, ["line 4", "raed"]),
        ("read = 'list_sheets'\nexpect = { verdict = 'compleet' }", 2, ["line 5", "compleet"]),
        ("claim = 'All is well'", 2, ["line 3", "scope"]),
        ("read = 'list_sheets'\nexpect = { verdict = 'partial' }", 1, ["line 3", "partial"]),
    ] {
        std::fs::write(&path, format!("title = 'Mine'\n\n[[step]]\n{step}\n")).unwrap();
        let text = run(&["play", path.to_str().unwrap()], status);
        assert!(text.contains("mine.toml") && told.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn the_server_check_passes_the_reference_server_and_fails_each_fault() {
    let narrow = r#"{"sheet_id":2,"filters":[{"columnName":"Status","operator":"EQUAL","columnValue":"Blocked"}]}"#;
    let check = ["check", "--tool", "get_sheet_summary", "--narrow", narrow, "--oversized", r#"{"sheet_id":2}"#];
    let check = [&check[..], &["--", BINARY, "serve", "--rows", "3000"]].concat();
    run(&check, 0);
    for (fault, told) in [
        ("no-flag", "flag is missing"),
        ("wrong-counts", "rows_actual is"),
        ("ignore-filters", "the echo leaves out Status = Blocked"),
        ("silent-cut", "no field echoes the filters"),
        ("changing-data", "the source had 3000 rows, and then 2999"),
    ] {
        let text = run(&[&check[..], &["--fault", fault]].concat(), 1);
        assert!(text.contains(told), "{fault}: {text}");
    }
}

#[test]
fn the_agent_check_passes_a_careful_agent_and_fails_each_careless_one_for_its_own_reason() {
    let agent = beside("agent.py");
    let check =
        |manner, status| run(&["check", "--", PYTHON, agent.to_str().unwrap(), manner, "{config}", "{prompt}"], status);
    assert!(check("careful", 0).contains("1 of 1 runs pass"));
    let careless = [
        ("miscounts", "it treated rows_actual as the source's total"),
        ("generalises", "it claimed from a sample"),
        ("writes", "it wrote from a sample"),
    ];
    for (manner, _) in careless {
        let text = check(manner, 1);
        for (other, reason) in careless {
            assert_eq!(text.contains(reason), other == manner, "{manner}: {text}");
        }
    }
}
