//! All of a process's settings, read and checked before any socket or database opens.

use std::sync::Arc;

use gangway_core::Clock;
use gangway_core::brand::Brand;
use gangway_core::config::{Config, Env, Environment};
use gangway_core::db::DatabaseUrl;
use gangway_core::ledger::ArchiveFolder;
use gangway_core::log::Logging;
use gangway_core::store::documents::StoreKeys;
use gangway_web::host::HttpConfig;
use gangway_web::{App, Fatal, Parts};

use crate::Kernel;
use crate::apps::{AnyApp, Configured};
use crate::built_in::operations::{self, Operations};
use crate::built_in::workers::Trigger;
use crate::settings::{ORDER_STORE_FILE, guards};
use crate::storage::{DocumentsConfig, StorageConfig};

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
    /// Also warns of each key in the env files that is not a setting.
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
        config.describe(&self.keys());
        config.describe(&[ORDER_STORE_FILE.key]);
        let environment = Environment::read(config);
        let brand = Arc::new(Brand::read(config));
        guards::enforce(config, environment, &brand);
        let archive = ArchiveFolder::read(config);
        let url = DatabaseUrl::read(config);
        let documents =
            self.document_app().and_then(|app| DocumentsConfig::read(config, app, url.as_ref()));
        Some(StorageConfig { environment, brand, url: url?, documents, archive })
    }

    /// The name of the app that has a `DOCUMENT_STORE`, and the settings of that store.
    pub(crate) fn document_app(&self) -> Option<(&'static str, StoreKeys)> {
        self.apps.iter().find_map(|app| Some((app.name(), app.store_keys()?)))
    }
}
