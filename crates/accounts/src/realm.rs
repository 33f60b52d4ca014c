//! What every request and command of the app shares.

use std::sync::Arc;

use gangway_core::brand::Brand;
use gangway_core::crypto::{Passwords, Sealer};
use gangway_core::{Clock, Id, Random, Tenant};
use gangway_web::{Context, console};

use crate::admin::ip_blocks::Enforced;
use crate::hosts::Hosts;
use crate::place::Places;
use crate::session::Signer;
use crate::settings::{Offers, Settings};
use crate::store::{Records, SqlStore, Store};
use crate::theme::Theme;

pub(crate) struct Realm {
    store: Arc<dyn Store>,
    pub(crate) clock: Clock,
    pub(crate) random: Random,
    pub(crate) brand: Arc<Brand>,
    pub(crate) hosts: Hosts,
    pub(crate) blocks: Enforced,
    pub(crate) places: Places,
    pub(crate) passwords: Passwords,
    pub(crate) signer: Signer,
    pub(crate) sealer: Sealer,
    pub(crate) offers: Offers,
    pub(crate) theme: Arc<dyn Theme>,
    pub(crate) base_style: String,
}

type OpenStore = dyn Fn(&Context) -> Arc<dyn Store> + Send + Sync;

/// How a realm differs from the usual one.
#[derive(Clone)]
pub(crate) struct Choices {
    pub(crate) store: Option<Arc<OpenStore>>,
    pub(crate) theme: Arc<dyn Theme>,
}

impl Default for Choices {
    fn default() -> Self {
        Self { store: None, theme: Arc::new(()) }
    }
}

impl Choices {
    /// The binary's own store, or the one that the kernel has opened for accounts, or its database.
    fn store_in(&self, context: &Context) -> Arc<dyn Store> {
        let own = self.store.as_ref().map(|open| open(context));
        let opened = own.or_else(|| context.take_offers().pop());
        opened.unwrap_or_else(|| Arc::new(SqlStore::new(context)))
    }
}

impl Realm {
    pub(crate) fn new(settings: Settings, context: &Context, choices: &Choices) -> Arc<Self> {
        let Settings { origins, passwords, session_key, sealer, offers, places } = settings;
        let store = choices.store_in(context);
        let directory = Records::new(store.clone(), Tenant::default());
        Arc::new(Self {
            hosts: Hosts::new(origins, &context.brand, directory),
            store,
            clock: context.clock.clone(),
            random: context.random.clone(),
            brand: context.brand.clone(),
            blocks: Enforced::default(),
            places,
            passwords,
            signer: Signer::new(&session_key),
            sealer,
            offers,
            base_style: console::style_url(&context.brand),
            theme: choices.theme.clone(),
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
