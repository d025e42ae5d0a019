//! Sightline: see what the agent saw before you approve its write.
//!
//! Data flows one way: `mcp -> table -> boundary -> narrow | gate -> journal -> session -> ui | cli | proxy`.
//!
//! The core does no I/O, reads no clock, and knows neither ratatui nor rmcp:
//!
//! - [`base`]: exact JSON, comparable cells, names, and text that is safe to show.
//! - [`request`]: what a call asks for, from its tool and arguments.
//! - [`table`]: result bytes to rows. Numbers never pass through `f64`.
//! - [`boundary`]: rows and signals to a verdict. Silence is never complete.
//! - [`narrow`]: proposals, plans and proofs.
//! - [`gate`]: read or write, evidence, approval. Only it can make the permit that a call needs.
//!
//! Around it:
//!
//! - [`mcp`]: the only code that names rmcp. It sends no write twice.
//! - [`journal`]: the record, the evidence and the queue. The only code that names SQLite.
//! - [`session`]: the one call path, shared by [`ui`], [`cli`], [`scenario`] and [`proxy`].
//! - [`sheets`]: the reference server.
//! - [`config`], [`files`] and [`export`]: what is read from and written to the user's files.
//! - [`os`]: the only code that differs between operating systems.

pub mod base;
pub mod boundary;
pub mod cli;
pub mod config;
pub mod export;
pub mod files;
pub mod gate;
pub mod journal;
pub mod mcp;
pub mod narrow;
pub mod os;
pub mod proxy;
pub mod request;
pub mod scenario;
pub mod session;
pub mod sheets;
pub mod table;
pub mod ui;
