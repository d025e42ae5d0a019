//! Watching the journal, for the queue, the timeline and the writes on the approval screen.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::mpsc::UnboundedSender;

use super::state::Event;
use crate::gate::Review;
use crate::journal::{Filter, Journal};

const POLL: Duration = Duration::from_millis(40);
/// A proxy's death and an approval's lapse change no row, so a queue with anything in it is looked at this often.
const RECHECK: Duration = Duration::from_secs(1);
const TIMELINE: u32 = 100;

/// Runs until `wanted`, which names the tickets on screen, is dropped.
pub fn watch(journal: &Journal, wanted: &Receiver<Vec<i64>>, events: &UnboundedSender<Event>) {
    let (mut ids, mut seen, mut looked, mut busy) = (Vec::new(), None, Instant::now(), false);
    let mut previous: Option<Review> = None;
    loop {
        let version = Some(journal.version().ok());
        if version != seen || (busy && looked.elapsed() > RECHECK) {
            (seen, looked) = (version, Instant::now());
            let mut look = || -> Result<()> {
                let mut loaded = Vec::new();
                for id in &ids {
                    let ticket = journal.ticket(*id)?;
                    let review = journal.review(&ticket, previous.as_ref())?;
                    previous = Some(review.clone());
                    loaded.push((ticket, review));
                }
                if let Some(first) = ids.first() {
                    let _ = events.send(Event::Reviewed(loaded, journal.job_state(*first)?));
                }
                let queue = journal.queue()?;
                busy = !queue.is_empty();
                let _ = events.send(Event::Queue(
                    queue,
                    journal.timeline(&Filter { last: Some(TIMELINE), ..Filter::default() })?,
                ));
                Ok(())
            };
            if let Err(error) = look() {
                let _ = events.send(Event::Notice(format!("The journal cannot be read: {error:#}")));
            }
        }
        match wanted.recv_timeout(POLL) {
            Ok(first) => (ids, seen) = (wanted.try_iter().last().unwrap_or(first), None),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}
