//! Completing a read on a server that can only filter.
//!
//! It first walks upwards from the highest value seen, which is all that an ordered prefix needs. If that leaves rows
//! out, the sample was scattered, and what lies below is swept in ranges cut at the sample's quantiles. Blanks, ties
//! and columns with no order are split by another column.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::lane::{self, Lane, PROBE_SPAN, Point};
use super::stride::{Next, Stride};
use super::{Strategy, failure};
use crate::base::Scalar;
use crate::base::json::{self, canonical};
use crate::base::scalar::shifted;
use crate::boundary::{Read, Verdict};
use crate::narrow::paging;
use crate::request::dialect::Dialect;
use crate::request::{Call, Condition, Op};
use crate::table::Table;

const MOST_LANES: usize = 4;
const MOST_CATEGORIES: usize = 60;
/// Columns are ranked on this many rows.
const ROWS_LOOKED_AT: usize = 600;

enum Task {
    /// Every row that passes these conditions.
    Region(Vec<Condition>),
    /// The rows above the lane's last value. The lane gathers what is seen on the way; the count is of those not yet passed.
    Walk(Lane, Option<u64>, usize),
    Sweep(Lane),
    Stride(Stride),
}

pub(super) struct Partition {
    start: Call,
    first: Call,
    dialect: Dialect,
    column: String,
    /// The rows in the latest reply that was cut.
    cap: usize,
    /// The server says whether a reply is whole.
    tells: bool,
    ready: VecDeque<Task>,
    /// Groups of tasks that are needed only if the counts do not already agree.
    reserve: VecDeque<Vec<Task>>,
    under_way: HashMap<usize, (Task, Vec<Condition>)>,
    asked: HashSet<String>,
}

/// The columns whose values all have an order, those that tell rows apart best first.
pub fn ordered_columns(table: &Table) -> Vec<&str> {
    let mut ranked: Vec<(&str, usize)> = distinct_values(table)
        .into_iter()
        .filter_map(|(column, values)| {
            let scalars: Vec<Scalar> = values.iter().map(|cell| Scalar::of_json(cell)).collect();
            let alike =
                scalars.windows(2).all(|pair| std::mem::discriminant(&pair[0]) == std::mem::discriminant(&pair[1]));
            (alike && !scalars.is_empty() && scalars.iter().all(Scalar::is_ordered)).then_some((column, values.len()))
        })
        .collect();
    ranked.sort_by_key(|(column, distinct)| (table.own_key() != Some(column), usize::MAX - distinct));
    ranked.into_iter().map(|(column, _)| column).collect()
}

fn distinct_values(table: &Table) -> Vec<(&str, HashSet<&str>)> {
    let mut values: HashMap<&str, HashSet<&str>> =
        table.columns().iter().map(|name| (name.as_str(), HashSet::default())).collect();
    for (name, cell) in table
        .rows
        .iter()
        .take(ROWS_LOOKED_AT)
        .flat_map(|row| table.cells(row))
        .filter(|(_, cell)| !json::is_empty(cell))
    {
        values.get_mut(&*name).map(|seen| seen.insert(cell));
    }
    // A row's id that stands outside its cells is no column to filter on.
    let is_column = |name: &&String| table.header.is_empty() || table.header.iter().any(|(_, known)| known == *name);
    table.columns().iter().filter(is_column).filter_map(|name| values.remove_entry(name.as_str())).collect()
}

impl Partition {
    pub fn new(read: &Read) -> Option<Partition> {
        let start = paging::widest(&read.call.clone().without(paging::is_position));
        let (dialect, cap, tells) =
            (Dialect::of(&start.tool)?, read.rows().len(), read.boundary.verdict != Verdict::Unknown);
        let (column, ready, reserve, under_way, asked) = Default::default();
        let mut plan = Partition {
            start,
            first: read.call.clone(),
            dialect,
            column,
            cap,
            tells,
            ready,
            reserve,
            under_way,
            asked,
        };
        plan.split(Vec::new(), read).ok().map(|()| plan)
    }

