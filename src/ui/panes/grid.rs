//! Rows as a table that marks where the sample ends, and says when its order is only local.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::{Cursor, around};
use crate::base::json::{self, plain};
use crate::base::text::{clip, counted, grouped, visible};
use crate::boundary::{Boundary, Verdict};
use crate::table::Table;
use crate::ui::keymap::Action;
use crate::ui::theme::Theme;

const WIDEST: usize = 36;
const ROWS_MEASURED: usize = 60;

pub struct Grid {
    pub table: Table,
    pub column: usize,
    /// The column, whether it descends, and the rows in that order.
    pub sorted: Option<(usize, bool, Vec<u32>)>,
    pub ending: String,
    cursor: Cursor,
    left: usize,
    widths: Vec<usize>,
}

/// A cell as shown. A huge one is cut before it is decoded.
fn shown(cell: Option<&str>) -> String {
    let cell = cell.unwrap_or("null");
    visible(&clip(&if cell.len() > 2000 { cell.trim_start_matches('"').into() } else { plain(cell) }, WIDEST))
        .into_owned()
}

/// The order of `table`'s rows by a column.
pub fn order(table: &Table, column: usize, descending: bool) -> Vec<u32> {
    let (mut order, name) = ((0..table.len() as u32).collect::<Vec<u32>>(), &table.columns()[column]);
    order.sort_by_cached_key(|at| table.scalar(&table.rows[*at as usize], name));
    if descending {
        order.reverse();
    }
    order
}

impl Grid {
    pub fn new(table: Table, boundary: &Boundary) -> Grid {
        let ending = match (boundary.verdict, boundary.unseen()) {
            (Verdict::Complete, _) => "the end: these are all the rows".into(),
            (Verdict::Filtered, _) => "the end of the rows that match the filter".into(),
            (_, Some(unseen)) => format!("the sample ends here: {}", counted(unseen, "more row")),
            (Verdict::Partial, _) => "the sample ends here: there is more".into(),
            _ => "the result ends here: there may be more".to_owned(),
        };
        let widths = table.columns().iter().map(|name| visible(name).width().clamp(1, WIDEST)).collect();
        let mut grid = Grid { table, column: 0, sorted: None, ending, cursor: Cursor::default(), left: 0, widths };
        (0..grid.table.len()).take(ROWS_MEASURED).for_each(|at| drop(grid.measured(at)));
        grid
    }

    fn row(&self, at: usize) -> Option<&str> {
        let index = self.sorted.as_ref().and_then(|(.., order)| order.get(at)).map_or(at, |index| *index as usize);
        self.table.rows.get(index).map(|row| &**row)
    }

    /// A row's cells, with the columns widened to hold them.
    fn measured(&mut self, at: usize) -> Vec<String> {
        let cells: Vec<String> =
            self.row(at).map(|row| self.table.in_columns(row).into_iter().map(shown).collect()).unwrap_or_default();
        self.widths
            .iter_mut()
            .zip(&cells)
            .for_each(|(width, cell)| *width = cell.width().clamp(*width, (WIDEST + 1).max(*width)));
        cells
    }

    pub fn selected_json(&self) -> Option<String> {
        Some(self.table.row_json(self.row(self.cursor.at)?).into_owned())
    }

    /// Every cell of the selected row, whole.
    pub fn selected_text(&self) -> Option<String> {
        let line = |(name, cell): (std::borrow::Cow<str>, &str)| {
            format!(
                "{}: {}\n",
                visible(&name),
                if cell.starts_with(['{', '[']) { json::pretty(cell) } else { plain(cell).into_owned() }
            )
        };
        Some(self.table.cells(self.row(self.cursor.at)?).into_iter().map(line).collect())
    }

    pub fn act(&mut self, action: Action) {
        match action {
            Action::Left => self.column = self.column.saturating_sub(1),
            Action::Right => self.column = (self.column + 1).min(self.widths.len().saturating_sub(1)),
            _ => self.cursor.act(action, self.table.len()),
        }
    }

    pub fn find(&mut self, pattern: &Regex, forwards: bool) -> bool {
        let in_cells = |row: &str| self.table.cells(row).iter().any(|(_, cell)| pattern.is_match(&plain(cell)));
        let matches = |at: &usize| {
            self.row(*at).is_some_and(|row| (pattern.is_match(row) || row.contains('\\')) && in_cells(row))
        };
        let found = around(self.cursor.at, self.table.len(), forwards).find(matches);
        self.cursor.at = found.unwrap_or(self.cursor.at);
        found.is_some()
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        if area.height < 3 {
            return;
        }
        let window = self.cursor.window(Rect { y: area.y + 1, height: area.height - 2, ..area }, self.table.len());
        let rows: Vec<(usize, Rect, Vec<String>)> = window.map(|(at, line)| (at, line, self.measured(at))).collect();
        self.left = self.left.min(self.column);
        while self.left < self.column
            && self.widths[self.left..=self.column].iter().map(|width| width + 2).sum::<usize>() > area.width.into()
        {
            self.left += 1;
        }
        let mut x = area.x + 1;
        let mut last = self.left;
        for (column, width) in self.widths.iter().enumerate().skip(self.left) {
            let room = usize::from(area.right().saturating_sub(x)).min(*width);
            if room == 0 {
                break;
            }
            let header = if column == self.column { theme.accent.bold().underlined() } else { theme.text.bold() };
            buffer.set_stringn(x, area.y, visible(&self.table.columns()[column]), room, header);
            for (_, line, cells) in &rows {
                buffer.set_stringn(x, line.y, &cells[column], room, theme.text);
            }
            (x, last) = (x.saturating_add(*width as u16 + 2), if room == *width { column } else { last });
        }
        rows.iter()
            .filter(|(at, ..)| *at == self.cursor.at)
            .for_each(|(_, line, _)| buffer.set_style(*line, theme.text.reversed()));
        let mut notes = vec![self.ending.clone()];
        if rows.last().is_some_and(|(at, ..)| at + 1 < self.table.len()) {
            notes = vec![
                format!("row {} of {} here", grouped(self.cursor.at + 1), grouped(self.table.len())),
                self.ending.replace("ends here:", "ends below:").replace("the end", "below, the end"),
            ];
        }
        if let Some((column, ..)) = &self.sorted {
            notes.insert(0, format!("sorted locally by {}", visible(&self.table.columns()[*column])));
        }
        if self.left > 0 || last + 1 < self.widths.len() {
            notes.push(format!("column {} of {}", self.column + 1, self.widths.len()));
        }
        let rule = format!("{:┄^1$}", format!(" {} ", notes.join(" · ")), area.width.into());
        buffer.set_stringn(area.x, area.y + 1 + rows.len() as u16, rule, area.width.into(), theme.accent);
    }
}
