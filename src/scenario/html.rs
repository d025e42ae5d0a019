//! A report as one page, with no script and nothing fetched.

use super::report::{Case, Report, markup};
use crate::base::json::plain;
use crate::base::text::{clip, counted, percent};
use crate::boundary::Boundary;
use crate::journal::Entry;
use crate::table::Table;

const MOST_SAMPLE_ROWS: usize = 500;

impl Report {
    pub fn html(&self) -> String {
        let (title, status) = (markup(&self.title), self.status.label());
        let cases: String = self.cases.iter().map(case).collect();
        let timeline: String = self.timeline.iter().map(|entry| self.entry(entry)).collect();
        format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>{title}</title><style>{}</style>\n<h1>{title}</h1><p><b class=\"tag {status}\">{status}</b> {}</p>\n\
             <h2>Checks</h2><ul>{cases}</ul>\n<h2>Timeline</h2><ol>{timeline}</ol></html>\n",
            include_str!("report.css"),
            markup(&self.summary)
        )
    }

    fn entry(&self, entry: &Entry) -> String {
        let folded = |title: &str, body: String, open: &str| {
            format!("<details{open}><summary>{title}</summary>{body}</details>")
        };
        let bar = entry
            .boundary
            .as_ref()
            .filter(|_| entry.ticket.is_none() || entry.disclosed.is_some())
            .map(coverage)
            .unwrap_or_default();
        let arguments = (entry.ticket.is_none() || entry.kind == "held")
            .then(|| folded("Arguments", format!("<pre>{}</pre>", markup(entry.arguments.get())), ""));
        let shown = entry.disclosed.as_ref().map(|text| {
            let sample = entry
                .read
                .and_then(|read| self.samples.get(&read))
                .map(|rows| folded(&format!("The sample: {}", counted(rows.len(), "row")), table(rows), ""));
            folded(
                "What the reviewer was shown",
                format!("<pre>{}</pre>{}", markup(text), sample.unwrap_or_default()),
                " open",
            )
        });
        let (time, line) = (entry.time("%Y-%m-%d %H:%M:%S"), markup(&entry.line()));
        format!(
            "<li><time>{time}</time><div>{line}{bar}{}{}</div></li>\n",
            arguments.unwrap_or_default(),
            shown.unwrap_or_default()
        )
    }
}

fn case(case: &Case) -> String {
    let lines = |lines: &[String], class: &str| {
        lines.iter().map(|line| format!("<p class=\"{class}\">{}</p>", markup(line))).collect::<String>()
    };
    let status = case.status.label();
    format!(
        "<li><span><b class=\"tag {status}\">{status}</b></span><div>{}{}{}</div></li>\n",
        markup(&case.name),
        lines(&case.problems, "problem"),
        lines(&case.details, "detail")
    )
}

fn coverage(boundary: &Boundary) -> String {
    let Some((returned, total)) = boundary.returned.zip(boundary.total) else { return String::new() };
    let share = percent(returned, total);
    format!(
        "<p class=\"coverage\"><span class=\"bar {}\"><i style=\"width:{}\"></i></span> {}</p>",
        boundary.verdict.name(),
        share.trim_start_matches('<'),
        markup(&share)
    )
}

fn table(table: &Table) -> String {
    let cells = |tag: &str, texts: Vec<String>| {
        format!(
            "<tr>{}</tr>",
            texts.iter().map(|text| format!("<{tag}>{}</{tag}>", markup(&clip(text, 300)))).collect::<String>()
        )
    };
    let row = |row: &crate::base::Text| {
        cells(
            "td",
            table.in_columns(row).into_iter().map(|cell| cell.map(plain).unwrap_or_default().into_owned()).collect(),
        )
    };
    let more = table
        .len()
        .checked_sub(MOST_SAMPLE_ROWS + 1)
        .map(|more| format!("<p class=\"detail\">The journal has {} more.</p>", more + 1));
    let rows: String = table.rows.iter().take(MOST_SAMPLE_ROWS).map(row).collect();
    format!(
        "<div class=\"rows\"><table>{}{rows}</table></div>{}",
        cells("th", table.columns().to_vec()),
        more.unwrap_or_default()
    )
}
