//! The real binary against servers: connections, the proxy and the journal.
#![cfg(unix)]

mod connections;
mod orders;
mod proxy;
mod rig;
mod wrap;
