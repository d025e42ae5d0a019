//! The MCP configurations that other clients keep, and the servers in them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Definition, wrap};
use crate::base::json::plain_value;
use crate::files;

#[derive(Clone, Debug)]
pub struct HostFile {
    pub host: &'static str,
    pub path: PathBuf,
    pub in_project: bool,
}

/// One server in a host's file.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: String,
    /// The keys that lead to it.
    pub place: Vec<String>,
    pub value: Value,
}

/// The files that exist, of those that each host reads.
pub fn files() -> Vec<HostFile> {
    let Some(dirs) = directories::BaseDirs::new() else { return Vec::new() };
    let (home, config, here) = (dirs.home_dir(), dirs.config_dir(), std::env::current_dir().unwrap_or_default());
    let folder = |variable: &str, default: PathBuf| std::env::var_os(variable).map_or(default, PathBuf::from);
    let known = [
        ("Claude Code", folder("CLAUDE_CONFIG_DIR", home.into()).join(".claude.json"), false),
        ("Claude Desktop", config.join("Claude/claude_desktop_config.json"), false),
        ("Cursor", home.join(".cursor/mcp.json"), false),
        ("VS Code", config.join("Code/User/mcp.json"), false),
        ("VS Code", config.join("Code/User/settings.json"), false),
        ("Codex", folder("CODEX_HOME", home.join(".codex")).join("config.toml"), false),
        ("Gemini CLI", home.join(".gemini/settings.json"), false),
        ("Claude Code", here.join(".mcp.json"), true),
        ("Cursor", here.join(".cursor/mcp.json"), true),
        ("VS Code", here.join(".vscode/mcp.json"), true),
        ("Codex", here.join(".codex/config.toml"), true),
        ("Gemini CLI", here.join(".gemini/settings.json"), true),
    ];
    let mut found: Vec<HostFile> = Vec::new();
    for (host, path, in_project) in known {
        if path.is_file() && found.iter().all(|file| file.path != path) {
            found.push(HostFile { host, path, in_project });
        }
    }
    found
}

impl HostFile {
    pub fn label(&self) -> String {
        format!("{}{}", self.host, if self.in_project { ", this project" } else { "" })
    }

    pub fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|ending| ending == "toml")
    }

    pub fn read(&self) -> Result<Vec<Entry>> {
        self.entries(&files::read_text(&self.path)?)
    }

    pub fn entries(&self, text: &str) -> Result<Vec<Entry>> {
        let name = self.path.display().to_string();
        let document: Value = match self.is_toml() {
            true => serde_json::to_value(files::parse_toml::<toml::Table>(text, &name)?)?,
            false => jsonc_parser::cst::CstRootNode::parse(text, &Default::default())
                .context(name)?
                .to_serde_value()
                .unwrap_or_default(),
        };
        let projects = document["projects"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(folder, _)| vec!["projects", folder, "mcpServers"]);
        let places = [vec!["mcpServers"], vec!["servers"], vec!["mcp_servers"], vec!["mcp", "servers"]]
            .into_iter()
            .chain(projects);
        let entries = places.flat_map(|place| {
            let servers = place.iter().fold(&document, |value, key| &value[key]).as_object().into_iter().flatten();
            let entry = move |(name, value): (&String, &Value)| Entry {
                name: name.clone(),
                place: place.iter().map(|key| (*key).to_owned()).chain([name.clone()]).collect(),
                value: value.clone(),
            };
            servers.filter(|(_, value)| value.is_object()).map(entry)
        });
        Ok(entries.collect())
    }
}

impl Entry {
    /// The server behind the entry, whether or not it is wrapped.
    pub fn definition(&self) -> Definition {
        definition(&wrap::unwrapped(&self.value).unwrap_or_else(|| self.value.clone()))
    }
}

pub fn definition(entry: &Value) -> Definition {
    let text = |keys: &[&str]| keys.iter().find_map(|key| entry[key].as_str()).map(str::to_owned);
    let table = |key: &str| -> BTreeMap<String, String> {
        entry[key].as_object().into_iter().flatten().map(|(name, value)| (name.clone(), plain_value(value))).collect()
    };
    let from_variables = table("env_http_headers")
        .into_iter()
        .filter_map(|(name, variable)| Some((name, std::env::var(variable).ok()?)));
    Definition {
        command: text(&["command"]),
        args: entry["args"].as_array().into_iter().flatten().map(plain_value).collect(),
        env: table("env"),
        cwd: text(&["cwd"]).map(Into::into),
        url: text(&["httpUrl", "url", "serverUrl"]),
        headers: table("headers").into_iter().chain(table("http_headers")).chain(from_variables).collect(),
        bearer_env: text(&["bearer_token_env_var"]),
        sse: entry["type"] == "sse",
        ..Definition::default()
    }
}
