//! One stretch of an ordered column, swept from low to high in ranges that should each just fit in a reply.

use std::collections::VecDeque;

use serde_json::Value;

use crate::base::{Scalar, json};
use crate::boundary::Read;
use crate::request::{Condition, Op};

/// Standard deviations of room left in a range. An overflow costs one call, and spare room costs a little of every call.
const MARGIN: f64 = 1.3;
/// Where each known value stands for more rows than this, a closer sample saves more calls than it costs.
const COARSE: f64 = 14.0;
/// A closer sample spans this many replies' worth of rows.
pub(super) const PROBE_SPAN: f64 = 10.0;

/// A value seen in a sample, and the number of rows that it stands for.
#[derive(Clone, Debug)]
pub(super) struct Point {
    pub scalar: Scalar,
    pub value: Value,
    pub weight: f64,
}

/// The values of `column` in a read, in order, blanks left out.
pub(super) fn points(read: &Read, column: &str, weight: f64) -> Vec<Point> {
    let cells = read.table().into_iter().flat_map(|table| table.rows.iter().filter_map(|row| table.cell(row, column)));
    let point =
        |cell: &str| Some(Point { scalar: Scalar::of_json(cell), value: serde_json::from_str(cell).ok()?, weight });
    let mut points: Vec<Point> = cells.filter(|cell| !json::is_empty(cell)).filter_map(point).collect();
    points.sort_by(|a, b| a.scalar.cmp(&b.scalar));
    points
}

#[derive(Clone, Debug)]
pub(super) struct Lane {
    pub fixed: Vec<Condition>,
    pub column: String,
    /// Everything up to and including this is done.
    pub after: Option<Value>,
    pub last: Value,
    pub points: VecDeque<Point>,
    /// Where the last range ended, if it overflowed. The next must end before that.
    pub too_far: Option<Scalar>,
}

impl Lane {
    /// Where the next range ends, given that a reply holds `cap` rows.
    pub fn cut(&self, cap: f64) -> Value {
        let rest: f64 = self.points.iter().take(20 * cap as usize).map(|point| point.weight).sum();
        let coarse =
            self.points.front().map(|point| point.weight).filter(|weight| *weight > COARSE && rest > 3.0 * cap);

        let (room, margin) = coarse.map_or((cap, MARGIN), |weight| ((PROBE_SPAN * cap).max(8.0 * weight), 0.0));
        let (mut mean, mut variance) = (0.0, 0.0);
        let fitting = self.points.iter().take_while(|point| {
            mean += point.weight;
            variance += point.weight * (point.weight - 1.0).max(0.0);
            mean + margin * variance.sqrt() <= room && self.too_far.as_ref().is_none_or(|end| point.scalar < *end)
        });
        let fitting = fitting.count();
        match self.points.get(fitting) {
            Some(next) if coarse.is_none() || rest > 1.4 * room => {
                // Equal values cannot be parted, so the cut goes before their run.
                let before = self.points.range(..fitting).rev().find(|point| point.scalar < next.scalar);
                before.unwrap_or(&self.points[0]).value.clone()
            }
            _ if self.too_far.is_some() && fitting > 0 => self.points[fitting - 1].value.clone(),
            _ => self.last.clone(),
        }
    }

    pub fn range(&self, op: Op, end: &Value) -> Vec<Condition> {
        let from = self.after.iter().map(|after| Condition::new(&self.column, Op::Gt, after.clone()));
        self.fixed.iter().cloned().chain(from).chain([Condition::new(&self.column, op, end.clone())]).collect()
    }

    /// Takes the points up to `cut` out, and returns the rows that they stood for.
    pub fn drain(&mut self, cut: &Value) -> f64 {
        let cut = Scalar::of_value(cut);
        let taken = self.points.partition_point(|point| point.scalar <= cut);
        self.points.drain(..taken).map(|point| point.weight).sum()
    }

    /// The lane past `cut`, if any of it is left.
    pub fn past(mut self, cut: Value) -> Option<Lane> {
        self.drain(&cut);
        (Scalar::of_value(&cut) < Scalar::of_value(&self.last)).then_some(Lane {
            after: Some(cut),
            too_far: None,
            ..self
        })
    }

    /// This lane as `count` lanes of about equal size, to be swept side by side.
    pub fn split(self, count: usize) -> Vec<Lane> {
        let share = self.points.len() / count.max(1);
        let Some(cut) = self.points.get(share).filter(|_| count > 1).map(|point| point.value.clone()) else {
            return vec![self];
        };
        let below = self.points.iter().take_while(|point| point.scalar <= self.points[share].scalar).cloned().collect();
        let first = Lane {
            last: cut.clone(),
            points: below,
            fixed: self.fixed.clone(),
            column: self.column.clone(),
            after: self.after.clone(),
            too_far: None,
        };
        std::iter::once(first).chain(self.past(cut).into_iter().flat_map(|rest| rest.split(count - 1))).collect()
    }
}
