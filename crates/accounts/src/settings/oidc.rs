//! The settings of the OpenID Connect provider.

use std::fmt;
use std::str::FromStr;

use gangway_core::config::{Config, Secret};
use gangway_core::{settings, urls};
use url::Url;

use crate::model::user::Name;

pub(crate) const DISCOVERY_PATH: &str = "/.well-known/openid-configuration";

settings! {
    pub(super) const KEYS;
    /// An OpenID Connect provider that users can sign in with, such as https://accounts.google.com.
    /// It needs the Cargo feature oidc.
    OIDC_ISSUER: Issuer;
    /// The id that the provider gave this site. Register the redirect URI
    /// https://HOST/sign-in/oidc/callback there, for each of your hosts.
    OIDC_CLIENT_ID: String;
    /// That client's secret.
    OIDC_CLIENT_SECRET: Secret [secret];
    /// What the pages call the provider. The default is Google, or the issuer's host.
    OIDC_NAME: Name;
}

/// The provider, and this site's registration there.
#[cfg_attr(not(feature = "oidc"), expect(dead_code, reason = "no provider is called"))]
pub(crate) struct OidcSettings {
    pub(crate) issuer: Issuer,
    pub(crate) client_id: String,
    pub(crate) client_secret: Secret,
    pub(crate) name: String,
}

impl OidcSettings {
    /// `None` if no provider is set, or after a fault.
    pub(super) fn read(config: &mut Config) -> Option<Self> {
        if !KEYS.iter().any(|key| config.is_set(key.name)) {
            return None;
        }
        if !cfg!(feature = "oidc") {
            OIDC_ISSUER.fault(config, "needs a build with the feature `oidc` of gangway-kernel");
            return None;
        }
        let (issuer, name) = (OIDC_ISSUER.require(config), OIDC_NAME.read(config));
        let (id, secret) = (OIDC_CLIENT_ID.require(config), OIDC_CLIENT_SECRET.require(config));
        let issuer = issuer?;
        let name = name.map_or_else(|| issuer.usual_name().to_owned(), |name| name.to_string());
        Some(Self { issuer, client_id: id?, client_secret: secret?, name })
    }
}

/// A provider's URL, in one spelling, so that identities stay linked however it is typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Issuer(pub(crate) Url);

impl Issuer {
    pub(crate) fn is_google(&self) -> bool {
        self.0.as_str() == "https://accounts.google.com/"
    }

    fn usual_name(&self) -> &str {
        if self.is_google() { "Google" } else { self.0.host_str().unwrap_or_default() }
    }
}

impl FromStr for Issuer {
    type Err = &'static str;

    /// Also takes the URL of the discovery document, which many providers show in its place, and a
    /// URL with no scheme.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim_end_matches('/').trim_end_matches(DISCOVERY_PATH);
        let scheme = if text.contains(":/") { "" } else { "https://" };
        let url = urls::parse_secure(&format!("{scheme}{}", text.trim_end_matches('/')))?;
        if urls::has_credentials(&url) || url.query().is_some() || url.fragment().is_some() {
            return Err("must look like https://id.example.com, with no query or credentials");
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&urls::base(&self.0))
    }
}
