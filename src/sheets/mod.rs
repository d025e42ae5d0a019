//! The reference server: sheets with known totals, and replies that are bounded by measuring them.

mod cell;
mod generate;
mod grid;
mod import;
mod query;
mod sheet;
mod spelling;
mod tools;

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub use import::import;
pub use sheet::Sheet;
pub use spelling::{DateOrder, DecimalMark, Spelling};

use crate::boundary::DEFAULT_CAP;
use crate::mcp::serve::Tools;
use crate::request::schema::Validator;

/// A way of misbehaving, for testing clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Fault {
    /// Leave out is_sampled
    NoFlag,
    /// Say that more rows came than did
    WrongCounts,
    /// Apply no filters, and echo none
    IgnoreFilters,
    /// Cut rows and send no completeness field
    SilentCut,
    /// Delete a row after every read
    ChangingData,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The most characters in a reply of rows.
    pub budget: usize,
    /// The most characters in a reply of grid data.
    pub grid_cap: usize,
    /// The rows of the large sheet.
    pub rows: usize,
    /// A cut reply holds rows from all over the sheet, and not its first.
    pub scatter: bool,
    /// The one folder that `local_path` may write in.
    pub folder: Option<PathBuf>,
    pub fault: Option<Fault>,
    /// A file to which every call is appended.
    pub record: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Options {
        let cap = DEFAULT_CAP as usize;
        Options { budget: cap, grid_cap: cap, rows: 50_000, scatter: false, folder: None, fault: None, record: None }
    }
}

pub struct Book {
    name: &'static str,
    options: Options,
    sheets: Mutex<Vec<Sheet>>,
    validators: Mutex<foldhash::HashMap<String, Validator>>,
}

impl Book {
    pub fn generated(options: Options) -> Arc<Book> {
        Book::new("demo sheets", generate::sheets(options.rows), options)
    }

    pub fn new(name: &'static str, sheets: Vec<Sheet>, options: Options) -> Arc<Book> {
        Arc::new(Book { name, options, sheets: Mutex::new(sheets), validators: Mutex::default() })
    }

    fn run(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let mut validators = self.validators.lock().expect("no panic holds the lock");
        if !validators.contains_key(name) {
            let known = tools::definitions();
            let names = known.iter().filter_map(|tool| tool["name"].as_str());
            let tool = known
                .iter()
                .find(|tool| tool["name"] == name)
                .ok_or_else(|| format!("There is no tool named {name}. {}", crate::base::text::choices(name, names)))?;
            validators.insert(name.to_owned(), Validator::new(&tool["inputSchema"]));
        }
        let problems = validators[name].problems(arguments);
        if !problems.is_empty() {
            return Err(format!("The arguments are not valid: {}", problems.join("; ")));
        }
        let mut sheets = self.sheets.lock().expect("no panic holds the lock");
        if name == "list_sheets" {
            let listed = sheets.iter().map(|sheet| {
                json!({
                    "sheet_id": sheet.id,
                    "name": sheet.name,
                    "rows": sheet.len(),
                    "columns": sheet.columns.len(),
                })
            });
            return Ok(whole_list("sheets", listed.collect()));
        }
        let known: Vec<String> = sheets.iter().map(|sheet| format!("{} ({})", sheet.id, sheet.name)).collect();
        let sheet = sheets.iter_mut().find(|sheet| arguments["sheet_id"] == sheet.id);
        let sheet = sheet.ok_or_else(|| {
            format!("There is no sheet {}. The sheets are: {}", arguments["sheet_id"], known.join(", "))
        })?;
        sheet.fill();
        match name {
            "get_columns" => Ok(whole_list("columns", sheet.described_columns())),
            "get_sheet_summary" => query::summary(sheet, arguments, &self.options),
            "get_sheet_data" => grid::formatted(sheet, arguments, &self.options),
            "add_rows" => sheet.add(&arguments["rows"]),
            "update_rows" => sheet.update(&arguments["rows"]),
            _ => sheet.delete(&arguments["row_ids"]),
        }
    }
}

fn whole_list(key: &str, items: Vec<Value>) -> String {
    json!({
        "is_sampled": false,
        "total_count": items.len(),
        "rows_actual": items.len(),
        "filters_applied": [],
        key: items,
    })
    .to_string()
}

impl Tools for Book {
    fn name(&self) -> &str {
        self.name
    }

    fn definitions(&self) -> Vec<Value> {
        tools::definitions()
    }

    fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let outcome = self.run(name, &arguments);
        if let Some(path) = &self.options.record {
            let tool =
                tools::definitions().into_iter().find(|tool| tool["name"] == name).unwrap_or(json!({ "name": name }));
            let (Ok(text) | Err(text)) = &outcome;
            let result = json!({"content": [{"type": "text", "text": text}], "isError": outcome.is_err()});
            let line = format!(
                "{}\n",
                json!({"at": crate::journal::now(), "tool": tool, "arguments": arguments, "result": result})
            );
            let file = std::fs::File::options().create(true).append(true).open(path);
            file.and_then(|mut file| file.write_all(line.as_bytes()))
                .map_err(|error| format!("The call ran, and could not be recorded: {error}"))?;
        }
        outcome
    }
}
