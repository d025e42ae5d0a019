//! Arguments being typed, as fields or as raw JSON.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use serde_json::{Value, json};
use tui_textarea::{CursorMove, TextArea};

use crate::base::json::plain_value;
use crate::base::text::inert_json;
use crate::mcp::Ask;
use crate::request::Tool;
use crate::request::form::{self, Field};

/// Something on a server that takes arguments. Resources and prompts are given the shape of a tool.
#[derive(Clone)]
pub struct Offer {
    pub server: usize,
    pub method: &'static str,
    pub tool: Arc<Tool>,
}

pub enum Purpose {
    Call(Offer),
    Answer(Ask),
}

pub struct Form {
    pub purpose: Purpose,
    pub fields: Vec<Field>,
    pub inputs: Vec<TextArea<'static>>,
    pub at: usize,
    pub raw: Option<TextArea<'static>>,
    pub problem: String,
}

pub fn editor(text: &str) -> TextArea<'static> {
    let mut editor = TextArea::new(text.split('\n').map(Into::into).collect());
    editor.set_cursor_line_style(Default::default());
    editor.move_cursor(CursorMove::End);
    editor
}

/// Gives `key` to an editor. Ctrl-U clears to the start of the line, as in a shell.
pub fn type_into(editor: &mut TextArea, key: KeyEvent) {
    match (key.code, key.modifiers) {
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => editor.delete_line_by_head(),
        _ => editor.input(key),
    };
}

pub fn typed(editor: &TextArea) -> String {
    editor.lines().join("\n")
}

impl Purpose {
    fn schema(&self) -> &Value {
        match self {
            Purpose::Call(offer) => offer.tool.schema(),
            Purpose::Answer(ask) => &ask.params["requestedSchema"],
        }
    }
}

impl Form {
    pub fn new(purpose: Purpose, arguments: &Value) -> Form {
        let fields = form::fields(purpose.schema());
        let mut form = Form { purpose, fields, inputs: Vec::new(), at: 0, raw: None, problem: String::new() };
        form.fill(arguments);
        if let Purpose::Answer(_) = form.purpose {
            form.inputs = form
                .fields
                .iter()
                .map(|field| editor(&field.default().and_then(|value| field.show(value)).unwrap_or_default()))
                .collect();
        }
        form
    }

    /// Shows `arguments` as fields if those can hold them exactly, and as JSON if not.
    fn fill(&mut self, arguments: &Value) {
        let texts: Vec<String> = self
            .fields
            .iter()
            .map(|field| field.value_in(arguments).and_then(|value| field.show(value)).unwrap_or_default())
            .collect();
        let exact = form::assemble(&self.fields, &texts).is_ok_and(|value| value == *arguments);
        self.inputs = texts.iter().map(|text| editor(text)).collect();
        self.raw = (!exact).then(|| editor(&inert_json(&format!("{arguments:#}"))));
    }

    fn value(&mut self) -> Result<Value, String> {
        match &self.raw {
            Some(raw) => serde_json::from_str(&typed(raw)).map_err(|error| format!("this is not JSON: {error}")),
            None => form::assemble(&self.fields, &self.inputs.iter().map(typed).collect::<Vec<_>>()).map_err(
                |(at, problem)| {
                    self.at = at;
                    problem
                },
            ),
        }
    }

    /// The arguments, if they fit the schema. What was typed stays either way.
    pub fn checked(&mut self) -> Option<Value> {
        let schema = Some(self.purpose.schema().clone()).filter(Value::is_object).unwrap_or(json!({}));
        self.value().and_then(|value| form::validate(&schema, value)).map_err(|problem| self.problem = problem).ok()
    }

    pub fn toggle_raw(&mut self) {
        match (self.value(), self.raw.is_some()) {
            (Err(problem), _) => self.problem = problem,
            (Ok(value), false) => self.raw = Some(editor(&inert_json(&format!("{value:#}")))),
            (Ok(value), true) => {
                self.fill(&value);
                self.problem =
                    if self.raw.is_some() { "the fields cannot hold this JSON exactly".into() } else { String::new() };
            }
        }
    }

    pub fn input(&mut self) -> Option<&mut TextArea<'static>> {
        self.raw.as_mut().or(self.inputs.get_mut(self.at))
    }

    pub fn key(&mut self, key: KeyEvent) {
        let count = self.fields.len().max(1);
        let choices = self
            .fields
            .get(self.at)
            .map(|field| &field.choices)
            .filter(|choices| !choices.is_empty() && self.raw.is_none());
        match (key.code, choices) {
            (KeyCode::Tab | KeyCode::Down, _) if self.raw.is_none() => self.at = (self.at + 1) % count,
            (KeyCode::BackTab | KeyCode::Up, _) if self.raw.is_none() => self.at = (self.at + count - 1) % count,
            (KeyCode::Left | KeyCode::Right, Some(choices)) => {
                let texts: Vec<String> =
                    std::iter::once(String::new()).chain(choices.iter().map(plain_value)).collect();
                let at = texts.iter().position(|text| *text == typed(&self.inputs[self.at])).unwrap_or(0);
                self.inputs[self.at] =
                    editor(&texts[(at + if key.code == KeyCode::Right { 1 } else { texts.len() - 1 }) % texts.len()]);
            }
            _ => self.input().into_iter().for_each(|input| type_into(input, key)),
        }
    }
}
