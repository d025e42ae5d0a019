//! A user's word that a tool is a read or a write, tied to the tool's definition.

use anyhow::{Result, ensure};
use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Table, value};

use super::{Server, Settings};
use crate::gate::{Effect, Policy, classify_tool};
use crate::request::Tool;
use crate::{files, os};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The server's configured name, or its digest.
    server: String,
    tool: String,
    /// The digest of the tool's definition.
    definition: String,
    effect: Effect,
}

impl Pin {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(self.effect != Effect::Depends, "the pin of {} must have the effect \"read\" or \"write\"", self.tool);
        Ok(())
    }
}

impl Settings {
    pub fn policy(&self, server: &Server) -> Policy {
        let own = self.pins.iter().filter(|pin| pin.server == server.id || Some(&pin.server) == server.name.as_ref());
        Policy {
            trusted: server.trusted,
            read_only: self.read_only,
            pins: own.map(|pin| (pin.definition.clone(), pin.effect)).collect(),
        }
    }

    /// Pins a tool in the configuration file, or with no effect unpins it. Returns the server's policy after that.
    pub fn pin(&self, server: &Server, tool: &Tool, effect: Option<Effect>) -> Result<Policy> {
        let trial = Policy { pins: vec![(tool.digest().to_owned(), Effect::Read)], ..Policy::default() };
        let pinned = classify_tool(tool, &trial);
        ensure!(
            effect != Some(Effect::Read) || pinned.effect == Effect::Read,
            "{} cannot be pinned as a read: {}",
            tool.name,
            pinned.reason
        );
        let path = self.file();
        let mut document: DocumentMut =
            if path.exists() { files::read_text(&path)?.parse()? } else { DocumentMut::new() };
        let mut pins = document.remove("pins").and_then(|pins| pins.into_array_of_tables().ok()).unwrap_or_default();
        let text = |pin: &Table, key| pin.get(key).and_then(Item::as_str).map(str::to_owned);
        pins.retain(|pin| {
            text(pin, "tool").as_ref() != Some(&tool.name)
                || (text(pin, "server").as_ref() != Some(&server.id) && text(pin, "server") != server.name)
        });
        if let Some(effect) = effect {
            let effect = format!("{effect:?}").to_lowercase();
            let fields = [
                ("server", server.id.as_str()),
                ("tool", &tool.name),
                ("definition", tool.digest()),
                ("effect", &effect),
            ];
            pins.push(fields.into_iter().map(|(key, text)| (key, value(text))).collect());
        }
        document.insert("pins", Item::ArrayOfTables(pins));
        os::private_dir(&self.config_dir)?;
        files::replace(&path, |file| write!(file, "{document}"))?;
        Ok(Policy { read_only: self.read_only, ..Settings::at(&self.config_dir, &self.state_dir)?.policy(server) })
    }
}
