//! A scratch home with its servers and its reviewer, and an agent that speaks to a proxy line by line.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sightline::config::Settings;
use sightline::gate::Review;
use sightline::journal::{Decision, Journal, State, Ticket, now};

pub const BINARY: &str = env!("CARGO_BIN_EXE_sightline");
pub const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-06-18";
const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/wire/mock.py");
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// The text blocks of a tool's reply.
#[track_caller]
pub fn said(reply: &Value) -> String {
    let blocks = reply["result"]["content"].as_array().unwrap_or_else(|| panic!("no content in {reply}"));
    blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
}

/// The JSON in the first block of a tool's reply.
#[track_caller]
pub fn data(reply: &Value) -> Value {
    let first = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
    serde_json::from_str(first).unwrap_or_else(|_| panic!("no JSON in {reply}"))
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command, input: &str) -> Ran {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap_or(-1), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.out, self.err);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// A process that is killed when the test ends.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Rig {
    folder: tempfile::TempDir,
    pub journal: Arc<Journal>,
}

impl Rig {
    pub fn new() -> Rig {
        let folder = tempfile::tempdir().unwrap();
        Rig { journal: open_journal(&folder.path().join("state")), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn word(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().to_owned()
    }

    /// `program`, with nothing of the user's own within reach.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(self.folder.path());
        command.env("HOME", self.folder.path()).env("SIGHTLINE_HOME", self.path("state"));
        command
    }

    pub fn run(&self, args: &[&str], server: &[String]) -> Ran {
        Ran::of(self.program(BINARY).args(args).args(server), "")
    }

    /// The reference server. Sheet 1 has 40 rows, and a reply holds about 27 of them.
    pub fn sheets(&self) -> Vec<String> {
        let record = self.word("received");
        ["--", BINARY, "serve", "--rows", "100", "--budget", "3000", "--record", &record].map(String::from).into()
    }

    pub fn mock(&self, flags: &[&str]) -> Vec<String> {
        let words = ["--", "python3", "-SB", MOCK].into_iter().chain(flags.iter().copied());
        words.map(String::from).chain([self.word("received")]).collect()
    }

    pub fn mock_on_http(&self, flags: &[&str]) -> (Running, Vec<String>) {
        let mut command = self.program("python3");
        command.args(&self.mock(&[flags, &["-http"]].concat())[2..]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (Running(child), vec!["--url".into(), url])
    }

    /// Everything that the servers have recorded.
    pub fn received(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.path("received")).unwrap_or_default();
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The arguments of each write that reached a server.
    pub fn writes(&self) -> Vec<Value> {
        let arguments = |entry: Value| {
            let call = entry.get("params").unwrap_or(&entry);
            let name = call["name"].as_str().or(call["tool"]["name"].as_str())?;
            (!name.starts_with("get_")).then(|| call["arguments"].clone())
        };
        self.received().into_iter().filter_map(arguments).collect()
    }

    #[track_caller]
    pub fn message(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("a message to the server", || self.received().into_iter().find(&wanted))
    }

    pub fn proxy(&self, flags: &[&str], server: &[String]) -> Agent {
        Agent::start(self.program(BINARY).arg("proxy").args(flags).args(server), LEGACY)
    }

    /// Ticket `id`, once the queue shows it as `status`.
    #[track_caller]
    pub fn ticket(&self, id: i64, status: &str) -> Ticket {
        eventually(status, || self.journal.ticket(id).ok().filter(|ticket| ticket.status() == status))
    }

    pub fn review(&self, id: i64) -> Review {
        let held = || self.journal.queue().unwrap().into_iter().find(|it| it.id == id && it.state == State::Held);
        self.journal.review(&eventually("a held write", held), None).unwrap()
    }

    pub fn approve(&self, id: i64) {
        let review = self.review(id);
        self.journal.decide(&[(&review, approval(&review))], "reviewer", now()).unwrap();
    }

    pub fn deny(&self, id: i64, reason: &str) {
        self.journal.decide(&[(&self.review(id), Decision::Deny(reason.into()))], "reviewer", now()).unwrap();
    }

    /// Changes the journal behind Sightline's back, in place of a clock or a disk.
    pub fn sql(&self, statement: &str) {
        rusqlite::Connection::open(self.path("state/journal.db")).unwrap().execute_batch(statement).unwrap();
    }

    pub fn age_approvals(&self) {
        self.sql("UPDATE tickets SET touched = touched - 601000000 WHERE state = 'approved'");
    }
}

pub fn open_journal(home: &Path) -> Arc<Journal> {
    Settings::at(home, home).unwrap().journal().unwrap()
}

pub fn approval(review: &Review) -> Decision {
    Decision::Approve(review.approve(&review.assessment.phrase()).unwrap())
}

pub struct Agent {
    pub process: Running,
    pub greeting: Value,
    version: &'static str,
    lines: mpsc::Receiver<String>,
    seen: Vec<(Value, String)>,
    requests: i64,
}

impl Agent {
    pub fn start(command: &mut Command, version: &'static str) -> Agent {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut agent =
            Agent { process: Running(child), greeting: Value::Null, version, lines, seen: Vec::new(), requests: 0 };
        agent.greeting = if version == MODERN {
            agent.request("server/discover", json!({}))
        } else {
            let client = json!({"name": "agent", "version": "1"});
            let hello = json!({"protocolVersion": version, "capabilities": {"elicitation": {}}, "clientInfo": client});
            let greeting = agent.request("initialize", hello);
            agent.write(json!({"method": "notifications/initialized"}));
            greeting
        };
        agent
    }

    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write_line(&message.to_string());
    }

    pub fn write_line(&mut self, line: &str) {
        self.process.0.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> i64 {
        if self.version == MODERN {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({"elicitation": {}});
        }
        self.requests += 1;
        self.write(json!({"id": self.requests, "method": method, "params": params}));
        self.requests
    }

    /// The first message that fits, decoded and as it was written.
    #[track_caller]
    pub fn message(&mut self, wanted: impl Fn(&Value) -> bool) -> (Value, String) {
        loop {
            if let Some(found) = self.seen.iter().find(|(message, _)| wanted(message)) {
                return found.clone();
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("the proxy has more to say");
            self.seen.push((serde_json::from_str(&line).unwrap(), line));
        }
    }

    #[track_caller]
    pub fn reply(&mut self, id: i64) -> Value {
        self.message(|message| message["id"] == id && message.get("method").is_none()).0
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.reply(id)
    }

    pub fn begin(&mut self, tool: &str, arguments: &Value) -> i64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        let id = self.begin(tool, arguments);
        self.reply(id)
    }

    #[track_caller]
    pub fn wait(&mut self, ticket: i64) -> Value {
        self.call("sightline_wait", &json!({ "ticket": ticket }))
    }

    pub fn cancel(&mut self, id: i64) {
        self.write(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    /// Closes the proxy's input and waits for it to end, so that the server's record is final.
    pub fn finish(mut self) -> Vec<Value> {
        self.process.0.stdin = None;
        assert!(eventually("the proxy's end", || self.process.0.try_wait().unwrap()).success());
        self.kill()
    }

    /// Kills the proxy, and returns all that it said.
    pub fn kill(self) -> Vec<Value> {
        drop(self.process);
        let rest = self.lines.iter().filter_map(|line| serde_json::from_str(&line).ok());
        self.seen.into_iter().map(|(message, _)| message).chain(rest).collect()
    }
}
