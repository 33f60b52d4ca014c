//! The `App` implementation, which gives the kernel this app's routes, workers and commands.

use std::sync::Arc;
use std::time::Duration;

use gangway_core::async_trait;
use gangway_core::config::{Config, Key};
use gangway_core::db::{Access, Migrations};
use gangway_core::ledger::BatchProjection;
use gangway_core::store::documents::StoreKeys;
use gangway_core::worker::{Job, Worker};
use gangway_web::{App, Check, Command, Component, Context, Fatal, Parts};

use crate::cli;
use crate::context::state::{AccountsState, Overrides};
use crate::projections::ActivityProjection;
use crate::service::admin::ip_blocks;
use crate::service::directory::Directory;
use crate::service::key_check;
use crate::service::session::{Revocations, Sessions};
use crate::settings::{ACCOUNTS_MIRROR_URL, ACCOUNTS_STORE_URL, Settings};
use crate::store::{Dual, SqlStore, Store};
use crate::theme::Theme;
use crate::web::{api, console, pages};

/// How soon this process sees an expiry, or a change that a command or another instance made.
const RELOAD: Duration = Duration::from_secs(2);

/// The app that signs people in, for every other app's routes.
#[derive(Default)]
#[must_use]
pub struct Accounts {
    overrides: Overrides,
    directory: Directory,
    words: Vec<(&'static str, &'static str)>,
}

impl Accounts {
    /// The app with its default pages and e-mails. It stores accounts where the settings say.
    pub fn new() -> Self {
        Self::default()
    }

    /// A handle through which other apps can read and create users.
    pub fn directory(&self) -> Directory {
        self.directory.clone()
    }

    /// Overrides pages and e-mails.
    pub fn theme(mut self, theme: impl Theme) -> Self {
        self.overrides.theme = Arc::new(theme);
        self
    }

    /// Replaces words of the pages and e-mails, or adds a language. `json` has any of the keys of
    /// this crate's `templates/words.json`. A file that is not valid stops the start.
    ///
    /// A visitor gets the language that `?lang=` names, or else the one that their browser asks
    /// for. A message that `pt-BR` lacks comes from `pt`, and then from `en`. The operator's files
    /// in `ACCOUNTS_LANGUAGES_DIR` lie over these.
    ///
    /// ```
    /// let accounts = gangway_accounts::Accounts::new()
    ///     .words("en", r#"{"title.register": "Join the club"}"#)
    ///     .words("de", r#"{"language.name": "Deutsch", "title.sign_in": "Anmelden"}"#);
    /// ```
    pub fn words(mut self, language: &'static str, json: &'static str) -> Self {
        self.words.push((language, json));
        self
    }

    /// Keeps accounts in the store that `open` gives.
    pub fn store<S: Store>(mut self, open: impl Fn(&Context) -> S + Send + Sync + 'static) -> Self {
        self.overrides.store = Some(Arc::new(move |context| Arc::new(open(context))));
        self
    }
}

#[async_trait]
impl App for Accounts {
    const NAME: &'static str = "accounts";
    const ABOUT: &'static str = "Signs people in, and keeps their roles and tenants";
    const DOCUMENT_STORE: Option<StoreKeys> =
        Some(StoreKeys { url: ACCOUNTS_STORE_URL.key, mirror_url: ACCOUNTS_MIRROR_URL.key });
    const SERVES_TENANTS: bool = true;
    type Settings = Settings;

    fn keys(&self) -> Vec<Key> {
        Settings::keys()
    }

    fn configure(&self, config: &mut Config) -> Option<Settings> {
        for setting in [ACCOUNTS_STORE_URL, ACCOUNTS_MIRROR_URL] {
            if self.overrides.store.is_some() && setting.is_set(config) {
                setting.fault(config, "cannot be set, since this binary has a store of its own");
            }
        }
        Settings::read(config, &self.words)
    }

    fn migrations(&self) -> Vec<Migrations> {
        vec![SqlStore::MIGRATIONS]
    }

    async fn start(&self, settings: Settings, context: Context) -> Result<Parts, Fatal> {
        let state = AccountsState::new(settings, &context, &self.overrides);
        let is_serving = context.db.access() == Access::Owner;
        key_check::verify(&state, is_serving)
            .await
            .map_err(|why| Fatal::config(format!("{why:#}")))?;
        state.hosts.reload().await.map_err(Fatal::startup)?;
        ip_blocks::reload(&state).await.map_err(Fatal::startup)?;
        let revocations = Revocations::new(state.clone());
        revocations.follow(state.directory().tenant()).await.map_err(Fatal::startup)?;
        self.directory.0.get_or_init(|| state.clone());
        let registration = if state.offers.registration { "open" } else { "closed" };
        let sign_in = Component::new("accounts.sign-in", "Passwords, links, passkeys and codes");
        Ok(state
            .mirrored
            .clone()
            .map(mirror_upkeep)
            .unwrap_or_default()
            .component(
                sign_in
                    .detail("registration", registration)
                    .detail("places", state.places.source()),
            )
            .authenticator(Sessions::new(state.clone(), revocations.clone()))
            .job(Job::local("accounts.revocations", revocations))
            .job(Job::local("accounts.tenants", Reloader::Tenants(state.clone())))
            .block_list(state.blocks.list.clone())
            .job(Job::local("accounts.ip-blocks", Reloader::IpBlocks(state.clone())))
            .chore(Job::local(
                ActivityProjection::NAME,
                ActivityProjection::new(state.store.clone()),
            ))
            .console(console::section(state.clone()))
            .routes(state.clone(), api::admin::routes())
            .routes(state.clone(), api::routes())
            .routes(state, pages::routes()))
    }

    fn commands(&self) -> Vec<Command<Settings>> {
        cli::all(&self.overrides)
    }

    async fn check(&self, settings: Settings, context: Context) -> Vec<Check> {
        let mail = if settings.offers.email {
            Check::pass("account e-mail", "resets, links and sign-in alerts are mailed")
        } else {
            let finding = "no one can reset a password, or is told of a new sign-in";
            Check::warn("account e-mail", finding, "Set SMTP_URL or PLUNK_API_KEY")
        };
        [mail].into_iter().chain(check_provider(settings, &context).await).collect()
    }
}

#[cfg(feature = "oidc")]
async fn check_provider(settings: Settings, context: &Context) -> Option<Check> {
    let provider = crate::context::oidc::Provider::new(settings.oidc?, context);
    Some(provider.check(&settings.origins, &context.random).await)
}

#[cfg(not(feature = "oidc"))]
async fn check_provider(_: Settings, _: &Context) -> Option<Check> {
    None
}

/// Keeps one of this process's caches current.
enum Reloader {
    Tenants(Arc<AccountsState>),
    IpBlocks(Arc<AccountsState>),
}

#[async_trait]
impl Worker for Reloader {
    async fn step(&mut self) -> anyhow::Result<Duration> {
        match self {
            Self::Tenants(state) => state.hosts.reload().await?,
            Self::IpBlocks(state) => ip_blocks::reload(state).await?,
        }
        Ok(RELOAD)
    }
}

fn mirror_upkeep(dual: Dual) -> Parts {
    const NAME: &str = "accounts.mirror";
    Parts::new().chore(Job::local(NAME, dual.clone())).probe(NAME, move || {
        let dual = dual.clone();
        async move { dual.reading().await }
    })
}
