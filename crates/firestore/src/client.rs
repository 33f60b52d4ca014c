//! The REST calls. A document counts as absent only if a successful response says so. Every other
//! failure is an error, with its status.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gangway_core::Random;
use gangway_core::config::Secret;
use gangway_core::db::DbError;
use gangway_core::outbound::{Outbound, Reply, Request};
use gcp_auth::{CustomServiceAccount, TokenProvider};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use tokio::time::timeout;
use url::form_urlencoded;

use crate::fields::Fields;
use crate::location::{FirestoreUrl, Route};
use crate::shapes::Query;

const GOOGLE: &str = "https://firestore.googleapis.com";
const MAX_REQUEST_BYTES: usize = 10 * 1024 * 1024;
const MAX_REPLY_BYTES: usize = 64 * 1024 * 1024;
const READ_RETRIES: u32 = 2;
const SCAN_PAGE: u32 = 300;
/// How often a change is tried when other instances commit first.
const ATTEMPTS: u64 = 20;
/// The longest wait before the next attempt grows by this.
const WAIT_STEP_MILLIS: u64 = 25;

pub(crate) struct Client {
    outbound: Outbound,
    credentials: Credentials,
    origin: String,
    root: String,
}

impl Client {
    pub(crate) async fn connect(url: &FirestoreUrl) -> anyhow::Result<Self> {
        let origin = match &url.route {
            Route::Emulator { origin } => origin.clone(),
            Route::Google { .. } => GOOGLE.to_owned(),
        };
        let credentials = Credentials::find(&url.route).await?;
        Ok(Self { outbound: Outbound::new()?, credentials, origin, root: url.root() })
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Option<Snapshot>, DbError> {
        Ok(self.get_all(&[path]).await?.remove(path))
    }

    /// The documents that exist at `paths`, by path. The paths must be distinct.
    pub(crate) async fn get_all(
        &self,
        paths: &[&str],
    ) -> Result<HashMap<String, Snapshot>, DbError> {
        let names: Vec<_> = paths.iter().map(|path| format!("{}/{path}", self.root)).collect();
        let lines = self.read(None, "batchGet", json!({"documents": names})).await?;
        if lines.iter().filter(|line| line.is_an_answer()).count() != paths.len() {
            return Err(Failure::other("the response omits a document").into());
        }
        let documents = lines.into_iter().filter_map(|line| line.document);
        Ok(documents.map(|it| (it.path.clone(), it)).collect())
    }

    pub(crate) async fn query(&self, query: &Query, limit: u32) -> Result<Vec<Snapshot>, DbError> {
        self.query_after(query, None, limit).await
    }

    /// Every result of a query that has no order of its own.
    pub(crate) async fn scan(&self, query: &Query) -> Result<Vec<Snapshot>, DbError> {
        let mut found = Vec::new();
        loop {
            let page = self.query_after(query, found.last(), SCAN_PAGE).await?;
            let is_last = page.len() < SCAN_PAGE as usize;
            found.extend(page);
            if is_last {
                return Ok(found);
            }
        }
    }

    async fn query_after(
        &self,
        query: &Query,
        after: Option<&Snapshot>,
        limit: u32,
    ) -> Result<Vec<Snapshot>, DbError> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        let mut body = json!({"structuredQuery": query.encode()});
        body["structuredQuery"]["limit"] = i32::try_from(limit).unwrap_or(i32::MAX).into();
        if let Some(Snapshot { path, .. }) = after {
            let name = json!({"referenceValue": format!("{}/{path}", self.root)});
            body["structuredQuery"]["startAt"] = json!({"values": [name], "before": false});
        }
        let lines = self.read(query.parent.as_deref(), "runQuery", body).await?;
        Ok(lines.into_iter().filter_map(|line| line.document).collect())
    }

    pub(crate) async fn count(&self, query: &Query) -> Result<u64, DbError> {
        let body = json!({"structuredAggregationQuery": {
            "structuredQuery": query.encode(),
            "aggregations": [{"alias": "count", "count": {}}],
        }});
        let lines = self.read(query.parent.as_deref(), "runAggregationQuery", body).await?;
        let result = lines.into_iter().find_map(|line| line.result);
        result.unwrap_or_default().aggregate_fields.get("count")
    }

    /// The paths in `collection`, including those that have subcollections but no document.
    pub(crate) async fn paths_in(&self, collection: &str) -> Result<Vec<String>, DbError> {
        let (mut paths, mut token) = (Vec::new(), String::new());
        loop {
            let encoded: String = form_urlencoded::byte_serialize(token.as_bytes()).collect();
            let url = format!(
                "{}/v1/{}/{collection}?showMissing=true&pageSize={SCAN_PAGE}&pageToken={encoded}",
                self.origin, self.root,
            );
            let listing: Listing = self.send(self.outbound.get(&url).retries(READ_RETRIES)).await?;
            paths.extend(listing.documents.into_iter().map(|document| document.path));
            token = listing.next_page_token;
            if token.is_empty() {
                return Ok(paths);
            }
        }
    }

