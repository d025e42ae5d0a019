//! The reference server's tool definitions. Every schema is strict.

use serde_json::{Value, json};

use crate::request::Op;

pub(super) const OPERATORS: [(&str, Op); 8] = [
    ("EQUAL", Op::Eq),
    ("NOT_EQUAL", Op::Ne),
    ("GREATER_THAN", Op::Gt),
    ("GREATER_THAN_OR_EQUAL", Op::Ge),
    ("LESS_THAN", Op::Lt),
    ("LESS_THAN_OR_EQUAL", Op::Le),
    ("IS_BLANK", Op::Blank),
    ("IS_NOT_BLANK", Op::NotBlank),
];

fn strict(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub(super) fn definitions() -> Vec<Value> {
    let sheet_id = json!({"type": "integer", "description": "The sheet, from list_sheets"});
    let reads = |name: &str, description: &str, schema: Value| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": schema,
            "annotations": {"readOnlyHint": true},
        })
    };
    let writes = |name: &str, description: &str, key: &str, items: Value| {
        let schema = strict(
            json!({"sheet_id": sheet_id, key: {"type": "array", "minItems": 1, "items": items}}),
            &["sheet_id", key],
        );
        json!({
            "name": name,
            "description": description,
            "inputSchema": schema,
            "annotations": {"readOnlyHint": false, "destructiveHint": name != "add_rows"},
        })
    };
    let row = json!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}});
    let condition = strict(
        json!({
            "columnName": {"type": "string"},
            "operator": {"type": "string", "enum": OPERATORS.map(|(name, _)| name)},
            "columnValue": {"type": ["string", "number"]},
        }),
        &["columnName", "operator"],
    );
    let mut summary = reads(
        "get_sheet_summary",
        "Read a sheet's rows. A reply that would be too long is a sample, and says so in is_sampled. Filters and \
         fewer columns make more of it fit.",
        strict(
            json!({
                "sheet_id": sheet_id,
                "filters": {"type": "array", "items": condition, "description": "Conditions that must all hold"},
                "columns": {"type": "array", "items": {"type": "string"}, "description": "The columns to return. The row's id always comes"},
            }),
            &["sheet_id"],
        ),
    );
    let count = json!({"type": "integer", "minimum": 0});
    summary["outputSchema"] = json!({"type": "object", "required": ["rows"], "properties": {
        "rows": {"type": "array", "items": {"type": "object"}},
        "is_sampled": {"type": "boolean"}, "rows_in_sheet": count, "rows_in_filter": count, "rows_actual": count, "filters_applied": {"type": "array"},
    }});
    let grid = json!({
        "sheet_id": sheet_id,
        "range": {"type": "string", "description": "In A1 notation, such as A1:F20. Row 1 is the header. Without \
         it, the used range"},
        "local_path": {"type": "string", "description": "A new file, or a folder, to save the data in instead of returning it"},
    });
    vec![
        reads("list_sheets", "List the sheets, with their sizes.", strict(json!({}), &[])),
        reads(
            "get_columns",
            "List a sheet's columns, with their types.",
            strict(json!({ "sheet_id": sheet_id }), &["sheet_id"]),
        ),
        summary,
        reads(
            "get_sheet_data",
            "Read cells with their formatting. A reply over the size cap is refused.",
            strict(grid, &["sheet_id"]),
        ),
        writes("add_rows", "Add rows, each an object of values by column.", "rows", row.clone()),
        writes("update_rows", "Change rows, each given by its id and its new values.", "rows", row),
        writes("delete_rows", "Delete rows by their ids.", "row_ids", json!({"type": "integer"})),
    ]
}
