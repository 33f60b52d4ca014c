//! What every request and command of the app shares.

use std::sync::Arc;

use gangway_core::crypto::{Passwords, Sealer};
use gangway_core::db::{Database, Turns};
use gangway_core::{Clock, Id, Random, Tenant};
use gangway_web::{BlockList, Context, console};
use tokio::sync::Mutex;

use super::hosts::Hosts;
#[cfg(feature = "oidc")]
use super::oidc::Provider;
use super::signer::Signer;
use crate::model::location::Locator;
use crate::settings::oidc::OidcSettings;
use crate::settings::{GivenKey, Settings};
use crate::store::{Dual, Records, SqlStore, Store, Stores};
use crate::theme::{Offers, Theme, Words};

pub(crate) struct AccountsState {
    pub(crate) store: Arc<dyn Store>,
    /// The same store, if it has a mirror to keep up to date.
    pub(crate) mirrored: Option<Dual>,
    /// Every database in whose outbox an app may have a message for a user.
    pub(crate) databases: Vec<Database>,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) hosts: Hosts,
    pub(crate) blocks: EnforcedBlocks,
    /// Changes to one user's profile wait here, so that they do not undo each other's reads.
    pub(crate) profile_turns: Turns<Id>,
    pub(crate) places: Locator,
    pub(crate) oidc: Option<Arc<OidcSettings>>,
    #[cfg(feature = "oidc")]
    pub(crate) provider: Option<Provider>,
    pub(crate) given_keys: [GivenKey; 2],
    pub(crate) passwords: Passwords,
    pub(crate) signer: Signer,
    pub(crate) sealer: Sealer,
    pub(crate) offers: Offers,
    pub(crate) theme: Arc<dyn Theme>,
    pub(crate) base_style: String,
    /// The first is English.
    pub(crate) languages: Vec<Words>,
}

#[derive(Default)]
pub(crate) struct EnforcedBlocks {
    pub(crate) list: BlockList,
    /// Held during a reload, so that an older list cannot replace a newer one.
    pub(crate) reloading: Mutex<()>,
}

type OpenStore = dyn Fn(&Context) -> Arc<dyn Store> + Send + Sync;

/// What the binary has replaced: the store, the theme, or neither.
#[derive(Clone)]
pub(crate) struct Overrides {
    pub(crate) store: Option<Arc<OpenStore>>,
    pub(crate) theme: Arc<dyn Theme>,
}

impl Default for Overrides {
    fn default() -> Self {
        Self { store: None, theme: Arc::new(()) }
    }
}

impl AccountsState {
    pub(crate) fn new(settings: Settings, context: &Context, overrides: &Overrides) -> Arc<Self> {
        let Settings {
            origins,
            passwords,
            session_key,
            sealer,
            offers,
            places,
            oidc,
            given_keys,
            languages,
        } = settings;
        let (store, mirrored): (Arc<dyn Store>, _) = match (&overrides.store, Stores::of(context)) {
            (Some(open), _) => (open(context), None),
            (None, Some(Stores::Dual(dual))) => (Arc::new(dual.clone()), Some(dual)),
            (None, Some(Stores::Single(single))) => (Arc::new(single), None),
            (None, None) => (Arc::new(SqlStore::new(context)), None),
        };
        let directory = Records::new(store.clone(), Tenant::default());
        Arc::new(Self {
            hosts: Hosts::new(origins, context, directory),
            store,
            mirrored,
            databases: context.databases().iter().map(|(_, db)| db.clone()).collect(),
            clock: context.clock.clone(),
            random: context.random.clone(),
            blocks: EnforcedBlocks::default(),
            profile_turns: Turns::default(),
            places,
            #[cfg(feature = "oidc")]
            provider: oidc.clone().map(|settings| Provider::new(settings, context)),
            oidc,
            given_keys,
            passwords,
            signer: Signer::new(&session_key),
            sealer,
            offers,
            languages,
            base_style: console::style_url(&context.brand),
            theme: overrides.theme.clone(),
        })
    }

    pub(crate) fn records(&self, tenant: Tenant) -> Records {
        Records::new(self.store.clone(), tenant)
    }

    /// The default tenant's records, which include those of the whole deployment.
    pub(crate) fn directory(&self) -> Records {
        self.records(Tenant::default())
    }

    pub(crate) fn new_id(&self) -> Id {
        Id::generate(&self.clock, &self.random)
    }
}
