//! OAuth: logging in through the browser, refreshing, and keeping the tokens in a private file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials, WWWAuthenticateParams,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use url::Url;

use super::wire::Wire;
use super::{Event, frame};
use crate::{base, files, os};

const LOGIN_WAIT: Duration = Duration::from_secs(300);

/// What the user knows of the OAuth client. With none of it, Sightline registers itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The address of a client ID metadata document.
    pub client_metadata_url: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    /// For a client registered with a fixed redirect address.
    pub redirect_port: Option<u16>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    credentials: Option<StoredCredentials>,
    /// From dynamic registration. A refresh needs it.
    client_secret: Option<String>,
    /// The challenge that led to the login. Some servers name their metadata nowhere else.
    challenge: Option<String>,
    /// The authorization server that issued the credentials.
    metadata: Option<AuthorizationMetadata>,
    /// A challenge that came when nobody was there to log in. The next connection that may answers it, once: a server
    /// that asks only when a tool is called would otherwise never ask `sightline login`.
    unanswered: Option<String>,
}

#[derive(Clone)]
struct Store(PathBuf);

impl Store {
    fn of(folder: &Path, url: &Url) -> Store {
        Store(folder.join(format!("{}.json", base::digest(&[url.as_str()]))))
    }

    fn read(&self) -> Stored {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn change(&self, change: impl FnOnce(&mut Stored)) -> Result<(), AuthError> {
        let mut stored = self.read();
        change(&mut stored);
        let made = os::private_dir(self.0.parent().unwrap_or(&self.0)).map_err(Into::into);
        let written = made.and_then(|()| files::replace(&self.0, |file| Ok(serde_json::to_writer(file, &stored)?)));
        written.map_err(|error| AuthError::CredentialStoreError(format!("{error:#}")))
    }
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.change(|stored| stored.credentials = Some(credentials))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.change(|stored| *stored = Stored::default())
    }

    /// A refresh token may work only once, so processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || {
            os::private_file(&path, std::fs::File::options().create(true)).and_then(|file| file.lock().map(|()| file))
        };
        Ok(tokio::task::spawn_blocking(lock).await.ok().and_then(Result::ok).map(CredentialRefreshGuard::new))
    }
}

/// Forgets the tokens for `url`, and says whether there were any.
pub fn log_out(folder: &Path, url: &str) -> Result<bool> {
    match std::fs::remove_file(Store::of(folder, &Url::parse(url)?).0) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        removed => Ok(removed.map(|()| true)?),
    }
}

pub(super) struct Login {
    wire: Arc<Wire>,
    url: Url,
    client: Client,
    store: Store,
    manager: Mutex<Option<AuthorizationManager>>,
}

impl Login {
    pub fn new(wire: &Arc<Wire>, url: &Url, client: &Client) -> Login {
        let store = Store::of(&wire.options.tokens, url);
        Login { wire: Arc::clone(wire), url: url.clone(), client: client.clone(), store, manager: Mutex::new(None) }
    }

    async fn new_manager(&self) -> Result<AuthorizationManager> {
        let mut manager = AuthorizationManager::new_allowing_private_addresses(self.url.clone()).await?;
        manager.set_credential_store(self.store.clone());
        Ok(manager)
    }

    async fn restore(&self) -> Option<AuthorizationManager> {
        let stored = self.store.read();
        let id = stored.credentials?.client_id;
        let mut manager = self.new_manager().await.ok()?;
        // rmcp deletes credentials that another server issued, so a failed discovery must not pass for a move.
        let found = manager.resolve_metadata_from_challenge(stored.challenge.as_deref()).await.ok();
        let found = found.filter(|found| found.source.is_discovered()).map(|found| found.metadata);
        manager.set_metadata(found.or(stored.metadata)?);
        manager.initialize_from_store().await.ok().filter(|usable| *usable)?;
        if let Some(secret) = self.client.client_secret.clone().or(stored.client_secret) {
            manager.configure_client(OAuthClientConfig::new(id, self.url.as_str()).with_client_secret(secret)).ok()?;
        }
        Some(manager)
    }

    /// The access token, refreshed if it is about to expire.
    pub async fn token(&self) -> Result<Option<String>> {
        let mut manager = self.manager.lock().await;
        let is_due = self.wire.options.may_log_in && manager.is_none();
        if let Some(challenge) = is_due.then(|| self.store.read().unanswered).flatten() {
            self.store.change(|stored| stored.unanswered = None)?;
            *manager = Some(
                self.log_in(Some(&challenge).filter(|text| !text.is_empty()).map(String::as_str))
                    .await
                    .context("the login failed")?,
            );
        }
        let mut token = access_token(&manager).await;
        if token.is_none() {
            // Another process may have logged in since, as a new client.
            *manager = self.restore().await;
            token = access_token(&manager).await;
        }
        Ok(token.inspect(|token| self.wire.secrets.add(token)))
    }

