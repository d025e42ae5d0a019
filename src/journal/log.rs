//! The journal as one timeline of reads and decisions.

use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;
use serde_json::value::RawValue;

use super::Journal;
use crate::base::text::clip;
use crate::boundary::Boundary;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub agent: Option<String>,
    pub agent_id: Option<i64>,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub ticket: Option<i64>,
    /// `read`, a verdict, or the kind of a decision.
    pub kind: Option<String>,
    pub since: Option<jiff::Timestamp>,
    pub until: Option<jiff::Timestamp>,
    /// Only the latest this many.
    pub last: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    #[serde(serialize_with = "as_text")]
    pub at: jiff::Timestamp,
    /// `read`, or what happened to a write: `held`, `approved`, `denied`, `sent`, `done` and so on.
    pub kind: String,
    pub agent: String,
    pub server: String,
    pub tool: String,
    pub arguments: Box<RawValue>,
    /// The read itself, or the one that a decision disclosed.
    pub read: Option<i64>,
    pub boundary: Option<Boundary>,
    pub ticket: Option<i64>,
    /// For a read, `agent`, `withheld` or `reviewer`.
    pub who: String,
    pub why: String,
    /// Exactly what the reviewer was shown.
    pub disclosed: Option<String>,
}

fn as_text<S: serde::Serializer>(at: &jiff::Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(at)
}

impl Entry {
    /// What happened, without the time.
    pub fn line(&self) -> String {
        let Entry { kind, agent, server, tool, who, .. } = self;
        let why = if self.why.is_empty() { String::new() } else { format!(": {}", clip(&self.why, 300)) };
        match (self.ticket, &self.boundary) {
            (Some(ticket), _) if kind == "held" => {
                format!("ticket {ticket} HELD: {agent} asked for {tool} on {server}, graded {}", self.why)
            }
            (Some(ticket), _) if who == "sightline" => {
                format!("ticket {ticket} {}{why}", kind.to_uppercase().replace("UNKNOWN", "OUTCOME UNKNOWN"))
            }
            (Some(ticket), _) => format!("ticket {ticket} {} by {who}{why}", kind.to_uppercase()),
            (None, boundary) => {
                let (reader, note) = (
                    if who == "reviewer" { "a reviewer" } else { agent },
                    if who == "withheld" { ", OVER CAP and withheld" } else { "" },
                );
                format!(
                    "{reader} read {tool} on {server}: {}{note}",
                    boundary.as_ref().map(Boundary::summary).unwrap_or_default()
                )
            }
        }
    }

    pub fn time(&self, format: &str) -> String {
        self.at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
    }
}

fn entry(row: &Row) -> Result<Entry> {
    let (at, kind, agent, server, tool, arguments, read, boundary, ticket, who, why, disclosed): (
        _,
        _,
        _,
        _,
        _,
        _,
        _,
        Option<String>,
        _,
        _,
        _,
        _,
    ) = row.try_into()?;
    let (at, arguments) = (jiff::Timestamp::from_microsecond(at)?, RawValue::from_string(arguments)?);
    let boundary = boundary.map(|json| serde_json::from_str(&json)).transpose()?;
    Ok(Entry { at, kind, agent, server, tool, arguments, read, boundary, ticket, who, why, disclosed })
}

impl Journal {
    /// Hands each entry that passes `filter` to `each`, oldest first, without holding them all.
    pub fn entries(&self, filter: &Filter, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.queue()?;
        let common = "(:agent IS NULL OR a.name = :agent) AND (:agent_id IS NULL OR a.id = :agent_id)
            AND (:server IS NULL OR l.server = :server)
            AND (:tool IS NULL OR o.name = :tool) AND e.at BETWEEN :since AND :until";
        let order = if filter.last.is_some() { "DESC" } else { "ASC" };
        let reads = format!(
            "SELECT e.at, 'read', a.name, l.server, o.name, e.arguments, e.id, e.boundary, NULL, e.seen_by, '', NULL
             FROM reads e CROSS JOIN agents a ON a.id = e.agent CROSS JOIN links l ON l.id = e.link CROSS JOIN tools o ON o.digest = e.tool
             WHERE :ticket IS NULL AND (:kind IS NULL OR :kind IN ('read', e.verdict)) AND {common} ORDER BY e.id {order}"
        );
        let decisions = format!(
            "SELECT e.at, e.kind, a.name, l.server, o.name, t.arguments, e.read, r.boundary, t.id, e.who, e.why, e.disclosed
             FROM decisions e CROSS JOIN tickets t ON t.id = e.ticket CROSS JOIN agents a ON a.id = t.agent
             CROSS JOIN links l ON l.id = t.link
             CROSS JOIN tools o ON o.digest = t.tool LEFT JOIN reads r ON r.id = e.read
             WHERE (:ticket IS NULL OR t.id = :ticket) AND (:kind IS NULL OR :kind IN ('write', e.kind)) AND {common} ORDER BY e.id {order}"
        );
        let micros = |at: Option<jiff::Timestamp>, default: i64| at.map_or(default, |at| at.as_microsecond());
        let parameters = named_params! {
            ":agent": filter.agent, ":agent_id": filter.agent_id, ":server": filter.server, ":tool": filter.tool, ":ticket": filter.ticket,
            ":kind": filter.kind, ":since": micros(filter.since, 0), ":until": micros(filter.until, i64::MAX),
        };
        let db = self.db();
        let (mut reads, mut decisions) = (db.prepare_cached(&reads)?, db.prepare_cached(&decisions)?);
        let (mut reads, mut decisions) = (
            reads.query_and_then(parameters, entry)?.peekable(),
            decisions.query_and_then(parameters, entry)?.peekable(),
        );
        let mut merged = std::iter::from_fn(|| match (reads.peek(), decisions.peek()) {
            (Some(Ok(read)), Some(Ok(decision))) if (read.at <= decision.at) == filter.last.is_some() => {
                decisions.next()
            }
            (None, _) | (_, Some(Err(_))) => decisions.next(),
            _ => reads.next(),
        });
        match filter.last {
            Some(last) => merged.take(last as usize).collect::<Result<Vec<_>>>()?.into_iter().rev().try_for_each(each),
            None => merged.try_for_each(|entry| each(entry?)),
        }
    }

    pub fn timeline(&self, filter: &Filter) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.entries(filter, |entry| {
            entries.push(entry);
            Ok(())
        })?;
        Ok(entries)
    }
}
