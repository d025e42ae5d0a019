//! `sightline log`: the journal, filtered, as text, JSON Lines or a report.

use std::io::Write;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};

use super::output::{self, ReportArgs};
use super::{Exit, complain};
use crate::base::text::{inert_json, visible, visible_lines};
use crate::config::Settings;
use crate::journal::Filter;
use crate::scenario::report::Report;

const KINDS: [&str; 21] = [
    "read",
    "write",
    "complete",
    "filtered",
    "partial",
    "unknown",
    "contradictory",
    "error",
    "held",
    "approved",
    "denied",
    "dismissed",
    "found",
    "completed",
    "voided",
    "sent",
    "done",
    "failed",
    "undelivered",
    "withdrawn",
    "lapsed",
];

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only this agent's entries
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only this server's
    #[arg(long, value_name = "LABEL")]
    server: Option<String>,
    /// Only this tool's
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only reads, writes, one verdict or one kind of decision
    #[arg(long, value_parser = KINDS)]
    kind: Option<String>,
    /// One write, with exactly what its reviewer was shown
    #[arg(long, value_name = "N")]
    ticket: Option<i64>,
    /// From this time: 2h, 3d, 2027-01-02 or 2027-01-02T09:00
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Up to this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Only the latest N entries
    #[arg(long, value_name = "N")]
    last: Option<u32>,
    #[command(flatten)]
    report: ReportArgs,
}

fn time(text: &str) -> Result<Timestamp, String> {
    let ago = || ZonedDateTime::now().checked_sub(text.parse::<jiff::Span>().ok()?).ok();
    let local = || text.parse::<jiff::civil::DateTime>().ok()?.to_zoned_datetime(jiff::tz::TimeZone::system()).ok();
    text.parse()
        .ok()
        .or_else(|| ago().or_else(local).map(|zoned| zoned.timestamp()))
        .ok_or("write it like 2h, 3d, 2027-01-02 or 2027-01-02T09:00".into())
}

pub(super) fn run(args: Args, settings: &Settings) -> Result<Exit> {
    let Args { agent, server, tool, kind, ticket, since, until, last, report } = args;
    let (filter, journal) =
        (Filter { agent, agent_id: None, server, tool, ticket, kind, since, until, last }, settings.journal()?);
    if report.names_file() {
        return report
            .write_files(&Report::of_journal(journal.timeline(&filter)?).with_samples(&journal))
            .map(|_| Exit::Fine);
    }
    let (mut out, mut cited, mut any) = (output::stdout(), None, false);
    journal.entries(&filter, |entry| {
        any = true;
        if report.json {
            return Ok(writeln!(out, "{}", inert_json(&serde_json::to_string(&entry)?))?);
        }
        writeln!(out, "{}  {}", entry.time("%Y-%m-%d %H:%M:%S"), visible(&entry.line()))?;
        if let Some(disclosed) = entry.disclosed.as_ref().filter(|_| ticket.is_some()) {
            cited = entry.read;
            writeln!(out, "\n    {}\n", visible_lines(disclosed).replace('\n', "\n    "))?;
        }
        Ok(())
    })?;
    if let Some(read) = cited.map(|id| journal.read(id)).transpose()?.map(|evidence| evidence.read) {
        writeln!(out, "\nThe read that was disclosed. {}", visible(&read.boundary.summary()))?;
        read.table().map_or_else(|| Ok(()), |table| output::rows(&mut out, table))?;
    }
    out.flush()?;
    if !any && !report.json {
        complain("The journal has no such entries.");
    }
    Ok(Exit::Fine)
}