    fn can(&self, column: &str, op: Op, value: &Value) -> bool {
        self.dialect.express(&Condition::new(column, op, value.clone())).is_some()
    }

    /// Plans the rest of the region `fixed`, of which `read` is a sample.
    fn split(&mut self, fixed: Vec<Condition>, read: &Read) -> Result<(), String> {
        let table = read.table().filter(|table| !table.loose).ok_or("the result has no rows to plan from")?;
        let is_free = |column: &str| {
            !fixed.iter().chain(&read.facts.filters).any(|c| c.column == column && matches!(c.op, Op::Eq | Op::Blank))
        };
        let with =
            |column: &str, op: Op, value: Value| [fixed.as_slice(), &[Condition::new(column, op, value)]].concat();
        let lane = |column: &str, both_ways: bool| {
            let points = lane::points(read, column, 1.0);
            let last = points.last()?.value.clone();
            let usable = self.can(column, Op::Gt, &last) && (!both_ways || self.can(column, Op::Le, &last));
            usable.then(|| Lane {
                fixed: fixed.clone(),
                column: column.to_owned(),
                after: None,
                last,
                points: points.into(),
                too_far: None,
            })
        };
        let ordered: Vec<&str> = ordered_columns(table).into_iter().filter(|column| is_free(column)).collect();
        let mut categories: Vec<(&str, HashSet<&str>)> = distinct_values(table);
        categories.retain(|(column, values)| {
            is_free(column) && !values.is_empty() && values.iter().all(|cell| !cell.starts_with(['{', '[']))
        });
        categories.sort_by_key(|(_, values)| (values.len() > MOST_CATEGORIES, usize::MAX - values.len()));
        let by_text = || {
            categories
                .iter()
                .rev()
                .filter(|(_, values)| values.len() > MOST_CATEGORIES)
                .find_map(|(column, _)| lane(column, true))
        };
        let by_value = categories.iter().find(|(column, values)| {
            values.len() <= MOST_CATEGORIES && [Op::Eq, Op::Ne].iter().all(|op| self.can(column, *op, &"".into()))
        });
        let one_way = || {
            ordered
                .iter()
                .filter(|column| by_value.is_none() || table.is_unique(column))
                .find_map(|column| lane(column, false))
        };
        let column = if let Some(lane) =
            ordered.iter().find_map(|column| lane(column, true)).or_else(by_text).or_else(one_way)
        {
            let column = lane.column.clone();
            let uncounted = self.tells && read.boundary.total.is_none() && self.can(&column, Op::Le, &lane.last);
            let stride = Stride::new(&lane).filter(|_| uncounted);
            self.ready.push_back(stride.map_or(Task::Walk(lane, read.boundary.total, 0), Task::Stride));
            column
        } else if let Some((column, values)) = by_value {
            self.ready.extend(
                by_values(&fixed, column, values, self.can(column, Op::NotBlank, &Value::Null))
                    .into_iter()
                    .map(Task::Region),
            );
            (*column).to_owned()
        } else {
            return Err(format!("no filter can part the rows where {}", crate::request::condition::joined(&fixed)));
        };
        if self.can(&column, Op::Blank, &Value::Null) {
            self.reserve.push_back(vec![Task::Region(with(&column, Op::Blank, Value::Null))]);
        }
        if fixed.is_empty() {
            self.column = column;
        }
        Ok(())
    }

