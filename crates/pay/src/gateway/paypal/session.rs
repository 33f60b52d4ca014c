//! Calls with PayPal's access token, which is kept until shortly before it ends.

use std::time::Duration;

use gangway_core::config::Secret;
use gangway_core::outbound::{Reply, Request};
use serde_json::Value;

use super::PayPal;
use crate::gateway::{Fault, wire};

const RENEW_EARLY_SECS: u64 = 60;
const ERRORS: wire::ErrorFormat = wire::ErrorFormat {
    code: &["/details/0/issue", "/name", "/error"],
    message: &["/details/0/description", "/message", "/error_description"],
};

impl PayPal {
    pub(super) fn json(&self, reply: &Reply) -> Result<Value, Fault> {
        wire::json(reply, &ERRORS, &self.account.secret)
    }

    pub(super) async fn get(&self, path: &str) -> Result<Reply, Fault> {
        self.send(|| self.http.get(&format!("{}{path}", self.account.url))).await
    }

    pub(super) async fn post(
        &self,
        path: &str,
        body: &str,
        idempotency_key: Option<&str>,
    ) -> Result<Value, Fault> {
        let url = format!("{}{path}", self.account.url);
        let request = || {
            let request = self.http.post(&url, "application/json", body);
            let request = request.header("prefer", "return=representation");
            idempotency_key.iter().fold(request, |it, key| it.header("paypal-request-id", key))
        };
        self.json(&self.send(request).await?)
    }

    async fn send(&self, request: impl Fn() -> Request) -> Result<Reply, Fault> {
        let kept = self.token.lock().clone().filter(|(_, until)| self.clock.now() < *until);
        if let Some((token, _)) = kept {
            let reply = request().bearer(&token).send().await?;
            if reply.status != 401 {
                return Ok(reply);
            }
        }
        let token = self.sign_in().await?;
        Ok(request().bearer(&token).send().await?)
    }

    pub(super) async fn sign_in(&self) -> Result<Secret, Fault> {
        let url = format!("{}/v1/oauth2/token", self.account.url);
        let form = "grant_type=client_credentials";
        let request = self.http.post(&url, "application/x-www-form-urlencoded", form);
        let request = request.basic_auth(&self.account.client_id, &self.account.secret);
        // A refusal here must not pass for a refusal of the call that needed the token.
        let grant = self.json(&request.send().await?).map_err(|fault| match fault {
            Fault::Refused { why, .. } => Fault::Failed(why),
            fault => fault,
        })?;
        let token = grant["access_token"].as_str().ok_or_else(|| wire::malformed("a token"))?;
        let seconds = grant["expires_in"].as_u64().unwrap_or(0).saturating_sub(RENEW_EARLY_SECS);
        let token = Secret::new(token);
        *self.token.lock() = Some((token.clone(), self.clock.after(Duration::from_secs(seconds))));
        Ok(token)
    }
}
