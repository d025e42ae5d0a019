//! Themes: the built-in ones compiled in, and the user's own from files.

use anyhow::{Context, Result};
use ratatui::style::{Color, Modifier, Style};
use serde::{Deserialize, Deserializer};

use crate::base::text::choices;
use crate::boundary::Verdict;
use crate::config::Settings;
use crate::files;

const BUILT_IN: [(&str, &str); 5] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("mono", include_str!("../../themes/mono.toml")),
];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Theme {
    #[serde(deserialize_with = "style")]
    pub text: Style,
    #[serde(deserialize_with = "style")]
    pub faint: Style,
    #[serde(deserialize_with = "style")]
    pub accent: Style,
    #[serde(deserialize_with = "style")]
    pub good: Style,
    #[serde(deserialize_with = "style")]
    pub warn: Style,
    #[serde(deserialize_with = "style")]
    pub bad: Style,
    #[serde(deserialize_with = "style")]
    pub unknown: Style,
}

fn style<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Style, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Written {
        fg: Option<Color>,
        bg: Option<Color>,
        bold: bool,
        dim: bool,
    }
    let Written { fg, bg, bold, dim } = Written::deserialize(deserializer)?;
    let modifiers = [(bold, Modifier::BOLD), (dim, Modifier::DIM)].into_iter().filter(|(on, _)| *on);
    Ok(modifiers.fold(Style { fg, bg, ..Style::new() }, |style, (_, modifier)| style.add_modifier(modifier)))
}

impl Theme {
    pub fn load(settings: &Settings) -> Result<Theme> {
        // Under NO_COLOR crossterm also wipes bold and reverse unless no colour is set at all.
        let name =
            if std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty()) { "mono" } else { &settings.theme };
        let own = settings.config_dir.join("themes").join(format!("{name}.toml"));
        if own.is_file() {
            return files::read_toml(&own);
        }
        let known = BUILT_IN.iter().find(|(known, _)| *known == name);
        files::parse_toml(
            known
                .with_context(|| {
                    format!("there is no theme named {name}. {}", choices(name, BUILT_IN.map(|(name, _)| name)))
                })?
                .1,
            name,
        )
    }

    pub fn of(&self, verdict: Verdict) -> Style {
        match verdict {
            Verdict::Complete | Verdict::Filtered => self.good,
            Verdict::Partial => self.warn,
            Verdict::Unknown => self.unknown,
            Verdict::Contradictory | Verdict::Error => self.bad,
        }
    }
}