    /// Applies all of `writes`, or none.
    pub(crate) async fn commit(&self, writes: &[Write]) -> Result<(), DbError> {
        Ok(self.try_commit(writes).await?)
    }

    /// Commits the writes that `plan` returns, and runs `plan` again if a precondition fails. So
    /// `plan` decides from its own reads whether there is a conflict. An error's status never does.
    pub(crate) async fn change<T, E, F>(&self, plan: impl Fn() -> F) -> Result<T, E>
    where
        E: From<DbError>,
        F: Future<Output = Result<(Vec<Write>, T), E>>,
    {
        let mut attempt = 1;
        loop {
            let (writes, outcome) = plan().await?;
            match self.try_commit(&writes).await {
                Ok(()) => return Ok(outcome),
                Err(failure) if failure.may_be_a_race() && attempt < ATTEMPTS => {}
                Err(failure) => return Err(DbError::from(failure).into()),
            }
            let wait = Random::system().below(attempt * WAIT_STEP_MILLIS);
            tokio::time::sleep(Duration::from_millis(wait)).await;
            attempt += 1;
        }
    }

    /// Never retried here, since a commit that got no response may have been applied.
    async fn try_commit(&self, writes: &[Write]) -> Result<(), Failure> {
        if writes.is_empty() {
            return Ok(());
        }
        let writes: Vec<_> = writes.iter().map(|write| write.encode(&self.root)).collect();
        let body = json!({"writes": writes}).to_string();
        if body.len() > MAX_REQUEST_BYTES {
            return Err(Failure::other("the commit is over the limit of 10 MiB"));
        }
        let commit = self.post(None, "commit", body).reusing_connections();
        self.send::<IgnoredAny>(commit).await.map(drop)
    }

    async fn read(
        &self,
        parent: Option<&str>,
        method: &str,
        body: Value,
    ) -> Result<Vec<Line>, Failure> {
        let request = self.post(parent, method, body.to_string()).retries(READ_RETRIES);
        let mut lines: Vec<Line> = self.send(request).await?;
        // A streamed response can report a failure only in its last line.
        lines.last_mut().and_then(|line| line.error.take()).map_or(Ok(lines), Err)
    }

    fn post(&self, parent: Option<&str>, method: &str, body: String) -> Request {
        let parent = parent.map(|path| format!("/{path}")).unwrap_or_default();
        let url = format!("{}/v1/{}{parent}:{method}", self.origin, self.root);
        self.outbound.post(&url, "application/json", body)
    }

    async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        let token = self.credentials.token().await;
        let token = token.map_err(|why| Failure::other(format!("{why:#}")))?;
        let reply = request.bearer(&token).max_reply_bytes(MAX_REPLY_BYTES).send().await;
        decode(&reply.map_err(Failure::other)?)
    }
}

/// A document as it was read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Snapshot {
    /// Its name within the database.
    #[serde(rename = "name", deserialize_with = "path")]
    pub(crate) path: String,
    #[serde(default)]
    pub(crate) fields: Fields,
    #[serde(default)]
    pub(crate) update_time: String,
}

/// One item of a streamed reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    #[serde(alias = "found")]
    document: Option<Snapshot>,
    missing: Option<String>,
    result: Option<Aggregate>,
    error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Aggregate {
    aggregate_fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listing {
    documents: Vec<Snapshot>,
    next_page_token: String,
}

#[derive(Deserialize)]
struct Failure {
    /// Such as `PERMISSION_DENIED`, if Firestore itself refused.
    status: Option<String>,
    #[serde(default)]
    message: String,
}

impl Line {
    /// Whether it says that a document does, or does not, exist.
    fn is_an_answer(&self) -> bool {
        self.document.is_some() || self.missing.is_some()
    }
}

impl Failure {
    fn other(why: impl Display) -> Self {
        Self { status: None, message: why.to_string() }
    }

    /// Whether another writer can be the cause. If so, nothing was written.
    fn may_be_a_race(&self) -> bool {
        let races = ["ABORTED", "ALREADY_EXISTS", "FAILED_PRECONDITION", "NOT_FOUND"];
        self.status.as_deref().is_some_and(|status| races.contains(&status))
    }
}

impl From<Failure> for DbError {
    fn from(Failure { status, message }: Failure) -> Self {
        let status = status.map(|status| format!(" {status}")).unwrap_or_default();
        Self::Engine(format!("Firestore{status}: {message}"))
    }
}

fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T, Failure> {
    if reply.is_success() {
        // Serde's error is dropped, since it may quote a document that holds a secret.
        return serde_json::from_slice(&reply.body)
            .map_err(|_| Failure::other("the response is unreadable"));
    }
    // A streaming method wraps its refusal in a list.
    let lines = serde_json::from_slice::<Vec<Line>>(&reply.body).ok();
    let line = lines.and_then(|mut lines| lines.pop());
    let refusal = line.or_else(|| serde_json::from_slice(&reply.body).ok()).and_then(|it| it.error);
    Err(refusal.unwrap_or_else(|| Failure::other(format!("HTTP status {}", reply.status))))
}

/// The part of a document's name after `projects/P/databases/D/documents/`.
fn path<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    let path = name.splitn(6, '/').nth(5).map(str::to_owned);
    path.ok_or_else(|| serde::de::Error::custom("not a document's name"))
}

