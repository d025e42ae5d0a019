//! Streamable HTTP. A write is posted once: no redirect, fresh token or new session ever repeats it.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use futures::stream::{self, BoxStream, StreamExt};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use reqwest::Response;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};
use sse_stream::{Sse, SseStream};
use url::Url;

use super::oauth::{self, Login};
use super::wire::{self, Wire};
use super::{Failure, MOST_MESSAGE_BYTES, frame::Frame, pipe};
use crate::base::text::clip;

/// Redirects, refreshes and logins allowed for one request.
const MOST_TRIES: usize = 4;
const SESSION: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

type Events = BoxStream<'static, Result<Sse, SseError>>;
type Outcome<T> = Result<T, StreamableHttpError<Failure>>;

#[derive(Clone)]
pub(super) struct Http(Arc<Inner>);

pub(super) struct Inner {
    pub wire: Arc<Wire>,
    client: reqwest::Client,
    url: Mutex<Url>,
    headers: HeaderMap,
    login: Login,
    /// The status with which the server turned down a request, for choosing the old transport.
    pub refusal: AtomicUsize,
}

impl std::ops::Deref for Http {
    type Target = Inner;
    fn deref(&self) -> &Inner {
        &self.0
    }
}

impl Http {
    pub fn new(wire: &Arc<Wire>, url: &str, headers: &BTreeMap<String, String>, oauth: &oauth::Client) -> Result<Http> {
        let url = Url::parse(url).context("the server's URL is not valid; it should look like https://host/mcp")?;
        if !matches!(url.scheme(), "http" | "https") {
            bail!("the server's URL must start with http:// or https://");
        }
        let header = |(name, value): (&String, &String)| -> Result<(HeaderName, HeaderValue)> {
            let value = value
                .parse()
                .with_context(|| format!("the value of the header {name} has characters that a header cannot hold"))?;
            Ok((name.parse().with_context(|| format!("{name:?} is not a header's name"))?, value))
        };
        let mut builder =
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
        if url.scheme() == "http" {
            // Reading the system's certificates takes longer than a local call.
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let (client, headers) = (builder.build()?, headers.iter().map(header).collect::<Result<_>>()?);
        let login = Login::new(wire, &url, oauth);
        Ok(Http(Arc::new(Inner {
            wire: Arc::clone(wire),
            client,
            url: Mutex::new(url),
            headers,
            login,
            refusal: 0.into(),
        })))
    }

    pub fn url(&self) -> Url {
        self.url.lock().expect("no panic holds the lock").clone()
    }

    /// Sends one request, to `url` or else to the server's own. Unless `once`, it follows redirects and logs in.
    pub async fn send(
        &self,
        method: Method,
        url: Option<&Url>,
        extra: HeaderMap,
        body: Option<String>,
        once: bool,
    ) -> Result<Response, Failure> {
        let (uses_oauth, body) = (!self.headers.contains_key(AUTHORIZATION), body.map(bytes::Bytes::from));
        let mut tries = 0;
        loop {
            tries += 1;
            let target = url.cloned().unwrap_or_else(|| self.url());
            let mut request = self
                .client
                .request(method.clone(), target.clone())
                .header(ACCEPT, "application/json, text/event-stream");
            let token = if uses_oauth { self.login.token().await } else { Ok(None) };
            let token = token.map_err(|error| Failure::NotSent(format!("{error:#}")))?;
            if let Some(token) = &token {
                request = request.bearer_auth(token);
            }
            if let Some(body) = &body {
                request = request.header(CONTENT_TYPE, "application/json").body(body.clone());
            }
            let response = request
                .headers(self.headers.clone())
                .headers(extra.clone())
                .send()
                .await
                .map_err(|error| unreachable(&target, error))?;
            let (status, challenge) = (response.status(), header(&response, WWW_AUTHENTICATE));
            let moved = header(&response, LOCATION)
                .and_then(|to| target.join(&to).ok())
                .filter(|to| to.origin() == target.origin());
            let lacks_scope = status == StatusCode::FORBIDDEN
                && challenge.as_ref().is_some_and(|text| text.contains("insufficient_scope"));
            if let (307 | 308, Some(to), None) = (status.as_u16(), moved, url) {
                *self.url.lock().expect("no panic holds the lock") = to;
            } else if uses_oauth
                && (status == StatusCode::UNAUTHORIZED || lacks_scope)
                && tries < MOST_TRIES
                && (method == Method::POST || extra.is_empty())
            {
                let renewed =
                    self.login.renew(challenge.as_deref(), token.as_deref(), !lacks_scope && tries == 1).await;
                renewed.map_err(|error| Failure::NotSent(format!("HTTP {status}: {error:#}")))?;
            } else {
                return Ok(response);
            }
            if once || tries == MOST_TRIES {
                return Ok(response);
            }
        }
    }

    /// The server's events, ending in an error at one that is over the limit.
    pub fn events(&self, response: Response) -> Events {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&unfinished);
        let bytes = response.bytes_stream().map(move |chunk| match chunk {
            Ok(chunk) if counter.fetch_add(chunk.len(), Ordering::Relaxed) > MOST_MESSAGE_BYTES => {
                Err(Failure::Lost(pipe::too_large()))
            }
            chunk => chunk.map_err(|error| Failure::Lost(error.without_url().to_string())),
        });
        SseStream::from_bytes_stream(bytes).inspect(move |_| unfinished.store(0, Ordering::Relaxed)).boxed()
    }

