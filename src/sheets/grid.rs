//! Reading cells with their formatting. The reply is measured after it is built, since its shape says nothing of its size.

use std::io::Write;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use super::cell::Cell;
use super::{Options, Sheet};
use crate::base::json::quote;
use crate::request::a1::{self, Range};

/// What a spreadsheet says of every filled cell.
const FORMAT: &str = concat!(
    r#"{"backgroundColor":{"red":1,"green":1,"blue":1},"padding":{"top":2,"right":3,"bottom":2,"left":3},"#,
    r#""horizontalAlignment":"LEFT","verticalAlignment":"BOTTOM","wrapStrategy":"OVERFLOW_CELL","#,
    r#""textFormat":{"foregroundColor":{"red":0,"green":0,"blue":0},"fontFamily":"Arial","fontSize":10,"#,
    r#""bold":false,"italic":false,"strikethrough":false,"underline":false},"#,
    r#""borders":{"bottom":{"style":"SOLID","width":1,"color":{"red":0.85,"green":0.85,"blue":0.85}}}}"#,
);

pub(super) fn formatted(sheet: &Sheet, arguments: &Value, options: &Options) -> Result<String, String> {
    let asked = arguments["range"]
        .as_str()
        .map(|text| Range::parse(text).ok_or(format!("{text} is not a range in A1 notation, such as A1:F20.")));
    let asked = asked.transpose()?.unwrap_or_default();
    let used_rows = if sheet.rows.is_empty() { 0 } else { sheet.rows.len() + 1 };
    let (first, last) = (
        asked.first_row.unwrap_or(1) as usize,
        asked.last_row.map_or(used_rows, |last| (last as usize).min(used_rows)),
    );
    let (left, right) = asked
        .columns
        .as_ref()
        .map_or((0, usize::MAX), |(left, right)| (a1::column_index(left), a1::column_index(right)));
    if left > right || asked.first_row > asked.last_row.or(asked.first_row) {
        return Err("The range runs backwards. Give its top left corner first.".into());
    }
    let right = right.min(sheet.columns.len() - 1);
    let row = |number: usize| {
        let text = |at: usize| if number == 1 { sheet.columns[at].clone() } else { sheet.rows[number - 2][at].text() };
        let is_blank = |at: usize| number > 1 && sheet.rows[number - 2][at] == Cell::Blank;
        let cell = |at| {
            if is_blank(at) {
                "{}".into()
            } else {
                format!(r#"{{"formattedValue":{},"effectiveFormat":{FORMAT}}}"#, quote(&text(at)))
            }
        };
        format!(r#"{{"values":[{}]}}"#, (left..=right).map(cell).collect::<Vec<_>>().join(","))
    };
    let rows: Vec<String> = (first..=last).map(row).collect();
    let range = format!("{}{first}:{}{}", a1::column_name(left), a1::column_name(right.max(left)), last.max(first));
    let echo: Vec<&Value> = arguments.get("range").into_iter().collect();
    let facts = json!({
        "sheet": sheet.name,
        "range": range,
        "is_sampled": false,
        "rows_in_sheet": used_rows,
        "rows_actual": rows.len(),
        "filters_applied": echo,
    })
    .to_string();
    let reply = format!(r#"{},"rowData":[{}]}}"#, &facts[..facts.len() - 1], rows.join(","));
    if let Some(path) = arguments["local_path"].as_str() {
        let saved = save(path, &format!("sheet-{}.json", sheet.id), &reply, options)?;
        return Ok(json!({"local_path": saved, "bytes_written": reply.len(), "range": range}).to_string());
    }
    match reply.chars().count() {
        size if options.grid_cap > 0 && size > options.grid_cap => Err(format!(
            "The response is {size} characters, over the {}-character safety cap. Ask for a smaller range, or pass \
             local_path to save it to a file.",
            options.grid_cap
        )),
        _ => Ok(reply),
    }
}

/// Writes a new file inside the allowed folder. Links are resolved first, so none leads out of it.
fn save(path: &str, default_name: &str, text: &str, options: &Options) -> Result<PathBuf, String> {
    let folder =
        options.folder.as_ref().ok_or("local_path is off. Start the server with --allow-dir FOLDER to allow it.")?;
    let folder = folder.canonicalize().map_err(|error| format!("The allowed folder cannot be used: {error}"))?;
    let wanted = folder.join(path);
    let wanted = if wanted.is_dir() || path.ends_with('/') { wanted.join(default_name) } else { wanted };
    let outside = || format!("{path} is outside the allowed folder.");
    let name = wanted
        .file_name()
        .filter(|_| !Path::new(path).components().any(|part| part == Component::ParentDir))
        .ok_or_else(outside)?;
    let parent = wanted
        .parent()
        .ok_or_else(outside)?
        .canonicalize()
        .map_err(|_| format!("The folder of {path} does not exist."))?;
    let target = Some(parent.join(name)).filter(|target| target.starts_with(&folder)).ok_or_else(outside)?;
    let mut file = std::fs::File::create_new(&target).map_err(|error| match error.kind() {
        std::io::ErrorKind::AlreadyExists => format!("{} already exists, and is never overwritten.", target.display()),
        _ => format!("{path} cannot be made: {error}"),
    })?;
    file.write_all(text.as_bytes()).map_err(|error| format!("{path} cannot be written: {error}"))?;
    Ok(target)
}
