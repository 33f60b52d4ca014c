//! Stand-ins for mail and payments, for a project in dev that has no provider yet.

use std::io;

use gangway_core::Clock;
use gangway_core::config::{Config, Env, Environment};
use gangway_standins::{Inbox, StandIn};

/// Stand-ins for a mail provider and for Stripe. They stop when dropped.
pub struct Providers {
    pub(super) inbox: Inbox,
    stripe: StandIn,
}

impl Providers {
    /// Starts each on a free port.
    pub async fn start() -> io::Result<Self> {
        Self::start_on(Clock::system()).await
    }

    pub(super) async fn start_on(clock: Clock) -> io::Result<Self> {
        Ok(Self { inbox: Inbox::start().await?, stripe: StandIn::stripe(clock).await? })
    }

    /// The settings that select a stand-in wherever `env` names no provider. There are none outside
    /// dev, since a stand-in's payments would be mistaken for real money.
    pub fn settings(&self, env: &Env) -> Vec<(&'static str, String)> {
        let mut settings = Vec::new();
        if !is_dev(env) {
            return settings;
        }
        let lacks = |prefixes: &[&str]| {
            let is_named = |key: &str| prefixes.iter().any(|prefix| key.starts_with(prefix));
            !env.iter().any(|(key, value)| is_named(key) && !value.is_empty())
        };
        if lacks(&["SMTP_URL", "PLUNK_"]) {
            settings.extend(self.inbox.settings());
            settings.push(("MAIL_FROM", env.get("MAIL_FROM").unwrap_or("dev@example.com").into()));
        }
        if lacks(&["STRIPE_", "PAYPAL_", "BTCPAY_"]) {
            settings.extend(self.stripe.settings());
            env.get("PUBLIC_ORIGIN").inspect(|origin| self.stripe.send_webhooks_to(origin));
        }
        settings
    }

    /// `env`, with those settings.
    pub(crate) fn complete(&self, env: Env) -> Env {
        self.settings(&env).into_iter().fold(env, |env, (key, value)| env.with(key, value))
    }

    /// Starts them only if `env` could use them.
    #[cfg(dev_profile)]
    pub(crate) async fn start_for(env: &Env) -> io::Result<Option<Self>> {
        if is_dev(env) { Self::start().await.map(Some) } else { Ok(None) }
    }
}

fn is_dev(env: &Env) -> bool {
    Environment::read(&mut Config::new(env.clone())) == Environment::Dev
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stand_in_serves_only_dev_and_only_until_a_provider_is_named() {
        let providers = Providers::start().await.unwrap();
        let stood_in = |env: Env| {
            let env = providers.complete(env);
            ["PLUNK_URL", "STRIPE_URL"].map(|key| env.get(key).is_some())
        };
        let dev = Env::new().with("APP_ENV", "dev");

        assert_eq!(stood_in(dev.clone().with("SMTP_URL", "")), [true, true]);
        assert_eq!(stood_in(dev.clone().with("SMTP_URL", "smtp://localhost")), [false, true]);
        assert_eq!(stood_in(dev.with("PAYPAL_CLIENT_ID", "ours")), [true, false]);
        for other in ["", "stage", "prod", "devel"] {
            assert_eq!(stood_in(Env::new().with("APP_ENV", other)), [false, false], "{other}");
        }
    }
}
