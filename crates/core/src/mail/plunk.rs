//! Mail through Plunk's API.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{OutgoingEmail, Provider, classify, unreachable};
use crate::config::Secret;
use crate::outbound::{Outbound, Reply};
use crate::outbox::Undelivered;

/// A request of more bytes than this holds attachments, and may take a while to upload.
const LARGE: usize = 512 * 1024;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Plunk {
    pub(super) outbound: Outbound,
    pub(super) base_url: String,
    pub(super) api_key: Secret,
}

impl Plunk {
    async fn post(&self, body: &str, key: &str) -> Result<(Reply, Value), Undelivered> {
        let url = format!("{}/v1/send", self.base_url);
        let request = self.outbound.post(&url, "application/json", body).bearer(&self.api_key);
        let request = if body.len() > LARGE { request.timeout(UPLOAD_TIMEOUT) } else { request };
        let reply = request.header("idempotency-key", key).send().await;
        let reply = reply.map_err(|error| unreachable("Plunk", &error))?;
        let json = serde_json::from_slice(&reply.body).unwrap_or_default();
        Ok((reply, json))
    }
}

#[async_trait]
impl Provider for Plunk {
    fn name(&self) -> &'static str {
        "Plunk"
    }

    async fn send(&self, outgoing: &OutgoingEmail<'_>) -> Result<(), Undelivered> {
        // Plunk expands `{{…}}` in both, and users may have written part of either.
        let mut body = json!({
            "to": outgoing.to,
            "from": outgoing.from,
            "name": outgoing.from_name,
            "subject": outgoing.email.subject.replace('{', "{\u{200b}"),
            "body": outgoing.body.html.replace("{{", "&#123;&#123;"),
        });
        if let Some(reply_to) = &outgoing.email.reply_to {
            body["reply"] = json!(reply_to);
        }
        if !outgoing.email.attachments.is_empty() {
            body["attachments"] = json!(outgoing.email.attachments);
        }
        let body = body.to_string();
        let (mut reply, mut json) = self.post(&body, &outgoing.key).await?;
        // After an internal error, Plunk does not accept the same key again, and the mail may or
        // may not have been sent. A duplicate is better than a lost mail, so the next key of a
        // fixed series is tried. Each earlier attempt may have used up one key.
        for spare in 1..=outgoing.attempt {
            if !matches!(first_status(&reply, &json), Some(500..)) {
                break;
            }
            (reply, json) = self.post(&body, &format!("{}.{spare}", outgoing.key)).await?;
        }
        if matches!(first_status(&reply, &json), Some(200..300)) {
            return Ok(());
        }
        classify("Plunk", &reply, &outgoing.quote(&explanation(&json)))?;
        let unconfirmed = || Undelivered::Later("Plunk's reply does not confirm the mail".into());
        (json["success"] == true).then_some(()).ok_or_else(unconfirmed)
    }
}

/// The status of Plunk's first response, if it has seen the key before. `None` while that request
/// is in flight.
fn first_status(reply: &Reply, json: &Value) -> Option<u64> {
    json["error"]["details"]["originalStatusCode"].as_u64().filter(|_| reply.status == 409)
}

/// Plunk's own code and message. Its older generation has the message at the top level.
fn explanation(json: &Value) -> String {
    let parts = [&json["error"]["code"], &json["error"]["message"], &json["message"]];
    parts.into_iter().filter_map(Value::as_str).map(|part| format!(": {part}")).collect()
}
