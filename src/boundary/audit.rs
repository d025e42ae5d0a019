//! For QA: which of the four required facts a tool exposes, and whether its result is valid. Neither is completeness.

use serde::Serialize;

use super::{Family, Read};
use crate::request::schema::Validator;
use crate::table::Origin;

const FACTS: [(&str, &[Family]); 4] = [
    ("flag", &[Family::Sampled, Family::Truncated, Family::More, Family::Done, Family::Whole]),
    ("total", &[Family::Total, Family::SourceTotal]),
    ("returned", &[Family::Returned, Family::Count]),
    ("filters", &[Family::Filters]),
];

#[derive(Debug, Serialize)]
pub struct Audit {
    /// The required facts that are not in the structured content.
    pub missing: Vec<&'static str>,
    /// Whether the structured content matches the tool's `outputSchema`; `None` without a usable one.
    pub valid: Option<bool>,
    pub problems: Vec<String>,
}

impl Audit {
    pub fn of(read: &Read) -> Audit {
        let exposed = |families: &[Family]| {
            read.signals
                .iter()
                .any(|signal| families.contains(&signal.family) && signal.origin == Some(Origin::Structured))
        };
        let missing = FACTS.iter().filter(|(_, families)| !exposed(families)).map(|(name, _)| *name).collect();
        let schema = read.call.tool.definition.get("outputSchema").filter(|_| !read.body.is_error);
        let problems = schema.map(Validator::new).filter(Validator::is_usable).map(|validator| {
            match read.body.structured.as_ref().map(|json| serde_json::from_str(json)) {
                Some(Ok(value)) => validator.problems(&value),
                Some(Err(error)) => vec![format!("structuredContent cannot be decoded: {error}")],
                None => vec!["the tool declares an outputSchema and sent no structuredContent".into()],
            }
        });
        Audit { missing, valid: problems.as_ref().map(Vec::is_empty), problems: problems.unwrap_or_default() }
    }
}
