//! A limit on what a server may say unasked, so that a flood of it cannot fill memory or the screen's queue.

use std::time::{Duration, Instant};

pub(super) const MOST_A_SECOND: usize = 1000;

#[derive(Default)]
pub(super) struct Rate {
    second: Option<Instant>,
    count: usize,
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Passes,
    /// The first to be dropped in this second, which is worth a word.
    Overflows,
    Dropped,
}

impl Rate {
    pub fn count(&mut self) -> Flow {
        if self.second.is_none_or(|began| began.elapsed() > Duration::from_secs(1)) {
            *self = Rate { second: Some(Instant::now()), count: 0 };
        }
        self.count += 1;
        match self.count.checked_sub(MOST_A_SECOND + 1) {
            None => Flow::Passes,
            Some(0) => Flow::Overflows,
            Some(_) => Flow::Dropped,
        }
    }
}
