//! The HTTP+SSE transport of 2024-11-05: one stream down, which first names the address to post to.

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use http::{HeaderMap, Method};
use tokio_util::task::AbortOnDropHandle;

use super::http::{Http, is_stream};
use super::pipe::{Pipe, deliver};

pub(super) async fn open(http: Http) -> Result<(AbortOnDropHandle<()>, Pipe)> {
    let response = http.send(Method::GET, None, HeaderMap::new(), None, false).await?;
    if !response.status().is_success() {
        return Err(http.refusal(response).await.into());
    }
    ensure!(is_stream(&response), "the server did not open an event stream");
    let mut events = http.events(response);
    let endpoint = loop {
        let event = events.next().await.context("the event stream ended before it named an endpoint")??;
        if event.event.as_deref() == Some("endpoint") {
            break http.url().join(event.data.unwrap_or_default().trim())?;
        }
    };
    ensure!(
        endpoint.origin() == http.url().origin(),
        "the server named an endpoint on another host, which would be sent your credentials"
    );
    let (pipe, mut to_send, inbox) = Pipe::new(&http.wire);
    let task = tokio::spawn(async move {
        let receive = async {
            while let Some(Ok(event)) = events.next().await {
                let data = event.data.filter(|_| event.event.as_deref().is_none_or(|kind| kind == "message"));
                deliver(&inbox, data.into_iter().flat_map(|data| http.wire.incoming(data.into_bytes())));
            }
        };
        let post = async {
            while let Some((id, text)) = to_send.recv().await {
                let failure = match http.send(Method::POST, Some(&endpoint), HeaderMap::new(), Some(text), true).await {
                    Ok(response) if response.status().is_success() => continue,
                    Ok(response) => http.refusal(response).await,
                    Err(failure) => failure,
                };
                deliver(&inbox, id.and_then(|id| http.wire.fail(id, failure)));
            }
        };
        tokio::select! { () = receive => {}, () = post => return }
        deliver(&inbox, http.wire.close("the server closed its event stream"));
    });
    Ok((AbortOnDropHandle::new(task), pipe))
}
