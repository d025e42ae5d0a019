//! Signals in prose. Servers put notices at the edges of their text, so only the edges are read.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::signals::{Family, Signal, family};
use crate::base::scalar::parse_count;
use crate::base::text::clip;
use crate::base::words::{squash, words};
use crate::request::{Call, Role};
use crate::table::{Body, Standing, standing};

const EDGE_LINES: usize = 8;
const EDGE_BYTES: usize = 1500;

/// What a phrase means, and the phrase. `#` is a count: `#t` a total, `#r` the rows returned, `#c` either.
/// A phrase is tried only on a line that has its first word, so most results compile none of them.
const PHRASES: [(&str, Option<Family>, &str); 32] = [
    (
        " of ",
        None,
        r"(?:showing|displaying|returned|returning|listing|first|top|retrieved|fetched|got)(?: only)?(?: the)?(?: first| top| last)?(?: [a-z]+)? (?:#f ?(?:-|to) ?)?#r(?: [a-z]+){0,2} (?:out )?of (?:a total of |about )?#t",
    ),
    (" of ", None, r"^\W*(?:#f ?(?:-|to) ?)?#r(?: [a-z]+)? (?:out )?of #t [a-z]+"),
    (" of ", None, r"^\W*(?:results|rows|items|records) #f ?(?:-|to) ?#r of #t"),
    (" of ", None, r"#r (?:[a-z]+ )?(?:shown|returned|displayed|listed) (?:out )?of #t"),
    ("total", None, r"^\W*(?:reading|showing) #r [a-z]+[^(]{0,40}\(total:? #t"),
    (
        "remaining",
        Some(Family::Hint),
        r"(?:^|[(\[,;] ?)[1-9][0-9,]* (?:more )?(?:(?:lines|rows|results|items|records|pages) )?remaining",
    ),
    ("has more", Some(Family::Hint), r"\bhas more (?:ranges|rows|pages|results|records|items|lines|data)\b"),
    ("returning", None, r"#t [a-z]+\. returning #r"),
    ("showing", None, r"#t(?: [a-z]+){0,3}[,.;]? \(?showing(?: only)?(?: the)?(?: first| top| last)? #r"),
    ("page ", None, r"(?:^|[^a-z ] ?|showing )page #p(?: of |/)#n"),
    ("total", None, r"^\W*total(?: [a-z]+){0,2}: #c"),
    ("found", None, r"^\W*found:? #c [a-z]"),
    (
        "truncat",
        Some(Family::Hint),
        r"(?:content|output|results?|response|rows|list|data|text|file|logs?|table)(?: (?:is|was|were|are|has been|have been|may be))? truncated",
    ),
    (
        "truncat",
        Some(Family::Hint),
        r"(?:^|[\[(<.] ?)truncated\b|\btruncated (?:to|at|after|due|because|for)\b|[0-9] [a-z]+ truncated",
    ),
    (" more", Some(Family::Hint), r"(?:\.\.\.|and|\+|\(|\[|^) ?[0-9][0-9,]* more\b"),
    (
        "more ",
        Some(Family::Hint),
        r"(?:^|[^o] |[^a-z ])more (?:[a-z]+ ){0,2}(?:available|exist|remain)|there (?:are|is|may be) more\b",
    ),
    (
        " more",
        Some(Family::Hint),
        r"\bto (?:get|see|fetch|retrieve|load|view) more\b|\b(?:page|offset|cursor|limit)\b.{0,40} for more\b",
    ),
    (
        "next page",
        Some(Family::Hint),
        r"\b(?:get|fetch|for|retrieve|see|load|request) the next page|next page available",
    ),
    ("additional ", Some(Family::Hint), r"additional [a-z]+ (?:are |is )?(?:available|exist|not shown)"),
    (
        "limit",
        Some(Family::Hint),
        r"(?:results?|output|rows|response) (?:(?:is|was|were|are) )?limited to|(?:row|result|output) limit (?:of [0-9,]+ )?(?:was )?(?:reached|hit|exceeded)|\blimited to (?:the )?(?:first )?[0-9]",
    ),
    ("cut ", Some(Family::Hint), r"(?:output|results?|response|list)(?: (?:is|was|were))? cut (?:off|short)"),
    ("too many", Some(Family::Hint), r"^\W*too many (?:results|rows|matches|items|records)"),
    ("max", Some(Family::Hint), r"^\W*max(?:imum)?(?: number of)? (?:results|rows|matches|items) (?:was )?reached"),
    ("capped", Some(Family::Hint), r"\bcapped at [0-9]"),
    (
        "first ",
        Some(Family::Hint),
        r"\b(?:showing|displaying|returning|only)(?: only)?(?: the)? first [0-9]|\bfirst [0-9,]+ [a-z]+ (?:are )?(?:shown|only)",
    ),
    ("omitted", Some(Family::Hint), r"[0-9] (?:[a-z]+ ){1,3}omitted|\bomitted [0-9]"),
    ("not shown", Some(Family::Hint), r"[0-9] (?:[a-z]+ ){1,3}not shown"),
    ("partial", Some(Family::Hint), r"\bpartial (?:results?|list|data|output)"),
    (
        "incomplete",
        Some(Family::Flaw),
        r"(?:results?|data|list|search) (?:may be|might be|is|are) incomplete|\bincomplete results",
    ),
    (
        "sample",
        Some(Family::Flaw),
        r"\b(?:from|on|is|showing) an? (?:random )?sample\b|\b(?:results?|data|rows) (?:is|are|was|were) sampled",
    ),
    (": error", Some(Family::Flaw), r"^\S+: error - "),
    ("no more", Some(Family::Done), r"^(?:<[a-z]+>|\W)*no more (?:content|results|rows|items|data|pages|records)"),
];

