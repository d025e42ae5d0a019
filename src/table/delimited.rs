//! Tables drawn in text: HTML, Markdown and ASCII, CSV and TSV, and aligned columns.

use super::{Table, distinct_names};

/// A table may have this many lines of prose above it.
const MOST_PREAMBLE: usize = 12;

/// A table, and the text before and after it.
type Found<'a> = (Table, &'a str, &'a str);

pub(super) fn find<'a>(text: &'a str, path: &str) -> Option<Found<'a>> {
    let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
    let (start, (header, rows, length)) = html(text).or_else(|| {
        starts.take(MOST_PREAMBLE).find_map(|start| {
            let rest = &text[start..];
            Some((start, piped(rest).or_else(|| separated(rest)).or_else(|| aligned(rest))?))
        })
    })?;
    Some((Table::of_cells(path, distinct_names(header), rows), &text[..start], &text[start + length..]))
}

/// A header, rows, and the length of the text that they took.
type Cells = (Vec<String>, Vec<Vec<String>>, usize);

fn html(text: &str) -> Option<(usize, Cells)> {
    let start = text.find("<table")?;
    let length = text[start..].find("</table>")? + "</table>".len();
    let dom = tl::parse(&text[start..start + length], tl::ParserOptions::default()).ok()?;
    let mut rows: Vec<Vec<String>> = Vec::new();
    for tag in dom.nodes().iter().filter_map(tl::Node::as_tag) {
        match tag.name().as_bytes() {
            b"tr" => rows.push(Vec::new()),
            b"td" | b"th" => {
                rows.last_mut()?.push(html_escape::decode_html_entities(tag.inner_text(dom.parser()).trim()).into());
            }
            _ => {}
        }
    }
    let header = (!rows.is_empty()).then(|| rows.remove(0))?;
    Some((start, (header, rows, length)))
}

fn piped(text: &str) -> Option<Cells> {
    let is_rule = |line: &str| {
        line.len() > 2
            && line.contains(['-', '─', '=', '═'])
            && line.chars().all(|c| "-+|=: ".contains(c) || ('─'..='╿').contains(&c))
    };
    let split = |line: &str| -> Vec<String> {
        let line = line.replace("\\|", "\0").replace(['│', '┃'], "|");
        let inner = line.strip_prefix('|').map_or(line.as_str(), |rest| rest.strip_suffix('|').unwrap_or(rest));
        inner.split('|').map(|cell| cell.trim().replace('\0', "|")).collect()
    };
    let (mut rows, mut length, mut ruled) = (Vec::new(), 0, false);
    for line in text.split_inclusive('\n') {
        match line.trim() {
            // Under the header a rule has no other reading. Further down, `| - | - |` is a row.
            rule if is_rule(rule) && (!ruled || !rule.starts_with("| ")) => ruled |= rows.len() == 1,
            row if row.contains(['|', '│', '┃']) && (ruled || rows.is_empty()) => rows.push(split(row)),
            _ => break,
        }
        length += line.len();
    }
    ruled.then(|| (rows.remove(0), rows, length))
}

fn separated(text: &str) -> Option<Cells> {
    let first = text.lines().next()?;
    let delimiter = [b',', b'\t', b';', b'|'].into_iter().max_by_key(|d| first.matches(char::from(*d)).count())?;
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let mut record = csv::StringRecord::new();
    reader.read_record(&mut record).ok()?;
    let header: Vec<String> = record.iter().map(str::to_owned).collect();
    let is_name = |name: &String| {
        let sentence = name.split(' ').count() > 4
            || name.contains([':', '=', '{', '"', '*'])
            || name.contains("](")
            || name.ends_with('.');
        !sentence
            && name.len() < 64
            && (delimiter == b'|' || !name.starts_with(' '))
            && name.contains(char::is_alphabetic)
    };
    if header.len() < 2 || !header.iter().skip(1).all(is_name) || !(header[0].is_empty() || is_name(&header[0])) {
        return None;
    }
    let (mut rows, mut length) = (Vec::new(), 0);
    while reader.read_record(&mut record).ok()? && record.len() == header.len() {
        // A sentence under a blank line is a notice, even if its commas make it as wide as a row.
        let gap = text[text[..length].trim_end().len()..].chars().take_while(|c| c.is_whitespace());
        if gap.filter(|c| *c == '\n').count() > 1 && record.iter().skip(1).all(|cell| cell.starts_with(' ')) {
            break;
        }
        rows.push(record.iter().map(str::to_owned).collect());
        length = reader.position().byte() as usize;
    }
    (!rows.is_empty()).then(|| (header.iter().map(|name| name.trim().to_owned()).collect(), rows, length))
}

/// Columns under upper-case titles, as `kubectl` and `docker` print them.
fn aligned(text: &str) -> Option<Cells> {
    let first = text.split_inclusive('\n').next()?;
    if first.contains(char::is_lowercase) || !first.is_ascii() || !first.starts_with(char::is_alphabetic) {
        return None;
    }
    let later =
        first.match_indices(|c: char| !c.is_whitespace()).map(|(at, _)| at).filter(|at| first[..*at].ends_with("  "));
    let starts: Vec<usize> = std::iter::once(0).chain(later).collect();
    let split = |line: &str| -> Vec<String> {
        let ends = starts.iter().skip(1).copied().chain([usize::MAX]);
        let cell = |(start, end): (&usize, usize)| line.chars().skip(*start).take(end - start).collect::<String>();
        starts.iter().zip(ends).map(|span| cell(span).trim().to_owned()).collect()
    };
    let fits = |line: &&str| {
        starts.get(1).is_some_and(|second| line.chars().nth(second - 1) == Some(' ') && line.contains("  "))
    };
    let lines: Vec<&str> = text[first.len()..].split_inclusive('\n').take_while(fits).collect();
    let length = first.len() + lines.iter().map(|line| line.len()).sum::<usize>();
    (!lines.is_empty()).then(|| (split(first), lines.into_iter().map(split).collect(), length))
}
