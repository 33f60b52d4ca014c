//! Mail through Plunk's API.

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{Letter, Provider, judge};
use crate::config::Secret;
use crate::outbound::{Outbound, Reply};
use crate::outbox::Undelivered;

pub(super) struct Plunk {
    pub(super) outbound: Outbound,
    pub(super) base_url: String,
    pub(super) api_key: Secret,
}

impl Plunk {
    async fn post(&self, body: &str, key: &str) -> Result<(Reply, Value), Undelivered> {
        let url = format!("{}/v1/send", self.base_url);
        let request = self.outbound.post(&url, "application/json", body).bearer(&self.api_key);
        let reply = request.header("idempotency-key", key).send().await?;
        let json = serde_json::from_slice(&reply.body).unwrap_or_default();
        Ok((reply, json))
    }
}

#[async_trait]
impl Provider for Plunk {
    fn name(&self) -> &'static str {
        "Plunk"
    }

    async fn send(&self, letter: &Letter<'_>) -> Result<(), Undelivered> {
        // Plunk expands `{{…}}` in both, and users may have written part of either.
        let mut body = json!({
            "to": letter.email.to,
            "from": letter.from,
            "name": letter.from_name,
            "subject": letter.email.subject.replace('{', "{\u{200b}"),
            "body": letter.body.html.replace("{{", "&#123;&#123;"),
        });
        if let Some(reply_to) = &letter.email.reply_to {
            body["reply"] = json!(reply_to);
        }
        let body = body.to_string();
        let (mut reply, mut json) = self.post(&body, &letter.key).await?;
        match (reply.status, json["error"]["details"]["originalStatusCode"].as_u64()) {
            (409, Some(200..300)) => return Ok(()),
            // The key is spent, and no one knows whether that attempt was sent. Twice beats never.
            (409, Some(500..)) => {
                (reply, json) =
                    self.post(&body, &format!("{}.{}", letter.key, letter.attempt)).await?;
            }
            _ => {}
        }
        judge("Plunk", &reply, &json["error"]["code"])?;
        let unconfirmed = || Undelivered::Later("Plunk's reply does not confirm the mail".into());
        (json["success"] == true).then_some(()).ok_or_else(unconfirmed)
    }
}