    /// The events with each message taken by the wire, and rmcp's stand-in in its place.
    fn stand_ins(&self, response: Response) -> Events {
        let wire = Arc::clone(&self.wire);
        let replace = move |event: Result<Sse, SseError>| match event {
            Ok(mut event) if event.event.as_deref().is_none_or(|kind| kind == "message") => {
                let data = event.data.take().filter(|data| !data.trim().is_empty());
                let messages = data.map(|data| wire.incoming(data.into_bytes())).unwrap_or_default();
                let each = messages
                    .iter()
                    .map(|message| Ok(Sse { data: serde_json::to_string(message).ok(), ..event.clone() }));
                stream::iter(if messages.is_empty() { vec![Ok(event.clone())] } else { each.collect() })
            }
            other => stream::iter(vec![other]),
        };
        self.events(response).flat_map(replace).boxed()
    }

    /// Why a response that is no success failed.
    pub async fn refusal(&self, response: Response) -> Failure {
        let (status, wait) = (response.status(), header(&response, RETRY_AFTER));
        self.refusal.store(status.as_u16().into(), Ordering::Relaxed);
        let body = String::from_utf8_lossy(&bounded(response, 1 << 16).await.unwrap_or_default()).into_owned();
        let body = crate::base::Text::from(self.wire.secrets.hide(&body).into_owned());
        let error = Frame::parse(&body)
            .ok()
            .and_then(|frames| frames.into_iter().next()?.error)
            .filter(|error| error.contains("\"code\""));
        match error {
            Some(error) if status == StatusCode::BAD_REQUEST => Failure::Refused(error),
            _ => {
                let wait = wait.map(|seconds| format!(", retry after {seconds}")).unwrap_or_default();
                Failure::Lost(
                    format!("the server answered HTTP {status}{wait}: {}", clip(body.trim(), 200))
                        .trim_end_matches([':', ' '])
                        .into(),
                )
            }
        }
    }

    async fn post(
        &self,
        message: &ClientJsonRpcMessage,
        headers: HeaderMap,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let ((id, is_write, is_probe), had_session) = (wire::describe(message), headers.contains_key(SESSION));
        let response = self.send(Method::POST, None, headers, Some(self.wire.outgoing(message)), is_write).await?;
        let (status, session) = (response.status(), header(&response, SESSION));
        if !status.is_success() {
            let failure = self.refusal(response).await;
            if status == StatusCode::NOT_FOUND && had_session {
                self.wire.close("the server has ended the session (HTTP 404)");
            }
            // An older server turns the probe down in many ways. As an answer, each lets rmcp go on to `initialize`.
            let is_answer =
                matches!(failure, Failure::Refused(_)) || (is_probe && !matches!(status.as_u16(), 401 | 403));
            let answer = id.filter(|_| is_answer).and_then(|id| self.wire.fail(id, failure.clone()));
            return answer.map(|answer| StreamableHttpPostResponse::Json(answer, None)).ok_or(failure);
        }
        let Some(id) = id.filter(|_| status != StatusCode::ACCEPTED) else {
            return Ok(StreamableHttpPostResponse::Accepted);
        };
        if is_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(self.stand_ins(response), session));
        }
        let answer = self.wire.incoming(bounded(response, MOST_MESSAGE_BYTES).await?).pop();
        let answer = answer.or_else(|| {
            self.wire.fail(
                id,
                Failure::Lost("the server's reply is no answer to the request; is this an MCP endpoint?".into()),
            )
        });
        Ok(answer
            .map_or(StreamableHttpPostResponse::Accepted, |answer| StreamableHttpPostResponse::Json(answer, session)))
    }
}

fn header(response: &Response, name: impl http::header::AsHeaderName) -> Option<String> {
    response.headers().get(name)?.to_str().ok().map(str::to_owned)
}

pub(super) fn is_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE).is_some_and(|kind| kind.to_lowercase().starts_with(EVENT_STREAM))
}

async fn bounded(mut response: Response, most: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| Failure::Lost(format!("the reply broke off: {}", error.without_url())))?
    {
        if body.len() + chunk.len() > most {
            return Err(Failure::Lost(pipe::too_large()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Names the host alone, since a path or a query can hold a key.
fn unreachable(url: &Url, error: reqwest::Error) -> Failure {
    let (never_left, error) = (error.is_connect(), anyhow::Error::from(error.without_url()));
    let message = format!("cannot reach {}: {}", url.origin().ascii_serialization(), error.root_cause());
    if never_left { Failure::NotSent(message) } else { Failure::Lost(message) }
}

fn with_session(headers: HashMap<HeaderName, HeaderValue>, more: [(&'static str, Option<&str>); 2]) -> HeaderMap {
    let more = more.into_iter().filter_map(|(name, value)| Some((HeaderName::from_static(name), value?.parse().ok()?)));
    headers.into_iter().chain(more).collect()
}

impl StreamableHttpClient for Http {
    type Error = Failure;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Outcome<StreamableHttpPostResponse> {
        let posted = self.post(&message, with_session(headers, [(SESSION, session.as_deref()), (SESSION, None)])).await;
        posted.map_err(|failure| {
            wire::describe(&message).0.and_then(|id| self.wire.fail(id, failure.clone()));
            StreamableHttpError::Client(failure)
        })
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Outcome<()> {
        let headers = with_session(headers, [(SESSION, Some(&session)), (SESSION, None)]);
        self.send(Method::DELETE, None, headers, None, true).await.map(drop).map_err(StreamableHttpError::Client)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last: Option<String>,
        _: Option<String>,
        headers: HashMap<HeaderName, HeaderValue>,
    ) -> Outcome<Events> {
        let headers = with_session(headers, [(SESSION, session.as_deref()), ("last-event-id", last.as_deref())]);
        let response = self.send(Method::GET, None, headers, None, true).await.map_err(StreamableHttpError::Client)?;
        match response.status().is_success() && is_stream(&response) {
            true => Ok(self.stand_ins(response)),
            false => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }
}
