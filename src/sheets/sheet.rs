//! A sheet in memory, and the writes to it. Its first column is the id, and rows stay in order of it.

use serde_json::{Value, json};

use super::cell::Cell;
use crate::base::text::choices;

pub(super) type Row = Box<[Cell]>;
type Generator = Box<dyn FnOnce() -> Vec<Row> + Send>;

pub struct Sheet {
    pub(super) id: u64,
    pub(super) name: String,
    pub(super) columns: Vec<String>,
    pub(super) rows: Vec<Row>,
    /// Rows that are made on first use, so that the server starts at once.
    pending: Option<(usize, Generator)>,
    highest_id: i64,
}

pub(super) fn id_of(row: &Row) -> i64 {
    if let Cell::Whole(id) = row[0] { id } else { 0 }
}

impl Sheet {
    pub(super) fn new(
        id: u64,
        name: &str,
        columns: Vec<String>,
        count: usize,
        rows: impl FnOnce() -> Vec<Row> + Send + 'static,
    ) -> Sheet {
        Sheet {
            id,
            name: name.to_owned(),
            columns,
            rows: Vec::new(),
            pending: Some((count, Box::new(rows))),
            highest_id: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.pending.as_ref().map_or(self.rows.len(), |(count, _)| *count)
    }

    pub(super) fn fill(&mut self) {
        if let Some((_, generate)) = self.pending.take() {
            self.rows = generate();
            self.highest_id = self.rows.last().map_or(0, id_of);
        }
    }

    pub(super) fn column(&self, name: &str) -> Result<usize, String> {
        let exact = self.columns.iter().position(|known| known == name);
        let found =
            exact.or_else(|| self.columns.iter().position(|known| known.to_lowercase() == name.trim().to_lowercase()));
        found.ok_or_else(|| {
            format!("There is no column named {name}. {}", choices(name, self.columns.iter().map(String::as_str)))
        })
    }

    pub(super) fn described_columns(&self) -> Vec<Value> {
        let kind = |at: usize| match self.rows.iter().map(|row| &row[at]).find(|cell| **cell != Cell::Blank) {
            Some(Cell::Whole(_) | Cell::Decimal(_)) => "number",
            Some(Cell::Text(text)) if crate::base::scalar::is_date(text) => "date",
            _ => "text",
        };
        self.columns.iter().enumerate().map(|(at, name)| json!({"name": name, "type": kind(at)})).collect()
    }

    fn position(&self, id: &Value) -> Result<usize, String> {
        let found = Cell::parse(&crate::base::json::plain_value(id));
        self.rows
            .binary_search_by(|row| row[0].compare(&found))
            .map_err(|_| format!("There is no row with {} {id}. Nothing was changed.", self.columns[0]))
    }

    /// Each row's cells by column. All are checked before any is applied.
    fn cells(&self, rows: &Value) -> Result<Vec<Vec<(usize, Cell)>>, String> {
        let cells = |row: &Value| {
            row.as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| Ok((self.column(name)?, Cell::of_value(value))))
                .collect()
        };
        rows.as_array().into_iter().flatten().map(cells).collect()
    }

    pub(super) fn add(&mut self, rows: &Value) -> Result<String, String> {
        let (rows, mut ids) = (self.cells(rows)?, Vec::new());
        if rows.iter().flatten().any(|(at, _)| *at == 0) {
            return Err(format!(
                "A new row cannot set {}; the sheet gives it one. Nothing was changed.",
                self.columns[0]
            ));
        }
        for cells in rows {
            self.highest_id += 1;
            let mut row: Row = vec![Cell::Blank; self.columns.len()].into();
            cells.into_iter().chain([(0, Cell::Whole(self.highest_id))]).for_each(|(at, cell)| row[at] = cell);
            self.rows.push(row);
            ids.push(self.highest_id);
        }
        Ok(json!({"added": ids.len(), "row_ids": ids}).to_string())
    }

    pub(super) fn update(&mut self, rows: &Value) -> Result<String, String> {
        let rows = self.cells(rows)?;
        let id =
            |cells: &Vec<(usize, Cell)>| cells.iter().find(|(at, _)| *at == 0).map(|(_, id)| Value::from(id.text()));
        let missing = || format!("Each row needs its {}. Nothing was changed.", self.columns[0]);
        let positions =
            rows.iter().map(|cells| self.position(&id(cells).ok_or_else(missing)?)).collect::<Result<Vec<_>, _>>()?;
        for (position, cells) in positions.iter().zip(rows) {
            cells.into_iter().filter(|(at, _)| *at > 0).for_each(|(at, cell)| self.rows[*position][at] = cell);
        }
        Ok(json!({"updated": positions.len()}).to_string())
    }

    pub(super) fn delete(&mut self, ids: &Value) -> Result<String, String> {
        let positions = ids
            .as_array()
            .into_iter()
            .flatten()
            .map(|id| self.position(id))
            .collect::<Result<foldhash::HashSet<_>, _>>()?;
        let mut each = 0..;
        self.rows.retain(|_| each.next().is_some_and(|at| !positions.contains(&at)));
        Ok(json!({"deleted": positions.len()}).to_string())
    }
}
