//! The real binary against servers: connections, the proxy and the journal.
