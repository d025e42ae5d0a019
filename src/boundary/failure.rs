//! Results that are errors, whether or not they say so in `isError`.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::json::{self, plain};
use crate::base::text::clip;
use crate::base::words::{among, squash};
use crate::table::Body;

/// Longer text that opens with "Error" is more likely a log or a document.
const MOST_ERROR_BYTES: usize = 3000;
pub(super) const FAILED_STATES: &str = "error failed failure timeout timedout cancelled canceled aborted";

pub(super) struct Failure {
    pub reason: String,
    pub too_large: bool,
}

pub(super) fn find(body: &Body) -> Option<Failure> {
    let text = body.text();
    let message = clip(text.trim(), 600);
    let has_rows = body.table().is_some_and(|table| !table.loose && !table.is_empty() && table.path != "errors");
    let short = !has_rows && text.len() < MOST_ERROR_BYTES;
    let too_large = (body.is_error || short) && is_size_refusal(&message);
    let reason = if body.is_error {
        format!("isError is true: {message}")
    } else if let Some(field) = failed_field(body, has_rows) {
        format!("{field}: {message}")
    } else if too_large || (short && opens_as_error(&message)) {
        format!("the text is an error: {message}")
    } else {
        return None;
    };
    Some(Failure { reason, too_large })
}

fn failed_field(body: &Body, has_rows: bool) -> Option<String> {
    let top = || {
        body.fields.iter().filter(|field| {
            among(field.path.split('.').next().unwrap_or_default(), "error") || field.owner().is_empty()
        })
    };
    let is_record = top().any(|field| crate::base::words::is_own_id(&field.path));
    let says_failed = |field: &&crate::table::Field| match (
        squash(field.path.split('.').next().unwrap_or_default()).as_str(),
        &*plain(&field.value),
    ) {
        ("success" | "ok" | "successful", "false") | ("object", "error") => true,
        _ if has_rows || is_record => false,
        ("status" | "type", "error" | "failed" | "ERROR") => true,
        // With no list of results beside it, "cancelled" may be just what the call was for.
        ("status" | "state", state) if body.table().is_some() && among(&squash(state), FAILED_STATES) => true,
        ("status" | "statuscode", code) => code.parse::<u16>().is_ok_and(|code| (400..600).contains(&code)),
        ("error" | "errors" | "errorcode" | "errormessage", value) => {
            !json::is_empty(&field.value) && !among(value, "false 0")
        }
        _ => false,
    };
    top().find(says_failed).map(|field| format!("{} is {}", field.path, clip(&field.value, 40)))
}

fn opens_as_error(message: &str) -> bool {
    let opening = message.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let label = opening.split_once(':').map_or("", |(label, _)| label);
    let labelled = label.split(' ').count() <= 3
        && !label.contains('\n')
        && (label.ends_with("error") || label.ends_with("exception") || label.ends_with(" failed"));
    let phrases = [
        "error ",
        "failed to ",
        "unable to ",
        "traceback (",
        "an error occurred",
        "mcp error",
        "permission denied",
        "access denied",
    ];
    (labelled || phrases.iter().any(|phrase| opening.starts_with(phrase))) && !message.starts_with(['{', '['])
}

fn is_size_refusal(message: &str) -> bool {
    static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
        let what = "(?:response|result|output|reply|payload|range|content)";
        let over = r"is [0-9,]+ (?:characters|chars|bytes|tokens), (?:over|above|which exceeds)|(?:is |was )?too (?:large|big)|(?:size |\([0-9,]+ [a-z]+\) )?exceed(?:s|ed) (?:the )?max";
        Regex::new(&format!("{what}s? (?:{over})")).expect("a valid pattern")
    });
    let lower = message.to_lowercase();
    ["too large", "too big", "exceed", ", over", ", above"].iter().any(|cue| lower.contains(cue))
        && REFUSAL.is_match(&lower)
}

/// Whether an error is a rate limit, and if so how many milliseconds it asks for, where it says.
pub fn rate_limit(message: &str) -> Option<Option<u64>> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:retry[ _-]?(?:after|in)|again in|wait)[":= ]+([0-9]+(?:\.[0-9]+)?) ?(ms|milli|min)?"#)
            .expect("a valid pattern")
    });
    let lower = message.to_lowercase();
    let cues = [
        "too many requests",
        "rate limit",
        "rate-limit",
        "rate_limit",
        "ratelimit",
        "throttl",
        "http 429",
        "slow down",
    ];
    cues.iter().any(|cue| lower.contains(cue)).then(|| {
        let found = WAIT.captures(&lower)?;
        let unit = match found.get(2).map(|unit| unit.as_str()) {
            Some("min") => 60_000.0,
            Some(_) => 1.0,
            None => 1000.0,
        };
        Some((found[1].parse::<f64>().ok()? * unit).ceil() as u64)
    })
}