static COMPILED: [std::sync::OnceLock<Regex>; PHRASES.len()] = [const { std::sync::OnceLock::new() }; PHRASES.len()];

fn compile(phrase: &str) -> Regex {
    let number =
        |pattern: String, name| pattern.replace(&format!("#{name}"), &format!(r"(?<{name}>[0-9](?:[0-9,]*[0-9])?\+?)"));
    let pattern = ["t", "r", "c", "f", "p", "n"].into_iter().fold(phrase.to_owned(), number);
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\W", "[^a-z0-9]").replace(r"\S", "[^ ]"))
        .expect("a valid pattern")
}

pub(super) fn signals(body: &Body, call: &Call) -> Vec<Signal> {
    let mut signals = Vec::new();
    let echoed = |line: &str| {
        call.given().iter().any(|(_, value)| value.as_str().is_some_and(|text| text.len() > 20 && line.ends_with(text)))
    };
    // What may be data can speak against the rows, and never for them.
    let rows = body.table().map_or(0, |table| table.len() as u64);
    let doubted =
        |signal: Signal| Signal { covers: signal.family == Family::Total && signal.count() > Some(rows), ..signal };
    let texts = body.prose.iter().map(|prose| (prose, true)).chain(body.asides.iter().map(|aside| (aside, false)));
    for (prose, is_notice) in texts {
        for line in edges(&prose.text).into_iter().filter(|line| !echoed(line)) {
            let (mut said, mut named) = (Vec::new(), Vec::new());
            phrases(line, &prose.path, &mut said);
            named_values(&untagged(line), &prose.path, call, &mut named);
            if said.is_empty() && named.is_empty() {
                continue;
            }
            match standing(&prose.text, line) {
                Standing::Alone if is_notice => signals.extend(said.into_iter().chain(named)),
                Standing::Alone | Standing::InItem => signals.extend(said.into_iter().chain(named).map(doubted)),
                // A column, or one flag for each of several results.
                Standing::Repeated => signals.extend(named.into_iter().map(doubted)),
                Standing::InRecord => {}
            }
        }
    }
    signals
}

