//! Hands the app to the kernel.

use std::sync::Arc;

use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_core::worker::Job;
use gangway_web::{App, Check, Component, Context, Fatal, Parts};

use crate::directory::Directory;
use crate::hosts::Reloader;
use crate::realm::{Choices, Realm};
use crate::session::Sessions;
use crate::settings::Settings;
use crate::store::{SqlStore, Store};
use crate::theme::Theme;
use crate::{api, pages};

/// The app that signs people in, for every other app's routes.
#[derive(Default)]
#[must_use]
pub struct Accounts {
    choices: Choices,
    directory: Directory,
}

impl Accounts {
    /// With the usual pages and e-mails, in the kernel's database.
    pub fn new() -> Self {
        Self::default()
    }

    /// A handle to give to other apps.
    pub fn directory(&self) -> Directory {
        self.directory.clone()
    }

    /// Overrides pages and e-mails.
    pub fn theme(mut self, theme: impl Theme) -> Self {
        self.choices.theme = Arc::new(theme);
        self
    }

    /// Keeps accounts in the store that `open` gives.
    pub fn store<S: Store>(mut self, open: impl Fn(&Context) -> S + Send + Sync + 'static) -> Self {
        self.choices.store = Arc::new(move |context| Arc::new(open(context)));
        self
    }
}

#[async_trait]
impl App for Accounts {
    const NAME: &'static str = "accounts";
    const ABOUT: &'static str = "Signs people in, and keeps their roles and tenants";
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        Settings::keys()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        Settings::read(config)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![SqlStore::MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let realm = Realm::new(settings, &context, &self.choices);
        realm.hosts.reload().await.map_err(Fatal::startup)?;
        self.directory.0.get_or_init(|| realm.clone());
        let registration = if realm.offers.registration { "open" } else { "closed" };
        let sign_in = Component::new("accounts.sign-in", "Passwords, links, passkeys and codes");
        Ok(Parts::new()
            .component(sign_in.detail("registration", registration))
            .authenticator(Sessions(realm.clone()))
            .job(Job::local("accounts.tenants", Reloader(realm.clone())))
            .routes(realm.clone(), api::routes())
            .routes(realm, pages::routes()))
    }

    async fn check(&self, settings: Settings, _: Context) -> Vec<Check> {
        vec![if settings.offers.email {
            Check::pass("account e-mail", "resets, links and sign-in alerts are mailed")
        } else {
            let finding = "no one can reset a password, or is told of a new sign-in";
            Check::warn("account e-mail", finding, "Set SMTP_URL or PLUNK_API_KEY")
        }]
    }
}
