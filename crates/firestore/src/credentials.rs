//! The token that each call carries.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use gangway_core::config::Secret;
use gcp_auth::{CustomServiceAccount, TokenProvider};
use tokio::time::timeout;

use crate::location::Route;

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
