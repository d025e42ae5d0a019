//! Completing SQL: count the rows, then page by key or, where no key serves, by offset in a total order.

use serde_json::Value;

use super::{Strategy, failure, ordered_columns};
use crate::boundary::Read;
use crate::narrow::proof::count_in;
use crate::request::sql::Select;
use crate::request::{Call, Param, Role};

/// The LIMIT put on a page. A server with a lower cap cuts it further, which the paging allows for.
const PAGE: u64 = 5000;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Count,
    Keys,
    Offsets,
}

pub(super) struct Queries {
    call: Call,
    param: Param,
    select: Select,
    key: Option<String>,
    width: usize,
    /// The rows that the first read holds, if it began at the start.
    had: u64,
    stage: Stage,
    next: Option<String>,
    total: Option<u64>,
    counts: bool,
    fetched: u64,
}

impl Queries {
    pub fn new(read: &Read) -> Option<Queries> {
        let select = read.request.select.clone().filter(|select| !select.in_batch && !select.counts)?;
        let (param, table) =
            (read.call.argument(Role::Sql)?.0.into_owned(), read.table().filter(|table| !table.loose)?);
        let key = table.key().or_else(|| ordered_columns(table).into_iter().find(|column| table.is_unique(column)));
        let (key, total) = (key.filter(|_| table.has_names()), read.boundary.total);
        let (call, key, width, had) =
            (read.call.clone(), key.map(str::to_owned), table.columns().len(), table.len() as u64);
        let next = Some(select.counting());
        let mut queries = Queries {
            call,
            param,
            select,
            key,
            width,
            had,
            stage: Stage::Count,
            next,
            total,
            counts: total.is_none(),
            fetched: 0,
        };
        if !queries.counts {
            queries.begin(Stage::Keys);
        }
        Some(queries)
    }

    fn begin(&mut self, stage: Stage) {
        let by_key =
            self.key.as_ref().filter(|_| stage == Stage::Keys).and_then(|key| self.select.by_key(key, None, PAGE));
        (self.stage, self.fetched) = (if by_key.is_some() { Stage::Keys } else { Stage::Offsets }, 0);
        self.next = by_key.or_else(|| Some(self.select.by_offset(self.width.max(1), 0, PAGE)));
    }

    fn with(&self, query: String) -> Call {
        self.call.clone().with(&self.param, query.into())
    }
}

impl Strategy for Queries {
    fn manner(&self) -> String {
        format!("by a count, then pages in order of {}", self.key.as_deref().unwrap_or("every column"))
    }

    fn next(&mut self) -> Option<(usize, Call)> {
        let query = self.next.take()?;
        Some((0, self.with(query)))
    }

    fn take(&mut self, _: usize, read: &Read) -> Result<(), String> {
        if self.stage == Stage::Keys && self.fetched == 0 && failure(read).is_err() {
            self.begin(Stage::Offsets);
            return Ok(());
        }
        failure(read)?;
        if self.stage == Stage::Count {
            self.total = Some(count_in(read).ok_or("the answer to the count is not one number")?);
            if self.total != Some(self.had) || self.select.offset > 0 {
                self.begin(Stage::Keys);
            }
            return Ok(());
        }
        self.fetched += read.rows().len() as u64;
        let Some((table, last)) = read.table().zip(read.rows().last()).filter(|_| Some(self.fetched) < self.total)
        else {
            return Ok(());
        };
        self.next = match (self.stage, &self.key) {
            (Stage::Keys, Some(key)) => {
                let value: Option<Value> = table.cell(last, key).and_then(|cell| serde_json::from_str(cell).ok());
                let next = value.and_then(|value| self.select.by_key(key, Some(&value), PAGE));
                next.filter(|query| read.call.arguments.pointer(&self.param.pointer).is_none_or(|asked| asked != query))
            }
            _ => Some(self.select.by_offset(self.width, self.fetched, PAGE)),
        };
        Ok(())
    }

    /// Ties and nulls in the key make a walk fall short of the count.
    fn widen(&mut self) -> bool {
        let can = self.stage == Stage::Keys;
        if can {
            self.begin(Stage::Offsets);
        }
        can
    }

    fn check(&self) -> Option<Call> {
        Some(if self.counts { self.with(self.select.counting()) } else { self.call.clone() })
    }
}
