//! All of a process's settings, read and checked before any socket or database opens.

use std::sync::Arc;

use gangway_accounts::store;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment};
use gangway_core::db::{Access, Database, DatabaseUrl};
use gangway_core::ledger::ArchiveFolder;
use gangway_core::log::Logging;
use gangway_core::{Clock, Random};
use gangway_web::host::{self, HttpConfig};
use gangway_web::{App, Context, Fatal, Parts};

use crate::apps::{AnyApp, Configured};
use crate::books::ACCOUNTS;
use crate::operations::{self, Operations};
use crate::store::location::StoreUrl;
use crate::workers::Trigger;
use crate::{Kernel, guards};

/// What every command that opens the database needs.
pub(crate) struct Ground {
    pub(crate) environment: Environment,
    pub(crate) brand: Arc<Brand>,
    pub(crate) url: DatabaseUrl,
    /// The store that accounts have to themselves.
    pub(crate) accounts: Option<StoreUrl>,
    /// The other store of a move of accounts. It may be the shared database.
    pub(crate) mirror: Option<StoreUrl>,
    pub(crate) archive: Option<ArchiveFolder>,
}

/// A configuration with no fault in it.
pub(crate) struct Plan {
    pub(crate) ground: Ground,
    pub(crate) http: HttpConfig,
    pub(crate) apps: Vec<Arc<dyn AnyApp>>,
    pub(crate) starts: Vec<Configured<Result<Parts, Fatal>>>,
    pub(crate) trigger: Trigger,
    pub(crate) operations: operations::Settings,
}

impl Kernel {
    /// Also points out the keys that nothing reads, before their absence can cause other trouble.
    pub(crate) fn plan(&self, env: Env) -> Result<Plan, Fatal> {
        let mut config = Config::new(env);
        let plan = self.read_plan(&mut config);
        let unknown = config.unknown_keys();
        let plan = config.finish(plan)?;
        unknown.iter().for_each(|key| tracing::warn!("{key}"));
        Ok(plan)
    }

    pub(crate) fn read_plan(&self, config: &mut Config) -> Option<Plan> {
        Logging::read(config, Clock::system());
        let http = HttpConfig::read(config);
        let ground = self.read_ground(config);
        let apps = self.chosen_apps(config);
        // Collected in two steps, so that one app's fault does not hide the next one's.
        let starts: Vec<_> = apps.iter().map(|app| app.clone().configure_start(config)).collect();
        let starts = starts.into_iter().collect::<Option<_>>()?;
        let ground = ground?;
        Some(Plan {
            http: http?.with_sites(&ground.brand.sites),
            ground,
            apps,
            starts,
            trigger: Trigger::read(config)?,
            operations: Operations.configure(config)?,
        })
    }

    pub(crate) fn read_ground(&self, config: &mut Config) -> Option<Ground> {
        let (keys, environment) = (self.keys(), Environment::read(config));
        config.describe(&keys);
        let brand = Arc::new(Brand::read(config));
        guards::enforce(config, environment, &keys, &brand);
        let archive = ArchiveFolder::read(config);
        let has_accounts = self.apps.iter().any(|app| app.name() == ACCOUNTS);
        let [accounts, mirror] = [store::URL, store::MIRROR_URL]
            .map(|key| has_accounts.then(|| StoreUrl::read(config, key.name)).flatten());
        let url = DatabaseUrl::read(config)?;
        let shared = StoreUrl::Sql(url.clone());
        if mirror.as_ref().is_some_and(|it| it.is_same(accounts.as_ref().unwrap_or(&shared))) {
            config.fault(store::MIRROR_URL.name, "is the store that accounts are in already");
        }
        let accounts = accounts.filter(|it| !it.is_same(&shared));
        Some(Ground { environment, brand, url, accounts, mirror, archive })
    }
}

impl Ground {
    /// Where `app` keeps its data, unless that is the shared database.
    pub(crate) fn store_of(&self, app: &dyn AnyApp) -> Option<StoreUrl> {
        let of_accounts = self.accounts.clone().filter(|_| app.name() == ACCOUNTS);
        of_accounts.or_else(|| app.own_file(&self.url).map(StoreUrl::Sql))
    }

    /// Opens the databases of `apps`, and notes each in `opened` for the caller to close.
    pub(crate) async fn open(
        &self,
        apps: &[Arc<dyn AnyApp>],
        access: Access,
        (clock, random): (Clock, Random),
        opened: &mut Vec<Database>,
    ) -> Result<Context, Fatal> {
        let sharing = apps.iter().filter(|app| app.own_file(&self.url).is_none());
        let schema: Vec<_> =
            sharing.flat_map(|app| app.schema()).chain([host::MIGRATIONS]).collect();
        let shared =
            Database::open(&self.url, access, &schema).await?.with_archive(self.archive.clone());
        opened.push(shared.clone());
        let mut own = Vec::new();
        for app in apps {
            if let Some(url) = app.own_file(&self.url) {
                let schema = [app.schema(), vec![host::MIGRATIONS]].concat();
                let db =
                    Database::open(&url, access, &schema).await?.with_archive(self.archive.clone());
                opened.push(db.clone());
                own.push((app.name(), db));
            }
        }
        let mut context = Context::new(shared, clock, random)?;
        (context.environment, context.brand) = (self.environment, self.brand.clone());
        host::add_databases(&mut context, own);
        if apps.iter().any(|app| app.name() == ACCOUNTS) {
            self.open_accounts(access, &mut context, opened).await.map_err(Fatal::preflight)?;
        }
        Ok(context)
    }
}

/// `shared`, with the database of `app` if it has one of its own.
pub(crate) fn lend(shared: &Context, app: &dyn AnyApp) -> Context {
    let mut context = shared.clone();
    if let Some((_, own)) = shared.databases()[1..].iter().find(|(name, _)| *name == app.name()) {
        context.db = own.clone();
    }
    context.db = context.db.for_tenant(app.tenant());
    context
}

pub(crate) async fn close(databases: Vec<Database>) {
    for db in databases {
        db.close().await;
    }
}
