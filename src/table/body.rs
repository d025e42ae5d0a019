//! One result, sorted into tables, the fields around them, and prose.

use std::borrow::Cow;

use serde_json::Value;

use super::{Table, walk};
use crate::base::Text;
use crate::base::json::{self, Members};
use crate::base::words::among;

/// Keys that hold a result's main rows, preferred over larger lists beside them.
pub(super) const ROW_KEYS: &str = "rows records results items data values documents docs hits entries nodes edges
    matches list value result rowdata elements objects";

#[derive(Clone, Debug, Default)]
pub struct Body {
    /// The result as the server sent it.
    pub raw: Text,
    pub is_error: bool,
    /// The characters that a model would be given.
    pub size: usize,
    /// The main table comes first.
    pub tables: Vec<Table>,
    pub fields: Vec<Field>,
    pub prose: Vec<Prose>,
    /// Sentences beside the rows under unfamiliar names, which may be notices or data.
    pub asides: Vec<Prose>,
    /// The text blocks.
    pub texts: Vec<Text>,
    pub structured: Option<Text>,
    /// Images, audio and binary resources, described.
    pub attachments: Vec<String>,
    /// What could not be read to its end: JSON that stops short, or nesting past the limit.
    pub unread: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Structured,
    /// JSON inside a text block, or a member of the result or of a block.
    Text,
}

/// A value outside the rows.
#[derive(Clone, Debug)]
pub struct Field {
    pub path: String,
    pub name: String,
    pub value: Text,
    pub origin: Origin,
}

impl Field {
    /// The path of the object that has this field.
    pub fn owner(&self) -> &str {
        self.path[..self.path.len() - self.name.len()].trim_end_matches('.')
    }
}

/// Text that is neither rows nor JSON.
#[derive(Clone, Debug)]
pub struct Prose {
    pub path: String,
    pub text: Text,
}

/// A content block: its text, and its other members.
type Block<'a> = (Option<Cow<'a, str>>, Members<'a>);

impl Body {
    /// Reads a tool result, or a resource's or a prompt's. Anything else is read as bare data.
    pub fn read(raw: Text) -> Body {
        let mut body = Body { raw: raw.clone(), ..Body::default() };
        let blocks =
            |text| json::take_list(text, |block| json::take_object_with(block, Some("text"), json::take_string));
        match json::alone(json::take_object_with(&raw, Some("content"), blocks)) {
            Some((blocks, members)) if is_result(blocks.as_deref(), &members) => {
                body.read_result(blocks.unwrap_or_default(), &members);
            }
            _ => {
                body.size = raw.chars().count();
                body.texts.push(raw.clone());
                walk::text(&mut body, &raw, "", Origin::Text, 0);
            }
        }
        body.put_main_table_first();
        body
    }

    fn read_result(&mut self, blocks: Vec<Block>, members: &Members) {
        let raw = self.raw.clone();
        self.is_error = json::member(members, "isError") == Some("true");
        self.structured =
            json::member(members, "structuredContent").filter(|json| *json != "null").map(|s| raw.slice(s));
        if let Some(structured) = self.structured.clone() {
            walk::value(self, &structured, "", "", Origin::Structured, 0);
        }
        let (structured_tables, structured_prose) = (self.tables.len(), self.prose.len());
        let mut links = Vec::new();
        for (index, (text, members)) in blocks.into_iter().enumerate() {
            self.texts.extend(text.map(|text| raw.adopt(text)));
            match json::member(&members, "type").map(json::plain).as_deref() {
                Some("resource_link") => links.push(json::build_object(members.iter().cloned()).into()),
                Some("resource") => self.read_resource(json::member(&members, "resource").unwrap_or(&raw[..0])),
                Some("text") | None => self.read_extras(&members, &format!("content[{index}]")),
                Some(kind) => self.attach(kind, &members),
            }
        }
        let listed = |name| json::member(members, name).and_then(json::array).unwrap_or_default();
        listed("contents").into_iter().for_each(|resource| self.read_resource(resource));
        self.read_texts(structured_prose);
        self.read_extras(members, "");
        // The text usually repeats the structured rows. Its signals count all the same.
        if self.tables[..structured_tables].iter().any(|table| !table.loose) {
            self.tables.truncate(structured_tables);
        } else if self.tables.len() > structured_tables {
            self.tables.drain(..structured_tables);
        }
        if !links.is_empty() {
            self.tables.push(Table::new("content", links));
        }
        let text_size = self.texts.iter().map(|text| text.chars().count()).sum::<usize>();
        // A host serialises the structured content anew, so the indentation of a saved copy is no part of its size.
        let serialised = |json: &Text| json::pieces(json).map(|piece| piece.trim_start().chars().count()).sum();
        self.size = text_size.max(self.structured.as_ref().map_or(0, serialised));
    }

