//! Ranges of a whole-number column, sized ahead of any sample.
//!
//! With no count of the matching rows, a walk from sample to sample proves nothing: only whole parts do. So each range
//! is sized from how close together the rows of the last ones lay, to be just short of a full reply.

use serde_json::Value;

use super::lane::{self, Lane};
use crate::base::Scalar;
use crate::base::json::plain_value;
use crate::base::scalar::shifted;
use crate::boundary::Read;
use crate::request::{Condition, Op};

/// Standard deviations of room left in a range.
const MARGIN: f64 = 1.9;
/// How far each surprise moves the expected spacing of rows, and its trend.
const LEARNING: (f64, f64) = (0.5, 0.15);

#[derive(Clone, Copy, PartialEq)]
enum End {
    /// The highest value of a reply, so a server that gives prefixes has the whole range in one.
    Seen,
    Guessed,
    Open,
}

pub(super) struct Stride {
    lane: Lane,
    end: End,
    /// The value just before the range.
    from: i128,
    /// The logarithm of the spacing expected in this range, and its change from one range to the next.
    spacing: Option<(f64, f64)>,
}

pub(super) enum Next {
    Stride(Stride),
    /// The replies are no prefixes, so what is left has to be planned from samples.
    Scattered(Lane),
    Done,
}

fn whole_number(value: &Value) -> Option<i128> {
    plain_value(value).parse().ok()
}

impl Stride {
    pub fn new(lane: &Lane) -> Option<Stride> {
        let from = whole_number(&lane.points.front()?.value)?.checked_sub(1)?;
        Some(Stride { lane: lane.clone(), end: End::Seen, from, spacing: None })
    }

    pub fn wanted(&self) -> Vec<Condition> {
        let mut conditions = self.lane.range(Op::Le, &self.lane.last);
        conditions.truncate(conditions.len() - usize::from(self.end == End::Open));
        conditions
    }

    pub fn take(mut self, read: &Read, whole: bool, cap: usize) -> Next {
        if whole {
            return if self.end == End::Open { Next::Done } else { self.advance(read.rows().len() as f64, cap as f64) };
        }
        let points = lane::points(read, &self.lane.column, 1.0);
        let last = Scalar::of_value(&self.lane.last);
        match (self.end, points.last()) {
            (End::Open | End::Guessed, Some(highest)) if self.end == End::Open || highest.scalar < last => {
                (self.lane.last, self.end) = (highest.value.clone(), End::Seen);
                Next::Stride(self)
            }
            _ => Next::Scattered(self.lane),
        }
    }

    fn advance(mut self, rows: f64, cap: f64) -> Next {
        let last = whole_number(&self.lane.last);
        let width = last.map_or(0.0, |last| last.saturating_sub(self.from) as f64);
        let found = (width.max(1.0) / rows.max(1.0)).ln();
        let (expected, trend) = self.spacing.unwrap_or((found, 0.0));
        let trend = trend + LEARNING.1 * (found - expected);
        let next = expected + LEARNING.0 * (found - expected) + trend;
        self.spacing = Some((next, trend));
        // Where every number is a row, there is no chance to leave room for.
        let apart = next.exp();
        let room = (cap - MARGIN * (cap * (1.0 - 1.0 / apart).abs().min(1.0)).sqrt()).max(cap / 2.0);
        let guess = shifted(&self.lane.last, (apart * room).max(1.0) as i64).filter(|_| rows >= cap / 2.0);
        (self.from, self.lane.after) = (last.unwrap_or(self.from), Some(self.lane.last.clone()));
        self.end = if guess.is_some() { End::Guessed } else { End::Open };
        self.lane.last = guess.unwrap_or(self.lane.last);
        Next::Stride(self)
    }
}
