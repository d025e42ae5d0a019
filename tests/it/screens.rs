//! The real binary in a pseudo-terminal. What counts is the writes that the server received.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_sightline");
const ESC: &str = "\x1b";

struct Terminal {
    home: tempfile::TempDir,
    screen: Arc<Mutex<vt100::Parser>>,
    keys: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
}

fn size(rows: u16, cols: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}

impl Terminal {
    /// `SERVER` in `args` stands for the reference server, recording what it receives.
    fn start(args: &[&str]) -> Terminal {
        let (home, pair) = (tempfile::tempdir().unwrap(), native_pty_system().openpty(size(24, 80)).unwrap());
        let server = ["--", BINARY, "serve", "--rows", "2500", "--record", "calls.jsonl"];
        let mut command = CommandBuilder::new(BINARY);
        command
            .args(args.iter().flat_map(|arg| if *arg == "SERVER" { &server[..] } else { std::slice::from_ref(arg) }));
        command.env("SIGHTLINE_HOME", home.path());
        command.env("HOME", home.path());
        command.cwd(home.path());
        let child = pair.slave.spawn_command(command).unwrap();
        let screen = Arc::new(Mutex::new(vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0)));
        let (mut output, parser) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&screen));
        std::thread::spawn(move || {
            let mut bytes = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut bytes) {
                parser.lock().unwrap().process(&bytes[..length]);
            }
        });
        Terminal { home, screen, keys: pair.master.take_writer().unwrap(), child, pty: pair.master }
    }

    fn send(&mut self, keys: &str) -> &mut Terminal {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn text(&self) -> String {
        self.screen.lock().unwrap().screen().contents()
    }

    #[track_caller]
    fn see(&mut self, wanted: &str) -> &mut Terminal {
        self.press_until("", wanted)
    }

    /// A key that lands just as a request is drawn is thrown away, so a person presses it again.
    #[track_caller]
    fn press_until(&mut self, key: &str, wanted: &str) -> &mut Terminal {
        for round in 0..6000 {
            if self.text().contains(wanted) {
                return self;
            }
            if round % 300 == 10 {
                self.send(key);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        panic!("never saw {wanted:?} on:\n{}", self.text());
    }

    fn form(&mut self, tool: &str) -> &mut Terminal {
        self.send("t").see("Tools (7)").send(&format!("/{tool}\r")).see("sheet_id*")
    }

    fn approve(&mut self, phrase: &str) -> &mut Terminal {
        self.press_until("a", &format!("Type \"{phrase}\" to approve")).send(phrase).send("\r")
    }

    fn phrase(&self) -> String {
        self.text().split("Type \"").nth(1).unwrap().split('"').next().unwrap().to_owned()
    }

    fn writes(&self) -> Vec<Value> {
        let calls = std::fs::read_to_string(self.home.path().join("calls.jsonl")).unwrap_or_default();
        let calls = calls.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        calls
            .filter(|call| call["tool"]["annotations"]["readOnlyHint"] != true)
            .map(|call| call["arguments"].clone())
            .collect()
    }

    /// The exit status, once the terminal is seen to be as it was.
    fn end(&mut self) -> u32 {
        let status = self.child.wait().unwrap().exit_code();
        let is_sane =
            |screen: &vt100::Screen| !screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor();
        let restored = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            is_sane(self.screen.lock().unwrap().screen())
        });
        assert!(restored, "the terminal was not restored");
        status
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn the_main_job_sends_exactly_the_write_that_was_approved() {
    let mut ui = Terminal::start(&["SERVER"]);
    ui.see("Tools (7)")
        .form("summary")
        .send("2\tStatus = Blocked\r")
        .see("COMPLETE FOR FILTER")
        .see("all 6 matching rows");
    ui.form("summary")
        .send("2\r")
        .see("SAMPLED")
        .see("of 2,500 rows")
        .see("is_sampled true")
        .see("2 Only Status = Overdue");
    ui.send("2").see("all 57 matching rows").see("filters_applied Status = Overdue");

    ui.form("update_rows")
        .send("2\t[{\"id\": 1, \"Status\": \"Denied\"}]\r")
        .see("APPROVE A WRITE ON A SAMPLE?")
        .see("-> Denied");
    ui.press_until("d", "Reason for the agent").send("narrow it first\r").see("DENIED by the reviewer");

    ui.form("update_rows")
        .send("2\t[{\"id\": 2, \"Amount\": 12345678901234567.89}]\r")
        .see("APPROVE A WRITE ON A SAMPLE?");
    let phrase = ui.press_until("a", "to approve").phrase();
    assert!(phrase.ends_with(" of 2500"), "{phrase}");
    ui.send(&format!("\x1b[200~{phrase}\r\x1b[201~"))
        .see("A paste does not count")
        .send("\r")
        .see("That is not the phrase");
    ui.send(&"\r".repeat(30)).send(&"a".repeat(30)).see("aaaaaaaa").send("\r").see("That is not the phrase");
    ui.send("ayes\r\t\t").see("\"Amount\": 12345678901234567.89");
    assert_eq!(ui.writes(), [] as [Value; 0]);

    ui.approve(&phrase).see("was sent once").send("q");
    assert_eq!(ui.end(), 0);
    assert_eq!(
        ui.writes(),
        [serde_json::from_str::<Value>(r#"{"sheet_id": 2, "rows": [{"id": 2, "Amount": 12345678901234567.89}]}"#)
            .unwrap()]
    );
}

#[test]
fn keys_typed_ahead_approve_nothing_and_a_repeat_needs_its_own_phrase() {
    let mut ui = Terminal::start(&["SERVER"]);
    ui.see("Tools (7)").form("delete_rows").send("1\t3\raunseen\raunseen\r").see("APPROVE A WRITE TO UNSEEN ROWS?");
    ui.press_until("a", "to approve").send("\r").see("That is not the phrase");
    assert_eq!(ui.writes().len(), 0);
    ui.approve("unseen")
        .see("was sent once")
        .send("r")
        .see("SEND THE SAME WRITE AGAIN?")
        .press_until("a", "Type \"again\"");
    ui.send("\x03");
    assert_eq!((ui.end(), ui.writes()), (0, vec![json!({"sheet_id": 1, "row_ids": [3]})]));
}

#[test]
fn one_key_completes_a_read_and_the_write_after_it_is_seen() {
    let mut ui = Terminal::start(&["SERVER"]);
    ui.see("Tools (7)").form("summary").send("2\r").see("Complete it").send("c").see("all 2,500 rows").see("Proof");
    ui.send("ls").see("sorted locally by Project").send("E").see("Export to").send("\r").see("Saved rows.csv");
    let exported = std::fs::read_to_string(ui.home.path().join("rows.csv")).unwrap();
    assert_eq!(exported.lines().filter(|line| line.contains("COMPLETE: all 2,500 rows")).count(), 2500);
    ui.form("delete_rows").send("2\t2400\r").approve("yes").see("was sent once");
    assert_eq!(ui.writes().len(), 1);
}

#[test]
fn call_asks_at_a_terminal_and_shows_all_of_a_long_hostile_argument() {
    let long = format!("\u{202e}\x1b[2J{} THE-END", "word ".repeat(600));
    let arguments = json!({"sheet_id": 1, "rows": [{"Task": long}]});
    let mut ui = Terminal::start(&["call", "add_rows", "--args", &arguments.to_string(), "SERVER"]);
    ui.see("APPROVE A WRITE?").see(r"\u{202e}\u{1b}[2J").press_until("G", "THE-END");
    ui.pty.resize(size(7, 40)).unwrap();
    ui.see("approval is off").send("ayes\r");
    ui.pty.resize(size(0, 0)).unwrap();
    ui.pty.resize(size(24, 80)).unwrap();
    ui.press_until("g", "Changes");
    assert_eq!(ui.writes().len(), 0);
    ui.approve("yes");
    assert_eq!((ui.end(), ui.writes()), (0, vec![arguments]));
}

#[test]
fn leaving_the_screen_of_call_sends_nothing_and_exits_4() {
    let mut ui = Terminal::start(&["call", "delete_rows", "--args", r#"{"sheet_id": 1, "row_ids": [1]}"#, "SERVER"]);
    ui.see("UNSEEN ROWS").press_until(ESC, "NOT executed");
    assert_eq!((ui.end(), ui.writes().len()), (4, 0));
}

#[test]
fn bad_arguments_are_named_and_what_was_typed_stays() {
    let mut ui = Terminal::start(&["SERVER"]);
    ui.see("Tools (7)").form("summary").send("two\r").see("sheet_id: two is not a whole number");
    ui.send("\x7f\x7f\x7f2\tStatos = Open\r")
        .see("ERROR")
        .see("Did you mean Status?")
        .send(ESC)
        .see("Statos = Open")
        .see("sheet_id*");
}

#[test]
fn a_missing_command_is_named_and_the_terminal_is_given_back() {
    let mut ui = Terminal::start(&["--", "no-such-mcp-server"]);
    ui.see("cannot start no-such-mcp-server").send("q");
    assert_eq!(ui.end(), 0);
}

#[test]
fn the_demo_takes_the_viewer_to_what_the_agent_missed() {
    let mut ui = Terminal::start(&["demo", "careless"]);
    ui.see("of 6,000 rows").send(" ").see("NOT SUPPORTED").send(" ").see("APPROVE A WRITE ON A SAMPLE?");
    ui.press_until("c", "the whole read has 6,000").send("D").see("DENIED by the reviewer");
    ui.send(" ").see("all 120 matching rows").send(" ").see("What happened");
}

#[cfg(unix)]
mod with_agents {
    use serde_json::json;

    use super::Terminal;
    use crate::wire::rig::{Rig, assert_has, eventually, said};

    #[test]
    fn a_killed_reviewer_decides_nothing_and_the_next_approves_a_set() {
        let rig = Rig::new();
        let (home, mut agent) = (rig.path("state"), rig.proxy(&[], &rig.sheets()));
        let writes = [1, 2, 3].map(|id| json!({"sheet_id": 1, "rows": [{"id": id, "Status": "Done"}]}));
        let calls = [0, 1, 2].map(|at| {
            let call = agent.begin("update_rows", &writes[at]);
            rig.ticket(at as i64 + 1, "WAITING");
            call
        });
        let review = || Terminal::start(&["review", "--home", home.to_str().unwrap()]);
        let mut first = review();
        first
            .see("Held writes (3)")
            .send("\r")
            .see("UNSEEN ROWS")
            .press_until("a", "to approve")
            .send("unseen")
            .see(": unseen");
        drop(first);

        let mut second = review();
        second.see("Held writes (3)").send("G").see("changes 1 row: 3").send("A").see("A set of 3 writes");
        assert_eq!(rig.writes().len(), 0);
        second.approve("unseen");
        calls.into_iter().for_each(|call| assert_has(&said(&agent.reply(call)), "updated"));
        assert_eq!(rig.writes(), writes);
    }

    #[test]
    fn a_terminal_that_closes_withdraws_its_write() {
        let rig = Rig::new();
        let script = "import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], sys.argv[1:])
import fcntl, struct, termios
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack('HHHH', 24, 80, 0, 0))
seen = b''
while b'APPROVE' not in seen:
    seen += os.read(terminal, 4096)
os.close(terminal)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))";
        let mut command = rig.program("python3");
        let mut child =
            command.args(["-c", script, super::BINARY, "call", "update_row"]).args(rig.mock(&[])).spawn().unwrap();
        assert_eq!(eventually("its end", || child.try_wait().unwrap()).code(), Some(4));
        rig.ticket(1, "WITHDRAWN");
        assert_eq!(rig.writes().len(), 0);
    }
}
