//! Reading the files that people hand in, and replacing files whole.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::mcp::MOST_MESSAGE_BYTES;

/// The text of a file, or of standard input for `-`. A byte-order mark decides the encoding; without one it is UTF-8.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
        let mut bytes = Vec::new();
        source.take(MOST_MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("cannot read {}", path.display()))?;
    if bytes.len() > MOST_MESSAGE_BYTES {
        bail!("{} is over the limit of {} MiB", path.display(), MOST_MESSAGE_BYTES >> 20);
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        let line = text.lines().position(|line| line.contains(['\u{fffd}', '\0'])).map_or(1, |index| index + 1);
        bail!("{}, line {line}: this is not UTF-8 text. Save the file as UTF-8", path.display());
    }
    Ok(text.into_owned())
}

/// Reads a TOML file. An error names the file, the line and the valid choices.
pub fn read_toml<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    parse_toml(&read_text(path)?, &path.display().to_string())
}

pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str, name: &str) -> Result<T> {
    // The library's own message quotes the line, which may hold a secret.
    toml::from_str(text).map_err(|error: toml::de::Error| {
        anyhow::anyhow!(
            "{name}, line {}: {}",
            line_at(text, error.span().map_or(0, |span| span.start)),
            error.message()
        )
    })
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Writes `path` whole or not at all. A new file is private; an existing one keeps its permissions and any link to it.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let existing = target.metadata().ok();
        if existing.as_ref().is_some_and(|found| !found.is_file()) {
            return write(&mut std::fs::File::options().write(true).open(&target)?);
        }
        let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        folder.metadata()?;
        let mut file = io::BufWriter::with_capacity(
            1 << 16,
            tempfile::NamedTempFile::new_in(folder).map_err(|error| error.kind())?,
        );
        write(&mut file)?;
        let file = file.into_inner()?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        file.persist(&target).map(drop).map_err(|error| error.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
