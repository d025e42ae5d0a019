//! A scenario played for a viewer, who steps it, pauses it and decides its writes.

use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::keymap::Action;
use super::state::Event;
use crate::scenario::{Shown, Stage};

/// How long a step stays on screen while the story plays by itself.
const BEAT: Duration = Duration::from_secs(6);

pub struct Viewer {
    pub events: UnboundedSender<Event>,
    pub directions: UnboundedReceiver<Action>,
    pub playing: bool,
}

impl Stage for Viewer {
    const HAS_REVIEWER: bool = true;

    fn show(&mut self, shown: Shown) {
        let _ = self.events.send(Event::Story(shown));
    }

    async fn pause(&mut self) {
        loop {
            tokio::select! {
                Some(direction) = self.directions.recv() => {
                    self.playing = direction == Action::Play && !self.playing;
                    if direction == Action::Step {
                        return;
                    }
                }
                () = tokio::time::sleep(BEAT), if self.playing => return,
                else => std::future::pending().await,
            }
        }
    }
}
