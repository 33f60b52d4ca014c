//! Delivers alerts to the operator. It works from memory and not through the outbox, because the
//! alert may be that the database is down. Alerts that come close together are sent as one message.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;

use crate::base::backoff;
use crate::config::Secret;
use crate::jobs::alert::{Alert, Alerts, Severity};
use crate::mail::{Address, Email, Mailer};
use crate::outbound::Outbound;
use crate::worker::Worker;

const POLL: Duration = Duration::from_secs(1);
/// The wait between two messages, and the first between two attempts to send one.
const PAUSE: Duration = Duration::from_secs(10);
const SLOWEST_RETRY: Duration = Duration::from_mins(1);
/// About a day, so that an alert outlasts an outage of the mail server.
const ATTEMPTS: u32 = 1_440;
const PER_MESSAGE: usize = 50;

/// A way to reach the operator.
#[async_trait]
pub trait Notifier: Send + Sync + 'static {
    /// Sends one or more alerts as one message.
    ///
    /// # Errors
    ///
    /// If the message was not delivered. The error is logged, so it must hold no secret.
    async fn notify(&self, alerts: &[Alert]) -> anyhow::Result<()>;
}

/// The worker that hands new alerts to one [`Notifier`], and tries each for about a day.
pub struct Siren {
    alerts: Alerts,
    notifier: Box<dyn Notifier>,
    done_through: u64,
    failures: u32,
}

impl Siren {
    /// A siren that starts with the alerts raised so far.
    pub fn new(alerts: Alerts, notifier: impl Notifier) -> Self {
        Self { alerts, notifier: Box::new(notifier), done_through: 0, failures: 0 }
    }
}

#[async_trait]
impl Worker for Siren {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        let batch = self.alerts.after(self.done_through, PER_MESSAGE);
        let Some(last) = batch.last() else { return Ok(POLL) };
        // The step itself never fails, because that would raise an alert about alerts.
        if let Err(error) = self.notifier.notify(&batch).await {
            self.failures += 1;
            tracing::warn!(attempt = self.failures, %error, "Alerts were not delivered");
            if self.failures < ATTEMPTS {
                return Ok(backoff::doubling(PAUSE, SLOWEST_RETRY, self.failures));
            }
            self.alerts.mark_lost(&batch);
        }
        (self.done_through, self.failures) = (last.number, 0);
        Ok(PAUSE)
    }
}

/// Sends alerts by e-mail.
pub struct AlertEmail {
    mailer: Mailer,
    to: Address,
}

impl AlertEmail {
    /// Mails them to `to`.
    pub fn new(mailer: Mailer, to: Address) -> Self {
        Self { mailer, to }
    }
}

#[async_trait]
impl Notifier for AlertEmail {
    async fn notify(&self, alerts: &[Alert]) -> anyhow::Result<()> {
        let email = Email::new(self.to.clone(), headline(alerts));
        let email = alerts.iter().fold(email, |email, alert| {
            email.field(label(alert), format!("{}\n{:.0}", alert.message, alert.at))
        });
        Ok(self.mailer.send_now(&email).await?)
    }
}

/// Posts alerts as JSON. Its `text` is what Slack and Mattermost show.
pub struct AlertWebhook {
    outbound: Outbound,
    url: Secret,
    service: String,
}

impl AlertWebhook {
    /// Posts them to `url`, in the name of `service`.
    pub fn new(outbound: Outbound, url: Secret, service: impl Into<String>) -> Self {
        Self { outbound, url, service: service.into() }
    }
}

#[async_trait]
impl Notifier for AlertWebhook {
    async fn notify(&self, alerts: &[Alert]) -> anyhow::Result<()> {
        let lines = alerts.iter().map(|alert| format!("\n{}: {}", label(alert), alert.message));
        let text = format!("{}: {}{}", self.service, headline(alerts), lines.collect::<String>());
        // Chat services read `<…>` as a link or a mention.
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({ "text": text, "service": self.service, "alerts": alerts }).to_string();
        let reply = self.outbound.post(self.url.expose(), "application/json", body).send().await?;
        anyhow::ensure!(reply.is_success(), "the webhook answered {}", reply.status);
        Ok(())
    }
}

fn headline(alerts: &[Alert]) -> String {
    let Some(worst) = alerts.iter().rev().max_by_key(|alert| alert.severity) else {
        return String::new();
    };
    let severity = match worst.severity {
        Severity::Info if worst.is_all_clear => "All clear for",
        Severity::Info => "Notice",
        Severity::Warning => "Alert",
        Severity::Critical => "Critical alert",
    };
    match alerts.len() - 1 {
        0 => format!("{severity} {}", worst.code),
        more => format!("{severity} {}, and {more} more", worst.code),
    }
}

fn label(alert: &Alert) -> String {
    format!("{} {}", alert.code, alert.subject).trim_end().to_owned()
}