    /// The scopes that `challenge` says the token lacks.
    fn lacking(&self, challenge: Option<&str>) -> Vec<String> {
        let params = challenge.map(|text| WWWAuthenticateParams::parse(text, &self.url));
        let scope = params.filter(WWWAuthenticateParams::is_insufficient_scope).and_then(|params| params.scope);
        scope.unwrap_or_default().split_whitespace().map(Into::into).collect()
    }

    /// Gets a better token than `refused`: by a refresh if `may_refresh`, or else by logging in.
    pub async fn renew(&self, challenge: Option<&str>, refused: Option<&str>, may_refresh: bool) -> Result<()> {
        let mut manager = self.manager.lock().await;
        if let Some(manager) = &*manager {
            let renewed_meanwhile = manager.get_access_token().await.is_ok_and(|token| Some(token.as_str()) != refused);
            if renewed_meanwhile || (may_refresh && manager.refresh_token().await.is_ok()) {
                return Ok(());
            }
        }
        if !self.wire.options.may_log_in {
            let lacking = self.lacking(challenge);
            self.store.change(|stored| stored.unanswered = Some(challenge.unwrap_or_default().to_owned()))?;
            if !lacking.is_empty() {
                bail!("the login lacks the scope {}. Run `sightline login` for the server", lacking.join(" "));
            }
            bail!("the server wants a login. Run `sightline login` for it, or give a token with --bearer-env");
        }
        *manager = Some(self.log_in(challenge).await.context("the login failed")?);
        Ok(())
    }

    async fn log_in(&self, challenge: Option<&str>) -> Result<AuthorizationManager> {
        let (wanted, _waiting) = (self.lacking(challenge), self.wire.pause_timeouts());
        let listener = TcpListener::bind(("127.0.0.1", self.client.redirect_port.unwrap_or(0))).await?;
        let redirect = format!("http://{}/callback", listener.local_addr()?);
        let mut manager = self.new_manager().await?;
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        let takes_document =
            metadata.additional_fields.get("client_id_metadata_document_supported").is_some_and(|flag| flag == true);
        manager.set_metadata(metadata.clone());
        let mut scopes = if self.client.scopes.is_empty() {
            manager.select_initial_scopes(&[]).await
        } else {
            self.client.scopes.clone()
        };
        // More scope is asked for on top of what was granted, or each call would undo the last.
        if !wanted.is_empty() {
            scopes.extend(self.store.read().credentials.into_iter().flat_map(|known| known.granted_scopes));
            scopes.extend(wanted);
            scopes.sort();
            scopes.dedup();
        }
        let mut request = AuthorizationRequest::new(&redirect).with_scopes(scopes.clone());
        let (mut id, mut secret) = (self.client.client_id.clone(), self.client.client_secret.clone());
        let mut issued_secret = None;
        match self.client.client_metadata_url.as_ref().filter(|_| takes_document) {
            _ if id.is_some() => {}
            Some(document) => request = request.with_client_metadata_url(document),
            None => {
                let registered = manager
                    .register_client("Sightline", &redirect, &scopes.iter().map(String::as_str).collect::<Vec<_>>())
                    .await?;
                (id, secret) = (Some(registered.client_id), registered.client_secret);
                issued_secret.clone_from(&secret);
            }
        }
        (request.client_id, request.client_secret) = (id, secret);
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let address = session.get_authorization_url();
        if !address.starts_with("https://") && !address.starts_with("http://") {
            bail!("the server's login address is not a web page");
        }
        self.wire.emit(Event::Login(address.to_owned()));
        let _ = std::env::var("BROWSER")
            .map_or_else(|_| open::that_detached(address), |browser| open::with_detached(address, browser));
        let path = tokio::time::timeout(LOGIN_WAIT, callback(&listener))
            .await
            .context("nobody finished it in the browser")??;
        session.handle_callback_url(&format!("http://{}{path}", listener.local_addr()?)).await?;
        // Only now, so that a login that is abandoned leaves the last one as it was.
        self.store.change(|stored| {
            (stored.client_secret, stored.unanswered) = (issued_secret, None);
            stored.challenge = challenge.map(str::to_owned);
            stored.metadata = Some(metadata);
        })?;
        Ok(session.auth_manager)
    }
}

async fn access_token(manager: &Option<AuthorizationManager>) -> Option<String> {
    manager.as_ref()?.get_access_token().await.ok()
}

/// The path and query with which the browser comes back.
async fn callback(listener: &TcpListener) -> Result<String> {
    loop {
        let mut stream = BufReader::new(listener.accept().await?.0);
        // Browsers open spare connections and say nothing on them.
        let line = tokio::time::timeout(Duration::from_secs(2), frame::read_line(&mut stream, 16 << 10)).await;
        let Ok(Ok(Some(line))) = line else { continue };
        let line = String::from_utf8_lossy(&line.bytes).into_owned();
        if let Some(path) = line.split(' ').nth(1).filter(|path| path.starts_with("/callback?")) {
            let page = "Sightline has the answer. You can close this page.";
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close",
                page.len()
            );
            let _ = stream.write_all(format!("{head}\r\n\r\n{page}").as_bytes()).await;
            return Ok(path.to_owned());
        }
    }
}
