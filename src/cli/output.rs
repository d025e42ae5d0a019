//! A result on stdout: one JSON object for a script, or the boundary and the rows for a person.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::Exit;
use crate::base::json::plain;
use crate::base::text::{clip, counted, grouped, inert_json, visible, visible_lines};
use crate::boundary::audit::Audit;
use crate::gate::Classification;
use crate::narrow::{Completion, Proposal};
use crate::scenario::report::{Report, Status};
use crate::table::Table;
use crate::{export, files};

const WIDEST_COLUMN: usize = 60;
const ROWS_MEASURED: usize = 1000;

pub(super) fn stdout() -> impl Write {
    io::BufWriter::with_capacity(1 << 16, io::stdout().lock())
}

pub(super) struct Printed<'a> {
    pub effect: &'a Classification,
    pub shown: &'a Completion,
    pub proposals: &'a [Proposal],
    pub cap: u64,
}

impl Printed<'_> {
    /// `more` is further members, each already JSON.
    pub fn json(&self, out: &mut dyn Write, more: &[(&str, &str)]) -> io::Result<()> {
        let mut boundary = serde_json::to_value(&self.shown.boundary)?;
        boundary["over_cap"] = self.is_over_cap().into();
        let proposals: Vec<_> = self
            .proposals
            .iter()
            .map(|proposal| json!({"title": proposal.title, "arguments": proposal.call.arguments}))
            .collect();
        let head = json!({
            "effect": self.effect.effect,
            "effect_reason": self.effect.reason,
            "boundary": boundary,
            "proposals": proposals,
        })
        .to_string();
        write!(out, "{},\"rows\":", inert_json(&head[..head.len() - 1]))?;
        match &self.shown.table {
            Some(table) => export::json_rows(out, table)?,
            None => out.write_all(b"null")?,
        }
        for (name, value) in more {
            write!(out, ",\"{name}\":")?;
            crate::base::json::pieces(&inert_json(value)).try_for_each(|piece| out.write_all(piece.as_bytes()))?;
        }
        writeln!(out, "}}")
    }

    fn is_over_cap(&self) -> bool {
        self.shown.calls == 1 && self.shown.boundary.is_over(self.cap)
    }

    /// The boundary stands above the rows and again below them, so that neither end of the output is without it.
    pub fn text(&self, out: &mut dyn Write, with_rows: bool) -> io::Result<()> {
        let boundary = &self.shown.boundary;
        let over = if self.is_over_cap() { format!(", OVER CAP of {}", grouped(self.cap)) } else { String::new() };
        writeln!(out, "{}", visible(&boundary.summary()))?;
        writeln!(out, "  {}{over}. {}", counted(boundary.size, "character"), boundary.supports())?;
        boundary
            .reasons
            .iter()
            .try_for_each(|reason| writeln!(out, "  - {}", visible_lines(reason).replace('\n', "\n    ")))?;
        if with_rows && boundary.verdict != crate::boundary::Verdict::Error {
            let others = self.shown.first.body.tables.iter().skip(1).filter(|table| {
                self.shown.calls == 1
                    && !table.loose
                    && table.rows.first().is_some_and(|row| row.starts_with(['{', '[']))
            });
            match self.shown.table.as_ref().filter(|table| !table.loose) {
                Some(main) => std::iter::once(main).chain(others).try_for_each(|table| rows(out, table))?,
                None => writeln!(
                    out,
                    "\n{}",
                    visible_lines(
                        &self.shown.text.clone().unwrap_or_else(|| self.shown.first.body.text()).replace('\t', "    ")
                    )
                )?,
            }
            self.shown
                .first
                .body
                .attachments
                .iter()
                .try_for_each(|attachment| writeln!(out, "[{}]", visible(attachment)))?;
            writeln!(out, "-- {}", visible(&boundary.summary()))?;
        }
        self.proposals.iter().try_for_each(|proposal| {
            writeln!(out, "  {}: --args {}", visible(&proposal.title), quoted(&proposal.call.arguments.to_string()))
        })
    }
}

fn quoted(json: &str) -> String {
    format!("'{}'", inert_json(json).replace('\'', r"'\''"))
}

pub(super) fn rows(out: &mut dyn Write, table: &Table) -> io::Result<()> {
    let shown = |text: &str| visible(&clip(text, WIDEST_COLUMN)).into_owned();
    let cells = |row: &str| -> Vec<String> {
        table.in_columns(row).into_iter().map(|cell| shown(&cell.map(plain).unwrap_or_default())).collect()
    };
    let header: Vec<String> = table.columns().iter().map(|name| shown(name)).collect();
    let mut widths: Vec<usize> = header.iter().map(|name| name.width()).collect();
    for row in table.rows.iter().take(ROWS_MEASURED).chain(table.rows.last()) {
        widths.iter_mut().zip(cells(row)).for_each(|(width, cell)| *width = cell.width().max(*width));
    }
    writeln!(out)?;
    for cells in std::iter::once(header).chain(table.rows.iter().map(|row| cells(row))) {
        let line: String = cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell}{:1$}", "", width.saturating_sub(cell.width()) + 2))
            .collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

pub(super) fn audit(shown: &Completion) -> io::Result<String> {
    Ok(serde_json::to_string(&Audit::of(&shown.first))?)
}

#[derive(clap::Args, Default)]
pub(super) struct ReportArgs {
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
    /// Write the report as JUnit XML, to FILE or to stdout
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    junit: Option<PathBuf>,
    /// Write the report as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl ReportArgs {
    pub fn names_file(&self) -> bool {
        self.junit.is_some() || self.html.is_some()
    }

    /// Writes the files that were asked for, and says whether one of them went to stdout.
    pub fn write_files(&self, report: &Report) -> Result<bool> {
        let mut printed = false;
        for (path, text) in [
            self.junit.as_ref().map(|path| (path, report.junit())),
            self.html.as_ref().map(|path| (path, report.html())),
        ]
        .into_iter()
        .flatten()
        {
            if path.as_os_str() == "-" {
                printed = true;
                io::stdout().write_all(text.as_bytes())?;
            } else {
                files::replace(path, |file| file.write_all(text.as_bytes()))?;
            }
        }
        Ok(printed)
    }

    pub fn deliver(&self, report: &Report) -> Result<Exit> {
        if !self.write_files(report)? {
            let text =
                if self.json { format!("{}\n", inert_json(&serde_json::to_string(report)?)) } else { report.text() };
            io::stdout().write_all(text.as_bytes())?;
        }
        Ok(if report.status == Status::Pass { Exit::Fine } else { Exit::Failure })
    }
}