    fn walked(&mut self, mut lane: Lane, count: Option<u64>, from: usize, read: &Read, whole: bool) {
        // Counts before and after a step say how many rows its points stand for.
        let ahead = read.boundary.total.or(whole.then(|| read.rows().len() as u64));
        let stepped = lane.points.len() - from;
        let passed = count.zip(ahead).map(|(count, ahead)| count.saturating_sub(ahead) as f64 / stepped.max(1) as f64);
        lane.points.range_mut(from..).for_each(|point| point.weight = passed.unwrap_or(1.0).max(1.0));
        let last = Scalar::of_value(&lane.last);
        let higher: Vec<Point> =
            lane::points(read, &lane.column, 1.0).into_iter().filter(|point| point.scalar > last).collect();
        if let Some(highest) = higher.last().filter(|_| !whole) {
            lane.last = highest.value.clone();
            let (count, from) = if ahead.is_some() { (ahead, lane.points.len()) } else { (count, from) };
            lane.points.extend(higher);
            return self.ready.push_back(Task::Walk(lane, count, from));
        }
        let rows: f64 = lane.points.iter().map(|point| point.weight).sum();
        let scattered = rows > 1.2 * lane.points.len() as f64;
        let below = lane
            .points
            .front()
            .and_then(|lowest| shifted(&lowest.value, -1))
            .filter(|value| !scattered && self.can(&lane.column, Op::Le, value));
        let below = below.map(|value| vec![Task::Region(lane.range(Op::Le, &value))]);
        let worthwhile = self.can(&lane.column, Op::Le, &lane.last) && (self.tells || lane.points.len() > self.cap);
        let lanes = lane.split(((rows / (PROBE_SPAN * self.cap as f64)) as usize).clamp(1, MOST_LANES));
        let sweeps = worthwhile.then(|| lanes.into_iter().map(Task::Sweep).collect::<Vec<_>>());
        if scattered {
            self.ready.extend(sweeps.into_iter().flatten());
        } else {
            self.reserve.extend(below.into_iter().chain(sweeps));
        }
    }

    fn swept(&mut self, mut lane: Lane, cut: Value, read: &Read) -> Result<(), String> {
        let expected = lane.drain(&cut);
        let returned = read.rows().len() as f64;
        let weight = read.boundary.total.map_or((expected / returned).max(1.6), |total| total as f64 / returned);
        let (from, to) = (lane.after.as_ref().map(Scalar::of_value), Scalar::of_value(&cut));
        let mut closer = lane::points(read, &lane.column, weight);
        closer.retain(|point| Some(&point.scalar) > from.as_ref() && point.scalar <= to);
        let (Some(lowest), Some(highest)) = (closer.first(), closer.last()) else {
            return Err(format!("too many rows share one value of {}", lane.column));
        };
        if lowest.scalar != highest.scalar {
            closer.into_iter().rev().for_each(|point| lane.points.push_front(point));
            lane.too_far = Some(to);
            self.ready.push_back(Task::Sweep(lane));
            return Ok(());
        }
        // More rows than a reply holds share one value. They get a region of their own, split by another column.
        let (tied, column) = (lowest.value.clone(), lane.column.clone());
        let tie = [lane.fixed.clone(), vec![Condition::new(&column, Op::Eq, tied.clone())]].concat();
        let below = if self.can(&column, Op::Lt, &tied) {
            lane.range(Op::Lt, &tied)
        } else {
            [lane.range(Op::Le, &tied), vec![Condition::new(&column, Op::Ne, tied.clone())]].concat()
        };
        if !tie.iter().chain(&below).all(|condition| self.dialect.express(condition).is_some()) {
            return Err(format!("more rows than a reply holds have {column} = {tied}, and no filter can part them"));
        }
        self.ready.extend([Task::Region(tie), Task::Region(below)].into_iter().chain(lane.past(tied).map(Task::Sweep)));
        Ok(())
    }
}

/// A region for each value seen, and one for all the values that were not.
fn by_values(fixed: &[Condition], column: &str, cells: &HashSet<&str>, can_bar_blanks: bool) -> Vec<Vec<Condition>> {
    let mut cells: Vec<&str> = cells.iter().copied().collect();
    cells.sort_unstable();
    let each = |op| {
        cells
            .iter()
            .filter_map(|cell| Some(Condition::new(column, op, serde_json::from_str(cell).ok()?)))
            .collect::<Vec<_>>()
    };
    let others = [
        fixed.to_vec(),
        each(Op::Ne),
        can_bar_blanks.then(|| Condition::new(column, Op::NotBlank, Value::Null)).into_iter().collect(),
    ];
    each(Op::Eq).into_iter().map(|equal| [fixed, &[equal]].concat()).chain([others.concat()]).collect()
}

