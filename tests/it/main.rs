//! Integration tests. They share one binary, which links once.

mod core;
mod screens;
mod wire;
