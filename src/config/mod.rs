//! Defaults, the configuration file and flags, resolved into one checked value.

pub mod hosts;
mod pins;
mod servers;
pub mod wrap;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

pub use pins::Pin;
pub use servers::{Definition, Listing, Server};

use crate::boundary::DEFAULT_CAP;
use crate::files;
use crate::journal::Journal;
use crate::request::profile::Profile;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// In characters; 0 for none.
    pub cap: u64,
    /// Seconds that a request may go with neither an answer nor progress.
    pub timeout: f64,
    pub read_only: bool,
    pub theme: String,
    pub mouse: bool,
    /// Reads under way at once while completing.
    pub concurrency: usize,
    pub max_calls: usize,
    pub servers: BTreeMap<String, Definition>,
    pub pins: Vec<Pin>,
    /// Keys by action, in place of the defaults.
    pub keys: BTreeMap<String, Vec<String>>,
    #[serde(skip)]
    pub protocol: Option<String>,
    #[serde(skip)]
    pub profiles: Vec<Arc<Profile>>,
    #[serde(skip)]
    pub config_dir: PathBuf,
    #[serde(skip)]
    pub state_dir: PathBuf,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            cap: DEFAULT_CAP,
            timeout: 60.0,
            read_only: false,
            theme: "terminal".into(),
            mouse: false,
            concurrency: 4,
            max_calls: 2000,
            servers: BTreeMap::new(),
            pins: Vec::new(),
            keys: BTreeMap::new(),
            protocol: None,
            profiles: Vec::new(),
            config_dir: PathBuf::new(),
            state_dir: PathBuf::new(),
        }
    }
}

impl Settings {
    pub fn load() -> Result<Settings> {
        if let Some(home) = home_override() {
            return Settings::at(&home, &home);
        }
        let dirs = directories::ProjectDirs::from("", "", "sightline")
            .context("cannot find your home folder. Set SIGHTLINE_HOME to a folder for Sightline")?;
        Settings::at(dirs.config_dir(), dirs.state_dir().unwrap_or(dirs.data_local_dir()))
    }

    pub fn at(config_dir: &Path, state_dir: &Path) -> Result<Settings> {
        let path = config_dir.join("config.toml");
        let settings: Settings = if path.exists() { files::read_toml(&path)? } else { Settings::default() };
        let profiles = toml_files(&config_dir.join("profiles"))
            .iter()
            .map(|path| files::read_toml(path).map(Arc::new))
            .collect::<Result<_>>()?;
        let settings =
            Settings { profiles, config_dir: config_dir.to_owned(), state_dir: state_dir.to_owned(), ..settings };
        settings.check().with_context(|| path.display().to_string())?;
        Ok(settings)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.timeout > 0.0 && self.timeout < 1e9,
            "timeout is {}, and must be a number of seconds above 0",
            self.timeout
        );
        ensure!((1..=64).contains(&self.concurrency), "concurrency is {}, and must be from 1 to 64", self.concurrency);
        ensure!(self.max_calls > 0, "max_calls must be at least 1");
        self.pins.iter().try_for_each(Pin::check)
    }

    pub fn file(&self) -> PathBuf {
        self.config_dir.join("config.toml")
    }

    pub fn tokens(&self) -> PathBuf {
        self.state_dir.join("tokens")
    }

    pub fn journal(&self) -> Result<Arc<Journal>> {
        Journal::open(&self.state_dir, &self.profiles)
    }
}

pub fn home_override() -> Option<PathBuf> {
    std::env::var_os("SIGHTLINE_HOME").filter(|home| !home.is_empty()).and_then(|home| std::path::absolute(home).ok())
}

fn toml_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<PathBuf> =
        entries.filter(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))).collect();
    paths.sort();
    paths
}
