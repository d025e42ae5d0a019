//! Rows in from CSV and out to it, and forms.

use serde_json::{Value, json};
use sightline::export::{self, Format};
use sightline::narrow::Completion;
use sightline::request::form;
use sightline::sheets::{Book, DateOrder, Options, Spelling, import};

use super::{Fixture, call_to, send};

fn imported(bytes: &[u8], spelling: Spelling) -> Result<Value, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let sheet = import(file.path(), spelling).map_err(|error| format!("{error:#}"))?;
    let book = Book::new("sheets", vec![sheet], Options::default());
    let read = send(&*book, &call_to(&*book, "get_sheet_summary", json!({"sheet_id": 1})));
    Ok(read.rows().iter().map(|row| serde_json::from_str::<Value>(row).unwrap()).collect())
}

#[test]
fn a_file_gives_the_same_rows_however_it_was_saved() {
    let plain = "id,Name,Due,Sum\n1,Café,2027-01-31,1200.5\n2,Mill,,7\n";
    let variants: [Vec<u8>; 10] = [
        format!("{plain}Total,,,1207.5\n").into(),
        format!("```csv\n{plain}```\n").into(),
        plain.into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        plain.replace(',', "\t").into(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "id;Name;Due;Sum\n1;Café;31.01.2027;1.200,5\n2;Mill;;7\n".into(),
        format!("Open work,,,\nExported in January\n\n{plain}").into(),
        "id,Name,Due,Sum,,\n\n1,Café,2027-01-31,1200.5,,\n,,,,,\n2,Mill,,7\n,,,\n".into(),
        "id,Name,Due,Sum\n1, Café ,1/31/2027,\"$1,200.5\"\n2,Mill,,7".into(),
    ];
    let rows = json!([
        {"id": 1, "Name": "Café", "Due": "2027-01-31", "Sum": 1200.5},
        {"id": 2, "Name": "Mill", "Due": null, "Sum": 7},
    ]);
    for bytes in variants {
        assert_eq!(imported(&bytes, Spelling::default()), Ok(rows.clone()), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_file_that_cannot_be_read_one_way_is_refused_by_its_line() {
    let ambiguous = "id,Due\n1,03/04/2027\n";
    for (text, told) in [
        (ambiguous, "line 2: 03/04/2027 can be read day first or month first"),
        ("id,Name\n1,a\n2,b\n3,c\n4,d\n5,e,f\n", "line 6 has 3 cells"),
        ("id,Name\n1,\"a\n2,b\n", "line 2 opens a quote"),
        ("", "no rows"),
    ] {
        let error = imported(text.as_bytes(), Spelling::default()).unwrap_err();
        assert!(error.contains(told), "{error}");
    }
    assert!(imported(b"id,Name\n1,Caf\xe9\n", Spelling::default()).unwrap_err().contains("line 2: this is not UTF-8"));
    let day_first = Spelling { dates: Some(DateOrder::Dmy), decimal: None };
    assert_eq!(imported(ambiguous.as_bytes(), day_first).unwrap()[0]["Due"], "2027-04-03");
}

#[test]
fn amounts_are_compared_only_as_numbers() {
    assert_eq!(imported(b"id,Sum\n1,7.25-\n", Spelling::default()).unwrap()[0]["Sum"], -7.25);
    let book = Book::generated(Options::default());
    let filters = json!([{"columnName": "Status", "operator": "GREATER_THAN", "columnValue": 100}]);
    let read = send(&*book, &call_to(&*book, "get_sheet_summary", json!({"sheet_id": 1, "filters": filters})));
    assert!(
        read.body.text().starts_with("Status cannot be compared with a number: in row 1"),
        "{:?}",
        read.body.text()
    );
}

fn exported(result: &str, format: Format) -> String {
    let read = Fixture::parse(String::new(), &format!("- | list_items | {{}} | {result}")).read();
    let mut bytes = Vec::new();
    export::write(&mut bytes, format, &Completion::of_one(&read, None)).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn an_exported_cell_never_runs_as_a_formula() {
    let cells = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"];
    let rows: Value = cells.iter().map(|cell| json!({"=name": cell, "sum": -5})).collect();
    let text = exported(&rows.to_string(), Format::Csv);
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    assert_eq!(&reader.headers().unwrap()[0], "'=name");
    let found: Vec<String> = reader.records().flatten().map(|row| format!("{} {}", &row[0], &row[1])).collect();
    assert_eq!(found, cells.map(|cell| format!("'{cell} -5")));
}

#[test]
fn every_export_has_its_boundary_and_its_exact_numbers() {
    for (format, verdict) in [(Format::Csv, "SAMPLED"), (Format::Json, "partial"), (Format::JsonLines, "partial")] {
        let text = exported(r#"{"is_sampled":true,"rows":[{"id":9007199254740993,"sum":0.10}]}"#, format);
        assert!([verdict, "9007199254740993", "0.10"].iter().all(|part| text.contains(part)), "{text}");
        assert!(exported(r#"{"is_sampled":true,"rows":[]}"#, format).contains(verdict));
    }
}

#[test]
fn a_form_opens_references_leaves_out_blanks_and_keeps_digits() {
    let schema = json!({
        "type": "object",
        "required": ["id"],
        "properties": {
            "id": {"type": "integer"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "most": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
            "place": {"anyOf": [{"$ref": "#/$defs/Place"}, {"type": "null"}]},
            "tags": {"type": "array", "items": {"type": "integer"}},
        },
        "$defs": {"Place": {"type": "object", "properties": {"code": {"type": "string"}}}},
    });
    let fields = form::fields(&schema);
    let labels: Vec<&str> = fields.iter().map(|field| field.label.as_str()).collect();
    assert_eq!(labels, ["id", "note", "most", "place.code", "tags"]);
    let filled = |texts: [&str; 5]| form::assemble(&fields, &texts.map(String::from)).map(|value| value.to_string());
    assert_eq!(filled(["7960607143101464576", "", " ", "", ""]).unwrap(), r#"{"id":7960607143101464576}"#);
    assert_eq!(
        filled(["1", "12", "12", "007", "3, 4"]).unwrap(),
        r#"{"id":1,"note":"12","most":12,"place":{"code":"007"},"tags":[3,4]}"#
    );
    assert_eq!(filled(["1", "", "many", "", ""]).unwrap_err().0, 2);
    assert!(form::validate(&schema, json!({})).unwrap_err().contains("id"));
}

#[test]
fn a_schema_that_refers_to_itself_gives_a_finite_form() {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}, "parent": {"$ref": "#"}}});
    assert!((2..10).contains(&form::fields(&schema).len()));
}
