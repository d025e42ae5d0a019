//! Result bytes to rows. A result stays as it came; this module only indexes it.

mod body;
mod delimited;
mod embedded;
mod listing;
mod python;
mod walk;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use foldhash::{HashSet, HashSetExt};

pub use body::{Body, Field, Origin, Prose};
pub use listing::{Standing, standing};
pub use walk::is_header;

use crate::base::json::{self, Members};
use crate::base::words::{among, is_id, is_own_id, squash};
use crate::base::{Scalar, Text};

/// Columns are gathered from this many rows at each end. A row that is opened shows all of its own.
const ROWS_FOR_COLUMNS: usize = 200;
/// Members of a row that hold its real columns.
const HOLDERS: &str = "fields _source node cells values cellValues";

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// Where in the result the rows were found.
    pub path: String,
    /// Each row as JSON. Shared, so that a copy of a table costs nothing.
    pub rows: Arc<Vec<Text>>,
    /// The names of cells that rows give by position or by id, as (id, name).
    pub header: Arc<Vec<(String, String)>>,
    /// Split out of running text, so its count is a guess that proves nothing.
    pub loose: bool,
    /// The identifying column, where a profile names it.
    pub named_key: Option<String>,
    columns: OnceLock<Vec<String>>,
}

impl Table {
    pub fn new(path: &str, rows: Vec<Text>) -> Table {
        Table { path: path.to_owned(), rows: rows.into(), ..Table::default() }
    }

