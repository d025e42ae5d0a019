//! `sightline tools` and `sightline pin`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::server::{ServerArgs, connect};
use super::{Exit, complain, output, until_signal};
use crate::base::text::{clip, inert_json, visible};
use crate::config::Settings;
use crate::gate::{Effect, Policy, classify_tool};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print the server's tool objects, each with its effect
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) async fn run(args: Args, settings: &Arc<Settings>) -> Result<Exit> {
    let (client, _) = connect(args.server.resolve(settings)?, settings, crate::ui::has_terminal()).await?;
    let tools = until_signal(async { Ok(client.tools(false).await?) }).await;
    client.close().await;
    let (tools, policy, mut out) = (tools?, settings.policy(&client.server), output::stdout());
    let classified = tools.iter().map(|tool| (tool, classify_tool(tool, &policy)));
    if args.json {
        let marked = classified.map(|(tool, classification)| {
            let mut definition = tool.definition.clone();
            (definition["effect"], definition["effect_reason"]) =
                (serde_json::json!(classification.effect), classification.reason.into());
            definition
        });
        writeln!(out, "{}", inert_json(&marked.collect::<Value>().to_string()))?;
    } else {
        let width = tools.iter().map(|tool| tool.name.len()).max().unwrap_or(0).min(40);
        for (tool, classification) in classified {
            let about = clip(tool.description().trim().lines().next().unwrap_or_default(), 100);
            writeln!(
                out,
                "{:<8} {:<width$}  {}",
                format!("{:?}", classification.effect).to_lowercase(),
                visible(&tool.name),
                visible(&about)
            )?;
        }
    }
    out.flush()?;
    Ok(Exit::Fine)
}

#[derive(clap::Args)]
pub(super) struct PinArgs {
    tool: String,
    #[arg(value_parser = ["read", "write", "none"])]
    effect: String,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) async fn pin(args: PinArgs, settings: &Arc<Settings>) -> Result<Exit> {
    let (client, _) = connect(args.server.resolve(settings)?, settings, crate::ui::has_terminal()).await?;
    let tool = until_signal(client.tool(&args.tool, false)).await;
    client.close().await;
    let (tool, effect) = (tool?, serde_json::from_value::<Effect>(args.effect.into()).ok());
    let now = classify_tool(&tool, &settings.pin(&client.server, &tool, effect)?);
    complain(&format!(
        "{}: {:?}, because {}. A pin lapses when the tool's definition changes.",
        tool.name, now.effect, now.reason
    ));
    let unpinned = classify_tool(&tool, &Policy::default());
    if now.effect == Effect::Read && unpinned.effect == Effect::Write {
        complain(&format!(
            "It was held because {}. Now it is sent with no approval, even under --read-only.",
            unpinned.reason
        ));
    }
    Ok(Exit::Fine)
}
