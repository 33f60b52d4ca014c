//! Hands the app to the kernel.

use std::sync::Arc;

use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::Migrations;
use gangway_core::store::documents::StoreKeys;
use gangway_core::worker::Job;
use gangway_web::{App, Check, Command, Component, Context, Fatal, Parts};

use crate::admin::{self, ip_blocks};
use crate::directory::Directory;
use crate::hosts::Reloader;
use crate::projections::Follower;
use crate::realm::{Choices, Realm};
use crate::session::Sessions;
use crate::settings::Settings;
use crate::store::{self, Dual, SqlStore, Store};
use crate::theme::Theme;
use crate::{api, commands, console, pages};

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
        self.choices.store = Some(Arc::new(move |context| Arc::new(open(context))));
        self
    }
}

#[async_trait]
impl App for Accounts {
    const NAME: &'static str = "accounts";
    const ABOUT: &'static str = "Signs people in, and keeps their roles and tenants";
    const DOCUMENT_STORE: Option<StoreKeys> =
        Some(StoreKeys { url: store::URL, mirror_url: store::MIRROR_URL });
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        Settings::keys()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        for key in [store::URL.name, store::MIRROR_URL.name] {
            if self.choices.store.is_some() && config.is_set(key) {
                config.fault(key, "cannot be set, since this binary has a store of its own");
            }
        }
        Settings::read(config)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![SqlStore::MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let realm = Realm::new(settings, &context, &self.choices);
        realm.hosts.reload().await.map_err(Fatal::startup)?;
        ip_blocks::reload(&realm).await.map_err(Fatal::startup)?;
        self.directory.0.get_or_init(|| realm.clone());
        let registration = if realm.offers.registration { "open" } else { "closed" };
        let sign_in = Component::new("accounts.sign-in", "Passwords, links, passkeys and codes");
        Ok(realm
            .mirrored
            .clone()
            .map(mirror_upkeep)
            .unwrap_or_default()
            .component(
                sign_in
                    .detail("registration", registration)
                    .detail("places", realm.places.source()),
            )
            .authenticator(Sessions::new(realm.clone()))
            .job(Job::local("accounts.tenants", Reloader(realm.clone())))
            .block_list(realm.blocks.list.clone())
            .job(Job::local("accounts.ip-blocks", ip_blocks::Reloader(realm.clone())))
            .chore(Job::local(Follower::NAME, Follower::new(realm.clone())))
            .console(console::section(realm.clone()))
            .routes(realm.clone(), admin::api::routes())
            .routes(realm.clone(), api::routes())
            .routes(realm, pages::routes()))
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        commands::all(&self.choices)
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

fn mirror_upkeep(dual: Dual) -> Parts {
    const NAME: &str = "accounts.mirror";
    Parts::new().chore(Job::local(NAME, dual.clone())).probe(NAME, move || {
        let dual = dual.clone();
        async move { dual.reading().await }
    })
}
