//! Text that is shared, so that rows and cells point into the message that they came in.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

/// A cheap, shared slice of one message.
#[derive(Clone, Default)]
pub struct Text {
    buffer: Arc<String>,
    start: u32,
    end: u32,
}

impl Text {
    /// Shares `part`, which must have been borrowed from this text.
    pub fn slice(&self, part: &str) -> Text {
        let start = (part.as_ptr() as usize).wrapping_sub(self.buffer.as_ptr() as usize);
        assert!(start <= self.buffer.len() && part.len() <= self.buffer.len() - start, "slice of another text");
        Text { buffer: Arc::clone(&self.buffer), start: start as u32, end: (start + part.len()) as u32 }
    }

    /// Shares a borrowed part, or takes over a decoded one.
    pub fn adopt(&self, part: Cow<str>) -> Text {
        match part {
            Cow::Borrowed("") => Text::default(),
            Cow::Borrowed(part) => self.slice(part),
            Cow::Owned(part) => part.into(),
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Text {
        let end = u32::try_from(text.len()).expect("messages are limited to far less than 4 GiB");
        Text { buffer: Arc::new(text), start: 0, end }
    }
}

impl From<&Value> for Text {
    fn from(value: &Value) -> Text {
        value.to_string().into()
    }
}

impl Deref for Text {
    type Target = str;
    fn deref(&self) -> &str {
        &self.buffer[self.start as usize..self.end as usize]
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Text) -> bool {
        **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}
