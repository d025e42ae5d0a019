//! `sightline serve`: the reference server, on generated sheets or on a file.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Exit, complain};
use crate::mcp::serve;
use crate::sheets::{self, Book, DateOrder, DecimalMark, Fault, Options, Spelling};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A CSV or TSV file to serve as sheet 1. Writes change only the copy in memory
    file: Option<PathBuf>,
    /// Serve HTTP on this loopback port, or on a free one, in place of stdio
    #[arg(long, value_name = "PORT", num_args = 0..=1, default_missing_value = "0")]
    http: Option<u16>,
    /// The most characters in a reply of rows
    #[arg(long, value_name = "CHARS", default_value_t = Options::default().budget)]
    budget: usize,
    /// Refuse grid data over this many characters; 0 for no cap
    #[arg(long, value_name = "CHARS", default_value_t = Options::default().grid_cap)]
    grid_cap: usize,
    /// The rows of the generated Projects sheet
    #[arg(long, value_name = "N", default_value_t = Options::default().rows as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=10_000_000))]
    rows: u32,
    /// Sample rows from all over a sheet, and not its first
    #[arg(long)]
    scatter: bool,
    /// The one folder that local_path may write in
    #[arg(long, value_name = "DIR")]
    allow_dir: Option<PathBuf>,
    /// Misbehave, for testing a client
    #[arg(long)]
    fault: Option<Fault>,
    /// Append every call and its result to FILE, as JSON Lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// How the file's dates are ordered, where it cannot be told
    #[arg(long, requires = "file")]
    dates: Option<DateOrder>,
    /// The file's decimal mark, where it cannot be told
    #[arg(long, requires = "file")]
    decimal: Option<DecimalMark>,
}

pub(super) async fn run(args: Args) -> Result<Exit> {
    let Args { file, http, budget, grid_cap, rows, scatter, allow_dir, fault, record, dates, decimal } = args;
    let options = Options { budget, grid_cap, rows: rows as usize, scatter, folder: allow_dir, fault, record };
    let book = match file {
        Some(path) => Book::new("sheets", vec![sheets::import(&path, Spelling { dates, decimal })?], options),
        None => Book::generated(options),
    };
    let Some(port) = http else { return serve::on_stream(book, serve::stdio()).await.map(|()| Exit::Fine) };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    complain(&format!("Serving at http://{}/mcp", listener.local_addr()?));
    serve::on_http(book, listener).await.map(|()| Exit::Fine)
}
