//! Scenarios and release tests: scripted agents, the claims that they make, and reports on both.

pub mod agent_check;
pub mod claims;
mod file;
mod html;
mod play;
pub mod report;
pub mod server_check;

pub use file::{STORIES, Scenario};
pub use play::{Headless, Shown, Stage, play};

/// What the journal and the approval screen call a scenario's agent.
pub const AGENT: &str = "demo-agent";
