//! The client of an OpenID Connect provider: the authorization code flow, with PKCE.
//!
//! Nothing is asked of the provider until a visitor chooses it, so its outage stops no other way of
//! signing in. Its tokens are read once, and never stored. Errors are written for the operator.

pub(crate) mod claims;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use gangway_core::config::Secret;
use gangway_core::outbound::{Outbound, Reply, Request};
use gangway_core::{Clock, Random, Timestamp, urls};
use gangway_web::{Check, Context, Origins};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

pub(crate) use self::claims::Person;
use self::claims::{IdToken, KeySet, Profile};
use crate::settings::oidc::{DISCOVERY_PATH, Issuer, OidcSettings};

pub(crate) const CALLBACK_PATH: &str = "/sign-in/oidc/callback";
/// A key that the provider has withdrawn is trusted for at most this long.
const CACHE_LIFETIME: Duration = Duration::from_hours(1);

pub(crate) struct Provider {
    settings: Arc<OidcSettings>,
    outbound: Outbound,
    clock: Clock,
    cache: RwLock<Option<Arc<Discovery>>>,
}

/// What the provider publishes about itself.
struct Discovery {
    metadata: Metadata,
    keys: KeySet,
    expires_at: Timestamp,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: Url,
    token_endpoint: Url,
    jwks_uri: Url,
    userinfo_endpoint: Option<Url>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

/// The two secrets that tie the provider's code and its ID token to one attempt.
#[derive(Serialize, Deserialize)]
pub(crate) struct Challenge {
    verifier: String,
    nonce: String,
}

impl Challenge {
    pub(crate) fn new(random: &Random) -> Self {
        let (verifier, nonce) = (random.bytes::<32>(), random.bytes::<16>());
        Self { verifier: BASE64.encode(verifier), nonce: BASE64.encode(nonce) }
    }
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

pub(crate) fn redirect_uri(origins: &Origins, host: &str) -> String {
    format!("{}{CALLBACK_PATH}", origins.on_host(host))
}

impl Provider {
    pub(crate) fn new(settings: Arc<OidcSettings>, context: &Context) -> Self {
        let (outbound, clock) = (context.outbound.clone(), context.clock.clone());
        Self { settings, outbound, clock, cache: RwLock::default() }
    }

    pub(crate) fn settings(&self) -> &OidcSettings {
        &self.settings
    }

    /// The provider's page, where the visitor signs in. With `ask_again`, the provider is asked not
    /// to rely on a session that the browser already has there.
    pub(crate) async fn authorization_url(
        &self,
        redirect_uri: &str,
        state: &str,
        challenge: &Challenge,
        ask_again: bool,
    ) -> Result<Url> {
        // Google has no `login` prompt. Without this one, no one could choose another account.
        let prompt = match self.settings.issuer.is_google() {
            true => Some("select_account"),
            false => ask_again.then_some("login"),
        };
        let mut url = self.discovery().await?.metadata.authorization_endpoint.clone();
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("scope", "openid email profile")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("state", state)
            .append_pair("nonce", &challenge.nonce)
            .append_pair("code_challenge", &BASE64.encode(Sha256::digest(&challenge.verifier)))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(prompt.map(|prompt| ("prompt", prompt)));
        Ok(url)
    }

    /// Spends the code that the visitor has brought back, and returns who they are.
    pub(crate) async fn identify(
        &self,
        redirect_uri: &str,
        code: &str,
        challenge: &Challenge,
    ) -> Result<Person> {
        let discovery = self.discovery().await?;
        let reply = self.exchange(&discovery.metadata, redirect_uri, code, challenge).await?;
        let tokens: Tokens = parse(&reply).context("the token endpoint")?;
        let token = match IdToken::verify(&tokens.id_token, &discovery.keys) {
            Ok(token) => token,
            // The provider may have a new key. Only its own reply leads here, so no stranger can
            // make us fetch the keys again and again.
            Err(_) => IdToken::verify(&tokens.id_token, &self.discover().await?.keys)?,
        };
        let (issuer, now) = (&discovery.metadata.issuer, self.clock.now());
        let mut profile = token.accept(&self.settings, issuer, &challenge.nonce, now)?;
        // The standard puts the address at this endpoint. Many providers put it in the token too.
        if let Some(endpoint) = &discovery.metadata.userinfo_endpoint
            && !profile.describes_address()
        {
            let request = self.outbound.get(endpoint.as_str());
            let request = request.bearer(&Secret::new(tokens.access_token));
            let fuller: Profile = fetch(request).await.context("the userinfo endpoint")?;
            ensure!(fuller.sub == profile.sub, "the userinfo endpoint describes someone else");
            profile = fuller;
        }
        Ok(profile.into_person(&self.settings.issuer))
    }

