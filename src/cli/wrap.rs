//! `sightline wrap` and `sightline unwrap`: show each change, and make it on confirmation.

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Exit, ask, complain};
use crate::base::text::{choices, visible};
use crate::config::hosts::{self, Entry, HostFile};
use crate::config::wrap;
use crate::{files, os};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only the servers with these names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
}

pub(super) fn run(args: &Args, wrapping: bool) -> Result<Exit> {
    let (program, mut exit, mut known, mut offered) = (std::env::current_exe()?, Exit::Fine, Vec::new(), 0);
    let change = |entry: &Entry| {
        if wrapping { wrap::wrapped(entry, &program.to_string_lossy()) } else { wrap::unwrapped(&entry.value) }
    };
    for file in hosts::files() {
        let entries = match file.read() {
            Ok(entries) => entries,
            Err(error) => {
                complain(&format!("sightline: left as it is: {error:#}"));
                exit = Exit::Failure;
                continue;
            }
        };
        known.extend(entries.iter().map(|entry| entry.name.clone()));
        let chosen = entries.into_iter().filter(|entry| args.names.is_empty() || args.names.contains(&entry.name));
        let changes: Vec<(Entry, Value)> = chosen.filter_map(|entry| change(&entry).map(|to| (entry, to))).collect();
        if changes.is_empty() {
            continue;
        }
        offered += changes.len();
        show(&file, &changes)?;
        match (!args.dry_run).then(|| ask::confirms("Make this change?")) {
            Some(true) => apply(&file, &changes)?,
            Some(false) => complain("Left as it is."),
            None => {}
        }
    }
    if let Some(name) = args.names.iter().find(|name| !known.contains(name)) {
        anyhow::bail!("no client has a server named {name}. {}", choices(name, known.iter().map(String::as_str)));
    } else if offered == 0 {
        complain(&format!(
            "There is nothing to change. Servers found in Claude Code, Claude Desktop, Cursor, VS Code, Codex and \
             Gemini CLI: {}.",
            known.len()
        ));
    }
    Ok(exit)
}

/// Prints each key that changes. Environment and header values are never printed.
fn show(file: &HostFile, changes: &[(Entry, Value)]) -> Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "\n{} ({})", visible(&file.path.to_string_lossy()), file.label())?;
    for (entry, to) in changes {
        writeln!(out, "  {}", visible(&entry.name))?;
        let secrets = entry.definition().secrets();
        let shown = |key: &str, value: &Value| match value.as_object() {
            Some(members) => {
                format!("{key}: {{{}}}", members.keys().map(|name| format!("{name}: …")).collect::<Vec<_>>().join(", "))
            }
            None => format!("{key}: {}", secrets.hide(&value.to_string())),
        };
        let differences = wrap::differences(&entry.value, to);
        let removed = differences.iter().filter_map(|(key, old, _)| Some(("-", shown(key, (*old)?))));
        let added = differences.iter().filter_map(|(key, _, new)| Some(("+", shown(key, (*new)?))));
        removed.chain(added).try_for_each(|(sign, line)| writeln!(out, "    {sign} {}", visible(&line)))?;
    }
    Ok(())
}

fn apply(file: &HostFile, changes: &[(Entry, Value)]) -> Result<()> {
    // The host may have written its file while the question was open, so the change is made to what is there now.
    let (original, mut text) = (std::fs::read(&file.path)?, files::read_text(&file.path)?);
    let holds = |text: &str, entry: &Entry, value: &Value| {
        Ok::<_, anyhow::Error>(
            file.entries(text)?.iter().any(|found| found.place == entry.place && found.value == *value),
        )
    };
    for (entry, to) in changes {
        ensure!(
            holds(&text, entry, &entry.value)?,
            "{} changed meanwhile, and was left as it is. Run the command again",
            file.path.display()
        );
        text = wrap::rewrite(file, &text, entry, to)?;
        ensure!(holds(&text, entry, to)?, "{} could not be edited safely, and was left as it is", file.path.display());
    }
    let names = (1..).map(|number| format!("{}.sightline-backup-{number}", file.path.display()));
    let backup = names.into_iter().find(|name| !std::path::Path::new(name).exists()).unwrap_or_default();
    os::private_file(backup.as_ref(), std::fs::File::options().create_new(true))?.write_all(&original)?;
    let mark = if original.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    files::replace(&file.path, |out| write!(out, "{mark}{text}"))?;
    complain(&format!("Changed. The file as it was is at {backup}. Restart {} to use it.", file.host));
    Ok(())
}
