//! The core, and the commands that work on files.

mod commands;
mod completion;
mod effects;
mod files;
mod fuzz;
mod grades;
mod verdicts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use sightline::boundary::{Read, text_result};
use sightline::mcp::serve::Tools;
use sightline::request::{Call, Tool};

fn beside(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/core").join(name)
}

/// A line of a fixture table: `expected | tool | arguments | result`.
///
/// The tool is a name or a whole definition. The result is one text block, with `⏎` for a line break, or after
/// `result ` the whole tool result. `ROWS(2..4)` stands for a JSON list of the rows with ids 2 to 4.
struct Fixture {
    place: String,
    expected: String,
    tool: String,
    arguments: String,
    result: String,
}

impl Fixture {
    fn table(name: &str) -> Vec<Fixture> {
        let text = std::fs::read_to_string(beside(name)).unwrap();
        let lines = text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let fixtures: Vec<_> = lines.map(|(line, at)| Fixture::parse(format!("{name}:{at}"), line)).collect();
        assert!(!fixtures.is_empty(), "{name} has no fixtures");
        fixtures
    }

    fn parse(place: String, line: &str) -> Fixture {
        let mut parts = line.splitn(4, " | ").map(|part| with_rows(part.trim()).replace('⏎', "\n"));
        let [expected, tool, arguments, result] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        Fixture { place, expected, tool, arguments, result }
    }

    fn call(&self) -> Call {
        let parsed = |json: &str| serde_json::from_str(json).unwrap_or_else(|error| panic!("{}: {error}", self.place));
        let definition = if self.tool.starts_with('{') { parsed(&self.tool) } else { json!({"name": self.tool}) };
        Call::new(&Tool::new(definition, &[]), parsed(&self.arguments))
    }

    fn read(&self) -> Arc<Read> {
        let whole = self.result.strip_prefix("result ").map(|json| json.to_owned().into());
        Read::judge(self.call(), whole.unwrap_or_else(|| text_result(&self.result, false)))
    }

    /// What is wrong, if `found` does not open with the words of any of the alternatives expected.
    fn mismatch(&self, found: &str) -> Option<String> {
        let fits = self.expected.split(" or ").any(|words| format!("{found} ").starts_with(&format!("{words} ")));
        (!fits).then(|| format!("{}: expected {}, found {found}", self.place, self.expected))
    }
}

fn with_rows(text: &str) -> String {
    let Some((before, rest)) = text.split_once("ROWS(") else { return text.to_owned() };
    let (range, after) = rest.split_once(')').unwrap();
    let (first, last) = range.split_once("..").unwrap();
    let ids = first.parse::<u64>().unwrap()..=last.parse().unwrap();
    let rows: Value = ids.map(|id| json!({"id": id, "Status": if id % 2 == 0 { "Late" } else { "Open" }})).collect();
    format!("{before}{rows}{}", with_rows(after))
}

/// Fails with every problem, so that one run shows them all.
#[track_caller]
fn assert_none(problems: impl IntoIterator<Item = String>) {
    let problems: Vec<String> = problems.into_iter().collect();
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}

fn call_to(server: &dyn Tools, name: &str, arguments: Value) -> Call {
    let definition = server.definitions().into_iter().find(|tool| tool["name"] == name).unwrap();
    Call::new(&Tool::new(definition, &[]), arguments)
}

fn send(server: &dyn Tools, call: &Call) -> Arc<Read> {
    let answer = server.call(&call.tool.name, call.arguments.clone());
    let (Ok(text) | Err(text)) = &answer;
    Read::judge(call.clone(), text_result(text, answer.is_err()))
}
