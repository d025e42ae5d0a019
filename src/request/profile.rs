//! A user's map of an odd tool's fields and arguments. It wins over inference.

use std::sync::Arc;

use serde::Deserialize;
use serde_json_path::JsonPath;

use super::{Role, Unit};

/// Paths are JSONPath, from the structured content or else from the JSON in the text.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub tool: String,
    /// Limits the profile to the server with this label.
    pub server: Option<String>,
    pub rows: Option<JsonPath>,
    /// The column that identifies a row.
    pub key: Option<String>,
    /// A flag that is true when more exists.
    pub more: Option<JsonPath>,
    /// A flag that is true at the end.
    pub done: Option<JsonPath>,
    pub total: Option<JsonPath>,
    pub source_total: Option<JsonPath>,
    pub returned: Option<JsonPath>,
    pub filters: Option<JsonPath>,
    pub cursor: Option<JsonPath>,
    /// Fields that look like signals and are not.
    #[serde(default)]
    pub ignore: Vec<JsonPath>,
    #[serde(default)]
    pub arguments: Arguments,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    cursor: Option<String>,
    offset: Option<String>,
    page: Option<String>,
    limit: Option<String>,
    /// Arguments that name the source, and so are no filter.
    #[serde(default)]
    source: Vec<String>,
}

/// The profiles that apply to the server with this label.
pub fn for_server(profiles: &[Arc<Profile>], label: &str) -> Vec<Arc<Profile>> {
    profiles.iter().filter(|profile| profile.server.as_ref().is_none_or(|only| only == label)).cloned().collect()
}

impl Profile {
    pub(super) fn role(&self, name: &str) -> Option<Role> {
        let Arguments { cursor, offset, page, limit, source } = &self.arguments;
        let paging =
            [(cursor, Role::Cursor), (offset, Role::Offset), (page, Role::Page), (limit, Role::Limit(Unit::Rows))];
        let role = paging.into_iter().find(|(mapped, _)| mapped.as_deref() == Some(name)).map(|(_, role)| role);
        role.or_else(|| source.iter().any(|mapped| mapped == name).then_some(Role::Resource))
    }
}