impl Strategy for Partition {
    fn manner(&self) -> String {
        format!(
            "by {} of {}",
            if matches!(self.ready.front(), Some(Task::Region(_))) { "values" } else { "ranges" },
            self.column
        )
    }

    fn next(&mut self) -> Option<(usize, Call)> {
        loop {
            let task = self.ready.pop_front()?;
            let wanted = match &task {
                Task::Region(conditions) => conditions.clone(),
                Task::Walk(lane, ..) => {
                    [lane.fixed.clone(), vec![Condition::new(&lane.column, Op::Gt, lane.last.clone())]].concat()
                }
                Task::Sweep(lane) => lane.range(Op::Le, &lane.cut(self.cap as f64)),
                Task::Stride(stride) => stride.wanted(),
            };
            let said: Option<Vec<Condition>> = wanted.iter().map(|condition| self.dialect.express(condition)).collect();
            // A task that cannot be said, or that was asked before, is dropped. The proof then names the gap.
            let call = said.and_then(|said| self.dialect.apply(&self.start, &said));
            if let Some(call) = call.filter(|call| self.asked.insert(canonical(&call.arguments))) {
                self.under_way.insert(self.asked.len(), (task, wanted));
                return Some((self.asked.len(), call));
            }
        }
    }

    fn take(&mut self, tag: usize, read: &Read) -> Result<(), String> {
        failure(read)?;
        let Some((task, wanted)) = self.under_way.remove(&tag) else { return Ok(()) };
        for condition in wanted.iter().filter_map(|condition| self.dialect.express(condition)) {
            let breaks = |table: &Table| {
                let is_checkable = condition.op != Op::Ne
                    && (matches!(condition.op, Op::Blank | Op::NotBlank)
                        || Scalar::of_value(&condition.value).is_ordered());
                let value = Scalar::of_value(&condition.value);
                is_checkable
                    && [table.rows.first(), table.rows.last()]
                        .into_iter()
                        .flatten()
                        .any(|row| !condition.op.holds(&table.scalar(row, &condition.column), &value))
            };
            if read.facts.ignored.contains(&condition) || read.table().is_some_and(breaks) {
                return Err(format!("the server ignored the filter {condition}"));
            }
        }
        let returned = read.rows().len();
        let silent = read.boundary.verdict == Verdict::Unknown;
        let whole = read.boundary.verdict.is_whole() || (silent && returned == 0);
        if !whole && returned == 0 {
            return Err("a part has more rows, and the server gave none of them".into());
        } else if !whole && !silent {
            self.cap = returned;
        }
        // A silent server's short reply proves nothing, but there is nothing more to ask about it either.
        let settled = whole || (silent && returned < self.cap);
        match (task, wanted.last()) {
            (Task::Walk(lane, count, from), _) => self.walked(lane, count, from, read, whole),
            (Task::Sweep(lane), Some(cut)) if settled => {
                self.ready.extend(lane.past(cut.value.clone()).map(Task::Sweep))
            }
            (Task::Sweep(lane), Some(cut)) => self.swept(lane, cut.value.clone(), read)?,
            (Task::Stride(stride), _) => match stride.take(read, whole, self.cap) {
                Next::Stride(stride) => self.ready.push_back(Task::Stride(stride)),
                Next::Scattered(lane) => {
                    let above = Lane { after: Some(lane.last.clone()), points: VecDeque::new(), ..lane.clone() };
                    self.ready.push_back(Task::Walk(above, None, 0));
                    self.swept(lane.clone(), lane.last, read)?;
                }
                Next::Done => {}
            },
            (Task::Region(conditions), _) if !settled => self.split(conditions, read)?,
            _ => {}
        }
        Ok(())
    }

    fn widen(&mut self) -> bool {
        self.reserve.pop_front().map(|tasks| self.ready.extend(tasks)).is_some()
    }

    fn check(&self) -> Option<Call> {
        Some(self.first.clone())
    }
}