    /// For `doctor`. A made-up code shows whether the provider knows the client's id and secret.
    pub(crate) async fn check(&self, origins: &Origins, random: &Random) -> Check {
        const SUBJECT: &str = "OpenID Connect";
        let mut uris: Vec<_> = origins.own_hosts().map(|it| redirect_uri(origins, it)).collect();
        uris.sort();
        uris.dedup();
        let reply = async {
            let (discovery, challenge) = (self.discover().await?, Challenge::new(random));
            self.exchange(&discovery.metadata, &uris[0], "made-up", &challenge).await
        };
        match reply.await {
            Err(why) => Check::fail(SUBJECT, format!("{why:#}"), "Check OIDC_ISSUER"),
            Ok(reply) if error_code(&reply).as_deref() == Some("invalid_grant") => {
                let (issuer, uris) = (&self.settings.issuer, uris.join(" and "));
                Check::pass(SUBJECT, format!("{issuer} answers, and must allow {uris}"))
            }
            Ok(reply) => Check::fail(
                SUBJECT,
                format!("the token endpoint: {}", describe(&reply)),
                "Check OIDC_CLIENT_ID and OIDC_CLIENT_SECRET, and the client at the provider",
            ),
        }
    }

    async fn exchange(
        &self,
        metadata: &Metadata,
        redirect_uri: &str,
        code: &str,
        challenge: &Challenge,
    ) -> Result<Reply> {
        let (id, secret) = (self.settings.client_id.as_str(), self.settings.client_secret.expose());
        let takes = |way| metadata.token_endpoint_auth_methods_supported.iter().any(|it| it == way);
        let is_in_form = takes("client_secret_post") && !takes("client_secret_basic");
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "authorization_code")
            .append_pair("code", code)
            .append_pair("redirect_uri", redirect_uri)
            .append_pair("code_verifier", &challenge.verifier)
            .extend_pairs(is_in_form.then_some(("client_id", id)))
            .extend_pairs(is_in_form.then_some(("client_secret", secret)))
            .finish();
        let endpoint = metadata.token_endpoint.as_str();
        let mut request = self.outbound.post(endpoint, "application/x-www-form-urlencoded", form);
        if !is_in_form {
            request = request.basic_auth(&escaped(id), &Secret::new(escaped(secret)));
        }
        send(request).await.context("the token endpoint")
    }

    async fn discovery(&self) -> Result<Arc<Discovery>> {
        let cached = self.cache.read().clone();
        match cached.filter(|it| self.clock.now() < it.expires_at) {
            Some(discovery) => Ok(discovery),
            None => self.discover().await,
        }
    }

    async fn discover(&self) -> Result<Arc<Discovery>> {
        let url = format!("{}{DISCOVERY_PATH}", self.settings.issuer);
        let metadata: Metadata = fetch(self.outbound.get(&url)).await.context(url)?;
        metadata.check(&self.settings.issuer)?;
        let keys = fetch(self.outbound.get(metadata.jwks_uri.as_str())).await;
        let keys: KeySet = keys.context("the provider's keys")?;
        ensure!(!keys.is_empty(), "the provider publishes no key that can check a signature");
        let expires_at = self.clock.after(CACHE_LIFETIME);
        let discovery = Arc::new(Discovery { metadata, keys, expires_at });
        *self.cache.write() = Some(discovery.clone());
        Ok(discovery)
    }
}

impl Metadata {
    fn check(&self, issuer: &Issuer) -> Result<()> {
        if self.issuer.parse().as_ref() != Ok(issuer) {
            bail!("the provider calls itself {:.200}, and not {issuer}", self.issuer);
        }
        // Only a provider on this computer may name endpoints on it that have no TLS.
        let is_safe = |url: &Url| {
            url.scheme() == "https" || urls::is_secure(url) && urls::is_loopback(&issuer.0)
        };
        let endpoints = [&self.authorization_endpoint, &self.token_endpoint, &self.jwks_uri];
        let are_safe = endpoints.into_iter().chain(&self.userinfo_endpoint).all(is_safe);
        ensure!(are_safe, "one of the provider's endpoints is not https");
        Ok(())
    }
}

/// OAuth escapes the id and the secret before they go in the `Authorization` header. Some providers
/// do not undo that, so a tilde, which is common in secrets and needs no escape, is left as it is.
fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace("%7E", "~")
}

async fn send(request: Request) -> Result<Reply> {
    Ok(request.header("accept", "application/json").send().await?)
}

async fn fetch<T: DeserializeOwned>(request: Request) -> Result<T> {
    parse(&send(request).await?)
}

fn parse<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    ensure!(reply.is_success(), describe(reply));
    serde_json::from_slice(&reply.body).map_err(|why| anyhow!("its reply cannot be read: {why}"))
}

fn describe(reply: &Reply) -> String {
    let code = error_code(reply).map(|code| format!(" {code:.60}")).unwrap_or_default();
    format!("it responded {}{code}", reply.status)
}

/// OAuth's word for a refusal, such as `invalid_client`.
fn error_code(reply: &Reply) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(&reply.body).ok()?;
    body["error"].as_str().map(str::to_owned)
}
