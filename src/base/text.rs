//! Text for people: outside text made inert, and counts, shares and ages in words.

use std::borrow::Cow;

use unicode_general_category::{GeneralCategory, get_general_category};

/// `text` with control, bidi and zero-width characters spelt as escapes. All outside text passes through here.
pub fn visible(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_hidden) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match escape(c) {
            Some(escape) => shown.push_str(&escape),
            None => shown.push(c),
        }
    }
    shown.into()
}

/// As [`visible`], keeping line breaks.
pub fn visible_lines(text: &str) -> String {
    text.lines().map(visible).collect::<Vec<_>>().join("\n")
}

/// How a character that must not reach a terminal is shown, or `None` for an ordinary one.
pub fn escape(c: char) -> Option<String> {
    is_hidden(c).then(|| match c {
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        '\t' => "\\t".into(),
        _ => c.escape_unicode().to_string(),
    })
}

/// JSON with the characters that JSON allows raw, but a terminal acts on, as `\u` escapes. The value is the same.
pub fn inert_json(json: &str) -> Cow<'_, str> {
    let risky = |c: char| c >= '\u{7f}' && is_hidden(c);
    if (json.is_ascii() && !json.contains('\u{7f}')) || !json.chars().any(risky) {
        return json.into();
    }
    let mut inert = String::with_capacity(json.len() + 8);
    for c in json.chars() {
        if risky(c) {
            inert.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            inert.push(c);
        }
    }
    inert.into()
}

fn is_hidden(c: char) -> bool {
    use GeneralCategory::{Control, Format, LineSeparator, ParagraphSeparator};
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    // Fillers and variation selectors are letters and marks to Unicode, yet draw nothing.
    let blank = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        | '\u{3164}' | '\u{ffa0}' | '\u{fe00}'..='\u{fe0e}' | '\u{e0000}'..='\u{e0fff}');
    blank || matches!(get_general_category(c), Control | Format | LineSeparator | ParagraphSeparator)
}

/// At most `most` characters of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// `50,000`.
pub fn grouped(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(u64::MAX).to_string();
    let mut text = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 row`, `1,140 rows`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A share, rounded down so that only the whole reads `100%`.
pub fn percent(part: u64, whole: u64) -> String {
    match (u128::from(part) * 1000).checked_div(whole.into()) {
        None | Some(1000..) => "100%".into(),
        Some(0) if part > 0 => "<0.1%".into(),
        Some(tenths) => format!("{}.{}%", tenths / 10, tenths % 10),
    }
}

/// A span of milliseconds in its largest unit.
pub fn duration(millis: i64) -> String {
    match millis.max(0) {
        millis @ ..1000 => format!("{millis} ms"),
        millis @ ..120_000 => format!("{} s", millis / 1000),
        millis @ ..7_200_000 => format!("{} min", millis / 60_000),
        millis @ ..172_800_000 => format!("{} h", millis / 3_600_000),
        millis => format!("{} days", millis / 86_400_000),
    }
}

/// `just now`, `40 s ago`.
pub fn ago(millis: i64) -> String {
    if millis < 1000 { "just now".into() } else { format!("{} ago", duration(millis)) }
}

/// The valid choices for a mistyped name, the nearest first if one is near.
pub fn choices<'a>(typed: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 40;
    let valid: Vec<&str> = valid.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.85);
    let hint = nearest.map(|name| format!("Did you mean {name}? ")).unwrap_or_default();
    match valid.len() {
        0 => "There are none.".into(),
        1..=MOST => format!("{hint}The choices are: {}", valid.join(", ")),
        all => format!("{hint}The choices are: {} and {} more", valid[..MOST].join(", "), all - MOST),
    }
}
