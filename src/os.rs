//! Everything that differs between operating systems: private files, process groups and signals.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::path::Path;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Makes a folder, and any above it, that only this user can enter.
pub fn private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file for writing, making it readable by this user alone if it is new.
pub fn private_file(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
    options.write(true).open(path)
}

/// The process that started this one: a key that no other process ever has, and its name.
pub fn parent() -> Option<(String, String)> {
    let mut system = System::new();
    let mut look = |pid| {
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        system
            .process(pid)
            .map(|process| (process.parent(), process.start_time(), process.name().to_string_lossy().into_owned()))
    };
    let pid = look(sysinfo::get_current_pid().ok()?)?.0?;
    look(pid).map(|(_, started, name)| (format!("{pid}@{started}"), name))
}

#[cfg(unix)]
pub use unix::{Family, ended, suspend};

#[cfg(not(unix))]
pub use other::{Family, ended, suspend};

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use tokio::process::{Child, Command};
    use tokio::signal::unix::{SignalKind, signal};

    /// A server and every process that it starts. None outlives this value, or this process however it ends.
    pub struct Family {
        group: i32,
        /// Waits on a pipe that only we hold, and kills the group when it closes.
        watchdog: Option<std::process::Child>,
    }

    impl Family {
        pub fn spawn(command: &mut Command) -> io::Result<(Child, Family)> {
            let child = command.process_group(0).spawn()?;
            let group = child.id().and_then(|id| i32::try_from(id).ok()).ok_or(io::ErrorKind::NotFound)?;
            let mut watchdog = std::process::Command::new("/bin/sh");
            watchdog.args(["-c", &format!("read _; kill -s KILL -- -{group}")]).env_clear().process_group(0);
            let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
            Ok((child, Family { group, watchdog }))
        }

        pub fn ask_to_end(&self) {
            send(-self.group, libc::SIGTERM);
        }
    }

    impl Drop for Family {
        fn drop(&mut self) {
            send(-self.group, libc::SIGKILL);
            if let Some(watchdog) = &mut self.watchdog {
                let _ = watchdog.kill().and_then(|()| watchdog.wait());
            }
        }
    }

    fn send(target: i32, signal: i32) {
        // SAFETY: kill takes two integers and touches no memory.
        unsafe { libc::kill(target, signal) };
    }

    /// Resolves when this process is told to end.
    pub async fn ended() {
        let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup(), SignalKind::quit()];
        let mut signals: Vec<_> = kinds.into_iter().filter_map(|kind| signal(kind).ok()).collect();
        if signals.is_empty() {
            return std::future::pending().await;
        }
        futures::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// Stops this job until the shell continues it.
    pub fn suspend() {
        send(0, libc::SIGTSTP);
    }
}

#[cfg(not(unix))]
mod other {
    use tokio::process::{Child, Command};

    /// Without process groups, only the server itself is ended.
    pub struct Family;

    impl Family {
        pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Family)> {
            Ok((command.kill_on_drop(true).spawn()?, Family))
        }

        pub fn ask_to_end(&self) {}
    }

    pub async fn ended() {
        let _ = tokio::signal::ctrl_c().await;
    }

    pub fn suspend() {}
}
