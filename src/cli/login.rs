//! `sightline login` and `sightline logout`.

use std::sync::Arc;

use anyhow::Result;

use super::server::{ServerArgs, connect};
use super::{Exit, complain, until_signal, usage};
use crate::config::{Server, Settings};
use crate::mcp::{Target, oauth};

fn url(server: &Server) -> Result<&str> {
    match &server.target {
        Target::Http { url, .. } => Ok(url),
        _ => Err(usage("only a server with a URL has a login")),
    }
}

pub(super) async fn log_in(server: ServerArgs, settings: &Arc<Settings>) -> Result<Exit> {
    let server = server.resolve(settings)?;
    url(&server)?;
    let (client, _) = connect(server, settings, true).await?;
    // Some servers ask for a login only once something is wanted of them.
    let listed = until_signal(async { Ok(client.tools(false).await?) }).await;
    client.close().await;
    listed.map(|_| complain(&format!("{} accepts the connection.", client.label))).map(|()| Exit::Fine)
}

pub(super) fn log_out(server: ServerArgs, settings: &Settings) -> Result<Exit> {
    let had_tokens = oauth::log_out(&settings.tokens(), url(&server.resolve(settings)?)?)?;
    complain(if had_tokens { "The server's tokens are deleted." } else { "There were no tokens for that server." });
    Ok(Exit::Fine)
}
