//! Rows leaving Sightline, for a file or the clipboard. They never leave without their boundary.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Result, bail};
use foldhash::HashMap;

use crate::base::json::{plain, quote};
use crate::base::scalar::is_number;
use crate::base::text::inert_json;
use crate::boundary::Boundary;
use crate::narrow::Completion;
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Json,
    JsonLines,
}

impl Format {
    pub fn of(path: &Path) -> Result<Format> {
        Ok(match path.extension().map(|ending| ending.to_string_lossy().to_lowercase()).as_deref() {
            Some("csv") => Format::Csv,
            Some("json") => Format::Json,
            Some("jsonl" | "ndjson") => Format::JsonLines,
            _ => bail!("cannot tell the format of {}. End its name in .csv, .json or .jsonl", path.display()),
        })
    }
}

pub fn save(path: &Path, shown: &Completion) -> Result<()> {
    let format = Format::of(path)?;
    crate::files::replace(path, |file| write(file, format, shown))
}

pub fn write(out: &mut dyn Write, format: Format, shown: &Completion) -> io::Result<()> {
    let as_table = |text: &str| Table::new("", vec![format!("{{\"text\":{}}}", quote(text)).into()]);
    let table = shown
        .table
        .as_ref()
        .map_or_else(|| Cow::Owned(as_table(shown.text.as_deref().unwrap_or_default())), Cow::Borrowed);
    let boundary = serde_json::to_string(&shown.boundary)?;
    match format {
        Format::Csv => csv(out, &table, &shown.boundary),
        Format::Json => {
            write!(out, "{{\"boundary\":{},\"rows\":", inert_json(&boundary))?;
            json_rows(out, &table)?;
            writeln!(out, "}}")
        }
        Format::JsonLines => {
            writeln!(out, "{{\"boundary\":{}}}", inert_json(&boundary))?;
            table.rows.iter().try_for_each(|row| writeln!(out, "{}", inert_json(&table.row_json(row))))
        }
    }
}

/// The rows as a JSON array on one line.
pub fn json_rows(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, row) in table.rows.iter().enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        out.write_all(inert_json(&table.row_json(row)).as_bytes())?;
    }
    out.write_all(b"]")
}

/// The boundary is a last column, so that it survives sorting and filtering and the file stays plain CSV.
fn csv(out: &mut dyn Write, table: &Table, boundary: &Boundary) -> io::Result<()> {
    // A column that only some row in the middle has must not be lost.
    let mut names: Vec<String> = table.columns().to_vec();
    let mut places: HashMap<String, usize> = names.iter().cloned().zip(0..).collect();
    for (name, _) in table.rows.iter().flat_map(|row| table.cells(row)) {
        if !places.contains_key(&*name) {
            places.insert(name.to_string(), names.len());
            names.push(name.into_owned());
        }
    }
    let (mut writer, summary) = (csv::Writer::from_writer(out), boundary.summary());
    writer.write_record(
        names.iter().map(|name| inert_cell(name.into()).into_owned()).chain(["sightline_boundary".into()]),
    )?;
    let no_row = table.is_empty().then_some("{}");
    for row in table.rows.iter().map(|row| &**row).chain(no_row) {
        let mut cells = vec![Cow::Borrowed(""); names.len()];
        table.cells(row).into_iter().for_each(|(name, value)| cells[places[&*name]] = inert_cell(plain(value)));
        writer.write_record(cells.iter().map(|cell| cell.as_bytes()).chain([summary.as_bytes()]))?;
    }
    writer.flush()
}

/// A spreadsheet runs a cell that opens like a formula, so such a cell gets an apostrophe in front.
fn inert_cell(text: Cow<str>) -> Cow<str> {
    let runs = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if runs && !is_number(&text) { format!("'{text}").into() } else { text }
}
