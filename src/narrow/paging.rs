//! The call that continues a read, and the calls that ask for rows by their position.

use serde_json::Value;

use crate::base::json::{self, plain_value};
use crate::base::scalar::count;
use crate::base::words::{any_among, squash, words};
use crate::boundary::{Read, Signal};
use crate::request::{Call, Param, Position, Role, Unit, a1};

/// The last row of a spreadsheet, which stands for "to the end" in A1 notation.
pub const LAST_SHEET_ROW: u64 = 1_048_576;

pub fn is_position(role: Role) -> bool {
    matches!(role, Role::Cursor | Role::Offset | Role::Page)
}

/// The page after `read`, as far as the read or its tool shows one.
pub fn next_call(read: &Read) -> Option<Call> {
    if let Some(call) = read.facts.cursor.as_ref().and_then(|cursor| follow(&read.call, cursor)) {
        return Some(call);
    }
    let (call, tool) = (read.call.clone(), &read.call.tool);
    let skipped = match read.request.position {
        Position::Offset(skipped) | Position::Page(skipped) => Some(skipped),
        Position::Start => Some(0),
        Position::Cursor(_) => None,
    };
    let length = if is_text(read) {
        characters(read)
    } else {
        read.table().filter(|table| !table.loose).map(|table| table.len() as u64)
    };
    if read.facts.ends || read.facts.scattered || (length == Some(0) && !read.facts.more) {
        return None;
    }
    let after = |param: &&Param| {
        param.role == Role::Cursor
            && any_among(&words(&param.name), "after since")
            && any_among(&words(&param.name), "starting id")
    };
    if let Some(select) = &read.request.select {
        let (param, _) = read
            .call
            .argument(Role::Sql)
            .filter(|_| !select.in_batch && !select.counts && read.boundary.verdict.falls_short())?;
        Some(call.with(&param, select.next_page(length?).into()))
    } else if let Some(param) = offset_param(&read.call) {
        let next = skipped? + length.filter(|length| *length > 0)?;
        (is_text(read) || read.boundary.total != Some(next))
            .then(|| call.with(param, param.number(next + param.base())))
    } else if let Some(param) = tool.param(Role::Page).filter(|param| param.kind_of_value() != "string") {
        Some(call.with(param, param.number(skipped? + 1 + param.base())))
    } else {
        let (param, table) = (tool.params().iter().find(after)?, read.table()?);
        let last = table.cell(table.rows.last()?, table.own_key()?)?;
        Some(call.with(param, serde_json::from_str(last).ok()?))
    }
}

/// Whether a read's positions count characters of a document, and not rows.
pub fn is_text(read: &Read) -> bool {
    let limited = |unit| read.call.tool.param(Role::Limit(unit)).is_some();
    limited(Unit::Characters) && !limited(Unit::Rows) && read.call.tool.param(Role::Offset).is_some()
}

fn characters(read: &Read) -> Option<u64> {
    read.request.limits.iter().find(|limit| limit.unit == Unit::Characters).map(|limit| limit.most)
}

/// The tool's offset, unless it is a token in disguise.
pub fn offset_param(call: &Call) -> Option<&Param> {
    call.tool.param(Role::Offset).filter(|param| param.kind_of_value() != "string")
}

