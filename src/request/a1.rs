//! Spreadsheet ranges in A1 notation.

use super::Span;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    pub sheet: Option<String>,
    pub columns: Option<(String, String)>,
    pub first_row: Option<u64>,
    pub last_row: Option<u64>,
}

impl Range {
    /// Reads `A1:D20`, `B:B`, `2:3`, `A5:D` and `C7`, each with an optional `Sheet!` in front.
    pub fn parse(text: &str) -> Option<Range> {
        let (sheet, cells) = text.rsplit_once('!').map_or((None, text), |(sheet, cells)| (Some(sheet), cells));
        let cells = cells.trim().replace('$', "").to_uppercase();
        let (from, to) = cells.split_once(':').unwrap_or((&cells, &cells));
        let ((first, first_row), (last, last_row)) = (corner(from)?, corner(to)?);
        let lone_word = !cells.contains(':') && (first.is_empty() || first_row.is_none());
        if lone_word || first.is_empty() != last.is_empty() {
            return None;
        }
        let sheet = sheet.map(|name| name.trim_matches('\'').replace("''", "'"));
        Some(Range { sheet, columns: (!first.is_empty()).then_some((first, last)), first_row, last_row })
    }

    pub fn span(&self) -> Option<Span> {
        self.first_row.or(self.last_row).map(|_| Span { first: self.first_row.unwrap_or(1), last: self.last_row })
    }

    /// The same sheet and columns, on other rows.
    pub fn rows(&self, first: u64, last: u64) -> String {
        let sheet = self.sheet.as_ref().map(|name| format!("'{}'!", name.replace('\'', "''"))).unwrap_or_default();
        let (from, to) = self.columns.clone().unwrap_or_default();
        format!("{sheet}{from}{first}:{to}{last}")
    }
}

fn corner(text: &str) -> Option<(String, Option<u64>)> {
    let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(text.len()));
    let row = if digits.is_empty() { None } else { Some(digits.parse::<u32>().ok().filter(|row| *row > 0)?.into()) };
    (letters.len() <= 3 && !text.is_empty()).then(|| (letters.to_owned(), row))
}

/// `A` for 0, `AA` for 26.
pub fn column_name(index: usize) -> String {
    let letter = char::from(b'A' + (index % 26) as u8);
    if index < 26 { letter.into() } else { format!("{}{letter}", column_name(index / 26 - 1)) }
}

/// The inverse of [`column_name`], for letters that [`Range::parse`] accepted.
pub fn column_index(name: &str) -> usize {
    name.bytes().fold(0, |index, letter| index * 26 + usize::from(letter - b'A') + 1) - 1
}
