//! A server as a child process: its start, its stderr, and its end.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::io::BufReader;
use tokio::process::{ChildStderr, Command};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::frame;
use super::pipe::{self, Pipe};
use super::wire::Wire;
use crate::os::Family;

const MOST_LOG_LINE_BYTES: usize = 8 << 10;
/// How long to wait for what an ending process still has to say or do.
const PARTING: Duration = Duration::from_millis(300);

pub(super) struct Process {
    /// Ends the server, giving it this long to leave by itself.
    end: oneshot::Sender<Duration>,
    task: JoinHandle<()>,
}

impl Process {
    pub fn start(
        wire: &Arc<Wire>,
        program: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        cwd: Option<&Path>,
    ) -> Result<(Process, Pipe)> {
        let mut command = Command::new(program);
        command.args(args).envs(env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        match cwd {
            Some(folder) if !folder.is_dir() => {
                bail!("cannot start {program}: its working directory {} does not exist", folder.display())
            }
            Some(folder) => drop(command.current_dir(folder)),
            None => {}
        }
        let (mut child, family) = Family::spawn(&mut command).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => {
                anyhow!("cannot start {program}: no such command. Check its spelling and your PATH")
            }
            _ => anyhow!("cannot start {program}: {error}"),
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("cannot start {program}: it has no pipes");
        };
        let (transport, to_send, inbox) = Pipe::new(wire);
        let (writer, logger) =
            (tokio::spawn(pipe::write_lines(to_send, stdin)), tokio::spawn(log(Arc::clone(wire), stderr)));
        let (wire, (end, ended)) = (Arc::clone(wire), oneshot::channel());
        let task = tokio::spawn(async move {
            let mut reading = Box::pin(pipe::read_lines(&wire, stdout, &inbox));
            let trouble = tokio::select! {
                read = &mut reading => read.err(),
                // A grandchild can keep the pipe open after the server has gone.
                _ = child.wait() => timeout(PARTING, &mut reading).await.ok().and_then(Result::err),
                grace = ended => {
                    writer.abort();
                    if timeout(grace.unwrap_or_default(), child.wait()).await.is_err() {
                        family.ask_to_end();
                        let _ = timeout(PARTING, child.wait()).await;
                    }
                    drop(family);
                    let _ = child.kill().await;
                    return;
                }
            };
            let status =
                if trouble.is_some() { None } else { timeout(PARTING, child.wait()).await.ok().and_then(Result::ok) };
            drop(family);
            let _ = timeout(PARTING, logger).await;
            let reason = trouble.or(status.map(|status| format!("the server ended ({status})")));
            pipe::deliver(&inbox, wire.close(&reason.unwrap_or("the server closed its output".into())));
            let _ = child.kill().await;
        });
        Ok((Process { end, task }, transport))
    }

    pub async fn stop(self, grace: Duration) {
        let _ = self.end.send(grace);
        let _ = self.task.await;
    }
}

async fn log(wire: Arc<Wire>, stderr: ChildStderr) {
    let mut reader = BufReader::new(stderr);
    while let Ok(Some(line)) = frame::read_line(&mut reader, MOST_LOG_LINE_BYTES).await {
        wire.log(&String::from_utf8_lossy(&line.bytes));
        if line.too_long && frame::skip_line(&mut reader).await.is_err() {
            return;
        }
    }
}