/// Feeds a cursor to the argument that it is meant for.
fn follow(call: &Call, cursor: &Signal) -> Option<Call> {
    let (params, text, name) = (call.tool.params(), plain_value(&cursor.value), words(&cursor.name));
    let fresh = call.clone().without(is_position);
    let movers = || {
        params.iter().filter(|param| is_position(param.role) && !any_among(&words(&param.name), "before previous prev"))
    };
    let query = text
        .split_once('?')
        .map(|(_, query)| url::form_urlencoded::parse(query.as_bytes()).into_owned().collect::<Vec<_>>());
    let members = cursor
        .value
        .as_object()
        .map(|members| members.iter().map(|(name, value)| (name.clone(), plain_value(value))).collect());
    let inside: Vec<(String, String)> = members.or(query).unwrap_or_default();
    if let Some((param, value)) = movers()
        .find_map(|param| Some((param, &inside.iter().find(|(name, _)| squash(name) == squash(&param.name))?.1)))
    {
        return Some(fresh.with(param, value.parse().map_or(value.as_str().into(), |number| param.number(number))));
    }
    if a1::Range::parse(&text).is_some() && any_among(&name, "range") {
        return Some(fresh.with(call.tool.param(Role::Range)?, cursor.value.clone()));
    }
    let is_link = text.starts_with("http") || text.starts_with('/');
    let takes = |param: &&Param| match param.kind_of_value() {
        "integer" | "number" => {
            count(&cursor.value).is_some() && (param.role == Role::Cursor || !any_among(&name, "cursor token"))
        }
        _ => {
            !is_link
                || any_among(&words(&param.name), "url link uri")
                || param.role == Role::Cursor && inside.is_empty() && !any_among(&name, "url link uri")
        }
    };
    let likeness = |param: &&Param| {
        (words(&param.name).iter().filter(|word| name.contains(word)).count(), param.role == Role::Cursor)
    };
    let param = movers().filter(takes).rev().max_by_key(likeness)?;
    let value = match (param.kind_of_value(), &cursor.value) {
        ("integer" | "number", value) => count(value)?.into(),
        ("string", value) => plain_value(value).into(),
        (_, value) => value.clone(),
    };
    Some(fresh.with(param, value))
}

/// `call` with its page size raised as far as the schema is known to allow.
pub fn widest(call: &Call) -> Call {
    let limits = call
        .tool
        .params()
        .iter()
        .filter(|param| matches!(param.role, Role::Limit(Unit::Rows | Unit::Cells | Unit::Characters)));
    limits.fold(call.clone(), |wide, param| {
        let default = param.default().as_ref().and_then(count);
        match (param.maximum(), call.arguments.pointer(&param.pointer).and_then(count)) {
            (Some(most), _) if param.role == Role::Limit(Unit::Rows) => {
                wide.with(param, param.number(most.min(10_000)))
            }
            (_, Some(given)) if default > Some(given) => wide.with(param, param.number(default.unwrap_or(given))),
            _ => wide,
        }
    })
}

/// Whether the tool takes a range of row numbers.
pub fn takes_span(call: &Call) -> bool {
    let named_range =
        call.argument(Role::Range).is_some_and(|(_, text)| a1::Range::parse(&plain_value(text)).is_none());
    call.tool.param(Role::FirstRow).is_some() || (call.tool.param(Role::Range).is_some() && !named_range)
}

/// `call` for the rows from `first` to `last`, counted from 1.
pub fn with_span(call: &Call, first: u64, last: Option<u64>) -> Option<Call> {
    if let Some((from, to)) = call.tool.param(Role::FirstRow).zip(call.tool.param(Role::LastRow)) {
        let call = call.clone().without(|role| role == Role::LastRow).with(from, from.number(first - 1 + from.base()));
        return Some(match last {
            Some(last) => call.with(to, to.number(last - 1 + to.base())),
            None => call,
        });
    }
    let own = call.argument(Role::Range).and_then(|(_, text)| a1::Range::parse(text.as_str()?)).unwrap_or_default();
    Some(call.clone().with(call.tool.param(Role::Range)?, Value::from(own.rows(first, last.unwrap_or(LAST_SHEET_ROW)))))
}

/// The positions, from 0, of a read's first row and of the row after its last.
pub fn extent(read: &Read) -> Option<(u64, u64)> {
    let table = read.table().filter(|table| !table.loose && !read.facts.scattered && !is_text(read))?;
    let asked = match read.request.position {
        Position::Start => 0,
        Position::Offset(skipped) => skipped,
        _ => return None,
    }
    .checked_add(read.request.span.map_or(0, |span| span.first - 1))?;
    // A sheet's answer starts at its first used row, which may be further down.
    let echoed = read.body.fields.iter().find(|field| field.name == "range" && !table.is_empty());
    let echoed = echoed.and_then(|field| a1::Range::parse(&json::plain(&field.value))?.first_row);
    let first = asked.max(echoed.map_or(0, |row| row - 1));
    Some((first, first.checked_add(table.len() as u64)?))
}
