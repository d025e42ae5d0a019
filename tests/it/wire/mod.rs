//! The real binary against servers: connections, the proxy and the journal.
#![cfg(unix)]

mod connections;
mod journal;
mod limits;
mod logins;
mod orders;
mod proxy;
mod relay;
pub mod rig;
mod wrap;