fn edges(text: &str) -> Vec<&str> {
    let boundary = |at: usize| (at..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    let head_end = boundary(EDGE_BYTES);
    let (head, tail) = (&text[..head_end], &text[boundary(text.len().saturating_sub(EDGE_BYTES))..]);
    let filled = |line: &&str| !line.trim().is_empty();
    let mut lines: Vec<&str> = head.lines().filter(filled).take(EDGE_LINES).collect();
    let last: Vec<&str> =
        tail.lines().rev().filter(filled).take(EDGE_LINES).filter(|line| !lines.contains(line)).collect();
    lines.extend(last.into_iter().rev());
    lines
}

fn phrases(line: &str, path: &str, signals: &mut Vec<Signal>) {
    let lower = line.trim().to_lowercase().replace(['–', '—'], "-").replace('…', "...").replace("**", "");
    for ((cue, family, phrase), compiled) in PHRASES.iter().zip(&COMPILED).filter(|((cue, ..), _)| lower.contains(cue))
    {
        let Some(found) = compiled.get_or_init(|| compile(phrase)).captures(&lower) else { continue };
        let before = &lower[..found.get(0).map_or(0, |all| all.start())];
        // A notice that is quoted, or that stands inside a field or a list item, is somebody's data.
        let in_data =
            ["- ", "* ", "message:", "title:", "subject:", "fixed:"].iter().any(|mark| before.starts_with(mark));
        if in_data || before.ends_with(['"', '\'']) || (*cue == " of " && before.ends_with('(') && before.len() > 40) {
            continue;
        }
        if let Some(family) = family {
            signals.push(Signal::new(*family, path, "", format!("says \"{}\"", clip(line.trim(), 90)).into()));
        }
        let number = |name| found.name(name).and_then(|digits| parse_count(digits.as_str()));
        let skipped = number("f").map(|first| first.saturating_sub(1));
        let counts = [
            (Family::Total, "total", number("t")),
            (
                Family::Returned,
                "count of rows shown",
                number("r").map(|last| last.saturating_sub(skipped.unwrap_or(0))),
            ),
            (Family::Count, "count", number("c")),
            (Family::Offset, "offset", skipped),
            (Family::Page, "page", number("p")),
            (Family::Pages, "count of pages", number("n")),
        ];
        for (family, name, count) in counts {
            signals
                .extend(count.map(|count| Signal::new(family, &format!("the {name} in {path}"), name, count.into())));
        }
        if found.name("t").is_some_and(|total| total.as_str().ends_with('+')) {
            signals.push(Signal::new(Family::Hint, path, "", format!("says \"{}\"", &found[0]).into()));
        }
    }
}

/// `<next-page-token>abc</next-page-token>` as `next_page_token="abc"`.
fn untagged(line: &str) -> Cow<'_, str> {
    let pair = || {
        let (name, rest) = line.trim().strip_prefix('<')?.split_once('>')?;
        let value = rest.strip_suffix(&format!("</{name}>"))?;
        Some(format!("{}=\"{value}\"", name.replace('-', "_")))
    };
    pair().map_or(line.into(), Into::into)
}

/// `is_sampled: true`, `page_token='abc'`, `a start_index of 5000`.
fn named_values(line: &str, path: &str, call: &Call, signals: &mut Vec<Signal>) {
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"(?:(?:[Nn]ext|[Hh]as) (?:[Pp]age )?)?[A-Za-z_]+";
        Regex::new(&format!(r#"({name})["'`*]*(?: ?[:=]\** ?| of )(\[[^\]]*\]|"[^"]*"|'[^']*'|`[^`]*`|[^ ;|)\]<]+)"#))
            .expect("a valid pattern")
    });
    let cued = |word: &str| {
        family(word).is_some()
            || word.eq_ignore_ascii_case("token")
            || call.tool.params().iter().any(|p| p.name == word)
    };
    if !line.contains([':', '=', '_']) || !line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(cued) {
        return;
    }
    let mut from = 0;
    while let Some(found) = PAIR.captures_at(line, from) {
        let (name, whole) = (&found[1], found.get(2).map_or(0..0, |value| value.range()));
        let mut text = found[2].trim_end_matches(['.', ',']).trim_matches(['"', '\'', '`']);
        let pages =
            |role| call.tool.params().iter().any(|param| param.role == role && squash(&param.name) == squash(name));
        let instructs = ["next", "more", "again", "continue"].iter().any(|cue| line.to_lowercase().contains(cue));
        let family = match family(name) {
            _ if instructs && (pages(Role::Cursor) || pages(Role::Offset) || pages(Role::Page)) => Some(Family::Cursor),
            // Single words such as "total" and "done" are everyday prose.
            Some(family) if words(name).len() > 1 || matches!(family, Family::Truncated | Family::Sampled) => {
                Some(family)
            }
            Some(Family::Cursor) if pages(Role::Cursor) => Some(Family::Cursor),
            _ => None,
        };
        match family {
            Some(Family::Filters) if !text.starts_with('[') => {
                text = line[whole.start..].split(['|', ';']).next().unwrap_or(text).trim()
            }
            Some(Family::Cursor) | None => {}
            _ => text = text.split(|c| c == ',' && parse_count(text).is_none()).next().unwrap_or(text),
        }
        from = if family.is_some() { (whole.start + text.len()).min(whole.end).max(whole.start) } else { whole.start };
        from = (from..=line.len()).find(|at| line.is_char_boundary(*at)).unwrap_or(line.len());
        let value = match text.to_lowercase().as_str() {
            "none" | "null" => Value::Null,
            flag @ ("true" | "false") => (flag == "true").into(),
            _ if family == Some(Family::Cursor) => text.into(),
            _ => parse_count(text).map(Value::from).or_else(|| serde_json::from_str(text).ok()).unwrap_or(text.into()),
        };
        signals.extend(family.map(|family| Signal::new(family, &format!("{name} in {path}"), name, value)));
    }
}
