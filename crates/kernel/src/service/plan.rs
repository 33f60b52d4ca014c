//! All of a process's settings, read and checked before any socket or database opens.

use std::sync::Arc;

use gangway_accounts::store;
use gangway_core::Clock;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment};
use gangway_core::db::DatabaseUrl;
use gangway_core::ledger::ArchiveFolder;
use gangway_core::log::Logging;
use gangway_web::host::HttpConfig;
use gangway_web::{App, Fatal, Parts};

use crate::Kernel;
use crate::apps::{AnyApp, Configured};
use crate::built_in::operations::{self, Operations};
use crate::built_in::workers::Trigger;
use crate::settings::guards;
use crate::storage::StorageConfig;
use crate::storage::location::StoreUrl;
use crate::storage::tenant_ledger::ACCOUNTS;

/// A configuration with no fault in it.
pub(crate) struct Plan {
    pub(crate) storage: StorageConfig,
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
        let storage = self.read_storage(config);
        let apps = self.chosen_apps(config);
        // Collected in two steps, so that one app's fault does not hide the next one's.
        let starts: Vec<_> = apps.iter().map(|app| app.clone().configure_start(config)).collect();
        let starts = starts.into_iter().collect::<Option<_>>()?;
        let storage = storage?;
        Some(Plan {
            http: http?.with_sites(&storage.brand.sites),
            storage,
            apps,
            starts,
            trigger: Trigger::read(config)?,
            operations: Operations.configure(config)?,
        })
    }

    pub(crate) fn read_storage(&self, config: &mut Config) -> Option<StorageConfig> {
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
        Some(StorageConfig { environment, brand, url, accounts, mirror, archive })
    }
}
