//! `sightline judge`: saved calls, or bare results, judged offline.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::output::{self, Printed};
use super::{Exit, complain};
use crate::base::text::visible;
use crate::base::{Text, json};
use crate::boundary::{Read, text_result};
use crate::config::Settings;
use crate::files;
use crate::gate::{Policy, classify};
use crate::narrow::{Completion, proposals};
use crate::request::{Call, Tool};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    /// Each holds {"tool": …, "arguments": …, "result": …} or a bare result; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    files: Vec<PathBuf>,
}

pub(super) fn run(args: &Args, settings: &Settings) -> Result<Exit> {
    let (mut out, mut unread, mut short) = (output::stdout(), false, false);
    for path in &args.files {
        let read = match load(path, settings) {
            Ok(read) => read,
            Err(error) => {
                out.flush()?;
                complain(&format!("sightline: {error:#}"));
                unread = true;
                continue;
            }
        };
        short |= read.boundary.verdict.falls_short();
        let (effect, shown, proposals) =
            (classify(&read.call, &Policy::default()), Completion::of_one(&read, None), proposals(&read));
        let printed = Printed { effect: &effect, shown: &shown, proposals: &proposals, cap: settings.cap };
        if args.json {
            printed.json(
                &mut out,
                &[("fields", &output::audit(&shown)?), ("file", &json::quote(&path.to_string_lossy()))],
            )?;
        } else {
            let kind = format!("{:?}", effect.effect).to_lowercase();
            let about = if read.call.tool.name.is_empty() {
                "a bare result".into()
            } else {
                format!("a {kind}, because {}", effect.reason)
            };
            writeln!(out, "{}", visible(&format!("{}: {about}", path.display())))?;
            printed.text(&mut out, false)?;
        }
    }
    out.flush()?;
    Ok(if unread {
        Exit::Failure
    } else if short {
        Exit::Partial
    } else {
        Exit::Fine
    })
}

fn load(path: &Path, settings: &Settings) -> Result<Arc<Read>> {
    let file = Text::from(files::read_text(path)?);
    let text = file.slice(file.trim());
    let members = json::object(&text);
    if members.is_none() {
        serde_json::from_str::<IgnoredAny>(&text).with_context(|| format!("{} is not JSON", path.display()))?;
    }
    let members = members.unwrap_or_default();
    let is_wrapped = ["tool", "jsonrpc"].iter().any(|name| json::member(&members, name).is_some());
    let part = |name: &str| json::member(&members, name).filter(|_| is_wrapped);
    let decoded = |name: &str| {
        serde_json::from_str::<Value>(part(name).unwrap_or("null"))
            .with_context(|| format!("{}: its {name} cannot be read", path.display()))
    };
    let tool = match decoded("tool")? {
        Value::String(name) => json!({ "name": name }),
        tool => tool,
    };
    let arguments = Some(decoded("arguments")?).filter(|arguments| !arguments.is_null()).unwrap_or(json!({}));
    ensure!(arguments.is_object(), "{}: its arguments are not an object", path.display());
    let result = match (part("result"), part("error")) {
        (Some(result), _) => text.slice(result),
        (_, Some(error)) => text_result(&crate::mcp::frame::error_message(error), true),
        _ => Some(text.clone()).filter(|_| !is_wrapped).with_context(|| format!("{} has no result", path.display()))?,
    };
    Ok(Read::judge(Call::new(&Tool::new(tool, &settings.profiles), arguments), result))
}
