//! Dates and numbers as people spell them. A column is read one way throughout, and never by a guess.

use anyhow::{Result, bail};
use jiff::civil::Date;

use super::cell::Cell;
use crate::base::scalar::is_number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// 31/01/2027
    Dmy,
    /// 01/31/2027
    Mdy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DecimalMark {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What the user has said of a file's spellings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spelling {
    pub dates: Option<DateOrder>,
    pub decimal: Option<DecimalMark>,
}

/// A column's cells, from each one's line and text.
pub(super) fn column(texts: &[(u64, &str)], spelling: Spelling, delimiter: u8) -> Result<Vec<Cell>> {
    let read = |parse: &dyn Fn(&str) -> Option<Cell>| {
        texts
            .iter()
            .map(|(_, text)| if text.is_empty() { Some(Cell::Blank) } else { parse(text) })
            .collect::<Option<Vec<Cell>>>()
    };
    let dates = [DateOrder::Dmy, DateOrder::Mdy]
        .map(|order| read(&|text| date(text, order)).filter(|_| spelling.dates.is_none_or(|given| given == order)));
    if let Some(cells) = one_reading(dates, texts, "day first or month first", "--dates dmy or --dates mdy")? {
        return Ok(cells);
    }
    let [point, mut comma] = [DecimalMark::Point, DecimalMark::Comma]
        .map(|mark| read(&|text| number(text, mark)).filter(|_| spelling.decimal.is_none_or(|given| given == mark)));
    // A file separated by commas does not use one as its decimal mark, unless nothing else explains the column.
    comma.take_if(|_| point.is_some() && delimiter == b',');
    let numbers = one_reading(
        [point, comma],
        texts,
        "with a decimal point or a decimal comma",
        "--decimal point or --decimal comma",
    )?;
    let as_text = |(_, text): &(u64, &str)| if text.is_empty() { Cell::Blank } else { Cell::Text((*text).into()) };
    Ok(numbers.unwrap_or_else(|| texts.iter().map(as_text).collect()))
}

fn one_reading(
    readings: [Option<Vec<Cell>>; 2],
    texts: &[(u64, &str)],
    ways: &str,
    fix: &str,
) -> Result<Option<Vec<Cell>>> {
    if let [Some(first), Some(second)] = &readings
        && let Some(at) = first.iter().zip(second).position(|(first, second)| first != second)
    {
        bail!("line {}: {} can be read {ways}. Say which with {fix}", texts[at].0, texts[at].1);
    }
    Ok(readings.into_iter().flatten().next())
}

fn date(text: &str, order: DateOrder) -> Option<Cell> {
    let text = text
        .trim_end_matches(" 00:00:00")
        .trim_end_matches("T00:00:00")
        .trim_end_matches(" 0:00")
        .trim_end_matches(" 00:00");
    let pieces: Vec<&str> = text.split(['/', '-', '.', ' ', ',']).filter(|piece| !piece.is_empty()).collect();
    let [first, second, third] = pieces.as_slice() else { return None };
    let named = |piece: &str| piece.starts_with(char::is_alphabetic);
    let (year, month, day) = match order {
        _ if first.len() == 4 && !named(first) => (first, second, third),
        _ if named(first) => (third, first, second),
        _ if named(second) => (third, second, first),
        DateOrder::Dmy => (third, second, first),
        DateOrder::Mdy => (third, first, second),
    };
    // With dots and a short year, 1.2.10 is likelier a version than a date.
    let year_format = if year.len() == 4 {
        "%Y"
    } else {
        Some("%y").filter(|_| year.len() == 2 && (!text.contains('.') || text.len() == 8))?
    };
    let month_format = if !named(month) {
        "%m"
    } else if month.len() == 3 {
        "%b"
    } else {
        "%B"
    };
    let parsed = Date::strptime(format!("{year_format} {month_format} %d"), format!("{year} {month} {day}")).ok()?;
    Some(Cell::Text(parsed.to_string().into()))
}

fn number(text: &str, mark: DecimalMark) -> Option<Cell> {
    let (decimal, grouping) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    // Accounts write a negative amount as (7.00) or as 7.00-.
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).or(text.strip_suffix('-'));
    let bare = bracketed.unwrap_or(text).replace('−', "-").replace(['$', '€', '£', '¥'], "");
    let (sign, digits) =
        bare.trim().strip_prefix('-').map_or((bracketed.map_or("", |_| "-"), bare.trim()), |rest| ("-", rest));
    let (whole, fraction) =
        digits.split_once(decimal).map_or((digits, String::new()), |(whole, fraction)| (whole, format!(".{fraction}")));
    let groups: Vec<&str> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let well_grouped = groups.len() == 1 || (groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3));
    Some(format!("{sign}{}{fraction}", groups.concat()))
        .filter(|plain| well_grouped && is_number(plain))
        .map(|plain| Cell::parse(&plain))
}