    fn read_texts(&mut self, known_prose: usize) {
        let texts = self.texts.clone();
        let is_record = |text: &&Text| {
            text.trim_start().starts_with('{') && json::object(text).is_some_and(|m| walk::is_record(&m))
        };
        let records: Vec<&Text> = if texts.len() > 1 { texts.iter().filter(is_record).collect() } else { Vec::new() };
        let one_block_a_row = records.len() > 1;
        if one_block_a_row {
            self.tables.push(Table::new("content", records.iter().map(|text| text.slice(text.trim())).collect()));
        }
        for text in texts.iter().filter(|text| !(one_block_a_row && is_record(text))) {
            let repeated =
                self.structured.as_ref() == Some(text) || self.prose[..known_prose].iter().any(|p| p.text == *text);
            if !repeated {
                walk::text(self, text, "", Origin::Text, 0);
            }
        }
        // One record a block, in running text.
        if texts.len() > 2 && self.tables.is_empty() {
            self.tables.extend(super::listing::find(&self.text(), "text"));
        }
    }

    /// Members that the protocol does not define can carry signals too.
    fn read_extras(&mut self, members: &Members, path: &str) {
        let defined = "type annotations structuredContent isError resultType contents ttlMs cacheScope";
        for (name, value) in members.iter().filter(|(name, _)| !among(name, defined)) {
            let value = self.raw.slice(value);
            walk::value(self, &value, &walk::join(path, name), name, Origin::Text, 1);
        }
    }

    fn read_resource(&mut self, resource: &str) {
        let members = json::object(resource).unwrap_or_default();
        match json::member(&members, "text").and_then(json::string) {
            Some(text) => self.texts.push(self.raw.adopt(text)),
            None => self.attach("resource", &members),
        }
    }

    fn attach(&mut self, kind: &str, members: &Members) {
        let part = |name| json::member(members, name).map(json::plain).unwrap_or_default();
        let bytes = crate::base::text::counted((part("data").len() + part("blob").len()) / 4 * 3, "byte");
        self.attachments.push(format!("{kind} {} {}, about {bytes}", part("uri"), part("mimeType")).replace("  ", " "));
    }

    fn put_main_table_first(&mut self) {
        let rank = |table: &Table| {
            (
                !table.loose,
                table.is_named_as_rows(),
                table.rows.first().is_some_and(|row| row.starts_with(['{', '['])),
                table.len(),
            )
        };
        let best = self.tables.iter().enumerate().rev().max_by_key(|(_, table)| rank(table)).map(|(index, _)| index);
        if let Some(best) = best {
            self.tables[..=best].rotate_right(1);
        }
    }

    pub fn table(&self) -> Option<&Table> {
        self.tables.first()
    }

    /// The result's data as one decoded document, for a profile's paths.
    pub fn document(&self) -> Option<Value> {
        let from_text = || self.texts.iter().find_map(super::embedded::find).map(|found| found.json);
        let wraps_text = |json: &Text| json::object(json).is_some_and(|m| m.len() == 1 && m[0].1.starts_with('"'));
        serde_json::from_str(&self.structured.clone().filter(|json| !wraps_text(json)).or_else(from_text)?).ok()
    }

    /// The text blocks as one text, or else the structured content.
    pub fn text(&self) -> Text {
        match self.texts.as_slice() {
            [] => self.structured.clone().unwrap_or_default(),
            [only] => only.clone(),
            all => all.iter().map(|text| &**text).collect::<Vec<_>>().join("\n\n").into(),
        }
    }
}

fn is_result(blocks: Option<&[Block]>, members: &Members) -> bool {
    let typed =
        |blocks: &[Block]| blocks.iter().all(|block| block.0.is_some() || json::member(&block.1, "type").is_some());
    blocks.map_or_else(|| members.iter().any(|(name, _)| among(name, "structuredContent isError contents")), typed)
}