    /// A table of text cells under `header`.
    fn of_cells(path: &str, header: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Table {
        let row = |cells: Vec<String>| Text::from(&serde_json::Value::from(cells));
        let header = Arc::new(header.into_iter().map(|name| (String::new(), name)).collect());
        Table { header, ..Table::new(path, rows.into_iter().map(row).collect()) }
    }

    /// Other rows of the same shape.
    pub fn with_rows(&self, rows: Vec<Text>) -> Table {
        let (path, header, named_key) = (self.path.clone(), Arc::clone(&self.header), self.named_key.clone());
        Table { path, rows: rows.into(), header, loose: self.loose, named_key, columns: OnceLock::new() }
    }

    /// The path of the object that holds the rows, and their name in it.
    pub fn place(&self) -> (&str, &str) {
        self.path.rsplit_once('.').unwrap_or(("", &self.path))
    }

    /// Whether its name, such as `results`, says that these are the rows and any other list is an extra.
    pub fn is_named_as_rows(&self) -> bool {
        among(&squash(self.place().1), body::ROW_KEYS)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn columns(&self) -> &[String] {
        self.columns.get_or_init(|| {
            let tail = self.len().saturating_sub(ROWS_FOR_COLUMNS).max(ROWS_FOR_COLUMNS);
            let rows = self.rows.iter().take(ROWS_FOR_COLUMNS).chain(self.rows.iter().skip(tail));
            let mut seen = HashSet::new();
            let names = rows.flat_map(|row| self.cells(row)).filter(|(name, _)| seen.insert(name.clone()));
            let names: Vec<String> = names.map(|(name, _)| name.into_owned()).collect();
            if names.is_empty() { self.header.iter().map(|(_, name)| name.clone()).collect() } else { names }
        })
    }

    /// Whether the columns have the source's own names, and not letters for their places.
    pub fn has_names(&self) -> bool {
        !self.header.is_empty() || self.rows.first().is_some_and(|row| row.starts_with('{'))
    }

    /// A row's cells by column, each still as JSON.
    pub fn cells<'a>(&'a self, row: &'a str) -> Members<'a> {
        match row.as_bytes().first() {
            Some(b'[') => self.by_position(json::array(row).unwrap_or_default()),
            Some(b'{') => {
                let mut cells = json::object(row).unwrap_or_default();
                let holder =
                    cells.iter().position(|(name, value)| value.starts_with(['{', '[']) && among(name, HOLDERS));
                if let Some((index, held)) = holder.and_then(|index| Some((index, self.held(cells[index].1)?))) {
                    cells.remove(index);
                    let held: Members = held.into_iter().map(|(name, value)| (distinct(name, &cells), value)).collect();
                    cells.extend(held);
                }
                cells
            }
            _ => vec![("value".into(), row)],
        }
    }

    fn by_position<'a>(&'a self, values: Vec<&'a str>) -> Members<'a> {
        values.into_iter().enumerate().map(|(index, value)| (self.name_at(index), value)).collect()
    }

    fn name_at(&self, index: usize) -> Cow<'_, str> {
        self.header.get(index).map_or_else(|| crate::request::a1::column_name(index).into(), |(_, name)| name.into())
    }

    /// The cells inside a holder: an object, or a list of `{column, value}`.
    fn held<'a>(&'a self, holder: &'a str) -> Option<Members<'a>> {
        if holder.starts_with('{') {
            return json::object(holder);
        }
        let items = json::array(holder)?;
        if !self.header.is_empty() && !items.iter().any(|item| item.starts_with('{')) {
            return Some(self.by_position(items));
        }
        let cell = |(index, item): (usize, &'a str)| {
            let members = json::object(item)?;
            let find =
                |names: &str| names.split(' ').find_map(|name| members.iter().find(|(key, _)| squash(key) == name));
            let by_id = find("columnid columnindex column")
                .map(|(_, id)| json::plain(id))
                .and_then(|id| self.header.iter().find(|(known, _)| *known == id).map(|(_, name)| Cow::from(name)));
            let own = find("columnname columntitle column name title field").and_then(|(_, name)| json::string(name));
            let value = find("value displayvalue formattedvalue v text").map(|(_, value)| *value);
            let known = by_id.is_some() || value.is_some() || members.is_empty();
            known.then(|| (by_id.or(own).unwrap_or_else(|| self.name_at(index)), value.unwrap_or(&item[..0])))
        };
        let cells = items.into_iter().enumerate().map(cell).collect::<Option<Members>>()?;
        Some(cells.into_iter().map(|(name, value)| (name, if value.is_empty() { "null" } else { value })).collect())
    }

    pub fn cell<'a>(&'a self, row: &'a str, column: &str) -> Option<&'a str> {
        let cells = self.cells(row);
        json::member(&cells, column)
            .or_else(|| cells.iter().find(|(name, _)| name.eq_ignore_ascii_case(column)).map(|(_, value)| *value))
    }

    pub fn scalar(&self, row: &str, column: &str) -> Scalar {
        self.cell(row, column).map_or(Scalar::Blank, Scalar::of_json)
    }

    /// A row for scripts: the server's own object, or an object made of its cells.
    pub fn row_json<'a>(&'a self, row: &'a str) -> Cow<'a, str> {
        let json: Cow<str> = if row.starts_with('{') && self.header.is_empty() {
            row.into()
        } else {
            json::build_object(self.cells(row)).into()
        };
        if json::pieces(&json).nth(1).is_some() {
            json::pieces(&json).map(str::trim).collect::<String>().into()
        } else {
            json
        }
    }

    /// A row's cells in the order of [`Table::columns`].
    pub fn in_columns<'a>(&'a self, row: &'a str) -> Vec<Option<&'a str>> {
        let cells = self.cells(row);
        let find = |(at, name): (usize, &String)| {
            cells.get(at).filter(|(own, _)| own == name).map(|(_, cell)| *cell).or_else(|| json::member(&cells, name))
        };
        self.columns().iter().enumerate().map(find).collect()
    }

    /// The column that is each row's own identifier, which no two rows may share.
    pub fn own_key(&self) -> Option<&str> {
        self.named_key.as_deref().or_else(|| self.columns().iter().map(String::as_str).find(|name| is_own_id(name)))
    }

    /// The column that best tells rows apart.
    pub fn key(&self) -> Option<&str> {
        let named = || self.columns().iter().map(String::as_str).find(|name| is_id(name) && self.is_unique(name));
        self.own_key().or_else(named)
    }

    /// The identifier of a row that is there twice, byte for byte.
    pub fn repeated(&self) -> Option<&str> {
        let (key, mut seen) = (self.own_key()?, HashSet::with_capacity(self.len()));
        self.cell(self.rows.iter().find(|row| !seen.insert(&***row))?, key)
    }

    /// Whether every row has its own value in `column`.
    pub fn is_unique(&self, column: &str) -> bool {
        let mut seen = HashSet::with_capacity(self.len());
        self.rows
            .iter()
            .all(|row| self.cell(row, column).is_some_and(|cell| !json::is_empty(cell) && seen.insert(cell)))
    }
}

/// `name`, changed if `cells` already has it, so that no cell hides another.
fn distinct<'a>(name: Cow<'a, str>, cells: &Members) -> Cow<'a, str> {
    if json::member(cells, &name).is_some() { format!("{name} (cell)").into() } else { name }
}

/// `names` with repeats numbered, so that no column hides another.
pub fn distinct_names(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    let number = |name: String| match *seen.entry(name.clone()).and_modify(|times| *times += 1).or_insert(1) {
        1 => name,
        times => format!("{name} ({times})"),
    };
    names.into_iter().map(number).collect()
}