pub(crate) struct Write {
    path: String,
    action: Action,
    condition: Option<Value>,
}

enum Action {
    Put(Fields),
    Strip(&'static [&'static str]),
    Delete,
    Verify,
}

impl Write {
    pub(crate) fn put(path: impl Into<String>, fields: Fields) -> Self {
        Self { path: path.into(), action: Action::Put(fields), condition: None }
    }

    /// Takes these fields out of a document that exists.
    pub(crate) fn strip(path: impl Into<String>, fields: &'static [&'static str]) -> Self {
        let condition = Some(json!({"exists": true}));
        Self { path: path.into(), action: Action::Strip(fields), condition }
    }

    pub(crate) fn delete(path: impl Into<String>) -> Self {
        Self { path: path.into(), action: Action::Delete, condition: None }
    }

    /// Changes nothing, but fails the commit unless the document is still as it was `found`.
    pub(crate) fn verify(path: impl Into<String>, found: Option<&Snapshot>) -> Self {
        Self { path: path.into(), action: Action::Verify, condition: None }.if_still(found)
    }

    /// Fails the commit unless the document is still as it was `found`, which may be absent.
    pub(crate) fn if_still(self, found: Option<&Snapshot>) -> Self {
        let condition = match found {
            Some(found) => json!({"updateTime": found.update_time}),
            None => json!({"exists": false}),
        };
        Self { condition: Some(condition), ..self }
    }

    fn encode(&self, root: &str) -> Value {
        let name = format!("{root}/{}", self.path);
        let mut write = match &self.action {
            Action::Put(fields) => json!({"update": {"name": name, "fields": fields}}),
            Action::Strip(fields) => {
                json!({"update": {"name": name}, "updateMask": {"fieldPaths": fields}})
            }
            Action::Delete => json!({"delete": name}),
            // Google's published protocol leaves this out, but its own web SDK commits with it.
            Action::Verify => json!({"verify": name}),
        };
        if let Some(condition) = &self.condition {
            write["currentDocument"] = condition.clone();
        }
        write
    }
}

const SCOPE: &str = "https://www.googleapis.com/auth/datastore";
/// `gcp_auth` has no deadline of its own.
const TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) enum Credentials {
    Emulator,
    Google(Arc<dyn TokenProvider>),
}

impl Credentials {
    pub(crate) async fn find(route: &Route) -> Result<Self> {
        Ok(match route {
            Route::Emulator { .. } => Self::Emulator,
            Route::Google { key_file: Some(file) } => {
                let account = CustomServiceAccount::from_file(file)
                    .with_context(|| format!("cannot use the key file {}", file.display()))?;
                Self::Google(Arc::new(account))
            }
            Route::Google { key_file: None } => {
                let remedy = "found no Google credentials. Set GOOGLE_APPLICATION_CREDENTIALS, or \
                              run `gcloud auth application-default login`";
                let found = timeout(TIMEOUT, gcp_auth::provider()).await;
                Self::Google(found.context(remedy)?.context(remedy)?)
            }
        })
    }

    /// The library caches Google's token until it is about to expire.
    pub(crate) async fn token(&self) -> Result<Secret> {
        let Self::Google(provider) = self else { return Ok(Secret::new("owner")) };
        let (token, failure) =
            (timeout(TIMEOUT, provider.token(&[SCOPE])), "cannot get a token from Google");
        Ok(Secret::new(token.await.context(failure)?.context(failure)?.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::rsa::{KeyPair, KeySize};
    use axum::routing::post;
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_key_file_is_exchanged_for_one_token() {
        let (asked, mut requests) = tokio::sync::mpsc::unbounded_channel();
        let grant = async move |form: String| {
            asked.send(form).unwrap();
            json!({"access_token": "granted", "expires_in": 3600}).to_string()
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let token_uri = format!("http://{}/token", listener.local_addr().unwrap());
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route("/token", post(grant))).into_future(),
        );

        let key = KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap();
        let key = BASE64_STANDARD.encode(key.as_ref());
        let account = json!({
            "private_key": format!("-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"),
            "client_email": "shop@example.test",
            "token_uri": token_uri,
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        let route = Route::Google { key_file: Some(file.path().into()) };
        let refusal = Credentials::find(&route).await.err().unwrap();
        assert!(refusal.to_string().starts_with("cannot use the key file"));

        std::fs::write(&file, account.to_string()).unwrap();
        let credentials = Credentials::find(&route).await.unwrap();
        for _ in 0..2 {
            assert_eq!(credentials.token().await.unwrap().expose(), "granted");
        }
        assert!(requests.try_recv().unwrap().contains("jwt-bearer") && requests.is_empty());
    }
}
