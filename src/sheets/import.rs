//! A CSV or TSV file as a sheet, however it was saved. The file is only read.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::cell::Cell;
use super::sheet::{Row, Sheet};
use super::spelling::{self, Spelling};
use crate::base::words::{among, is_own_id, squash};
use crate::files;
use crate::table::distinct_names;

/// The separator and the header are chosen on this many records.
const RECORDS_LOOKED_AT: usize = 60;

/// A record's line, and its cells without the empty ones at the end.
type Record = (u64, Vec<String>);

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<Record>> + '_ {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let trimmed = |record: csv::StringRecord| {
        let filled = record.len() - record.iter().rev().take_while(|cell| cell.is_empty()).count();
        (
            record.position().map_or(0, csv::Position::line),
            record.iter().take(filled).map(|cell| cell.replace("\r\n", "\n")).collect::<Vec<_>>(),
        )
    };
    reader
        .into_records()
        .map(move |record| record.map(trimmed))
        .filter(|record| !record.as_ref().is_ok_and(|(_, cells)| cells.is_empty()))
}

/// The header is the first record as wide as most, which passes over titles and notes above it.
fn header_at(records: &[Record]) -> Option<usize> {
    let filled = |(_, cells): &Record| cells.iter().filter(|cell| !cell.is_empty()).count();
    let mut widths: Vec<usize> = records.iter().take(RECORDS_LOOKED_AT).map(filled).collect();
    widths.sort_unstable();
    let usual = *widths.get(widths.len() * 3 / 4)?;
    records
        .iter()
        .position(|record| filled(record) + usize::from(record.1[0].is_empty()) >= usual.min(usual * 3 / 4 + 1))
}

/// A row of totals, or the fence that closes a Markdown block.
fn is_footer(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_empty());
    let is_label =
        filled.next().is_some_and(|first| first == "```" || among(&squash(first), "total totals grandtotal sum"));
    is_label && filled.all(|cell| !cell.contains(char::is_alphabetic))
}

/// How well a separator explains the text: the rows that fit its header, and the header's width.
fn fit(text: &str, delimiter: u8) -> (usize, usize) {
    let sample: Vec<Record> = records(text, delimiter).take(RECORDS_LOOKED_AT).flatten().collect();
    let Some(at) = header_at(&sample).filter(|at| sample[*at].1.len() > 1) else {
        return (0, usize::from(delimiter == b','));
    };
    let width = sample[at].1.len();
    (sample[at..].iter().filter(|(_, cells)| (2..=width).contains(&cells.len())).count(), width)
}

pub fn import(path: &Path, spelling: Spelling) -> Result<Sheet> {
    let name = path.file_stem().map(|stem| stem.to_string_lossy().into_owned()).unwrap_or_default();
    parse(&files::read_text(path)?, &name, spelling).with_context(|| format!("cannot serve {}", path.display()))
}

fn parse(text: &str, name: &str, spelling: Spelling) -> Result<Sheet> {
    let delimiter = [b'|', b',', b';', b'\t'].into_iter().max_by_key(|delimiter| fit(text, *delimiter)).unwrap_or(b',');
    let mut all: Vec<Record> = records(text, delimiter).collect::<Result<_, _>>()?;
    let mut body = all.split_off(header_at(&all).context("it has no rows")? + 1);
    while body.pop_if(|(_, cells)| is_footer(cells)).is_some() {}
    let (_, header) = all.pop().unwrap_or_default();
    for (line, cells) in &body {
        ensure!(
            cells.len() <= header.len(),
            "line {line} has {} cells, and the header has {}. Quote any cell that holds {:?}",
            cells.len(),
            header.len(),
            char::from(delimiter)
        );
    }
    if let Some((line, _)) = body
        .last()
        .filter(|(_, cells)| text.matches('"').count() % 2 == 1 && cells.last().is_some_and(|cell| cell.contains('\n')))
    {
        bail!("line {line} opens a quote that is never closed");
    }
    let mut columns: Vec<(String, Vec<Cell>)> = Vec::new();
    for (at, title) in header.iter().enumerate() {
        let cells: Vec<(u64, &str)> =
            body.iter().map(|(line, cells)| (*line, cells.get(at).map_or("", String::as_str))).collect();
        if !title.is_empty() || cells.iter().any(|(_, text)| !text.is_empty()) {
            let title = if title.is_empty() { crate::request::a1::column_name(at) } else { title.clone() };
            columns.push((
                title.clone(),
                spelling::column(&cells, spelling, delimiter).with_context(|| format!("in the column {title}"))?,
            ));
        }
    }
    let ascends = |cells: &[Cell]| {
        cells.iter().all(|cell| matches!(cell, Cell::Whole(_)))
            && cells.windows(2).all(|pair| pair[0].compare(&pair[1]).is_lt())
    };
    let key = match columns.iter().position(|(title, cells)| is_own_id(title) && ascends(cells)) {
        Some(at) => columns.remove(at),
        None => ("row_id".into(), (1..=body.len() as i64).map(Cell::Whole).collect()),
    };
    columns.insert(0, key);
    let rows: Vec<Row> =
        (0..body.len()).map(|at| columns.iter().map(|(_, cells)| cells[at].clone()).collect()).collect();
    Ok(Sheet::new(1, name, distinct_names(columns.into_iter().map(|(title, _)| title)), rows.len(), move || rows))
}
