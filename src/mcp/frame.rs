//! JSON-RPC on a byte stream: bounded lines, and envelopes whose payload stays as bytes.

use std::io;

use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::base::{Text, json};

/// One message, each part still as JSON.
#[derive(Debug)]
pub struct Frame {
    pub id: Option<Text>,
    pub method: Option<String>,
    pub params: Option<Text>,
    pub result: Option<Text>,
    pub error: Option<Text>,
}

impl Frame {
    /// The messages in one line: usually one, but a batch or several back to back are read too.
    pub fn parse(line: &Text) -> Result<Vec<Frame>, String> {
        let (mut envelopes, mut rest) = json::take_list(line, json::take_object).unwrap_or((Vec::new(), line));
        while !rest.trim_ascii().is_empty() {
            let fault = || {
                serde_json::from_str::<IgnoredAny>(rest)
                    .map_or_else(|error| error.to_string(), |_| "it is no object".into())
            };
            let (members, after) = json::take_object(rest).ok_or_else(fault)?;
            envelopes.push(members);
            rest = after;
        }
        let frame = |members: &json::Members| {
            let part = |name| json::member(members, name).filter(|json| *json != "null").map(|json| line.slice(json));
            let method =
                part("method").map(|name| json::string(&name).map(Into::into).ok_or("its method is no string"));
            Ok(Frame {
                id: part("id"),
                method: method.transpose()?,
                params: part("params"),
                result: part("result"),
                error: part("error"),
            })
        };
        envelopes.iter().map(frame).collect()
    }

    pub fn params(&self) -> serde_json::Result<Value> {
        self.params.as_ref().map_or(Ok(Value::Null), |params| serde_json::from_str(params))
    }
}

pub struct Line {
    pub bytes: Vec<u8>,
    /// The line went past the limit. `bytes` holds its beginning, and the rest is still unread.
    pub too_long: bool,
}

/// The next line of at most `most` bytes, or `None` at the end of the stream.
pub async fn read_line(reader: &mut (impl AsyncBufRead + Unpin), most: usize) -> io::Result<Option<Line>> {
    let mut bytes = Vec::new();
    reader.take(most as u64 + 1).read_until(b'\n', &mut bytes).await?;
    let too_long = bytes.len() > most && bytes.last() != Some(&b'\n');
    Ok((!bytes.is_empty()).then_some(Line { bytes, too_long }))
}

/// Reads past the rest of a line that was too long.
pub async fn skip_line(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<()> {
    while read_line(reader, 1 << 16).await?.is_some_and(|line| line.too_long) {}
    Ok(())
}

/// `message (code -32602)`, from a JSON-RPC error object.
pub fn error_message(error: &str) -> String {
    let members = json::object(error).unwrap_or_default();
    let part = |name| json::member(&members, name).map(json::plain);
    let data = part("data")
        .filter(|data| !data.is_empty())
        .map(|data| format!(": {}", crate::base::text::clip(&data, 400)))
        .unwrap_or_default();
    format!("{}{data} (code {})", part("message").unwrap_or(error.into()), part("code").unwrap_or("none".into()))
}
