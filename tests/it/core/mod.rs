//! The core, and the commands that work on files.
