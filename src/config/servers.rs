//! Servers: as people define them, and resolved to something that can be started.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::{Settings, hosts};
use crate::base::{digest, text};
use crate::mcp::{Secrets, Target, oauth, serve::Tools};

/// Variables that differ between two runs of the same command, and say nothing of which server it is.
const PASSING: [&str; 5] = ["_", "OLDPWD", "SHLVL", "COLUMNS", "LINES"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Definition {
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// The variable that holds a bearer token.
    pub bearer_env: Option<String>,
    /// Speaks only the old HTTP+SSE transport.
    pub sse: bool,
    pub oauth: oauth::Client,
    pub trusted: bool,
}

#[derive(Clone)]
pub struct Server {
    pub name: Option<String>,
    pub target: Target,
    pub trusted: bool,
    /// A digest of the command line or the URL: the same from run to run.
    pub id: String,
    /// A digest of that and of the environment and headers, which can point one command at different data.
    pub instance: String,
}

/// A server that is defined somewhere and has not been started.
#[derive(Clone, Debug)]
pub struct Listing {
    pub name: String,
    /// Where it is defined.
    pub origin: String,
    /// Defined by the folder that Sightline was started in, which anybody may have written.
    pub from_project: bool,
    pub definition: Definition,
}

impl Server {
    pub fn builtin(tools: Arc<dyn Tools>) -> Server {
        let id = format!("builtin {:032x}", fastrand::u128(..));
        Server { name: None, target: Target::Builtin(tools), trusted: false, instance: id.clone(), id }
    }

    /// What to call it before it has named itself. Never more of a command line than the program's name.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| match &self.target {
            Target::Command { program, .. } => program.rsplit(['/', '\\']).next().unwrap_or(program).to_owned(),
            Target::Http { url, .. } => {
                url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or("server".into())
            }
            Target::Builtin(tools) => tools.name().to_owned(),
        })
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.label())
    }
}

impl Definition {
    /// The server exactly as defined, with no variable expanded.
    pub fn resolve(self, name: Option<String>) -> Result<Server> {
        let Definition { command, args, env, cwd, url, mut headers, bearer_env, sse, oauth, trusted } = self;
        if let Some(variable) = bearer_env {
            let token = std::env::var(&variable).ok().filter(|token| !token.is_empty());
            headers.insert(
                "Authorization".into(),
                format!(
                    "Bearer {}",
                    token
                        .with_context(|| format!(
                            "the variable {variable}, which should hold the bearer token, is not set"
                        ))?
                        .trim()
                ),
            );
        }
        let (id, detail, target) = match (command, url) {
            (Some(program), None) => {
                let inherited: BTreeMap<_, _> =
                    std::env::vars_os().filter(|(name, _)| !PASSING.iter().any(|passing| name == passing)).collect();
                let detail = format!("{env:?} {cwd:?} {:?} {inherited:?}", std::env::current_dir().ok());
                (digest(&[&program, &format!("{args:?}")]), detail, Target::Command { program, args, env, cwd })
            }
            (None, Some(url)) => {
                (digest(&[&url]), format!("{headers:?}"), Target::Http { url, headers, legacy_sse: sse, oauth })
            }
            (None, None) => bail!("it has neither a command nor a url"),
            (Some(_), Some(_)) => bail!("it has both a command and a url. Keep one"),
        };
        Ok(Server { name, target, trusted, instance: digest(&[&id, &detail]), id })
    }

    /// The command line or the host, for a person choosing whether to start it.
    pub fn shown(&self) -> String {
        let words = self.command.iter().chain(&self.args).map(String::as_str);
        let line = self
            .url
            .as_ref()
            .map_or_else(|| words.collect::<Vec<_>>().join(" "), |url| url.split('?').next().unwrap_or(url).to_owned());
        self.secrets().hide(&line).into_owned()
    }

    pub fn secrets(&self) -> Secrets {
        Definition { bearer_env: None, ..self.clone() }
            .resolve(None)
            .map(|server| Secrets::of(&server.target))
            .unwrap_or_default()
    }
}

impl Listing {
    pub fn resolve(&self) -> Result<Server> {
        let mut definition = self.definition.clone();
        let Definition { command, args, env, url, headers, oauth, .. } = &mut definition;
        let texts = command
            .iter_mut()
            .chain(args)
            .chain(env.values_mut())
            .chain(url)
            .chain(headers.values_mut())
            .chain(&mut oauth.client_secret);
        let expanded = texts.into_iter().try_for_each(|text| expand(text).map(|expanded| *text = expanded));
        let folder = definition.cwd.take().map(|cwd| expand(&cwd.to_string_lossy()).map(PathBuf::from)).transpose();
        let resolved =
            expanded.and(folder).and_then(|cwd| Definition { cwd, ..definition }.resolve(Some(self.name.clone())));
        // Pins and profiles go by name, and a project must not borrow one.
        resolved
            .map(|server| {
                if self.from_project {
                    Server { name: Some(format!("{} (project)", self.name)), ..server }
                } else {
                    server
                }
            })
            .with_context(|| format!("the server {} in {}", self.name, self.origin))
    }
}

/// Fills in `${NAME}`, `${NAME:-default}`, `${env:NAME}`, `${workspaceFolder}` and `${userHome}`.
fn expand(text: &str) -> Result<String> {
    let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return Ok(text.to_owned());
    };
    let (name, default) =
        name.split_once(":-").map_or((name, None), |(name, default)| (name, Some(default.to_owned())));
    let path = |path: Option<PathBuf>| path.map(|path| path.to_string_lossy().into_owned());
    let value = match name {
        "workspaceFolder" => path(std::env::current_dir().ok()),
        "userHome" => path(std::env::home_dir()),
        _ => std::env::var(name.strip_prefix("env:").unwrap_or(name)).ok(),
    };
    Ok(format!(
        "{before}{}{}",
        value.or(default).with_context(|| format!("it uses ${{{name}}}, which is not set"))?,
        expand(after)?
    ))
}

impl Settings {
    /// Every server that is defined: Sightline's own first, then the user's other clients', then the project's.
    /// Beside them, what could not be read.
    pub fn listings(&self) -> (Vec<Listing>, Vec<String>) {
        let own = |(name, definition): (&String, &Definition)| Listing {
            name: name.clone(),
            origin: "config.toml".into(),
            from_project: false,
            definition: definition.clone(),
        };
        let (mut listings, mut problems): (Vec<Listing>, _) = (self.servers.iter().map(own).collect(), Vec::new());
        for file in hosts::files() {
            match file.read() {
                Ok(entries) => listings.extend(entries.into_iter().map(|entry| Listing {
                    origin: file.label(),
                    from_project: file.in_project,
                    definition: entry.definition(),
                    name: entry.name,
                })),
                Err(error) => problems.push(format!("{error:#}")),
            }
        }
        listings.sort_by_key(|listing| listing.from_project);
        (listings, problems)
    }

    pub fn server(&self, name: &str) -> Result<Server> {
        let (listings, problems) = self.listings();
        match listings.iter().find(|listing| listing.name == name) {
            Some(listing) => listing.resolve(),
            None => bail!(
                "no server is named {name}. {}{}",
                text::choices(name, listings.iter().map(|listing| listing.name.as_str())),
                problems.iter().map(|problem| format!("\nNot read: {problem}")).collect::<String>()
            ),
        }
    }
}
